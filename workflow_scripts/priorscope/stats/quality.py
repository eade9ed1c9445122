"""How good the labels will be, from held-out predictions: levels with intervals, and the price of choosing the best."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from priorscope.common.records import Record
from priorscope.common.seeding import generator
from priorscope.stats.agreement import Bits, Values
from priorscope.stats.scores import Classes, macro_f1, mean_f1
from priorscope.stats.shares import LEVEL, REPLICATES

CLEAR_LEAD = 2  # standard errors
JACKKNIFE_GROUPS = 20


class Level(Record):
    """A figure with its 95% interval."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, value: float, replicates: Values) -> "Level":
        low, high = np.quantile(replicates, [(1 - LEVEL) / 2, (1 + LEVEL) / 2])
        return cls(value=value, low=min(low, value), high=max(high, value))

    def __str__(self) -> str:
        return f"{self.value:.3f} (95% interval {self.low:.3f} to {self.high:.3f})"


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

    def __getitem__(self, entries: NDArray[np.bool_]) -> "Outcomes":
        return Outcomes(*(getattr(self, field.name)[entries] for field in fields(self)))

    @classmethod
    def joined(cls, parts: Sequence["Outcomes"]) -> "Outcomes":
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def by_draw(self) -> Iterator["Outcomes"]:
        return (self[self.draws == draw] for draw in np.unique(self.draws))

    def macro_f1(self) -> float:
        """The mean over the draws."""
        return float(np.mean([macro_f1(draw.truth, draw.predicted, draw.weights) for draw in self.by_draw()]))


def row_weights(rows: pd.DataFrame) -> Values:
    """1 / sampling probability, scaled so that an average row, or an average `cluster`, weighs 1."""
    weights = 1 / np.asarray(rows.get("sampling_probability", np.ones(len(rows))), dtype=float)
    return np.asarray(weights / weights.sum() * (rows["cluster"].nunique() if "cluster" in rows else len(rows)))


@dataclass(frozen=True)
class Rule:
    """How one of several settings is picked, from their outcomes on the same entries."""

    score: Callable[[Outcomes], float]
    usual: int | None = None  # this one, unless another is clearly better

    def pick(self, settings: Sequence[Outcomes]) -> int:
        scores = [self.score(each) if len(each.truth) else 0 for each in settings]
        best = int(np.argmax(scores))
        if self.usual is None:
            return best
        # As in McNemar's test, a paired difference's standard error comes from the entries on which the two differ.
        differing = settings[best].predicted != settings[self.usual].predicted
        error = np.sqrt(np.sum(np.bincount(settings[best].units, differing) ** 2)) / max(1, len(differing))
        lead = scores[best] - scores[self.usual]
        is_clear = lead > CLEAR_LEAD * error and lead > CLEAR_LEAD * self._error(settings[best], settings[self.usual])
        return best if is_clear else self.usual

    def _error(self, first: Outcomes, second: Outcomes) -> float:
        """Of their difference, by the delete-a-group jackknife. It sees that a rare class's few rows weigh more."""
        groups = first.units % JACKKNIFE_GROUPS
        kept = [groups != group for group in np.unique(groups)]
        leads = [self.score(first[entries]) - self.score(second[entries]) for entries in kept if entries.any()]
        return float(np.sqrt((len(leads) - 1) * np.var(leads))) if leads else 0


def chosen_without_peeking(settings: Sequence[Outcomes], rule: Rule) -> Outcomes:
    """What picking a setting is worth: each fold gets the setting that is picked on the other folds.

    The best setting's own figure would flatter it, since it was chosen for its luck on those rows too.
    """
    if len(settings) == 1:
        return settings[0]
    parts = []
    for fold in np.unique(np.concatenate([setting.folds for setting in settings])):
        picked = settings[rule.pick([setting[setting.folds != fold] for setting in settings])]
        parts.append(picked[picked.folds == fold])
    return Outcomes.joined(parts)


class Bootstrap:
    """Each replicate reweights the units and takes one draw of demonstrations, so an interval covers both.

    The weights are the Bayesian bootstrap's (Rubin, 1981), under which a rare class never drops out. All settings of
    one dataset get the same ones, which pairs their differences.
    """

    def __init__(self, unit_count: int, class_count: int) -> None:
        random, self.class_count = generator("bootstrap"), class_count
        self._weights = random.standard_exponential((unit_count, REPLICATES), dtype=np.float32)
        # Add-one smoothing: a prior of one error, spread over the classes. Without it, a few rows that are all right
        # would give an interval of no width.
        self._prior_errors = random.gamma(1 / class_count, 1, (REPLICATES, class_count))

    def level(self, outcomes: Outcomes) -> Level:
        return Level.of(outcomes.macro_f1(), self._replicates(outcomes))

    def difference(self, outcomes: Outcomes, others: Outcomes) -> Level:
        return Level.of(outcomes.macro_f1() - others.macro_f1(), self._replicates(outcomes) - self._replicates(others))

    def _replicates(self, outcomes: Outcomes) -> Values:
        draws, classes, values = list(outcomes.by_draw()), np.arange(self.class_count), np.empty(REPLICATES)
        for place, draw in enumerate(draws):
            turn = slice(place * REPLICATES // len(draws), (place + 1) * REPLICATES // len(draws))
            weights = self._weights[draw.units, turn].T * draw.weights.astype(np.float32)
            true, predicted = draw.truth[:, None] == classes, draw.predicted[:, None] == classes
            hits, totals = weights @ (true & predicted), weights @ true + weights @ predicted
            values[turn] = mean_f1(hits, totals + 2 * self._prior_errors[turn] * (totals > 0))
        return values


class ClassQuality(Record):
    """A figure is None where its denominator is 0."""

    label: str
    rows: float
    precision: float | None
    recall: float | None
    f1: float | None


class ByClass(Record):
    classes: list[ClassQuality]
    confusion: list[list[float]]  # (true class, predicted class). For sets: (missed label, label given wrongly)

    @classmethod
    def counted(cls, labels: Sequence[str], truth: Bits, predicted: Bits, weights: Values) -> "ByClass":
        sizes, given, hits = weights @ truth, weights @ predicted, weights @ (truth & predicted)
        classes = [
            ClassQuality(
                label=label,
                rows=round(size, 9),
                precision=right / count if count else None,
                recall=right / size if size else None,
                f1=2 * right / (size + count) if size + count else None,
            )
            for label, size, count, right in zip(labels, sizes, given, hits, strict=True)
        ]
        confusion = ((truth & ~predicted).T * weights) @ (predicted & ~truth) + np.diag(hits)
        return ByClass(classes=classes, confusion=confusion.tolist())


class Expectation(ByClass):
    """What to expect of the chosen setting on new rows like the labelled ones."""

    macro_f1: Level
    baselines: dict[str, Level]  # by title
    best_baseline: str
    lead: Level  # over the best baseline, on the same rows
    rows: int  # the distinct labelled texts that it was evaluated on
    settings: int  # how many it was chosen from

    @property
    def verdict(self) -> str:
        baselines = {title: level.value for title, level in self.baselines.items()}
        return verdict(self.macro_f1, self.lead, baselines, sum(each.rows > 0 for each in self.classes))


class PerspectiveQuality(Record):
    name: str
    texts: int
    kappa: Level
    people: float | None  # the same between the annotators


class ExpectedAgreement(ByClass):
    """The same for annotators and label sets. Its classes are those of the vote."""

    metric: str  # `kappa`, or `weighted_kappa` for ordered labels
    vote: PerspectiveQuality
    mean: Level | None  # pooled over the annotators' labels
    annotators: list[PerspectiveQuality]  # those with most texts first
    settings: int  # how many models and methods it was chosen from

    @property
    def rows(self) -> int:
        return self.vote.texts

    @property
    def metric_title(self) -> str:
        return self.metric.replace("_", " ")

    @property
    def gist(self) -> str:
        level, whom = (self.mean, "each annotator") if self.mean else (self.vote.kappa, "the labels")
        people = "" if self.vote.people is None else f", and the annotators have {self.vote.people:.3f} with each other"
        doubt = "" if level.low > 0 else " These labels may be no better than chance."
        return f"Expect a {self.metric_title} of {level} with {whom}. Base rates alone give 0{people}.{doubt}"


class CurvePoint(Record):
    training_rows: int
    macro_f1: float


def is_clearly_ahead(level: Level, lead: Level, class_count: int) -> bool:
    """Of the baselines, and of guessing at the classes' rates, whose macro-F1 of 1 / classes can exceed theirs."""
    return lead.low > 0 and level.low > 1 / class_count


def verdict(level: Level, lead: Level, baselines: Mapping[str, float], class_count: int) -> str:
    """Whether the model is worth its cost, in a sentence."""
    listed = ", ".join(f"{title} {value:.3f}" for title, value in baselines.items())
    if is_clearly_ahead(level, lead, class_count):
        return f"That beats the simple baselines ({listed})."
    if lead.low > 0:
        return f"The model does not clearly beat guessing, which scores {1 / class_count:.3f} ({listed})."
    if lead.value > 0:
        return f"The model does not clearly beat the better baseline ({listed}): its lead may be chance."
    return f"The model does not beat the better baseline ({listed})."


# Labels that are worth a second look: few others chose them, and a model that never saw them would not.
DOUBTFUL_TYPES = {
    **{"dataset": "str", "rank": "Int64", "example_id": "str", "text": "str", "label": "str", "given_by": "str"},
    **{"votes": "Int64", "annotators": "Int64", "probability": "float64", "support": "float64"},
    **dict.fromkeys(["likeliest", "model", "method"], "str"),
}


def ranked_by_doubt(labels: pd.DataFrame) -> pd.DataFrame:
    """Adds `support` and `rank` to one dataset's labels, which have `votes`, `annotators` and `probability`.

    Support is the share of the text's other annotators who agree, with the model's probability as one more of them.
    So votes decide first, and with one annotator the model alone. A label with no votes is one that a set may lack,
    and its support is that for leaving it out. Without a probability, the model's place counts as a half.
    """
    probability, given = labels["probability"].fillna(0.5), labels["votes"] > 0
    agreeing = np.where(given, labels["votes"] - 1 + probability, labels["annotators"] - probability)
    ranked = labels.assign(support=agreeing / labels["annotators"]).sort_values("support", kind="stable")
    return ranked.assign(rank=np.arange(len(ranked)) + 1)
