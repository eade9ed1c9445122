"""One reader for every table. It guesses nothing about what cells mean: a File's keys say that."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

import pandas as pd

from priorscope.common.errors import PriorscopeError, counted
from priorscope.common.spreadsheets import FORMULA_STARTS
from priorscope.config.files import DataFile, InMemory
from priorscope.data.files import limits
from priorscope.data.files.archives import unpacked
from priorscope.data.files.formats import FLAT_FORMATS, READERS, format_of
from priorscope.data.files.nested import with_nested_columns
from priorscope.data.files.source import Contents, Row, Source, as_text
from priorscope.data.label_sets import gathered
from priorscope.data.names import column_position, match_names, name_key

ROWS_PER_BATCH = 20_000
CELLS_PER_BATCH = 1_000_000
# A carriage return has become a line feed by the time that cells are read.
FORMULA_GUARD = f"^'([{re.escape(''.join(FORMULA_STARTS))}\n])"


@dataclass
class FileTable:
    source: Source
    format: str
    contents: Contents  # after `rename`, `fill_down`, `gather`, `responses` and `fields`
    original_header: list[str]

    @property
    def header(self) -> list[str]:
        return self.contents.header

    def has(self, column: str) -> bool:
        return name_key(column) in map(name_key, self.header)

    def position(self, column: str) -> int:
        return column_position(column, self.header, self.source.name)

    def batches(self, size: int = ROWS_PER_BATCH) -> Iterator[list[Row]]:
        size = min(size, max(1, CELLS_PER_BATCH // len(self.header)))
        while rows := list(islice(self.contents.rows, size)):
            yield rows

    def frames(self, columns: Sequence[str] | None = None, size: int = ROWS_PER_BATCH) -> Iterator[pd.DataFrame]:
        """The named columns, or all, as text, indexed by row number."""
        positions = [self.position(column) for column in columns] if columns else range(len(self.header))
        for rows in self.batches(size):
            yield self.as_frame(rows, positions).set_axis(list(columns or self.header), axis=1)

    def as_frame(self, rows: list[Row], positions: Sequence[int]) -> pd.DataFrame:
        columns = {place: self._as_texts(rows, position) for place, position in enumerate(positions)}
        return pd.DataFrame(columns).set_axis([number for number, _ in rows])

    def _as_texts(self, rows: list[Row], position: int) -> pd.Series:
        file = self.source.file
        cells = [row[position] for _, row in rows]
        is_text_already = self.format in ("csv", "tsv") and not (file.fields or file.responses or file.gather)
        if not is_text_already:
            separator = file.label_separator or ", "
            cells = [as_text(cell, separator) for cell in cells]
        try:
            texts = pd.Series(cells, dtype="str")
        except UnicodeEncodeError as error:
            raise self.source.error(rows[cells.index(error.object)][0], "a \\u escape is half a character.") from None
        return texts.str.replace(FORMULA_GUARD, r"\1", regex=True) if file.unescape_formulas else texts

    def check_lengths(self, frame: pd.DataFrame) -> None:
        for column, cells in frame.items():
            if (lengths := cells.str.len()).max() > limits.MOST_CHARACTERS:
                problem = f"its {column} has {lengths.max():,} characters, and the limit is {limits.MOST_CHARACTERS:,}."
                raise self.source.error(lengths.idxmax(), problem)

    def check_error_values(self, frame: pd.DataFrame, expected: Collection[str] = ()) -> None:
        """Refuse a spreadsheet's errors, such as #REF!, which stand where a value was lost."""
        if unexpected := self.contents.error_values - set(expected):
            for column, cells in frame.items():
                if len(lost := cells[cells.isin(unexpected)]):
                    raise self.source.error(lost.index[0], f"its {column} is the spreadsheet error {lost.iloc[0]}.")


@dataclass
class Reader:
    """Reads a dataset's files, and keeps notes on what it had to assume or leave out."""

    cache_dir: str = "cache"
    notes: list[str] = field(default_factory=list)
    dropped_labels: Collection[str] = ()  # a spreadsheet error among them is no mistake
    by: Sequence[str] = ()  # columns that are read too, from each file that has them
    allow_long_cells: bool = False  # for a dataset that leaves out long texts itself

    def read(
        self, file: DataFile, columns: Sequence[str], check_start: Callable[[pd.DataFrame], None] | None = None
    ) -> pd.DataFrame:
        """The columns as text, indexed by (file, row). `check_start` sees the first rows before the rest are read."""
        used = list(dict.fromkeys(columns))
        columns = list(dict.fromkeys([*used, *file.only, *file.skip]))
        parts: list[pd.DataFrame] = []
        left_out: dict[str, int] = {}
        with self.open(file, columns) as table:
            columns += [column for column in self.by if table.has(column) and column not in columns]
            for frame in table.frames(columns):
                frame = chosen_rows(frame, file, left_out)
                table.check_error_values(frame[used], self.dropped_labels)
                if not self.allow_long_cells:
                    table.check_lengths(frame)
                if check_start and not parts:
                    check_start(frame)
                parts.append(frame)
        name = table.source.name
        notes = [f"{name}: left out {counted(count, 'row')} whose {why}." for why, count in left_out.items() if count]
        if not sum(map(len, parts)):
            raise PriorscopeError(" ".join([f"{name} has no rows.", *notes]))
        self.notes += notes
        return pd.concat({name: pd.concat(parts)}, names=["file", "row"])

    @contextmanager
    def open(
        self, file: DataFile, wanted: Sequence[str] = (), copy: Path | None = None, as_saved: bool = False
    ) -> Iterator[FileTable]:
        """Open a file, or a `copy` in its place. `wanted` columns help to find the header."""
        name, place = file.member or file.address, copy or file.local_path(self.cache_dir)
        with nullcontext(place) if isinstance(file.path, InMemory) else unpacked(place, file.member) as path:
            try:
                yield _table(Source(path, name, file, wanted, self.notes, as_saved))
            except RecursionError:
                raise PriorscopeError(f"{name} holds a value that is nested too deeply.") from None
            except MemoryError:
                raise PriorscopeError(f"{name} does not fit in memory. Use a part of it.") from None


def _table(source: Source) -> FileTable:
    kind = format_of(source)
    contents = READERS[kind](source)
    if not contents.header:
        raise PriorscopeError(f"{source.name} has no rows.")
    original_header = contents.header
    names = original_header
    if source.file.unescape_formulas:
        names = [re.sub(FORMULA_GUARD, r"\1", name) for name in names]
    rename = source.file.rename
    contents = replace(contents, header=[rename.get(name, rename.get(name.strip(), name)).strip() for name in names])
    if kind not in FLAT_FORMATS and not (kind == "frame" and source.as_saved):  # a frame gets a label for every row
        contents = replace(contents, rows=(row for row in contents.rows if any(map(as_text, row[1]))))
    table = FileTable(source, kind, contents, original_header)
    for column in source.file.fill_down:
        table.contents = replace(table.contents, rows=_filled_down(table.contents.rows, table.position(column)))
    for name, columns in source.file.gather.items():
        table.contents = _with_gathered(table, name, columns)
    table.contents = with_nested_columns(source, table.contents, holds_objects=kind not in FLAT_FORMATS)
    return table


def _filled_down(rows: Iterator[Row], position: int) -> Iterator[Row]:
    latest = ""
    for number, cells in rows:
        latest = cells[position] if as_text(cells[position]).strip() else latest
        yield number, [*cells[:position], latest, *cells[position + 1 :]]


def _with_gathered(table: FileTable, name: str, columns: list[str] | dict[str, str]) -> Contents:
    """Add a `gather` column, last or in place of one of the same name."""
    positions = [table.position(column) for column in columns]
    place = table.header.index(name) if name in table.header else len(table.header)
    rows = (
        (number, [*cells[:place], gathered(columns, [as_text(cells[at]) for at in positions]), *cells[place + 1 :]])
        for number, cells in table.contents.rows
    )
    return replace(table.contents, header=[*table.header[:place], name, *table.header[place + 1 :]], rows=rows)


def chosen_rows(frame: pd.DataFrame, file: DataFile, left_out: dict[str, int]) -> pd.DataFrame:
    """The rows that `only` and `skip` keep. The others are added to `left_out`, by reason."""
    rules = [(column, [value], True) for column, value in file.only.items()]
    rules += [(column, values, False) for column, values in file.skip.items()]
    for column, values, keep in rules:
        matches = frame[column].isin(match_names(frame[column].unique(), values)).to_numpy()
        reason = f"{column} is {'not ' if keep else ''}{' or '.join(value or 'blank' for value in values)}"
        left_out[reason] = left_out.get(reason, 0) + int((matches != keep).sum())
        frame = frame[matches == keep]
    return frame


def refuse(frame: pd.DataFrame | pd.Series, wrong: pd.Series, problem: str) -> None:
    """Fail on the first wrong row of a frame that `Reader.read` gave, and count the others."""
    if count := int(wrong.sum()):
        file, row = frame.index[wrong.to_numpy().argmax()]
        others = f" ({counted(count - 1, 'more row')} like it.)" if count > 1 else ""
        raise PriorscopeError(f"{file}, row {row}: {problem}{others}")
