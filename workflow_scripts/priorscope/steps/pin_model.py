from pathlib import Path
from typing import Any

from priorscope.backends.identity import pin
from priorscope.config.models import Model
from priorscope.files import write_json


def run(settings: dict[str, Any], out: Path) -> None:
    write_json(out, pin(Model(**settings["model"])))
