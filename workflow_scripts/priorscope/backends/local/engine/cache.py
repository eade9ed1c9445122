"""The keys and values of the prefix tree's nodes, for as long as they are needed.

Each layer has one buffer of keys and one of values, and a node has the same slot in all of them. Once no later
sequence passes through a node, its slot goes to a new one. Nothing is ever moved.
"""

import math
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.attention.flex_attention import BlockMask

from priorscope.backends.local.engine import flex
from priorscope.backends.local.engine.layout import SharedIndex, Span, lay_out
from priorscope.backends.local.engine.tree import DEPTH, FIRST, LAST, Nodes

HEADROOM = 1.25  # a buffer that must grow takes this much more than it needs


class KeyValueCache:
    def __init__(self, compiled: frozenset[str] = frozenset()) -> None:
        self.compiled = compiled  # the parts that these passes run compiled
        self.nodes: Nodes = np.empty((4, 0), dtype=np.int32)  # by slot
        self.read: SharedIndex | None = None  # the rows of this pass whose logits are read, unless all are
        self.wanted: SharedIndex | None = None  # those whose last state is read, unless all are
        self._buffers: dict[nn.Module, tuple[Tensor, Tensor]] = {}
        self._live = np.empty(0, dtype=bool)
        self._new = SharedIndex(np.empty(0, dtype=np.int64))
        self._tile_rows = 1
        self._spans: dict[int | None, list[Span]] = {}
        self._masks: dict[tuple[int | None, torch.device], BlockMask] = {}

    def copy(self, last: int) -> Self:
        """Return a copy for a tree whose sequences, numbered up to `last`, all pass through these nodes."""
        other = type(self)(self.compiled)
        other.nodes, other._live = self.nodes.copy(), self._live.copy()
        other.nodes[LAST] = last
        other._buffers = {layer: (keys.clone(), values.clone()) for layer, (keys, values) in self._buffers.items()}
        return other

    def begin_pass(self, nodes: Nodes, tile_rows: int, unfinished: NDArray[np.bool_] | None) -> None:
        """Give the next pass's nodes their slots. Without `unfinished`, a sequence is done once it is passed."""
        if unfinished is None:
            self._live &= self.nodes[LAST] >= nodes[FIRST, 0]
        else:
            unfinished_before = np.concatenate([[0], np.cumsum(unfinished)])
            self._live &= unfinished_before[self.nodes[LAST] + 1] > unfinished_before[self.nodes[FIRST]]
        if (needed := int(self._live.sum()) + nodes.shape[1]) > len(self._live):
            more = math.ceil(needed * HEADROOM / flex.BLOCK) * flex.BLOCK - len(self._live)
            self.nodes, self._live = np.pad(self.nodes, ((0, 0), (0, more))), np.pad(self._live, (0, more))
        slots = np.flatnonzero(~self._live)[: nodes.shape[1]]
        self.nodes[:, slots], self._live[slots] = nodes, True
        self._new, self._tile_rows, self._spans, self._masks = SharedIndex(slots), tile_rows, {}, {}

    def spans(self, window: int | None) -> list[Span]:
        """The pass's layout, worked out once for all layers with this attention window."""
        if window is not None and window > self.nodes[DEPTH, self._new.values].max():
            window = None
        if window not in self._spans:
            live = np.flatnonzero(self._live)
            self._spans[window] = lay_out(self.nodes, live, self._new.values, self._tile_rows, window)
        return self._spans[window]

    def block_mask(self, window: int | None, device: torch.device) -> BlockMask:
        """The pass's mask for FlexAttention, made once for all layers with this window on this device."""
        if (window, device) not in self._masks:
            slots = np.where(self._live, self.nodes, -1)  # no sequence passes through a free slot
            self._masks[window, device] = flex.block_mask(self.nodes[:, self._new.values], slots, window, device)
        return self._masks[window, device]

    def add(self, layer: nn.Module, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
        """Store the pass's keys and values, each (heads, rows, head size). Return them as (heads, slots, head size)."""
        keys, values = self._buffers.get(layer) or (key[:, :0], value[:, :0])
        keys, values = self._buffers[layer] = self._grown(keys), self._grown(values)
        slots = self._new.on(key.device)
        return keys.index_copy_(1, slots, key), values.index_copy_(1, slots, value)

    def _grown(self, buffer: Tensor) -> Tensor:
        """New slots hold zeros, since FlexAttention multiplies even a masked value by its weight of 0."""
        more = len(self._live) - buffer.shape[1]
        return functional.pad(buffer, (0, 0, 0, more)).contiguous() if more else buffer
