"""Probes: the prompts from which the methods estimate a prior. Each kind is one function."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache, partial
from itertools import islice
from typing import NamedTuple, Self

import numpy as np

from priorscope.common.errors import PriorscopeError, quoted
from priorscope.common.records import Record
from priorscope.common.seeding import generator, shuffled
from priorscope.config.experiments import ProbeKeys
from priorscope.config.own_code import OwnProbe
from priorscope.fewshot.answers import LabelSets
from priorscope.fewshot.cell import Cell
from priorscope.fewshot.demonstrations import Answer, Demonstration, FixedDemonstrations, Shown
from priorscope.fewshot.prompt import ALL_QUERIES, NOT_A_DEMONSTRATION, Prompt, check_held_out, check_texts
from priorscope.fewshot.template import Prefix
from priorscope.fewshot.user_code import call, user_file

WORD = re.compile(r"\b\w\w+\b")  # scikit-learn's CountVectorizer tokens
SUBCONTEXTS = 6
MOST_OWN_PROBES = 1000  # of one kind, for each test text and demonstration


class Probing(Record):
    """Which kinds of probe are made, and the experiment's keys that shape them."""

    kinds: list[str]
    content_free: list[str]
    domain_samples: int
    shuffles: int
    held_out: int | None
    own: dict[str, OwnProbe]  # those of the kinds that are the user's

    @classmethod
    def of(cls, experiment: ProbeKeys, kinds: Iterable[str], own: Mapping[str, OwnProbe] | None = None) -> Self:
        """Take the experiment's keys, with its largest number of shuffles: a smaller number uses the first of those."""
        return cls.taken_from(experiment, kinds=sorted(set(kinds)), shuffles=max(experiment.shuffles), own=own or {})

    def held_out_of(self, shots: int) -> int:
        """Return how many of so many demonstrations are held out."""
        return min(shots, self.held_out or shots)


class Probe(NamedTuple):
    """A text to ask the model about, after some demonstrations. `None` means those of the test prompts.

    `about` is the demonstration that the text comes from, whose class then stands in `evidence.probe_classes`. A
    `query` is shown in place of the template filled with the text; with no demonstrations, it is the whole prompt.
    `repeat` numbers the built-in probes' shuffles.
    """

    text: str
    demonstrations: Sequence[Shown] | None = None
    about: Shown | None = None
    query: str | None = None
    repeat: int = 0


@dataclass(frozen=True)
class Context:
    """What a kind of probe is made from."""

    kind: str
    cell: Cell
    test_texts: Sequence[str]
    settings: Probing

    @cached_property
    def label_words(self) -> list[str]:
        return [words[0] for words in self.cell.answers.words]

    @cached_property
    def demonstrations(self) -> list[Shown]:
        are_sets = isinstance(self.cell.answers, LabelSets)
        return [
            Shown(each.text, each.answer if are_sets else each.answer[0], self.label_words, position)
            for position, each in enumerate(self.cell.demonstrations.shared)
        ]

    @cached_property
    def random(self) -> np.random.Generator:
        """A generator that is seeded by the dataset, the seed and the kind."""
        return generator(*self.cell.purpose, "probe", self.kind)

    @cached_property
    def as_drawn(self) -> list[Shown]:
        """The demonstrations in the order of their draw.

        Random probes are seeded by that order, so that a difference between two orders is not one of chance.
        """
        shared = self.cell.demonstrations.shared
        return sorted(self.demonstrations, key=lambda each: shared[each.position].drawn_at or 0)

    def held_out(self) -> Iterator[tuple[Shown, list[Shown]]]:
        """Yield each held-out demonstration with the others.

        `held_out: n` takes the last n, because those share the most of their prefix with the test prompts.
        """
        shown, count = self.demonstrations, self.settings.held_out_of(len(self.demonstrations))
        check_held_out(count, len(self.cell.prefix(self.cell.demonstrations.shared).text), self.cell.dataset)
        for position in range(len(shown) - count, len(shown)):
            yield shown[position], [*shown[:position], *shown[position + 1 :]]

    def place_in_draw(self, demonstration: Shown) -> int:
        return [each.position for each in self.as_drawn].index(demonstration.position)


Maker = Callable[[Context], Iterable[str | Probe]]
Count = Callable[[Probing, int], int]  # the most probes that a cell with so many shots has


class Kind(NamedTuple):
    make: Maker
    most: Count
    bounded_by: str  # the config key that lowers its cost
    needs_demonstrations: bool


KINDS: dict[str, Kind] = {}


def probe(name: str, most: Count, bounded_by: str, needs_demonstrations: bool = True) -> Callable[[Maker], Maker]:
    """Register a function as a kind of probe, which methods can then ask for by name."""

    def register(make: Maker) -> Maker:
        KINDS[name] = Kind(make, most, bounded_by, needs_demonstrations)
        return make

    return register


def probes(cell: Cell, settings: Probing, test_texts: Sequence[str]) -> Iterator[Prompt]:
    """Yield a cell's probes. Without demonstrations, the kinds that need them are left out."""
    makers = {name: kind.make for name, kind in KINDS.items() if name in settings.kinds}
    makers |= {name: partial(_own_probes, entry) for name, entry in settings.own.items()}
    shared, prefix_of = cell.demonstrations.shared, cache(cell.prefix)  # equal prefixes are one string in memory
    for name, make in makers.items():
        if not shared and need_demonstrations([name], settings.own):
            continue
        for made in make(Context(name, cell, test_texts, settings)):
            text, shown, about, query, repeat = Probe(made) if isinstance(made, str) else made
            given = shared if shown is None else tuple(Demonstration(each.text, each.answer) for each in shown)
            prefix = prefix_of(given) if given or query is None else Prefix()
            query = cell.template.query(text) if query is None else query
            request = cell.to_score(prefix, query, cell.answers.continuations)
            yield Prompt(request, name, text, repeat, about.position if about else NOT_A_DEMONSTRATION)


def _own_probes(entry: OwnProbe, context: Context) -> list[Probe]:
    """Call a user's probe, and check what it returns."""
    most = MOST_OWN_PROBES * (len(context.test_texts) + len(context.demonstrations))
    hint = (
        "" if context.demonstrations else " There are 0 shots: give it `needs_demonstrations: true` to leave those out."
    )

    def refusal(problem: str) -> PriorscopeError:
        return PriorscopeError(f"In {context.cell.dataset}, the probe {quoted(context.kind)} {problem}{hint}")

    try:
        made, again = (_returned_by(entry, replace(context), most + 1) for _ in range(2))
    except PriorscopeError as error:
        raise refusal(f"stopped. {error}") from error
    if not 0 < len(made) <= most:
        raise refusal(f"returned more than {most:,} texts." if made else "returned no text.")
    if problem := next(filter(None, (_fault_of(each, len(context.label_words)) for each in made)), None):
        raise refusal(f"returned {problem}.")
    if made != again:
        raise refusal("differs from call to call, so no reply could be reused. Draw from `context.random`.")
    check_texts((each.text for each in made), context.cell.dataset)
    return made


def _returned_by(entry: OwnProbe, context: Context, most: int) -> list[Probe]:
    returned = call(entry, context)
    if isinstance(returned, str | Probe) or not isinstance(returned, Iterable):
        returned = [] if returned is None else [returned]
    with user_file(entry.path.absolute()).running():  # a generator runs only now
        return [each if isinstance(each, Probe) else Probe(each) for each in islice(returned, most)]


def _fault_of(made: Probe, classes: int) -> str | None:
    if not isinstance(made.text, str) or not isinstance(made.query, str | None):
        return f"{quoted(made.text)}, which is neither a text nor a `priorscope.Probe` of one"
    if not isinstance(made.demonstrations, Sequence | None):
        return "a `Probe` whose demonstrations are no list"
    for each in [*(made.demonstrations or []), *([] if made.about is None else [made.about])]:
        if not isinstance(each, Shown) or not isinstance(each.text, str):
            return f"the demonstration {quoted(each)}. Take those of the context, or their `.replace(text=…, label=…)`"
        if not all(isinstance(label, int | np.integer) and 0 <= label < classes for label in each.answer):
            return f"the label {quoted(each.label)}, which is no class's index from 0 to {classes - 1}"
    return None


def answered_probes(cell: Cell, settings: Probing, test_texts: Sequence[str]) -> Iterator[tuple[Prompt, Answer | None]]:
    """Each probe with its true answer, if it has one. With retrieval, every text has the probes of its own prompt."""
    sets = {ALL_QUERIES: cell.demonstrations.shared}
    if cell.retrieves and settings.kinds:
        sets = dict(enumerate(cell.demonstrations.for_queries(test_texts)))
    for row, demonstrations in sets.items():
        for prompt in probes(replace(cell, demonstrations=FixedDemonstrations(demonstrations)), settings, test_texts):
            is_demonstration = prompt.demonstration != NOT_A_DEMONSTRATION
            answer = demonstrations[prompt.demonstration].answer if is_demonstration else None
            yield replace(prompt, query_row=row), answer


def need_demonstrations(kinds: Iterable[str], own: Mapping[str, OwnProbe]) -> bool:
    return any((own.get(name) or KINDS[name]).needs_demonstrations for name in kinds)


def ablation_probe(ablation: str) -> str:
    """The kind of probe that takes the place of the shuffled demonstrations in an ablation."""
    return f"held_out_{ablation}"


def random_texts(texts: Sequence[str], count: int, *purpose: object) -> list[str]:
    """Texts of the mean length, their words drawn by frequency (Fei et al., 2023)."""
    words = _words(tuple(texts))
    length = max(1, round(len(words) / len(texts)))
    draws = (generator(*purpose, number).random(length) * len(words) for number in range(count))
    return [" ".join(words[int(position)] for position in draw) for draw in draws]


@lru_cache(maxsize=2)  # with retrieval, the test rows' words are wanted once for each query
def _words(texts: tuple[str, ...]) -> list[str]:
    return [word for text in texts for word in WORD.findall(text.lower())] or " ".join(texts).split() or [""]


@probe("content_free", lambda keys, shots: len(keys.content_free), "content_free", needs_demonstrations=False)
def _content_free(context: Context) -> Iterable[str]:
    return context.settings.content_free


@probe("domain_demo", lambda keys, shots: keys.domain_samples, "domain_samples")
def _random_demonstration_words(context: Context) -> Iterable[str]:
    texts = [each.text for each in context.as_drawn]
    return random_texts(texts, context.settings.domain_samples, *context.cell.purpose, "demo")


@probe("domain_test", lambda keys, shots: keys.domain_samples, "domain_samples", needs_demonstrations=False)
def _random_test_words(context: Context) -> Iterable[str]:
    return random_texts(context.test_texts, context.settings.domain_samples, *context.cell.purpose, "test")


@probe("held_out", Probing.held_out_of, "held_out")
def _held_out(context: Context) -> Iterable[Probe]:
    """Each demonstration as the query, after the others."""
    return (Probe(each.text, others, about=each) for each, others in context.held_out())


@probe("shuffled", lambda keys, shots: keys.held_out_of(shots) * keys.shuffles, "held_out")
def _shuffled(context: Context) -> Iterable[Probe]:
    """Each demonstration as the query, after the others, with its words in a random order."""
    for each, others in context.held_out():
        for repeat in range(context.settings.shuffles):
            words = shuffled(each.text.split(), *context.cell.purpose, "shuffle", context.place_in_draw(each), repeat)
            yield Probe(" ".join(words), others, about=each, repeat=repeat)


@probe("held_out_content_free", lambda keys, shots: keys.held_out_of(shots) * len(keys.content_free), "held_out")
def _held_out_content_free(context: Context) -> Iterable[Probe]:
    return (Probe(text, others) for _, others in context.held_out() for text in context.settings.content_free)


@probe("held_out_random_words", Probing.held_out_of, "held_out")
def _held_out_random_words(context: Context) -> Iterable[Probe]:
    texts = random_texts(context.test_texts, len(context.demonstrations), *context.cell.purpose, "ablation")
    return (Probe(texts[context.place_in_draw(each)], others) for each, others in context.held_out())


@probe("subcontext", lambda keys, shots: SUBCONTEXTS * (shots - shots // 2), "shots")
def _subcontext(context: Context) -> Iterable[Probe]:
    """A random half of the demonstrations as the prefix, and each of the rest as the query."""
    half = len(context.demonstrations) // 2
    for repeat in range(SUBCONTEXTS):
        order = shuffled(context.as_drawn, *context.cell.purpose, "subcontext", repeat)
        yield from (Probe(each.text, order[:half], about=each, repeat=repeat) for each in order[half:])


@probe("bare_cue", lambda keys, shots: 1, "seeds", needs_demonstrations=False)
def _bare_cue(context: Context) -> Iterable[Probe]:
    """Nothing but the words before the label, such as `Sentiment:`."""
    return [Probe("", [], query=context.cell.template.cue.lstrip())]
