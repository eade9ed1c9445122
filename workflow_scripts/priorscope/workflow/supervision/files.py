"""Files that are damaged, and so are made again, and files that changed under a job, which then stops."""

import logging
import os
import sys
from collections.abc import Iterable
from pathlib import Path

from pydantic import Field

from priorscope.common import runs
from priorscope.common.errors import PriorscopeError
from priorscope.common.files import read_json, sha256_of
from priorscope.common.records import Record
from priorscope.config.files import PACKAGE, DataFile
from priorscope.workflow.fingerprint import source_fingerprint

log = logging.getLogger(__name__)

# What a whole file ends with, but for white space. Other files are text, and end with a whole line.
ENDINGS = {".parquet": b"PAR1", ".png": b"IEND\xaeB`\x82", ".pdf": b"%%EOF", ".html": b"</html>"}
TAIL_BYTES = 64
MODULES = runs.FOLDER / "modules.json"

# A file's path, with its size and time, or with a fingerprint of its code, or alone if a rule of the run makes it.
Stamp = tuple[str, int, int] | tuple[str, str] | tuple[str]


def is_cut_short(path: Path) -> bool:
    """Quick enough for every result at the start of every run."""
    if not path.exists():
        return False
    if path.suffix == ".json":
        return is_unreadable(path)
    with path.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - TAIL_BYTES))
        tail = file.read()
    return not tail.rstrip().endswith(ENDINGS[path.suffix]) if path.suffix in ENDINGS else not tail.endswith(b"\n")


def is_unreadable(path: Path) -> bool:
    """Reads all of a JSON or Parquet file, so it is asked only after a job has failed."""
    if path.suffix == ".parquet" and path.exists():
        from priorscope.common import tables  # some steps never import Arrow

        return tables.is_unreadable(path)
    if path.suffix == ".json" and path.exists():
        try:
            read_json(path)
        except ValueError:
            return True
    return False


def is_damaged_download(file: DataFile, cache_dir: str) -> bool:
    path = file.local_path(cache_dir)
    return bool(file.download_name and file.sha256) and path.exists() and sha256_of(path) != file.sha256


def set_aside(path: Path) -> None:
    log.warning("%s is damaged. It is set aside, and made again.", path)
    path.replace(path.with_name(f"{path.name}.damaged"))


class ChangedError(PriorscopeError):
    def __init__(self, path: object) -> None:
        super().__init__(f"{path} changed during this run. Start the run again; nothing that was scored is lost.")


class WatchedFiles(Record):
    """The part of a job's settings file that is not for the step."""

    files: list[Stamp] = Field(default_factory=list)


def module_hashes() -> dict[str, str]:
    """Of our own files. A run saves them as it begins."""
    return {str(path): sha256_of(path) for path in PACKAGE.resolve().rglob("*.py")}


class Unchanged:
    """What a job reads must be what the run planned for: its settings, the user's files and our own modules."""

    def __init__(self, settings: Path) -> None:
        self._settings = settings
        stamps = WatchedFiles.read(settings).files
        self._stamps = [stamp if len(stamp) > 1 else _stamp(Path(stamp[0])) for stamp in stamps]
        self.require()

    def require(self) -> None:
        if (planned := runs.settings_time()) is not None:
            if self._settings.stat().st_mtime_ns > planned:
                raise ChangedError(self._settings)
            if module := edited_module():
                raise ChangedError(module)
        if changed := [stamp[0] for stamp in self._stamps if not _is_current(stamp)]:
            raise ChangedError(changed[0])


def file_stamps(paths: Iterable[Path]) -> list[Stamp]:
    """Snakemake only notices a newer file, and a replacement may be older."""
    return [_stamp(path) for path in paths]


def _stamp(path: Path) -> Stamp:
    status = path.stat()
    return str(path), status.st_size, status.st_mtime_ns


def _is_current(stamp: Stamp) -> bool:
    path = Path(stamp[0])
    try:
        return stamp == ((stamp[0], source_fingerprint(path)) if len(stamp) == 2 else _stamp(path))
    except (OSError, SyntaxError):
        return False


def edited_module() -> Path | None:
    """Among those that this job has loaded, so that editing a figure's code does not stop a scoring job."""
    planned = read_json(MODULES) if MODULES.exists() else {}
    for name, module in list(sys.modules.items()):
        if name.startswith(f"{PACKAGE.name}.") and module.__file__:
            path = Path(module.__file__).resolve()
            if str(path) in planned and not (path.exists() and sha256_of(path) == planned[str(path)]):
                return path
    return None
