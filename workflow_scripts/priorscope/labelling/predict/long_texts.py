"""The labelled rows over `max_characters`. A run leaves them out, but `predict` only keeps them from filling a prompt.

Without them, long texts would lose a person's label, and the rest would be no random sample of the file.
"""

import sys
from collections.abc import Sequence
from dataclasses import replace

from priorscope.config.plan import Plan
from priorscope.data.fields import TOO_LONG
from priorscope.data.loading import load_dataset
from priorscope.data.record import DatasetRecord
from priorscope.studies.study import Rows
from priorscope.workflow.project import read_dataset


def read_all_rows(plan: Plan, name: str, by: Sequence[str]) -> Rows[DatasetRecord]:
    """Read a dataset with its long rows, which are marked `TOO_LONG`. The others are split as in a run."""
    short, source = read_dataset(plan, name, by), plan.datasets[name]
    if not source.max_characters:
        return short
    frame, record = load_dataset(source.model_copy(update={"max_characters": sys.maxsize}), plan.cache_dir, by)
    row = ["example_id", "text"]
    splits = frame[row].merge(short.frame.drop_duplicates(row), how="left")["split"]
    frame[TOO_LONG] = splits.isna()
    if not record.has_evaluation_files:
        frame["split"] = splits.fillna(frame["split"])
    return Rows(name, frame, record)


def without_long_rows(dataset: Rows[DatasetRecord]) -> Rows[DatasetRecord]:
    return replace(dataset, frame=dataset.frame[~dataset.frame[TOO_LONG]]) if TOO_LONG in dataset.frame else dataset
