"""Demux (Chochlakis et al., 2023): an encoder reads the label names and the text, and scores each name.

It averages each name's token states, and applies one shared Linear-Tanh-Dropout-Linear head. It trains on the aggregate
with binary cross-entropy, in mixed precision where the hardware has bfloat16, and stops early on dev texts that are not
evaluated or, with fewer than 50 of those, on a tenth of the training texts.
"""

import copy
import logging
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
import transformers
from torch import Tensor, nn
from torch.nn import functional

from priorscope.backends.local.devices import choose_device, has_bfloat16
from priorscope.backends.local.engine.kernels import keep_freed_memory
from priorscope.backends.local.pinning import FolderWatch, pin_source
from priorscope.backends.local.pretrained import load_part
from priorscope.backends.progress import progress_bar
from priorscope.common.errors import PriorscopeError, counted
from priorscope.common.records import Keys
from priorscope.config.experiments import DemuxTraining
from priorscope.data import sampling
from priorscope.data.record import DatasetRecord
from priorscope.fewshot.evidence import Scores
from priorscope.stats.agreement import Bits, to_bits
from priorscope.studies.annotators import aggregation
from priorscope.studies.annotators.metrics import f1, measure
from priorscope.studies.study import Rows

log = logging.getLogger(__name__)

DROPOUT = 0.1
WARM_UP = 0.1
THRESHOLD = 0.5
BATCHES_PER_BUCKET = 16  # so many batches are sorted by length together, to waste less on padding
WHOLE_TEST = "(test split)"
FEWEST_DEV = 50
DEV_SHARE = 0.1

Labelled = tuple[Sequence[str], Bits]


class Network(nn.Module):
    def __init__(self, settings: DemuxTraining, labels: Sequence[str]) -> None:
        super().__init__()
        self.pinned = pin_source(settings.encoder, None, "config.json")
        watch = FolderWatch.of(self.pinned)
        self.tokenizer = load_part(transformers.AutoTokenizer, self.pinned)
        self.encoder = load_part(transformers.AutoModel, self.pinned, dtype=torch.float32, use_kernels=False)
        watch.require_pinned()
        self.limit = min(settings.max_tokens, self.tokenizer.model_max_length)
        self.names = ", ".join(labels)
        size = self.encoder.config.hidden_size
        self.head = nn.Sequential(nn.Linear(size, size), nn.Tanh(), nn.Dropout(DROPOUT), nn.Linear(size, 1))
        self.pooling = nn.Buffer(self._pooling(labels))  # (labels, tokens): the mean over each name's tokens

    def forward(self, texts: Sequence[str]) -> Tensor:
        """(texts, labels) logits."""
        inputs = self._pairs(texts, padding=True, truncation="only_second", max_length=self.limit, return_tensors="pt")
        device = self.pooling.device
        with torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device.type)):
            states = self.encoder(**inputs.to(device)).last_hidden_state.float()
        logits: Tensor = self.head(self.pooling @ states[:, : self.pooling.shape[1]])
        return logits[..., 0]

    def too_long(self, texts: Sequence[str]) -> int:
        return sum(len(tokens) > self.limit for tokens in self._pairs(texts, verbose=False)["input_ids"])

    def _pairs(self, texts: Sequence[str], **options: Any) -> Any:
        return self.tokenizer([self.names] * len(texts), list(texts), padding_side="right", **options)

    def _pooling(self, labels: Sequence[str]) -> Tensor:
        pair, start, rows = self._pairs(["a"]), 0, []
        for label in labels:
            rows.append({pair.char_to_token(0, place) for place in range(start, start + len(label))} - {None})
            start += len(label) + len(", ")
        if len(pair["input_ids"][0]) > self.limit or not all(rows):
            raise PriorscopeError("Demux's encoder cannot hold the label names. Raise `demux.max_tokens`.")
        chosen = torch.tensor([[token in row for token in range(max(rows[-1]) + 1)] for row in rows])
        return chosen / chosen.sum(1, keepdim=True)


def train(
    settings: DemuxTraining, labels: Sequence[str], training: Labelled, dev: Labelled, seed: int, device: str
) -> Network:
    """The weights of the epoch with the best micro-F1 on `dev`, its loss breaking ties."""
    keep_freed_memory()
    torch.manual_seed(seed)
    network = Network(settings, labels).to(choose_device(device))
    texts, targets = (training[0], torch.tensor(training[1], dtype=torch.float32, device=network.pooling.device))
    rates = targets.mean(0).clamp(1 / len(texts), 0.5)
    weights = ((1 - rates) / rates).sqrt() if settings.class_weights else None
    steps = settings.epochs * -(-len(texts) // settings.batch_size)
    optimiser = torch.optim.AdamW(network.parameters(), settings.learning_rate)
    schedule = transformers.get_linear_schedule_with_warmup(optimiser, round(WARM_UP * steps), steps)
    random, dev_scores, best = np.random.default_rng(seed), [], network.state_dict()
    with progress_bar("Demux", steps, "step") as progress:
        for epoch in range(settings.epochs):
            network.train()
            for rows in _batches(texts, settings.batch_size, random):
                logits = network([texts[row] for row in rows])
                functional.binary_cross_entropy_with_logits(logits, targets[rows], pos_weight=weights).backward()
                nn.utils.clip_grad_norm_(network.parameters(), 1.0)
                optimiser.step()
                schedule.step()
                optimiser.zero_grad()
                progress.update()
            probabilities = predict(network, dev[0], settings.batch_size)
            likelihood = np.log(np.where(dev[1], probabilities, 1 - probabilities).clip(1e-9)).mean()
            dev_scores.append((float(f1(dev[1], probabilities > THRESHOLD)), likelihood))
            log.info("Epoch %d: dev micro-F1 %.3f.", epoch + 1, dev_scores[-1][0])
            if dev_scores[-1] == max(dev_scores):
                best = copy.deepcopy(network.state_dict())
            elif epoch - dev_scores.index(max(dev_scores)) >= settings.patience:
                break
    network.load_state_dict(best)
    return network


@torch.no_grad()
def predict(network: Network, texts: Sequence[str], batch_size: int) -> Scores:
    network.eval()
    probabilities = np.empty((len(texts), len(network.pooling)))
    for rows in _batches(texts, batch_size, np.random.default_rng(0)):
        probabilities[rows] = network([texts[row] for row in rows]).sigmoid().cpu().numpy()
    return probabilities


def _batches(texts: Sequence[str], size: int, random: np.random.Generator) -> Iterator[list[int]]:
    order, bucket = random.permutation(len(texts)).tolist(), size * BATCHES_PER_BUCKET
    for start in range(0, len(order), bucket):
        rows = sorted(order[start : start + bucket], key=lambda row: len(texts[row]))
        yield from (rows[first : first + size] for first in random.permutation(range(0, len(rows), size)))


def evaluate(
    settings: DemuxTraining, dataset: Rows[DatasetRecord], queries: pd.DataFrame, device: str = "auto"
) -> tuple[list[Keys], list[str]]:
    """Train on the aggregate labels. Returns metrics for each seed and group and the whole test split, and notes."""
    name, multilabel = dataset.name, dataset.record.multilabel
    frame, scale = aggregation.by_people(dataset.frame, dataset.record), dataset.record.scale
    labels = [words[0].lower() for words in dataset.record.labels.values()]
    items = frame.drop_duplicates("item").set_index("item")
    items["labels"] = aggregation.aggregate(frame, len(labels), multilabel, name, dataset.record.ordinal)[0]
    training, evaluated = sampling.pools(items)
    dev = evaluated[(evaluated["split"] == "dev") & ~evaluated["text"].isin(queries["text"])]
    if len(dev) < FEWEST_DEV:
        dev = sampling.draw(training, max(1, round(DEV_SHARE * len(training))), "random", name, "demux")
        training = training.drop(dev.index)
    tests = dict(iter(queries.groupby("group", sort=False))) | {WHOLE_TEST: evaluated[evaluated["split"] == "test"]}

    def labelled(rows: pd.DataFrame) -> Labelled:
        return rows["text"].tolist(), to_bits(rows["labels"], len(labels))

    results: list[Keys] = []
    for seed in settings.seeds:
        network = train(settings, labels, labelled(training), labelled(dev), seed, device)
        for group, rows in tests.items():
            if len(rows):
                texts, truth = labelled(rows)
                probabilities = predict(network, texts, settings.batch_size)
                if multilabel:
                    predicted = probabilities > THRESHOLD
                else:
                    predicted = probabilities == probabilities.max(axis=1, keepdims=True)
                values = measure(truth, predicted, np.ones(len(truth), bool), probabilities, scale=scale)
                results.append({"encoder": settings.encoder, "dataset": name, "group": group, "seed": seed, **values})
    cut = network.too_long(pd.concat([training, dev, *tests.values()])["text"].unique())
    return results, [
        f"{name}: Demux read only the first {network.limit} tokens of {counted(cut, 'text')}."
    ] if cut else []
