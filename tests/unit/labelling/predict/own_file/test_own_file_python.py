"""`label()` and `FewShotClassifier` on data frames, beside the commands."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import priorscope
import pytest
from support.own_file import MODEL, record, reviews


def test_two_commands_on_a_partly_labelled_file_and_the_same_from_python(command, caplog):
    truth = reviews(200)
    rows = truth.assign(label=truth["label"].where(truth.index % 3 == 0))
    rows.loc[4, "text"] = None
    rows.to_csv("all.csv", index=False)
    command(f"init all.csv --text text --label label --model {MODEL}")
    output = command("predict all.csv --by region")
    result, yours = pd.read_csv("all-labelled.csv"), rows["label"].notna()
    assert "67 of the 200 rows were labelled already" in output
    assert "1 of the 200 rows have no text" in output
    assert (
        result["labelled_by"].fillna("").tolist()
        == np.where(yours, "you", np.where(rows.index == 4, "", "model")).tolist()
    )
    assert result["predicted_label"][yours].tolist() == rows["label"][yours].tolist()
    assert result.loc[4, "predicted_label":].isna().all()
    assert result["review_rank"][yours].min() > result["review_rank"][~yours].max() == 132
    # Out of fold, a wrongly labelled row of yours keeps the probability that its text speaks for.
    assert ((result["predicted_probability_pos"] > 0.5) == rows["text"].str.contains("good"))[yours].mean() > 0.85
    assert record("all")["expected"]["settings"] == 7
    by = pd.read_csv("all-labelled.by.csv").query("label == 'pos'").set_index("group")
    for region, labels in truth.drop(4).groupby("region")["label"]:
        assert by.at[region, "low"] <= (labels == "pos").mean() <= by.at[region, "high"]
    assert pd.read_csv("all-labelled.differences.csv")["p_holm"].max() < 0.05

    rows = rows.set_axis([f"row {number}" for number in rows.index])
    with caplog.at_level("INFO"):
        labels = priorscope.label(rows, rows, model=MODEL, by="region")
    assert "Computed 0 requests" in caplog.text
    assert labels.rows.index.equals(rows.index)
    pd.testing.assert_frame_equal(labels.rows.reset_index(drop=True).fillna(np.nan), result, check_dtype=False)
    pd.testing.assert_frame_equal(labels.shares, pd.read_csv("all-labelled.shares.csv"), check_dtype=False)
    assert labels.expected.macro_f1.value == record("all")["expected"]["macro_f1"]["value"]
    assert "Shares by region" in labels._repr_html_()
    labels.save("saved.csv")
    assert Path("saved.csv").read_text() == Path("all-labelled.csv").read_text()
    assert Path("saved.by.csv").read_text() == Path("all-labelled.by.csv").read_text()


def test_label_takes_numbers_sets_and_annotators():
    rows, new = reviews(40), reviews(6, 1)[["text"]].assign(mixed=[1, "a", None, 2.5, (), 3])
    numbers = priorscope.label(rows.assign(label=rows["label"] == "pos").astype({"label": int}), new, method="tfidf")
    assert set(numbers.rows["label"]) <= {0, 1}
    assert numbers.rows["mixed"].tolist() == new["mixed"].tolist()
    sets = rows.assign(label=[[label, region] for label, region in zip(rows["label"], rows["region"], strict=True)])
    assert len(priorscope.label(sets, new, model=MODEL, method="hidden").shares) == 4
    votes = pd.concat([rows.assign(who=name) for name in ("ann", "bob", "cyd")])
    by_bob = priorscope.label(votes, new, annotator="who", model=MODEL, annotators="bob")
    assert list(by_bob.rows.filter(like="label_by")) == ["label_by_bob"]
    assert by_bob.expected.settings == 6
    with pytest.raises(priorscope.PriorscopeError, match=r"^`new` has no column 'year'"):
        priorscope.label(rows, new, by="year")


def test_a_data_frame_keeps_its_blank_rows_and_is_recorded_by_its_cells():
    rows, new = reviews(30), reviews(4, 1)[["text"]]
    new.loc[2] = None
    for name, frame in {"first": new, "again": new.copy(), "other": new[::-1]}.items():
        result = priorscope.label(rows, frame, method="tfidf")
        assert result.rows["label"].isna().equals(frame["text"].isna())
        result.save(f"{name}-labelled.csv")
    assert record("first")["input"] == record("again")["input"] != record("other")["input"]


def test_a_fitted_classifier_can_be_pickled_without_its_model():
    rows = reviews(30)
    classifier = priorscope.FewShotClassifier(MODEL, method="readout", shots=2).fit(rows["text"], rows["label"])
    probabilities, stored = classifier.predict_proba(["so good", "poor"]), pickle.dumps(classifier)
    assert b"Scripted" not in stored
    np.testing.assert_array_equal(pickle.loads(stored).predict_proba(["so good", "poor"]), probabilities)
