"""A cell: everything that turns a text into a request. It knows no model and no method."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from priorscope.backends.requests import LINE_END, WHOLE_TURN, Request, one_starts_another
from priorscope.config.experiments import GENERATE, SCORE, Decoding
from priorscope.fewshot.answers import AnswerSpace
from priorscope.fewshot.demonstrations import Demonstration, Demonstrations
from priorscope.fewshot.prompt import check_demonstrations, check_texts
from priorscope.fewshot.template import Example, Prefix, Template

SENTENCE_TOKENS = 128  # a chat model tends to put its label in a sentence or two


@dataclass(frozen=True)
class Cell:
    template: Template
    answers: AnswerSpace
    demonstrations: Demonstrations
    purpose: tuple[object, ...]  # what its random probes are seeded from, such as the dataset and the seed
    decoding: Decoding = SCORE
    most_characters: int | None = None  # of a query; a longer one is abridged

    @property
    def retrieves(self) -> bool:
        """Whether each query has demonstrations of its own, and so a prior of its own."""
        return self.demonstrations.count > len(self.demonstrations.shared)

    @property
    def dataset(self) -> object:
        """The dataset's name, for messages."""
        return self.purpose[0] if self.purpose else "the data"

    def prefix(self, demonstrations: Iterable[Demonstration]) -> Prefix:
        """The prompt up to the query: the instruction and these demonstrations."""
        demonstrations = list(demonstrations)
        check_demonstrations(demonstrations, self.dataset)
        examples = (Example(shown.text, self.answers.write(shown.answer), shown.chain) for shown in demonstrations)
        return self.template.listing(self.answers.listed).prefix(examples)

    def contexts(self, texts: Sequence[str]) -> list[tuple[Prefix, str]]:
        """Each text's prefix and query. Equal prefixes are one string in memory."""
        shown = [abridged(text, self.most_characters) for text in texts]
        check_texts(shown, self.dataset)
        prefix = cache(self.prefix)
        pairs = zip(self.demonstrations.for_queries(texts), shown, strict=True)
        return [(prefix(demonstrations), self.template.query(text)) for demonstrations, text in pairs]

    def requests(self, texts: Sequence[str], wants_states: bool = False) -> list[Request]:
        """For each text, a request to score every candidate answer, or to write up to the next example."""
        if self.decoding == GENERATE:
            stop, tokens = (f"\n{self.template.opening}",), self.answers.most_tokens + SENTENCE_TOKENS
            return self.to_generate(texts, stop, tokens)
        return [self.to_score(*context, self.answers.continuations, wants_states) for context in self.contexts(texts)]

    def to_score(
        self, prefix: Prefix, query: str, continuations: tuple[str, ...], wants_states: bool = False
    ) -> Request:
        if self.answers.ending:
            ending = WHOLE_TURN
        else:
            ending = self.template.label_end if one_starts_another(continuations) else LINE_END
        return self._request(prefix, query, continuations=continuations, wants_states=wants_states, ending=ending)

    def to_generate(self, texts: Sequence[str], stop: tuple[str, ...], tokens: int) -> list[Request]:
        return [self._request(*context, stop=stop, max_new_tokens=tokens) for context in self.contexts(texts)]

    def _request(self, prefix: Prefix, query: str, **asked: Any) -> Request:
        return Request(prefix.text, query, markup=self.template.markup, turns=prefix.turns, **asked)


def abridged(text: str, most: int | None) -> str:
    """Return a long text's start and end, which have `most` characters together. The end may hold the question."""
    return text if not most or len(text) <= most else f"{text[: most // 2]} ... {text[most // 2 - most :]}"
