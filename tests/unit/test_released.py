"""What was released keeps working: the commands and the API on the stores and results in tests/released."""

import html
import json
import re
import runpy
import shlex
from pathlib import Path

import priorscope
import pytest
import yaml
from priorscope.cli.main import main
from priorscope.common.files import sha256_of
from priorscope.common.tables import read_footer
from priorscope.data.record import DatasetRecord
from priorscope.studies import records
from support.released import (
    FIRST,
    SECOND,
    assert_same_json,
    assert_same_table,
    copy_project,
    is_corrected,
    read_table,
    stored_files,
)

FOOTERS = {
    "datasets/*": DatasetRecord,
    "*/samples": records.SamplesFooter,
    "*/prompts": records.PromptsFooter,
    "*/scores/*": records.ScoresFooter,
    "*/predictions/*": records.PredictionsFooter,
    "*/metrics": records.MetricsFooter,
}
FIRST_COMMANDS = {
    "best.csv": "--experiment main",
    "stated.parquet": "--experiment main --method in_context --lambda 1 --seed 1 --shots 4 --label-space numbers",
    "own.csv": "--experiment main --method softened --shots 4",
    "unlisted.csv": "--experiment sets --method domain_test --template question --demonstration-set leaning",
}
COMMANDS = yaml.safe_load((SECOND / "commands.yaml").read_text())
API = json.loads((SECOND / "api.json").read_text())
USE_API = runpy.run_path(SECOND / "use_api.py")


@pytest.fixture
def enter(tmp_path, monkeypatch):
    """Work in a copy of a released project. In the end, its store must hold nothing new."""
    entered = []

    def enter(release, without=()):
        monkeypatch.chdir(copy_project(release, tmp_path, without))
        entered.append(release)

    yield enter
    assert stored_files(tmp_path) == stored_files(*entered)


@pytest.mark.parametrize("pattern", FOOTERS)
@pytest.mark.parametrize("release", [FIRST, SECOND], ids=["c12211b", "de6efb1"])
def test_footers_open(release, pattern):
    paths = list((release / "results").glob(f"{pattern}.parquet"))
    assert paths
    for path in paths:
        footer = read_footer(path, FOOTERS[pattern])
        datasets = [footer] if isinstance(footer, DatasetRecord) else footer.datasets.values()
        assert all(len(dataset.labels) >= 2 for dataset in datasets)


@pytest.mark.parametrize(("release", "finding"), [(FIRST, "The best method for tiny"), (SECOND, "0.802")])
def test_summary_needs_no_new_run(enter, capsys, caplog, release, finding):
    enter(release)
    assert main(["summary", "--details"]) == 0
    assert finding in capsys.readouterr().out
    assert release == SECOND or "another version of priorscope" in caplog.text


@pytest.mark.parametrize(("file", "old", "new"), [("config.yaml", "Say", "Pick"), ("reviews.csv", "dull", "drab")])
def test_results_are_refused_once_the_config_or_the_data_differs(enter, capsys, file, old, new):
    enter(FIRST)
    Path(file).write_text(Path(file).read_text().replace(old, new))
    assert main(["summary"]) == 1
    assert "older than config.yaml or its data" in capsys.readouterr().err


@pytest.mark.parametrize("name", FIRST_COMMANDS)
def test_predict_as_first_released(enter, name):
    enter(FIRST)
    assert main(["predict", "new.csv", *FIRST_COMMANDS[name].split(), "--out", name]) == 0
    assert_same_table(FIRST / "predicted" / name, Path(name))


def texts_on(page):
    """The new rows that a page lists for checking, in its order."""
    return re.findall(r"\w+ 1\d\d was \w+", html.unescape(page.read_text()))


def assert_same_files(name):
    out = Path("predicted", name)
    assert_same_table(SECOND / out, out)
    shares, record, page = (out.with_suffix(suffix) for suffix in (".shares.csv", ".json", ".html"))
    if not (SECOND / record).exists():
        return
    assert_same_table(SECOND / shares, shares)
    released, today = (json.loads(path.read_text()) for path in (SECOND / record, record))
    assert today["output"]["sha256"] == sha256_of(out)
    assert len(today["warnings"]) >= len(released["warnings"]) or is_corrected(SECOND / record, "warnings")
    del released["priorscope"], released["command"], released["warnings"], released["output"]["sha256"]
    assert_same_json(released, today, SECOND / record)
    assert texts_on(SECOND / page)
    rows = read_table(out)
    reviewed = set(rows.loc[rows["labelled_by"] != "model", "text"])
    to_check = [text for text in texts_on(SECOND / page) if text not in reviewed]
    assert texts_on(page) == to_check or is_corrected(SECOND / out, "review_rank")
    assert all(f"{row['share']:.1%}" in page.read_text() for row in today["shares"])


@pytest.mark.parametrize("name", COMMANDS["after_a_run"])
def test_predict_after_a_run(enter, name):
    enter(SECOND)
    assert main(["predict", *COMMANDS["after_a_run"][name].split(), "--out", f"predicted/{name}"]) == 0
    assert_same_files(name)


@pytest.mark.parametrize("name", COMMANDS["without_a_run"])
def test_predict_without_a_run(enter, name):
    enter(SECOND, without=["results"])
    assert main(["predict", *COMMANDS["without_a_run"][name].split(), "--out", f"predicted/{name}"]) == 0
    assert_same_files(name)


@pytest.mark.parametrize("name", ["flags.xlsx", "ratings-flags.parquet"])
def test_the_command_in_a_released_record_repeats_its_labels(enter, name):
    enter(SECOND)
    out = Path("predicted", name)
    assert main(shlex.split(json.loads((SECOND / out).with_suffix(".json").read_text())["command"])[1:]) == 0
    assert_same_table(SECOND / out, out)


@pytest.mark.parametrize("command", API["flags"])
def test_flags(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    assert set(API["flags"][command]) <= set(re.findall(r"--[\w-]+", capsys.readouterr().out))


def test_the_api_as_first_released(enter):
    enter(FIRST)
    today = runpy.run_path("use_api.py")["values"]
    assert_same_json(json.loads((FIRST / "api.json").read_text()), today, FIRST / "api.json")


@pytest.mark.parametrize("name", API["classifiers"])
def test_classifiers(enter, name):
    enter(SECOND, without=["results"])
    today = USE_API["classifier"](name)
    assert_same_json(API["classifiers"][name], today, SECOND / "api.json", f"classifiers.{name}")


@pytest.mark.parametrize("name", ["shares", "stand_in", "calibrate"])
def test_functions(name):
    assert_same_json(API[name], USE_API[name](), SECOND / "api.json", name)


def test_public_names():
    assert set(API["names"]) <= set(priorscope.__all__)


@pytest.mark.parametrize("name", API["signatures"])
def test_a_signature_only_gains_optional_parameters(name):
    released, today = API["signatures"][name], USE_API["signature"](name)
    positional = [parameter for parameter in released if parameter[1] != "KEYWORD_ONLY"]
    assert today[: len(positional)] == positional
    assert [parameter for parameter in released if parameter not in today] == []
    added = [parameter for parameter in today if parameter not in released]
    assert [name for name, kind, default in added if default is None and not kind.startswith("VAR_")] == []
