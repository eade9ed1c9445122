"""`predict` for annotators and for label sets, on a scripted model."""

import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from priorscope.cli.main import main
from priorscope.labelling.predict import labeller
from support import annotators, scripted
from support.annotators import write_ratings
from support.steps import run_steps
from support.workflow import write_rows

LEVELS = np.arange(100)
PEOPLE = {"<b>ann": 0.3, "bob": 0.5, "cyd": 0.7}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scripted.install(monkeypatch, m=annotators.mute_reader)
    write_rows(tmp_path / "new.csv", [("text",), *((f"new one of heat {level}",) for level in LEVELS)])


def configure(dataset, **experiment):
    grid = {"study": "annotators", "models": "scripted/m", "datasets": "d", "folds": 3}
    config = {"datasets": {"d": {"train": "d.csv", **dataset}}, "experiments": {"e": grid | experiment}}
    Path("config.yaml").write_text(yaml.safe_dump(config))
    return config


def predict(*flags):
    assert main(["predict", "new.csv", *flags]) == 0
    return pd.read_csv("new-labelled.csv", keep_default_na=False), json.loads(Path("new-labelled.json").read_text())


def test_each_annotator_the_vote_and_the_shares_with_no_run(monkeypatch):
    write_ratings(Path("d.csv"), texts=200, annotators=PEOPLE)
    configure({"annotator": "who"})
    rows, record = predict()
    by = [f"label_by_{name}" for name in PEOPLE]
    assert list(rows) == [
        "text",
        "label",
        "probability_no",
        "probability_yes",
        *by,
        "plausible",
        "review_rank",
        "labelled_by",
    ]
    for column, strictness in zip([*by, "label"], [*PEOPLE.values(), 0.5], strict=True):
        assert np.mean((rows[column] == "yes") == (100 * strictness < LEVELS)) > 0.88
    np.testing.assert_allclose(rows["probability_yes"][[5, 95]], [0, 1], atol=0.1)
    np.testing.assert_allclose(
        [rows["probability_yes"][at - 3 : at + 4].mean() for at in (40, 60)], [1 / 3, 2 / 3], atol=0.12
    )
    assert abs(LEVELS[rows["review_rank"] <= 10] - 50).max() < 15
    shares = pd.read_csv("new-labelled.shares.csv", index_col="label")
    assert shares.at["yes", "low"] < 0.5 < shares.at["yes", "high"] < shares.at["yes", "low"] + 0.2
    assert record["expected"]["mean"]["low"] > 0.6 > record["expected"]["vote"]["people"]
    page = Path("new-labelled.html").read_text()
    assert ("&lt;b&gt;ann" in page, "<b>ann" in page) == (True, False)

    monkeypatch.setattr(labeller, "MOST_ROWS_WITH_STATES", 10)  # as for a long file
    assert main(shlex.split(record["command"])[1:]) == 0
    pd.testing.assert_frame_equal(pd.read_csv("new-labelled.csv"), rows)


@pytest.mark.parametrize("keys", [{"drop_labels": [""]}, {"until_last_label": True}])
def test_the_rows_to_label_are_no_cause_for_a_warning(keys):
    labelled = [(f"heat {level}", ["none", "warm", "warm; hot"][level // 34]) for level in LEVELS]
    write_rows(Path("new.csv"), [("text", "label"), labelled[0], *labelled, ("unread", ""), ("unseen", "")])
    configure({"train": "new.csv", "multilabel": True, **keys}, prompting=[], methods=["tfidf"])
    rows, record = predict()
    assert rows["labelled_by"].tolist()[-2:] == ["model", "model"]
    [left_out] = [warning for warning in record["warnings"] if "Left out" in warning]
    assert "repeat judgement" in left_out


def test_label_sets_with_no_annotator_and_reviewed_rows():
    sets = ["none", "warm", "warm; hot"]
    write_rows(Path("d.csv"), [("text", "label"), *((f"heat {level}", sets[level // 34]) for level in LEVELS)])
    write_rows(Path("checked.csv"), [("text", "label"), ("new one of heat 50", "hot")])
    dataset = {"multilabel": True, "labels": ["warm", "hot"], "reviewed": "checked.csv"}
    run_steps(configure(dataset, prompting=[], methods=["readout", "majority"]))
    rows, record = predict()
    assert (record["setting"]["method"], record["reviewed_rows"]) == ("readout", 1)
    assert list(rows) == [
        "text",
        "label",
        "probability_warm",
        "probability_hot",
        "plausible",
        "review_rank",
        "labelled_by",
    ]
    assert np.mean(rows["label"] == np.array(sets)[LEVELS // 34]) > 0.8
    assert rows.loc[50, ["label", "review_rank"]].tolist() == ["hot", 100]
    np.testing.assert_allclose([row["share"] for row in record["shares"]], [0.66, 0.32], atol=0.06)


@pytest.mark.parametrize(
    ("flag", "message"), [("--method=batch", "must be one of majority"), ("--shots=4", "--shots does not apply")]
)
def test_flags_that_do_not_apply(flag, message, capsys):
    write_ratings(Path("d.csv"), texts=20)
    configure({"annotator": "who"})
    assert main(["predict", "new.csv", flag]) == 1
    assert message in capsys.readouterr().err


def test_init_keeps_a_crowd_whose_members_share_few_texts():
    rows = [
        (f"text of heat {n}", f"w{(7 * n + 13 * k * n + k) % 97}", "ab"[n > 50]) for n in range(100) for k in range(3)
    ]
    write_rows(Path("d.csv"), [("text", "annotator", "label"), *dict.fromkeys(rows)])
    assert main(["init", "d.csv", "--model", "scripted/m", "--encoder", "scripted/e"]) == 0
    assert yaml.safe_load(Path("config.yaml").read_text())["experiments"]["main"]["prompting"] == []
    assert predict("--method", "hidden")[0].filter(like="label_by_").shape[1] == len({row[1] for row in rows})
