"""The workflow's other faces: errors, dry runs, GPUs, modules and Snakemake's own report."""

import re
from unittest.mock import Mock

import pytest
from priorscope.backends.backend import Pin
from priorscope.backends.local import pinning
from priorscope.common.errors import PriorscopeError
from priorscope.common.files import file_name
from priorscope.common.tables import read_footer
from priorscope.data.record import DatasetRecord
from support.building import build
from support.commands import priorscope, snakemake
from support.models import save_tiny_model
from support.server import serving
from support.workflow import ROOT, SKETCHES, reviews, small_config, write_rows


def test_a_config_error_is_one_message(tmp_path):
    output = snakemake(tmp_path, small_config(tmp_path, "a/b", shot=[1]), status=1).output
    assert "unknown key 'shot'. Did you mean 'shots'?" in output
    assert "Traceback" not in output


def test_a_prompt_over_the_context_is_refused_before_any_scoring(tmp_path):
    config = small_config(tmp_path, save_tiny_model(tmp_path / "short", context=100), shots=[1, 6])
    with pytest.raises(PriorscopeError, match=r"(?s)In dataset reviews, label_space original.*reads at most 100"):
        build(tmp_path, config)
    assert not list(tmp_path.glob("cache/**/*.parquet"))


@pytest.mark.parametrize(
    ("preset", "targets"),
    [
        (
            "calibration-paper",
            "main/figures/by_size.pdf large/figures/by_model.png "
            "shortcut/figures/shortcut.pdf lambdas/tables/published.tex",
        ),
        (
            "annotators-paper",
            "main/figures/cot_by_aggregate_annotators.pdf main/demux.csv quantization/tables/quantization.md",
        ),
    ],
)
def test_a_paper_preset_plans_without_a_network(tmp_path, preset, targets, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    run = snakemake(tmp_path, (ROOT / f"presets/{preset}.yaml").read_text(), "--dry-run")
    assert all(f"results/{target}" in run.output for target in targets.split())
    assert not (tmp_path / "cache").exists()


def test_gpu_jobs_share_the_cores(tmp_path, monkeypatch):
    config = small_config(tmp_path, "a/b")
    config["models"]["tiny"]["device"] = "auto"
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1")
    run = snakemake(tmp_path, config, "--dry-run", "--cores", "8", "--profile", ROOT / "profiles/workstation")
    job = run.output.partition("rule score_tiny:")[2].partition("\n\n")[0]
    assert "threads: 4" in job


def test_demux_asks_for_its_own_experiments_resources(tmp_path):
    study = {"study": "annotators", "models": "gpt2", "datasets": "example_feelings"}
    own = {"resources": {"mem_mb": 1234, "threads": 1}}
    config = {"experiments": {"usual": study | {"demux": True}, "my own": study | {"demux": own}}}
    targets = ["results/usual/demux.csv", f"results/{file_name('my own')}/demux.csv"]
    jobs = snakemake(tmp_path, config, *targets, "--dry-run").output
    asked = dict(re.findall(r"rule demux_(\w+):\n(?:.+\n)*? +resources: .*mem_mb=(\d+)", jobs))
    assert asked == {"usual": "16000", "my_own": "1234"}


def test_as_a_module_with_keys_and_a_default_target_of_ones_own_and_with_snakemakes_report(tmp_path, tiny_model):
    ours, options = small_config(tmp_path, tiny_model), {"snakefile": ROOT / "examples/module/Snakefile"}
    ours["experiments"] = {"calibration": ours["experiments"]["main"]}
    config = {"rank_by": "accuracy", "priorscope": ours | {"figures": SKETCHES}}
    (tmp_path / "config.yaml").write_text("{}")
    built = build(tmp_path, config, "results/calibration/figures/methods.png", "priors_fetch", **options)
    assert built.jobs["priors_fetch_model"] == 1
    snakemake(tmp_path, config, "results/calibration/figures/methods.png", "--report", tmp_path / "own.html", **options)
    assert "Macro-F1 of each method" in (tmp_path / "own.html").read_text()
    assert priorscope(tmp_path, "run", "--snakefile", options["snakefile"]).startswith("Finished 2 of 2 steps")
    assert (tmp_path / "best.txt").read_text().strip() in ours["experiments"]["calibration"]["methods"]


def test_plain_snakemake_reads_the_folders_config_as_it_is_spelt(tmp_path):
    write_rows(tmp_path / "d.csv", reviews(20, labels=("no", "00")))
    config = "datasets: {d: {train: d.csv, labels: {no: a, 00: b}}}\n"
    (tmp_path / "config.yaml").write_text(
        config + "experiments: {e: {study: calibration, methods: tfidf, datasets: d}}"
    )
    snakemake(tmp_path, None, "results/datasets/d.parquet")
    assert read_footer(tmp_path / "results/datasets/d.parquet", DatasetRecord).labels == {"no": ["a"], "00": ["b"]}


def test_no_rerun_or_clean_up_touches_a_download_or_a_hub_models_pin(tmp_path, monkeypatch):
    config, fetched = small_config(tmp_path, "a/b"), []
    targets = ["results/models/tiny.json", "results/datasets/reviews.parquet"]

    def answer(request, body):
        fetched.append(request.path)
        return 200, (tmp_path / "train.csv").read_bytes(), {}

    monkeypatch.setattr(pinning, "_hub_commit", Mock(side_effect=["first", "moved"]))
    with serving(answer) as url:
        config["datasets"]["reviews"]["train"] = f"{url}/train.csv"
        assert build(tmp_path, config, *targets).jobs == {"download": 1, "dataset": 1, "pin_model": 1}
        assert not build(tmp_path, config, *targets).jobs
        assert build(tmp_path, config, *targets, force=True).jobs == {"dataset": 1, "pin_model": 1}
    snakemake(tmp_path, config, "--delete-all-output")
    assert [(tmp_path / target).exists() for target in targets] == [True, False]
    assert (len(fetched), len(list(tmp_path.glob("cache/downloads/*/train.csv")))) == (1, 1)
    assert Pin.read(tmp_path / targets[0]).weights.commit == "first"
    config["models"]["tiny"]["revision"] = "later"
    build(tmp_path, config, targets[0])
    assert Pin.read(tmp_path / targets[0]).weights.commit == "moved"


def test_a_target_that_an_option_swallows_is_explained(tmp_path):
    output = priorscope(tmp_path, "run", "--set-scatter", "score=2", "results/report.html", status=1)
    assert output.splitlines()[1:] == ["Targets go before the options, which may swallow them."]
