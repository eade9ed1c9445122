"""What every format's reader is given, and what it returns."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import pyarrow as pa
from charset_normalizer import from_bytes

from priorscope.common.errors import PriorscopeError, listing
from priorscope.common.spreadsheets import NumberFormat
from priorscope.config.files import DataFile

# Among all the code pages, a short file fits several equally well. Any other has to be stated.
DETECTED_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "utf_32_le", "utf_32_be", "cp1252"]
SAMPLE_BYTES = 1 << 20
BINARY_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1", b"\x1f\x8b", b"$FL2@", b"<stata_dta>")
NON_ASCII_WORD = re.compile(r"[A-Za-z]{0,20}[^\x00-\x7f][^\s,;|\"]{0,20}")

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
                "Save it as UTF-8, or state the right `encoding`."
            ) from error

    @cached_property
    def encoding(self) -> str:
        sample = self._sample()
        encoding = self.file.encoding
        if not encoding:
            if sample.startswith(BINARY_SIGNATURES):
                raise PriorscopeError(f"{self.name} is a workbook, archive or other binary file under a text's name.")
            fitting = _fitting_encodings(sample)
            if not fitting:
                raise PriorscopeError(
                    f"{self.name} is neither Unicode nor, by the look of it, Windows-1252. "
                    "Save it as UTF-8, or state its `encoding`, such as cp1250 or gb18030."
                )
            encoding = "utf_8" if "utf_8" in fitting else fitting[0]
        if not encoding.lower().startswith("utf") and not sample.isascii():
            self.settled["encoding"] = encoding
            self._show_words(sample, encoding)
        return encoding

    def _sample(self) -> bytes:
        """The first block that says something about the encoding, ending on a whole character."""
        block = b""
        with self.path.open("rb") as file:
            while block.isascii() and (following := file.read(SAMPLE_BYTES)):
                block = following
            tail = bytearray(block[-1:])
            while not tail[-1:].isascii() and (following := file.read(4)):
                tail += following
        return block[:-1] + tail

    def _show_words(self, sample: bytes, encoding: str) -> None:
        words = list(dict.fromkeys(NON_ASCII_WORD.findall(sample.decode(encoding, "replace"))))
        self.note_reading(
            f"{self.name} is read as {encoding}, which gives words such as {listing(words[:5])}. "
            "If they look wrong, state the right `encoding`."
        )


@lru_cache(maxsize=2)  # `init` and `predict` open one file several times
def _fitting_encodings(sample: bytes) -> tuple[str, ...]:
    matches = from_bytes(sample, cp_isolation=DETECTED_ENCODINGS, preemptive_behaviour=False)
    return tuple(match.encoding for match in matches)


def as_text(cell: object, separator: str = ", ") -> str:
    """Any format's cell as text. `separator` joins the members of a list."""
    if isinstance(cell, str):
        return cell.replace("\r\n", "\n").replace("\r", "\n")
    if cell is None or cell != cell:  # only NaN differs from itself
        return ""
    if isinstance(cell, list):
        return separator.join(as_text(member, separator) for member in cell)
    return json.dumps(cell, ensure_ascii=False, default=str) if isinstance(cell, bool | dict) else str(cell)
