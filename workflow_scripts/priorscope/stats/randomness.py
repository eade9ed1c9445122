"""Are the labelled rows a random sample of the file? The tests, and what the figures rest on where one fails."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from priorscope.stats.design import STRETCHES, WHOLE, Codes, Population, Sample, effective_size, sums_by
from priorscope.stats.shares import TINY, within_groups
from priorscope.stats.shift import mixture_p
from priorscope.stats.significance import ALPHA

Assumption = Literal["sample", "shift"]

# How often a random sample may fail each test. Three tests use the last level, so together that is 5%.
PREDICTIONS_LEVEL, COUNTS_LEVEL, GROUPS_LEVEL, ORDER_LEVEL = 0.005, 0.04, 0.002, 0.001
MIXTURE_LEVEL = 0.01  # how often a file may fail, though only its shares have shifted
ONE_STRETCH = "they are one stretch of a file whose order is not random"
LONG_STRETCH = 0.25  # as a share of the file
MOST_SKIPPED = 10  # unlabelled rows in a row that do not end a run of labelled ones
MOST_UNREPRESENTED = 0.01  # the share of a file in groups with no labelled row, if the other groups are to be weighted


@dataclass(frozen=True)
class Basis:
    """What a file's figures rest on."""

    sample: Sample  # with the clusters and weights that the tests called for
    assume: Assumption | None  # None if no estimator holds
    stated: bool = False  # whether `assume` was given, and not chosen by the tests
    doubt: str = ""  # a clause on the test that failed
    runs: int = 0  # of neighbouring labelled rows, if they count as clusters
    strata: str = ""  # the column by whose groups the labelled rows are weighted
    whole: bool = False  # whether people coded every row

    def notes(self, by_group: bool) -> Iterator[str]:
        """Say what was done, if the labelled rows are not simply a random sample."""
        overrule = "If the rows were drawn one by one with equal chances, say so with --assume sample."
        if self.doubt and self.stated:
            yield (
                f"The labelled rows do not look like a random sample: {self.doubt}. The figures take them for one, as "
                "--assume sample says, and are wrong if they are not."
            )
        elif self.doubt:
            done = "So there are no shares"
            if self.assume:
                done = "So the shares assume only that a class's texts are alike in those rows and in the file"
                done += " (--assume shift)"
            yield (
                f"The labelled rows do not look like a random sample: {self.doubt}. {done}"
                f"{', and there is no figure by group' if by_group else ''}. `priorscope sample` draws a random "
                f"sample. {overrule}"
            )
        elif self.runs:
            yield (
                f"The labelled rows lie in {self.runs:,} runs of neighbours, so each run counts as one cluster, which "
                f"widens the intervals. {overrule}"
            )
        elif self.strata:
            yield (
                f"The labelled rows are not spread over {self.strata} as the file's rows are, so they are taken as a "
                f"random sample of each group, and weighted by its size. {overrule}"
            )


def choose_basis(sample: Sample, population: Population, assume: Assumption | None, exclusive: bool) -> Basis:
    """Test the labelled rows, and choose an estimator that holds. A stated `assume` is kept, whatever the tests say."""
    places, truth = sample.coded()
    if len(places) == population.rows:
        census = Sample(truth, np.zeros(truth.shape), places) if len(places) != len(sample) else sample
        return Basis(replace(census, sampling_probability=None), assume or "sample", whole=True)
    runs = _runs(sample, population)
    count = 0 if runs is None else len(np.unique(runs))
    if assume == "sample":
        in_runs = f"they lie in {count:,} runs of neighbours" if count > 1 else ""
        return Basis(sample, assume, True, in_runs or _doubt(sample, sample, population, exclusive, count == 1))

    basis = Basis(replace(sample, clusters=runs), "sample", runs=count) if count > 1 else Basis(sample, "sample")
    if assume == "shift":
        return replace(basis, assume=assume, stated=True)
    if not count and (column := _uneven_column(sample, population)):
        basis = Basis(_weighted_by_group(sample, population, column), "sample", strata=column)
    if not (doubt := _doubt(basis.sample, sample, population, exclusive, count == 1)):
        return basis
    # A stretch of an ordered file has words of its own, so a class's texts are not alike in it and in the file.
    assume = None if doubt == ONE_STRETCH else "shift"
    if assume and exclusive and mixture_p(basis.sample if basis.runs else sample, population) < MIXTURE_LEVEL:
        assume, doubt = None, f"{doubt}, and their classes' texts are unlike the file's"
    return Basis(basis.sample if basis.runs else sample, assume, doubt=doubt, runs=basis.runs)


def _doubt(sample: Sample, as_given: Sample, population: Population, exclusive: bool, in_one_run: bool) -> str:
    """Return a clause on the first test that the labelled rows fail, or nothing. Classes are counted `as_given`."""
    p = _predictions_p(sample, population, exclusive)
    if in_one_run:
        # Where the whole file shows an order, a long stretch can show that it differs. A short one cannot.
        may_differ = len(sample) < LONG_STRETCH * population.rows or p < PREDICTIONS_LEVEL
        if _neighbours_p(sample, population) < ORDER_LEVEL or (may_differ and _order_p(population) < ORDER_LEVEL):
            return ONE_STRETCH
    if column := _uneven_column(sample, population):
        return ONE_STRETCH if in_one_run else f"they are not spread over {column} as the file's rows are"
    # Two equally common classes tie in 4.6% of samples of 300, and more often in smaller ones. So a tie raises the
    # level of the test of the predictions as far as COUNTS_LEVEL allows. A model with no skill cannot excuse a tie.
    even = _even_counts_p(as_given) if exclusive else 1
    if (even < 0.5 and even * p < COUNTS_LEVEL) or (even < ALPHA and not _has_skill(sample)):
        return "they have equally many rows of several classes"
    if exclusive and _has_round_counts(as_given):
        return "they have a round number of rows of each class"
    return "the model labels them differently from the file's rows" if p < PREDICTIONS_LEVEL else ""


def _predictions_p(sample: Sample, population: Population, exclusive: bool) -> float:
    """Test that each class's mean prediction is the same in the labelled rows and the file, with Bonferroni's p."""
    from scipy.special import stdtr

    weights, clusters = sample.weights, sample.clusters_in(population)
    mean = weights @ sample.predictions
    centred = sample.predictions - mean
    spread = np.maximum(weights @ centred**2, population.covariance().diagonal()).clip(min=1e-4)
    by_cluster = (sums_by(clusters, weights[:, None] * centred, clusters.max() + 1) ** 2).sum(axis=0)
    variance = np.maximum(by_cluster, spread / effective_size(weights))
    variance += np.maximum(variance * effective_size(weights) / population.rows, spread / population.effective_rows())
    degrees = max(1, effective_size(np.bincount(clusters, weights)) - 1)
    distance = np.max(np.abs(mean - population.means()[0]) / np.sqrt(variance))
    tests = 1 if exclusive and len(mean) == 2 else len(mean)
    return float(min(1, 2 * tests * stdtr(degrees, -distance)))


def _even_counts_p(sample: Sample) -> float:
    """Return the chance that the largest classes tie to within a row, as here, were they equally common in the file."""
    from scipy.special import chdtr

    counts = sample.truth.sum(axis=0)
    tied = counts[counts >= max(1, counts.max() - 1)]
    if len(tied) < 2 or np.ptp(sample.weights):
        return 1
    distance = np.linalg.norm(tied - tied.mean()) + math.sqrt(0.5)  # with a continuity correction
    choices = math.comb(np.count_nonzero(counts), len(tied))
    return float(choices * chdtr(len(tied) - 1, distance**2 / tied.mean()))


def _has_round_counts(sample: Sample) -> bool:
    """Whether three or more classes each have a multiple of ten rows, as about 1% of random samples of three do."""
    counts = sample.truth.sum(axis=0)
    return bool(np.count_nonzero(counts) >= 3 and not (counts % 10).any() and not np.ptp(sample.weights))


def _has_skill(sample: Sample) -> bool:
    """Whether the predictions agree with the labels by two standard errors more than chance."""
    truth, predictions = (values - values.mean(axis=0) for values in (sample.truth, sample.predictions))
    products = (truth * predictions).sum(axis=1)
    return bool(products.sum() > 2 * np.linalg.norm(products))


def _runs(sample: Sample, population: Population) -> Codes | None:
    """Return each labelled row's run, if more are neighbours in the file than chance and their clusters give."""
    from scipy.special import bdtrc

    if (sample.places < 0).any() or np.ptp(sample.weights):
        return None
    order, clusters = np.argsort(sample.places), sample.clusters_in(population)
    steps, borders = np.diff(sample.places[order]), np.diff(clusters[order]) != 0
    if bdtrc(np.sum(steps[borders] == 1) - 1, borders.sum(), len(sample) / population.rows) >= ORDER_LEVEL:
        return None
    runs = np.append(0, np.cumsum(steps > MOST_SKIPPED + 1))[np.argsort(order)]
    by_cluster: Codes = runs[np.unique(clusters, return_index=True)[1]][clusters]  # a cluster stays whole
    return by_cluster


def _neighbours_p(sample: Sample, population: Population) -> float:
    """Test that neighbouring labelled rows of different clusters have the same label no more often than any two."""
    from scipy.special import bdtrc

    order = np.argsort(sample.places)
    _, labels, counts = np.unique(sample.truth[order], axis=0, return_inverse=True, return_counts=True)
    alike, borders = np.diff(labels.ravel()) == 0, np.diff(sample.clusters_in(population)[order]) != 0
    if np.sum(~alike) < len(counts):  # the rows were sorted by their labels afterwards
        return 1
    return float(bdtrc(alike[borders].sum() - 1, borders.sum(), np.sum((counts / len(sample)) ** 2)))


def _order_p(population: Population) -> float:
    """Test that each class's mean prediction neither varies nor drifts along the file, with Bonferroni's p."""
    from scipy.special import chdtrc

    sizes = np.bincount(population.stretch_of(np.arange(population.rows)), minlength=STRETCHES)[:, None]
    mean, spread = population.means()[0], population.covariance().diagonal()
    variance = sizes * spread * population.rows / population.effective_rows()
    variance += spread / (mean * (1 - mean)).clip(min=TINY) + TINY  # one more row: a rare label is far from normal
    scores, slope = (population.stretches - sizes * mean) / np.sqrt(variance), np.linspace(-1, 1, STRETCHES)
    varies = chdtrc(STRETCHES - 1, (scores**2).sum(axis=0).max())
    drifts = chdtrc(1, ((slope @ scores) ** 2).max() / (slope @ slope))
    return float(2 * len(mean) * min(varies, drifts))


def _uneven_column(sample: Sample, population: Population) -> str:
    """Return the first column in which a group has too much or too little of the labelled rows' weight, or nothing."""
    columns = [column for column in population.groupings if column != WHOLE]
    return next((each for each in columns if len(columns) * _groups_p(sample, population, each) < GROUPS_LEVEL), "")


def _groups_p(sample: Sample, population: Population, by: str) -> float:
    from scipy.special import ndtr

    groups, sizes = sample.groups_in(population, by), population.groupings[by].sizes()
    kept, expected = groups >= 0, sizes / sizes.sum()
    if not kept.any():
        return 1
    units, unit_groups = within_groups(sample.clusters_in(population)[kept], groups[kept], len(sizes))
    weights = np.bincount(units, sample.weights[kept]) / sample.weights[kept].sum()
    found, squares = (np.bincount(unit_groups, values, len(sizes)) for values in (weights, weights**2))
    observed = squares * (1 - expected) ** 2 + (squares.sum() - squares) * expected**2
    variance = np.maximum(observed, expected * (1 - expected) * squares.sum()).clip(min=TINY)
    return float(2 * len(sizes) * ndtr(-np.max(np.abs(found - expected) / np.sqrt(variance))))


def _weighted_by_group(sample: Sample, population: Population, by: str) -> Sample:
    """Post-stratify, with the rows of no group as one more. If groups lack labelled rows, nothing is changed."""
    sizes, groups = np.bincount(population.groupings[by].codes + 1), sample.groups_in(population, by) + 1
    found = np.bincount(groups, sample.weights, len(sizes))
    if sizes[found == 0].sum() > MOST_UNREPRESENTED * population.rows:
        return sample
    chances = (found / sizes.clip(min=1))[groups] / sample.weights
    return replace(sample, sampling_probability=chances / chances.max())
