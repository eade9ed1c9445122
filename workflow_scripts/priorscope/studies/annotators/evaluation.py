"""An experiment's metrics files, from its predictions and its samples."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from priorscope.common.errors import listing
from priorscope.common.records import Keys
from priorscope.common.tables import groups, matrix
from priorscope.fewshot.training import TRAINING
from priorscope.stats.agreement import Bits, Scale, disagreement
from priorscope.stats.significance import ChanceTest
from priorscope.studies.annotators import metrics
from priorscope.studies.annotators.adjusted import Answers, adjusted_metrics
from priorscope.studies.annotators.cells import RUN
from priorscope.studies.annotators.headline import DISAGREEMENTS
from priorscope.studies.annotators.references import label_rows, perspective_rows
from priorscope.studies.records import SampledDataset
from priorscope.studies.study import Evaluation, Predictions, Rows

KEYS = ["model", *RUN.names]
JOINT = ["p_chance", *DISAGREEMENTS]  # the columns that depend on other runs too
TESTED_TOGETHER = [key for key in RUN.names if key not in ("group", "perspective", "seed")]
POOLED_TOGETHER = [key for key in RUN.names if key != "perspective"]


def evaluate_runs(predictions: Iterable[Predictions], samples: Iterable[Rows[SampledDataset]]) -> Evaluation:
    """A run whose cell was skipped has a row without values."""
    rows = defaultdict(list)
    for predicted in predictions:
        for file, row in _run_rows(predicted):
            rows[file].append({"model": predicted.model, **row})
        for keys in predicted.record.skipped:
            rows["metrics"].append({"model": predicted.model, **keys})
            rows["halves"].append({"model": predicted.model, **keys, "half": 0})
    agreement = []
    for dataset in samples:
        rows["perspectives"] += perspective_rows(dataset)
        rows["label_references"] += label_rows(dataset)
        for group, known in dataset.record.groups.items():
            agreement += [(dataset.name, group, *pair) for pair in known.agreement]
    frames = {
        "metrics": _frame(rows["metrics"], KEYS, [*metrics.METRICS, *JOINT, *metrics.ADJUSTED_METRICS]),
        "halves": _frame(rows["halves"], [*KEYS, "half"], [*metrics.METRICS, "p_chance", *metrics.ADJUSTED_METRICS]),
        "label_metrics": pd.DataFrame(rows["label_metrics"], columns=[*KEYS, "label", "f1", "support"]).merge(
            pd.DataFrame(rows["label_references"])
        ),
        "perspectives": pd.DataFrame(rows["perspectives"]),
        "agreement": pd.DataFrame(agreement, columns=["dataset", "group", "first", "second", "alpha"]),
    }
    return Evaluation(frames, [*_parse_failure_notes(frames["metrics"]), *_one_class_notes(frames["perspectives"])])


def _frame(rows: list[Keys], keys: list[str], values: list[str]) -> pd.DataFrame:
    types = dict.fromkeys(values, "float64") | dict.fromkeys(metrics.COUNTS, "Int64")
    return pd.DataFrame(rows, columns=[*keys, *values]).astype(types)


def _parse_failure_notes(runs: pd.DataFrame) -> Iterator[str]:
    for model, generated in runs[runs["decoding"] == "generate"].groupby("model"):
        if failures := generated["parse_failures"].sum():
            yield f"{model}: {failures / generated['rows'].sum():.1%} of generated answers could not be parsed."


def _one_class_notes(perspectives: pd.DataFrame) -> Iterator[str]:
    for dataset, rows in perspectives[perspectives["answers"] == 1].groupby("dataset", sort=False):
        names = listing(rows["perspective"].unique())
        yield f"{dataset}: {names} gave all evaluation texts the same label, so no kappa with them is above 0."


def _run_rows(predictions: Predictions) -> Iterator[tuple[str, Keys]]:
    """Each run's rows for `metrics`, for `halves` (every other evaluation text) and for `label_metrics`."""
    labels, scale = predictions.record.label_names, predictions.record.scale
    tests: dict[tuple[object, ...], ChanceTest] = defaultdict(lambda: ChanceTest(scale))
    measured, crowds = [], defaultdict(list)
    for keys, run in groups(predictions.table.filter(pc.field("stage") != TRAINING), RUN.names):
        truth, predicted = (metrics.membership(run[key].to_pylist(), labels) for key in ("labels", "predicted"))
        probabilities = None if run["probabilities"].null_count else matrix(run["probabilities"])
        answers = Answers(predicted, np.array(run["parsed"]), probabilities)
        test = tests[tuple(keys[key] for key in TESTED_TOGETHER)]
        test.add(run["example_id"].to_pylist(), truth, predicted, probabilities)
        values = _measure(truth, answers, scale)
        measured.append(("metrics", keys, values))
        crowds[tuple(keys[key] for key in POOLED_TOGETHER)].append((values, truth, predicted))
        for half in range(min(2, len(truth))):
            measured.append(("halves", keys | {"half": half}, _measure(truth[half::2], answers.half(half), scale)))
        for label, value, support in zip(labels, metrics.f1(truth, predicted, axis=0), truth.sum(axis=0), strict=True):
            yield "label_metrics", keys | {"label": label, "f1": value, "support": support}
    for crowd in crowds.values():
        _add_disagreements(crowd, scale)
    p_values = {setting: test.p_value() for setting, test in tests.items()}
    for file, keys, values in measured:
        yield file, {**keys, **values, "p_chance": p_values[tuple(keys[key] for key in TESTED_TOGETHER)]}


def _measure(truth: Bits, answers: Answers, scale: Scale) -> dict[str, float]:
    return metrics.measure(truth, *answers, scale=scale) | adjusted_metrics(scale, truth, answers)


def _add_disagreements(runs: list[tuple[dict[str, float], Bits, Bits]], scale: Scale) -> None:
    """To each run's metrics, from its true and predicted labels: the two sums of which a pooled kappa is made.

    Other metrics are averaged over annotators, weighted by their texts. Kappa's observed and chance disagreement are
    summed over all judgements before they are divided, so a perfect predictor gets 1 even with one text an annotator.
    """
    rows, truth, predicted = zip(*runs, strict=True)
    run_of = np.repeat(np.arange(len(runs)), list(map(len, truth)))
    parts = disagreement(np.vstack(truth), np.vstack(predicted), scale, run_of)
    for row, *sums in zip(rows, *(np.bincount(run_of, part) for part in parts), strict=True):
        row.update(zip(DISAGREEMENTS, sums, strict=True))
