"""A dataset of either kind as one table, with a record of where it came from."""

from collections.abc import Sequence

import pandas as pd

from priorscope.common.errors import DamagedFileError
from priorscope.common.files import sha256_of
from priorscope.config.datasets import DatasetSource
from priorscope.config.files import DataFile, InMemory
from priorscope.data.annotations import load_annotations
from priorscope.data.annotators import annotator_attributes, machine_names
from priorscope.data.classification import load_classification
from priorscope.data.fields import COPY_OF
from priorscope.data.files.archives import unchanged
from priorscope.data.files.frames import frame_sha256
from priorscope.data.hub_splits import with_hub_files
from priorscope.data.reading import Reader
from priorscope.data.record import DatasetRecord
from priorscope.data.sample_design import (
    BY_PREFIX,
    CLUSTER,
    PROBABILITY,
    leaked_copy_notes,
    with_design,
    with_near_copies,
)
from priorscope.data.sanity import refuse_foreign_test_labels, sanity_notes

CLASSIFICATION_COLUMNS = ["split", "example_id", "text", "key", "label"]
ANNOTATION_COLUMNS = ["split", "example_id", "text", "key", "annotator", "labels", "chain"]


def load_dataset(dataset: DatasetSource, cache_dir: str, by: Sequence[str] = ()) -> tuple[pd.DataFrame, DatasetRecord]:
    """Read a dataset's files into one table. The `by` columns are kept, if the files have them."""
    reader = Reader(cache_dir, dropped_labels=dataset.drop_labels, by=by, allow_long_cells=bool(dataset.max_characters))
    if dataset.hub:
        dataset = with_hub_files(dataset, dataset.hub, reader)
    for file in dataset.all_files():
        if file.download_name and file.sha256 and _sha256(file, cache_dir) != file.sha256:
            raise DamagedFileError(file.local_path(cache_dir))
    with unchanged(file.local_path(cache_dir) for file in dataset.all_files() if not isinstance(file.path, InMemory)):
        frame, words = (load_annotations if dataset.has_annotators else load_classification)(dataset, reader)
        checksums = {file.address: _sha256(file, cache_dir) for file in dataset.all_files()}
    frame, copy_notes = with_near_copies(frame) if dataset.near_copies == "group" else (frame, [])
    frame = with_design(frame, dataset)
    copy_notes += leaked_copy_notes(frame) if dataset.near_copies == "warn" else []
    if not dataset.labels:
        refuse_foreign_test_labels(frame, list(words), dataset)
    stand_ins = [f"{file.address} stands in for {file.replaces}." for file in dataset.all_files() if file.replaces]
    record = DatasetRecord(
        labels=words,
        multilabel=dataset.multilabel,
        files=checksums,
        notes=list(dict.fromkeys([*reader.notes, *stand_ins, *copy_notes, *sanity_notes(frame, list(words), dataset)])),
        has_evaluation_files=dataset.has_evaluation_files,
        ordinal=dataset.ordinal,
        seed_name=dataset.seed_name,
        machines=machine_names(frame, dataset) if dataset.has_annotators else [],
        attributes=annotator_attributes(frame, dataset) if dataset.has_annotators else {},
    )
    columns = ANNOTATION_COLUMNS if dataset.has_annotators else CLASSIFICATION_COLUMNS
    columns = [
        *columns,
        *frame.columns.intersection([COPY_OF, CLUSTER, PROBABILITY, *(BY_PREFIX + name for name in by)]),
    ]
    return frame[columns].reset_index(drop=True), record


def _sha256(file: DataFile, cache_dir: str) -> str:
    return frame_sha256(file.path) if isinstance(file.path, InMemory) else sha256_of(file.local_path(cache_dir))
