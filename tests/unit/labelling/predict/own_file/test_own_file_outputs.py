"""The files that `predict` writes: the page, the record, and what is replaced or left behind."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from priorscope.common import files
from support.browser import chromium
from support.own_file import configure, new_file, record, reviews


def test_a_page_that_lists_some_differences_names_the_file_with_all(command):
    rows = reviews(400, noise=0.5).assign(region=np.arange(400) % 10)
    configure(rows[:300], shots=0)
    new_file(rows)
    command("predict new.csv --by region --method majority")
    count = len(pd.read_csv("new-labelled.differences.csv"))
    assert f"15 of the {count} rows, and <code>new-labelled.differences.csv" in Path("new-labelled.html").read_text()


BROKEN_NAMES = """return [...document.querySelectorAll("th, td.words")].filter(cell => {
    const range = document.createRange();
    range.selectNodeContents(cell);
    return /^[A-Za-z]+$/.test(cell.textContent) && range.getClientRects().length > 1;
}).map(cell => cell.textContent)"""


@pytest.mark.slow
def test_on_a_phone_no_class_name_breaks_and_plausible_labels_need_no_hover(command):
    names = ["Macroeconomics", "Telecommunications", "Transportation", "Environment", "Immigration", "Agriculture"]
    rows = reviews(120).assign(label=np.random.default_rng(0).choice(names, 120))
    configure(rows[:90], shots=0)
    new_file(rows)
    command("predict new.csv --method majority --by region")
    plausible = pd.read_csv("new-labelled.csv").set_index("review_rank")["plausible"][1]
    with chromium() as page:
        phone = {"width": 360, "height": 740, "deviceScaleFactor": 1, "mobile": False}
        page.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
        page.get(Path("new-labelled.html").resolve().as_uri())
        assert page.execute_script("return document.documentElement.scrollWidth") <= phone["width"]
        assert page.execute_script(BROKEN_NAMES) == []
        page.find_element("css selector", "#review summary").click()
        assert plausible in page.find_element("id", "review").text


def test_classes_that_are_too_rare_or_never_right_are_named_first(command):
    rows = reviews(90, noise=0)
    rows.loc[:6, ["text", "label"]] = [[f"{number * 7919} poor", "rare"] for number in range(7)]
    configure(rows, methods=["hidden"], shots=6)
    new_file(reviews(20, 1))
    printed = command("predict new.csv --method majority")
    few, missed = record()["warnings"][:2]
    assert "1 class has under 10 labelled rows, too few to learn or test well: 'rare' (7)." in few
    assert "examples took 2 of those rows" in few
    assert "no row of 2 classes right (F1 0)" in missed
    for text in (printed, Path("new-labelled.html").read_text()):
        assert text.index("under 10 labelled rows") < text.index("(F1 0)") < text.index("Expect macro-F1")
    new_file(pd.concat([rows, reviews(20, 1)]))
    command("predict new.csv --method majority")
    assert pd.read_csv("new-labelled.shares.csv", index_col="label")["low"]["rare"] >= 7 / 110 - 1e-6  # coded already


def test_the_record_has_no_text_and_no_path_of_this_machine(command, tmp_path, monkeypatch):
    rows = reviews(30).replace({"label": {"pos": "/r/news"}})
    new_file(reviews(5, 1))
    config = configure(rows, {"train": str(tmp_path / "d.csv"), "labels": ["neg", "/r/news"]})
    (project := tmp_path / "project").mkdir()
    (project / "mine.py").write_text("def same(evidence):\n    return evidence.test\n")
    config["methods"] = {"mine": {"function": f"{project}/mine.py:same"}}
    config["experiments"]["e"]["methods"].append("mine")
    (project / "config.yaml").write_text(yaml.safe_dump(config))
    monkeypatch.chdir(project)
    command(f"predict {tmp_path}/new.csv --out {project}/new-labelled.csv --configfile {project}/config.yaml")
    saved, page = (Path(f"new-labelled.{suffix}").read_text() for suffix in ("json", "html"))
    assert [sum(text in file for text in rows["text"]) for file in (saved, page)] == [0, 2]
    assert str(tmp_path) not in saved
    assert "[labelled text 2]" in record()["prompt"]
    assert record()["command"].startswith("priorscope predict new.csv --out=new-labelled.csv --configfile=config.yaml")
    assert "/r/news" in record()["config"]["datasets"]["d"]["labels"]


def test_only_an_unchanged_file_of_ours_is_replaced(command):
    configure(reviews(20))
    new_file(reviews(5, 1))
    Path("x.csv").write_text("unrelated")

    def kept(flags):
        before = set(Path().glob("*edited*"))
        command(f"predict new.csv {flags}")
        return [path.read_text() for path in set(Path().glob("*edited*")) - before]

    assert kept("--out x.csv") == ["unrelated"]
    assert kept("--out x.xlsx") == kept("--out x.csv --method majority") == kept("--out x.xlsx") == []
    Path("x.csv").write_text("corrected")
    assert kept("--out x.csv") == ["corrected"]
    Path("x.shares.csv").write_text(shares := Path("x.shares.csv").read_text() + "my sum,1")
    assert kept("--out x.csv") == [shares]
    Path("x.json").unlink()
    Path("x.csv").write_text("again")
    assert kept("--out x.csv") == ["again"]


def test_what_a_killed_command_left_is_removed(command, tmp_path, monkeypatch):
    configure(reviews(20))
    new_file(reviews(5, 1))
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    killed = """
import os, pathlib, signal
from priorscope.common.files import atomic, scratch_folder
with scratch_folder() as folder, atomic(pathlib.Path("x.csv")) as partial:
    (folder / "texts").touch(), partial.touch(), os.kill(os.getpid(), signal.SIGKILL)
"""
    subprocess.run([sys.executable, "-c", killed], env=os.environ | {"TMPDIR": str(scratch)}, check=False)
    assert len(list(tmp_path.rglob(".*.tmp"))) == 2
    with files.scratch_folder() as in_use:
        command("predict new.csv")
        assert list(tmp_path.rglob(".*.tmp")) == [in_use]


def test_a_read_only_folder_is_named_before_any_scoring(command, monkeypatch):
    def refuse(**_):
        raise PermissionError(13, "Permission denied")

    configure(reviews(20))
    new_file(reviews(5, 1))
    monkeypatch.setattr(tempfile, "TemporaryFile", refuse)  # permissions do not hold for root
    assert command("predict new.csv", status=1).startswith("Error: Cannot write to")
    assert not Path("cache").exists()


def test_the_methods_paragraph_says_why_more_rows_were_tested_than_learnt_from(command):
    configure(reviews(40), shots=4)
    new_file(reviews(5, 1))
    for method, is_redrawn in (("tfidf", True), ("readout", False)):
        command(f"predict new.csv --method {method}")
        page = Path("new-labelled.html").read_text()
        assert "learnt from 36 of them, since 4 were" in page
        assert (record()["expected"]["rows"] > 36, "averaged over several draws" in page) == (is_redrawn, is_redrawn)
        assert ("(the 40, less those not learnt from" in page) != is_redrawn
