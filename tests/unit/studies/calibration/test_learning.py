"""Experiments with methods that learn from the labelled rows, on a scripted model."""

import numpy as np
import pandas as pd
import pytest
from priorscope.common.errors import PriorscopeError
from priorscope.common.tables import read_frame
from priorscope.config.plan import load_plan
from priorscope.workflow.project import check_plan
from support import scripted
from support.steps import run_steps
from support.workflow import reviews, write_rows


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scripted.install(monkeypatch, m=scripted.knows_but_cannot_say)

    def run(rows=None, dataset=(), **keys):
        write_rows(tmp_path / "d.csv", rows or reviews(60))
        experiment = {"study": "calibration", "models": "scripted/m", "datasets": "d", "shots": 4, "seeds": [0, 1]}
        experiment |= {"selection": "balanced", "folds": 5, "methods": ["original", "readout"]} | keys
        results = run_steps({"datasets": {"d": {"train": "d.csv", **dict(dataset)}}, "experiments": {"e": experiment}})
        return results["e"], read_frame(next(tmp_path.glob("results/e/predictions/*")))

    return run


def test_every_row_but_a_draws_demonstrations_is_judged_once_by_every_method(run):
    results, predictions = run()
    demonstrations = read_frame(results.folder / "samples.parquet", part="demonstration")
    for (seed, _), rows in predictions.groupby(["seed", "method"]):
        in_prompt = demonstrations.loc[demonstrations["seed"] == seed, "text"]
        assert sorted([*rows["text"], *in_prompt]) == sorted(text for text, _ in reviews(60)[1:])
    means = results["metrics"].groupby("method")["macro_f1"].mean()
    assert (means["readout"], means["original"]) == (1, pytest.approx(1 / 3))


def test_a_test_file_is_still_what_is_judged(run, tmp_path):
    write_rows(tmp_path / "test.csv", reviews(10, start=100))
    results, predictions = run(dataset={"test": "test.csv"}, methods=["readout", "affine", "tfidf"])
    assert set(predictions["text"]) == {text for text, _ in reviews(10, start=100)[1:]}
    assert results["metrics"].query("method != 'affine'")["macro_f1"].min() == 1


def test_repeated_texts_cannot_be_memorised(run):
    labels = np.random.default_rng(0).choice(["neg", "pos"], 80)
    rows = [(f"text {number} {'x' * number}", label) for number, label in enumerate(labels)]
    results, _ = run([("text", "label"), *rows, *((text.upper(), label) for text, label in rows)], methods="tfidf")
    assert results["metrics"]["macro_f1"].max() < 0.65


def test_a_corrected_label_or_a_new_method_asks_the_model_nothing(run, monkeypatch):
    results, predictions = run()
    scripted.install(monkeypatch, m=lambda request: pytest.fail("the model was asked"))
    rows = reviews(60)
    counts = predictions["text"].value_counts()
    row = next(index for index, (text, _) in enumerate(rows) if counts.get(text) == 4)  # in no prompt
    rows[row] = (rows[row][0], {"neg": "pos", "pos": "neg"}[rows[row][1]])
    results, _ = run(rows, methods=["original", "readout", "hidden", "affine"])
    assert results["metrics"].query("method == 'readout'")["macro_f1"].between(0.9, 0.99).all()


def test_reviewed_rows_reach_no_score(run, tmp_path):
    rows = [("text", "label"), *((f"{['odd', 'even'][n % 2]} {n}", ["a", "b"][n % 2]) for n in range(20))]
    wrong = [(f"{['odd', 'even'][n % 2]} {n}", ["b", "a"][n % 2]) for n in range(100, 300)]
    write_rows(tmp_path / "checked.csv", [("text", "label"), *wrong])
    results, predictions = run(rows, {"reviewed": "checked.csv", "near_copies": "warn"}, methods="tfidf")
    assert set(predictions["text"]) <= {text for text, _ in rows}
    assert results["metrics"]["macro_f1"].min() == 1


def test_a_rare_class_keeps_rows_to_learn_from(run):
    results, predictions = run([*reviews(40), ("rare one", "odd"), ("rare two", "odd")], shots=9)
    assert predictions.query("label == 'odd'").groupby(["seed", "method"]).size().tolist() == [1] * 4
    assert "fewer rows of odd than folds" in " ".join(results.footer.notes)


def test_a_class_whose_rows_are_all_demonstrations_is_named(run):
    results, _ = run([("text", "label"), ("rare", "odd"), *reviews(40)[1:]], selection="first")
    assert "no row of odd, so it cannot be learnt" in " ".join(results.footer.notes)


def test_too_few_rows_for_the_shots_is_one_error(run):
    with pytest.raises(PriorscopeError, match="fewer than two labelled rows are left"):
        run(reviews(5))


def test_a_server_gives_no_states():
    experiment = {"study": "calibration", "models": "gpt-4o-mini", "datasets": "sst2", "methods": ["affine", "hidden"]}
    with pytest.raises(PriorscopeError, match=r"`hidden` reads hidden states.*Use `affine`"):
        check_plan(load_plan({"experiments": {"e": experiment}}))


def test_a_users_method_keeps_a_name_that_a_learner_has_now(run, tmp_path):
    (tmp_path / "mine.py").write_text("def flipped(evidence):\n    return -evidence.test\n")
    write_rows(tmp_path / "d.csv", reviews(30))
    experiment = {"study": "calibration", "models": "scripted/m", "datasets": "d", "methods": ["original", "affine"]}
    config = {"datasets": {"d": {"train": "d.csv"}}, "methods": {"affine": {"function": "mine.py:flipped"}}}
    run_steps(config | {"experiments": {"e": experiment}})
    predictions = pd.read_parquet(next(tmp_path.glob("results/e/predictions/*")))
    assert predictions.groupby("method")["prediction"].unique().map(list).to_dict() == {
        "original": ["neg"],
        "affine": ["pos"],
    }


def test_with_shuffled_labels_the_best_of_many_settings_is_quoted_at_chance(run):
    texts, labels = zip(*reviews(200)[1:], strict=True)
    rows = [("text", "label"), *zip(texts, np.random.default_rng(0).permutation(labels), strict=True)]
    results, _ = run(
        rows, methods=["batch", "affine", "hidden", "readout"], label_spaces=["original", "numbers"], seeds=0
    )
    estimates = results["estimates"].set_index("kind")
    assert estimates.at["chosen", "low"] < 0.5 < estimates.at["chosen", "high"] < 0.62
    assert estimates.at["lead", "low"] < 0
    assert estimates.loc["baseline", "method"].tolist() == ["Majority", "TF-IDF"]  # though neither was asked for


def test_the_learning_curve_ends_at_the_runs_own_figure(run):
    results, _ = run(seeds=0)
    curve = results["learning"]
    assert curve["training_rows"].tolist() == [6, 11, 22, 45]
    assert curve["macro_f1"].iloc[-1] == results["metrics"].query("method == 'readout'")["macro_f1"].item()
    assert curve["macro_f1"].iloc[0] < 1
