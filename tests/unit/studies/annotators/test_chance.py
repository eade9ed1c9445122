"""The report credits a model with nothing that base rates would give."""

import contextlib
import re
from itertools import product
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from priorscope.common.tables import read_frame
from priorscope.config.plan import FigureStyle
from priorscope.labelling.predict.annotators import expected_agreement
from priorscope.report import style
from priorscope.stats.agreement import disagreement
from priorscope.stats.selection import Outcomes
from priorscope.stats.significance import ChanceTest
from priorscope.studies.annotators import metrics
from priorscope.studies.annotators.references import base_rate_scores, best_constant_scores
from priorscope.studies.outputs import draw, tabulate
from sklearn.metrics import accuracy_score, cohen_kappa_score, mean_absolute_error
from support import annotators, scripted
from support.steps import run_steps, stated

GRID = {"study": "annotators", "shots": 20, "seeds": [0, 1], "eval_size": 40}


def two_labels(level, strictness):
    return ", ".join(label for label, extra in (("warm", 0), ("hot", 0.15)) if level > strictness + extra) or "none"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("chance")
    with pytest.MonkeyPatch.context() as patch, contextlib.chdir(folder):
        scripted.install(patch, constant=annotators.constant, rates=annotators.base_rates, reader=annotators.reader)
        patch.setattr("priorscope.stats.significance.PERMUTATIONS", 720)
        single = {"train": annotators.write_ratings(folder / "a.csv"), "annotator": "who", "attributes": "side"}
        sets = {"train": annotators.write_ratings(folder / "b.csv", two_labels), "annotator": "who", "multilabel": True}
        blind = {"models": ["constant", "rates"], "datasets": ["single", "sets"], "decoding": ["generate", "score"]}
        config = {
            "models": {name: {"source": f"scripted/{name}"} for name in ("constant", "rates", "reader")},
            "datasets": {"single": single, "sets": sets},
            "experiments": {"blind": GRID | blind, "reads": GRID | {"models": "reader", "datasets": "single"}},
        }
        yield run_steps(config)


def test_blind_models_get_no_best_annotator_no_trend_and_no_recommendation(run):
    results = run["blind"]
    fits, sentences = results["correlations"], stated(results)
    assert (fits["p_annotators"] < 0.05).any()  # what base rates alone make look sound
    assert set(results["claims"]["verdict"]) == {"cannot be tested"}
    assert sentences.pop(0).endswith("That cannot be tested: the answers do not beat chance.")
    assert not (results["stand_in"]["passes"] & results["stand_in"]["beats_constant"]).any()
    assert ["one answer to every text." in sentence for sentence in sentences[:8]] == [True] * 6 + [False] * 2
    assert all("no more than by chance" in sentence for sentence in sentences[6:8])
    rest = [
        sentence.split()[:5] for sentence in sentences[8:] if not re.search("doubtful|none can be tested", sentence)
    ]
    assert rest == [["No", "model", "can", "be", "recommended"]] * 2
    with style.styled(FigureStyle()):
        notes = " ".join(text.get_text() for text in draw(results, "best_annotator").texts)
    assert "No lead can be tested: the answers do not beat chance." in " ".join(notes.split())
    assert set(tabulate(results, "published")[0]["here"]) == {"0 of 0", "–"}


def test_a_model_that_reads_is_credited(run):
    results = run["reads"]
    text = " ".join(stated(results))
    assert all(part in text for part in ("Kappa 0.", "95% interval", "5 can be tested", "the widest gap by side"))
    assert "Nothing else" not in text
    assert "below ignoring the text" not in text
    assert re.match(r"[\d.]+ of 7", tabulate(results, "ranks")[0]["posterior"].iloc[0])
    summary = tabulate(results, "summary")[0]
    assert (set(summary["metric"]), set(summary["base rates"])) == ({"Kappa"}, {"0.000"})


def test_a_constant_cell_is_called_that(run, monkeypatch):
    results = run["reads"]
    table = results["metrics"].copy()
    table.loc[table["perspective"] == "bob", ["answers", "kappa"]] = [1, 0.99]
    read = type(results).__getitem__
    monkeypatch.setattr(
        type(results), "__getitem__", lambda self, name: table if name == "metrics" else read(self, name)
    )
    text = " ".join(stated(results))
    assert "In 2 of the 14 cells, it gave one answer to every text" in text


def test_a_score_below_base_rates_is_said(run, monkeypatch):
    results = run["reads"]
    table, read = results["metrics"], type(results).__getitem__
    table = table.assign(kappa=-0.1, disagreement=1.1 * table["chance_disagreement"])
    monkeypatch.setattr(
        type(results), "__getitem__", lambda self, name: table if name == "metrics" else read(self, name)
    )
    assert "scores below other annotators, and below ignoring the text." in stated(results)[1]


def test_a_score_that_prints_as_the_other_annotators_is_not_called_lower(run, monkeypatch):
    results, read = run["reads"], type(run["reads"]).__getitem__
    metrics = results["metrics"]
    files = {
        "metrics": metrics.assign(kappa=0.488, disagreement=0.512 * metrics["chance_disagreement"]),
        "perspectives": results["perspectives"].assign(people_kappa=0.492),
    }
    monkeypatch.setattr(type(results), "__getitem__", lambda self, key: files[key] if key in files else read(self, key))
    assert re.search("scores as follows.* 0.49 0.00 0.49", stated(results)[1])


def test_kappa_by_attribute_and_between_people_are_scikit_learns(run):
    results = run["reads"]
    rows = read_frame(results.folder / "predictions/reader.parquet", stage="posterior")
    rows = rows.assign(labels=rows["labels"].str[0], predicted=rows["predicted"].str[0])
    people = rows[rows["seed"] == 0].pivot(index="text", columns="perspective", values="labels")
    others = people.drop(columns=["bob", "aggregate"])
    expected = cohen_kappa_score(np.tile(people["bob"], 5), others.to_numpy().T.ravel())
    assert results["perspectives"].set_index("perspective").at["bob", "people_kappa"] == pytest.approx(expected)
    said = rows[rows["perspective"] == "aggregate"]
    strict = people.loc[said["text"], ["dee", "eve", "flo"]].to_numpy()
    [found] = results["attributes"].query("stage == 'posterior' and value == 'strict'").itertuples()
    assert found.kappa == pytest.approx(cohen_kappa_score(strict.ravel(), said["predicted"].to_numpy().repeat(3)))
    assert found.p_smallest == pytest.approx(0.1, abs=0.02)  # 2 of the 20 ways to pick three of six


def test_an_annotator_whose_name_starts_with_an_underscore_is_in_the_legend(run):
    with style.styled(FigureStyle()):
        [legend] = draw(run["reads"], "icl_by_prior_annotators").legends
    assert "_ann" in [text.get_text().strip() for text in legend.get_texts()]


def test_single_label_and_ordered_metrics_are_scikit_learns():
    truth, said = np.random.default_rng(0).integers(0, 5, (2, 80))
    said[:30] = truth[:30]
    found = metrics.scores(np.eye(5, dtype=bool)[truth], np.eye(5, dtype=bool)[said], "ordinal")
    expected = [accuracy_score(truth, said), cohen_kappa_score(truth, said)]
    expected += [cohen_kappa_score(truth, said, weights="quadratic"), mean_absolute_error(truth, said)]
    assert [found[name] for name in metrics.LABEL_METRICS] == pytest.approx(expected)


def test_no_answer_is_the_worst_answer():
    truth, nothing = np.eye(3, dtype=bool), np.zeros((3, 3), dtype=bool)
    found = metrics.scores(truth, nothing, "ordinal")
    assert (found["accuracy"], found["kappa"], found["mean_absolute_error"]) == (0, 0, pytest.approx(5 / 3))


def test_base_rates_score_as_a_constant_or_as_a_guess_whichever_is_better():
    truth = np.arange(10)[:, None] < [3]
    found = base_rate_scores(truth, {0: 6, 1: 4}, "sets")
    expected = {"jaccard": 0.7, "micro_f1": 2 * 0.3 * 0.4 / (0.3 + 0.4), "average_precision": 0.3, "kappa": 0}
    assert {name: found[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("scale", ["sets", "ordinal"])
def test_no_constant_answer_beats_the_reference(scale):
    random = np.random.default_rng(0)
    truth = random.random((40, 4)) < [0.45, 0.3, 0.2, 0.05]
    answers = list(product([False, True], repeat=4))
    if scale == "ordinal":
        truth, answers = np.eye(4, dtype=bool)[random.choice(4, 40, p=[0.5, 0.3, 0, 0.2])], np.eye(4, dtype=bool)
    tried = pd.DataFrame(metrics.scores(truth, np.tile(answer, (40, 1)), scale) for answer in answers)
    best = best_constant_scores(truth, scale)
    for metric in best.keys() - {"average_precision"}:
        assert best[metric] == pytest.approx(tried[metric].min() if "error" in metric else tried[metric].max())


@pytest.mark.parametrize("texts_each", [1, 2, 5])
@pytest.mark.parametrize(("accuracy", "expected"), [(1, 1), (0.8, 0.6), (0.5, 0)])
def test_a_crowds_kappa_does_not_depend_on_how_many_texts_each_worker_has(texts_each, accuracy, expected):
    random = np.random.default_rng(0)
    truth = random.random(20_000) < 0.5
    said = truth ^ (random.random(20_000) > accuracy)
    one_hot = (np.column_stack([~labels, labels]) for labels in (truth, said))
    observed, by_chance = disagreement(*one_hot, "single", np.arange(20_000) // texts_each)
    assert 1 - observed.sum() / by_chance.sum() == pytest.approx(expected, abs=0.025)


def test_predict_expects_a_kappa_of_one_of_a_perfect_predictor_with_some_doubt():
    masks, places = np.tile(1 + np.arange(50) % 2, 2), np.arange(100)
    who = ["aggregate"] * 50 + [f"worker {number}" for number in range(50)]
    rows = pd.DataFrame({"perspective": who, "example_id": places % 50, "labels": masks})
    outcomes = Outcomes(places * 0, places, places % 50, places * 0, np.ones(100), masks, masks)
    record = SimpleNamespace(scale="single", labels="ab", label_names=["a", "b"])
    mean = expected_agreement(rows, outcomes, record, 1).mean
    assert 0.8 < mean.low < 0.95 < mean.value == 1


def test_knowing_only_how_strict_each_worker_is_earns_no_pooled_kappa():
    workers = np.arange(1000) // 2
    truth = np.random.default_rng(0).random(1000) < np.where(workers % 2, 0.9, 0.1)
    observed, by_chance = disagreement(truth[:, None], workers[:, None] % 2 == 1, "sets", workers)
    assert observed.sum() == by_chance.sum()


def test_the_chance_test_holds_its_level_when_runs_share_their_texts():
    random, rejected = np.random.default_rng(0), 0
    for _ in range(400):
        test, (truth, said) = ChanceTest("sets"), random.random((2, 50, 1))
        for rate in (0.1, 0.3, 0.5):
            test.add(range(50), truth < rate, said < rate, None)
        rejected += test.p_value() < 0.05
    assert rejected / 400 < 0.083  # 5%, and three standard errors
