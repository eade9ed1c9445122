"""Checkpoints as people have them: with adapters, quantised, or with Mistral's tokenizer. Nothing is downloaded."""

import json
import shutil
from importlib.util import find_spec

import httpx2 as httpx
import huggingface_hub
import numpy as np
import peft
import pytest
import torch
import transformers
from priorscope.backends.backend import Pin
from priorscope.backends.local import loading, pinning
from priorscope.backends.local.backend import LocalBackend
from priorscope.backends.requests import Request
from priorscope.common.errors import PriorscopeError
from priorscope.config.models import Model
from safetensors.torch import load_file, save_file
from support.models import DELTA, QWEN_VISION, plain_score, random_model, save_tiny_model, service_for, tiny_tokenizer
from tokenizers import Regex, Tokenizer, models, pre_tokenizers

REQUESTS = [Request("A prefix. ", f"Item {number}: ", ("good", "very bad")) for number in range(3)]


def scores(service):
    return np.array([reply.log_probabilities for reply in service.answer(REQUESTS)])


def plain_scores(model, service):
    encoded = service.responder.encoder.encode(REQUESTS)
    return np.array([[plain_score(model, request.context, tail) for tail in request.tails] for request in encoded])


def change_config(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def save_adapter(base, folder, seed=0, **options):
    torch.manual_seed(seed)
    options = {"target_modules": "all-linear", "task_type": "CAUSAL_LM"} | options
    config = peft.LoraConfig(r=2, lora_alpha=4, init_lora_weights=False, **options)
    model = peft.get_peft_model(transformers.AutoModelForCausalLM.from_pretrained(base), config)
    model.save_pretrained(folder, save_embedding_layers=False)
    return str(folder)


def with_peft(base, adapter, **options):
    return peft.PeftModel.from_pretrained(transformers.AutoModelForCausalLM.from_pretrained(base, **options), adapter)


@pytest.mark.parametrize("options", [{}, {"use_dora": True}, {"modules_to_save": ["lm_head"]}])
def test_an_adapter_gives_the_scores_of_pefts_forward_pass(tiny_model, tmp_path, options):
    adapter = save_adapter(tiny_model, tmp_path / "adapter", **options)
    service = service_for(tiny_model, tmp_path, adapter=adapter)
    np.testing.assert_allclose(scores(service), plain_scores(with_peft(tiny_model, adapter), service), atol=1e-3)
    assert (service.responder.details["path"], service.responder.details["tuned"]) == ("tree", True)
    assert np.abs(scores(service) - scores(service_for(tiny_model, tmp_path))).max() > 0.5


@pytest.mark.filterwarnings("ignore:Model has `tie_word_embeddings")
def test_an_adapter_of_a_tied_head_leaves_the_embeddings_alone(tiny_model, tmp_path):
    base = shutil.copytree(tiny_model, tmp_path / "base")
    model = transformers.AutoModelForCausalLM.from_pretrained(base)
    model.config.tie_word_embeddings, model.lm_head.weight = True, model.get_input_embeddings().weight
    model.save_pretrained(base)
    adapter = save_adapter(base, tmp_path / "adapter", target_modules=["q_proj", "lm_head"])
    service = service_for(base, tmp_path, adapter=adapter)
    np.testing.assert_allclose(scores(service), plain_scores(with_peft(base, adapter), service), atol=1e-3)


@pytest.mark.parametrize("loader", ["AutoModelForCausalLM", "AutoModelForImageTextToText"])
def test_an_adapter_of_qwen3_5_was_trained_with_or_without_its_vision_part(loader, tmp_path):
    tokenizer = tiny_tokenizer()
    config = transformers.Qwen3_5Config(text_config=DELTA | {"vocab_size": len(tokenizer)}, vision_config=QWEN_VISION)
    for part in (transformers.Qwen3_5ForConditionalGeneration(config), tokenizer):
        part.save_pretrained(tmp_path / "base")
    lora = peft.LoraConfig(r=2, init_lora_weights=False, target_modules=["q_proj", "down_proj"])
    plain = peft.get_peft_model(getattr(transformers, loader).from_pretrained(tmp_path / "base"), lora)
    plain.save_pretrained(tmp_path / "adapter")
    service = service_for(tmp_path / "base", tmp_path, adapter=str(tmp_path / "adapter"))
    np.testing.assert_allclose(scores(service), plain_scores(plain, service), atol=1e-3)
    assert service.responder.details["path"] == "copy"


@pytest.mark.parametrize("options", [{"dtype": "bfloat16"}, {"quantization": "4bit"}])
def test_an_adapter_is_not_rounded_into_short_weights(tiny_model, tmp_path, options):
    adapter = save_adapter(tiny_model, tmp_path / "adapter")
    service = service_for(tiny_model, tmp_path, adapter=adapter, **options)
    layer = service.responder.loaded.engine.model.model.layers[0].self_attn.q_proj
    assert not layer.merged
    if "quantization" in options:  # in float32, so that the bound can be tight
        plain = with_peft(tiny_model, adapter, device_map="cpu", **loading._quantization(service.model, "float32"))
        np.testing.assert_allclose(scores(service), plain_scores(plain, service), atol=1e-3)
    assert np.abs(scores(service) - scores(service_for(tiny_model, tmp_path, **options))).max() > 0.5


def test_changed_adapter_weights_are_rescored_and_no_adapter_changes_nothing(tiny_model, tmp_path):
    computed = []
    for seed in (0, 1, None):
        if seed is not None:
            save_adapter(tiny_model, tmp_path / "adapter", seed)
        service = service_for(tiny_model, tmp_path, adapter=str(tmp_path / "adapter"))
        scores(service)
        computed.append(service.computed)
    assert computed == [3, 3, 0]
    plain = service_for(tiny_model, tmp_path)
    assert "adapter" not in f"{plain.identity} {plain.pin.to_json()}"


def test_an_adapter_beside_the_weights_is_applied_once_or_ignored_as_the_user_says(tiny_model, tmp_path):
    adapter = save_adapter(tiny_model, tmp_path / "adapter")
    both = shutil.copytree(adapter, shutil.copytree(tiny_model, tmp_path / "both"), dirs_exist_ok=True)
    with pytest.raises(PriorscopeError, match=r"adapter beside its weights.*adapter: false"):
        scores(service_for(both, tmp_path))
    for given, same in ((str(both), adapter), (False, None)):
        expected = scores(service_for(tiny_model, tmp_path, adapter=same))
        np.testing.assert_allclose(scores(service_for(both, tmp_path, adapter=given)), expected, atol=1e-5)


def test_an_adapter_that_cannot_work_gets_one_message(tiny_model, tmp_path, monkeypatch):
    def refused(match, source=tiny_model, **options):
        with pytest.raises(PriorscopeError, match=match):
            scores(service_for(source, tmp_path, **options))

    deeper = save_adapter(save_tiny_model(tmp_path / "deep", layers=3), tmp_path / "adapter")
    refused(r"Cannot apply the adapter.*trained on.*deep", adapter=deeper)
    refused("is an adapter, not a whole model.*trained on: .*deep", deeper)
    refused("has no adapter_config.json. Did you mean .*adapter", adapter=str(tmp_path))
    refused("is a file. Name the folder", adapter=f"{deeper}/adapter_model.safetensors")
    refused("There is no folder ./lroa", adapter="./lroa")
    peft.LoraConfig(task_type="SEQ_CLS").save_pretrained(tmp_path / "classifier")
    refused("a head for another task", adapter=str(tmp_path / "classifier"))
    refused("has no adapter_config.json", adapter=str(tiny_model))
    peft.PromptTuningConfig(num_virtual_tokens=2, task_type="CAUSAL_LM").save_pretrained(tmp_path / "prompt")
    refused("not a plain LoRA adapter", adapter=str(tmp_path / "prompt"))
    monkeypatch.setattr(loading, "find_spec", lambda name: None)
    refused("pip install peft", adapter=deeper)
    with pytest.raises(ValueError, match="needs a local model"):
        Model(source="m", adapter=deeper, api={})
    with pytest.raises(ValueError, match="name the adapter's folder"):
        Model(source="m", adapter=True)

    def unreachable(*_):
        raise pinning.UnreachableError("Not on the Hub.")

    monkeypatch.setattr(pinning, "_hub_commit", unreachable)
    refused("write HuggingFaceTB/SmolLM2-135M", "smollm2-135m")


def test_an_adapter_that_fits_another_model_than_its_own_gets_a_warning(tiny_model, tmp_path, caplog):
    adapter = save_adapter(tiny_model, tmp_path / "adapter")
    scores(service_for(tiny_model, tmp_path, adapter=adapter))
    assert "was trained on" not in caplog.text
    scores(service_for(save_tiny_model(tmp_path / "other", seed=1), tmp_path, adapter=adapter))
    assert f"was trained on {tiny_model}, but `source` is" in caplog.text


def test_gguf_as_a_file_a_folder_or_a_repository_gets_advice(tmp_path, monkeypatch):
    def no_config(*_, **__):
        response = httpx.Response(404, request=httpx.Request("GET", "http://localhost"))
        raise huggingface_hub.errors.RemoteEntryNotFoundError("", response=response)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", no_config)
    monkeypatch.setattr(huggingface_hub, "list_repo_files", lambda *_, **__: ["README.md", "Q4/model.gguf"])
    (tmp_path / "model.gguf").write_bytes(b"GGUF")
    for source in (tmp_path / "model.gguf", tmp_path, "someone/model-GGUF"):
        with pytest.raises(PriorscopeError, match=r"GGUF format.*Serve it with llama.cpp"):
            service_for(source, tmp_path)


def test_fetch_takes_the_adapter_and_one_copy_of_mistrals_weights(monkeypatch):
    files = {
        "base": ["config.json", "consolidated.safetensors", "model.safetensors"],
        "lora": ["adapter_model.safetensors"],
    }
    fetched = set()
    monkeypatch.setattr(huggingface_hub, "list_repo_files", lambda source, revision: files[source])
    monkeypatch.setattr(
        huggingface_hub, "snapshot_download", lambda *_, allow_patterns, **__: fetched.update(allow_patterns)
    )
    LocalBackend().fetch(Pin(weights={"source": "base", "commit": "a"}, adapter={"source": "lora", "commit": "b"}))
    assert fetched == {"config.json", "model.safetensors", "adapter_model.safetensors"}


@pytest.mark.skipif(bool(find_spec("gptqmodel")), reason="their library is installed")
@pytest.mark.parametrize("method", ["awq", "gptq"])
def test_awq_and_gptq_get_advice(tiny_model, tmp_path, method):
    folder = shutil.copytree(tiny_model, tmp_path / "model")
    change_config(folder, quantization_config={"quant_method": method, "bits": 4})
    with pytest.raises(PriorscopeError, match=f"quantised with {method}.*quantization: 4bit"):
        scores(service_for(folder, tmp_path))


def test_fp8_is_dequantised_where_its_kernels_cannot_be_downloaded(tiny_model, tmp_path, monkeypatch, caplog):
    folder = shutil.copytree(tiny_model, tmp_path / "model")
    weights, plain = load_file(folder / "model.safetensors"), transformers.AutoModelForCausalLM.from_pretrained(folder)
    for name in [name for name in weights if name.endswith("proj.weight")]:
        weights[name] = (weights[name] * 64).to(torch.float8_e4m3fn)
        weights[f"{name}_scale_inv"] = torch.full([size // 32 for size in weights[name].shape], 1 / 64)
        plain.get_parameter(name).data = weights[name].float() / 64
    save_file(weights, folder / "model.safetensors")
    change_config(folder, quantization_config={"quant_method": "fp8", "weight_block_size": [32, 32]})
    service = service_for(folder, tmp_path)
    np.testing.assert_allclose(scores(service), plain_scores(plain, service), atol=1e-3)

    asked = []
    monkeypatch.setattr(
        loading, "load_part", lambda *_, config, **__: asked.append(config) or (0, {"missing_keys": []})
    )
    for offline in (False, True):
        monkeypatch.setattr(loading, "is_offline_mode", lambda offline=offline: offline)
        loading._load(service.model, service.pin.weights, "bfloat16", {"device_map": "auto"})
    assert [config.quantization_config.get("dequantize") for config in asked] == [None, True]
    assert "Dequantising" in caplog.text


def test_gpt_oss_in_mxfp4_is_dequantised_without_a_gpu(tmp_path):
    tokenizer = tiny_tokenizer()
    plain = random_model("gpt_oss", vocab_size=len(tokenizer), intermediate_size=32)
    plain.save_pretrained(tmp_path / "model")
    tokenizer.save_pretrained(tmp_path / "model")
    weights = load_file(tmp_path / "model/model.safetensors")
    values = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6])  # of the 4-bit codes 0 to 7; the fourth bit is the sign
    for name in [name for name in weights if name.endswith(("gate_up_proj", "down_proj"))]:
        codes = torch.randint(16, weights.pop(name).mT.shape)  # (experts, outputs, one block of 32 inputs)
        weights[f"{name}_blocks"] = (codes[..., ::2] + 16 * codes[..., 1::2])[:, :, None].to(torch.uint8)
        weights[f"{name}_scales"] = torch.full((*codes.shape[:2], 1), 127 - 4, dtype=torch.uint8)
        plain.get_parameter(name).data = (values[codes % 8] * (1 - 2 * (codes // 8)) / 2**4).mT.contiguous()
    save_file(weights, tmp_path / "model/model.safetensors")
    change_config(tmp_path / "model", quantization_config={"quant_method": "mxfp4"})
    service = service_for(tmp_path / "model", tmp_path)
    np.testing.assert_allclose(scores(service), plain_scores(plain, service), atol=1e-3)


def test_only_a_tekken_tokenizer_with_the_wrong_pattern_is_mended_and_rescored(tmp_path, monkeypatch):
    """transformers looks only at vocabularies of over 100,000 tokens."""
    words = [*pre_tokenizers.ByteLevel.alphabet(), *(f"w{number}" for number in range(100_000))]
    core = Tokenizer(models.BPE({word: number for number, word in enumerate(words)}, []))
    split = pre_tokenizers.Split(Regex(r"(?i:'s|'t)|\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+|\s+"), "isolated")
    core.pre_tokenizer = pre_tokenizers.Sequence([split, pre_tokenizers.ByteLevel(False, use_regex=False)])
    (tmp_path / "config.json").write_text('{"model_type": "mistral", "transformers_version": "4.50.0"}')

    def pieces_and_version():
        core.save(str(tmp_path / "tokenizer.json"))
        service = service_for(tmp_path, tmp_path / "cache")
        loaded = service.responder.encoder.tokenizer.backend_tokenizer.pre_tokenizer
        return [piece for piece, _ in loaded.pre_tokenize_str("'The'")], service.identity["version"], loaded

    assert pieces_and_version()[:2] == (["'T", "he", "'"], 1)
    core.add_special_tokens(["<SPECIAL_999>"])
    *found, core.pre_tokenizer = pieces_and_version()
    assert found == [["'The", "'"], 3]
    assert pieces_and_version()[:2] == (["'The", "'"], 1)
