"""Mocks of today's chat servers. Each is a function of the request's body, and names the sources of its behaviour.

Behind each is the same model, which knows a review's sentiment. It writes a word, a space or a line break per token.
"""

import json
import re
from contextlib import contextmanager

from support.hosted import reply
from support.server import serving

THOUGHT = "Okay, is this good or bad?\n" + "Let me weigh it again.\n" * 30


def knows(prompt):
    return "good" if "good" in prompt.rpartition("Input:")[2] else "bad"


@contextmanager
def running(service, answer=knows):
    """Yields a model's config, and the list of the bodies that the server has been sent."""
    seen = []

    def respond(request, body):
        seen.append(json.loads(body))
        return service(seen[-1], answer(seen[-1]["messages"][-1]["content"]))

    with serving(respond) as url:
        yield {"source": "mock", "api": {"base_url": url}}, seen


def generate(text, limit, stop):
    """The tokens, and why they end. As on these servers, a stop string also counts inside the thinking."""
    tokens = re.findall(r"</?think>|\w+|\n+|.", text)
    kept = tokens[:limit]
    for count in range(len(kept)):
        if any(string in "".join(kept[: count + 1]) for string in stop or ()):
            return kept[:count], "stop"
    return kept, "length" if len(kept) < len(tokens) else "stop"


def split(tokens, thinks):
    thought, _, content = "".join(tokens).removeprefix("<think>").partition("</think>")
    return (thought, content) if thinks else ("", thought)


def completion(message, tokens, finish_reason, top=0, **usage):
    """The first token has nearly all the probability, and `bad` a little more of the rest than `good`."""
    listed = {"bad": -19.0, "good": -23.0} | dict.fromkeys(tokens[:1], 0.0)
    first = {"top_logprobs": [{"token": token, "logprob": value} for token, value in listed.items()]}
    choice = {"message": message, "finish_reason": finish_reason, "logprobs": {"content": [first]} if top else None}
    return reply({"choices": [choice], "usage": {"prompt_tokens": 10, "completion_tokens": len(tokens)} | usage})


def rejection(message, param=None):
    return reply({"error": {"message": message, "type": "invalid_request_error", "param": param}}, 400)


def ollama(body, answer):
    """From openai/openai.go and ollama/ollama#14820. It knows no `max_completion_tokens`."""
    thinks = body.get("reasoning_effort") != "none"
    tokens, reason = generate(f"{THOUGHT}</think>" * thinks + answer, body.get("max_tokens"), body.get("stop"))
    thought, content = split(tokens, thinks)
    return completion({"content": content, "reasoning": thought}, tokens, reason, body.get("top_logprobs"))


def vllm(body, answer, has_parser=True):
    """With Qwen 3, from its deployment guide and vllm-project/vllm#52393."""
    thinks = body.get("chat_template_kwargs", {}).get("enable_thinking", True)
    limit = body.get("max_completion_tokens") or body.get("max_tokens")
    tokens, reason = generate(f"<think>\n{THOUGHT}</think>\n\n" * thinks + answer, limit, body.get("stop"))
    thought, content = split(tokens, thinks) if has_parser else (None, "".join(tokens))
    message = {"content": content or None, "reasoning": thought or None}
    return completion(message, tokens, reason, body.get("top_logprobs"))


def vllm_without_parser(body, answer):
    return vllm(body, answer, has_parser=False)


def openai(body, answer, efforts=("none", "medium")):
    """A GPT-5 model that reasons by default. The messages are those that users quote, as in spiceai/spiceai#7126."""
    effort = body.get("reasoning_effort", "medium")
    thinks = effort != "none"
    if effort not in efforts:
        message = f"Unsupported value: 'reasoning_effort' does not support '{effort}' with this model."
        return rejection(message, "reasoning_effort")
    for name in ("max_tokens", "stop", *(("temperature", "logprobs") if thinks else ())):
        if name in body:
            return rejection(f"Unsupported parameter: '{name}' is not supported with this model.", name)
    if body.get("top_logprobs", 0) > 5:
        return rejection("Invalid value for 'top_logprobs': must be less than or equal to 5.", "top_logprobs")
    tokens, reason = generate(f"{THOUGHT}</think>" * thinks + answer, body["max_completion_tokens"], None)
    thought, content = split(tokens, thinks)
    if not content or body["max_completion_tokens"] == 1:
        return rejection("Could not finish the message because max_tokens or model output limit was reached.")
    details = {"reasoning_tokens": len(thought.split())}
    return completion({"content": content}, tokens, reason, body.get("top_logprobs"), completion_tokens_details=details)


def openai_always_thinking(body, answer):
    return openai(body, answer, efforts=("minimal", "medium"))


def anthropic(body, answer):
    """From its page on OpenAI compatibility, by which `logprobs` is ignored, and github/app#2574."""
    if "temperature" in body:
        return rejection("`temperature` is deprecated for this model.")
    if not all(string.strip() for string in body.get("stop", ())):
        return rejection("stop_sequences: each stop sequence must contain non-whitespace")
    tokens, reason = generate(answer, body.get("max_completion_tokens") or body["max_tokens"], body.get("stop"))
    return completion({"content": "".join(tokens)}, tokens, reason)


def gemini(body, answer):
    """It rejects `logprobs` as an unknown field, in a list of errors, and hides its thinking."""
    if "logprobs" in body:
        message = 'Invalid JSON payload received. Unknown name "logprobs": Cannot find field.'
        return reply([{"error": {"code": 400, "message": message, "status": "INVALID_ARGUMENT"}}], 400)
    tokens, reason = generate(f"{THOUGHT}</think>{answer}", body["max_tokens"], None)
    content = split(tokens, thinks=True)[1]
    message = {"content": content} if content else {}
    return completion(message, tokens, reason, completion_tokens=len(content.split()), total_tokens=10 + len(tokens))
