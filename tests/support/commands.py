"""`priorscope` and `snakemake` as a user types them, but in this process, which saves seconds of imports each."""

import logging
import os
import signal
import sys
import tempfile
from contextlib import ExitStack, chdir, contextmanager, nullcontext, redirect_stderr, redirect_stdout
from unittest import mock

from priorscope.cli.main import main
from snakemake import cli

from support.building import jobs_in_this_process
from support.workflow import Run, snakemake_arguments


def priorscope(folder, *arguments, status=0, job_processes=False):
    """Returns all that it printed. To see how a job's failure or notes are shown, ask for `job_processes`."""

    def become_snakemake(program, command):
        cli.main(command[command.index("snakemake") + 1 :])

    with mock.patch.object(os, "execv", become_snakemake):
        return _call(main, folder, arguments, status, job_processes)


def snakemake(folder, config, *arguments, status=0, job_processes=False, **options):
    arguments = snakemake_arguments(folder, config, *arguments, **options)
    return Run.printing(folder, _call(cli.main, folder, arguments, status, job_processes))


def _call(program, folder, arguments, status, job_processes):
    arguments, on_sigterm = list(map(str, arguments)), signal.getsignal(signal.SIGTERM)
    with (
        tempfile.TemporaryFile("w+") as printed,
        chdir(folder),
        mock.patch.dict(os.environ),
        mock.patch.object(logging.root, "handlers", []),  # pytest's would keep what is logged from being printed
        mock.patch.object(sys, "argv", ["program", *arguments]),
        nullcontext() if job_processes else jobs_in_this_process(),
    ):
        try:
            with _printing_to(printed):
                ended = program(arguments)
        except SystemExit as end:
            ended = end.code
        finally:
            signal.signal(signal.SIGTERM, on_sigterm)
        printed.seek(0)
        output = printed.read()
    if isinstance(ended, str):  # as Python treats an exit with a message
        ended, output = 1, f"{output}{ended}\n"
    assert ended == status, output
    return output


@contextmanager
def _printing_to(file):
    """By the descriptors, as under a shell's `>file 2>&1`, since `priorscope run` redirects them itself."""
    with ExitStack() as stack:
        for descriptor, redirect in ((1, redirect_stdout), (2, redirect_stderr)):
            earlier = os.dup(descriptor)
            stack.callback(os.close, earlier)
            stack.callback(os.dup2, earlier, descriptor)
            os.dup2(file.fileno(), descriptor)
            stack.enter_context(redirect(stack.enter_context(open(descriptor, "w", buffering=1, closefd=False))))
        yield
