"""The engine against plain forward passes and `generate`, on tiny random models."""

import copy
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import transformers
from priorscope.backends.local.devices import has_bfloat16
from priorscope.backends.local.encoding import Encoded
from priorscope.backends.local.engine import (
    attention,
    kernels,
    layout,
    onednn,
    partial,
    runners,
    selfcheck,
    states,
    twin,
)
from priorscope.backends.local.engine.cache import KeyValueCache
from priorscope.backends.local.engine.engine import Engine
from priorscope.backends.local.engine.tree import PromptTree, ScoringTree
from priorscope.common.errors import PriorscopeError
from support.engine import (
    assert_generations_equal,
    assert_scores_equal,
    assert_states_equal,
    scores_of,
)
from support.models import plain_score, random_model, random_requests

needs_onednn = pytest.mark.skipif(not onednn.available(), reason="this PyTorch has no oneDNN operators")


@pytest.fixture(autouse=True)
def kernels_always_pay(monkeypatch):
    """Otherwise a timing, or the kind of CPU, would decide whether they are tested."""
    monkeypatch.setattr(onednn, "is_fast", onednn.available)
    monkeypatch.setattr(onednn, "fuses", lambda: True)


@pytest.mark.parametrize("seed", range(8))
def test_random_request_sets_in_all_kinds_of_layout(seed, monkeypatch):
    monkeypatch.setattr(onednn, "fuses", lambda: seed < 4)
    monkeypatch.setattr(attention, "LEAST_FUSED_SCORES", [1, 1 << 30][seed % 3 == 2])
    monkeypatch.setattr(runners, "TILE_ROWS", 3 + 4 * seed)
    monkeypatch.setattr(layout, "MOST_UNSHARED", 4 * seed)
    monkeypatch.setattr(layout, "SCORES_PER_CALL", 16)
    name = ["llama3", "gpt2", "gpt_neo", "gemma2"][seed % 4]
    window = {"gpt_neo": {"window_size": 50}, "gemma2": {"sliding_window": 50}}.get(name, {}) if seed >= 4 else {}
    plain = random_model(name, seed, **window)
    model = copy.deepcopy(plain)
    kernels.tune(model)
    engine = Engine(model, batch_tokens=30 + 20 * seed)
    requests = random_requests(seed, 14, prefix=70) + random_requests(seed + 50, 6, prefix=70)
    assert_scores_equal(engine, plain, requests)
    assert_states_equal(engine, plain, requests[-5:])
    assert_generations_equal(engine, plain, requests[:6] + requests[-3:])


@needs_onednn
@pytest.mark.parametrize("name", ["llama3", "gpt2"])
def test_tuning_replaces_every_linear_layer_and_fuses_a_long_prefix(name, monkeypatch):
    model, fused, extend = random_model(name), [], onednn.extend
    assert selfcheck.prepare(model).tuned
    assert not [module for module in model.modules() if kernels.linear_weight(module) is not None]
    monkeypatch.setattr(onednn, "extend", lambda *given: fused.append(given) or extend(*given))
    assert_scores_equal(Engine(model, batch_tokens=256), random_model(name), random_requests(0, count=1, prefix=700))
    assert fused


@pytest.mark.parametrize(("name", "runner"), [("bloom", runners.CacheRunner), ("llama3", runners.PlainRunner)])
def test_the_slower_paths_are_exact_too(name, runner):
    engine, requests = Engine(random_model(name), runner, batch_tokens=20), random_requests(0, count=5)
    for check in (assert_scores_equal, assert_states_equal, assert_generations_equal):
        check(engine, engine.model, requests)


@needs_onednn
def test_attention_sinks_count_beside_a_fused_prefix(monkeypatch):
    monkeypatch.setattr(attention, "LEAST_FUSED_SCORES", 1)
    plain = random_model("gpt_oss")
    for layer in plain.model.layers:
        layer.self_attn.sinks.data = torch.tensor([4.0, 0.0, -3.0, 6.0])
    model = copy.deepcopy(plain)
    for module in model.modules():
        module.is_tuned = True
    assert_scores_equal(Engine(model, batch_tokens=64), plain, random_requests(0, count=5, prefix=70))


@needs_onednn
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-4), (torch.bfloat16, 0.03)])
@pytest.mark.parametrize("lead", [-200, -20, 0, 35, 60])
def test_a_fused_prefix_is_exact_or_declines(lead, dtype, tolerance):
    """The prefix's scores are `lead` above those of the other keys, and all lie around 300."""
    if dtype == torch.bfloat16 and not has_bfloat16("cpu"):
        pytest.skip("this CPU has no bfloat16")
    random = torch.Generator().manual_seed(0)
    query, key, value = (torch.randn(2, count, 16, generator=random).to(dtype) for count in (9, 48, 48))
    query[..., 0], key[:, :32, 0], key[:, 32:, 0] = 4, 300 + lead, 300
    query, key, value = (part[None].double() for part in (query, key, value))
    expected = torch.nn.functional.scaled_dot_product_attention(query, key, value)[0]
    so_far = partial.written_out(query.float(), key[:, :, 32:], value[:, :, 32:].to(dtype), None, 0.25)
    prefix = (part.to(dtype) for part in (query[0], key[0, :, :32], value[0, :, :32]))
    found = onednn.extend(so_far.output[0], so_far.log_sum[0], *prefix, 0.25)
    assert (found is None) == (lead == 60)
    assert found is None or (found - expected).abs().max() < tolerance


def test_attention_in_16_bits_does_not_round_large_scores():
    """The scores lie around 100, where bfloat16 has steps of a half."""
    random = torch.Generator().manual_seed(0)
    query, key, value = (torch.randn(2, 3, count, 16, generator=random).bfloat16() for count in (9, 32, 32))
    query[..., 0], key[..., 0] = 4, 100
    mask = torch.full((2, 3, 9, 32), -torch.inf).triu(10).bfloat16()
    output, log_sum = partial.in_16_bits(query, key, value, mask, 0.25)
    scores = query.double() @ key.double().mT * 0.25 + mask
    assert (output - scores.softmax(-1) @ value.double()).abs().max() < 0.03
    assert (log_sum - scores.logsumexp(-1)).abs().max() < 0.02


def test_a_fused_attention_that_is_wrong_is_not_used(monkeypatch, request):
    def unscaled(query, key, value, mask, scale, right=partial.fused_on_cpu):
        return right(query, key, value, mask, 1.0)

    trial = (torch.device("cpu"), torch.float32, 8, 8)
    assert partial.kernel_for(*trial) is partial.fused_on_cpu
    partial.kernel_for.cache_clear()
    request.addfinalizer(partial.kernel_for.cache_clear)
    monkeypatch.setattr(partial, "fused_on_cpu", unscaled)
    assert partial.kernel_for(*trial) is partial.written_out
    model = random_model("llama3")
    assert_scores_equal(Engine(model, batch_tokens=30), model, random_requests(0, count=4))


def workload(prefix=270, queries=80):
    random = np.random.default_rng(0)
    shared, tails = random.integers(1, 64, prefix, dtype=np.int32), (np.array([5], np.int32),)
    rests = (random.integers(1, 64, random.integers(10, 45), dtype=np.int32) for _ in range(queries))
    return [Encoded(np.concatenate([shared, rest]), tails) for rest in rests]


def test_most_of_the_attention_that_is_computed_is_used():
    nodes, cache = ScoringTree.of(workload()).nodes, KeyValueCache()
    cache.begin_pass(nodes[:, :2048], runners.TILE_ROWS, None)
    spans = cache.spans(None)
    unmasked = sum(len(span.rows.values) * len(span.prefix.values) for span in spans)
    masks = [group.seen for span in spans for group in span.groups]
    assert unmasked + sum(mask.sum() for mask in masks) == (nodes[1, :2048] + 1).sum()
    assert (nodes[1, :2048] + 1).sum() > 0.7 * (unmasked + sum(mask.size for mask in masks))


def test_copies_to_the_device_do_not_grow_with_the_layers(monkeypatch):
    tree, as_tensor, counts = ScoringTree.of(workload(40, 8)), torch.as_tensor, []

    def counted(*arguments, **options):
        counts[-1] += 1
        return as_tensor(*arguments, **options)

    for layers in (2, 6):
        engine = Engine(random_model("llama3", num_hidden_layers=layers), batch_tokens=100)
        counts.append(0)
        with monkeypatch.context() as patch:
            patch.setattr(torch, "as_tensor", counted)
            list(engine.score(tree))
    assert counts[0] == counts[1] > 0


@pytest.mark.parametrize("runner", runners.RUNNERS[1:])
def test_the_slower_paths_keep_clear_of_cudnn(runner):
    model, enabled = random_model("llama3"), set()
    model.register_forward_hook(lambda *_: enabled.add(torch.backends.cuda.cudnn_sdp_enabled()))
    scores_of(Engine(model, runner), random_requests(0, count=2))
    assert enabled == {False}


def test_a_finished_query_gives_its_place_to_the_next(monkeypatch):
    widths, step = [], runners.TreeRunner.step
    monkeypatch.setattr(runners.TreeRunner, "step", lambda *given: widths.append(given[1].shape[1]) or step(*given))
    tree = PromptTree.of(workload(20, 16))
    slow = set(np.argsort(tree.last_node)[::4])  # one in each group of four places
    engine = Engine(random_model("llama3"), batch_tokens=64)
    assert len(list(engine.generate(tree, lambda index, tokens: len(tokens) == (21 if index in slow else 2)))) == 16
    assert max(widths) == 4
    assert len(widths) < 40  # four groups in a row would take 80 steps


@pytest.mark.parametrize("runner", runners.RUNNERS)
def test_a_query_scores_the_same_alone_repeated_and_among_longer_ones(runner):
    engine = Engine(random_model("llama3"), runner)
    prefix, tails = np.arange(1, 30, dtype=np.int32), (np.array([5], np.int32), np.array([6, 7], np.int32))
    short, long = (Encoded(np.concatenate([prefix, np.full(n, n, np.int32)]), tails) for n in (2, 50))
    alone, together = (scores_of(engine, batch) for batch in ([short], [short, long, short]))
    np.testing.assert_allclose([together[0], together[2]], [alone[0], alone[0]], atol=1e-4)


@pytest.mark.parametrize(
    ("name", "runner"),
    [
        ("llama3", runners.TreeRunner),
        ("llama3", runners.CacheRunner),
        ("qwen3_5", runners.CopyRunner),
        ("lfm2", runners.CopyRunner),
    ],
)
def test_each_distinct_token_is_computed_once(name, runner):
    model, requests, seen = random_model(name), random_requests(0, count=30), []
    model.get_input_embeddings().register_forward_hook(lambda _, inputs, output: seen.append(inputs[0].numel()))
    list(Engine(model, runner, batch_tokens=33).score(ScoringTree.of(requests)))
    sequences = [(*request.context, *tail[:-1]) for request in requests for tail in request.tails]
    assert sum(seen) == len({sequence[:end] for sequence in sequences for end in range(1, len(sequence) + 1)})


def test_a_recurrent_model_generates_each_token_from_its_state():
    model, requests, seen = random_model("lfm2"), workload(40, 5), []
    model.get_input_embeddings().register_forward_hook(lambda _, inputs, output: seen.append(inputs[0].numel()))
    tree = PromptTree.of(requests)
    list(Engine(model, runners.CopyRunner, batch_tokens=16).generate(tree, lambda _, tokens: len(tokens) == 4))
    assert sum(seen) == tree.nodes.shape[1] + 5 * 3


def test_the_plain_path_runs_a_prompt_once_and_computes_only_the_logits_that_it_reads():
    model, requests, tokens, logits = random_model("llama3"), workload(40, 5), [], []
    model.get_input_embeddings().register_forward_hook(lambda _, inputs, output: tokens.append(output.shape[1]))
    model.lm_head.register_forward_hook(lambda _, inputs, output: logits.append(output.shape[1]))
    scores_of(Engine(model, runners.PlainRunner, batch_tokens=16), requests)
    assert (sorted(tokens), logits) == (sorted(len(request.context) for request in requests), [1] * 5)


def test_states_with_an_axis_that_is_not_known_are_one_error():
    output = SimpleNamespace(hidden_states=[torch.zeros(1, 5, 4, 32)])
    with pytest.raises(PriorscopeError, match="several hidden states for each token"):
        states.layer_states(random_model("llama3"), output, [0])


@needs_onednn
def test_logits_that_are_all_large_round_no_score():
    model, requests = random_model("gpt_neox"), random_requests(0)
    model.get_output_embeddings().weight.data += 5000 * torch.randn(model.config.hidden_size)
    exact = copy.deepcopy(model).double()
    exact.get_output_embeddings().weight.data -= exact.get_output_embeddings().weight.data[0].clone()
    kernels.tune(model)
    for index, scored in Engine(model).score(ScoringTree.of(requests)):
        expected = [plain_score(exact, requests[index].context, tail) for tail in requests[index].tails]
        assert scored.log_probabilities == pytest.approx(expected, abs=1e-4)


@needs_onednn
def test_capped_logits_of_a_head_of_its_own_stay_as_they_are():
    model, requests = random_model("gemma2", tie_word_embeddings=False, final_logit_softcapping=2.0), random_requests(0)
    expected = [[plain_score(model, request.context, tail) for tail in request.tails] for request in requests]
    kernels.tune(model)
    for index, scored in Engine(model).score(ScoringTree.of(requests)):
        assert scored.log_probabilities == pytest.approx(expected[index], abs=1e-4)


def test_the_self_check_steps_down_when_a_window_is_ignored(monkeypatch, caplog):
    spans = KeyValueCache.spans
    monkeypatch.setattr(KeyValueCache, "spans", lambda self, window: spans(self, None))
    assert selfcheck.prepare(random_model("mistral", sliding_window=4096)).runner.name == "cache"
    assert "slower, exact `cache` path" in caplog.text


def test_the_self_check_leaves_out_a_kernel_that_is_wrong(monkeypatch):
    monkeypatch.setattr(kernels.WantedRowsOnly, "forward", lambda self, states: states * 0)
    verdict = selfcheck.prepare(random_model("llama3"))
    assert not verdict.tuned
    assert verdict.drift < 1e-4


def test_the_self_check_leaves_out_a_kernel_that_spoils_only_the_states(monkeypatch):
    def zero_in_unread_rows(self, states):
        output = self.mlp(states)
        output[:, : states.shape[1] // 2] *= attention.ACTIVE.get().wanted is not None
        return output

    monkeypatch.setattr(kernels.WantedRowsOnly, "forward", zero_in_unread_rows)
    assert not selfcheck.prepare(random_model("llama3")).tuned


def test_the_loaded_models_trial_has_a_long_prefix_and_several_tile_groups(monkeypatch):
    seen, attend = [], attention.Layer.attend
    trial = selfcheck.Trial(random_model("llama3"))
    monkeypatch.setattr(attention.Layer, "attend", lambda self, span: seen.append(span) or attend(self, span))
    assert trial.drift(runners.TreeRunner) < 1e-4
    assert max(len(span.prefix.values) for span in seen) > 500
    assert max(len(span.groups) for span in seen) > 1


def test_a_model_that_rounds_a_lot_keeps_its_path(monkeypatch):
    monkeypatch.setitem(selfcheck.MOST_DRIFT, torch.bfloat16, 0)
    verdict = selfcheck.prepare(random_model("llama3").to(torch.bfloat16), tune=False)
    assert (verdict.runner.name, verdict.drift > 0) == ("tree", True)


def test_the_twin_seeds_no_generator_of_the_users(monkeypatch):
    model, seeded = random_model("llama3"), []
    monkeypatch.setattr(torch.cuda, "manual_seed_all", seeded.append)
    before = torch.get_rng_state()
    twin.tiny_twin(type(model), model.config)
    assert not seeded
    assert torch.equal(torch.get_rng_state(), before)


def test_a_last_state_that_is_narrower_is_filled_with_zeros():
    model, [request] = random_model("opt", word_embed_proj_dim=16, num_hidden_layers=6), random_requests(0, count=1)
    [(_, scored)] = Engine(model).score(ScoringTree.of([replace(request, query_start=0)]))
    hidden = model(torch.tensor(request.context)[None], output_hidden_states=True).hidden_states
    np.testing.assert_allclose(scored.states[0, -1], [*hidden[-1][0, -1].tolist(), *[0] * 16], atol=1e-4)


@pytest.mark.parametrize("tune", [False, True])
def test_in_bfloat16_the_head_rounds_no_scores_into_ties(tune, monkeypatch):
    monkeypatch.setattr(kernels, "has_bfloat16", lambda device: tune and torch.ops.mkldnn._is_mkldnn_bf16_supported())
    monkeypatch.setattr(kernels, "PART_ON_CPU", 1000)
    exact = random_model("gpt2", tie_word_embeddings=False)
    with torch.no_grad():  # as in GPT-2, one feature lifts all logits far from zero
        exact.transformer.ln_f.weight[0], exact.transformer.ln_f.bias[0], exact.lm_head.weight[:, 0] = 0, 256, 1
    rounded = copy.deepcopy(exact).to(torch.bfloat16)
    verdict = selfcheck.prepare(rounded)
    assert (verdict.runner.name, verdict.tuned) == ("tree", kernels.has_bfloat16("cpu"))
    requests = [replace(request, tails=tuple(np.array([[5], [6]], np.int32))) for request in workload(40, 30)]
    log_odds = [
        [np.subtract(*scores) for _, scores in sorted(scores_of(Engine(model), requests).items())]
        for model in (exact, rounded)
    ]
    assert len(np.unique(np.round(log_odds[1], 4))) == 30
    assert np.corrcoef(log_odds)[0, 1] > 0.995


def test_a_multimodal_config_is_shrunk_too():
    tiny = twin.tiny_config(transformers.Gemma3Config())
    assert (tiny.text_config.hidden_size, tiny.text_config.sliding_window, tiny.vision_config.hidden_size) == (
        64,
        12,
        64,
    )


def test_a_nan_logit_fails_scoring_and_generation():
    model, requests = random_model("llama3"), random_requests(0, count=2)
    model.lm_head.weight.data[9] = torch.nan
    with pytest.raises(PriorscopeError, match="NaN"):
        list(Engine(model).score(ScoringTree.of(requests)))
    with pytest.raises(PriorscopeError, match="NaN"):
        list(Engine(model).generate(PromptTree.of(requests), lambda *_: True))
