"""What the stores of replies and of states share: a folder per model, with a description and keyed files."""

import json
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import ClassVar, Self

import pyarrow as pa

from priorscope.backends.store.files import KeyedFiles, writing_to
from priorscope.common.errors import DamagedFileError, PriorscopeError
from priorscope.common.files import digest
from priorscope.common.records import Details, Record

FORMAT = "v1"


class Description(Record):
    """`model.json`: whose rows a folder holds."""

    source: str
    identity: Details


@dataclass(frozen=True)
class ModelFolder:
    """`<cache_dir>/<kind>/v1/<hash of the model's identity>/`. One with a damaged `model.json` has no description."""

    kind: ClassVar[str]
    schema: ClassVar[pa.Schema]
    folder: Path
    description: Description | None

    @classmethod
    def of(cls, cache_dir: str | Path, identity: Details, source: str) -> Self:
        name = digest(json.dumps(identity, sort_keys=True))
        return cls(cls._root(cache_dir) / name, Description(source=source, identity=identity))

    @classmethod
    def all_in(cls, cache_dir: str | Path) -> list[Self]:
        root = cls._root(cache_dir)
        if later := [other for other in root.parent.glob("v*") if other.name != FORMAT]:
            raise PriorscopeError(f"{later[0]} is a store of a later format. Upgrade priorscope to read it.")
        return [cls(folder, _read_description(folder)) for folder in sorted(root.glob("*/"))]

    @classmethod
    def _root(cls, cache_dir: str | Path) -> Path:
        return Path(cache_dir).expanduser() / cls.kind / FORMAT

    @property
    def rows(self) -> KeyedFiles:
        return KeyedFiles(self.folder, self.schema)

    def files(self) -> list[Path]:
        return self.rows.paths()

    def count(self) -> int:
        return self.rows.count()

    def compact(self) -> None:
        self.rows.compact()

    def append(self, table: pa.Table) -> None:
        self.describe()
        self.rows.write(table)
        self.rows.join_small_files()

    def describe(self) -> None:
        """Write `model.json`, unless it is there and whole."""
        if self.description and not _read_description(self.folder):
            with writing_to(self.folder):
                self.description.write(self.folder / "model.json")

    def try_writing(self) -> None:
        self.describe()
        with writing_to(self.folder), TemporaryFile(dir=self.folder, buffering=0) as file:
            file.write(b"0")

    def mark(self, name: str) -> None:
        """A mark is an empty file, such as `auto.mark` on the precision that `dtype: auto` came to."""
        if not self.has_mark(name):
            self.describe()
            with writing_to(self.folder):
                (self.folder / f"{name}.mark").touch()

    def has_mark(self, name: str) -> bool:
        return (self.folder / f"{name}.mark").exists()

    def merge_into(self, cache_dir: str | Path) -> int:
        """Copy the files that another cache folder lacks, and return their number."""
        target = type(self)(self._root(cache_dir) / self.folder.name, self.description)
        target.describe()
        for mark in self.folder.glob("*.mark"):
            target.mark(mark.stem)
        return self.rows.copy_to(target.folder)


def _read_description(folder: Path) -> Description | None:
    try:
        return Description.read(folder / "model.json")
    except (FileNotFoundError, NotADirectoryError, DamagedFileError):
        return None
