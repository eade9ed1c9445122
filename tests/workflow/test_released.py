"""Each store format still opens: a project that a release left is rebuilt from its store."""

import shutil

import pandas as pd
import pytest
from priorscope.config.spelling import load_yaml
from support.building import build
from support.workflow import ROOT

RELEASED = ROOT / "tests/released"


def stored(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.glob("cache/*/v1/*/*.parquet")}


@pytest.mark.parametrize("release", ["c12211b", "de6efb1", "0349603"])
def test_a_released_store_gives_the_released_metrics_without_the_model(release, tmp_path):
    shutil.copytree(RELEASED / release, tmp_path, dirs_exist_ok=True)
    config = load_yaml(tmp_path / "config.yaml")
    for dataset in config["datasets"].values():
        dataset["near_copies"] = "warn"  # the changelog's step for keeping a split: these texts follow a template
    scores = [f"results/{name}/scores/tiny.parquet" for name in config["experiments"]]
    build(tmp_path, config, *scores, "results/main/metrics.csv")
    assert stored(tmp_path) == stored(RELEASED / release) != {}
    released, today = pd.read_csv(tmp_path / "metrics.csv"), pd.read_csv(tmp_path / "results/main/metrics.csv")
    # As the changelog says, a run's learners no longer learn from reviewed rows.
    same = released.eval("dataset != 'corrected' or method not in ['tfidf', 'affine', 'hidden', 'readout']")
    # A regression's probabilities move by up to 3e-5 with another processor's BLAS kernels.
    pd.testing.assert_frame_equal(today.loc[same, released.columns], released[same], rtol=0, atol=1e-4)
