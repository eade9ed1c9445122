"""Which keys each row of a forward pass attends to, arranged so that little work is wasted.

The rows are cut into tiles. Neighbouring tiles that share a prefix form a span, whose rows all attend to that prefix
without a mask. What is left to a tile is short: the rest of the path to its first row, and its own rows. Tiles with
about as many such keys attend to them in one masked call.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from priorscope.backends.local.devices import to_device
from priorscope.backends.local.engine.tree import DEPTH, FIRST, LAST, Nodes, visible

Slots = NDArray[np.int64]

KEY_STEP = 16  # key counts come in steps, because oneDNN compiles a kernel for each shape and CUDA wants them aligned
MOST_UNSHARED = 128  # keys that tiles may have in common beyond their span's prefix, before they get a span apart
SCORES_PER_CALL = 24_000  # one more call pays if it spares this many scores of padding
ROWS_PER_GATHER = 6  # gathering a key costs as much as scoring it for this many rows


@dataclass
class SharedIndex:
    """Indices that go to each device once, and not once a layer."""

    values: Slots
    _copies: dict[torch.device, Tensor] = field(default_factory=dict)

    def on(self, device: torch.device) -> Tensor:
        if device not in self._copies:
            self._copies[device] = to_device(self.values, device)
        return self._copies[device]


@dataclass
class TileGroup:
    """Tiles that attend to the keys outside their prefix in one call."""

    tiles: slice  # of the span's
    slots: SharedIndex  # (tiles * keys,)
    seen: NDArray[np.bool_]  # (tiles, rows, keys)
    _masks: dict[object, Tensor] = field(default_factory=dict)

    def mask(self, query: Tensor) -> Tensor:
        """Return the additive mask (key heads, tiles, rows * query heads to each key head, keys) for this query."""
        key = (query.shape, query.dtype, query.device)
        if key not in self._masks:
            hidden = to_device(~self.seen, query.device)
            mask = query.new_zeros(hidden.shape).masked_fill_(hidden, -torch.inf)
            self._masks[key] = mask.repeat_interleave(query.shape[2] // mask.shape[1], 1).repeat(len(query), 1, 1, 1)
        return self._masks[key]


@dataclass
class Span:
    rows: SharedIndex  # of the pass, tile by tile in the order of `groups`
    tiles: int
    prefix: SharedIndex  # the slots that every row sees
    groups: list[TileGroup]


def lay_out(nodes: Nodes, live: Slots, new: Slots, tile_rows: int, window: int | None) -> list[Span]:
    """`nodes` is indexed by slot, and `new` has the slot of each row. A tile's rows are in depth-first order."""
    rows = np.arange(-(-len(new) // tile_rows) * tile_rows).reshape(-1, tile_rows)
    slots = new[rows.clip(max=len(new) - 1)]  # the last tile is filled up with copies of the last row
    paths = _paths(nodes, live, slots[:, 0])
    least_depth = nodes[DEPTH, slots].min(axis=1)
    # How many keys all the rows of a tile and of the next have in common.
    in_common = ((paths[:-1] == paths[1:]) & (paths[1:] >= 0)).sum(axis=1)
    in_common = np.minimum(in_common, np.minimum(least_depth[:-1], least_depth[1:]))
    spans = []
    for start, stop in _span_bounds(in_common.tolist()):
        shared = int(min(least_depth[start], *in_common[start : stop - 1], least_depth[stop - 1]))
        tiles = slice(start, stop)
        spans.append(_span(nodes, rows[tiles], slots[tiles], paths[tiles], shared, window, len(new)))
    return spans


def _paths(nodes: Nodes, live: Slots, ends: Slots) -> Slots:
    """(ends, depths): the slot of each end's ancestor at each depth, and -1 from its own depth on."""
    sequence, depth = nodes[FIRST, ends, None], nodes[DEPTH, ends, None]
    end, ancestor = np.nonzero(
        (nodes[FIRST, live] <= sequence) & (sequence <= nodes[LAST, live]) & (nodes[DEPTH, live] < depth)
    )
    paths = np.full((len(ends), depth.max()), -1)
    paths[end, nodes[DEPTH, live[ancestor]]] = live[ancestor]
    return paths


def _span_bounds(in_common: list[int]) -> Iterator[tuple[int, int]]:
    start = 0
    for tile in range(1, len(in_common) + 1):
        links = in_common[start:tile]
        if links and max(links) - min(links) > MOST_UNSHARED:
            yield start, tile
            start = tile
    yield start, len(in_common) + 1


def _span(nodes: Nodes, rows: Slots, slots: Slots, paths: Slots, shared: int, window: int | None, count: int) -> Span:
    depths = nodes[DEPTH, slots]
    begin = max(0, int(depths.max()) - window + 1) if window else 0
    end = begin + max(0, (shared - begin) // KEY_STEP * KEY_STEP)
    on_path = paths >= 0
    on_path[:, begin:end] = False
    if window:
        on_path &= np.arange(paths.shape[1]) > depths.min(axis=1, keepdims=True) - window
    # Each tile's keys, moved to the left. The padding on the right is any real slot, and is masked.
    used = np.concatenate([rows < count, on_path], axis=1)
    widths = -(-used.sum(axis=1) // KEY_STEP) * KEY_STEP
    keys = np.full((len(rows), widths.max()), slots[0, 0])
    is_key = np.arange(keys.shape[1]) < used.sum(axis=1, keepdims=True)
    keys[is_key] = np.concatenate([slots, paths], axis=1)[used]

    order, groups = np.argsort(-widths, kind="stable"), []
    for tiles in _group_bounds(widths[order].tolist(), rows.shape[1]):
        chosen, width = order[tiles], widths[order[tiles.start]]
        seen = visible(nodes[:, slots[chosen]], nodes[:, keys[chosen, :width]], window) & is_key[chosen, None, :width]
        groups.append(TileGroup(tiles, SharedIndex(keys[chosen, :width].ravel()), seen))
    prefix = SharedIndex(paths[0, begin:end])
    return Span(SharedIndex(rows[order].ravel().clip(max=count - 1)), len(rows), prefix, groups)


def _group_bounds(widths: list[int], tile_rows: int) -> Iterator[slice]:
    """`widths` descend."""
    start = 0
    for tile, width in enumerate(widths):
        if (widths[start] - width) * (len(widths) - tile) * (tile_rows + ROWS_PER_GATHER) >= SCORES_PER_CALL:
            yield slice(start, tile)
            start = tile
    yield slice(start, len(widths))
