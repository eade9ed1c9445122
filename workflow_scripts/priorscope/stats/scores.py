"""How good, how biased and how well calibrated a run's predictions are."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Classes = NDArray[np.int64]  # a prediction is negative where there is none, as after a tie
Scores = NDArray[np.float64]

METRICS = ["macro_f1", "accuracy", "rsd", "bias_score", "ece", "rows", "ties"]
CONFIDENCE_BINS = 10


class Counts(NamedTuple):
    """Each class's rows, on the last axis: those that were predicted rightly, its true ones, and its predicted ones."""

    hits: Scores
    true: Scores
    predicted: Scores

    @classmethod
    def of(cls, truth: Classes, predicted: Classes, size: int = 0, weights: Scores | None = None) -> "Counts":
        """Count one run's rows. A tie is a miss."""
        size = size or int(max(truth.max(), predicted.max())) + 1
        weights = np.ones(len(truth)) if weights is None else weights
        counted = [(truth, truth == predicted), (truth, True), (predicted.clip(min=0), predicted >= 0)]
        return cls(*(np.bincount(classes, weights * rows, size).astype(float) for classes, rows in counted))

    def macro_f1(self) -> Scores:
        """Return the mean F1 of the classes that the rows have, so that every method's is over the same ones."""
        occurs = self.true > 0
        f1 = 2 * self.hits / np.where(occurs, self.true + self.predicted, 1)
        return np.asarray(f1.sum(axis=-1) / occurs.sum(axis=-1))

    def accuracy(self) -> Scores:
        return np.asarray(self.hits.sum(axis=-1) / self.true.sum(axis=-1))

    def by_chance(self) -> "Counts":
        """Return the counts to expect were the same predictions assigned to the rows at random."""
        return self._replace(hits=self.true * self.predicted / self.true.sum(axis=-1, keepdims=True))


Metric = Callable[[Counts], Scores]
HEADLINE_METRICS: dict[str, Metric] = {"macro_f1": Counts.macro_f1, "accuracy": Counts.accuracy}


def macro_f1(truth: Classes, predicted: Classes) -> float:
    return float(Counts.of(truth, predicted).macro_f1())


def lead_over_chance(metric: Metric) -> Metric:
    return lambda counts: metric(counts) - metric(counts.by_chance())


def rsd(truth: Classes, predicted: Classes) -> float:
    """Reif and Schwartz (2024): the spread of the class accuracies over the accuracy; NaN if that is 0."""
    right = truth == predicted
    return float(np.std([right[truth == label].mean() for label in np.unique(truth)]) / (right.mean() or np.nan))


def bias_score(truth: Classes, probabilities: Scores) -> float:
    """Reif and Schwartz (2024): half the L1 distance of the class-balanced mean prediction from uniform."""
    mean = np.mean([probabilities[truth == label].mean(axis=0) for label in np.unique(truth)], axis=0)
    return float(np.abs(mean - 1 / len(mean)).sum() / 2)


def expected_calibration_error(truth: Classes, predicted: Classes, probabilities: Scores) -> float:
    confidence = probabilities.max(axis=1)
    bins = np.minimum((confidence * CONFIDENCE_BINS).astype(int), CONFIDENCE_BINS - 1)
    return float(np.abs(np.bincount(bins, weights=(truth == predicted) - confidence)).sum() / len(truth))


def measure(truth: Classes, predicted: Classes, probabilities: Scores) -> dict[str, float]:
    """Return each of `METRICS`."""
    return {
        "macro_f1": macro_f1(truth, predicted),
        "accuracy": float(np.mean(truth == predicted)),
        "rsd": rsd(truth, predicted),
        "bias_score": bias_score(truth, probabilities),
        "ece": expected_calibration_error(truth, predicted, probabilities),
        "rows": len(truth),
        "ties": int(np.sum(predicted < 0)),
    }
