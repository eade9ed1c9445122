"""The one metric by which a run is evaluated, with what chance and people score on it."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from priorscope.config.datasets import DatasetDescription
from priorscope.stats.significance import ALPHA
from priorscope.studies.annotators.metrics import ADJUSTED

KAPPAS = {"single": "kappa", "ordinal": "weighted_kappa"}
DISAGREEMENTS = ["disagreement", "chance_disagreement"]  # in the units of the scale's kappa
PANEL = ["model", "dataset", "prompting", "decoding", "shots"]
GROUP = [*PANEL, "group"]
SETTING = [*PANEL, "stage", "replaced", "method"]
AT_CHANCE = "the answers do not beat chance"


def with_headline(metrics: pd.DataFrame, perspectives: pd.DataFrame, metric_of: Mapping[str, str]) -> pd.DataFrame:
    """Join the runs with their perspectives, and add these columns:

    metric, value       the headline metric's name and value
    adjusted            that value adjusted for chance
    base_rate, people   the same metric for the base-rate predictor and for the other annotators
    agreement           the perspective's similarity with the aggregate
    constant            whether every run of the setting gave one answer to all texts
    informative         whether the setting beats chance
    """
    runs = metrics.merge(perspectives.drop(columns="answers"))
    stated = runs["dataset"].map(metric_of)
    # On single labels the default, micro-F1, is accuracy, which a constant answer can win.
    by_kappa = (stated == DatasetDescription().metric) | (runs["decoding"] == "score")
    for_answers = runs["scale"].map(KAPPAS).where(by_kappa).fillna(stated)
    names = for_answers.mask((runs["decoding"] == "score") & (runs["scale"] == "sets"), "average_precision")
    constant = (runs["answers"].fillna(0) == 1) | runs["rows"].isna()
    constant = constant.groupby([runs[key] for key in SETTING]).transform("all").astype(bool)
    half = "half_" + runs["half"].astype("str") + "_" if "half" in runs else ""
    return by_metric(runs, names).assign(
        adjusted=_looked_up(runs, names.map(ADJUSTED)),
        agreement=_looked_up(runs, half + "aggregate_" + for_answers),
        constant=constant & runs["rows"].notna(),
        informative=~constant & (runs["p_chance"] < ALPHA),
    )


def by_metric(runs: pd.DataFrame, metric: str | pd.Series) -> pd.DataFrame:
    """Set `value`, `base_rate` and `people` for another metric, in runs from `with_headline`.

    `base_rate` is no worse than the best constant answer. `trained_rate` is that of the training rates alone.
    """
    names = pd.Series(metric, runs.index, dtype="str")
    trained = _looked_up(runs, ("base_rate_" + names).mask(runs["stage"] == "prior", "prior_base_rate_" + names))
    constant = _looked_up(runs, "constant_" + names)
    return runs.assign(
        metric=names,
        value=_looked_up(runs, names),
        base_rate=np.where(names == "mean_absolute_error", np.fmin(trained, constant), np.fmax(trained, constant)),
        trained_rate=trained,
        people=_looked_up(runs, "people_" + names),
    )


def _looked_up(frame: pd.DataFrame, columns: pd.Series) -> np.ndarray:
    """Return each row's value in the column that is named for it, or NaN if there is no such column."""
    positions, names = pd.factorize(columns)
    return np.asarray(frame.reindex(columns=names).to_numpy(dtype=float)[np.arange(len(frame)), positions])
