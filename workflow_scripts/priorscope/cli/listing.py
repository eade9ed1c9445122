"""`priorscope list`: the names that a config can use, and the targets that the present one has."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from priorscope.cli import CONFIG, presets
from priorscope.config.plan import Plan, catalogue, load_plan, resolve_dataset, resolve_model
from priorscope.fewshot.registry import built_in_methods, find_methods
from priorscope.report.outputs import Kind
from priorscope.workflow.layout import TABLE_FORMATS, Layout
from priorscope.workflow.project import read_config

Row = tuple[str, str]  # a name, and a few words on it


def run(kind: str | None, configs: list[Path]) -> None:
    """Without a config, the targets are those of the packaged default."""
    has_config = configs != [CONFIG] or CONFIG.exists()
    plan = load_plan(read_config(configs) if has_config else {})
    if kind:
        _print(list(LISTS[kind](plan)), indent="")
        return
    for name, rows in LISTS.items():
        print(f"{name.capitalize()}:")
        _print(list(rows(plan)), indent="  ")


def _datasets(plan: Plan) -> Iterator[Row]:
    for name in {**catalogue("datasets"), **plan.datasets}:
        dataset = plan.datasets.get(name) or resolve_dataset(name)
        study = "annotators" if dataset.has_annotators else "calibration"
        yield name, f"{study} study; {dataset.category if name in catalogue('datasets') else 'yours'}"


def _models(plan: Plan) -> Iterator[Row]:
    for name in {**catalogue("models"), **plan.models}:
        model = plan.models.get(name) or resolve_model(name)
        details = [model.full_source, model.quantization, f"hosted at {model.api.base_url}" if model.api else None]
        yield name, ", ".join(filter(None, details))


def _methods(plan: Plan) -> Iterator[Row]:
    for name, method in find_methods([*built_in_methods(), *plan.methods], plan.methods).items():
        yield name, f"{method.title}; sees {method.sees}"


def _presets(plan: Plan) -> Iterator[Row]:
    """Each with its opening comment."""
    for name, path in sorted(presets().items()):
        first_line = path.read_text(encoding="utf-8").partition("\n")[0]
        yield name, first_line.removeprefix("# ") if first_line.startswith("#") else ""


def _targets(plan: Plan) -> Iterator[Row]:
    """A figure or a table is listed in one format, with the others beside it."""
    layout = Layout(plan)
    yield "all", "everything below"
    yield "fetch", "download the models and datasets only"
    yield "results/report.html", ""
    yield from ((path, "") for path in layout.all_results())
    suffixes: dict[Kind, Sequence[str]] = {"figure": plan.figures.formats, "table": TABLE_FORMATS}
    for kind, (suffix, *others) in suffixes.items():
        formats = "also " + " and ".join(f".{other}" for other in others) if others else ""
        yield from ((path, formats) for path in layout.drawn(kind) if path.endswith(suffix))


def _print(rows: list[Row], indent: str) -> None:
    width = max(len(name) for name, _ in rows)
    for name, words in rows:
        print(f"{indent}{name:{width}}  {words}".rstrip())


LISTS: dict[str, Callable[[Plan], Iterator[Row]]] = {
    "datasets": _datasets,
    "models": _models,
    "methods": _methods,
    "presets": _presets,
    "targets": _targets,
}
