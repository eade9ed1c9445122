"""The learners' runs. Each text is scored once, with no demonstrations, whoever labelled it."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa

from priorscope.common.records import Keys
from priorscope.config.datasets import DatasetWording
from priorscope.fewshot.methods import AnyMethod
from priorscope.fewshot.models import Scorer
from priorscope.fewshot.predictor import Options
from priorscope.fewshot.training import TRAINING
from priorscope.studies.annotators.annotator_model import AnnotatorPredictor, LabelledTexts
from priorscope.studies.annotators.cells import learning_cell, learning_keys, predictions_table
from priorscope.studies.annotators.everyone import EVERYONE
from priorscope.studies.records import SampledDataset
from priorscope.studies.study import Rows


def make_predictor(
    wording: DatasetWording, samples: Rows[SampledDataset], model: Scorer, learner: AnyMethod
) -> AnnotatorPredictor:
    frame, record = samples.frame, samples.record
    rows = frame[(frame["group"] == EVERYONE) & (frame["part"] != "query")]
    rows = rows.assign(row=rows.groupby(["part", "example_id"]).ngroup())
    texts, members = rows.drop_duplicates("row").sort_values("row"), set(record.groups[EVERYONE].members)
    labelled = LabelledTexts(
        texts=texts["text"].tolist(),
        folds=texts["fold"].to_numpy(dtype=np.int64),
        sampled=(texts["part"] == TRAINING).to_numpy(),
        annotations=rows[["row", "perspective", "labels"]],
        aggregates=[name for name in rows["perspective"].unique() if name not in members],
        scale=record.scale,
        label_count=len(record.labels),
    )
    return AnnotatorPredictor(learning_cell(wording, samples), model, learner, Options(), labelled=labelled)


def learnt_runs(predictor: AnnotatorPredictor, samples: Rows[SampledDataset], method: str) -> pa.Table:
    rows = predicted_rows(samples)
    prediction = predictor.held_out_for(rows["text"], rows["perspective"])
    columns = rows[["group", "perspective", "stage", "example_id", "text", "labels"]].to_dict("list")
    given = {**learning_keys(samples.name), "method": method, "generated": None, **columns}
    answers = predictor.cell.answers.choose(prediction.preferences)
    return predictions_table(given, answers, prediction.probabilities, samples.record.label_names)


def run_keys(samples: Rows[SampledDataset], method: str) -> Iterator[Keys]:
    queries = samples.frame[samples.frame["part"] == "query"]
    for group, perspective in queries[["group", "perspective"]].drop_duplicates().itertuples(index=False):
        yield learning_keys(samples.name) | {"group": group, "perspective": perspective, "method": method}


def predicted_rows(samples: Rows[SampledDataset]) -> pd.DataFrame:
    """Every group's evaluation rows, so that prompts and learners meet on the same texts; then the training rows."""
    frame = samples.frame
    rows = [frame[frame["part"] == "query"].assign(stage="posterior")]
    if not samples.record.cross_validated:
        rows.append(frame[frame["part"] == TRAINING].assign(stage=TRAINING))
    return pd.concat(rows, ignore_index=True)
