"""Which of an experiment's requests the store holds, for `check`, `status` and the choice of a job's resources.

It loads no model and writes nothing. A key is cut to 64 bits here, which is ample for counting.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from priorscope.backends.requests import Request
from priorscope.backends.service import Service
from priorscope.backends.store.folder import ModelFolder
from priorscope.common.errors import PriorscopeError
from priorscope.common.tables import row_groups
from priorscope.config.plan import Plan
from priorscope.data.record import DatasetRecord
from priorscope.fewshot.prompt import REQUEST, in_shard, stretches, text_table
from priorscope.studies.study import Rows
from priorscope.workflow.currency import Currency
from priorscope.workflow.layout import Layout, pin_path
from priorscope.workflow.project import draw_prompts, open_model, read_dataset

ShortKeys = NDArray[np.uint64]
Mask = NDArray[np.bool_]
NO_STATES = bytes(16)
CELLS_AT_ONCE = 50  # each is a row group of the prompts file


def prompt_settings(plan: Plan, name: str) -> str:
    """Return an experiment's keys without those that change no prompt. Experiments with equal ones share prompts."""
    return plan.experiments[name].model_dump_json(exclude={"models", "lambdas"})


def short_keys(keys: Iterable[bytes]) -> ShortKeys:
    return np.frombuffer(b"".join(keys), np.uint64)[::2].copy()


def are_among(keys: ShortKeys, ordered: ShortKeys) -> Mask:
    """`np.isin` for a second array that is sorted, and several times as fast."""
    found = np.zeros(len(keys), bool)
    if len(ordered):
        order = np.argsort(keys)
        found[order] = ordered.take(np.searchsorted(ordered, keys[order]), mode="clip") == keys[order]
    return found


def _states_keys(requests: Iterable[Request]) -> ShortKeys:
    return short_keys(request.states_key() if request.wants_states else NO_STATES for request in requests)


@dataclass(frozen=True)
class RequestKeys:
    """The keys of an experiment's requests, with a row for each prompt."""

    keys: ShortKeys
    states_keys: ShortKeys  # 0 where no states are wanted
    cells: NDArray[np.int32]  # rows with the same number are skipped together
    shard_keys: NDArray[np.uint64]
    by_model: dict[int, Request]  # the rows whose keys depend on the model, which are usually none

    @classmethod
    def of(cls, prompts: Iterable[pa.Table], all_by_model: bool = False) -> Self:
        """Return the keys of these tables of prompts. With `all_by_model`, any row's key may depend on the model."""
        keys, states_keys, tables, row = [short_keys([])], [short_keys([])], [], 0
        by_model: dict[int, Request] = {}
        for table in prompts:
            tables.append(table.select(["cell", "shard_key"]))
            for first, queries in stretches(table):
                requests: Iterable[Request] = (replace(first, query=query) for query in queries)
                if all_by_model or first.depends_on_model:
                    by_model.update(enumerate(requests := list(requests), row))
                keys.append(short_keys(first.keys_with(queries)))
                states_keys.append(_states_keys(requests) if first.wants_states else np.zeros_like(keys[-1]))
                row += len(queries)
        whole = pa.concat_tables(tables)
        cells = pc.dictionary_encode(whole["cell"].combine_chunks()).indices.to_numpy()
        return cls(np.concatenate(keys), np.concatenate(states_keys), cells, whole["shard_key"].to_numpy(), by_model)

    def as_read_by(self, service: Service | None) -> Self:
        """Return the keys under which that model's replies are stored."""
        if not service or not self.by_model:
            return self
        rows, requests = list(self.by_model), [service.as_read(request) for request in self.by_model.values()]
        keys, states_keys = self.keys.copy(), self.states_keys.copy()
        keys[rows], states_keys[rows] = short_keys(request.key() for request in requests), _states_keys(requests)
        return replace(self, keys=keys, states_keys=states_keys, by_model={})

    @property
    def work_keys(self) -> ShortKeys:
        """A key that is equal for the rows that are computed as one."""
        return np.where(self.states_keys == 0, self.keys, self.states_keys)

    @cached_property
    def _numbers(self) -> NDArray[np.intp]:
        return np.unique(self.keys, return_inverse=True)[1]

    def count(self, rows: Mask) -> int:
        """Return the number of distinct requests among these rows."""
        return int(np.count_nonzero(np.bincount(self._numbers[rows])))

    def in_cells_of(self, rows: Mask) -> Mask:
        return np.isin(self.cells, self.cells[rows])


@dataclass(frozen=True)
class StoredKeys:
    """The keys that the store has for one model, sorted."""

    replies: ShortKeys = field(default_factory=lambda: short_keys([]))
    states: ShortKeys = field(default_factory=lambda: short_keys([]))
    overflows: ShortKeys = field(default_factory=lambda: short_keys([]))
    service: Service | None = None

    @classmethod
    def of(cls, service: Service) -> Self:
        def read(store: ModelFolder) -> ShortKeys:
            files = (np.frombuffer(keys.buffers()[1], np.uint64, 2 * len(keys))[::2] for keys in store.rows.all_keys())
            return np.sort(np.concatenate([short_keys([]), *files]))

        replies, states, overflows = map(read, service.stores)
        return cls(replies, states, overflows, service)

    def skipped(self, requests: RequestKeys) -> Mask:
        """Return the rows of the cells in which a job has found a prompt that is too long."""
        return requests.in_cells_of(are_among(requests.as_read_by(self.service).keys, self.overflows))

    def missing(self, requests: RequestKeys) -> Mask:
        """Return the rows that have yet to be computed."""
        requests = requests.as_read_by(self.service)
        has_states = (requests.states_keys == 0) | are_among(requests.states_keys, self.states)
        return np.asarray(~(are_among(requests.keys, self.replies) & has_states) & ~self.skipped(requests))


@dataclass
class Workload:
    """The requests of a config's experiments, beside what the store holds."""

    plan: Plan
    _datasets: dict[str, Rows[DatasetRecord]] = field(default_factory=dict)
    _keys: dict[tuple[str, str], RequestKeys] = field(default_factory=dict)
    _must_compute: dict[tuple[str, str, str], bool] = field(default_factory=dict)

    def request_keys(self, name: str, model: str) -> RequestKeys | None:
        """Return what an experiment asks a model, or None if finding out takes a download or a sentence encoder."""
        path = Layout(self.plan).requests_of(name, model)
        asked = path.name, prompt_settings(self.plan, name)
        if asked not in self._keys and (tables := self._prompts(name, model, path)):
            self._keys[asked] = RequestKeys.of(tables, self.plan.may_change_any_request)
        return self._keys.get(asked)

    def service(self, model: str) -> Service | None:
        """Return the model, or None if no run has pinned it, or if it cannot be had."""
        with suppress(PriorscopeError):
            return open_model(self.plan, model) if pin_path(model).exists() else None
        return None

    def must_compute(self, name: str, model: str, shard: str) -> bool:
        """Whether a scoring job, for a shard such as `1-of-4`, has a request that is not stored. In doubt it has."""
        job = name, model, shard
        if self.plan.models[model].api:  # it needs no room, and the server's special tokens may change some keys
            return True
        if job not in self._must_compute:
            with suppress(PriorscopeError, OSError):  # the job will meet it too, and report it
                service = self.service(model)
                has_store = service and not service.depends_on_machine and any(each.files() for each in service.stores)
                if service and has_store and (keys := self.request_keys(name, model)):
                    missing = StoredKeys.of(service).missing(keys)
                    self._must_compute[job] = bool(missing[in_shard(keys.shard_keys, shard)].any())
        return self._must_compute.get(job, True)

    def _prompts(self, name: str, model: str, path: Path) -> Iterator[pa.Table] | None:
        """Return the prompts from their file if that is current, and otherwise draw them here."""
        plan, is_encoder = self.plan, self.plan.models[model].is_encoder
        if path.exists() and Currency(plan).is_current(path):
            return row_groups(path, [*REQUEST.names, "cell", "shard_key"], CELLS_AT_ONCE)
        datasets = plan.experiments[name].datasets
        files = [file.local_path(plan.cache_dir) for each in datasets for file in plan.datasets[each].all_files()]
        if name in plan.retrievers or not all(path.exists() for path in files):
            return None
        drawn = (draw_prompts(plan, name, self._dataset(dataset)) for dataset in datasets)
        return (text_table(rows.name, rows.frame) if is_encoder else pa.concat_tables(tables) for rows, tables in drawn)

    def _dataset(self, name: str) -> Rows[DatasetRecord]:
        if name not in self._datasets:
            self._datasets[name] = read_dataset(self.plan, name)
        return self._datasets[name]
