"""Probes: the prompts from which the methods estimate a prior. Each kind is one function."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple, Self

from priorscope.common.records import Record
from priorscope.common.seeding import generator, shuffled
from priorscope.config.experiments import ProbeKeys
from priorscope.fewshot.cell import Cell
from priorscope.fewshot.demonstrations import Answer, Demonstration, FixedDemonstrations
from priorscope.fewshot.prompt import ALL_QUERIES, NOT_A_DEMONSTRATION, Prompt, check_held_out

WORD = re.compile(r"\b\w\w+\b")  # scikit-learn's CountVectorizer tokens
SUBCONTEXTS = 6


class Probing(Record):
    """Which kinds of probe are made, and the experiment's keys that shape them."""

    kinds: list[str]
    content_free: list[str]
    domain_samples: int
    shuffles: int
    held_out: int | None

    @classmethod
    def of(cls, experiment: ProbeKeys, kinds: Iterable[str]) -> Self:
        """Take the experiment's keys, with its largest number of shuffles: a smaller number uses the first of those."""
        return cls.taken_from(experiment, kinds=sorted(set(kinds)), shuffles=max(experiment.shuffles))

    def held_out_of(self, shots: int) -> int:
        """Return how many of so many demonstrations are held out."""
        return min(shots, self.held_out or shots)


class Probe(NamedTuple):
    prefix: str
    text: str
    repeat: int = 0
    demonstration: int = NOT_A_DEMONSTRATION
    query: str | None = None  # if it is not the template filled with the text


@dataclass(frozen=True)
class Context:
    """What a probe may be made from."""

    cell: Cell
    demonstrations: Sequence[Demonstration]
    test_texts: Sequence[str]
    settings: Probing

    @cached_property
    def as_drawn(self) -> list[int]:
        """The demonstrations' positions, in the order of their draw.

        Random probes are seeded by that order, so that a difference between two orders is not one of chance.
        """
        return sorted(range(len(self.demonstrations)), key=lambda at: self.demonstrations[at].drawn_at or 0)

    def after_all(self, texts: Iterable[str]) -> list[Probe]:
        """Each text as the query after all of the demonstrations."""
        prefix = self.cell.prefix(self.demonstrations)
        return [Probe(prefix, text) for text in texts]

    def held_out(self) -> Iterator[tuple[int, str]]:
        """Each held-out demonstration's position, and the prefix of the others.

        `held_out: n` takes the last n, because those share the most of their prefix with the test prompts.
        """
        count = len(self.demonstrations)
        held_out = self.settings.held_out_of(count)
        check_held_out(held_out, len(self.cell.prefix(self.demonstrations)), self.cell.dataset)
        for position in range(count - held_out, count):
            yield position, self.cell.prefix([*self.demonstrations[:position], *self.demonstrations[position + 1 :]])


Maker = Callable[[Context], Iterable[Probe]]
Count = Callable[[Probing, int], int]  # the most probes that a cell with so many shots has


class Kind(NamedTuple):
    make: Maker
    most: Count
    needs_demonstrations: bool


KINDS: dict[str, Kind] = {}


def probe(name: str, most: Count, needs_demonstrations: bool = True) -> Callable[[Maker], Maker]:
    """Register a function as a kind of probe, which methods can then ask for by name."""

    def register(make: Maker) -> Maker:
        KINDS[name] = Kind(make, most, needs_demonstrations)
        return make

    return register


def probes(cell: Cell, settings: Probing, test_texts: Sequence[str]) -> Iterator[Prompt]:
    """Yield a cell's probes. Without demonstrations, the kinds that need them are left out."""
    context = Context(cell, cell.demonstrations.shared, test_texts, settings)
    for name, kind in KINDS.items():
        if name in settings.kinds and (context.demonstrations or not kind.needs_demonstrations):
            for made in kind.make(context):
                query = cell.template.query(made.text) if made.query is None else made.query
                request = cell.to_score(made.prefix, query, cell.answers.continuations)
                yield Prompt(request, name, made.text, made.repeat, made.demonstration)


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


def need_demonstrations(kinds: Collection[str]) -> bool:
    return any(KINDS[name].needs_demonstrations for name in kinds)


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


@probe("content_free", lambda keys, shots: len(keys.content_free), needs_demonstrations=False)
def _content_free(context: Context) -> Iterable[Probe]:
    return context.after_all(context.settings.content_free)


@probe("domain_demo", lambda keys, shots: keys.domain_samples)
def _random_demonstration_words(context: Context) -> Iterable[Probe]:
    texts = [context.demonstrations[position].text for position in context.as_drawn]
    return context.after_all(random_texts(texts, context.settings.domain_samples, *context.cell.purpose, "demo"))


@probe("domain_test", lambda keys, shots: keys.domain_samples, needs_demonstrations=False)
def _random_test_words(context: Context) -> Iterable[Probe]:
    count = context.settings.domain_samples
    return context.after_all(random_texts(context.test_texts, count, *context.cell.purpose, "test"))


@probe("held_out", Probing.held_out_of)
def _held_out(context: Context) -> Iterable[Probe]:
    """Each demonstration as the query, after the others."""
    for position, prefix in context.held_out():
        yield Probe(prefix, context.demonstrations[position].text, demonstration=position)


@probe("shuffled", lambda keys, shots: keys.held_out_of(shots) * keys.shuffles)
def _shuffled(context: Context) -> Iterable[Probe]:
    """Each demonstration as the query, after the others, with its words in a random order."""
    for position, prefix in context.held_out():
        words, drawn_at = context.demonstrations[position].text.split(), context.as_drawn.index(position)
        for repeat in range(context.settings.shuffles):
            text = " ".join(shuffled(words, *context.cell.purpose, "shuffle", drawn_at, repeat))
            yield Probe(prefix, text, repeat, position)


@probe("held_out_content_free", lambda keys, shots: keys.held_out_of(shots) * len(keys.content_free))
def _held_out_content_free(context: Context) -> Iterable[Probe]:
    return (Probe(prefix, text) for _, prefix in context.held_out() for text in context.settings.content_free)


@probe("held_out_random_words", Probing.held_out_of)
def _held_out_random_words(context: Context) -> Iterable[Probe]:
    texts = random_texts(context.test_texts, len(context.demonstrations), *context.cell.purpose, "ablation")
    return (Probe(prefix, texts[context.as_drawn.index(position)]) for position, prefix in context.held_out())


@probe("subcontext", lambda keys, shots: SUBCONTEXTS * (shots - shots // 2))
def _subcontext(context: Context) -> Iterable[Probe]:
    """A random half of the demonstrations as the prefix, and each of the rest as the query."""
    demonstrations, half = context.demonstrations, len(context.demonstrations) // 2
    for repeat in range(SUBCONTEXTS):
        order = shuffled(context.as_drawn, *context.cell.purpose, "subcontext", repeat)
        prefix = context.cell.prefix(demonstrations[position] for position in order[:half])
        for position in order[half:]:
            yield Probe(prefix, demonstrations[position].text, repeat, position)


@probe("bare_cue", lambda keys, shots: 1, needs_demonstrations=False)
def _bare_cue(context: Context) -> Iterable[Probe]:
    """Nothing but the words before the label, such as `Sentiment:`."""
    return [Probe("", "", query=context.cell.template.cue.lstrip())]
