"""A file of texts to label, read once into a snapshot, so that every pass over it sees the same rows."""

import datetime
import pickle
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from priorscope.common.errors import PriorscopeError
from priorscope.common.files import scratch_folder, sha256_of
from priorscope.common.spreadsheets import FormattedCells
from priorscope.config.datasets import DatasetSource
from priorscope.config.files import DataFile, InMemory
from priorscope.data.fields import compose_texts, text_columns
from priorscope.data.files.archives import unchanged
from priorscope.data.files.frames import frame_sha256
from priorscope.data.files.source import as_text
from priorscope.data.new_files import with_text_keys
from priorscope.data.reading import FileTable, Reader

ROWS_PER_CHUNK = 2000
LARGEST_EXACT_INTEGER = 2**53  # in a float, and so in a spreadsheet
# A column of a workbook or of JSON keeps its type if all of its values have these Python types. Any other is text.
ARROW_TYPES = {
    frozenset([int]): pa.int64(),
    frozenset([float]): pa.float64(),
    frozenset([int, float]): pa.float64(),
    frozenset([bool]): pa.bool_(),
    frozenset([datetime.datetime]): pa.timestamp("us"),
    frozenset([datetime.date]): pa.date32(),
}


@dataclass(frozen=True)
class Chunk:
    columns: pa.Table  # the file's own columns; names may repeat or be blank
    texts: list[str]  # the dataset's `text`, filled in for each row; blank where its columns are
    rows: list[int]  # each row's number in the file, for messages
    formatted: FormattedCells  # a workbook's numbers and dates


@dataclass(frozen=True)
class NewRows:
    name: str
    count: int
    sha256: str
    notes: list[str]  # what the user should know about how the file was read
    schema: pa.Schema  # of every chunk's `columns`
    snapshot: Path  # a private temporary file, with one pickle for each chunk

    def chunks(self) -> Iterator[Chunk]:
        """Every row, in order. Each call starts again from the first."""
        with self.snapshot.open("rb") as file:
            while file.peek(1):
                columns, texts, rows, formatted = pickle.load(file)
                arrays = [_as_array(cells, kind) for cells, kind in zip(columns, self.schema.types, strict=True)]
                yield Chunk(pa.Table.from_arrays(arrays, schema=self.schema), texts, rows, formatted)

    def error(self, row: int, problem: str) -> PriorscopeError:
        return PriorscopeError(f"{self.name}, row {row}: {problem}")


@contextmanager
def open_new_rows(file: DataFile, dataset: DatasetSource, chunk_size: int = ROWS_PER_CHUNK) -> Iterator[NewRows]:
    """Read and check a whole local file. It needs only the columns that the dataset's `text` names."""
    with scratch_folder() as folder:
        snapshot, reader = folder / "snapshot", Reader()
        with _frozen(file) as (copy, checksum):
            file = with_text_keys(file, dataset, reader, copy)
            with reader.open(file, text_columns(dataset), copy, as_saved=True) as table, snapshot.open("wb") as output:
                count, schema = _write_snapshot(table, dataset, chunk_size, output)
        if not count:
            raise PriorscopeError(f"{file.address} has no rows.")
        yield NewRows(file.address, count, checksum, list(dict.fromkeys(reader.notes)), schema, snapshot)


@contextmanager
def _frozen(file: DataFile) -> Iterator[tuple[Path | None, str]]:
    """Yield a copy of the file, which nobody can save over, and its sha256. A data frame needs no copy."""
    if isinstance(file.path, InMemory):
        yield None, frame_sha256(file.path)
        return
    original = file.local_path(".")
    with scratch_folder() as folder:
        with unchanged([original]):
            copy = shutil.copyfile(original, folder / original.name)
        yield copy, sha256_of(copy)


def _write_snapshot(table: FileTable, dataset: DatasetSource, size: int, output: IO[bytes]) -> tuple[int, pa.Schema]:
    """Pickle the chunks, and return the number of rows and the schema. A nested text gets a column after the file's."""
    wanted = text_columns(dataset)
    positions = [table.position(column) for column in wanted]
    python_types: list[set[type]] = [set() for _ in table.header]
    count = 0
    for rows in table.batches(size):
        cells = table.as_frame(rows, positions).set_axis(wanted, axis=1)
        table.check_lengths(cells)
        table.check_error_values(cells)
        texts = compose_texts(cells, dataset)
        if table.format in ("json", "jsonl"):
            table.as_frame(rows, range(len(table.header)))  # refuses what cannot be written out again
        columns = list(zip(*(row for _, row in rows), strict=True))
        for found, column in zip(python_types, columns, strict=True):
            found.update(_python_type(cell) for cell in column if cell is not None and cell != "")
        formatted = {
            (place, column): (row[column], code)
            for place, (number, row) in enumerate(rows)
            for column, code in table.contents.formats.pop(number, {}).items()
            if column < len(row)
        }
        pickle.dump((columns, texts.tolist(), texts.index.tolist(), formatted), output)
        count += len(rows)
    types = [ARROW_TYPES.get(frozenset(found), pa.string()) for found in python_types]
    stated_types, names = table.contents.types or [], table.original_header
    names, types = [*names, *table.header[len(names) :]], [*stated_types, *types[len(stated_types) :]]
    return count, pa.schema(zip(names, types, strict=True))


def _python_type(cell: object) -> type:
    return str if isinstance(cell, int) and abs(cell) > LARGEST_EXACT_INTEGER else type(cell)


def _as_array(cells: Sequence[Any], kind: pa.DataType) -> pa.Array:
    if kind == pa.string():
        return pa.array([cell if cell is None or isinstance(cell, str) else as_text(cell) for cell in cells], kind)
    if kind in ARROW_TYPES.values():
        return pa.array([None if cell == "" else cell for cell in cells], kind)
    return pa.array(cells, kind)
