"""Signs that a file was read in a way that its owner did not mean. They catch the exports that nobody has listed."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from priorscope.common.errors import PriorscopeError, counted, listing
from priorscope.config.datasets import DatasetSource
from priorscope.data.label_sets import likely_separator
from priorscope.data.names import PERHAPS_MISSING, name_key

TOP_ROWS = 3  # where further header rows would be


def sanity_notes(frame: pd.DataFrame, labels: list[str], dataset: DatasetSource) -> Iterator[str]:
    rows = {label: places for label, places in _rows_with_each_label(frame, labels, dataset).items() if len(places)}
    used = list(rows)
    marks = PERHAPS_MISSING - {"-"} if "+" in used else PERHAPS_MISSING
    if not dataset.labels and (missing := [label for label in used if name_key(label) in marks]):
        yield f"A class looks like a missing value: {_quoted(missing)}. If so, list it under `drop_labels`."
    if headers := [label for label in used if _looks_like_header(label, rows[label], len(frame) / len(used), dataset)]:
        advice = "set the file's `header_rows` (--header-rows)" + (
            ", and take it out of `labels`" if dataset.labels else ""
        )
        yield f"A class looks like part of the header: {_quoted(headers)}. If so, {advice}."
    if not dataset.multilabel and nearly_all_distinct(len(used), texts := frame["key"].nunique()):
        yield f"{texts:,} texts have {len(used):,} different labels. Is `label` the right column?"
    yield from () if dataset.labels else _list_notes(used, dataset)
    yield from _spelling_notes(used)
    if not dataset.multilabel and (count := _texts_with_several_labels(frame, dataset)):
        texts_have = counted(count, "text has", "texts have")
        rest = " from one annotator" if dataset.has_annotators else ", and no annotator. Each row keeps its own"
        yield f"{texts_have} several labels{rest}."
    if unseen := _unseen_test_labels(frame, rows)[0]:
        if dataset.has_evaluation_files:
            yield f"Some test labels never occur in training: {_quoted(unseen)}."
        else:
            yield f"Some classes have too few rows to be both learnt and tested: {_quoted(unseen)}. Label more of them."


def nearly_all_distinct(values: int, texts: int) -> bool:
    """Whether a column has so many values that it identifies the texts, and does not classify them."""
    return values >= max(10, 0.8 * texts)


def refuse_foreign_test_labels(frame: pd.DataFrame, labels: list[str], dataset: DatasetSource) -> None:
    """Refuse test rows none of whose labels occurs in training, as with a shared task's placeholder -1."""
    unseen, seen = _unseen_test_labels(frame, _rows_with_each_label(frame, labels, dataset))
    if unseen and not seen and (dataset.test or dataset.dev):
        raise PriorscopeError(
            f"No test label occurs in training: the test rows have {_quoted(unseen)}. If their true labels are "
            "withheld, leave `test` out. If they are spelt another way, `recode` them."
        )


def _quoted(labels: list[str]) -> str:
    return listing(map(repr, labels), most=4)


def _rows_with_each_label(frame: pd.DataFrame, labels: list[str], dataset: DatasetSource) -> dict[str, np.ndarray]:
    """The positions of the rows that have each label."""
    if dataset.has_annotators:
        masks = frame["labels"].to_numpy()
        return {label: np.flatnonzero(masks >> bit & 1) for bit, label in enumerate(labels)}
    positions = frame.groupby(frame["label"].to_numpy()).indices
    return {label: positions.get(index, np.array([], dtype=int)) for index, label in enumerate(labels)}


def _unseen_test_labels(frame: pd.DataFrame, rows: dict[str, np.ndarray]) -> tuple[list[str], list[str]]:
    """The labels of evaluation rows: those that no other row has, and the rest."""
    is_evaluated = frame["split"].isin(["dev", "test"]).to_numpy()
    evaluated = [label for label in rows if is_evaluated[rows[label]].any()]
    unseen = [label for label in evaluated if is_evaluated[rows[label]].all()]
    return unseen, [label for label in evaluated if label not in unseen]


def _looks_like_header(label: str, rows: np.ndarray, usual_rows: float, dataset: DatasetSource) -> bool:
    if name_key(label) == name_key(dataset.label) and len(rows) < usual_rows / 5:
        return True
    return len(rows) == 1 and rows[0] < TOP_ROWS and usual_rows >= 8


def _list_notes(labels: list[str], dataset: DatasetSource) -> Iterator[str]:
    if nested := [label for label in labels if re.search(r"^[\[{].*['\"]|['\"].*[\]}]$", label)]:
        yield (
            f"Some labels look like lists or JSON: {_quoted(nested)}. For sets, run `init` with --multilabel. "
            "Otherwise pick the label out with the file's `fields` or `responses`."
        )
    elif found := likely_separator(labels):
        combined = [label for label in labels if found[0] in label]
        key = f"set the file's `label_separator: {found[0]!r}`"
        advice = key if dataset.multilabel else "run `init` with --multilabel"
        yield f"Some labels look like lists: {_quoted(combined)}. If they are sets, {advice}."


def _spelling_notes(labels: list[str]) -> Iterator[str]:
    by_key = {name_key(label): label for label in labels}
    for key, label in by_key.items():
        bare = key.removeprefix("+").removeprefix("'").rstrip(".")
        if bare != key and bare in by_key:
            yield f"The classes {label!r} and {by_key[bare]!r} look like one. If so, `recode` the first."


def _texts_with_several_labels(frame: pd.DataFrame, dataset: DatasetSource) -> int:
    """Count the texts with several labels, from one annotator if there are any. Reviewed rows may correct others."""
    group, label = (["key", "annotator"], "labels") if dataset.has_annotators else (["key"], "label")
    rows = frame.loc[(frame["split"] != "reviewed").to_numpy(), [*group, label]].drop_duplicates()
    return int(rows["key"][rows.duplicated(group)].nunique())
