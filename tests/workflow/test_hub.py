"""Whole runs with the dataset key `hub`: on a folder, and on ids of a mock Hub."""

import os
import shutil
import sys

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import yaml
from support.building import build
from support.commands import priorscope
from support.hub import ID, mock_hub, rows, write_folder
from support.workflow import SKETCHES, reviews, run_priorscope, small_config, write_rows

METRICS = "results/main/metrics.csv"
FIRST, SECOND = "1" * 40, "2" * 40


def write_config(folder, config):
    folder.mkdir(exist_ok=True)
    (folder / "config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    return config


def test_a_folder_runs_travels_and_reruns_only_when_edited(tmp_path, tiny_model, monkeypatch):
    mine, theirs = tmp_path / "mine", tmp_path / "theirs"
    data = write_folder(mine / "data")
    config = small_config(mine, tiny_model, datasets=["films", "contest"], seeds=[0]) | {"figures": SKETCHES}
    config["datasets"] |= {name: {"hub": {"id": "data", "subset": name}} for name in ("films", "contest")}
    config["experiments"]["other"] = config["experiments"]["main"] | {"datasets": ["reviews"]}
    write_config(mine, config)
    targets = METRICS, "results/other/metrics.csv"
    assert "?" in priorscope(mine, "status")
    assert build(mine, config, *targets).jobs["download"] == 2
    assert set(pd.read_csv(mine / METRICS)["dataset"]) == {"films", "contest"}

    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "datasets", None)
        shutil.copytree(mine, theirs, ignore=shutil.ignore_patterns("results", ".snakemake"), copy_function=shutil.copy)
        assert build(theirs, config, METRICS).counts()[0] == 0
        assert (theirs / METRICS).read_text() == (mine / METRICS).read_text()
        assert "so 'validation' is evaluated" in priorscope(theirs, "check")
        assert "done" in priorscope(theirs, "status")
        write_rows(theirs / "new.csv", [row[:1] for row in reviews(6, start=900)])
        flags = "--experiment", "main", "--dataset", "films", "--out", "out.csv"
        priorscope(theirs, "predict", "new.csv", *flags)
        assert set(pd.read_csv(theirs / "out.csv")["label"]) <= {"good", "bad"}

    os.utime(data / "films/test.parquet")
    assert not build(mine, config, *targets).jobs
    before = (mine / targets[1]).stat().st_mtime_ns
    pq.write_table(pa.Table.from_pylist(rows(9, 100)), data / "films/test.parquet")
    assert "waiting" in priorscope(mine, "status")
    assert build(mine, config, *targets).counts()[0] == 1
    assert (mine / targets[1]).stat().st_mtime_ns == before
    assert not build(mine, config, *targets).jobs


def project(folder, **hubs):
    experiment = {"study": "calibration", "datasets": list(hubs), "methods": ["tfidf"], "shots": [2], "seeds": [0]}
    entries = {name: {"hub": hub} for name, hub in hubs.items()}
    return write_config(folder, {"datasets": entries, "experiments": {"main": experiment}, "figures": SKETCHES})


def test_an_id_stays_at_the_commit_of_its_first_download(tmp_path):
    later = {subset: {"train": rows(30, 500), "test": rows(12, 600)} for subset in ("films", "contest")}
    commits = {FIRST: write_folder(tmp_path / "first"), SECOND: write_folder(tmp_path / "second", **later)}
    folder, refs = tmp_path / "project", {"main": FIRST, "v2": SECOND}
    films, contest = ({"id": ID, "subset": subset} for subset in ("films", "contest"))

    with mock_hub(tmp_path / "home", commits, refs) as requests:
        project(folder, films=films)
        assert f"pinned to commit {FIRST}" in run_priorscope(folder, "check")
        refs["main"] = SECOND
        config = project(folder, films=films, contest=contest, new=films | {"id": "reviews", "revision": "v2"})
        run_priorscope(folder, "run", *(f"results/datasets/{name}.parquet" for name in config["datasets"]))
        sizes = {name: len(pd.read_parquet(folder / f"results/datasets/{name}.parquet")) for name in config["datasets"]}
        assert sizes == {"films": 24 + 8, "contest": 20 + 10, "new": 30 + 12}
        requests.clear()
        shutil.rmtree(folder / "results")
        run_priorscope(folder, "run", "results/datasets/films.parquet", "--forceall")
        assert not requests
    build(folder, config)
    report = (folder / "results/report.html").read_text()
    assert f"{ID}@{FIRST} (contest)" in report
    assert f"reviews@{SECOND} (films)" in report


def test_what_the_hub_lacks_is_one_error_each(tmp_path):
    scripted = write_folder(tmp_path / "scripted")
    (scripted / "reviews.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')\n")
    commits, folder = {FIRST: write_folder(tmp_path / "first"), SECOND: scripted}, tmp_path / "project"
    errors = {
        "lab/other is no folder": "lab/other",
        "lab/reviews has no revision 'v9'.": {"id": ID, "revision": "v9"},
        "lab/reviews has no subset 'film'. Did you mean 'films'?": {"id": ID, "subset": "film"},
        "scripts are no longer supported": {"id": ID, "subset": "films", "revision": SECOND},
    }
    with mock_hub(tmp_path / "home", commits, {"main": FIRST}):
        for message, hub in errors.items():
            project(folder, mine=hub)
            output = run_priorscope(folder, "check", status=1)
            assert message in output.splitlines()[-1]
            assert "Traceback" not in output
    assert not (tmp_path / "ran").exists()
