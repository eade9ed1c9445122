"""Frozen, typed records for everything that is kept as JSON: file footers, pins and origins."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, ValidationError

from priorscope.common.errors import DamagedFileError
from priorscope.common.files import to_json, write_text

Scalar = str | bool | int | float | None
Keys = dict[str, Scalar]  # the values that identify some rows of a table, by column
Details = dict[str, Scalar]  # named values that describe a model, such as its commit and device


class Record(BaseModel):
    """Unknown keys are ignored, so that a file of a later release can still be read."""

    model_config = ConfigDict(frozen=True, defer_build=True, ser_json_inf_nan="constants")

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls.model_validate_json(path.read_bytes())
        except ValidationError as error:
            raise DamagedFileError(path) from error

    @classmethod
    def taken_from(cls, source: BaseModel, /, **changes: object) -> Self:
        """The fields that it has in common with another record or a config section, with some added or replaced."""
        return cls(**{key: value for key, value in source if key in cls.model_fields} | changes)

    def to_json(self) -> str:
        return to_json(self.model_dump(mode="json"))

    def write(self, path: Path) -> None:
        write_text(path, self.to_json())
