"""Every request of one dataset: the test prompts, the training rows and the probes of each cell."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import pandas as pd
import pyarrow as pa

from priorscope.config.datasets import DatasetWording
from priorscope.fewshot.cell import Cell
from priorscope.fewshot.channel import channel_prompts
from priorscope.fewshot.folds import are_demonstrations
from priorscope.fewshot.probes import answered_probes
from priorscope.fewshot.prompt import NOT_A_DEMONSTRATION, TEST, TRAIN, Prompt, prompt_table
from priorscope.fewshot.training import rows_to_learn
from priorscope.studies.calibration.cells import CELL, CellKeys, evaluation_rows, make_cell
from priorscope.studies.calibration.settings import Prompting
from priorscope.studies.records import SampledDataset
from priorscope.studies.study import Rows

KEYS = pa.schema([*CELL, ("word_counts", pa.list_(pa.int32()))])  # how many continuations each class has


def prompt_tables(settings: Prompting, wording: DatasetWording, samples: Rows[SampledDataset]) -> Iterator[pa.Table]:
    for drawn in samples.record.cells:
        for space, template in product(settings.label_spaces, settings.templates):
            keys = CellKeys.taken_from(drawn, dataset=samples.name, label_space=space, template=template)
            yield _table(settings, keys, make_cell(keys, wording, samples), samples)


def _table(settings: Prompting, keys: CellKeys, cell: Cell, samples: Rows[SampledDataset]) -> pa.Table:
    """The `label` column holds the true class of a labelled row or of a held-out demonstration, and otherwise -1."""
    queries = evaluation_rows(samples, keys.seed, cell)
    rows = queries.assign(role=TEST)
    if settings.reads != "texts":
        training = rows_to_learn(samples.frame)
        needless = are_demonstrations(training["text"].tolist(), cell.demonstrations.shared)
        rows = pd.concat([rows, training[~(needless | training["text"].isin(queries["text"]))].assign(role=TRAIN)])
    tests, labels = [], rows["label"].tolist() * len(settings.decoding)
    for decoding in settings.decoding:
        requests = replace(cell, decoding=decoding).requests(rows["text"].tolist(), settings.reads == "states")
        tagged = zip(requests, rows["role"], rows["text"], rows["example_id"], strict=True)
        tests += [Prompt(request, role, text, example_id=example_id) for request, role, text, example_id in tagged]
    others = list(answered_probes(cell, settings.probing, queries["text"].tolist()))
    if settings.label_first:
        others += [(prompt, None) for prompt in channel_prompts(cell, queries["text"].tolist())]
    return prompt_table(
        [*tests, *(prompt for prompt, _ in others)],
        [*labels, *(answer[0] if answer else NOT_A_DEMONSTRATION for _, answer in others)],
        pa.Table.from_pylist([dict(keys) | {"word_counts": cell.answers.spelling_counts}], KEYS),
        # In this order, which the `cell` column has.
        skipped_together={
            name: getattr(keys, name)
            for name in ("dataset", "label_space", "template", "seed", "shots", "demonstration_set")
        },
        sharded_by=(keys.dataset, keys.label_space, keys.seed),
    )
