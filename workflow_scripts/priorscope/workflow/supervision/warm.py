"""Small jobs start as forks of one process that has done their imports, which are most of such a job's time.

The command that Snakemake starts hands its arguments, environment and streams to that process, and waits for the
fork's status. If nobody answers, it runs the step itself. So that it starts quickly, this module imports late.
"""

import gc
import json
import os
import signal
import socket
import socketserver
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path

from priorscope.common.process import handling_interrupts, importing

ADDRESS = "PRIORSCOPE_WARM"
MAIN = "priorscope.workflow.steps.__main__"
# Beside the steps' modules: what they import only once they run.
LATE_IMPORTS = (
    *("priorscope.workflow.supervision.job", "pyarrow.dataset", "pyarrow.pandas_compat", "psutil", "requests"),
    *("matplotlib.backends.backend_pdf", "fontTools.subset", "sklearn.linear_model", "sklearn.feature_extraction.text"),
)
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")  # read on import
STREAMS = (0, 1, 2)
TAKEN = b"+"
KILLED_STATUS = 137


@contextmanager
def serving() -> Iterator[None]:
    """For the jobs that start meanwhile. The socket is in a folder that only this user can open."""
    from priorscope.common.files import scratch_folder

    with scratch_folder() as folder:
        address, silent = str(folder / "jobs"), subprocess.DEVNULL
        command = [sys.executable, "-P", "-m", __name__, address]
        with subprocess.Popen(command, stdin=silent, stdout=silent, stderr=silent, env=os.environ | ONE_THREAD) as warm:
            os.environ[ADDRESS] = address
            try:
                yield
            finally:
                del os.environ[ADDRESS]
                warm.kill()


def hand_over(arguments: list[str]) -> int | None:
    """The job's status, or None if it has to run in this process."""
    if ADDRESS not in os.environ or os.environ.get("OMP_NUM_THREADS") != "1":
        return None
    with socket.socket(socket.AF_UNIX) as connection:
        try:
            connection.connect(os.environ[ADDRESS])
            socket.send_fds(connection, [b"."], STREAMS)
            connection.sendall(json.dumps([arguments, str(Path.cwd()), dict(os.environ)]).encode() + b"\n")
            if connection.recv(1) != TAKEN:
                return None
        except OSError:
            return None
        with suppress(OSError), handling_interrupts(lambda _: connection.shutdown(socket.SHUT_WR)):
            if status := connection.recv(1):
                return status[0]
    return KILLED_STATUS


class _Job(socketserver.StreamRequestHandler):
    """Runs in the fork."""

    def handle(self) -> None:
        from priorscope.workflow.supervision.files import edited_module

        for own, given in zip(STREAMS, socket.recv_fds(self.request, 1, len(STREAMS))[1], strict=True):
            os.dup2(given, own)
        arguments, folder, environment = json.loads(self.rfile.readline())
        os.chdir(folder)
        os.environ.clear()
        os.environ.update(environment)
        if edited_module():  # on its own, the job may not load that one
            return
        self.request.sendall(TAKEN)
        threading.Thread(target=self._stop_with_the_command, daemon=True).start()
        status = import_module(MAIN).run_here(arguments)
        sys.stdout.flush()
        self.request.sendall(bytes([status]))

    def _stop_with_the_command(self) -> None:
        self.request.recv(1)  # returns once the command is interrupted or killed
        os.kill(os.getpid(), signal.SIGTERM)


class _Server(socketserver.ForkingMixIn, socketserver.UnixStreamServer):
    max_children = request_queue_size = 4096  # Snakemake sets the real limit
    run = os.getppid()

    def service_actions(self) -> None:
        super().service_actions()
        if os.getppid() != self.run:  # it was killed
            os._exit(0)

    def finish_request(self, request: socket.socket, client_address: str) -> None:  # type: ignore[override]
        self.socket.close()  # or a job that outlived this process would leave later ones waiting
        super().finish_request(request, client_address)


def _import_steps() -> None:
    from priorscope.common.records import Record

    main = import_module(MAIN)
    with importing():
        for step in main.STEPS.keys() - main.ON_COMPUTE_NODES:
            main.find_step(step)
        for name in LATE_IMPORTS:
            import_module(name)
        for record in Record.__subclasses__():
            record.model_rebuild()
    gc.freeze()  # so that a fork's garbage collector does not touch, and thereby copy, all this


if __name__ == "__main__":
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # for the forks: between jobs, Ctrl-C needs no traceback
    server = _Server(sys.argv[1], _Job)  # first, so that jobs wait for these imports and do not repeat them
    _import_steps()
    server.serve_forever()
