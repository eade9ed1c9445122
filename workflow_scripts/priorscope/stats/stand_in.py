"""Can a model stand in for an annotator? The alternative annotator test of Calderon, Reichart and Dror (2025).

Each annotator is left out in turn, and competes with the candidate at agreeing with the others. Where one label
dominates, always giving that label passes too, so the best constant's result is kept beside the candidate's.

Texts count if the candidate and two people labelled them. Agreement is the share who gave the same label or, on a
scale, the root mean squared distance in steps. If the outcome is the same on every text, p is 0 or 1.
"""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from priorscope.common.errors import PriorscopeError, quoted

FEWEST_ITEMS = 30  # of an annotator who is tested
FALSE_DISCOVERY_RATE = 0.05
PASSING_RATE = 0.5
MOST_CONSTANTS = 100  # only so many of the commonest labels are tried as the constant
SCORINGS = ("accuracy", "rmse")
TIE_TOLERANCE = 1e-9


class TooFewItemsError(PriorscopeError):
    """No annotator shares enough items with the candidate and with another annotator."""


@dataclass(frozen=True, eq=False)
class StandIn:
    winning_rate: float  # the share of tested annotators whom the candidate can replace
    advantage: float  # how often it agrees with the others at least as well as the one left out; a mean over those
    passes: bool  # the published verdict: a winning rate of at least a half
    constant: Hashable  # the label that has the highest advantage when it is given to every item
    constant_advantage: float
    constant_passes: bool
    p_constant: float  # one-sided, over items: could the candidate's lead over the constant be luck?
    items: int
    annotators: pd.DataFrame  # a row for each tested annotator: items, advantage, p, wins
    skipped: tuple[Hashable, ...]  # annotators with too few items, who serve only as references for the others

    @property
    def beats_constant(self) -> bool:
        return self.advantage > self.constant_advantage + TIE_TOLERANCE


def stand_in(
    humans: Mapping[Any, Mapping[Any, Any]],
    candidate: Mapping[Any, Any],
    *,
    epsilon: float,
    scoring: str = "accuracy",
) -> StandIn:
    """Test whether `candidate`, `{item: label}`, can replace one of `humans`, `{annotator: {item: label}}`.

    `epsilon` is by how much the candidate may fall short, because it is cheaper; the test's authors suggest 0.1 for
    crowd workers and 0.2 for experts. `scoring` is "accuracy" or, for labels that are numbers, "rmse". A label may be
    a set. None or NaN is no label. Trust a candidate only if the result both `passes` and `beats_constant`.
    """
    if scoring not in SCORINGS:
        raise PriorscopeError(f"`scoring` must be 'accuracy' or 'rmse', not {quoted(scoring)}.")
    if not isinstance(epsilon, Real) or not 0 <= float(epsilon) <= 1:
        raise PriorscopeError(f"`epsilon` must be a number from 0 to 1, not {quoted(epsilon)}.")
    if not hasattr(humans, "items"):
        raise PriorscopeError("`humans` must map each annotator to their labels: {annotator: {item: label}}.")
    rows = [
        (annotator, item, label)
        for annotator, labels in humans.items()
        for item, label in _labels(labels, f"`humans[{quoted(annotator)}]`", scoring).items()
    ]
    annotations = pd.DataFrame(rows, columns=["annotator", "item", "label"], dtype=object)
    return compete(annotations, _labels(candidate, "`candidate`", scoring), epsilon, scoring)


def compete(annotations: pd.DataFrame, candidate: Mapping[Any, Any], epsilon: float, scoring: str) -> StandIn:
    """Run the test on a frame of annotator, item and label. A candidate's NaN is an answer that matches none."""
    shared = annotations[annotations["item"].isin(list(candidate))]
    contest = Contest(shared[shared["item"].duplicated(keep=False)], scoring)
    if not contest.tested.any():
        raise TooFewItemsError(
            f"The test needs an annotator with {FEWEST_ITEMS} items that the candidate and another annotator "
            f"labelled too. The most that anyone has is {contest.counts.max(initial=0)}."
        )
    outcomes = contest.outcomes([candidate[item] for item in contest.item_names])
    annotators = contest.by_annotator(outcomes, epsilon)
    rivals = {label: contest.outcomes([label] * len(contest.item_names)) for label in contest.commonest_labels()}
    constant = max(rivals, key=lambda label: contest.advantages(rivals[label]).sum())
    winning_rate = float(annotators["wins"].mean())
    return StandIn(
        winning_rate=winning_rate,
        advantage=float(annotators["advantage"].mean()),
        passes=winning_rate >= PASSING_RATE,
        constant=constant,
        constant_advantage=float(contest.advantages(rivals[constant]).sum()),
        constant_passes=bool(contest.by_annotator(rivals[constant], epsilon)["wins"].mean() >= PASSING_RATE),
        p_constant=_p_mean_below(contest.advantages(rivals[constant]) - contest.advantages(outcomes), 0),
        items=len(contest.item_names),
        annotators=annotators,
        skipped=tuple(name for name in annotations["annotator"].unique() if name not in annotators.index),
    )


class Contest:
    """Annotations of items that two or more annotators labelled. Each is compared with the others of its item."""

    def __init__(self, annotations: pd.DataFrame, scoring: str) -> None:
        self.scoring = scoring
        self.annotators, self.annotator_names = pd.factorize(annotations["annotator"])
        self.items, self.item_names = pd.factorize(annotations["item"])
        self.labels, label_names = pd.factorize(annotations["label"])
        self.label_names = list(label_names)
        self.counts = np.bincount(self.annotators)
        self.tested = self.counts >= FEWEST_ITEMS

    def commonest_labels(self) -> list[Hashable]:
        order = np.argsort(-np.bincount(self.labels), kind="stable")
        return [self.label_names[code] for code in order[:MOST_CONSTANTS]]

    def outcomes(self, answers: list[Any]) -> NDArray[np.int64]:
        """For each annotation: 1 if it agrees better with the others than its item's answer does, -1 if worse, or 0."""
        lead = self._lead_in_matches(answers) if self.scoring == "accuracy" else self._lead_in_squared_error(answers)
        return np.where(np.abs(lead) < TIE_TOLERANCE, 0, np.sign(lead)).astype(np.int64)

    def advantages(self, outcomes: NDArray[np.int64]) -> NDArray[np.float64]:
        """Each item's part of the advantage, in which every tested annotator has the same weight."""
        weights = self.tested / self.counts / self.tested.sum()
        return np.bincount(self.items, (outcomes <= 0) * weights[self.annotators]).astype(float)

    def by_annotator(self, outcomes: NDArray[np.int64], epsilon: float) -> pd.DataFrame:
        from scipy.stats import false_discovery_control  # slow to import, and figures read this module's constants

        tested = [outcomes[self.annotators == annotator] for annotator in np.flatnonzero(self.tested)]
        p = np.array([_p_mean_below(values, epsilon) for values in tested])
        columns = {
            "items": self.counts[self.tested],
            "advantage": [np.mean(values <= 0) for values in tested],
            "p": p,
            "wins": false_discovery_control(p, method="by") <= FALSE_DISCOVERY_RATE,
        }
        return pd.DataFrame(columns, self.annotator_names[self.tested].rename("annotator"))

    def _lead_in_matches(self, answers: list[Any]) -> NDArray[np.float64]:
        code_of = {label: code for code, label in enumerate(self.label_names)}
        matches = np.array([code_of.get(answer, -1) for answer in answers])[self.items] == self.labels
        pairs = pd.factorize(self.items * len(self.label_names) + self.labels)[0]
        like_annotator = np.bincount(pairs)[pairs] - 1
        like_candidate = np.bincount(self.items, matches)[self.items] - matches
        return np.asarray(like_annotator - like_candidate, dtype=float)

    def _lead_in_squared_error(self, answers: list[Any]) -> NDArray[np.float64]:
        """Return how much nearer each annotation is to the others' mean than the answer is, which orders their RMSE."""
        values = np.array(self.label_names, dtype=float)[self.labels]
        others = (np.bincount(self.items, values)[self.items] - values) / (np.bincount(self.items)[self.items] - 1)
        lead = np.abs(np.array(answers, dtype=float)[self.items] - others) - np.abs(values - others)
        return np.asarray(np.nan_to_num(lead, nan=1), dtype=float)


def _p_mean_below(values: NDArray[Any], level: float) -> float:
    """A one-sided t-test. Values that do not vary leave no doubt either way."""
    from scipy.special import stdtr

    if np.ptp(values) == 0:
        return float(values[0] >= level)
    return float(stdtr(len(values) - 1, (values.mean() - level) / values.std(ddof=1) * math.sqrt(len(values))))


def _labels(given: Mapping[Any, Any], name: str, scoring: str) -> dict[Hashable, Hashable]:
    if not hasattr(given, "items"):
        raise PriorscopeError(f"{name} must map each item to its label.")
    labels = {}
    for item, label in given.items():
        if pd.api.types.is_scalar(label) and pd.isna(label):
            continue
        if scoring == "rmse" and not (isinstance(label, Real) and math.isfinite(label)):
            raise PriorscopeError(f"'rmse' needs numbers, but {name} has {quoted(label)} for item {quoted(item)}.")
        members = label if isinstance(label, set | frozenset | list | tuple) else [label]
        if not all(pd.api.types.is_scalar(member) for member in members):
            raise PriorscopeError(f"{name} has {quoted(label)} for item {quoted(item)}, which is no label or set.")
        labels[item] = frozenset(members) if members is label else label
    return labels
