"""Which entries of a calibration table are bold, and which are marked as significant."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from priorscope.report.crosstabs import MISSING, cross, number, per_seed, widen
from priorscope.report.printing import Table
from priorscope.report.results import Results
from priorscope.stats.significance import ALPHA
from priorscope.studies.calibration.report.runs import baselines
from priorscope.studies.calibration.selection import SETTING

ABOVE, BELOW = "*", "†"
BEST = "The best method is in bold."
TEST = f"Holm's p < {ALPHA} over seeds and rows"


def marks_of(comparisons: pd.DataFrame) -> pd.Series:
    return comparisons["outcome"].map({"win": ABOVE, "loss": BELOW}).fillna("").astype("str")


def marked(results: Results, runs: pd.DataFrame, comparisons: pd.DataFrame, by: Sequence[str] = ()) -> pd.DataFrame:
    """Add `mark`: whether a run is significantly above or below the first baseline. `by` are further keys."""
    rows = comparisons[comparisons["baseline"].isin(baselines(results)[:1])]
    keys = [*SETTING, *by, "method"]
    return runs.merge(rows[keys].assign(mark=marks_of(rows)), on=keys, how="left").fillna({"mark": ""})


def scores(results: Results, runs: pd.DataFrame, rows: Sequence[str], columns: str) -> Table:
    """Tabulate the scores with the best method in bold, and with the runs' marks if they have any."""
    keys, legend = [*rows, columns], BEST
    means = per_seed(runs, keys, "score").groupby(keys, sort=False, dropna=False)["score"].mean().reset_index()
    is_best = best_of(means, "score", [key for key in keys if key not in ("method", "sees")])
    best = widen(means.assign(best=np.where(is_best, "best", "")), rows, columns, "best") == "best"
    marks = pd.DataFrame()
    if "mark" in runs and baselines(results) and runs["seed"].nunique() > 1:
        marks = widen(runs.drop_duplicates(keys), rows, columns, "mark").iloc[:, len(rows) :].replace(MISSING, "")
        baseline = results.method_titles[baselines(results)[0]]
        legend += f" {ABOVE} is above and {BELOW} below {baseline}, at {TEST}."
    return Table(cross(runs, rows, columns, "score"), best.iloc[:, len(rows) :], marks, legend)


def best_of(frame: pd.DataFrame, value: str, among: Sequence[str], lowest: bool = False) -> pd.Series:
    """Return whether each row has the best value of those with the same keys. Values that print alike tie."""
    printed = pd.to_numeric(frame[value].map(number), errors="coerce")
    rivals = printed.groupby([frame[key] for key in among], dropna=False)
    return (printed == rivals.transform("min" if lowest else "max")) & (rivals.transform("nunique") > 1)
