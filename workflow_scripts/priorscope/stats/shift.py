"""Each class's share of a file whose labelled rows are no random sample of it, under label shift."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from priorscope.common.seeding import generator
from priorscope.stats.agreement import Values
from priorscope.stats.bootstrap import REPLICATES, percentile_interval, replicate_means
from priorscope.stats.design import KEPT_ROWS, Population, Sample, effective_size
from priorscope.stats.scores import Scores
from priorscope.stats.shares import TINY, Bounds, Shares

FEWEST_TO_TEST = 30  # labelled rows of a class. With fewer, its squared probability is far from normal
SMOOTHING = 1 / 5  # the share of a prediction's variance that a mean over five folds' classifiers can take away


class _ClassMean(NamedTuple):
    means: Scores  # the observed mean prediction of a class's rows, and then its replicates
    noise: float  # its variance, summed over the columns


def shares_under_shift(sample: Sample, population: Population, exclusive: bool = True) -> Shares:
    """Estimate shares as the mixture of the classes' mean probabilities that is nearest the file's mean.

    It assumes only that a class's texts look alike in both files, so the labelled rows may be picked by class. Both
    means are bootstrapped. Each label of a set is a mixture of its own, of the rows without it and those with it.
    """
    random, mean = generator("shares under shift"), population.means()[0]
    weights, clusters, present = sample.weights, sample.clusters_in(population), sample.truth.any(axis=0)
    shares = np.zeros((3, len(mean)))

    def resampled(rows: np.ndarray, predictions: Scores) -> _ClassMean:
        size = effective_size(np.bincount(clusters[rows], weights[rows]))
        means = _resampled_means(predictions[rows], predictions, random)
        weighted = np.average(predictions[rows], axis=0, weights=weights[rows])
        widened = _widened(means - predictions[rows].mean(axis=0), weighted, rows.sum() / size)
        return _ClassMean(widened, predictions[rows].var(axis=0).sum() / max(1, rows.sum() - 1))

    def of_file() -> Scores:
        if population.rows > KEPT_ROWS:
            means = _normal_means(mean, population.covariance() / population.rows, random)
        else:
            means = _resampled_means(population.first_rows, sample.predictions, random)
        return _widened(means - mean, mean, population.rows / population.effective_rows())

    def mixture(classes: list[_ClassMean], file_means: Scores) -> Values:
        means = np.stack([each.means for each in classes], axis=1)  # (draws, classes, columns)
        if sample.cross_fitted:
            means[1:] += _between_folds(means, random)
        return _mixture(means, np.diag([each.noise for each in classes]), file_means)

    if exclusive:
        class_means = [resampled(rows, sample.predictions) for rows in sample.truth.T[present]]
        shares[:, present] = mixture(class_means, of_file())
    else:
        file_means = of_file()
        for label in np.flatnonzero(present):
            sides = [rows for rows in (~sample.truth[:, label], sample.truth[:, label]) if rows.any()]
            class_means = [resampled(rows, sample.predictions[:, [label]]) for rows in sides]
            shares[:, label] = mixture(class_means, file_means[:, [label]])[:, -1]
    bounds = Bounds.of(sample, population)
    figures = bounds.around(bounds.within(shares[:1], exclusive), shares[1], shares[2])
    return Shares(*(np.where(present, values[0], np.nan) for values in figures))


def mixture_p(sample: Sample, population: Population) -> float:
    """Test that the file's predictions are a mixture of the exclusive classes', with Bonferroni's p.

    Some mixture nearly always matches the file's mean probabilities. Under label shift it matches their mean squares
    too, and that is tested for each class. A model's bare labels equal their squares, and pass.
    """
    from scipy.special import ndtr

    predictions, mean, clusters = sample.predictions, population.means()[0], sample.clusters_in(population)
    weights = sample.truth.T[sample.truth.any(axis=0)] * sample.weights  # (classes, rows)
    weights /= weights.sum(axis=1, keepdims=True)
    sizes = np.array([effective_size(np.bincount(clusters, each)) for each in weights])

    def variances(values: Values) -> Values:
        return np.asarray(weights @ values**2 - (weights @ values) ** 2)

    inverse = np.linalg.pinv(weights @ predictions)
    shares = mean @ inverse  # they may be negative
    residuals = predictions**2 - predictions @ inverse @ (weights @ predictions**2)
    excess = population.products.diagonal() / population.rows - shares @ weights @ predictions**2
    in_file = shares.clip(min=0) / shares.clip(min=0).sum().clip(min=TINY)
    # A new row's prediction is a mean over the folds, so it may be less sharp than a labelled row's, but never sharper.
    excess -= excess.clip(-SMOOTHING * sample.cross_fitted * in_file @ variances(predictions), 0)
    # Few rows may lack the rare, large residuals. So each class gets one more: the largest seen, or that of p = 1/2.
    spread = variances(residuals) + np.abs(residuals).max(axis=0).clip(min=1 / 4) ** 2 / sizes[:, None]
    variance = (shares**2 / sizes + in_file / population.effective_rows()) @ spread
    distances = (np.abs(excess) / np.sqrt(variance.clip(min=TINY)))[sample.truth.sum(axis=0) >= FEWEST_TO_TEST]
    return float(2 * len(distances) * ndtr(-distances.max())) if len(distances) else 1


def plausible_shares(table: pd.DataFrame) -> list[Values]:
    """Return the estimated shares, and two more mixtures with the largest class at either end of its interval.

    An estimate of 0 is raised a little, or no row would ever get that class.
    """
    share, low, high = np.nan_to_num(table[["share", "low", "high"]].to_numpy(float).T)
    share = np.maximum(share, high / 10) / np.maximum(share, high / 10).sum()
    is_largest = np.arange(len(share)) == share.argmax()
    others = share / share[~is_largest].sum().clip(min=TINY)
    ends = np.clip([low[share.argmax()], high[share.argmax()]], 0.01, 0.99)
    return [share, *(np.where(is_largest, end, (1 - end) * others) for end in ends)]


def _between_folds(means: Scores, random: np.random.Generator) -> Scores:
    """Draw the error in the classes' means that comes from rows which teach each other's classifiers.

    If two rows are alike by chance, each moves the other's prediction towards its own class. Resampling rows takes
    those two errors for independent. Their covariance moves all classes' means apart or together, and at most doubles
    the variance in that direction. A classifier that sums over similar rows, as TF-IDF does, is near that bound.
    """
    errors = means[1:].std(axis=0)
    apart = (means[0] - means[0].mean(axis=0)) * errors
    direction = apart / np.linalg.norm(apart, axis=0).clip(min=TINY)
    return np.asarray(random.normal(size=(REPLICATES, 1, 1)) * errors * direction)


def _mixture(means: Scores, noise: Values, file_means: Scores) -> Values:
    """Return (share, low, high) by class. Both arrays of means hold the observed one, and then its replicates."""
    count = len(noise)
    if np.ptp(means[0], axis=0).max() < 1e-3:  # no two classes are told apart
        return np.repeat([[1 / count], [0], [1]], count, axis=1)
    # Noise in a class's mean adds to its square, which pulls the shares towards each other. So it is taken off.
    gaps = means - file_means[:, None]
    share, *replicates = map(_least_on_simplex, gaps @ gaps.mT - noise)
    return np.vstack([share, percentile_interval(replicates)])


def _least_on_simplex(products: Values) -> Values:
    """Return the shares s that minimise s' products s. Since they add up to 1, adding 1 to each product moves none."""
    from scipy.optimize import nnls

    values, vectors = np.linalg.eigh(products + 1)
    roots = (vectors * np.sqrt(values.clip(min=1e-9))).T
    shares: Values = nnls(np.vstack([roots, np.ones(len(roots))]), np.append(np.zeros(len(roots)), 1))[0]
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
