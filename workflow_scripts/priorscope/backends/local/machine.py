"""What can be known of this machine without importing torch, which takes seconds."""

import os
import sys
import threading
from contextlib import AbstractContextManager
from pathlib import Path

from priorscope.backends.local.gpus import VARIABLE
from priorscope.config.models import ModelSetup

GPU_DEVICE_FILES = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg", "/dev/nvmap")  # NVIDIA, AMD, WSL, Jetson
CPU_INFO = Path("/proc/cpuinfo")
SPIN_COUNT = 10_000

_turns: dict[int, AbstractContextManager[object]] = {}  # by process, since a fork may copy a lock that is held


def taking_turns() -> AbstractContextManager[object]:
    """Return the lock that a thread holds while it loads or runs a local model.

    A pass changes the model's attention and PyTorch's settings, and may fork, so it must not overlap with another.
    """
    return _turns.setdefault(os.getpid(), threading.RLock())


def may_use_cuda(model: ModelSetup) -> bool:
    """False only if it certainly will not."""
    if model.gpus_to_lease == 0:
        return False
    if model.device != "auto":
        return model.device == "cuda"
    if sys.platform == "darwin" or os.environ.get(VARIABLE) in ("", "-1"):
        return False
    return sys.platform != "linux" or any(Path(name).exists() for name in GPU_DEVICE_FILES)


def may_use_gpu(model: ModelSetup) -> bool:
    """CUDA, or a Mac's."""
    return may_use_cuda(model) or model.device == "mps" or (model.device == "auto" and sys.platform == "darwin")


def limit_spinning() -> None:
    """Let PyTorch's idle threads sleep sooner. It counts only before torch is imported.

    By default they spin for milliseconds after each operation, and on a busy machine that uses up their turn.
    """
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", str(SPIN_COUNT))


def cpu_has_bfloat16() -> bool:
    return CPU_INFO.exists() and "avx512_bf16" in CPU_INFO.read_text()


def is_out_of_memory(error: BaseException) -> bool:
    signs = ("out of memory", "can't allocate memory")  # MPS and the CPU raise a plain RuntimeError
    named = type(error).__name__ == "OutOfMemoryError"
    return named or isinstance(error, MemoryError) or any(sign in str(error) for sign in signs)
