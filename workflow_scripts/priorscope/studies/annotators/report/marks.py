"""The scores of base rates alone and of the other annotators, as lines in figures and as columns in tables."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from priorscope.report import charts, style
from priorscope.report.crosstabs import number
from priorscope.report.results import Results
from priorscope.studies.annotators.report.runs import METRIC_TITLES

# A column of the runs: its title, colour and line style.
REFERENCES = {"base_rate": ("Base rates alone", "black", ":"), "people": ("Other annotators", style.RED, "-")}
LINES = "The lines are what base rates alone, and the other annotators, score on the same labels."  # for captions
MOST_MODELS_APART = 3  # with more, a panel for each would not fit a page


def bars_by_perspective(results: Results, rows: pd.DataFrame, looks: style.Looks, columns: int) -> Figure:
    """Draw a bar for each `title` of the runs, in a panel for each dataset, mode, metric and model.

    Many models share a panel instead, each with its mean over the annotators.
    """
    rows, keys, x = results.titled(rows), ["model", "dataset", "mode", "metric"], "perspective"
    if has_many_models(results, rows):
        rows, keys, x = rows[rows["is_annotator"]], keys[1:], "model"
    # A dataset's metrics stand side by side, whatever the order of the rows.
    cells = [
        panel for _, runs in rows.groupby(keys[:-1], sort=False) for _, panel in runs.groupby("metric", sort=False)
    ]
    figure, axes = charts.panels(len(cells), columns, 2.1)
    for ax, panel in zip(axes, cells, strict=True):
        bars_with_references(ax, panel, x, "title", looks)
        *subject, mode = panel[keys[:-1]].iloc[0]
        ax.set_title(f"{', '.join(subject)}\n{mode}")
    charts.same_scales(axes, [tuple(panel[["dataset", "metric"]].iloc[0]) for panel in cells])
    return charts.legend(figure)


def has_many_models(results: Results, rows: pd.DataFrame) -> bool:
    """Return whether the models are too many for a panel each. If so, note that only their means are shown."""
    if many := rows["model"].nunique() > MOST_MODELS_APART:
        results.note("Each model is shown by its mean over the annotators; metrics.csv has every perspective.")
    return bool(many)


def bars_with_references(
    axes: Axes, rows: pd.DataFrame, x: str, series: str, looks: style.Looks, by_series: bool = False
) -> None:
    """Draw bars of the runs' `value`, with reference lines over each group of bars, or each bar if `by_series`."""
    charts.compare(axes, rows, x, series, "value", looks)
    posteriors, places = rows[rows["stage"] != "prior"], pd.Index(rows[x].unique())
    names = [name for name in looks if (rows[series] == name).any()]
    parts = [posteriors[posteriors[series] == name] for name in names] if by_series else [posteriors]
    width = 0.8 / len(parts)
    for index, part in enumerate(parts):
        levels = part.groupby(x)[list(REFERENCES)].mean()
        for column, (title, colour, line) in REFERENCES.items():
            if len(known := levels[column].dropna()):
                starts = places.get_indexer(known.index) - 0.4 + index * width
                axes.hlines(known, starts, starts + width, color=colour, ls=line, label=title, linewidth=1, zorder=3)
    axes.set_ylabel(METRIC_TITLES[rows["metric"].iloc[0]])
    if rows["value"].min() >= 0 and rows["base_rate"].min() > 0:
        axes.set_ylim(bottom=0)
    else:  # so that a line at 0 does not hide on the axis
        axes.use_sticky_edges = False
        axes.autoscale_view(scalex=False)


def reference_lines(axes: Axes, rows: pd.DataFrame) -> None:
    """Draw the references across the whole panel, at their means over the runs."""
    for column, (title, colour, line) in REFERENCES.items():
        if rows[column].notna().any():
            axes.axhline(rows[column].mean(), color=colour, linestyle=line, linewidth=0.8, label=title)


def with_references(table: pd.DataFrame, rows: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Add the references to a table as two columns, from the runs that each of its rows sums up."""
    levels = rows[rows["stage"] != "prior"].groupby(keys)[list(REFERENCES)].mean().map(number)
    return table.join(levels.set_axis(["base rates", "other annotators"], axis=1), keys)
