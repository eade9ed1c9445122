"""Test whether a model can stand in for an annotator, find whom it sides with, and list the doubtful labels."""

from priorscope.workflow.job import running

import pandas as pd
from priorscope.common.records import Keys
from priorscope.common.spreadsheets import write_with_csv
from priorscope.common.tables import read_frame
from priorscope.stats.doubts import DOUBTFUL_TYPES
from priorscope.studies.annotators import sides
from priorscope.studies.annotators.candidates import STAND_IN_TYPES, candidates, human_annotations, stand_in_rows
from priorscope.studies.annotators.doubts import doubtful_labels
from priorscope.studies.study import read_datasets

with running(snakemake) as job:
    paths = dict(zip(job.settings["models"], job.input.predictions, strict=True))
    tests: list[Keys] = []
    kappas: list[Keys] = []
    doubts = []
    for dataset in read_datasets(job.settings["datasets"], job.input.datasets):
        predicted = {model: read_frame(path, dataset=dataset.name) for model, path in paths.items()}
        if len(annotations := human_annotations(dataset)):
            found = list(candidates(dataset, predicted))
            tests += stand_in_rows(annotations, found, dataset.record, job.settings["epsilon"])
            kappas += sides.attribute_rows(annotations, found, dataset.record, dataset.name)
        doubts.append(doubtful_labels(dataset, predicted))
    for path, frame, types in (
        (job.output.stand_in, pd.DataFrame(tests), STAND_IN_TYPES),
        (job.output.attributes, pd.DataFrame(kappas), sides.TYPES),
        (job.output.doubtful, pd.concat(doubts), DOUBTFUL_TYPES),
    ):
        write_with_csv(path, frame.reindex(columns=list(types)).astype(types))
