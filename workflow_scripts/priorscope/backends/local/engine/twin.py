"""A tiny model with a loaded one's architecture and options, on which the self-check runs in float32."""

from typing import Any

import torch

MOST_PARAMETERS = 50_000_000
WINDOW = 12  # shorter than the trial prompts, so that a runner that ignores a window is caught
WIDTH, HEADS, HEAD_SIZE = 64, 4, 16
TINY = {
    ("vocab_size", "vocab_size_per_layer_input"): 96,
    ("hidden_size", "n_embd", "d_model", "word_embed_proj_dim"): WIDTH,
    ("num_attention_heads", "n_head", "num_heads", "n_heads"): HEADS,
    ("num_key_value_heads",): 2,
    ("head_dim", "linear_key_head_dim", "linear_value_head_dim", "hidden_size_per_layer_input"): HEAD_SIZE,
    ("rotary_dim",): 8,
    ("mamba_num_heads", "n_groups", "mamba_head_dim", "ssm_state_size", "mamba_d_state"): 8,
    ("mamba_chunk_size",): 16,
    ("intermediate_size", "intermediate_size_mlp", "ffn_dim", "n_inner", "moe_intermediate_size"): 64,
    ("shared_expert_intermediate_size", "moe_shared_expert_intermediate_size"): 64,
    ("sliding_window", "window_size"): WINDOW,
    ("pad_token_id", "bos_token_id", "eos_token_id"): 0,
    ("initializer_range", "init_std"): 0.15,  # large enough for a wrong mask to show
}
LAYER_COUNTS = ("num_hidden_layers", "n_layer", "num_layers", "n_layers", "depth")


def tiny_twin(model_class: Any, config: Any) -> Any:
    with torch.device("meta"):
        size = model_class._from_config(tiny_config(config)).num_parameters()
    if size > MOST_PARAMETERS:
        raise ValueError(f"it would still have {size:,} parameters")
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)  # `torch.manual_seed` would reseed the user's GPUs too
        return model_class._from_config(tiny_config(config), dtype=torch.float32).eval()


def tiny_config(config: Any) -> Any:
    values = config.to_dict()
    values.pop("quantization_config", None)
    return type(config).from_dict(_shrunk(values))


def _shrunk(values: dict[str, Any]) -> dict[str, Any]:
    shrunk = _narrow(values) | _few_layers(values)
    # A multimodal model, such as Gemma 3 from 4B, keeps its sizes in `text_config` and `vision_config`.
    for key, part in values.items():
        if key.endswith("_config") and key != "per_layer_config" and isinstance(part, dict):
            shrunk[key] = _shrunk(part)
    if rope := values.get("rope_parameters"):
        count = int(HEAD_SIZE * rope.get("partial_rotary_factor", 1)) // 2  # of rotary frequencies
        lists = {"short_factor": [1.5] * count, "long_factor": [3.0] * count, "mrope_section": [count - 2, 1, 1]}
        shrunk["rope_parameters"] = rope | {key: lists[key] for key in lists.keys() & rope.keys()}
    if shrunk.pop("attention_layers", None):  # GPT-Neo
        shrunk["attention_types"] = [[["global", "local"], 1]]
    return shrunk


def _narrow(values: dict[str, Any]) -> dict[str, Any]:
    return values | {key: size for keys, size in TINY.items() for key in keys if values.get(key)}


def _few_layers(values: dict[str, Any]) -> dict[str, Any]:
    """The settings that keep the first layer of each kind, and at least two."""
    kinds = values.get("layer_types") or values.get("layers_block_type") or []
    kept = [kinds.index(kind) for kind in dict.fromkeys(kinds)] or [0]
    changes: dict[str, Any] = {}
    if values.get("num_kv_shared_layers"):  # Gemma's last layers reuse the keys of earlier ones of their kind
        changes["num_kv_shared_layers"] = len(kept)
    if len(kept) == 1 or changes:
        kept *= 2
    for key, value in _narrow(values).items():
        if isinstance(value, list) and kinds and len(value) == len(kinds):
            changes[key] = [value[layer] for layer in kept]
    if overrides := {int(layer): sizes for layer, sizes in (values.get("per_layer_config") or {}).items()}:
        changes["per_layer_config"] = {new: _narrow(overrides[old]) for new, old in enumerate(kept) if old in overrides}
    return changes | {key: len(kept) for key in LAYER_COUNTS if values.get(key)}
