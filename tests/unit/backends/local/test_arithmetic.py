"""Scores do not depend on what the calling program has told PyTorch, and leave that as it was."""

import numpy as np
import pytest
import torch
from priorscope import score
from priorscope.backends.local import loaded
from priorscope.backends.local.engine import onednn
from priorscope.backends.local.engine.engine import Engine
from priorscope.backends.local.engine.runners import RUNNERS
from priorscope.backends.local.engine.tree import ScoringTree
from priorscope.backends.requests import Request
from support.models import plain_score, random_model, random_requests, save_tiny_encoder, service_for

LIBRARIES = torch.backends.cuda.matmul, torch.backends.mkldnn.matmul


@pytest.fixture(autouse=True)
def defaults():
    yield
    torch.set_default_dtype(torch.float32)
    torch.set_float32_matmul_precision("highest")
    for library in LIBRARIES:
        library.fp32_precision = "none"


def precisions():
    return [library.fp32_precision for library in LIBRARIES]


@pytest.mark.parametrize("runner", RUNNERS)
def test_autocast_rounds_no_score(runner):
    model, requests = random_model("llama3"), random_requests(0)
    with torch.autocast("cpu", torch.bfloat16):
        scored = dict(Engine(model, runner).score(ScoringTree.of(requests)))
        assert torch.is_autocast_enabled("cpu")
    for index, request in enumerate(requests):
        expected = [plain_score(model, request.context, tail) for tail in request.tails]
        assert scored[index].log_probabilities == pytest.approx(expected, abs=1e-4)


def test_autocast_rounds_no_encoders_states(tmp_path):
    encoder, requests = save_tiny_encoder(tmp_path / "encoder"), [Request("", "a very good film")]
    expected = service_for(encoder, tmp_path / "plain", is_encoder=True).states(requests)
    with torch.autocast("cpu", torch.bfloat16):
        found = service_for(encoder, tmp_path / "autocast", is_encoder=True).states(requests)
    np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize(
    "lower",
    [lambda: torch.set_float32_matmul_precision("medium"), lambda: setattr(LIBRARIES[0], "fp32_precision", "tf32")],
)
def test_products_are_in_whole_float32_only_while_the_model_runs(lower):
    model, during = random_model("llama3"), []
    model.register_forward_hook(lambda *_: during.append(precisions()))
    lower()
    before = precisions()
    list(Engine(model).score(ScoringTree.of(random_requests(0))))
    assert during == [["ieee", "ieee"]]
    assert precisions() == before


def test_subnormal_numbers_are_flushed_only_while_the_model_runs():
    model, tiny, during = random_model("llama3"), torch.tensor(1e-30), []
    model.register_forward_hook(lambda *_: during.append(bool(tiny * 1e-10 > 0)))
    list(Engine(model).score(ScoringTree.of(random_requests(0))))
    assert during == [False]
    assert tiny * 1e-10 > 0


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float64])
def test_the_default_type_changes_no_score_and_no_random_draw(tiny_model, tmp_path, dtype):
    asked = {"source": str(tiny_model), "device": "cpu"}, ["it was", "it is"], [" very bad", " good"]
    state = torch.get_rng_state()
    onednn.is_fast.cache_clear()  # it makes tensors of the default type
    torch.set_default_dtype(dtype)
    found = score(*asked, cache_dir=tmp_path / "other")
    assert torch.get_default_dtype() == dtype
    assert torch.equal(torch.get_rng_state(), state)
    torch.set_default_dtype(torch.float32)
    loaded.VERDICTS.clear()
    np.testing.assert_array_equal(found, score(*asked, cache_dir=tmp_path / "plain"))
