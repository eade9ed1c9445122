"""Tiny random models, and plain forward passes to compare the engine with."""

import copy

import numpy as np
import torch
import transformers
from priorscope.backends.local.encoding import Encoded
from priorscope.backends.service import Service
from priorscope.config.models import Model
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors

VOCABULARY = 64
WINDOW = 9
SIZES = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "initializer_range": 0.2}
LLAMA = SIZES | {"intermediate_size": 48, "num_key_value_heads": 2, "head_dim": 8}
MIXED = {"sliding_window": WINDOW, "layer_types": ["sliding_attention", "full_attention"]}
LLAMA3_ROPE = {"rope_type": "llama3", "rope_theta": 500_000.0, "factor": 8.0, "low_freq_factor": 1.0}
LLAMA3_ROPE |= {"high_freq_factor": 4.0, "original_max_position_embeddings": 32}
GPT_NEO = {"hidden_size": 32, "num_layers": 2, "num_heads": 4, "initializer_range": 0.2, "window_size": WINDOW}
IDS = {"vocab_size": VOCABULARY, "pad_token_id": 0, "bos_token_id": 0, "eos_token_id": 0}
VISION = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
EXPERTS = {"num_local_experts": 4, "num_experts_per_tok": 2}
SHORT_LIMIT = 80  # of Phi-4-mini and Llama 4
LONGROPE = {"rope_type": "longrope", "short_factor": [1.0, 1.5, 2.0], "long_factor": [2.0, 5.0, 9.0]}
PHI4 = {"rope_parameters": LONGROPE, "partial_rotary_factor": 0.75, "original_max_position_embeddings": SHORT_LIMIT}
LLAMA4 = {"intermediate_size_mlp": 48, "attention_chunk_size": SHORT_LIMIT + 1, "floor_scale": SHORT_LIMIT + 1}
# Gemma 3n and 4: the last two layers reuse keys, and each layer has embeddings of its own.
SHARING = {"num_hidden_layers": 4, "layer_types": MIXED["layer_types"] * 2, "num_kv_shared_layers": 2}
SHARING = LLAMA | MIXED | SHARING | {"vocab_size_per_layer_input": VOCABULARY, "hidden_size_per_layer_input": 8}
GEMMA4 = LLAMA | MIXED | IDS | {"global_head_dim": 16, "attention_k_eq_v": True, "num_global_key_value_heads": 1}
GEMMA4 |= {"hidden_size_per_layer_input": 0, "final_logit_softcapping": 30.0}
DELTA = {"layer_types": ["linear_attention", "full_attention"], "linear_key_head_dim": 8, "linear_value_head_dim": 8}
DELTA = LLAMA | DELTA | {"linear_num_key_heads": 2, "linear_num_value_heads": 4}
NEXT = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 16, "shared_expert_intermediate_size": 16}
MAMBA2 = {"mamba_num_heads": 8, "mamba_head_dim": 8, "n_groups": 2, "ssm_state_size": 8, "chunk_size": 16}
MROPE = {"rope_parameters": {"rope_type": "default", "rope_theta": 10_000.0, "mrope_section": [2, 1, 1]}}
QWEN_VISION = {"depth": 1, "hidden_size": 16, "num_heads": 2, "intermediate_size": 16, "out_hidden_size": 32}
# name: model type, its options, and the path that it should take
ARCHITECTURES = {
    "gpt2": ("gpt2", SIZES, "tree"),
    "gpt_neo": ("gpt_neo", GPT_NEO | {"attention_types": [[["global", "local"], 1]]}, "tree"),
    "gptj": ("gptj", SIZES | {"rotary_dim": 4}, "tree"),
    "gpt_neox": ("gpt_neox", SIZES | {"intermediate_size": 48}, "tree"),
    "opt": ("opt", SIZES | {"ffn_dim": 48, "word_embed_proj_dim": 32, "init_std": 0.2}, "tree"),
    "llama2": ("llama", LLAMA | {"num_key_value_heads": 4}, "tree"),
    "llama3": ("llama", LLAMA | {"rope_parameters": LLAMA3_ROPE}, "tree"),
    "mistral": ("mistral", LLAMA | {"sliding_window": WINDOW}, "tree"),
    "qwen2": ("qwen2", LLAMA | MIXED | {"use_sliding_window": True}, "tree"),
    "qwen3": ("qwen3", LLAMA, "tree"),
    "gemma": ("gemma", LLAMA, "tree"),
    "gemma2": ("gemma2", LLAMA | MIXED | {"attn_logit_softcapping": 1.5, "query_pre_attn_scalar": 8}, "tree"),
    "gemma3": ("gemma3_text", LLAMA | MIXED, "tree"),
    "gemma3_multimodal": ("gemma3", {"text_config": LLAMA | MIXED | IDS, "vision_config": VISION}, "tree"),
    "gemma3n": ("gemma3n_text", SHARING | {"laurel_rank": 4}, "tree"),
    "gemma4": ("gemma4", {"text_config": GEMMA4}, "tree"),
    "gemma4_e": ("gemma4_text", SHARING | {"global_head_dim": 16}, "tree"),
    "gpt_oss": ("gpt_oss", LLAMA | MIXED | EXPERTS, "tree"),
    "phi4_mini": ("phi3", LLAMA | PHI4, "tree"),
    "llama4": ("llama4_text", LLAMA | EXPERTS | LLAMA4 | {"no_rope_layers": [1, 0]}, "tree"),
    "olmo2": ("olmo2", LLAMA, "tree"),
    "mistral3": ("mistral3", {"text_config": LLAMA | IDS, "vision_config": VISION | {"head_dim": 8}}, "tree"),
    "qwen3_vl": ("qwen3_vl", {"text_config": LLAMA | IDS | MROPE, "vision_config": QWEN_VISION}, "tree"),
    "qwen3_5": ("qwen3_5_text", DELTA, "copy"),
    "qwen3_next": ("qwen3_next", DELTA | NEXT, "copy"),
    "lfm2": ("lfm2", LLAMA | {"layer_types": ["conv", "full_attention"], "block_multiple_of": 8}, "copy"),
    "nemotron_h": (
        "nemotron_h",
        LLAMA | MAMBA2 | {"layers_block_type": ["linear_attention", "full_attention"]},
        "copy",
    ),
    "bloom": ("bloom", SIZES, "cache"),
    "mamba": ("mamba", {"hidden_size": 32, "num_hidden_layers": 2, "initializer_range": 0.2}, "plain"),
}
MERGES = ["Ġ g", "o o", "oo d", "Ġg ood", "Ġ b", "a d", "Ġb ad", "Ġ v", "e r", "er y", "Ġv ery", "# #", ": )"]


def random_model(name, seed=0, **options):
    kind, sizes, _ = ARCHITECTURES[name]
    torch.manual_seed(seed)
    config = transformers.AutoConfig.for_model(kind, **IDS | copy.deepcopy(sizes) | options)
    images = name in ("mistral3", "qwen3_vl")
    loader = transformers.AutoModelForImageTextToText if images else transformers.AutoModelForCausalLM
    return loader.from_config(config, attn_implementation="eager").eval()


def tiny_tokenizer(frame="<s> $A"):
    """Byte-level, with BOS, no pad token, digits split from their space, and `:)` as one token."""
    merges = [tuple(merge.split()) for merge in MERGES]
    tokens = ["<s>", "</s>", *sorted(pre_tokenizers.ByteLevel.alphabet()), *map("".join, merges)]
    core = Tokenizer(models.BPE({token: number for number, token in enumerate(tokens)}, merges))
    core.pre_tokenizer, core.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    core.post_processor = processors.TemplateProcessing(single=frame, special_tokens=[("<s>", 0), ("</s>", 1)])
    return transformers.PreTrainedTokenizerFast(tokenizer_object=core, bos_token="<s>", eos_token="</s>")


def save_tiny_model(folder, seed=0, context=2048, layers=2, dtype="float32"):
    tokenizer = tiny_tokenizer()
    options = {"vocab_size": len(tokenizer), "max_position_embeddings": context, "eos_token_id": 1}
    options |= {"num_hidden_layers": layers}
    options |= {"hidden_size": 64, "intermediate_size": 64, "head_dim": 16}  # whole blocks for 4-bit weights
    random_model("llama2", seed, **options).to(getattr(torch, dtype)).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def save_tiny_encoder(folder, context=128, width=16):
    tokenizer = tiny_tokenizer()
    sizes = {"hidden_size": width, "num_hidden_layers": 6, "num_attention_heads": 2, "intermediate_size": width}
    torch.manual_seed(0)
    config = transformers.BertConfig(vocab_size=len(tokenizer), max_position_embeddings=context, **sizes)
    transformers.BertModel(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def service_for(source, cache_dir, **options):
    model = Model(**{"source": str(source), "dtype": "float32", "device": "cpu"} | options)
    return Service.of(model, str(cache_dir))


@torch.inference_mode()
def plain_score(model, context, tail):
    tokens = torch.tensor([[*context, *tail]], device=model.device).long()
    scores = model(tokens[:, :-1]).logits[0].float().log_softmax(-1)
    return sum(scores[len(context) - 1 + place, int(token)].item() for place, token in enumerate(tail))


@torch.inference_mode()
def plain_states(model, context, query_start):
    hidden = model(torch.tensor([list(context)], device=model.device).long(), output_hidden_states=True).hidden_states
    layers = {2: [1, 1, 1, 2, 2], 4: [1, 2, 3, 3, 4], 6: [2, 3, 4, 5, 6], 12: [4, 6, 8, 10, 12]}
    layers = (layers | {30: [10, 15, 20, 25, 30]})[len(hidden) - 1]
    # Gemma 3n's first axis is the stream, and the first is the active one.
    states = torch.stack([hidden[layer].flatten(0, -3)[0] for layer in layers]).float().cpu().numpy()
    return np.stack([states[:, -1], states[:, query_start:].mean(axis=1)])


def assert_close_to_scale(states, expected):
    scale = np.abs(expected).max(axis=-1, keepdims=True)
    assert states.dtype == np.float32
    np.testing.assert_allclose(states / scale, expected / scale, rtol=0, atol=1e-3)


def plain_generation(model, context, count):
    tokens = torch.tensor([list(context)], device=model.device).long()
    output = model.generate(
        tokens, attention_mask=torch.ones_like(tokens), max_new_tokens=count, do_sample=False, eos_token_id=None
    )
    return output[0, len(context) :].tolist()


def random_requests(seed, count=14, prefix=40):
    """Prompts that share prefixes at random depths, repeat, and contain each other, with labels of 1 to 3 tokens."""
    random = np.random.default_rng(seed)

    def tokens(low, high, kinds=VOCABULARY):
        return random.integers(1, kinds, random.integers(low, high), dtype=np.int32)

    contexts = [tokens(prefix, prefix + 1)]
    for _ in range(count - 1):
        base = contexts[random.integers(len(contexts))]
        kept = random.choice([prefix, len(base), random.integers(1, len(base) + 1)])
        contexts.append(np.concatenate([base[:kept], tokens(0, 9)]))
    return [Encoded(context, tuple(tokens(1, 4, kinds=4) for _ in range(2))) for context in contexts]
