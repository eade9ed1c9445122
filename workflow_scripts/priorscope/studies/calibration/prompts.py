"""Every request of one dataset: the test prompts, the training rows and the probes of each cell."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import pandas as pd
import pyarrow as pa

from priorscope.config.datasets import DatasetWording
from priorscope.config.experiments import Calibration
from priorscope.fewshot.cell import Cell
from priorscope.fewshot.channel import channel_prompts
from priorscope.fewshot.folds import are_demonstrations
from priorscope.fewshot.probes import Probing, ablation_probe, answered_probes
from priorscope.fewshot.prompt import NOT_A_DEMONSTRATION, TEST, TRAIN, Prompt, prompt_table
from priorscope.fewshot.training import rows_to_learn
from priorscope.studies.calibration.cells import CELL, CellKeys, evaluation_rows, make_cell
from priorscope.studies.records import SampledDataset
from priorscope.studies.study import Demands, Rows

KEYS = pa.schema([*CELL, ("word_counts", pa.list_(pa.int32()))])  # how many continuations each class has


def prompt_tables(
    experiment: Calibration, demands: Demands, wording: DatasetWording, samples: Rows[SampledDataset]
) -> Iterator[pa.Table]:
    """Yield a table of prompts for each cell."""
    for drawn in samples.record.cells:
        for space, template in product(experiment.label_spaces, experiment.templates):
            keys = CellKeys.taken_from(drawn, dataset=samples.name, label_space=space, template=template)
            yield _table(experiment, demands, keys, make_cell(keys, wording, samples), samples)


def _table(
    experiment: Calibration, demands: Demands, keys: CellKeys, cell: Cell, samples: Rows[SampledDataset]
) -> pa.Table:
    """Return one cell's prompts. `label` is the true class of a labelled row or held-out demonstration, or -1."""
    queries = evaluation_rows(samples, keys.seed, cell)
    rows = queries.assign(role=TEST)
    if demands.reads in ("scores", "states"):
        training = rows_to_learn(samples.frame)
        needless = are_demonstrations(training["text"].tolist(), cell.demonstrations.shared)
        rows = pd.concat([rows, training[~(needless | training["text"].isin(queries["text"]))].assign(role=TRAIN)])
    tests, labels = [], rows["label"].tolist() * len(experiment.decoding)
    for decoding in experiment.decoding:
        requests = replace(cell, decoding=decoding).requests(rows["text"].tolist(), demands.reads == "states")
        tagged = zip(requests, rows["role"], rows["text"], rows["example_id"], strict=True)
        tests += [Prompt(request, role, text, example_id=example_id) for request, role, text, example_id in tagged]
    probing = Probing.of(experiment, [*demands.probes, *map(ablation_probe, experiment.ablations)], demands.own_probes)
    others = list(answered_probes(cell, probing, queries["text"].tolist()))
    if demands.label_first:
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
