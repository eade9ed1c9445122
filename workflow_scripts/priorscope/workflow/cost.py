"""What a run has yet to spend on each model: tokens, time and disk. It loads no weights.

Disk is what cache/ and results/ grow by, without datasets. In a large experiment the tokens are estimated from a sample
of requests, and only each cell's longest prompt is tried against the context; `status` always counts exactly.
"""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib.util import find_spec
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from priorscope.backends.backend import Overflow, Responder
from priorscope.backends.choice import backend_for
from priorscope.backends.local.counting import Shape, TokenSample, shape_of
from priorscope.backends.local.pinning import has_weights
from priorscope.backends.requests import CHARACTERS_PER_TOKEN, STATE_DEPTHS, Request
from priorscope.backends.service import Service
from priorscope.backends.speed import Rate, most_generated, rate_of
from priorscope.common.errors import PriorscopeError
from priorscope.common.files import file_name
from priorscope.config.models import Model
from priorscope.config.plan import Plan
from priorscope.fewshot.prompt import TEST, skipped_rows, split_requests
from priorscope.studies.outputs import outputs
from priorscope.workflow.experiments import describe
from priorscope.workflow.project import open_model
from priorscope.workflow.workload import Mask, RequestKeys, ShortKeys, StoredKeys, short_keys

MOST_EXACT_ROWS = 30_000  # an experiment's datasets times its seeds times `eval_size`; of more, some seeds may do
MOST_EXACT_CHARACTERS = 5_000_000  # of one experiment's prompts; more are not all tokenised

# Rough values; benchmarks/cost.py compares their sums with a run.
REPLY_BYTES, SCORE_BYTES, ROW_BYTES = 40, 10, 30  # a stored reply, each of its scores, and a row of a result file
FIGURE_BYTES, TABLE_BYTES = 250_000, 10_000  # in all formats, and in the report
STEP_SECONDS, FIGURE_SECONDS, ROW_SECONDS = 1.5, 3.0, 5e-5


def seeds_to_count(plan: Plan, name: str) -> dict[str, list[int]]:
    """For each dataset. In a large experiment they take turns, so that every seed and every dataset is in the sample.

    Where one prompt that is too long would stop the run, all seeds are looked at.
    """
    experiment = plan.experiments[name]
    seeds, datasets = experiment.seeds, experiment.datasets
    if len(datasets) * len(seeds) * experiment.eval_size <= MOST_EXACT_ROWS or experiment.on_overflow == "error":
        return dict.fromkeys(datasets, seeds)
    turns, each = cycle(seeds), math.ceil(len(seeds) / len(datasets))
    return {dataset: list(islice(turns, each)) for dataset in datasets}


def with_seeds(plan: Plan, name: str, seeds: list[int]) -> Plan:
    return replace(plan, experiments={name: plan.experiments[name].model_copy(update={"seeds": seeds})})


@dataclass
class Grid:
    """One experiment's prompts, or those of some of its seeds."""

    table: pa.Table
    requests: list[Request]
    keys: RequestKeys
    scale: float  # from these to all of them
    _samples: dict[bytes, TokenSample] = field(default_factory=dict)

    @classmethod
    def of(cls, tables: list[pa.Table], scale: float, all_by_model: bool = False) -> Self:
        table, requests = split_requests(tables)
        return cls(table, requests, RequestKeys.of([pa.concat_tables(tables)], all_by_model), scale)

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.array([len(request.prefix) + len(request.query) for request in self.requests])

    @property
    def is_large(self) -> bool:
        return self.scale > 1 or bool(self.lengths.sum() > MOST_EXACT_CHARACTERS)

    def count(self, rows: Mask) -> int:
        return round(self.scale * self.keys.count(rows))

    @cached_property
    def label_examples(self) -> list[tuple[str, Request]]:
        """A test request for each dataset and set of label words."""
        examples: dict[tuple[str, frozenset[str]], Request] = {}
        columns = self.table.select(["dataset", "role"]).to_pydict().values()
        for dataset, role, request in zip(*columns, self.requests, strict=True):
            if request.continuations and role == TEST:
                examples.setdefault((dataset, frozenset(request.continuations)), request)
        return [(dataset, request) for (dataset, _), request in examples.items()]

    def distinct(self, rows: Mask) -> list[Request]:
        firsts = np.unique(self.keys.work_keys[rows], return_index=True)[1]
        return [self.requests[row] for row in np.flatnonzero(rows)[firsts]]

    def sample(self, rows: Mask) -> TokenSample:
        """Kept, since most models lack the same rows."""
        if (key := np.packbits(rows).tobytes()) not in self._samples:
            self._samples[key] = TokenSample(self.distinct(rows))
        return self._samples[key]

    def longest_of_cells(self, rows: Mask) -> np.ndarray:
        longest_first = np.flatnonzero(rows)[np.argsort(-self.lengths[rows], kind="stable")]
        firsts: np.ndarray = longest_first[np.unique(self.keys.cells[longest_first], return_index=True)[1]]
        return firsts


class JobCost(NamedTuple):
    """One model's part in one experiment."""

    stored: int
    missing: int
    shared: int  # not stored, but an earlier experiment computes them
    tokens: int
    generated: int  # at most
    too_long: list[str]  # a note on each such cell


@dataclass
class ModelCost:
    """Sums over the experiments. A request that several of them make counts once."""

    plan: Plan
    name: str
    service: Service | None = None
    responder: Responder | None = None
    problem: str | None = None  # why it cannot compute here
    stored: StoredKeys = field(default_factory=StoredKeys)
    counted: ShortKeys = field(default_factory=lambda: short_keys([]))
    jobs: list[JobCost] = field(default_factory=list)
    store_bytes: int = 0
    is_sampled: bool = False

    @classmethod
    def of(cls, plan: Plan, name: str) -> Self:
        cost = cls(plan, name)
        try:
            cost.service = open_model(plan, name)
            cost.stored = StoredKeys.of(cost.service)
            cost.responder = cost.service.responder
        except PriorscopeError as error:
            cost.problem = str(error)
            return cost
        weights = cost.service.pin.weights
        if weights and weights.fingerprint and not has_weights(weights):
            cost.problem = f"The folder {weights.source} has no weights."
        elif weights and cost.model.quantization and not find_spec("bitsandbytes"):
            cost.problem = "`quantization` needs bitsandbytes. Install it with `pip install bitsandbytes`."
        return cost

    @property
    def model(self) -> Model:
        return self.plan.models[self.name]

    def add(self, grid: Grid) -> JobCost:
        keys, absent = grid.keys, self.stored.missing(grid.keys)
        skipped, too_long = skipped_rows(grid.table["cell"], self._too_long(grid, absent), self.model.source, "skip")
        wanted = ~self.stored.skipped(keys)
        wanted[list(skipped)] = False
        new = wanted & absent & ~np.isin(keys.work_keys, self.counted)
        self.counted = np.concatenate([self.counted, keys.work_keys[new]])
        requests = grid.distinct(new)
        generated = round(grid.scale * most_generated(requests))
        replies = sum(REPLY_BYTES + SCORE_BYTES * len(request.continuations) for request in requests)
        self.store_bytes += (
            round(grid.scale * (replies + self.states_bytes(requests))) + CHARACTERS_PER_TOKEN * generated
        )
        needed, unstored, missing = map(grid.count, (wanted, wanted & absent, new))
        self.jobs.append(
            JobCost(needed - unstored, missing, unstored - missing, self.tokens(grid, new), generated, too_long)
        )
        return self.jobs[-1]

    def tokens(self, grid: Grid, rows: Mask) -> int:
        """Those that a local model computes once are counted once, and a server's as often as they are sent."""
        return round(grid.scale * self._tokens(grid, rows)) if rows.any() else 0

    def _tokens(self, grid: Grid, rows: Mask) -> int:
        if not backend_for(self.model).computes_here:
            if self.responder:
                return self.responder.tokens(grid.distinct(rows))
            return sum(len(request.context) for request in grid.distinct(rows)) // CHARACTERS_PER_TOKEN
        if not self.responder:
            return grid.sample(rows).guess()
        self.is_sampled |= grid.is_large
        if grid.is_large:
            return grid.sample(rows).estimate(self.responder.tokens)
        return self.responder.tokens(grid.distinct(rows))

    def _too_long(self, grid: Grid, absent: Mask) -> dict[int, Overflow]:
        """With the cells that a job has found too long before, which are not among those that it lacks."""
        if not self.service or not self.responder:
            return {}
        candidates = absent | self.stored.skipped(grid.keys)
        rows = grid.longest_of_cells(candidates) if grid.is_large else np.flatnonzero(candidates)
        found = self.service.too_long([grid.requests[row] for row in rows])
        return {int(rows[index]): sizes for index, sizes in found.items()}

    def states_bytes(self, requests: Sequence[Request]) -> int:
        width = self.shape.width if self.shape else 0
        kinds = 1 if self.model.is_encoder else 2
        return sum(request.wants_states for request in requests) * kinds * len(STATE_DEPTHS) * width * 4

    @cached_property
    def shape(self) -> Shape | None:
        if self.responder and self.service and self.service.pin.weights:
            return shape_of(self.service.pin.weights, self.model.trust_remote_code)
        return Shape.of_size(self.model.billions * 1e9) if self.model.billions and not self.model.api else None

    @property
    def tokens_left(self) -> int:
        return sum(job.tokens + job.generated for job in self.jobs)

    @property
    def download_bytes(self) -> int | None:
        """None if the size is unknown."""
        weights = self.service and self.service.pin.weights
        is_folder = weights.fingerprint if weights else Path(self.model.source).expanduser().exists()
        if self.model.api or not self.tokens_left or is_folder or (weights and has_weights(weights)):
            return 0
        return self.shape.file_bytes if self.shape else None

    def rate(self, tflops: float | None) -> Rate | None:
        operations = self.shape.operations if self.shape else None
        return rate_of(self.model, self.service, operations, self.plan.cache_dir, tflops)

    def seconds(self, rate: Rate) -> float:
        starts = sum(job.missing * rate.request_seconds + rate.job_seconds for job in self.jobs if job.missing)
        return self.tokens_left * rate.token_seconds + starts


def other_steps(plan: Plan, name: str, grid: Grid, states_bytes: int) -> tuple[float, int]:
    """Roughly the seconds and the further disk that an experiment takes, apart from scoring and Demux."""
    experiment, description = plan.experiments[name], describe(plan, name)
    figures, tables = len(outputs(description, "figure")), len(outputs(description, "table"))
    models, tests = len(experiment.models), grid.table["role"].to_numpy() == TEST
    scores = np.array([len(request.continuations) for request in grid.requests])
    runs = len(experiment.methods) + len(experiment.lambdas) * len(experiment.shuffles) - 1
    rows = 2 * len(scores) + runs * tests.sum()  # the shards, the scores and the predictions
    numbers = 2 * scores.sum() + runs * scores[tests].sum()
    size = grid.scale * (models * (ROW_BYTES * rows + SCORE_BYTES * numbers) + 2 * states_bytes)
    size += FIGURE_BYTES * figures + TABLE_BYTES * tables
    steps = len(experiment.datasets) + 6 + 3 * models + tables
    seconds = (STEP_SECONDS * steps + FIGURE_SECONDS * figures) / min(os.cpu_count() or 1, 4)
    seconds += ROW_SECONDS * grid.scale * rows * models
    there = sum(path.stat().st_size for path in Path("results", file_name(name)).rglob("*") if path.is_file())
    return seconds, max(0, int(size) - there)
