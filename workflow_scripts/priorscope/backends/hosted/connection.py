"""One call to an OpenAI-compatible server: its parameters, its retries, its cost and the ways in which it fails."""

import logging
import os
import time
import uuid
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from pathlib import Path
from threading import Event, Lock

import openai
import tenacity
from pydantic import JsonValue, ValidationError

from priorscope.backends.hosted import advice
from priorscope.backends.hosted.responses import Response
from priorscope.backends.store.files import writing_to
from priorscope.common.errors import DamagedFileError, PriorscopeError, shortened
from priorscope.common.process import RUN_ID
from priorscope.common.records import Record
from priorscope.config.models import OPENAI_URL, Api

log = logging.getLogger(__name__)

BACK_OFF = tenacity.wait_exponential(0.5, max=8) + tenacity.wait_random(0, 0.1)
LONGEST_WAIT = 600  # seconds; a server that asks for more ends the job
ANNOUNCED_WAIT = 10
PASSING_STATUSES = (408, 409, 429)  # and all from 500
REFUSAL_CODES = ("content_filter", "content_policy_violation", "invalid_prompt")
TOKEN_LIMITS = ("max_tokens", "max_completion_tokens")

Parameters = dict[str, JsonValue]


class RefusedError(Exception):
    """The server will not answer this one prompt."""


class PassingError(Exception):
    """A failure that may not happen again. `wait` is what the server asks for, in seconds."""

    def __init__(self, words: str, wait: float | None = None) -> None:
        super().__init__(words)
        self.wait = wait


class Spending(Record):
    prompt_tokens: int = 0
    completion_tokens: int = 0


class Ledger:
    """The jobs of one run share a file, so that the cap holds across experiments."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / f"{os.environ.get(RUN_ID) or uuid.uuid4().hex}.json"
        self._lock = Lock()
        try:
            self.spending = Spending.read(self.path)
        except (FileNotFoundError, DamagedFileError):
            self.spending = Spending()

    @property
    def total(self) -> int:
        return self.spending.prompt_tokens + self.spending.completion_tokens

    def charge(self, prompt_tokens: int, completion_tokens: int) -> None:
        with self._lock, writing_to(self.path.parent):
            self.spending = Spending(
                prompt_tokens=self.spending.prompt_tokens + prompt_tokens,
                completion_tokens=self.spending.completion_tokens + completion_tokens,
            )
            self.spending.write(self.path)


class Connection:
    def __init__(self, source: str, api: Api, ledger: Ledger) -> None:
        self.source, self.api, self.ledger = source, api, ledger
        self.stopping = Event()  # once it is set, no retry is waited for
        self._key = _key(api)
        # The client's own retries would miss a broken body, and cannot be cut short.
        self._client = openai.OpenAI(
            base_url=api.base_url, api_key=self._key or "none", max_retries=0, timeout=api.timeout
        )
        self._unsupported: set[str] = set()

    def most_completion_tokens(self, wanted: int) -> int:
        limits = [self.api.parameters.get(name) for name in TOKEN_LIMITS]
        return max([wanted, *(limit for limit in limits if isinstance(limit, int))])

    def send(self, prompt: str | list[str], max_tokens: int, **options: JsonValue) -> Response:
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(PassingError),
            stop=tenacity.stop_after_attempt(self.api.retries + 1) | tenacity.stop_when_event_set(self.stopping),
            wait=self._wait,
            sleep=self._sleep,
            reraise=True,
        )
        try:
            response = retrying(self._attempt, prompt, {"max_tokens": max_tokens, "temperature": 0, **options})
        except PassingError as error:
            raise self._failure(str(error)) from None
        # A server that reports no usage is charged the most that it could have used.
        reported = (response.prompt_tokens, response.completion_tokens)
        bounds = (len("".join(prompt).encode()), self.most_completion_tokens(max_tokens))
        self.ledger.charge(*(bound if count is None else count for count, bound in zip(reported, bounds, strict=True)))
        return response

    def _attempt(self, prompt: str | list[str], options: Parameters) -> Response:
        parameters = self._parameters(options)
        try:
            body = self._post(prompt, parameters)
        except openai.APIStatusError as error:
            words = f"status {error.status_code}: {error.response.text}"
            if error.status_code in PASSING_STATUSES or error.status_code >= 500:
                raise PassingError(words, _retry_after(error.response.headers)) from None
            if error.code in REFUSAL_CODES:
                raise RefusedError from None
            refused = advice.refused_parameter(error.response.text, error.param, parameters)
            if refused == "max_tokens" or (refused == "stop" and refused not in self.api.parameters):
                self._unsupported.add(refused)  # the reply means the same without it
                return self._attempt(prompt, options)
            raise self._failure(words, advice.for_rejection(error.response.text, refused, parameters)) from None
        except openai.OpenAIError as error:
            raise PassingError(f"{error} {error.__cause__ or ''}") from None
        try:
            return Response.model_validate_json(body)
        except ValidationError:
            raise PassingError(f"it did not answer as an OpenAI-compatible server does, but with: {body}") from None

    def _parameters(self, options: Parameters) -> Parameters:
        """Ours, as this server takes them, and then the user's, where None leaves one out."""
        parameters = {name: value for name, value in options.items() if name != "stop" or name not in self._unsupported}
        parameters |= self.api.parameters
        if "max_tokens" in self._unsupported or parameters.get("max_completion_tokens"):
            parameters.setdefault("max_completion_tokens", parameters.pop("max_tokens"))
        return {name: value for name, value in parameters.items() if value is not None}

    def _post(self, prompt: str | list[str], parameters: Parameters) -> str:
        body = {"model": self.source, **parameters}
        if self.api.endpoint == "chat":
            messages = [{"role": "user", "content": prompt}]
            return self._client.post("/chat/completions", body={**body, "messages": messages}, cast_to=str)
        return self._client.post("/completions", body={**body, "prompt": prompt}, cast_to=str)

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
