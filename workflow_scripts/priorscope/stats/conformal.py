"""Sets of plausible labels that hold the true one at a stated rate, and the order in which to check rows."""

import numpy as np
from numpy.typing import NDArray

from priorscope.stats.agreement import Bits, Values
from priorscope.stats.scores import Scores


def label_thresholds(truth: Bits, probabilities: Scores, coverage: float, weights: Values | None = None) -> Values:
    """For label sets: the probability from which each label is plausible, so that each is listed at `coverage`.

    A label is calibrated on the rows that have it. Over all rows, never listing a rare label would reach the coverage.
    """
    return np.array(
        [
            least_plausible(values[rows], coverage, None if weights is None else weights[rows])
            for rows, values in zip(truth.T, probabilities.T, strict=True)
        ]
    )


def least_plausible(true_label: Values, coverage: float, weights: Values | None = None) -> float:
    """The split conformal threshold, from the true label's probability in rows that the classifier did not learn from.

    A label is plausible if it is at least as likely as the true one was in all but the worst of those rows. With too
    few rows for the coverage, every label is. `weights` are 1 / sampling probability.
    """
    if not len(true_label):
        return 0.0
    order = np.argsort(-true_label)
    weights = np.ones(len(order)) if weights is None else weights[order] / weights.mean()
    new_row = np.average(weights, weights=weights)
    reached = np.cumsum(weights) >= coverage * (weights.sum() + new_row) - 1e-9
    return float(true_label[order[reached.argmax()]]) if reached.any() else 0.0


def review_ranks(confidence: NDArray[np.float64]) -> NDArray[np.int64]:
    """Rank the rows from 1, for the least confident. Equally confident ones keep their order."""
    ranks = np.empty(len(confidence), dtype=np.int64)
    ranks[np.argsort(confidence, kind="stable")] = np.arange(1, len(confidence) + 1)
    return ranks
