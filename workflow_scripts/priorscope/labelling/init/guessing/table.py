"""The File keys that turn a file into a plain table, and that table."""

import json
import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import pandas as pd

from priorscope.common.errors import PriorscopeError, listing, suggest
from priorscope.data.exports import RECORDS_SEARCHED, Export, Preview, preview, recognise
from priorscope.data.fields import MOST_LABELS, refuse_too_many_labels
from priorscope.data.files.archives import is_archive, members_of
from priorscope.data.files.formats import SUFFIXES
from priorscope.data.files.source import as_text
from priorscope.data.label_sets import JOINER, POSSIBLE_SEPARATORS
from priorscope.data.names import NUMBER, match_names, name_key
from priorscope.data.reading import Reader, chosen_rows
from priorscope.labelling.init.guessing.columns import NAMES, is_named
from priorscope.labelling.init.guessing.guesses import Guesses, Hints

RECORDS = 50_000  # looked at to recognise an export
MOST_NESTED_COLUMNS = 100
HEADER_KEYS = {"header_rows", "row_names"}  # with one of these, there is a header
REASONS = {
    "encoding": "the file is not Unicode; check the words in the note; --encoding",
    "quoting": "csv takes off the quotes around a cell; none keeps every quote",
    "sheet": "--sheet chooses another",
    "orient": "how the JSON is keyed",
    "header_rows": "the rows under the first are not data",
    "subheadings": "the second row names the columns under one heading",
    "row_names": "the header has no cell for the first column, as R writes it",
    "format": "the lines have __label__ words",
    "pad_rows": "rows end without their last, empty cells",
    "responses": "a row for each member of these lists",
    "fields": "columns taken from nested values, in JMESPath",
    "skip": "rows that are not judgements",
}


@dataclass
class GuessedTable:
    files: list[Guesses]  # one, or one for each annotator in an archive
    export: Export
    cells: pd.DataFrame  # every column that could have a role, as text; lists are joined by JOINER
    label_is_chosen: bool  # --label named one of the export's questions, not a column
    class_names: dict[str, list[str]]
    unnamed: list[int]


def guess_table(given: Guesses, hints: Hints) -> GuessedTable:
    """`given` holds the file's path, and the File keys that the user stated."""
    files = _members(given)
    looks = [preview(file.as_file(), RECORDS, _flat_names(hints)) for file in files]
    export = recognise(looks[0])
    if len(files) > 1 and not export.file_per_annotator:
        members = listing(file.keys["member"] for file in files)
        raise PriorscopeError(f"{given.keys['path']} holds several tables. Choose one of {members} with --member.")
    questions = export.questions_in(looks[0])
    question = "" if questions is None else _question(questions, hints, export)
    for file, look in zip(files, looks, strict=True):
        for key, value in (look.settled | export.file_keys(question)).items():
            if key not in file.keys:
                file.add(key, value, REASONS.get(key, ""))
        if not export.title and look.format in ("csv", "tsv", "xlsx") and not HEADER_KEYS & file.keys.keys():
            _guess_missing_header(file, look, hints)
        if len(files) > 1:
            name = PurePosixPath(file.keys["member"]).stem.replace("'", "\\'")
            file.merge("fields", {"annotator": f"'{name}'"}, "the file's name is the annotator's")
    cells = pd.concat([_cells(file, export, hints) for file in files], ignore_index=True).fillna("")
    if cells.empty:
        raise PriorscopeError(f"{given.keys['path']} has no rows with a label.")
    unnamed = [] if {"subheadings", "columns"} & files[0].keys.keys() else looks[0].unnamed
    return GuessedTable(files, export, cells, questions is not None, looks[0].class_names, unnamed)


def _flat_names(hints: Hints) -> list[str]:
    """The named columns, by which the header is found."""
    return [name for name in (*hints.text, *hints.label, hints.annotator) if name and "." not in name]


def _members(given: Guesses) -> list[Guesses]:
    path = Path(given.keys["path"]).expanduser()
    if "member" in given.keys or not (is_archive(path) and path.is_file()):
        return [given.copy()]
    every = members_of(path)
    tables = [name for name in every if PurePosixPath(name).suffix.lower() in (".csv", *SUFFIXES)] or every
    if not tables:
        raise PriorscopeError(f"{path} holds no files.")
    return [Guesses(given.keys | {"member": name}) for name in tables]


def _question(questions: list[str], hints: Hints, export: Export) -> str:
    if not questions:
        raise PriorscopeError(f"This looks like an export ({export.title}), but it holds no choices or ratings.")
    if hints.label:
        wanted = hints.label[0].removesuffix(".responses")
        if wanted not in questions:
            raise PriorscopeError(f"--label: there is no question {wanted!r}. {suggest(wanted, questions)}")
        return wanted
    named = questions if len(questions) == 1 else [question for question in questions if is_named(question, "label")]
    if len(named) != 1:
        raise PriorscopeError(f"Which question holds the label? Name one of {listing(questions, 20)} with --label.")
    return named[0]


def _guess_missing_header(file: Guesses, look: Preview, hints: Hints) -> None:
    if hints.header or (hints.header is None and not _header_is_data(look)):
        return
    names = [f"column_{number}" for number in range(1, len(look.header) + 1)]
    file.add("columns", names, "the first row looks like data; --header if it is the header")


def _header_is_data(look: Preview) -> bool:
    """No cell of it is a usual name, and wherever a column holds labels or numbers, its first cell is one too."""
    if any(is_named(name, role) for name in look.header for role in NAMES if role != "code"):
        return False
    verdicts = []
    for name in look.header:
        values = {name_key(as_text(record[name])) for record in look.records[:2000]} - {""}
        if name and values and all(NUMBER.fullmatch(value) for value in values):
            verdicts.append(bool(NUMBER.fullmatch(name)))
        elif name and 1 < len(values) <= len(look.records[:2000]) // 3:
            verdicts.append(name_key(name) in values)
    return bool(verdicts) and all(verdicts)


def _cells(file: Guesses, export: Export, hints: Hints) -> pd.DataFrame:
    """Also takes out of `skip` the columns that this file lacks."""
    skip = file.keys.pop("skip", {})
    look = preview(file.as_file(), RECORDS_SEARCHED, _flat_names(hints))
    values = look.values_by_path()
    if skip := {found: skip[column] for column, found in match_names(skip, values).items()}:
        file.add("skip", skip)
    columns = [name for name in look.header if name and look.header.count(name) == 1]
    nested = sorted((path for path in values if path not in look.header), key=lambda path: -len(values[path]))
    nested = [path for path in nested if "[]" not in path][:MOST_NESTED_COLUMNS]
    with_objects = [name for name in (*columns, *nested) if any(map(_holds_objects, values[name]))]
    source = file.as_file().model_copy(update={"label_separator": JOINER})
    if export.label_expression:  # it is given such columns whole, as the tool's CSV would have them
        names = {name: json.dumps(name) for name in columns if name in with_objects}
        as_json = {name: f"{quoted} && to_string({quoted})" for name, quoted in names.items()}
        source = source.model_copy(update={"fields": source.fields | as_json})
    else:
        columns = [name for name in (*columns, *nested) if name not in with_objects]
    columns = list(dict.fromkeys([*columns, *skip]))
    if not columns:
        raise PriorscopeError(f"{file.keys['path']} has no column of texts with a name of its own.")
    with Reader().open(source, [*_flat_names(hints), *(name for name in columns if name not in look.header)]) as table:
        for name in filter(table.has, _flat_names(hints)):
            table.position(name)  # refuses a name that several columns have
        parts: list[pd.DataFrame] = []
        for frame in table.frames(columns):
            if not parts:
                _check_label_count(frame, hints)
            parts.append(chosen_rows(frame, source, {}))
    return pd.concat(parts) if parts else pd.DataFrame(columns=columns, dtype="str")


def _check_label_count(first_rows: pd.DataFrame, hints: Hints) -> None:
    """Where the label column is beyond doubt, far too many labels are refused before the rest is read."""
    for column in match_names(hints.label or ["label"], first_rows.columns).values():
        cells = first_rows[column].unique()
        names = (name for cell in cells for name in re.split(f"[{POSSIBLE_SEPARATORS}{JOINER}]", cell))
        refuse_too_many_labels(names, MOST_LABELS, spare=9 * MOST_LABELS)


def _holds_objects(value: Any) -> bool:
    return isinstance(value, dict) or (isinstance(value, list) and any(isinstance(item, dict) for item in value))
