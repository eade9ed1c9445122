"""The labelled rows: which are learnt from, and in which folds."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from priorscope.data import sampling
from priorscope.data.fields import COPY_OF, evaluated_in_training
from priorscope.data.reviewed import REVIEWED
from priorscope.fewshot.crossfit import NO_FOLD
from priorscope.fewshot.folds import Training, assign_folds
from priorscope.stats.near_copies import near_copies, share_with_a_near_copy

TRAINING = "training"  # the `part` of a sampled row that methods learn from; a reviewed row's is `REVIEWED`
MANY_NEAR_COPIES = 0.05  # as a share of the rows; ordinary data have under half of that
MOST_COMPARED = 2000

_near_copies = lru_cache(maxsize=1)(near_copies)  # each draw of demonstrations asks about the same rows


def training_rows(frame: pd.DataFrame, most: int, folds: int, purpose: str) -> pd.DataFrame:
    """A random `most` of the training rows and all reviewed ones, with their `part` and `fold`.

    Each `label` is spread evenly over the folds. Equal texts share a fold, or else the rows of a `cluster` do.
    """
    sample = sampling.draw(sampling.pools(frame)[0], most, "random", purpose, TRAINING).sort_index()
    reviewed = frame[(frame["split"] == REVIEWED) & ~evaluated_in_training(frame)]
    rows = pd.concat([sample.assign(part=TRAINING), reviewed.assign(part=REVIEWED)])
    # Reviewed rows are assigned last, so that adding some moves no other row to another fold.
    strata = rows.groupby([rows["part"] == REVIEWED, "label"]).ngroup()
    return rows.assign(fold=assign_folds(units(rows), strata, folds))


def rows_to_learn(frame: pd.DataFrame) -> pd.DataFrame:
    return frame[frame["part"].isin([TRAINING, REVIEWED])]


def make_training(frame: pd.DataFrame) -> Training:
    """Make the `Training` of a frame's rows that `training_rows` gave, with one label each."""
    rows = rows_to_learn(frame)
    answers = [(int(label),) for label in rows["label"]]
    return Training(rows["text"].tolist(), answers, rows["fold"].to_numpy(), (rows["part"] == TRAINING).to_numpy())


def labelled_texts(rows: pd.DataFrame, training: pd.DataFrame, evaluated: pd.Series) -> pd.DataFrame:
    """A dataset's rows with the `fold` in which they are learnt from, and whether they are `evaluated`.

    The evaluated rows are those that stand for the rows to label.
    """
    learnt = training[["example_id", "text", "fold"]].drop_duplicates(["example_id", "text"])
    folds = rows[["example_id", "text"]].merge(learnt, how="left")["fold"].fillna(NO_FOLD).to_numpy(np.int64)
    return rows.assign(fold=folds, evaluated=evaluated & (rows["split"] != REVIEWED)).reset_index(drop=True)


def units(rows: pd.DataFrame) -> NDArray[np.uint64]:
    """Return a number for each row, which is equal for rows that are not independent of each other."""
    return np.asarray(rows["cluster" if "cluster" in rows else "key"], dtype=np.uint64)


def near_copy_notes(rows: pd.DataFrame, new_texts: Sequence[str] = ()) -> Iterator[str]:
    """Warn if cross-validated rows have near copies among the others, which makes their figures too high.

    A template does no harm if the texts to label follow it too.
    """
    distinct = rows.drop_duplicates("key").iloc[:MOST_COMPARED]
    texts = tuple(distinct["text"])
    found = _near_copies(texts)
    scattered = len(set(zip(found.groups, units(distinct), strict=True))) - len(set(found.groups))
    flatters = "so the expected quality may be too high and the intervals too narrow"
    if scattered > MANY_NEAR_COPIES * len(texts):
        remedy = "They are in different clusters" if COPY_OF in rows else "Set `near_copies: group`"
        yield f"{scattered:,} labelled texts are near copies of others, {flatters}. {remedy}."
    if found.chained and 2 * len(set(units(distinct))) > len(texts):
        others = sorted(set(new_texts) - set(texts))[:MOST_COMPARED]
        if not others or share_with_a_near_copy(others, texts) < found.chained / len(texts) / 2:
            yield (
                f"{found.chained:,} labelled texts are near copies from a template, {flatters} for other texts. "
                "If a column says which belong together, name it under `cluster`."
            )
