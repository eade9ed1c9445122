"""Two streams of scoring or generation at once."""

import multiprocessing
import os
import select
import signal
import sys
import threading
import time

import psutil
import pytest
import torch
from priorscope.backends.local import blocks
from priorscope.backends.local.encoding import TOKENISING, Encoder
from priorscope.backends.local.engine import lanes
from priorscope.backends.local.engine.runners import TreeRunner
from priorscope.backends.requests import Request
from priorscope.common.errors import PriorscopeError
from support.models import service_for
from transformers import AutoTokenizer

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has lanes")

SCORING = [Request("A shared prefix. ", f"Item {number} of many: ", ("good", "very bad")) for number in range(40)]
GENERATION = [Request("A shared prefix. ", f"Go on, {number}: ", max_new_tokens=3) for number in range(10)]


@pytest.fixture(autouse=True)
def two_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    assert torch.get_num_threads() == 2
    torch.set_num_threads(before)


def endless(send):
    while True:
        send(os.getpid())


def test_both_lanes_run_at_once_with_half_of_the_threads():
    both = multiprocessing.get_context("fork").Barrier(2, timeout=30)

    def work(send):
        both.wait()
        send(torch.get_num_threads())

    assert list(lanes.side_by_side([work, work])) == [1, 1]


def test_a_lane_can_use_several_threads_after_its_parent_has():
    def work(send):
        send((torch.get_num_threads(), torch.ones(1 << 20).sum().item()))

    torch.set_num_threads(4)
    torch.ones(1 << 20).sum()
    results = list(lanes.side_by_side([work, work]))
    torch.set_num_threads(2)
    assert results == [(2, 1 << 20)] * 2


def test_every_result_comes_once():
    works = [lambda send, start=start: list(map(send, range(start, start + 50))) for start in (0, 50)]
    assert sorted(lanes.side_by_side(works)) == list(range(100))


@pytest.mark.parametrize(
    ("work", "error"),
    [(lambda send: 1 / 0, ZeroDivisionError), (lambda send: os.kill(os.getpid(), signal.SIGKILL), PriorscopeError)],
)
def test_a_lane_that_fails_or_is_killed_is_an_error_and_stops_the_other(work, error):
    before = psutil.Process().children()
    with pytest.raises(error):
        list(lanes.side_by_side([endless, work]))
    assert psutil.Process().children() == before


def test_closing_early_leaves_no_process():
    results = lanes.side_by_side([endless, endless])
    process = next(results)
    results.close()
    assert not psutil.pid_exists(process)


def test_lanes_end_when_their_parent_is_killed():
    alive, held = os.pipe()  # it reads as ended once no process holds the other end
    if not (parent := os.fork()):
        results = lanes.side_by_side([endless, endless])
        next(results)
        os.kill(os.getpid(), signal.SIGKILL)
    os.close(held)
    os.waitpid(parent, 0)
    assert select.select([alive], [], [], 30)[0]
    os.close(alive)


# With room for all, scoring and generation get two lanes each. With 28, a lane of the scoring runs out, which may end
# the other before its first pass. With 8, their shared start does, so only generation gets lanes.
@pytest.mark.parametrize(("room", "processes"), [(1000, {5}), (28, {4, 5}), (8, {3})])
def test_lanes_give_one_streams_replies_even_when_memory_runs_out(tiny_model, tmp_path, monkeypatch, room, processes):
    monkeypatch.setattr(blocks, "LEAST_FOR_LANES", 1)
    with monkeypatch.context() as patch:
        patch.setattr(lanes, "are_useful", lambda model: False)
        expected = service_for(tiny_model, tmp_path / "one").answer(GENERATION + SCORING)
    service, logits = service_for(tiny_model, tmp_path / "two", batch_tokens=64), TreeRunner.run
    stock = service.responder.loaded.engine.model.config._attn_implementation

    def cramped(self, nodes, *rest):
        (tmp_path / f"{os.getpid()}.pid").touch()
        if nodes.shape[1] > room:
            raise torch.OutOfMemoryError("out of memory")
        return logits(self, nodes, *rest)

    monkeypatch.setattr(TreeRunner, "run", cramped)
    for reply, wanted in zip(service.answer(GENERATION + SCORING), expected, strict=True):
        assert reply.log_probabilities == pytest.approx(wanted.log_probabilities, abs=1e-4)
        assert reply.text == wanted.text
    assert len(list(tmp_path.glob("*.pid"))) in processes
    assert service.responder.loaded.engine.model.config._attn_implementation == stock


@pytest.mark.timeout(60)
def test_a_process_forked_while_a_thread_tokenises_can_tokenise(tiny_model):
    encoder, inside = Encoder(AutoTokenizer.from_pretrained(tiny_model)), threading.Event()
    expected = next(encoder.encode(SCORING)).context.tolist()

    def tokenise_slowly():
        with TOKENISING:
            inside.set()
            time.sleep(0.3)

    def work(send):
        send(next(encoder.encode(SCORING)).context.tolist())

    threading.Thread(target=tokenise_slowly).start()
    inside.wait()
    assert list(lanes.side_by_side([work])) == [expected]


def test_counting_tokens_loads_no_weights(tiny_model, tmp_path):
    backend = service_for(tiny_model, tmp_path).responder
    backend.tokens(SCORING)
    assert "loaded" not in vars(backend)


def test_a_forked_worker_can_score_after_its_parent_has(tiny_model, tmp_path):
    def work():
        torch.ones(1 << 20).sum()  # on several threads, if there are any
        service_for(tiny_model, tmp_path / "worker").answer(SCORING)

    service_for(tiny_model, tmp_path / "parent").answer(SCORING[:2])
    torch.ones(1 << 20).sum()
    worker = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    worker.start()
    worker.join(60)
    worker.kill()
    assert worker.exitcode == 0
