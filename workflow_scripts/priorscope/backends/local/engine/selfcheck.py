"""Find the fastest runner that equals a plain forward pass, on this architecture and on the loaded model."""

import logging
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.utils.rnn import pad_sequence

from priorscope.backends.local.devices import to_host
from priorscope.backends.local.encoding import Encoded, Tokens
from priorscope.backends.local.engine import kernels
from priorscope.backends.local.engine.engine import NOT_FINITE, Engine
from priorscope.backends.local.engine.kernels import use_float32_head
from priorscope.backends.local.engine.runners import RUNNERS, CacheRunner, PlainRunner, Runner
from priorscope.backends.local.engine.states import layer_states, state_layers
from priorscope.backends.local.engine.tree import ScoringTree
from priorscope.backends.local.engine.twin import WINDOW, tiny_twin
from priorscope.backends.local.machine import is_out_of_memory
from priorscope.backends.local.pretrained import context_limit, has_longrope, short_limit
from priorscope.common.errors import PriorscopeError

log = logging.getLogger(__name__)

TOLERANCE = 1e-3
QUERY_START = 3  # inside the trial prompts' shared part, so that a mean spans several passes
# The loaded model's trial, in tokens. Every job waits for it, so it is no larger than a job's kernels need.
SHARED, QUERY, OTHER_QUERIES, LONG_QUERY, BATCH_TOKENS = 600, 32, 8, 128, 576
MOST_DRIFT = {torch.float32: 2e-4, torch.float16: 0.01, torch.bfloat16: 0.05}
MOST_DRIFT_IN_8_BITS = 0.3  # bitsandbytes rounds a token's states by those of the others in its pass
MOST_ROUNDINGS = 3  # a model that rounds by more than that may drift by this many times its own rounding


@dataclass(frozen=True)
class Verdict:
    runner: type[Runner]
    long_runner: type[Runner]  # for prompts over the model's `short_limit`
    tuned: bool  # whether the CPU kernels are in use
    drift: float  # the loaded model's mean difference in a token's log-probability from its plain forward pass


def prepare(model: Any, tune: bool = True, known: Verdict | None = None) -> Verdict:
    """Choose a runner, and tune the model in place if that is exact too.

    The architecture is tested on a tiny float32 model, where a small error cannot pass for rounding. The loaded model
    then shows what depends on its sizes, type and device. Neither is done if the verdict is `known`.
    """
    use_float32_head(model)
    if known:
        if known.tuned:
            kernels.tune(model)
        return known
    tiny = _tiny_twin(model)
    tested = model if tiny is None else tiny
    exact = (runner for runner in RUNNERS if runner is PlainRunner or _is_exact(tested, runner))
    runner = next(exact)
    if runner is not RUNNERS[0]:
        log.warning("This architecture does not take tree attention. Using the slower, exact `%s` path.", runner.name)
    tuned = tune and tiny is not None and kernels.can_tune(model) and _is_exact(tiny, runner, tune=True)
    trial = Trial(model)
    if tuned:
        kernels.tune(model)
    while not trial.allows(drift := trial.drift(runner)):
        problem = f"On this model, the `{runner.name}` path differs from a plain forward pass by {drift:.1e}."
        if runner is PlainRunner:
            raise PriorscopeError(f"{problem} Nothing is stored. Try another `dtype` or `device`, and report this.")
        runner = next(exact)
        log.warning("%s Trying the slower `%s` path.", problem, runner.name)
    log.info("Path `%s`%s; drift from a plain forward pass: %.1e.", runner.name, ", tuned" if tuned else "", drift)
    # Llama 4's chunks only change the mask. Longrope changes every position, so that no prefix can be shared.
    long_runner = PlainRunner if has_longrope(model.config) else max(runner, CacheRunner, key=RUNNERS.index)
    return Verdict(runner, long_runner, tuned, drift)


class Trial:
    """Every token of one query after a long prefix, scored among other queries. One plain pass gives them all."""

    def __init__(self, model: Any) -> None:
        self.model = model
        query = min(QUERY, _room(model) // 4)
        shared = min(SHARED, _room(model) - query)
        tokens = _random_tokens(model, shared + query * (1 + OTHER_QUERIES))
        self.compared = [Encoded(tokens[:end], (tokens[end : end + 1],)) for end in range(shared, shared + query)]
        # They leave the compared query at several depths, and sort both before and after it.
        self.others = [
            Encoded(np.concatenate([tokens[: shared + number * query // 16], other[: query // 2]]), (other[-1:],))
            for number, other in enumerate(np.split(tokens[shared + query :], OTHER_QUERIES))
        ]
        longer = np.concatenate([tokens[:shared], tokens[:LONG_QUERY]])[: _room(model) - 1]
        self.others.append(Encoded(longer, (tokens[:1],)))  # its tiles have more keys, and so a call of their own
        self.expected = self._scores(PlainRunner)

    def drift(self, runner: type[Runner]) -> float:
        """The mean difference from the plain pass, which is infinite if the runner fails."""
        try:
            return float(np.abs(self._scores(runner) - self.expected).mean())
        except (RuntimeError, PriorscopeError) as error:
            if is_out_of_memory(error):
                raise
            log.warning("The `%s` path fails on this model: %r", runner.name, error)
            return np.inf

    def allows(self, drift: float) -> bool:
        in_8_bits = getattr(self.model, "is_loaded_in_8bit", False)
        # On a CPU, bitsandbytes may compute 4-bit products in bfloat16, whatever the model's type.
        rounds = getattr(self.model, "is_loaded_in_4bit", False) and self.model.device.type == "cpu"
        limit = MOST_DRIFT_IN_8_BITS if in_8_bits else MOST_DRIFT[torch.bfloat16 if rounds else self.model.dtype]
        return drift <= limit or drift <= MOST_ROUNDINGS * self.rounding

    @cached_property
    def rounding(self) -> float:
        """How far the plain pass itself moves when the embeddings change in their last digit."""

        def nudged(_module: Any, _inputs: Any, states: torch.Tensor) -> torch.Tensor:
            signs = torch.randint(-1, 2, states.shape, generator=torch.Generator().manual_seed(0)).to(states)
            return states * (1 + signs * torch.finfo(states.dtype).eps)

        with self.model.get_input_embeddings().register_forward_hook(nudged):
            moved = self._scores(PlainRunner)
        return float(np.abs(moved - self._scores(PlainRunner)).mean())

    @torch.inference_mode()
    def _scores(self, runner: type[Runner]) -> NDArray[np.float64]:
        if runner is PlainRunner:  # the engine would give each token a pass of its own
            nodes = ScoringTree.of(self.compared[-1:]).nodes
            rows = np.array([len(request.context) - 1 for request in self.compared], np.int32)
            scores = to_host(runner(self.model).run(nodes, rows).logits.float().log_softmax(-1))
            if np.isnan(scores).any():
                raise PriorscopeError(NOT_FINITE)
            return np.array([row[each.tails[0][0]] for row, each in zip(scores, self.compared, strict=True)], float)
        scored = dict(Engine(self.model, runner, BATCH_TOKENS).score(ScoringTree.of(self.compared + self.others)))
        return np.array([scored[index].log_probabilities[0] for index in range(len(self.compared))])


class PlainPass(NamedTuple):
    score: float  # of the request's one label
    output: Any  # of the batch that it is a row of


@torch.inference_mode()
def _plain_passes(model: Any, requests: list[Encoded]) -> list[PlainPass]:
    """All in one batch, padded on the right, where a causal model cannot see it."""
    rows = [torch.tensor(np.concatenate([request.context, request.tails[0][:-1]])).long() for request in requests]
    tokens = pad_sequence(rows, batch_first=True, padding_value=1).to(model.device)
    output = model(input_ids=tokens, use_cache=False, output_hidden_states=True)
    passes = []
    for row, request in enumerate(requests):
        [tail], prompt = request.tails, len(request.context)
        scores = output.logits[row, prompt - 1 : prompt - 1 + len(tail)].float().log_softmax(-1)
        passes.append(PlainPass(float(to_host(scores)[np.arange(len(tail)), tail].sum()), output))
    return passes


def _is_exact(model: Any, runner: type[Runner], tune: bool = False) -> bool:
    requests = _trial_requests(model, prefix=3 * WINDOW)
    expected = _plain_passes(model, requests)
    try:
        if tune:
            kernels.tune(model)
        differences = (measure(model, runner, requests, expected) for measure in (_score_difference, _state_difference))
        return all(difference <= TOLERANCE for difference in differences)
    except Exception as error:  # whatever an architecture makes of a runner that it does not take
        if is_out_of_memory(error):
            raise
        log.info("The %s`%s` path fails on this architecture: %r", "tuned " if tune else "", runner.name, error)
        return False


def _score_difference(model: Any, runner: type[Runner], requests: list[Encoded], expected: list[PlainPass]) -> float:
    results = Engine(model, runner, batch_tokens=32).score(ScoringTree.of(requests))
    return float(np.max([abs(scored.log_probabilities[0] - expected[index].score) for index, scored in results]))


def _state_difference(model: Any, runner: type[Runner], requests: list[Encoded], expected: list[PlainPass]) -> float:
    """The largest difference, as a share of its layer's largest value."""
    wanting = [replace(request, query_start=QUERY_START) for request in requests]
    differences = []
    for index, scored in Engine(model, runner, batch_tokens=32).score(ScoringTree.of(wanting)):
        assert scored.states is not None
        for place, hidden in enumerate(layer_states(model, expected[index].output, state_layers(model))):
            layer = to_host(hidden[index, : len(requests[index].context)].float())
            plain = np.stack([layer[-1], layer[QUERY_START:].mean(0)])
            differences.append(np.abs(scored.states[:, place, : plain.shape[1]] - plain).max() / np.abs(plain).max())
    return float(np.max(differences))


def _trial_requests(model: Any, prefix: int) -> list[Encoded]:
    """Prompts that share a prefix wholly or in part, with labels of one and two tokens."""
    prefix = min(prefix, _room(model) // 2)
    tokens = _random_tokens(model, prefix + 18)
    endings = np.split(tokens[prefix:], 3)
    starts = [tokens[:prefix], tokens[:prefix], tokens[: prefix // 2]]
    return [
        Encoded(np.concatenate([start, extra[:4]]), (extra[4 + index % 2 :],))
        for index, (start, extra) in enumerate(zip(starts, endings, strict=True))
    ]


def _room(model: Any) -> int:
    return short_limit(model.config) or context_limit(model.config) or 2 * SHARED


def _random_tokens(model: Any, count: int) -> Tokens:
    vocabulary = model.config.get_text_config().vocab_size
    return np.random.default_rng(0).integers(1, min(vocabulary, 5000), count, dtype=np.int32)


def _tiny_twin(model: Any) -> Any:
    try:
        tiny = tiny_twin(type(model), model.config).to(model.device)
        _plain_passes(tiny, _trial_requests(tiny, WINDOW))
    except Exception as error:  # configs vary without limit
        log.info("No tiny model of this config could be built (%r), so the loaded one is tested.", error)
        return None
    return tiny
