"""One run at a time in a folder, and one job at a time at a server.

Snakemake's own lock outlives a run that is killed, so profiles/default turns it off. This one is held by the operating
system, and ends with its process.
"""

import os
import socket
import time
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from priorscope.common.errors import PriorscopeError
from priorscope.common.files import remove_temporary_files
from priorscope.common.records import Record

if TYPE_CHECKING:
    from priorscope.backends.service import Service

RUN_FOLDER = Path(".snakemake/priorscope")
LOCK, OWNER = RUN_FOLDER / "run.lock", RUN_FOLDER / "run.json"
PATIENCE_SECONDS = 1  # `status` holds the lock for a moment, to see whether it is free


class Owner(Record):
    """The run that holds the folder, or that was killed while it did."""

    host: str
    pid: int
    started: float


class RunLock:
    def __init__(self) -> None:
        self._lock = FileLock(LOCK.absolute(), timeout=PATIENCE_SECONDS, thread_local=False)

    def acquire(self) -> None:
        """Take the folder and clear up after a killed run, or raise an error that names the run that has it."""
        try:
            self._lock.acquire()
        except Timeout:
            raise busy_error(read_owner()) from None
        if OWNER.exists():
            remove_temporary_files(Path("results"))
        Owner(host=socket.gethostname(), pid=os.getpid(), started=time.time()).write(OWNER)

    def release(self) -> None:
        OWNER.unlink(missing_ok=True)
        self._lock.release()


def read_owner() -> Owner | None:
    with suppress(OSError, ValueError):
        return Owner.read(OWNER)
    return None


def live_run() -> Owner | None:
    """Return the run that is at work in this folder, if there is one."""
    if owner := read_owner():
        try:
            with FileLock(LOCK, timeout=0):
                return None
        except (Timeout, PermissionError):  # the second, for another user's run
            return owner
    return None


def turn_at(service: "Service") -> AbstractContextManager[object]:
    """Wait until no other job asks this server's model. Experiments share requests, and none is to be paid twice."""
    return FileLock(RUN_FOLDER / f"{service.store.folder.name}.lock") if service.model.api else nullcontext()


def busy_error(owner: Owner | None) -> PriorscopeError:
    which = f" (process {owner.pid} on {owner.host})" if owner else ""
    return PriorscopeError(f"Another run{which} is at work in {Path.cwd()}. Wait for it, or stop it.")
