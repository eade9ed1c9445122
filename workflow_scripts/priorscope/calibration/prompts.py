"""Every request of one dataset: the test prompts and the probes of each cell."""

from collections.abc import Collection, Iterator
from itertools import product
from typing import Any

import pandas as pd
import pyarrow as pa

from priorscope.calibration.probes import Context, probes
from priorscope.config.experiments import Calibration
from priorscope.prompts.label_spaces import label_space
from priorscope.prompts.prompt import TEST, Prompt
from priorscope.prompts.table import prompt_table
from priorscope.prompts.template import Demonstration, Template
from priorscope.tables import About

CELL = pa.schema(
    [
        ("dataset", pa.string()),
        ("label_space", pa.string()),
        ("shots", pa.int64()),
        ("seed", pa.int64()),
        ("template", pa.string()),
        ("demonstration_set", pa.string()),
    ]
)
KEYS = pa.schema([*CELL, ("word_counts", pa.list_(pa.int32()))])  # how many continuations each class has


def build(
    experiment: Calibration,
    name: str,
    samples: pd.DataFrame,
    about: About,
    wording: dict[str, Any],
    kinds: Collection[str],
) -> Iterator[pa.Table]:
    words = list(about["labels"].values())
    for cell in about["cells"]:
        own = samples[samples["seed"] == cell["seed"]]
        queries = own[own["part"] == "query"]
        shown = own[(own["shots"] == cell["shots"]) & (own["demonstration_set"] == cell["demonstration_set"])]
        for space_name, template in product(experiment.label_spaces, experiment.templates):
            space = label_space(space_name, words, name, cell["seed"])
            context = Context(
                Template.named(template, wording).listing(space.listed),
                [Demonstration(row.text, space.words[row.label][0]) for row in shown.itertuples()],
                shown["label"].tolist(),
                space.continuations,
                queries["text"].tolist(),
                experiment,
                (name, cell["seed"]),
            )
            prefix = context.prefix()
            tests = [
                Prompt(context.request(prefix, row.text), TEST, row.text, 0, row.label, row.example_id)
                for row in queries.itertuples()
            ]
            keys = {"dataset": name, "label_space": space_name, "template": template, **cell}
            yield prompt_table(
                [*tests, *probes(context, kinds)],
                {**keys, "word_counts": space.word_counts},
                cell=keys,
                shard_by=("dataset", "label_space", "seed"),
            )
