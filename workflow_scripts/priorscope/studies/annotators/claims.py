"""One test for each of the five trends that Chochlakis et al. (2025) claim, pooled over all models and datasets.

The statistic is the mean over the panels of the correlation within groups. Annotators are permuted within their groups,
in the same way in every panel, since the models share them. Three things would give a trend that is not there:

- x and y are scored on the same labels, so x is taken from every other text and y from the rest.
- An improvement contains the prior, so where x is the prior, the two also come from different seeds.
- Scores rise with how many labels an annotator uses, so the trend must also hold in the scores adjusted for chance.
"""

from itertools import count
from math import factorial, prod

import numpy as np
import pandas as pd

from priorscope.common.records import Keys
from priorscope.stats.agreement import Values
from priorscope.stats.crossed import FEWEST_ROWS, FEWEST_SEEDS
from priorscope.stats.significance import ALPHA, NOISE, orders_within, p_and_smallest
from priorscope.studies.annotators.correlations import beyond_base_rates, is_informative, split
from priorscope.studies.annotators.headline import AT_CHANCE, GROUP, PANEL

MODE = ["prompting", "decoding"]
# Each trend's x and y, with the sign that the paper claims.
CLAIMS = {
    ("agreement", "prior"): -1,
    ("prior", "posterior"): 1,
    ("prior", "improvement"): -1,
    ("agreement", "posterior"): -1,
    ("agreement", "improvement"): -1,
}
HOLDS, NOT_SEEN, UNTESTABLE = "holds", "not seen", "cannot be tested"
TYPES = {
    **dict.fromkeys([*MODE, "x", "y"], "str"),
    **dict.fromkeys(["r", "p", "p_smallest"], "float64"),
    **dict.fromkeys(["verdict", "undefined"], "str"),
}


def claims(halves: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each claim and way of prompting, from `points` of the halves of the runs."""
    rows = [
        dict(zip(MODE, mode, strict=True)) | {"x": x, "y": y, "verdict": UNTESTABLE} | _test(runs, x, y)
        for mode, runs in halves.groupby(MODE, sort=False)
        for x, y in CLAIMS
    ]
    return pd.DataFrame(rows, columns=list(TYPES)).astype(TYPES)


def _test(halves: pd.DataFrame, x: str, y: str) -> Keys:
    """Return one claim's r, p and verdict, or the reason why it has none."""
    needs = {
        "every run was skipped or has no score": halves["posterior"].notna(),
        f"{AT_CHANCE} with random labels" if y == "prior" else AT_CHANCE: is_informative(halves, y),
        f"fewer than {FEWEST_ROWS} texts": halves["texts"] >= FEWEST_ROWS,
    }
    usable = halves["is_annotator"].astype(bool)
    for reason, met in needs.items():
        if not (usable := usable & met).any():
            return {"undefined": reason}
    first, second = split(halves[usable], by_seeds=x == "prior")
    if first.empty:
        return {"undefined": f"fewer than {FEWEST_SEEDS} seeds"}
    plain = {"x": first[x], "y": second[y]}
    rows = _centred(
        pd.DataFrame(plain | {"x_beyond": beyond_base_rates(first)[x], "y_beyond": beyond_base_rates(second)[y]})
    )
    if rows.empty:
        return {"undefined": "the scores are undefined, or the same for all annotators"}
    return _permute(rows, CLAIMS[x, y])


def _centred(rows: pd.DataFrame) -> pd.DataFrame:
    """Centre each column within groups, and give it the length 1 in each panel, so that products add up to its r.

    Groups with an undefined value are left out, and so are panels in which x or y does not vary.
    """
    rows = rows[rows.notna().all(axis=1).groupby(GROUP).transform("all").astype(bool)]
    rows = rows - rows.groupby(GROUP).transform("mean")
    lengths = np.sqrt((rows**2).groupby(PANEL).transform("sum"))
    return (rows / lengths.where(lengths > NOISE)).dropna(subset=["x", "y"]).fillna(0)


def _permute(rows: pd.DataFrame, sign: int) -> Keys:
    """Test for a mean r of this sign. p is the larger of those of the plain and the adjusted scores."""
    table = rows.unstack("perspective")  # (groups of all panels, each column's annotators)
    # One name is one person, in any group or dataset. Two can change places only if they are in the same groups.
    memberships = np.unique(table["x"].notna(), axis=1, return_inverse=True)[1]
    blocks = tuple(tuple(np.flatnonzero(memberships == each).tolist()) for each in np.unique(memberships))
    orders, panels = orders_within(blocks), rows.groupby(PANEL).ngroups

    def correlations(x: str, y: str) -> Values:
        products = table[x].fillna(0).to_numpy().T @ table[y].fillna(0).to_numpy() / panels
        return np.asarray(products[orders[0], orders].sum(axis=1))

    plain = correlations("x", "y")
    p, smallest = p_and_smallest(sign * plain)
    found: Keys = {"r": plain[0], "p_smallest": smallest}
    if smallest >= ALPHA:
        return found | {"undefined": _why_too_few_orders(sorted(map(len, blocks)))}
    p = max(p, p_and_smallest(sign * correlations("x_beyond", "y_beyond"))[0])
    return found | {"p": p, "verdict": HOLDS if p < ALPHA else NOT_SEEN}


def _why_too_few_orders(sizes: list[int]) -> str:
    """Say how many annotators it would take, were the largest of these groups to grow."""
    *others, largest = sizes
    more = next(more for more in count() if prod(map(factorial, [*others, largest + more])) > 1 / ALPHA)
    if not more:
        return "annotators tie, so it takes more texts or annotators"
    return f"it takes {sum(sizes) + more} annotators, and there are {sum(sizes)}"
