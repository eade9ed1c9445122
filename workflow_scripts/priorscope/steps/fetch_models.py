from pathlib import Path
from typing import Any

from priorscope.backends.identity import fetch_files, pin_source
from priorscope.files import read_json


def run(settings: dict[str, Any], pins: list[Path]) -> None:
    for path in pins:
        pinned = read_json(path)
        for part in pinned.keys() & {"weights", "tokenizer"}:
            fetch_files(pinned[part], with_weights=part == "weights")
    for encoder in settings["encoders"]:
        fetch_files(pin_source(encoder, None, "config.json"), with_weights=True)
