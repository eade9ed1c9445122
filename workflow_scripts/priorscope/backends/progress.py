"""One style of progress bar."""

import sys
from typing import Any

from tqdm import tqdm

LOG_FILE_SECONDS = 30


def progress_bar(description: str, total: int, unit: str) -> Any:
    """Shows the time left. Outside a terminal it redraws rarely, to keep cluster logs short."""
    interval = 0.2 if sys.stderr.isatty() else LOG_FILE_SECONDS
    return tqdm(
        desc=description,
        total=total,
        unit=unit,
        unit_scale=total >= 1000,
        mininterval=interval,
        maxinterval=60,
        smoothing=0.05,
        leave=None,
    )
