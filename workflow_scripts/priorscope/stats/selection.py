"""Held-out predictions of several settings, and the selection of the best without flattering it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from priorscope.stats.agreement import Values
from priorscope.stats.scores import Classes, Counts, Metric

CLEAR_LEAD = 2  # standard errors
JACKKNIFE_GROUPS = 20


@dataclass(frozen=True)
class Outcomes:
    """One setting's held-out predictions: an entry for each labelled row under each draw of demonstrations.

    With annotators, a draw is a perspective, and `truth` and `predicted` are bit masks.
    """

    draws: NDArray[np.int64]
    rows: NDArray[np.int64]  # among the evaluation rows
    units: NDArray[np.int64]  # numbered from 0. Equal texts, or the rows of a cluster, are one unit
    folds: NDArray[np.int64]
    weights: Values  # from `row_weights`
    truth: Classes
    predicted: Classes

    def __getitem__(self, entries: NDArray[np.bool_] | NDArray[np.intp]) -> "Outcomes":
        return Outcomes(*(getattr(self, field.name)[entries] for field in fields(self)))

    @classmethod
    def joined(cls, parts: Sequence["Outcomes"]) -> "Outcomes":
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def by_draw(self) -> Iterator["Outcomes"]:
        return (self[self.draws == draw] for draw in np.unique(self.draws))

    def score(self, metric: Metric = Counts.macro_f1) -> float:
        """Return the mean of the draws' scores."""
        draws = (Counts.of(draw.truth, draw.predicted, weights=draw.weights) for draw in self.by_draw())
        return float(np.mean(list(map(metric, draws))))


def row_weights(rows: pd.DataFrame) -> Values:
    """Return 1 / sampling probability, scaled so that an average row, or an average `cluster`, weighs 1."""
    weights = 1 / np.asarray(rows.get("sampling_probability", np.ones(len(rows))), dtype=float)
    return np.asarray(weights / weights.sum() * (rows["cluster"].nunique() if "cluster" in rows else len(rows)))


@dataclass(frozen=True)
class SelectionRule:
    """How one of several settings is picked, from their outcomes on the same entries."""

    score: Callable[[Outcomes], float]
    usual: int | None = None  # this one, unless another is clearly better

    def pick(self, settings: Sequence[Outcomes]) -> int:
        """Return the index of the best setting, or of the usual one if the best has no clear lead over it."""
        scores = [self.score(each) if len(each.truth) else 0 for each in settings]
        best = int(np.argmax(scores))
        if self.usual is None:
            return best
        # As in McNemar's test, a paired difference's standard error comes from the entries on which the two differ.
        rival, usual = settings[best], settings[self.usual]
        differing = rival.predicted != usual.predicted
        error = np.sqrt(np.sum(np.bincount(rival.units, differing) ** 2)) / max(1, len(differing))
        lead = scores[best] - scores[self.usual]
        is_clear = lead > CLEAR_LEAD * error and lead > CLEAR_LEAD * self._jackknife_error(rival, usual)
        return best if is_clear else self.usual

    def _jackknife_error(self, first: Outcomes, second: Outcomes) -> float:
        """Return the standard error of their difference, by the delete-a-group jackknife.

        Unlike McNemar's, it allows for the greater weight of a rare class's few rows.
        """
        groups = first.units % JACKKNIFE_GROUPS
        kept = [groups != group for group in np.unique(groups)]
        leads = [self.score(first[entries]) - self.score(second[entries]) for entries in kept if entries.any()]
        return float(np.sqrt((len(leads) - 1) * np.var(leads))) if leads else 0


def cross_validated_selection(settings: Sequence[Outcomes], rule: SelectionRule) -> Outcomes:
    """Return each fold's outcomes under the setting that is picked on the other folds.

    The best setting's own figure would flatter it, since it was chosen for its luck on those rows too.
    """
    if len(settings) == 1:
        return settings[0]
    parts = []
    for fold in np.unique(np.concatenate([setting.folds for setting in settings])):
        picked = settings[rule.pick([setting[setting.folds != fold] for setting in settings])]
        parts.append(picked[picked.folds == fold])
    return Outcomes.joined(parts)
