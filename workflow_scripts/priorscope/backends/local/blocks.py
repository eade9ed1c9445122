"""Requests in blocks, each of which becomes one prefix tree. Needs no torch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from os.path import commonprefix

import numpy as np

from priorscope.backends.local.encoding import Encoder
from priorscope.backends.local.engine.tree import PromptTree, ScoringTree
from priorscope.backends.requests import Request
from priorscope.common.errors import PriorscopeError

BLOCK_CHARACTERS = 1 << 25  # of prompts tokenised at a time; bounds the memory that building a tree takes
QUERIES_PER_PREFIX = 10  # with this much more query text, computing a prefix once more costs less than a lane gains


@dataclass
class Block:
    """Requests that are neighbours in sorted order, and so share the most."""

    indices: list[int]
    tree: ScoringTree | PromptTree
    is_long: bool = False  # its prompts are over the model's `short_limit`

    @property
    def tokens(self) -> int:
        return int(self.tree.nodes.shape[1])


@dataclass
class BlockBuilder:
    source: str
    encoder: Encoder
    limit: int | None  # the model's context, in tokens
    short_limit: int | None = None

    def blocks(self, requests: Sequence[Request], lanes: int = 1) -> list[Block]:
        """A block scores or generates. All are tokenised at once, so that the progress bar knows the total."""
        blocks = []
        for scoring in (True, False):
            chosen = [index for index, request in enumerate(requests) if bool(request.continuations) == scoring]
            chosen.sort(key=lambda index: (requests[index].prefix, requests[index].query))
            parts = list(_bounded_parts(requests, chosen))
            if len(parts) == 1:
                parts = _one_per_lane(requests, chosen, lanes)
            blocks += [block for indices in parts for block in self.by_length(requests, indices)]
        return blocks

    def by_length(self, requests: Sequence[Request], indices: list[int]) -> Iterator[Block]:
        """One block, or two if only some of the prompts are long."""
        encoded = list(self.encoder.encode([requests[index] for index in indices]))
        if self.limit and (longest := max(request.length for request in encoded)) > self.limit:
            raise PriorscopeError(
                f"A prompt needs {longest} tokens, and {self.source} reads at most {self.limit}. "
                "Use fewer or shorter demonstrations."
            )
        kind = ScoringTree if encoded[0].tails else PromptTree
        long = [self.short_limit is not None and request.length > self.short_limit for request in encoded]
        for is_long in sorted(set(long)):
            places = [place for place, flag in enumerate(long) if flag == is_long]
            yield Block([indices[place] for place in places], kind.of([encoded[place] for place in places]), is_long)


def _bounded_parts(requests: Sequence[Request], indices: list[int]) -> Iterator[list[int]]:
    part: list[int] = []
    size = 0
    for index in indices:
        request = requests[index]
        part.append(index)
        size += (len(request.prefix) + len(request.query)) * (len(request.continuations) or 1)
        if size >= BLOCK_CHARACTERS:
            yield part
            part, size = [], 0
    if part:
        yield part


def _one_per_lane(requests: Sequence[Request], indices: list[int], lanes: int) -> list[list[int]]:
    """Parts with about as much new text each, if there is enough of it.

    Tokens to generate do not count: a step for many queries at once is quicker than two for half of them.
    """
    prefixes = [requests[index].prefix for index in indices]
    sizes = [len(requests[index].query) for index in indices]
    for place, (previous, prefix) in enumerate(pairwise(prefixes), 1):
        if prefix != previous:
            sizes[place] += len(prefix) - len(commonprefix([previous, prefix]))  # noqa: RUF071 (not paths)
    ends = np.cumsum(sizes)
    if ends[-1] < QUERIES_PER_PREFIX * max(map(len, prefixes)):
        return [indices]
    cuts = np.searchsorted(ends, ends[-1] * np.arange(1, lanes) / lanes)
    return [part.tolist() for part in np.split(np.array(indices), cuts) if len(part)]
