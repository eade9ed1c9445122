"""What a backend is asked, and what it answers."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import cycle, islice, pairwise

import numpy as np
from numpy.typing import NDArray

LINE_END, END_OF_TURN = "\n", "<end of turn>"  # the second stands for what a chat template puts after a reply
AS_TEXT = "\ufdd0"  # a noncharacter. It stands before a tag of the template's where the data happens to spell one
TURN = "\ufdd1"  # another. It parts the turns of a request that is `in_turns`
# The continuations are whole answers with their line break. A chat model ends its turn in place of that.
WHOLE_TURN = "<whole turn>"
NOT_LISTED = -9999.0  # what OpenAI and vLLM give as the log-probability of a token that is too unlikely to report
CHARACTERS_PER_TOKEN = 4  # roughly, in English
MOST_REMEMBERED = 50_000  # replies, so that each is counted once

# A request's hidden states have the shape (2, 5, hidden size), and those of n requests (n, 2, 5, hidden size).
States = NDArray[np.float32]
LAST_TOKEN = 0  # at the last prompt token, from which the first label token is predicted
QUERY_MEAN = 1  # the mean from the query's first token up to and including that last one
STATE_DEPTHS = (1 / 3, 1 / 2, 2 / 3, 5 / 6, 1)  # the second axis: the share of the layers that have run


@dataclass(frozen=True, slots=True)
class Request:
    """Score `continuations` after the context or, if there are none, generate up to a `stop` string.

    The context comes in two parts so that requests can share one copy of the first. Where it is split changes no
    reply, but it does change the states, whose mean is taken over the query.
    """

    prefix: str
    query: str
    continuations: tuple[str, ...] = ()
    stop: tuple[str, ...] = ()
    max_new_tokens: int = 0
    wants_states: bool = False
    ending: str = LINE_END  # is scored after every continuation, if the tokens of one start another
    markup: tuple[str, ...] = ()  # the template's tags, such as <|im_start|>, which are read as special tokens
    # For each demonstration, where in the prefix its answer starts and ends, and where the next example starts. Only
    # `in_turns` reads them, and leaves None.
    turns: tuple[int, ...] | None = field(default=(), compare=False)

    @property
    def context(self) -> str:
        return self.prefix + self.query

    @property
    def user_turns(self) -> int:
        """How many a chat model is sent: several once the request is `in_turns`, and otherwise one."""
        return 1 + self.prefix.count(TURN) // 2

    def key(self) -> bytes:
        rule = _rule(self.continuations, self.stop, self.max_new_tokens, self.ending, self.markup)
        return hashlib.sha256(f"{rule}\n{self.context}".encode()).digest()[:16]

    def keys_with(self, queries: Iterable[str]) -> Iterator[bytes]:
        """Yield its `key` with each of these queries in place of its own. The prefix is hashed only once."""
        rule = _rule(self.continuations, self.stop, self.max_new_tokens, self.ending, self.markup)
        start = hashlib.sha256(f"{rule}\n{self.prefix}".encode())
        for query in queries:
            whole = start.copy()
            whole.update(query.encode())
            yield whole.digest()[:16]

    def states_key(self) -> bytes:
        return hashlib.sha256(self.key() + str(len(self.prefix)).encode()).digest()[:16]

    @property
    def depends_on_model(self) -> bool:
        return bool(self.markup) or self.ending == WHOLE_TURN or one_starts_another(self.continuations)

    def for_model(self, chat: "Chat | None", is_special: Callable[[str], bool]) -> "Request":
        """Return the request as one model reads it, so that its key has only what changes that model's reply."""
        request = chat.read(self) if chat else self
        if not request.depends_on_model:
            return request
        texts, ending = [request.prefix, request.query, *request.continuations], request.ending
        markup = tuple(filter(is_special, request.markup))
        for tag in set(request.markup) - set(markup):
            texts = [text.replace(AS_TEXT + tag, tag) for text in texts]
        prefix, query, *continuations = texts
        if ending == WHOLE_TURN and chat:
            continuations = [each.rstrip() for each in continuations]
        elif ending == WHOLE_TURN:
            ending = LINE_END
        elif chat and one_starts_another(request.continuations):
            ending = END_OF_TURN
        return replace(
            request, prefix=prefix, query=query, continuations=tuple(continuations), ending=ending, markup=markup
        )

    def in_turns(self) -> "Request":
        """Return the request for a model with `chat_turns`: its context has `TURN` between the messages."""
        if self.turns is None:
            return self
        changed = replace(self, prefix=_parted(self.prefix, self.turns), query=_plain(self.query), turns=None)
        answers = (self.prefix[start:end] for start, end in zip(self.turns[::3], self.turns[1::3], strict=True))
        if self.ending != LINE_END and any(self.ending in answer for answer in answers):  # as in `10"}`
            return replace(
                changed, continuations=tuple(each + self.ending for each in self.continuations), ending=LINE_END
            )
        return changed

    def joined(self) -> tuple[str, tuple[str, ...]]:
        """Context and continuations with the space between them on the continuations' side."""
        context = self.context.rstrip(" ")
        space = self.context[len(context) :]
        return context, tuple(space + continuation for continuation in self.continuations)


@dataclass(frozen=True)
class Chat:
    """How a chat model is sent a request's context."""

    system_prompt: str | None = None
    chat_turns: bool = False

    def read(self, request: Request) -> Request:
        return request.in_turns() if self.chat_turns else request

    def turns(self, context: str) -> list[str]:
        """Return the user's and the assistant's texts in turn."""
        return context.split(TURN) if self.chat_turns else [context]

    def messages(self, turns: Sequence[str]) -> list[dict[str, str]]:
        opening = [("system", self.system_prompt)] if self.system_prompt else []
        return [{"role": role, "content": text} for role, text in [*opening, *zip(cycle(("user", "assistant")), turns)]]


@dataclass(frozen=True, slots=True)
class Reply:
    """Raw log-probabilities, one per continuation, or generated text without its stop string."""

    log_probabilities: tuple[float, ...] | None = None
    text: str | None = None
    finished: bool = True  # False if generation ran into `max_new_tokens`
    unlisted: int = 0  # continuations that a server's top log-probabilities left out
    # Only on the way from a back end to the service, which stores them apart from the reply.
    states: States | None = field(default=None, kw_only=True, compare=False, repr=False)
    refused: bool = False  # the server declined to answer, as a content filter does

    @property
    def is_void(self) -> bool:
        """Whether it says nothing about the row: it was refused, or no label was listed. Its scores are all equal."""
        return self.refused or 0 < self.unlisted == len(self.log_probabilities or ())


@dataclass
class Gaps:
    """How often a server's replies left something out."""

    replies: int = 0
    some_unlisted: int = 0
    all_unlisted: int = 0
    refused: int = 0
    seen: set[bytes] = field(default_factory=set)  # `predict` reads the labelled rows' replies several times, first

    def count(self, replies: Mapping[bytes, Reply]) -> None:
        new = [reply for key, reply in replies.items() if key not in self.seen]
        if len(self.seen) < MOST_REMEMBERED:
            self.seen.update(islice(replies, MOST_REMEMBERED))
        for reply in new:
            self.replies += 1
            self.some_unlisted += bool(reply.unlisted)
            self.all_unlisted += reply.is_void and not reply.refused
            self.refused += reply.refused

    def notes(self) -> list[str]:
        notes = []
        if self.some_unlisted:
            notes.append(
                f"In {self._rate(self.some_unlisted)} a label was unlisted: missing from the server's top list. "
                "It got the most that it could have had, so the other labels' lead is understated."
            )
        if self.all_unlisted:
            notes.append(f"In {self._rate(self.all_unlisted)} no label was listed. Such a row has no prediction.")
        if self.refused:
            notes.append(f"The server refused {self._rate(self.refused)}. Such a row has no prediction.")
        return notes

    def _rate(self, count: int) -> str:
        return f"{count / self.replies:.1%} of requests ({count:,} of {self.replies:,})"


@lru_cache(maxsize=1024)
def _rule(
    continuations: tuple[str, ...], stop: tuple[str, ...], max_new_tokens: int, ending: str, markup: tuple[str, ...]
) -> str:
    later = [] if ending == LINE_END and not markup else [ending, markup]  # so that released keys stay as they are
    return json.dumps([continuations, stop, max_new_tokens, *later])


@lru_cache(maxsize=256)  # so that equal prefixes stay one string in memory
def _parted(prefix: str, turns: tuple[int, ...]) -> str:
    parts = [_plain(prefix[start:end]) for start, end in pairwise([0, *turns, len(prefix)])]
    exchanges = zip(parts[:-1:3], parts[1::3], strict=True)  # the separators between them are left out
    return "".join(asked.rstrip(" ") + TURN + answer + TURN for asked, answer in exchanges) + parts[-1]


def _plain(text: str) -> str:
    return text.replace(TURN, "\N{REPLACEMENT CHARACTER}")


@lru_cache(maxsize=1024)
def one_starts_another(labels: tuple[str, ...]) -> bool:
    return any(second.startswith(first) for first, second in pairwise(sorted(labels)))


def cut_at_stop(text: str, stop: Sequence[str]) -> str | None:
    """The text before its first stop string, or None if it has none."""
    found = [position for string in stop if (position := text.find(string)) >= 0]
    return text[: min(found)] if found else None
