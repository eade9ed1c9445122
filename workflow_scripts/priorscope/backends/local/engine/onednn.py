"""PyTorch's private CPU operators, in one place. Nothing uses them unless `is_fast` has tried them."""

import math
import time
from collections.abc import Callable
from functools import cache, partial

import torch
from torch import Tensor
from torch.nn import functional

TYPICAL_ROWS = 512
TIMING_TURNS = 6  # at most
BEARABLE_LOSS = 1.15  # an allowance for what fusing and attending to the prefix apart win back
SCORES_PER_BLOCK = 1 << 19  # small enough to stay in the CPU's cache between the two products
ROW_STEP = 384  # oneDNN compiles a kernel for each shape, so shapes are kept few
DEPTH = 56  # a row's scores are lowered until their log-sum-exp so far is minus this. float32 ends at exp(-87)
MOST_WEIGHT = 1e-6  # a sigmoid differs from the exponential by its own value, as a share

Activation = tuple[str, str]  # oneDNN's operation and algorithm
NONE, GELU, GELU_TANH, SILU = ("none", ""), ("gelu", "none"), ("gelu", "tanh"), ("swish", "")
IN_PLACE: dict[Activation, Callable[[Tensor], Tensor]] = {
    GELU: torch.ops.aten.gelu_,
    GELU_TANH: partial(torch.ops.aten.gelu_, approximate="tanh"),
    SILU: torch.ops.aten.silu_,
}


def pack(weight: Tensor) -> Tensor:
    packed: Tensor = torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), TYPICAL_ROWS)
    return packed


def linear(states: Tensor, weight: Tensor, bias: Tensor | None = None, activation: Activation = NONE) -> Tensor:
    if activation != NONE and not fuses():
        return IN_PLACE[activation](linear(states, weight, bias))
    output: Tensor = torch.ops.mkldnn._linear_pointwise(states, weight, bias, activation[0], [], activation[1])
    return output


@cache
def fuses() -> bool:
    """Whether to fuse an activation into a product. Without AVX-512, that is slower than PyTorch's own kernels."""
    return torch.backends.cpu.get_cpu_capability() == "AVX512"


def linear_times(states: Tensor, weight: Tensor, bias: Tensor | None, factor: Tensor) -> Tensor:
    output: Tensor = torch.ops.mkldnn._linear_pointwise.binary(states, factor, weight, bias, "mul")
    return output


def extend(output: Tensor, log_sum: Tensor, query: Tensor, keys: Tensor, values: Tensor, scale: float) -> Tensor | None:
    """Extend the attention `output` to more keys, which every row sees. All are (heads, rows or keys, head size).

    A softmax costs more than both products. But far below 0 a sigmoid equals the exponential, and oneDNN applies one as
    it writes a product. So each row's scores are lowered by an offset, which two more columns of the query carry.
    Return None if a score is too far above `log_sum`, that of the keys so far, for the sigmoid to be exact.
    """
    wanted = -DEPTH - log_sum[..., None]
    coarse = wanted.to(query.dtype)  # one 16-bit number has too few digits
    fine = (wanted - coarse).to(query.dtype)
    query, keys = torch.cat([query, coarse, fine], -1), functional.pad(keys * scale, (0, 2), value=1)
    step = max(1, SCORES_PER_BLOCK // keys.shape[1] // ROW_STEP) * ROW_STEP
    sums, totals = [], []
    for head_query, head_keys, head_values in zip(query, keys, values.mT, strict=True):
        for rows in head_query.split(step):
            weights = torch.ops.mkldnn._linear_pointwise(rows, head_keys, None, "sigmoid", [], "")
            totals.append(weights.sum(-1))
            sums.append(linear(weights, head_values))
    total = torch.cat(totals).view_as(coarse)
    if not total.max() <= MOST_WEIGHT:
        return None
    so_far = (log_sum[..., None] + coarse + fine).exp_()
    share = (so_far + total).reciprocal_()
    added = torch.cat(sums).view_as(output).mul_(share.to(output.dtype))
    return added.addcmul_(output, (share * so_far).to(output.dtype))


@cache
def available() -> bool:
    square = torch.ones(1, 1, 8, 8)
    try:
        linear(square, pack(square[0, 0]))
    except (AttributeError, RuntimeError):
        return False
    return True


@cache
@torch.inference_mode()
def is_fast() -> bool:
    """Whether the operators keep up with PyTorch's default product. On some AMD CPUs they are twice as fast."""
    if not available():
        return False
    states, weight = torch.ones(TYPICAL_ROWS, 768), torch.ones(768, 768)
    packed = pack(weight)
    ours = default = math.inf
    for _ in range(TIMING_TURNS):  # in turns, so that a busy moment of the machine slows both
        ours = min(ours, best_seconds(lambda: linear(states, packed), repeats=4))
        default = min(default, best_seconds(lambda: states @ weight.T, repeats=4))
        if ours < default:
            break
    return ours < BEARABLE_LOSS * default


def best_seconds(work: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)
