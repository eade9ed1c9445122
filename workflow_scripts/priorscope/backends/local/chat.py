"""A model's chat template, with the prompt as the user's turn, or as several turns.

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

from priorscope.backends.requests import LINE_END, TURN, Chat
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
    chat: Chat = field(default_factory=Chat)

    def __post_init__(self) -> None:
        if self.chat.system_prompt:
            self._require_system_message()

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

    def around_messages(self, count: int = 1) -> list[str]:
        """The text before each of so many messages, and that between the last and the reply."""
        return self.up_to_reply(TURN.join([MESSAGE_MARK] * count)).split(MESSAGE_MARK)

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
        return self._render(self.chat.messages([*self.chat.turns(message), REPLY_MARK]), **self._variables())

    def _generation_prompt(self, message: str) -> str:
        messages = self.chat.messages(self.chat.turns(message))
        return self._render(messages, add_generation_prompt=True, **self._variables())

    def _require_system_message(self) -> None:
        """Gemma 2's template raises an error on one, and some others leave it out without a word."""
        variables, advice = (
            self._variables(),
            "Put its text into the dataset's `instruction`, and remove `system_prompt`.",
        )
        self._render(Chat().messages(["a"]), **variables)  # if this fails, the system message is not to blame
        try:
            is_shown = MESSAGE_MARK in self._render(Chat(MESSAGE_MARK).messages(["a"]), **variables)
        except PriorscopeError as error:
            raise PriorscopeError(
                f"The model's chat template refuses a system message ({error.__cause__}). {advice}"
            ) from error
        if not is_shown:
            raise PriorscopeError(f"The model's chat template leaves out a system message. {advice}")

    def _variables(self) -> dict[str, Scalar]:
        return {**DEFAULT_ARGUMENTS, **self.arguments, "chat_template": FIXED_CLOCK + self._source()}

    def _source(self) -> str:
        if not self.tokenizer.chat_template:
            raise PriorscopeError(
                "This model's tokenizer has no chat template. Remove `chat_template`, `system_prompt` and `chat_turns`."
            )
        return str(self.tokenizer.get_chat_template())

    def _render(self, turns: list[dict[str, str]], **arguments: object) -> str:
        try:
            return str(self.tokenizer.apply_chat_template(turns, tokenize=False, **arguments))
        except (TemplateError, TypeError, ValueError) as error:
            raise PriorscopeError(
                f"The model's chat template fails: {error}. Check `chat_template_arguments`."
            ) from error
