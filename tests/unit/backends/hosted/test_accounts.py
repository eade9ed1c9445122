"""What a server is told, what it is paid, and whose replies are stored."""

import json
import socket
import threading
import time
from contextlib import suppress

import pytest
from priorscope.backends.hosted import connection
from priorscope.backends.requests import Reply, Request
from priorscope.backends.service import Service
from priorscope.backends.store import folder as store_folder
from priorscope.backends.store.replies import Store
from priorscope.common.errors import PriorscopeError
from priorscope.config.models import Api, Model
from support.hosted import ECHO, KEY, generation, hosted, model, reply, well_behaved
from support.server import serving


def recording(seen, server=well_behaved):
    return lambda request, body: seen.append(json.loads(body)) or server(request, body)


def test_openais_headers_go_only_to_openai(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_ORG_ID", "org-secret")
    monkeypatch.setenv("OPENAI_PROJECT_ID", "project-secret")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"Authorization: Bearer {KEY}\nX-Team: secret")
    seen = []
    with serving(lambda request, body: seen.append(str(request.headers)) or well_behaved(request, body)) as url:
        hosted(url, tmp_path).answer([generation()])
        monkeypatch.setattr(connection, "OPENAI_HOSTS", url)
        hosted(url, tmp_path).answer([generation(1)])
    assert [(headers.count("secret"), KEY in headers) for headers in seen] == [(0, False), (3, True)]


@pytest.mark.parametrize(
    ("url", "is_openai"),
    [(Api().base_url, True), ("https://eu.api.openai.com/v1", True), ("https://api.openai.com.example/v1", False)],
)
def test_which_addresses_are_openais(url, is_openai, monkeypatch):
    monkeypatch.setenv("OPENAI_ORG_ID", "org")
    assert bool(connection._openai_headers(Api(base_url=url))) == is_openai


def named(url, folder, source, **api):
    return Service.of(Model(source=source, api={"base_url": url, **api}), str(folder))


SHARING = [Request("Shown.\n", f"Item {number}: ", ("good", "bad")) for number in range(4)]


@pytest.mark.parametrize("source", ["gpt-5.6-mini", "gpt-5.10", "gpt-6"])
def test_a_shared_prefix_gets_a_breakpoint_and_is_written_once(source, tmp_path):
    seen, written, writes = [], set(), []

    def caching(request, body):
        content = json.loads(body)["messages"][0]["content"]
        if isinstance(content, list) and content[0]["text"] not in written:
            time.sleep(0.1)
            writes.append(written.add(content[0]["text"]))
        return well_behaved(request, body)

    with serving(recording(seen, caching)) as url:
        named(url, tmp_path, source).answer([*SHARING, Request("Alone.\n", "Item: ", ("good", "bad"))])
    assert len(writes) == 1
    assert all(body["prompt_cache_options"] == {"mode": "explicit"} for body in seen)
    contents = [body["messages"][0]["content"] for body in seen]
    assert "Alone.\nItem:" in contents
    marked = {"type": "text", "text": "Shown.\n", "prompt_cache_breakpoint": {"mode": "explicit"}}
    assert [marked, {"type": "text", "text": "Item 0:"}] in contents


@pytest.mark.parametrize("source", ["gpt-5.4-mini", "gpt-4o", "gpt-35-turbo", "gpt-oss-20b"])
def test_other_models_get_one_string(source, tmp_path):
    seen = []
    with serving(recording(seen)) as url:
        named(url, tmp_path, source).answer(SHARING)
    assert len(seen) == 4
    assert "prompt_cache" not in json.dumps(seen)


def test_a_gateway_that_refuses_breakpoints_is_asked_without(tmp_path):
    def gateway(request, body):
        refusal = reply({"error": {"message": "Unknown parameter: 'prompt_cache_options'."}}, 400)
        return refusal if b"prompt_cache" in body else well_behaved(request, body)

    with serving(gateway) as url:
        assert len(named(url, tmp_path, "gpt-5.6").answer(SHARING)) == 4


def test_keys_that_only_bill_are_sent_but_ask_for_nothing_again(tmp_path):
    seen = []
    with serving(recording(seen)) as url:
        for parameters in ({"service_tier": "flex"}, {}, {"service_tier": "priority", "user": "me"}):
            hosted(url, tmp_path, parameters=parameters).answer([generation()])
    assert [body["service_tier"] for body in seen] == ["flex"]
    assert "parameters" not in Store.all_in(tmp_path)[0].description.identity


def test_replies_that_a_release_stored_under_such_keys_are_found(tmp_path):
    url = "http://127.0.0.1:1/v1"  # nothing is sent
    plain = hosted(url, tmp_path).identity
    for tier in ("flex", "priority"):
        released = plain | {"parameters": json.dumps({"seed": 1, "service_tier": tier})}
        Store.of(tmp_path, released, "mock").add({generation().key(): Reply(text=tier)})

    def stored(**parameters):
        return [
            each.text for each in hosted(url, tmp_path, parameters=parameters).prepare([generation()]).replies.values()
        ]

    assert [stored(seed=1, service_tier=tier) for tier in ("flex", "priority")] == [["flex"], ["priority"]]
    assert (len(stored(seed=1)), stored(seed=2, service_tier="flex")) == (1, [])


def test_another_models_replies_do_not_join_the_stored_ones(tmp_path):
    names = ["small.gguf"]
    with serving(lambda _, body: reply(model(json.loads(body)) | {"model": names[-1]})) as url:
        hosted(url, tmp_path).answer([generation(0)])
        names.append("large.gguf")
        service = hosted(url, tmp_path)
        with pytest.raises(PriorscopeError, match=r"with large\.gguf.*from small\.gguf.*`revision`"):
            service.answer([generation(0), generation(1)])
        assert service.store.count() == 1
        with (service.store.folder / "served.txt").open("a") as file:
            file.write("large.gguf\n")
        assert len(hosted(url, tmp_path).answer([generation(0), generation(1)])) == 2


@pytest.mark.parametrize("at_once", [b"", b"HTTP/1.1 200 OK\r\nContent-Length: 900\r\n\r\n"])
def test_the_timeout_bounds_a_reply_that_trickles(at_once, tmp_path):
    sent = []

    def trickle(listener):
        with listener.accept()[0] as client, suppress(ConnectionError):
            client.sendall(at_once)
            for byte in b"HTTP/1.1 200 OK\r\nX: " + b"x" * 400:
                sent.append(client.send(bytes([byte])))
                time.sleep(0.05)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = threading.Thread(target=trickle, args=[listener])
        server.start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        with pytest.raises(PriorscopeError, match=r"no whole reply in 0\.5 s"):
            hosted(url, tmp_path, timeout=0.5, retries=0).answer([generation()])
        server.join()
    assert len(sent) < 400  # it hung up


def test_nothing_is_paid_for_that_the_store_cannot_take(tmp_path, monkeypatch):
    def read_only(**_):
        raise OSError(30, "Read-only file system")

    seen = []
    with serving(recording(seen)) as url:
        hosted(url, tmp_path).answer([generation(0)])
        monkeypatch.setattr(store_folder, "TemporaryFile", read_only)
        assert hosted(url, tmp_path).answer([generation(0)]) == [Reply(text="joy")]
        with pytest.raises(PriorscopeError, match=r"Cannot write to the score store.*Read-only"):
            hosted(url, tmp_path).answer([generation(1)])
    assert len(seen) == 1


def test_an_account_without_credit_is_not_asked_again(tmp_path):
    seen, error = [], {"message": "You exceeded your current quota.", "code": "insufficient_quota"}
    with (
        serving(recording(seen, lambda *_: reply({"error": error}, 429))) as url,
        pytest.raises(PriorscopeError, match=r"(?s)current quota.*no credit"),
    ):
        hosted(url, tmp_path).answer([generation()])
    assert len(seen) == 1


def test_the_reported_tokens_are_those_of_all_runs(tmp_path, monkeypatch):
    with serving(well_behaved) as url:
        for run, count in enumerate([5, 6, 6]):
            monkeypatch.setenv("PRIORSCOPE_RUN", str(run))
            service = hosted(url, tmp_path)
            service.answer([generation(number) for number in range(count)])
    tokens = {name: count for name, count in service.provenance().items() if "tokens" in name}
    assert tokens == {"prompt_tokens_of_all_runs": 60, "completion_tokens_of_all_runs": 12}


def test_labels_with_one_first_word_are_refused_even_if_stored(tmp_path):
    request = Request("", "Label: ", ("very negative", "very positive", "neutral"))
    service = hosted("http://127.0.0.1:1/v1", tmp_path)
    service.store.add({request.key(): Reply((-9.0, -9.0, -1.0), unlisted=2)})
    with pytest.raises(PriorscopeError, match="only a first token"):
        service.answer([request])


def test_echo_ends_labels_as_the_template_does(tmp_path):
    with serving(well_behaved) as url:
        [found] = hosted(url, tmp_path, **ECHO).answer([Request("", "Label: ", ("good", "good one"), ending=" !!")])
    assert found == Reply((-8, -12))
