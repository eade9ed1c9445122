"""`decoding: generate` for one label per text, and the warning that the labels are unlikely."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from priorscope.backends.requests import Reply
from priorscope.common.errors import PriorscopeError
from priorscope.config.plan import load_plan
from priorscope.fewshot.answers import OneLabel
from priorscope.fewshot.cell import Cell
from priorscope.fewshot.demonstrations import FixedDemonstrations
from priorscope.fewshot.generation import ClassReader
from priorscope.fewshot.template import Template
from priorscope.workflow.project import check_plan
from support import scripted, services
from support.steps import run_steps, stated
from support.workflow import reviews, small_config, write_rows

SENTIMENT = ["negative", "positive"]
SIB200 = Path(os.environ.get("PRIORSCOPE_MIRROR", "unset"), "measuring/sib200")


def read(text, words, finished=True):
    answers = OneLabel(words=[[word] for word in words], listed=words)
    cell = Cell(Template("Input: {text}\nLabel: {label}"), answers, FixedDemonstrations(()), ())
    label = ClassReader(cell).read(text, finished)
    return None if label is None else words[label]


@pytest.mark.parametrize(
    ("text", "words", "expected"),
    [
        ("\n\nPositive.", SENTIMENT, "positive"),
        ("**Label:** positive\n\nNothing in it is negative.", SENTIMENT, "positive"),
        ("It starts out positive, then turns.\n\nLabel: **negative**\n", SENTIMENT, "negative"),
        ('The review is "positive", very positive.', SENTIMENT, "positive"),
        ("Either positive or negative.", SENTIMENT, None),
        ("It is not positive.", SENTIMENT, None),
        ("It isn't **positive**.", SENTIMENT, None),
        ("I do not think this is positive.", SENTIMENT, None),
        ("No positive words here.", SENTIMENT, None),
        ("It is not long but positive.", SENTIMENT, "positive"),
        ("positive\n\nOn reflection:\n\nnegative", SENTIMENT, None),
        ("不相关", ["相关", "无关"], None),
        ("**\u22121**", ["-1", "0", "1"], "-1"),
        ("It is \u22121.", ["-1", "0", "1"], "-1"),
        ("Positively dull.", SENTIMENT, None),
        ("", SENTIMENT, None),
        ("This is not spam.", ["spam", "not_spam"], "not_spam"),
        ("It is non-toxic.", ["toxic", "safe"], None),
        ("I'd say very negative.", ["negative", "very negative"], "very negative"),
        ("No, it is polite.", ["no", "yes"], "no"),
        ("There is no way to tell.", ["no", "yes"], None),
        ("A review like this is B.", ["A", "B"], "B"),
        ("a", ["A", "a"], "a"),
        ("It is A.", ["A", "a"], None),
        ("The score is -1.", ["-1", "0", "1"], "-1"),
        ("About 1.5, or 10.", ["0", "1", "5"], None),
        ("**", ["*", "**"], "**"),
        ("It is **good**", ["*", "**"], None),
        ("这是一条体育新闻。", ["体育", "政治"], "体育"),
        ("Это спорт, а не транспорт.", ["спорт", "наука"], "спорт"),
    ],
)
def test_an_answer_is_the_one_class_that_it_names(text, words, expected):
    assert read(text, words) == expected


def test_of_an_answer_that_was_cut_off_only_a_whole_first_line_counts():
    texts = ["positive\nBecause the", "positive", "Okay, is it positive?\nLet me"]
    assert [read(text, SENTIMENT, finished=False) for text in texts] == ["positive", None, None]


@pytest.mark.skipif(not SIB200.is_dir(), reason="needs PRIORSCOPE_MIRROR")
def test_real_answers_of_gpt_4():
    rows = pd.concat(pd.read_csv(path, sep="\t") for path in SIB200.glob("*/gpt4.tsv"))
    words = sorted(rows["category"].unique())
    named = [[word for word in words if word in answer.lower()] for answer in rows["gpt-4"]]
    expected = [names[0] if len(names) == 1 else None for names in named]
    assert [read(answer, words) for answer in rows["gpt-4"]] == expected


def contrary(prompt):
    """It has the labels the wrong way round, which only a method that learns can mend."""
    if "odd" in prompt.rpartition("Input:")[2]:
        return "Hard to say."
    return f"\n\nThis review is {'bad' if services.knows(prompt) == 'good' else 'good'}."


def test_a_study_with_a_server_that_gives_no_probabilities(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    methods = ["original", "contextual", "affine", "readout"]
    config = small_config(tmp_path, "mock", seeds=[0], methods=methods, decoding="generate")
    write_rows(tmp_path / "test.csv", [*reviews(4, start=100), ("something odd", "pos"), ("odd too", "neg")])
    with services.running(services.anthropic, contrary) as (model, seen):
        model["api"]["parameters"] = {"temperature": None}
        results = run_steps(config | {"models": {"tiny": model}})["main"]
    assert len(seen) == 6 + 24 - 3  # the test rows, and the training rows that are not demonstrations
    metrics = results["metrics"].set_index("method")[["accuracy", "ties"]]
    assert metrics.to_dict("index") == {
        "original": {"accuracy": 0, "ties": 2},
        "affine": {"accuracy": 4 / 6, "ties": 2},
    }
    assert results["priors"].empty
    answered = pd.read_parquet("results/main/predictions/tiny.parquet").query("method == 'original'")
    assert np.stack(answered["probabilities"]).tolist() == [[0, 1], [1, 0]] * 2 + [[0.5, 0.5]] * 2
    notes = " ".join(results.footer.notes)
    assert "are left out: contextual, readout" in notes
    assert "2 of 27 answers (7.4%) did not name exactly one class" in notes
    assert "The first was 'Hard to say.'" in notes
    assert "25 of 27 answers (92.6%) named their class in a sentence" in notes


def scores_rightly_but_writes_good(request):
    if not request.continuations:
        return Reply(text=" good\n")
    shares = [0.2, 0.7] if "good" in request.query else [0.7, 0.2] if "bad" in request.query else [0.4, 0.4]
    scale = 1e-3 if request.prefix == "" else 1
    return Reply(tuple(np.log(scale * np.array(shares))))


def test_both_decodings_are_compared_as_methods_and_only_unlikely_settings_are_named(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    scripted.install(monkeypatch, model=scores_rightly_but_writes_good)
    grid = {"shots": [0, 3], "methods": ["original", "contextual", "majority"], "decoding": ["generate", "score"]}
    results = run_steps(small_config(tmp_path, "scripted/model", **grid))["main"]
    accuracy = results["metrics"].groupby("method")["accuracy"].mean().to_dict()
    assert accuracy == {"original": 1, "contextual": 1, "majority": 0.5, "original_generated": 0.5}
    assert results.method_titles["original_generated"] == "Original (generated)"
    [note] = results.footer.notes
    assert "under 1% of the probability on most rows of reviews (shots 0). " in note
    assert note.removeprefix("tiny: ") in caplog.text
    assert results.footer.unlikely == {"tiny": ["reviews (shots 0)"]}
    assert stated(results)[0] == f"Warning for {note.partition(' The model was')[0]}"


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, "tiny gives no log-probabilities. Put it in an experiment with `decoding: generate`"),
        ({"decoding": "generate", "methods": ["batch"]}, "`batch` needs probabilities"),
        ({"decoding": "generate", "baselines": ["contextual"]}, "`contextual` needs probabilities"),
    ],
)
def test_what_cannot_work_is_refused_before_any_request(tmp_path, monkeypatch, keys, message):
    monkeypatch.chdir(tmp_path)
    model = {"source": "mock", "api": {"base_url": "http://127.0.0.1:1", "scoring": "none"}}
    with pytest.raises(PriorscopeError, match=message):
        check_plan(load_plan(small_config(tmp_path, "mock", **keys) | {"models": {"tiny": model}}))
