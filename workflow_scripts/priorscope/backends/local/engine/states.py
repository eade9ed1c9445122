"""Hidden states, read from the forward passes that score the labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from priorscope.backends.local.devices import Download, download, to_device
from priorscope.backends.local.engine.tree import DEPTH, FIRST, LAST, Nodes, StateReads, visible
from priorscope.backends.requests import STATE_DEPTHS, States
from priorscope.common.errors import PriorscopeError


def state_layers(model: Any) -> list[int]:
    """Which entries of transformers' `hidden_states` are read. Entry 0 is the embeddings."""
    layers = model.config.get_text_config().num_hidden_layers
    return [max(1, round(depth * layers)) for depth in STATE_DEPTHS]


def layer_states(model: Any, output: Any, layers: Sequence[int]) -> list[Tensor]:
    """(batch, tokens, width) for each layer. Gemma 3n has several streams, of which one goes through the layers."""
    states = [output.hidden_states[layer] for layer in layers]
    if (active := getattr(model.config.get_text_config(), "altup_active_idx", None)) is not None:
        return [layer[active] if layer.ndim == 4 else layer for layer in states]
    if any(layer.ndim != 3 for layer in states):
        raise PriorscopeError(
            "This model has several hidden states for each token, and it is not known which to read. "
            "Use a method that needs only the labels' probabilities."
        )
    return states


class StateReader:
    """Takes each pass's hidden states, with the nodes in depth-first order, and works out each request's.

    A query's first tokens may have run in an earlier pass, so the states of nodes that later sequences pass through
    are kept.
    """

    def __init__(self, nodes: Nodes, reads: StateReads) -> None:
        self.nodes, self.reads = nodes, reads
        self._ready: dict[int, tuple[Download, int]] = {}  # by request: the states of its pass, and its row there
        self._kept_nodes = nodes[:, :0]
        self._kept: list[Tensor] = []

    def read(self, start: int, stop: int, hidden: Sequence[Tensor]) -> None:
        """`hidden` has a (stop - start, width) tensor for each of the five layers."""
        device, columns = hidden[-1].device, np.concatenate([self._kept_nodes, self.nodes[:, start:stop]], axis=1)
        layers = [layer.to(device, torch.float32) for layer in hidden]
        if self._kept:
            layers = [torch.cat(pair) for pair in zip(self._kept, layers, strict=True)]
        ending = np.flatnonzero((start <= self.reads.node) & (self.reads.node < stop))
        if len(ending):
            last_tokens = to_device(self.reads.node[ending] - stop + columns.shape[1], device)
            in_query = visible(self.nodes[:, self.reads.node[ending]], columns)
            in_query &= columns[DEPTH] >= self.reads.query_start[ending, None]
            weights = to_device((in_query / in_query.sum(1, keepdims=True)).astype(np.float32), device)
            pairs = [torch.stack([layer[last_tokens], weights @ layer], dim=1) for layer in layers]
            # OPT-350M's last state is narrower than its others, and is filled up with zeros.
            width = max(pair.shape[-1] for pair in pairs)
            states = torch.stack([functional.pad(pair, (0, width - pair.shape[-1])) for pair in pairs], dim=2)
            copy = download(states)
            self._ready |= {request: (copy, row) for row, request in enumerate(self.reads.request[ending].tolist())}
        needed = (columns[LAST] >= columns[FIRST, -1]) & (columns[DEPTH] >= self.reads.query_start.min())
        rows = to_device(np.flatnonzero(needed), device)
        self._kept_nodes, self._kept = columns[:, needed], [layer[rows] for layer in layers]

    def take(self, request: int) -> States | None:
        """Return a request's states, if it wants any. This waits for the pass that ended its prompt."""
        if request not in self._ready:
            return None
        copy, row = self._ready.pop(request)
        states: States = copy()[row]
        return states
