"""Token sequences as a prefix tree, flattened in depth-first order."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from priorscope.backends.local.encoding import Encoded, Tokens, common_length

Indices = NDArray[np.int32]

# Nodes are the columns of a (4, n) array. Sequences are numbered in sorted order, so those that pass
# through a node are a range, FIRST to LAST.
Nodes = NDArray[np.int32]
TOKEN, DEPTH, FIRST, LAST = range(4)


def visible(rows: Any, columns: Any, window: int | None = None) -> Any:
    """(..., rows, columns): whether the column is the row itself or an ancestor less than `window` back.

    The nodes may be arrays or tensors.
    """
    rows, columns = rows[..., :, None], columns[..., None, :]
    seen = (columns[FIRST] <= rows[FIRST]) & (rows[FIRST] <= columns[LAST])
    seen &= columns[DEPTH] <= rows[DEPTH]
    return seen & (columns[DEPTH] > rows[DEPTH] - window) if window else seen


def build_tree(sequences: Iterable[Tokens], ending: int) -> tuple[Nodes, list[Indices]]:
    """One node per distinct prefix, and the last `ending` nodes of each sequence."""
    numbers: dict[bytes, int] = {}
    order = [numbers.setdefault(sequence.tobytes(), len(numbers)) for sequence in sequences]
    branches, endings, closed = [], {}, []
    previous = path = np.empty(0, dtype=np.int32)
    size = 0
    for rank, raw in enumerate(sorted(numbers)):
        tokens = np.frombuffer(raw, dtype=np.int32)
        shared = common_length(previous, tokens)
        depths = np.arange(shared, len(tokens), dtype=np.int32)
        closed.append((path[shared:].copy(), rank - 1))
        path = np.concatenate([path[:shared], depths - shared + size])
        branches.append(np.stack([tokens[shared:], depths, *np.full((2, len(depths)), rank, np.int32)]))
        endings[numbers[raw]] = path[-ending:].copy()
        previous, size = tokens, size + len(depths)
    nodes = np.concatenate(branches, axis=1)
    for members, last in [*closed, (path, len(numbers) - 1)]:
        nodes[LAST, members] = last
    return nodes, [endings[number] for number in order]


@dataclass(frozen=True)
class StateReads:
    """The requests that want hidden states."""

    request: Indices
    node: Indices  # the last prompt token's
    query_start: Indices  # the depth at which the mean begins

    @classmethod
    def of(cls, requests: Sequence[Encoded], prompt_ends: Indices) -> Self:
        wanting = [index for index, request in enumerate(requests) if request.query_start is not None]
        starts = [requests[index].query_start for index in wanting]
        return cls(np.array(wanting, np.int32), prompt_ends[wanting], np.array(starts, np.int32))


@dataclass(frozen=True)
class ScoringTree:
    """A tree with its reads, sorted by node: the log-probability of `target` there adds to `label`."""

    nodes: Nodes
    node: Indices
    target: Tokens
    label: Indices
    label_starts: Indices  # request i has the labels from label_starts[i] up to label_starts[i + 1]
    last_node: Indices  # per request
    state_reads: StateReads

    @classmethod
    def of(cls, requests: Sequence[Encoded]) -> Self:
        tails = [tail for request in requests for tail in request.tails]
        nodes, endings = build_tree(
            (np.concatenate([request.context, tail[:-1]]) for request in requests for tail in request.tails),
            ending=max(map(len, tails)),
        )
        reads = [ending[-len(tail) :] for ending, tail in zip(endings, tails, strict=True)]
        node = np.concatenate(reads)
        order = np.argsort(node, kind="stable")
        label = np.repeat(np.arange(len(tails), dtype=np.int32), [len(tail) for tail in tails])
        starts = np.cumsum([0, *(len(request.tails) for request in requests)], dtype=np.int32)
        last_node = np.maximum.reduceat([read[-1] for read in reads], starts[:-1])
        state_reads = StateReads.of(requests, np.array([reads[first][0] for first in starts[:-1]]))
        return cls(nodes, node[order], np.concatenate(tails)[order], label[order], starts, last_node, state_reads)


@dataclass(frozen=True)
class PromptTree:
    """A tree of prompts to generate from."""

    nodes: Nodes
    last_node: Indices  # per request
    state_reads: StateReads

    @classmethod
    def of(cls, requests: Sequence[Encoded]) -> Self:
        nodes, endings = build_tree((request.context for request in requests), ending=1)
        last_node = np.concatenate(endings)
        return cls(nodes, last_node, StateReads.of(requests, last_node))


def trunk_length(trees: Sequence[ScoringTree | PromptTree]) -> int:
    """Return how many nodes every sequence of these trees starts with, up to the first at which anything is read."""
    lengths = []
    for tree in trees:
        first_read = (tree.node if isinstance(tree, ScoringTree) else tree.last_node).min()
        on_every_path = np.count_nonzero((tree.nodes[FIRST] == 0) & (tree.nodes[LAST] == tree.nodes[LAST].max()))
        in_common = common_length(tree.nodes[TOKEN], trees[0].nodes[TOKEN])
        lengths += [first_read, on_every_path, in_common, *tree.state_reads.query_start]
    return int(min(lengths))
