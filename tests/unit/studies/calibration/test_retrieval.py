"""`selection: nearest`, on a scripted model that copies the label of the last demonstration."""

import math
import re

import numpy as np
import pandas as pd
import pytest
import yaml
from priorscope import FewShotClassifier
from priorscope.backends.requests import Reply, Request
from priorscope.cli.main import main
from priorscope.common.errors import PriorscopeError
from priorscope.common.seeding import generator
from priorscope.common.tables import read_frame
from priorscope.fewshot.retrieval import WordIndex
from support import scripted
from support.steps import run_steps
from support.workflow import write_rows

TOPICS = {"pets": ["cat", "dog", "fur", "paw", "vet"], "cars": ["van", "oil", "gear", "road", "tyre"]}


def copies(request):
    last = re.findall(r"Label: (\w+)", request.prefix)[-1:]
    noise = generator(request.context).normal(0, 0.3, len(request.continuations))
    return Reply(tuple(noise - [1 if [label] == last else 4 for label in request.continuations]))


def topical_rows(count, start=0):
    labels = [list(TOPICS)[number % 2] for number in range(count)]
    return [
        (" ".join([*generator(number).choice(TOPICS[label], 3), f"n{number}"]), label)
        for number, label in enumerate(labels, start)
    ]


@pytest.fixture
def configure(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scripted.install(monkeypatch, m=copies)

    def configure(rows, **keys):
        write_rows(tmp_path / "d.csv", [("text", "label"), *rows])
        experiment = {"study": "calibration", "models": "scripted/m", "datasets": "d", "shots": 3, "seeds": 0}
        experiment |= {"selection": "nearest", "methods": "original"} | keys
        config = {"datasets": {"d": {"train": "d.csv", "near_copies": "warn"}}, "experiments": {"e": experiment}}
        (tmp_path / "config.yaml").write_text(yaml.safe_dump(config))
        return config

    return configure


def demonstrations(prefix):
    return re.findall(r"Input: (.*)\nLabel: (\w+)", prefix)


def bm25(query, text, texts):
    words, mean_length = text.split(), np.mean([len(each.split()) for each in texts])
    total = 0
    for word in query.split():
        holding, count = sum(word in each.split() for each in texts), words.count(word)
        rarity = math.log(1 + (len(texts) - holding + 0.5) / (holding + 0.5))
        total += rarity * count * 2.2 / (count + 1.2 * (0.25 + 0.75 * len(words) / mean_length))
    return total


def test_bm25_follows_its_formula():
    texts, queries = ["a cat", "a cat and a dog", "dog dog dog", "a van ?"], ["cat dog", "a a van ?", "unseen"]
    expected = [[bm25(query, text, texts) for text in texts] for query in queries]
    np.testing.assert_allclose(WordIndex(texts).similarities([query.upper() for query in queries]), expected)


def test_the_most_similar_rows_of_other_folds_come_last(configure):
    rows = topical_rows(30)
    results = run_steps(configure([*rows, *((text.upper(), label) for text, label in rows[:5])], folds=3))["e"]
    training = read_frame(results.folder / "samples.parquet", part="training")
    fold_of, texts = dict(zip(training["text"], training["fold"], strict=True)), training["text"].str.lower().tolist()
    prompts = read_frame(results.folder / "prompts.parquet")
    assert len(prompts) == 35
    for prompt in prompts.itertuples():
        allowed = {text: bm25(prompt.text.lower(), text.lower(), texts) for text in fold_of}
        allowed = {text: score for text, score in allowed.items() if fold_of[text] != fold_of[prompt.text]}
        retrieved = [text for text, _ in demonstrations(prompt.prefix)]
        assert prompt.text.lower() not in map(str.lower, retrieved)
        assert [allowed[text] for text in retrieved] == pytest.approx(sorted(allowed.values())[-3:])
    assert results["metrics"]["macro_f1"].tolist() == [1]


@pytest.mark.parametrize("folds", [5, None])
def test_shuffled_labels_cannot_be_retrieved_even_when_every_text_is_repeated(configure, folds):
    texts, labels = zip(*topical_rows(200), strict=True)
    rows = list(zip(texts, generator("shuffle").permutation(labels), strict=True))
    rows += [(text.upper(), label) for text, label in rows]
    results = run_steps(configure(rows, folds=folds, methods=["original", "batch", "affine"]))["e"]
    assert results["metrics"]["macro_f1"].max() < 0.65


def test_each_query_is_calibrated_by_the_probes_of_its_own_demonstrations(configure):
    results = run_steps(configure(topical_rows(30), methods=["contextual", "leave_one_out"]))["e"]
    prompts = read_frame(results.folder / "prompts.parquet", role="test").set_index("text")
    predictions = read_frame(next(results.folder.glob("predictions/*")))
    assert prompts["prefix"].nunique() > 3

    def ask(shown, text):
        prefix = "".join(f"Input: {each}\nLabel: {label}\n\n" for each, label in shown)
        request = Request(prefix, f"Input: {text}\nLabel: ", ("cars", "pets"))
        raw = np.exp(copies(request).log_probabilities)
        return raw / raw.sum()

    for row in predictions.itertuples():
        shown = demonstrations(prompts.at[row.text, "prefix"])
        held_out = [ask(shown[:index] + shown[index + 1 :], text) for index, (text, _) in enumerate(shown)]
        by_class = pd.DataFrame(held_out).groupby(np.array(shown)[:, 1]).mean()
        expected = ask(shown, row.text) / (ask(shown, "N/A") if row.method == "contextual" else by_class.mean().values)
        np.testing.assert_allclose(row.probabilities, expected / expected.sum())


@pytest.mark.parametrize("methods", ["affine", "original"])
def test_a_learner_that_sees_held_out_labels_in_its_prompts_is_said_to(configure, capsys, methods):
    configure(topical_rows(30), methods=methods, folds=3)
    assert main(["check"]) == 0
    assert ("show labels of the held-out fold" in " ".join(capsys.readouterr().out.split())) == (methods == "affine")


def test_one_experiment_compares_nearest_with_random(configure):
    sets = {"random": {}, "nearest": {"selection": "nearest"}}
    results = run_steps(configure(topical_rows(60), selection="random", demonstrations=sets, seeds=[0, 1]))["e"]
    row = results["contrasts"].iloc[0]
    assert (row["demonstration_set"], row["reference"]) == ("nearest", "random")
    assert row["difference"] > 0.5


def test_predict_and_the_classifier_retrieve(configure, tmp_path):
    rows, new = topical_rows(40), topical_rows(6, start=100)
    configure(rows)
    write_rows(tmp_path / "new.csv", [("text",), *((text,) for text, _ in new)])
    assert main(["predict", "new.csv", "--method", "original", "--out", "out.csv"]) == 0
    assert pd.read_csv("out.csv")["label"].tolist() == [label for _, label in new]
    texts = [text for text, _ in new]
    classifier = FewShotClassifier("scripted/m", selection="nearest", shots=3).fit(*zip(*rows, strict=True))
    np.testing.assert_allclose(classifier.predict_proba(texts)[2:3], classifier.predict_proba(texts[2:3]))
    classifier.set_params(method="original").fit(*zip(*rows, strict=True))
    assert classifier.predict(texts).tolist() == [label for _, label in new]


def test_check_shows_what_a_prior_per_query_costs(configure, capsys):
    configure(topical_rows(30), methods=["original", "batch", "contextual", "channel"])
    assert main(["check"]) == 0
    counts = dict(re.findall(r"^  (.*): (\d+) requests", capsys.readouterr().out, re.MULTILINE))
    assert counts == {"the test prompts alone": "6", "with contextual": "12", "with channel": "18"}


def test_too_few_rows_to_retrieve_is_one_error(configure):
    with pytest.raises(PriorscopeError, match=r"4 training row.*too few for 5 shots"):
        run_steps(configure(topical_rows(6), shots=5, folds=3))
