"""The quality to expect of a classifier's labels: figures with their intervals, and the sentences that state them."""

from collections.abc import Mapping, Sequence

import numpy as np

from priorscope.common.records import Record
from priorscope.common.seeding import generator
from priorscope.stats.agreement import Bits, Values
from priorscope.stats.scores import mean_f1
from priorscope.stats.selection import Outcomes
from priorscope.stats.shares import LEVEL, REPLICATES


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
    """One class's precision, recall and F1. A figure is None where its denominator is 0."""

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
    people: float | None  # kappa between the annotators


class ExpectedAgreement(ByClass):
    """What to expect with annotators or label sets: kappa. The classes are those of the vote."""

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
    """Whether it beats the baselines and guessing at the classes' rates, whose macro-F1 is 1 / classes."""
    return lead.low > 0 and level.low > 1 / class_count


def verdict(level: Level, lead: Level, baselines: Mapping[str, float], class_count: int) -> str:
    """Say in a sentence whether the model beats the baselines."""
    listed = ", ".join(f"{title} {value:.3f}" for title, value in baselines.items())
    if is_clearly_ahead(level, lead, class_count):
        return f"That beats the simple baselines ({listed})."
    if lead.low > 0:
        return f"The model does not clearly beat guessing, which scores {1 / class_count:.3f} ({listed})."
    if lead.value > 0:
        return f"The model does not clearly beat the better baseline ({listed}): its lead may be chance."
    return f"The model does not beat the better baseline ({listed})."
