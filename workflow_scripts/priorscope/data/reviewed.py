"""Rows that someone has checked, usually in a file that `predict` wrote."""

import pandas as pd

from priorscope.common.errors import PriorscopeError
from priorscope.config.datasets import DatasetSource
from priorscope.config.files import DataFile
from priorscope.data import fields
from priorscope.data.names import name_key
from priorscope.data.new_files import with_text_keys
from priorscope.data.reading import Reader, refuse

REVIEWED = "reviewed"  # their split
PREDICTED_COLUMNS = ("label", "predicted_label")


def read_reviewed(file: DataFile, dataset: DatasetSource, reader: Reader) -> pd.DataFrame:
    """The columns text, label and annotator. The annotator is blank where the file names none."""
    if file.unescape_formulas is None:
        file = file.model_copy(update={"unescape_formulas": True})
    file = with_text_keys(file, dataset, reader)
    text_columns = fields.text_columns(dataset)
    with reader.open(file, text_columns) as table:
        names = {name_key(column): column for column in (*PREDICTED_COLUMNS, dataset.label)}
        label_columns = [column for column in names.values() if table.has(column)]
        annotator = [dataset.annotator] if dataset.annotator and table.has(dataset.annotator) else []
    cells = reader.read(file, [*text_columns, *(label_columns or [dataset.label]), *annotator])
    frame = pd.DataFrame({"text": fields.compose_texts(cells, dataset), "split": REVIEWED})
    frame["label"] = _checked_labels(cells[label_columns], file)
    frame["annotator"] = cells[annotator[0]] if annotator else ""
    frame = fields.dropping(frame, frame["label"].str.strip() == "", f"no label in {file.address}", reader.notes)
    return fields.without_blanks(frame, dataset, reader.notes)


def _checked_labels(candidates: pd.DataFrame, file: DataFile) -> pd.Series:
    """Return the one column that is filled. Two that differ may be the model's and the reviewer's, in either order."""
    filled = [column for column in candidates if (candidates[column].str.strip() != "").any()]
    if not filled:
        raise PriorscopeError(f"{file.address} has no labels: its column {candidates.columns[0]!r} is empty.")
    first, *others = filled
    for other in others:
        refuse(
            candidates,
            candidates[first].map(name_key) != candidates[other].map(name_key),
            f"the columns {first!r} and {other!r} differ, and either could hold the checked label. Delete the one "
            f"that does not, or set it aside under the file's keys, as in `rename: {{{first}: unused}}`.",
        )
    return candidates[first]
