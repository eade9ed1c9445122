"""How alike two sets of labels are, as (texts, labels) arrays. The values are scikit-learn's."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from priorscope.fewshot.evidence import Scores
from priorscope.stats.agreement import Bits, Scale, kappa, mean_absolute_error, to_masks

SET_METRICS = ["jaccard", "micro_f1", "macro_f1"]
LABEL_METRICS = ["accuracy", "kappa", "weighted_kappa", "mean_absolute_error"]  # the last two for ordered labels
SCORES = [*SET_METRICS, "average_precision", *LABEL_METRICS]
COUNTS = ["parse_failures", "rows", "answers"]
METRICS = [*SET_METRICS, "average_precision", "macro_average_precision", *COUNTS, *LABEL_METRICS]
ADJUSTED_METRICS = ["adjusted_jaccard", "adjusted_macro_f1", "adjusted_average_precision"]  # see adjusted.py
# Each headline metric, adjusted for chance.
ADJUSTED = {"kappa": "kappa", "weighted_kappa": "weighted_kappa", "micro_f1": "kappa"}
ADJUSTED |= {name.removeprefix("adjusted_"): name for name in ADJUSTED_METRICS}


def membership(sets: Sequence[Sequence[str]], labels: Sequence[str]) -> Bits:
    return np.array([[label in chosen for label in labels] for chosen in sets], dtype=bool).reshape(-1, len(labels))


def f1(truth: Bits, predicted: Bits, axis: int | None = None) -> NDArray[np.float64]:
    """Micro-F1 or, over axis 0, each label's. With nothing true and nothing predicted it is 0."""
    return np.asarray(2 * (truth & predicted).sum(axis) / np.maximum(1, truth.sum(axis) + predicted.sum(axis)))


def jaccard(truth: Bits, predicted: Bits) -> NDArray[np.float64]:
    """Return each text's Jaccard index. That of two empty sets is 1."""
    union = (truth | predicted).sum(axis=1)
    return np.where(union, (truth & predicted).sum(axis=1) / np.maximum(1, union), 1)


def averaged_labels(truth: Bits, scale: Scale) -> Bits:
    """Return which labels macro-F1 averages over: all for label sets, as in the paper, else those that occur."""
    return np.asarray(truth.any(axis=0) | (scale == "sets"))


def similarity(truth: Bits, predicted: Bits, scale: Scale, parsed: Bits | bool = True) -> dict[str, float]:
    """Return `SET_METRICS`. An answer that was not parsed has Jaccard 0: it is not `none`."""
    by_label = f1(truth, predicted, axis=0)[averaged_labels(truth, scale)]
    values = np.mean(jaccard(truth, predicted) * parsed), f1(truth, predicted), by_label.mean()
    return dict(zip(SET_METRICS, map(float, values), strict=True))


def average_precision(truth: Bits, scores: Scores) -> float:
    """Over one list of decisions; NaN if none is positive."""
    positives, everything = np.sort(scores[truth]), np.sort(scores, axis=None)
    above = [len(ranked) - np.searchsorted(ranked, positives) for ranked in (positives, everything)]
    return float(np.mean(above[0] / above[1])) if len(positives) else float("nan")


def scores(
    truth: Bits, predicted: Bits, scale: Scale, probabilities: Scores | None = None, parsed: Bits | bool = True
) -> dict[str, float]:
    """Those of `SCORES` that apply."""
    values = similarity(truth, predicted, scale, parsed)
    values["accuracy"] = float(np.mean((truth == predicted).all(axis=1) & parsed))
    values["kappa"] = kappa(truth, predicted, "sets" if scale == "sets" else "single")
    if scale == "ordinal":
        values["weighted_kappa"] = kappa(truth, predicted, scale)
        values["mean_absolute_error"] = mean_absolute_error(truth, predicted)
    if probabilities is not None:
        values["average_precision"] = average_precision(truth, probabilities)
    return values


def measure(
    truth: Bits, predicted: Bits, parsed: Bits, probabilities: Scores | None = None, *, scale: Scale = "sets"
) -> dict[str, float]:
    """A run's row of `METRICS`. `answers` counts its distinct answers, among those that could be parsed if any."""
    values = scores(truth, predicted, scale, probabilities, parsed)
    answers = max(1, len(np.unique(to_masks(predicted[parsed]))))
    values |= {"parse_failures": int((~parsed).sum()), "rows": len(truth), "answers": answers}
    if probabilities is not None and truth.any():
        by_label = [average_precision(*label) for label in zip(truth.T, probabilities.T, strict=True)]
        values["macro_average_precision"] = float(np.nanmean(by_label))
    return values
