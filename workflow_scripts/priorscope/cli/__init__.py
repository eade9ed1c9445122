"""The `priorscope` command."""

from collections.abc import Mapping
from pathlib import Path

from priorscope import snakefile

CONFIG = Path("config.yaml")


def presets() -> dict[str, Path]:
    return {path.stem: path for path in Path(snakefile()).with_name("presets").glob("*.yaml")}


def as_flags(options: Mapping[str, object]) -> list[str]:
    """As they would be typed. A list repeats its flag."""
    return [
        f"--{'no-' * (not each)}{key}" if isinstance(each, bool) else f"--{key.replace('_', '-')}={each}"
        for key, value in options.items()
        for each in (value if isinstance(value, list) else [value])
    ]
