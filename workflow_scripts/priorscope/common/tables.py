"""Parquet files as the workflow writes them, each with a record in its footer: notes, labels, provenance."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from priorscope.common.errors import DamagedFileError
from priorscope.common.files import atomic
from priorscope.common.records import Keys, Record

FOOTER_KEY = b"priorscope"
FORMAT_VERSION = 1
ROWS_PER_GROUP = 32_768

Footer = TypeVar("Footer", bound=Record)


class ParquetOutput:
    """A file that is written a table at a time. The first table, which may be empty, sets the columns."""

    def __init__(self, path: Path, closing: ExitStack) -> None:
        self._path, self._closing = path, closing
        self._writer: pq.ParquetWriter | None = None

    def add(self, tables: Iterable[pa.Table]) -> None:
        for table in tables:
            if self._writer is None:
                self._writer = self._closing.enter_context(
                    pq.ParquetWriter(self._path, table.schema, compression="zstd", write_page_checksum=True)
                )
            if table.num_rows:
                self._writer.write_table(table.cast(self._writer.schema), ROWS_PER_GROUP)

    def add_footer(self, footer: Record) -> None:
        assert self._writer, "a footer follows at least one table"
        entry = {"format": FORMAT_VERSION, **footer.model_dump()}
        self._writer.add_key_value_metadata({FOOTER_KEY: json.dumps(entry)})


@contextmanager
def parquet_output(path: Path) -> Iterator[ParquetOutput]:
    with atomic(path) as temporary, ExitStack() as closing:
        yield ParquetOutput(temporary, closing)


def write_tables(path: Path, tables: Iterable[pa.Table], footer: Record | None = None) -> None:
    with parquet_output(path) as output:
        output.add(tables)
        output.add_footer(footer or Record())


def write_frame(path: Path, frame: pd.DataFrame, footer: Record | None = None) -> None:
    write_tables(path, [pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata()], footer)


@contextmanager
def _opened(path: Path) -> Iterator[pa.NativeFile]:
    with pa.OSFile(str(path)) as file:  # given a path, pyarrow would try it as a URI or a partitioned folder
        try:
            yield file
        except (pa.ArrowInvalid, OSError) as error:
            if is_unreadable(path):
                raise DamagedFileError(path) from error
            raise


def is_unreadable(path: Path) -> bool:
    """Whether a Parquet file is damaged. It reads all of it."""
    with pa.OSFile(str(path)) as stream:
        try:
            file = pq.ParquetFile(stream, page_checksum_verification=True)
            for group in range(file.num_row_groups):
                file.read_row_group(group)
        except (pa.ArrowInvalid, OSError) as error:
            return not getattr(error, "errno", None)  # with a number, it is the system that failed and not the file
    return False


def read_table(path: Path, columns: list[str] | None = None, **equal: object) -> pa.Table:
    """Read a file, or just the rows whose columns have the given values."""
    filters = [(column, "==", value) for column, value in equal.items()]
    with _opened(path) as file:
        return pq.read_table(file, columns=columns, filters=filters or None, page_checksum_verification=True)


def read_frame(path: Path, columns: list[str] | None = None, **equal: object) -> pd.DataFrame:
    return read_table(path, columns, **equal).to_pandas()


def as_records(frame: pd.DataFrame) -> Any:
    """A dictionary for each row, with None for a missing value, since JSON has no NaN."""
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


def row_groups(path: Path, columns: list[str] | None = None, together: int = 1) -> Iterator[pa.Table]:
    """A large file, a piece at a time. A piece has `together` row groups."""
    with _opened(path) as stream:
        file = pq.ParquetFile(stream, page_checksum_verification=True)
        numbers = range(file.num_row_groups)
        for start in numbers[::together]:
            yield file.read_row_groups(numbers[start : start + together], columns)


def column_names(path: Path) -> list[str]:
    with _opened(path) as file:
        return list(pq.read_schema(file).names)


def read_footer(path: Path, kind: type[Footer]) -> Footer:
    with _opened(path) as file:
        return kind.model_validate(json.loads(pq.read_metadata(file).metadata[FOOTER_KEY]))


def groups(table: pa.Table, keys: Sequence[str]) -> Iterator[tuple[Keys, pa.Table]]:
    """Each stretch of neighbouring rows with equal keys. Slices copy nothing."""
    if not table.num_rows:
        return
    changes = np.zeros(table.num_rows - 1, dtype=bool)
    for key in keys:
        codes = table[key].combine_chunks().dictionary_encode(null_encoding="encode").indices.to_numpy()
        changes |= codes[1:] != codes[:-1]
    for start, stop in pairwise([0, *(np.flatnonzero(changes) + 1), table.num_rows]):
        yield {key: table[key][start].as_py() for key in keys}, table.slice(start, stop - start)


def matrix(column: pa.ChunkedArray) -> np.ndarray:
    """A column of equally long lists as (rows, length)."""
    return np.array(column.combine_chunks().flatten()).reshape(len(column), -1)
