"""Load a pinned model's parts with transformers, with advice when that fails. Needs no torch."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from safetensors import SafetensorError

from priorscope.backends.backend import PinnedFiles
from priorscope.backends.local.machine import is_out_of_memory
from priorscope.backends.local.pinning import ADAPTER_CONFIG, fetch_tokenizer
from priorscope.common.errors import PriorscopeError
from priorscope.common.process import importing

CONTEXT_KEYS = ("max_position_embeddings", "max_seq_len", "seq_length", "n_ctx")
MISTRAL_TYPES = ("mistral", "mistral3", "ministral", "pixtral", "voxtral")  # those whose tokenizer transformers mends
TEKKEN_TOKEN = "<SPECIAL_999>"  # only Mistral's Tekken tokenizer has it
DOES_NOT_FIT = (
    "{source} does not fit in memory. Use `quantization: 4bit` or a `dtype` of 16 bits, "
    "or give it more GPUs with `resources: {{gpus: 2}}`. If another program fills the GPU, wait for it or set "
    "`device: cpu`."
)


def load_part(loader: Any, pinned: PinnedFiles, trust_remote_code: bool = False, **options: Any) -> Any:
    import transformers

    transformers.logging.disable_progress_bar()
    # Otherwise a repository with only .bin weights starts a thread that asks the Hub to convert them.
    os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")
    with advice_on_failure(pinned.source), importing():  # transformers imports an architecture's code only now
        return loader.from_pretrained(
            pinned.source, revision=pinned.commit, trust_remote_code=trust_remote_code, **options
        )


def load_config(pinned: PinnedFiles, trust_remote_code: bool) -> Any:
    with importing():
        from transformers import AutoConfig

    return load_part(AutoConfig, pinned, trust_remote_code)


def load_tokenizer(pinned: PinnedFiles, trust_remote_code: bool) -> Any:
    """Some of Mistral's were published with a wrong pattern for splitting text; `pattern_was_wrong` says so."""
    tokenizer = published = _load_tokenizer(pinned, trust_remote_code, fix_mistral_regex=False)
    if is_mistral(pinned) and TEKKEN_TOKEN in published.get_added_vocab():
        tokenizer = _load_tokenizer(pinned, trust_remote_code, fix_mistral_regex=True)
    tokenizer.pattern_was_wrong = tokenizer is not published and _splitting(tokenizer) != _splitting(published)
    # A model that also takes images may keep its template for the processor, where the tokenizer does not look.
    if not tokenizer.chat_template:
        tokenizer.chat_template = settings_in(pinned, "chat_template.json").get("chat_template")
    return tokenizer


def is_mistral(pinned: PinnedFiles) -> bool:
    return settings_in(pinned, "config.json").get("model_type") in MISTRAL_TYPES


def bears_bfloat16(pinned: PinnedFiles) -> bool:
    """Whether the checkpoint was saved in bfloat16. One that was trained with more digits can stray far in it."""
    config = settings_in(pinned, "config.json")
    parts = (config, config.get("text_config") or {})
    return any(part.get(key) == "bfloat16" for part in parts for key in ("dtype", "torch_dtype"))


def settings_in(pinned: PinnedFiles, name: str) -> dict[str, Any]:
    """Read one of a model's JSON files, without the seconds that importing transformers takes. It may be missing."""
    path = _file(pinned, name)
    with advice_on_failure(pinned.source):
        return dict(json.loads(path.read_bytes())) if path else {}


def holds_adapter(pinned: PinnedFiles) -> bool:
    return _file(pinned, ADAPTER_CONFIG) is not None


def _file(pinned: PinnedFiles, name: str) -> Path | None:
    """None if there is no such file, or it cannot be fetched."""
    path = Path(pinned.source, name)
    if pinned.commit:
        from huggingface_hub import errors, hf_hub_download

        try:
            path = Path(hf_hub_download(pinned.source, name, revision=pinned.commit))
        except (OSError, errors.EntryNotFoundError):
            return None
    return path if path.is_file() else None


def _splitting(tokenizer: Any) -> bytes:
    return bytes(tokenizer.backend_tokenizer.pre_tokenizer.__getstate__())


def _load_tokenizer(pinned: PinnedFiles, trust_remote_code: bool, **options: bool) -> Any:
    with importing():
        from transformers import AutoTokenizer

    options["mistral_format"] = False  # mistral-common's tokenizer, if installed, has no Jinja template or added tokens
    # Left to itself, transformers asks the Hub about optional files on every load, which takes up to a second.
    if not trust_remote_code and fetch_tokenizer(pinned):
        with suppress(PriorscopeError):
            return load_part(AutoTokenizer, pinned, local_files_only=True, **options)
    return load_part(AutoTokenizer, pinned, trust_remote_code, **options)


def context_limit(config: Any) -> int | None:
    text = config.get_text_config()
    return next((int(limit) for key in CONTEXT_KEYS if (limit := getattr(text, key, None))), None)


def short_limit(config: Any) -> int | None:
    """The length, in tokens, above which the model treats positions otherwise, if there is one."""
    text = config.get_text_config()
    if has_longrope(config):
        return int(text.rope_parameters["original_max_position_embeddings"])
    # Llama 4 attends in chunks, and from `floor_scale` on it scales its queries.
    limits = [limit for key in ("attention_chunk_size", "floor_scale") if (limit := getattr(text, key, None))]
    return min(limits) - 1 if limits else None


def has_longrope(config: Any) -> bool:
    return (getattr(config.get_text_config(), "rope_parameters", None) or {}).get("rope_type") == "longrope"


@contextmanager
def advice_on_failure(source: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, RuntimeError, ImportError, MemoryError, SafetensorError) as error:
        if is_out_of_memory(error) or any(sign in str(error) for sign in ("dispatched on the CPU", "offload")):
            raise PriorscopeError(DOES_NOT_FIT.format(source=source)) from error
        if "trust_remote_code" in str(error):
            advice = "Read it, and if you trust it set `trust_remote_code: true` for this model."
            raise PriorscopeError(f"{source} needs code of its own to run. {advice}") from error
        first_line = str(error).strip().partition("\n")[0] or type(error).__name__
        raise PriorscopeError(f"Cannot load {source}: {first_line}") from error
