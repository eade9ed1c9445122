"""Config keys that were guessed, with the reasons to show beside them."""

from dataclasses import dataclass, field
from typing import Any

from priorscope.config.base import validated
from priorscope.config.files import DataFile


@dataclass(frozen=True)
class Hints:
    """What the user said on the command line. It is never second-guessed."""

    text: tuple[str, ...] = ()
    label: tuple[str, ...] = ()
    annotator: str | None = None
    multilabel: bool | None = None
    header: bool | None = None


@dataclass
class Guesses:
    keys: dict[str, Any] = field(default_factory=dict)  # JSON on its way to the config file, or further Guesses
    reasons: dict[str, str] = field(default_factory=dict)

    def add(self, key: str, value: Any, reason: str = "") -> None:
        self.keys[key] = value
        if reason:
            self.reasons[key] = reason

    def merge(self, key: str, mapping: dict[str, Any], reason: str = "") -> None:
        """Add to a key that holds a mapping."""
        self.add(key, self.keys.get(key, {}) | mapping, "; ".join(filter(None, [self.reasons.get(key), reason])))

    def copy(self) -> "Guesses":
        return Guesses(dict(self.keys), dict(self.reasons))

    def as_file(self) -> DataFile:
        return validated(DataFile, self.keys, "")
