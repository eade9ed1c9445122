from pathlib import Path
from typing import Any

import pandas as pd

from priorscope.calibration.metrics import METRICS, measure
from priorscope.calibration.predictions import RUN
from priorscope.steps.record import experiment_record
from priorscope.tables import read_about, read_table, write_frame, write_with_csv

KEYS = ["model", *RUN.names]


def run(settings: dict[str, Any], predictions: list[Path], metrics: Path, distributions: Path) -> None:
    paths = dict(zip(settings["models"], predictions, strict=True))
    abouts = {model: read_about(path) for model, path in paths.items()}
    rows, means = [], []
    for model, path in paths.items():
        for name, about in abouts[model]["datasets"].items():
            table = read_table(path, [*RUN.names, "label", "prediction", "probabilities"], dataset=name)
            measured, own_means = measure(table, list(about["labels"]))
            rows += [{"model": model, **row} for row in measured + about["skipped"]]
            means += [{"model": model, **row} for row in own_means]
    frame = pd.DataFrame(rows, columns=[*KEYS, *METRICS]).astype(dict.fromkeys(["lambda", *METRICS], float))
    write_with_csv(metrics, frame.astype({"rows": "Int64", "ties": "Int64"}), experiment_record(abouts))
    write_frame(distributions, pd.DataFrame(means, columns=[*KEYS, "label", "probability"]).astype({"lambda": float}))
