"""How far a model relies on its prior: what becomes of its score as the demonstrations' labels turn wrong."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from priorscope.config.experiments import Calibration
from priorscope.stats.scores import HEADLINE_METRICS, lead_over_chance
from priorscope.stats.significance import NOISE
from priorscope.studies.calibration.pooling import KEYS, Answers, Block, as_terms, pooled, weighted_sums
from priorscope.studies.calibration.selection import complete, headline
from priorscope.studies.calibration.series import by_noise

SMALLEST_LEAD = 0.05  # a share of a smaller lead over chance is mostly noise
COLUMNS = [*KEYS, "quantity", "estimate", "low", "high", "p", "undefined"]


def measure_reliance(
    experiment: Calibration, answers: Sequence[Sequence[Answers]], scores: Sequence[Block], metrics: pd.DataFrame
) -> pd.DataFrame:
    """Return these quantities for each series of `label_noise`, over all datasets and on each.

    slope                 the least-squares slope of the score on the share of wrong labels
    slope_beyond_chance   that of the lead over chance
    lead                  the lead over chance with right labels
    kept                  the share of it that is left when the labels say nothing about their texts

    Chance is the score of the same predictions assigned to the rows at random. A model that follows only how often
    each class is shown has a slope, but none beyond chance. Labels say nothing when they are `random`, which is left
    out of the slopes, or else when (C - 1) / C of them are wrong for C classes, which is interpolated. The interval of
    `kept` is by the delta method, and there is none unless `lead` is significant and at least `SMALLEST_LEAD`.
    """
    points = by_noise(complete(headline(metrics))[KEYS].drop_duplicates(), experiment.demonstrations)
    if points.empty:
        return pd.DataFrame(columns=COLUMNS)
    lead = lead_over_chance(HEADLINE_METRICS[experiment.metric])
    leads = [Block.of(each, lead, experiment.seeds) for each in answers]
    classes = {str(run.keys["dataset"]): run.class_count for block in answers for run in block}
    slope, right = _terms(points, _slope_weights(points)), _terms(points, _right_weights(points))
    quantities = {
        "slope": _within_range(weighted_sums(scores, slope, KEYS)),
        "slope_beyond_chance": _within_range(weighted_sums(leads, slope, KEYS)),
        "lead": _within_range(weighted_sums(leads, right, KEYS)),
        "kept": _ratio(leads, _terms(points, _uninformative_weights(points, classes)), right),
    }
    return pd.concat([rows.assign(quantity=name) for name, rows in quantities.items()], ignore_index=True)[COLUMNS]


def _slope_weights(points: pd.DataFrame) -> pd.Series:
    curves = [points[key] for key in KEYS]
    centred = points["wrong"] - points["wrong"].groupby(curves).transform("mean")
    squares = (centred**2).groupby(curves).transform("sum")
    return centred.fillna(0) / squares.where(squares > NOISE)


def _right_weights(points: pd.DataFrame) -> pd.Series:
    is_right = points["wrong"] == 0
    return is_right / is_right.groupby([points[key] for key in KEYS]).transform("sum")


def _uninformative_weights(points: pd.DataFrame, classes: Mapping[str, int]) -> pd.Series:
    """Weigh random labels or, failing those, the two shares around all but one in `classes` being wrong."""
    parts = []
    for _, curve in points.groupby(KEYS):
        wrong, crossing = curve["wrong"], 1 - 1 / classes[curve["dataset"].iloc[0]]
        if wrong.isna().any():
            parts.append(wrong.isna().astype(float))
        else:
            shares = np.unique(wrong)
            weights = [np.interp(crossing, shares, shares == share, left=np.nan, right=np.nan) for share in wrong]
            parts.append(weights / wrong.map(wrong.value_counts()))
    return pd.concat(parts)


def _terms(points: pd.DataFrame, weights: pd.Series) -> pd.DataFrame:
    """Return the terms over all datasets and on each. A sum with an undefined weight is left out."""
    terms = as_terms(points, weights, demonstration_set=points["member"])
    terms = pd.concat([pooled(terms, KEYS), terms], ignore_index=True)
    return terms[~terms.assign(lacks=terms["weight"].isna()).groupby(KEYS)["lacks"].transform("any")]


def is_unclear(leads: pd.DataFrame) -> pd.Series:
    """Return which leads over chance are too small, or too uncertain, to take a share of."""
    return (leads["estimate"] < SMALLEST_LEAD) | (leads["low"] <= 0)


def _ratio(blocks: Sequence[Block], above: pd.DataFrame, below: pd.DataFrame) -> pd.DataFrame:
    """Divide one sum by another, with an interval by the delta method. There is none for an unclear divisor."""
    top, bottom = (weighted_sums(blocks, terms, KEYS).set_index(KEYS) for terms in (above, below))
    divisor = bottom["estimate"].mask(is_unclear(bottom))
    ratios = pd.DataFrame({"ratio": top["estimate"] / divisor, "bottom": divisor}).dropna().reset_index()
    above, below = above.merge(ratios), below.merge(ratios)
    terms = pd.concat([above, below.assign(weight=-below["ratio"] * below["weight"])], ignore_index=True)
    errors = weighted_sums(blocks, terms.assign(weight=terms["weight"] / terms["bottom"]), KEYS).merge(ratios)
    return errors.assign(**{key: errors[key] + errors["ratio"] for key in ("estimate", "low", "high")}, p=np.nan)


def _within_range(rows: pd.DataFrame) -> pd.DataFrame:
    """Cut the intervals at ±1, the most by which a score can change, unless a fitted slope itself is beyond."""
    low, high = rows["estimate"].clip(upper=-1), rows["estimate"].clip(lower=1)
    return rows.assign(low=rows["low"].clip(lower=low), high=rows["high"].clip(upper=high))
