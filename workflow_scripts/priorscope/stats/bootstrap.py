"""95% intervals by the Bayesian bootstrap (Rubin, 1981): of macro-F1 or accuracy, of kappa and of means.

A replicate reweights the units where the plain bootstrap resamples them, so a rare class never drops out.
"""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from priorscope.common.seeding import generator
from priorscope.stats.agreement import Values
from priorscope.stats.quality import Level
from priorscope.stats.scores import Counts, Metric
from priorscope.stats.selection import Outcomes
from priorscope.stats.significance import UPPER

REPLICATES = 1000


def replicate_weights(
    random: np.random.Generator, units: int, dtype: Any = np.float32, order: Literal["C", "F"] = "C"
) -> Values:
    """Draw (replicates, units) weights with mean 1. `order` is the one in which the draws fill the array."""
    return np.asarray(random.standard_exponential(REPLICATES * units, dtype)).reshape(REPLICATES, units, order=order)


def percentile_interval(replicates: ArrayLike) -> Values:
    """Return (low, high) over the first axis."""
    return np.asarray(np.quantile(np.asarray(replicates), [1 - UPPER, UPPER], axis=0))


def _level(value: float, replicates: Values) -> Level:
    low, high = percentile_interval(replicates)
    return Level(value=value, low=min(low, value), high=max(high, value))


class ScoreBootstrap:
    """Each replicate reweights the units and takes one draw of demonstrations, so an interval covers both.

    All settings of one dataset get the same weights, which pairs their differences.
    """

    def __init__(self, unit_count: int, class_count: int, metric: Metric = Counts.macro_f1) -> None:
        random, self.class_count, self.metric = generator("bootstrap"), class_count, metric
        self._weights = replicate_weights(random, unit_count, order="F")
        # Add-one smoothing: a prior of one error, spread over the classes. Without it, a few rows that are all right
        # would give an interval of no width.
        self._prior_errors = random.gamma(1 / class_count, 1, (REPLICATES, class_count))

    def level(self, outcomes: Outcomes, file_rows: float | None = None) -> Level:
        """Return the score in the rows' source or, with `file_rows`, in a file of that size, which has its own luck."""
        return _level(outcomes.score(self.metric), self._replicates(outcomes, file_rows))

    def difference(self, outcomes: Outcomes, others: Outcomes) -> Level:
        difference = outcomes.score(self.metric) - others.score(self.metric)
        return _level(difference, self._replicates(outcomes) - self._replicates(others))

    def _replicates(self, outcomes: Outcomes, file_rows: float | None = None) -> Values:
        draws, classes, values = list(outcomes.by_draw()), np.arange(self.class_count), np.empty(REPLICATES)
        for place, draw in enumerate(draws):
            turn = slice(place * REPLICATES // len(draws), (place + 1) * REPLICATES // len(draws))
            weights = self._weights[turn, draw.units] * draw.weights.astype(np.float32)
            if file_rows:
                per_weight = file_rows / draw.weights.sum()
                weights = generator("file", place).poisson(weights * per_weight) / per_weight
            true, predicted = draw.truth[:, None] == classes, draw.predicted[:, None] == classes
            errors = self._prior_errors[turn] * true.any(axis=0)
            counts = Counts(weights @ (true & predicted), weights @ true + errors, weights @ predicted + errors)
            values[turn] = self.metric(counts)
        return values


class KappaBootstrap:
    """All perspectives get the same weights. The first replicate is the data as they are."""

    def __init__(self, unit_count: int) -> None:
        self._weights = replicate_weights(generator("bootstrap"), unit_count)
        self._weights[0] = 1
        self._prior_error = generator("prior error").standard_exponential(REPLICATES)

    def level(self, outcomes: Outcomes, observed: Values, expected: Values) -> Level:
        """Return kappa from each entry's `disagreement`. One that is undefined is 0, and may be anything.

        If no error was seen one is added, or the interval would have no width.
        """
        if not expected.any():
            return Level(value=0, low=-1, high=1)
        units, unit_of = np.unique(outcomes.units, return_inverse=True)
        errors, by_chance = (
            self._weights[:, units] @ np.bincount(unit_of, part * outcomes.weights) for part in (observed, expected)
        )
        added = 0 if observed.any() else self._prior_error * outcomes.weights.mean()
        return _level(1 - errors[0] / by_chance[0], 1 - (errors + added) / (by_chance + added))


def replicate_means(rows: Values, prior_rows: Values, random: np.random.Generator) -> Values:
    """Return (replicates, columns) means of the rows.

    A few rows understate their own spread, so in each replicate one of `prior_rows` joins them.
    """
    weights = replicate_weights(random, 1 + len(rows), np.float64)
    weights /= weights.sum(axis=1, keepdims=True)
    means: Values = weights[:, 1:] @ rows + weights[:, :1] * random.choice(prior_rows, REPLICATES)
    return means
