"""From the models' replies to predictions, and from those to metrics."""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from priorscope.common.spreadsheets import write_csv
from priorscope.common.tables import column_names, parquet_output, read_footer, read_frame, read_table, write_frame
from priorscope.fewshot.learners import Learner
from priorscope.fewshot.models import recorded_encoder
from priorscope.fewshot.registry import find_methods
from priorscope.fewshot.tally import unlikely_notes, unlikely_settings
from priorscope.report.footers import MetricsFooter, ReportedDataset
from priorscope.studies.records import PredictionsFooter, SampledDataset, SamplesFooter, ScoresFooter
from priorscope.studies.study import Predictions, Rows, study_module
from priorscope.workflow.study_settings import MetricsSettings, PredictionSettings

log = logging.getLogger(__name__)


def write_predictions(
    settings: PredictionSettings, scores: Path, samples: Path, out: Path, encoded: list[Path]
) -> None:
    """`encoded` is the sentence encoder's scores file, if a method reads one."""
    study = study_module(settings.predicting.study, "predictions")
    methods = find_methods(settings.methods, settings.user_methods)
    scored, records = read_footer(scores, ScoresFooter), {}
    unlikely, model = [], scored.model
    for path in encoded:
        model = model | {f"encoder_{key}": value for key, value in read_footer(path, ScoresFooter).model.items()}
    with parquet_output(out) as output:
        for name, record in scored.datasets.items():
            sampled, replies = Rows(name, read_frame(samples, dataset=name), record), read_table(scores, dataset=name)
            for path in encoded:
                encode = recorded_encoder(read_table(path, ["text", "states"], dataset=name))
                methods |= {
                    key: replace(each, encode=encode)
                    for key, each in methods.items()
                    if isinstance(each, Learner) and each.needs_encoder
                }
            tables, records[name] = study.predict_runs(
                settings.predicting, settings.wording[name], methods, sampled, replies
            )
            output.add(tables)
            unlikely += unlikely_settings(replies)
        notes = unlikely_notes(unlikely)
        notes += [f"In {name}, {note}" for name, record in records.items() for note in record.answer_notes]
        output.add_footer(
            PredictionsFooter.taken_from(
                scored, datasets=records, model=model, notes=scored.notes + notes, unlikely=unlikely
            )
        )
    for note in notes:
        log.warning("%s: %s", scored.model.get("source"), note)
    on_methods = (note for name, record in records.items() for note in record.notes[len(scored.datasets[name].notes) :])
    for note in dict.fromkeys(on_methods):
        log.warning("%s", note)


def write_metrics(settings: MetricsSettings, predictions: list[Path], samples: Path, out: list[Path]) -> None:
    """Each of `out` gets the study's table of that name, as Parquet or as CSV."""
    paths = dict(zip(settings.models, predictions, strict=True))
    footers = {model: read_footer(path, PredictionsFooter) for model, path in paths.items()}
    first = footers[settings.models[0]] if settings.models else read_footer(samples, SamplesFooter)
    datasets: Mapping[str, SampledDataset] = first.datasets
    evaluation = study_module(settings.study, "evaluation").evaluate_runs(
        _one_dataset_at_a_time(paths, footers),
        (Rows(name, read_frame(samples, dataset=name), record) for name, record in datasets.items()),
    )
    notes = [f"{name}: {note}" for name, record in datasets.items() for note in record.notes]
    notes += [f"{model}: {note}" for model, footer in footers.items() for note in footer.notes]
    footer = MetricsFooter(
        models={model: footer.model for model, footer in footers.items()},
        datasets={name: ReportedDataset.taken_from(record) for name, record in datasets.items()},
        notes=notes + evaluation.notes,
        unlikely={model: footer.unlikely for model, footer in footers.items() if footer.unlikely},
        origin=settings.origin,
    )
    for path in out:
        if path.suffix == ".csv":
            write_csv(path, evaluation.frames[path.stem])
        else:
            write_frame(path, evaluation.frames[path.stem], footer if path.stem == "metrics" else None)


def _one_dataset_at_a_time(paths: dict[str, Path], footers: dict[str, PredictionsFooter]) -> Iterator[Predictions]:
    """Without the texts, which no metric reads and which would be most of the memory."""
    for model, path in paths.items():
        columns = [column for column in column_names(path) if column != "text"]
        for name, record in footers[model].datasets.items():
            yield Predictions(model, record, read_table(path, columns, dataset=name))
