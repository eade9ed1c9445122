"""Requests in blocks, each of which becomes one prefix tree. Needs no torch."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice, pairwise
from os.path import commonprefix
from typing import TypeVar

import numpy as np

from priorscope.backends.local.encoding import Encoder
from priorscope.backends.local.engine.tree import PromptTree, ScoringTree, trunk_length
from priorscope.backends.requests import Request
from priorscope.common.errors import PriorscopeError, quoted

STAGE_CHARACTERS = 1 << 25  # of prompts tokenised at a time; bounds the memory that building a tree takes
LAST_TOKEN_CHARACTERS = 8  # about the most. A continuation's last token is read, but not computed
LEAST_FOR_LANES = 2000  # characters of new text
QUERIES_PER_PREFIX = 10  # with this much more query text, computing a prefix once more costs less than a lane gains

Item = TypeVar("Item")


@dataclass
class Block:
    """Requests that are neighbours in sorted order, and so share the most."""

    indices: list[int]
    tree: ScoringTree | PromptTree
    is_long: bool = False  # its prompts are over the model's `short_limit`
    shared: int = 0  # its first nodes, which the block before it has too, and which are computed once

    @property
    def tokens(self) -> int:
        return int(self.tree.nodes.shape[1]) - self.shared


@dataclass
class BlockBuilder:
    source: str
    encoder: Encoder
    limit: int | None  # the model's context, in tokens
    short_limit: int | None = None

    def stages(self, requests: Sequence[Request], lanes: int = 1) -> Iterator[list[Block]]:
        """Yield blocks that can run side by side, which all score or all generate. The next are tokenised meanwhile."""

        def blocks(stage: list[int]) -> list[Block]:
            parts = _one_per_lane(requests, stage, lanes)
            made = [block for indices in parts for block in self.by_length(requests, indices)]
            short = [block for block in made if not block.is_long]
            for block in short[1:]:
                block.shared = trunk_length([each.tree for each in short])
            return made

        with ThreadPoolExecutor(1) as pool:
            for future in one_ahead(pool.submit(blocks, stage) for stage in _stages(requests)):
                yield future.result()

    def by_length(self, requests: Sequence[Request], indices: list[int]) -> Iterator[Block]:
        """One block, or two if only some of the prompts are long."""
        encoded = list(self.encoder.encode([requests[index] for index in indices]))
        longest, index = max((request.length, index) for request, index in zip(encoded, indices, strict=True))
        if self.limit and longest > self.limit:
            raise PriorscopeError(
                f"The prompt for {quoted(requests[index].query)} needs {longest} tokens, and {self.source} reads at "
                f"most {self.limit}. Shorten it, or use fewer demonstrations."
            )
        kind = ScoringTree if encoded[0].tails else PromptTree
        long = [self.short_limit is not None and request.length > self.short_limit for request in encoded]
        for is_long in sorted(set(long)):
            places = [place for place, flag in enumerate(long) if flag == is_long]
            yield Block([indices[place] for place in places], kind.of([encoded[place] for place in places]), is_long)


def one_ahead(items: Iterator[Item]) -> Iterator[Item]:
    """Yield each item only once the next has been made, so that the work on the next is under way."""
    held = list(islice(items, 1))
    for item in items:
        yield held[0]
        held = [item]
    yield from held


def _stages(requests: Sequence[Request]) -> Iterator[list[int]]:
    """Yield the requests' indices in sorted order, in parts of bounded size that either score or generate."""
    order = sorted(range(len(requests)), key=lambda index: (requests[index].prefix, requests[index].query))
    for scoring in (True, False):
        part, size = [], 0
        for index in order:
            if bool((request := requests[index]).continuations) == scoring:
                part.append(index)
                size += (len(request.prefix) + len(request.query)) * (len(request.continuations) or 1)
                size += sum(map(len, request.continuations))
            if size >= STAGE_CHARACTERS:
                yield part
                part, size = [], 0
        if part:
            yield part


def _one_per_lane(requests: Sequence[Request], indices: list[int], lanes: int) -> list[list[int]]:
    """Split into parts with about as much new text each, if there is enough of it."""
    prefixes = [requests[index].prefix for index in indices]
    sizes = [_own_characters(requests[index]) for index in indices]
    for place, (previous, prefix) in enumerate(pairwise(prefixes), 1):
        if prefix != previous:
            sizes[place] += len(prefix) - len(commonprefix([previous, prefix]))  # noqa: RUF071 (not paths)
    ends = np.cumsum(sizes)
    repeated = max(map(len, prefixes)) - len(commonprefix(prefixes))  # noqa: RUF071
    if ends[-1] < max(LEAST_FOR_LANES, QUERIES_PER_PREFIX * repeated):
        return [indices]
    cuts = np.searchsorted(ends, ends[-1] * np.arange(1, lanes) / lanes)
    return [part.tolist() for part in np.split(np.array(indices), cuts) if len(part)]


def _own_characters(request: Request) -> int:
    """Return how much text after the prefix is computed. With `channel`, most of it is in the continuations."""
    return len(request.query) + sum(max(0, len(text) - LAST_TOKEN_CHARACTERS) for text in request.continuations)
