"""The paper's trends for each model and dataset, with the paper's test and others. The verdicts are in claims.py.

The paper's test has three weaknesses. It takes each run as a point, though the runs of one annotator are not
independent. An improvement is computed from the prior, so noise in the prior alone makes the two correlate. And
scores rise and fall with how often an annotator uses each label, which gives trends to a model that reads no text.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from priorscope.config.experiments import UNCALIBRATED
from priorscope.data.annotations import AGGREGATE
from priorscope.stats.significance import FEWEST_POINTS, p_and_smallest, permutation_test, why_undefined
from priorscope.studies.annotators.headline import GROUP, KAPPAS, PANEL, with_headline
from priorscope.studies.annotators.splits import centred, permuted_correlations, split_means

UNIT = ["group", "perspective"]
STAGES = ("prior", "posterior")
# For each figure: the quantity on its x-axis, and those that are fitted against it.
TRENDS = {
    "similarity": ("agreement", ["prior"]),
    "by_prior": ("prior", ["posterior", "improvement", "gain"]),
    "by_aggregate": ("agreement", ["posterior", "improvement", "gain"]),
}
KEYS = [*PANEL, "figure", "x", "y", "n", "perspectives"]
FIT = ["r", "slope", "intercept", "p_runs", "p_annotators", "p_smallest", "r_annotators", "r_split", "p_split"]
CONTROL = ["r_base_rate", "r_beyond"]


def points(metrics: pd.DataFrame, perspectives: pd.DataFrame, metric_of: Mapping[str, str]) -> pd.DataFrame:
    """A row per run of an annotator or the aggregate, or per half of one, with every quantity that a trend relates."""
    runs = metrics[(metrics["method"] == UNCALIBRATED) & (metrics["replaced"] == 0)]
    runs = with_headline(runs, perspectives, metric_of)
    runs = runs[runs["is_annotator"] | (runs["perspective"] == AGGREGATE)]
    shared = [*PANEL, *UNIT, "seed", "metric", "is_annotator", "texts", "agreement", "people"]
    shared += ["half"] if "half" in runs else []

    def at(stage: str) -> pd.DataFrame:
        names = {"value": stage, "trained_rate": f"{stage}_base_rate"}
        names |= {name: f"{stage}_{name}" for name in ("adjusted", "informative")}
        return runs.loc[runs["stage"] == stage, [*shared, *names]].rename(columns=names)

    return with_improvement(at("prior").merge(at("posterior")))


def with_improvement(paired: pd.DataFrame) -> pd.DataFrame:
    """A kappa is relative already, and a prior's is near 0, so its improvement is the plain gain."""
    gain = paired["posterior"] - paired["prior"]
    relative = gain / paired["prior"].where(paired["prior"] > 0)
    return paired.assign(gain=gain, improvement=relative.mask(paired["metric"].isin(KAPPAS.values()), gain))


def of_base_rates(rows: pd.DataFrame) -> pd.DataFrame:
    """The same points for the predictor that knows only base rates."""
    rates = with_improvement(rows.assign(**{stage: rows[f"{stage}_base_rate"] for stage in STAGES}))
    return rates.fillna({"improvement": 0})


def beyond_base_rates(rows: pd.DataFrame, group: list[str]) -> pd.DataFrame:
    """Return `means` in which the perspectives of a group differ only as their scores adjusted for chance do.

    The group keeps its mean plain score, since an adjusted prior is too near 0 to divide an improvement by.
    """
    shifts = {stage: (rows[stage] - rows[f"{stage}_adjusted"]).groupby(group).transform("mean") for stage in STAGES}
    return with_improvement(rows.assign(**{stage: rows[f"{stage}_adjusted"] + shifts[stage] for stage in STAGES}))


def means(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the points' means over seeds, indexed by panel, group and perspective."""
    return rows.groupby([*PANEL, *UNIT, "metric"], sort=False).mean(numeric_only=True).reset_index("metric")


def in_figure(rows: pd.DataFrame, figure: str) -> pd.DataFrame:
    """The aggregate's similarity with itself says nothing, so it is a point only against the prior."""
    return rows if figure == "by_prior" else rows[rows["is_annotator"].astype(bool)]


def correlate(whole: pd.DataFrame, halves: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each trend of each panel, from `points` of the metrics and of their halves."""
    fits = pd.DataFrame(_trends(whole, halves), columns=[*KEYS, *FIT, "undefined", *CONTROL, "informative"])
    return fits.astype(dict.fromkeys([*FIT, *CONTROL], float) | {"undefined": "str", "informative": bool})


def is_informative(rows: pd.DataFrame, y: str) -> pd.Series:
    """Return whether the answers that `y` measures beat chance, for each of the points."""
    return rows["prior_informative" if y == "prior" else "posterior_informative"]


def _trends(whole: pd.DataFrame, halves: pd.DataFrame) -> Iterator[dict[str, Any]]:
    halves_of = dict(iter(halves.groupby(PANEL)))
    for keys, panel in whole.groupby(PANEL, sort=False):
        controls = {"r_base_rate": means(of_base_rates(panel)), "r_beyond": beyond_base_rates(means(panel), GROUP)}
        for figure, (x, ys) in TRENDS.items():
            for y in ys:
                fit = trend(in_figure(panel, figure), x, y)
                if x == "prior" and y != "posterior" and "r" in fit:
                    fit |= split_trend(halves_of[keys], y)
                for name, control in controls.items():
                    rows = in_figure(control, figure)
                    fit[name] = _within_groups(rows[x], rows[y]).get("r_annotators")
                fit["informative"] = is_informative(panel, y).any()
                yield dict(zip(PANEL, keys, strict=True)) | {"figure": figure, "x": x, "y": y} | fit


def trend(rows: pd.DataFrame, x: str, y: str) -> dict[str, Any]:
    """Pearson's r and a line over runs, with the paper's p and that from permuting whole annotators."""
    rows = rows.dropna(subset=[x, y])
    units = rows.groupby(UNIT)[[x, y]].mean()
    sizes = {"n": len(rows), "perspectives": len(units)}
    xs, ys = rows[x].to_numpy(), rows[y].to_numpy()
    if reason := why_undefined(xs, ys):
        return sizes | {"undefined": reason.replace("x is", f"{x} is").replace("y is", f"{y} is")}
    slope, intercept = np.polyfit(xs, ys, 1)
    fit = {
        "r": np.corrcoef(xs, ys)[0, 1],
        "slope": slope,
        "intercept": intercept,
        "p_runs": permutation_test(xs, ys)[0],
    }
    return sizes | fit | _within_groups(units[x], units[y])


def split_trend(halves: pd.DataFrame, y: str) -> dict[str, Any]:
    """The prior from some seeds and half of the texts, against the improvement from the other seeds and half."""
    first, second = split_means(halves, by_seeds=True)
    if first.empty:
        return {"undefined": f"in the split test, one {'seed' if halves['seed'].nunique() == 1 else 'text'}"}
    rows = centred(pd.DataFrame({"x": first["prior"], "y": with_improvement(second)[y]}))
    if len(rows.index.unique("perspective")) < FEWEST_POINTS:
        return {"undefined": f"in the split test, fewer than {FEWEST_POINTS} points that vary"}
    found, _ = permuted_correlations(rows, ("x", "y"))
    return {"r_split": found[0][0], "p_split": max(p_and_smallest(np.abs(each))[0] for each in found)}


def _within_groups(x: pd.Series, y: pd.Series) -> dict[str, Any]:
    """A group shares its texts and its prior, so annotators are exchangeable only within it.

    The coefficient is therefore that of the differences from each group's mean, and may differ in sign.
    """
    known = (x.notna() & y.notna()).to_numpy()
    groups = pd.factorize(x.index.get_level_values("group")[known])[0]
    xs, ys = (values.to_numpy()[known] for values in (x, y))
    xs, ys = (values - (np.bincount(groups, values) / np.bincount(groups))[groups] for values in (xs, ys))
    if reason := why_undefined(xs, ys):
        return {"undefined": f"in the annotators test, {reason}"}
    p, smallest = permutation_test(xs, ys, groups)
    return {"r_annotators": np.corrcoef(xs, ys)[0, 1], "p_annotators": p, "p_smallest": smallest}
