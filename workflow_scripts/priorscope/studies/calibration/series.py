"""Runs whose demonstrations differ only in their wrong labels, or only in their order."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from priorscope.common.records import Keys
from priorscope.config.experiments import RANDOM_LABELS, DemonstrationSet, Varied, series_of
from priorscope.fewshot.demonstrations import wrong_count
from priorscope.stats.scores import HEADLINE_METRICS, Counts
from priorscope.studies.calibration.breakdown import Run
from priorscope.studies.calibration.selection import SETTING

Sets = Mapping[str, DemonstrationSet]
Shown = tuple[tuple[str, int], ...]  # the texts and labels that a cell shows with every query

DRAWN = ["dataset", "seed", "shots", "demonstration_set"]  # what decides those
DRAW = [*SETTING, "dataset", "method", "seed"]  # with a series as the set: the runs that share their texts and rows


def order_changes(runs: Sequence[Run], sets: Sets, shown: Mapping[tuple[object, ...], Shown]) -> Iterator[Keys]:
    """For each run in a series of orders, two shares of its rows. An order that repeats another's prompt has none.

    `order_changes`: those whose answer is not the same under all of the orders, which grows with their number.
    `order_disagreement`: those on which another order answers otherwise, as a mean over the others, which does not.
    """
    for names in series_of(sets, "order").values():
        alike: dict[tuple[object, ...], dict[object, Run]] = {}
        for run in runs:
            if (name := run.keys["demonstration_set"]) in names and run.keys["shots"]:
                prompt = shown[tuple(run.keys[key] for key in DRAWN)] or name  # retrieved ones differ by query
                alike.setdefault(tuple((run.keys | {"demonstration_set": None}).values()), {}).setdefault(prompt, run)
        for orders in (orders.values() for orders in alike.values() if len(orders) > 1):
            answers = np.array([run.predicted for run in orders])  # (orders, rows)
            for run in orders:
                differs = answers != run.predicted
                yield run.keys | {
                    "order_changes": differs.any(axis=0).mean(),
                    "order_disagreement": differs.mean(axis=1).sum() / (len(orders) - 1),
                }


def with_chance(runs: pd.DataFrame, confusions: pd.DataFrame, metric: str) -> pd.DataFrame:
    """Add `chance`, the score of a run's predictions were they assigned to the rows at random, and its `lead`."""
    true, predicted = (
        confusions.groupby([*DRAW, confusions[key].rename("class")])["rows"].sum().unstack(fill_value=0)
        for key in ("label", "prediction")
    )
    true, predicted = (counts.fillna(0) for counts in true.align(predicted))
    counts = Counts(np.zeros(true.shape), true.to_numpy(float), predicted.to_numpy(float)).by_chance()
    runs = runs.join(pd.Series(HEADLINE_METRICS[metric](counts), true.index, name="chance"), DRAW)
    return runs.assign(lead=runs[metric] - runs["chance"])


def in_series(runs: pd.DataFrame, sets: Sets, key: Varied) -> pd.DataFrame:
    """The runs of the sets that differ in `key` alone, with that as a column and their series' name as the set.

    `member` is the set's own name.
    """
    members = [
        (name, series, getattr(sets[name], key)) for series, names in series_of(sets, key).items() for name in names
    ]
    runs = runs[runs["shots"] > 0].merge(
        pd.DataFrame(members, columns=["demonstration_set", "series", key], dtype=object)
    )
    return runs.assign(member=runs["demonstration_set"], demonstration_set=runs["series"].astype("str"))


def by_noise(runs: pd.DataFrame, sets: Sets) -> pd.DataFrame:
    """With `wrong`, the share of labels that is really wrong after rounding. It is NaN for random labels."""
    runs = in_series(runs, sets, "label_noise")
    pairs = zip(runs["label_noise"], runs["shots"], strict=True)
    wrong = [np.nan if noise == RANDOM_LABELS else wrong_count(noise, shots) / shots for noise, shots in pairs]
    return runs.assign(wrong=np.array(wrong, dtype=float))
