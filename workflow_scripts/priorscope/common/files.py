"""Atomic writes, checksums and file names."""

import hashlib
import json
import os
import platform
import re
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from priorscope.common.errors import PriorscopeError


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` once the block has succeeded."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(_temporary_name())
    try:
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A private temporary folder. If its process is killed, the next one to need such a folder removes it."""
    folder = Path(tempfile.gettempdir(), _temporary_name())
    remove_abandoned(folder.parent)
    folder.mkdir(mode=0o700)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def remove_abandoned(folder: Path) -> None:
    """The temporary files and folders in it whose process ran on this machine, and has ended."""
    import psutil

    for path in folder.glob(f".{_temporary_name()[1:9]}{'[0-9a-f]' * 24}.tmp"):
        if not psutil.pid_exists(int(path.name[9:17], 16)):
            with suppress(OSError):  # it may be another user's
                shutil.rmtree(path) if path.is_dir() else path.unlink()


def _temporary_name() -> str:
    """32 hexadecimal digits: 8 for this machine, 8 for this process, and 16 at random."""
    return f".{digest(platform.node())[:8]}{os.getpid():08x}{uuid.uuid4().hex[16:]}.tmp"


def require_writable(folder: Path) -> None:
    """Raise an error unless a file can be written there, or in a new folder's parent. The disk may be full."""
    existing = next(path for path in (folder.absolute(), *folder.absolute().parents) if path.exists())
    try:
        with tempfile.TemporaryFile(dir=existing) as file:
            file.write(b"room")
    except OSError as error:
        raise PriorscopeError(
            f"Cannot write to {existing}: {error.strerror}. Use a folder that you may write to, with room."
        ) from None


def remove_temporary_files(folder: Path) -> None:
    """Those of `atomic` that killed processes have left anywhere under it."""
    for path in folder.rglob(f".{'[0-9a-f]' * 32}.tmp"):
        path.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as temporary:
        temporary.write_text(text, encoding="utf-8")


def write_json(path: Path, value: object) -> None:
    write_text(path, to_json(value))


def read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


def to_json(value: object) -> str:
    # Keys keep their order: that of `labels` is the order of the probabilities.
    return json.dumps(value, indent=1, ensure_ascii=False) + "\n"


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def file_name(name: str) -> str:
    """A name as one path component, with what a file system or Snakemake would interpret percent-encoded."""
    return re.sub(r"""^[.-]|[/\\{}%'"`$*?:<>|\x00-\x1f]""", lambda match: f"%{ord(match[0]):02X}", name)
