"""The stores: every reply ever computed, and hidden states, in append-only Parquet files."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import TypeAdapter, ValidationError

from priorscope.backends.backend import Overflow
from priorscope.backends.requests import NOT_LISTED, STATE_DEPTHS, Reply, States
from priorscope.backends.store.files import KeyedFiles, set_aside, writing_to
from priorscope.backends.store.folder import ModelFolder
from priorscope.common.errors import PriorscopeError
from priorscope.common.files import write_json
from priorscope.common.records import Details

REPLY = pa.schema(
    [
        ("log_probabilities", pa.list_(pa.float64())),
        ("text", pa.string()),
        ("finished", pa.bool_()),
        ("unlisted", pa.int32()),
        ("refused", pa.bool_()),  # null in rows that version 0.1.0 stored
    ]
)
# `reading` numbers the rules by which a server's response became the reply. It is null in rows from before this one.
READING = 2


class Store(ModelFolder):
    """One model's replies, by `Request.key`."""

    kind = "scores"
    schema = pa.schema([("key", pa.binary(16)), *REPLY, ("reading", pa.int8())])

    @property
    def rows(self) -> KeyedFiles:
        if self.description and "base_url" not in self.description.identity:
            return super().rows
        may_be_chat = self.description is None or self.description.identity.get("endpoint") == "chat"
        return KeyedFiles(self.folder, self.schema, _valid_chat_rows if may_be_chat else _valid_rows)

    def lookup(self, keys: Collection[bytes]) -> dict[bytes, Reply]:
        found = {}
        for table in self.rows.find(keys):
            for key, scores, text, finished, unlisted, refused, _ in zip(*table.to_pydict().values(), strict=True):
                found[key] = Reply(None if scores is None else tuple(scores), text, finished, unlisted, bool(refused))
        if found:
            with suppress(PriorscopeError):  # a store that is read-only can still be read
                self.describe()
        return found

    def add(self, replies: Mapping[bytes, Reply]) -> None:
        if replies:
            columns = [list(replies), *reply_table(replies.values()).columns, [READING] * len(replies)]
            self.append(pa.table(columns, schema=self.schema))

    def details(self) -> Details:
        """How the latest replies were computed: device, path, versions."""
        path = self.folder / "details.json"
        try:
            return TypeAdapter(Details).validate_json(path.read_bytes())
        except FileNotFoundError:
            return {}
        except ValidationError:
            set_aside(path, "it is not JSON")
            return {}

    def record(self, details: Details) -> None:
        with writing_to(self.folder):
            write_json(self.folder / "details.json", details)


class OverflowStore(ModelFolder):
    """The requests that were found too long for a model, so that skipping them again needs no tokenizer."""

    kind = "overflows"
    schema = pa.schema([("key", pa.binary(16)), ("length", pa.int64()), ("limit", pa.int64())])

    def lookup(self, keys: Collection[bytes]) -> dict[bytes, Overflow]:
        rows = (row for table in self.rows.find(keys) for row in table.to_pylist())
        return {row["key"]: Overflow(row["length"], row["limit"]) for row in rows}

    def add(self, overflows: Mapping[bytes, Overflow]) -> None:
        if overflows:
            self.append(pa.table([list(overflows), *zip(*overflows.values(), strict=True)], schema=self.schema))


def reply_table(replies: Collection[Reply | None]) -> pa.Table:
    """A row per reply, which is all null for None."""
    return pa.table([[getattr(reply, name, None) for reply in replies] for name in REPLY.names], schema=REPLY)


def _valid_rows(table: pa.Table) -> pa.Array:
    """Return which rows can be used. Those that version 0.1.0 may have misread from a server are asked for again.

    It missed labels in another case, took a server's mark for "not listed" as a score, and a refusal as an empty text.
    """
    scores = table["log_probabilities"].combine_chunks()
    has_mark = np.zeros(len(table), bool)
    has_mark[pc.list_parent_indices(scores).filter(pc.less_equal(scores.flatten(), NOT_LISTED))] = True
    is_empty = pc.and_(pc.equal(table["text"], ""), table["finished"]).fill_null(False).to_numpy()
    is_doubtful = has_mark | is_empty | (table["unlisted"].to_numpy() > 0)
    return pa.array(table["refused"].is_valid().to_numpy() | ~is_doubtful)


def _valid_chat_rows(table: pa.Table) -> pa.Array:
    """The same for a chat server, whose replies earlier releases stopped at the first line break, even in thinking.

    That left a blank text, which they could take for a refusal, or the tag that opens the thinking.
    """
    is_cut_early = pc.match_substring_regex(table["text"], r"^\s*(<think>|$)").fill_null(False)
    is_sound = pc.or_(table["reading"].is_valid(), pc.invert(is_cut_early)).combine_chunks()
    return pc.and_(is_sound, _valid_rows(table))


class StateStore(ModelFolder):
    """One model's hidden states, by `Request.states_key`: each a little-endian float32 array (2, 5, hidden size)."""

    kind = "states"
    schema = pa.schema([("key", pa.binary(16)), ("states", pa.binary())])

    def holds(self, keys: Collection[bytes]) -> set[bytes]:
        """Those of the keys that are stored. It reads no states."""
        keys_alone = KeyedFiles(self.folder, pa.schema([self.schema.field("key")]))
        return {key for table in keys_alone.find(keys) for key in table["key"].to_pylist()}

    def read(self, keys: Collection[bytes]) -> Iterator[tuple[bytes, States]]:
        """Each stored key among `keys`, once, with its states."""
        waiting = set(keys)
        for table in self.rows.find(keys):
            for key, content in zip(*table.to_pydict().values(), strict=True):
                if key in waiting:
                    waiting.remove(key)
                    yield key, np.frombuffer(content, "<f4").reshape(2, len(STATE_DEPTHS), -1)

    def add(self, states: Mapping[bytes, States]) -> None:
        if states:
            contents = [array.astype("<f4", copy=False).tobytes() for array in states.values()]
            self.append(pa.table([list(states), contents], schema=self.schema))
