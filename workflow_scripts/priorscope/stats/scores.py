"""How good, how biased and how well calibrated a run's predictions are."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Classes = NDArray[np.int64]  # a prediction is negative where there is none, as after a tie
Scores = NDArray[np.float64]

METRICS = ["macro_f1", "accuracy", "rsd", "bias_score", "ece", "rows", "ties"]
CONFIDENCE_BINS = 10


def macro_f1(truth: Classes, predicted: Classes, weights: Scores | None = None) -> float:
    """Return the mean of the classes' F1 scores. A tie is a miss."""
    size = int(max(truth.max(), predicted.max())) + 1
    weights = np.ones(len(truth)) if weights is None else weights
    hits = np.bincount(truth, weights * (truth == predicted), size)
    totals = np.bincount(truth, weights, size) + np.bincount(predicted.clip(min=0), weights * (predicted >= 0), size)
    return float(mean_f1(hits, totals))


def mean_f1(hits: ArrayLike, totals: ArrayLike) -> Scores:
    """Return the mean F1 over the last axis, from each class's hits and its true plus predicted rows.

    As in scikit-learn, a class that is neither true nor predicted anywhere is left out.
    """
    occurs = np.greater(totals, 0)
    return np.asarray(np.sum(2 * np.divide(hits, np.where(occurs, totals, 1)), axis=-1) / occurs.sum(axis=-1))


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
