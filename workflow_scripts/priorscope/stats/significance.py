"""Significance tests: of a trend, of answers against chance, and the adjustment for making several."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import permutations, product
from math import factorial, prod

import numpy as np
from numpy.typing import ArrayLike, NDArray

from priorscope.common.seeding import generator
from priorscope.stats.agreement import Bits, Scale, Values
from priorscope.stats.scores import Scores

ALPHA = 0.05
UPPER = 1 - ALPHA / 2  # the quantile at which a 95% interval ends
PERMUTATIONS = 9999
FEWEST_POINTS = 3
NOISE = 1e-12
NO_SPREAD = "no spread over seeds or rows"
SMALLEST_COVARIANCE = 1e-9  # a smaller one is rounding error


def holm(p_values: ArrayLike) -> NDArray[np.float64]:
    """Holm's step-down adjustment. An undefined p stays so, and is not counted."""
    values = np.asarray(p_values, dtype=float)
    order = np.argsort(values)[: np.isfinite(values).sum()]
    adjusted = np.full(len(values), np.nan)
    adjusted[order] = np.minimum(1, np.maximum.accumulate(values[order] * np.arange(len(order), 0, -1)))
    return adjusted


def why_undefined(x: Values, y: Values) -> str | None:
    if len(x) < FEWEST_POINTS:
        return f"fewer than {FEWEST_POINTS} points"
    return next((f"{name} is constant" for name, values in (("x", x), ("y", y)) if np.ptp(values) < NOISE), None)


def permutation_test(x: Values, y: Values, blocks: NDArray[np.generic] | None = None) -> tuple[float, float]:
    """The two-sided p of the covariance when y is permuted within blocks, and the smallest p of any order.

    All orders are tried if they are few enough, and a seeded sample otherwise.
    """
    blocks = np.zeros(len(x)) if blocks is None else blocks
    members = [np.flatnonzero(blocks == block) for block in np.unique(blocks)]
    x = np.concatenate([x[rows] - x[rows].mean() for rows in members])
    orders = orders_within(tuple(tuple(rows.tolist()) for rows in members))
    return p_and_smallest(np.abs(y[orders] @ x))


def p_and_smallest(statistics: Values) -> tuple[float, float]:
    """Return the share of the statistics that reach the first, which was observed, and that reach the largest."""
    p, smallest = (float(np.mean(statistics >= level - NOISE)) for level in (statistics[0], statistics.max()))
    return p, smallest


@lru_cache(maxsize=8)  # most trends of an experiment have the same blocks
def orders_within(blocks: tuple[tuple[int, ...], ...]) -> NDArray[np.intp]:
    """Return (orders, rows): the blocks' rows permuted within each block. The first order is the given one."""
    if prod(factorial(len(rows)) for rows in blocks) <= PERMUTATIONS + 1:
        return np.array([sum(parts, ()) for parts in product(*(permutations(rows) for rows in blocks))])
    random = generator("permutation test")
    drawn = np.hstack([random.permuted(np.tile(rows, (PERMUTATIONS, 1)), axis=1) for rows in blocks])
    return np.vstack([np.concatenate(blocks), drawn])


@dataclass
class ChanceTest:
    """Do a model's answers have anything to do with the labels? If not, no difference between its scores means much.

    It gathers the runs of one model and setting, over perspectives and seeds. They share texts, so a text is the unit.
    The statistic is the covariance between answers and labels within each run, which is 0 for a model that knows
    only how common each label is.
    """

    scale: Scale
    covariances: dict[str, float] = field(default_factory=lambda: defaultdict(float))  # each text's part

    def add(self, texts: Sequence[str], truth: Bits, predicted: Bits, probabilities: Scores | None) -> None:
        """Add one run. Label sets are tested by their probabilities if there are any, as in their headline metric."""
        said = probabilities if probabilities is not None and self.scale == "sets" else predicted
        parts = (self._centred(truth.astype(float)) * self._centred(said.astype(float))).sum(axis=1)
        for text, part in zip(texts, parts, strict=True):
            self.covariances[text] += part

    def p_value(self) -> float:
        """Return the one-sided p of a t-test over texts."""
        from scipy.special import stdtr  # slow to import, and figures read this module's constants

        values = np.array(list(self.covariances.values()))
        if len(values) < 2 or values.mean() < SMALLEST_COVARIANCE:
            return 1.0
        error = max(SMALLEST_COVARIANCE, values.std(ddof=1) / np.sqrt(len(values)))
        return float(stdtr(len(values) - 1, -values.mean() / error))

    def _centred(self, answers: Scores) -> Scores:
        if self.scale == "ordinal":
            answers = answers @ np.arange(answers.shape[1])[:, None]
        centred: Scores = answers - answers.mean(axis=0)
        return centred
