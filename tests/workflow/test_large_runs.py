"""A model that fails, jobs with nothing to compute, and scores that are handed over."""

import copy
import re
import shutil
from contextlib import nullcontext
from unittest.mock import Mock

import huggingface_hub
import pandas as pd
import pytest
import yaml
from priorscope.backends.local import backend, gpus
from priorscope.cli.main import main
from priorscope.common.errors import PriorscopeError
from priorscope.common.tables import read_footer
from priorscope.report.footers import MetricsFooter
from support.building import build
from support.commands import priorscope
from support.hosted import well_behaved
from support.models import save_tiny_model
from support.server import serving
from support.workflow import small_config

METRICS, TABLE = "results/main/metrics.csv", "results/main/tables/summary.md"
FIGURE = "results/main/figures/methods.png"


def save(folder, config):
    (folder / "config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))


def files(*folders):
    return {path: path.read_bytes() for folder in folders for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    """On a machine with bfloat16. Cells with six shots are too long, and the second experiment repeats the first."""
    folder = tmp_path_factory.mktemp("scored")
    save_tiny_model(folder / "checkpoint", context=130, dtype="bfloat16")
    config = small_config(folder, "checkpoint", shots=[2, 6], on_overflow="skip")
    config["models"]["tiny"] = {"source": "checkpoint", "dtype": "fast"}
    config["experiments"]["again"] = config["experiments"]["main"] | {"lambdas": [1]}
    config["figures"] = {"formats": "png"}
    leases = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CUDA_VISIBLE_DEVICES", "")
        patch.setattr(backend, "cpu_has_bfloat16", lambda: True)
        patch.setattr(gpus, "leased_gpus", lambda count: nullcontext(leases.append(count)))
        build(folder, config, FIGURE)
        build(folder, config, "results/again/scores/tiny.parquet")
    return folder, config, leases


@pytest.fixture
def handed_over(scored, tmp_path, monkeypatch):
    """To someone without the checkpoint, on a machine that would choose float32."""
    for name in ("cache", "results/models"):
        shutil.copytree(scored[0] / name, tmp_path / name)
    small_config(tmp_path, "")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(backend, "cpu_has_bfloat16", lambda: False)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", Mock(side_effect=AssertionError("there is no network")))
    return copy.deepcopy(scored[1])


def test_a_job_whose_replies_were_stored_before_the_run_takes_no_gpu(scored):
    assert scored[2] == [1, 0]


def test_bfloat16_scores_and_skipped_cells_are_rebuilt_without_the_model(scored, handed_over, tmp_path):
    assert build(tmp_path, handed_over, FIGURE).counts()[0] == 0
    assert [(tmp_path / name).read_bytes() for name in (METRICS, FIGURE)] == [
        (scored[0] / name).read_bytes() for name in (METRICS, FIGURE)
    ]
    footer = read_footer(tmp_path / "results/main/metrics.parquet", MetricsFooter)
    assert footer.models["tiny"]["dtype"] == "bfloat16"
    assert any("Skipped" in note and "shots 6" in note for note in footer.notes)


def test_a_request_that_is_not_stored_is_one_error_and_deletes_nothing(handed_over, tmp_path):
    before = files(tmp_path / "cache", tmp_path / "results/models")
    handed_over["experiments"]["main"] |= {"shots": [2], "seeds": [0, 1, 2]}
    with pytest.raises(PriorscopeError, match=r"lacks 13 of the 39 replies .* The folder checkpoint is not on this"):
        build(tmp_path, handed_over, METRICS)
    handed_over["models"]["tiny"]["source"] = "./misspelt"
    huggingface_hub.hf_hub_download.side_effect = ValueError  # as for any name that is no Hub id
    with pytest.raises(PriorscopeError, match=r"no folder \./misspelt"):
        build(tmp_path, handed_over, "results/models/tiny.json")
    assert files(tmp_path / "cache", tmp_path / "results/models") == before


def test_a_dry_run_shows_that_only_a_job_with_new_requests_asks_for_a_gpu(handed_over, tmp_path):
    pytest.importorskip("snakemake_executor_plugin_slurm")
    handed_over["models"]["tiny"] |= {"batch_tokens": 7, "resources": {"gpus": 2, "extra": {"slurm_partition": "big"}}}
    handed_over["experiments"]["main"]["methods"].remove("contextual")
    handed_over["experiments"]["again"]["seeds"] = [0, 1, 2]
    save(tmp_path, handed_over)
    output = priorscope(tmp_path, "run", "--dry-run", "--profile", "slurm")
    asked = dict(
        re.findall(r"experiment=(\w+), model=tiny, scatteritem.*\n(?:.*threads.*\n)? +resources: (.*)", output)
    )
    assert {"gpu=2", "slurm_partition=big", "mem_mb=16000"} <= set(asked["again"].split(", "))
    assert "mem_mb=4000" in asked["main"]
    assert not re.search("gpu|partition", asked["main"])


def test_a_failed_model_stops_no_other_is_left_out_and_is_added_back(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    config = small_config(tmp_path, "mock", models=["locked", "tiny"])
    with serving(well_behaved) as url:
        config["models"]["tiny"]["api"] = {"base_url": url}
        config["models"]["locked"] = {"source": "other", "title": "Locked 7B"}
        config["models"]["locked"]["api"] = {"base_url": url, "key_variable": "A_KEY"}
        save(tmp_path, config)
        build(
            tmp_path, config, "results/main/prompts.parquet", "results/models/tiny.json", "results/models/locked.json"
        )
        targets = [f"results/main/shards/{model}/1-of-1.parquet" for model in ("locked", "tiny")]
        ended = priorscope(tmp_path, "run", *targets, "--profile", "workstation", status=1, job_processes=True)
        assert ended.endswith(f"priorscope run {' '.join(targets)} --profile workstation --without locked\n")
        build(tmp_path, config, "results/main/scores/tiny.parquet")
        before = files(tmp_path)
        assert (main(["summary"]), main(["status"]), files(tmp_path) == before) == (1, 0, True)
        status, summary = capsys.readouterr()
        for output in (ended, summary, status):
            assert re.search("locked failed: Put the key .* A_KEY", output)
            assert "--profile workstation --without locked" in output
        assert re.findall(r"main +(\w+) +(\d+) +30 +(\w+)", status) == [
            ("locked", "0", "failed"),
            ("tiny", "30", "done"),
        ]

        assert not [
            rule for rule in build(tmp_path, config | {"without": "locked"}, TABLE).jobs if rule.startswith("score")
        ]
        assert "Left out of this run: Locked 7B." in (tmp_path / TABLE).read_text()
        assert (main(["summary", "--without", "locked"]), main(["summary"])) == (0, 1)
        assert "left models out: priorscope summary --without locked" in capsys.readouterr().err

        monkeypatch.setenv("A_KEY", "made-up")
        assert [rule for rule in build(tmp_path, config, TABLE).jobs if rule.startswith("score")] == ["score_locked"]
        assert "Left out" not in (tmp_path / TABLE).read_text()


@pytest.mark.parametrize("models", [{"models": "gone/model"}, {"models": None}], ids=["named", "not named"])
def test_methods_that_read_only_the_texts_need_no_model(models, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(backend.LocalBackend, "pin", Mock(side_effect=AssertionError("no model is needed")))
    config = small_config(tmp_path, "", methods=["majority", "tfidf"], **models) | {"models": {}}
    save(tmp_path, config)
    assert not [rule for rule in build(tmp_path, config, "fetch", TABLE).jobs if "score" in rule]
    assert pd.read_csv(METRICS).groupby("method")["accuracy"].mean().to_dict() == {"majority": 0.5, "tfidf": 1}
    assert (main(["check"]), main(["summary"])) == (0, 0)
    assert "gone/model" not in capsys.readouterr().out + (tmp_path / TABLE).read_text()
