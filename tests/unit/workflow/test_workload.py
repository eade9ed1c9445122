"""The keys of a table of prompts, against those of its requests one by one."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
from priorscope.backends.requests import Reply, Request
from priorscope.common.tables import row_groups, write_tables
from priorscope.config.plan import load_plan
from priorscope.fewshot.prompt import TEST, Prompt, prompt_table
from priorscope.workflow import workload
from priorscope.workflow.workload import RequestKeys, StoredKeys, Workload, are_among, short_keys
from support.hosted import hosted
from support.workflow import small_config

FIRST = Request("Say é.\n", "a", ("good", "bad"))
CHANGES = [
    {"query": "é"},
    {"prefix": "Say."},
    {"continuations": ("goo", "dbad")},
    {"continuations": ("go", "good")},
    {"stop": ("\n",)},
    {"max_new_tokens": 3},
    {"wants_states": True},
    {"ending": "]"},
    {"markup": ("</s>",)},
]


def test_neighbours_that_differ_in_any_field_have_their_own_keys(tmp_path):
    cells = [[FIRST, replace(FIRST, **change), replace(FIRST, **change | {"query": "b"})] for change in CHANGES]
    tables = [
        prompt_table([Prompt(each, TEST) for each in cell], [0] * len(cell), pa.table({"dataset": ["d"]}), {}, [])
        for cell in [*cells, []]
    ]
    write_tables(tmp_path / "prompts.parquet", tables)
    requests = [request for cell in cells for request in cell]
    states = short_keys(each.states_key() if each.wants_states else bytes(16) for each in requests)
    for pieces in (tables, [pa.concat_tables(tables)], row_groups(tmp_path / "prompts.parquet", together=4)):
        found = RequestKeys.of(pieces)
        np.testing.assert_array_equal(found.keys, short_keys(each.key() for each in requests))
        np.testing.assert_array_equal(found.states_keys, states)
        assert found.by_model == {row: each for row, each in enumerate(requests) if each.depends_on_model}


def test_keys_are_found_as_numpy_finds_them():
    keys = np.random.default_rng(0).integers(0, 50, 200).astype(np.uint64)
    for stored in (keys[:0], np.sort(keys[:20])):
        np.testing.assert_array_equal(are_among(keys, stored), np.isin(keys, stored))


def test_a_file_with_no_valid_reply_adds_no_key(tmp_path):
    service = hosted("http://127.0.0.1:9", tmp_path)  # which is never asked
    service.store.add({bytes(16): Reply((-1.0, -2.0), unlisted=1, refused=None)})  # as version 0.1.0 misread it
    service.store.add({FIRST.key(): Reply((-1.0, -2.0))})
    np.testing.assert_array_equal(StoredKeys.of(service).replies, short_keys([FIRST.key()]))


def test_experiments_share_their_dataset_and_equal_prompts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    config, reads, read = small_config(tmp_path, "some/model"), [], workload.read_dataset
    changes = {"same": {"lambdas": [0, 1]}, "shots": {"shots": [2]}, "methods": {"methods": ["original"]}}
    config["experiments"] |= {name: config["experiments"]["main"] | keys for name, keys in changes.items()}
    plan = load_plan(config)
    alone = {name: Workload(plan).request_keys(name, "tiny") for name in plan.experiments}
    monkeypatch.setattr(workload, "read_dataset", lambda *given: reads.append(1) or read(*given))
    together = Workload(plan)
    for name, expected in alone.items():
        np.testing.assert_array_equal(together.request_keys(name, "tiny").keys, expected.keys)
    assert together.request_keys("same", "tiny") is together.request_keys("main", "tiny")
    assert len(reads) == 1
