"""No result outlives a change, whichever job fails on the way and whatever is left of Snakemake's records."""

import copy
import shutil
from pathlib import Path

import pytest
import yaml
from priorscope.cli.main import main
from priorscope.common.errors import PriorscopeError
from priorscope.config.plan import load_plan
from priorscope.studies.annotators import demux
from priorscope.workflow import currency, origin
from priorscope.workflow.currency import Currency
from priorscope.workflow.origin import code_digests
from support import scripted
from support.building import build
from support.workflow import SKETCHES, reviews, small_config, write_rows

CALIBRATION = ["dataset", "sample", "prompts", "score_tiny", "gather_scores", "predictions", "calibration_metrics"]
CALIBRATION += ["texts", "comparisons", "estimates", "doubtful", "figure", "tables_main"]
ANNOTATORS = ["annotators_metrics", "correlations", "annotator_questions", "demux_raters"]
TARGETS = {
    "main": ["results/main/figures/methods.png", "results/main/tables/summary.csv"],
    "raters": ["results/raters/tables/summary.csv"],
}
METRICS = Path("results/main/metrics.csv")


def write_data(folder, count):
    write_rows(folder / "train.csv", reviews(count))
    write_rows(folder / "test.csv", reviews(count // 3, start=100))
    rows = [(text, label, "pos" if "film" in text else label) for text, label in reviews(count)[1:]]
    write_rows(folder / "ratings.csv", [("text", "ann", "bob"), *rows])


def install_models(monkeypatch):
    scripted.install(monkeypatch, tiny=scripted.knows_but_cannot_say, encoder=scripted.encodes_good)
    monkeypatch.setattr(demux, "evaluate", lambda _, dataset, *__: ([{"rows": len(dataset.frame)}], []))


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """The config, a run on some data, and an undisturbed run on other data."""
    before, after = tmp_path_factory.mktemp("before"), tmp_path_factory.mktemp("after")
    config = small_config(before, "scripted/tiny", methods=["original", "embedding"], encoder="encoder", seeds=[0])
    config["models"]["encoder"] = {"source": "scripted/encoder"}
    config["datasets"]["ratings"] = {"train": "ratings.csv", "annotator_columns": ["ann", "bob"]}
    raters = {"study": "annotators", "models": "tiny", "datasets": "ratings", "decoding": "score", "shots": 2}
    config["experiments"]["raters"] = raters | {"seeds": [0], "demux": {"encoder": "./bert"}}
    config["figures"] = SKETCHES
    with pytest.MonkeyPatch.context() as patch:
        install_models(patch)
        for folder, count in ((before, 24), (after, 30)):
            write_data(folder, count)
            (folder / "bert").mkdir()
            (folder / "bert/config.json").write_text("{}")
            (folder / "config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
            build(folder, config, *TARGETS["main"], *TARGETS["raters"])
    return config, before, after


@pytest.fixture
def config(runs, tmp_path, monkeypatch):
    """In a copy of the first run."""
    shutil.copytree(runs[1], tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    install_models(monkeypatch)
    return copy.deepcopy(runs[0])


def results(folder, experiment):
    paths = [path for path in (folder / "results" / experiment).rglob("*") if path.suffix in (".csv", ".png")]
    return {path.relative_to(folder): path.read_bytes() for path in paths}


@pytest.mark.parametrize(("experiment", "rules"), [("main", CALIBRATION), ("raters", ANNOTATORS)])
def test_after_a_change_each_job_fails_once_and_runs_again(experiment, rules, config, runs, tmp_path):
    write_data(tmp_path, 30)
    yet_to_fail = set(rules)
    while yet_to_fail:
        with pytest.raises(RuntimeError, match="made to fail") as failure:
            build(tmp_path, config, *TARGETS[experiment], failing=yet_to_fail)
        rule = str(failure.value).split()[0]
        yet_to_fail.remove(rule)
    assert rule in build(tmp_path, config, *TARGETS[experiment]).jobs
    assert results(tmp_path, experiment) == results(runs[2], experiment) != results(runs[1], experiment)


@pytest.mark.slow
@pytest.mark.parametrize("rule", CALIBRATION + ANNOTATORS)
def test_a_job_that_failed_once_runs_again(rule, config, runs, tmp_path):
    """With no other failure, whose rerun might make up for this one's."""
    experiment = "main" if rule in CALIBRATION else "raters"
    write_data(tmp_path, 30)
    with pytest.raises(RuntimeError, match="made to fail"):
        build(tmp_path, config, *TARGETS[experiment], failing=[rule])
    assert rule in build(tmp_path, config, *TARGETS[experiment]).jobs
    assert results(tmp_path, experiment) == results(runs[2], experiment) != results(runs[1], experiment)


def test_a_pin_or_a_report_that_failed_once_is_made_again(config, tmp_path, monkeypatch):
    config["experiments"] = {"main": config["experiments"]["main"] | {"methods": ["original"]}}
    build(tmp_path, config)
    scripted.install(monkeypatch, other=scripted.knows_but_cannot_say)
    config["models"]["tiny"]["source"] = "scripted/other"
    for rule in ("pin_model", "report"):
        with pytest.raises(RuntimeError, match="made to fail"):
            build(tmp_path, config, failing=[rule])
    assert "report" in build(tmp_path, config).jobs
    assert "scripted/tiny" not in Path("results/report.html").read_text()


def test_a_failure_is_remembered_without_snakemakes_records(config, runs, tmp_path):
    write_data(tmp_path, 30)
    with pytest.raises(RuntimeError):
        build(tmp_path, config, *TARGETS["main"], failing=["prompts"])
    shutil.rmtree(".snakemake")
    assert main(["summary"]) == 1
    build(tmp_path, config, *TARGETS["main"])
    assert results(tmp_path, "main") == results(runs[2], "main")


def test_results_without_an_origin_are_remade_from_the_store(config, runs, tmp_path):
    """As those of an earlier release are, which may be stale."""
    shutil.rmtree("results/settings")
    METRICS.write_text("stale")
    assert build(tmp_path, config, *TARGETS["main"]).counts()[0] == 0
    assert results(tmp_path, "main") == results(runs[1], "main")


def test_a_data_file_that_is_gone_stops_the_run_although_its_table_is_there(config, tmp_path):
    config["datasets"]["reviews"]["train"] = "misspelt.csv"
    with pytest.raises(SystemExit, match=r"there is no file misspelt\.csv"):
        build(tmp_path, config, METRICS)


def test_a_copy_of_the_project_with_new_times_is_current(config, tmp_path):
    for name in ("train.csv", "results/datasets/reviews.parquet", "results/main/samples.parquet"):
        Path(name).touch()
    assert not build(tmp_path, config, *TARGETS["main"]).jobs
    assert main(["summary"]) == 0


def test_a_key_that_only_the_comparisons_read_outdates_the_summary_too(config, tmp_path):
    config["experiments"]["main"]["baselines"] = ["embedding"]
    assert not Currency(load_plan(config)).is_finished("main")
    assert build(tmp_path, config, "results/main/comparisons.csv").jobs == {"comparisons": 1}
    assert Currency(load_plan(config)).is_finished("main")


def test_the_order_of_labels_counts(config):
    config["datasets"]["reviews"]["labels"] = {"pos": "good", "neg": "bad"}
    assert not Currency(load_plan(config)).is_current(METRICS)


def test_edited_code_outdates_the_results_that_were_made_with_it(config, monkeypatch):
    assert Currency(load_plan(config)).is_current(METRICS)
    monkeypatch.setattr(currency, "code_digests", lambda: code_digests() | {"priorscope.data": "edited"})
    assert not Currency(load_plan(config)).is_current(METRICS)


def test_a_module_beside_the_scripts_counts_as_code(tmp_path, monkeypatch):
    monkeypatch.setattr(origin, "WORKFLOW", tmp_path)
    (tmp_path / "workflow_scripts").mkdir()
    digests = set()
    for text in ("N = 1", "N = 22"):
        (tmp_path / "workflow_scripts/helpers.py").write_text(text)
        digests.add(code_digests()["helpers"])
    assert len(digests) == 2


def test_a_damaged_result_is_one_error_that_names_it_and_deleting_it_is_enough(config, tmp_path, capsys):
    before, samples = METRICS.read_bytes(), Path("results/main/samples.parquet")
    samples.write_bytes(samples.read_bytes()[:30] + bytes(300) + samples.read_bytes()[330:])
    with pytest.raises(PriorscopeError, match=f"{samples} is damaged. Delete it"):
        build(tmp_path, config, METRICS)
    samples.unlink()
    build(tmp_path, config, *TARGETS["main"])
    assert METRICS.read_bytes() == before

    METRICS.with_suffix(".parquet").write_bytes(b"PAR1")
    assert main(["summary"]) == 1
    assert "results/main/metrics.parquet is damaged" in capsys.readouterr().err
