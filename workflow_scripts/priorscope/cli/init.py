"""`priorscope init`."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from priorscope.cli.asking import answered
from priorscope.common.errors import PriorscopeError
from priorscope.common.files import write_text
from priorscope.config.base import validated
from priorscope.config.experiments import GENERATE
from priorscope.config.plan import catalogue
from priorscope.labelling.init.entry import read_entry
from priorscope.labelling.init.reading import Entry, Flags
from priorscope.labelling.init.starter import starter_config
from priorscope.labelling.init.summary import summary
from priorscope.labelling.init.table import Tables

NEXT = "Next: `priorscope predict FILE` labels a file, and `priorscope run` compares all methods."
UNPRINTABLE = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")  # JSON lets these stand, and YAML does not
COMMENTS = {
    "labels": "to show the model other words, map each value to one: {neg: Negative}",
    "max_characters": "longer texts leave no room in a prompt: `run` leaves them out, and `predict` abridges them",
    "instruction": "or a chat model would explain; say here what the task is",
    "seed_name": "random draws do not depend on the file's name, and equal those from Python",
    "methods": "`predict` chooses among them",
    "held_out": "demonstrations that are probed; each costs most of a prompt",
    "folds": "cross-validate over the labelled rows, unless the dataset has a `test` file",
    "shots": "demonstrations in a prompt",
    "eval_size": "test texts, at most",
    "prompting": "no annotators share enough texts to be shown to the model side by side",
    "group_size": "no three annotators share enough texts",
    "decoding": "`score` suits small models; `generate` needs no log-probabilities",
}


def run(**options: Any) -> None:
    configfile, model, decoding = Path(options["configfile"]), options["model"], options["decoding"]
    if configfile.exists():
        raise PriorscopeError(f"{configfile} exists, and is left as it is. Choose another with --configfile.")
    served = _served(model, options["base_url"], options["key_variable"])
    if any("source" in entry for entry in served.values()):  # nothing is known of it, and every server can generate
        decoding = decoding or GENERATE
    starter = starter_config(_entry(options), model, options["encoder"], {"models": served}, decoding)
    config = {section: entries for section, entries in starter.config().items() if entries}
    write_text(configfile, "\n".join([*_lines(config, ""), ""]))
    print(*summary(starter), f"Wrote {configfile}. {NEXT}", sep="\n")


def _entry(options: dict[str, Any]) -> Entry:
    def flags(given: dict[str, Any]) -> Flags:
        return validated(Flags, {key: given[key] for key in Flags.model_fields}, "")

    paths = {split: str(path) for split, path in (("train", options["file"]), ("test", options["test"])) if path}
    tables = Tables(paths, flags(options))
    return answered("init", options, lambda given: read_entry(tables, flags(given)))[0]


def _served(model: str | None, base_url: str | None, key_variable: str | None) -> dict[str, Any]:
    """The `models` section for a server that the flags name. A hosted model of the catalogue keeps its other keys."""
    api = {key: value for key, value in (("base_url", base_url), ("key_variable", key_variable)) if value}
    if not api:
        return {}
    if model is None:
        raise PriorscopeError("A server needs --model, the name by which it knows the model.")
    return {model: {"api": api} if "api" in catalogue("models").get(model, {}) else {"source": model, "api": api}}


def _lines(keys: Mapping[str, Any], margin: str) -> Iterator[str]:
    """Write the config with a line for each key, down to those of a file."""
    for key, value in keys.items():
        is_name = len(margin) == 2  # of a model, dataset or experiment
        start = f"{margin}{_yaml(key) if is_name else key}:"
        files = value if len(margin) == 4 and key in ("train", "test", "reviewed") else []
        if [list(file) for file in files] == [["path"]]:
            yield f"{start} {_yaml(files[0]['path'])}"
        elif len(margin) < 4 or len(files) == 1:
            yield from (start, *_lines(files[0] if files else value, margin + "  "))
        elif files:
            yield from (start, *(f"{margin}  - {_yaml(file)}" for file in files))
        else:
            yield f"{start} {_yaml(value)}" + (f"  # {COMMENTS[key]}" if key in COMMENTS else "")


def _yaml(value: object) -> str:
    """Write a value as JSON, which is YAML that keeps any text as it is."""
    return UNPRINTABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", json.dumps(value, ensure_ascii=False))
