"""Each class's share of a file, with an interval. Counting predicted labels is biased; these estimates are not."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from priorscope.stats.agreement import Bits, Values
from priorscope.stats.design import WHOLE, Codes, Population, Sample, sums_by
from priorscope.stats.significance import UPPER

FEWEST_ROWS = 5  # labelled rows that a group needs for an estimate
TINY = 1e-12


class Shares(NamedTuple):
    """Each class's share and 95% interval. All three are NaN for a class with no labelled row."""

    share: Values
    low: Values
    high: Values


class GroupShares(NamedTuple):
    """Shares and 95% intervals as (groups, classes), with NaN where there is no estimate."""

    share: Values
    low: Values
    high: Values
    variance: Values  # about the share in the file
    source_variance: Values  # about the share in the source that the file's rows came from
    degrees: Values  # (groups, 1): of freedom, and infinite without clusters
    labelled: Codes  # (groups,) rows
    clusters: Codes  # (groups,) among those rows


class Bounds(NamedTuple):
    """The least and the most that each share can be, as (groups, classes), given the file's rows that people coded."""

    least: Values
    most: Values
    rows: Codes  # (groups, 1)

    @classmethod
    def of(cls, sample: Sample, population: Population, by: str = WHOLE) -> "Bounds":
        (places, truth), grouping = sample.coded(), population.groupings[by]
        rows = grouping.sizes()[:, None]
        yes, no = (sums_by(grouping.codes[places], bits, len(rows)) / rows for bits in (truth, ~truth))
        return cls(yes, 1 - no, rows)

    def within(self, share: Values, exclusive: bool) -> Values:
        """Move shares into the bounds. `exclusive` classes divide the uncoded rows among them, and so add up to 1."""
        uncoded, room = (share - self.least).clip(min=0), self.most - self.least
        if exclusive:
            uncoded *= room / uncoded.sum(axis=1, keepdims=True).clip(min=TINY)
        return np.asarray(self.least + np.minimum(uncoded, room))

    def around(self, share: Values, low: Values, high: Values) -> Shares:
        """Round an interval outwards to whole rows, as a file's true share is, and keep it within the bounds."""
        low, high = np.floor(low * self.rows + 1e-9) / self.rows, np.ceil(high * self.rows - 1e-9) / self.rows
        return Shares(
            share, np.minimum(np.maximum(low, self.least), share), np.maximum(high.clip(max=self.most), share)
        )


def shares_from_sample(
    sample: Sample, population: Population, by: str = WHOLE, exclusive: bool = True, of_source: bool = False
) -> GroupShares:
    """Estimate shares by design-based supervised learning (Egami et al., 2023), with the tuned weight of PPI++.

    A group's share is its mean weighted prediction, plus the mean residual of its own labelled rows. Residuals of other
    groups would shrink the differences between groups. `exclusive` classes have shares that add up to 1; the labels of
    a set do not. The interval is for the share in the file itself or, with `of_source`, in the source of its rows.
    """
    design, bounds = _Design(sample, population, by), Bounds.of(sample, population, by)
    seen, predictions, means = sample.truth.any(axis=0), sample.predictions, population.means(by)
    if exclusive:
        predictions, means = (_with_non_answers(values, sample) for values in (predictions, means))
    weight = _tuned_weight(sample.truth, predictions, sample.weights)
    if of_source:  # the mean prediction of a short file is itself uncertain
        weight /= 1 + np.sum(sample.places < 0) / population.rows
    truth, fitted = sample.truth[design.kept], weight * predictions[design.kept]
    share = bounds.within(weight * means + design.mean(truth - fitted), exclusive)
    if exclusive:  # each class has a weight of its own, so the shares were scaled; this is that step's delta method
        fitted -= share[design.groups] * design.centred(fitted).sum(axis=1, keepdims=True)

    variance, effective_rows = design.variance(truth - fitted)
    smoothed = (effective_rows * share + 1) / (effective_rows + 2)
    spread = smoothed * (1 - smoothed)
    source_variance = variance + design.variance_of_file(truth, fitted, spread)
    size = spread / (source_variance if of_source else variance).clip(min=TINY)
    low, high = _korn_graubard(share, size, design.labelled[:, None], design.degrees)
    figures = (share, low, high) if of_source else bounds.around(share, low, high)
    known = ((design.labelled >= FEWEST_ROWS) & (design.clusters > 1))[:, None] & seen
    share, low, high, variance = (np.where(known, values, np.nan) for values in (*figures, variance))
    degrees = np.where(design.clusters[:, None] < design.labelled[:, None], design.degrees, np.inf)
    return GroupShares(share, low, high, variance, source_variance, degrees, design.labelled, design.clusters)


class _Design:
    """How one column's groups were sampled. A vector over rows or groups is a column, to broadcast over classes.

    A group's error is the weighted mean residual of its labelled rows, less the mean residual of its rows in the file.
    So each labelled row enters with a coefficient, and each unlabelled one with -1/N. Residuals are summed within a
    cluster, and t has Kish's effective number of labelled clusters, less 1, as its degrees of freedom. The file's
    unlabelled clusters add variance by the residuals' intracluster correlation.
    """

    def __init__(self, sample: Sample, population: Population, by: str) -> None:
        groups, clusters = sample.groups_in(population, by), sample.clusters_in(population)
        self.kept = groups >= 0
        self.groups, self.places = groups[self.kept], sample.places[self.kept]
        self.sizes = population.groupings[by].sizes()[:, None]
        self.inside = self.places[:, None] >= 0
        weights = sample.weights[self.kept, None]
        self.weights = weights / self.total(weights)[self.groups]  # Hájek's: they add up to 1 in each group
        self.coefficients = self.weights - self.inside / self.sizes[self.groups]

        self.row_clusters = clusters[self.kept]
        self.units, self.unit_groups = within_groups(self.row_clusters, self.groups, len(self.sizes))
        self.labelled = np.bincount(self.groups, minlength=len(self.sizes))
        self.clusters = np.bincount(self.unit_groups, minlength=len(self.sizes))
        self.concentration = self.squared_cluster_sums(self.weights).clip(min=TINY)  # 1 / Kish's number of clusters
        self.degrees = (1 / self.concentration - 1).clip(1, (self.labelled[:, None] - 1).clip(min=1))

        self.unlabelled = self.sizes - self.total(self.inside)
        # Ordered pairs of rows that share a cluster: among the unlabelled rows, and among all.
        if population.clusters is None:  # its clusters are taken to be as large as the labelled ones
            mates = np.mean(np.bincount(clusters)[clusters]) - 1
            self.pairs, self.all_pairs = self.unlabelled * mates, self.sizes * mates
        else:
            self.pairs, self.all_pairs = self._pairs(population.clusters, population.groupings[by].codes)

    def total(self, values: np.ndarray) -> Values:
        return sums_by(self.groups, values, len(self.sizes))

    def mean(self, values: np.ndarray) -> Values:
        return self.total(self.weights * values)

    def centred(self, values: np.ndarray) -> Values:
        centred: Values = values - self.mean(values)[self.groups]
        return centred

    def squared_cluster_sums(self, values: Values) -> Values:
        return sums_by(self.unit_groups, sums_by(self.units, values, len(self.unit_groups)) ** 2, len(self.sizes))

    def variance(self, residuals: Values) -> tuple[Values, Values]:
        """The jackknife variance over clusters, and the number of independent rows that a group's labels are worth.

        Without clusters or weights it is about (n var + 1) / (n - 2) (1/n - 1/N), or (1/n + 1/N) for another file.
        The 1 is add-one smoothing: a rare class may show no error, and would get an interval of no width.
        """
        leverage = sums_by(self.units, self.weights, len(self.unit_groups))[self.units]
        correlation = _intracluster_correlation(residuals, self.row_clusters)
        deviations = self.centred(residuals) / (1 - leverage).clip(min=TINY)
        stands_for = self.coefficients.clip(min=0)  # the share of the unlabelled rows that a labelled one represents
        spread = self.total(stands_for * deviations**2) / self.total(stands_for).clip(min=TINY)
        unlabelled = (self.unlabelled + correlation * self.pairs) / self.sizes**2

        def of_unit_residuals(values: Values) -> Values:
            return (1 - correlation) * self.total(values**2) + correlation * self.squared_cluster_sums(values)

        effective_rows = 1 / of_unit_residuals(self.weights).clip(min=TINY)
        smoothing = (of_unit_residuals(self.coefficients) + unlabelled) / effective_rows
        smoothing /= (1 - self.concentration).clip(min=TINY) ** 2
        observed = self.squared_cluster_sums(self.coefficients * deviations) + spread * unlabelled
        return observed + smoothing, effective_rows

    def variance_of_file(self, truth: Bits, fitted: Values, spread: Values) -> Values:
        """Return what the variance gains if the file is itself a draw from a source, with labels of this `spread`.

        For labelled rows of the file that is var(y) / N. For those of another file, whose error about this one's
        residuals no longer counts, it is (var(w f) - var(y - w f)) / N.
        """
        correlation = _intracluster_correlation(self.centred(truth), self.row_clusters)
        inside, of_mean = self.mean(self.inside), (self.sizes + correlation * self.all_pairs) / self.sizes**2
        of_fitted, of_residuals = (self.mean(self.centred(values) ** 2) for values in (fitted, truth - fitted))
        added: Values = inside * spread * of_mean + (1 - inside) * (of_fitted * of_mean - of_residuals / self.sizes)
        return added

    def _pairs(self, clusters: Codes, groups: Codes) -> tuple[Values, Values]:
        """Count the pairs of unlabelled rows, less those that a cluster's labelled rows account for, and all pairs."""
        units, unit_groups = within_groups(clusters, groups, len(self.sizes))
        inside, sizes = self.inside[:, 0], np.bincount(units)
        labelled = units[self.places[inside]]
        rows = sizes - np.bincount(labelled, minlength=len(unit_groups))
        represented = np.bincount(labelled, (self.coefficients * self.sizes[self.groups])[inside, 0], len(unit_groups))
        pairs = np.column_stack([(rows * (rows - 1 - 2 * represented)).clip(min=0), sizes * (sizes - 1)])
        totals = sums_by(unit_groups, pairs, len(self.sizes))
        return totals[:, :1], totals[:, 1:]


def within_groups(clusters: Codes, groups: Codes, count: int) -> tuple[Codes, Codes]:
    """Clusters cut at the borders of `count` groups: each row's part, and each part's group."""
    units, keys = pd.factorize(clusters * (count + 1) + groups + 1)
    return units, keys % (count + 1) - 1


def _with_non_answers(predictions: Values, sample: Sample) -> Values:
    """Spread a blank, a refusal or another answer that is no class over the classes that such labelled rows have."""
    seen, weights = sample.truth.any(axis=0), sample.weights
    unanswered = weights * (1 - sample.predictions @ seen).clip(min=0) + weights / len(sample)  # and one average row
    mixture = unanswered @ sample.truth / unanswered.sum()
    filled: Values = predictions * seen + (1 - predictions @ seen)[:, None] * mixture
    return filled


def _tuned_weight(truth: Bits, predictions: Values, weights: Values) -> Values:
    """cov(y, f) / var(f). Above 1 it would magnify predictions that hardly vary among the labelled rows."""
    centred = predictions - weights @ predictions
    covariance = weights @ (centred * (truth - weights @ truth))
    weight: Values = (covariance / (weights @ centred**2).clip(min=TINY)).clip(0, 1)
    return weight


def _intracluster_correlation(residuals: Values, clusters: Codes) -> Values:
    """Return each class's correlation of residuals within clusters.

    With few errors it is near that of all classes, and with few clusters of several rows near 1.
    """
    centred, sizes = residuals - residuals.sum(axis=0) / max(1, len(residuals)), np.bincount(clusters, minlength=1)
    sums, squares = (sums_by(clusters, values, len(sizes))[sizes > 1] for values in (centred, centred**2))
    between, total = ((sums**2 - squares) / (sizes[sizes > 1, None] - 1)).sum(axis=0), squares.sum(axis=0)
    correlation: Values = ((between + (between.sum() + 1) / (total.sum() + 1)) / (total + 1)).clip(0, 1)
    return correlation


def _korn_graubard(share: Values, size: Values, rows: Codes, degrees: Values) -> tuple[Values, Values]:
    """Clopper and Pearson's interval at the sample `size` that has the share's variance (Korn and Graubard, 1998)."""
    from scipy.special import betaincinv, stdtrit

    size = size * (stdtrit((rows - 1).clip(min=1), UPPER) / stdtrit(degrees, UPPER)) ** 2
    hits, misses = size * share, size * (1 - share)
    low = np.where(hits > TINY, betaincinv(hits, misses + 1, 1 - UPPER), 0)
    return low, np.where(misses > TINY, betaincinv(hits + 1, misses, UPPER), 1)
