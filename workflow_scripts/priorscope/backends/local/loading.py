"""Load a pinned model's weights, with its adapter, onto its device."""

import logging
import re
import weakref
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub import is_offline_mode
from safetensors import SafetensorError

from priorscope.backends.backend import PinnedFiles
from priorscope.backends.local.devices import choose_device, has_bfloat16, wants_16_bits
from priorscope.backends.local.gpus import held_gpus, visible_gpus
from priorscope.backends.local.pretrained import DOES_NOT_FIT, advice_on_failure, bears_bfloat16, load_config, load_part
from priorscope.common.errors import PriorscopeError, shortened
from priorscope.common.process import importing
from priorscope.config.models import ModelSetup

log = logging.getLogger(__name__)

MERGE_IT = "save the result of peft's `merge_and_unload()` and use that folder as `source`."
NEED_HUB_KERNELS = ("mxfp4", "fp8", "mxfp8")  # transformers downloads them while it loads such a checkpoint


def dtype_here(model: ModelSetup, pinned: PinnedFiles) -> str:
    """What `dtype: auto` or `fast` means on this machine. It may read the model's config, but no weights."""
    device = choose_device(model.device, model.gpus_to_lease)
    if model.dtype == "fast" and has_bfloat16(device) and (model.is_encoder or bears_bfloat16(pinned)):
        return "bfloat16"
    if device == "cpu" or (device == "mps" and model.quantization):
        return "float32"
    config = load_config(pinned, model.trust_remote_code)
    with advice_on_failure(model.source), torch.device("meta"):
        shell = _loader(model, config).from_config(config, trust_remote_code=model.trust_remote_code)
    if not wants_16_bits(device, shell.num_parameters()):
        return "float32"
    if not bears_bfloat16(pinned):
        return "float16"
    return "bfloat16" if has_bfloat16(device) else "float32"  # its states may be too large for float16


def load_weights(model: ModelSetup, pinned: PinnedFiles, dtype: str, adapter: PinnedFiles | None = None) -> Any:
    """Outside a job it leases the model's GPUs, for as long as the weights are in memory."""
    device = choose_device(model.device, model.gpus_to_lease)
    adapter_config = _adapter_config(adapter, model.source) if adapter else None  # first, as the weights take minutes
    with ExitStack() as lease:
        placement: dict[str, Any] = {"device_map": "auto" if device == "cuda" else device}
        if device == "cuda" and model.gpus_to_lease:
            placement |= _only_on(lease.enter_context(held_gpus(model.gpus_to_lease)))
        loaded = _load(model, pinned, dtype, placement, with_vision=bool(adapter and _expects_vision(adapter)))
        # accelerate silently leaves on the CPU or the disk what a card has no room for, even the whole model.
        if any(parameter.device.type != device for parameter in loaded.parameters()):
            raise PriorscopeError(DOES_NOT_FIT.format(source=model.source))
        if adapter:
            loaded = _adapted(loaded, adapter, adapter_config)
        weakref.finalize(loaded, lease.pop_all().close)
    return loaded.eval().requires_grad_(False)


def _only_on(gpus: list[str]) -> dict[str, Any]:
    """`auto` spreads a model over all visible GPUs. Hiding the others is no option once CUDA has started."""
    cards = [card for card, gpu in enumerate(visible_gpus()) if gpu in gpus]
    return {"max_memory": {card: torch.cuda.mem_get_info(card)[0] for card in cards}} if cards else {}


def _load(
    model: ModelSetup, pinned: PinnedFiles, dtype: str, placement: dict[str, Any], with_vision: bool = False
) -> Any:
    config = load_config(pinned, model.trust_remote_code)
    method = getattr(config, "quantization_config", {}).get("quant_method")
    if method in NEED_HUB_KERNELS and (is_offline_mode() or placement["device_map"] != "auto"):
        log.warning("Dequantising %s, since %s needs a CUDA GPU and kernels from the Hub.", model.source, method)
        config.quantization_config["dequantize"] = True
    try:
        loaded, report = load_part(
            _loader(model, config, with_vision),
            pinned,
            model.trust_remote_code,
            config=config,
            dtype=getattr(torch, dtype),
            output_loading_info=True,
            use_kernels=False,  # or on a GPU it would download unpinned code, and fail without a network
            adapter_kwargs={"subfolder": "none"},  # or, with peft installed, it would apply any beside the weights
            **placement,
            **_quantization(model, dtype),
        )
    except PriorscopeError as error:
        if method and isinstance(error.__cause__, ImportError):
            raise PriorscopeError(
                f"{model.source} is quantised with {method}, whose library is not installed. Use the model that it "
                "was made from, with `quantization: 4bit`; or serve it with vLLM and set `api: {base_url: ...}`."
            ) from error
        raise
    if missing := [key for key in report["missing_keys"] if not key.startswith("pooler.")]:  # no pooler is read
        kind = "an encoder" if model.is_encoder else "a causal model"
        raise PriorscopeError(f"{model.source} lacks the weights {min(missing)}. Is it {kind}?")
    return loaded


def _loader(model: ModelSetup, config: Any, with_vision: bool = False) -> Any:
    """transformers lists some models that also take images, such as Mistral 3 and Qwen-VL, only as such."""
    if model.is_encoder:
        return transformers.AutoModel
    takes_images = type(config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING and not config.is_encoder_decoder
    if takes_images and (with_vision or type(config) not in transformers.MODEL_FOR_CAUSAL_LM_MAPPING):
        return transformers.AutoModelForImageTextToText
    return transformers.AutoModelForCausalLM


def _adapter_config(adapter: PinnedFiles, source: str) -> Any:
    if not find_spec("peft"):
        raise PriorscopeError("`adapter` needs peft. Install it with `pip install peft`.")
    _quiet_bitsandbytes()  # peft imports it
    with advice_on_failure(adapter.source), importing():
        import peft

        config = peft.PeftConfig.from_pretrained(adapter.source, revision=adapter.commit)
    if config.task_type not in (None, peft.TaskType.CAUSAL_LM):
        raise PriorscopeError(
            f"{adapter.source} was trained with a head for another task. Labels are scored as text here, so only an "
            "adapter with `task_type: CAUSAL_LM` can be used."
        )
    if not isinstance(config, peft.LoraConfig) or config.alora_invocation_tokens:  # these may need peft's wrapper
        raise PriorscopeError(f"{adapter.source} is not a plain LoRA adapter. If it can be merged, {MERGE_IT}")
    # Only the last part is compared, since a copy has another folder or owner. It may be renamed too, so no error.
    if (base := config.base_model_name_or_path) and Path(base).name.lower() != Path(source).name.lower():
        log.warning("The adapter %s was trained on %s, but `source` is %s.", adapter.source, base, source)
    return config


def _expects_vision(adapter: PinnedFiles) -> bool:
    """Qwen3.5 and Llama 4 load with or without their vision part, and an adapter's layer names fit only one way."""
    import peft

    with advice_on_failure(adapter.source):
        weights = peft.load_peft_weights(adapter.source, device="cpu", revision=adapter.commit)
    return any(".language_model." in name for name in weights)


def _adapted(base: Any, adapter: PinnedFiles, config: Any) -> Any:
    """The adapter is merged where that is exact. Otherwise its layers stay, and compute as they do in peft.

    Weights in 16 bits or fewer would round much of a small update away, and tied ones would change in both places.
    """
    import peft

    try:
        wrapped = peft.PeftModel.from_pretrained(
            base,
            adapter.source,
            revision=adapter.commit,
            config=config,
            torch_device="cpu",
            strict_adapter_check="error",  # or weights whose names match no layer would be dropped
        )
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        cause = " ".join(str(error).split())
        advice = f"`source` must be the model that it was trained on, {config.base_model_name_or_path}."
        if re.search(r"size mismatch for \S*(embed|wte|lm_head)", cause):
            advice += f" If it adds tokens to that, {MERGE_IT}"
        raise PriorscopeError(
            f"Cannot apply the adapter {adapter.source}. {advice} peft says: {shortened(cause, 200)}"
        ) from error
    ends = (base.get_input_embeddings(), base.get_output_embeddings())
    exact = base.dtype == torch.float32 and not getattr(base, "is_quantized", False)
    if exact and not any(isinstance(end, peft.tuners.lora.LoraLayer) for end in ends):
        base = wrapped.merge_and_unload()
    return base


def _quantization(model: ModelSetup, dtype: str) -> dict[str, Any]:
    if not model.quantization:
        return {}
    if not find_spec("bitsandbytes"):
        raise PriorscopeError("`quantization` needs bitsandbytes. Install it with `pip install bitsandbytes`.")
    _quiet_bitsandbytes()
    four_bit = {"load_in_4bit": True, "bnb_4bit_quant_type": "nf4", "bnb_4bit_compute_dtype": dtype}
    options = four_bit if model.quantization == "4bit" else {"load_in_8bit": True}
    return {"quantization_config": transformers.BitsAndBytesConfig(**options)}


def _quiet_bitsandbytes() -> None:
    for name in ("bitsandbytes.autograd._functions", "bitsandbytes.backends.cpu.ops"):
        logging.getLogger(name).addFilter(_is_news)


def _is_news(record: logging.LogRecord) -> bool:
    """bitsandbytes warns in every pass that 8-bit products take float16, and on import of an optional CPU kernel."""
    return not any(sign in str(record.msg) for sign in ("inputs will be cast", "gemm_4bit_forward"))
