"""A file as a table of text, and the File keys that read it so."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import wraps
from pathlib import Path, PurePosixPath
from typing import Any, Concatenate, ParamSpec, TypeVar

import pandas as pd

from priorscope.common.errors import PriorscopeError, quoted, suggest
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
from priorscope.data.sample_design import SAMPLE_COLUMNS
from priorscope.labelling.init.reading import Flags, Keys
from priorscope.labelling.output import PredictColumns
from priorscope.labelling.questions import Option, Question, names

RECORDS = 10_000  # looked at to recognise an export
MOST_NESTED_COLUMNS = 100
STANDARD = ("text", "label")
READING_FLAGS = ("encoding", "delimiter", "header_rows", "subheadings", "pad_rows", "fill_down")
TOTAL = r"((grand )?totals?|sums?|summe|gesamt|count):?"

P = ParamSpec("P")
T = TypeVar("T")
Owner = TypeVar("Owner", "Table", "Tables")


def remembered(function: Callable[Concatenate[Owner, P], T]) -> Callable[Concatenate[Owner, P], T]:
    """Keep a function's results with its first argument, since many readings of one table may be tried."""

    @wraps(function)
    def once(owner: Owner, /, *arguments: P.args, **options: P.kwargs) -> T:
        if (key := repr((function, arguments, options))) not in owner.known:
            owner.known[key] = function(owner, *arguments, **options)
        result: T = owner.known[key]
        return result

    return once


@dataclass
class Table:
    files: dict[str, list[Keys]]  # for `train` and perhaps `test`: one, or one for each annotator
    look: Preview  # of the first
    export: Export
    cells: pd.DataFrame  # lists are joined by JOINER
    splits: pd.Series  # 0 for a row of `train`, and 1 for one of `test`
    known: Keys = field(default_factory=dict)

    @property
    def unnamed(self) -> list[int]:
        """The numbers of the filled columns that have no name of their own."""
        return [] if {"subheadings", "columns"} & self.files["train"][0].keys() else self.look.unnamed

    @property
    def is_sample(self) -> bool:
        """Whether `priorscope sample` wrote it."""
        return _has(self.look, SAMPLE_COLUMNS)


class Tables:
    """The files of one command, by split."""

    def __init__(self, paths: Mapping[str, str], flags: Flags) -> None:
        self.paths, self.known = paths, Keys()
        # The header is the row that has these. Later answers name columns of the same header.
        self.wanted = [name for name in (*flags.text, *flags.label, flags.annotator) if name and "." not in name]

    def read(self, flags: Flags) -> Table:
        files = {}
        for split, path in self.paths.items():
            given = {"path": path} | {key: value for key in READING_FLAGS if (value := getattr(flags, key))}
            parts = self.parts(given, flags)
            files[split] = [(part, self._file_keys(part, flags, len(parts) > 1)) for part in parts]
        return self._table(files)

    @remembered
    def look(self, keys: Keys) -> Preview:
        file = validated(DataFile, keys, "")
        look = preview(file, RECORDS, self.wanted or STANDARD)
        return look if self.wanted or _has(look, STANDARD) else preview(file, RECORDS)

    def parts(self, given: Keys, flags: Flags, several: bool = True) -> list[Keys]:
        """Return the keys of each sheet or member to read. Several are one for each annotator."""
        path = Path(given["path"]).expanduser()
        key = "member" if is_archive(path) and path.is_file() else "sheet"
        every = getattr(flags, key) or (members_of(path) if key == "member" else visible_sheets(path))
        if getattr(flags, key) or len(every) < 2:
            return [given | {key: name} for name in every] or [given]
        looks = {}
        for name in every:
            with suppress(PriorscopeError):  # it holds no table
                if key == "sheet" or PurePosixPath(name).suffix.lower() in (".csv", *SUFFIXES):
                    looks[name] = self.look(given | {key: name})
        tables = [name for name, look in looks.items() if _has(look, self.wanted or STANDARD)]
        tables = tables or [name for name, look in looks.items() if len(look.header) > several and look.records]
        if not tables:
            raise PriorscopeError(f"{path} holds no table that can be read. Name one of {names(every)} with --{key}.")
        if len(tables) == 1 or (several and all(recognise(looks[name]).file_per_annotator for name in tables)):
            return [given | {key: name} for name in tables]
        alike = {tuple(other for other in tables if looks[other].header == looks[name].header): 0 for name in tables}
        options = [Option(f"{names(each)}, one for each annotator", {key: [*each]}) for each in alike if each[1:]]
        singles = [Option(f"{quoted(name)}, with {names(looks[name].header)}", {key: [name]}) for name in tables]
        raise Question(f"Which {key} holds the texts?", [*options * several, *singles], key * several)

    def _file_keys(self, part: Keys, flags: Flags, is_annotators: bool) -> Keys:
        export = recognise(look := self.look(part))
        found = {key: value for key, value in look.settled.items() if key not in ("header_rows", "subheadings")}
        keys = part | found | export.file_keys(_export_question(export, look, flags)) | part
        if look.format in ("csv", "tsv", "xlsx") and not {"header_rows", "row_names"} & keys.keys():
            keys |= _header_keys(look, flags)
        if look.format == "csv" and (PredictColumns.among(look.header) or _has(look, SAMPLE_COLUMNS)):
            keys["unescape_formulas"] = True  # we wrote it
        if is_annotators:
            name = (part.get("sheet") or PurePosixPath(part["member"]).stem).replace("'", "\\'")
            keys["fields"] = keys.get("fields", {}) | {"annotator": f"'{name}'"}
        return keys

    @remembered
    def _table(self, files: dict[str, list[tuple[Keys, Keys]]]) -> Table:
        read = [(split, self._cells(keys, self.look(part))) for split in files for part, keys in files[split]]
        cells = pd.concat([cells for _, cells in read], keys=[int(split == "test") for split, _ in read])
        look, splits = self.look(files["train"][0][0]), pd.Series(cells.index.get_level_values(0))
        cells = cells[read[0][1].columns].reset_index(drop=True).fillna("")
        return Table(
            {split: [keys for _, keys in files[split]] for split in files}, look, recognise(look), cells, splits
        )

    def _cells(self, keys: Keys, look: Preview) -> pd.DataFrame:
        """Read every column that could have a role, and fit the `skip` of `keys` to the file."""
        wanted, skip = self.wanted or (STANDARD if _has(look, STANDARD) else []), keys.pop("skip", {})
        head = preview(source := validated(DataFile, keys, ""), RECORDS_SEARCHED, wanted)
        values = head.values_by_path()
        skip = {found: skip[column] for column, found in match_names(skip, values).items()}
        nested = sorted((path for path in values if path not in head.header), key=lambda path: -len(values[path]))
        columns = [name for name in head.header if name and head.header.count(name) == 1]
        columns += [path for path in nested if "[]" not in path][:MOST_NESTED_COLUMNS]
        objects = [name for name in columns if any(map(_holds_objects, values[name]))]
        # An export's `label_expression` is given such columns whole, as the tool's CSV would have them.
        whole = {name: json.dumps(name) for name in objects if name in head.header and recognise(look).label_expression}
        fields = source.fields | {name: f"{path} && to_string({path})" for name, path in whole.items()}
        source = source.model_copy(update={"label_separator": JOINER, "fields": fields, "skip": skip})
        columns = list(dict.fromkeys([*(name for name in columns if name in whole or name not in objects), *skip]))
        parts: list[pd.DataFrame] = []
        with Reader().open(source, [*wanted, *(name for name in columns if name not in head.header)]) as table:
            for name in filter(table.has, wanted):
                table.position(name)  # refuses a name that several columns have
            for frame in table.frames(columns) if columns else ():
                if not parts and wanted == STANDARD:  # far too many labels are refused before the rest is read
                    labels = "|".join(frame[table.header[table.position("label")]].unique())
                    refuse_too_many_labels(re.split(f"[{POSSIBLE_SEPARATORS}{JOINER}]", labels), MOST_LABELS, 4500)
                parts.append(chosen_rows(frame, source, {}))
        if not sum(map(len, parts)):
            raise PriorscopeError(f"{keys['path']} has no rows with a text and a label.")
        totals = _totals(cells := pd.concat(parts))
        keys |= {"skip": skip | totals} if skip or totals else {}
        return cells.iloc[:-1] if totals else cells


def _has(look: Preview, columns: Sequence[str]) -> bool:
    return set(map(name_key, columns)) <= set(map(name_key, look.header))


def _export_question(export: Export, look: Preview, flags: Flags) -> str:
    """Return the question whose answers are the labels, in an export that has no column for each."""
    if (asked := export.questions_in(look)) is None:
        return ""
    if not asked:
        raise PriorscopeError(f"This looks like an export ({export.title}), but it holds no choices or ratings.")
    if not flags.label and len(asked) > 1:
        raise Question("Which question holds the label?", [Option(quoted(name), {"label": [name]}) for name in asked])
    if (name := (flags.label or asked)[0].removesuffix(".responses")) not in asked:
        raise PriorscopeError(f"--label: there is no question {name!r}. {suggest(name, asked)}")
    return name


def _header_keys(look: Preview, flags: Flags) -> Keys:
    """Return the keys for the header. Ask if the first row could be data, or the second row no data."""
    if flags.header is False:
        return {"columns": [f"column_{number}" for number in range(1, len(look.header) + 1)]}
    columns = {name: [name_key(as_text(row[name])) for row in look.records[:RECORDS_SEARCHED]] for name in look.header}
    if ("header_rows" in look.settled or _first_row_stands_out(columns.values())) and not _has(look, STANDARD):
        answers = {"header_rows": 2} | ({"subheadings": True} if "subheadings" in look.settled else {})
        options = [Option("part of the header", answers), Option("data", {"header_rows": 1})]
        advice = "If it is the whole header, under a title, name its columns with --text and --label."
        raise Question(f"What is the row with {names(look.records[0].values())}? {advice}", options)

    def could_be_data(name: str) -> bool:
        below = set(columns[name]) - {""}
        return name_key(name) in below or bool(below and all(map(NUMBER.fullmatch, [name, *below])))

    is_standard = any(_has(look, [name]) for name in STANDARD)
    if flags.header is None and not is_standard and any(map(could_be_data, filter(None, look.header))):
        options = [Option("data", {"header": False}), Option("the names of the columns", {"header": True})]
        raise Question(f"What is the first row, with {names(look.header)}?", options)
    return {}


def _first_row_stands_out(columns: Iterable[list[str]]) -> bool:
    """Whether the first row alone has its value in each column whose values mostly recur, as a header's row would."""
    counted = [(cells[0], Counter(filter(None, cells))) for cells in columns if cells and cells[0]]
    uses = [counts[first] for first, counts in counted if 6 * [*counts.values()].count(1) <= counts.total()]
    return set(uses) == {1}


def _totals(cells: pd.DataFrame) -> Keys:
    """Return a `skip` for a last row that says Total, and otherwise has only numbers."""
    words = {str(name): cell for name, cell in cells.iloc[-1].items() if not NUMBER.fullmatch(cell.strip() or "0")}
    totals = {name: [word] for name, word in words.items() if re.fullmatch(TOTAL, name_key(word))}
    return totals if len(words) == 1 and all(cells[name].isin(totals[name]).sum() == 1 for name in totals) else {}


def _holds_objects(value: Any) -> bool:
    return isinstance(value, dict) or (isinstance(value, list) and any(isinstance(item, dict) for item in value))
