"""Which device and precision a model gets on this machine."""

import logging
import re
import warnings
from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from numpy.typing import NDArray

from priorscope.backends.local.gpus import number_as_nvidia_smi, visible_gpus
from priorscope.backends.local.machine import cpu_has_bfloat16
from priorscope.common.errors import PriorscopeError

log = logging.getLogger(__name__)

MOST_FLOAT32_PARAMETERS = 1_000_000_000  # small models lose the most to rounding, and are quick on a GPU anyway
MOST_MPS_SHARE = 0.8  # of the memory that a Mac's GPU may use, for float32 weights; the passes need the rest

Download = Callable[[], NDArray[Any]]


def choose_device(wanted: str, gpus: int | None = None) -> str:
    """With `gpus=0`, it keeps off NVIDIA cards as a job would."""
    if wanted == "cpu":
        return wanted
    if wanted in ("auto", "cuda") and gpus != 0 and _cuda_starts():
        return "cuda"
    if wanted in ("auto", "mps") and torch.backends.mps.is_available():
        return "mps"
    if wanted != "auto":
        raise PriorscopeError(f"`device: {wanted}` was asked for, but PyTorch finds none here. Use `auto`.")
    return "cpu"


@cache
def _cuda_starts() -> bool:
    """A GPU that PyTorch was built for but cannot use is an error, since the CPU would take many times as long."""
    number_as_nvidia_smi()
    with warnings.catch_warnings(record=True) as caught:  # PyTorch gives the cause only as a warning
        warnings.simplefilter("always")
        if torch.cuda.is_available():
            _require_kernels()
            return True
    if not visible_gpus():
        return False
    if not torch.version.cuda:
        log.warning("This machine has a GPU, but the installed PyTorch has no CUDA. Running on the CPU.")
        return False
    cause = " ".join(str(warning.message) for warning in caught) or "Is the NVIDIA driver too old for it?"
    raise PriorscopeError(
        f"This machine has a GPU, but PyTorch for CUDA {torch.version.cuda} cannot start it. {cause} "
        "Update the driver, install a PyTorch that fits it, or set `device: cpu`."
    )


def _require_kernels() -> None:
    """CUDA starts on a card that is too old for this PyTorch, such as a V100, and only the first kernel fails."""
    built = [
        (kind, int(number)) for kind, number in re.findall(r"(sm|compute)_(\d+)", " ".join(torch.cuda.get_arch_list()))
    ]
    for card in range(torch.cuda.device_count() if built else 0):  # ROCm names its architectures otherwise
        major, minor = torch.cuda.get_device_capability(card)
        # Machine code (sm) runs on later cards of its major version, and PTX (compute) on all later ones.
        if not any(
            number <= 10 * major + minor and (kind == "compute" or number // 10 == major) for kind, number in built
        ):
            raise PriorscopeError(
                f"PyTorch {torch.__version__} has no kernels for the {torch.cuda.get_device_name(card)} (compute "
                f"capability {major}.{minor}). Install a build that has, such as that for CUDA 12.6 on a V100 or P100; "
                "or hide the card with CUDA_VISIBLE_DEVICES, or set `device: cpu`."
            )


def wants_16_bits(device: str, parameters: int) -> bool:
    """Whether a model is large for a CUDA GPU, or more than a Mac's can hold in float32."""
    if device == "mps":
        return bool(4 * parameters > MOST_MPS_SHARE * torch.mps.recommended_max_memory())
    return parameters > MOST_FLOAT32_PARAMETERS


def has_bfloat16(device: str) -> bool:
    if device == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device == "mps" or cpu_has_bfloat16()


def to_device(values: NDArray[Any], device: torch.device) -> torch.Tensor:
    """Upload an array without waiting for the device's earlier work."""
    tensor = torch.as_tensor(values)
    return (tensor.pin_memory() if device.type == "cuda" else tensor).to(device, non_blocking=device.type != "mps")


def download(tensor: torch.Tensor) -> Download:
    """Begin to copy a tensor to the host. Calling the result is the one place where the engine waits for a device."""
    copy = tensor.to("cpu", non_blocking=tensor.is_cuda)
    copied = torch.cuda.current_stream(tensor.device).record_event() if tensor.is_cuda else None

    def wait() -> NDArray[Any]:
        if copied is not None:
            copied.synchronize()
        return copy.numpy()

    return wait


def to_host(tensor: torch.Tensor) -> NDArray[Any]:
    return download(tensor)()
