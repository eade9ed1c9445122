"""What Snakemake does and does not recompute."""

import copy
import os
import shutil
import signal
import subprocess
import time

import pandas as pd
import pytest
from priorscope.backends.store.replies import Store
from support.building import build
from support.models import save_tiny_model
from support.workflow import BEFORE_SCORING, SKETCHES, command, reviews, small_config, write_rows

METRICS, SCORES = "results/main/metrics.csv", "results/main/scores/tiny.parquet"
FIGURE = "results/main/figures/methods.png"
PER_SEED = 8 + 1 + 3 + 3  # test rows, and the content-free, held-out and shuffled probes


@pytest.fixture(scope="module")
def finished(tmp_path_factory, tiny_model):
    folder = tmp_path_factory.mktemp("finished")
    config = small_config(folder, tiny_model) | {"figures": SKETCHES}
    assert build(folder, config, METRICS, FIGURE).counts() == (2 * PER_SEED, 0)
    return folder, config


@pytest.fixture
def done(finished, tmp_path):
    """A copy of a run that has made the metrics and one figure, with its config."""
    shutil.copytree(finished[0], tmp_path, dirs_exist_ok=True)
    return tmp_path, copy.deepcopy(finished[1])


def test_a_lambda_or_a_method_without_probes_starts_no_scoring(done):
    folder, config = done
    config["experiments"]["main"] |= {"lambdas": [0.25], "methods": ["original", "contextual", "in_context", "batch"]}
    shutil.rmtree(folder / ".snakemake")
    assert set(build(folder, config, FIGURE).jobs) == {
        "predictions",
        "calibration_metrics",
        "comparisons",
        "estimates",
        "doubtful",
        "figure",
    }
    assert set(pd.read_csv(folder / METRICS)["lambda"].dropna()) == {0.25}


def test_additions_score_only_new_prompts_and_reverting_loads_no_model(done):
    folder, config = done
    before, larger = (folder / METRICS).read_text(), copy.deepcopy(config)
    larger["models"]["other"] = config["models"]["tiny"] | {"source": str(save_tiny_model(folder / "other", seed=1))}
    larger["datasets"]["more"] = config["datasets"]["reviews"] | {"template": "{text} => {label}"}
    larger["experiments"]["main"] |= {"seeds": [0, 1, 2], "datasets": ["reviews", "more"], "models": ["tiny", "other"]}
    run = build(folder, larger, METRICS)
    assert (run.counts(), run.counts("other")) == ((4 * PER_SEED, 2 * PER_SEED), (6 * PER_SEED, 0))
    shutil.rmtree(folder / ".snakemake")
    run = build(folder, config, METRICS)
    assert run.score_log() == f"Computed 0 requests and reused {2 * PER_SEED}.\n"
    assert (folder / METRICS).read_text() == before


def test_an_edited_cell_or_template_rescores_what_it_affects(done):
    folder, config = done
    rows = reviews(8, start=100)
    rows[3] = ("an edited text", rows[3][1])
    os.utime(write_rows(folder / "test.csv", rows), (0, 0))  # older than the results, as after `cp -p`
    assert build(folder, config, SCORES).counts() == (2, 2 * PER_SEED - 2)
    config["datasets"]["reviews"]["template"] = "Input: {text}\nLabel; {label}"
    run = build(folder, config, SCORES)
    assert (run.counts(), "dataset" in run.jobs) == ((2 * PER_SEED, 0), False)


def test_a_run_from_scratch_in_shards_gives_the_same_metrics(finished, tmp_path, tiny_model):
    run = build(tmp_path, small_config(tmp_path, tiny_model), METRICS, shards=2)
    assert run.jobs["score_tiny"] == 2
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / METRICS), pd.read_csv(finished[0] / METRICS), atol=1e-5)


def test_a_killed_scoring_job_resumes(tmp_path, tiny_model):
    config = small_config(tmp_path, tiny_model, seeds=list(range(30)))
    config["models"]["tiny"]["batch_tokens"] = 4
    build(tmp_path, config, *BEFORE_SCORING)
    environment = os.environ | {"PRIORSCOPE_FLUSH_SECONDS": "0.2"}
    with subprocess.Popen(command(tmp_path, config, SCORES), env=environment, start_new_session=True) as process:
        while process.poll() is None and not list(tmp_path.glob("cache/scores/v1/*/*.parquet")):
            time.sleep(0.05)
        os.killpg(process.pid, signal.SIGKILL)
    [store] = Store.all_in(tmp_path / "cache")
    saved = store.count()
    del config["models"]["tiny"]["batch_tokens"]
    computed, reused = build(tmp_path, config, SCORES).counts()
    assert reused == saved > 0
    assert computed == store.count() - saved > 0
