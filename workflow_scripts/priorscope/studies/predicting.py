"""From one model's replies to the predictions of every method, a dataset at a time."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from priorscope.common.tables import parquet_output, read_footer, read_frame, read_table
from priorscope.config.datasets import DatasetWording
from priorscope.config.experiments import Annotators, Calibration
from priorscope.fewshot.learners import Learner
from priorscope.fewshot.methods import AnyMethod
from priorscope.fewshot.models import recorded_encoder
from priorscope.fewshot.tally import unlikely_notes, unlikely_settings
from priorscope.studies.records import PredictionsFooter, ScoresFooter
from priorscope.studies.study import Rows, study_module

log = logging.getLogger(__name__)


def write_predictions(
    out: Path,
    experiment: Calibration | Annotators,
    wording: Mapping[str, DatasetWording],
    methods: Mapping[str, AnyMethod],
    samples: Path,
    replies: Path,
    encoded: list[Path],
) -> None:
    """Write the predictions file.

    `replies` is the model's scores file, or the prompts if no method asks a model. `encoded` is the sentence encoder's
    scores file, if a method reads one.
    """
    study, scored = study_module(experiment.study, "predictions"), read_footer(replies, ScoresFooter)
    records, unlikely, model = {}, [], dict(scored.model)
    for path in encoded:
        model |= {f"encoder_{key}": value for key, value in read_footer(path, ScoresFooter).model.items()}
    with parquet_output(out) as output:
        for name, record in scored.datasets.items():
            sampled, rows = Rows(name, read_frame(samples, dataset=name), record), read_table(replies, dataset=name)
            own = _with_encoder(methods, encoded[0], name) if encoded else methods
            tables, records[name] = study.predict_runs(experiment, wording[name], own, sampled, rows)
            output.add(tables)
            unlikely += unlikely_settings(rows) if scored.model else []
        notes, off_label = unlikely_notes(unlikely), unlikely_notes(unlikely)
        for name, predicted in records.items():
            notes += [f"In {name}, {note}" for note in predicted.answer_notes]
            off_label += [f"In {name}, {note}" for note in predicted.off_label]
        output.add_footer(
            PredictionsFooter(
                datasets=records, model=model, notes=scored.notes + notes, off_label=off_label, unlikely=unlikely
            )
        )
    for note in notes:
        log.warning("%s: %s", scored.model.get("source"), note)
    on_methods = (note for name, record in records.items() for note in record.notes[len(scored.datasets[name].notes) :])
    for note in dict.fromkeys(on_methods):
        log.warning("%s", note)


def _with_encoder(methods: Mapping[str, AnyMethod], encoded: Path, dataset: str) -> dict[str, AnyMethod]:
    """Return the methods, with the dataset's encoded texts given to those that read them."""
    encode = recorded_encoder(read_table(encoded, ["text", "states"], dataset=dataset))
    return {
        name: replace(method, encode=encode) if isinstance(method, Learner) and method.needs_encoder else method
        for name, method in methods.items()
    }
