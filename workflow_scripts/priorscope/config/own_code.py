"""The `methods` and `probes` sections: functions in a user's own files."""

import re
from collections.abc import Mapping
from itertools import product
from math import prod
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import BeforeValidator, Field, JsonValue, field_validator

from priorscope.common.errors import quoted
from priorscope.config.base import Axis, Section, Several
from priorscope.config.spelling import Unquoted, as_typed

MOST_COMBINATIONS = 1000


def _as_values(given: Any) -> Any:
    """Read `yes`, `no` and `1e-3` as a Python programmer means them. As text, `no` would be true."""
    if isinstance(given, dict):
        return {str(key): _as_values(value) for key, value in given.items()}
    if isinstance(given, list):
        return list(map(_as_values, given))
    if isinstance(given, str) and re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+", given):
        return float(given)
    if isinstance(given, Unquoted) and isinstance(value := yaml.safe_load(given), int | float):
        return value
    return as_typed(given)


class OwnFunction(Section):
    function: str = Field(pattern=r"^.+\.py:\w+$")
    """As `file.py:name`."""

    @property
    def path(self) -> Path:
        return Path(self.function.rpartition(":")[0])

    @property
    def name(self) -> str:
        return self.function.rpartition(":")[2]


class OwnProbe(OwnFunction):
    needs_demonstrations: bool = False
    """With `true`, the methods that read it are left out at 0 shots."""


class OwnMethod(OwnFunction):
    probes: Several[str] = Field(default_factory=list)
    """The kinds of probe it needs, built in or yours. Of several `lambdas` and `shuffles` it gets 0.5 and 1, or else
    the first."""
    parameters: Annotated[dict[str, Axis[JsonValue]], BeforeValidator(_as_values)] = Field(default_factory=dict)
    """Name: values. It runs with each combination, passed by keyword. The first values stand for it in comparisons and
    in `predict`."""
    sees: Literal["nothing", "demonstrations", "test inputs"] = "test inputs"
    """Or `nothing`, `demonstrations`; shown in tables."""
    title: str = ""
    r"""Its name in figures and tables. Any title may have symbols and indices in LaTeX, such as `$\alpha_1$`."""

    @field_validator("parameters")
    @classmethod
    def _can_be_passed(cls, parameters: dict[str, list[JsonValue]]) -> dict[str, list[JsonValue]]:
        if unfit := [name for name in parameters if not name.isidentifier()]:
            raise ValueError(f"{quoted(unfit[0])} cannot be the name of a function's argument.")
        if (count := prod(map(len, parameters.values()))) > MOST_COMBINATIONS:
            raise ValueError(f"there are {count:,} combinations, and the limit is {MOST_COMBINATIONS:,}.")
        return parameters

    @property
    def combinations(self) -> list[dict[str, JsonValue]]:
        names = sorted(self.parameters)
        return [dict(zip(names, values, strict=True)) for values in product(*map(self.parameters.__getitem__, names))]


class MethodWithProbes(OwnMethod):
    """A method, with the definitions of those of its probes that are the user's."""

    own_probes: dict[str, OwnProbe] = Field(default_factory=dict)

    @classmethod
    def of(cls, method: OwnMethod, probes: Mapping[str, OwnProbe]) -> Self:
        return cls(**dict(method), own_probes={name: probes[name] for name in method.probes if name in probes})
