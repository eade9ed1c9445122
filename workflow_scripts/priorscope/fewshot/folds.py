"""Labelled rows, split into folds for cross-validation."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from priorscope.common.seeding import ranking
from priorscope.data.fields import text_keys
from priorscope.fewshot.demonstrations import Answer, Demonstration


@dataclass(frozen=True)
class Training:
    """The rows that a method learns from."""

    texts: Sequence[str]
    answers: Sequence[Answer]
    folds: NDArray[np.int64]
    sampled: NDArray[np.bool_]  # False for rows that were picked for review: they train, but measure nothing

    def without(self, demonstrations: Sequence[Demonstration]) -> "Training":
        """Drop the demonstrations' texts, whose labels are in the prompt."""
        rows = np.flatnonzero(~are_demonstrations(self.texts, demonstrations)).tolist()
        texts, answers = [self.texts[row] for row in rows], [self.answers[row] for row in rows]
        return Training(texts, answers, self.folds[rows], self.sampled[rows])


def are_demonstrations(texts: Sequence[str], demonstrations: Sequence[Demonstration]) -> NDArray[np.bool_]:
    """Whether each text is a demonstration's, ignoring case and spacing."""
    return np.isin(text_keys(texts), text_keys(demonstration.text for demonstration in demonstrations))


def assign_folds(keys: NDArray[np.uint64], strata: ArrayLike, count: int) -> NDArray[np.int64]:
    """Each row's fold. Rows with equal keys share one, and each stratum, such as a class, is spread evenly."""
    distinct, first_rows, key_of_row = np.unique(keys, return_index=True, return_inverse=True)
    order = ranking(distinct, "folds")
    order = order[np.argsort(np.asarray(strata)[first_rows][order], kind="stable")]
    folds = np.empty(len(distinct), dtype=np.int64)
    folds[order] = np.arange(len(distinct)) % count
    return folds[key_of_row]
