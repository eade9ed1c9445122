"""Compile for a GPU, when a job is long enough to repay it, and keep only what is exact and faster."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, wraps
from typing import Any

import numpy as np
import torch
from transformers.modeling_layers import GradientCheckpointingLayer

from priorscope.backends.local.devices import to_host
from priorscope.backends.local.engine import attention
from priorscope.backends.local.engine.engine import Engine
from priorscope.backends.local.engine.onednn import best_seconds
from priorscope.backends.local.engine.runners import Runner, TreeRunner
from priorscope.backends.local.engine.selfcheck import Trial
from priorscope.backends.local.engine.tree import Nodes

log = logging.getLogger(__name__)

# What can be compiled, and the seconds of work from which it is tried: several times what compiling takes.
WORTH_FROM = {"flex": 60, "layers": 300}
TIMED_PASSES = 3
FEWEST_PASSES = 30  # a shorter job is not even timed


@dataclass
class Compiler:
    """Tries each of `WORTH_FROM` at most once on an engine whose runner is `tree`."""

    engine: Engine
    untried: dict[str, int] = field(default_factory=lambda: dict(WORTH_FROM))

    @cached_property
    def trial(self) -> Trial:
        return Trial(self.engine.model)

    def speed_up(self, nodes: Nodes, tokens: int) -> None:
        """Give the engine the fastest runner that pays for a job of `tokens`. The job's first `nodes` are timed."""
        if not self.untried or tokens < FEWEST_PASSES * self.engine.batch_tokens:
            return
        nodes = nodes[:, : TIMED_PASSES * self.engine.batch_tokens]
        for name, least in list(self.untried.items()):
            seconds = self._seconds(self.engine.runner, nodes)
            if seconds * tokens / nodes.shape[1] >= least:
                del self.untried[name]
                self._try(name, nodes, seconds)

    def _try(self, name: str, nodes: Nodes, seconds: float) -> None:
        log.info("Compiling `%s`.", name)
        current = self.engine.runner
        assert issubclass(current, TreeRunner)
        runner = type(current.__name__, (current,), {"compiled": current.compiled | {name}})
        try:
            if name == "layers":
                compile_layers(self.engine.model)
            speed = seconds / self._seconds(runner, nodes)
            drift = self.trial.drift(runner)
        except Exception as error:  # no C compiler, an old card, an architecture that cannot be traced
            log.info("Passing over `%s`, which fails here: %.300r", name, error)
            return
        if not self.trial.allows(drift):
            log.info("Passing over `%s`, which differs from a plain forward pass by %.1e.", name, drift)
        elif speed <= 1:
            log.info("Passing over `%s`, which is %.2f times as fast.", name, speed)
        else:
            log.info("Using `%s`, which is %.2f times as fast; drift %.1e.", name, speed, drift)
            self.engine.runner = runner

    @torch.inference_mode()
    def _seconds(self, kind: type[Runner], nodes: Nodes) -> float:
        def passes() -> None:
            runner, size = kind(self.engine.model), self.engine.batch_tokens
            for start in range(0, nodes.shape[1], size):
                logits = runner.run(nodes[:, start : start + size], np.zeros(1, np.int32)).logits
            to_host(logits)

        return best_seconds(passes, repeats=2)  # the first turn compiles


def compile_layers(model: Any) -> None:
    """Fuse each decoder layer's norms, rotary embedding and activation, for the passes that ask for it."""
    attention.keep_out_of_graphs()
    for layer in model.get_decoder().modules():
        if isinstance(layer, GradientCheckpointingLayer):  # the base class of transformers' decoder layers
            layer.forward = _switched(layer.forward)


def _switched(eager: Callable[..., Any]) -> Callable[..., Any]:
    compiled = torch.compile(eager, dynamic=True)

    @wraps(eager)
    def forward(*arguments: Any, **options: Any) -> Any:
        cache = attention.ACTIVE.get(None)
        return (compiled if cache and "layers" in cache.compiled else eager)(*arguments, **options)

    return forward
