from priorscope.cli import arguments, summary
from priorscope.cli.arguments import snakemake_arguments
from priorscope.cli.main import main, preset_path
from priorscope.workflow.project import read_plan
from support.workflow import ROOT


def test_a_config_is_merged_over_a_preset(tmp_path, monkeypatch):
    seen = []
    monkeypatch.setattr(summary, "run", lambda configs, without, details: seen.append(read_plan(configs, without)))
    (tmp_path / "mine.yaml").write_text("experiments: {all27: {seeds: [7]}}")
    assert main(["summary", "--configfile", str(tmp_path / "mine.yaml"), "--preset", "calibration-27"]) == 0
    assert seen[0].experiments["all27"].pick("seeds", "eval_size") == {"seeds": [7], "eval_size": 200}


def test_run_passes_snakemakes_options_through(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.yaml").write_text("mirror: a")
    given = snakemake_arguments(
        ["fetch", "--configfile", "mine.yaml", "-n", "--profile=slurm"], preset_path("calibration-small")
    )
    assert given[:4] == ["fetch", "-n", "--profile", str(ROOT / "profiles/slurm")]
    assert given[-3:] == ["--configfile", str(ROOT / "presets/calibration-small.yaml"), "mine.yaml"]


def test_the_slurm_profile_without_its_plug_in_is_one_message(monkeypatch, tmp_path, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(arguments, "find_spec", lambda name: None)
    assert main(["run", "--profile", "slurm"]) == 1
    assert capsys.readouterr().err.startswith("Error: This profile needs the extra `slurm`")
