from pathlib import Path
from typing import Any

from priorscope.calibration.comparisons import compare
from priorscope.tables import read_frame, write_with_csv


def run(settings: dict[str, Any], metrics: Path, out: Path) -> None:
    write_with_csv(out, compare(read_frame(metrics)))
