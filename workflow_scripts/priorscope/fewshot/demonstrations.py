"""The labelled examples that a prompt shows before its query."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Protocol

from priorscope.common.seeding import generator, hash_all, ranking, shuffled
from priorscope.config.experiments import RANDOM_LABELS, Noise, Order
from priorscope.data.label_sets import NONE

Answer = tuple[int, ...]  # the positions of the chosen labels: exactly one, or any number in multilabel data


class Demonstration(NamedTuple):
    text: str
    answer: Answer
    chain: str = ""  # the reasoning, for chain of thought
    drawn_at: int | None = None  # its position in the draw, if it has been reordered since


@dataclass(frozen=True)
class Shown:
    """A demonstration as probes and methods get it."""

    text: str
    label: int | Answer  # its class's index or, in data with label sets, a tuple of those
    words: Sequence[str] = field(repr=False, compare=False)  # of all classes
    position: int = field(repr=False, compare=False)  # among the demonstrations of the test prompts

    @property
    def answer(self) -> Answer:
        return self.label if isinstance(self.label, tuple) else (self.label,)

    @property
    def word(self) -> str:
        return ", ".join(self.words[label] for label in self.answer) or NONE

    def replace(self, *, text: str | None = None, label: int | Answer | None = None) -> "Shown":
        """Return a copy with another `text` or `label`. Its `word` follows the label."""
        return replace(self, text=self.text if text is None else text, label=self.label if label is None else label)


class Demonstrations(Protocol):
    @property
    def shared(self) -> tuple[Demonstration, ...]:
        """Those that every query gets. The probes measure the prior that these give."""

    @property
    def count(self) -> int:
        """How many each query gets."""

    def for_queries(self, texts: Sequence[str]) -> list[tuple[Demonstration, ...]]: ...


@dataclass(frozen=True)
class FixedDemonstrations:
    """The same demonstrations for every query."""

    shared: tuple[Demonstration, ...]

    @property
    def count(self) -> int:
        return len(self.shared)

    def for_queries(self, texts: Sequence[str]) -> list[tuple[Demonstration, ...]]:
        return [self.shared] * len(texts)


@dataclass(frozen=True)
class AlteredDemonstrations:
    """The texts of another draw, with some wrong labels or in another order. Each text has one label."""

    drawn: Demonstrations
    noise: Noise
    order: Order
    class_count: int
    purpose: tuple[object, ...]  # what the wrong labels and the shuffle are seeded from

    @cached_property
    def shared(self) -> tuple[Demonstration, ...]:
        return self._altered(self.drawn.shared)

    @property
    def count(self) -> int:
        return self.drawn.count

    def for_queries(self, texts: Sequence[str]) -> list[tuple[Demonstration, ...]]:
        if self.shared:
            return [self.shared] * len(texts)
        return [self._altered(drawn) for drawn in self.drawn.for_queries(texts)]

    def _altered(self, drawn: Sequence[Demonstration]) -> tuple[Demonstration, ...]:
        shown = [
            demonstration._replace(answer=(label,), drawn_at=position)
            for position, (demonstration, label) in enumerate(zip(drawn, self._labels(drawn), strict=True))
        ]
        if self.order == "reversed":
            shown.reverse()
        elif self.order == "by_label":
            shown.sort(key=lambda demonstration: demonstration.answer)
        elif self.order != "drawn":
            shown = shuffled(shown, *self.purpose, "demonstration order", self.order)
        return tuple(shown)

    def _labels(self, drawn: Sequence[Demonstration]) -> list[int]:
        """Return the labels to show. Texts turn wrong in a fixed order, so more noise keeps the earlier ones."""
        randoms = [generator(*self.purpose, "label", demonstration.text) for demonstration in drawn]
        if self.noise == RANDOM_LABELS:
            return [int(random.integers(self.class_count)) for random in randoms]
        labels = [demonstration.answer[0] for demonstration in drawn]
        turns = ranking(hash_all(demonstration.text for demonstration in drawn), *self.purpose, "label noise")
        for position in turns[: wrong_count(self.noise, len(drawn))]:
            labels[position] = (
                labels[position] + int(randoms[position].integers(1, self.class_count))
            ) % self.class_count
        return labels


def wrong_count(share: float, shots: int) -> int:
    """Return how many labels are wrong: the nearest whole number, with a half rounded up."""
    return math.floor(round(share * shots, 9) + 0.5)
