"""Four exact ways to run a model over the nodes of a prefix tree, fastest first."""

import copy
import inspect
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers import DynamicCache

from priorscope.backends.local.arithmetic import own_arithmetic
from priorscope.backends.local.devices import to_device
from priorscope.backends.local.engine import attention
from priorscope.backends.local.engine.cache import KeyValueCache
from priorscope.backends.local.engine.layout import SharedIndex
from priorscope.backends.local.engine.states import layer_states
from priorscope.backends.local.engine.tree import DEPTH, FIRST, LAST, TOKEN, Indices, Nodes

TILE_ROWS = 16  # smaller tiles waste less on masked keys, and larger ones gather fewer keys twice
# cuDNN's attention plans anew for each shape, and nearly every prompt has another.
WITHOUT_CUDNN = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class Forward(NamedTuple):
    logits: Tensor  # (wanted rows, vocabulary)
    hidden: list[Tensor]  # (all rows, width), for each of the runner's layers


class Runner(Protocol):
    name: str
    most_queries: int  # how many sequences can be generated at once

    def __init__(self, model: Any, layers: Sequence[int] = ()) -> None:
        """`layers` are the entries of transformers' `hidden_states` to return."""

    def run(self, nodes: Nodes, wanted: Indices, unfinished: NDArray[np.bool_] | None = None) -> Forward:
        """Run the next nodes. `wanted` are the rows, in ascending order, whose logits are read."""

    def step(self, nodes: Nodes, unfinished: NDArray[np.bool_]) -> Tensor:
        """Run one generated token for each of several sequences, and return their logits."""


class TreeRunner:
    """Each distinct token once, many sequences to a forward pass."""

    name = "tree"
    most_queries = 256
    compiled: frozenset[str] = frozenset()  # see compiling.py

    def __init__(self, model: Any, layers: Sequence[int] = ()) -> None:
        self.model, self.layers = model, layers
        self.cache = KeyValueCache(self.compiled)

    def run(self, nodes: Nodes, wanted: Indices, unfinished: NDArray[np.bool_] | None = None) -> Forward:
        self.cache.begin_pass(nodes, TILE_ROWS, unfinished)
        self.cache.read = SharedIndex(wanted.astype(np.int64))
        self.cache.wanted = None if self.layers else self.cache.read
        output = self._forward(nodes, output_hidden_states=list(self.layers) or False)
        return Forward(output.logits[0], [layer[0] for layer in layer_states(self.model, output, self.layers)])

    def step(self, nodes: Nodes, unfinished: NDArray[np.bool_]) -> Tensor:
        self.cache.begin_pass(nodes, 1, unfinished)
        self.cache.read = self.cache.wanted = None
        logits: Tensor = self._forward(nodes).logits
        return logits[0]

    def _forward(self, nodes: Nodes, **options: Any) -> Any:
        tokens, positions = _row(nodes[TOKEN], self.model), _row(nodes[DEPTH], self.model)
        active = attention.ACTIVE.set(self.cache)
        try:
            with attention.installed(self.model), own_arithmetic():
                return self.model(input_ids=tokens, position_ids=positions, use_cache=False, **options)
        finally:
            attention.ACTIVE.reset(active)


class PlainRunner:
    """One ordinary forward pass per sequence. Right for every architecture."""

    name = "plain"
    most_queries = 1
    ranges: tuple[int, ...] = (FIRST,)  # a forward pass ends where one of these changes

    def __init__(self, model: Any, layers: Sequence[int] = ()) -> None:
        self.model, self.layers = model, layers
        self.path = np.empty(0, dtype=np.int32)
        self.skips_logits = "logits_to_keep" in inspect.signature(type(model).forward).parameters

    def run(self, nodes: Nodes, wanted: Indices, unfinished: NDArray[np.bool_] | None = None) -> Forward:
        logits, hidden = [], []
        starts = np.flatnonzero(np.diff(nodes[list(self.ranges)]).any(axis=0)) + 1
        for rows in np.split(np.arange(nodes.shape[1]), starts):
            from_end = rows[np.isin(rows, wanted)] - rows[-1] - 1
            options = {"logits_to_keep": -int(from_end.min(initial=-1))} if self.skips_logits else {}
            with sdpa_kernel(WITHOUT_CUDNN), own_arithmetic():
                output = self._forward(nodes[:, rows], output_hidden_states=bool(self.layers), **options)
            logits.append(output.logits[0, torch.from_numpy(from_end)])
            hidden.append([layer[0, -len(rows) :].clone() for layer in layer_states(self.model, output, self.layers)])
        return Forward(torch.cat(logits), [torch.cat(parts) for parts in zip(*hidden, strict=True)])

    def step(self, nodes: Nodes, unfinished: NDArray[np.bool_]) -> Tensor:
        return self.run(nodes, np.arange(nodes.shape[1], dtype=np.int32)).logits

    def _forward(self, chain: Nodes, **options: Any) -> Any:
        """The model's output for these nodes, each the child of the one before. It may begin with their ancestors'."""
        self.path = np.concatenate([self.path[: chain[DEPTH, 0]], chain[TOKEN]])
        return self.model(input_ids=_row(self.path, self.model), use_cache=False, **options)


class CacheRunner(PlainRunner):
    """Each distinct token once, one sequence at a time, by cropping the model's own key-value cache."""

    name = "cache"

    def __init__(self, model: Any, layers: Sequence[int] = ()) -> None:
        super().__init__(model, layers)
        self.cache = DynamicCache()  # without the config it keeps whole sliding windows, so it can be cropped

    def _forward(self, chain: Nodes, **options: Any) -> Any:
        if surplus := self.cache.get_seq_length() - int(chain[DEPTH, 0]):
            self.cache.crop(-surplus)
        return self.model(input_ids=_row(chain[TOKEN], self.model), cache=self.cache, use_cache=True, **options)


class Fork(NamedTuple):
    """The model's cache after a node of the current path."""

    length: int
    last: int  # the last sequence that passes through the node
    cache: Any


class CopyRunner(PlainRunner):
    """Each distinct token once, for a recurrent state that cannot be cropped: it is copied where sequences part."""

    name = "copy"
    ranges = (FIRST, LAST)

    def __init__(self, model: Any, layers: Sequence[int] = ()) -> None:
        super().__init__(model, layers)
        self.forks: list[Fork] = []

    def _forward(self, chain: Nodes, **options: Any) -> Any:
        depth, last = chain[[DEPTH, LAST], 0].tolist()
        self.forks = [fork for fork in self.forks if fork.length <= depth]
        if not depth:
            cache = DynamicCache(config=self.model.config)
        elif self.forks[-1].last == last:  # no later branch needs it
            cache = self.forks.pop().cache
        else:
            cache = copy.deepcopy(self.forks[-1].cache)
        self.forks.append(Fork(depth + chain.shape[1], last, cache))
        return self.model(input_ids=_row(chain[TOKEN], self.model), cache=cache, use_cache=True, **options)


def _row(values: Indices, model: Any) -> Tensor:
    return to_device(values.astype(np.int64), model.device)[None]


RUNNERS: tuple[type[Runner], ...] = (TreeRunner, CacheRunner, CopyRunner, PlainRunner)
