"""`scoring: token_ids`: whole labels' scores from vLLM, which keeps using its prefix cache, as it does not for `echo`.

The server tokenises. Then, wherever a label goes on, one call asks for the log-probabilities of the next tokens by id.
"""

import math
from functools import cached_property

import numpy as np
from pydantic import JsonValue

from priorscope.backends.hosted.connection import Connection
from priorscope.backends.hosted.special import BREAK, without_breaks
from priorscope.backends.local.encoding import Joiner, Tokens
from priorscope.backends.requests import NOT_LISTED, Reply, Request
from priorscope.common.errors import PriorscopeError

MOST_IDS = 128  # that vLLM takes in one call
IGNORED = "The server ignores `logprob_token_ids`. Use a later vLLM, such as 0.32, or `scoring: echo`."
IMPOSSIBLE = "The server gives a label's token no probability. Start it with the default `--logprobs-mode`."


class TokenScorer:
    def __init__(self, connection: Connection) -> None:
        self.connection, self.api = connection, connection.api
        self.joiner = Joiner(self._wholes)

    def score(self, request: Request) -> Reply:
        encoded = self.joiner.with_tails(request, np.array(self.context(request.joined()[0]), np.int32))
        labels = [tuple(tail.tolist()) for tail in encoded.tails]
        # Sorted, each call's prompt extends an earlier one's.
        starts = sorted({label[:end] for label in labels for end in range(len(label))})
        scores: dict[tuple[int, ...], float] = {}
        for start in starts:
            following = sorted({label[len(start)] for label in labels if label[: len(start)] == start})
            for first in range(0, len(following), MOST_IDS):
                found = self._next([*encoded.context.tolist(), *start], following[first : first + MOST_IDS])
                scores |= {(*start, token): score for token, score in found.items()}
        return Reply(tuple(math.fsum(scores[label[: end + 1]] for end in range(len(label))) for label in labels))

    def context(self, text: str) -> list[int]:
        """Return a prompt's tokens, in which a special token that the data spells is text."""
        if self.api.endpoint == "chat":
            return self._mended(self._chat(self.connection.chat.turns(text), add_generation_prompt=True), text)
        return self._mended(self.connection.tokenise(prompt=text), text)

    def _next(self, prompt: list[int], tokens: list[int]) -> dict[int, float]:
        options: dict[str, JsonValue] = {"logprob_token_ids": [*tokens], "return_tokens_as_token_ids": True}
        response = self.connection.send(prompt, 1, logprobs=1, **options)
        listed = {each.token: each.logprob for each in response.choices[0].alternatives}
        found = {token: score for token in tokens if (score := listed.get(f"token_id:{token}")) is not None}
        if len(found) < len(tokens):
            raise PriorscopeError(IGNORED)
        if not all(NOT_LISTED < score <= 0 for score in found.values()):
            raise PriorscopeError(IMPOSSIBLE)
        return found

    def _bare(self, text: str) -> list[int]:
        return self.connection.tokenise(prompt=text, add_special_tokens=False)

    def _mended(self, tokens: list[int], text: str) -> list[int]:
        return without_breaks(tokens, self._break, text, self.connection.source) if BREAK in text else tokens

    @cached_property
    def _break(self) -> list[int]:
        """The tokens of a `BREAK` after a letter."""
        return self._bare("a" + BREAK)[len(self._bare("a")) :]

    def _wholes(self, request: Request, ended: bool) -> list[Tokens]:
        text, labels = request.joined()
        if self.api.endpoint == "chat":
            context, ending = self.context(text), self._end_of_turn if ended else []
            replies = (self._mended(self._bare(label.lstrip(" ")), label) for label in labels)
            return [np.array(context + reply + ending, np.int32) for reply in replies]
        return [np.array(self.context(text + label + request.ending * ended), np.int32) for label in labels]

    @cached_property
    def _end_of_turn(self) -> list[int]:
        """The first token that the chat template puts after a reply."""
        unfinished = self._chat(["a", "b"], add_generation_prompt=False, continue_final_message=True)
        return self._chat(["a", "b"], add_generation_prompt=False)[len(unfinished) :][:1]

    def _chat(self, turns: list[str], **options: JsonValue) -> list[int]:
        given = self.api.parameters.get("chat_template_kwargs")
        arguments = {"enable_thinking": False} | (given if isinstance(given, dict) else {})
        messages: JsonValue = [{**message} for message in self.connection.chat.messages(turns)]
        return self.connection.tokenise(messages=messages, chat_template_kwargs=arguments, **options)
