"""Answer requests from the store, and load the model only for those that are missing."""

import logging
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property

from priorscope.backends.identity import Pin, identity
from priorscope.backends.requests import Backend, Reply, Request
from priorscope.backends.store import Store
from priorscope.config.models import Model
from priorscope.imports import importing

log = logging.getLogger(__name__)

MOST_FILES = 500  # more of them slow lookups down


@dataclass
class Service:
    model: Model
    pinned: Pin
    cache_dir: str
    computed: int = 0
    reused: int = 0

    @cached_property
    def dtype(self) -> str | None:
        if self.model.api:
            return None
        if self.model.dtype != "auto":
            return self.model.dtype
        with importing():
            from priorscope.backends.devices import automatic_dtype

        return automatic_dtype(self.model)

    @cached_property
    def store(self) -> Store:
        return Store.of(self.cache_dir, identity(self.model, self.pinned, self.dtype), self.model.source)

    @cached_property
    def backend(self) -> Backend:
        if self.model.api:
            from priorscope.backends.hosted import HostedBackend

            return HostedBackend(self.model.source, self.model.api, self.store.folder / "usage")
        with importing():
            from priorscope.backends.local import LocalBackend

        return LocalBackend(self.model, self.pinned, str(self.dtype))

    def prepare(self, requests: Sequence[Request]) -> "Batch":
        keys = [request.key() for request in requests]
        return Batch(self, requests, keys, self.store.lookup(set(keys)))

    def answer(self, requests: Sequence[Request]) -> list[Reply]:
        batch = self.prepare(requests)
        batch.complete()
        return [batch.replies[key] for key in batch.keys]


@dataclass
class Batch:
    """Requests, with the replies known so far."""

    service: Service
    requests: Sequence[Request]
    keys: list[bytes]
    replies: dict[bytes, Reply]

    def missing(self, skip: frozenset[int] = frozenset()) -> dict[bytes, Request]:
        pairs = enumerate(zip(self.keys, self.requests, strict=True))
        return {key: request for index, (key, request) in pairs if key not in self.replies and index not in skip}

    def too_long(self) -> dict[int, tuple[int, int]]:
        """(length, limit) by index. What is stored has fitted before, so it needs no tokenizer."""
        if not (missing := self.missing()):
            return {}
        keys = list(missing)
        over = {keys[index]: sizes for index, sizes in self.service.backend.too_long(list(missing.values())).items()}
        return {index: over[key] for index, key in enumerate(self.keys) if key in over}

    def complete(self, skip: frozenset[int] = frozenset()) -> None:
        """Compute what is missing, except the requests in `skip`, storing replies as they come."""
        service, missing = self.service, self.missing(skip)
        service.reused += len(self.replies)
        if not missing:
            return
        keys, pending = list(missing), {}
        due = time.monotonic() + service.backend.flush_seconds
        try:
            with closing(service.backend.answer(list(missing.values()))) as answers:
                for index, reply in answers:
                    pending[keys[index]] = self.replies[keys[index]] = reply
                    service.computed += 1
                    if time.monotonic() >= due:
                        flushed, pending = pending, {}
                        service.store.add(flushed)
                        log.info("Stored %d of %d new replies.", service.computed, len(missing))
                        due = time.monotonic() + service.backend.flush_seconds
        finally:
            service.store.add(pending)
        service.store.record(service.backend.details)
        if len(service.store.files()) > MOST_FILES:
            service.store.compact()
