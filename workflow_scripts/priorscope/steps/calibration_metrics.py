from pathlib import Path
from typing import Any

from priorscope.calibration.metrics import COLUMNS_READ, frames
from priorscope.spreadsheets import write_with_csv
from priorscope.steps.record import experiment_record, parts
from priorscope.tables import write_frame


def run(settings: dict[str, Any], predictions: list[Path], metrics: Path, distributions: Path) -> None:
    paths = dict(zip(settings["models"], predictions, strict=True))
    measured, means = frames(parts(paths, COLUMNS_READ))
    write_with_csv(metrics, measured, experiment_record(paths))
    write_frame(distributions, means)
