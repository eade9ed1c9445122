"""Figures and tables of the methods that learn each annotator from their labels."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import ScalarFormatter

from priorscope.data.annotations import AGGREGATE
from priorscope.report import charts, style
from priorscope.report.crosstabs import cross
from priorscope.report.finding import most_rows
from priorscope.report.outputs import SPREAD, output
from priorscope.report.results import Results
from priorscope.stats.agreement import DIGITS
from priorscope.studies.annotators.everyone import EVERYONE
from priorscope.studies.annotators.headline import DISAGREEMENTS, KAPPAS, by_metric
from priorscope.studies.annotators.report.marks import (
    LINES,
    REFERENCES,
    bars_by_perspective,
    bars_with_references,
    has_many_models,
    reference_lines,
    with_references,
)
from priorscope.studies.annotators.report.runs import MEAN, METRIC_TITLES, learnt_runs, runs

MOST_NAMED = 15  # annotators; of more, a table names the busiest and a figure has a point for each
FEWEST_TEXTS_FOR_POINT = 20
PANEL = ["model", "dataset", "mode", "group"]
EACH_ANNOTATOR = "Each annotator as learnt from their labels, and judged on other texts that they labelled."


def side_by_side(results: Results) -> pd.DataFrame:
    """Return each mode's priors and posteriors, and the learners' runs on the same texts and by the same metric."""
    prompted = runs(results)
    modes = prompted[[*PANEL, "metric"]].drop_duplicates()
    learnt = learnt_runs(results).drop(columns=["mode", "metric"]).merge(modes)
    prompted = prompted.assign(title=prompted["stage"].str.capitalize())
    return pd.concat([prompted, by_metric(learnt, learnt["metric"])], ignore_index=True)


def mean_of_annotators(rows: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Average the annotators' scores, weighted by their texts.

    Kappa is pooled instead, since on one annotator's few texts it is near 0 for any predictor.
    """
    votes, rows, columns = rows[rows["perspective"] == AGGREGATE], rows[rows["is_annotator"]], ["value", *REFERENCES]
    weights, by = rows[columns].notna().mul(rows["texts"], axis=0), [rows[key] for key in keys]
    means = (rows[columns] * weights).groupby(by, sort=False).sum() / weights.groupby(by, sort=False).sum()
    kappas = rows[rows["metric"] == rows["scale"].map(KAPPAS).fillna("kappa")]
    sums = kappas.groupby(keys)[DISAGREEMENTS].sum()
    observed, expected = (sums[name] for name in DISAGREEMENTS)
    pooled = (1 - observed / expected)[expected > 0].round(DIGITS) + 0.0
    means.update(pd.DataFrame({"value": pooled, "people": votes.groupby(keys)["people"].mean().reindex(pooled.index)}))
    sizes = rows.groupby(keys, sort=False)[["texts", "training_texts"]].sum()
    return means.join(sizes).reset_index().assign(perspective=MEAN)


@output(f"Prior, posterior and the methods that learn from a perspective's labels, on the same texts. {LINES} {SPREAD}")
def learnt(results: Results) -> Figure:
    looks = {"Prior": ("Prior", style.SKY, "o"), "Posterior": ("Posterior", style.GREY, "o"), **_looks(results)}
    rows = side_by_side(results)
    if (rows.groupby("dataset")["group"].transform("nunique") > 1).any():  # their texts and aggregates differ
        rows = rows.assign(mode=rows["mode"] + ", group " + rows["group"])
    return bars_by_perspective(results, rows, style.recoloured(looks), columns=1)


@output("Prior, posterior and the methods that see training labels, on the same texts.")
def learnt_table(results: Results) -> pd.DataFrame:
    rows, keys = side_by_side(results), [*PANEL, "perspective", "metric"]
    rows = rows.assign(metric=rows["metric"].map(METRIC_TITLES))
    return with_references(cross(rows, keys, "title", "value"), rows, keys)


@output(f"{EACH_ANNOTATOR} {LINES}", is_of_cells=False)
def each_annotator(results: Results) -> Figure:
    rows, looks = results.titled(learnt_runs(results)), _looks(results)
    rows = rows[rows["group"] == EVERYONE]
    results.note(f"Evaluation texts: {most_rows(rows['texts'])} per perspective.")
    if together := has_many_models(results, rows):
        rows = mean_of_annotators(rows, ["model", "dataset", "metric", "title", "stage", "seed"])
    cells = list(rows.groupby(["dataset"] if together else ["model", "dataset"], sort=False))
    figure, axes = charts.panels(len(cells), 1, 2.3)
    for ax, (names, panel) in zip(axes, cells, strict=True):
        if together:
            bars_with_references(ax, panel, "model", "title", looks)
        elif panel.loc[panel["is_annotator"], "perspective"].nunique() <= MOST_NAMED:
            bars_with_references(ax, panel, "perspective", "title", looks)
        else:
            _scatter(results, ax, panel[panel["is_annotator"]], looks)
        ax.set_title(", ".join(names))
    charts.same_scales(axes, [names[-1] for names, _ in cells])
    return charts.legend(figure)


@output(f"{EACH_ANNOTATOR} The mean is weighted by texts.", is_of_cells=False)
def each_annotator_table(results: Results) -> pd.DataFrame:
    rows = learnt_runs(results)
    rows = rows[rows["group"] == EVERYONE]
    rows = rows.assign(metric=rows["metric"].map(METRIC_TITLES))
    people = rows[rows["is_annotator"]]
    places = people.groupby(["model", "dataset", "method"])["texts"].rank(method="first", ascending=False)
    if places.max() > MOST_NAMED:
        results.note(f"Of a dataset's annotators the {MOST_NAMED} with most texts are named; metrics.csv has all.")
    means = mean_of_annotators(rows, ["model", "dataset", "metric", "title", "stage", "seed"])
    rows = pd.concat([means, rows[~rows["is_annotator"]], people[places <= MOST_NAMED]])
    rows = rows.rename(columns={"training_texts": "training texts"})
    keys = ["model", "dataset", "perspective", "training texts", "texts", "metric"]
    table = with_references(cross(rows, keys, "title", "value"), rows, keys)
    return table.sort_values(["model", "dataset"], kind="stable")


def _looks(results: Results) -> style.Looks:
    return {look[0]: look for look in style.method_looks(results.method_titles).values()}


def _scatter(results: Results, axes: Axes, rows: pd.DataFrame, looks: style.Looks) -> None:
    busy = rows[rows["texts"] >= min(FEWEST_TEXTS_FOR_POINT, rows["texts"].nlargest(len(rows) // 4).min())]
    for title, points in busy.groupby("title", sort=False):
        _, colour, marker = looks[title]
        x = np.maximum(1, points["training_texts"])
        axes.plot(x, points["value"], marker, color=colour, alpha=0.6, markeredgewidth=0, label=title)
    reference_lines(axes, mean_of_annotators(busy, ["dataset"]))
    axes.set(xscale="log", xlabel="The annotator's training texts", ylabel=METRIC_TITLES[rows["metric"].iloc[0]])
    axes.xaxis.set_major_formatter(ScalarFormatter())
    axes.xaxis.set_minor_formatter("")
    results.note(
        f"{rows['dataset'].iloc[0]}: a point for each of the {busy['perspective'].nunique()} annotators with at least "
        f"{busy['texts'].min()} evaluation texts, of {rows['perspective'].nunique()} with any."
    )
