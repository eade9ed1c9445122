"""Pins and precisions are found again on a machine that lacks the model, or would choose otherwise."""

import json
import shutil
from unittest.mock import Mock

import huggingface_hub
import pytest
from priorscope.backends.backend import Pin, PinnedFiles
from priorscope.backends.local import backend
from priorscope.backends.local.backend import LocalBackend
from priorscope.backends.requests import Request
from priorscope.backends.service import Service
from priorscope.backends.store.replies import Store
from priorscope.common.errors import PriorscopeError
from priorscope.config.models import Model
from priorscope.config.plan import resolve_model
from support.models import service_for

REQUESTS = [Request("It is ", "so: ", ("good", "bad"))]


def pin(monkeypatch, hub, earlier=None, **keys):
    """`hub` is the commit that the Hub has now, or None without a network."""
    monkeypatch.setattr(
        huggingface_hub, "hf_hub_download", Mock(side_effect=[f"{hub}/config.json" if hub else OSError])
    )
    return Pin.model_validate_json(LocalBackend().pin(Model(source="a/b", **keys), earlier).to_json())


def test_a_hub_pin_is_kept_until_the_revision_changes(monkeypatch):
    first = pin(monkeypatch, "old")
    assert pin(monkeypatch, "moved", first) == pin(monkeypatch, None, first) == first
    assert pin(monkeypatch, "tagged", first, revision="v2").weights.commit == "tagged"
    with pytest.raises(PriorscopeError, match="without a network"):
        pin(monkeypatch, None, first, revision="v2")


def test_a_pin_that_records_no_revision_does_not_move(monkeypatch):
    released = Pin(weights=PinnedFiles(source="a/b", commit="old"))
    assert [pin(monkeypatch, hub, released).weights.commit for hub in (None, "moved")] == ["old", "old"]


def test_a_folder_is_pinned_anew_only_if_it_has_weights(tiny_model, tmp_path):
    model = Model(source=str(shutil.copytree(tiny_model, tmp_path / "copy")))
    first = LocalBackend().pin(model)
    (tmp_path / "copy/model.safetensors").unlink()
    assert LocalBackend().pin(model, first) == first
    (tmp_path / "copy/model.safetensors").write_text("other weights")
    assert LocalBackend().pin(model, first) != first


def test_a_folder_that_is_its_own_name_is_known_from_its_pin(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Pin(weights=PinnedFiles(source="tuned", fingerprint="f")).write(tmp_path / "results/models/tuned.json")
    assert resolve_model("tuned").source == "tuned"


def test_fast_is_resolved_once_and_apart_from_auto_and_a_merge_keeps_it(bfloat16_model, tmp_path, monkeypatch, caplog):
    def dtype(asked, cache):
        return service_for(bfloat16_model, tmp_path / cache, dtype=asked).identity["dtype"]

    monkeypatch.setattr(backend, "cpu_has_bfloat16", lambda: True)
    service_for(bfloat16_model, tmp_path / "cluster", dtype="fast").answer(REQUESTS)
    Store.all_in(tmp_path / "cluster")[0].merge_into(tmp_path / "laptop")
    monkeypatch.setattr(backend, "cpu_has_bfloat16", lambda: False)
    assert [dtype("fast", "laptop"), dtype("auto", "laptop"), dtype("fast", "empty")] == ["bfloat16", *["float32"] * 2]
    service_for(bfloat16_model, tmp_path / "laptop", dtype="fast").answer([Request("", "New: ", ("good", "bad"))])
    assert [store.count() for store in Store.all_in(tmp_path / "laptop")] == [2]
    assert "runs in bfloat16, as for its stored replies. `dtype: float32` suits this machine" in caplog.text


def test_a_released_store_of_a_chat_model_opens_without_its_tokenizer(tiny_model, tmp_path):
    """It has no mark of what `auto` came to, and the scoring version depends on the template."""
    folder = shutil.copytree(tiny_model, tmp_path / "chat")
    settings = json.loads((folder / "tokenizer_config.json").read_text())
    settings["chat_template"] = "{% for turn in messages %}[{{ turn.role }}] {{ turn.content }}{% endfor %}"
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    first = service_for(folder, tmp_path, dtype="bfloat16", chat_template=True)
    replies = first.answer(REQUESTS)
    shutil.rmtree(folder)
    assert Service(Model(source=str(folder), chat_template=True), first.pin, str(tmp_path)).answer(REQUESTS) == replies
