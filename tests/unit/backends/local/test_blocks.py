"""How requests are cut into blocks, and when they are tokenised."""

import threading

import pytest
from priorscope.backends.local import blocks
from priorscope.backends.requests import Request
from support.models import service_for

PREFIX = "A shared prefix. " * 20
REQUESTS = [Request(PREFIX, f"Item {number} of the many that come after it: ", ("good", "bad")) for number in range(60)]


@pytest.fixture
def builder(tiny_model, tmp_path):
    return service_for(tiny_model, tmp_path).responder.builder


def test_lanes_compute_their_common_prefix_once(builder):
    [[whole]], [[first, second]] = builder.stages(REQUESTS), builder.stages(REQUESTS, lanes=2)
    [prefix] = builder.encoder.encode([Request("", PREFIX.strip(), max_new_tokens=1)])
    assert second.shared >= len(prefix.context)
    assert whole.tokens <= first.tokens + second.tokens <= whole.tokens + 1  # they may part inside a number


def test_lanes_get_equal_work_when_the_continuations_are_the_long_part(builder):
    channel = [Request(PREFIX, "Label: ", (f"{number} is the text to score. " * 4,)) for number in range(60)]
    [[first, second]] = builder.stages(REQUESTS + channel, lanes=2)
    assert second.tokens == pytest.approx(first.tokens - second.shared, rel=0.25)


def test_long_continuations_count_towards_a_stages_size(builder, monkeypatch):
    monkeypatch.setattr(blocks, "STAGE_CHARACTERS", 1000)
    requests = [Request("", f"{number}:", ("x" * 500,)) for number in range(6)]
    assert [len(block.indices) for [block] in builder.stages(requests)] == [2, 2, 2]


def test_a_few_requests_get_one_lane(builder):
    [stage] = builder.stages(REQUESTS[:4], lanes=2)
    assert len(stage) == 1


def test_the_next_stage_is_tokenised_while_one_is_held_and_no_later_one(builder, monkeypatch):
    monkeypatch.setattr(blocks, "STAGE_CHARACTERS", 8000)
    encode, calls, second = builder.encoder.encode, [], threading.Event()

    def counted(requests):
        calls.append(len(requests))
        if len(calls) == 2:
            second.set()
        return encode(requests)

    monkeypatch.setattr(builder.encoder, "encode", counted)
    stages = builder.stages(REQUESTS)
    first = next(stages)
    assert second.wait(30)
    assert len(calls) == 2
    indices = [index for [block] in (first, *stages) for index in block.indices]
    assert (sorted(indices), len(calls)) == (list(range(60)), 6)
