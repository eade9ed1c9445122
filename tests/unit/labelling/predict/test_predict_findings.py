"""`predict`'s findings: the same as `estimate`'s on its file, and weighed to a file whose classes have shifted."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from priorscope import estimate, label
from sklearn.metrics import cohen_kappa_score, f1_score
from support.data import words


def posts(count, share=0.4, seed=0):
    """Each text has three words that lean to its class."""
    random = np.random.default_rng(seed)
    rude = random.random(count) < share
    cues = np.where(random.random((count, 3)) < np.where(rude, 0.75, 0.25)[:, None], ["ugh", "awful", "dolt"], "fine")
    texts = [f"{words(random, 3)} {' '.join(row)}" for row in cues]
    truth = np.where(rude, "rude", "civil")
    return pd.DataFrame({"text": texts, "truth": truth, "party": random.choice(["a", "b"], count)})


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def labelled(rows, new, **options):
    return label(rows, new, text="text", label="truth", method="tfidf", **options)


def same_figures(result, **options):
    again = estimate(result.rows, **options)
    for name in ("shares", "by", "differences"):
        pd.testing.assert_frame_equal(getattr(again, name), getattr(result, name), check_dtype=False, atol=1e-5)
    return again


def test_estimate_keeps_the_assumption_that_predict_was_given():
    file = posts(300)
    result = labelled(file.sample(100, random_state=0), file.drop(columns="truth"), assume="shift")
    result.save("out.csv")
    pd.testing.assert_frame_equal(estimate("out.csv").shares, result.shares, check_dtype=False, atol=1e-5)
    assert [estimate("out.csv", assume=each).record.assume for each in (None, "sample")] == ["shift", "sample"]


def test_reviews_give_both_commands_the_same_figures_and_at_last_the_true_ones():
    file = posts(300)
    sample, new = file.sample(100, random_state=0), file.drop(columns="truth")
    first = labelled(sample, new, by="party")
    same_figures(first, by="party")
    for count in (50, 200):
        checked = file[first.rows["review_rank"] <= count].rename(columns={"truth": "label"})
        result = labelled(sample, new, by="party", reviewed=checked)
        again = same_figures(result, by="party", formula="label ~ party", family="linear", positive="rude")
        assert again.record.reviewed_rows == count
    rude = (file["truth"] == "rude").groupby(file["party"]).mean()
    assert result.by.query("label == 'rude'")["low"].tolist() == pytest.approx(rude.tolist())
    assert again.regression["estimate"][1] == pytest.approx(rude["b"] - rude["a"])


@pytest.mark.parametrize(
    "options", [{}, {"decide": "likeliest"}, {"assume": "shift"}, {"multilabel": True}, {"annotator": "coder"}]
)
def test_reviews_teach_the_labels_and_reach_no_figure(options):
    """The sample has never seen `zounds`, which the reviews show to be rude."""
    sample, file = posts(100).assign(coder="x"), posts(200, seed=1)
    sample = pd.concat([sample, sample.assign(coder="y")]) if "annotator" in options else sample
    file.loc[:59, "text"] = file["text"][:60].str.replace(r"( \w+){3}$", " zounds gadzooks fine fine", regex=True)
    checked = file[["text"]][:40].assign(label="rude", coder="x")
    before, after = (labelled(sample, file[["text"]], reviewed=each, **options) for each in (None, checked))
    for column in after.rows.filter(regex="^label(_by_x)?$"):
        assert (before.rows[column][40:60] == "rude").mean() < 0.3 < 0.8 < (after.rows[column][40:60] == "rude").mean()
    pd.testing.assert_frame_equal(after.rows.filter(like="probability_"), before.rows.filter(like="probability_"))
    assert after.shares["share"].tolist() == pytest.approx(
        before.shares["share"].tolist(), abs=0.06 if "assume" in options else 1e-9
    )
    assert after.expected == before.expected or "assume" in options  # there it follows the shares, which reviews bound
    assert "leaves that gain out" in " ".join(after.warnings)


@pytest.mark.parametrize("design", ["clusters", "sets", "coders"])
def test_other_designs_give_both_commands_the_same_figures(design):
    file = posts(240).assign(thread=np.arange(240) % 60)
    sample, options = file[file["thread"] % 3 == 0], {"cluster": "thread"}
    if design == "sets":
        sample, options = sample.assign(truth=sample["truth"] + "; " + sample["party"]), {"multilabel": True}
    if design == "coders":
        second = sample.assign(coder="y", truth=sample["truth"].mask(sample.index % 7 == 0, "rude"))
        sample, options = pd.concat([sample.assign(coder="x"), second]), {"annotator": "coder"}
    result = labelled(sample, file.drop(columns="truth"), by="party", **options)
    same_figures(result, by="party")
    if design == "coders":
        kappa = cohen_kappa_score(sample["truth"], np.roll(sample["truth"], 80))  # each pair in both orders
        assert f"coders agreed with each other at a kappa of {kappa:.3f}" in result.page


def test_rows_picked_by_class_weigh_the_labels_and_their_quality_to_the_file():
    file = posts(2500, share=0.08)
    sample = file.groupby("truth").sample(100, random_state=0)
    shifted, plain = (labelled(sample, file.drop(columns="truth"), assume=each) for each in (None, "sample"))
    same_figures(shifted)
    others = shifted.rows["labelled_by"] == "model"
    reached, unweighed = (
        f1_score(file["truth"][others], each.rows["label"][others], average="macro") for each in (shifted, plain)
    )
    assert shifted.shares["low"][1] < (file["truth"] == "rude").mean() < shifted.shares["high"][1]
    assert shifted.expected.macro_f1.low < reached < shifted.expected.macro_f1.high
    assert unweighed + 0.05 < reached
    assert unweighed < plain.expected.macro_f1.low
    assert shifted.expected.baselines["TF-IDF"].value == pytest.approx(shifted.expected.macro_f1.value)  # no false lead
    assert "with the classes weighted to their estimated shares" in shifted.page
    assert "(label shift), and needs no random sample" in shifted.page


def test_the_first_rows_of_a_sorted_file_give_labels_but_no_share():
    file = pd.concat([posts(200, share, seed) for seed, share in enumerate((0.1, 0.5, 0.9))], ignore_index=True)
    result = labelled(file[:100], file.drop(columns="truth"), by="party")
    result.save("x.csv")
    record = json.loads(Path("x.json").read_text())
    assert result.rows["label"].notna().all()
    assert (record["assume"], pd.read_csv("x.shares.csv")["share"].isna().all(), len(result.by)) == (None, True, 0)
    assert "So there are no shares, and there is no figure by group" in " ".join(record["warnings"])
    assert ("therefore not estimated" in result.page, "simple random sample" in result.page) == (True, False)


def test_the_methods_paragraph_accounts_for_its_rows():
    sample = posts(80)
    page = labelled(pd.concat([sample, sample[:5]]), posts(50, seed=1)[["text"]]).page
    methods = re.search('id="methods">(.*?)</blockquote>', page)[1]
    sentences = methods.split(". ")
    assert all(page.count(sentence) == 1 for sentence in sentences)
    assert ("People labelled 85 texts" in methods, "(the 85, less" in methods) == (True, True)
    assert ("demonstration" in page.partition("<pre>")[0], "agreement between coders" in methods) == (False, True)
