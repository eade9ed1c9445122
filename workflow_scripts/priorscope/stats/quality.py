"""The quality to expect of a classifier's labels: figures with their intervals, and the sentences that state them."""

from collections.abc import Mapping, Sequence

import numpy as np

from priorscope.common.records import Record
from priorscope.stats.agreement import Bits, Values


class Level(Record):
    """A figure with its 95% interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.3f} (95% interval {self.low:.3f} to {self.high:.3f})"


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
        return f"That beats the simple baselines significantly ({listed})."
    if lead.low > 0:
        return f"The model does not clearly beat guessing, which scores {1 / class_count:.3f} ({listed})."
    if lead.value > 0:
        return f"The model does not clearly beat the better baseline ({listed}): its lead may be chance."
    return f"The model does not beat the better baseline ({listed})."
