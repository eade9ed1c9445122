"""Write docs/reference/ from the code. `make docs` runs this, and a test fails if the pages are out of date."""

import ast
import inspect
import json
import textwrap
from argparse import Action, ArgumentParser
from collections.abc import Iterable, Iterator
from itertools import pairwise, takewhile
from pathlib import Path

import priorscope
import yaml
from priorscope.cli import presets
from priorscope.cli.main import build_parser
from priorscope.config import datasets, experiments, files, hub, models, own_code, plan
from priorscope.config.base import Section
from priorscope.config.spelling import MOST_ALIASED, MOST_NESTING
from priorscope.data import annotations, fields
from priorscope.data.files import limits
from priorscope.fewshot import prompt
from priorscope.workflow.experiments import MOST_REQUESTS
from pydantic.fields import FieldInfo

FOLDER = Path(__file__).with_name("reference")
NOTICE = "<!-- Written by docs/write_references.py. Edit the code that it describes, then run `make docs`. -->"
SECTIONS: dict[str, type[Section]] = {
    "Top level": plan.Config,
    "Every experiment": experiments.Experiment,
    "Calibration experiment": experiments.Calibration,
    "Demonstration set": experiments.DemonstrationSet,
    "Annotator experiment": experiments.Annotators,
    "Demux": experiments.Demux,
    "Model": models.Model,
    "Server": models.Api,
    "Resources": models.Resources,
    "Dataset": datasets.Dataset,
    "File": files.DataFile,
    "Hub": hub.Hub,
    "Own method": own_code.OwnMethod,
    "Own probe": own_code.OwnProbe,
    "Figure style": plan.FigureStyle,
}


def table(headings: list[str], rows: Iterable[Iterable[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [headings, ["---"] * len(headings), *rows])


def config_page() -> Iterator[str]:
    yield "# Config"
    for title, section in SECTIONS.items():
        yield f"## {title}"
        if section.__doc__:
            yield inspect.cleandoc(section.__doc__)
        meanings, fields = key_meanings(section), section.model_fields
        yield table(["Key", "Default", "Meaning"], ([f"`{k}`", default(fields[k]), meanings[k]] for k in meanings))
    yield "## Presets"
    yield "`--preset NAME` takes one. A config that is given after it is merged over it, within experiments too."
    yield table(["Name", "Runs"], ([f"`{name}`", opening_comment(path)] for name, path in sorted(presets().items())))


def key_meanings(section: type[Section]) -> dict[str, str]:
    """The string under each field. A study leaves out the keys that every experiment has."""
    owners = list(takewhile(lambda owner: owner is not Section, section.__mro__))
    if experiments.Experiment in owners[1:]:
        owners = [section]
    meanings = {}
    for owner in reversed(owners):
        for field, below in pairwise(ast.parse(inspect.getsource(owner)).body[0].body):
            if isinstance(field, ast.AnnAssign) and isinstance(below, ast.Expr):
                meanings[field.target.id] = " ".join(below.value.value.split())
    return meanings


def default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    value = field.default
    if field.default_factory or value in (None, "", [], {}):
        return ""
    if isinstance(value, str) and "\n" in value:
        return f"`{json.dumps(value)}`"
    return f"`{yaml.safe_dump([value], default_flow_style=True, width=200).strip()[1:-1]}`"


def opening_comment(path: Path) -> str:
    lines = takewhile(lambda line: line.startswith("#"), path.read_text(encoding="utf-8").splitlines())
    return " ".join(line.removeprefix("# ") for line in lines)


def commands_page() -> Iterator[str]:
    yield "# Commands"
    yield "`priorscope COMMAND --help` prints the same."
    commands: dict[str, ArgumentParser] = build_parser()._actions[-1].choices
    for name, parser in commands.items():
        yield f"## {name}"
        yield parser.description
        arguments = [action for action in parser._actions if action.dest != "help"]
        yield table(["Argument", "Meaning"], ([spelling(each), each.help % vars(each)] for each in arguments))


def spelling(action: Action) -> str:
    value = "{" + ",".join(action.choices) + "}" if action.choices else action.metavar or action.dest.upper()
    if not action.option_strings:
        return f"`[{value}]`" if action.nargs in ("?", "*") else f"`{value}`"
    return ", ".join(f"`{flag}`" if action.nargs == 0 else f"`{flag} {value}`" for flag in action.option_strings)


def api_page() -> Iterator[str]:
    yield "# Python API"
    yield inspect.getdoc(priorscope)
    for name in priorscope.__all__:
        member = getattr(priorscope, name)
        yield f"## {name}"
        yield from described(f"priorscope.{name}", member)
        for method_name, method in vars(member).items() if inspect.isclass(member) else ():
            if inspect.isfunction(method) and not method_name.startswith("_"):
                yield from described(f"{name}.{method_name}", method)


def described(name: str, member: object) -> Iterator[str]:
    if member is not priorscope.PriorscopeError:  # an exception has no signature
        parameters = inspect.signature(member).parameters.values()
        plain = inspect.Signature([each.replace(annotation=each.empty) for each in parameters if each.name != "self"])
        yield f"```python\n{textwrap.fill(f'{name}{plain}', 88, subsequent_indent='    ')}\n```"
    yield inspect.getdoc(member)


def datasets_page() -> Iterator[str]:
    yield "# Built-in datasets"
    yield "Check each licence for your use. [Datasets](../datasets.md) says how they are read."
    entries = {name: plan.resolve_dataset(name) for name in plan.catalogue("datasets")}
    for title, has_annotators in (("One label per text", False), ("Labels per annotator", True)):
        yield f"## {title}"
        rows = (
            [f"`{name}`", dataset.category, dataset.citation, dataset.licence]
            for name, dataset in entries.items()
            if dataset.has_annotators == has_annotators
        )
        yield table(["Name", "Category", "Made by", "Licence"], rows)


def limits_page() -> Iterator[str]:
    yield "# Limits"
    yield (
        "Each is checked before the memory is spent. CSV, JSON Lines and Parquet are read a part at a time, and other "
        "formats whole. A text file with no `encoding` is first held whole, to detect it. "
        "A prompt must also fit the model's context; see [`on_overflow`](config.md#every-experiment)."
    )
    most = {
        "Bytes in a file, an archive's member, or the text that a Parquet file decodes to": limits.MOST_BYTES,
        "Bytes that a `.gz`, `.bz2` or `.xz` file holds": limits.MOST_DECOMPRESSED_BYTES,
        "Times its size that a packed file expands to": limits.MOST_EXPANSION,
        "… or bytes, if that is more": limits.SMALL_ARCHIVE_BYTES,
        "… for a workbook": limits.SMALL_WORKBOOK_BYTES,
        "Characters in a cell that is used, and in any cell of a CSV file": limits.MOST_CHARACTERS,
        "Columns": limits.MOST_COLUMNS,
        "Rows of a Parquet, SPSS or Stata file": limits.MOST_ROWS,
        "Labels": fields.MOST_LABELS,
        "Labels, with annotators or label sets": annotations.MOST_LABELS,
        "Prompts per experiment and model": MOST_REQUESTS,
        "Characters in a text that enters a prompt": prompt.MOST_TEXT_CHARACTERS,
        "Characters in the demonstrations of one prompt": prompt.MOST_DEMONSTRATION_CHARACTERS,
        "Held-out demonstrations (`held_out`) times their prompt's characters": prompt.MOST_HELD_OUT_CHARACTERS,
        "Levels of nesting in a YAML file": MOST_NESTING,
        "Characters that its aliases repeat": MOST_ALIASED,
    }
    yield table(["Of", "At most"], ([what, f"{number:,}"] for what, number in most.items()))


def pages() -> dict[Path, str]:
    writers = {"config": config_page, "commands": commands_page, "api": api_page, "datasets": datasets_page}
    writers["limits"] = limits_page
    return {FOLDER / f"{name}.md": "\n\n".join([NOTICE, *parts()]) + "\n" for name, parts in writers.items()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
