"""Does a model follow an annotator better than the aggregate? The rows of `follows` and of `cross_scores`.

An annotator's lead is the model's score when it is shown their labels and judged by them, less the same for the
aggregate. Both are adjusted for chance (adjusted.py). The variance is that over seeds, pooled over a group's
perspectives, plus that over the shared texts, from a jackknife (stats/many_to_one.py). Bonferroni's adjustment makes
the intervals hold together for all of an experiment's models and annotators.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from priorscope.common.records import Keys
from priorscope.config.experiments import UNCALIBRATED
from priorscope.data.annotations import AGGREGATE
from priorscope.data.fields import text_keys
from priorscope.stats.agreement import Bits, Scale, to_masks
from priorscope.stats.crossed import FEWEST_ROWS, FEWEST_SEEDS
from priorscope.stats.many_to_one import jackknife_weights, simultaneous, standard_errors
from priorscope.stats.significance import NO_SPREAD
from priorscope.studies.annotators import metrics
from priorscope.studies.annotators.adjusted import Answers, adjusted_scores
from priorscope.studies.annotators.headline import AT_CHANCE, GROUP

FEWEST_UNUSUAL = 5  # texts without a perspective's commonest answer. With fewer, its score has no usable error
WIDEST = 2  # two adjusted scores, each from -1 to 1, differ by no more
GROUP_TYPES = dict.fromkeys(GROUP, "str") | {"shots": "int64"}
FOLLOWS_TYPES = {
    **GROUP_TYPES,
    **dict.fromkeys(["annotator", "metric"], "str"),
    **dict.fromkeys(["difference", "low", "high", "p"], "float64"),
    "undefined": "str",
}
CROSS_TYPES = {
    **GROUP_TYPES,
    **dict.fromkeys(["prompted_with", "scored_against", "metric"], "str"),
    **dict.fromkeys(["score", "adjusted_score"], "float64"),
}


@dataclass(frozen=True)
class GroupRuns:
    """One model's posteriors for a group, whose perspectives have the same texts and seeds."""

    keys: Keys  # `GROUP`
    metric: str  # the headline
    scale: Scale
    informative: bool  # whether the setting's answers beat chance
    texts: list[str]
    annotators: list[str]
    labels: dict[str, Bits]  # by perspective
    answers: dict[str, list[Answers]]  # by the perspective that the prompt showed, for each seed


def group_runs(runs: pd.DataFrame, predictions: pd.DataFrame, label_names: list[str]) -> Iterator[GroupRuns]:
    """Yield each group's runs, from one model's rows of `with_headline` and its predictions, on one dataset.

    A seed is left out if any of the group's cells was skipped with it, so that all scores stay paired.
    """
    predicted = dict(iter(_plain_posteriors(predictions).groupby(GROUP[1:], sort=False)))
    for values, group in _plain_posteriors(runs).groupby(GROUP, sort=False):
        group = group[~group["seed"].isin(group.loc[group["rows"].isna(), "seed"])]
        if not group["is_annotator"].any():
            continue
        rows, labels, answers = predicted[values[1:]], {}, defaultdict(list)
        for (perspective, _), run in rows[rows["seed"].isin(group["seed"])].groupby(
            ["perspective", "seed"], sort=False
        ):
            labels[perspective], said = (metrics.membership(run[key], label_names) for key in ("labels", "predicted"))
            probabilities = None if run["probabilities"].hasnans else np.stack(run["probabilities"])
            answers[perspective].append(Answers(said, run["parsed"].to_numpy(), probabilities))
        yield GroupRuns(
            dict(zip(GROUP, values, strict=True)),
            **group[["metric", "scale", "informative"]].iloc[0],
            texts=run["text"].tolist(),
            annotators=group.loc[group["is_annotator"], "perspective"].unique().tolist(),
            labels=labels,
            answers=answers,
        )


def _plain_posteriors(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[(rows["stage"] == "posterior") & (rows["method"] == UNCALIBRATED) & (rows["replaced"] == 0)]


def follows(groups: Iterable[GroupRuns]) -> pd.DataFrame:
    """Return each annotator's adjusted score less the aggregate's. Intervals and p allow for all rows together."""
    rows = pd.DataFrame([row for group in groups for row in _differences(group)])
    rows = rows.reindex(columns=[*FOLLOWS_TYPES, "error", "degrees"])
    low, high, p = simultaneous(*rows[["difference", "error", "degrees"]].to_numpy(dtype=float).T)
    rows = rows.assign(low=low.clip(min=-WIDEST), high=high.clip(max=WIDEST), p=p)
    return rows[list(FOLLOWS_TYPES)].astype(FOLLOWS_TYPES)


def _differences(group: GroupRuns) -> Iterator[Keys]:
    """Yield each annotator's row, with its standard error or the reason why it has none."""
    metric, units = metrics.ADJUSTED[group.metric], pd.factorize(text_keys(group.texts))[0]
    reason = _why_untestable(group, distinct_texts=units.max() + 1)
    weights = np.ones((1, len(units))) if reason else jackknife_weights(units)
    scores = np.array(
        [
            [adjusted_scores(metric, group.scale, group.labels[name], run, weights) for run in group.answers[name]]
            for name in (AGGREGATE, *group.annotators)
        ]
    )
    aggregate, *means = scores[..., 0].mean(axis=1)
    errors, degrees = np.full((2, len(means)), np.nan) if reason else standard_errors(scores)
    for name, mean, error, degree in zip(group.annotators, means, errors, degrees, strict=True):
        row = group.keys | {"annotator": name, "metric": metric, "difference": mean - aggregate}
        undefined = reason or _why_too_uniform(group, name) or (NO_SPREAD if np.isnan(error) else None)
        yield row | ({"undefined": undefined} if undefined else {"error": error, "degrees": degree})


def _why_untestable(group: GroupRuns, distinct_texts: int) -> str | None:
    """Too little data comes first, since with it even a good model may not beat chance."""
    if len(group.answers[AGGREGATE]) < FEWEST_SEEDS:
        return f"fewer than {FEWEST_SEEDS} seeds"
    if distinct_texts < FEWEST_ROWS:
        return f"fewer than {FEWEST_ROWS} distinct texts"
    return _why_too_uniform(group, AGGREGATE) or (None if group.informative else AT_CHANCE)


def _why_too_uniform(group: GroupRuns, perspective: str) -> str | None:
    _, counts = np.unique(to_masks(group.labels[perspective]), return_counts=True)
    if counts.sum() - counts.max() >= FEWEST_UNUSUAL:
        return None
    whose = "the aggregate" if perspective == AGGREGATE else "the annotator"
    return f"fewer than {FEWEST_UNUSUAL} texts differ from {whose}'s commonest answer"


def cross_scores(groups: Iterable[GroupRuns]) -> pd.DataFrame:
    """Return the score of the answers to each perspective's prompts against each one's labels, as means over seeds."""
    rows = [
        group.keys
        | {"prompted_with": shown, "scored_against": judge, "metric": group.metric}
        | _means(group, truth, runs)
        for group in groups
        for shown, runs in group.answers.items()
        for judge, truth in group.labels.items()
    ]
    return pd.DataFrame(rows, columns=list(CROSS_TYPES)).astype(CROSS_TYPES)


def _means(group: GroupRuns, truth: Bits, runs: list[Answers]) -> Keys:
    adjusted, ones = metrics.ADJUSTED[group.metric], np.ones((1, len(truth)))
    plain = [metrics.scores(truth, run.predicted, group.scale, run.probabilities, run.parsed) for run in runs]
    return {
        "score": float(np.mean([scores[group.metric] for scores in plain])),
        "adjusted_score": float(np.mean([adjusted_scores(adjusted, group.scale, truth, run, ones) for run in runs])),
    }
