"""Scatter plots of annotators' runs with the fitted trend, and the tables of the claims and the trends."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from priorscope.report import charts, style
from priorscope.report.crosstabs import number, p_value
from priorscope.report.outputs import output
from priorscope.report.results import Results
from priorscope.stats.significance import ALPHA
from priorscope.studies.annotators.claims import CLAIMS, HOLDS, NOT_SEEN
from priorscope.studies.annotators.correlations import TRENDS, in_figure, of_base_rates
from priorscope.studies.annotators.headline import KAPPAS, PANEL
from priorscope.studies.annotators.report.runs import (
    QUANTITIES,
    metric_name,
    stated_claims,
    trend_points,
    with_modes,
)

AXIS_TITLES = {
    "agreement": "Similarity with aggregate",
    "prior": "Similarity with prior",
    "posterior": "Posterior",
    "improvement": "Relative improvement",
}
LONGEST_SUBJECT = 16  # characters; after more, a narrow panel's r goes on a line of its own
MOST_COLUMNS = 4
# By the start of a figure's name: its prompting, its decoding, and those in words.
MODES = {
    "icl": ("icl", "generate", "generated ICL answers"),
    "scored": ("icl", "score", "scored ICL answers"),
    "cot": ("cot", "generate", "chain of thought"),
}
QUESTIONS = {
    "similarity": "Are annotators who label like the aggregate less like the model's prior? A falling line says yes",
    "by_prior": "Does the model follow best those whom its prior already resembles? A rising posterior says yes",
    "by_aggregate": "Does the model follow best those who are unlike the aggregate? A falling posterior says yes",
}
TREND = (
    "Each marker is one annotator, or the aggregate, with one seed, and its similarity with the prior is its score "
    "when the prompt has random labels. The grey line is fitted to the markers, and r is their correlation. A cross "
    "is an annotator's place for a predictor that knows only their labels' rates in training, so a slope that the "
    "crosses share is not the model's. The tables' base rates are higher, since they allow any constant answer. "
    "The verdicts are those of the table `claims`, whose stricter r is usually weaker."
)
IMPROVEMENT = "The relative improvement is how far the posterior lies above the prior, as a share of the prior."


def _caption(mode: str, figure: str, marked: bool) -> str:
    _, _, answers = MODES[mode]
    return f"{QUESTIONS[figure]}, for {answers}. {TREND}" + ("" if figure == "similarity" else f" {IMPROVEMENT}")


@output(_caption)
def trends(results: Results, mode: str, figure: str, marked: bool) -> Figure:
    """Draw a panel per quantity and dataset. Each model starts a row, unless it has only one panel."""
    prompting, decoding, _ = MODES[mode]
    rows = in_figure(trend_points(results, prompting=prompting, decoding=decoding), figure)
    stated = rows["dataset"].map(results.dataset_metrics)
    rows = results.titled(
        rows.assign(agreement_metric=rows["metric"].mask(rows["metric"] == "average_precision", stated))
    )
    x, ys = TRENDS[figure]
    verdicts = stated_claims(results).query(
        "prompting == @prompting and decoding == @decoding and x == @x and y in @ys"
    )
    fits = results.titled(_with_stars(results, verdicts)).set_index([*PANEL, "figure", "y"])
    if (rows.groupby(PANEL)[ys[0]].nunique() <= 1).all():
        raise charts.NothingToDraw(f"No trend is defined: {QUANTITIES[ys[0]]} is the same in all of a model's cells.")
    models, settings = rows["model"].unique(), rows[["dataset", "shots"]].drop_duplicates().to_numpy().tolist()
    of_model = list(product([y for y in ys if y in AXIS_TITLES], settings))
    by_rows = len(models) > 1 and len(of_model) > 1
    columns = charts.even_columns(len(of_model) * (1 if by_rows else len(models)), MOST_COLUMNS)
    cells = list(product(models, [*of_model, *[None] * (-len(of_model) % columns if by_rows else 0)]))
    height = 1.6 if columns == MOST_COLUMNS or len(models) > MOST_COLUMNS else 2.1
    plot, axes = charts.panels(len(cells), columns, height, narrow=True)
    constant = [key for key in ("model", "dataset", "mode") if rows[key].nunique() == 1]
    results.note(f"{', '.join(rows[constant].iloc[0])}. A point is one perspective with one seed.".removeprefix(". "))
    looks = style.looks_for(rows.loc[rows["is_annotator"], "perspective"].unique())
    titles = {}
    for title, colour, marker in looks.values() if marked else ():  # so that the legend has the annotators first
        axes[0].plot([], [], marker, color=colour, label=title)
    for ax, (model, cell) in zip(axes, cells, strict=True):
        y, (dataset, shots) = cell or ("", ("", 0))
        panel = rows[(rows[["model", "dataset", "shots"]] == [model, dataset, shots]).all(axis=1)]
        if panel.empty:
            ax.remove()
            continue
        _scatter(ax, panel, x, y, looks if marked else None)
        _references(ax, panel, x, y)
        fit = fits.loc[model, dataset, prompting, decoding, shots, figure, y]
        subject = charts.shortened(model if len(models) > 1 and not by_rows else dataset)
        subject += f", {shots}-shot" if rows["shots"].nunique() > 1 else ""
        gap = "\n" if columns == MOST_COLUMNS and len(subject) > LONGEST_SUBJECT else " "
        titles[ax] = f"{subject}:{gap}{_fit(results, ax, panel.dropna(subset=y)[x], fit)}"
        _name_axes(ax, panel, x, y, model if by_rows else "")
    for claim in verdicts.itertuples():
        results.note(f"The claim “{claim.claim}” {'is ' if claim.verdict == NOT_SEEN else ''}{claim.outcome}.")
    for ax, title in titles.items():
        charts.one_line_title(ax, title)
        spec: Any = ax.get_subplotspec()
        if columns == MOST_COLUMNS and spec.is_last_col():  # the layout leaves no room for a wide title or x label
            ax.text(1.1, 0.5, " ", transform=ax.transAxes)
    charts.drop_repeated_xlabels(axes)
    for axis in "xy":
        charts.same_scales(axes, [cell and (cell[0], cell[1][0]) for _, cell in cells], axis)
    return charts.legend(plot)


def _with_stars(results: Results, verdicts: pd.DataFrame) -> pd.DataFrame:
    """Return the trends that these claims are about, with `star`: what a trend's star means, if it has one."""
    fits = results["correlations"].merge(verdicts[["prompting", "decoding", "x", "y", "verdict"]])
    if results.description.experiment.trend_test == "runs":  # type: ignore[union-attr]
        starred, meaning = fits["p_runs"] < ALPHA, "p < 0.05 by the paper's test over runs, which rejects too often"
    else:
        is_as_claimed = np.sign(fits["r"]) == [CLAIMS[pair] for pair in zip(fits["x"], fits["y"], strict=True)]
        starred = (fits["verdict"] == HOLDS) & is_as_claimed & fits["informative"]
        meaning = "the trend is as claimed, and the claim holds over all models and datasets"
    return fits.assign(star=np.where(starred, meaning, ""))


def _name_axes(axes: Axes, rows: pd.DataFrame, x: str, y: str, row_name: str) -> None:
    metric = rows["metric"].iloc[0]
    is_gain = y == "improvement" and metric in KAPPAS.values()
    spec: Any = axes.get_subplotspec()
    lines = [row_name] if row_name and spec.is_first_col() else []
    axes.set_ylabel(
        "\n".join([*lines, "Gain" if is_gain else AXIS_TITLES[y], f"({metric_name(metric)})"]), size="small"
    )
    x_metric = rows["agreement_metric"].iloc[0] if x == "agreement" else metric
    axes.set_xlabel(f"{AXIS_TITLES[x]} ({metric_name(x_metric)})", size="small")
    axes.locator_params("x", nbins=3)
    axes.locator_params("y", nbins=4)
    if y == "improvement" and not is_gain:
        axes.yaxis.set_major_formatter(PercentFormatter(1))


def _scatter(axes: Axes, rows: pd.DataFrame, x: str, y: str, looks: style.Looks | None) -> None:
    for name, points in rows.sort_values("is_annotator", kind="stable").groupby("perspective", sort=False):
        if not points["is_annotator"].iloc[0]:
            axes.plot(points[x], points[y], "*", color="black", markersize=6, label="Aggregate", zorder=3)
        else:
            title, colour, marker = looks[name] if looks else ("Annotator", style.BLUE, "o")
            axes.plot(
                points[x], points[y], marker, color=colour, alpha=0.8, markeredgewidth=0, markersize=4, label=title
            )


def _references(axes: Axes, rows: pd.DataFrame, x: str, y: str) -> None:
    rates = of_base_rates(rows).drop_duplicates(["group", "perspective"])
    axes.plot(rates[x], rates[y], "x", color="black", markersize=3.5, markeredgewidth=0.6, label="Training rates alone")
    if y == "posterior" and rows["people"].notna().any():
        axes.axhline(rows["people"].mean(), color=style.RED, linewidth=0.8, label="Other annotators")


def _fit(results: Results, axes: Axes, x: pd.Series, fit: Any) -> str:
    """Draw the fitted line, and return its r as text."""
    if np.isnan(fit.r):
        results.note("A trend is undefined where its points are too few or do not vary.")
        return "undefined"
    ends = np.array([x.min(), x.max()])
    line, width, label = ("-", 1.8, "Trend*") if fit.star else ("--", 0.8, "Trend")
    axes.plot(ends, fit.intercept + fit.slope * ends, line, color=style.GREY, linewidth=width, label=label)
    if fit.star:
        results.note(f"*\N{NO-BREAK SPACE}and a bold line: {fit.star}.")
    if not fit.informative:
        results.note("†\N{NO-BREAK SPACE}The answers are not shown to beat chance, so nothing follows from the trend.")
    return f"r = {fit.r:z.2f}{'*' if fit.star else ''}{'' if fit.informative else '†'}"


@output(
    "The five trends that Chochlakis et al. (2025) claim, each with one test over all models and datasets. "
    "r is the correlation within groups of annotators. Its two quantities come from different halves of the texts, "
    "so it is usually weaker than a figure's r. p is one-sided, from permuting whole annotators. A claim holds only "
    "if it also does so in the scores adjusted for chance."
)
def claims(results: Results) -> pd.DataFrame:
    rows = stated_claims(results)
    results.note(f"Prompts: {', '.join(with_modes(results['correlations'])['mode'].unique())}.")
    table = rows[["mode", "claim"]].assign(r=rows["r"].map(_coefficient), p=rows["p"].map(p_value))
    return table.assign(**{"smallest possible p": rows["p_smallest"].map(p_value), "verdict": rows["outcome"]})


@output(
    "Each trend's r and p: by the paper's test over runs, which takes each cell as a point; over whole annotators "
    "within their groups; and split, with the prior and the improvement from different seeds and texts. No p allows "
    "for the others: the verdicts are in the table `claims`. With few perspectives, even an r of 1 is not significant."
)
def correlations(results: Results) -> pd.DataFrame:
    fits = with_modes(results["correlations"])
    tests = {
        "over runs": ("r", "p_runs"),
        "over annotators": ("r_annotators", "p_annotators"),
        "split": ("r_split", "p_split"),
    }
    table = fits[["model", "dataset", "mode"]].assign(x=fits["x"].map(QUANTITIES), y=fits["y"].map(QUANTITIES))
    for name, (r, p) in tests.items():
        table[f"r {name}"], table[f"p {name}"] = fits[r].map(_coefficient), fits[p].map(p_value)
    table["r beyond base rates"] = fits["r_beyond"].map(_coefficient)
    table["r of base rates"] = fits["r_base_rate"].map(_coefficient)
    table["beats chance"] = fits["informative"].map({True: "yes", False: "not shown"})
    return table.assign(perspectives=fits["perspectives"])


def _coefficient(r: float) -> str:
    return number(r, "z.2f")
