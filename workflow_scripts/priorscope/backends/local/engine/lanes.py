"""Two streams of work at once, each in a forked process with half of the CPU's threads.

A small model's forward pass is thousands of short operations. In one stream, all threads wait for Python and for the
slowest of them after each one, and two streams in one process would wait for Python's lock. A forked process shares
the weights without copying them. It also inherits every lock as it stood, so work in a lane must not log or print:
another thread may have been doing so.
"""

import os
import signal
import sys
import traceback
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from multiprocessing.connection import Connection, Pipe, wait
from typing import Any, NoReturn

import torch

from priorscope.backends.local.encoding import TOKENISING
from priorscope.common.errors import PriorscopeError
from priorscope.common.process import SIGNALS

LANES = 2
WIDEST_MODEL = 1024  # in a wider one the products are long enough, and a second set of keys and values is dear
KILLED = "A scoring process was killed, perhaps for lack of memory. The replies so far are stored, so run again."

Send = Callable[[Any], None]
Work = Callable[[Send], None]

# A forked process, be it a lane or a pool's worker, lacks its parent's other threads. It would wait for ever for
# OpenMP's, and for one that was tokenising.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))
    os.register_at_fork(
        before=TOKENISING.acquire, after_in_parent=TOKENISING.release, after_in_child=TOKENISING.release
    )


def are_useful(model: Any) -> bool:
    width = getattr(model.config.get_text_config(), "hidden_size", None)
    can_fork = sys.platform == "linux"  # macOS's libraries do not survive it
    return can_fork and torch.get_num_threads() % LANES == 0 and width is not None and width <= WIDEST_MODEL


def side_by_side(works: Sequence[Work]) -> Generator[Any, None, None]:
    """Call each function in a lane of its own. Yield what they send as it comes, and raise what they raise."""
    with ExitStack() as stack:
        readers: list[Any] = []
        threads = max(1, torch.get_num_threads() // LANES)
        for work in works:
            reader, writer = Pipe(duplex=False)
            readers.append(stack.enter_context(reader))
            with writer:
                if not (process := os.fork()):
                    _lane(work, threads, writer, readers)
            stack.callback(_end, process)
        while readers:
            for ready in wait(readers):
                if (message := _receive(ready)) is None:
                    readers.remove(ready)
                else:
                    yield message


def _lane(work: Work, threads: int, writer: Connection, readers: list[Connection]) -> NoReturn:
    """Do the work, and then send None or the error."""

    def on_half_the_threads() -> None:
        torch.get_num_threads()  # a thread's first call would undo what it has set
        torch.set_num_threads(threads)
        work(writer.send)

    try:
        for reader in readers:
            reader.close()  # so that sending fails, and ends the lane, if the parent is killed
        for number in SIGNALS:
            signal.signal(number, signal.SIG_IGN)  # the parent ends its lanes
        # This thread's OpenMP workers were not forked, and it would wait for them for ever. A new one starts its own.
        ThreadPoolExecutor(1).submit(on_half_the_threads).result()
        writer.send(None)
    except BaseException as error:
        error.add_note(traceback.format_exc())  # a traceback cannot be sent
        writer.send(error)
    finally:
        os._exit(0)


def _receive(reader: Any) -> Any:
    try:
        message = reader.recv()
    except (EOFError, OSError):
        raise PriorscopeError(KILLED) from None
    if isinstance(message, BaseException):
        raise message
    return message


def _end(process: int) -> None:
    os.kill(process, signal.SIGKILL)
    os.waitpid(process, 0)
