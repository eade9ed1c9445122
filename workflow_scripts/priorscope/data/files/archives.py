"""Compressed files, and one member of an archive.

A member is copied out by name, so an archive never chooses where anything is written.
"""

import bz2
import gzip
import lzma
import shlex
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any

from priorscope.common.errors import PriorscopeError, listing, suggest
from priorscope.common.files import scratch_folder
from priorscope.data.files import limits

DECOMPRESSORS: dict[str, Callable[[Path], Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
ARCHIVE_ENDINGS = (".zip", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")
BLOCK_BYTES = 1 << 20
# zipfile raises RuntimeError for a password, and for a method of compression that it lacks.
DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, RuntimeError)
# By a file that marks the kind of folder: what Hugging Face's `save_to_disk` wrote, or a subfolder for each class.
FOLDER_SCRIPTS = {
    "state.json": "import sys, datasets; datasets.load_from_disk(sys.argv[1])",
    "train/state.json": "import sys, datasets; datasets.load_from_disk(sys.argv[1])['train']",
    "*/*.txt": "import sys, pathlib, pandas; files = sorted(pathlib.Path(sys.argv[1]).glob('*/*.txt')); "
    "pandas.DataFrame({'text': file.read_text('utf-8'), 'label': file.parent.name} for file in files)",
}


@contextmanager
def unchanged(paths: Iterable[Path]) -> Iterator[None]:
    """Fail if one of the files is saved again while the block reads it."""
    before = {path: _stamp(path) for path in paths}
    yield
    if changed := [path for path, stamp in before.items() if _stamp(path) != stamp]:
        raise PriorscopeError(f"{changed[0]} changed while it was being read. Run the command again.")


def _stamp(path: Path) -> tuple[int, int, int]:
    _check_exists(path)
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns


def _check_exists(path: Path) -> None:
    if path.is_dir():
        raise PriorscopeError(f"{path} is a folder, and one file with a row for each text is needed. {_advice(path)}")
    if not path.is_file():
        raise PriorscopeError(f"There is no file {path}.")


def _advice(folder: Path) -> str:
    """How to get a table from a folder."""
    for marker, script in FOLDER_SCRIPTS.items():
        if next(folder.glob(marker), None):
            command = f"python -c \"{script}.to_parquet('texts.parquet')\" {shlex.quote(str(folder))}"
            return f"This writes texts.parquet from it:\n  {command}"
    files = sorted(path for path in folder.glob("[!.]*") if path.is_file())
    return f"It holds {listing(files) or 'no file'}."


def is_archive(path: Path) -> bool:
    return path.name.lower().endswith(ARCHIVE_ENDINGS)


def members_of(path: Path) -> list[str]:
    """The files in an archive, without the hidden ones that macOS adds."""
    with _damage_named(path):
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                names = [info.filename for info in archive.infolist() if not info.is_dir()]
        else:
            with tarfile.open(path) as tar:
                names = [name for name, _ in _tar_files(tar, path)]
    return [name for name in names if not PurePosixPath(name).name.startswith(".")]


@contextmanager
def unpacked(path: Path, member: str | None) -> Iterator[Path]:
    """The file itself, or a temporary copy of what it holds, with the suffix of that."""
    _check_exists(path)
    if member is None and is_archive(path):
        raise PriorscopeError(f"{path} is an archive. Name its `member`: {listing(members_of(path))}.")
    if member is None and path.suffix.lower() not in DECOMPRESSORS:
        limits.check_count(str(path), path.stat().st_size, limits.MOST_BYTES, "bytes")
        yield path
        return
    with scratch_folder() as folder:
        copy = Path(folder, "unpacked" + PurePosixPath(member or path.stem).suffix)
        with _damage_named(path):
            if member is None:
                _decompress(path, copy)
            else:
                _extract(path, member, copy)
        yield copy


@contextmanager
def _damage_named(path: Path) -> Iterator[None]:
    try:
        yield
    except DAMAGE as error:
        cause = str(error).partition("\n")[0]
        raise PriorscopeError(f"{path} is not a whole archive or compressed file: {cause}") from error


def _decompress(path: Path, copy: Path) -> None:
    with DECOMPRESSORS[path.suffix.lower()](path) as stream, copy.open("wb") as output:
        while block := stream.read(BLOCK_BYTES):
            output.write(block)
            limits.check_expansion(str(path), path.stat().st_size, output.tell())
            if output.tell() > limits.MOST_DECOMPRESSED_BYTES:
                raise PriorscopeError(f"{path} holds over {limits.MOST_DECOMPRESSED_BYTES:,} bytes. Decompress it.")


def _extract(path: Path, member: str, copy: Path) -> None:
    with copy.open("wb") as output:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                if member in archive.namelist():
                    limits.check_expansion(member, path.stat().st_size, archive.getinfo(member).file_size)
                    return shutil.copyfileobj(archive.open(member), output)
        else:
            with tarfile.open(path) as tar:
                info = dict(_tar_files(tar, path)).get(member)
                if info and (stream := tar.extractfile(info)):
                    limits.check_count(member, info.size, limits.MOST_BYTES, "bytes")
                    return shutil.copyfileobj(stream, output)
    raise PriorscopeError(f"{path} holds no file {member!r}. {suggest(member, members_of(path))}")


def _tar_files(tar: tarfile.TarFile, path: Path) -> Iterator[tuple[str, tarfile.TarInfo]]:
    """Yield a tar's files. Reaching the next means decompressing this one, so each size is checked on the way."""
    packed = path.stat().st_size
    for info in tar:
        if info.offset_data + info.size > limits.MOST_EXPANSION * packed:
            limits.check_expansion(str(path), packed, info.offset_data + info.size)
        if info.isfile():
            yield info.name.removeprefix("./"), info
