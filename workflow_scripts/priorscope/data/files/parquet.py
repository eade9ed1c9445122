"""Parquet."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from priorscope.common.errors import PriorscopeError
from priorscope.data.files import limits
from priorscope.data.files.frames import ROWS_PER_BATCH, numbered_rows
from priorscope.data.files.nested import search
from priorscope.data.files.source import Contents, Row, Source


def read_parquet(source: Source) -> Contents:
    with _opened(source) as stream:
        file = pq.ParquetFile(stream)
        _check_stated_sizes(source, file.metadata)
        _check_decoded_size(source, stream, file.schema_arrow)
        schema = file.schema_arrow
        return Contents(schema.names, _rows(source), schema.types, class_names=_class_names(schema))


def _class_names(schema: pa.Schema) -> dict[str, list[str]]:
    """Return the names of each ClassLabel column's numbers, which Hugging Face's `datasets` keeps in the metadata."""
    stated = json.loads((schema.metadata or {}).get(b"huggingface", b"{}"))
    found = {
        column: search(f"info.features.{json.dumps(column)} | names || feature.names || [0].names", stated)
        for column in schema.names
    }
    return {column: list(map(str, names)) for column, names in found.items() if isinstance(names, list)}


@contextmanager
def _opened(source: Source) -> Iterator[pa.NativeFile]:
    try:
        with pa.OSFile(str(source.path)) as stream:  # given a path, pyarrow would try it as a URI
            yield stream
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise PriorscopeError(f"{source.name} is not a readable Parquet file: {error}") from error


def _check_stated_sizes(source: Source, metadata: pq.FileMetaData) -> None:
    limits.check_count(source.name, metadata.num_rows, limits.MOST_ROWS, "rows")
    size = sum(metadata.row_group(index).total_byte_size for index in range(metadata.num_row_groups))
    limits.check_expansion(source.name, source.path.stat().st_size, size)


def _check_decoded_size(source: Source, stream: pa.NativeFile, schema: pa.Schema) -> None:
    """Refuse too much text. A value is stored once however many rows have it, so a small file may hold any amount."""
    names = [field.name for field in schema if _is_text(field.type)]
    size = 0
    for name in dict.fromkeys(names):
        file = pq.ParquetFile(stream, read_dictionary=[name])
        for batch in file.iter_batches(columns=[name]):
            if pa.types.is_dictionary(batch.schema.types[0]):
                values = batch.column(0)
                size += pc.sum(pc.binary_length(values.dictionary).take(values.indices)).as_py() or 0
            limits.check_count(source.name, size, limits.MOST_BYTES, "or more bytes of text")


def _is_text(kind: pa.DataType) -> bool:
    return (kind.value_type if pa.types.is_dictionary(kind) else kind) in (pa.string(), pa.large_string())


def _rows(source: Source) -> Iterator[Row]:
    with _opened(source) as stream:
        yield from numbered_rows(pq.ParquetFile(stream).iter_batches(ROWS_PER_BATCH))
