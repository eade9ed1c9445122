"""A sentence encoder on this machine. It reads a long text whole, in windows."""

from collections.abc import Generator, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from priorscope.backends.backend import PinnedFiles, Responder
from priorscope.backends.local import pretrained
from priorscope.backends.local.pinning import POOLING_CONFIG
from priorscope.backends.progress import progress_bar
from priorscope.backends.requests import STATE_DEPTHS, Reply, Request
from priorscope.common.errors import PriorscopeError
from priorscope.common.process import importing
from priorscope.common.records import Details
from priorscope.config.base import as_list
from priorscope.config.models import ModelSetup

WINDOW = 256  # tokens. Sentence encoders are trained on short texts, and attention costs the square of the length
TEXTS_AT_ONCE = 256
BATCH_TOKENS = {"cpu": 1024, "mps": 1024, "cuda": 8192}
MODE = "pooling_mode_"  # older configs have a flag for each way to pool, under these names
POOLINGS = {"cls_token": "cls", "mean_tokens": "mean", "mean_sqrt_len_tokens": "mean", "max_tokens": "max"}


class Reading(NamedTuple):
    """How an encoder turns a text into a vector."""

    window: int = WINDOW
    pooling: str = "mean"
    prompt: str = ""

    @classmethod
    def configured(cls, pinned: PinnedFiles, window: int) -> Self:
        """As the model's files for sentence-transformers say. `window` is for a model that has none."""
        limits = pretrained.settings_in(pinned, "sentence_bert_config.json")
        settings = pretrained.settings_in(pinned, "config_sentence_transformers.json")
        pooling = pretrained.settings_in(pinned, POOLING_CONFIG)
        flags = [key.removeprefix(MODE) for key, is_on in pooling.items() if is_on and key.startswith(MODE)]
        mode = "+".join(POOLINGS.get(mode, mode) for mode in as_list(pooling.get("pooling_mode", flags))) or "mean"
        if mode not in ("mean", "cls", "max", "lasttoken"):
            raise PriorscopeError(f"{pinned.source} pools by `{mode}`, which priorscope cannot. Use another encoder.")
        prompt = (settings.get("prompts") or {}).get(settings.get("default_prompt_name") or "query", "")
        return cls(limits.get("max_seq_length") or window, mode, prompt)


class SentenceEncoder(Responder):
    """A request's states are the means over all tokens of its query, at each of `STATE_DEPTHS`."""

    def __init__(
        self,
        model: ModelSetup,
        weights: PinnedFiles,
        tokenizer: PinnedFiles,
        dtype: str,
        reading: Reading | None = None,
    ) -> None:
        self.model, self.weights, self.dtype, self.reading = model, weights, dtype, reading or Reading()
        self.details: Details = {}
        self.tokenizer = pretrained.load_tokenizer(tokenizer, model.trust_remote_code)
        limit = pretrained.context_limit(pretrained.load_config(weights, model.trust_remote_code))
        self.window = min(self.reading.window, self.tokenizer.model_max_length, limit or self.reading.window)

    @cached_property
    def loaded(self) -> Any:
        with importing():
            from priorscope.backends.local.loading import load_weights

        loaded = load_weights(self.model, self.weights, self.dtype)
        self.details = {"device": loaded.device.type}
        return loaded

    def tokens(self, requests: Sequence[Request]) -> int:
        return sum(map(len, self._windows([request.query for request in requests])[0])) if requests else 0

    def answer(self, requests: Sequence[Request]) -> Generator[tuple[int, Reply], None, None]:
        by_length = sorted(range(len(requests)), key=lambda index: len(requests[index].query))
        with progress_bar(self.model.source, len(requests), "text") as progress:
            for start in range(0, len(requests), TEXTS_AT_ONCE):
                part = by_length[start : start + TEXTS_AT_ONCE]
                for index, means in zip(part, self.means([requests[index].query for index in part]), strict=True):
                    # The store keeps two kinds of state, and an encoder has one, so it is folded into that shape.
                    yield index, Reply((), states=means.reshape(2, len(STATE_DEPTHS), -1))
                progress.update(len(part))

    def means(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """Return (texts, depths, hidden size): each text's pooled windows, weighted by their lengths."""
        windows, owners = self._windows(texts)
        lengths = np.array([len(window) for window in windows])
        sums = np.zeros((len(texts), len(STATE_DEPTHS), self.loaded.config.hidden_size), np.float32)
        waiting = np.argsort(-lengths, kind="stable")  # so that little is padding
        batch_tokens = self.model.batch_tokens or BATCH_TOKENS[self.loaded.device.type]
        while len(waiting):
            count = max(1, batch_tokens // max(1, lengths[waiting[0]]))
            batch, waiting = waiting[:count], waiting[count:]
            np.add.at(sums, owners[batch], self._sums([windows[index] for index in batch]))
        return np.asarray(sums / np.bincount(owners, lengths).clip(min=1)[:, None, None], np.float32)

    def _windows(self, texts: Sequence[str]) -> tuple[list[list[int]], NDArray[np.intp]]:
        """Each with the special tokens of a whole text, and the text that each belongs to."""
        texts = [self.reading.prompt + text for text in texts]
        encoded = self.tokenizer(texts, truncation=True, max_length=self.window, return_overflowing_tokens=True)
        return encoded["input_ids"], np.array(encoded["overflow_to_sample_mapping"])

    def _sums(self, windows: list[list[int]]) -> NDArray[np.float32]:
        import torch

        from priorscope.backends.local.arithmetic import own_arithmetic

        width, device, padding = len(windows[0]), self.loaded.device, self.tokenizer.pad_token_id or 0
        ids = torch.tensor([window + [padding] * (width - len(window)) for window in windows], device=device)
        mask = torch.tensor([[place < len(window) for place in range(width)] for window in windows], device=device)
        with torch.inference_mode(), own_arithmetic():
            layers = self.loaded(input_ids=ids, attention_mask=mask.long(), output_hidden_states=True).hidden_states
            chosen = torch.stack([layers[max(1, round(depth * (len(layers) - 1)))] for depth in STATE_DEPTHS], dim=1)
            states, lengths, inside = chosen.float(), mask.sum(dim=1), mask[:, None, :, None]
            if self.reading.pooling == "mean":
                return np.asarray((states * inside).sum(dim=2).cpu())
            if self.reading.pooling == "max":
                pooled = states.masked_fill(~inside, -torch.inf).amax(dim=2)
            else:
                pooled = states[range(len(windows)), :, (lengths - 1) * (self.reading.pooling == "lasttoken")]
            return np.asarray((pooled * lengths[:, None, None]).cpu())
