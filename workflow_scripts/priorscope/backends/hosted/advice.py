"""What to change in the config when a server refuses a parameter, gives no log-probabilities, or thinks first."""

import re
from collections.abc import Mapping

from pydantic import JsonValue

GENERATE = "use `decoding: generate` (in the experiment, or as a flag or keyword), which reads the written answer"
THINKING_OFF = (
    "To turn thinking off, add to the model's `api`: `parameters: {reasoning_effort: none}` for Ollama and OpenAI, or "
    "`parameters: {chat_template_kwargs: {enable_thinking: false}}` for vLLM and llama.cpp."
)
ROOM = "`parameters: {max_tokens: 4000}`"

THINKS_BEFORE_SCORING = (
    f"the model thinks before it answers, so its first token is not a label. {THINKING_OFF} "
    f"To let it think, add {ROOM} and {GENERATE}."
)
THINKS_TOO_LONG = f"the model used up its tokens on thinking. {THINKING_OFF} To let it think, add {ROOM}, or more."
NO_LOG_PROBABILITIES = (
    "The server returned no top log-probabilities. Claude and Gemini never do, and Ollama does only with "
    f"`endpoint: chat`. Without them, {GENERATE}."
)
NO_TOKENS = (
    "`scoring: token_ids` needs vLLM's /tokenize and, for a model without a chat template, `endpoint: completions`."
)
SPECIAL_TOKEN = (
    "Take it out of the data, or use a model that can be sent it as text: a local one, or vLLM with "
    "`scoring: token_ids` and, to generate, `endpoint: completions`."
)
OPENAI_SCORES = "OpenAI's reasoning models give log-probabilities only with `parameters: {reasoning_effort: none}`."

REFUSING_WORDS = re.compile("unsupported|not supported|deprecated")


def refused_parameter(message: str, named: JsonValue, sent: Mapping[str, JsonValue]) -> str | None:
    """OpenAI has `named` it in the error's `param`. Anthropic and most gateways only quote it in the message."""
    if not REFUSING_WORDS.search(message.lower()):
        return None
    return next((name for name in sent if name == named or re.search(f"['`]{re.escape(name)}['`]", message)), None)


def for_rejection(message: str, refused: str | None, sent: Mapping[str, JsonValue]) -> str:
    """For a request that the server rejected with this message. It is empty where the message is all that is known."""
    if re.match(r"status 40[13]:", message):
        return "Check the key, and that `api.key_variable` names the variable that holds it."
    if limit := re.search(r"logprobs.*?(?:less than or equal to|max allowed:) (\d+)", message):
        return f"Set `top_logprobs: {limit[1]}` under `api`."
    if "output limit was reached" in message:
        return f"It seems that {THINKS_TOO_LONG}"
    if refused == "reasoning_effort" and sent[refused] == "none":
        return (
            "Take `reasoning_effort` out of `parameters`. If the model cannot stop thinking, it cannot be scored: "
            f"add `parameters: {{temperature: null, max_tokens: 4000}}` and {GENERATE}."
        )
    leave_out = f"To leave it out, add `parameters: {{{refused}: null}}` under `api`." if refused else ""
    if "logprobs" not in sent:
        return leave_out
    if "logprobs" in message.lower():
        return f"{OPENAI_SCORES} For a model that gives none, such as Gemini, {GENERATE}."
    return f"{leave_out} {OPENAI_SCORES}" if refused == "temperature" else leave_out
