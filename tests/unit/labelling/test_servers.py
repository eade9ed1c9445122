"""From `init` to a labelled file with today's servers, and the same through the API."""

import re
from pathlib import Path

import pandas as pd
import pytest
import yaml
from priorscope import FewShotClassifier, label
from priorscope.cli.main import main
from support import services
from support.workflow import reviews, write_rows

WORDS = ("bad", "good")
LABELLED = pd.DataFrame(reviews(24, labels=WORDS)[1:], columns=["text", "label"])
NEW = ["a good one", "a bad one", "good again"]
EXPECTED = ["good", "bad", "good"]


def older_claude(body, answer):
    return services.anthropic(
        {key: value for key, value in body.items() if key != "temperature"}, f"It is **{answer}**."
    )


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up")
    LABELLED.to_csv("coded.csv", index=False)
    write_rows(Path("new.csv"), [("text",), *zip(NEW)])


def initialised(model, *flags, file="coded.csv"):
    assert main(["init", file, "--base-url", model["api"]["base_url"], *flags]) == 0
    return yaml.safe_load(Path("config.yaml").read_text())["experiments"]["main"]


def change_experiment(**keys):
    config = yaml.safe_load(Path("config.yaml").read_text())
    config["experiments"]["main"] |= keys
    Path("config.yaml").write_text(yaml.safe_dump(config))


@pytest.mark.parametrize(
    ("service", "name", "decoding"),
    [(older_claude, "claude-haiku-4.5", ["generate"]), (services.openai, "gpt-5.4-mini", None)],
)
def test_the_catalogues_hosted_models_label_a_file(service, name, decoding):
    with services.running(service) as (model, _):
        assert initialised(model, "--model", name).get("decoding") == decoding
        assert main(["predict", "new.csv", "--method", "affine"]) == 0
    assert pd.read_csv("new-labelled.csv")["label"].tolist() == EXPECTED


@pytest.mark.parametrize(
    ("flags", "methods"),
    [
        ([], ["original", "affine"]),
        (["--decoding", "score"], ["original", "contextual", "in_context", "batch", "affine"]),
    ],
)
def test_init_lets_an_unknown_server_generate(flags, methods):
    experiment = initialised({"api": {"base_url": "http://127.0.0.1:1"}}, "--model", "qwen3:8b", *flags)
    assert [name for name in experiment["methods"] if name in ("hidden", "readout", *methods, "batch")] == methods


def test_init_does_not_score_labels_that_first_tokens_cannot_tell_apart():
    write_rows(Path("stars.csv"), reviews(12, labels=("good", "good enough")))
    experiment = initialised({"api": {"base_url": "http://127.0.0.1:1"}}, "--model", "gpt-5.4-mini", file="stars.csv")
    assert experiment["decoding"] == ["generate"]


def hesitant(prompt):
    """It has no answer for one new row, and for the labelled ones from 20 on."""
    query = prompt.rpartition("Input:")[2]
    return "odd" if any(text in query for text in ["again", *LABELLED["text"][20:]]) else services.knows(prompt)


def test_without_a_run_the_answers_as_they_are_compete_with_the_learners(capsys):
    with services.running(older_claude, hesitant) as (
        model,
        seen,
    ):
        initialised(model, "--model", "claude-haiku-4.5")
        change_experiment(methods=["majority", "original"])
        assert main(["predict", "new.csv"]) == 0
    printed = capsys.readouterr().out
    assert "method original" in printed
    assert re.search(rf"\d of {len(seen)} answers .* did not name", printed)
    assert pd.read_csv("new-labelled.csv")["label"].fillna("").tolist() == ["good", "bad", ""]
    page = Path("new-labelled.html").read_text()
    assert "No label was found for 1." in page
    assert ">No label<" in page


def test_the_api_generates_and_corrects_the_shares(caplog):
    """This model has the labels the wrong way round."""
    with services.running(older_claude, lambda prompt: WORDS[services.knows(prompt) == "bad"]) as (model, _):
        result = label(LABELLED, pd.DataFrame({"text": NEW}), model=model, decoding="generate", method="affine")
        classifier = FewShotClassifier(model, decoding="generate", shots=2).fit(LABELLED["text"], LABELLED["label"])
        assert classifier.predict_proba(NEW[:2]).tolist() == [[1, 0], [0, 1]]
    assert result.rows["label"].tolist() == EXPECTED
    assert result.shares.set_index("label")["share"]["good"] == pytest.approx(2 / 3, abs=0.05)
    assert "taken as they are" in caplog.text


def test_predict_warns_once_of_unlikely_labels_even_if_a_baseline_wins_and_its_advice_works(capsys):
    def never_starts_with_a_label(body, answer):
        return services.ollama(body | {"reasoning_effort": "none"}, f"Okay, {answer}")

    with services.running(never_starts_with_a_label) as (model, _):
        initialised(model, "--model", "talker", "--decoding", "score")
        for methods in (["affine"], ["affine", "tfidf"]):
            change_experiment(methods=methods)
            assert main(["predict", "new.csv", "--out", f"{len(methods)}.csv"]) == 0
            printed = "".join(capsys.readouterr())
            assert f"method {methods[-1]}" in printed
            assert printed.count("The labels together get under 1%") == 1
        change_experiment(methods=["affine"], decoding=["score", "generate"])
        assert main(["predict", "new.csv"]) == 0
    assert pd.read_csv("new-labelled.csv")["label"].tolist() == EXPECTED


def test_init_generates_for_labels_that_share_their_first_word():
    LABELLED.assign(label="very " + LABELLED["label"]).to_csv("coded.csv", index=False)
    with services.running(services.openai) as (model, _):
        assert initialised(model, "--model", "gpt-5.4-mini")["decoding"] == ["generate"]
