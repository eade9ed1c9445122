"""Intervals for a score that varies with the seed and with the evaluation rows, which seeds may share.

The variance of its mean over S seeds is s² / S + c. s² is the sample variance over seeds. c is the covariance between
two seeds that comes from their common rows, which no number of seeds averages away. It is the mean, over pairs
of seeds, of the summed products of each row's jackknife influences, and at least 0. Equal texts, or the rows of a
cluster, count as one row.

The variances of independent parts, such as datasets, add up. The interval is Student's, with Satterthwaite's degrees of
freedom. It is cautious with two seeds of few rows. benchmarks/comparisons.py measures how often it errs.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import stdtr, stdtrit

from priorscope.stats.scores import Classes, Counts, Metric, Scores
from priorscope.stats.significance import NO_SPREAD, NOISE, UPPER

FEWEST_SEEDS, FEWEST_ROWS = 2, 10


def score_with_influences(metric: Metric, truth: Classes, predicted: Classes) -> tuple[float, Scores]:
    """Return a run's score, and each row's jackknife influence on it. Their squares add up to the score's variance."""
    size, rows = int(max(truth.max(), predicted.max())) + 1, len(truth)
    counts = Counts.of(truth, predicted, size)
    if rows < 2:
        return float(metric(counts)), np.zeros(rows)
    # Rows in one cell of the confusion matrix have the same influence.
    _, first, cell = np.unique(truth * (size + 1) + predicted, return_index=True, return_inverse=True)
    true, said = truth[first, None] == np.arange(size), predicted[first, None] == np.arange(size)
    without = metric(Counts(counts.hits - (true & said), counts.true - true, counts.predicted - said))[cell]
    return float(metric(counts)), (without.mean() - without) * np.sqrt((rows - 1) / rows)


@dataclass(frozen=True)
class Design:
    """Which seed evaluated which unit. Equal texts, or the rows of a cluster, are one unit."""

    seeds: NDArray[np.intp]  # (entries,), numbered from 0
    units: NDArray[np.intp]  # (entries,), likewise

    def shared_variance(self, influences: Scores, ran: NDArray[np.bool_]) -> Scores:
        """Return c, from (estimates, entries) influences and whether each estimate has each seed."""
        influences, entries = influences * ran[:, self.seeds], np.arange(len(self.units))
        by_unit = influences @ csr_array((np.ones(len(entries)), (entries, self.units)))
        between_seeds = np.sum(by_unit**2, axis=1) - np.sum(influences**2, axis=1)
        seeds = ran.sum(axis=1)
        return np.asarray(between_seeds.clip(min=0) / (seeds * (seeds - 1)).clip(min=1))


class Estimates:
    """Several estimates, each a sum of independent parts, such as one for each dataset."""

    def __init__(self, count: int, seeds: int) -> None:
        self.by_seed = np.zeros((count, seeds))
        self.rows = np.zeros(count, dtype=int)
        self.variance = np.zeros(count)
        self._uncertainty = np.zeros(count)  # Σ variance² / degrees of freedom, for Satterthwaite's formula

    def add(
        self, places: NDArray[np.intp], by_seed: Scores, influences: Scores, design: Design, rows: NDArray[np.intp]
    ) -> None:
        """Add a part to the estimates at `places`. `by_seed` is NaN for a seed that did not run.

        `rows` is the number of distinct units that each is measured on.
        """
        _, seed_variance, seeds = _moments(by_seed)
        of_seeds, of_rows = seed_variance / seeds.clip(min=1), design.shared_variance(influences, ~np.isnan(by_seed))
        self.by_seed[places] += by_seed
        self.rows[places] += rows
        self.variance[places] += of_seeds + of_rows
        self._uncertainty[places] += of_seeds**2 / (seeds - 1).clip(min=1) + of_rows**2 / (rows - 1).clip(min=1)

    def columns(self) -> dict[str, NDArray[np.generic]]:
        """Return each estimate with its 95% t-interval and two-sided p, or with the reason why it has none."""
        mean, seed_variance, seeds = _moments(self.by_seed)
        reasons = {
            f"fewer than {FEWEST_SEEDS} seeds": seeds < FEWEST_SEEDS,
            f"fewer than {FEWEST_ROWS} distinct rows": self.rows < FEWEST_ROWS,
            NO_SPREAD: self.variance < NOISE**2,
        }
        undefined = np.select(list(reasons.values()), list(reasons), "")
        variance = np.where(undefined == "", self.variance, np.nan)
        degrees = variance**2 / self._uncertainty
        half = stdtrit(degrees, UPPER) * np.sqrt(variance)
        return {
            "estimate": np.where(np.abs(mean) < NOISE, 0, mean),
            "deviation": np.where(seeds > 1, np.sqrt(seed_variance), np.nan),
            "seeds": seeds,
            "low": mean - half,
            "high": mean + half,
            "p": 2 * stdtr(degrees, -np.abs(mean) / np.sqrt(variance)),
            "undefined": np.where(undefined == "", np.array(None), undefined),
        }


def _moments(by_seed: Scores) -> tuple[Scores, Scores, NDArray[np.int64]]:
    """Return the mean, the sample variance and the number of each row's values that are not NaN."""
    seeds = np.sum(~np.isnan(by_seed), axis=1)
    mean = np.nansum(by_seed, axis=1) / np.where(seeds, seeds, np.nan)
    return mean, np.nansum((by_seed - mean[:, None]) ** 2, axis=1) / (seeds - 1).clip(min=1), seeds
