"""The matmul floor, and where the time above it goes."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
from priorscope.backends.local.engine import onednn
from priorscope.backends.local.engine.engine import Engine
from priorscope.backends.local.engine.kernels import can_tune, linear_weight

PROFILED_TOKENS = 6000
PRODUCT = "mkldnn::_linear_pointwise"
KINDS = {
    "aten::_scaled_dot_product_flash_attention_for_cpu": "attention within queries",
    "aten::sum": "attention to the prefix",
    **dict.fromkeys(["aten::baddbmm", "aten::baddbmm_", "aten::bmm", "aten::exp_"], "attention within queries"),
    "aten::_log_softmax": "output head",
    "aten::addmm": "weights",
    "aten::mm": "weights",
}


@torch.inference_mode()
def best_gemm_rate(model: Any) -> float:
    """Operations a second, of the fastest product of any kind and shape tried."""
    rates = []
    for rows, inner, outer in ((512, 768, 3072), (1024, 576, 1536)) if model.device.type == "cpu" else ((8192,) * 3,):
        left, right = (torch.randn(size, inner, device=model.device, dtype=model.dtype) for size in (rows, outer))
        products = [partial(lambda a, b: (a @ b.T)[0, 0].item(), left, right)]
        if can_tune(model) and onednn.available():
            products.append(partial(onednn.linear, left, onednn.pack(right)))
        rates += [2 * rows * inner * outer / onednn.best_seconds(product, 20) for product in products]
    return max(rates)


def show_floor(model: Any, tokens: int, seconds: float, rate: float) -> None:
    matrices = [linear_weight(module) for module in model.modules() if module is not model.get_output_embeddings()]
    weights = sum(matrix.numel() for matrix in matrices if matrix is not None)
    floor = 2 * weights * tokens / rate
    print(f"  {'matmul floor':24}{floor:8.1f} s {floor / seconds:7.0%}   {tokens:,} tokens at {rate / 1e9:.0f} GFLOP/s")


def show_profile(engine: Engine, replies: Iterator[object]) -> None:
    """Shares of a CPU's time by kind of work, while `engine` computes the first `replies` in a single lane."""
    counts: list[int] = []
    engine.on_pass = counts.append
    with torch.profiler.profile(record_shapes=True) as profile, torch.profiler.record_function("Python"):
        for _ in replies:
            if sum(counts) >= PROFILED_TOKENS:
                break
    times: Counter[str] = Counter()
    for event in profile.key_averages(group_by_input_shape=True):
        times[_kind(event, engine.model.config.vocab_size)] += event.self_cpu_time_total
    print(f"  {'profile':24}", "; ".join(f"{kind} {time / times.total():.0%}" for kind, time in times.most_common()))


def _kind(event: Any, vocabulary: int) -> str:
    if event.key == PRODUCT:
        states, weight = event.input_shapes[:2]
        if len(states) == 2:  # one head's rows; the model's own states have a batch dimension
            return "attention to the prefix"
        return "output head" if weight[0] == vocabulary else "weights"
    return "Python" if event.key == "Python" else KINDS.get(event.key, "elementwise and copies")
