"""A model's chat template, with the prompt as the user's turn.

Labels are read where the assistant's reply starts: after the empty thought of Qwen3 or Gemma 4, in gpt-oss's final
channel, and with the space that follows Llama 2's `[/INST]`. A thought that the template opens, as DeepSeek-R1's does,
is closed at once.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any

from jinja2 import TemplateError

from priorscope.backends.requests import LINE_END
from priorscope.common.errors import PriorscopeError
from priorscope.common.records import Scalar

MESSAGE_MARK = "\ue000message\ue000"  # private-use characters, which no template writes
REPLY_MARK = "\ue000reply\ue000"
# Llama 3.2 and others write today's date, which would change the scores from day to day. This is Llama 3.1's default.
FIXED_DATE = datetime(2024, 7, 26)
# transformers passes only plain values to a template, so a macro takes the place of its clock.
_DIRECTIVES = "".join(f" | replace('%{letter}', '{FIXED_DATE:%{letter}}')" for letter in "aAbBdDeFHIjmMpSTyY")
FIXED_CLOCK = "{% macro strftime_now(format) %}{{ format | replace('%-', '%')" + _DIRECTIVES + " }}{% endmacro %}\n"
DEFAULT_ARGUMENTS = {"enable_thinking": False}
# How a template opens a thought, and what ends it with nothing in it.
EMPTY_THOUGHTS = {
    "<think>\n": "\n</think>\n\n",
    "<think>": "</think>",
    "<seed:think>": "</seed:think>",
    "[THINK]": "[/THINK]",
    "<|channel>thought\n": "<channel|>",
    "<|START_THINKING|>": "<|END_THINKING|>",
}


@dataclass(frozen=True)
class ChatTemplate:
    tokenizer: Any
    arguments: Mapping[str, Scalar] = field(default_factory=dict)

    def up_to_reply(self, message: str) -> str:
        """All the text before the first character of the assistant's reply."""
        return self._as_in_finished_turn(message) + self.reply_opening

    @cached_property
    def reply_opening(self) -> str:
        """What the model expects before a new reply and a finished turn omits: Gemma 4's empty thought, for one.

        A thought that the generation prompt leaves open, as DeepSeek-R1's does, is closed.
        """
        finished, prompt = self._as_in_finished_turn(MESSAGE_MARK), self._generation_prompt(MESSAGE_MARK)
        if not prompt.startswith(finished):
            return ""
        opening = prompt[len(finished) :]
        if end := next((end for start, end in EMPTY_THOUGHTS.items() if prompt.endswith(start)), None):
            return opening + end
        closed = any(end.strip() in opening for end in EMPTY_THOUGHTS.values())
        # A thought of a kind that we cannot close is better left unopened.
        return opening if closed or not re.search("think|thought|reason", opening, re.IGNORECASE) else ""

    @cached_property
    def end_of_turn(self) -> str:
        """What follows the assistant's reply, up to the first special token."""
        _, found, after = self._finished_turn(MESSAGE_MARK).rpartition(REPLY_MARK)
        special = [token.content for token in self.tokenizer.added_tokens_decoder.values() if token.special]
        end = min((after.index(token) + len(token) for token in special if token in after), default=len(after))
        return (found and after[:end].rstrip(" ")) or LINE_END

    def up_to_end_of(self, message: str) -> str:
        """The text as far as the end of the user's message."""
        return self.up_to_reply(message + MESSAGE_MARK).rpartition(MESSAGE_MARK)[0]

    def around_message(self) -> list[str]:
        """The text before the user's message, and that between it and the reply."""
        return self.up_to_reply(MESSAGE_MARK).split(MESSAGE_MARK)

    def is_plain(self) -> bool:
        """Whether the reply starts right after the generation prompt that the template gives with no arguments."""
        turn = {"role": "user", "content": MESSAGE_MARK}
        prompt = self._render([turn], add_generation_prompt=True, chat_template=self._source())
        return prompt == self.up_to_reply(MESSAGE_MARK) and not prompt.endswith(" ")

    def _as_in_finished_turn(self, message: str) -> str:
        """A generation prompt can stop short of the reply: before Qwen3's empty thought, or Llama 2's space."""
        before, found, _ = self._finished_turn(message).rpartition(REPLY_MARK)
        return before if found else self._generation_prompt(message)

    def _finished_turn(self, message: str) -> str:
        turns = [{"role": "user", "content": message}, {"role": "assistant", "content": REPLY_MARK}]
        return self._render(turns, **self._variables())

    def _generation_prompt(self, message: str) -> str:
        return self._render([{"role": "user", "content": message}], add_generation_prompt=True, **self._variables())

    def _variables(self) -> dict[str, Scalar]:
        return {**DEFAULT_ARGUMENTS, **self.arguments, "chat_template": FIXED_CLOCK + self._source()}

    def _source(self) -> str:
        if not self.tokenizer.chat_template:
            raise PriorscopeError("`chat_template` is on, but this model's tokenizer has none. Turn it off.")
        return str(self.tokenizer.get_chat_template())

    def _render(self, turns: list[dict[str, str]], **arguments: object) -> str:
        try:
            return str(self.tokenizer.apply_chat_template(turns, tokenize=False, **arguments))
        except (TemplateError, TypeError, ValueError) as error:
            raise PriorscopeError(
                f"The model's chat template fails: {error}. Check `chat_template_arguments`."
            ) from error
