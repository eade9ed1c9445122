"""A plan, its datasets, its models and whether its results are current, for a command. It starts no Snakemake."""

import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
from pydantic import JsonValue
from snakemake.utils import update_config

from priorscope.backends.backend import Pin
from priorscope.backends.choice import backend_for
from priorscope.backends.service import Service
from priorscope.common.errors import PriorscopeError
from priorscope.common.files import file_name, read_json, sha256_of
from priorscope.common.tables import read_footer
from priorscope.config.base import as_list
from priorscope.config.plan import Plan, load_plan, resolve_model
from priorscope.config.spelling import Null, load_yaml
from priorscope.data.download import download
from priorscope.data.loading import load_dataset
from priorscope.data.record import DatasetRecord
from priorscope.report.footers import MetricsFooter
from priorscope.studies.records import SampledDataset
from priorscope.studies.study import Rows, study_module
from priorscope.workflow.experiments import methods_of
from priorscope.workflow.fingerprint import UnreadCode
from priorscope.workflow.jobs import all_jobs, pin_job, settings_path
from priorscope.workflow.layout import Layout, pin_path
from priorscope.workflow.study_settings import MetricsSettings
from priorscope.workflow.supervision.files import is_damaged_download, is_unreadable, set_aside

log = logging.getLogger(__name__)

# Files that the first release's results lack, and that no command needs.
ADDED_SINCE_FIRST_RELEASE = ["estimates", "learning", "contrasts", "confusions", "priors", "changes"]
ADDED_SINCE_FIRST_RELEASE += ["stand_in", "attributes", "doubtful"]
OTHER_CODE = (
    "The results of %s were made by another version of priorscope. `priorscope run` remakes them from the store."
)


def read_plan(configs: list[Path], without: Sequence[str] = ()) -> Plan:
    plan = load_plan(read_config(configs, without))
    all_jobs(plan, UnreadCode())  # finds what else is wrong with it
    return plan


def read_config(configs: list[Path], without: Sequence[str] = ()) -> dict[str, Any]:
    """Later files are merged over earlier ones, as in a run. `without` adds to the key of that name."""
    config: dict[str, Any] = {}
    for path in configs:
        if not path.exists():
            raise PriorscopeError(f"There is no {path}. Write one with `priorscope init FILE`, or give --configfile.")
        update_config(config, load_yaml(path))
    if without:
        listed = [name for name in as_list(config.get("without", [])) if not isinstance(name, Null)]
        config["without"] = [*listed, *without]
    return config


def read_dataset(plan: Plan, name: str, by: Sequence[str] = ()) -> Rows[DatasetRecord]:
    dataset = plan.datasets[name]
    for file in dataset.all_files():
        if is_damaged_download(file, plan.cache_dir):
            set_aside(file.local_path(plan.cache_dir))
        if file.download_name and not file.local_path(plan.cache_dir).exists():
            download(file, file.local_path(plan.cache_dir), name, plan.mirror)
    return Rows(name, *load_dataset(dataset, plan.cache_dir, by))


def draw_prompts(plan: Plan, name: str, dataset: Rows[DatasetRecord]) -> tuple[Rows[SampledDataset], list[pa.Table]]:
    """An experiment's samples of one dataset, and a table of prompts for each cell."""
    experiment = plan.experiments[name]
    study = partial(study_module, experiment.study)
    sampling, prompting, _ = study("settings").step_settings(plan, experiment, methods_of(plan, name))
    samples = study("samples").draw_samples(sampling, dataset)
    return samples, list(study("prompts").prompt_tables(prompting, plan.datasets[dataset.name], samples))


def input_files(plan: Plan) -> list[Path]:
    """Every file that a run reads or that `predict` relies on: data, weights, methods and results."""
    layout = Layout(plan)
    return [
        *(file.local_path(plan.cache_dir) for dataset in plan.datasets.values() for file in dataset.all_files()),
        *(path for model in plan.models.values() for path in backend_for(model).files(model)),
        *(method.path for method in plan.methods.values()),
        *map(Path, [*layout.all_results(), *layout.datasets()]),
        *(path for name in plan.experiments for path in layout.predictions_of(name).values()),
    ]


def open_model(plan: Plan, name: str) -> Service:
    """At the commit that a run has pinned it to, if there is one. `name` need not be in the plan."""
    if name not in plan.models:
        return Service.of(resolve_model(name), plan.cache_dir)
    model, path, settings = plan.models[name], pin_path(name), settings_path(f"models/{file_name(name)}")
    pin = Pin.read(path) if path.exists() and not is_unreadable(path) else None
    if pin and pin_job(plan, name).is_written_to(settings):
        inputs = [settings, *backend_for(model).files(model)]
        if all(each.stat().st_mtime <= path.stat().st_mtime for each in inputs):
            return Service(model, pin, plan.cache_dir)
    return Service.of(model, plan.cache_dir, earlier=pin)


def is_finished(plan: Plan, name: str) -> bool:
    """Results that only another version of the code sets apart still count, with a warning."""
    results = Layout(plan).results_of(name)
    metrics = results["metrics"]
    if not all(path.exists() for part, path in results.items() if part not in ADDED_SINCE_FIRST_RELEASE):
        return False
    footer = read_footer(metrics, MetricsFooter)
    expected = all_jobs(plan)[f"{file_name(name)}/metrics"].settings
    assert isinstance(expected, MetricsSettings)
    if footer.origin is None:
        finished = _first_release_agrees(plan, name, footer, metrics)
    else:
        finished = footer.origin.inputs == expected.origin.inputs
    finished = finished and _has_same_data(plan, name, footer)
    if finished and footer.origin != expected.origin:
        log.warning(OTHER_CODE, name)
    return finished


def _first_release_agrees(plan: Plan, name: str, footer: MetricsFooter, metrics: Path) -> bool:
    """That release recorded no origin, but it kept its whole config in the report's settings."""
    experiment, report = plan.experiments[name], settings_path("report")
    steps = [settings_path(f"{file_name(name)}/{step}") for step in ("sample", "prompts", "predictions")]
    if not report.exists() or any(path.exists() and path.stat().st_mtime > metrics.stat().st_mtime for path in steps):
        return False
    config = read_json(report).get("config", {})
    sections = [
        ("experiments", name, experiment),
        *(("models", model, plan.models[model]) for model in experiment.models),
        *(("datasets", dataset, plan.datasets[dataset]) for dataset in experiment.datasets),
    ]
    return all(_agrees(config.get(kind, {}).get(key), section.pick()) for kind, key, section in sections)


def _has_same_data(plan: Plan, name: str, footer: MetricsFooter) -> bool:
    return all(
        footer.datasets[dataset].files.get(file.address) == sha256_of(file.local_path(plan.cache_dir))
        for dataset in plan.experiments[name].datasets
        for file in plan.datasets[dataset].all_files()
        if file.path
    )


def _agrees(stored: JsonValue, current: JsonValue) -> bool:
    """Equal, but for the keys that the config has gained since."""
    if isinstance(stored, dict) and isinstance(current, dict):
        return all(key in current and _agrees(value, current[key]) for key, value in stored.items())
    if isinstance(stored, list) and isinstance(current, list):
        return len(stored) == len(current) and all(map(_agrees, stored, current))
    return stored == current
