"""`scoring: token_ids`, against the local engine with the same weights."""

import random
import shutil

import numpy as np
import pytest
from priorscope.backends.requests import Request
from priorscope.backends.service import Service
from priorscope.common.errors import PriorscopeError
from priorscope.config.models import Model
from support.models import service_for
from support.server import serving
from support.vllm import Vllm

CHAT = (
    "<s>{% for turn in messages %}{{ turn.role }}\n{{ turn.content }}</s>\n{% endfor %}"
    "{% if add_generation_prompt %}assistant\n{% endif %}"
)
LABELS = [
    ("good", "bad"),
    ("very good", "very bad", "neither one nor the other"),
    ("card", "card fee", "é"),
    tuple(first + second for first in "ab" for second in map(chr, range(33, 127))),
]


def served(url, folder, endpoint="completions"):
    api = {"base_url": f"{url}/v1", "endpoint": endpoint, "scoring": "token_ids"}
    return Service.of(Model(source="served", api=api), str(folder))


def scores(service, requests):
    return np.concatenate([reply.log_probabilities for reply in service.answer(requests)])


@pytest.mark.parametrize("endpoint", ["completions", "chat"])
def test_labels_of_any_length_score_as_on_the_local_engine(endpoint, tiny_model, tmp_path):
    folder = shutil.copytree(tiny_model, tmp_path / "model")
    (folder / "chat_template.jinja").write_text(CHAT)
    requests = [Request("Say it.\n", "Label: ", labels) for labels in LABELS]
    requests += [Request("", "Face:", (")", "x")), Request("", '{"a": "', ("card", "card fee"), ending='"}')]
    with serving(Vllm(folder)) as url:
        found = scores(served(url, tmp_path, endpoint), requests)
    local = service_for(folder, tmp_path, chat_template=endpoint == "chat")
    np.testing.assert_allclose(found, scores(local, requests), atol=1e-3)


def test_the_server_computes_little_more_than_the_distinct_tokens(tiny_model, tmp_path, caplog):
    draw = random.Random(0)
    prefixes = ["".join(draw.choices("abcdef ", k=300)) for _ in range(2)]
    queries = ["".join(draw.choices("abcdef ", k=40)) + ": " for _ in range(20)]
    requests = [Request(prefix, query, ("good", "bad")) for query in queries for prefix in prefixes]
    with serving(server := Vllm(tiny_model)) as url:
        service = served(url, tmp_path)
        service.answer(requests)
    assert server.computed < 1.5 * service_for(tiny_model, tmp_path).responder.tokens(requests)
    spent = service.provenance()
    assert spent["prompt_tokens_of_all_runs"] - spent["cached_tokens_of_all_runs"] == server.computed
    assert f"{spent['cached_tokens_of_all_runs']} prompt tokens were cached" in caplog.text


def test_a_server_that_cannot_do_it_is_named_and_nothing_is_stored(tiny_model, tmp_path):
    server, request = Vllm(tiny_model), Request("", "Label: ", ("good", "bad"))
    complete = server.complete
    server.complete = lambda body: complete(body | {"logprob_token_ids": []})
    with serving(server) as url:
        with pytest.raises(PriorscopeError, match="ignores `logprob_token_ids`"):
            served(url, tmp_path).answer([request])
        with pytest.raises(PriorscopeError, match=r"(?s)provide a chat template.*`endpoint: completions`"):
            served(url, tmp_path, "chat").answer([request])
    assert not list(tmp_path.rglob("*.parquet"))


def test_other_weights_under_the_same_name_are_noticed(tiny_model, tmp_path):
    with serving(server := Vllm(tiny_model)) as url:
        served(url, tmp_path).answer([Request("", "One: ", ("good", "bad"))])
        server.root = "another/model"
        with pytest.raises(PriorscopeError, match="answers for served with another/model"):
            served(url, tmp_path).answer([Request("", "Two: ", ("good", "bad"))])
