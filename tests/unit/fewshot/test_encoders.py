"""`embedding` and `blend`: the encoder against a plain forward pass, the regression against scikit-learn."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
import yaml
from priorscope import FewShotClassifier
from priorscope.backends.service import Service
from priorscope.cli.main import main
from priorscope.config.plan import resolve_encoder
from priorscope.fewshot import regression
from priorscope.fewshot.models import LiveEncoder
from priorscope.labelling.predict import labeller, pipeline
from scipy.sparse import csr_matrix
from sklearn.linear_model import Ridge
from sklearn.utils.class_weight import compute_sample_weight
from support import scripted
from support.annotators import write_ratings
from support.models import save_tiny_encoder
from support.steps import run_steps


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scripted.install(monkeypatch, m=scripted.knows_but_cannot_say, e=scripted.encodes_good)


def test_a_long_text_is_read_whole_in_windows(tmp_path):
    source = save_tiny_encoder(tmp_path / "encoder", context=16)
    model, tokenizer = (
        transformers.AutoModel.from_pretrained(source),
        transformers.AutoTokenizer.from_pretrained(source),
    )
    texts, service = ["a good film", "dull " * 9 + "but the end is great and then some more"], encoder(source)
    for text, states in zip(texts, LiveEncoder(service)(texts), strict=True):
        start, *ids = tokenizer(text).input_ids
        windows = [[start, *ids[place : place + 15]] for place in range(0, len(ids), 15)]
        layers = [model(torch.tensor([each]), output_hidden_states=True).hidden_states for each in windows]
        means = [torch.cat([each[layer][0] for each in layers]).mean(dim=0).detach() for layer in (2, 3, 4, 5, 6)]
        np.testing.assert_allclose(states, np.stack(means), atol=1e-5)
    assert len(windows) > 1
    again = encoder(source)
    LiveEncoder(again)(texts)
    assert (service.computed, again.computed) == (2, 0)


def encoder(source):
    return Service.of(resolve_encoder(str(source)), "cache")


@pytest.mark.parametrize("helps", [False, True])
@pytest.mark.parametrize(("inverted", "tolerance"), [(70, 1e-8), (40, 5e-3)], ids=["few rows", "many rows"])
def test_ridge_is_scikit_learns_and_takes_the_optional_features_that_help(helps, inverted, tolerance, monkeypatch):
    monkeypatch.setattr(regression, "MOST_ROWS_FOR_INVERSE", inverted)
    random = np.random.default_rng(0)
    classes = random.choice(3, 90, p=[0.6, 0.3, 0.1])
    informative, noise = random.normal(np.eye(3)[classes], 0.3), random.normal(size=(90, 30))
    features, optional = (noise / 5, informative / 4) if helps else (informative, noise)
    weights = compute_sample_weight("balanced", classes[:70])
    joined = np.hstack([features, optional * np.sqrt(max(regression.OPTIONAL_WEIGHTS) if helps else 0)])
    expected = Ridge(3).fit(joined[:70], np.eye(3)[classes[:70]], weights).predict(joined[70:])
    classify = regression.ridge_regression(features[:70], csr_matrix(optional[:70]), classes[:70])
    scores = classify(features[70:], csr_matrix(optional[70:]))
    np.testing.assert_allclose(scores / regression.LOG_ODDS_PER_UNIT, expected, atol=tolerance)


def write_reviews(
    name, count, start=0, words=("a poor film that I did not like", "a good film that I would see again")
):
    rows = [(f"{words[number % 2]} {number * 7919}", "ab"[number % 2]) for number in range(start, start + count)]
    pd.DataFrame(rows, columns=["text", "truth" if start else "label"]).to_csv(name, index=False)


def test_a_run_check_status_and_predict_share_the_encoders_states(capsys, monkeypatch):
    write_reviews("d.csv", 40)
    write_reviews("new.csv", 12, 100)
    write_ratings(Path("ratings.csv"), texts=20)
    common = {"encoder": "scripted/e", "folds": 2, "seeds": [0]}
    experiments = {
        "e": {
            "study": "calibration",
            "models": "scripted/m",
            "datasets": "d",
            "shots": 2,
            "methods": ["embedding", "blend"],
        },
        "votes": {"study": "annotators", "datasets": "r", "methods": ["embedding"]},
    }
    config = {"datasets": {"d": {"train": "d.csv"}, "r": {"train": "ratings.csv", "annotator": "who"}}}
    config["experiments"] = {name: common | each for name, each in experiments.items()}
    Path("config.yaml").write_text(yaml.safe_dump(config))
    assert main(["check"]) == 0
    assert "--- Model scripted/e ---\n0 requests are stored; 40 are still to compute" in capsys.readouterr().out
    run_steps(config)
    assert pd.read_csv("results/e/metrics.csv")["macro_f1"].min() > 0.9
    assert set(pd.read_csv("results/votes/metrics.csv")["method"]) == {"embedding"}
    assert main(["status"]) == 0
    assert ["e", "scripted/e", "40", "40", "done"] in map(str.split, capsys.readouterr().out.splitlines())

    monkeypatch.setattr(labeller, "MOST_ROWS_WITH_STATES", 5)
    for work in ("Computed 24 requests", "Computed 0 requests"):
        assert main(["predict", "new.csv", "--experiment", "e", "--method", "blend"]) == 0
        assert work in capsys.readouterr().out
    labelled = pd.read_csv("new-labelled.csv")
    assert labelled["label"].tolist() == labelled["truth"].tolist()
    assert "The sentence encoder was scripted/e" in Path("new-labelled.html").read_text()
    classifier = FewShotClassifier(method="embedding", encoder="scripted/e", shots=0)
    assert classifier.fit(*pd.read_csv("d.csv").T.to_numpy()).score(labelled["text"], labelled["truth"]) == 1


GERMAN = ("ein schlechter Film, der mir nicht gefallen hat", "ein guter Film, den ich wieder sehen würde")


@pytest.mark.parametrize(
    ("words", "flags", "models", "encoder_name"),
    [
        (("this film was a bad one", "this film was a good one"), [], ["smollm2-135m"], "mpnet"),
        (GERMAN, [], None, "multilingual"),
        (GERMAN, ["--model", "scripted/m"], ["scripted/m"], "multilingual"),
        (("this film was a bad one " * 50, "this film was a good one " * 50), [], None, "mpnet"),
    ],
)
def test_init_chooses_for_the_language_and_the_length(words, flags, models, encoder_name, capsys):
    write_reviews("d.csv", 20, words=words)
    assert main(["init", "d.csv", *flags]) == 0
    config = yaml.safe_load(Path("config.yaml").read_text())
    experiment = config["experiments"]["main"]
    assert (experiment.get("models"), experiment["methods"][-1]) == (models, "blend" if models else "embedding")
    assert encoder_name in experiment["encoder"] in capsys.readouterr().out.rpartition("Note: The texts are")[2]
    assert config["models"] == {name: {"dtype": "fast"} for name in [*(models or []), experiment["encoder"]]}


def test_rows_without_a_label_count_for_the_language(capsys):
    english = [(f"The parcel number {row} arrived late and was damaged", "ab"[row % 2]) for row in range(30)]
    spanish = [(f"El paquete número {row} llegó muy tarde y estaba dañado", "") for row in range(30)]
    pd.DataFrame(english + spanish, columns=["text", "label"]).to_csv("d.csv", index=False)
    pd.DataFrame(english, columns=["text", "label"]).to_csv("english.csv", index=False)
    assert main(["init", "d.csv"]) == 0
    assert "multilingual" in yaml.safe_load(Path("config.yaml").read_text())["experiments"]["main"]["encoder"]
    for file, warns in (("d.csv", True), ("english.csv", False)):
        capsys.readouterr()
        assert main(["predict", file, "--method", "tfidf"]) == 0
        assert ("50% of this file's texts look like the language 'es', but only 0%" in capsys.readouterr().out) == warns


def test_blend_is_taken_unless_clearly_beaten_and_long_work_is_announced(capsys, monkeypatch):
    write_reviews("d.csv", 40)
    write_reviews("new.csv", 200, 100)
    assert main(["init", "d.csv", "--model", "scripted/m", "--encoder", "scripted/e"]) == 0
    monkeypatch.setattr(pipeline, "FEWEST_FOR_TIMING", 100)
    monkeypatch.setattr(pipeline, "LONG_MINUTES", 0)
    assert main(["predict", "new.csv"]) == 0
    record = json.loads(Path("new-labelled.json").read_text())
    assert (record["setting"]["method"], record["expected"]["baselines"]["TF-IDF"]["value"]) == ("blend", 1)
    assert "`--method embedding` would take about" in capsys.readouterr().out
