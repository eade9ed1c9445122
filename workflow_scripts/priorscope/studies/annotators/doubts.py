"""The rows of `doubtful.csv` for a dataset with annotators or label sets: one for each text and label."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from priorscope.data.annotations import AGGREGATE, NONE, names_in
from priorscope.data.record import DatasetRecord
from priorscope.stats.agreement import to_bits, to_masks
from priorscope.stats.doubts import ranked_by_doubt
from priorscope.studies.annotators import metrics
from priorscope.studies.annotators.candidates import TEXT, human_annotations
from priorscope.studies.annotators.everyone import EVERYONE
from priorscope.studies.study import Rows


def doubtful_labels(dataset: Rows[DatasetRecord], predictions: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """A label that only one annotator saw is listed only if a learner has a probability for it."""
    annotations, labels = human_annotations(dataset), dataset.record.label_names
    if annotations.empty:  # label sets with no annotator column
        annotations = dataset.frame[dataset.frame["annotator"] == AGGREGATE].drop_duplicates(TEXT, keep="last")
        annotations = annotations.assign(item=np.arange(len(annotations)))
    items = annotations.drop_duplicates("item")[TEXT].reset_index(drop=True)
    items["annotators"] = np.bincount(annotations["item"])
    learnt = _best_learnt(predictions, labels, annotations["annotator"].unique())
    probabilities = items.merge(learnt, how="left", on=TEXT)[list(range(len(labels)))].to_numpy(dtype=float)
    likeliest = probabilities > 0.5 if dataset.record.multilabel else probabilities == probabilities.max(1)[:, None]
    written = [", ".join(names_in(mask, labels)) or NONE for mask in to_masks(likeliest)]
    items["likeliest"] = pd.Series(written, dtype="str").mask(np.isnan(probabilities[:, 0]))
    parts = []
    for position, given in enumerate(to_bits(annotations["labels"], len(labels)).T):
        choosers = annotations[given].groupby("item")["annotator"]
        rows = items.assign(label=labels[position], probability=probabilities[:, position])
        rows = rows.assign(votes=choosers.size().reindex(items.index, fill_value=0), given_by=choosers.agg(", ".join))
        may_be_missing = likeliest[:, position] & dataset.record.multilabel
        has_evidence = (rows["annotators"] > 1) | rows["probability"].notna()
        parts.append(rows[((rows["votes"] > 0) | may_be_missing) & has_evidence])
    source = {key: learnt[key].iloc[0] for key in ("model", "method") if len(learnt)}
    return ranked_by_doubt(pd.concat(parts).sort_index(kind="stable")).assign(dataset=dataset.name, **source)


def _best_learnt(predictions: Mapping[str, pd.DataFrame], labels: list[str], annotators: np.ndarray) -> pd.DataFrame:
    """For each text, its annotators' mean probability of each label, in columns 0, 1, ...

    They are those of the model and learner with the best Brier score. None was fitted on the text that it predicts.
    """
    best, lowest = pd.DataFrame(columns=[*TEXT, *range(len(labels))]), np.inf
    for model, rows in predictions.items():
        learnt = rows[(rows["group"] == EVERYONE) & rows["perspective"].isin(annotators)]
        for method, run in learnt.groupby("method", sort=False):
            probabilities = np.stack(run["probabilities"])
            error = np.mean((probabilities - metrics.membership(run["labels"].tolist(), labels)) ** 2)
            if error < lowest:
                by_text = pd.DataFrame(probabilities, pd.MultiIndex.from_frame(run[TEXT])).groupby(TEXT).mean()
                best, lowest = by_text.reset_index().assign(model=model, method=method), error
    return best
