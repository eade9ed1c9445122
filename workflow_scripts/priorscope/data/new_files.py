"""Find the dataset's texts in a further file, which may be laid out like the training file or be a plain one."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from priorscope.common.errors import PriorscopeError, listing
from priorscope.config.datasets import DatasetSource
from priorscope.config.files import DataFile
from priorscope.data.exports import Preview, preview, recognise
from priorscope.data.fields import text_columns
from priorscope.data.files.archives import is_archive, members_of
from priorscope.data.files.nested import path_expression
from priorscope.data.names import bare_name, name_key
from priorscope.data.reading import Reader

RECORDS = 50
# The training file's keys that are tried, a group at a time, if the texts cannot be found without them.
BORROWED_KEYS = (("encoding",), ("sheet",), ("member",), ("format", "pattern"), ("columns", "delimiter"))
# An export's other keys choose rows and labels, and every row is wanted.
EXPORT_KEYS = ("header_rows", "subheadings", "pad_rows")
SETTLED_KEYS = ("orient", "format", "row_names")

Keys = dict[str, Any]


def with_text_keys(file: DataFile, dataset: DatasetSource, reader: Reader, copy: Path | None = None) -> DataFile:
    """`file`, with the keys that it needs and was not given. If none help, reading it will say what is missing."""
    training = dataset.train[0] if dataset.train else file
    wanted = text_columns(dataset)
    stated = file.model_dump(exclude_defaults=True)
    member = _only_member(copy or file.local_path(reader.cache_dir))
    for borrowed in _attempts(training):
        keys = member | borrowed | stated
        try:
            look = preview(DataFile(**keys), RECORDS, wanted, copy)
            if not any(
                each.startswith("utf") for each in (look.settled.get("encoding", "utf"), training.encoding or "utf")
            ):
                keys["encoding"] = training.encoding  # a few words fit many code pages, and this one is known
                look = preview(DataFile(**keys), RECORDS, wanted, copy)
        except PriorscopeError:
            continue
        if "subheadings" in look.settled:
            keys |= {key: look.settled[key] for key in ("header_rows", "subheadings")}
            look = preview(DataFile(**keys), RECORDS, wanted, copy)
        found = _text_keys(look, wanted, training)
        if found is None:
            continue
        keys = _layout_keys(look, training, wanted) | keys
        keys |= {key: mapping | keys.get(key, {}) for key, mapping in found.items() if mapping}
        if added := [f"`{key}: {value}`" for key, value in keys.items() if stated.get(key) != value]:
            reader.notes.append(f"{file.address} is read with {listing(added)}.")
        return DataFile(**keys)
    return DataFile(**(member | stated))


def _only_member(path: Path) -> Keys:
    members = members_of(path) if is_archive(path) else []
    return {"member": members[0]} if len(members) == 1 else {}


def _attempts(training: DataFile) -> Iterator[Keys]:
    yield {}
    stated = training.model_dump(exclude_defaults=True)
    every_key: Keys = {}
    for group in BORROWED_KEYS:
        if keys := {key: stated[key] for key in group if key in stated}:
            every_key |= keys
            yield keys
    if every_key:
        yield every_key


def _layout_keys(look: Preview, training: DataFile, wanted: list[str]) -> Keys:
    keys: Keys = {key: value for key, value in recognise(look).file_keys("").items() if key in EXPORT_KEYS}
    keys |= {key: value for key, value in look.settled.items() if key in SETTLED_KEYS}
    if training.pad_rows:
        keys["pad_rows"] = True
    if training.header_rows > 1 and "header_rows" not in keys and training.path:
        # The extra rows are skipped only if this file has them too.
        theirs = preview(training.model_copy(update={"header_rows": 1}), 1, wanted).records
        if any(ours.get(wanted[0]) == other.get(wanted[0], "") for ours in look.records[:1] for other in theirs):
            keys["header_rows"] = training.header_rows
    return keys


def _text_keys(look: Preview, wanted: list[str], training: DataFile) -> dict[str, dict[str, str]] | None:
    """The `rename` and `fields` that give each wanted column, or None if one cannot be found."""
    paths = [path for path in look.values_by_path() if "[]" not in path]
    rename, fields = {}, {}
    for column in wanted:
        if column in paths or name_key(column) in map(name_key, look.header):
            continue
        expression = training.fields.get(column, "")
        if any(name and name in re.findall(r'[^."()\[\]\s|]+', expression) for name in look.header):
            fields[column] = expression
        elif (other := _stand_in(column, paths, training, is_only_text=len(wanted) == 1)) is None:
            return None
        elif other in look.header:
            rename[other] = column
        else:
            fields[column] = path_expression(other)
    return {"rename": rename, "fields": fields}


def _stand_in(column: str, paths: list[str], training: DataFile, is_only_text: bool) -> str | None:
    """Find a column under the training file's name for it, without a prefix such as `Input.`, or as `text`."""
    groups = (
        [path for path in paths if training.rename.get(path) == column],
        [path for path in paths if bare_name(path) == bare_name(column)],
        [path for path in paths if bare_name(path) == "text" and is_only_text],
    )
    return next((group[0] for group in groups if len(group) == 1), None)
