"""Checks of the engine that both the quick tests and the sweep over architectures use."""

import copy
from dataclasses import replace

import numpy as np
from priorscope.backends.local.engine import selfcheck
from priorscope.backends.local.engine.engine import Engine
from priorscope.backends.local.engine.tree import PromptTree, ScoringTree

from support.models import (
    ARCHITECTURES,
    assert_close_to_scale,
    plain_generation,
    plain_score,
    plain_states,
    random_model,
    random_requests,
)


def scores_of(engine, requests):
    return {index: scored.log_probabilities for index, scored in engine.score(ScoringTree.of(requests))}


def assert_states_equal(engine, plain, requests):
    """Every third request wants none, and the others' queries begin at all kinds of depth."""
    starts = [None if index % 3 == 2 else index * 7 % len(request.context) for index, request in enumerate(requests)]
    requests = [replace(request, query_start=start) for request, start in zip(requests, starts, strict=True)]
    results = dict(engine.score(ScoringTree.of(requests)))
    for index, request in enumerate(requests):
        if request.query_start is None:
            assert results[index].states is None
        else:
            assert_close_to_scale(results[index].states, plain_states(plain, request.context, request.query_start))


def assert_scores_equal(engine, plain, requests):
    scores = scores_of(engine, requests)
    expected = [[plain_score(plain, request.context, tail) for tail in request.tails] for request in requests]
    np.testing.assert_allclose([scores[index] for index in range(len(requests))], expected, atol=1e-3)


def assert_generations_equal(engine, plain, requests):
    lengths = [1 + index % 6 for index in range(len(requests))]
    outputs = dict(engine.generate(PromptTree.of(requests), lambda index, tokens: len(tokens) == lengths[index]))
    assert {index: output.tokens for index, output in outputs.items()} == {
        index: plain_generation(plain, requests[index].context, n) for index, n in enumerate(lengths)
    }


def assert_takes_its_path_and_is_exact(name):
    plain = random_model(name)
    model = copy.deepcopy(plain)
    verdict = selfcheck.prepare(model)
    assert verdict.runner.name == ARCHITECTURES[name][2]
    for seed, batch_tokens in enumerate([7, 100]):
        engine = Engine(model, verdict.runner, batch_tokens)
        assert_scores_equal(engine, plain, random_requests(seed, count=10))
        assert_states_equal(engine, plain, random_requests(seed, count=5))
    assert_generations_equal(engine, plain, random_requests(2, count=8))
