"""What every format's reader is given, and what it returns."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa

from priorscope.common.errors import PriorscopeError
from priorscope.common.spreadsheets import NumberFormat
from priorscope.config.files import DataFile

Row = tuple[int, Sequence[Any]]  # its number, and its cells: text, or the format's own numbers, lists and objects


class UnstatedKeyError(PriorscopeError):
    """The file needs a key that it was not given. `init` takes the likely value and tries again."""

    def __init__(self, message: str, key: str, likely: str | bool) -> None:
        super().__init__(message)
        self.key, self.likely = key, likely


@dataclass
class Contents:
    header: list[str]
    rows: Iterator[Row]
    types: list[pa.DataType] | None = None  # of each column, where the format states them
    error_values: set[str] = field(default_factory=set)  # such as #REF!, in the rows that have been read so far
    class_names: dict[str, list[str]] = field(default_factory=dict)  # column: what its numbers 0, 1, ... stand for
    formats: dict[int, dict[int, NumberFormat]] = field(default_factory=dict)  # by row number and column, if `as_saved`


@dataclass(frozen=True)
class Source:
    path: Path  # after unpacking
    name: str
    file: DataFile
    wanted: Sequence[str]  # the columns by which the header can be told
    notes: list[str]
    as_saved: bool = False  # keep the spaces before a cell of a delimited file, and a workbook's number formats
    settled: dict[str, Any] = field(default_factory=dict)  # keys that were unset, with the values that were found

    def error(self, row: int, problem: str) -> PriorscopeError:
        return PriorscopeError(f"{self.name}, row {row}: {problem}")

    def note_reading(self, note: str) -> None:
        """Note how the file is read, unless its checksum is pinned: such a file cannot change."""
        if not self.file.sha256:
            self.notes.append(note)

    def lines(self) -> Iterator[str]:
        """Yield the lines, with every kind of line ending, inside quoted cells too, read as a line feed."""
        try:
            with self.path.open(encoding=self.encoding) as file:
                yield from (line.lstrip("\ufeff").rstrip("\x1a") for line in file)
        except (UnicodeError, LookupError) as error:
            raise PriorscopeError(
                f"{self.name} cannot be read as {self.encoding} ({getattr(error, 'reason', error)}). "
                "Save it as UTF-8, or state the right `encoding`. A workbook or an archive needs its own suffix."
            ) from error

    @cached_property
    def encoding(self) -> str:
        """The stated one, or else what chardet finds in the whole file. ASCII says nothing about rows yet to come."""
        if self.file.encoding:
            return self.file.encoding
        import chardet

        data = self.path.read_bytes()
        # No spreadsheet saves hp-roman8, a printer's encoding, for which a lone É or Å is otherwise taken.
        guess = chardet.detect(data, max_bytes=len(data) + 1, compat_names=False, exclude_encodings=["hp-roman8"])
        found = guess["encoding"] or "ascii"
        if found != "ascii":
            self.settled["encoding"] = found
        if not found.startswith(("ascii", "utf")):
            self.note_reading(f"{self.name} is read as {found}. If accents look wrong, state its `encoding`.")
        return "utf-8" if found == "ascii" else found


def as_text(cell: object, separator: str = ", ") -> str:
    """Any format's cell as text. `separator` joins the members of a list."""
    if isinstance(cell, str):
        return cell.replace("\r\n", "\n").replace("\r", "\n")
    if cell is None or cell != cell:  # only NaN differs from itself
        return ""
    if isinstance(cell, list):
        return separator.join(as_text(member, separator) for member in cell)
    return json.dumps(cell, ensure_ascii=False, default=str) if isinstance(cell, bool | dict) else str(cell)
