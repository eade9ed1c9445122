"""A model behind an OpenAI-compatible server: many requests at once, within the cap on tokens.

A chat server is sent no `stop`, which would fire inside the thinking and which Anthropic refuses; its text is cut
afterwards. It may write 16 tokens when scoring, of which the first counts: OpenAI's reasoning models refuse to write
fewer, and thinking may show only after the first. Ollama cuts a long prompt silently, so if the reported tokens look
too few, one padded request tests whether the count can still grow.
"""

import logging
import math
import re
from collections import Counter, deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from pathlib import Path

from pydantic import JsonValue

from priorscope.backends.backend import Responder
from priorscope.backends.hosted import advice, echo, special, top
from priorscope.backends.hosted.connection import TOKEN_LIMITS, Connection, RefusedError, Shared
from priorscope.backends.hosted.ledger import Ledger, ServedNames
from priorscope.backends.hosted.responses import Response
from priorscope.backends.hosted.token_ids import TokenScorer
from priorscope.backends.progress import progress_bar
from priorscope.backends.requests import AS_TEXT, CHARACTERS_PER_TOKEN, Chat, Reply, Request, cut_at_stop
from priorscope.common.errors import PriorscopeError
from priorscope.common.process import postponing_interrupts
from priorscope.common.records import Details
from priorscope.config.models import Api

log = logging.getLogger(__name__)

FRAMING_TOKENS = 64  # the most that a chat template is assumed to add to an exchange
# Only the first token is scored, but OpenAI's reasoning models refuse to write just one, and thinking may show later.
FEWEST_CHAT_TOKENS = 16
PADDING_WORDS = 32
SMALLEST_CONTEXT = 32  # a lower count of tokens is a placeholder
CONTEXT_STEP = 1024  # Ollama keeps its context's size or half of it, give or take a few tokens
CONTEXT_SLACK = 4


class HostedModel(Responder):
    flush_seconds = 0.0  # every reply has been paid for

    def __init__(self, source: str, api: Api, store_folder: Path, chat: Chat) -> None:
        self.source, self.api, self.chat = source, api, chat
        self.ledger = Ledger(store_folder)
        self.connection = Connection(source, api, self.ledger, ServedNames(store_folder), chat)
        self.token_scorer = TokenScorer(self.connection)
        self.truncation = TruncationCheck(self.connection)
        self.details: Details = {}

    def tokens(self, requests: Sequence[Request]) -> int:
        characters = sum(len(prompt) for request in requests for prompt in self._prompts(request))
        return characters // CHARACTERS_PER_TOKEN

    def is_special(self, tag: str) -> bool:
        return special.is_one_token(tag, self._count_tokens)

    def as_sent(self, request: Request) -> str:
        context = self.chat.read(request).joined()[0].replace(AS_TEXT, "")
        return "\n".join(f"[{each['role']}] {each['content']}" for each in self.chat.messages(self.chat.turns(context)))

    def answer(self, requests: Sequence[Request]) -> Generator[tuple[int, Reply], None, None]:
        """After a failure or an interrupt nothing more is sent, but the replies under way are yielded first."""
        if self.api.scoring == "none" and any(request.continuations for request in requests):
            raise PriorscopeError(f"{self.source} gives no log-probabilities, so {advice.GENERATE}.")
        for request in requests:
            if not self._can_send_tokens(request):
                for text in (request.query, request.prefix, *request.continuations):
                    special.refuse_breaks(text, self.source, advice.SPECIAL_TOKEN)
        # Requests that start alike go together, for a server that caches what they share.
        waiting = deque(sorted(range(len(requests)), key=lambda index: (requests[index].prefix, requests[index].query)))
        uses = Counter(request.prefix for request in requests)
        cached: set[str] = set()
        under_way: dict[Future[Reply], int] = {}
        failures: list[BaseException] = []
        stopping = self.connection.stopping
        stopping.clear()

        def may_send() -> bool:
            prefix = requests[waiting[0]].prefix
            is_being_cached = prefix not in cached and any(requests[i].prefix == prefix for i in under_way.values())
            if prefix and is_being_cached and self.connection.has_breakpoints:  # each would pay to write it
                return False
            reserved = sum(self._most_tokens(requests[index]) for index in (waiting[0], *under_way.values()))
            return len(under_way) < self.api.concurrency and self.ledger.total + reserved <= self.api.token_cap

        with (
            _threads(self.api.concurrency) as pool,
            postponing_interrupts(stopping),
            progress_bar(self.source, len(requests), "request") as progress,
        ):
            while True:
                while waiting and not stopping.is_set() and may_send():
                    index = waiting.popleft()
                    under_way[pool.submit(self._reply, requests[index], uses[requests[index].prefix] > 1)] = index
                if not under_way:
                    break
                for future in wait(under_way, return_when=FIRST_COMPLETED).done:
                    index = under_way.pop(future)
                    if failure := future.exception():
                        failures.append(failure)
                        stopping.set()
                    else:
                        cached.add(requests[index].prefix)
                        progress.update()
                        yield index, future.result()
        spent = self.ledger.spending
        message = "%s: %s prompt and %s completion tokens so far in this run; %s prompt tokens were cached."
        log.warning(message, self.source, spent.prompt_tokens, spent.completion_tokens, spent.cached_tokens)
        if failures:
            raise failures[0]
        if waiting:
            raise self._over_the_cap(f", with {len(waiting):,} left")

    def _over_the_cap(self, left: str = "") -> PriorscopeError:
        return PriorscopeError(
            f"{self.source}: the next request could exceed `api.token_cap` ({self.api.token_cap:,}){left}. "
            "What was answered is stored: raise the cap, or run again to go on."
        )

    def _count_tokens(self, prompt: str) -> int:
        """Return how many tokens the server says that it has read, or 0 if it does not say."""
        if self.ledger.total + self._most_tokens(Request("", prompt)) > self.api.token_cap:
            raise self._over_the_cap()
        self.connection.stopping.clear()
        with suppress(RefusedError):
            return self.connection.send(prompt, _fewest_tokens(self.api)).prompt_tokens or 0
        return 0

    def _can_send_tokens(self, request: Request) -> bool:
        """Only the chat route parts a model's thinking from its answer, and it takes no tokens."""
        return self.api.scoring == "token_ids" and (bool(request.continuations) or self.api.endpoint != "chat")

    def _prompts(self, request: Request) -> list[str]:
        """The texts that a request sends, over all its calls."""
        context, labels = request.joined()
        if labels and self.api.scoring == "echo":
            return echo.prompts_for(context, labels)
        further = sum(len(re.findall(r"\w+|[^\w\s]", label)) - 1 for label in labels)  # tokens, at the least
        return [(self.chat.system_prompt or "") + context] * (1 + max(0, further) * (self.api.scoring == "token_ids"))

    def _most_tokens(self, request: Request) -> int:
        """No token is shorter than a byte. An echo is sent again if its labels need an ending."""
        framing = FRAMING_TOKENS * request.user_turns
        beside_prompt = framing + self.connection.most_completion_tokens(
            request.max_new_tokens or _fewest_tokens(self.api)
        )
        once = sum(len(prompt.encode()) + beside_prompt for prompt in self._prompts(request))
        return 2 * once if request.continuations and self.api.scoring == "echo" else once

    def _reply(self, request: Request, shares_prefix: bool) -> Reply:
        context, labels = request.joined()
        prompt: str | Shared = context
        if shares_prefix and self.connection.has_breakpoints and 0 < len(request.prefix) < len(context):
            prompt = Shared(request.prefix, context.removeprefix(request.prefix))
        try:
            if not labels:
                as_tokens = special.BREAK in context and self._can_send_tokens(request)
                return self._generate(self.token_scorer.context(context) if as_tokens else prompt, request)
            if self.api.scoring == "top":
                return self._score_first_tokens(prompt, labels)
            if self.api.scoring == "token_ids":
                return self.token_scorer.score(request)
            return self._score_whole_labels(context, labels, request.ending)
        except RefusedError:
            if labels:
                return Reply((-math.log(len(labels)),) * len(labels), refused=True)
            return Reply(text="", finished=False, refused=True)

    def _generate(self, prompt: str | Shared | list[int], request: Request) -> Reply:
        """A chat server is sent no `stop`, which would fire inside the thinking, and which Anthropic refuses."""
        stop: JsonValue = None if self.api.endpoint == "chat" else [*request.stop] or None
        response = self._ask(prompt, max(request.max_new_tokens, _fewest_tokens(self.api)), stop=stop)
        text, finished = response.choices[0].after_thinking, response.choices[0].finish_reason != "length"
        written = text.lstrip()
        if (before_stop := cut_at_stop(written, request.stop)) is not None:
            return Reply(text=text.removesuffix(written) + before_stop)
        # Once the user has set a limit, a row that needs more is one failed answer, and does not stop the others.
        if response.has_thought and not finished and self.api.parameters.keys().isdisjoint(TOKEN_LIMITS):
            raise PriorscopeError(f"{self.source}: {advice.THINKS_TOO_LONG}")
        return Reply(text=text, finished=finished)

    def _score_first_tokens(self, prompt: str | Shared, labels: Sequence[str]) -> Reply:
        count = self.api.top_logprobs
        options = {"logprobs": True, "top_logprobs": count} if self.api.endpoint == "chat" else {"logprobs": count}
        response = self._ask(prompt, _fewest_tokens(self.api), **options)
        if response.has_thought:
            raise PriorscopeError(f"{self.source}: {advice.THINKS_BEFORE_SCORING}")
        return top.score_labels(response.choices[0].alternatives, labels)

    def _score_whole_labels(self, context: str, labels: Sequence[str], ending: str) -> Reply:
        echoes = self._echoes(context, labels)
        if echo.one_starts_another(echoes, labels):
            labels = [label + ending for label in labels]
            echoes = self._echoes(context, labels)
        return echo.score_labels(echoes, labels)

    def _ask(self, prompt: str | Shared | list[int], max_tokens: int, **options: JsonValue) -> Response:
        response = self.connection.send(prompt, max_tokens, **options)
        if response.choices[0].is_refused:
            raise RefusedError
        if not isinstance(prompt, list):
            self.truncation.require_whole("".join(prompt), response.prompt_tokens)
        return response

    def _echoes(self, context: str, labels: Sequence[str]) -> list[echo.Echo]:
        prompts = echo.prompts_for(context, labels)
        response = self.connection.send(prompts, max_tokens=1, echo=True, logprobs=1)
        if any(choice.finish_reason == "content_filter" for choice in response.choices):
            raise RefusedError
        return echo.read_echoes(response, prompts)


def _fewest_tokens(api: Api) -> int:
    return FEWEST_CHAT_TOKENS if api.endpoint == "chat" else 1


@contextmanager
def _threads(count: int) -> Iterator[ThreadPoolExecutor]:
    """Leaving does not wait for the server, so that a second Ctrl-C takes effect at once."""
    pool = ThreadPoolExecutor(count)
    try:
        yield pool
    finally:
        pool.shutdown(wait=False)


class TruncationCheck:
    """Catches a server that cuts a long prompt silently, as Ollama does. It reports the tokens that it kept."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.longest_whole = 0  # characters of the longest prompt that was shown to leave room

    def require_whole(self, prompt: str, tokens_read: int | None) -> None:
        """Only the server has the tokenizer, so a suspicious count is put to a test: a longer prompt must raise it."""
        if tokens_read is None or len(prompt) <= self.longest_whole or not _is_suspicious(prompt, tokens_read):
            return
        longer = "and " * PADDING_WORDS + prompt
        padded = self.connection.send(longer, _fewest_tokens(self.connection.api)).prompt_tokens or 0
        if padded <= tokens_read:
            raise PriorscopeError(
                f"{self.connection.source}: the server cut a prompt of {len(prompt):,} characters to "
                f"{tokens_read:,} tokens, so its reply is not used. Give the server a longer context "
                "(OLLAMA_CONTEXT_LENGTH, or `num_ctx` in a Modelfile), or use fewer `shots`."
            )
        if padded >= tokens_read + PADDING_WORDS:
            self.longest_whole = max(self.longest_whole, len(prompt))


def _is_suspicious(prompt: str, tokens_read: int) -> bool:
    if tokens_read < SMALLEST_CONTEXT:
        return False
    is_a_context_size = (tokens_read + CONTEXT_SLACK) % CONTEXT_STEP <= 2 * CONTEXT_SLACK
    return is_a_context_size or tokens_read < len(prompt.split())
