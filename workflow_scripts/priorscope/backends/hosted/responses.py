"""What an OpenAI-compatible server sends back, from either endpoint. Only the fields that are read are here."""

from typing import Self

from pydantic import Field, JsonValue, ValidationError, model_validator

from priorscope.common.records import Record

# Some servers spell a token as the tokenizer's vocabulary does, with a mark for a space or a newline.
VOCABULARY_MARKS = str.maketrans({"Ġ": " ", "▁": " ", "Ċ": "\n"})
# A server without a reasoning parser leaves the thinking in the text. The template may have written the first tag.
THINKING_START, THINKING_END = "<think>", "</think>"


class Alternative(Record):
    token: str
    logprob: float | None = None


class Position(Record):
    top_logprobs: list[Alternative] | None = None


class LogProbabilities(Record):
    """The chat endpoint fills `content`. The completions endpoint fills the others, except on llama.cpp."""

    content: list[Position] | None = None
    tokens: list[str] | None = None
    token_logprobs: list[float | None] | None = None
    top_logprobs: list[dict[str, float | None] | None] | None = None


class Message(Record):
    content: str | None = None
    refusal: str | None = None
    reasoning: JsonValue = None  # Ollama, vLLM and OpenRouter
    reasoning_content: JsonValue = None  # llama.cpp, DeepSeek and older vLLM


class Choice(Record):
    index: int = 0
    finish_reason: str | None = None
    text: str | None = None
    message: Message | None = None
    logprobs: LogProbabilities | None = None

    @model_validator(mode="after")
    def _is_an_answer(self) -> Self:
        """Anything else must be asked for again, and not stored as a refusal."""
        is_empty = self.finish_reason is None and self.written is None and self.logprobs is None
        if is_empty or self.finish_reason in ("error", "abort"):
            raise ValueError("the server did not finish this choice")
        return self

    @property
    def written(self) -> str | None:
        return self.message.content if self.message else self.text

    @property
    def after_thinking(self) -> str:
        """The text without any thinking in it."""
        text = (self.written or "").rpartition(THINKING_END)[2]
        return "" if text.lstrip().startswith(THINKING_START) else text

    @property
    def shows_thinking(self) -> bool:
        is_apart = self.message and (self.message.reasoning or self.message.reasoning_content)
        return bool(is_apart) or self.after_thinking != (self.written or "")

    @property
    def is_refused(self) -> bool:
        if self.finish_reason == "content_filter" or (self.message and self.message.refusal):
            return True
        # A model that spends all its tokens on thinking writes nothing either, but it has not refused.
        return self.written is None and self.finish_reason != "length" and not self.alternatives

    @property
    def alternatives(self) -> list[Alternative]:
        """The likeliest first tokens."""
        if self.logprobs and self.logprobs.content:
            return self.logprobs.content[0].top_logprobs or []
        if self.logprobs and self.logprobs.top_logprobs:
            first = self.logprobs.top_logprobs[0] or {}
            return [Alternative(token=token, logprob=value) for token, value in first.items()]
        return []


class CompletionDetails(Record):
    reasoning_tokens: int | None = None


class PromptDetails(Record):
    cached_tokens: int | None = None


class Usage(Record):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    prompt_tokens_details: PromptDetails | None = None
    completion_tokens_details: CompletionDetails | None = None


class Response(Record):
    choices: list[Choice] = Field(min_length=1)
    usage: Usage | None = None
    model: str | None = None
    system_fingerprint: str | None = None

    @property
    def cached_tokens(self) -> int:
        details = self.usage and self.usage.prompt_tokens_details
        return (details and details.cached_tokens) or 0

    @property
    def prompt_tokens(self) -> int | None:
        return self.usage.prompt_tokens if self.usage else None

    @property
    def completion_tokens(self) -> int | None:
        """With the thinking, which Gemini counts only in the total."""
        if self.usage and self.usage.total_tokens and self.usage.prompt_tokens:
            return max(self.usage.completion_tokens or 0, self.usage.total_tokens - self.usage.prompt_tokens)
        return self.usage.completion_tokens if self.usage else None

    @property
    def has_thought(self) -> bool:
        """Some servers hide the thinking. They count its tokens, or a chat reply reaches the limit with no text."""
        choice, details = self.choices[0], self.usage and self.usage.completion_tokens_details
        is_spent = choice.message and not choice.written and choice.finish_reason == "length" and self.completion_tokens
        return bool(choice.shows_thinking or is_spent or (details and details.reasoning_tokens))


class Tokenised(Record):
    tokens: list[int]


class ListedModel(Record):
    id: str
    root: str | None = None


class ModelList(Record):
    data: list[ListedModel] = Field(default_factory=list)


class Cause(Record):
    code: JsonValue = None
    type: JsonValue = None
    param: JsonValue = None


class Failure(Cause):
    """The body of an error. Most servers put the cause under `error`."""

    error: Cause | None = None

    @classmethod
    def cause_in(cls, body: str) -> Cause:
        try:
            failure = cls.model_validate_json(body)
        except ValidationError:
            return Cause()
        return failure.error or failure


def token_text(token: str) -> str:
    return token.translate(VOCABULARY_MARKS)
