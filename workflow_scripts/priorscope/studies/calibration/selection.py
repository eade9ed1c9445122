"""Which runs stand for a method, and which may be averaged."""

from collections.abc import Mapping, Sequence

import pandas as pd

from priorscope.common.records import Keys
from priorscope.config.experiments import DEFAULT, DemonstrationSet

SETTING = ["model", "label_space", "shots", "template", "demonstration_set"]
CHOICES = [*SETTING, "method", "lambda"]  # of `predict`
ALL = "(all)"  # in place of a dataset's name, for the mean over datasets


def main_lambda(lambdas: Sequence[float]) -> float:
    """The value that stands for a method when several were run: the paper's, or else the first."""
    return 0.5 if 0.5 in lambdas else lambdas[0]


def main_shuffles(counts: Sequence[int]) -> int:
    """The same for the number of shuffles."""
    return 1 if 1 in counts else counts[0]


def headline(metrics: pd.DataFrame) -> pd.DataFrame:
    """Keep one run of each method in each cell: its main variant, at the main lambda."""
    runs = choosable(metrics)
    lambdas = list(runs["lambda"].dropna().unique())
    return runs[runs["lambda"].isna() | (runs["lambda"] == main_lambda(lambdas))] if lambdas else runs


def choosable(runs: pd.DataFrame) -> pd.DataFrame:
    """Keep each method's default variant, or else its first, at any lambda. These are what `predict` can repeat."""
    is_default = runs["variant"] == DEFAULT
    is_first = runs["variant"] == runs.groupby("method")["variant"].transform("first")
    with_default = runs.loc[is_default, "method"].unique()  # `isin` converts each of its texts in Python
    return runs[is_default | (is_first & ~runs["method"].isin(with_default))]


def controls(sets: Mapping[str, DemonstrationSet]) -> list[str]:
    """The sets with wrong labels, unless all have some. One may score best by chance, but is no setting to pick."""
    noisy = [name for name, rule in sets.items() if rule.label_noise]
    return noisy if len(noisy) < len(sets) else []


def complete(metrics: pd.DataFrame) -> pd.DataFrame:
    """Without the datasets that lack a cell anywhere, so that every average is over the same datasets."""
    return metrics[~metrics["dataset"].isin(metrics.loc[metrics["macro_f1"].isna(), "dataset"])]


def mean_curve(points: pd.DataFrame, setting: Keys, metric: str = "macro_f1") -> pd.DataFrame:
    """Return `training_rows` and the metric of one setting in `learning.parquet`, averaged over its draws."""
    keys = ["dataset", *(key for key in CHOICES if key != "lambda")]
    matches = (points[keys] == [setting[key] for key in keys]).all(axis=1)
    return points[matches].groupby("share")[["training_rows", metric]].mean()
