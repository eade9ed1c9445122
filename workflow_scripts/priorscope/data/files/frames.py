"""Data frames from Python, which are read as a file would be."""

import hashlib
from collections.abc import Iterable, Iterator

import pyarrow as pa

from priorscope.config.files import InMemory
from priorscope.data.files.source import Contents, Row, Source

ROWS_PER_BATCH = 4096


def read_frame(source: Source) -> Contents:
    assert isinstance(source.file.path, InMemory)
    table = source.file.path.table
    return Contents(table.column_names, numbered_rows(table.to_batches(ROWS_PER_BATCH)), table.schema.types)


def numbered_rows(batches: Iterable[pa.RecordBatch]) -> Iterator[Row]:
    rows = (row for batch in batches for row in zip(*(column.to_pylist() for column in batch.columns), strict=True))
    return enumerate(rows, 1)


def frame_sha256(frame: InMemory) -> str:
    """Hash the rows in Arrow's stream format."""
    output = pa.BufferOutputStream()
    with pa.ipc.new_stream(output, frame.table.schema) as writer:
        writer.write_table(frame.table)
    return hashlib.sha256(output.getvalue()).hexdigest()
