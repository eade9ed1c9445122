"""Hidden states, from a request to the store and back."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
import torch
from priorscope.backends import service as service_module
from priorscope.backends.local import blocks
from priorscope.backends.local.chat import ChatTemplate
from priorscope.backends.local.encoding import Encoder
from priorscope.backends.local.engine.runners import TreeRunner
from priorscope.backends.requests import Reply, Request
from priorscope.backends.store.replies import StateStore
from priorscope.common.errors import PriorscopeError
from support.models import assert_close_to_scale, plain_states, save_tiny_model, service_for, tiny_tokenizer
from transformers import AutoModelForCausalLM

PREFIX = "A shared prefix.\n"
REQUESTS = [
    Request(PREFIX, f"Item {number} of many: ", ("good", "very bad"), wants_states=True) for number in range(24)
]
CHAT = "user\n{{ messages[0].content | trim }}</s>assistant:"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return save_tiny_model(tmp_path_factory.mktemp("six_layers"), layers=6)


@pytest.fixture(scope="module")
def expected(folder):
    model, tokenizer = AutoModelForCausalLM.from_pretrained(folder), tiny_tokenizer()
    start = len(tokenizer.encode(PREFIX))
    return np.stack([plain_states(model, tokenizer.encode(request.context.rstrip()), start) for request in REQUESTS])


@pytest.fixture(scope="module")
def loaded(folder):
    return service_for(folder, "unused", batch_tokens=64).responder


@pytest.fixture
def new_service(folder, loaded, tmp_path):
    """Services on one store, which share the loaded model to save time."""

    def make():
        service = service_for(folder, tmp_path)
        service.responder = loaded
        return service

    return make


@pytest.mark.parametrize("chat", [False, True])
@pytest.mark.parametrize(
    ("prefix", "query", "covered"),
    [
        ("It is\n", "fine:", "fine:"),
        ("It is ", "good:", " good:"),  # one token holds the prefix's end and the query's start
        ("So goo", "d too:", " good too:"),
        ("a </s> b\n", "é:", "é:"),
        ("", "fine:", "fine:"),
    ],
)
def test_the_mean_begins_with_the_first_token_that_holds_any_of_the_query(prefix, query, covered, chat):
    tokenizer = tiny_tokenizer()
    tokenizer.chat_template = CHAT
    [encoded] = Encoder(tokenizer, ChatTemplate(tokenizer) if chat else None).encode(
        [Request(prefix, query, (" a", " b"), wants_states=True)]
    )
    closing = "</s>assistant:" if chat else ""
    assert tokenizer.decode(encoded.context[encoded.query_start :]) == covered + closing


def test_an_empty_query_has_its_last_token_as_the_mean(new_service):
    [(last, mean)] = new_service().states([Request("Label: ", "", ("good", "bad"))])
    np.testing.assert_allclose(mean, last, atol=1e-6)


def test_states_are_computed_once_and_equal_a_plain_forward_pass(new_service, folder, tmp_path, expected):
    first = new_service()
    first.prepare(REQUESTS[:10]).complete()
    assert_close_to_scale(first.states([*REQUESTS, REQUESTS[3]]), expected[[*range(24), 3]])
    assert first.computed == 24
    second = service_for(folder, tmp_path)
    assert not second.prepare(REQUESTS).missing()
    assert_close_to_scale(second.states(REQUESTS[::-5]), expected[::-5])
    assert "responder" not in vars(second)


def test_a_generation_request_has_states_too(new_service, expected):
    requests = [replace(request, continuations=(), max_new_tokens=3) for request in REQUESTS[:5]]
    assert_close_to_scale(new_service().states(requests), expected[:5])


def test_a_stored_reply_stays_as_it_is(new_service):
    service, stored = new_service(), Reply((-1.0, -2.0))
    service.store.add({REQUESTS[0].key(): stored})
    batch = service.prepare(REQUESTS[:1])
    assert list(batch.missing().values()) == REQUESTS[:1]
    batch.complete()
    assert (service.store.count(), service.state_store.count(), service.answer(REQUESTS[:1])) == (1, 1, [stored])


def test_another_split_of_one_prompt_has_the_same_reply_and_another_mean(new_service):
    service, request = new_service(), REQUESTS[0]
    requests = [request, replace(request, prefix="", query=request.context), replace(request, wants_states=False)]
    batch = service.prepare(requests)
    batch.complete()
    assert (service.computed, service.store.count(), [reply.states for reply in batch.replies.values()]) == (
        2,
        1,
        [None],
    )
    (last, mean), (other_last, other_mean) = service.states(requests[:2])
    np.testing.assert_allclose(last, other_last, atol=1e-5)
    assert np.abs(mean - other_mean).max() > 0.1


def test_without_keep_only_the_replies_are_stored(new_service, expected):
    service = new_service()
    service.states(REQUESTS[:4])
    replies, states = service.answer_with_states(REQUESTS, keep=False)
    assert_close_to_scale(states, expected)
    assert (service.computed, service.store.count(), service.state_store.count()) == (24, 24, 4)
    assert replies == new_service().answer([replace(request, wants_states=False) for request in REQUESTS])


def test_an_interrupted_job_resumes_from_what_it_stored_on_the_way(new_service, monkeypatch, expected):
    monkeypatch.setattr(service_module, "MOST_PENDING_BYTES", 1)
    run, calls, first = TreeRunner.run, itertools.count(), new_service()
    assert first.responder.loaded

    def interrupted(*arguments):
        if next(calls) == 2:
            raise KeyboardInterrupt
        return run(*arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(TreeRunner, "run", interrupted)
        first.prepare(REQUESTS).complete()
    second = new_service()
    assert_close_to_scale(second.states(REQUESTS), expected)
    assert 1 < first.computed == 24 - second.computed
    assert len(second.state_store.files()) == 24


def test_states_in_lanes_when_memory_runs_out(folder, tmp_path, monkeypatch, expected, request):
    request.addfinalizer(lambda threads=torch.get_num_threads(): torch.set_num_threads(threads))  # noqa: B008
    torch.set_num_threads(2)
    service, run, calls = service_for(folder, tmp_path, batch_tokens=64), TreeRunner.run, itertools.count()
    monkeypatch.setattr(blocks, "LEAST_FOR_LANES", 1)
    [stage] = service.responder.builder.stages(REQUESTS, service.responder.loaded.lane_count)
    assert len(stage) == 2

    def cramped(self, nodes, *rest):
        if next(calls) > 3 and nodes.shape[1] > 16:
            raise torch.OutOfMemoryError("out of memory")
        return run(self, nodes, *rest)

    monkeypatch.setattr(TreeRunner, "run", cramped)
    assert_close_to_scale(service.states(REQUESTS), expected)


@pytest.mark.parametrize("damage", [lambda data: data[:-30], lambda data: data[:5000] + bytes(8) + data[5008:]])
def test_damaged_states_are_set_aside_and_computed_again(new_service, expected, damage):
    service = new_service()
    service.states(REQUESTS[:4])
    [victim] = service.state_store.files()
    victim.write_bytes(damage(victim.read_bytes()))
    assert_close_to_scale(service.states(REQUESTS[:4]), expected[:4])
    assert victim.with_suffix(".damaged").exists()


def test_a_server_is_not_asked_for_states(tmp_path):
    service = service_for("a/model", tmp_path, api={})
    for ask in (service.prepare, service.states):
        with pytest.raises(PriorscopeError, match="gives no hidden states"):
            ask(REQUESTS)


def made_up(numbers):
    return {number.to_bytes(16): np.full((2, 5, 3), number, np.float32) for number in numbers}


def test_merging_and_compacting_lose_nothing(tmp_path):
    here, there = (StateStore.of(tmp_path / name, {"weights": "abc"}, "a/model") for name in ("here", "there"))
    here.add(made_up(range(60)))
    there.add(made_up(range(40, 100)))
    assert [there.merge_into(tmp_path / "here") for _ in range(2)] == [1, 0]
    here.compact()
    assert (StateStore.all_in(tmp_path / "here"), len(here.files()), here.count()) == ([here], 1, 100)
    np.testing.assert_equal(dict(here.read(made_up(range(120)))), made_up(range(100)))
    assert here.holds(made_up([70, 200])) == dict(here.read(made_up([70]))).keys() == made_up([70]).keys()
