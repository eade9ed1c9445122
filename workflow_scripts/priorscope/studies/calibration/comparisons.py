"""Is a difference real? Each pair's interval over seeds and rows, and its verdict after Holm's adjustment.

A seed draws the same rows for both sides of a pair. stats/crossed.py gives the interval, which is cut at ±1. Datasets
count as independent unless they share over 5% of their texts, and one with a skipped cell is left out of every mean.
Holm's adjustment runs over a setting's pairs of methods: once for the means over all datasets, once for categories and
once for single datasets.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from priorscope.stats.significance import ALPHA, holm
from priorscope.studies.calibration.pooling import KEYS, Block, as_terms, pooled, weighted_sums
from priorscope.studies.calibration.selection import ALL, SETTING, complete, headline

PAIR = [*KEYS, "baseline"]


def compare(blocks: Sequence[Block], metrics: pd.DataFrame, baselines: Sequence[str]) -> pd.DataFrame:
    """Return each method's score less each baseline's, over all datasets and on each.

    In each setting, Holm's adjustment is made once over the overall pairs and once over those on single datasets.
    """
    terms = _against_baselines(_runs(metrics), baselines)
    return _with_verdicts(_differences(blocks, _with_overall(terms, metrics, PAIR), PAIR), SETTING)


def compare_by_category(
    blocks: Sequence[Block], metrics: pd.DataFrame, comparisons: pd.DataFrame, categories: Mapping[str, str]
) -> pd.DataFrame:
    """Return the same over each category's datasets. A category of one dataset, or of all, repeats `comparisons`."""
    runs = _runs(complete(metrics))
    members = runs.groupby(runs["dataset"].map(categories), sort=False)["dataset"].unique()
    repeats = {category: names[0] for category, names in members.items() if len(names) == 1}
    if len(members) == 1:
        repeats = {members.index[0]: ALL}
    terms = _against_baselines(runs[~runs["dataset"].map(categories).isin(repeats)], comparisons["baseline"].unique())
    new = _with_verdicts(_differences(blocks, pooled(terms, PAIR, terms["dataset"].map(categories)), PAIR), SETTING)
    repeated = [comparisons[comparisons["dataset"] == same].assign(dataset=name) for name, same in repeats.items()]
    return pd.concat([new, *repeated], ignore_index=True).rename(columns={"dataset": "category"})


def contrast(blocks: Sequence[Block], metrics: pd.DataFrame) -> pd.DataFrame:
    """Return the same for every two models, templates, numbers of shots and so on, with all else equal.

    A row is its setting's score less that of the setting whose `axis` has the value `reference`, which is the one
    listed earlier or has fewer shots. Holm's families are all pairs on one axis for one method.
    """
    runs, keys, parts = _runs(metrics), [*KEYS, "axis", "reference"], []
    for axis in SETTING:
        values = sorted(runs[axis].unique()) if axis == "shots" else runs[axis].unique()
        order = {value: position for position, value in enumerate(values)}
        pairs = runs.merge(runs.rename(columns={axis: "reference"})).assign(axis=axis)
        pairs = pairs[pairs[axis].map(order) > pairs["reference"].map(order)]
        terms = pd.concat([as_terms(pairs, 1), as_terms(pairs, -1, **{axis: pairs["reference"]})], ignore_index=True)
        terms = _with_overall(terms.astype({"axis": "str", "reference": "str"}), metrics, keys)
        family = [*(key for key in SETTING if key != axis), "method"]
        parts.append(_with_verdicts(_differences(blocks, terms, keys), family))
    return pd.concat(parts, ignore_index=True)


def _runs(metrics: pd.DataFrame) -> pd.DataFrame:
    """Return the `KEYS` of the headline runs that have a score under some seed."""
    return headline(metrics).dropna(subset="macro_f1")[KEYS].drop_duplicates()


def _against_baselines(runs: pd.DataFrame, baselines: Sequence[str]) -> pd.DataFrame:
    pairs = runs.merge(runs[runs["method"].isin(baselines)].rename(columns={"method": "baseline"}))
    pairs = pairs[pairs["method"] != pairs["baseline"]]
    return pd.concat([as_terms(pairs, 1), as_terms(pairs, -1, method=pairs["baseline"])], ignore_index=True)


def _with_overall(terms: pd.DataFrame, metrics: pd.DataFrame, keys: Sequence[str]) -> pd.DataFrame:
    """Put first the terms of the means over those datasets on which no cell was skipped."""
    overall = pooled(terms[terms["dataset"].isin(complete(metrics)["dataset"].unique())], keys)
    return pd.concat([overall, terms], ignore_index=True)


def _differences(blocks: Sequence[Block], terms: pd.DataFrame, keys: Sequence[str]) -> pd.DataFrame:
    rows = weighted_sums(blocks, terms, keys).rename(columns={"estimate": "difference"})
    return rows.assign(low=rows["low"].clip(lower=-1), high=rows["high"].clip(upper=1))[rows["seeds"] > 0]


def _with_verdicts(rows: pd.DataFrame, family: Sequence[str]) -> pd.DataFrame:
    """Add `p_holm` and `outcome`. Two baselines are compared both ways, which is one test with one verdict."""
    tests, test_of = rows, rows.index.to_series()
    if "baseline" in rows:
        pair = np.sort(rows[["method", "baseline"]], axis=1).T
        test_of = test_of.groupby([*(rows[key] for key in (*SETTING, "dataset")), *pair]).transform("first")
        tests = rows.loc[test_of.unique()]
    adjusted = tests["p"].groupby([*(tests[key] for key in family), tests["dataset"] == ALL]).transform(holm)
    p_holm = test_of.map(adjusted).astype(float)
    outcome = np.select([p_holm.isna(), p_holm >= ALPHA, rows["difference"] > 0], ["undefined", "tie", "win"], "loss")
    return rows.drop(columns="undefined").assign(p_holm=p_holm, outcome=outcome, undefined=rows["undefined"])
