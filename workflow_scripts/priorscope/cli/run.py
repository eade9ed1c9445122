"""`priorscope run`: Snakemake on the packaged workflow, with one line of progress in place of its messages."""

import os
import re
import shlex
import signal
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import chdir, contextmanager, suppress
from pathlib import Path

import psutil

from priorscope.cli.arguments import option, snakemake_arguments
from priorscope.cli.status import LAST_PROFILE, going_on
from priorscope.common.errors import shortened
from priorscope.common.files import require_writable, write_text
from priorscope.common.process import STOPPED, handling_interrupts, importing
from priorscope.workflow.display import Display
from priorscope.workflow.invocation import Invocation
from priorscope.workflow.lock import busy_error, live_run
from priorscope.workflow.logs import DISPLAY
from priorscope.workflow.status import Failure, describe_failures, failed_models

# With any of these, the user gets Snakemake's own messages.
SNAKEMAKES_OUTPUT = re.compile(
    r"-[a-zA-Z]*[npt][a-zA-Z]*"
    r"|--(dry-?run|verbose|printshellcmds|debug-dag|logger|show-failed-logs|touch|delete-|cleanup-|list|lint|report).*"
)
MOST_LINES = 36  # of a run that succeeds, when its output is a file; `make run` adds a few
MOST_FAILURES = 3
TAIL_LINES = 5


def run(arguments: list[str], preset: Path | None, without: Sequence[str] = ()) -> int:
    typed = ["priorscope", "run", *(["--preset", preset.stem] if preset else []), *arguments]
    again = shlex.join([*typed, *(part for model in without for part in ("--without", model))])
    given = snakemake_arguments(arguments, preset, without)
    if any(map(SNAKEMAKES_OUTPUT.fullmatch, arguments)):
        os.execv(sys.executable, [sys.executable, "-P", "-m", "snakemake", *given])

    folder = Path(option(arguments, "--directory", "-d") or ".").absolute()
    _require_room(folder)
    with suppress(FileNotFoundError), chdir(folder):
        if owner := live_run():
            raise busy_error(owner)
    if profile := option(arguments, "--profile"):
        write_text(folder / LAST_PROFILE, profile)

    Invocation.latest = Display.latest = None
    with _holding_back_stderr() as printed:
        status = _call_snakemake([*given, "--logger", "priorscope"])
    if not status:
        if Display.latest:  # which --help and --version do not make
            _conclude(Display.latest)
        return 0
    _require_room(folder)  # on a full disk, no log can say so
    lines = [status] if isinstance(status, str) else _failure_lines(Display.latest, printed[-TAIL_LINES:], again)
    print(*lines, sep="\n", file=sys.stderr)
    return 1


def _require_room(folder: Path) -> None:
    for name in (".", "results", ".snakemake"):
        require_writable(folder / name)


@contextmanager
def _holding_back_stderr() -> Iterator[list[str]]:
    """Leave the terminal to the display. The list gets the lines that Snakemake and starting jobs wrote there."""
    lines: list[str] = []
    with (
        os.fdopen(os.dup(2), "w", buffering=1) as Display.terminal,
        tempfile.TemporaryFile("w+", errors="replace") as held,
    ):
        os.dup2(held.fileno(), 2)
        try:
            yield lines
        finally:
            os.dup2(Display.terminal.fileno(), 2)
        held.seek(0)
        lines += filter(str.strip, held.read().splitlines())


def _call_snakemake(arguments: list[str]) -> str | int | None:
    """Return its exit status, or the Snakefile's message. An interrupt waits for the jobs to store their replies."""
    with importing():  # only now, since a dry run leaves this process and would import it twice
        from snakemake import cli as snakemake

    jobs: list[psutil.Process] = []
    signals: list[int] = []

    def stop(number: int) -> None:
        """Pass the signal on to the jobs, since it may have come to this process alone."""
        signals.append(number)
        jobs.extend(psutil.Process().children(recursive=True))
        for job in jobs:
            with suppress(psutil.Error):
                job.terminate()
        if len(signals) == 1 or signals.count(signal.SIGINT) > 1:
            raise KeyboardInterrupt

    os.environ[DISPLAY], status = "1", None
    try:
        with handling_interrupts(stop):
            snakemake.main(arguments)
    except SystemExit as end:
        status = end.code
    finally:
        del os.environ[DISPLAY]
        if Display.latest:
            Display.latest.close()
        while any(map(_is_working, jobs)):
            time.sleep(0.05)
    if signals:
        raise KeyboardInterrupt
    return status


def _is_working(job: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return bool(job.is_running() and job.status() != psutil.STATUS_ZOMBIE)
    return False


def _failure_lines(display: Display | None, printed: list[str], again: str) -> list[str]:
    """Return each failure's cause and log, and the command that goes on without the models that failed."""
    if not display:  # Snakemake has refused its arguments
        return [*printed[-1:], "Targets go before the options, which may swallow them."]
    if not (display.failed and Invocation.latest):
        return display.errors or printed or ["Error: Snakemake failed."]
    with chdir(Invocation.latest.folder):
        failures = [_failure(display, job, printed) for job in display.failed]
    of_models, others = [each for each in failures if each.model], [each for each in failures if not each.model]
    messages = describe_failures(others)
    if len(messages) > MOST_FAILURES:
        messages[MOST_FAILURES:] = [f"{len(messages) - MOST_FAILURES} more steps failed. See results/logs/."]
    lines = [f"Error: {message}" for message in messages + describe_failures(of_models)]
    return lines + going_on(Invocation.latest.plan, failed_models(failures), again)


def _failure(display: Display, job: int, printed: list[str]) -> Failure:
    """Return a job's failure. If its log has no cause, the executor's goes there, where `status` finds it."""
    _, log, names = display.jobs[job]
    if (cause := log.failure()) is None or cause == STOPPED:
        last_lines = [shortened(line, 200) for line in log.lines()[-TAIL_LINES:] or printed if line != STOPPED]
        cause = "\n".join([display.failed[job].strip(), *last_lines])
        log.add_failure(cause)
    return Failure.of(cause, log, names)


def _conclude(display: Display) -> None:
    """Say how many steps ran and, if they were for the default target, print the summary."""
    if not display.steps:
        print(*display.messages[-1:])  # such as that there is nothing to be done
        return
    print(f"Finished {display.steps_done} of {display.steps} steps.")
    if Invocation.latest and any(job.rule == "all" for job in display.jobs.values()):
        from priorscope.cli import summary  # only now, since it imports matplotlib

        with chdir(Invocation.latest.folder):
            lines = summary.summary_lines(Invocation.latest.plan) if summary.has_results(Invocation.latest.plan) else []
        if len(lines) > (room := MOST_LINES - display.lines - 1) and not sys.stdout.isatty():
            lines = summary.shortened(lines, room)
        sys.stdout.writelines(f"{line}\n" for line in lines)
