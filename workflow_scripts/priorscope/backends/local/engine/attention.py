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

from priorscope.backends.local.engine import onednn, partial
from priorscope.backends.local.engine.cache import KeyValueCache
from priorscope.backends.local.engine.layout import SharedIndex, Span, TileGroup
from priorscope.backends.local.engine.partial import Partial

NAME = "priorscope_tree"
LEAST_PACKED_SCORES = 1 << 16  # per key head; with fewer, packing a prefix does not pay

ACTIVE: ContextVar[KeyValueCache] = ContextVar("cache")  # that of the pass which this thread is running


@dataclass
class Layer:
    """One layer's call. Query heads that share a key head become extra rows, so that keys are never repeated."""

    module: nn.Module
    query: Tensor  # (rows, heads, head size)
    keys: Tensor  # (slots, key heads, head size)
    values: Tensor
    scale: float
    softcap: float | None
    sinks: Tensor | None  # (heads,): gpt-oss's score for attending to nothing

    def attend(self, span: Span) -> Tensor:
        """(the span's rows, heads, head size)"""
        key_heads, (_, heads, size) = self.keys.shape[1], self.query.shape
        query = (
            self.query.unflatten(1, (key_heads, -1)).transpose(0, 1).index_select(1, span.rows.on(self.query.device))
        )
        query = query.view(key_heads, span.tiles, -1, size)
        parts = [self._within_tiles(query[:, group.tiles], group) for group in span.groups]
        output, log_sum = (torch.cat(column, dim=1) for column in zip(*parts, strict=True))
        if self.sinks is not None:  # one more term of the log-sum-exp, whose value is zero
            sinks = self.sinks.float().view(key_heads, 1, -1).repeat(1, 1, log_sum.shape[2] * key_heads // heads)
            output = (output * torch.sigmoid(log_sum - sinks)[..., None]).to(output.dtype)
            log_sum = torch.logaddexp(log_sum, sinks)
        if len(span.prefix.values):
            so_far = Partial(output.flatten(1, 2)[None], log_sum.flatten(1, 2)[None])
            output = self._with_prefix(query.flatten(1, 2)[None], so_far, span)
        return output.reshape(key_heads, len(span.rows.values), heads // key_heads, -1).transpose(0, 1).flatten(1, 2)

    def _within_tiles(self, query: Tensor, group: TileGroup) -> Partial:
        key, value = (part.unflatten(1, (query.shape[1], -1)) for part in self._gathered(group.slots))
        mask = group.mask(self.query.shape[1] // self.keys.shape[1], like=query)
        return partial.attend(query, key, value, mask, self.scale, self.softcap)

    def _with_prefix(self, query: Tensor, so_far: Partial, span: Span) -> Tensor:
        packed = ACTIVE.get().packed
        name, prefix = packed.get(self.module, (None, None))
        if name != span.prefix_name:
            prefix, is_large = None, query.shape[2] * len(span.prefix.values) >= LEAST_PACKED_SCORES
            if is_large and getattr(self.module, "packs_prefix", False) and not self.softcap:
                key, value = self._gathered(span.prefix)
                prefix = onednn.PackedPrefix(key, value, self.scale)
                packed[self.module] = span.prefix_name, prefix
        if prefix and (output := prefix.extend(so_far.output[0], so_far.log_sum[0], query[0])) is not None:
            return output
        key, value = self._gathered(span.prefix)
        return partial.merge(so_far, partial.attend(query, key[None], value[None], None, self.scale, self.softcap))

    def _gathered(self, slots: SharedIndex) -> list[Tensor]:
        """Keys and values, each as (key heads, slots, head size)."""
        return [buffer.index_select(0, slots.on(buffer.device)).transpose(0, 1) for buffer in (self.keys, self.values)]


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
    query, key, value = (part[0].transpose(0, 1) for part in (query, key, value))
    layer = Layer(module, query, *cache.add(module, key, value), scaling or query.shape[2] ** -0.5, softcap, s_aux)
    output = value.new_empty(*query.shape[:2], value.shape[2])
    for span in cache.spans(sliding_window):
        output.index_copy_(0, span.rows.on(output.device), layer.attend(span))
    return output[None], None


def _gpt_neo_attention(
    module: Any, query: Tensor, key: Tensor, value: Tensor, attention_mask: Tensor | None = None
) -> tuple[Tensor, None]:
    """GPT-Neo predates the attention interface. Its scores are unscaled and in float32."""
    window = module.config.window_size if module.attention_type == "local" else None
    output, _ = tree_attention(module, query.float(), key.float(), value.float(), None, 1.0, window)
    return output.transpose(1, 2).to(value.dtype), None


@contextmanager
def installed(model: Any) -> Iterator[None]:
    """Tree attention in place of the model's own. A nested call changes nothing, so threads can share the model."""
    stock = model.config._attn_implementation
    _use(model, NAME)
    try:
        yield
    finally:
        _use(model, stock)


def _use(model: Any, implementation: str) -> None:
    if model.config._attn_implementation == implementation:
        return
    model.config._attn_implementation = implementation
    if model.config.model_type == "gpt_neo":
        for block in model.transformer.h:
            module = block.attn.attention
            vars(module).pop("_attn", None)
            if implementation == NAME:
                module._attn = MethodType(_gpt_neo_attention, module)


AttentionInterface.register(NAME, tree_attention)
