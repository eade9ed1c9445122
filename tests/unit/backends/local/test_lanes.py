"""Two streams of scoring or generation at once."""

import itertools
import threading

import pytest
import torch
from priorscope.backends.local import blocks
from priorscope.backends.local.engine import lanes
from priorscope.backends.local.engine.runners import TreeRunner
from priorscope.backends.requests import Request
from support.models import service_for

SCORING = [Request("A shared prefix. ", f"Item {number} of many: ", ("good", "very bad")) for number in range(40)]
GENERATION = [Request("A shared prefix. ", f"Go on, {number}: ", max_new_tokens=3) for number in range(10)]


@pytest.fixture(autouse=True)
def two_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    assert torch.get_num_threads() == 2
    torch.set_num_threads(before)


def test_both_lanes_run_at_once_with_half_of_the_threads():
    both = threading.Barrier(2, timeout=30)

    def stream():
        threads = torch.get_num_threads()
        both.wait()
        yield threads

    assert list(lanes.side_by_side([stream(), stream()])) == [1, 1]


def test_every_result_comes_once():
    streams = [iter(range(start, start + 50)) for start in range(0, 250, 50)]
    assert sorted(lanes.side_by_side(streams)) == list(range(250))


def test_an_error_in_one_lane_is_raised_and_stops_the_other():
    with pytest.raises(ZeroDivisionError):
        list(lanes.side_by_side([itertools.count(), (1 / number for number in (1, 0))]))


def test_closing_early_leaves_no_thread():
    before = set(threading.enumerate())
    results = lanes.side_by_side([itertools.count(), itertools.count()])
    next(results)
    results.close()
    assert set(threading.enumerate()) <= before


@pytest.mark.parametrize("room", [1000, 8])
def test_lanes_give_the_replies_of_one_stream_even_when_memory_runs_out(tiny_model, tmp_path, monkeypatch, room):
    monkeypatch.setattr(blocks, "LEAST_FOR_LANES", 1)
    with monkeypatch.context() as patch:
        patch.setattr(lanes, "are_useful", lambda model: False)
        expected = service_for(tiny_model, tmp_path / "one").answer(GENERATION + SCORING)
    service, logits, threads = service_for(tiny_model, tmp_path / "two", batch_tokens=64), TreeRunner.run, set()
    stock = service.responder.loaded.engine.model.config._attn_implementation

    def cramped(self, nodes, *rest):
        threads.add(threading.current_thread())
        if nodes.shape[1] > room:
            raise torch.OutOfMemoryError("out of memory")
        return logits(self, nodes, *rest)

    monkeypatch.setattr(TreeRunner, "run", cramped)
    for reply, wanted in zip(service.answer(GENERATION + SCORING), expected, strict=True):
        assert reply.log_probabilities == pytest.approx(wanted.log_probabilities, abs=1e-4)
        assert reply.text == wanted.text
    assert threads - {threading.current_thread()}
    assert service.responder.loaded.engine.model.config._attn_implementation == stock


def test_counting_tokens_loads_no_weights(tiny_model, tmp_path):
    backend = service_for(tiny_model, tmp_path).responder
    backend.tokens(SCORING)
    assert "loaded" not in vars(backend)
