"""Where Demux trains, and when it need not."""

import os
import shutil
from pathlib import Path
from unittest.mock import Mock

import pandas as pd
import pytest
from priorscope.config.experiments import DemuxTraining
from priorscope.studies.annotators import demux
from priorscope.studies.annotators.demux_store import train_once
from priorscope.studies.study import Rows
from support.building import build


@pytest.fixture
def seen(tmp_path, monkeypatch):
    """With a stand-in for the training, which lists where it ran."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "7")
    Path("bert").mkdir()
    Path("bert/config.json").write_text("{}")
    Path("bert/model.safetensors").write_text("first")
    seen = []

    def evaluate(settings, dataset, queries, device):
        seen.append((device, os.environ["CUDA_VISIBLE_DEVICES"]))
        return [{"dataset": dataset.name, "seed": 0, "jaccard": 0.25, "kappa": float("nan")}], []

    monkeypatch.setattr(demux, "evaluate", evaluate)
    return seen


@pytest.mark.parametrize(("gpus", "expected"), [(0, ("cpu", "")), (1, ("auto", "7"))])
def test_demux_takes_a_gpu_only_if_its_resources_say_so(gpus, expected, seen):
    experiment = {"study": "annotators", "models": "gpt2", "datasets": "example_feelings", "shots": 3}
    experiment["demux"] = {"encoder": "./bert", "resources": {"gpus": gpus}}
    build(Path(), {"experiments": {"e": experiment}}, "results/e/demux.csv")
    assert (seen, pd.read_csv("results/e/demux.csv")["jaccard"].tolist()) == ([expected], [0.25])


def test_it_trains_again_for_other_data_settings_or_weights_but_not_for_a_missing_encoder(seen):
    def trains(text="a text", **keys):
        rows = pd.DataFrame({"text": [text], "part": "query", "perspective": "aggregate"})
        seen.clear()
        trained = train_once(
            DemuxTraining(encoder="bert", **keys), Rows("d", rows, Mock(labels={})), rows, False, "cache"
        )
        assert trained.rows[0]["jaccard"] == 0.25
        return bool(seen)

    assert [trains(), trains(), trains(text="another"), trains(epochs=2)] == [True, False, True, True]
    Path("bert/model.safetensors").write_text("second")
    assert trains()
    shutil.rmtree("bert")
    assert not trains()
