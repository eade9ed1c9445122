"""A file's header and first records, and which tool wrote it, from config/catalogues/exports.yaml."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from priorscope.config.base import Section, Several, validated
from priorscope.config.files import PACKAGE, DataFile
from priorscope.config.spelling import load_yaml
from priorscope.data.files.nested import search
from priorscope.data.files.source import UnstatedKeyError, as_text
from priorscope.data.reading import Reader

RECORDS_SEARCHED = 500  # for nested names
DEEPEST_NAME = 4

Role = Literal["text", "label", "annotator"]


@dataclass(frozen=True)
class Preview:
    """A file's header and first records, as its format gives them."""

    format: str
    header: list[str]
    records: list[dict[str, Any]]
    settled: dict[str, Any]  # File keys that were unset, with the values that this file needs
    class_names: dict[str, list[str]]
    unnamed: list[int]  # the numbers of filled columns that have no name of their own, but for a first one

    def values_by_path(self) -> dict[str, list[Any]]:
        """Return each column's values, nested ones too, under paths such as `data.text` and `annotations[].result`."""
        values: dict[str, list[Any]] = {name: [] for name in self.header}
        for record in self.records[:RECORDS_SEARCHED]:
            for path, value in _walk(record, "", DEEPEST_NAME):
                values.setdefault(path, []).append(value)
        return values


def preview(file: DataFile, count: int, wanted: Sequence[str] = (), copy: Path | None = None) -> Preview:
    """Read a file's first records. Short rows pass, since whether they are a mistake depends on the tool."""
    try:
        with Reader().open(file.model_copy(update={"pad_rows": True}), wanted, copy) as table:
            count = min(count, max(3, 2_000_000 // len(table.header)))
            rows = [cells for _, cells in islice(table.contents.rows, count)]
            records = [dict(zip(table.header, cells, strict=True)) for cells in rows]
            uses = Counter(table.header)
            unnamed = [
                index + 1
                for index, name in enumerate(table.header)
                if (uses[name] > 1 if name else index > 0) and any(as_text(cells[index]).strip() for cells in rows)
            ]
            contents = table.contents
            return Preview(table.format, table.header, records, table.source.settled, contents.class_names, unnamed)
    except UnstatedKeyError as error:
        found = preview(file.model_copy(update={error.key: error.likely}), count, wanted, copy)
        found.settled[error.key] = error.likely
        return found


def _walk(record: dict[str, Any], prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    for name, value in record.items():
        yield f"{prefix}{name}", value
        if depth > 1 and isinstance(value, dict):
            yield from _walk(value, f"{prefix}{name}.", depth - 1)
        elif depth > 1 and isinstance(value, list) and value and isinstance(value[0], dict):
            yield from _walk(value[0], f"{prefix}{name}[].", depth - 1)


class Export(Section):
    title: str = ""
    columns: list[str] = Field(default_factory=list)  # patterns, each of which some column or nested name must match
    when: str | None = None  # JMESPath over the first records, which must give something
    questions: str | None = None  # JMESPath for what was asked; otherwise the group `question` in `columns`
    file: dict[str, Any] = Field(default_factory=dict)  # File keys, in which $question is the one that was chosen
    label_expression: str | None = None  # JMESPath that takes the label out of its $column, where that holds JSON
    roles: dict[Role, Several[str]] = Field(default_factory=dict)  # patterns for the columns; the first to match counts
    ignored: str | None = None  # a pattern for the columns that have no role
    choices: str = "(?!)"  # a pattern for a question's column per choice, whose group is the question
    separator: str | None = None  # between the labels of a set
    missing: list[str] = Field(default_factory=list)  # what it writes for no label
    blank_is_unlabelled: bool = False  # rather than the empty set
    row_per_label: bool = False  # so that a text's rows may be a set, and not repeats
    file_per_annotator: bool = False  # in an archive

    @property
    def is_tool(self) -> bool:
        """Whether it is for annotation, so that a label is one of the choices that were offered."""
        return bool(self.roles)

    def fits(self, file: Preview, paths: Iterable[str]) -> bool:
        if not all(any(re.fullmatch(pattern, path) for path in paths) for pattern in self.columns):
            return False
        return self.when is None or bool(search(self.when, file.records))

    def questions_in(self, file: Preview) -> list[str] | None:
        """Return what was asked, or None if this kind of export has a column for each question."""
        if self.questions:
            try:
                return list(dict.fromkeys(map(str, search(self.questions, file.records))))
            except ValueError:  # the records are not what this tool writes after all
                return []
        patterns = [pattern for pattern in self.columns if "?P<question>" in pattern]
        if not patterns:
            return None
        matches = (re.fullmatch(patterns[0], path) for path in file.values_by_path())
        return list(dict.fromkeys(match["question"] for match in matches if match))

    def file_keys(self, question: str) -> dict[str, Any]:
        def filled(value: Any) -> Any:
            if isinstance(value, dict):
                return {key: filled(item) for key, item in value.items()}
            return value.replace("$question", question) if isinstance(value, str) else value

        keys = DataFile(path="any", **self.file).pick(*self.file) if self.file else {}  # typed, unlike the YAML
        return {key: filled(keys[key]) for key in self.file}

    def candidates(self, role: Role, columns: list[str]) -> list[str]:
        """Return the columns that may have a role."""
        if role not in self.roles:
            return [name for name in columns if not (self.ignored and re.fullmatch(self.ignored, name, re.IGNORECASE))]
        groups = ([column for column in columns if re.fullmatch(pattern, column)] for pattern in self.roles[role])
        return next(filter(None, groups), [])


@cache
def known_exports() -> list[Export]:
    entries = load_yaml(PACKAGE / "config" / "catalogues" / "exports.yaml")
    return [validated(Export, entry, f"exports.{name}") for name, entry in entries.items()]


def recognise(file: Preview) -> Export:
    """Return the entry of the tool that wrote the file, or an empty one."""
    paths = list(file.values_by_path())
    return next((export for export in known_exports() if export.fits(file, paths)), Export())
