"""Which entries of a calibration table are bold, and which are marked as significant."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from priorscope.report.crosstabs import MISSING, cross, number, per_seed, widen
from priorscope.report.printing import Table
from priorscope.report.results import Results
from priorscope.stats.significance import ALPHA
from priorscope.studies.calibration.comparisons import SETTING
from priorscope.studies.calibration.report.runs import baselines

ABOVE, BELOW = "*", "†"
BEST = "The best method is in bold."


def marked(results: Results, runs: pd.DataFrame, comparisons: pd.DataFrame, by: Sequence[str] = ()) -> pd.DataFrame:
    """Add `mark`: whether a run is significantly above or below the first baseline. `by` are further keys."""
    rows = comparisons[comparisons["baseline"].isin(baselines(results)[:1])]
    marks = np.select([~(rows["p_holm"] < ALPHA), rows["difference"] > 0], ["", ABOVE], BELOW)
    keys = [*SETTING, *by, "method"]
    return runs.merge(rows[keys].assign(mark=marks), on=keys, how="left").fillna({"mark": ""})


def scores(results: Results, runs: pd.DataFrame, rows: Sequence[str], columns: str) -> Table:
    """Tabulate macro-F1 with the best method in bold, and with the runs' marks if they have any."""
    keys, legend = [*rows, columns], BEST
    means = per_seed(runs, keys, "macro_f1").groupby(keys, sort=False, dropna=False)["macro_f1"].mean().reset_index()
    is_best = best_of(means, "macro_f1", [key for key in keys if key not in ("method", "sees")])
    best = widen(means.assign(best=np.where(is_best, "best", "")), rows, columns, "best") == "best"
    marks = pd.DataFrame()
    if "mark" in runs and baselines(results) and runs["seed"].nunique() > 1:
        marks = widen(runs.drop_duplicates(keys), rows, columns, "mark").iloc[:, len(rows) :].replace(MISSING, "")
        baseline = results.method_titles[baselines(results)[0]]
        legend += f" {ABOVE} is above and {BELOW} below {baseline} in a t-test paired by seed, at Holm's p < {ALPHA}."
    return Table(cross(runs, rows, columns, "macro_f1"), best.iloc[:, len(rows) :], marks, legend)


def best_of(frame: pd.DataFrame, value: str, among: Sequence[str], lowest: bool = False) -> pd.Series:
    """Return whether each row has the best value of those with the same keys. Values that print alike tie."""
    printed = pd.to_numeric(frame[value].map(number), errors="coerce")
    rivals = printed.groupby([frame[key] for key in among], dropna=False)
    return (printed == rivals.transform("min" if lowest else "max")) & (rivals.transform("nunique") > 1)
