"""Count tokens and parameters without importing torch, which takes longer than the counting."""

import logging
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from importlib import import_module
from itertools import pairwise
from os.path import commonprefix
from typing import Any, NamedTuple, Self

import numpy as np

from priorscope.backends.backend import PinnedFiles
from priorscope.backends.local.machine import may_use_gpu
from priorscope.backends.local.pretrained import load_config
from priorscope.backends.requests import CHARACTERS_PER_TOKEN, Request
from priorscope.common.process import importing
from priorscope.config.models import BY_MACHINE, ModelSetup

SAMPLE_SIZE = 100
KEPT_CHARACTERS = 50


class TokenSample:
    """The distinct prompt tokens of many requests, from a few.

    In sorted order each request adds some text to the one before it. Requests are drawn with a probability
    proportional to that text, and what they add in tokens is scaled up: the Hansen-Hurwitz estimator.
    """

    def __init__(self, requests: Sequence[Request]) -> None:
        self.requests = sorted(requests, key=lambda each: (bool(each.continuations), each.prefix, each.query))

    @cached_property
    def added(self) -> np.ndarray:
        """In characters. One more keeps a request that adds nothing but its labels in the draw."""
        shared = [0, *(_shared_characters(*pair) for pair in pairwise(self.requests))]
        return np.asarray(np.subtract([len(each.prefix) + len(each.query) + 1 for each in self.requests], shared))

    def guess(self) -> int:
        """With no tokenizer."""
        return int(self.added.sum()) // CHARACTERS_PER_TOKEN

    def estimate(self, count: Callable[[Sequence[Request]], int]) -> int:
        if len(self.requests) <= 3 * SAMPLE_SIZE:
            return count(self.requests)
        ends = np.cumsum(self.added)
        drawn = np.searchsorted(ends, (np.arange(SAMPLE_SIZE) + 0.5) / SAMPLE_SIZE * ends[-1])
        ratios = []
        for index in drawn:
            pair = self.requests[max(0, index - 1) : index + 1]
            if len(pair) == 2 and pair[0].prefix == pair[1].prefix:  # its start has no part in what is added
                pair = [replace(each, prefix=each.prefix[-KEPT_CHARACTERS:], turns=()) for each in pair]
            ratios.append((count(pair) - count(pair[:-1])) / self.added[index])
        return round(float(ends[-1] * np.mean(ratios)))


def _shared_characters(before: Request, request: Request) -> int:
    if before.prefix == request.prefix:
        return len(request.prefix) + len(commonprefix([before.query, request.query]))  # noqa: RUF071 (not paths)
    return len(commonprefix([before.context, request.context]))  # noqa: RUF071


class Shape(NamedTuple):
    """A model's size, roughly."""

    operations: float  # for one token: two for each parameter outside the embeddings
    width: int
    file_bytes: int

    @classmethod
    def of_size(cls, parameters: float) -> Self:
        """A transformer has about 12 width² parameters a layer, and a layer for every 128 of its width."""
        return cls(2 * parameters, round((parameters * 128 / 12) ** (1 / 3)), round(2 * parameters))


def shape_of(weights: PinnedFiles, trust_remote_code: bool) -> Shape | None:
    """From the config of a transformer. Of a mixture of experts, only those that a token passes are counted."""
    whole = load_config(weights, trust_remote_code)
    config = whole.get_text_config()

    def first(*keys: str, default: Any = 0) -> Any:
        return next((value for key in keys if isinstance(value := getattr(config, key, None), int | str)), default)

    width, layers, heads = first("hidden_size"), first("num_hidden_layers"), first("num_attention_heads", default=1)
    if not width or not layers:
        return None
    attention = (
        2 * width * first("head_dim", default=width // heads) * (heads + first("num_key_value_heads", default=heads))
    )
    is_gated = first("hidden_act", "hidden_activation") in ("silu", "swish", "gelu_pytorch_tanh")
    inner = first("moe_intermediate_size", "intermediate_size", "ffn_dim", "n_inner", default=4 * width)
    expert = (3 if is_gated else 2) * width * inner
    used = layers * (attention + expert * first("num_experts_per_tok", default=1))
    stored = layers * (attention + expert * first("num_local_experts", "num_experts", default=1))
    stored += first("vocab_size") * width * (1 if getattr(whole, "tie_word_embeddings", True) else 2)
    return Shape(2 * used, width, stored * (2 if "16" in str(whole.dtype) else 4))


@contextmanager
def without_torch(models: Iterable[ModelSetup]) -> Iterator[None]:
    """transformers imports torch even for a tokenizer, unless it finds none. No weights can be loaded meanwhile.

    Nothing is hidden if a model needs torch all the same: for code of its own, or to resolve its `dtype` on a GPU.
    """
    local = [model for model in models if not model.api]
    needed = any(model.trust_remote_code or (model.dtype in BY_MACHINE and may_use_gpu(model)) for model in local)
    if needed or not local or {"torch", "transformers"} & sys.modules.keys():
        yield
        return
    # None is Python's way to make an import fail. It must not stay, since SciPy takes any entry for the module.
    sys.modules["torch"] = None  # type: ignore[assignment]
    logging.getLogger("transformers").addFilter(_is_not_about_torch)
    try:
        with importing():
            import_module("transformers")
    finally:
        logging.getLogger("transformers").removeFilter(_is_not_about_torch)
        del sys.modules["torch"]
    try:
        yield
    finally:  # transformers remembers that torch was missing, so a later user must import it afresh
        for name in [name for name in sys.modules if name.partition(".")[0] == "transformers"]:
            del sys.modules[name]


def _is_not_about_torch(record: logging.LogRecord) -> bool:
    return "PyTorch was not found" not in str(record.msg)
