"""Modules that replace a model's own: a float32 head on any device, and faster ones for a CPU that compute the same."""

import ctypes
import platform
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers.pytorch_utils import Conv1D

from priorscope.backends.local.devices import has_bfloat16
from priorscope.backends.local.engine import onednn
from priorscope.backends.local.engine.attention import ACTIVE

LLAMA_LIKE = ("Llama", "Mistral", "Qwen2", "Qwen3")
GLIBC = platform.libc_ver()[0] == "glibc"
MALLOC_OPTIONS = {-1: 1 << 29, -3: 1 << 25, -8: 1}  # M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX
# transformers' activation classes, as oneDNN's fused operations
FUSED = {
    "NewGELUActivation": onednn.GELU_TANH,
    "GELUTanh": onednn.GELU_TANH,
    "GELUActivation": onednn.GELU,
    "SiLUActivation": onednn.SILU,
}
# (linear layer, activation applied straight after it) within an MLP
ACTIVATED = (("c_fc", "act"), ("fc_in", "act"), ("dense_h_to_4h", "act"), ("gate_proj", "act_fn"))
# The head's weights are converted a part at a time, since a float32 copy of a large one would take gigabytes.
PART_ON_CPU = 1 << 20  # stays in the CPU's cache
PART_ON_GPU = 1 << 26


class Float32Head(nn.Module):
    """The output head. In 16 bits a logit near 100 is rounded to the nearest half, which turns scores into ties."""

    def __init__(self, head: nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = head.weight, head.bias

    def forward(self, states: Tensor) -> Tensor:
        states = states.to(self.weight.device, torch.float32)
        size = PART_ON_CPU if self.weight.is_cpu else PART_ON_GPU
        parts = self.weight.split(max(1, size // self.weight.shape[1]))
        logits = torch.cat([functional.linear(states, part.float()) for part in parts], dim=-1)
        return logits if self.bias is None else logits + self.bias


def use_float32_head(model: Any) -> None:
    head = model.get_output_embeddings()
    parts = set(head.modules()) if head is not None else set()  # an adapter wraps the linear layer
    for name, part in list(model.named_modules()):
        if part in parts and type(part) is nn.Linear and part.weight.dtype != torch.float32:
            model.set_submodule(name, Float32Head(part))


class OneDnnLinear(nn.Module):
    """A linear layer whose packed weights replace the originals."""

    def __init__(self, weight: Tensor, bias: Tensor | None, pack: bool = True) -> None:
        super().__init__()
        self.matrix = onednn.pack(weight.detach()) if pack else weight.detach()
        self.bias_vector = None if bias is None else bias.detach().clone()
        self.activation = onednn.NONE

    def forward(self, states: Tensor) -> Tensor:
        return onednn.linear(states.to(self.matrix.dtype), self.matrix, self.bias_vector, self.activation)


class GatedMLP(nn.Module):
    """Llama's MLP, with the gate multiplied in as the second product is written."""

    def __init__(self, mlp: Any) -> None:
        super().__init__()
        self.gate, self.up, self.down = mlp.gate_proj, mlp.up_proj, mlp.down_proj

    def forward(self, states: Tensor) -> Tensor:
        output: Tensor = self.down(onednn.linear_times(states, self.up.matrix, self.up.bias_vector, self.gate(states)))
        return output


class WantedRowsOnly(nn.Module):
    """The last layer's MLP feeds no later token, so it skips the rows that nobody reads."""

    def __init__(self, mlp: nn.Module) -> None:
        super().__init__()
        self.mlp = mlp

    def forward(self, states: Tensor) -> Tensor:
        if (cache := ACTIVE.get(None)) is None or cache.wanted is None:
            whole: Tensor = self.mlp(states)
            return whole
        output = torch.zeros_like(states)
        rows = cache.wanted.on(states.device)
        output[:, rows] = self.mlp(states[:, rows])
        return output


def can_tune(model: Any) -> bool:
    if model.device.type != "cpu" or getattr(model, "is_quantized", False):
        return False
    if any(hasattr(module, "lora_A") for module in model.modules()):  # peft reads its layers' weights itself
        return False
    return bool(model.dtype == torch.float32 or (model.dtype == torch.bfloat16 and has_bfloat16("cpu")))


def linear_weight(module: Any) -> Tensor | None:
    """(outputs, inputs), if the module is a plain linear layer. A subclass may compute something else."""
    if type(module) is nn.Linear:
        return module.weight
    return module.weight.T if type(module) is Conv1D else None


def tune(model: Any) -> None:
    """Swap in the faster modules, in place."""
    keep_freed_memory()
    if onednn.is_fast():
        _leave_weights_file(model)
        _centre_head(model)
        _replace_linears(model)
        _fuse_activations(model)
        _replace_llama_modules(model)
        for module in model.modules():
            module.is_tuned = True  # read by the attention function
    blocks = [module for module in model.modules() if isinstance(getattr(module, "mlp", None), nn.Module)]
    if blocks and type(blocks[-1].mlp).__name__.endswith("MLP") and not hasattr(blocks[-1].mlp, "router"):
        blocks[-1].mlp = WantedRowsOnly(blocks[-1].mlp)
    if GLIBC:
        ctypes.CDLL(None).malloc_trim(0)  # the old weights leave holes that are too small for a batch's states


def keep_freed_memory() -> None:
    """glibc hands large freed blocks back to the system, and every layer then pays to fault them in again."""
    if GLIBC:
        for option, value in MALLOC_OPTIONS.items():
            ctypes.CDLL(None).mallopt(option, value)


def _leave_weights_file(model: Any) -> None:
    """Copy what will not be packed. A single tensor left in the mapped file keeps all of the file in memory."""
    for module in model.modules():
        if linear_weight(module) is None:
            for parameter in module.parameters(recurse=False):
                parameter.data = parameter.data.clone()


def _centre_head(model: Any) -> None:
    """Subtract the mean token's weights from a float32 head of its own, which changes no probability.

    All of Pythia's logits are near 800, where oneDNN's running sums would be off by 1e-3.
    """
    head, settings = model.get_output_embeddings(), vars(model.config.get_text_config())
    is_capped = any(value for key, value in settings.items() if "logit" in key and "cap" in key)
    if type(head) is nn.Linear and head.weight is not model.get_input_embeddings().weight and not is_capped:
        head.weight.data = head.weight.data - head.weight.data.mean(0)


def _replace_linears(model: Any) -> None:
    embedding = model.get_input_embeddings().weight
    # By name, so that no list keeps the old weights alive while the new ones are made.
    for name in [name for name, _ in model.named_modules()]:
        layer = model.get_submodule(name)
        if (weight := linear_weight(layer)) is not None:  # packing a head that is tied to the embeddings would copy it
            model.set_submodule(name, OneDnnLinear(weight, layer.bias, pack=weight is not embedding))
        elif isinstance(layer, Float32Head):
            bias = None if layer.bias is None else layer.bias.float()
            model.set_submodule(name, OneDnnLinear(layer.weight.float(), bias))


def _fuse_activations(model: Any) -> None:
    for mlp in list(model.modules()):
        for linear_name, activation_name in ACTIVATED:
            linear, activation = getattr(mlp, linear_name, None), getattr(mlp, activation_name, None)
            if isinstance(linear, OneDnnLinear) and type(activation).__name__ in FUSED:
                linear.activation = FUSED[type(activation).__name__]
                setattr(mlp, activation_name, nn.Identity())


def _replace_llama_modules(model: Any) -> None:
    for name, module in list(model.named_modules()):
        if type(module).__name__.removesuffix("RMSNorm") in LLAMA_LIKE:
            norm = nn.RMSNorm(len(module.weight), module.variance_epsilon)  # fewer temporaries, and one call
            norm.weight = module.weight
            model.set_submodule(name, norm)
        elif type(module).__name__.removesuffix("MLP") in LLAMA_LIKE and isinstance(module.act_fn, nn.Identity):
            model.set_submodule(name, GatedMLP(module))
