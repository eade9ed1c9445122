"""A dataset's `hub` key, and the file under the downloads folder that stands for it."""

import os
from functools import cache
from pathlib import Path
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from priorscope.common.files import digest, sha256_of, to_json
from priorscope.config.base import Section
from priorscope.config.files import DataFile


class Hub(Section):
    """A dataset that `datasets.load_dataset` reads. An id or a folder may stand in place of these keys."""

    id: str = Field(min_length=1)
    """Its id on the Hugging Face Hub, or a folder."""
    subset: str | None = None
    """Unset is its default or only one."""
    revision: str = "main"
    """A branch, tag or commit. The first download pins it to a commit. Not for a folder."""
    train: str = "train"
    """The split that demonstrations come from."""
    test: str | None = None
    """The split that is evaluated. Unset is `test` or, where that has no labels, `validation`. If it is the one under
    `train`, or there is no other, that one is split."""

    @model_validator(mode="after")
    def _usable_folder(self) -> Self:
        if folder := folder_of(self.id):
            if self.revision != "main":
                raise ValueError(f"{self.id} is a folder, which has no `revision`.")
            if Path.cwd().is_relative_to(folder):
                raise ValueError(f"{self.id} holds the project's results too. Give the dataset a folder of its own.")
        return self

    def saved(self) -> "HubCopy":
        """Return the copy that has its splits. For a folder, that is the copy of what it holds now."""
        folder = folder_of(self.id)
        contents = folder_digest(folder) if folder else None
        return HubCopy(hub=self.id, subset=self.subset, revision=self.revision, contents=contents)


HubOrId = Annotated[Hub | None, BeforeValidator(lambda given: {"id": given} if isinstance(given, str) else given)]


class HubCopy(DataFile):
    """One subset as it is saved: a zip with a Parquet file for each split, and the commit as its comment."""

    hub: str
    subset: str | None
    contents: str | None  # a folder's digest, so that an edited folder has no copy yet
    commit: str | None = None  # known once the copy has been opened

    @model_validator(mode="after")
    def _one_location(self) -> Self:
        return self  # it is the whole repository, so there is no `file`

    @property
    def address(self) -> str:
        place = self.hub if self.contents else f"{self.hub}@{self.commit or self.revision}"
        return f"{place} ({self.subset})" if self.subset else place

    @property
    def download_name(self) -> str:
        """The subsets of one revision share a folder, and the pin in it."""
        return f"{digest(f'{self.hub}@{self.contents or self.revision}')}/{digest(self.subset or '')}.zip"


def folder_of(name: str) -> Path | None:
    """Return the folder of this name, if there is one. As in `datasets`, it comes before a Hub id."""
    folder = Path(name).expanduser()
    return folder.resolve() if folder.is_dir() else None


def folder_files(folder: Path) -> list[Path]:
    """Return the files that `datasets` may read: all but hidden ones, such as Git's."""
    found = [folder / ".huggingface.yaml"]
    for parent, folders, files in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [Path(parent, name) for name in files if not name.startswith(".")]
    return sorted(filter(Path.is_file, found))


def folder_digest(folder: Path) -> str:
    """Hash the names and bytes of a folder's files. Their times do not count, since a co-author's differ."""
    files = {path.relative_to(folder).as_posix(): path for path in folder_files(folder)}
    return digest(to_json({name: _sha256(path, path.stat().st_ctime_ns) for name, path in files.items()}))


@cache
def _sha256(path: Path, changed_at: int) -> str:
    return sha256_of(path)
