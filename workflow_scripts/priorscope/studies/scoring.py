"""From an experiment's prompts to one model's replies."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from priorscope.backends.requests import Request
from priorscope.backends.service import Service
from priorscope.backends.speed import record_speed
from priorscope.backends.store.replies import reply_table
from priorscope.common.errors import PriorscopeError
from priorscope.common.tables import row_groups
from priorscope.fewshot.prompt import in_shard, skipped_rows, split_requests

ROWS_WITH_STATES = 500
STATES = pa.list_(pa.float32())


def read_shard(prompts: Path, shard: str) -> Iterator[pa.Table]:
    """Yield one shard's prompts, each with its `row` in the whole file, by which the shards are joined again."""
    start = 0
    for table in row_groups(prompts):
        table = table.append_column("row", [np.arange(len(table)) + start])
        start += len(table)
        yield table.filter(in_shard(table["shard_key"].to_numpy(), shard))


def answer_prompts(
    service: Service, prompts: Iterable[pa.Table], on_overflow: str, may_compute: bool
) -> tuple[Iterator[pa.Table], list[str]]:
    """Return the prompts' rows with their replies, and notes for the user. A skipped cell's rows have no reply.

    `may_compute` is False in a job that was given no room for a model, because its replies were all stored.
    """
    table, requests = split_requests(prompts)
    service.find_special_tokens(requests)
    batch, source = service.prepare(requests), service.model.source
    too_long = known = batch.known_too_long()
    if batch.missing(skipped_rows(table["cell"], too_long, source, "skip")[0]):
        if not may_compute:
            raise PriorscopeError("Stored replies have gone since this job was planned. Run again.")
        too_long = batch.too_long()
    skipped, notes = skipped_rows(table["cell"], too_long, source, on_overflow)
    service.overflow_store.add({batch.keys[row]: sizes for row, sizes in too_long.items() if row not in known})
    missing = list(batch.missing(skipped).values())
    batch.complete(skipped)
    if missing:
        record_speed(service, missing)
    service.gaps.count(batch.replies)

    replies = reply_table([None if row in skipped else batch.replies[key] for row, key in enumerate(batch.keys)])
    replies = replies.rename_columns({"text": "generated"})
    scores = pa.table([*table.columns, *replies.columns], [*table.column_names, *replies.column_names])
    wanted = [request if request.wants_states and row not in skipped else None for row, request in enumerate(requests)]
    return _with_states(scores, wanted, service), notes + service.gaps.notes()


def _with_states(scores: pa.Table, wanted: list[Request | None], service: Service) -> Iterator[pa.Table]:
    """Yield the rows with a column of flattened states, empty where none is wanted. States are large, so in pieces."""
    size = ROWS_WITH_STATES if any(wanted) else max(1, len(scores))
    for start in range(0, max(1, len(scores)), size):
        requests = wanted[start : start + size]
        states = iter(service.states(list(filter(None, requests))) if any(requests) else ())
        column = pa.array([next(states).ravel() if request else None for request in requests], STATES)
        yield scores.slice(start, size).append_column("states", [column])
