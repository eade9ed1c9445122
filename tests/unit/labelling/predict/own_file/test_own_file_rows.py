"""Which rows of a user's file count as labelled, and how they enter the shares and the quality."""

from pathlib import Path

import numpy as np
import pandas as pd
import priorscope
import pytest
from priorscope.labelling import new_rows
from priorscope.labelling.predict.new_texts import find_labelled
from sklearn.metrics import f1_score
from support.data import retweets
from support.own_file import configure, new_file, record, reviews


def test_rows_beyond_fit_size_enter_the_shares(command, monkeypatch):
    rows = reviews(150)
    new_file(reviews(400, 1))
    configure(rows, fit_size=30)
    output = command("predict new.csv")
    assert "Of the 150 labelled rows, 30 were learnt from" in output or "Of the 150 labelled rows, 29" in output
    assert "and 150 correct the shares" in output
    whole = pd.read_csv("new-labelled.csv")
    monkeypatch.setattr(new_rows.open_new_rows.__wrapped__, "__defaults__", (70,))  # rows in a chunk
    command("predict new.csv")
    pd.testing.assert_frame_equal(pd.read_csv("new-labelled.csv"), whole)


def test_a_sampled_row_stays_in_the_sample_when_its_text_is_reviewed(command):
    rows = reviews(40, noise=0)
    pd.concat([rows, rows[:10], reviews(20, 1)]).pipe(new_file)
    rows[:10].assign(label=rows["label"].mask(rows.index == 0, {"pos": "neg", "neg": "pos"}[rows["label"][0]])).to_csv(
        "checked.csv"
    )
    configure(rows, {"reviewed": "checked.csv"})
    assert "A review disagrees with your first label for 1 labelled row" in command("predict new.csv")
    result = pd.read_csv("new-labelled.csv")
    assert result["labelled_by"].tolist() == ["you"] * 40 + ["reviewed"] * 10 + ["model"] * 20
    assert (result["label"] != result["truth"])[:50].tolist() == [row == 40 for row in range(50)]
    assert record()["sample_rows"] == 40


def test_a_copy_of_a_labelled_text_has_its_label_and_probability_and_is_not_to_be_checked(command):
    rows = reviews(60, noise=0)
    rows.loc[:3, "label"] = rows["label"].map({"pos": "neg", "neg": "pos"})  # against what the text says
    configure(rows, shots=0)
    new_file(pd.concat([rows, rows[:4], reviews(30, 1)]))
    command("predict new.csv")
    result, page = pd.read_csv("new-labelled.csv"), Path("new-labelled.html").read_text()
    shown = result[["label", "probability_pos"]]
    assert shown[60:64].to_numpy().tolist() == shown[:4].to_numpy().tolist()
    assert result["review_rank"][60:64].min() > 30
    assert not any(text in page for text in rows["text"])


@pytest.mark.parametrize("keys", [{}, {"near_copies": "warn"}, {"cluster": "original"}])
def test_near_copies_flatter_unless_they_are_grouped(command, keys):
    configure(retweets(0), keys, methods=["tfidf"], seeds=[0])
    new_file(retweets(1))
    command("predict new.csv --assume shift")
    assert pd.read_csv("new-labelled.csv")["label"].notna().all()  # though the probabilities may tie
    output = command("predict new.csv --assume sample")  # the two classes are equally large, as if picked by class
    level, share = record()["expected"]["macro_f1"], record()["shares"][0]
    assert ("80 labelled texts are near copies" in output) == ("near_copies" in keys)
    if "near_copies" not in keys:
        assert (level["low"] < 0.45, level["high"] < 0.8, share["high"] - share["low"] > 0.45) == (True, True, True)
        command("predict d.csv")
        assert pd.read_csv("d-labelled.csv").groupby("sample_cluster")["original"].nunique().tolist() == [1] * 20
        assert "in 20 clusters" in Path("new-labelled.html").read_text()
    else:
        assert level["low"] > 0.85


def test_sampling_probabilities_weigh_the_shares_and_the_quality(command):
    """The south is labelled nine times as often as the north, and only there do the labels follow the texts."""
    truth = reviews(1000, noise=0)
    north = truth["region"] == "north"
    truth.loc[north, "label"] = "pos"
    chance = np.where(north, 0.04, 0.36)
    picked = np.random.default_rng(1).random(len(truth)) < chance
    configure(truth.assign(chance=chance)[picked], {"sampling_probability": "chance"})
    new_file(truth)
    command("predict new.csv")
    labelled, share = pd.read_csv("new-labelled.csv"), record()["shares"][1]
    assert share["low"] < (truth["label"] == "pos").mean() < share["high"]
    assert labelled["sampling_probability"].fillna(0).tolist() == np.where(picked, chance, 0).tolist()
    reached = f1_score(truth["label"], np.where(truth["text"].str.contains("good"), "pos", "neg"), average="macro")
    assert record()["expected"]["macro_f1"]["low"] < reached < record()["expected"]["macro_f1"]["high"] < 0.97


@pytest.mark.parametrize(
    ("empty_set", "coded", "yours"),
    [("none", range(30), 30), (None, range(30), 30), (None, [*range(15), *range(45, 60)], 60)],
    ids=["none is written", "the end is blank", "the middle is blank"],
)
def test_a_blank_among_label_sets_is_no_label_or_gets_a_warning(command, empty_set, coded, yours):
    truth = reviews(60, noise=0)
    sets = truth["label"].map({"pos": "joy; hope", "neg": empty_set}).mask(truth.index % 7 == 0, "joy")
    truth.assign(label=sets.where(truth.index.isin(coded))).to_csv("all.csv", index=False)
    flag = "" if empty_set else " --blank none" if yours == 60 else " --blank none-until-last"
    command("init all.csv --text text --label label --multilabel" + flag)
    output = command("predict all.csv --method tfidf")
    assert record("all")["labelled_by"]["you"] == yours
    assert ("No row was left to label" in output) == (yours == 60)
    lists = truth.assign(
        label=[["joy"] * (label == "pos") if row < 30 else None for row, label in truth["label"].items()]
    )
    assert (priorscope.label(lists, lists, multilabel=True, method="tfidf").rows["labelled_by"] == "you").sum() == 30


@pytest.mark.parametrize("column", ["sampling_probability", "sample_prob"])
def test_probabilities_that_the_config_does_not_name_still_weigh_the_shares(command, column):
    rows = reviews(40).assign(**{column: [0.1, 0.5] * 20})
    new_file(reviews(50, 1))
    shares = []
    for keys in ({}, {"sampling_probability": column}):
        configure(rows, keys)
        assert ("weight them by its inverse" in command("predict new.csv --method majority")) == (not keys)
        shares.append(record()["shares"][1]["share"])
    assert shares == pytest.approx([np.average(rows["label"] == "pos", weights=1 / rows[column])] * 2, abs=0.01)


def test_a_file_of_repeats_is_no_sample_of_distinct_texts(command):
    configure(reviews(60))
    new_file(reviews(200, 1).iloc[[*range(200), *[0] * 60]])
    assert "repeats texts far more often" in command("predict new.csv")


@pytest.mark.parametrize(
    ("new", "places"),
    [
        ([("", 1, ""), ("", 1, "b"), ("", 1, "a"), ("", 2, ""), ("", 2, "")], [-1, 1, 0, 2, 4]),  # by text and label
        ([("y", 1, ""), ("x", 1, ""), ("z", 9, "")], [1, 0, 2]),  # by id, also where a text was mended
        ([("x", 7, ""), ("y", 8, ""), ("z", 1, "")], [-1, -1, 0]),  # another file's ids mean other texts
        ([("", 3, ""), ("", 3, "")], [3, 3]),  # a review holds for every copy
        ([("", 2, ""), ("", 2, "")], [2, 4]),  # but for a sampled row
    ],
)
def test_which_rows_are_labelled_already(new, places):
    columns = ["example_id", "key", "cell"]
    labelled = pd.DataFrame([("x", 1, "a"), ("y", 1, "b"), ("z", 2, "a"), ("r", 3, "b")], columns=columns)
    labelled.loc[4] = ("s", 2, "b")
    found = find_labelled(labelled.assign(split=["train"] * 3 + ["reviewed"] * 2), pd.DataFrame(new, columns=columns))
    assert found.tolist() == places
