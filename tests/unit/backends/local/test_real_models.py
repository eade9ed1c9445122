"""Pretrained models, downloaded from the Hugging Face Hub on first use."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from priorscope.backends.requests import Request
from priorscope.config.experiments import DEFAULT, ProbeKeys
from priorscope.config.plan import resolve_dataset
from priorscope.fewshot.answers import OneLabel
from priorscope.fewshot.cell import Cell
from priorscope.fewshot.demonstrations import Demonstration, FixedDemonstrations
from priorscope.fewshot.evidence import Evidence, decide, normalised
from priorscope.fewshot.methods import METHODS
from priorscope.fewshot.probes import Probing, probes
from priorscope.fewshot.template import Template
from priorscope.stats.scores import macro_f1
from sklearn.metrics import f1_score
from support.models import assert_close_to_scale, plain_generation, plain_score, plain_states, service_for
from support.workflow import reviews
from transformers import AutoModelForCausalLM, AutoTokenizer

pytestmark = pytest.mark.slow

GPT2, SMOL = "openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M"
PREFIX = "".join(f"Review: The {text}.\nSentiment: {label}\n\n" for text, label in reviews(20)[1:])
QUERIES = [f"Review: The {text}, and so was all the rest of it.\nSentiment: " for text, _ in reviews(24, 100)[1:]]


# Pythia's logits are near 800, and transformers' own two kinds of attention already differ by 7e-4 on it.
TOLERANCES = {GPT2: 1e-3, SMOL: 1e-3, "EleutherAI/gpt-neo-125m": 1e-3, "EleutherAI/pythia-160m": 4e-3}


@pytest.mark.parametrize("source", TOLERANCES)
def test_scores_and_generation_equal_the_plain_model(source, tmp_path):
    service, labels = service_for(source, tmp_path), ("pos", "very bad")
    requests = [Request(PREFIX, query, labels) for query in QUERIES] + [Request("", "A <|endoftext|> is ", labels)]
    requests[0] = replace(requests[0], wants_states=True)
    *scored, generated = service.answer([*requests, Request(PREFIX, "Review:", stop=("\n",), max_new_tokens=12)])
    assert service.responder.details["path"] == "tree"
    [states] = service.states(requests[:1])
    del service
    model, tokenizer = (
        AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32),
        AutoTokenizer.from_pretrained(source),
    )
    assert len(tokenizer.encode(PREFIX)) > 256  # GPT-Neo's local window
    for index in (0, -1):
        context = tokenizer.encode(requests[index].context.rstrip(), split_special_tokens=True)
        expected = [plain_score(model, context, tokenizer.encode(" " + label)) for label in labels]
        np.testing.assert_allclose(scored[index].log_probabilities, expected, atol=TOLERANCES[source])
    prompt = tokenizer(requests[0].context.rstrip())
    assert_close_to_scale(states, plain_states(model, prompt.input_ids, prompt.char_to_token(len(PREFIX))))
    whole = tokenizer.decode(plain_generation(model, tokenizer.encode(PREFIX + "Review:"), 12))
    assert (generated.text, generated.finished) == (whole.partition("\n")[0], "\n" in whole)


@pytest.fixture(scope="module")
def gpt2(tmp_path_factory):
    return service_for(GPT2, tmp_path_factory.mktemp("cache"))


@pytest.mark.parametrize("name", ["sst2", "trec", "wnli"])
def test_the_authors_outputs(name, reference, gpt2):
    case, dataset = json.loads((reference / f"{name}.json").read_text()), resolve_dataset(name)
    assert list(dataset.labels.values()) == case["label_words"]
    words = tuple(word for [word] in case["label_words"])
    demonstrations = tuple(Demonstration(row["text"], (row["label"],)) for row in case["demonstrations"])
    answers = OneLabel(words=case["label_words"], listed=words)
    cell = Cell(Template.named(DEFAULT, dataset), answers, FixedDemonstrations(demonstrations), ())
    tests = cell.requests([row["text"] for row in case["queries"]])
    assert tests[0].joined()[0] == case["first_prompt"]

    def scores(requests):
        return np.array([reply.log_probabilities for reply in gpt2.answer(list(requests))])

    given = {
        kind: scores(probe.request for probe in probes(cell, Probing.of(ProbeKeys(), [kind]), []))
        for kind in ("content_free", "held_out")
    }
    given["domain_demo"] = scores(cell.requests(case["domain_texts"]))
    given["shuffled"] = scores(
        Request(probe.request.prefix, cell.template.query(text), words)
        for probe, text in zip(
            probes(cell, Probing.of(ProbeKeys(), ["held_out"]), []), case["shuffled_demonstrations"], strict=True
        )
    )
    test, truth = scores(tests), np.array([row["label"] for row in case["queries"]])
    np.testing.assert_allclose(np.exp(normalised(test)), [row["probabilities"] for row in case["queries"]], atol=1e-3)
    for key, expected in case["macro_f1"].items():
        method, evidence = (
            METHODS[key.partition("_lambda")[0]],
            Evidence(test, given, lambda_=1 if key.endswith("_1") else 0.5),
        )
        predicted = decide(method.probabilities(evidence))
        assert macro_f1(truth, predicted) == expected == f1_score(truth, predicted, average="macro")
        if key != "original":
            prior = np.exp(normalised(test - method.rule(evidence)))[0]
            np.testing.assert_allclose(prior, case["priors"][key], atol=1e-3)


def test_bfloat16_keeps_the_log_odds_apart(gpt2, tmp_path):
    """GPT-2's logits are near -100, which bfloat16 rounds to the nearest half."""
    requests = [Request(PREFIX, query, ("good", "bad")) for query in QUERIES]
    exact, rounded = (
        [np.subtract(*reply.log_probabilities) for reply in service.answer(requests)]
        for service in (gpt2, service_for(GPT2, tmp_path, dtype="bfloat16"))
    )
    assert len(set(np.round(rounded, 4))) == len(set(QUERIES))
    assert np.corrcoef(exact, rounded)[0, 1] > 0.99


def test_golden_replies(gpt2):
    """If these change, stored replies no longer mean what new ones do: raise SCORING_VERSION."""
    requests = [
        Request("Review: fine\nSentiment: Positive\n\n", "Review: dull\nSentiment: ", ("Negative", "not good")),
        Request("", "Count: ", ("1", "1 2")),
        Request("", "Monday, Tuesday, Wednesday, ", stop=(",",), max_new_tokens=5),
    ]
    plain, terminated, generated = gpt2.answer(requests)
    assert gpt2.identity["version"] == 1
    assert plain.log_probabilities == pytest.approx([-1.0668, -8.4567], abs=1e-3)
    assert terminated.log_probabilities == pytest.approx([-4.4262, -14.9812], abs=1e-3)
    assert generated.text == " Thursday"
