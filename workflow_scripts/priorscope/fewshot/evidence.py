"""From scores to classes, and what a calibration method works from. Scores are logarithms, so that none underflows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from priorscope.fewshot.demonstrations import Shown

Scores = NDArray[np.float64]
Classes = NDArray[np.int64]


def normalised(scores: Scores) -> Scores:
    """Log-probabilities that sum to 1 over the last axis."""
    result: Scores = scores - np.logaddexp.reduce(scores, axis=-1, keepdims=True)
    return result


def log_odds(scores: Scores) -> Scores:
    """Return log-odds against the geometric mean of the classes, so that no class is the reference."""
    centred: Scores = scores - scores.mean(axis=1, keepdims=True)
    return centred


def log_mean(scores: Scores) -> Scores:
    """(rows, classes) -> (classes,): the log of the mean probability."""
    result: Scores = np.logaddexp.reduce(scores, axis=0) - np.log(len(scores))
    return result


class ByKind(dict[str, NDArray[Any]]):
    def __missing__(self, kind: str) -> NoReturn:
        raise LookupError(f"there is no probe {kind!r}. List it in the method's `probes`.")


@dataclass(frozen=True)
class Evidence:
    """Raw log-probabilities of each class, as (rows, classes), for the test rows and each kind of probe."""

    test: Scores
    probes: Mapping[str, Scores] = field(default_factory=dict)
    probe_classes: Mapping[str, Classes] = field(default_factory=dict)  # where a probe is a demonstration
    lambda_: float = 0.5
    normalise_probes: bool = False
    texts: Sequence[str] = ()  # of the test rows
    label_words: Sequence[str] = ()  # of the classes
    demonstrations: Sequence[Shown] = ()

    def prior(self, kind: str) -> Scores:
        """(classes,): the log of the mean probability over one kind of probe."""
        scores = self.probes[kind]
        return log_mean(normalised(scores) if self.normalise_probes else scores)


TIE = -1
TIE_TOLERANCE = 1e-12


def decide(probabilities: Scores) -> Classes:
    """Each row's likeliest class or, where several are equally likely, `TIE`, which is never right."""
    best = probabilities.max(axis=1, keepdims=True)
    return np.where((probabilities >= best - TIE_TOLERANCE).sum(axis=1) > 1, TIE, probabilities.argmax(axis=1))


def is_unanswered(scores: Scores) -> NDArray[np.bool_]:
    """Rows that a server refused, or for which it listed no label. Their scores are NaN."""
    return np.isnan(scores[:, 0])


def undecided(probabilities: Scores, rows: NDArray[np.bool_]) -> Scores:
    """Make all classes equally likely in these rows, which is a tie and so no prediction."""
    return np.where(rows[:, None], 1 / probabilities.shape[1], probabilities)


def without_preference(scores: Scores) -> Scores:
    """Give every continuation of an unanswered row the same score."""
    return np.where(np.isnan(scores), -np.log(scores.shape[1]), scores)


def filled_probes(scores: Scores, kinds: NDArray[np.str_]) -> Scores:
    """Give an unanswered probe the mean of the others of its kind, so that it does not move the prior."""
    unanswered, filled = is_unanswered(scores), without_preference(scores)
    for kind in np.unique(kinds[unanswered]):
        if len(others := scores[(kinds == kind) & ~unanswered]):
            filled[(kinds == kind) & unanswered] = np.logaddexp.reduce(others) - np.log(len(others))
    return filled
