"""The engine on a tiny random model of every architecture. Nothing is downloaded."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
import torch
import transformers
from priorscope.backends.local.engine import layout, runners, selfcheck, twin
from priorscope.backends.local.engine.engine import Engine
from priorscope.backends.local.engine.tree import ScoringTree
from priorscope.backends.requests import Request
from support.engine import assert_generations_equal, assert_takes_its_path_and_is_exact
from support.fake_devices import run_on_two_fake_devices
from support.models import (
    ARCHITECTURES,
    SHORT_LIMIT,
    assert_close_to_scale,
    plain_generation,
    plain_score,
    plain_states,
    random_model,
    random_requests,
    save_tiny_encoder,
    service_for,
    tiny_tokenizer,
)

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_each_takes_its_path_and_equals_its_forward_pass(name):
    assert_takes_its_path_and_is_exact(name)


@pytest.mark.parametrize("name", ["gemma4", "gemma4_e", "gpt_oss", "phi4_mini", "qwen3_5"])
def test_in_bfloat16_each_takes_the_same_path(name):
    """The bounds are for 16-bit rounding, which depends on the order of each sum."""
    model, requests = random_model(name).to(torch.bfloat16), random_requests(0, count=4)
    verdict = selfcheck.prepare(model, tune=False)
    assert verdict.runner.name == ARCHITECTURES[name][2]
    engine = Engine(model, verdict.runner, batch_tokens=30)
    for index, scored in engine.score(ScoringTree.of([replace(request, query_start=3) for request in requests])):
        context, tails = requests[index].context, requests[index].tails
        np.testing.assert_allclose(
            scored.log_probabilities, [plain_score(model, context, tail) for tail in tails], atol=0.2
        )
        expected = plain_states(model, context, 3)
        np.testing.assert_allclose(scored.states, expected, atol=0.1 * np.abs(expected).max())
    assert_generations_equal(engine, model, requests)


GEMMA4_E2B = {"num_hidden_layers": 35, "num_kv_shared_layers": 20, "num_key_value_heads": 1}
GEMMA4_E2B |= {"layer_types": (["sliding_attention"] * 4 + ["full_attention"]) * 7, "use_double_wide_mlp": True}
GEMMA4_31B = {"num_hidden_layers": 60, "attention_k_eq_v": True, "num_global_key_value_heads": 4}
LONGROPE = {"rope_type": "longrope", "short_factor": [1.0] * 48, "long_factor": [2.0] * 48}


@pytest.mark.parametrize(
    ("kind", "options", "path"),
    [
        ("gemma4", {"text_config": GEMMA4_E2B, "vision_config": {}, "audio_config": {}}, "tree"),
        ("gemma4_text", GEMMA4_31B, "tree"),
        ("gpt_oss", {}, "tree"),
        ("phi3", {"num_attention_heads": 24, "partial_rotary_factor": 0.75, "rope_parameters": LONGROPE}, "tree"),
        ("qwen3_5_text", {}, "copy"),
        ("lfm2", {"full_attn_idxs": [2, 5, 8]}, "copy"),
    ],
)
def test_a_full_size_config_shrinks_to_a_twin_that_takes_the_path(kind, options, path):
    config = transformers.AutoConfig.for_model(kind, **options)
    tiny = twin.tiny_twin(transformers.MODEL_FOR_CAUSAL_LM_MAPPING[type(config)], config)
    assert next(runner.name for runner in runners.RUNNERS if selfcheck._is_exact(tiny, runner)) == path


@pytest.mark.parametrize(("name", "slower"), [("phi4_mini", "plain"), ("llama4", "cache"), ("mistral3", None)])
def test_a_saved_model_is_exact_on_both_sides_of_its_short_limit(name, slower, tmp_path, caplog):
    tokenizer = tiny_tokenizer()
    plain = random_model(name)
    plain.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    for part in (plain, tokenizer):
        part.save_pretrained(tmp_path / "model")
    service = service_for(tmp_path / "model", tmp_path, batch_tokens=50)
    requests = [
        Request("abcdefghij" * 6, "x" * extra, ("1", "2")) for extra in (5, SHORT_LIMIT - 61, SHORT_LIMIT - 60, 45)
    ]
    replies, states = service.answer_with_states(requests, keep=False)
    encoder = service.responder.encoder
    for request, reply, found in zip(encoder.encode(requests), replies, states, strict=True):
        expected = [plain_score(plain, request.context, tail) for tail in request.tails]
        np.testing.assert_allclose(reply.log_probabilities, expected, atol=1e-3)
        assert_close_to_scale(found, plain_states(plain, request.context, 61))
    assert service.responder.details["path"] == "tree"
    assert (f"2 prompts have over {SHORT_LIMIT} tokens, so they take the slower `{slower}`" in caplog.text) == bool(
        slower
    )

    request = Request("abcdefghij" * 7, "x" * 6, max_new_tokens=8)  # it crosses the limit on the way
    [context] = encoder.encode([request])
    assert service.answer([request])[0].text == encoder.decode(plain_generation(plain, context.context, 8))


# Fake tensors hold no values, so they cannot choose experts. `gemma4_e` reuses the first device's keys on the second.
SPLIT = ["gpt2", "gpt_neo", "gptj", "gpt_neox", "opt", "llama2", "llama3", "mistral", "qwen2", "qwen3", "gemma"]
SPLIT += ["gemma2", "gemma3", "gemma3_multimodal", "gemma4_e"]


@pytest.mark.parametrize("name", SPLIT)
def test_on_two_devices_a_pass_waits_for_neither_and_starts_before_the_last_is_read(name, monkeypatch):
    events = run_on_two_fake_devices(name, monkeypatch)
    passes = events.count("pass")
    assert passes > 2
    for number in range(1, passes):
        assert events[: events.index(f"wait for {number}")].count("pass") > number


def test_fake_devices_catch_a_tensor_on_the_wrong_one(monkeypatch):
    mask = layout.TileGroup.mask
    monkeypatch.setattr(layout.TileGroup, "mask", lambda self, query: mask(self, query).to("meta:0"))
    with pytest.raises(RuntimeError, match="at least two devices"):
        run_on_two_fake_devices("llama3", monkeypatch)


@pytest.mark.parametrize(
    ("on", "problem"),
    [
        (lambda self, device: torch.as_tensor(self.values).to(device), "a blocking copy"),
        (lambda self, device: torch.zeros(1, device=device).item(), "_local_scalar_dense"),
        (lambda self, device: torch.zeros(9, device=device)[[0, 1]], "an index from elsewhere"),
    ],
)
def test_they_catch_a_wait(on, problem, monkeypatch):
    monkeypatch.setattr(layout.SharedIndex, "on", on)
    with pytest.raises((AssertionError, RuntimeError), match=problem):
        run_on_two_fake_devices("llama3", monkeypatch)


@pytest.mark.parametrize("name", [*ARCHITECTURES, "encoder"])
def test_each_loads_as_on_a_cuda_node_without_a_network(name, tmp_path, monkeypatch):
    downloads = pretend_cuda_without_a_network(monkeypatch)
    if name == "encoder":
        service = service_for(save_tiny_encoder(tmp_path / "model"), tmp_path, is_encoder=True)
    else:
        random_model(name).save_pretrained(tmp_path / "model")
        tiny_tokenizer().save_pretrained(tmp_path / "tokenizer")
        service = service_for(tmp_path / "model", tmp_path, tokenizer=str(tmp_path / "tokenizer"))
    assert service.states([Request("", "1+1=", ("2", "3"))]).any()
    assert not downloads


def test_that_pretence_makes_transformers_ask_for_kernels(tiny_model, monkeypatch):
    downloads = pretend_cuda_without_a_network(monkeypatch)
    with suppress(Exception):
        transformers.AutoModelForCausalLM.from_pretrained(tiny_model)
    assert downloads


def pretend_cuda_without_a_network(monkeypatch):
    """Return the list of the kernels that were asked for."""
    downloads = []

    def offline(repository):
        downloads.append(repository)
        raise OSError("There is no network.")

    monkeypatch.setattr(transformers.integrations.hub_kernels, "get_device_type", lambda *_: "cuda")
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device=None: (9, 0))
    monkeypatch.setattr("kernels.LayerRepository.load", offline)
    monkeypatch.setattr("kernels.FuncRepository.load", offline)
    return downloads
