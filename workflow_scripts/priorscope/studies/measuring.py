"""From every model's predictions to an experiment's metrics."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import pandas as pd

from priorscope.common.tables import column_names, read_footer, read_frame, read_table
from priorscope.report.footers import MetricsFooter, ReportedDataset
from priorscope.studies.records import PredictionsFooter, SampledDataset, SamplesFooter
from priorscope.studies.study import Predictions, Rows, study_module


def measure_runs(
    study: str, predictions: Mapping[str, Path], samples: Path
) -> tuple[dict[str, pd.DataFrame], MetricsFooter]:
    """Return the study's tables by the name of their file, and the footer of `metrics`. `predictions` is by model."""
    footers = {model: read_footer(path, PredictionsFooter) for model, path in predictions.items()}
    first = next(iter(footers.values()), None) or read_footer(samples, SamplesFooter)
    datasets: Mapping[str, SampledDataset] = first.datasets
    evaluation = study_module(study, "evaluation").evaluate_runs(
        _by_dataset(predictions, footers),
        (Rows(name, read_frame(samples, dataset=name), record) for name, record in datasets.items()),
    )
    notes = [f"{name}: {note}" for name, record in datasets.items() for note in record.notes]
    notes += [f"{model}: {note}" for model, footer in footers.items() for note in footer.notes]
    return evaluation.frames, MetricsFooter(
        models={model: footer.model for model, footer in footers.items()},
        datasets={name: ReportedDataset.taken_from(record) for name, record in datasets.items()},
        notes=notes + evaluation.notes,
        off_label=[f"{model}: {note}" for model, footer in footers.items() for note in footer.off_label],
        unlikely={model: footer.unlikely for model, footer in footers.items() if footer.unlikely},
    )


def _by_dataset(paths: Mapping[str, Path], footers: Mapping[str, PredictionsFooter]) -> Iterator[Predictions]:
    """Yield each model's predictions on each dataset, without the texts, which would be most of the memory."""
    for model, path in paths.items():
        columns = [column for column in column_names(path) if column != "text"]
        for name, record in footers[model].datasets.items():
            yield Predictions(model, record, read_table(path, columns, dataset=name))
