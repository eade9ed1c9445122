"""Each class's share of a file, with an interval. Counting predicted labels is biased; these estimates are not."""

from statistics import NormalDist
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from priorscope.common.seeding import generator
from priorscope.stats.agreement import Values
from priorscope.stats.bootstrap import REPLICATES, percentile_interval, replicate_means
from priorscope.stats.design import KEPT_ROWS, WHOLE, Codes, Population, Sample, effective_size, sums_by
from priorscope.stats.scores import Scores
from priorscope.stats.significance import UPPER

Assumption = Literal["sample", "shift"]

Z = NormalDist().inv_cdf(UPPER)
FEWEST_ROWS = 5  # labelled rows that a group needs for an estimate
FALSE_ALARMS = 0.01  # how often a true sample is taken for another kind of data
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
    variance: Values
    degrees: Values  # (groups, 1): of freedom, and infinite without clusters
    labelled: Codes  # (groups,) rows
    clusters: Codes  # (groups,) among those rows


def shares_from_sample(sample: Sample, population: Population, by: str = WHOLE, exclusive: bool = True) -> GroupShares:
    """Estimate shares by design-based supervised learning (Egami et al., 2023), with the tuned weight of PPI++.

    A group's share is its mean weighted prediction, plus the mean residual of its own labelled rows. Residuals of other
    groups would shrink the differences between groups. The interval is for the share in the file itself. `exclusive`
    classes have shares that add up to 1; the labels of a set do not.
    """
    design = _Design(sample, population, by)
    weight = _tuned_weight(sample)
    residuals = sample.truth - weight * sample.predictions
    correlation = _intracluster_correlation(residuals, sample.clusters_in(population))
    truth, residuals = sample.truth[design.kept], residuals[design.kept]

    # Labelled rows of the file are known, so they bound its share.
    least = design.total(truth & design.inside) / design.sizes
    most = 1 - design.total(~truth & design.inside) / design.sizes
    share = (weight * population.means(by) + design.total(design.weights * residuals)).clip(least, most)
    share *= sample.truth.any(axis=0)
    if exclusive:  # each class has a weight of its own, so their sum is only near 1
        share /= share.sum(axis=1, keepdims=True).clip(min=TINY)

    variance, effective_rows = design.variance(residuals, correlation)
    low, high = _korn_graubard(share, variance, effective_rows, design.labelled[:, None], design.degrees)
    low, high = _in_whole_rows(np.maximum(low, least), np.minimum(high, most), design.sizes)
    known = ((design.labelled >= FEWEST_ROWS) & (design.clusters > 1))[:, None] & sample.truth.any(axis=0)
    figures = (share, np.minimum(low, share), np.maximum(high, share), variance)
    share, low, high, variance = (np.where(known, values, np.nan) for values in figures)
    degrees = np.where(design.clusters[:, None] < design.labelled[:, None], design.degrees, np.inf)
    return GroupShares(share, low, high, variance, degrees, design.labelled, design.clusters)


class _Design:
    """How one column's groups were sampled. A vector over rows or groups is a column, to broadcast over classes.

    A group's error is the weighted mean residual of its labelled rows, less the mean residual of its rows in the file.
    So each labelled row enters with a coefficient, and each unlabelled one with -1/N.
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

        self.units, self.unit_groups = _within_groups(clusters[self.kept], self.groups, len(self.sizes))
        self.labelled = np.bincount(self.groups, minlength=len(self.sizes))
        self.clusters = np.bincount(self.unit_groups, minlength=len(self.sizes))
        self.concentration = self.squared_cluster_sums(self.weights).clip(min=TINY)  # 1 / Kish's number of clusters
        self.degrees = (1 / self.concentration - 1).clip(1, (self.labelled[:, None] - 1).clip(min=1))

        self.unlabelled = self.sizes - self.total(self.inside)
        if population.clusters is None:  # its clusters are taken to be as large as the labelled ones
            self.pairs = self.unlabelled * (np.mean(np.bincount(clusters)[clusters]) - 1)
        else:
            self.pairs = self._unlabelled_pairs(population.clusters, population.groupings[by].codes)

    def total(self, values: np.ndarray) -> Values:
        return sums_by(self.groups, values, len(self.sizes))

    def squared_cluster_sums(self, values: Values) -> Values:
        return sums_by(self.unit_groups, sums_by(self.units, values, len(self.unit_groups)) ** 2, len(self.sizes))

    def variance(self, residuals: Values, correlation: Values) -> tuple[Values, Values]:
        """The jackknife variance over clusters, and the number of independent rows that a group's labels are worth.

        Without clusters or weights it is about (n var + 1) / (n - 2) (1/n - 1/N), or (1/n + 1/N) for another file.
        The 1 is add-one smoothing: a rare class may show no error, and would get an interval of no width.
        """
        leverage = sums_by(self.units, self.weights, len(self.unit_groups))[self.units]
        deviations = (residuals - self.total(self.weights * residuals)[self.groups]) / (1 - leverage).clip(min=TINY)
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

    def _unlabelled_pairs(self, clusters: Codes, groups: Codes) -> Values:
        """Ordered pairs of unlabelled rows that share a cluster, less those that its labelled rows account for."""
        units, unit_groups = _within_groups(clusters, groups, len(self.sizes))
        inside = self.inside[:, 0]
        labelled = units[self.places[inside]]
        rows = np.bincount(units) - np.bincount(labelled, minlength=len(unit_groups))
        represented = np.bincount(labelled, (self.coefficients * self.sizes[self.groups])[inside, 0], len(unit_groups))
        return sums_by(unit_groups, (rows * (rows - 1 - 2 * represented)).clip(min=0)[:, None], len(self.sizes))


def _within_groups(clusters: Codes, groups: Codes, count: int) -> tuple[Codes, Codes]:
    """Clusters cut at the borders of `count` groups: each row's part, and each part's group."""
    units, keys = pd.factorize(clusters * (count + 1) + groups + 1)
    return units, keys % (count + 1) - 1


def _tuned_weight(sample: Sample) -> Values:
    """cov(y, f) / var(f). Above 1 it would magnify predictions that hardly vary among the labelled rows."""
    weights = sample.weights
    centred = sample.predictions - weights @ sample.predictions
    weight: Values = (weights @ (centred * sample.truth) / (weights @ centred**2).clip(min=TINY)).clip(0, 1)
    return weight


def _intracluster_correlation(residuals: Values, clusters: Codes) -> Values:
    """Return each class's correlation of residuals within clusters.

    With few errors it is near that of all classes, and with few clusters of several rows near 1.
    """
    centred, sizes = residuals - residuals.mean(axis=0), np.bincount(clusters)
    sums, squares = (sums_by(clusters, values, len(sizes))[sizes > 1] for values in (centred, centred**2))
    between, total = ((sums**2 - squares) / (sizes[sizes > 1, None] - 1)).sum(axis=0), squares.sum(axis=0)
    correlation: Values = ((between + (between.sum() + 1) / (total.sum() + 1)) / (total + 1)).clip(0, 1)
    return correlation


def _korn_graubard(
    share: Values, variance: Values, effective_rows: Values, rows: Codes, degrees: Values
) -> tuple[Values, Values]:
    """Clopper and Pearson's interval at the sample size that has this variance (Korn and Graubard, 1998)."""
    from scipy.special import betaincinv, stdtrit

    smoothed = (effective_rows * share + 1) / (effective_rows + 2)
    size = smoothed * (1 - smoothed) / variance.clip(min=TINY)
    size *= (stdtrit((rows - 1).clip(min=1), UPPER) / stdtrit(degrees, UPPER)) ** 2
    hits, misses = size * share, size * (1 - share)
    low = np.where(hits > TINY, betaincinv(hits, misses + 1, 1 - UPPER), 0)
    return low, np.where(misses > TINY, betaincinv(hits + 1, misses, UPPER), 1)


def _in_whole_rows(low: Values, high: Values, rows: Codes | int) -> tuple[Values, Values]:
    """Round the bounds outwards to whole rows, as a file's true share is."""
    return (np.floor(low * rows + 1e-9) / rows).clip(0, 1), np.abs(np.ceil(high * rows - 1e-9) / rows).clip(0, 1)


def population_means(
    truth: Values, predictions: Values, new_predictions: Values, weight: float | None = None
) -> Shares:
    """Prediction-powered inference as published (Angelopoulos et al., 2023), for the source of both files.

    Its normal interval covers too little for a rare class. All columns share one weight, which is tuned unless given.
    """
    rows, new_rows = len(truth), len(new_predictions)
    if weight is None:
        covariance = ((truth - truth.mean(axis=0)) * (predictions - predictions.mean(axis=0))).mean(axis=0).sum()
        variance = np.concatenate([predictions, new_predictions]).var(axis=0, ddof=1).sum()
        weight = float(np.clip(covariance / ((1 + rows / new_rows) * max(variance, 1e-12)), 0, 1))
    mean = truth.mean(axis=0) + weight * (new_predictions.mean(axis=0) - predictions.mean(axis=0))
    variance = (truth - weight * predictions).var(axis=0) / rows + (weight * new_predictions).var(axis=0) / new_rows
    return Shares(mean, mean - Z * np.sqrt(variance), mean + Z * np.sqrt(variance))


def shares_under_shift(sample: Sample, population: Population, exclusive: bool = True) -> Shares:
    """Estimate shares as the mixture of the classes' mean probabilities that is nearest the file's mean.

    It assumes only that a class's texts look alike in both files, so the labelled rows may be picked by class. Both
    means are bootstrapped. Each label of a set is a mixture of its own, of the rows without it and those with it.
    """
    random, mean = generator("shares under shift"), population.means()[0]
    weights, clusters, present = sample.weights, sample.clusters_in(population), sample.truth.any(axis=0)
    shares = np.full((3, len(mean)), np.nan)

    def resampled(rows: np.ndarray, predictions: Scores) -> Scores:
        size = effective_size(np.bincount(clusters[rows], weights[rows]))
        means = _resampled_means(predictions[rows], predictions, random)
        weighted = np.average(predictions[rows], axis=0, weights=weights[rows])
        return _widened(means - predictions[rows].mean(axis=0), weighted, rows.sum() / size)

    def of_file() -> Scores:
        if population.rows > KEPT_ROWS:
            means = _normal_means(mean, population.covariance() / population.rows, random)
        else:
            means = _resampled_means(population.first_rows, sample.predictions, random)
        return _widened(means - mean, mean, population.rows / population.effective_rows())

    if exclusive:
        class_means = [resampled(rows, sample.predictions) for rows in sample.truth.T[present]]
        shares[:, present] = _mixture(class_means, of_file())
    else:
        file_means = of_file()
        for label in np.flatnonzero(present):
            sides = [rows for rows in (~sample.truth[:, label], sample.truth[:, label]) if rows.any()]
            class_means = [resampled(rows, sample.predictions[:, [label]]) for rows in sides]
            shares[:, label] = _mixture(class_means, file_means[:, [label]])[:, -1]
    share, low, high = shares
    return Shares(share, *_in_whole_rows(np.minimum(low, share), np.maximum(high, share), population.rows))


def _mixture(class_means: list[Scores], file_means: Scores) -> Values:
    """(share, low, high) by class. Each argument holds the observed mean, and then its replicates."""
    count = len(class_means)
    if np.ptp([means[0] for means in class_means], axis=0).max() < 1e-3:  # no two classes are told apart
        return np.repeat([[1 / count], [0], [1]], count, axis=1)
    share, *replicates = (
        _nearest_mixture(np.array([means[draw] for means in class_means]), target)
        for draw, target in enumerate(file_means)
    )
    return np.vstack([share, percentile_interval(replicates)])


def _nearest_mixture(means: Scores, target: Values) -> Values:
    """Least squares over the simplex. A heavily weighted equation makes the shares add up to 1."""
    from scipy.optimize import nnls

    shares: Values = nnls(np.vstack([means.T, np.full(len(means), 100.0)]), np.append(target, 100.0))[0]
    shares /= shares.sum()
    return shares


def _resampled_means(rows: Scores, labelled: Scores, random: np.random.Generator) -> Scores:
    """Return (replicates, classes) means of the rows, by the bootstrap or, for many rows, its normal limit."""
    if len(rows) > KEPT_ROWS:
        return _normal_means(rows.mean(axis=0), np.atleast_2d(np.cov(rows.T)) / len(rows), random)
    return replicate_means(rows, labelled, random)


def _normal_means(mean: Values, covariance: Values, random: np.random.Generator) -> Scores:
    return random.multivariate_normal(mean, covariance, REPLICATES, method="eigh")


def _widened(deviations: Scores, mean: Values, design_effect: float) -> Scores:
    """The mean, and then its replicates with the variance that clusters and weights give it."""
    return np.vstack([mean, mean + deviations * np.sqrt(design_effect)])


def could_be_sample(sample: Sample, population: Population) -> bool:
    """Whether no class's mean prediction differs between the labelled rows and the file, with Bonferroni's level."""
    from scipy.special import stdtrit

    weights, clusters = sample.weights, sample.clusters_in(population)
    mean = weights @ sample.predictions
    centred = sample.predictions - mean
    spread = np.maximum(weights @ centred**2, population.covariance().diagonal()).clip(min=1e-4)
    by_cluster = (sums_by(clusters, weights[:, None] * centred, clusters.max() + 1) ** 2).sum(axis=0)
    variance = np.maximum(by_cluster, spread / effective_size(weights))
    variance += variance * effective_size(weights) / population.rows
    degrees = max(1, effective_size(np.bincount(clusters, weights)) - 1)
    distance = np.max(np.abs(mean - population.means()[0]) / np.sqrt(variance))
    return bool(distance < stdtrit(degrees, 1 - FALSE_ALARMS / 2 / len(mean)))


def groups_could_be_sampled(sample: Sample, population: Population, by: str) -> bool:
    """Whether each group has about its share of the labelled rows' weight, with Bonferroni's level."""
    groups, sizes = sample.groups_in(population, by), population.groupings[by].sizes()
    kept, expected = groups >= 0, sizes / sizes.sum()
    if not kept.any():
        return True
    units, unit_groups = _within_groups(sample.clusters_in(population)[kept], groups[kept], len(sizes))
    weights = np.bincount(units, sample.weights[kept]) / sample.weights[kept].sum()
    found, squares = (np.bincount(unit_groups, values, len(sizes)) for values in (weights, weights**2))
    observed = squares * (1 - expected) ** 2 + (squares.sum() - squares) * expected**2
    variance = np.maximum(observed, expected * (1 - expected) * squares.sum()).clip(min=TINY)
    limit = NormalDist().inv_cdf(1 - FALSE_ALARMS / 2 / len(sizes))
    return bool(np.max(np.abs(found - expected) / np.sqrt(variance)) < limit)
