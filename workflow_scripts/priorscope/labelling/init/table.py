"""A file as a table of text, and the File keys that read it so."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

import pandas as pd

from priorscope.common.errors import PriorscopeError, listing, quoted, suggest
from priorscope.config.base import validated
from priorscope.config.files import DataFile
from priorscope.data.exports import RECORDS_SEARCHED, Export, Preview, preview, recognise
from priorscope.data.fields import MOST_LABELS, refuse_too_many_labels
from priorscope.data.files.archives import is_archive, members_of
from priorscope.data.files.formats import SUFFIXES
from priorscope.data.files.source import as_text
from priorscope.data.files.workbooks import visible_sheets
from priorscope.data.label_sets import JOINER, POSSIBLE_SEPARATORS
from priorscope.data.names import NUMBER, match_names, name_key
from priorscope.data.reading import Reader, chosen_rows
from priorscope.labelling.init.flags import Flags
from priorscope.labelling.questions import Option, Question

RECORDS = 50_000  # looked at to recognise an export
MOST_NESTED_COLUMNS = 100
STANDARD = ("text", "label")
READING_FLAGS = ("encoding", "delimiter", "header_rows", "subheadings", "pad_rows", "fill_down")
TOTAL = r"((grand )?totals?|sums?|summe|gesamt|count):?"

Keys = dict[str, Any]


@dataclass
class Table:
    files: dict[str, list[Keys]]  # for `train` and perhaps `test`: one, or one for each annotator
    look: Preview  # of the first
    export: Export
    cells: pd.DataFrame  # lists are joined by JOINER
    splits: pd.Series
    _known: dict[str, Any] = field(default_factory=dict)

    def once(self, function: Callable[..., Any], *arguments: object) -> Any:
        """Return `function(self, *arguments)`, which is computed once for all the readings that are tried."""
        if (key := repr((function, arguments))) not in self._known:
            self._known[key] = function(self, *arguments)
        return self._known[key]


class Tables:
    """The files of one command, by split. Each way to read them is tried only once."""

    def __init__(self, paths: Mapping[str, str], flags: Flags) -> None:
        self.paths, self._looks, self._tables = paths, dict[str, Preview](), dict[str, Table]()
        # The header is the row that has these. Later answers name columns of the same header.
        self.wanted = [name for name in (*flags.text, *flags.label, flags.annotator) if name and "." not in name]

    def read(self, flags: Flags) -> Table:
        found = {split: self._files(path, flags) for split, path in self.paths.items()}
        if (key := repr([keys for files in found.values() for keys, _, _ in files])) not in self._tables:
            read = [(split, *self._cells(*file)) for split, files in found.items() for file in files]
            cells = pd.concat([cells for _, _, cells in read], keys=[split for split, _, _ in read])
            files = {split: [keys for its, keys, _ in read if its == split] for split in found}
            splits = pd.Series(cells.index.codes[0])
            cells = cells[read[0][2].columns].reset_index(drop=True).fillna("")
            self._tables[key] = Table(files, *found["train"][0][1:], cells, splits)
        return self._tables[key]

    def look(self, keys: Keys) -> Preview:
        if repr(keys) not in self._looks:
            file = validated(DataFile, keys, "")
            look = preview(file, RECORDS, self.wanted or STANDARD)
            self._looks[repr(keys)] = look if self.wanted or _has(look, STANDARD) else preview(file, RECORDS)
        return self._looks[repr(keys)]

    def parts(self, given: Keys, flags: Flags, several: bool = True) -> tuple[str, list[str]]:
        """Return `sheet` or `member`, and those to read. Any other file has none."""
        path = Path(given["path"]).expanduser()
        key = "member" if is_archive(path) and path.is_file() else "sheet"
        names = members_of(path) if key == "member" else visible_sheets(path)
        if getattr(flags, key) or len(names) < 2:
            return key, getattr(flags, key) or (names if key == "member" else [])
        looks = {}
        for name in names:
            with suppress(PriorscopeError):  # it holds no table
                if key == "sheet" or PurePosixPath(name).suffix.lower() in (".csv", *SUFFIXES):
                    looks[name] = self.look(given | {key: name})
        named = [name for name, look in looks.items() if _has(look, self.wanted or STANDARD)]
        names = named or [name for name, look in looks.items() if look.header[several:] and look.records[1:]] or names
        if len(names) == 1 or all(name in looks and recognise(looks[name]).file_per_annotator for name in names):
            return key, names
        headers = {name: looks[name].header if name in looks else [name] for name in names}
        alike = dict.fromkeys(tuple(other for other in names if headers[other] == headers[name]) for name in names)
        options = [Option(f"{listing(map(quoted, each))}, one for each annotator", {key: list(each)}) for each in alike]
        options = [option for option in options if several and option.answers[key][1:]]
        options += [
            Option(f"{quoted(name)}, with {listing(map(quoted, headers[name]), 5)}", {key: [name]}) for name in names
        ]
        raise Question(f"Which {key} holds the texts?", options, key * several)

    def _files(self, path: str, flags: Flags) -> list[tuple[Keys, Preview, Export]]:
        given = {"path": path} | {key: value for key in READING_FLAGS if (value := getattr(flags, key))}
        key, names = self.parts(given, flags)
        files = []
        for keys in [given | {key: name} for name in names] or [given]:
            export = recognise(look := self.look(keys))
            second_row = {key: True for key in ("header_rows", "subheadings") if key in look.settled}
            found = {key: value for key, value in look.settled.items() if key not in second_row}
            keys = given | found | export.file_keys(_export_question(export, look, flags)) | keys
            if look.format in ("csv", "tsv", "xlsx") and not {"header_rows", "row_names"} & keys.keys():
                keys |= _header_keys(look, flags, second_row)
            if len(names) > 1:
                name = (keys[key] if key == "sheet" else PurePosixPath(keys[key]).stem).replace("'", "\\'")
                keys["fields"] = keys.get("fields", {}) | {"annotator": f"'{name}'"}
            files.append((keys, look, export))
        return files

    def _cells(self, keys: Keys, look: Preview, export: Export) -> tuple[Keys, pd.DataFrame]:
        """Read every column that could have a role. The keys come back with a `skip` that fits this file."""
        keys, wanted = dict(keys), self.wanted or (STANDARD if _has(look, STANDARD) else [])
        skip = keys.pop("skip", {})
        head = preview(source := validated(DataFile, keys, ""), RECORDS_SEARCHED, wanted)
        values = head.values_by_path()
        skip = {found: skip[column] for column, found in match_names(skip, values).items()}
        nested = sorted((path for path in values if path not in head.header), key=lambda path: -len(values[path]))
        columns = [name for name in head.header if name and head.header.count(name) == 1]
        columns += [path for path in nested if "[]" not in path][:MOST_NESTED_COLUMNS]
        objects = [name for name in columns if any(map(_holds_objects, values[name]))]
        # An export's `label_expression` is given such columns whole, as the tool's CSV would have them.
        whole = {name: json.dumps(name) for name in objects if export.label_expression and name in head.header}
        fields = source.fields | {name: f"{path} && to_string({path})" for name, path in whole.items()}
        source = source.model_copy(update={"label_separator": JOINER, "fields": fields, "skip": skip})
        columns = list(dict.fromkeys([*(name for name in columns if name in whole or name not in objects), *skip]))
        parts: list[pd.DataFrame] = []
        with Reader().open(source, [*wanted, *(name for name in columns if name not in head.header)]) as table:
            for name in filter(table.has, wanted):
                table.position(name)  # refuses a name that several columns have
            for frame in table.frames(columns) if columns else ():
                if not parts and wanted == STANDARD:  # far too many labels are refused before the rest is read
                    labels = "|".join(frame[match_names(["label"], columns)["label"]].unique())
                    refuse_too_many_labels(re.split(f"[{POSSIBLE_SEPARATORS}{JOINER}]", labels), MOST_LABELS, 4500)
                parts.append(chosen_rows(frame, source, {}))
        if not sum(map(len, parts)):
            raise PriorscopeError(f"{keys['path']} has no rows with a text and a label.")
        cells = pd.concat(parts)
        if totals := _totals(cells):
            cells, skip = cells.iloc[:-1], skip | totals
        return keys | ({"skip": skip} if skip else {}), cells


def _has(look: Preview, columns: Sequence[str]) -> bool:
    return set(map(name_key, columns)) <= set(map(name_key, look.header))


def _export_question(export: Export, look: Preview, flags: Flags) -> str:
    """Return the question whose answers are the labels, in an export that has no column for each."""
    if (questions := export.questions_in(look)) is None:
        return ""
    if not questions:
        raise PriorscopeError(f"This looks like an export ({export.title}), but it holds no choices or ratings.")
    if not flags.label and len(questions) > 1:
        raise Question(
            "Which question holds the label?", [Option(quoted(name), {"label": [name]}) for name in questions]
        )
    if (name := (flags.label or questions)[0].removesuffix(".responses")) not in questions:
        raise PriorscopeError(f"--label: there is no question {name!r}. {suggest(name, questions)}")
    return name


def _header_keys(look: Preview, flags: Flags, second_row: Keys) -> Keys:
    """Ask if the first row could be data, or the second part of the header."""
    if flags.header is False:
        return {"columns": [f"column_{number}" for number in range(1, len(look.header) + 1)]}
    if second_row and not _has(look, STANDARD):
        options = [Option("part of the header", second_row | {"header_rows": 2}), Option("data", {"header_rows": 1})]
        raise Question(f"What is the row with {listing(map(quoted, look.records[0].values()), 5)}?", options)
    for name in (
        filter(None, look.header)
        if flags.header is None and not set(STANDARD) & set(map(name_key, look.header))
        else ()
    ):
        below = {name_key(as_text(record[name])) for record in look.records[:RECORDS_SEARCHED]} - {""}
        is_repeated = sum(record[name] == name for record in look.records) == 1 and len(below) > len(look.records) / 2
        if (name_key(name) in below and not is_repeated) or (below and all(map(NUMBER.fullmatch, [name, *below]))):
            options = [Option("data", {"header": False}), Option("the names of the columns", {"header": True})]
            raise Question(f"What is the first row, with {listing(map(quoted, look.header), 5)}?", options)
    return {}


def _totals(cells: pd.DataFrame) -> Keys:
    """Return a `skip` for a last row that says Total, and otherwise has only numbers."""
    words = {str(name): cell for name, cell in cells.iloc[-1].items() if not NUMBER.fullmatch(cell.strip() or "0")}
    totals = {name: [word] for name, word in words.items() if re.fullmatch(TOTAL, name_key(word))}
    return totals if len(words) == 1 and all(cells[name].isin(totals[name]).sum() == 1 for name in totals) else {}


def _holds_objects(value: Any) -> bool:
    return isinstance(value, dict) or (isinstance(value, list) and any(isinstance(item, dict) for item in value))
