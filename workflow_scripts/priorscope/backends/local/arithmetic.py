"""The arithmetic of a forward pass, whatever the calling program has told PyTorch."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import torch


@contextmanager
def own_arithmetic() -> Iterator[None]:
    """Compute in the weights' own type, and then restore the caller's settings.

    Replies are stored by that type, so autocast or TF32 in a notebook must not round them.
    """
    with ExitStack() as stack, _whole_float32(), _flushing():
        for device in filter(torch.is_autocast_enabled, ("cpu", "cuda", "mps")):
            stack.enter_context(torch.autocast(device, enabled=False))
        stack.callback(torch.set_default_dtype, torch.get_default_dtype())
        torch.set_default_dtype(torch.float32)
        yield


@contextmanager
def _whole_float32() -> Iterator[None]:
    """Keep products of float32 matrices from being computed in TF32 or bfloat16."""
    libraries = torch.backends.cuda.matmul, torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
    by_library, overall = [library.fp32_precision for library in libraries], "highest"
    with suppress(RuntimeError):  # it has no one value if the caller set a library's
        overall = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("highest")
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(overall)
        for library, precision in zip(libraries, by_library, strict=True):
            library.fp32_precision = precision


@contextmanager
def _flushing() -> Iterator[None]:
    """Count numbers under 1e-38 as 0 in this thread, and in the threads that it starts meanwhile.

    Sharp attention, such as Pythia's, is full of them, and they slow an Intel CPU's products sevenfold.
    """
    before = sys.float_info.min / 2 == 0
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(before)
