"""Scoring and greedy generation over a prefix tree."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from priorscope.backends.local.blocks import one_ahead
from priorscope.backends.local.devices import Download, download, to_device
from priorscope.backends.local.engine.cache import KeyValueCache
from priorscope.backends.local.engine.runners import PlainRunner, Runner, TreeRunner
from priorscope.backends.local.engine.states import StateReader, state_layers
from priorscope.backends.local.engine.tree import (
    DEPTH,
    FIRST,
    LAST,
    TOKEN,
    Indices,
    Nodes,
    PromptTree,
    ScoringTree,
    StateReads,
)
from priorscope.backends.local.pretrained import short_limit
from priorscope.backends.requests import States
from priorscope.common.errors import PriorscopeError

TOKENS_PER_QUERY = 16  # a batch of n tokens generates for n / 16 queries at once
REFILL_SHARE = 1 / 8  # new queries join once this share of the places is free, so that their pass is not tiny
NOT_FINITE = (
    "The model produced a NaN or infinite number, which is not stored. "
    "float16 can overflow: try `dtype: bfloat16` or `float32`."
)


class Scored(NamedTuple):
    log_probabilities: tuple[float, ...]  # of each label, summed over its tokens
    states: States | None


class Generated(NamedTuple):
    tokens: list[int]
    states: States | None


class Trunk(NamedTuple):
    """The first nodes of several trees, which were computed once for all of them."""

    length: int = 0
    cache: KeyValueCache | None = None


@dataclass
class Engine:
    model: Any
    runner: type[Runner] = TreeRunner
    batch_tokens: int = 1024
    on_pass: Callable[[int], object] = lambda tokens: None  # told of each pass's prompt tokens, before its replies
    trunk: Trunk = field(default_factory=Trunk)
    lanes: int = 1  # that share `batch_tokens`. Each generates for as many queries, since a step reads all weights

    def __post_init__(self) -> None:
        if limit := short_limit(self.model.config):  # Llama 4 takes a token's place in the pass for its position
            self.batch_tokens = min(self.batch_tokens, limit)

    @torch.inference_mode()
    def after_trunk(self, nodes: Nodes) -> Self:
        """Run these nodes, and return an engine for trees that start with them. Only `tree` can."""
        runner, nothing = self.runner(self.model), np.empty(0, np.int32)
        assert isinstance(runner, TreeRunner)
        reader = StateReader(nodes, StateReads(nothing, nothing, nothing))
        list(self._run(runner, reader, 0, nodes.shape[1], nothing))
        return replace(self, trunk=Trunk(nodes.shape[1], runner.cache))

    @torch.inference_mode()
    def score(self, tree: ScoringTree) -> Iterator[tuple[int, Scored]]:
        """Yield each request's index and its labels' scores, as they complete."""
        totals = np.zeros(tree.label_starts[-1])
        wanted = np.unique(tree.node)
        runner, reader = self._start(tree)

        def begun() -> Iterator[tuple[int, int, slice, Download]]:
            for start, stop, logits in self._run(runner, reader, self.trunk.length, tree.nodes.shape[1], wanted):
                reads = slice(*np.searchsorted(tree.node, [start, stop]))
                places = np.stack([np.unique(tree.node[reads], return_inverse=True)[1], tree.target[reads]])
                yield start, stop, reads, download(logits.float().log_softmax(-1)[*to_device(places, logits.device)])

        for start, stop, reads, scores in begun() if self.model.device.type == "cpu" else one_ahead(begun()):
            np.add.at(totals, tree.label[reads], _finite(scores()))
            for request in np.flatnonzero((start <= tree.last_node) & (tree.last_node < stop)):
                labels = totals[tree.label_starts[request] : tree.label_starts[request + 1]]
                yield int(request), Scored(tuple(labels.tolist()), _states(reader, int(request)))

    @torch.inference_mode()
    def generate(self, tree: PromptTree, is_done: Callable[[int, list[int]], bool]) -> Iterator[tuple[int, Generated]]:
        """Yield each request's index and its greedy tokens, as soon as `is_done` accepts them."""
        runner, reader = self._start(tree)
        ends, sequence_of = np.unique(tree.last_node, return_inverse=True)  # the i-th end is that of sequence i
        waiting: list[list[int]] = [[] for _ in ends]
        for request, sequence in enumerate(sequence_of):
            waiting[sequence].append(request)
        outputs: list[list[int]] = [[] for _ in ends]
        unfinished = np.ones(len(ends), dtype=bool)
        places = max(1, min(runner.most_queries, self.batch_tokens // TOKENS_PER_QUERY))
        tips, begun = tree.nodes[:, :0], 0  # the newest node of each sequence under way, and how many have begun
        while unfinished.any():
            choices = [_greedy(runner.step(tips, unfinished))] if tips.size else []
            self.on_pass(0)
            free = places - tips.shape[1]
            if begun < len(ends) and free >= places * REFILL_SHARE:
                joining, first = ends[begun : begun + free], ends[begun - 1] + 1 if begun else self.trunk.length
                passes = self._run(runner, reader, first, joining[-1] + 1, joining, unfinished)
                choices += [_greedy(logits) for _, _, logits in passes]
                tips, begun = np.concatenate([tips, tree.nodes[:, joining]], axis=1), begun + len(joining)
            tokens = [int(token) for choice in choices for token in _finite(choice())[1]]
            for sequence, token in zip(tips[FIRST], tokens, strict=True):
                outputs[sequence].append(token)
                for request in [request for request in waiting[sequence] if is_done(request, outputs[sequence])]:
                    waiting[sequence].remove(request)
                    yield request, Generated(list(outputs[sequence]), _states(reader, request))
                unfinished[sequence] = bool(waiting[sequence])
            tips = _children(tips, tokens)[:, unfinished[tips[FIRST]]]

    def _start(self, tree: ScoringTree | PromptTree) -> tuple[Runner, StateReader]:
        layers = state_layers(self.model) if len(tree.state_reads.node) else []
        runner = self.runner(self.model, layers)
        if self.trunk.cache and isinstance(runner, TreeRunner):
            runner.cache = self.trunk.cache.copy(last=tree.nodes[LAST].max())
        return runner, StateReader(tree.nodes, tree.state_reads)

    def _run(
        self,
        runner: Runner,
        reader: StateReader,
        first: int,
        end: int,
        wanted: Indices,
        unfinished: NDArray[np.bool_] | None = None,
    ) -> Iterator[tuple[int, int, Tensor]]:
        """Run the nodes from `first` up to `end` in batches; yield each one's range and its wanted nodes' logits."""
        stop = first
        while stop < end:
            start, stop = stop, min(stop + max(1, self.batch_tokens // self.lanes), end)
            if self.runner is PlainRunner:  # it would compute a sequence's start again for each batch
                stop = int(np.searchsorted(reader.nodes[FIRST], reader.nodes[FIRST, stop - 1], side="right"))
            rows = wanted[(start <= wanted) & (wanted < stop)] - start
            # Not every kernel takes an empty input, so a batch that is read nowhere still asks for a row.
            output = runner.run(reader.nodes[:, start:stop], rows if len(rows) else np.zeros(1, np.int32), unfinished)
            if output.hidden:
                reader.read(start, stop, output.hidden)
            self.on_pass(stop - start)
            yield start, stop, output.logits[: len(rows)]


def _finite(values: NDArray[Any]) -> NDArray[Any]:
    if not np.isfinite(values).all():
        raise PriorscopeError(NOT_FINITE)
    return values


def _states(reader: StateReader, request: int) -> States | None:
    states = reader.take(request)
    return None if states is None else _finite(states)


def _greedy(logits: Tensor) -> Download:
    """Begin to download each row's highest logit and its token, as two rows."""
    return download(torch.stack([part.float() for part in logits.max(-1)]))


def _children(tips: Nodes, tokens: list[int]) -> Nodes:
    """A generated token belongs to its own sequence alone."""
    children = tips[[TOKEN, DEPTH, FIRST, FIRST]]
    children[TOKEN] = tokens
    children[DEPTH] += 1
    return children
