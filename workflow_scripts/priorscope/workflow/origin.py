"""What a result was made from. Its job writes that to results/settings/, under the result's own path."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from priorscope.common.files import digest, sha256_of
from priorscope.common.records import Record
from priorscope.config.files import PACKAGE, WORKFLOW

RESULTS = Path("results")
ORIGINS = RESULTS / "settings"
CODE_SUFFIXES = (".py", ".html", ".js", ".csv")


class Origin(Record):
    names: dict[str, str]  # the job's wildcards
    settings: dict[str, Any]  # the config keys that its rule names, with their values
    inputs: dict[str, str]  # for each result that it read, the digest of that result's origin
    code: dict[str, str]  # for each part of the code that it imported, the digest of its files
    log: str
    finished: bool  # False while the job runs, and after it has failed

    @property
    def digest(self) -> str:
        return digest(self.to_json())


def origin_path(result: Path) -> Path:
    """Return where a result's origin is kept. The formats of one result share it."""
    return ORIGINS / result.relative_to(RESULTS).with_suffix(".json")


def read_origin(path: Path) -> Origin | None:
    """Return the origin in this file, or None if it is missing or unreadable, so that its job runs again."""
    with suppress(OSError, ValueError):
        return Origin.read(path)
    return None


def code_digests() -> dict[str, str]:
    """Return a digest of each sub-package's own files, and of each module beside the scripts, by name."""
    digests = {path.stem: sha256_of(path) for path in WORKFLOW.glob("workflow_scripts/*.py")}
    for folder in (path.parent for path in PACKAGE.rglob("__init__.py")):
        files = sorted(path for path in folder.iterdir() if path.suffix in CODE_SUFFIXES and path.is_file())
        name = ".".join(folder.relative_to(PACKAGE.parent).parts)
        digests[name] = digest(" ".join(map(sha256_of, files)))
    return digests
