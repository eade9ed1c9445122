# What the rules have in common.
#
# settings(...)  The config keys that a job reads, as a parameter. Its script gets these and no others.
#                `seeds` is a key of the job's experiment, `model.dtype` of its model, `datasets.template` of each of its
#                datasets, and `figures.width` of the top level. `checksums.*` stand for your files, and
#                `methods.demands` for the kinds of prompt that the methods need.
# stamp(result)  An input that no job reads. Each job records its settings, code and inputs under results/settings/.
#                The stamp is newer than the result whenever that record no longer holds, or a job before it failed.

import re
import sys
from pathlib import Path

from snakemake.exceptions import WorkflowError

from priorscope.common.files import file_name
from priorscope.config.datasets import DatasetSource
from priorscope.config.experiments import DemuxTraining
from priorscope.config.models import Model
from priorscope.workflow.layout import dataset_path, one_of, pin_path, rule_name, scores_path
from priorscope.workflow.resources import resources_for, scoring_resources, threads_for
from priorscope.workflow.invocation import Invocation, names_in

invocation = Invocation(config, workflow.configfiles)
plan, layout, settings, stamp = invocation.plan, invocation.layout, invocation.settings, invocation.stamp

WORDING = ["datasets.instruction", "datasets.template", "datasets.templates", "datasets.separator"]


wildcard_constraints:
    dataset=one_of(plan.datasets),
    model=one_of(plan.models),
    experiment=one_of(plan.experiments),
    name=r"\w+",


def every_key(prefix, section):
    return [f"{prefix}.{key}" for key in section.model_fields]


def experiment_of(wildcards):
    return names_in(wildcards)["experiment"]


def model_of(wildcards):
    return names_in(wildcards)["model"]


# Inputs


def source_files(wildcards):
    return invocation.source_files(names_in(wildcards)["dataset"], is_output)


def is_output(path):
    """A workflow that uses this one as a module may make the data."""
    return any(each.is_producer(path) for each in workflow.rules)


def dataset_files(wildcards):
    return [dataset_path(name) for name in plan.experiments[experiment_of(wildcards)].datasets]


def requests_file(wildcards):
    return layout.requests_of(experiment_of(wildcards), model_of(wildcards))


def replies_file(wildcards):
    """The model's scores or, where no method asks a model, the prompts alone."""
    name = experiment_of(wildcards)
    return scores_path(name, model_of(wildcards)) if plan.needs_model(name) else requests_file(wildcards)


def encoded_files(wildcards):
    return [scores_path(experiment_of(wildcards), encoder) for encoder in plan.encoders(experiment_of(wildcards))]


def predictions_files(wildcards):
    return list(layout.predictions_of(experiment_of(wildcards)).values())


def metrics_files(wildcards):
    return list(layout.results_of(experiment_of(wildcards)).values())


# Parameters


def whole_model(wildcards, input):
    """All of the model's keys. Snakemake reruns nothing for a parameter whose function takes `input`."""
    return plan.models[model_of(wildcards)].pick()


def prompts_environment(wildcards):
    """Retrieving with a sentence encoder needs PyTorch."""
    return f"../envs/{'models' if experiment_of(wildcards) in plan.retrievers else 'analysis'}.yaml"


# Resources


def local_cores():
    """The value of --cores, or None on a cluster, where it is not given."""
    try:
        return workflow.cores
    except WorkflowError:
        return None


def must_compute(wildcards):
    return invocation.workload.must_compute(experiment_of(wildcards), model_of(wildcards), wildcards.scatteritem)


def scoring_threads(wildcards):
    return threads_for(plan.models[model_of(wildcards)], local_cores()) if must_compute(wildcards) else 1


def demux_model(name):
    return Model(source="demux", resources=plan.demux[name].resources)


def demux_threads(wildcards):
    return threads_for(demux_model(experiment_of(wildcards)), local_cores())
