"""Attention over a prefix tree as one compiled FlexAttention call a layer, which reads the cache where it lies."""

from collections.abc import Callable
from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention.flex_attention import BlockMask, flex_attention

from priorscope.backends.local.devices import to_device
from priorscope.backends.local.engine.tree import Nodes, visible

BLOCK = 128  # rows and keys. The kernel skips a block in which no row sees a key


def block_mask(rows: Nodes, slots: Nodes, window: int | None, device: torch.device) -> BlockMask:
    """Return which slots each row sees. `slots` is a whole number of blocks, and the last row is repeated up to one."""
    rows = np.pad(rows, ((0, 0), (0, -rows.shape[1] % BLOCK)), mode="edge")
    seen = visible(to_device(rows, device), to_device(slots, device), window)
    blocks = seen.view(-1, BLOCK, slots.shape[1] // BLOCK, BLOCK)
    whole = blocks.all(dim=(1, 3))  # these need no mask
    return BlockMask.from_kv_blocks(
        *_listed(blocks.any(dim=(1, 3)) & ~whole),
        *_listed(whole),
        BLOCK_SIZE=BLOCK,
        mask_mod=lambda _batch, _head, row, slot: seen[row, slot],
        compute_q_blocks=False,  # only a backward pass reads them
    )


def _listed(chosen: Tensor) -> tuple[Tensor, Tensor]:
    """For each block of rows, how many blocks of keys are chosen, and all their numbers with the chosen ones first."""
    chosen = chosen[None, None].int()
    return chosen.sum(-1).int(), chosen.argsort(dim=-1, descending=True, stable=True).int()


def attend(query: Tensor, keys: Tensor, values: Tensor, mask: BlockMask, scale: float, softcap: float | None) -> Tensor:
    """From (1, heads, rows, head size) to the same. Keys and values are (key heads, slots, head size)."""
    rows = query.shape[2]
    if rows % BLOCK:  # a few rows would get another kernel, which the self-check has not tried
        query = functional.pad(query, (0, 0, 0, -rows % BLOCK))
    capped = (lambda score, *_: softcap * torch.tanh(score / softcap)) if softcap else None
    for tensor, axis in ((query, 2), (keys := keys[None], 2), (values := values[None], 2)):
        torch._dynamo.maybe_mark_dynamic(tensor, axis)
    with torch._dynamo.config.patch(assume_static_by_default=True):  # a compiled layer makes every size a variable
        return _compiled()(query, keys, values, capped, mask, scale, enable_gqa=True)[:, :, :rows]


@cache
def _compiled() -> Callable[..., Tensor]:
    return torch.compile(flex_attention, fullgraph=True)
