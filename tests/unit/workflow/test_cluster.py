"""The `sbatch` line that Snakemake's Slurm plug-in builds from a model's resources."""

from types import SimpleNamespace

import pytest
from priorscope.backends.choice import gpus_needed
from priorscope.config.models import Model
from priorscope.config.plan import catalogue, resolve_model
from priorscope.config.spelling import load_yaml
from priorscope.workflow.resources import resources_for, resources_for_reading, threads_for

plugin = pytest.importorskip("snakemake_executor_plugin_slurm")


class Resources(dict):
    __getattr__ = dict.__getitem__


def sbatch_options(tmp_path, resources):
    (tmp_path / "model.yaml").write_text(f"source: a/b\nresources: {resources}")
    asked = resources_for(Model(**load_yaml(tmp_path / "model.yaml")))
    job = SimpleNamespace(resources=Resources({key: value for key, value in asked.items() if value}), threads=4)
    names = ("run_uuid", "slurm_logfile", "comment_str", "account", "partition", "workdir")
    command = plugin.submit_string.get_submit_command(job, dict.fromkeys(names, ""))
    return set((command + plugin.utils.set_gres_string(job)).split())


@pytest.mark.parametrize(
    ("resources", "wanted", "unwanted"),
    [
        ("{gpus: 2}", {"--gpus=2", "--nodes=1"}, "--gres"),
        ("{gpus: 2, extra: {gres: 'gpu:a100:2'}}", {"--gres=gpu:a100:2", "--nodes=1"}, "--gpus"),
        ("{extra: {gres: 'scratch:10G', gpu_model: h100}}", {"--gres=scratch:10G", "--gpus=h100:1"}, "--ntasks="),
        (
            "{extra: {nodes: 1, tasks_per_gpu: 1, cpus_per_gpu: 8}}",
            {"--ntasks-per-gpu=1", "--cpus-per-gpu=8"},
            "--gres",
        ),
        ("{gpus: 0}", {"--ntasks=1"}, "--gpus"),
    ],
)
def test_a_job_asks_for_its_gpus_once_and_on_one_node(tmp_path, resources, wanted, unwanted):
    options = sbatch_options(tmp_path, resources)
    assert wanted <= options
    assert not [option for option in options if option.startswith(unwanted)]


@pytest.mark.parametrize(
    ("extra", "cards"),
    [
        ({"gres": "gpu:a100:4"}, 4),
        ({"gres": "scratch:10,gpu:3"}, 3),
        ({"gres": "gpu:a100"}, 1),
        ({"gres": "gpu:a100:2,gpu:v100:1"}, 3),
        ({"gres": "scratch:10"}, 2),
        ({"gpu": 4}, 4),
    ],
)
def test_a_job_uses_the_cards_that_it_asked_for(extra, cards):
    model = Model(source="a/b", resources={"gpus": 2, "extra": extra})
    assert gpus_needed(model) == model.gpus_to_lease == cards


def test_the_catalogue_asks_for_four_hours_at_most():
    assert max(resources_for(resolve_model(name))["runtime"] for name in catalogue("models") if name[0] != "_") == 240


def test_a_job_that_only_reads_keeps_its_account_but_nothing_that_leads_to_a_gpu():
    extra = {"gres": "gpu:a100:2", "gpu_model": "h100", "cpus_per_gpu": 8, "constraint": "80gb", "slurm_account": "lab"}
    asked = resources_for_reading(Model(source="a/b", resources={"mem_mb": 192000, "extra": extra}), attempt=2)
    assert {name: value for name, value in asked.items() if value} == {
        "slurm_account": "lab",
        "mem_mb": 8000,
        "runtime": 120,
        "nodes": 1,
    }


@pytest.mark.parametrize(
    ("keys", "cores", "threads"),
    [
        ({}, 8, 2),
        ({"resources": {"gpus": 2}}, 8, 4),
        ({"device": "cpu"}, 8, 8),
        ({}, None, 4),
        ({"resources": {"threads": 3}}, None, 3),
        ({"api": {}}, 8, 1),
    ],
)
def test_a_job_has_its_gpus_share_of_the_cores(keys, cores, threads, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1,2,3")
    assert threads_for(Model(source="a/b", **keys), cores) == threads
