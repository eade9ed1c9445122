"""Who might replace the annotators (the models on the aggregate labels, and the `machines`), and whether they can."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from priorscope.common.records import Keys
from priorscope.data.annotations import AGGREGATE, NONE, names_in
from priorscope.data.record import DatasetRecord
from priorscope.fewshot.training import TRAINING
from priorscope.stats.agreement import to_masks
from priorscope.stats.stand_in import TooFewItemsError, compete
from priorscope.studies.annotators import metrics
from priorscope.studies.annotators.everyone import EVERYONE
from priorscope.studies.study import Rows

TEXT = ["example_id", "text"]  # two files may use one id for different texts
SETTING = ["model", "dataset", "prompting", "decoding", "shots", "stage", "method"]
RUN = [*SETTING, "group", "seed"]
MACHINE = "machine"  # the method of an annotator that is a model
UNPARSED = -1
STAND_IN_TYPES = {
    **dict.fromkeys([key for key in RUN if key != "stage"], "str"),
    **{"shots": "Int64", "seed": "Int64", "scoring": "str", "epsilon": "float64"},
    **dict.fromkeys(["items", "annotators", "skipped"], "Int64"),
    **{"winning_rate": "float64", "advantage": "float64", "passes": "boolean", "constant": "str"},
    **{"constant_advantage": "float64", "constant_passes": "boolean", "beats_constant": "boolean"},
    **{"p_constant": "float64", "undefined": "str"},
}


class Candidate(NamedTuple):
    keys: Keys
    answers: pd.DataFrame  # `TEXT` and the `answer`: a bit mask, or `UNPARSED`


def human_annotations(dataset: Rows[DatasetRecord]) -> pd.DataFrame:
    """A row for each text and person."""
    frame = dataset.frame[~dataset.frame["annotator"].isin([AGGREGATE, *dataset.record.machines])]
    frame = frame[frame["split"] != "chains"].drop_duplicates([*TEXT, "annotator"], keep="last")
    return frame.assign(item=frame.groupby(TEXT, sort=False).ngroup())


def candidates(dataset: Rows[DatasetRecord], predictions: Mapping[str, pd.DataFrame]) -> Iterator[Candidate]:
    """`predictions` are each model's. A machine is evaluated on every text that it labelled, whatever its split."""
    for name in dataset.record.machines:
        rows = dataset.frame[dataset.frame["annotator"] == name].drop_duplicates(TEXT, keep="last")
        keys: Keys = {"model": name, "dataset": dataset.name, "stage": "posterior", "method": MACHINE}
        yield Candidate(keys, rows[TEXT].assign(answer=rows["labels"]))
    for model, rows in predictions.items():
        rows = rows[(rows["perspective"] == AGGREGATE) & (rows["replaced"] == 0) & (rows["stage"] != TRAINING)]
        rows = rows[(rows["shots"] > 0) | (rows["group"] == EVERYONE)]  # a group's learnt runs repeat some of those
        for values, run in rows.assign(model=model).groupby(RUN, sort=False):
            masks = to_masks(metrics.membership(run["predicted"].tolist(), dataset.record.label_names))
            answers = run[TEXT].assign(answer=pd.Series(masks, run.index).where(run["parsed"], UNPARSED))
            yield Candidate(dict(zip(RUN, values, strict=True)), answers)


def stand_in_rows(
    annotations: pd.DataFrame, candidates: Iterable[Candidate], record: DatasetRecord, epsilon: float
) -> Iterator[Keys]:
    """Ordered labels are compared by their distance in steps, and a label set counts only if it is the same set."""
    scoring = "rmse" if record.ordinal else "accuracy"

    def as_labels(masks: pd.Series) -> pd.Series:
        return np.log2(masks.where(masks > 0)) if record.ordinal else masks.where(masks >= 0)

    humans = annotations[["annotator", "item"]].assign(label=as_labels(annotations["labels"]))
    items = annotations.drop_duplicates("item")[[*TEXT, "item"]]
    for keys, answers in candidates:
        if keys["stage"] == "prior":
            continue
        row: Keys = keys | {"scoring": scoring, "epsilon": epsilon}
        answers = answers.merge(items)
        try:
            result = compete(humans, as_labels(answers.set_index("item")["answer"]).to_dict(), epsilon, scoring)
        except TooFewItemsError as error:
            yield row | {"undefined": str(error)}
            continue
        constant = int(annotations["labels"][humans["label"] == result.constant].iloc[0])
        yield row | {
            "items": result.items,
            "annotators": len(result.annotators),
            "skipped": len(result.skipped),
            "winning_rate": result.winning_rate,
            "advantage": result.advantage,
            "passes": result.passes,
            "constant": ", ".join(names_in(constant, record.label_names)) or NONE,
            "constant_advantage": result.constant_advantage,
            "constant_passes": result.constant_passes,
            "beats_constant": result.beats_constant,
            "p_constant": result.p_constant,
        }
