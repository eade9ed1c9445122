"""Answer requests from the store, and load the model only for those that are missing."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from priorscope.backends.backend import Overflow, Pin, Responder
from priorscope.backends.choice import backend_for, require_scorable
from priorscope.backends.hosted import special
from priorscope.backends.hosted.backend import stored_as
from priorscope.backends.hosted.ledger import spent_on
from priorscope.backends.local.backend import is_variant
from priorscope.backends.local.machine import may_use_gpu, taking_turns
from priorscope.backends.local.pinning import is_at_hand
from priorscope.backends.requests import STATE_DEPTHS, Chat, Gaps, Reply, Request, States
from priorscope.backends.store.replies import OverflowStore, StateStore, Store
from priorscope.common.errors import PriorscopeError
from priorscope.common.files import digest
from priorscope.common.records import Details
from priorscope.config.models import BY_MACHINE, ModelSetup

log = logging.getLogger(__name__)

LONG_PREFIX_CHARACTERS = 20_000
MOST_FRESH_KEYS = 20_000  # enough for the labelled rows, which `predict` reads twice
MOST_PENDING_BYTES = 1 << 24  # of states that wait to be stored


@dataclass
class Service:
    model: ModelSetup
    pin: Pin
    cache_dir: str
    computed: int = 0
    reused: int = 0
    fresh: set[bytes] = field(default_factory=set)  # the first keys that it computed: reading them back is no reuse
    gaps: Gaps = field(default_factory=Gaps)
    loading_seconds: float = 0
    computing_seconds: float = 0
    _special: dict[str, bool] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, model: ModelSetup, cache_dir: str, earlier: Pin | None = None) -> Self:
        """For the model as it is now, outside the workflow, which keeps its pins in files."""
        return cls(model, backend_for(model).pin(model, earlier), cache_dir)

    def __reduce__(self) -> tuple[object, ...]:
        """It is pickled without its weights."""
        return type(self), (self.model, self.pin, self.cache_dir)

    @cached_property
    def identity(self) -> Details:
        if self._remembered and not self._is_at_hand:
            return self._remembered
        identity = backend_for(self.model).identity(self._resolved, self.pin)
        if self.model.api:
            stores = [store for store in Store.all_in(self.cache_dir) if store.files()]
            return stored_as(identity, self.model.api, [s.description.identity for s in stores if s.description])
        return identity

    @property
    def depends_on_machine(self) -> bool:
        """Whether the machine that scores, or a look at this one's GPU, has yet to decide the precision."""
        model = self._resolved
        return bool(self.pin.weights) and (model.dtype == "fast" or (model.dtype == "auto" and may_use_gpu(model)))

    @cached_property
    def _is_at_hand(self) -> bool:
        return all(is_at_hand(pinned) for pinned in (self.pin.weights, self.pin.tokenizer) if pinned)

    @cached_property
    def _remembered(self) -> Details | None:
        """The identity that the model was scored under, if this machine might come to another or to none."""
        dtype, found = self.model.dtype, []
        for store in Store.all_in(self.cache_dir) if self.pin.weights else ():
            if store.description and is_variant(identity := store.description.identity, self.model, self.pin):
                is_meant = identity["dtype"] == dtype or store.has_mark(dtype)
                if is_meant or (dtype in BY_MACHINE and not self._is_at_hand):  # released stores have no marks
                    found.append(((is_meant, identity["version"]), store, identity))
        if len(found) > 1:
            found.sort(key=lambda each: (each[0], each[1].count()))
        return found[-1][2] if found else None

    @cached_property
    def _resolved(self) -> ModelSetup:
        if self.model.dtype in BY_MACHINE and self._remembered:
            return self.model.model_copy(update={"dtype": self._remembered["dtype"]})
        return self.model

    def remember_precision(self) -> None:
        if self.pin.weights and self.model.dtype in BY_MACHINE:
            with suppress(PriorscopeError):  # a store that is read-only can still be read
                self.store.mark(self.model.dtype)

    @cached_property
    def store(self) -> Store:
        return Store.of(self.cache_dir, self.identity, self.model.source)

    @cached_property
    def state_store(self) -> StateStore:
        if not backend_for(self.model).gives_states:
            raise PriorscopeError(
                f"{self.model.source} runs on a server, which gives no hidden states. "
                "Use a local model, or a method that needs only the labels' probabilities."
            )
        return StateStore.of(self.cache_dir, self.identity, self.model.source)

    @cached_property
    def overflow_store(self) -> OverflowStore:
        return OverflowStore.of(self.cache_dir, self.identity, self.model.source)

    @property
    def stores(self) -> tuple[Store, StateStore, OverflowStore]:
        return self.store, StateStore.of(self.cache_dir, self.identity, self.model.source), self.overflow_store

    @cached_property
    def responder(self) -> Responder:
        backend, folder = backend_for(self.model), self.store.folder
        responder = backend.open(self._resolved, self.pin, folder)
        if not self._is_at_hand and backend.identity(self._resolved, self.pin) != self.identity:  # it is, by now
            raise PriorscopeError(f"The stored replies of {self.model.source} are out of date. Run again.")
        return responder

    def note_other_precision(self) -> None:
        if self._resolved is not self.model:
            here = backend_for(self.model).identity(self.model, self.pin)["dtype"]
            if here != self._resolved.dtype:
                message = "%s runs in %s, as for its stored replies. `dtype: %s` suits this machine, but starts anew."
                log.warning(message, self.model.source, self._resolved.dtype, here)

    def provenance(self) -> Details:
        """Which model this is, and how its latest replies were computed or what all of them have cost."""
        details = spent_on(self.store.folder) if self.model.api else self.store.details()
        return {"source": self.model.full_source, **self.identity, **details}

    def too_long(self, requests: Sequence[Request]) -> dict[int, Overflow]:
        """(length, limit) by index."""
        # Tokenising a long prefix once for each query would take minutes. If it is too long with the shortest
        # query, it is with all, and they are reported with that length.
        shortest: dict[str, Request] = {}
        for request in sorted(requests, key=lambda request: len(request.query)):
            if len(request.prefix) > LONG_PREFIX_CHARACTERS:
                shortest.setdefault(request.prefix, request)
        too_long = self.responder.too_long
        hopeless = {prefix: sizes for prefix, request in shortest.items() for sizes in too_long([request]).values()}
        others = [index for index, request in enumerate(requests) if request.prefix not in hopeless]
        over = {others[place]: sizes for place, sizes in too_long([requests[index] for index in others]).items()}
        return over | {index: hopeless[each.prefix] for index, each in enumerate(requests) if each.prefix in hopeless}

    def as_read(self, request: Request) -> Request:
        """Return the request as this model reads it, which is how it is stored."""
        if not self.model.api:
            return request.for_model(self._chat, self._is_special)
        request = special.with_breaks(self._chat.read(request) if self._chat else request, self._is_special)
        return request.for_model(self._chat, lambda tag: False)  # a server finds the template's tags by itself

    @cached_property
    def _chat(self) -> Chat | None:
        return Chat(**self.model.chat_keys) if self.model.is_chat else None

    def _is_special(self, tag: str) -> bool:
        """The store has a mark for each special token that it was asked with, for a machine without the tokenizer."""
        if tag not in self._special:
            self._special[tag] = self.store.has_mark(_mark_of(tag))
            if self.pin.weights and not self._special[tag]:
                with suppress(PriorscopeError):
                    self._special[tag] = self.responder.is_special(tag)
        return self._special[tag]

    def find_special_tokens(self, requests: Sequence[Request]) -> None:
        """Ask a server about each new tag in the data, and mark its answer in the store.

        If all replies are stored, the server may be gone. It is then asked only about tags like `<|im_end|>`.
        """
        tags = sorted(special.tags_in_data(requests)) if self.model.api else []
        new = [tag for tag in tags if not self._is_special(tag) and not self.store.has_mark(_mark_of(tag, False))]
        if not new:
            return
        must_send = bool(self.prepare(requests).missing())
        try:
            for tag in new if must_send else filter(special.is_unmistakable, new):
                self.store.try_writing()
                self._special[tag] = self.responder.is_special(tag)
                self.store.mark(_mark_of(tag, self._special[tag]))
        except PriorscopeError as error:
            if must_send:
                raise
            log.warning("The stored replies may have read %s in the data as a special token. %s", tag, error)

    def prepare(self, requests: Sequence[Request]) -> "Batch":
        require_scorable(self.model, requests)
        requests = [self.as_read(request) for request in requests]
        keys = [request.key() for request in requests]
        wanted = {request.states_key() for request in requests if request.wants_states}
        with_states = self.state_store.holds(wanted) if wanted else set()
        return Batch(self, requests, keys, self.store.lookup(set(keys)), with_states)

    def answer(self, requests: Sequence[Request]) -> list[Reply]:
        self.find_special_tokens(requests)
        batch = self.prepare(requests)
        batch.complete()
        self.gaps.count(batch.replies)
        return [batch.replies[key] for key in batch.keys]

    def states(self, requests: Sequence[Request]) -> States:
        """(requests, 2, 5, hidden size). Those that are missing are computed and stored."""
        return self.answer_with_states(requests, keep=True)[1]

    def answer_with_states(self, requests: Sequence[Request], keep: bool) -> tuple[list[Reply], States]:
        """Replies and (requests, 2, 5, hidden size) states. New states are stored only with `keep`."""
        requests = [replace(self.as_read(request), wants_states=True) for request in requests]
        table = StateTable([request.states_key() for request in requests])
        for key, states in self.state_store.read(table.rows):
            table.put(key, states)
        keys = [request.key() for request in requests]
        batch = Batch(self, requests, keys, self.store.lookup(set(keys)), set(table.filled))
        batch.complete(keep_states=keep, on_states=table.put)
        return [batch.replies[key] for key in keys], table.array


def _mark_of(tag: str, is_special: bool = True) -> str:
    return f"{'token' if is_special else 'text'}-{digest(tag)}"


class StateTable:
    """One array for all requests' states, filled in as they arrive."""

    def __init__(self, keys: Sequence[bytes]) -> None:
        self.rows: dict[bytes, list[int]] = {}
        for row, key in enumerate(keys):
            self.rows.setdefault(key, []).append(row)
        self.filled: set[bytes] = set()
        self.array: States = np.empty((len(keys), 2, len(STATE_DEPTHS), 0), np.float32)

    def put(self, key: bytes, states: States) -> None:
        if not self.filled:  # only now is the hidden size known
            self.array = np.empty((len(self.array), *states.shape), np.float32)
        if key not in self.filled:
            self.array[self.rows[key]] = states
            self.filled.add(key)


@dataclass
class Batch:
    """Requests, with the replies known so far."""

    service: Service
    requests: Sequence[Request]
    keys: list[bytes]
    replies: dict[bytes, Reply]
    with_states: set[bytes]  # the `states_key` of each request whose states are known

    def missing(self, skip: frozenset[int] = frozenset()) -> dict[bytes, Request]:
        """The distinct requests that lack their reply, or states that they want."""
        missing = {}
        for index, (key, request) in enumerate(zip(self.keys, self.requests, strict=True)):
            if index in skip:
                continue
            if request.wants_states and (states_key := request.states_key()) not in self.with_states:
                missing[states_key] = request
            elif key not in self.replies:
                missing[key] = replace(request, wants_states=False) if request.wants_states else request
        for request in [request for request in missing.values() if request.wants_states]:
            missing.pop(request.key(), None)  # the reply comes with the states
        return missing

    def known_too_long(self) -> dict[int, Overflow]:
        """By index, those that a job has found too long before."""
        over = self.service.overflow_store.lookup(set(self.keys) - self.replies.keys())
        return {index: over[key] for index, key in enumerate(self.keys) if key in over}

    def too_long(self) -> dict[int, Overflow]:
        """(length, limit) by index. What is stored has fitted before, so it needs no tokenizer."""
        if not (missing := list(self.missing().values())):
            return {}
        with self._opening(len(missing)):
            found = self.service.too_long(missing)
        over = {missing[index].key(): sizes for index, sizes in found.items()}
        return {index: over[key] for index, key in enumerate(self.keys) if key in over}

    def complete(
        self,
        skip: frozenset[int] = frozenset(),
        keep_states: bool = True,
        on_states: Callable[[bytes, States], None] | None = None,
    ) -> None:
        """Compute what is missing, except the requests in `skip`, storing replies and states as they come."""
        service, missing = self.service, list(self.missing(skip).items())
        redone = {request.key() for _, request in missing if request.wants_states} & self.replies.keys()
        service.reused += len(self.replies.keys() - redone - service.fresh)
        if not missing:
            if self.replies:
                service.remember_precision()
            return
        with taking_turns() if backend_for(service.model).computes_here else nullcontext():
            self._compute(missing, keep_states, on_states)

    def _compute(
        self, missing: list[tuple[bytes, Request]], keep_states: bool, on_states: Callable[[bytes, States], None] | None
    ) -> None:
        service, start = self.service, time.monotonic()
        with self._opening(len(missing)):
            answers = service.responder.answer([request for _, request in missing])
        service.store.try_writing()  # before anything is computed or paid for
        for tag in {tag for _, request in missing for tag in request.markup}:
            service.store.mark(_mark_of(tag))
        if not service.computed:
            service.note_other_precision()
        loaded, pending = time.monotonic(), Pending(service)
        try:
            with closing(answers):
                for done, (index, reply) in enumerate(answers, 1):
                    key, request = missing[index]
                    if reply.states is not None:
                        self.with_states.add(key)
                        if keep_states:
                            pending.add_states(key, reply.states)
                        if on_states:
                            on_states(key, reply.states)
                        key, reply = request.key(), replace(reply, states=None)
                    if key not in self.replies:  # a stored reply stays, so that no earlier result moves by rounding
                        pending.replies[key] = self.replies[key] = reply
                    service.computed += 1
                    if len(service.fresh) < MOST_FRESH_KEYS:
                        service.fresh.add(key)
                    if pending.is_due():
                        pending.flush()
                        log.info("Stored %d of %d new replies.", done, len(missing))
        finally:
            pending.flush()
        service.store.record(service.responder.details)
        service.loading_seconds += loaded - start
        service.computing_seconds += time.monotonic() - loaded

    @contextmanager
    def _opening(self, missing: int) -> Iterator[None]:
        """Add the number of missing replies to a loading error."""
        try:
            yield
        except PriorscopeError as error:
            if not self.service.store.files():
                raise
            share = f"{missing:,} of the {len(set(self.keys)):,} replies needed from {self.service.model.source}"
            raise PriorscopeError(f"The store lacks {share}, and they cannot be computed here. {error}") from error


@dataclass
class Pending:
    """What has been computed and is not yet stored."""

    service: Service
    replies: dict[bytes, Reply] = field(default_factory=dict)
    states: dict[bytes, States] = field(default_factory=dict)
    states_bytes: int = 0
    since: float = field(default_factory=time.monotonic)

    def add_states(self, key: bytes, states: States) -> None:
        self.states[key] = states
        self.states_bytes += states.nbytes

    def is_due(self) -> bool:
        waited = time.monotonic() - self.since
        return waited >= self.service.responder.flush_seconds or self.states_bytes >= MOST_PENDING_BYTES

    def flush(self) -> None:
        replies, states = self.replies, self.states
        self.replies, self.states, self.states_bytes = {}, {}, 0  # first, so that a failed write is not tried twice
        self.service.store.add(replies)
        if replies:
            self.service.remember_precision()
        if states:
            self.service.state_store.add(states)
        self.since = time.monotonic()
