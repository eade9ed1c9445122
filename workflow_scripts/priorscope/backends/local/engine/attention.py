"""Attention over a prefix tree, as a transformers attention function: a node sees its ancestors."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from types import MethodType
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface

from priorscope.backends.local.engine import flex, onednn, partial
from priorscope.backends.local.engine.cache import KeyValueCache
from priorscope.backends.local.engine.layout import SharedIndex, Span, TileGroup
from priorscope.backends.local.engine.partial import Partial

NAME = "priorscope_tree"
LEAST_FUSED_SCORES = 1 << 14  # per key head; with fewer, one call for all heads is quicker than two for each

ACTIVE: ContextVar[KeyValueCache] = ContextVar("cache")  # that of the pass which this thread is running


@dataclass
class Layer:
    """One layer's call. Query heads that share a key head become extra rows, so that keys are never repeated."""

    module: nn.Module
    query: Tensor  # (key heads, rows, query heads to each, head size)
    keys: Tensor  # (key heads, slots, head size)
    values: Tensor
    scale: float
    softcap: float | None
    sinks: Tensor | None  # (heads,): gpt-oss's score for attending to nothing

    def attend(self, span: Span) -> Tensor:
        """Return the attention output of the span's rows, shaped like `query`."""
        key_heads, _, repeats, size = self.query.shape
        query = self.query.index_select(1, span.rows.on(self.query.device)).view(key_heads, span.tiles, -1, size)
        parts = [self._within_tiles(query[:, group.tiles], group) for group in span.groups]
        output, log_sum = parts[0] if len(parts) == 1 else (torch.cat(part, 1) for part in zip(*parts, strict=True))
        if self.sinks is not None:  # one more term of the log-sum-exp, whose value is zero
            sinks = self.sinks.float().view(key_heads, 1, -1).repeat(1, 1, log_sum.shape[2] // repeats)
            output = (output * torch.sigmoid(log_sum - sinks)[..., None]).to(output.dtype)
            log_sum = torch.logaddexp(log_sum, sinks)
        if len(span.prefix.values):
            so_far = Partial(output.flatten(1, 2)[None], log_sum.flatten(1, 2)[None])
            output = self._with_prefix(query.flatten(1, 2)[None], so_far, span)
        return output.reshape(key_heads, len(span.rows.values), repeats, -1)

    @property
    def is_tuned(self) -> bool:
        return getattr(self.module, "is_tuned", False) and not self.softcap

    def _within_tiles(self, query: Tensor, group: TileGroup) -> Partial:
        key, value = (part.view(*query.shape[:2], -1, part.shape[2]) for part in self._gathered(group.slots))
        if query.dtype == torch.bfloat16 and self.is_tuned:
            return partial.in_16_bits(query, key, value, group.mask(query), self.scale)
        return partial.attend(query, key, value, group.mask(query), self.scale, self.softcap)

    def _with_prefix(self, query: Tensor, so_far: Partial, span: Span) -> Tensor:
        key, value = self._gathered(span.prefix)
        if self.is_tuned and onednn.fuses() and query.shape[2] * key.shape[1] >= LEAST_FUSED_SCORES:
            output = onednn.extend(so_far.output[0], so_far.log_sum[0], query[0], key, value, self.scale)
            if output is not None:
                return output
        return partial.merge(so_far, partial.attend(query, key[None], value[None], None, self.scale, self.softcap))

    def _gathered(self, slots: SharedIndex) -> list[Tensor]:
        """Keys and values, each as (key heads, slots, head size)."""
        return [buffer.index_select(1, slots.on(buffer.device)) for buffer in (self.keys, self.values)]


def tree_attention(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None = None,
    scaling: float | None = None,
    sliding_window: int | None = None,
    softcap: float | None = None,
    s_aux: Tensor | None = None,
    **_: Any,
) -> tuple[Tensor, None]:
    """From (1, heads, rows, head size) to (1, rows, heads, head size)."""
    cache = ACTIVE.get()
    keys, values = cache.add(module, key[0], value[0])
    scale = scaling or query.shape[3] ** -0.5
    if "flex" in cache.compiled and s_aux is None:
        mask = cache.block_mask(sliding_window, query.device)
        return flex.attend(query, keys, values, mask, scale, softcap).transpose(1, 2), None
    layer = Layer(module, query[0].unflatten(0, (len(keys), -1)).transpose(1, 2), keys, values, scale, softcap, s_aux)
    output = values.new_empty(query.shape[2], len(keys), layer.query.shape[2], values.shape[2])
    for span in cache.spans(sliding_window):
        output.index_copy_(0, span.rows.on(output.device), layer.attend(span).transpose(0, 1))
    return output.flatten(1, 2)[None], None


def keep_out_of_graphs() -> None:
    """Make `torch.compile` end its graph at attention, whose layout differs in every pass."""
    AttentionInterface.register(NAME, torch.compiler.disable(tree_attention))


def _read_rows(_head: nn.Module, inputs: tuple[Tensor]) -> Tensor:
    """Hand the output head only the rows that are read. `logits_to_keep` would wait for the last of several GPUs."""
    [states], rows = inputs, ACTIVE.get().read
    return states if rows is None else states.index_select(1, rows.on(states.device))


def _gpt_neo_attention(
    module: Any, query: Tensor, key: Tensor, value: Tensor, attention_mask: Tensor | None = None
) -> tuple[Tensor, None]:
    """GPT-Neo predates the attention interface. Its scores are unscaled and in float32."""
    window = module.config.window_size if module.attention_type == "local" else None
    output, _ = tree_attention(module, query.float(), key.float(), value.float(), None, 1.0, window)
    return output.transpose(1, 2).to(value.dtype), None


@contextmanager
def installed(model: Any) -> Iterator[None]:
    """Use tree attention in place of the model's own."""
    stock = model.config._attn_implementation
    _use(model, NAME)
    try:
        with model.get_output_embeddings().register_forward_pre_hook(_read_rows):
            yield
    finally:
        _use(model, stock)


def _use(model: Any, implementation: str) -> None:
    model.config._attn_implementation = implementation
    if model.config.model_type == "gpt_neo":
        for block in model.transformer.h:
            module = block.attn.attention
            vars(module).pop("_attn", None)
            if implementation == NAME:
                module._attn = MethodType(_gpt_neo_attention, module)


AttentionInterface.register(NAME, tree_attention)
