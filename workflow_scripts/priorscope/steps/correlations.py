from pathlib import Path
from typing import Any

from priorscope.annotators.correlations import correlate, points
from priorscope.spreadsheets import write_with_csv
from priorscope.tables import read_frame


def run(settings: dict[str, Any], metrics: Path, halves: Path, perspectives: Path, out: Path) -> None:
    known = read_frame(perspectives)
    whole, split = (points(read_frame(path), known, settings["metrics"]) for path in (metrics, halves))
    write_with_csv(out, correlate(whole, split))
