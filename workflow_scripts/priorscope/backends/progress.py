"""One style of progress bar."""

import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

LOG_FILE_SECONDS = 30
CURSOR_UP = "\x1b[A"


_file: Path | None = None


def report_to(path: Path) -> None:
    """Keep this process's latest line of progress in a file, for another process to show."""
    global _file
    _file = path


def report(line: str) -> bool:
    """Put a line into that file. Return whether there is one."""
    return _file is not None and bool(_file.write_text(line))


def progress_bar(description: str, total: int, unit: str) -> Any:
    """Return a bar that shows the time left. Outside a terminal it writes a plain line now and then."""
    from tqdm import tqdm  # only now, since every job imports this module

    common = {"desc": description, "total": total, "unit": unit, "maxinterval": 60, "smoothing": 0.05, "leave": None}
    if _file:
        lines, interval = _Lines(report), 1
    elif not sys.stderr.isatty():
        lines, interval = _Lines(lambda line: print(line, file=sys.stderr)), LOG_FILE_SECONDS
    else:
        return tqdm(unit_scale=total >= 1000, mininterval=0.2, **common)
    return tqdm(file=lines, bar_format="{desc} {percentage:.0f}%, {remaining} left", mininterval=interval, **common)


@dataclass
class _Lines:
    """A stream for tqdm that passes on each redrawn line, without the codes that move a terminal's cursor."""

    show: Callable[[str], object]

    def write(self, text: str) -> None:
        if line := text.replace(CURSOR_UP, "").strip():
            with suppress(OSError):  # no job should fail for want of a display
                self.show(line)

    def flush(self) -> None:
        pass
