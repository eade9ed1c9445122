"""What a model may answer, one label or a set of labels, and how its scores become each label's probability."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count, product
from math import prod

import numpy as np
from numpy.typing import NDArray

from priorscope.common.errors import PriorscopeError
from priorscope.common.seeding import shuffled
from priorscope.data.label_sets import NONE
from priorscope.fewshot.demonstrations import Answer
from priorscope.fewshot.evidence import TIE, Classes, Scores, decide, normalised

UNKNOWN = -1  # the class of a text that has no known answer
MOST_SPELLINGS = 100  # of one label set
SPARE_TOKENS = 8


@dataclass(frozen=True, kw_only=True)
class AnswerSpace(ABC):
    """The possible answers, split into the *problems* that a method solves: each a choice among classes.

    Choosing one label is a single problem. Choosing a set is a yes-or-no problem for each label.
    """

    words: Sequence[Sequence[str]]  # for each label: the first is shown in demonstrations, and all are scored
    listed: Sequence[str]  # the words for the instruction, in an order that does not give a permutation away
    ending: str = ""  # scored after each answer, so that "joy" is not counted as the start of "joy, fear"

    @property
    @abstractmethod
    def candidates(self) -> Sequence[Answer]:
        """The answers that are scored."""

    @property
    @abstractmethod
    def class_count(self) -> int:
        """The number of classes in each problem."""

    @abstractmethod
    def class_scores(self, candidate_scores: Scores) -> list[Scores]:
        """(rows, candidates) log-probabilities -> (rows, classes) for each problem."""

    @abstractmethod
    def classes(self, answers: Sequence[Answer | None]) -> list[Classes]:
        """The class of each answer, for each problem."""

    @property
    @abstractmethod
    def class_words(self) -> list[list[str]]:
        """The word of each class, for each problem."""

    @abstractmethod
    def label_probabilities(self, solutions: Sequence[Scores]) -> Scores:
        """Each problem's (rows, classes) probabilities -> (rows, labels)."""

    @abstractmethod
    def choose(self, probabilities: Scores) -> list[Answer]:
        """The predicted answer for each row of (rows, labels) probabilities."""

    def write(self, answer: Answer) -> str:
        return ", ".join(self.words[label][0] for label in answer) or NONE

    def spellings(self, answer: Answer) -> list[str]:
        """The answer with every choice among its labels' words."""
        words = [self.words[label] for label in answer]
        if len(words) > 1 and prod(map(len, words)) > MOST_SPELLINGS:
            raise PriorscopeError(
                f"The set {self.write(answer)!r} has over {MOST_SPELLINGS} spellings to score. Use fewer label words."
            )
        return [", ".join(choice) or NONE for choice in product(*words)]

    @cached_property
    def continuations(self) -> tuple[str, ...]:
        return tuple(spelling + self.ending for answer in self.candidates for spelling in self.spellings(answer))

    @cached_property
    def spelling_counts(self) -> list[int]:
        return [len(self.spellings(answer)) for answer in self.candidates]

    @property
    def most_tokens(self) -> int:
        """Enough tokens for the longest answer: one holds about two ASCII characters, or a quarter of any other."""
        longest = self.longest_answer
        return (longest // 2 if "".join(self.listed).isascii() else 4 * longest) + SPARE_TOKENS

    @property
    def longest_answer(self) -> int:
        """Its length in characters."""
        return max(map(len, self.listed))

    def candidate_scores(self, log_probabilities: Scores) -> Scores:
        """(rows, continuations) -> (rows, candidates): an answer's probability is the sum over its spellings."""
        return np.logaddexp.reduceat(log_probabilities, np.cumsum([0, *self.spelling_counts[:-1]]), axis=1)


@dataclass(frozen=True, kw_only=True)
class OneLabel(AnswerSpace):
    @property
    def candidates(self) -> Sequence[Answer]:
        return [(label,) for label in range(len(self.words))]

    @property
    def class_count(self) -> int:
        return len(self.words)

    def class_scores(self, candidate_scores: Scores) -> list[Scores]:
        return [candidate_scores]

    def classes(self, answers: Sequence[Answer | None]) -> list[Classes]:
        return [np.array([answer[0] if answer else UNKNOWN for answer in answers], dtype=np.int64)]

    @property
    def class_words(self) -> list[list[str]]:
        return [[words[0] for words in self.words]]

    def label_probabilities(self, solutions: Sequence[Scores]) -> Scores:
        return solutions[0]

    def choose(self, probabilities: Scores) -> list[Answer]:
        """The likeliest label, or no label where several tie."""
        return [() if choice == TIE else (int(choice),) for choice in decide(probabilities)]


@dataclass(frozen=True, kw_only=True)
class LabelSets(AnswerSpace):
    """Any set of labels. The scored sets are normalised together, and a label gets the sum of those that have it."""

    sets: Sequence[Answer]  # those worth scoring: the empty set, each single label and some larger ones

    @property
    def candidates(self) -> Sequence[Answer]:
        return self.sets

    @property
    def class_count(self) -> int:
        return 2

    @property
    def longest_answer(self) -> int:
        return len(self.write(tuple(range(len(self.words)))))

    def class_scores(self, candidate_scores: Scores) -> list[Scores]:
        """For each label, the total probability of the sets without it and of those with it."""

        def total(chosen: NDArray[np.bool_]) -> Scores:
            summed: Scores = np.logaddexp.reduce(candidate_scores[:, chosen], axis=1)
            return summed

        return [normalised(np.column_stack([total(has == 0), total(has == 1)])) for has in self.classes(self.sets)]

    def classes(self, answers: Sequence[Answer | None]) -> list[Classes]:
        return [
            np.array([UNKNOWN if answer is None else label in answer for answer in answers], dtype=np.int64)
            for label in range(len(self.words))
        ]

    @property
    def class_words(self) -> list[list[str]]:
        return [[f"not {words[0]}", words[0]] for words in self.words]

    def label_probabilities(self, solutions: Sequence[Scores]) -> Scores:
        return np.column_stack([solution[:, 1] for solution in solutions])

    def choose(self, probabilities: Scores) -> list[Answer]:
        """Every label that is likelier than not."""
        return [tuple(np.flatnonzero(row).tolist()) for row in probabilities > 0.5]


SYMBOLS = ("@", "#", "$", "%", "*", "^", "##", "$$", "%%", "**")
ORIGINAL_LABELS = "original"


def label_space(name: str, words: Sequence[Sequence[str]], dataset: str, seed: int) -> OneLabel:
    """Return the dataset's `words` for each class, or numbers, symbols or a permutation drawn for the seed."""
    first_words = [class_words[0] for class_words in words]
    if name == ORIGINAL_LABELS:
        return OneLabel(words=words, listed=first_words)
    if name == "permuted":
        orders = (shuffled(range(len(words)), dataset, seed, name, attempt) for attempt in count())
        order = next(order for order in orders if all(new != old for old, new in enumerate(order)))
        return OneLabel(words=[words[index] for index in order], listed=first_words)
    pool = SYMBOLS if name == "symbols" else [str(number) for number in range(len(words))]
    if len(words) > len(pool):
        raise PriorscopeError(f"Dataset {dataset!r} has {len(words)} labels, and there are only {len(pool)} symbols.")
    drawn = shuffled(pool, dataset, seed, name)[: len(words)]
    return OneLabel(words=[[word] for word in drawn], listed=sorted(drawn, key=pool.index))
