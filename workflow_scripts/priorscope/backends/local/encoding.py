"""Requests as tokens."""

import re
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from priorscope.backends.local.chat import ChatTemplate
from priorscope.backends.requests import AS_TEXT, WHOLE_TURN, Request
from priorscope.common.errors import PriorscopeError

TEXTS_PER_CALL = 64
MOST_JOINS = 4096  # remembered at once
TOKENISING = threading.Lock()  # whether special tokens are split is a setting of the tokenizer, which threads share

Tokens = NDArray[np.int32]


@dataclass(frozen=True, slots=True)
class Encoded:
    """`context + tails[i]` is the encoding of the whole prompt with its i-th continuation."""

    context: Tokens
    tails: tuple[Tokens, ...] = ()
    max_new_tokens: int = 0
    query_start: int | None = None  # the position of the query's first token, if states are wanted

    @property
    def length(self) -> int:
        """The number of positions that the model must read; the last token is only predicted."""
        return len(self.context) + max(map(len, self.tails), default=self.max_new_tokens) - 1


class Turn(NamedTuple):
    """A prompt to tokenise, perhaps with an answer and what ends it."""

    prompt: str
    markup: tuple[str, ...]
    answer: str = ""
    ending: str = ""


def common_length(first: Tokens, second: Tokens) -> int:
    shorter = min(len(first), len(second))
    differences = np.flatnonzero(first[:shorter] != second[:shorter])
    return int(differences[0]) if len(differences) else shorter


@dataclass
class Joiner:
    """Finds the tokens that each label adds to a prompt.

    `wholes` tokenises a request's prompt with each of its labels and, if asked, with their ending.
    """

    wholes: Callable[[Request, bool], list[Tokens]]
    _joins: dict[object, tuple[int, tuple[Tokens, ...]]] = field(default_factory=dict)

    def with_tails(self, request: Request, context: Tokens) -> Encoded:
        # Prompts that end in the same line and tokens join their labels in the same way.
        text, labels = request.joined()
        key = (text.rstrip("\n").rpartition("\n")[2], context[-3:].tobytes(), labels, request.ending, request.markup)
        if len(self._joins) >= MOST_JOINS:
            self._joins.clear()
        merged, tails = self._joins[key] = self._joins.get(key) or self._join(request, context)
        if merged >= len(context):
            raise PriorscopeError(f"The prompt {text!r} leaves no token before the label. Give it a cue.")
        return Encoded(context[: len(context) - merged], tails)

    def _join(self, request: Request, context: Tokens) -> tuple[int, tuple[Tokens, ...]]:
        """How many context tokens merge with a label, and each label's tokens from that point."""
        wholes = self.wholes(request, request.ending == WHOLE_TURN)
        if _one_starts_another(wholes):
            wholes = self.wholes(request, True)
        if _one_starts_another(wholes):
            raise PriorscopeError(f"This model's tokenizer cannot tell the labels {list(request.joined()[1])} apart.")
        cut = min(min(common_length(context, whole), len(whole) - 1) for whole in wholes)
        return len(context) - cut, tuple(whole[cut:].copy() for whole in wholes)


class Encoder:
    """Tokenises whole prompts. A special token that a request's `markup` does not name stays text."""

    def __init__(self, tokenizer: Any, chat: ChatTemplate | None = None) -> None:
        self.tokenizer = tokenizer
        self.chat = chat
        self.special = {token.content for token in tokenizer.added_tokens_decoder.values() if token.special}
        self.start = self._start_tokens()
        self.joiner = Joiner(self._wholes)

    def encode(self, requests: Sequence[Request]) -> Iterator[Encoded]:
        for offset in range(0, len(requests), TEXTS_PER_CALL):
            batch = list(map(self.as_read, requests[offset : offset + TEXTS_PER_CALL]))
            contexts = self._prompts([Turn(request.joined()[0], request.markup) for request in batch])
            openings = {key: self._opening(*key) for key in {(r.prefix, r.markup) for r in batch if r.wants_states}}
            for request, context in zip(batch, contexts, strict=True):
                if request.continuations:
                    encoded = self.joiner.with_tails(request, context)
                else:
                    encoded = Encoded(context, max_new_tokens=request.max_new_tokens)
                if request.wants_states:
                    opening = openings[request.prefix, request.markup]
                    encoded = replace(encoded, query_start=self._query_start(opening, encoded.context))
                yield encoded

    def as_read(self, request: Request) -> Request:
        return request.for_model(self.chat.chat if self.chat else None, self.special.__contains__)

    def decode(self, tokens: Sequence[int]) -> str:
        return str(self.tokenizer.decode(tokens, clean_up_tokenization_spaces=False))

    def _opening(self, prefix: str, markup: tuple[str, ...]) -> Tokens:
        """The tokens of all that comes before the query, if nothing followed."""
        if not self.chat:
            return self._prompts([Turn(prefix, markup)])[0]
        return np.array(self._with_start(self._tokens([self.chat.up_to_end_of(prefix)], markup=True)[0]), np.int32)

    def _query_start(self, opening: Tokens, context: Tokens) -> int:
        """The first token that holds any of the query, or the last token if none does."""
        start = common_length(opening, context)
        if start < len(opening):
            # The prefix's end is split otherwise once the query follows, so compare lengths of text. Decoding begins
            # a token early, because some tokenizers drop a leading space.
            since = max(0, start - 1)
            characters = len(self.decode(opening[since:].tolist()))
            while start < len(context) and len(self.decode(context[since : start + 1].tolist())) <= characters:
                start += 1
        return min(start, len(context) - 1)

    def _wholes(self, request: Request, ended: bool) -> list[Tokens]:
        text, labels = request.joined()
        ending = "" if not ended else self.chat.end_of_turn if self.chat else request.ending
        return self._prompts([Turn(text, request.markup, label, ending) for label in labels])

    def _prompts(self, turns: Sequence[Turn]) -> list[Tokens]:
        if self.chat:
            rows = [self._with_start(self._conversation(self.chat, turn)) for turn in turns]
        elif any(turn.markup for turn in turns):
            rows = [self._with_start(self._marked(t.prompt + t.answer + t.ending, t.markup)) for t in turns]
        else:
            rows = [self.start + row for row in self._tokens([t.prompt + t.answer + t.ending for t in turns])]
        return [np.array(row, dtype=np.int32) for row in rows]

    def _conversation(self, chat: ChatTemplate, turn: Turn) -> list[int]:
        """The prompt as one or several turns, and the answer as the start of the assistant's.

        As in a plain prompt, a space before the answer belongs to the answer.
        """
        answer = turn.answer.lstrip(" ")
        if self._spells_special(turn.prompt + answer, turn.markup):
            messages = chat.chat.turns(turn.prompt)
            *befores, after = chat.around_messages(len(messages))
            markup = after.rstrip(" ")
            *openings, closing, ending = self._tokens([*befores, markup, turn.ending], markup=True)
            reply = self._marked(after[len(markup) :] + answer if answer else "", turn.markup)
            rows = (opening + self._marked(text, turn.markup) for opening, text in zip(openings, messages, strict=True))
            return [*chain(*rows), *closing, *reply, *ending]
        prompt = chat.up_to_reply(turn.prompt)
        return self._tokens([prompt + answer + turn.ending if answer else prompt.rstrip(" ")], markup=True)[0]

    def _marked(self, text: str, markup: tuple[str, ...]) -> list[int]:
        """The text's tokens, of which only the tags of `markup` are special."""
        if not self._spells_special(text, markup):
            return self._tokens([text], markup=True)[0]
        rows = (
            self._tokens([part.replace(AS_TEXT, "") if markup else part], markup=bool(place % 2))[0]
            for place, part in enumerate(_split_at(markup, text))
        )
        return [token for row in rows for token in row]

    def _spells_special(self, text: str, markup: tuple[str, ...]) -> bool:
        """Whether the text spells a special token that must stay text."""
        return any(token in part for part in _split_at(markup, text)[::2] for token in self.special)

    def _with_start(self, tokens: list[int]) -> list[int]:
        return tokens if tokens[: len(self.start)] == self.start else self.start + tokens

    def _tokens(self, texts: list[str], markup: bool = False) -> list[list[int]]:
        options = {"add_special_tokens": False, "return_attention_mask": False, "verbose": False}
        with TOKENISING:
            rows: list[list[int]] = self.tokenizer(texts, split_special_tokens=not markup, **options)["input_ids"]
        return rows

    def _start_tokens(self) -> list[int]:
        """What the tokenizer puts before a text (BOS), without what it puts after (EOS)."""
        framed: list[int] = self.tokenizer("a")["input_ids"]
        return framed[: framed.index(self._tokens(["a"])[0][0])]


def _split_at(markup: tuple[str, ...], text: str) -> list[str]:
    """Text and tags in turn."""
    return re.split(f"(?<!{AS_TEXT})({'|'.join(map(re.escape, markup))})", text) if markup else [text]


def _one_starts_another(sequences: Sequence[Tokens]) -> bool:
    ordered = sorted(sequence.tobytes() for sequence in sequences)
    return any(ordered[index + 1].startswith(ordered[index]) for index in range(len(ordered) - 1))
