"""An experiment's metrics files, from its predictions."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd
import pyarrow as pa

from priorscope.common.records import Keys
from priorscope.common.tables import groups, matrix
from priorscope.stats.scores import METRICS, measure
from priorscope.studies.calibration.breakdown import Breakdown, Run
from priorscope.studies.calibration.cells import CELL, make_demonstrations
from priorscope.studies.calibration.predictions import RUN, places_in
from priorscope.studies.calibration.series import DRAWN, Shown, order_changes
from priorscope.studies.records import SampledDataset
from priorscope.studies.study import Evaluation, Predictions, Rows

KEYS = ["model", *RUN.names]
SHARES = ["probability", "predicted", "demonstrated"]


def evaluate_runs(predictions: Iterable[Predictions], samples: Iterable[Rows[SampledDataset]]) -> Evaluation:
    """A row of metrics for each run, without values if its cell was skipped, and each label's shares."""
    metrics: list[Keys] = []
    distributions: list[Keys] = []
    by_order: list[Keys] = []
    texts, shown = {}, dict[tuple[object, ...], Shown]()
    for sampled in samples:
        texts[sampled.name] = _evaluation_texts(sampled.frame)
        shown.update(_shown(sampled))
    breakdown = Breakdown(texts)
    for model, record, table in predictions:
        labels, all_runs = record.label_names, []
        for _, cell in groups(table, CELL.names):
            runs = [_run({"model": model, **keys}, rows, labels) for keys, rows in groups(cell, RUN.names)]
            breakdown.add_cell(runs, labels)
            all_runs += runs
        for run in all_runs:
            metrics.append({**run.keys, **measure(run.truth, run.predicted, run.probabilities)})
            shown_labels = [label for _, label in shown[tuple(run.keys[key] for key in DRAWN)]]
            for place, (label, mean) in enumerate(zip(labels, run.probabilities.mean(axis=0), strict=True)):
                shares = {"probability": mean, "predicted": np.mean(run.predicted == place)}
                shares["demonstrated"] = shown_labels.count(place) / len(shown_labels) if shown_labels else np.nan
                distributions.append({**run.keys, "label": label, **shares})
        by_order += order_changes(all_runs, record.demonstration_sets, shown)
        metrics += [{"model": model, **keys} for keys in record.skipped]
    types = dict.fromkeys(["lambda", *METRICS], "float64") | {"rows": "Int64", "ties": "Int64"}
    frames = {
        "metrics": pd.DataFrame(metrics, columns=[*KEYS, *METRICS]).astype(types),
        "distributions": pd.DataFrame(distributions, columns=[*KEYS, "label", *SHARES]).astype({"lambda": float}),
    }
    if by_order:
        frames["metrics"] = frames["metrics"].merge(pd.DataFrame(by_order).astype({"lambda": float}), how="left")
    return Evaluation(frames | breakdown.frames(KEYS), notes=[])


def _run(keys: Keys, rows: pa.Table, labels: list[str]) -> Run:
    truth, predicted = places_in(rows["label"], labels), places_in(rows["prediction"], labels)
    return Run(keys, rows["example_id"].to_pylist(), truth, predicted, matrix(rows["probabilities"]))


def _evaluation_texts(samples: pd.DataFrame) -> dict[str, str]:
    queries = samples[samples["part"] == "query"]
    return dict(zip(queries["example_id"], queries["text"], strict=True))


def _shown(samples: Rows[SampledDataset]) -> Iterator[tuple[tuple[object, ...], Shown]]:
    for cell in samples.record.cells:
        shown = tuple((each.text, each.answer[0]) for each in make_demonstrations(cell, samples).shared)
        yield (samples.name, cell.seed, cell.shots, cell.demonstration_set), shown
