"""Attention to some of the keys, with what is needed to merge it with attention to the others.

Queries are (batch, heads, rows, head size), and keys and values (batch, heads, keys, head size).
"""

import logging
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor

log = logging.getLogger(__name__)

TRIAL_TOLERANCE = 0.05  # far above rounding in 16 bits, and far below what a wrong layout or scale gives


class Partial(NamedTuple):
    output: Tensor  # (batch, heads, rows, head size)
    log_sum: Tensor  # (batch, heads, rows): the log-sum-exp of each row's scores, in float32


Kernel = Callable[[Tensor, Tensor, Tensor, Tensor | None, float], Partial]


def attend(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, scale: float, softcap: float | None
) -> Partial:
    if softcap:
        return written_out(query, key, value, mask, scale, softcap)
    return kernel_for(query.device, query.dtype, query.shape[-1], value.shape[-1])(query, key, value, mask, scale)


def merge(first: Partial, second: Partial) -> Tensor:
    """The output of attention to both parts' keys."""
    share_of_second = torch.sigmoid(second.log_sum - first.log_sum)[..., None]
    return torch.lerp(first.output.float(), second.output.float(), share_of_second).to(first.output.dtype)


def written_out(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, scale: float, softcap: float | None = None
) -> Partial:
    """For any device. Scores are in float32, as in the fused kernels."""
    scores = query.float() * scale @ key.float().mT
    if softcap:
        scores = scores.div_(softcap).tanh_().mul_(softcap)
    if mask is not None:
        scores += mask
    return Partial(scores.softmax(-1).to(value.dtype) @ value, scores.logsumexp(-1))


def in_16_bits(query: Tensor, key: Tensor, value: Tensor, mask: Tensor, scale: float) -> Partial:
    """Attend to a few keys with batched products, which a CPU runs about twice as fast as its fused kernel.

    A product rounds its result, and a score near 30 would be off by 0.1. So the scores are computed twice: first to
    find each row's highest, then with that subtracted before the rounding.
    """
    shape = query.shape[:-1]
    query, key, value, mask = query.flatten(0, 1), key.flatten(0, 1).mT, value.flatten(0, 1), mask.flatten(0, 1)
    scores = torch.baddbmm(mask, query, key, alpha=scale)
    highest = scores.float().amax(-1, keepdim=True)
    weights = torch.sub(mask, highest.to(mask.dtype), out=scores).baddbmm_(query, key, alpha=scale).exp_()
    total = weights.sum(-1, keepdim=True)
    return Partial(torch.bmm(weights, value).div_(total).view(*shape, -1), (highest + total.float().log_()).view(shape))


def fused_on_cpu(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, scale: float) -> Partial:
    operator = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu
    return Partial(*operator(query, key, value, attn_mask=mask, scale=scale))


@cache
def kernel_for(device: torch.device, dtype: torch.dtype, key_size: int, value_size: int) -> Kernel:
    """PyTorch's fused kernel for a CPU is private, so it is used only after it has passed a trial."""
    if device.type == "cpu":
        try:
            if _agrees(fused_on_cpu, dtype, key_size, value_size):
                return fused_on_cpu
        except (AttributeError, RuntimeError) as error:
            log.info("Fused attention fails here: %r", error)
        log.info("Using unfused attention.")
    return written_out


def _agrees(kernel: Kernel, dtype: torch.dtype, key_size: int, value_size: int) -> bool:
    generator = torch.Generator().manual_seed(0)

    def random(*shape: int) -> Tensor:
        return torch.randn(shape, generator=generator).to(dtype)

    key, value = random(2, 3, 16, key_size), random(2, 3, 16, value_size)
    query, scale = random(2, 3, 5, key_size), 0.5 * key_size**-0.5
    causal = torch.full((1, 3, 5, 16), -torch.inf).triu(1).to(dtype)
    return all(
        (found.float() - expected.float()).abs().max() < TRIAL_TOLERANCE
        for mask in (causal, None)
        for found, expected in zip(
            kernel(query, key, value, mask, scale), written_out(query, key, value, mask, scale), strict=True
        )
    )
