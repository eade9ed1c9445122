import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from priorscope import FewShotClassifier, PriorscopeError, calibrate, score
from priorscope.backends.local import loading
from priorscope.backends.local.engine import selfcheck
from priorscope.backends.requests import Reply
from priorscope.backends.service import Service
from priorscope.common.seeding import generator
from priorscope.fewshot.methods import METHODS
from scipy.special import softmax
from sklearn.base import clone
from support import scripted
from support.models import plain_score, save_tiny_model, tiny_tokenizer
from support.workflow import reviews
from transformers import AutoModelForCausalLM

TEXTS, LABELS = zip(*reviews(10, labels=(3, 7))[1:], strict=True)


@pytest.fixture
def classifier(tiny_model, tmp_path):
    model = {"source": str(tiny_model), "device": "cpu"}
    return FewShotClassifier(model, method="contextual", shots=2, labels={7: "good", 3: "very bad"}, cache_dir=tmp_path)


def test_it_equals_contextual_calibration_by_plain_forward_passes(classifier, tiny_model):
    classifier = clone(classifier).fit(TEXTS, LABELS)
    model, tokenizer = AutoModelForCausalLM.from_pretrained(tiny_model), tiny_tokenizer()

    def plain(text):
        context = tokenizer.encode(f"{classifier.prompt_}Input: {text}\nLabel:")
        return np.array([plain_score(model, context, tokenizer.encode(word)[1:]) for word in (" very bad", " good")])

    expected = np.array([softmax(plain(text) - plain("N/A")) for text in ("one", "{two}")])
    np.testing.assert_allclose(classifier.predict_proba(["one", "{two}"]), expected, atol=1e-4)
    assert classifier.predict(["one", "{two}", "N/A"]).tolist() == [*np.array([3, 7])[expected.argmax(axis=1)], None]


def test_threads_can_share_a_classifier(classifier, tmp_path):
    parts = [[f"film {number} was {word}" for word in ("good", "very bad indeed")] for number in range(16)]
    alone = clone(classifier).set_params(cache_dir=tmp_path / "alone").fit(TEXTS, LABELS)
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(classifier.fit(TEXTS, LABELS).predict_proba, parts))
    np.testing.assert_allclose(found, [alone.predict_proba(part) for part in parts], atol=1e-5)


def test_scores_equal_plain_forward_passes_and_are_stored(tiny_model, tmp_path, monkeypatch):
    model, tokenizer = AutoModelForCausalLM.from_pretrained(tiny_model), tiny_tokenizer()
    entry, prompts, words = (
        {"source": str(tiny_model), "device": "cpu"},
        ["it was", "it </s> is"],
        [" very bad", " good"],
    )
    expected = [
        [plain_score(model, tokenizer.encode(prompt), tokenizer.encode(word)[1:]) for word in words]
        for prompt in prompts
    ]
    np.testing.assert_allclose(score(entry, prompts, words, cache_dir=tmp_path), expected, atol=1e-4)
    ragged = score(entry, prompts, [words, words[1:]], cache_dir=tmp_path)
    np.testing.assert_allclose(ragged, [expected[0], [expected[1][1], np.nan]], atol=1e-4)
    monkeypatch.setattr(Service, "responder", property(lambda _: pytest.fail("the model was opened")))
    repeated = score(entry, prompts, [*words, words[0]], cache_dir=tmp_path)
    np.testing.assert_allclose(repeated, np.array(expected)[:, [0, 1, 0]], atol=1e-4)
    np.testing.assert_allclose(score(entry, np.array(prompts), tuple(words), cache_dir=tmp_path), expected, atol=1e-4)


def test_score_names_a_prompt_that_is_too_long(tiny_model, tmp_path):
    with pytest.raises(PriorscopeError, match=r"for 'long long .* reads at most 2048"):
        score(tiny_model, ["a short one", "long " * 500, "more"], [" good"], cache_dir=tmp_path)


def test_score_frees_the_model_without_waiting_for_the_garbage_collector(tiny_model, tmp_path, monkeypatch):
    entry, loaded, load = {"source": str(tiny_model), "device": "cpu"}, weakref.WeakSet(), loading.load_weights
    score(entry, ["it was"], [" good"], cache_dir=tmp_path)  # first imports leave cycles of frames
    monkeypatch.setattr(loading, "load_weights", lambda *given: loaded.add(model := load(*given)) or model)
    gc.disable()
    try:
        assert score(entry, ["it is"], [" good"], cache_dir=tmp_path) < 0
        assert not loaded
    finally:
        gc.enable()


def test_a_process_checks_a_model_once_and_changed_weights_anew(tmp_path, monkeypatch):
    trials, trial = [], selfcheck.Trial
    monkeypatch.setattr(selfcheck, "Trial", lambda model: trials.append(model) or trial(model))
    entry = {"source": str(save_tiny_model(tmp_path / "model")), "device": "cpu"}
    first, again = (score(entry, ["it was"], [" good"], cache_dir=tmp_path / name) for name in ("first", "again"))
    assert (len(trials), first) == (1, again)
    save_tiny_model(tmp_path / "model", seed=1)
    assert score(entry, ["it was"], [" good"], cache_dir=tmp_path / "first") != first
    assert len(trials) == 2


@pytest.mark.parametrize(
    ("prompts", "continuations", "problem"),
    [
        ("one prompt", ["a"], "`prompts` must be a list"),
        (["a", None], ["a"], "Entry 1 of `prompts`"),
        (["a", "b\ud83d"], ["a"], "Entry 1 of `prompts` has half"),
        (["a"], "yes", "`continuations` must be a list"),
        (["a"], ["yes", ""], "Entry 1 of `continuations`"),
        (["a", "b"], [["yes"], "no"], r"`continuations\[1\]` must be a list"),
        (["a", "b"], [["yes"]], "2 prompts, but 1 list"),
    ],
)
def test_score_refuses_what_is_no_list_of_texts(prompts, continuations, problem):
    with pytest.raises(PriorscopeError, match=problem):
        score("never/opened", prompts, continuations)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_but_the_uncalibrated_one_removes_a_planted_bias(method, monkeypatch, tmp_path):
    def biased(request):
        """It reads the query rightly, but leans to `good` by more than any query can make up for."""
        noise = generator(request.context).normal(0, 0.1)
        return Reply((-8 + noise, -4 + ("good" in request.query) - ("bad" in request.query)))

    scripted.install(monkeypatch, biased=biased)
    texts, labels = zip(*reviews(40, start=50, labels=(3, 7))[1:], strict=True)
    classifier = FewShotClassifier("scripted/biased", method=method, cache_dir=tmp_path).fit(TEXTS, LABELS)
    assert classifier.score(texts, labels) == (0.5 if method == "original" else 1)


def test_a_method_that_learns_reads_what_the_model_cannot_say(monkeypatch, tmp_path):
    scripted.install(monkeypatch, m=scripted.knows_but_cannot_say)
    (texts, labels), new = (list(zip(*reviews(40, start)[1:], strict=True)) for start in (0, 100))
    scores = {
        method: FewShotClassifier("scripted/m", method=method, cache_dir=tmp_path).fit(texts, labels).score(*new)
        for method in ("original", "majority", "hidden", "readout")
    }
    assert scores == {"original": 0.5, "majority": 0.5, "hidden": 1, "readout": 1}


def test_a_tie_is_wrong(classifier):
    assert classifier.fit(TEXTS, LABELS).score(["N/A"], [3]) == 0


@pytest.mark.parametrize("last", [float("nan"), None, ["a", "b"], 1])
def test_a_label_that_is_none_of_the_kind_is_refused(classifier, last):
    with pytest.raises(PriorscopeError, match="`y` m"):
        classifier.set_params(labels=None).fit(TEXTS, ["a", "b", "a"] * 3 + [last])


@pytest.mark.parametrize("classes", [[0], [0, 2], [0, 0.5], ["a", "b"]])
def test_probe_classes_must_fit_their_probes(classes):
    with pytest.raises(PriorscopeError, match="must"):
        calibrate("leave_one_out", [[-1, -2]], {"held_out": [[-1, -2], [-2, -1]]}, {"held_out": classes})


def test_mistakes(classifier):
    with pytest.raises(PriorscopeError, match="too few for 11 shots"):
        clone(classifier).set_params(shots=11).fit(TEXTS, LABELS)
    with pytest.raises(PriorscopeError, match="one label for each"):
        classifier.fit(TEXTS, LABELS[:3])
    with pytest.raises(PriorscopeError, match="Text 1 of `X` is blank"):
        classifier.fit(TEXTS, LABELS).predict(["a", " "])
