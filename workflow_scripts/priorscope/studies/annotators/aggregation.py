"""One label set per text from many annotators'. Label sets are bit masks; `item` numbers the texts."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from priorscope.common.seeding import generator
from priorscope.data.annotations import AGGREGATE
from priorscope.data.record import DatasetRecord
from priorscope.stats.agreement import Masks, to_bits, to_masks

EM_ROUNDS = 100
EM_TOLERANCE = 1e-6
PSEUDO_COUNT = 0.1


def with_items(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.assign(item=frame.groupby(["split", "example_id"], sort=False).ngroup())


def by_people(frame: pd.DataFrame, record: DatasetRecord) -> pd.DataFrame:
    """A dataset's annotations with their `item`, less those of its `machines`, which are in no vote and no group."""
    return with_items(frame[~frame["annotator"].isin(record.machines)])


def items_of(annotations: pd.DataFrame) -> pd.DataFrame:
    """A row for each text, indexed by `item`."""
    return annotations.drop_duplicates("item").set_index("item").drop(columns=["annotator", "labels", "chain"])


def vote_shares(frame: pd.DataFrame, count: int) -> pd.DataFrame:
    """(items, labels): the share of all the text's annotators who chose each label."""
    votes = frame[frame["annotator"] != AGGREGATE]
    return pd.DataFrame(to_bits(votes["labels"], count)).groupby(votes["item"].to_numpy()).mean()


def aggregate(
    frame: pd.DataFrame, count: int, multilabel: bool, dataset: str, ordinal: bool = False
) -> tuple[pd.Series, int]:
    """The dataset's own aggregate where it has one, else the vote; and how many ties were drawn.

    The vote is each label that at least half chose or, for single labels, the plurality; for ordered ones, the median.
    """
    official = frame[frame["annotator"] == AGGREGATE].set_index("item")["labels"]
    shares = vote_shares(frame, count).drop(official.index, errors="ignore")
    chosen = shares.to_numpy() >= (0.5 if multilabel else shares.to_numpy().max(axis=1, keepdims=True))
    if ordinal:
        at_or_below, at_or_above = shares.cumsum(axis=1), 1 - shares.cumsum(axis=1) + shares
        chosen = ((np.minimum(at_or_below, at_or_above).round(9) >= 0.5) & (shares > 0)).to_numpy(copy=True)
    tied = [] if multilabel else np.flatnonzero(chosen.sum(axis=1) > 1).tolist()
    keys = frame.groupby("item")["key"].first()
    for row in tied:
        winner = generator(dataset, "tie", keys[shares.index[row]]).choice(np.flatnonzero(chosen[row]))
        chosen[row] = np.arange(count) == winner
    return pd.concat([official, pd.Series(to_masks(chosen), shares.index)]).sort_index(), len(tied)


def other_aggregate(kind: str, frame: pd.DataFrame, count: int, multilabel: bool) -> pd.Series:
    shares = vote_shares(frame, count)
    if kind != "dawid_skene":
        return pd.Series(to_masks(shares.to_numpy() > 0 if kind == "union" else shares.to_numpy() == 1), shares.index)
    votes = frame[frame["annotator"] != AGGREGATE]
    items, annotators = shares.index.get_indexer(votes["item"]), pd.factorize(votes["annotator"])[0]
    bits = to_bits(votes["labels"], count)
    if not multilabel:
        return pd.Series(1 << dawid_skene(items, annotators, bits.argmax(axis=1), count).argmax(axis=1), shares.index)
    present = [dawid_skene(items, annotators, answers.astype(int), 2)[:, 1] >= 0.5 for answers in bits.T]
    return pd.Series(to_masks(np.column_stack(present)), shares.index)


def dawid_skene(items: Masks, annotators: Masks, answers: Masks, classes: int) -> NDArray[np.float64]:
    """(items, classes): Dawid and Skene's (1979) posterior, by EM from the vote shares."""

    def totals(index: Masks, weights: NDArray[np.float64], size: int = 0) -> NDArray[np.float64]:
        return np.column_stack([np.bincount(index, column, size) for column in weights.T])

    posterior = totals(items, np.eye(classes)[answers])
    posterior /= posterior.sum(axis=1, keepdims=True)
    for _ in range(EM_ROUNDS):
        counts = (
            totals(annotators * classes + answers, posterior[items], (annotators.max() + 1) * classes) + PSEUDO_COUNT
        )
        confusion = counts.reshape(-1, classes, classes)  # (annotator, answer, true class)
        confusion /= confusion.sum(axis=1, keepdims=True)
        scores = totals(items, np.log(confusion)[annotators, answers]) + np.log(posterior.sum(axis=0) + PSEUDO_COUNT)
        previous, posterior = posterior, np.exp(scores - np.logaddexp.reduce(scores, axis=1, keepdims=True))
        if np.abs(posterior - previous).max() < EM_TOLERANCE:
            break
    return posterior
