"""Errors that only the loaded model has, and its tiny twin does not: no wrong score may be stored."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from priorscope.backends.local.engine import attention, kernels, onednn, partial
from priorscope.backends.requests import Request
from priorscope.common.errors import PriorscopeError
from support.models import plain_score, random_model, service_for, tiny_tokenizer

HEAD_SIZE = 32  # the twin's is 16
REQUESTS = [Request("Some words. " * 60, f"Item {number}: ", ("good", "bad")) for number in range(6)]


@pytest.fixture
def plain(tmp_path):
    tokenizer = tiny_tokenizer()
    model = random_model("llama3", vocab_size=len(tokenizer), head_dim=HEAD_SIZE)
    for part in (model, tokenizer):
        part.save_pretrained(tmp_path / "model")
    return model


def wrong_scale(monkeypatch):
    def attend(self, span, right=attention.Layer.attend):
        return right(replace(self, scale=self.scale * (1.3 if self.query.shape[-1] == HEAD_SIZE else 1)), span)

    monkeypatch.setattr(attention.Layer, "attend", attend)


def loses_keys_beyond_512(monkeypatch):
    def gathered(self, slots, right=attention.Layer._gathered):
        keys, values = right(self, slots)
        return [keys, values * (torch.arange(values.shape[1]) < 512)[:, None]]

    monkeypatch.setattr(attention.Layer, "_gathered", gathered)


def fails_at_this_size(monkeypatch):
    def merge(first, second, right=partial.merge):
        if first.output.shape[-1] == HEAD_SIZE:
            raise RuntimeError("no kernel image is available")
        return right(first, second)

    monkeypatch.setattr(onednn, "is_fast", bool)
    monkeypatch.setattr(partial, "merge", merge)


@pytest.mark.parametrize("plant", [wrong_scale, loses_keys_beyond_512, fails_at_this_size])
@pytest.mark.parametrize(("dtype", "bound"), [("float32", 1e-3), ("bfloat16", 0.2)])
def test_an_error_in_attention_sends_the_model_down_the_next_path(plant, dtype, bound, plain, tmp_path, monkeypatch):
    plant(monkeypatch)
    service = service_for(tmp_path / "model", tmp_path, dtype=dtype)
    service.answer(REQUESTS)
    assert service.provenance()["path"] == "cache"
    stored = service.store.lookup({request.key() for request in REQUESTS})
    for request, encoded in zip(REQUESTS, service.responder.encoder.encode(REQUESTS), strict=True):
        expected = [plain_score(plain, encoded.context, tail) for tail in encoded.tails]
        np.testing.assert_allclose(stored[request.key()].log_probabilities, expected, atol=bound)


@pytest.mark.usefixtures("plain")
def test_an_error_that_every_path_has_stops_the_job(tmp_path, monkeypatch):
    def tune(model):
        if model.config.head_dim == HEAD_SIZE:
            model.model.layers[0].self_attn.scaling *= 1.1

    monkeypatch.setattr(kernels, "tune", tune)
    service = service_for(tmp_path / "model", tmp_path)
    with pytest.raises(PriorscopeError, match="differs from a plain forward pass"):
        service.answer(REQUESTS)
    assert not service.store.count()
