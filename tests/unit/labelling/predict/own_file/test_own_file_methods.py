"""Which method `predict` uses on a user's file, and what it learns from."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from priorscope.backends.requests import Reply
from sklearn.metrics import f1_score
from support import scripted
from support.own_file import configure, new_file, record, reviews
from support.steps import run_steps


def test_the_choice_among_learners_is_allowed_for(command):
    """With labels that are pure noise, the luckiest learner's own figure would be above what any reaches."""
    learners, quoted, luckiest = ["affine", "hidden", "readout"], [], []
    new_file(reviews(5, 99))
    for seed in range(3):
        configure(reviews(40, seed, noise=0.5), methods=learners, seeds=[0])
        figures = []
        for flag in ["", *(f"--method {name}" for name in learners)]:
            command(f"predict new.csv {flag}")
            figures.append((record()["expected"]["macro_f1"]["value"], record()["setting"]["method"]))
        assert figures[0][1] == max(figures[1:])[1]
        quoted.append(figures[0][0])
        luckiest.append(max(figures[1:])[0])
    assert np.mean(quoted) < np.mean(luckiest) - 0.02


@pytest.mark.parametrize("methods", [["tfidf", "readout"], ["readout"]])
def test_a_baseline_has_one_figure_and_needs_no_model(command, methods):
    new_file(reviews(5, 1))
    config = configure(reviews(45, noise=0.3), methods=methods)
    output = command("predict new.csv --method tfidf --model nobody/nothing")
    without_a_run = record()["expected"]["macro_f1"]["value"]
    assert ("nobody" in output + Path("new-labelled.html").read_text(), "beat" in output) == (False, False)
    assert "TF-IDF baseline" not in Path("new-labelled.html").read_text()
    run_steps(config)
    command("predict new.csv --method tfidf")
    in_run = pd.read_csv("results/e/estimates.csv").query("kind == 'baseline' and method == 'TF-IDF'")["macro_f1"]
    assert [record()["expected"]["macro_f1"]["value"], in_run.item()] == pytest.approx([without_a_run] * 2)


def test_a_lambda_that_was_not_run_gets_its_own_quality_and_reviews_get_a_learner(command, monkeypatch):
    def says_it(request):
        reply, is_good = scripted.knows_but_cannot_say(request), "good" in request.query
        scores = (-3.0 - is_good, -4.5 + 2 * is_good) if "poor" in request.query or is_good else (-1.0, -3.0)
        return type(reply)(scores, states=reply.states)

    scripted.install(monkeypatch, m=says_it)
    rows = reviews(45, noise=0)
    new_file(rows)
    run_steps(config := configure(rows, methods=["in_context", "majority"]))
    command("predict new.csv --lambda 0.3")
    labelled, expected = pd.read_csv("new-labelled.csv"), record()["expected"]
    assert (record()["setting"]["method"], record()["setting"]["lambda"], expected["settings"]) == (
        "in_context",
        0.3,
        1,
    )
    own = f1_score(labelled["truth"] == "pos", labelled["probability_pos"] > 0.5, average="macro")
    assert expected["macro_f1"]["value"] == pytest.approx(own, abs=0.02)

    reviews(4, 1).to_csv("checked.csv", index=False)
    config["datasets"]["d"]["reviewed"] = "checked.csv"
    Path("config.yaml").write_text(yaml.safe_dump(config))
    run_steps(config)
    command("predict new.csv")
    assert record()["learns"]
    assert "People also reviewed 4 of" in Path("new-labelled.html").read_text()


@pytest.mark.parametrize("after_a_run", [False, True])
def test_a_model_that_lost_is_said_to_have_missed_the_labels(command, monkeypatch, after_a_run):
    scripted.install(monkeypatch, m=lambda request: Reply((-20.0, -21.0)))
    new_file(reviews(5, 1))
    config = configure(reviews(45, noise=0), methods=["tfidf", "affine"])
    if after_a_run:
        run_steps(config)
    assert "The language model was not chosen, perhaps for this reason" in command("predict new.csv")
    assert "was not chosen" not in command("predict new.csv --method tfidf")


@pytest.mark.parametrize("name", ["batch", "tfidf"])
def test_a_method_of_ones_own_wins_over_the_built_in_one_of_its_name(command, name):
    Path("mine.py").write_text("def always_last(evidence):\n    return 0 * evidence.test + [0, 1]\n")
    new_file(reviews(30, 1))
    config = configure(reviews(20), methods=[name]) | {"methods": {name: {"function": "mine.py:always_last"}}}
    Path("config.yaml").write_text(yaml.safe_dump(config))
    run_steps(config)
    command("predict new.csv")
    assert set(pd.read_csv("new-labelled.csv")["label"]) == {"pos"}
    assert "a method of our own" in Path("new-labelled.html").read_text()


@pytest.mark.parametrize("after_a_run", [False, True])
def test_predict_learns_from_more_rows_than_a_run(command, after_a_run):
    new_file(reviews(5, 1))
    config = configure(reviews(1100), methods=["majority", "tfidf"], seeds=[0], shots=0, folds=2)
    if after_a_run:
        run_steps(config)
        assert set(pd.read_csv("results/e/estimates.csv")["training_rows"]) == {1000}
    command("predict new.csv")
    assert (record()["training_rows"], record()["expected"]["rows"], record()["expected"]["settings"]) == (
        1100,
        1100,
        2,
    )


@pytest.mark.parametrize(
    ("method", "after_a_run", "keys"),
    [("blend", False, {}), ("blend", True, {}), ("original", True, {}), ("readout", False, {"multilabel": True})],
)
def test_long_labelled_rows_only_stay_out_of_prompts(command, monkeypatch, method, after_a_run, keys):
    asked = []
    monkeypatch.setattr(scripted.Scripted, "too_long", lambda self, requests: asked.extend(requests) or {})
    rows = reviews(80, noise=0)
    is_long = rows.index % 4 == 0
    rows.loc[is_long, "text"] = "endless " * 40 + rows["text"]
    rows.loc[is_long, "label"] = rows["label"].map({"pos": "neg", "neg": "pos"})  # which no classifier would give
    rows.loc[60:, "label"] = ""
    study = {"study": "annotators", "prompting": []} if keys else {}
    config = configure(rows, {"max_characters": 60, "drop_labels": [""], **keys}, methods=[method], **study)
    if keys:
        del config["experiments"]["e"]["selection"]
        Path("config.yaml").write_text(yaml.safe_dump(config))
    if after_a_run:
        run_steps(config)
    command("predict d.csv")
    result = pd.read_csv("d-labelled.csv")[:60]
    assert (set(result["labelled_by"]), result["predicted_label"].tolist()) == ({"you"}, rows["label"][:60].tolist())
    assert record("d")["sample_rows"] == 60
    assert record("d")["training_rows"] == {"original": 0, "blend": 58, "readout": 60}[method]  # less the 2 shots
    prompts = [request for request in asked if request.continuations]
    assert not any("endless" in request.prefix for request in prompts)
    assert 60 < max(len(request.query) for request in prompts) < 90


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--by year", "has no column 'year'"),
        ("--by side", "needs that column in the labelled file too"),
        ("--by region --assume shift", "--by cannot be used with --assume shift"),
        ("--by region --reference east", "is no group of region"),
        ("--annotators ann", "names no annotators"),
    ],
)
def test_a_request_that_cannot_be_met_is_refused_before_any_scoring(command, flags, message):
    configure(reviews(20))
    new_file(reviews(5, 1).assign(side="left"))
    assert message in command(f"predict new.csv {flags}", status=1)
    assert not list(Path().glob("cache/**/*.parquet"))


@pytest.mark.parametrize("sample_in_file", [False, True])
def test_under_shift_a_method_that_sees_the_whole_file_is_one_classifier_for_all_rows(
    command, monkeypatch, sample_in_file
):
    scripted.install(monkeypatch, m=lambda request: Reply((-2.0, -1.0) if "good" in request.query else (-1.0, -2.0)))
    rows = reviews(900, noise=0)
    file = pd.concat([rows[rows["label"] == "neg"][:270], rows[rows["label"] == "pos"][:30]])
    sample = (file if sample_in_file else rows.drop(file.index)).groupby("label").sample(30, random_state=0)
    new_file(file)
    run_steps(configure(sample, methods=["batch"], seeds=[0]))
    printed = command("predict new.csv --assume shift")
    assert (record()["assume"], record()["shares"][1]["share"]) == ("shift", pytest.approx(0.1, abs=0.001))
    assert "if a class's texts are alike in those rows and in the file" in printed
