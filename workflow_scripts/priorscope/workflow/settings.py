"""The value of each config key that a rule names, for one job.

seeds               a key of the job's experiment
model.dtype         a key of the job's model, and likewise `dataset.train`
datasets.template   a key of each of the experiment's datasets, by name
figures.width       a key of the top level
methods.demands     a value that follows from the config and the user's files; see `DERIVED`
"""

from collections.abc import Callable, Iterable, Mapping
from functools import reduce
from modulefinder import ModuleFinder
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from priorscope.backends.choice import backend_for
from priorscope.backends.local.pinning import model_files
from priorscope.common.files import sha256_of
from priorscope.config.base import config_error
from priorscope.config.own_code import MethodWithProbes
from priorscope.config.plan import Plan
from priorscope.report.description import ReportSettings
from priorscope.workflow.experiments import demands_of, describe
from priorscope.workflow.layout import Layout, pin_path

Names = Mapping[str, str]  # a job's wildcards, as the config spells them

MOST_HASHED_BYTES = 1 << 26  # a larger file is known by its size and time, or every start would read all weights
TOP_LEVEL = ("cache_dir", "mirror", "figures")

Derive = Callable[[Plan, Names], Any]
DERIVED: dict[str, Derive] = {}


def values_of(keys: Iterable[str], plan: Plan, names: Names) -> dict[str, Any]:
    """Return each key's value as JSON data."""
    return {key: to_jsonable_python(_value(key, plan, names)) for key in keys}


def _value(key: str, plan: Plan, names: Names) -> object:
    if key in DERIVED:
        return DERIVED[key](plan, names)
    first, *rest = path = key.split(".")
    if first in TOP_LEVEL:
        return _nested(plan, path)
    if first == "model":
        return _nested(plan.models[names["model"]], rest)
    if first == "dataset":
        return _nested(plan.datasets[names["dataset"]], rest)
    experiment = plan.experiments[names["experiment"]]
    if first == "datasets" and rest:
        return {name: _nested(plan.datasets[name], rest) for name in experiment.datasets}
    return _nested(experiment, path)


def _nested(section: object, path: list[str]) -> object:
    return reduce(lambda value, key: None if value is None else getattr(value, key), path, section)


def derived(key: str) -> Callable[[Derive], Derive]:
    """Register a function as the value of a key."""
    return lambda function: DERIVED.setdefault(key, function)


@derived("download")
def _download(plan: Plan, names: Names) -> object:
    dataset, file = Layout(plan).downloads[names["file"]]
    return {"dataset": dataset, "file": file}


@derived("checksums.dataset")
def _dataset_checksums(plan: Plan, names: Names) -> object:
    files = plan.datasets[names["dataset"]].all_files()  # a download's name changes with a `hub` folder's contents
    return [file.download_name or checksum(file.local_path(plan.cache_dir)) for file in files]


@derived("checksums.model")
def _model_checksums(plan: Plan, names: Names) -> object:
    model = plan.models[names["model"]]
    return {path.name: checksum(path) for path in backend_for(model).files(model)}


@derived("checksums.pin")
def _pin_checksum(plan: Plan, names: Names) -> object:
    return checksum(pin_path(names["model"]))


@derived("checksums.retriever")
def _retriever_checksums(plan: Plan, names: Names) -> object:
    return [checksum(path) for path in model_files(plan.retrievers.get(names["experiment"]))]


@derived("checksums.demux")
def _demux_checksums(plan: Plan, names: Names) -> object:
    return [checksum(path) for path in model_files(plan.demux[names["experiment"]].encoder)]


@derived("checksums.methods")
def _method_checksums(plan: Plan, names: Names) -> object:
    own = _own_methods(plan, names)
    return {name: [checksum(path) for path in imported(f"methods.{name}", entry.path)] for name, entry in own.items()}


@derived("checksums.probes")
def _probe_checksums(plan: Plan, names: Names) -> object:
    own = demands_of(plan, names["experiment"]).own_probes
    return {name: [checksum(path) for path in imported(f"probes.{name}", entry.path)] for name, entry in own.items()}


@derived("methods.own")
def _own_methods(plan: Plan, names: Names) -> dict[str, MethodWithProbes]:
    """The user's methods that the experiment runs, without their titles, which only figures read."""
    used = plan.experiments[names["experiment"]].methods
    return {name: entry.model_copy(update={"title": ""}) for name, entry in plan.methods.items() if name in used}


@derived("methods.built_in")
def _built_in_methods(plan: Plan, names: Names) -> object:
    return [name for name in plan.experiments[names["experiment"]].methods if name not in plan.methods]


@derived("methods.demands")
def _demands(plan: Plan, names: Names) -> object:
    return demands_of(plan, names["experiment"])


@derived("methods.learn")
def _some_method_learns(plan: Plan, names: Names) -> object:
    return demands_of(plan, names["experiment"]).reads is not None


@derived("description")
def _description(plan: Plan, names: Names) -> object:
    """Every key of the experiment, and the titles and other descriptive keys of its models, datasets and methods."""
    return describe(plan, names["experiment"])


@derived("config")
def _config(plan: Plan, names: Names) -> object:
    """The whole config, which the report shows."""
    descriptions = {name: describe(plan, name) for name in plan.experiments}
    return ReportSettings(
        experiments=descriptions, models=dict(plan.models), datasets=dict(plan.datasets), style=plan.figures
    )


def checksum(path: Path) -> str | None:
    """Return what identifies a file's contents, or None if there is no such file."""
    if not path.is_file():
        return None
    status = path.stat()
    return sha256_of(path) if status.st_size <= MOST_HASHED_BYTES else f"{status.st_size} {status.st_mtime_ns}"


def imported(key: str, path: Path) -> list[Path]:
    """Return the user's file of a config key, and the modules in its folder that it imports, directly or not."""
    finder = ModuleFinder([str(path.parent)])
    try:
        finder.run_script(str(path))
    except (OSError, SyntaxError, ImportError) as error:
        raise config_error(f"{key}.function", str(error)) from error
    return [Path(file) for module in finder.modules.values() if (file := vars(module)["__file__"])]
