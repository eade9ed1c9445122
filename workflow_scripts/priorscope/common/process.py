"""How a process starts and stops. Every job of the workflow is one, and a short one is mostly imports."""

import gc
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from priorscope.common.errors import PriorscopeError

# Ctrl-C, a closed terminal and a cancelled cluster job.
SIGNALS = [number for number in signal.Signals if number.name in ("SIGINT", "SIGHUP", "SIGTERM")]
STOPPED = "Stopped. What was scored is stored, and the same command goes on from there."
STOPPED_STATUS = 130
RUN_ID = "PRIORSCOPE_RUN"  # in the environment of one run's jobs


def require_unix() -> None:
    try:
        import fcntl  # noqa: F401
    except ImportError:
        raise PriorscopeError(
            "The workflow needs Linux or macOS. On Windows, run it in WSL, the Windows Subsystem for Linux. "
            "`init`, `check` and `predict` do not need that."
        ) from None


@contextmanager
def importing() -> Iterator[None]:
    """Pause the garbage collector, which would search a growing heap of new modules many times for nothing."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextmanager
def handling_interrupts(handler: Callable[[int], None]) -> Iterator[None]:
    """Call `handler` with the signal's number instead. A signal that is ignored, as under `nohup`, stays so."""
    is_main_thread = threading.current_thread() is threading.main_thread()  # no other may set a handler
    numbers = [number for number in SIGNALS if is_main_thread and signal.getsignal(number) != signal.SIG_IGN]
    previous = {number: signal.signal(number, lambda number, _: handler(number)) for number in numbers}
    try:
        yield
    finally:
        for number, earlier in previous.items():
            signal.signal(number, earlier)


@contextmanager
def interrupts_as_ctrl_c() -> Iterator[None]:
    """So that `finally` stores what was computed. One stop often sends several signals, and only the first counts."""
    received: list[int] = []

    def interrupt(number: int) -> None:
        is_new = not received or (number == signal.SIGINT and number in received)
        received.append(number)
        if is_new:
            raise KeyboardInterrupt

    with handling_interrupts(interrupt):
        yield


@contextmanager
def postponing_interrupts(stopping: threading.Event) -> Iterator[None]:
    """An interrupt only sets `stopping`, and takes effect after the block. A second Ctrl-C does so at once."""
    received: list[int] = []

    def postpone(number: int) -> None:
        if number == signal.SIGINT and number in received:
            raise KeyboardInterrupt
        received.append(number)
        stopping.set()

    with handling_interrupts(postpone):
        yield
    if received:
        signal.raise_signal(received[0])
