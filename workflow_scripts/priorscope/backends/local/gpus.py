"""Share a machine's NVIDIA GPUs among processes. Needs no torch: it runs before CUDA starts."""

import getpass
import itertools
import logging
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

from filelock import FileLock, Timeout

from priorscope.backends import progress
from priorscope.common.files import file_name

log = logging.getLogger(__name__)

VARIABLE = "CUDA_VISIBLE_DEVICES"
POLL_SECONDS = 1


def visible_gpus() -> list[str]:
    """Their ids, in the order in which CUDA numbers them for this process."""
    if VARIABLE in os.environ:
        return [gpu for gpu in os.environ[VARIABLE].replace(" ", "").split(",") if gpu not in ("", "-1")]
    return [index for index, *_ in _query("index")]


def number_as_nvidia_smi() -> None:
    """CUDA would put the fastest card first. It counts only before CUDA starts."""
    if VARIABLE not in os.environ:
        os.environ.setdefault("CUDA_DEVICE_ORDER", "PCI_BUS_ID")


@contextmanager
def leased_gpus(count: int) -> Iterator[None]:
    """Hold GPUs for a job, and show its process only those."""
    with held_gpus(count) as held:
        if visible_gpus():
            number_as_nvidia_smi()
            os.environ[VARIABLE] = ",".join(held)
        yield


@contextmanager
def held_gpus(count: int) -> Iterator[list[str]]:
    """Wait for GPUs that no other process holds, and take those with the most free memory.

    The locks end with the process, however it ends.
    """
    gpus = visible_gpus()
    count = min(count, len(gpus))
    for attempt in itertools.count():
        with ExitStack() as locks:
            held: list[str] = []
            for gpu in _emptiest_first(gpus) if 0 < count < len(gpus) else gpus:
                if len(held) < count:
                    with suppress(Timeout):
                        locks.enter_context(_lock(_lock_file(gpu)))
                        held.append(gpu)
            if len(held) == count:
                if gpus:
                    log.info("Using GPUs: %s", ", ".join(held) or "none")
                yield held
                return
        if not attempt:
            _say_waiting()
        time.sleep(POLL_SECONDS)


def _say_waiting() -> None:
    message = "Waiting for a GPU that another priorscope process holds, such as a run or a notebook."
    if not progress.report(message):
        log.warning("%s Set `device: cpu` to do without.", message)


def _lock_file(gpu: str) -> Path:
    """Under Slurm, ids mean something only within a job."""
    folder = Path(tempfile.gettempdir(), f"priorscope-{getpass.getuser()}", os.environ.get("SLURM_JOB_ID", ""))
    folder.mkdir(parents=True, exist_ok=True)
    return folder / f"{file_name(gpu)}.lock"


@cache
def _lock(path: Path) -> FileLock:
    """One reentrant lock per card, so that a process with two models never waits for itself."""
    return FileLock(path, timeout=0, thread_local=False)


def _emptiest_first(gpus: list[str]) -> list[str]:
    """Our locks say nothing of other people's programs, but the free memory does."""
    rows = _query("index,uuid,memory.free")
    free = {name: int(megabytes) for *names, megabytes in rows if megabytes.isdigit() for name in names}
    return sorted(gpus, key=lambda gpu: -free.get(gpu, 0))


def _query(fields: str) -> list[list[str]]:
    """A row for each card, or none without nvidia-smi."""
    if not shutil.which("nvidia-smi"):
        return []
    query = ["nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader,nounits"]
    done = subprocess.run(query, capture_output=True, text=True, timeout=60)
    return [] if done.returncode else [line.split(", ") for line in done.stdout.strip().splitlines()]
