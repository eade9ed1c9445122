"""`priorscope init`."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from priorscope.common.errors import PriorscopeError
from priorscope.common.files import write_text
from priorscope.config.experiments import GENERATE, Decoding
from priorscope.config.plan import catalogue
from priorscope.labelling.init.guessing.entry import DatasetEntry
from priorscope.labelling.init.guessing.guesses import Guesses, Hints
from priorscope.labelling.init.starter import MisreadError, starter_config

HEADING = "# Guessed from the file: check it before you rely on it."
NEXT = "Next: `priorscope predict FILE` labels a file, and `priorscope run` compares all methods."
UNPRINTABLE = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")  # JSON lets these stand, and YAML does not
NESTED_KEYS = ("gather", "responses", "fields")  # long enough to need a line for each entry


def run(
    file: Path,
    test: Path | None,
    model: str | None,
    encoder: str | None,
    configfile: Path,
    text: list[str] | None,
    label: list[str] | None,
    annotator: str | None,
    multilabel: bool | None,
    header: bool | None,
    base_url: str | None,
    key_variable: str | None,
    decoding: Decoding | None,
    **file_keys: str | list[str] | int | None,
) -> None:
    if configfile.exists():
        raise PriorscopeError(f"{configfile} exists, and is left as it is. Choose another with --configfile.")
    stated = {key: value for key, value in file_keys.items() if value}
    files = {split: str(path) for split, path in (("train", file), ("test", test)) if path}
    hints = Hints(tuple(text or ()), tuple(label or ()), annotator, multilabel, header)
    served = _served(model, base_url, key_variable)
    if any("source" in entry for entry in served.values()):  # nothing is known of it, and every server can generate
        decoding = decoding or GENERATE
    try:
        starter = starter_config(files, stated, hints, model, encoder, {}, {"models": served}, decoding)
    except MisreadError as error:
        advice = "The file was read with these keys. If a guess is wrong, --text, --label and --annotator correct it."
        raise PriorscopeError("\n".join([str(error), advice, *_dataset_lines(error.entry)])) from error
    entries = starter.rest["models"]
    lines = ["models:  # `fast` is bfloat16 where the hardware has it", *_lines(Guesses(entries), 2)] if entries else []
    lines += ["datasets:", f"  {_yaml(starter.name)}:", *_dataset_lines(starter.entry)]
    lines += ["experiments:", "  main:", *_lines(starter.experiment, 4)]
    write_text(configfile, "\n".join([HEADING, *lines, ""]))
    print(*lines, "", *(f"Note: {note}" for note in starter.notes), f"Wrote {configfile}. {NEXT}", sep="\n")


def _served(model: str | None, base_url: str | None, key_variable: str | None) -> dict[str, Any]:
    """The `models` section for a server that the flags name. A hosted model of the catalogue keeps its other keys."""
    api = {key: value for key, value in (("base_url", base_url), ("key_variable", key_variable)) if value}
    if not api:
        return {}
    if model is None:
        raise PriorscopeError("A server needs --model, the name by which it knows the model.")
    return {model: {"api": api} if "api" in catalogue("models").get(model, {}) else {"source": model, "api": api}}


def _dataset_lines(entry: DatasetEntry) -> Iterator[str]:
    for split, files in entry.files.items():
        comment = "" if "test" in entry.files else "  # without `test`, the evaluation texts come from here too"
        if [list(file.keys) for file in files] == [["path"]]:
            yield f"    {split}: {_yaml(files[0].keys['path'])}{comment}"
            continue
        yield f"    {split}:{comment}"
        for file in files:
            if len(files) == 1:
                yield from _lines(file, 6)
            else:
                first, *others = _lines(file, 8)
                yield from (f"      - {first.lstrip()}", *others)
    yield from _lines(entry.dataset, 4)


def _lines(guesses: Guesses, indent: int) -> Iterator[str]:
    margin = " " * indent
    for key, value in guesses.keys.items():
        reason = " ".join("".join(filter(str.isprintable, word)) for word in guesses.reasons.get(key, "").split())
        comment = f"  # {reason}" if reason else ""
        if key in NESTED_KEYS:
            yield f"{margin}{key}:{comment}"
            yield from (f"{margin}  {_yaml(name)}: {_yaml(expression)}" for name, expression in value.items())
        else:
            yield f"{margin}{key if key.isidentifier() else _yaml(key)}: {_yaml(value)}{comment}"


def _yaml(value: object) -> str:
    """Write a value as JSON, which is YAML that keeps any text as it is."""
    return UNPRINTABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", json.dumps(value, ensure_ascii=False))
