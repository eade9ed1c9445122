"""`priorscope run` when things go wrong. The model is a mock server, which a test can keep waiting."""

import copy
import shutil
import signal
import threading

import pytest
import yaml
from priorscope.backends.store.replies import Store
from priorscope.cli.main import main
from priorscope.common.process import STOPPED
from support.building import build
from support.commands import priorscope, snakemake
from support.hosted import well_behaved
from support.server import serving
from support.workflow import BEFORE_SCORING, SKETCHES, reviews, small_config, start_priorscope, write_rows

METRICS = "results/main/metrics.csv"


def write_config(folder, url, **experiment):
    config = small_config(folder, "mock", **experiment)
    config["models"]["tiny"]["api"] = {"base_url": url, "concurrency": 4}
    config["figures"] = SKETCHES
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    return config


def snapshot(folder):
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    with serving(well_behaved) as url:
        config = write_config(folder, url)
        build(folder, config)
    return folder, config


@pytest.fixture
def done(finished, tmp_path, monkeypatch):
    """A copy of a finished run. Its server is gone, so every reply must come from the store."""
    monkeypatch.chdir(shutil.copytree(finished[0], tmp_path / "copy"))
    return tmp_path / "copy"


def test_a_second_run_does_nothing_and_a_figure_rebuilds_alone(finished, done):
    config = finished[1]
    assert not build(done, config).jobs
    (done / "results/main/figures/methods.png").unlink()
    assert build(done, config, "results/main/figures/methods.png").jobs == {"figure": 1}
    assert not build(done, config).jobs  # the picture is as it was, so the report is current
    assert set(snakemake(done, config | {"figures": {"dpi": 50}}, "--dry-run").jobs) == {"figure", "report", "all"}


def test_a_live_run_keeps_its_folder_and_a_signal_to_it_alone_stores_what_was_paid_for(tmp_path):
    asked, all_asked, may_answer = [], threading.Event(), threading.Event()

    def slow(request, body):
        asked.append(body)
        if len(asked) == 4:
            all_asked.set()
        may_answer.wait(200)
        return well_behaved(request, body)

    with serving(slow) as url:
        config = write_config(tmp_path, url)
        build(tmp_path, config, *BEFORE_SCORING)
        config["experiments"]["main"]["shots"] = [2]
        (tmp_path / "other.yaml").write_text(yaml.safe_dump(config))
        with start_priorscope(tmp_path, "run", METRICS) as live:
            try:
                assert all_asked.wait(200)
                before = snapshot(tmp_path / "results/settings")
                assert priorscope(tmp_path, "run", status=1).startswith(f"Error: Another run (process {live.pid} ")
                assert "Another run" in snakemake(tmp_path, (tmp_path / "config.yaml").read_text(), status=1).output
                assert "still to compute" in priorscope(tmp_path, "check", "--configfile", "other.yaml")
                assert snapshot(tmp_path / "results/settings") == before
            finally:
                live.send_signal(signal.SIGTERM)
                threading.Timer(2, may_answer.set).start()
            output = live.communicate()[0]
    said = [line for line in output.splitlines() if " steps | " not in line]  # a slow machine shows its progress
    assert (live.returncode, said) == (130, [STOPPED])
    assert Store.all_in(tmp_path / "cache")[0].count() == len(asked) == 4


def test_commands_that_only_read_write_nothing(done, capsys):
    config = yaml.safe_load((done / "config.yaml").read_text())
    config["datasets"]["reviews"]["replace"] = [["film", "movie"]]
    (done / "config.yaml").write_text(yaml.safe_dump(config))
    before = snapshot(done / "results") | snapshot(done / "cache")
    assert main(["summary"]) == 1
    assert "older than config.yaml" in capsys.readouterr().err
    assert "rule dataset:" in priorscope(done, "run", "--dry-run")
    assert main(["check"]) == 0
    assert snapshot(done / "results") | snapshot(done / "cache") == before


def test_a_method_may_import_its_sibling_and_its_failure_shows_the_cause_and_the_log(done):
    (done / "mine.py").write_text("from helper import scale\n\ndef mine(evidence):\n    return scale(evidence.test)\n")
    (done / "helper.py").write_text("def scale(scores):\n    return scores\n")
    config = yaml.safe_load((done / "config.yaml").read_text())
    config["methods"] = {"mine": {"function": "mine.py:mine"}}
    config["experiments"]["main"]["methods"].append("mine")
    (done / "config.yaml").write_text(yaml.safe_dump(config))
    target, log = "results/main/predictions/tiny.parquet", "results/logs/main/predictions/tiny.log"
    assert priorscope(done, "run", target, job_processes=True) == "Finished 1 of 1 steps.\n"
    (done / "helper.py").write_text("def scale(scores):\n    return 1 / 0\n")
    cause, where = priorscope(done, "run", target, status=1, job_processes=True).splitlines()
    assert cause.endswith("mine.py, line 4: ZeroDivisionError: division by zero")
    assert where == f"(the log is {log})"
    assert 'helper.py", line 2' in (done / log).read_text()


def test_a_wrong_target_is_one_line(done):
    output = priorscope(done, "run", "results/main/figures/metods.png", status=1)
    assert output == "Error: This experiment has no figure 'metods'. Did you mean 'methods'?\n"


def test_a_dataset_may_be_made_by_an_upstream_rule(tmp_path):
    config, target = small_config(tmp_path, "a/b"), "results/datasets/reviews.parquet"
    (tmp_path / "train.csv").rename(tmp_path / "raw.csv")
    snakefile = tmp_path / "Snakefile"
    snakefile.write_text(
        "import priorscope\n"
        "module priors:\n    snakefile: priorscope.snakefile()\n    config: config\n"
        "use rule * from priors\n"
        "rule clean:\n    input: 'raw.csv'\n    output: 'train.csv'\n    shell: 'cp {input} {output}'\n"
    )
    assert build(tmp_path, config, target, snakefile=snakefile).jobs == {"dataset": 1}
    assert not build(tmp_path, config, target, snakefile=snakefile).jobs
    write_rows(tmp_path / "raw.csv", reviews(30))
    assert build(tmp_path, config, target, snakefile=snakefile).jobs == {"dataset": 1}


def test_touch_after_a_change_leaves_no_old_result_standing(finished, done):
    config = copy.deepcopy(finished[1])
    config["experiments"]["main"]["lambdas"] = [0.25]
    snakemake(done, config, METRICS, "--touch")
    assert main(["summary"]) == 1
    assert "predictions" in build(done, config, METRICS).jobs
