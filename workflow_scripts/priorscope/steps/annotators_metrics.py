from collections import defaultdict
from pathlib import Path
from typing import Any

import pandas as pd

from priorscope.annotators import evaluation
from priorscope.annotators.metrics import METRICS
from priorscope.annotators.predictions import RUN
from priorscope.steps.record import experiment_record
from priorscope.tables import read_about, read_frame, read_table, write_frame, write_with_csv

KEYS = ["model", *RUN.names]


def run(
    settings: dict[str, Any],
    predictions: list[Path],
    samples: Path,
    metrics: Path,
    halves: Path,
    label_metrics: Path,
    perspectives: Path,
    agreement: Path,
) -> None:
    paths = dict(zip(settings["models"], predictions, strict=True))
    abouts = {model: read_about(path) for model, path in paths.items()}
    rows = defaultdict(list)
    for model, path in paths.items():
        for name, about in abouts[model]["datasets"].items():
            measured = evaluation.run_records(read_table(path, dataset=name), list(about["labels"]))
            skipped = [("metrics", keys) for keys in about["skipped"]]
            for kind, record in (
                *measured,
                *skipped,
                *(("halves", keys | {"half": 0}) for _, keys in skipped),
            ):
                rows[kind].append({"model": model, **record})
    types = dict.fromkeys(METRICS, "float64") | dict.fromkeys(["parse_failures", "rows"], "Int64")
    frame = pd.DataFrame(rows["metrics"], columns=[*KEYS, *METRICS]).astype(types)
    record = experiment_record(abouts)
    for model, own in frame[frame["decoding"] == "generate"].groupby("model"):
        if failures := own["parse_failures"].sum():
            record["notes"].append(
                f"{model}: {failures / own['rows'].sum():.1%} of generated answers could not be parsed."
            )
    write_with_csv(metrics, frame, record)
    write_frame(halves, pd.DataFrame(rows["halves"], columns=[*KEYS, "half", *METRICS]).astype(types))
    write_frame(label_metrics, pd.DataFrame(rows["label_metrics"], columns=[*KEYS, "label", "f1", "support"]))
    datasets = read_about(samples)["datasets"]
    write_frame(
        perspectives,
        pd.DataFrame(evaluation.perspective_records(read_frame(samples, part="query"), datasets)),
    )
    write_frame(agreement, evaluation.agreement_frame(datasets))
