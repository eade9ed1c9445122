"""Correlations over annotators whose x and y share no text and, where that is asked for, no seed.

Either half of the texts may give x, and so may any half of the seeds. The r of one such split is largely luck, so the
statistic is the mean over the splits: 12 with three seeds, and with over seven seeds a fixed sample of at most 140.

The splits are not independent, and permuting must keep what ties them, or p is too small. An annotator's x is alike in
both halves, which permuting y against x keeps. A half's x and y share its noise, which permuting one half against the
other keeps. So both are done, and the larger p counts.
"""

import numpy as np
import pandas as pd

from priorscope.stats.agreement import Bits, Values
from priorscope.stats.significance import NOISE, orders_within
from priorscope.studies.annotators.headline import GROUP, PANEL

MOST_SEED_CHOICES = 35  # all that there are with up to 7 seeds
SPLIT_PANEL, SPLIT_GROUP = ["split", "panel"], ["split", "group"]


def split_means(halves: pd.DataFrame, by_seeds: bool) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the means over seeds on the two sides of every split. They have the same rows.

    The index is the split's, the panel's and the group's number, and the perspective. x is from half 0 in even splits.
    """
    seeds, distinct = pd.factorize(halves["seed"], sort=True)
    choices = _seed_choices(len(distinct))[:, None, seeds] if by_seeds else np.ones((1, 1, len(seeds)), bool)
    numbers = {name: halves.groupby(keys).ngroup() for name, keys in (("panel", PANEL), ("group", GROUP))}
    values = halves.assign(**numbers).set_index([*numbers, "perspective", "metric"]).select_dtypes("number")
    in_half = halves["half"].to_numpy() == np.arange(2)[:, None]

    def means(chosen: Bits) -> pd.DataFrame:
        splits, rows = np.nonzero(np.concatenate(chosen))
        keys = ["split", *values.index.names]
        return values.iloc[rows].assign(split=splits).groupby(keys).mean().reset_index("metric")

    first, second = means(in_half & choices), means(~in_half & (~choices if by_seeds else choices))
    first, second = first.align(second, join="inner", axis=0)
    return first, second


def _seed_choices(count: int) -> Bits:
    """Return (choices, seeds): which seeds give x. Each choice comes with its opposite, so no seed counts for more."""
    drawn = orders_within((tuple(range(count)),)) < count // 2
    choices = pd.DataFrame(drawn).drop_duplicates().to_numpy()[:MOST_SEED_CHOICES]
    return np.unique(np.vstack([choices, ~choices]), axis=0)


def centred(rows: pd.DataFrame) -> pd.DataFrame:
    """Centre each column within groups, and give it the length 1 in each panel, so that products add up to its r.

    Groups with an undefined value are left out, and so are a split's panels in which `x` or `y` does not vary.
    """
    rows = rows[rows.notna().all(axis=1).groupby(SPLIT_GROUP).transform("all").astype(bool)]
    rows = rows - rows.groupby(SPLIT_GROUP).transform("mean")
    lengths = np.sqrt((rows**2).groupby(SPLIT_PANEL).transform("sum"))
    return (rows / lengths.where(lengths > NOISE)).dropna(subset=["x", "y"]).fillna(0)


def permuted_correlations(rows: pd.DataFrame, *pairs: tuple[str, str]) -> tuple[list[Values], list[int]]:
    """Return the mean r for each order of the annotators, the true one first, and the sizes of the permuted blocks.

    Each pair of `centred` columns has two such arrays: for y against x, and for one half against the other.
    """
    table, panels = rows.unstack("perspective"), rows.groupby(SPLIT_PANEL).ngroups
    # One name is one person, in any group or dataset. Two can change places only if they are in the same groups.
    memberships = np.unique(table["x"].notna(), axis=1, return_inverse=True)[1]
    blocks = tuple(tuple(np.flatnonzero(memberships == each).tolist()) for each in np.unique(memberships))
    orders, is_odd, found = orders_within(blocks), table.index.get_level_values("split") % 2 == 1, []
    for pair in pairs:
        x, y = (np.nan_to_num(table[name].to_numpy()) for name in pair)
        even, odd = (x[part].T @ y[part] / panels for part in (~is_odd, is_odd))
        found += [products[orders[0], orders].sum(axis=1) for products in (even + odd, even + odd.T)]
    return found, sorted(map(len, blocks))
