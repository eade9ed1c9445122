"""What `init`, `sample` and `estimate` do where a file can be read in several ways: they ask."""

import heapq
import re
from collections.abc import Callable, Iterable
from functools import wraps
from inspect import signature
from typing import Any, NamedTuple, ParamSpec, TypeVar

from priorscope.common.errors import PriorscopeError

MOST_READINGS, MOST_ATTEMPTS = 24, 100
MOST_LISTED = 12  # of one question's options

P = ParamSpec("P")
T = TypeVar("T")
Answers = dict[str, Any]  # flags by their keywords; False is the flag's `--no-` form


class Option(NamedTuple):
    meaning: str
    answers: Answers


class Question(PriorscopeError):
    """An open choice, with the likelier options first. Options that set only the flag `several` can be combined."""

    def __init__(self, text: str, options: Iterable[Option], several: str = "") -> None:
        self.text, self.options, self.several = text, list(options), several
        super().__init__(self.spelt(as_keywords))

    def spelt(self, spell: Callable[[Answers], str]) -> str:
        lines = [f"  {spell(answers)}  ({meaning})" for meaning, answers in self.options[:MOST_LISTED]]
        rest = [f"  and {len(self.options) - MOST_LISTED:,} more"] * (len(self.options) > MOST_LISTED)
        return "\n".join([self.text, *lines, *rest])

    def __reduce__(self) -> tuple[Any, ...]:
        return Question, (self.text, self.options, self.several)


def likely_readings(attempt: Callable[[Answers], object], first: Question) -> tuple[list[Question], list[Answers]]:
    """Return the questions that may follow `first`, and sets of answers that leave none open.

    The readings that depart least often from the first options come first. Those that end in an error are left out.
    """
    questions, readings, errors = {first.text: first}, list[Answers](), []
    waiting = [(bool(rank) + 0, rank, [rank], option.answers) for rank, option in enumerate(first.options)]
    for _ in range(MOST_ATTEMPTS):
        if not waiting or len(readings) == MOST_READINGS:
            break
        departures, total, ranks, answers = heapq.heappop(waiting)
        try:
            attempt(answers)
            readings.append(answers)
        except Question as question:
            questions.setdefault(question.text, question)
            for rank, option in enumerate(question.options):
                order = (departures + bool(rank), total + rank, [*ranks, rank])
                heapq.heappush(waiting, (*order, answers | option.answers))
        except PriorscopeError as error:
            errors.append(error)
    if errors and not readings:
        raise errors[0]
    return list(questions.values()), readings


def as_keywords(answers: Answers) -> str:
    one_each = {key: each[0] if isinstance(each, list) and len(each) == 1 else each for key, each in answers.items()}
    return ", ".join(f"{key}={value!r}" for key, value in one_each.items())


def naming_keywords(function: Callable[P, T], *more: str) -> Callable[P, T]:
    """Wrap a function of the API, so that its errors name its keywords, and any `more`, in place of flags."""
    keywords = [*signature(function).parameters, *more]
    flag = re.compile(f"(?<![\\w-])--({'|'.join(keywords).replace('_', '-')})(?![\\w-])")

    @wraps(function)
    def wrapped(*arguments: P.args, **options: P.kwargs) -> T:
        try:
            return function(*arguments, **options)
        except PriorscopeError as error:
            error.args = (flag.sub(lambda found: f"`{found[1].replace('-', '_')}`", str(error)),)
            raise

    return wrapped
