"""What is kept beside a server's stored replies: the tokens that each run spent, and which model gave them."""

import os
import uuid
from pathlib import Path
from threading import Lock
from typing import Self

from priorscope.backends.store.files import writing_to
from priorscope.common.errors import DamagedFileError, PriorscopeError
from priorscope.common.files import atomic
from priorscope.common.process import RUN_ID
from priorscope.common.records import Details, Record

FOLDER = "usage"


class Spending(Record):
    prompt_tokens: int = 0
    cached_tokens: int = 0  # those of the prompt tokens that the server had in its cache
    completion_tokens: int = 0

    def __add__(self, other: Self) -> Self:
        return type(self)(**{name: count + getattr(other, name) for name, count in self})


class Ledger:
    """The jobs of one run share a file, so that the cap holds across experiments."""

    def __init__(self, store_folder: Path) -> None:
        self.path = store_folder / FOLDER / f"{os.environ.get(RUN_ID) or uuid.uuid4().hex}.json"
        self.spending = _read(self.path)
        self._lock = Lock()

    @property
    def total(self) -> int:
        return self.spending.prompt_tokens + self.spending.completion_tokens

    def charge(self, spending: Spending) -> None:
        with self._lock, writing_to(self.path.parent):
            self.spending += spending
            self.spending.write(self.path)


class ServedNames:
    """The name that the server gave its model when the first reply was stored, and any that the user has added."""

    def __init__(self, store_folder: Path) -> None:
        self.path = store_folder / "served.txt"
        self._seen: set[str] = set()
        self._lock = Lock()

    def require(self, source: str, name: str) -> None:
        """Refuse a reply from another model than the one whose replies it would join."""
        with self._lock:
            if name in self._seen:
                return
            if not self.path.exists() or not (self._seen or any(self.path.parent.glob("*.parquet"))):
                with writing_to(self.path.parent), atomic(self.path) as temporary:
                    temporary.write_text(f"{name}\n", "utf-8")
            known = [line.strip() for line in self.path.read_text("utf-8").splitlines()]
            if name.strip() not in known:
                raise PriorscopeError(
                    f"The server now answers for {source} with {name}, but the stored replies are from "
                    f"{', '.join(known)}. For another model, set a new `revision`. If it is the same, add its name as "
                    f"a line to {self.path}."
                )
            self._seen.add(name)


def spent_on(store_folder: Path) -> Details:
    """Return the tokens of every run that has asked this model with this store, for any experiment."""
    spending = sum(map(_read, (store_folder / FOLDER).glob("*.json")), Spending())
    return {f"{name}_of_all_runs": count for name, count in spending if count}


def _read(path: Path) -> Spending:
    try:
        return Spending.read(path)
    except (FileNotFoundError, NotADirectoryError, DamagedFileError):
        return Spending()
