"""The Slurm profile on a real one-node Slurm."""

import os
import subprocess

import pandas as pd
import pytest
from support.commands import snakemake
from support.slurm import OPTIONS, one_node_slurm, wait_for
from support.workflow import ROOT, Run, command, small_config

pytestmark = [
    pytest.mark.slow,
    pytest.mark.slurm,
    pytest.mark.skipif(
        not os.environ.get("PRIORSCOPE_TEST_SLURM"), reason="set PRIORSCOPE_TEST_SLURM=1, as root, to start a Slurm"
    ),
]

METRICS = "results/main/metrics.csv"


@pytest.fixture
def slurm():
    with one_node_slurm():
        yield


def test_a_cancelled_job_is_retried_from_the_store(slurm, tmp_path, tiny_model):
    local, cluster = tmp_path / "local", tmp_path / "cluster"
    for folder in (local, cluster):
        folder.mkdir()
        config = small_config(folder, tiny_model, seeds=list(range(20)))
    snakemake(local, config, METRICS)
    config["models"]["tiny"] |= {"batch_tokens": 4, "resources": {"threads": 1, "mem_mb": 2000, "runtime": 7}}
    options = ["--profile", ROOT / "profiles/slurm", *OPTIONS]
    environment = os.environ | {"PRIORSCOPE_FLUSH_SECONDS": "0.2"}
    with subprocess.Popen(command(cluster, config, METRICS, *options), env=environment) as process:
        try:
            wait_for(lambda: process.poll() is not None or list(cluster.glob("cache/scores/v1/*/*.parquet")))
            job, *asked = subprocess.check_output(["squeue", "--noheader", "--format=%i %m %l"], text=True).split()
            subprocess.run(["scancel", job], check=True)
            assert process.wait(300) == 0
        finally:
            process.kill()
    assert "Nothing to be done" in subprocess.check_output(command(cluster, config, METRICS, "--dry-run"), text=True)
    assert asked == ["2000M", "7:00"]
    assert min(Run(cluster, "").counts()) > 0
    pd.testing.assert_frame_equal(pd.read_csv(cluster / METRICS), pd.read_csv(local / METRICS), atol=1e-4)
