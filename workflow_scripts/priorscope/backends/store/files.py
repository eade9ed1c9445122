"""A folder of append-only Parquet files whose rows are found by a 16-byte key.

A file appears whole or not at all and is never changed, so writers need no lock.
"""

import errno
import logging
import os
import shutil
import time
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from priorscope.backends.store.index import build_index, candidate_rows, index_path, key_prefixes
from priorscope.common.errors import PriorscopeError
from priorscope.common.files import atomic

log = logging.getLogger(__name__)

GROUP_BYTES = 64 << 10  # a row group is the least that a lookup can read
FEWEST_GROUP_ROWS = 16  # for wide rows, such as states
FILE_BYTES = 8 << 20  # compaction holds one file of this size in memory
MOST_SMALL_FILES = 100  # each file costs every lookup a little time
ABANDONED_SECONDS = 24 * 3600  # an older temporary file was left by a writer that was killed


def every_row(table: pa.Table) -> pa.Array:
    return pa.repeat(True, len(table))


@dataclass(frozen=True)
class KeyedFiles:
    """`schema` starts with `key`. Rows for which `is_valid` is false stay on disk, but are never found."""

    folder: Path
    schema: pa.Schema
    is_valid: Callable[[pa.Table], pa.Array] = every_row

    def paths(self) -> list[Path]:
        return sorted(self.folder.glob("*.parquet"))

    def find(self, keys: Collection[bytes]) -> Iterator[pa.Table]:
        """The rows with these keys, in pieces. A key may come more than once."""
        return self._find_in(self._each_path(), pa.array(list(keys), pa.binary(16)))

    def write(self, table: pa.Table) -> Path:
        path = self.folder / f"{uuid.uuid4().hex}.parquet"
        rows_per_group = max(FEWEST_GROUP_ROWS, GROUP_BYTES * len(table) // max(1, table.nbytes))
        with writing_to(self.folder), atomic(path) as temporary:
            pq.write_table(
                table, temporary, rows_per_group, use_dictionary=False, write_statistics=False, write_page_checksum=True
            )
        with suppress(FileNotFoundError):  # another process has compacted it already
            build_index(path)
        return path

    def count(self) -> int:
        """Rows, repeats included. It reads footers only, and leaves a damaged file where it is."""
        rows = 0
        for path in self.paths():
            with suppress(pa.ArrowInvalid, OSError):
                rows += pq.read_metadata(path).num_rows
        return rows

    def all_keys(self) -> Iterator[pa.Array]:
        """Of the valid rows, a file at a time. It uses no index, and leaves a damaged file where it is."""
        needed = self.schema if self.is_valid is not every_row else pa.schema([self.schema.field("key")])
        for path in self._each_path():
            with suppress(pa.ArrowException, OSError, KeyError), _open(path) as file:
                table = replace(self, schema=needed)._read_groups(file, range(file.num_row_groups))
                yield table["key"].filter(self.is_valid(table)).combine_chunks()

    def size(self) -> int:
        """Bytes on disk."""
        return sum(_size(path) + _size(index_path(path)) for path in self.paths())

    def compact(self) -> None:
        """Rewrite the files as a few large ones without repeats, and delete what killed writers left behind."""
        self._rewrite(self.paths())
        for path in self.folder.glob("*.index"):
            if not path.with_suffix(".parquet").exists():
                path.unlink(missing_ok=True)
        for path in self.folder.glob(".*.tmp"):
            with suppress(FileNotFoundError):
                if time.time() - path.stat().st_mtime > ABANDONED_SECONDS:
                    path.unlink()

    def join_small_files(self) -> None:
        """If there are many. The largest of them are left, so that no row is rewritten every time."""
        small = [path for path in self.paths() if _size(path) < FILE_BYTES // 4]
        if len(small) > MOST_SMALL_FILES:
            self._rewrite(sorted(small, key=_size)[: -MOST_SMALL_FILES // 4])

    def copy_to(self, folder: Path) -> int:
        """Copy the files that another folder lacks, and return their number."""
        missing = [path for path in self.paths() if not (folder / path.name).exists()]
        for path in missing:
            with writing_to(folder), atomic(folder / path.name) as temporary:
                shutil.copyfile(path, temporary)
        return len(missing)

    def _each_path(self) -> Iterator[Path]:
        """Lists the folder again at the end, since a compaction may have moved rows to a new file meanwhile."""
        seen: set[Path] = set()
        while unseen := [path for path in self.paths() if path not in seen]:
            seen.update(unseen)
            yield from unseen

    def _find_in(self, paths: Iterable[Path], keys: pa.Array) -> Iterator[pa.Table]:
        prefixes = np.unique(key_prefixes(keys))
        for path in paths:
            with _setting_aside_if_damaged(path):
                for table in self._read_rows(path, candidate_rows(path, prefixes)):
                    yield table.filter(pc.and_(_has_key_among(table, keys), self.is_valid(table)))

    def _read_rows(self, path: Path, rows: np.ndarray) -> Iterator[pa.Table]:
        """Reads only the row groups that hold the sorted `rows`."""
        if not len(rows):
            return
        with _open(path) as file:
            sizes = np.array([file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)])
            starts = np.cumsum(sizes) - sizes
            group_of_row = np.searchsorted(starts, rows, side="right") - 1
            for groups in _in_portions(file, np.unique(group_of_row).tolist()):
                # Where each group starts in the table that is read, which leaves the other groups out.
                read_starts = np.cumsum(sizes[groups]) - sizes[groups]
                inside = np.isin(group_of_row, groups)
                shifts = (starts[groups] - read_starts)[np.searchsorted(groups, group_of_row[inside])]
                yield self._read_groups(file, groups).take(rows[inside] - shifts)

    def _read_all(self, path: Path) -> Iterator[pa.Table]:
        with _setting_aside_if_damaged(path), _open(path) as file:
            for groups in _in_portions(file, range(file.num_row_groups)):
                yield self._read_groups(file, groups)

    def _read_groups(self, file: pq.ParquetFile, groups: Sequence[int]) -> pa.Table:
        """A column that is newer than the file is null."""
        table = file.read_row_groups(groups, self.schema.names, use_threads=False)
        for field in self.schema:
            if field.name != "key" and field.name not in table.column_names:
                table = table.append_column(field, pa.nulls(len(table), field.type))
        return table.select(self.schema.names).cast(self.schema)

    def _rewrite(self, paths: Sequence[Path]) -> None:
        """An old file is deleted only when all its rows are in new ones."""
        written: list[Path] = []
        pieces: list[pa.Table] = []
        wholly_read: list[Path] = []
        held_bytes = 0

        def flush() -> None:
            if pieces and len(table := self._without_repeats(pa.concat_tables(pieces), written)):
                written.append(self.write(table))
            for old in wholly_read:
                old.unlink(missing_ok=True)
                index_path(old).unlink(missing_ok=True)
            pieces.clear()
            wholly_read.clear()

        for path in paths:
            for piece in self._read_all(path):
                pieces.append(piece)
                held_bytes += piece.nbytes
                if held_bytes >= FILE_BYTES:
                    flush()
                    held_bytes = 0
            wholly_read.append(path)
        flush()

    def _without_repeats(self, table: pa.Table, earlier: Sequence[Path]) -> pa.Table:
        """Of the valid rows with one key, only the first is kept, and none if an `earlier` file has the key."""
        is_valid = self.is_valid(table)
        valid, invalid = table.filter(is_valid), table.filter(pc.invert(is_valid))
        keys = valid["key"].combine_chunks()
        _, firsts = np.unique(np.frombuffer(keys.buffers()[1], "V16", len(keys)), return_index=True)
        valid = valid.take(np.sort(firsts))  # rows that were stored together stay together
        for found in self._find_in(earlier, keys):
            valid = valid.filter(pc.invert(pc.is_in(valid["key"], found["key"].combine_chunks())))
        return pa.concat_tables([valid, invalid])


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise PriorscopeError(
            f"Cannot write to the score store {folder}: {error.strerror or error}. What it held is intact. "
            "Free some space or move `cache_dir`, then run again to resume."
        ) from error


def set_aside(path: Path, problem: object) -> None:
    log.warning("The store file %s is damaged (%s). It is set aside, and rebuilt when needed.", path, problem)
    with suppress(OSError):
        path.replace(path.with_suffix(".damaged"))


@contextmanager
def _setting_aside_if_damaged(path: Path) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except (pa.ArrowException, OSError, KeyError, IndexError) as error:
        # Arrow reports a wrong checksum as an OSError too, but with no error number.
        number = getattr(error, "errno", None)
        if not number:
            set_aside(path, error)
        elif number not in (errno.ENOENT, errno.ESTALE):  # with these, a compaction has moved its rows to a new file
            raise PriorscopeError(f"Cannot read the store file {path}: {os.strerror(number)}.") from error


def _open(path: Path) -> pq.ParquetFile:
    return pq.ParquetFile(path, page_checksum_verification=True, pre_buffer=False)


def _in_portions(file: pq.ParquetFile, groups: Iterable[int]) -> Iterator[list[int]]:
    """Row groups in runs that are quick to read at once, and small beside FILE_BYTES."""
    portion, size = [], 0
    for group in groups:
        portion.append(group)
        size += file.metadata.row_group(group).total_byte_size
        if size >= FILE_BYTES // 8:
            yield portion
            portion, size = [], 0
    if portion:
        yield portion


def _has_key_among(table: pa.Table, keys: pa.Array) -> pa.Array:
    # Arrow hashes its second argument, so that is always the short one here.
    found = table["key"].combine_chunks()
    return pc.is_in(found, keys.filter(pc.is_in(keys, found)))


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0
