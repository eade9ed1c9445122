from pathlib import Path
from typing import Any

from priorscope.calibration.comparisons import compare
from priorscope.spreadsheets import write_with_csv
from priorscope.tables import read_frame


def run(settings: dict[str, Any], metrics: Path, out: Path) -> None:
    write_with_csv(out, compare(read_frame(metrics)))
