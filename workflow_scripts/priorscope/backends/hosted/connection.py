"""One call to an OpenAI-compatible server: its parameters, its retries, its cost and the ways in which it fails."""

import asyncio
import logging
import os
import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import cache, cached_property
from threading import Event, Thread
from typing import Any, NamedTuple, TypeVar

import httpx2
import tenacity
from pydantic import JsonValue, ValidationError

from priorscope.backends.hosted import advice
from priorscope.backends.hosted.ledger import Ledger, ServedNames, Spending
from priorscope.backends.hosted.responses import Failure, ModelList, Response, Tokenised
from priorscope.backends.requests import Chat
from priorscope.common.errors import PriorscopeError, shortened
from priorscope.common.records import Record
from priorscope.config.models import OPENAI_URL, Api

log = logging.getLogger(__name__)

BACK_OFF = tenacity.wait_exponential(0.5, max=8) + tenacity.wait_random(0, 0.1)
LONGEST_WAIT = 600  # seconds; a server that asks for more ends the job
ANNOUNCED_WAIT = 10
PASSING_STATUSES = (408, 409, 429)  # and all from 500
REFUSAL_CODES = ("content_filter", "content_policy_violation", "invalid_prompt")
TOKEN_LIMITS = ("max_tokens", "max_completion_tokens")
OPENAI_HOSTS = r"https://([\w-]+\.)?api\.openai\.com(/|$)"
CACHE_OPTIONS = "prompt_cache_options"

Parameters = dict[str, JsonValue]
Answer = TypeVar("Answer", bound=Record)


class RefusedError(Exception):
    """The server will not answer this one prompt."""


class PassingError(Exception):
    """A failure that may not happen again. `wait` is what the server asks for, in seconds."""

    def __init__(self, words: str, wait: float | None = None) -> None:
        super().__init__(words)
        self.wait = wait


class RejectedError(Exception):
    """The server will not take this request as it is."""

    def __init__(self, response: httpx2.Response, param: JsonValue) -> None:
        super().__init__(f"status {response.status_code}: {response.text}")
        self.param = param


class Shared(NamedTuple):
    """A chat's prompt whose prefix other requests have too, and the server is asked to cache."""

    prefix: str
    rest: str


Prompt = str | Shared | list[str] | list[int]


class Connection:
    def __init__(self, source: str, api: Api, ledger: Ledger, names: ServedNames, chat: Chat) -> None:
        self.source, self.api, self.ledger, self.names, self.chat = source, api, ledger, names, chat
        self.stopping = Event()  # once it is set, no retry is waited for
        self._key = _key(api)
        headers = {"Authorization": f"Bearer {self._key or 'none'}"} | _openai_headers(api)
        limits = httpx2.Limits(max_connections=None, max_keepalive_connections=None)
        self._client = httpx2.AsyncClient(headers=headers, timeout=None, limits=limits, follow_redirects=True)
        self._loop = _event_loop(os.getpid())
        self._unsupported: set[str] = set()

    @property
    def has_breakpoints(self) -> bool:
        """From GPT-5.6, a prompt is cached only up to a mark, and the default one is at its end, where it is no use."""
        version = re.match(r"(?:\w+/)?gpt-(\d)(?:\.(\d+))?(?!\d)", self.source)
        is_recent = version and (int(version[1]), int(version[2] or 0)) >= (5, 6)
        is_wanted = self.api.parameters.get(CACHE_OPTIONS, is_recent)
        return bool(is_wanted) and self.api.endpoint == "chat" and CACHE_OPTIONS not in self._unsupported

    def most_completion_tokens(self, wanted: int) -> int:
        limits = [self.api.parameters.get(name) for name in TOKEN_LIMITS]
        return max([wanted, *(limit for limit in limits if isinstance(limit, int))])

    def send(self, prompt: Prompt, max_tokens: int, **options: JsonValue) -> Response:
        options = {"max_tokens": max_tokens, "temperature": 0, **options}
        response = self._retrying(lambda: self._complete(prompt, options))
        # A server that reports no usage is charged the most that it could have used.
        read, written = response.prompt_tokens, response.completion_tokens
        written = self.most_completion_tokens(max_tokens) if written is None else written
        if read is None:
            parts = [self.chat.system_prompt or "", *([prompt] if isinstance(prompt, str) else prompt)]
            read = sum(len(part.encode()) if isinstance(part, str) else 1 for part in parts)
        self.ledger.charge(
            Spending(prompt_tokens=read, cached_tokens=response.cached_tokens, completion_tokens=written)
        )
        is_vllm = (response.system_fingerprint or "").startswith("vllm")
        if name := (is_vllm and self._weights_served) or response.model:
            self.names.require(self.source, name)
        return response

    def tokenise(self, **body: JsonValue) -> list[int]:
        """With vLLM's own route, which lies beside /v1."""
        url = self._url("tokenize").replace("/v1/tokenize", "/tokenize")
        try:
            return self._retrying(lambda: self._call(Tokenised, url, {"model": self.source, **body})).tokens
        except RejectedError as error:
            raise self._failure(str(error), advice.NO_TOKENS) from None

    @cached_property
    def _weights_served(self) -> str | None:
        """vLLM answers to any name that it was given, but lists the id or folder behind it."""
        with suppress(RejectedError):
            listed = self._retrying(lambda: self._call(ModelList, self._url("models"))).data
            return next((model.root for model in listed if model.id == self.source), None)
        return None

    def _retrying(self, attempt: Callable[[], Answer]) -> Answer:
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(PassingError),
            stop=tenacity.stop_after_attempt(self.api.retries + 1) | tenacity.stop_when_event_set(self.stopping),
            wait=self._wait,
            sleep=self._sleep,
            reraise=True,
        )
        try:
            return retrying(attempt)
        except PassingError as error:
            raise self._failure(str(error)) from None

    def _complete(self, prompt: Prompt, options: Parameters) -> Response:
        is_chat = self.api.endpoint == "chat" and not isinstance(prompt, list)
        is_marked = is_chat and self.has_breakpoints
        parameters = self._parameters(options | {CACHE_OPTIONS: {"mode": "explicit"} if is_marked else None})
        asked = {"messages": _messages(self.chat, prompt, is_marked)} if is_chat else {"prompt": prompt}
        url = self._url("chat/completions" if is_chat else "completions")
        try:
            return self._call(Response, url, {"model": self.source, **parameters, **asked})
        except RejectedError as error:
            refused = advice.refused_parameter(str(error), error.param, parameters)
            if is_marked and "prompt_cache" in str(error):
                refused = CACHE_OPTIONS
            if refused == "max_tokens" or (refused in ("stop", CACHE_OPTIONS) and refused not in self.api.parameters):
                self._unsupported.add(refused)  # the reply means the same without it
                return self._complete(prompt, options)
            raise self._failure(str(error), advice.for_rejection(str(error), refused, parameters)) from None

    def _parameters(self, options: Parameters) -> Parameters:
        """Ours, as this server takes them, and then the user's, where None leaves one out."""
        parameters = {name: value for name, value in options.items() if name != "stop" or name not in self._unsupported}
        parameters |= self.api.parameters
        if "max_tokens" in self._unsupported or parameters.get("max_completion_tokens"):
            parameters.setdefault("max_completion_tokens", parameters.pop("max_tokens"))
        if "logprob_token_ids" in options:  # one token is read, whatever room the user gives to generation
            parameters["max_tokens"] = 1
        return {name: value for name, value in parameters.items() if value is not None}

    def _url(self, route: str) -> str:
        return f"{self.api.base_url.rstrip('/')}/{route}"

    def _call(self, kind: type[Answer], url: str, body: Mapping[str, object] | None = None) -> Answer:
        # The client's own time-outs start again with every byte, so only cancelling bounds the whole call.
        call = asyncio.wait_for(self._client.request("POST" if body else "GET", url, json=body), self.api.timeout)
        try:
            response = asyncio.run_coroutine_threadsafe(call, self._loop).result()
        except TimeoutError:
            raise PassingError(f"it timed out, with no whole reply in {self.api.timeout:g} s (`api.timeout`)") from None
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise PassingError(f"Connection error. {error}") from None
        if not response.is_success:
            cause = Failure.cause_in(response.text)
            rejected = RejectedError(response, cause.param)
            if "insufficient_quota" in (cause.code, cause.type):
                raise self._failure(str(rejected), "The account has no credit left. Add some, and run again.")
            if response.status_code in PASSING_STATUSES or response.status_code >= 500:
                raise PassingError(str(rejected), _retry_after(response.headers))
            raise RefusedError if cause.code in REFUSAL_CODES else rejected
        try:
            return kind.model_validate_json(response.text)
        except ValidationError:
            words = f"it did not answer as an OpenAI-compatible server does, but with: {response.text}"
            raise PassingError(words) from None

    def _wait(self, state: tenacity.RetryCallState) -> float:
        error = state.outcome.exception() if state.outcome else None
        if not isinstance(error, PassingError) or error.wait is None:
            return BACK_OFF(state)
        if error.wait > LONGEST_WAIT or state.attempt_number > self.api.retries:
            raise self._failure(str(error), f"It asks to wait {error.wait:,.0f} s (Retry-After). Run again after that.")
        if error.wait >= ANNOUNCED_WAIT:
            log.warning("%s: waiting %.0f s, as the server asks: %s", self.source, error.wait, self._safe(str(error)))
        return error.wait

    def _sleep(self, seconds: float) -> None:
        if self.stopping.wait(seconds):
            raise PassingError("stopped before a retry")

    def _failure(self, words: str, remedy: str = "") -> PriorscopeError:
        remedy = remedy or "Running again goes on from there."
        return PriorscopeError(
            f"{self.source} at {self.api.base_url} failed: {self._safe(words)}\nWhat was answered is stored. {remedy}"
        )

    def _safe(self, words: str) -> str:
        """The server's words, short and without the key."""
        return shortened(" ".join((words.replace(self._key, "[key]") if self._key else words).split()), 500)


@cache
def _event_loop(process: int) -> asyncio.AbstractEventLoop:
    """One for each process, in a thread of its own, since a notebook's thread already runs one."""
    loop = asyncio.new_event_loop()
    Thread(target=loop.run_forever, daemon=True).start()
    return loop


def _messages(chat: Chat, prompt: Prompt, is_marked: bool) -> list[dict[str, Any]]:
    """Return a chat's messages. The mark for the server's cache ends the last shared text of the user's."""
    messages: list[dict[str, Any]] = chat.messages(chat.turns("".join(map(str, prompt))))
    if is_marked and isinstance(prompt, Shared):
        *earlier, shared = chat.turns(prompt.prefix)
        message, shared = (messages[-3], earlier[-2]) if earlier else (messages[-1], shared)
        marked = {"type": "text", "text": shared, "prompt_cache_breakpoint": {"mode": "explicit"}}
        rest = message["content"].removeprefix(shared)
        message["content"] = [marked, {"type": "text", "text": rest}] if rest else [marked]
    return messages


def _openai_headers(api: Api) -> dict[str, str]:
    """Those that OpenAI's own client takes from the environment. They may hold a key, so no other server gets them."""
    if not re.match(OPENAI_HOSTS, api.base_url):
        return {}
    lines = (line.partition(":") for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines())
    headers = {"OpenAI-Organization": os.environ.get("OPENAI_ORG_ID", "")}
    headers |= {"OpenAI-Project": os.environ.get("OPENAI_PROJECT_ID", "")}
    headers |= {name.strip().title(): value.strip() for name, _, value in lines}
    return {name: value for name, value in headers.items() if value}


def _retry_after(headers: Mapping[str, str]) -> float | None:
    """The header holds seconds or a date."""
    value = headers.get("retry-after", "")
    with suppress(ValueError):
        return max(0.0, float(value))
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    return None


def _key(api: Api) -> str:
    """OpenAI's key goes to OpenAI alone, unless `key_variable` names it."""
    variable = api.key_variable or ("OPENAI_API_KEY" if api.base_url == OPENAI_URL else None)
    if variable and not os.environ.get(variable):
        raise PriorscopeError(f"Put the key for {api.base_url} in the environment variable {variable}.")
    return os.environ[variable].strip() if variable else ""
