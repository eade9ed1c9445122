"""What a job that may load a model asks of the machine or the cluster."""

import os
from collections.abc import Callable
from typing import Any

from priorscope.backends.choice import backend_for, gpus_needed
from priorscope.backends.local.gpus import visible_gpus
from priorscope.config.models import Model

CLUSTER_THREADS = 4
READING = {"mem_mb": 4000, "runtime": 60}  # for a job whose replies are all stored


def threads_for(model: Model, cores: int | None) -> int:
    """Return a job's threads: all `cores`, or its GPUs' share of them. A cluster has no number of cores."""
    if model.resources.threads or not backend_for(model).computes_here:
        return model.resources.threads or 1
    if cores is None:
        return CLUSTER_THREADS
    cores = int(os.environ.get("SLURM_CPUS_PER_TASK", cores))  # within a job, Snakemake may count the whole node's
    if gpus_needed(model) and (gpus := len(visible_gpus())):
        return max(1, cores * min(gpus_needed(model), gpus) // gpus)
    return cores


def resources_for(model: Model) -> dict[str, int | str | None]:
    """Return a job's resources. It is one process, so its GPUs must be on one node."""
    extra = model.resources.extra
    asks_by_gres = "gpu" in str(extra.get("gres", ""))  # Slurm must not get `--gpus` as well
    gpus = None if asks_by_gres else gpus_needed(model) or None
    return {**model.resources.pick("mem_mb", "runtime"), "gpu": gpus, "nodes": 1, **extra}


def resources_for_reading(model: Model, attempt: int) -> dict[str, int | str | None]:
    """Return the resources of a job that loads no model: nothing that leads to a GPU, and more for each retry."""
    resources = resources_for(model)
    for name, usual in resources.items():
        asks_for_gpus = "gpu" in name or (name == "gres" and "gpu" in str(usual))
        picks_gpu_nodes = gpus_needed(model) and name in ("slurm_partition", "constraint")
        if name in READING and isinstance(usual, int):
            resources[name] = min(usual, READING[name] * attempt)
        elif asks_for_gpus or picks_gpu_nodes:
            resources[name] = None
    return resources


def scoring_resources(model: Model, must_compute: Callable[[Any], bool]) -> dict[str, Callable[..., object]]:
    """Return a rule's resources, each a function of the wildcards. `computes` tells the job which kind it was given."""

    def amount(name: str) -> Callable[..., object]:
        def of_job(wildcards: Any, attempt: int) -> object:
            computes = must_compute(wildcards)
            resources = resources_for(model) if computes else resources_for_reading(model, attempt)
            return (resources | {"computes": int(computes)})[name]

        return of_job

    return {name: amount(name) for name in [*resources_for(model), "computes"]}
