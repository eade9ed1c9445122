"""Checks of the engine that both the quick tests and the sweep over architectures use."""

import copy
from dataclasses import replace

import numpy as np
import torch
from accelerate import hooks
from priorscope.backends.local.engine import engine as engine_module
from priorscope.backends.local.engine import partial, selfcheck, states
from priorscope.backends.local.engine.engine import Engine
from priorscope.backends.local.engine.kernels import use_float32_head
from priorscope.backends.local.engine.tree import PromptTree, ScoringTree
from torch._subclasses import FakeTensorMode
from torch.overrides import TorchFunctionMode

from support.models import (
    ARCHITECTURES,
    assert_close_to_scale,
    plain_generation,
    plain_score,
    plain_states,
    random_model,
    random_requests,
)


def scores_of(engine, requests):
    return {index: scored.log_probabilities for index, scored in engine.score(ScoringTree.of(requests))}


def assert_states_equal(engine, plain, requests):
    """Every third request wants none, and the others' queries begin at all kinds of depth."""
    starts = [None if index % 3 == 2 else index * 7 % len(request.context) for index, request in enumerate(requests)]
    requests = [replace(request, query_start=start) for request, start in zip(requests, starts, strict=True)]
    results = dict(engine.score(ScoringTree.of(requests)))
    for index, request in enumerate(requests):
        if request.query_start is None:
            assert results[index].states is None
        else:
            assert_close_to_scale(results[index].states, plain_states(plain, request.context, request.query_start))


def assert_scores_equal(engine, plain, requests):
    scores = scores_of(engine, requests)
    expected = [[plain_score(plain, request.context, tail) for tail in request.tails] for request in requests]
    np.testing.assert_allclose([scores[index] for index in range(len(requests))], expected, atol=1e-3)


def assert_generations_equal(engine, plain, requests):
    lengths = [1 + index % 6 for index in range(len(requests))]
    outputs = dict(engine.generate(PromptTree.of(requests), lambda index, tokens: len(tokens) == lengths[index]))
    assert {index: output.tokens for index, output in outputs.items()} == {
        index: plain_generation(plain, requests[index].context, n) for index, n in enumerate(lengths)
    }


def assert_takes_its_path_and_is_exact(name):
    plain = random_model(name)
    model = copy.deepcopy(plain)
    verdict = selfcheck.prepare(model)
    assert verdict.runner.name == ARCHITECTURES[name][2]
    for seed, batch_tokens in enumerate([7, 100]):
        engine = Engine(model, verdict.runner, batch_tokens)
        assert_scores_equal(engine, plain, random_requests(seed, count=10))
        assert_states_equal(engine, plain, random_requests(seed, count=5))
    assert_generations_equal(engine, plain, random_requests(2, count=8))


def run_on_two_fake_devices(name, monkeypatch):
    """Score, read states and generate in bfloat16, with CUDA's attention and the layers split over two devices.

    Fake tensors hold no values, but refuse any operation that mixes devices or shapes wrongly.
    """

    def zeros(tensor):
        return np.zeros(tensor.shape, np.float32)

    for module in (engine_module, states):
        monkeypatch.setattr(module, "to_host", zeros)
    monkeypatch.setattr(partial, "kernel_for", lambda *_: partial.fused_on_cuda)
    model = random_model(name, tie_word_embeddings=False).to(torch.bfloat16).requires_grad_(False)
    use_float32_head(model)
    decoder = model.get_decoder()
    layers = next(part for part in decoder.children() if isinstance(part, torch.nn.ModuleList))
    norms = [part for name, part in decoder.named_children() if name in ("norm", "ln_f", "final_layer_norm")]
    later = {*layers[-1].modules(), *norms, model.get_output_embeddings()}
    devices = {module: torch.device("meta", int(module in later)) for module in model.modules()}
    with FakeTensorMode(), IndexOnItsDevice():
        for module, device in devices.items():
            for tensors in (module._parameters, module._buffers):
                for key, real in tensors.items():
                    if real is not None:
                        tensors[key] = torch.empty(real.shape, dtype=real.dtype, device=device)
        # The hooks of accelerate's dispatch, which itself refuses fake devices. The root's moves every argument.
        monkeypatch.setattr(hooks, "set_module_tensor_to_device", lambda *_, **__: None)
        blocks = {name: devices[part] for name, part in model.named_modules() if part in {model, *layers, *norms}}
        hooks.attach_align_device_hook_on_blocks(model, blocks, offload={name: False for name in blocks if name})
        requests = [replace(request, query_start=0) for request in random_requests(0, count=5)]
        engine = Engine(model, batch_tokens=48)
        scored = dict(engine.score(ScoringTree.of(requests)))
        generated = dict(engine.generate(PromptTree.of(requests), lambda index, tokens: len(tokens) > index % 2))
    for results in (scored, generated):
        assert [results[index].states.shape for index in range(5)] == [(2, 5, 32)] * 5


class IndexOnItsDevice(TorchFunctionMode):
    """Fake tensors allow an index from another device, and real ones only from the CPU."""

    def __torch_function__(self, function, types, arguments=(), options=None):
        if function is torch.Tensor.__getitem__:
            tensor, index = arguments
            for part in index if isinstance(index, tuple) else [index]:
                assert not torch.is_tensor(part) or part.device in (tensor.device, torch.device("cpu")), "index"
        return function(*arguments, **options or {})
