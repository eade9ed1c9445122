"""FlexAttention and compiled layers against plain forward passes, and when they are passed over."""

import copy
import logging

import pytest
import torch
from priorscope.backends.local.engine import compiling, flex, runners
from priorscope.backends.local.engine.engine import Engine
from priorscope.backends.local.engine.tree import ScoringTree
from priorscope.backends.requests import Request
from support.engine import assert_generations_equal, assert_scores_equal, assert_states_equal
from support.models import random_model, random_requests, service_for

# Over several blocks, so that some are skipped, some masked and some seen whole.
REQUESTS = random_requests(0, count=12, prefix=300) + random_requests(1, count=6, prefix=200)
WINDOWED = {"sliding_window": 150, "head_dim": 16}


class Flex(runners.TreeRunner):
    compiled = frozenset({"flex"})


class FlexAndLayers(runners.TreeRunner):
    compiled = frozenset({"flex", "layers"})


@pytest.fixture(autouse=True)
def logged(caplog):
    caplog.set_level(logging.INFO, "priorscope")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["mistral", "gemma2"])
def test_compiled_flex_attention_equals_a_plain_pass_with_windows_and_grouped_heads(name):
    model = random_model(name, **WINDOWED)
    assert model.config.num_key_value_heads < model.config.num_attention_heads
    engine = Engine(model, Flex, batch_tokens=200)
    assert_scores_equal(engine, model, REQUESTS)
    assert_states_equal(engine, model, REQUESTS[:4])
    assert_generations_equal(engine, model, REQUESTS[:3] + REQUESTS[-2:])


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["drops a block", "skips the mask"])
def test_wrong_block_lists_give_other_scores(fault, monkeypatch):
    make = flex.BlockMask.from_kv_blocks

    def wrong(counts, blocks, whole_counts, whole_blocks, **options):
        if fault == "drops a block":
            return make(counts, blocks, (whole_counts - 1).clamp(min=0), whole_blocks, **options)
        return make(whole_counts, whole_blocks, counts, blocks, **options)

    monkeypatch.setattr(flex.BlockMask, "from_kv_blocks", wrong)
    model = random_model("mistral", sliding_window=1000, head_dim=16)
    with pytest.raises(AssertionError, match="Not equal to tolerance"):
        assert_scores_equal(Engine(model, Flex, batch_tokens=200), model, REQUESTS)


@pytest.mark.slow
def test_compiled_layers_equal_a_plain_pass():
    plain = random_model("mistral", **WINDOWED)
    model, before = copy.deepcopy(plain), torch._dynamo.utils.counters["stats"]["unique_graphs"]
    compiling.compile_layers(model)
    engine = Engine(model, FlexAndLayers, batch_tokens=200)
    assert_scores_equal(engine, plain, REQUESTS)
    assert_states_equal(engine, plain, REQUESTS[:4])
    assert torch._dynamo.utils.counters["stats"]["unique_graphs"] > before + 1


def sped_up(monkeypatch, seconds_with_flex=0.5, tokens=10**6, attend=None):
    """Return the engine's runner after a job of `tokens`, with uncompiled FlexAttention and made-up times."""
    timed = compiling.Compiler._seconds

    def seconds(self, kind, nodes):
        timed(self, kind, nodes)
        return seconds_with_flex if kind.compiled else 1

    monkeypatch.setattr(compiling.Compiler, "_seconds", seconds)
    monkeypatch.setattr(flex, "_compiled", lambda: attend or flex.flex_attention)
    engine = Engine(random_model("llama3"), batch_tokens=64)
    compiling.Compiler(engine, {"flex": 60}).speed_up(ScoringTree.of(REQUESTS).nodes, tokens)
    return engine.runner


@pytest.mark.filterwarnings("ignore:flex_attention called without")
class TestChoice:
    def test_what_is_exact_and_faster_is_used(self, monkeypatch, caplog):
        assert sped_up(monkeypatch).compiled == {"flex"}
        assert "Using `flex`, which is 2.00 times as fast" in caplog.text

    def test_a_short_job_compiles_nothing(self, monkeypatch, caplog):
        assert sped_up(monkeypatch, tokens=10_000) is runners.TreeRunner
        assert "Compiling" not in caplog.text

    def test_what_is_slower_is_passed_over(self, monkeypatch, caplog):
        assert sped_up(monkeypatch, seconds_with_flex=2) is runners.TreeRunner
        assert "Passing over `flex`, which is 0.50 times as fast" in caplog.text

    def test_what_disagrees_is_passed_over(self, monkeypatch, caplog):
        def unscaled(query, keys, values, capped, mask, scale, **options):
            return flex.flex_attention(query, keys, values, capped, mask, 1.0, **options)

        assert sped_up(monkeypatch, attend=unscaled) is runners.TreeRunner
        assert "Passing over `flex`, which differs from a plain forward pass" in caplog.text

    def test_what_fails_is_passed_over(self, monkeypatch, caplog):
        assert sped_up(monkeypatch, attend=no_compiler) is runners.TreeRunner
        assert "Passing over `flex`, which fails here: RuntimeError('no C compiler')" in caplog.text


def no_compiler(*_, **__):
    raise RuntimeError("no C compiler")


def test_a_job_goes_on_uncompiled_if_a_later_pass_fails(tiny_model, tmp_path, monkeypatch, caplog):
    requests = [Request("A prefix. ", f"Item {number}: ", ("good", "very bad")) for number in range(5)]
    expected = service_for(tiny_model, tmp_path / "one").answer(requests)
    service = service_for(tiny_model, tmp_path / "two")
    service.responder.loaded.engine.runner = Flex
    monkeypatch.setattr(flex, "attend", no_compiler)
    for reply, wanted in zip(service.answer(requests), expected, strict=True):
        assert reply.log_probabilities == pytest.approx(wanted.log_probabilities, abs=1e-4)
    assert "Going on uncompiled" in caplog.text
