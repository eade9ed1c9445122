"""Devices, precision, and that the weights which are loaded are the pinned ones."""

import inspect
import os
import shutil
import warnings

import pytest
import torch
import transformers
from priorscope.backends.local import backend, devices, loading, machine
from priorscope.backends.local.engine.runners import TreeRunner
from priorscope.backends.requests import Request
from priorscope.common.errors import PriorscopeError
from support.models import save_tiny_model, service_for

REQUESTS = [Request("A prefix. ", f"Item {number}: ", ("good", "bad")) for number in range(8)]


@pytest.fixture
def folder(tiny_model, tmp_path):
    return shutil.copytree(tiny_model, tmp_path / "model")


def test_a_checkpoint_saved_after_the_pin_stops_the_job(folder, tmp_path):
    service = service_for(folder, tmp_path)
    save_tiny_model(folder, seed=1)
    with pytest.raises(PriorscopeError, match="changed since the model was pinned"):
        service.answer(REQUESTS)
    assert service.store.count() == 0


@pytest.mark.parametrize("half_written", [False, True])
def test_so_does_one_saved_during_loading_even_if_it_is_undone(folder, tiny_model, tmp_path, monkeypatch, half_written):
    service, load = service_for(folder, tmp_path), loading.load_weights

    def racing(*arguments):
        save_tiny_model(folder, seed=1)
        if half_written:
            os.truncate(folder / "model.safetensors", 1000)
        loaded = load(*arguments)
        shutil.copytree(tiny_model, folder, dirs_exist_ok=True)
        return loaded

    monkeypatch.setattr(loading, "load_weights", racing)
    with pytest.raises(PriorscopeError, match="changed since the model was pinned"):
        service.answer(REQUESTS)
    assert service.store.count() == 0


def test_weights_overwritten_during_scoring_keep_only_the_earlier_replies(folder, tmp_path, monkeypatch):
    service, run = service_for(folder, tmp_path, batch_tokens=20), TreeRunner.run
    assert service.responder.loaded
    stored_before = []

    def overwriting(*arguments):
        if service.computed:
            stored_before.append(service.computed)
            with (folder / "model.safetensors").open("r+b") as file:
                file.seek(-400, os.SEEK_END)
                file.write(bytes(400))
        return run(*arguments)

    monkeypatch.setattr(TreeRunner, "run", overwriting)
    with pytest.raises(PriorscopeError, match="changed since the model was pinned"):
        service.answer(REQUESTS)
    assert 0 < service.store.count() == stored_before[0] < 8


def test_deleting_the_folder_of_a_loaded_model_is_harmless(folder, tmp_path):
    service = service_for(folder, tmp_path)
    service.answer(REQUESTS[:1])
    shutil.rmtree(folder)
    assert len(service.answer(REQUESTS)) == 8


def test_damaged_weights_get_one_message(folder, tmp_path):
    os.truncate(folder / "model.safetensors", 1000)
    with pytest.raises(PriorscopeError, match="Cannot load"):
        service_for(folder, tmp_path).answer(REQUESTS)


@pytest.fixture
def unusable_gpu(monkeypatch):
    def unavailable():
        warnings.warn("CUDA initialization: The NVIDIA driver on your system is too old", stacklevel=1)
        return False

    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    monkeypatch.setattr(torch.cuda, "is_available", unavailable)
    monkeypatch.setattr(torch.backends.mps, "is_available", bool)
    devices._cuda_starts.cache_clear()
    yield
    devices._cuda_starts.cache_clear()


@pytest.mark.usefixtures("unusable_gpu")
def test_a_gpu_that_does_not_start_is_an_error_unless_the_cpu_is_asked_for(monkeypatch, caplog):
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    with pytest.raises(PriorscopeError, match=r"driver on your system is too old.*device: cpu"):
        devices.choose_device("auto")
    assert devices.choose_device("cpu") == "cpu"
    monkeypatch.setattr(torch.version, "cuda", None)
    assert devices.choose_device("auto") == "cpu"
    assert "PyTorch has no CUDA" in caplog.text


def test_a_model_that_a_full_card_leaves_on_the_cpu_is_an_error(tiny_model, tmp_path, monkeypatch):
    monkeypatch.setattr(loading, "choose_device", lambda *_: "cuda")
    monkeypatch.setattr("transformers.integrations.accelerate.get_max_memory", lambda *_: {"cpu": 1 << 34})
    with pytest.raises(PriorscopeError, match="another program fills the GPU"):
        service_for(tiny_model, tmp_path, device="auto").answer(REQUESTS)


@pytest.mark.parametrize(
    ("saved", "is_large", "card_has_bfloat16", "auto", "fast"),
    [
        ("bfloat16", True, True, "bfloat16", "bfloat16"),
        ("bfloat16", True, False, "float32", "float32"),
        ("bfloat16", False, True, "float32", "bfloat16"),
        ("float16", True, True, "float16", "float16"),
        ("float16", False, True, "float32", "float32"),  # Pythia-160M
        ("float32", True, True, "float16", "float16"),
        (None, True, False, "float16", "float16"),
        ("float32", False, True, "float32", "float32"),  # GPT-2
    ],
)
def test_on_a_gpu_the_type_follows_the_checkpoint(
    saved, is_large, card_has_bfloat16, auto, fast, folder, tmp_path, monkeypatch
):
    monkeypatch.setattr(backend, "may_use_gpu", lambda model: True)
    monkeypatch.setattr(loading, "choose_device", lambda *_: "cuda")
    monkeypatch.setattr(loading, "has_bfloat16", lambda device: card_has_bfloat16)
    transformers.LlamaConfig(dtype=saved, num_hidden_layers=32 if is_large else 1).save_pretrained(folder)
    assert [service_for(folder, tmp_path, dtype=asked).identity["dtype"] for asked in ("auto", "fast")] == [auto, fast]


def test_on_a_cpu_fast_is_bfloat16_only_for_such_a_checkpoint(tiny_model, bfloat16_model, tmp_path, monkeypatch):
    monkeypatch.setattr(backend, "cpu_has_bfloat16", lambda: True)
    services = [service_for(folder, tmp_path, dtype="fast") for folder in (tiny_model, bfloat16_model)]
    assert [service.identity["dtype"] for service in services] == ["float32", "bfloat16"]


def test_on_a_mac_auto_is_bfloat16_only_where_float32_does_not_fit(folder, tmp_path, monkeypatch):
    def dtype(gigabytes, **options):
        monkeypatch.setattr(torch.mps, "recommended_max_memory", lambda: gigabytes * 10**9)
        return service_for(folder, tmp_path, dtype="auto", device="mps", **options).identity["dtype"]

    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    transformers.LlamaConfig(dtype="bfloat16").save_pretrained(folder)  # 27 GB in float32
    assert [dtype(24), dtype(48), dtype(24, quantization="4bit")] == ["bfloat16", "float32", "float32"]


@pytest.mark.usefixtures("unusable_gpu")
@pytest.mark.parametrize(
    ("capability", "built", "works"),
    [
        ((7, 0), "sm_75 sm_80 sm_90 sm_120 compute_120", False),  # a V100 under CUDA 13
        ((6, 0), "sm_75 sm_80", False),
        ((7, 0), "sm_60 sm_70 sm_90", True),
        ((8, 9), "sm_75 sm_86 sm_90a", True),
        ((12, 0), "sm_80 sm_90", False),
        ((12, 0), "sm_80 sm_90 compute_90", True),
        ((9, 4), "gfx90a gfx942", True),
    ],
)
def test_a_card_that_pytorch_has_no_kernels_for_is_an_error(capability, built, works, monkeypatch):
    card = {"is_available": True, "device_count": 1, "get_device_capability": capability, "get_device_name": "Card"}
    for name, value in (card | {"get_arch_list": built.split()}).items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, value=value: value)
    assert devices.choose_device("auto", gpus=0) == "cpu"
    if works:
        assert devices.choose_device("auto") == "cuda"
    else:
        with pytest.raises(PriorscopeError, match=r"no kernels for the Card.*device: cpu"):
            devices.choose_device("auto")


def test_bfloat16_is_suggested_only_where_it_would_pay(tiny_model, bfloat16_model, tmp_path, monkeypatch):
    def advice(flags, folder=bfloat16_model, **options):
        (tmp_path / "cpuinfo").write_text(f"flags : {flags}")
        return service_for(folder, tmp_path, **options).responder.speed_advice()

    monkeypatch.setattr(machine, "CPU_INFO", tmp_path / "cpuinfo")
    assert "`dtype: bfloat16`" in advice("avx512f avx512_bf16", dtype="auto")
    assert advice("avx512f", dtype="auto") is advice("avx512_bf16", dtype="bfloat16") is None
    assert advice("avx512_bf16", tiny_model, dtype="auto") is None


def test_loading_tells_transformers_not_to_convert_on_the_hub(tiny_model, tmp_path, monkeypatch):
    monkeypatch.delenv("DISABLE_SAFETENSORS_CONVERSION", raising=False)
    assert service_for(tiny_model, tmp_path).responder
    assert transformers.utils.import_utils.is_env_variable_true("DISABLE_SAFETENSORS_CONVERSION")
    assert "DISABLE_SAFETENSORS_CONVERSION" in inspect.getsource(
        transformers.modeling_utils._get_resolved_checkpoint_files
    )
