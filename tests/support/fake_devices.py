"""The engine on two devices that hold no values. Fake tensors refuse to mix devices, or to hand the host a value."""

from dataclasses import replace

import numpy as np
import torch
from accelerate import hooks
from priorscope.backends.local.engine import engine, states
from priorscope.backends.local.engine.kernels import use_float32_head
from priorscope.backends.local.engine.tree import PromptTree, ScoringTree
from torch._subclasses import FakeTensorMode
from torch.overrides import TorchFunctionMode

from support.models import random_model, random_requests


def run_on_two_fake_devices(name, monkeypatch):
    """Score, read states and generate in bfloat16. Return the order of the passes and waits while scoring."""
    events = []

    def download(tensor):
        begun = events.count("pass")
        return lambda: events.append(f"wait for {begun}") or np.zeros(tensor.shape, np.float32)

    for module in (engine, states):
        monkeypatch.setattr(module, "download", download)
    model = random_model(name, tie_word_embeddings=False).to(torch.bfloat16).requires_grad_(False)
    model.register_forward_pre_hook(lambda *_: events.append("pass"))
    use_float32_head(model)
    with FakeTensorMode(), NoWaiting():
        _split(model, monkeypatch)
        requests = [replace(request, query_start=0) for request in random_requests(0, count=5)]
        scored = dict(engine.Engine(model, batch_tokens=24).score(ScoringTree.of(requests)))
        while_scoring = events.copy()
        generated = engine.Engine(model, batch_tokens=48).generate(
            PromptTree.of(requests), lambda index, tokens: len(tokens) > index % 2
        )
        for results in (scored, dict(generated)):
            assert [results[index].states.shape for index in range(5)] == [(2, 5, 32)] * 5
    return while_scoring


def _split(model, monkeypatch):
    """Put the last layer and the head on a second device."""
    decoder = model.get_decoder()
    layers = next(part for part in decoder.children() if isinstance(part, torch.nn.ModuleList))
    norms = [part for name, part in decoder.named_children() if name in ("norm", "ln_f", "final_layer_norm")]
    later = {*layers[-1].modules(), *norms, model.get_output_embeddings()}
    devices = {module: torch.device("meta", int(module in later)) for module in model.modules()}
    for module, device in devices.items():
        for tensors in (module._parameters, module._buffers):
            for key, real in tensors.items():
                if real is not None:
                    tensors[key] = torch.empty(real.shape, dtype=real.dtype, device=device)
    # The hooks of accelerate's dispatch, which itself refuses fake devices. The root's moves every argument.
    monkeypatch.setattr(hooks, "set_module_tensor_to_device", lambda *_, **__: None)
    blocks = {name: devices[part] for name, part in model.named_modules() if part in {model, *layers, *norms}}
    hooks.attach_align_device_hook_on_blocks(model, blocks, offload={name: False for name in blocks if name})


class NoWaiting(TorchFunctionMode):
    """Refuse what a real device would wait for: a blocking copy from or to the host, or an index that needs one."""

    def __torch_function__(self, function, types, arguments=(), options=None):
        result = function(*arguments, **options or {})
        if not torch.is_tensor(result):
            return result
        if function is torch.Tensor.__getitem__:
            for part in arguments[1] if isinstance(arguments[1], tuple) else [arguments[1]]:
                is_here = part.device == result.device if torch.is_tensor(part) else np.ndim(part) == 0
                assert is_here, "an index from elsewhere"
        elif function is torch.Tensor.add_:  # fake tensors check only the sum that is not in place
            torch.add(*arguments)
        elif function in (torch.Tensor.to, torch.Tensor.cpu, torch.tensor, torch.as_tensor):
            was_on_host = not torch.is_tensor(arguments[0]) or arguments[0].is_cpu
            assert was_on_host == result.is_cpu or (options or {}).get("non_blocking"), "a blocking copy"
        return result
