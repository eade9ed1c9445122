"""Why a run scores as it does: its confusion matrix, the prior that it divides by, and the rows that it changed."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from priorscope.common.records import Keys
from priorscope.config.experiments import UNCALIBRATED
from priorscope.fewshot.evidence import TIE, Classes, Scores, normalised
from priorscope.studies.calibration.selection import SETTING

ROWS_KEPT = 5  # of those that a run fixed, and of those that it broke
SAME_PRIOR = 1e-6  # how far rows' log-priors may lie apart
COLUMNS = {
    "confusions": ["label", "prediction", "rows"],
    "priors": ["label", "prior"],
    "changes": [
        *("change", "rows", "example_id", "text", "label"),
        *("prediction_before", "prediction", "probabilities_before", "probabilities"),
    ],
}

Row = dict[str, object]


@dataclass(frozen=True)
class Run:
    keys: Keys
    example_ids: Sequence[str]
    truth: Classes
    predicted: Classes
    probabilities: Scores


@dataclass
class Breakdown:
    """Gathers the rows of the three files, a cell at a time."""

    texts: Mapping[str, Mapping[str, str]]  # by dataset and example id
    rows: dict[str, list[Row]] = field(default_factory=lambda: {name: [] for name in COLUMNS})
    first_seeds: dict[tuple[object, ...], object] = field(default_factory=dict)  # by dataset and setting

    def add_cell(self, runs: Sequence[Run], labels: Sequence[str]) -> None:
        """The runs have the same rows. Changes are from the uncalibrated one, or else the first."""
        before = next((run for run in runs if run.keys["method"] == UNCALIBRATED), runs[0])
        cell = before.keys
        first_seed = self.first_seeds.setdefault(tuple(cell[key] for key in ("dataset", *SETTING)), cell["seed"])
        for run in runs:
            self.rows["confusions"] += _confusions(run, labels)
            if run is before:
                continue
            prior = divided_prior(before.probabilities, run.probabilities)
            if cell["method"] == UNCALIBRATED and prior is not None:
                pairs = zip(labels, prior, strict=True)
                self.rows["priors"] += [{**run.keys, "label": label, "prior": value} for label, value in pairs]
            if cell["seed"] == first_seed:
                self.rows["changes"] += _changes(before, run, labels, self.texts[str(cell["dataset"])])

    def frames(self, keys: Sequence[str]) -> dict[str, pd.DataFrame]:
        return {
            name: pd.DataFrame(self.rows[name], columns=[*keys, *columns]).astype({"lambda": float})
            for name, columns in COLUMNS.items()
        }


def divided_prior(before: Scores, after: Scores) -> Scores | None:
    """(classes,): the one distribution that all rows' probabilities were divided by, or None if there is none.

    It is read from the predictions, so it is found for a user's own method too.
    """
    usable = (np.minimum(before, after) >= np.finfo(float).tiny).all(axis=1)
    usable &= np.ptp(before, axis=1) > 0  # an unanswered row has equal probabilities, and nothing was divided
    ratios = normalised(np.log(before[usable]) - np.log(after[usable]))
    if len(ratios) < 2 or np.ptp(ratios, axis=0).max() > SAME_PRIOR:
        return None
    prior: Scores = np.exp(ratios[0])
    return prior


def _confusions(run: Run, labels: Sequence[str]) -> Iterator[Row]:
    for (truth, predicted), count in Counter(zip(run.truth.tolist(), run.predicted.tolist(), strict=True)).items():
        yield {**run.keys, "label": labels[truth], "prediction": _name(predicted, labels), "rows": count}


def _changes(before: Run, after: Run, labels: Sequence[str], texts: Mapping[str, str]) -> Iterator[Row]:
    """Those whose true label's probability moved most."""
    was_right, is_right = before.predicted == before.truth, after.predicted == after.truth
    moved = np.abs(after.probabilities - before.probabilities)[np.arange(len(after.truth)), after.truth]
    for change, changed in (("fixed", is_right & ~was_right), ("broken", was_right & ~is_right)):
        rows = np.flatnonzero(changed)
        for row in rows[np.argsort(-moved[rows], kind="stable")[:ROWS_KEPT]]:
            yield {
                **after.keys,
                "change": change,
                "rows": len(rows),
                "example_id": after.example_ids[row],
                "text": texts[after.example_ids[row]],
                "label": labels[after.truth[row]],
                "prediction_before": _name(before.predicted[row], labels),
                "prediction": _name(after.predicted[row], labels),
                "probabilities_before": before.probabilities[row].tolist(),
                "probabilities": after.probabilities[row].tolist(),
            }


def _name(predicted: int, labels: Sequence[str]) -> str | None:
    return None if predicted == TIE else labels[predicted]
