"""What `init`, `sample` and `estimate` do where a file can be read in several ways: they ask."""

import heapq
import re
from collections.abc import Callable, Collection, Iterable
from functools import wraps
from inspect import signature
from typing import Any, NamedTuple, ParamSpec, TypeVar

import pandas as pd

from priorscope.common.errors import PriorscopeError, listing, quoted, shortened
from priorscope.config.base import as_list
from priorscope.data.label_sets import JOINER
from priorscope.data.names import tidy

MOST_READINGS, MOST_ATTEMPTS = 24, 100
MISSING_CODE = r"-[1-9]|[7-9]|-?(77|88|777|888|9{1,3}[7-9])"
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


def names(values: Iterable[object], most: int = 5) -> str:
    return listing(map(quoted, values), most)


def shown(cells: pd.Series) -> str:
    """Return a column's name with a few of its values."""
    some = [tidy(cell.replace(JOINER, ", ")[:200]) for cell in cells.iloc[:100_000].unique()[:9] if cell.strip()]
    examples = [repr(shortened(cell, 40)) for cell in some[: 2 if max(map(len, some), default=0) > 20 else 4]]
    return f"{quoted(cells.name)}: {', '.join(examples)}{', ...' * (len(some) > len(examples))}"


def missing_codes(labels: Collection[str]) -> set[str]:
    """Return the numbers that surveys use for a missing value, where they lie apart from the other labels."""
    numbers = {int(label) for label in labels if re.fullmatch(r"-?\d{1,4}", label)}
    codes = {number for number in numbers if re.fullmatch(MISSING_CODE, str(number))}
    for number in sorted(codes, key=abs):  # a scale may run up to one
        if (number - 1 if number > 0 else number + 1) in numbers - codes and (number != -1 or -2 in numbers):
            codes.remove(number)
    apart = {str(number) for number in codes if not 0 < number < max(numbers - codes, default=0)}
    return apart if len({label.removeprefix("+") for label in labels} - apart) > 1 else set()


def missing_question(doubtful: list[str], known: Collection[str] = ()) -> Question:
    """Ask whether some values are classes. Those that are `known` to be none are in every answer."""
    options = [Option("no label", {"missing": [*doubtful, *known]}), Option("a class", {"missing": [*known] or False})]
    each = [Option(f"only {quoted(one)} is no label", {"missing": [one, *known]}) for one in doubtful]
    return Question(
        f"What {'do' if doubtful[1:] else 'does'} {names(doubtful)} mean?", options + each if doubtful[1:] else options
    )


def likely_readings(attempt: Callable[[Answers], object], first: Question) -> tuple[list[Question], list[Answers]]:
    """Return a question of each kind that may follow `first`, and sets of answers that leave none open.

    The readings that depart least often from the first options come first. Those that end in an error are left out.
    """
    questions: dict[frozenset[str], Question] = {}  # by the flags that answer them
    waiting: list[tuple[int, int, list[int], Answers]] = []
    readings, errors = list[Answers](), []

    def branch(question: Question, ranks: list[int], answers: Answers) -> None:
        questions.setdefault(frozenset(key for option in question.options for key in option.answers), question)
        for rank, option in enumerate(question.options):
            path = [*ranks, rank]
            heapq.heappush(waiting, (sum(map(bool, path)), sum(path), path, answers | option.answers))

    branch(first, [], {})
    for _attempt in range(MOST_ATTEMPTS):
        if waiting and len(readings) < MOST_READINGS:
            *_, ranks, answers = heapq.heappop(waiting)
            try:
                attempt(answers)
                readings += [] if answers in readings else [answers]
            except Question as question:
                branch(question, ranks, answers)
            except PriorscopeError as error:
                errors.append(str(error))
    if errors and not readings:
        raise PriorscopeError(errors[0])
    return list(questions.values()), readings


def as_keywords(answers: Answers) -> str:
    one_each = {key: each[0] if isinstance(each, list) and len(each) == 1 else each for key, each in answers.items()}
    return ", ".join(f"{key}={value!r}" for key, value in one_each.items())


def as_names(given: object) -> list[str]:
    """Convert a keyword of the API, which may be None, one name or several, to a list."""
    return [] if given is None else list(map(str, as_list(given)))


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
