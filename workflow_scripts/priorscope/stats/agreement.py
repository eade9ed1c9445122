"""Agreement beyond chance between two sets of answers, as (texts, labels) arrays of yes and no."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

Bits = NDArray[np.bool_]
Masks = NDArray[np.int64]  # an answer as one number, with a bit for each label
Values = NDArray[np.float64]
Scale = Literal["single", "ordinal", "sets"]  # what an answer is: one label, one of ordered labels, or any number

DIGITS = 12  # so that rounding errors give a constant answer no kappa, and no rank among other zeros


def to_bits(masks: ArrayLike, count: int) -> Bits:
    """(...,) masks -> (..., labels)."""
    return (np.asarray(masks, dtype=np.int64)[..., None] >> np.arange(count) & 1).astype(bool)


def to_masks(bits: Bits) -> Masks:
    masks: Masks = bits @ (1 << np.arange(bits.shape[-1]))
    return masks


def kappa(truth: Bits, predicted: Bits, scale: Scale) -> float:
    """Cohen's kappa: weighted quadratically for ordered labels, and with disagreement summed over a set's labels.

    It is 0 for any constant answer, and NaN if both sides always give the same one.
    """
    observed, expected = (float(part.sum()) for part in disagreement(truth, predicted, scale))
    return round(1 - observed / expected, DIGITS) + 0.0 if expected else float("nan")


def disagreement(
    truth: Bits, predicted: Bits, scale: Scale, annotators: ArrayLike | None = None
) -> tuple[Values, Values]:
    """For each text: how far its answer is from the truth, and how far the answer to a random text would be.

    With each row's annotator, the two can be summed over a crowd before they are divided. The random text is then
    another of the same annotator, so that knowing people's base rates earns nothing, or anyone's if there is none.
    """
    answers = predicted if scale == "sets" else _with_no_answer(predicted)
    rates = answers.mean(axis=0) if annotators is None else _rates_in_other_texts(answers, annotators)
    if scale == "sets":
        return (truth != predicted).sum(axis=1).astype(float), np.abs(truth - rates).sum(axis=1)
    count = truth.shape[1]
    costs = truth @ (_steps(count) ** 2 if scale == "ordinal" else 1 - np.eye(count, count + 1))
    return (costs * answers).sum(axis=1), (costs * rates).sum(axis=1)


def _rates_in_other_texts(answers: Bits, annotators: ArrayLike) -> Values:
    _, codes, sizes = np.unique(annotators, return_inverse=True, return_counts=True)
    totals, others = np.zeros((len(sizes), answers.shape[1])), sizes[codes, None] - 1
    np.add.at(totals, codes, answers)
    return np.asarray(np.where(others > 0, (totals[codes] - answers) / others.clip(min=1), answers.mean(axis=0)))


def krippendorff_alpha(bits: Bits, scale: Scale) -> float:
    """Return Krippendorff's alpha of (texts, annotators, labels) answers, or NaN if nothing varies.

    It is the nominal alpha, with disagreement summed over a set's labels, or for ordered labels the ordinal one.
    """
    values = bits.astype(float)
    if scale == "ordinal":  # the ordinal distance between two labels is that between their mean ranks
        counts = values.sum(axis=(0, 1))
        values = values @ (counts.cumsum() - counts / 2)[:, None]
    observed, expected = values.var(axis=1, ddof=1).mean(axis=0).sum(), values.var(axis=(0, 1), ddof=1).sum()
    return float(1 - observed / expected) if expected else float("nan")


def mean_absolute_error(truth: Bits, predicted: Bits) -> float:
    """Return the mean distance from the truth, in steps of an ordered scale."""
    return float((truth @ _steps(truth.shape[1]) * _with_no_answer(predicted)).sum() / len(truth))


def _with_no_answer(predicted: Bits) -> Bits:
    """Add a last column for no answer, as after a tie or a failure to parse."""
    return np.column_stack([predicted, ~predicted.any(axis=1)])


def _steps(count: int) -> Values:
    """(true label, answer) distances. No answer counts as the worst that could have been given."""
    steps = np.abs(np.subtract.outer(np.arange(count), np.arange(count)))
    return np.column_stack([steps, steps.max(axis=1)]).astype(float)
