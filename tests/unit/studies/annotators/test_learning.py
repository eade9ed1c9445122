"""Learning each annotator, machines, and doubtful labels, through whole studies."""

import numpy as np
import pandas as pd
import pytest
from priorscope.common.errors import PriorscopeError
from priorscope.common.tables import read_frame
from priorscope.config.experiments import ENGLISH_ENCODER
from priorscope.fewshot.learners import LEARNERS, Features
from priorscope.studies.annotators.annotator_model import AnnotatorModel, LabelledTexts
from priorscope.studies.outputs import tabulate
from sklearn.metrics import cohen_kappa_score, log_loss
from support import annotators, scripted
from support.annotators import heat, write_ratings
from support.steps import run_steps, stated
from support.studies import samples_and_prompts

THREE = {"ann": 0.3, "bob": 0.5, "cyd": 0.7}
LEARNING = {"study": "annotators", "models": "scripted/m", "datasets": "d", "prompting": [], "methods": "readout"}


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scripted.install(monkeypatch, m=annotators.mute_reader, e=scripted.encodes_good)


def study(dataset, **experiment):
    return run_steps({"datasets": {"d": dataset}, "experiments": {"e": LEARNING | experiment}})["e"]


@pytest.mark.parametrize("encoder", ["scripted/e", pytest.param(ENGLISH_ENCODER, marks=pytest.mark.slow)])
def test_the_read_out_finds_views_that_the_answers_do_not_give(encoder, tmp_path):
    dataset = {"train": write_ratings(tmp_path / "d.csv", texts=200, annotators=THREE), "annotator": "who"}
    grid = {"prompting": "icl", "decoding": "score", "shots": 4, "seeds": 0, "folds": 3}
    results = study(dataset, methods=list(LEARNERS), encoder=encoder, **grid)
    sentences, table = stated(results), tabulate(results, "learnt")[0].set_index("perspective")
    assert "gave one answer to every text" in sentences[1]
    assert (table[["Prior", "Posterior", "Majority", "Affine"]].astype(float).abs() < 0.1).all(axis=None)
    assert (table[["Read-out", "Hidden"]].astype(float) > 0.65).all(axis=None)
    assert any(sentence.startswith("scripted/m (Read-out) can stand in") for sentence in sentences)
    prompts = read_frame(results.folder / "prompts.parquet", group="(all)")
    assert len(prompts) == prompts["text"].nunique() == 200
    rows = read_frame(results.folder / "predictions/scripted%2Fm.parquet", group="(all)", method="readout")
    rows = rows.assign(said=rows["probabilities"].str[1], truth=rows["labels"].str[0] == "yes")
    shares = rows.groupby("perspective")[["said", "truth"]].mean()
    np.testing.assert_allclose(shares["said"], shares["truth"], atol=0.02)


def test_a_crowd_with_one_text_each_gets_the_kappa_of_its_vote(tmp_path):
    rows = pd.read_csv(write_ratings(tmp_path / "d.csv", texts=100, annotators={"a": 0.5}))
    rows.assign(who=[f"worker {number}" for number in range(100)]).to_csv("d.csv", index=False)
    results = study({"train": "d.csv", "annotator": "who"}, methods="readout", folds=3)
    kappas = results["metrics"].set_index("perspective")["kappa"]
    assert kappas.drop("aggregate").max() == 0
    assert kappas["aggregate"] > 0.6
    assert f"Read-out {kappas['aggregate']:.2f} " in " ".join(stated(results))


def test_ordered_labels(tmp_path):
    path = write_ratings(tmp_path / "d.csv", lambda level, by: round(np.clip(6 * level + 3 - 6 * by, 0, 6)), 150, THREE)
    results = study({"train": path, "annotator": "who", "ordinal": True}, folds=3)
    assert (results["metrics"]["weighted_kappa"] > 0.85).all()
    assert (results["metrics"]["mean_absolute_error"] < 0.6).all()
    assert results["stand_in"]["scoring"].tolist() == ["rmse"]


def test_a_scale_whose_two_ends_look_alike_is_learnt_as_well_as_without_its_order():
    random = np.random.default_rng(0)
    stance, folds = random.choice(3, 600, p=[0.3, 0.4, 0.3]), np.arange(600) % 5
    votes = pd.DataFrame({"row": range(600), "perspective": "vote", "labels": 1 << stance})
    features, kappas = Features((stance != 1)[:, None] + random.normal(0, 0.7, (600, 5))), {}
    for scale in ("single", "ordinal"):
        labelled = LabelledTexts([""] * 600, folds, np.ones(600, bool), votes, ["vote"], scale, 3)
        model = AnnotatorModel(LEARNERS["affine"].fit, features, labelled, stance, 3)
        said = model.predict(model.training_scores, pd.Index(["vote"]), folds).preferences.argmax(axis=1)
        kappas[scale] = cohen_kappa_score(stance == 1, said == 1)
    assert kappas["single"] > 0.8
    assert kappas["ordinal"] == pytest.approx(kappas["single"], abs=0.02)


def test_wrong_and_missing_labels_of_sets_with_no_annotator_are_the_most_doubtful(tmp_path):
    rows = [(f"text of heat {level}", "hot" if level > 50 else "cold") for level in range(100)]
    rows[3], rows[97] = (rows[3][0], "cold, hot"), (rows[97][0], "none")
    pd.DataFrame(rows, columns=["text", "label"]).to_csv("d.csv", index=False)
    results = study({"train": "d.csv", "multilabel": True}, aggregates="union")
    worst = pd.read_csv(results.folder / "doubtful.csv")[:2]
    assert set(zip(map(heat, worst["text"]), worst["label"], worst["votes"], strict=True)) == {
        (0.03, "hot", 1),
        (0.97, "hot", 0),
    }
    assert results["stand_in"].empty


def test_machines_need_no_model_and_are_in_no_vote(tmp_path):
    people = pd.read_csv(write_ratings(tmp_path / "d.csv", texts=100, annotators=dict.fromkeys("abc", 0.8)))
    texts = people.drop_duplicates("text")
    good = texts.assign(who="good", label=np.where(texts["text"].map(heat) > 0.8, "yes", "no"))
    machines = [good, *(texts.assign(who=f"lazy {number}", label="no") for number in range(4))]
    pd.concat([people, *machines]).to_csv("d.csv", index=False)
    dataset = {"train": "d.csv", "annotator": "who", "machines": [rows["who"].iloc[0] for rows in machines]}
    results = study(dataset, models=[], methods="original", epsilon=0.2)
    verdicts = results["stand_in"].set_index("model")[["items", "passes", "beats_constant"]]
    assert (verdicts.loc["good"].tolist(), verdicts.loc["lazy 0"].tolist()[::2]) == ([100, True, True], [100, False])
    assert stated(results)[0].startswith("good (machine) can stand in")
    votes = read_frame(results.folder / "samples.parquet", perspective="aggregate").set_index("text")["labels"]
    assert (votes == 2).to_dict() == ((people["label"] == "yes").groupby(people["text"]).sum() > 1).to_dict()
    doubts = results["doubtful"]
    assert (set(doubts["annotators"]), doubts["votes"].is_monotonic_increasing) == ({3}, True)
    with pytest.raises(PriorscopeError, match="'good' in `groups` and in `machines`"):
        samples_and_prompts(dataset, study="annotators", groups={"d": [["a", "good"]]})


def test_notes_on_one_class_and_on_too_few_shared_texts(tmp_path):
    path = write_ratings(tmp_path / "d.csv", texts=40, annotators=THREE | {"never": 9})
    results = study({"train": path, "annotator": "who"}, methods="majority")
    notes = " ".join(results.footer.notes)
    assert "gave all their training texts the same label: never" in notes
    assert "never gave all evaluation texts the same label" in notes
    assert any("of the dataset 'd' cannot be tested" in sentence for sentence in stated(results))


def crowd(random, signal):
    """300 annotators with about ten labels each, and biases of their own."""
    levels, biases = random.normal(size=1000), random.normal(size=300)
    rows, who = np.arange(1000).repeat(3), random.integers(0, 300, 3000)
    said = 2 * levels[rows] + biases[who] + random.logistic(size=3000) > 0
    people = pd.DataFrame({"row": rows, "perspective": who.astype(str), "labels": 1 << said})
    votes = pd.DataFrame({"row": range(1000), "perspective": "vote", "labels": 1 << (said.reshape(-1, 3).sum(1) > 1)})
    judgements, folds = pd.concat([people, votes]), np.arange(1000) % 5
    labelled = LabelledTexts([""] * 1000, folds, np.ones(1000, bool), judgements, ["vote"], "single", 2)
    features = Features(signal * levels[:, None] + random.normal(size=(1000, 20)))
    model = AnnotatorModel(LEARNERS["affine"].fit, features, labelled, judgements["labels"].to_numpy() >> 1, 2)

    def predict(texts, names):
        return model.predict(model.training_scores[texts], pd.Index(names), folds[texts]).probabilities

    return predict, rows, who.astype(str), said, biases


def test_annotators_with_few_labels_each_get_offsets_that_help():
    predict, rows, who, said, biases = crowd(np.random.default_rng(0), signal=1)
    as_themselves, as_strangers = (predict(rows, names) for names in (who, ["new"] * 3000))
    assert log_loss(said, as_themselves) < log_loss(said, as_strangers) - 0.01
    offsets = predict(np.zeros(300, int), np.arange(300).astype(str))[:, 1]
    assert np.corrcoef(offsets, biases)[0, 1] > 0.4


def test_features_that_know_nothing_predict_nothing_out_of_fold():
    predict, rows, _, said, _ = crowd(np.random.default_rng(1), signal=0)
    assert log_loss(said, predict(rows, ["new"] * 3000)) > np.log(2) - 0.005
