"""The labelled rows as the classifier sees them when it has not learnt from them, and their use in a file's figures."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from priorscope.common.errors import PriorscopeError
from priorscope.data.reviewed import REVIEWED
from priorscope.data.sample_design import BY_PREFIX, PROBABILITY, read_probabilities
from priorscope.fewshot.evidence import Scores, decide
from priorscope.labelling.output import PROBABILITY_NAMES
from priorscope.labelling.predict.labeller import Labeller
from priorscope.labelling.predict.new_texts import UNMATCHED, NewTexts, Places
from priorscope.stats.agreement import Bits, Values
from priorscope.stats.conformal import label_thresholds, least_plausible
from priorscope.stats.design import Sample
from priorscope.stats.scores import Counts
from priorscope.stats.selection import row_weights

EVENNESS = (0, 0.25, 0.5, 0.75, 1)  # from the likeliest label to the likeliest were all classes equally common


@dataclass(frozen=True)
class HeldOut:
    """Labelled rows with their held-out probabilities."""

    rows: pd.DataFrame
    truth: Bits
    probabilities: Scores
    weights: Values  # 0 for a row that tests nothing, such as a demonstration or a review
    factors: Values | None = None  # under shift, a label is the largest of the probabilities times these

    @staticmethod
    def rows_needed(labeller: Labeller, new: NewTexts, places: Places) -> pd.DataFrame:
        """Return the labelled rows that are `in_sample` or whose text the file has, with each one's `place` in it."""
        rows, found = labeller.labelled.assign(place=UNMATCHED), np.flatnonzero(places != UNMATCHED)
        rows["place"] = pd.Series(found, places[found]).groupby(level=0).first().reindex(rows.index, fill_value=-1)
        rows["in_sample"] = (rows["evaluated"] | (rows["place"] != UNMATCHED)) & (rows["split"] != REVIEWED)
        rows = _with_chances(rows[rows["in_sample"] | rows["key"].isin(new.index["key"])])
        return rows.assign(in_prompt=labeller.is_in_prompt(rows))

    @classmethod
    def of(cls, labeller: Labeller, rows: pd.DataFrame, predicted: Scores) -> "HeldOut":
        """Complete the probabilities, which lack the demonstrations.

        A demonstration gets the mean of its class. They are drawn by class, so the other rows alone would understate a
        rare class's share.
        """
        truth, in_prompt = labeller.truth[rows.index], rows["in_prompt"].to_numpy()
        probabilities, usable = np.empty(truth.shape), rows["in_sample"].to_numpy() & ~in_prompt
        probabilities[~in_prompt] = predicted
        for row in np.flatnonzero(in_prompt):
            same_class = usable & (truth == truth[row]).all(axis=1)
            probabilities[row] = probabilities[same_class if same_class.any() else usable].mean(axis=0)
        weights = np.zeros(len(rows))
        weights[usable] = row_weights(rows[usable])
        return cls(rows, truth, probabilities, weights)

    def thresholds(self, coverage: float, multilabel: bool) -> Values | float:
        """Return the probability from which a label is plausible."""
        tested = self.weights > 0
        truth, values, weights = self.truth[tested], self.probabilities[tested], self.weights[tested]
        if multilabel:
            return label_thresholds(truth, values, coverage, weights)
        return least_plausible(values[truth], coverage, weights)

    def find(self, places: Places, keys: NDArray[np.uint64]) -> NDArray[np.int64]:
        """Return the place among `rows` of each new row that is a labelled one or has its text, and else -1."""
        first = np.flatnonzero(~self.rows["key"].duplicated())
        by_text = np.append(first, -1)[pd.Index(self.rows["key"].iloc[first]).get_indexer(keys)]
        return np.asarray(np.where(places != UNMATCHED, self.rows.index.get_indexer(places), by_text))

    @cached_property
    def is_undisputed(self) -> NDArray[np.bool_]:
        """Whether all labelled copies of each row's text have its label. Further copies then get that label too."""
        return np.asarray(self.rows.groupby("key")["label"].transform("nunique") == 1)

    def sample(self, by: Sequence[str]) -> Sample:
        """Return the rows that correct the shares, in the order of the file."""
        kept = np.flatnonzero(self.rows["in_sample"])
        kept = kept[np.argsort(self.rows["place"].to_numpy()[kept], kind="stable")]
        rows = self.rows.iloc[kept]
        groups = {column: rows[BY_PREFIX + column] for column in by if BY_PREFIX + column in rows}
        design = rows.get("cluster"), rows.get(PROBABILITY)
        return Sample(self.truth[kept], self.probabilities[kept], rows["place"].to_numpy(), groups, *design)

    def weighed_to(self, shares: Values) -> "HeldOut":
        """Weigh each class's rows so that it has this share."""
        weights = self.weights * (self.truth @ (shares / (self.weights @ self.truth).clip(min=1e-12)))
        return replace(self, weights=weights * self.weights.sum() / weights.sum())

    def deciding_for(self, shares: Values, likeliest: bool) -> "HeldOut":
        """Choose labels as befits a file with these shares: the likeliest there, or those with the best macro-F1."""
        learnt = (self.truth[self.weights > 0].sum(axis=0) + 0.5) / np.sum(self.weights > 0)  # as in the calibration
        weights, truth = self.weighed_to(shares).weights, self.truth.argmax(axis=1)
        candidates = [shares ** (1 - evenness) / learnt * (shares > 0) for evenness in ([0] if likeliest else EVENNESS)]
        scores = [
            Counts.of(truth, decide(self.probabilities * each), weights=weights).macro_f1() for each in candidates
        ]
        return replace(self, factors=candidates[int(np.argmax(scores))])

    def labels(self) -> NDArray[np.int64]:
        return decide(self.probabilities * (1 if self.factors is None else self.factors))


def _with_chances(rows: pd.DataFrame) -> pd.DataFrame:
    """Take the sampling probabilities from a column with a usual name, if the dataset names none."""
    for name in [] if PROBABILITY in rows else PROBABILITY_NAMES:
        chances = read_probabilities(rows.get(BY_PREFIX + name, pd.Series(index=rows.index, dtype=float)))
        if chances[rows["in_sample"]].nunique() > 1:
            if wrong := (~chances[rows["in_sample"]].between(0, 1, inclusive="right")).sum():
                raise PriorscopeError(f"{name} must be above 0 and at most 1, and is not in {wrong:,} labelled rows.")
            return rows.assign(**{PROBABILITY: chances.where(rows["in_sample"], 1)})
    return rows
