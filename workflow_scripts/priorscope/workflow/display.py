"""What `priorscope run` shows in place of Snakemake's own messages: one line of progress, warnings and failures."""

import logging
import os
import shutil
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, TextIO
from urllib.parse import unquote

from snakemake_interface_logger_plugins.base import LogHandlerBase
from snakemake_interface_logger_plugins.common import LogEvent
from tqdm import tqdm

from priorscope.workflow.logs import KILLED, PROGRESS, JobLog

REDRAW_SECONDS = 0.5
FIRST_LINE_SECONDS = 60  # in a file, each further line of progress comes four times as late
MOST_WARNINGS = 6


class StartedJob(NamedTuple):
    rule: str
    log: JobLog
    names: dict[str, str]  # its wildcards


class Display(LogHandlerBase):  # type: ignore[misc]
    """A Snakemake logger. Snakemake makes the instance, so `priorscope run` finds it as `latest`."""

    latest: ClassVar["Display | None"] = None
    terminal: ClassVar[TextIO] = sys.stderr

    writes_to_stream, writes_to_file = True, False
    has_filter, has_formatter, needs_rulegraph = True, True, False

    def __post_init__(self) -> None:
        self.messages: list[str] = []  # Snakemake's, for calls such as `--unlock` that run no job
        self.errors: list[str] = []  # Snakemake's, which repeat a job's failure if there was one
        self.jobs: dict[int, StartedJob] = {}
        self.failed: dict[int, str] = {}  # the executor's words on each job that no retry has made good
        self.steps = self.steps_done = self.lines = 0
        self._warnings: set[str] = set()
        self._running: set[int] = set()
        self._bar: tqdm | None = None
        self._finished = threading.Event()
        Display.latest = self

    def emit(self, record: logging.LogRecord) -> None:
        details = vars(record)
        match details.get("event"):
            case LogEvent.RUN_INFO:
                self._start(details["stats"]["total"])
            case LogEvent.JOB_INFO:
                self.jobs[details["jobid"]] = _started(details)
                self._running.add(details["jobid"])
                self.failed.pop(details["jobid"], None)
            case LogEvent.JOB_FINISHED:
                self._end(details["job_id"])
            case LogEvent.PROGRESS:
                self.steps_done, self.steps = details["done"], details["total"]
            case LogEvent.JOB_ERROR:
                self._end(details["jobid"])
                self.jobs.setdefault(details["jobid"], _started(details))
                self.failed[details["jobid"]] = details["rule_msg"] or KILLED
            case _ if record.levelno >= logging.ERROR:
                self.errors.append(_error_text(record))
            case None if record.levelno == logging.WARNING and not self.failed:  # later ones are about cleaning up
                self._warn(record.getMessage())
            case None:
                self.messages.append(record.getMessage())

    def close(self) -> None:
        with self.lock:
            if not self._finished.is_set():
                self._finished.set()
                if self._bar is not None:
                    self._bar.close()
                if len(self._warnings) > MOST_WARNINGS:
                    self._print(f"Further notes, in results/logs/: {len(self._warnings) - MOST_WARNINGS}.")
        super().close()

    def _start(self, steps: int) -> None:
        if not self.steps:
            shutil.rmtree(PROGRESS, ignore_errors=True)
            PROGRESS.mkdir(parents=True, exist_ok=True)
            if self.terminal.isatty():
                form = "{bar:16} {elapsed} {desc}"
                self._bar = tqdm(total=steps, file=self.terminal, bar_format=form, leave=False, dynamic_ncols=True)
            threading.Thread(target=self._keep_drawing, daemon=True).start()
        self.steps = steps

    def _keep_drawing(self) -> None:
        start, next_line = time.monotonic(), FIRST_LINE_SECONDS
        while not self._finished.wait(REDRAW_SECONDS):
            with self.lock:
                for job in self._running:
                    self._warn(*self.jobs[job].log.notes())
                line = self._progress()
                if self._bar is not None and not self._finished.is_set():
                    self._bar.n = self.steps_done
                    self._bar.set_description_str(line)
                elif self._bar is None and time.monotonic() - start >= next_line:
                    self._print(line)
                    next_line *= 4

    def _progress(self) -> str:
        """Return the line of progress. Scoring takes nearly all of the time, so its jobs report the time left."""
        reported = [self.jobs[job].log.progress() for job in sorted(self._running)]
        doing = list(filter(None, reported)) or sorted({self.jobs[job].rule for job in self._running})
        return " | ".join([f"{self.steps_done} of {self.steps} steps", *doing[:3]])

    def _end(self, job: int) -> None:
        if job in self._running:
            self._running.remove(job)
            self._warn(*self.jobs[job].log.notes())

    def _warn(self, *messages: str) -> None:
        for message in messages:
            if message not in self._warnings:
                self._warnings.add(message)
                if len(self._warnings) <= MOST_WARNINGS:
                    self._print(" ".join(message.split()))

    def _print(self, line: str) -> None:
        self.lines += 1
        with suppress(OSError):  # the terminal may be gone
            tqdm.write(line, self.terminal)


def _error_text(record: logging.LogRecord) -> str:
    if vars(record).get("exception") == "MissingRuleException":
        advice = "`priorscope list targets` shows what this config can make. Figures come in its `figures.formats`."
        return f"{record.getMessage().partition(' (if you use input functions')[0]}\n{advice}"
    return record.getMessage()


def _started(details: dict[str, Any]) -> StartedJob:
    names = {key: unquote(value) for key, value in dict(details.get("wildcards", {})).items()}
    return StartedJob(details["rule_name"], JobLog(Path(next(iter(details["log"]), os.devnull))), names)
