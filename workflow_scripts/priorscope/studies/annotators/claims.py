"""One test for each of the five trends that Chochlakis et al. (2025) claim, pooled over all models and datasets.

The statistic is the correlation within groups, as a mean over the panels and the splits of splits.py. Annotators are
permuted within their groups, in the same way in every panel and split. Three things would give a false trend:

- x and y are scored on the same labels, so x is taken from every other text and y from the rest.
- An improvement contains the prior, so where x is the prior, the two also come from different seeds.
- Scores rise with how many labels an annotator uses, so the trend must also hold in the scores adjusted for chance.

Only panels whose answers beat chance enter. p is one-sided, and the largest of these tests'. One permutation serves
every model, so more models add no annotators, and `p_smallest` is the lowest p that the annotators allow.
"""

from functools import cache, partial
from itertools import count
from math import factorial, prod

import pandas as pd

from priorscope.common.records import Keys
from priorscope.stats.crossed import FEWEST_ROWS, FEWEST_SEEDS
from priorscope.stats.significance import ALPHA, p_and_smallest
from priorscope.studies.annotators.correlations import beyond_base_rates, is_informative, with_improvement
from priorscope.studies.annotators.headline import AT_CHANCE, GROUP
from priorscope.studies.annotators.splits import SPLIT_GROUP, centred, permuted_correlations, split_means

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
    rows = []
    for mode, runs in halves.groupby(MODE, sort=False):
        sides = cache(partial(_sides, runs))  # claims share them
        for x, y in CLAIMS:
            found = sides(by_seeds=x == "prior", stage="prior" if y == "prior" else "posterior")
            outcome = {"undefined": found} if isinstance(found, str) else _test(found, x, y)
            rows.append(dict(zip(MODE, mode, strict=True)) | {"x": x, "y": y, "verdict": UNTESTABLE} | outcome)
    return pd.DataFrame(rows, columns=list(TYPES)).astype(TYPES)


def _sides(halves: pd.DataFrame, by_seeds: bool, stage: str) -> dict[str, pd.DataFrame] | str:
    """Return the means that x and y are taken from, plain and adjusted for chance, or the reason why there are none."""
    halves = halves[halves["is_annotator"].astype(bool) & halves["posterior"].notna()]
    if halves.empty:
        return "every cell was skipped or has no score"
    seeds = halves.groupby(GROUP)["seed"].transform("nunique")
    needs = {  # too little data comes first, since with it even a good model may not beat chance
        f"fewer than {FEWEST_ROWS} texts": halves["texts"] >= FEWEST_ROWS,
        f"fewer than {FEWEST_SEEDS} seeds": (seeds >= FEWEST_SEEDS) | (not by_seeds),
        "the prior does not beat chance" if stage == "prior" else AT_CHANCE: is_informative(halves, stage),
    }
    usable = pd.Series(True, halves.index)
    for reason, met in needs.items():
        if not (usable := usable & met).any():
            return reason
    x, y = split_means(halves[usable], by_seeds)
    beyond = {"x_beyond": beyond_base_rates(x, SPLIT_GROUP), "y_beyond": beyond_base_rates(y, SPLIT_GROUP)}
    return {"x": x, "y": with_improvement(y)} | beyond


def _test(sides: dict[str, pd.DataFrame], x: str, y: str) -> Keys:
    """Return one claim's r, p and verdict, or the reason why it has none. p is the largest of its tests'."""
    rows = centred(pd.DataFrame({name: side[x if name.startswith("x") else y] for name, side in sides.items()}))
    if rows.empty:
        if y == "improvement" and (sides["y"][y].isna() & (sides["y"]["prior"] == 0)).any():
            return {"undefined": "a prior of 0 leaves the relative improvement undefined"}
        return {"undefined": "the scores are undefined, or the same for all annotators"}
    found, sizes = permuted_correlations(rows, ("x", "y"), ("x_beyond", "y_beyond"))
    tests = [p_and_smallest(CLAIMS[x, y] * each) for each in found]
    p, smallest = max(p for p, _ in tests), tests[0][1]
    if smallest >= ALPHA:
        return {"p_smallest": smallest, "undefined": _why_too_few_orders(sizes)}
    return {"r": found[0][0], "p": p, "p_smallest": smallest, "verdict": HOLDS if p < ALPHA else NOT_SEEN}


def _why_too_few_orders(sizes: list[int]) -> str:
    """Say how many annotators it would take, were the largest of these groups to grow."""
    *others, largest = sizes
    more = next(more for more in count() if prod(map(factorial, [*others, largest + more])) > 1 / ALPHA)
    if not more:
        return "annotators tie, so it takes more texts or annotators"
    return f"it takes {sum(sizes) + more} annotators, and there are {sum(sizes)}"
