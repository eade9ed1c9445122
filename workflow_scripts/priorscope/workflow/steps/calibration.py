"""The calibration study's statistics."""

from pathlib import Path

import pandas as pd

from priorscope.common.spreadsheets import write_with_csv
from priorscope.common.tables import read_footer, read_frame, read_table
from priorscope.data.record import DatasetRecord
from priorscope.stats.doubts import DOUBTFUL_TYPES
from priorscope.studies.calibration import estimates, learning
from priorscope.studies.calibration.comparisons import compare, contrast
from priorscope.studies.calibration.doubts import doubtful_labels
from priorscope.studies.records import PredictionsFooter
from priorscope.studies.study import Predictions, Rows
from priorscope.workflow.study_settings import ComparisonSettings, DoubtSettings, EstimateSettings


def write_comparisons(settings: ComparisonSettings, metrics: Path, out: Path, contrasts: Path) -> None:
    runs = read_frame(metrics)
    write_with_csv(out, compare(runs, settings.baselines))
    write_with_csv(contrasts, contrast(runs))


def write_estimates(
    settings: EstimateSettings, datasets: list[Path], predictions: list[Path], out: Path, curves: Path
) -> None:
    paths, rows = dict(zip(settings.models, predictions, strict=True)), []
    for name, path in zip(settings.datasets, datasets, strict=True):
        dataset = Rows(name, read_frame(path), read_footer(path, DatasetRecord))
        rows += estimates.estimate_rows(
            estimates.Evaluator(settings.sampling, dataset), paths, settings.built_in_methods
        )
    write_with_csv(out, pd.DataFrame(rows, columns=estimates.COLUMNS).astype({"shots": "Int64", "lambda": float}))
    points = [
        {"model": model, **point}
        for model, path in paths.items()
        for record in read_footer(path, PredictionsFooter).datasets.values()
        for point in record.learning
    ]
    write_with_csv(curves, pd.DataFrame(points, columns=learning.COLUMNS))


def write_doubtful(settings: DoubtSettings, predictions: list[Path], out: Path) -> None:
    paths = dict(zip(settings.models, predictions, strict=True))
    records = {model: read_footer(path, PredictionsFooter).datasets for model, path in paths.items()}
    doubts = pd.concat(
        doubtful_labels(
            Predictions(model, records[model][name], read_table(path, dataset=name)) for model, path in paths.items()
        )
        for name in settings.datasets
    )
    write_with_csv(out, doubts.reindex(columns=list(DOUBTFUL_TYPES)).astype(DOUBTFUL_TYPES))
