"""A job's log. There, a message for the user starts with `Note:` or `Error:`, and goes on in indented lines."""

import logging
import os
import re
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from priorscope.backends import progress
from priorscope.common.files import digest
from priorscope.common.process import STOPPED
from priorscope.workflow.lock import RUN_FOLDER

DISPLAY = "PRIORSCOPE_DISPLAY"  # in the jobs' environment while `priorscope run` shows their progress and notes
PROGRESS = RUN_FOLDER / "progress"
SILENT_SECONDS = 60  # a running job touches its log far more often
KILLED = "the job was killed or crashed, perhaps for want of memory."


@dataclass(frozen=True)
class JobLog:
    path: Path

    def begin(self) -> None:
        """Send this process's messages here. Without a display, warnings and errors go to the terminal too."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.write_bytes(b"")
        file = logging.FileHandler(self.path, "a", encoding="utf-8")
        file.setFormatter(_Formatter())
        logger = logging.getLogger("priorscope")
        logger.handlers, logger.propagate = [file], False
        logger.setLevel(logging.INFO)
        logging.raiseExceptions = False  # on a full disk, the job's own error says enough
        if os.environ.get(DISPLAY):
            progress.report_to(self._progress_file)
            assert file.stream
            for printed in (sys.stdout, sys.stderr):  # by libraries and the user's own methods
                os.dup2(file.stream.fileno(), printed.fileno())
        else:
            terminal = logging.StreamHandler()
            terminal.setLevel(logging.WARNING)
            logger.addHandler(terminal)

    def add_failure(self, cause: str) -> None:
        """Write the cause for a job that could not."""
        with suppress(OSError), self.path.open("a", encoding="utf-8") as file:
            file.write("\nError: " + cause.replace("\n", "\n\t") + "\n")

    def notes(self) -> list[str]:
        return [message.removeprefix("Note: ") for message in self._messages("Note: ")]

    def failure(self) -> str | None:
        """Return the job's last error, or `STOPPED` if it was stopped in order."""
        messages = self._messages(f"Error: |{re.escape(STOPPED)}")
        return messages[-1].removeprefix("Error: ") if messages else None

    def lines(self) -> list[str]:
        return _text(self.path).splitlines()

    def progress(self) -> str:
        return _text(self._progress_file)

    def time(self) -> float:
        with suppress(OSError):
            return self.path.stat().st_mtime
        return 0

    def is_alive(self) -> bool:
        return time.time() - self.time() < SILENT_SECONDS

    @property
    def _progress_file(self) -> Path:
        return PROGRESS / digest(str(self.path))

    def _messages(self, start: str) -> list[str]:
        found = re.findall(rf"^(?:{start}).*(?:\n\t.*)*", _text(self.path), re.MULTILINE)
        return [message.replace("\n\t", "\n") for message in found]


class _Formatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        return ("Note: " if record.levelno == logging.WARNING else "") + record.message.replace("\n", "\n\t")


def _text(path: Path) -> str:
    with suppress(OSError):
        return path.read_text("utf-8", "replace")
    return ""
