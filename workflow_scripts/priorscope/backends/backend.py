"""What a back end is: one way of reaching models, such as this machine or a server."""

import os
from collections.abc import Generator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from priorscope.backends.requests import Reply, Request
from priorscope.common.records import Details, Record
from priorscope.config.models import ModelSetup, ModelSource

# Raise this when the same request to the same model should get another reply. A golden test guards it.
SCORING_VERSION = 1


class PinnedFiles(Record):
    """Exactly which files: a commit of a Hub repository, or a fingerprint of a folder's contents."""

    source: str
    commit: str | None = None
    fingerprint: str | None = None
    revision: str | None = None  # what the commit was looked up by; released pins lack this key

    @property
    def version(self) -> str | None:
        return self.commit or self.fingerprint


class Pin(Record):
    """`results/models/<name>.json`: weights and a tokenizer or, for a server, the name and revision that it knows."""

    weights: PinnedFiles | None = None
    tokenizer: PinnedFiles | None = None
    adapter: PinnedFiles | None = None
    source: str | None = None
    revision: str | None = None

    def to_json(self) -> str:
        return self.model_dump_json(indent=1, exclude_unset=True) + "\n"


class Overflow(NamedTuple):
    """A prompt that is longer than the model's context, in tokens."""

    length: int
    limit: int


class Responder(Protocol):
    """One pinned model that is ready for requests. It loads weights only when it must answer."""

    details: Details  # how the replies were computed, such as the device and library versions
    flush_seconds: float = float(os.environ.get("PRIORSCOPE_FLUSH_SECONDS", 15))  # that replies may wait to be stored

    def too_long(self, requests: Sequence[Request]) -> Mapping[int, Overflow]:
        """The requests, by index, that exceed the model's context. Only a server knows its own, and refuses them."""
        return {}

    def is_special(self, tag: str) -> bool:
        """Whether it is one of the tokenizer's special tokens. A server is sent two short requests to find out."""
        return False

    def as_sent(self, request: Request) -> str:
        """The request's context as the model gets it, to show to the user."""
        return request.context

    def label_tokens(self, request: Request) -> list[list[str]] | None:
        """Each continuation as the tokens that are scored, or None where only a server knows them."""
        return None

    def tokens(self, requests: Sequence[Request]) -> int:
        """The prompt tokens that answering would compute or, roughly, send."""

    def speed_advice(self) -> str | None:
        """A setting that would make answering much quicker on this machine, if there is one."""
        return None

    def answer(self, requests: Sequence[Request]) -> Generator[tuple[int, Reply], None, None]:
        """Yield each request's index and reply, in any order."""


class Backend(Protocol):
    """Planning a run calls these, so a back end imports its heavy libraries only in `open`."""

    computes_here: bool  # its jobs need cores or GPUs, so they are submitted to a cluster and can be sharded
    gives_states: bool  # its replies carry hidden states for the requests that want them

    def serves(self, model: ModelSource) -> bool:
        """Whether the model's config asks for this back end."""

    def scores_whole_texts(self, model: ModelSource) -> bool:
        """Whether a continuation may be any text, and not just a likely next token."""

    def files(self, model: ModelSource) -> list[Path]:
        """The local files whose change makes it another model."""

    def pin(self, model: ModelSource, earlier: Pin | None = None) -> Pin:
        """Fix which files the model is. What still holds of an `earlier` pin is kept, so its replies are found."""

    def fetch(self, pin: Pin) -> None:
        """Download what `open` will need, for compute nodes without a network."""

    def identity(self, model: ModelSetup, pin: Pin) -> Details:
        """Everything but the request that decides a reply. The score store is keyed on it, never on the alias."""

    def open(self, model: ModelSetup, pin: Pin, store_folder: Path) -> Responder: ...
