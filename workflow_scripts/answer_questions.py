"""Test whom a model follows, whether it can stand in for an annotator and whom it sides with; list doubtful labels."""

from priorscope.workflow.job import running

import pandas as pd
from priorscope.common.records import Keys
from priorscope.common.spreadsheets import write_with_csv
from priorscope.common.tables import read_frame
from priorscope.stats.doubts import DOUBTFUL_TYPES
from priorscope.studies.annotators import sides
from priorscope.studies.annotators.candidates import STAND_IN_TYPES, candidates, human_annotations, stand_in_rows
from priorscope.studies.annotators.doubts import doubtful_labels
from priorscope.studies.annotators.follows import GroupRuns, cross_scores, follows, group_runs
from priorscope.studies.annotators.headline import with_headline
from priorscope.studies.study import read_datasets

with running(snakemake) as job:
    paths = dict(zip(job.settings["models"], job.input.predictions, strict=True))
    runs = with_headline(
        read_frame(job.input.metrics), read_frame(job.input.perspectives), job.settings["datasets.metric"]
    )
    groups: list[GroupRuns] = []
    tests: list[Keys] = []
    kappas: list[Keys] = []
    doubts = []
    for dataset in read_datasets(job.settings["datasets"], job.input.datasets):
        predicted = {model: read_frame(path, dataset=dataset.name) for model, path in paths.items()}
        for model, rows in predicted.items():
            own = runs[(runs["model"] == model) & (runs["dataset"] == dataset.name)]
            groups += group_runs(own, rows, dataset.record.label_names)
        if len(annotations := human_annotations(dataset)):
            found = list(candidates(dataset, predicted))
            tests += stand_in_rows(annotations, found, dataset.record, job.settings["epsilon"])
            kappas += sides.attribute_rows(annotations, found, dataset.record, dataset.name)
        doubts.append(doubtful_labels(dataset, predicted))
    write_with_csv(job.output.follows, follows(groups))
    write_with_csv(job.output.cross_scores, cross_scores(groups))
    for path, frame, types in (
        (job.output.stand_in, pd.DataFrame(tests), STAND_IN_TYPES),
        (job.output.attributes, pd.DataFrame(kappas), sides.TYPES),
        (job.output.doubtful, pd.concat(doubts), DOUBTFUL_TYPES),
    ):
        write_with_csv(path, frame.reindex(columns=list(types)).astype(types))
