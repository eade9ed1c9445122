"""Sampling, label spaces, templates and probes."""

import re
from collections import Counter

import pytest
from priorscope.backends.requests import Reply
from priorscope.common.errors import PriorscopeError
from priorscope.config.datasets import DatasetWording
from priorscope.fewshot import methods
from priorscope.fewshot.answers import label_space
from priorscope.fewshot.probes import random_texts
from priorscope.fewshot.template import Example, Template, stray_fields
from sklearn.feature_extraction.text import CountVectorizer
from support import scripted
from support.data import load
from support.steps import run_steps
from support.studies import samples_and_prompts
from support.workflow import reviews, small_config, write_rows


@pytest.fixture
def build(tmp_path):
    def build(train=None, test=None, **settings):
        dataset = {
            "train": str(write_rows(tmp_path / "train.csv", train or reviews(40))),
            "test": str(write_rows(tmp_path / "test.csv", test or reviews(30, start=100))),
            "template": "In: {text}\nOut: {label}",
        }
        grid = {"study": "calibration", "shots": 4, "seeds": 0, "eval_size": 10, "methods": "original"}
        samples, prompts = samples_and_prompts(dataset, **grid | settings)
        return samples.frame[samples.frame["part"] == "demonstration"], prompts, samples.record

    return build


@pytest.mark.parametrize(
    "more",
    [
        {"seeds": [5, 0]},
        {"eval_size": 20},
        {"label_spaces": ["numbers", "original"]},
        {"shots": [6, 4]},
        {"methods": ["contextual", "domain_test", "in_context", "supervised"]},
    ],
)
def test_a_larger_grid_keeps_every_test_prompt(build, more):
    assert set(build()[1]["prompt"]) < set(build(**more)[1]["prompt"])


@pytest.mark.parametrize("selection", ["random", "balanced", "first"])
def test_an_evaluation_text_is_never_a_demonstration(build, selection):
    leaked = [(f" {text.upper()}", label) for text, label in reviews(30, start=100)[1:]]
    shown, _, record = build([("text", "label"), *leaked, *reviews(4)[1:]], selection=selection)
    assert set(shown["text"]) == {text for text, _ in reviews(4)[1:]}
    assert "30 evaluation texts are also in the training data" in record.notes[0]
    with pytest.raises(PriorscopeError, match=r"has 4 training row.*too few for 5 shots"):
        build([("text", "label"), *leaked, *reviews(4)[1:]], selection=selection, shots=5)


def test_a_split_keeps_equal_texts_together(tmp_path):
    frame, _ = load(write_rows(tmp_path / "all.csv", reviews(50) + reviews(50)[1:]))
    assert frame.groupby("text")["split"].nunique().max() == 1
    assert (frame["split"] == "test").sum() == 20


def test_selections(build):
    skewed = [("text", "label"), *((f"text {number}", "pos" if number < 5 else "neg") for number in range(60))]
    assert build(skewed, selection="first")[0]["text"].tolist() == [f"text {number}" for number in range(4)]
    assert set(build(skewed, selection="balanced", seeds=list(range(9)))[0].groupby("seed")["label"].sum()) == {2}
    shown, _, record = build(skewed, seeds=list(range(200)), eval_size=1)
    assert 0.05 < shown["label"].mean() < 0.12
    assert shown["text"].nunique() == 60
    assert re.search(r"lack a class: \d+ ha(s|ve) no pos", record.notes[-1])


def test_a_balanced_evaluation_that_runs_short_says_so(build):
    test = [("text", "label"), *((f"test {number}", "pos" if number < 2 else "neg") for number in range(30))]
    _, rows, record = build(test=test, eval_selection="balanced")
    assert sorted(rows["label"]) == [0, 0, 1, 1]
    assert "Balancing leaves 4 evaluation rows, for lack of 'pos'." in record.notes


def test_demonstration_sets_share_a_label_order_and_lean_as_asked(build):
    topics = {"sport": "goal match team", "money": "bank profit shares"}
    rows = [(f"{topics[own]} {topics[other]} n{n}", own) for n in range(10) for own in topics for other in topics]
    sets = {name: {"like": name} for name in topics} | {"named": {"rows": ["train-3", "train-1"]}}
    shown, _, _ = build([("text", "label"), *rows], [("text", "label"), ("a", "sport")], demonstrations=sets)
    by_set = dict(iter(shown.groupby("demonstration_set")))
    assert by_set["sport"]["label"].tolist() == by_set["money"]["label"].tolist()
    assert all(by_set[name]["text"].str.contains(words).all() for name, words in topics.items())
    assert by_set["named"]["text"].tolist() == [rows[2][0], rows[0][0]]


@pytest.mark.parametrize("seed", range(10))
def test_label_spaces(seed):
    words = [["a"], ["b", "b2"], ["c"]]
    permuted, numbers, symbols = (label_space(name, words, "d", seed) for name in ("permuted", "numbers", "symbols"))
    assert sorted(permuted.words) == words
    assert all(new != old for new, old in zip(permuted.words, words, strict=True))
    assert (permuted.listed, numbers.listed, sorted(numbers.continuations)) == (
        ["a", "b", "c"],
        list("012"),
        list("012"),
    )
    assert len(set(symbols.continuations) & {"@", "#", "$", "%", "*", "^", "##", "$$", "%%", "**"}) == 3


def test_braces_stay_text():
    template = Template('{"in": {text}}\n{label}', "Pick {labels_or} {x}.").listing(["{text}", "b"])
    assert (
        template.prefix([Example("{label} {0}", "{text}")]).text
        == 'Pick {text} or b {x}.\n\n{"in": {label} {0}}\n{text}\n\n'
    )
    assert template.query("{label}") == '{"in": {label}}\n'


def test_leave_one_out_probes(build):
    shown, rows, _ = build(methods=["in_context", "domain_pmi"], shuffles=[2])
    blocks = [f"In: {row.text}\nOut: {['neg', 'pos'][row.label]}\n\n" for row in shown.itertuples()]
    expected = ["".join(blocks[:i] + blocks[i + 1 :]) + f"In: {text}\nOut: " for i, text in enumerate(shown["text"])]
    assert rows.loc[rows["role"] == "held_out", "prompt"].tolist() == expected
    mixed = rows.loc[rows["role"] == "shuffled", "text"]
    assert [sorted(text.split()) for text in mixed] == [sorted(text.split()) for text in shown["text"].repeat(2)]
    assert mixed.nunique() > 4
    assert rows.loc[rows["role"] == "bare_cue", "prompt"].tolist() == ["Out: "]


def test_random_texts_follow_count_vectorizers_frequencies():
    texts = ["The cat, the DOG & a cat's toy", "the end"]
    words = [word for text in texts for word in CountVectorizer().build_analyzer()(text)]
    drawn = random_texts(texts, 2000, "test")
    assert {len(text.split()) for text in drawn} == {len(words) // 2}
    shares = {word: count / 8000 for word, count in Counter(" ".join(drawn).split()).items()}
    assert shares == pytest.approx({word: count / len(words) for word, count in Counter(words).items()}, abs=0.02)


def test_fields_that_nothing_fills_are_reported():
    assert not stray_fields(DatasetWording(instruction='Pick {labels_or}, as in {"a": 1}.'))
    other = {"other": {"template": "{title}: {text} {label}", "instruction": "{label}"}}
    assert [note.partition(" is ")[0] for note in stray_fields(DatasetWording(templates=other))] == [
        "{title} in the template",
        "{label} in the instruction",
    ]


def test_a_method_without_parameters_gets_the_main_lambda_and_shuffles(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    seen = []
    spy = methods.Method(lambda evidence: seen.append(evidence) or evidence.test, "Spy", "nothing", ("shuffled",))
    monkeypatch.setitem(methods.METHODS, "spy", spy)
    scripted.install(monkeypatch, m=lambda request: Reply((-1.0, -2.0)))
    run_steps(small_config(tmp_path, "scripted/m", methods="spy", seeds=0, lambdas=[0.25, 1], shuffles=[1, 5]))
    [evidence] = seen
    assert (evidence.lambda_, len(evidence.probes["shuffled"]), len(evidence.probe_classes["shuffled"])) == (0.25, 3, 3)
