"""The back end for a Hub id or a folder of weights.

The scoring version is 2 in 16 bits, or with a template that writes the date or whose generation prompt stops short of
the reply (Qwen3, Llama 2). It is 3 with one whose generation prompt goes beyond a finished turn (Gemma 4 from 12B,
DeepSeek-R1), or with a corrected Tekken tokenizer. Otherwise it is 1.
"""

import json
from pathlib import Path

from priorscope.backends.backend import SCORING_VERSION, Pin, PinnedFiles, Responder
from priorscope.backends.local import pretrained
from priorscope.backends.local.machine import cpu_has_bfloat16, limit_spinning, may_use_gpu
from priorscope.backends.local.pinning import (
    ADAPTER_CONFIG,
    TOKENIZER_CONFIG,
    fetch_files,
    is_at_hand,
    model_files,
    pin_source,
)
from priorscope.common.errors import PriorscopeError
from priorscope.common.process import importing
from priorscope.common.records import Details
from priorscope.config.models import BY_MACHINE, ModelSetup, ModelSource

# Version 1 rounded the logits of 16-bit models, and read some chat templates' labels at the wrong place or date.
# Only those models get this one, so that all other stored replies stay in use.
CORRECTED_VERSION = 2
# Version 2 left out the empty thought that some templates put before a reply, and split Mistral's text wrongly.
RETOKENISED_VERSION = 3


class LocalBackend:
    computes_here = True
    gives_states = True

    def serves(self, model: ModelSource) -> bool:
        return True

    def scores_whole_texts(self, model: ModelSource) -> bool:
        return True

    def files(self, model: ModelSource) -> list[Path]:
        return model_files(model.source) + model_files(model.tokenizer) + model_files(model.adapter or None)

    def pin(self, model: ModelSource, earlier: Pin | None = None) -> Pin:
        earlier = earlier or Pin()
        tokenizer = weights = pin_source(model.source, model.revision, "config.json", earlier.weights)
        if model.tokenizer:
            tokenizer = pin_source(model.tokenizer, None, TOKENIZER_CONFIG, earlier.tokenizer)
        if model.adapter:
            adapter = pin_source(model.adapter, None, ADAPTER_CONFIG, earlier.adapter)
            return Pin(weights=weights, tokenizer=tokenizer, adapter=adapter)
        return Pin(weights=weights, tokenizer=tokenizer)

    def fetch(self, pin: Pin) -> None:
        weights, tokenizer = _parts(pin)
        fetch_files(weights, with_weights=True)
        fetch_files(tokenizer, with_weights=False)
        if pin.adapter:
            fetch_files(pin.adapter, with_weights=True)

    def identity(self, model: ModelSetup, pin: Pin) -> Details:
        limit_spinning()  # here and in `open`, since either may be the first to import torch
        weights, tokenizer = _parts(pin)
        dtype = _dtype(model, weights)
        version = max(_prompt_version(model, tokenizer), SCORING_VERSION if dtype == "float32" else CORRECTED_VERSION)
        return {"version": version, "dtype": dtype, **_stated_identity(model, pin)}

    def open(self, model: ModelSetup, pin: Pin, store_folder: Path) -> Responder:
        from priorscope.backends.local.embedding import SentenceEncoder
        from priorscope.backends.local.model import LocalModel

        limit_spinning()
        weights, tokenizer = _parts(pin)
        for pinned in (weights, tokenizer, pin.adapter):
            if pinned and pinned.fingerprint and not is_at_hand(pinned):
                raise PriorscopeError(f"The folder {pinned.source} is not on this machine.")
        if model.is_encoder:
            return SentenceEncoder(model, weights, tokenizer, _dtype(model, weights))
        return LocalModel(model, weights, tokenizer, pin.adapter, _dtype(model, weights))


def is_variant(identity: Details, model: ModelSetup, pin: Pin) -> bool:
    """Whether a stored identity is this model's, but for the parts that only its files or a machine can tell."""
    stated = {key: value for key, value in identity.items() if key not in ("version", "dtype")}
    oldest = SCORING_VERSION if identity.get("dtype") == "float32" else CORRECTED_VERSION
    return stated == _stated_identity(model, pin) and int(identity["version"] or 0) >= oldest


def _stated_identity(model: ModelSetup, pin: Pin) -> Details:
    weights, tokenizer = _parts(pin)
    identity: Details = {"weights": weights.version, "tokenizer": tokenizer.version}
    identity |= model.pick("quantization", "trust_remote_code") | {"chat_template": model.is_chat} | model.chat_keys
    if model.chat_template_arguments:
        identity["chat_template_arguments"] = json.dumps(model.chat_template_arguments, sort_keys=True)
    if model.is_encoder:
        identity["is_encoder"] = True
    if pin.adapter:
        identity["adapter"] = pin.adapter.version
    return identity


def _parts(pin: Pin) -> tuple[PinnedFiles, PinnedFiles]:
    assert pin.weights, "this back end made the pin"
    return pin.weights, pin.tokenizer or pin.weights


def _dtype(model: ModelSetup, weights: PinnedFiles) -> str:
    """`auto` and `fast` depend on the machine that scores. Finding out needs torch only where there may be a GPU."""
    if model.dtype not in BY_MACHINE:
        return model.dtype
    if not may_use_gpu(model):
        is_fast = model.dtype == "fast" and cpu_has_bfloat16()
        return "bfloat16" if is_fast and (model.is_encoder or pretrained.bears_bfloat16(weights)) else "float32"
    with importing():
        from priorscope.backends.local.loading import dtype_here

    return dtype_here(model, weights)


def _prompt_version(model: ModelSetup, pinned: PinnedFiles) -> int:
    """The earliest scoring version whose prompts have the same tokens as today's."""
    from priorscope.backends.local.chat import ChatTemplate

    if not model.is_chat and not pretrained.is_mistral(pinned):
        return SCORING_VERSION
    tokenizer = pretrained.load_tokenizer(pinned, model.trust_remote_code)
    chat = ChatTemplate(tokenizer, model.chat_template_arguments) if model.is_chat else None
    if tokenizer.pattern_was_wrong or (chat and chat.reply_opening):
        return RETOKENISED_VERSION
    return CORRECTED_VERSION if chat and not chat.is_plain() else SCORING_VERSION
