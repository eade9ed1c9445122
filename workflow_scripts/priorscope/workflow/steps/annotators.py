"""The annotator study's statistics."""

from pathlib import Path

import pandas as pd

from priorscope.common.records import Keys
from priorscope.common.spreadsheets import write_with_csv
from priorscope.common.tables import read_footer, read_frame
from priorscope.data.record import DatasetRecord
from priorscope.stats.doubts import DOUBTFUL_TYPES
from priorscope.studies.annotators import sides
from priorscope.studies.annotators.candidates import STAND_IN_TYPES, candidates, human_annotations, stand_in_rows
from priorscope.studies.annotators.correlations import correlate, points
from priorscope.studies.annotators.doubts import doubtful_labels
from priorscope.studies.study import Rows
from priorscope.workflow.study_settings import QuestionSettings, StatisticsSettings


def write_correlations(
    settings: StatisticsSettings, metrics: Path, halves: Path, perspectives: Path, out: Path
) -> None:
    known = read_frame(perspectives)
    whole, split = (points(read_frame(path), known, settings.metrics) for path in (metrics, halves))
    write_with_csv(out, correlate(whole, split))


def answer_questions(
    settings: QuestionSettings,
    datasets: list[Path],
    predictions: list[Path],
    stand_in: Path,
    attributes: Path,
    doubtful: Path,
) -> None:
    tests: list[Keys] = []
    kappas: list[Keys] = []
    doubts = []
    for name, path in zip(settings.datasets, datasets, strict=True):
        dataset = Rows(name, read_frame(path), read_footer(path, DatasetRecord))
        files = zip(settings.models, predictions, strict=True)
        predicted = {model: read_frame(file, dataset=name) for model, file in files}
        if len(annotations := human_annotations(dataset)):
            found = list(candidates(dataset, predicted))
            tests += stand_in_rows(annotations, found, dataset.record, settings.epsilon)
            kappas += sides.attribute_rows(annotations, found, dataset.record, name)
        doubts.append(doubtful_labels(dataset, predicted))
    for path, frame, types in (
        (stand_in, pd.DataFrame(tests), STAND_IN_TYPES),
        (attributes, pd.DataFrame(kappas), sides.TYPES),
        (doubtful, pd.concat(doubts), DOUBTFUL_TYPES),
    ):
        write_with_csv(path, frame.reindex(columns=list(types)).astype(types))
