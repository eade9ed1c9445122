"""Scores adjusted for chance: (score - chance) / (1 - chance), where chance gives the same answers to random texts.

A plain score rises with how many labels a perspective uses. An adjusted one is 0 for any model that reads no text and 1
for a perfect one, whoever's labels judge it. Cohen's kappa is adjusted accuracy, and on label sets adjusted micro-F1.
"""

from typing import NamedTuple

import numpy as np

from priorscope.fewshot.evidence import Scores
from priorscope.stats.agreement import DIGITS, Bits, Masks, Scale, Values, disagreement, to_masks
from priorscope.stats.significance import NOISE
from priorscope.studies.annotators import metrics

UNPARSED = -1  # in place of an answer's mask


class Answers(NamedTuple):
    """A model's answers in one run."""

    predicted: Bits  # (texts, labels)
    parsed: Bits  # (texts,)
    probabilities: Scores | None = None

    def half(self, first: int) -> "Answers":
        """Return the answers to every other text, from the text 0 or 1 on."""
        probabilities = None if self.probabilities is None else self.probabilities[first::2]
        return Answers(self.predicted[first::2], self.parsed[first::2], probabilities)


def adjusted_scores(metric: str, scale: Scale, truth: Bits, answers: Answers, weights: Values) -> Values:
    """Return the adjusted score under each row of the (rows, texts) weights, or 0 where chance is perfect too.

    `metric` is a value of `metrics.ADJUSTED`.
    """
    shares = weights / weights.sum(axis=1, keepdims=True)
    if metric == "adjusted_average_precision":
        assert answers.probabilities is not None
        score, chance = _average_precision(truth, answers.probabilities, shares)
    elif metric == "adjusted_macro_f1":
        score, chance = _macro_f1(truth, answers.predicted, shares)
    else:
        score, chance = _by_text(metric, scale, truth, answers, shares)
    return np.asarray(_ratio(score - chance, 1 - chance).round(DIGITS) + 0.0)


def adjusted_metrics(scale: Scale, truth: Bits, answers: Answers) -> dict[str, float]:
    """Return those of a run's `metrics.ADJUSTED_METRICS` that apply."""
    names = [name for name in metrics.ADJUSTED_METRICS if "precision" not in name or answers.probabilities is not None]
    return {name: adjusted_scores(name, scale, truth, answers, np.ones((1, len(truth))))[0] for name in names}


def _by_text(metric: str, scale: Scale, truth: Bits, answers: Answers, shares: Values) -> tuple[Values, Values]:
    """Return a score that is a mean over texts, and its mean over all pairs of a truth and an answer."""
    true_rows, true_kind, true_shares = _distinct(to_masks(truth), shares)
    said_rows, said_kind, said_shares = _distinct(
        np.where(answers.parsed, to_masks(answers.predicted), UNPARSED), shares
    )
    true, said = true_rows.repeat(len(said_rows)), np.tile(said_rows, len(true_rows))
    if metric == "adjusted_jaccard":
        alike = metrics.jaccard(truth[true], answers.predicted[said]) * answers.parsed[said]
    else:
        alike = 1 - disagreement(truth[true], answers.predicted[said], scale)[0]
    alike = alike.reshape(len(true_rows), -1)
    return shares @ alike[true_kind, said_kind], (true_shares @ alike * said_shares).sum(axis=1)


def _distinct(masks: Masks, shares: Values) -> tuple[Masks, Masks, Values]:
    """Return the first text with each distinct answer, which of those each text has, and their summed shares."""
    _, first, kind = np.unique(masks, return_index=True, return_inverse=True)
    return first, kind, shares @ (kind[:, None] == np.arange(len(first)))


def _macro_f1(truth: Bits, predicted: Bits, shares: Values) -> tuple[Values, Values]:
    """Return macro-F1 and its chance, over the labels that occur, so that perfect answers score 1."""
    true, said = shares @ truth, shares @ predicted
    score, chance = (
        _ratio(_ratio(2 * hits, true + said).sum(axis=1), (true > 0).sum(axis=1))
        for hits in (shares @ (truth & predicted), true * said)
    )
    return score, chance


def _average_precision(truth: Bits, probabilities: Scores, shares: Values) -> tuple[Values, Values]:
    """Return micro-averaged average precision, and the same were each text to have each label at that label's rate."""
    order = np.argsort(-probabilities, axis=None)
    texts, labels = np.unravel_index(order, truth.shape)
    ranked = probabilities[texts, labels]
    last_tied = np.searchsorted(-ranked, -ranked, side="right") - 1
    weights = shares[:, texts]
    retrieved = weights.cumsum(axis=1)[:, last_tied]

    def precision(positives: Values) -> Values:
        precisions = _ratio(positives.cumsum(axis=1)[:, last_tied], retrieved)
        return _ratio((positives * precisions).sum(axis=1), positives.sum(axis=1))

    return precision(weights * truth[texts, labels]), precision(weights * (shares @ truth)[:, labels])


def _ratio(numerator: Values, denominator: Values) -> Values:
    return np.asarray(np.divide(numerator, denominator, out=np.zeros_like(numerator), where=denominator > NOISE))
