"""Prompts: their roles, their rows in `prompts.parquet`, and their limits. A prompt that is too long is never cut."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from priorscope.backends.backend import Overflow
from priorscope.backends.requests import TURN, Request
from priorscope.common.errors import PriorscopeError, counted, quoted
from priorscope.common.records import Keys
from priorscope.common.seeding import seed_for
from priorscope.config.experiments import DEFAULT
from priorscope.fewshot.demonstrations import Demonstration

TEST = "test"  # the role of a text that is to be classified
TRAIN = "train"  # that of a labelled text which methods learn from
LABEL_AND_TEXT, LABEL_ALONE = "label_and_text", "label_alone"  # the two prompts of the noisy channel
ROLES = (TEST, TRAIN, LABEL_AND_TEXT, LABEL_ALONE)  # any other role is a kind of probe
NOT_A_DEMONSTRATION = -1
ALL_QUERIES = -1


@dataclass(frozen=True, slots=True)
class Prompt:
    request: Request
    role: str  # `TEST`, `TRAIN`, or a kind of probe
    text: str = ""
    repeat: int = 0  # which shuffle, or which sub-context
    demonstration: int = NOT_A_DEMONSTRATION  # the position of the demonstration whose text a probe asks about
    example_id: str = ""
    query_row: int = ALL_QUERIES  # which of its cell's test rows it serves, if only one


REQUEST = pa.schema(
    [
        ("prefix", pa.dictionary(pa.int32(), pa.string())),
        ("query", pa.string()),
        ("continuations", pa.list_(pa.string())),
        ("stop", pa.list_(pa.string())),
        ("max_new_tokens", pa.int32()),
        ("wants_states", pa.bool_()),
        ("ending", pa.string()),
        ("markup", pa.list_(pa.string())),
        ("turns", pa.list_(pa.int32())),
    ]
)


def prompt_table(
    prompts: Sequence[Prompt],
    labels: Sequence[int],
    keys: pa.Table,
    skipped_together: Keys,
    sharded_by: Iterable[object],
) -> pa.Table:
    """The prompts of one cell, whose `keys` are a table of one row.

    If a prompt is too long, all prompts with the same `skipped_together` are left out. Prompts with the same
    `sharded_by` go to the same scoring job, because they have the most tokens in common.
    """
    description = ", ".join(f"{key} {value}" for key, value in skipped_together.items() if value != DEFAULT)
    columns = {name: pa.repeat(keys[name][0], len(prompts)) for name in keys.column_names}
    columns |= {
        "role": pa.array([prompt.role for prompt in prompts], pa.string()),
        "repeat": pa.array([prompt.repeat for prompt in prompts], pa.int32()),
        "label": pa.array(labels, pa.int32()),
        "example_id": pa.array([prompt.example_id for prompt in prompts], pa.string()),
        "text": pa.array([prompt.text for prompt in prompts], pa.string()),
        "query_row": pa.array([prompt.query_row for prompt in prompts], pa.int32()),
        "cell": pa.repeat(description, len(prompts)),
        "shard_key": pa.repeat(pa.scalar(seed_for(*sharded_by), pa.uint64()), len(prompts)),
    }
    for field in REQUEST:
        columns[field.name] = pa.array([getattr(prompt.request, field.name) for prompt in prompts], field.type)
    return pa.table(columns)


def text_table(dataset: str, samples: pd.DataFrame) -> pa.Table:
    """What a sentence encoder is asked: each text that is learnt from or evaluated, once."""
    texts = samples.loc[samples["part"] != "demonstration", "text"].unique()
    prompts, keys = [Prompt(Request("", text, wants_states=True), TRAIN, text) for text in texts], {"dataset": dataset}
    return prompt_table(
        prompts, [NOT_A_DEMONSTRATION] * len(prompts), pa.Table.from_pylist([keys]), dict(keys), [dataset]
    )


def split_requests(tables: Iterable[pa.Table]) -> tuple[pa.Table, list[Request]]:
    """The rows without their prompts' text, and the requests. Equal prefixes stay one string in memory."""
    rows, requests = [], []
    for table in tables:
        encoded = pc.dictionary_encode(table["prefix"]).combine_chunks()
        prefixes = encoded.dictionary.to_pylist()
        places = encoded.indices.to_numpy()
        used, firsts = np.unique(places, return_index=True)
        turns = dict(zip(used.tolist(), map(tuple, table["turns"].take(firsts).to_pylist()), strict=True))
        others = table.select(REQUEST.names[1:-1]).to_pydict().values()
        for at, query, labels, stop, tokens, states, ending, markup in zip(places.tolist(), *others, strict=True):
            asked = tuple(labels), tuple(stop), tokens, states, ending, tuple(markup)
            requests.append(Request(prefixes[at], query, *asked, turns[at]))
        rows.append(table.drop_columns([*(name for name in REQUEST.names if name != "continuations"), "shard_key"]))
    return pa.concat_tables(rows), requests


def stretches(table: pa.Table) -> Iterator[tuple[Request, list[str]]]:
    """Yield each stretch of rows whose requests differ only in the query: its first request, and all its queries."""
    starts = np.arange(len(table)) == 0
    for name in set(REQUEST.names) - {"query", "turns"}:  # the turns follow from the prefix
        column = table[name].combine_chunks()
        if pa.types.is_dictionary(column.type):
            column = column.indices
        elif pa.types.is_list(column.type):
            column = pc.binary_join(column, TURN)
        starts[1:] |= pc.not_equal(column[1:], column[:-1]).to_numpy(zero_copy_only=False)
    firsts, queries = split_requests([table.filter(starts)])[1], table["query"].to_pylist()
    for first, (start, end) in zip(firsts, pairwise([*np.flatnonzero(starts), len(table)]), strict=True):
        yield first, queries[start:end]


def in_shard(shard_keys: NDArray[np.uint64], shard: str) -> NDArray[np.bool_]:
    """Return which prompts belong to a shard such as `1-of-4`."""
    number, count = map(int, shard.split("-of-"))
    return np.asarray(shard_keys % count == number - 1)


def skipped_rows(
    cells: pa.ChunkedArray, too_long: Mapping[int, Overflow], model: str, on_overflow: str
) -> tuple[frozenset[int], list[str]]:
    """The rows of all cells with a prompt that is too long, and a note on each. `cells` names each row's cell."""
    longest = {cells[row].as_py(): sizes for row, sizes in sorted(too_long.items(), key=lambda item: item[1])}
    problems = [
        f"{cell}: a prompt needs {length} tokens, and {model} reads at most {limit}."
        for cell, (length, limit) in longest.items()
    ]
    if problems and on_overflow == "error":
        raise PriorscopeError(
            f"In {problems[0]} {counted(len(problems), 'cell is', 'cells are')} too long, and nothing was scored. "
            "Lower `shots`, or set `on_overflow: skip` to leave such cells out."
        )
    rows = np.flatnonzero(pc.is_in(cells, pa.array(longest, pa.string())))
    return frozenset(rows.tolist()), [f"Skipped {problem}" for problem in problems]


def was_skipped(rows: pa.Table) -> bool:
    """Whether these rows of a scores file lack replies, because a prompt of their cell was too long."""
    return "finished" in rows.column_names and rows["finished"].null_count > 0


# These are checked from lengths alone, before a prompt is built or a tokenizer is loaded.
MOST_TEXT_CHARACTERS = 500_000  # about 125,000 tokens
MOST_DEMONSTRATION_CHARACTERS = 4_000_000  # in one prompt: about a million tokens
MOST_HELD_OUT_CHARACTERS = 50_000_000  # in the prefixes of one cell's held-out probes


def check_texts(texts: Iterable[str], dataset: object) -> None:
    longest = max(texts, key=len, default="")
    if len(longest) > MOST_TEXT_CHARACTERS:
        raise PriorscopeError(
            f"In {dataset}, the text {quoted(longest[:40])}... has {len(longest):,} characters, and at most "
            f"{MOST_TEXT_CHARACTERS:,} can enter a prompt. Shorten it, or leave such texts out with `max_characters`."
        )


def check_demonstrations(demonstrations: Sequence[Demonstration], dataset: object) -> None:
    parts = [part for demonstration in demonstrations for part in (demonstration.text, demonstration.chain)]
    check_texts(parts, dataset)
    if (characters := sum(map(len, parts))) > MOST_DEMONSTRATION_CHARACTERS:
        raise PriorscopeError(
            f"In {dataset}, {len(demonstrations):,} demonstrations have {characters:,} characters, and at most "
            f"{MOST_DEMONSTRATION_CHARACTERS:,} can enter a prompt. Lower `shots`."
        )


def check_held_out(held_out: int, prefix_characters: int, dataset: object) -> None:
    """Refuse held-out probes that are too long together. Each has its own prefix, so they grow with `shots` squared."""
    if held_out * prefix_characters > MOST_HELD_OUT_CHARACTERS:
        raise PriorscopeError(
            f"In {dataset}, holding out each of {held_out:,} demonstrations from a prompt of {prefix_characters:,} "
            f"characters exceeds the limit of {MOST_HELD_OUT_CHARACTERS:,} characters for one cell's probes. "
            "Lower `shots`, or hold out only some, as with `held_out: 8`."
        )
