"""A project's config, datasets and models, read directly: for the commands that start no Snakemake."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
from snakemake.utils import update_config

from priorscope.backends.backend import Pin
from priorscope.backends.choice import backend_for
from priorscope.backends.service import Service
from priorscope.common.errors import PriorscopeError
from priorscope.config.base import as_list, config_error
from priorscope.config.plan import Plan, load_plan, our_section, resolve_model
from priorscope.config.spelling import Null, load_yaml
from priorscope.data.download import download
from priorscope.data.loading import load_dataset
from priorscope.data.record import DatasetRecord
from priorscope.studies.records import SampledDataset
from priorscope.studies.study import Rows, study_module, without_reviews
from priorscope.workflow.currency import Currency
from priorscope.workflow.experiments import demands_of, methods_of
from priorscope.workflow.layout import Layout, dataset_path, pin_path
from priorscope.workflow.settings import imported


def read_plan(configs: list[Path], without: Sequence[str] = ()) -> Plan:
    plan = load_plan(read_config(configs, without))
    check_plan(plan)
    return plan


def read_config(configs: list[Path], without: Sequence[str] = ()) -> dict[str, Any]:
    """Merge config files, later ones over earlier ones, as a run does. `without` adds to the key of that name."""
    config: dict[str, Any] = {}
    for path in configs:
        if not path.exists():
            raise PriorscopeError(f"There is no {path}. Write one with `priorscope init FILE`, or give --configfile.")
        update_config(config, load_yaml(path))
    if without:
        listed = [name for name in as_list(our_section(config).get("without", [])) if not isinstance(name, Null)]
        config["without"] = [*listed, *without]
    return config


def check_plan(plan: Plan) -> None:
    """Raise an error for what the schema cannot see: a file that is missing, or a method that cannot run."""
    for dataset in plan.datasets:
        check_files(plan, dataset)
    check_methods(plan)


def check_files(plan: Plan, dataset: str, is_made_by_a_rule: Callable[[str], bool] = lambda path: False) -> None:
    for path in (file.local_path(plan.cache_dir) for file in plan.datasets[dataset].all_files() if file.path):
        if not path.is_file() and not is_made_by_a_rule(str(path)):
            raise config_error(f"datasets.{dataset}", f"there is no file {path} (from {Path.cwd()}).")


def check_methods(plan: Plan) -> None:
    for name in plan.experiments:
        for method in methods_of(plan, name).keys() & plan.methods.keys():
            imported(f"methods.{method}", plan.methods[method].path)
            for kind, probe in plan.methods[method].own_probes.items():
                imported(f"probes.{kind}", probe.path)


def is_finished(plan: Plan, name: str) -> bool:
    return Currency(plan).is_finished(name)


def read_dataset(plan: Plan, name: str, by: Sequence[str] = ()) -> Rows[DatasetRecord]:
    """Read a dataset from its files, and download those that are missing."""
    dataset = plan.datasets[name]
    for file in dataset.all_files():
        if file.download_name and not file.local_path(plan.cache_dir).exists():
            download(file, file.local_path(plan.cache_dir), name, plan.mirror)
    return Rows(name, *load_dataset(dataset, plan.cache_dir, by))


def draw_prompts(plan: Plan, name: str, dataset: Rows[DatasetRecord]) -> tuple[Rows[SampledDataset], list[pa.Table]]:
    """Return an experiment's samples of one dataset, and a table of prompts for each cell."""
    experiment, demands = plan.experiments[name], demands_of(plan, name)
    draw_samples = study_module(experiment.study, "samples").draw_samples
    samples = draw_samples(experiment, without_reviews(dataset), demands.reads is not None)
    prompts = study_module(experiment.study, "prompts")
    return samples, list(prompts.prompt_tables(experiment, demands, plan.datasets[dataset.name], samples))


def input_files(plan: Plan) -> list[Path]:
    """Return every file that a run reads or that `predict` relies on: data, weights, methods and results."""
    layout = Layout(plan)
    return [
        *(file.local_path(plan.cache_dir) for dataset in plan.datasets.values() for file in dataset.all_files()),
        *(path for model in plan.models.values() for path in backend_for(model).files(model)),
        *(each.path for method in plan.methods.values() for each in (method, *method.own_probes.values())),
        *map(Path, layout.all_results()),
        *map(dataset_path, plan.datasets),
        *(path for name in plan.experiments for path in layout.predictions_of(name).values()),
    ]


def open_model(plan: Plan, name: str) -> Service:
    """Return a model as a run has pinned it, or else as it is now. `name` need not be in the plan."""
    if name not in plan.models:
        return Service.of(resolve_model(name), plan.cache_dir)
    model, path = plan.models[name], pin_path(name)
    pin = Pin.read(path) if path.exists() else None
    if pin and Currency(plan).is_current(path):  # which spares hashing a folder's weights
        return Service(model, pin, plan.cache_dir)
    return Service.of(model, plan.cache_dir, earlier=pin)
