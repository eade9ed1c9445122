"""Every request of one dataset, for each perspective and for the prior."""

from collections.abc import Iterator

import pyarrow as pa

from priorscope.common.records import Keys
from priorscope.config.datasets import DatasetWording
from priorscope.config.experiments import Annotators
from priorscope.data.annotations import AGGREGATE
from priorscope.fewshot.generation import generation_requests
from priorscope.fewshot.probes import Probing, probes
from priorscope.fewshot.prompt import TEST, TRAIN, Prompt, prompt_table
from priorscope.studies.annotators.cells import (
    KEYS,
    cells,
    evaluation_rows,
    is_calibrated,
    learning_cell,
    learning_keys,
)
from priorscope.studies.records import SampledDataset
from priorscope.studies.study import Demands, Rows

SKIPPED_TOGETHER = ("dataset", "group", "prompting", "shots", "seed")  # so that perspectives stay comparable


def prompt_tables(
    experiment: Annotators, demands: Demands, wording: DatasetWording, samples: Rows[SampledDataset]
) -> Iterator[pa.Table]:
    """Yield a table of prompts for each cell. `label` is the position of a held-out demonstration, or -1."""
    for cell_keys, cell in cells(wording, samples):
        queries = evaluation_rows(samples, cell_keys["group"])
        texts = queries["text"].tolist()
        for decoding in experiment.decodings_for(str(cell_keys["prompting"])):
            keys = cell_keys | {"decoding": decoding}
            if decoding == "score":
                requests = cell.requests(texts)
            else:
                requests = generation_requests(cell, texts, experiment.chain_tokens)
            prompts = [
                Prompt(request, TEST, text, example_id=example_id)
                for request, text, example_id in zip(requests, texts, queries["example_id"], strict=True)
            ]
            if is_calibrated(keys):
                prompts += probes(cell, Probing.of(experiment, demands.probes, demands.own_probes), texts)
            yield _table(keys, prompts)
    yield _table(learning_keys(samples.name), _learning_prompts(demands, wording, samples))


def _learning_prompts(demands: Demands, wording: DatasetWording, samples: Rows[SampledDataset]) -> list[Prompt]:
    """Return a prompt for each text that is evaluated or learnt from, if a learner reads the model's replies."""
    if demands.reads not in ("scores", "states"):
        return []
    frame = samples.frame
    rows = frame[(frame["part"] != "demonstration") & (frame["perspective"] == AGGREGATE)]
    rows = rows.sort_values("part", key=lambda parts: parts != "query", kind="stable").drop_duplicates("text")
    requests = learning_cell(wording, samples).requests(rows["text"].tolist(), wants_states=demands.reads == "states")
    return [
        Prompt(request, TEST if row.part == "query" else TRAIN, row.text, example_id=row.example_id)
        for request, row in zip(requests, rows.itertuples(), strict=True)
    ]


def _table(keys: Keys, prompts: list[Prompt]) -> pa.Table:
    return prompt_table(
        prompts,
        [prompt.demonstration for prompt in prompts],
        pa.Table.from_pylist([keys], KEYS),
        skipped_together={name: keys[name] for name in SKIPPED_TOGETHER},
        sharded_by=(keys["dataset"], keys["group"], keys["seed"]),
    )
