"""Paired differences, as figures and tables: between methods, and between models, templates or numbers of shots."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from priorscope.report import charts, heatmaps, style
from priorscope.report.crosstabs import number, p_value, widen
from priorscope.report.outputs import output
from priorscope.report.printing import Table
from priorscope.report.results import Results
from priorscope.stats.significance import ALPHA
from priorscope.studies.calibration.report.emphasis import ABOVE, BELOW, TEST, marks_of
from priorscope.studies.calibration.report.runs import (
    averaged,
    baselines,
    metric_title,
    note_datasets,
    note_scope,
    one_setting,
    setting_keys,
    with_method_titles,
)
from priorscope.studies.calibration.selection import ALL

MOST_MODELS_IN_A_ROW = 3
MOST_COLUMNS = 4
# In inches.
ROW_HEIGHT, NARROWEST_COLUMN, WIDEST_COLUMN, NARROWEST_PANEL = 0.15, 0.125, 0.55, 0.9
MARGINS = 2.1  # for the datasets' names and the colour bar
UNTESTED = "x"  # the marker of a difference that has no interval
INTERVALS = "95% intervals over seeds and rows"
CONTRASTS = {
    "model": "each model and the first",
    "template": "each template and the first",
    "shots": "each number of shots and the fewest",
    "demonstration_set": "each set of demonstrations and the first",
}


@output(
    f"Each method's difference in {{metric}} from a baseline, with {INTERVALS}. A marker is filled where Holm's p, "
    "which also allows for the other pairs, is under 0.05."
)
def forest(results: Results) -> Figure:
    rows = results.titled(one_setting(results, _overall_comparisons(results)))
    note_datasets(results, averaged(results))
    results.note(f"Lines are {INTERVALS}.")
    note_scope(results, rows)
    xlabels = f"{metric_title(results)} minus\n" + rows["baseline"].map(results.method_titles).astype("str")
    rows = rows.assign(xlabel=xlabels, significant=marks_of(rows) != "")
    return interval_panels(results, rows, (f"Holm's p < {ALPHA}", "Not significant"))


def interval_panels(results: Results, rows: pd.DataFrame, fills: tuple[str, str]) -> Figure:
    """Draw differences with their intervals: a row per method, and a line per model.

    Many models get a row each instead, in a panel per method. `rows` have `difference`, `low`, `high`, `xlabel` and
    `significant`. `fills` are the legend's titles for a filled marker and an empty one.
    """
    titles = results.method_titles
    colours = {title: colour for title, colour, _ in style.method_looks(titles).values()}
    rows = rows.assign(method=rows["method"].map(titles))
    rows["colour"] = rows["method"].map(colours)
    panel_key, row_key, series_key = "label_space", "method", "model"
    names = [title for title in titles.values() if title in set(rows["method"])]
    if rows["model"].nunique() > MOST_MODELS_IN_A_ROW:
        panel_key, row_key, series_key = "method", "model", "label_space"
        names = list(rows["model"].unique())
    cells, series = rows.groupby(["xlabel", panel_key], sort=False), style.looks_for(rows[series_key].unique())
    height = 0.75 + len(names) * (0.07 + 0.06 * len(series))
    columns = charts.even_columns(len(cells), MOST_COLUMNS)
    figure, axes = charts.panels(len(cells), columns, height, sharey=True, narrow=True)
    for ax, ((xlabel, title), panel) in zip(axes, cells, strict=True):
        if ax is not axes[0]:
            ax.sharex(axes[0])
        _intervals(ax, panel.assign(place=panel[row_key].map(names.index), series=panel[series_key]), series)
        ax.set_yticks(range(len(names)), map(style.renamed, names))
        ax.set(title=title, xlabel=xlabel, ylim=(len(names) - 0.5, -0.5))
    if len(series) > 1:
        for title, _, marker in series.values():
            axes[0].plot([], [], marker, color=style.GREY, label=title)
    else:
        results.note(f"{'Model: ' * (series_key == 'model')}{next(iter(series))}.")
    for title, face in zip(fills, ("black", "white"), strict=True):
        axes[0].plot([], [], "o", color="black", markerfacecolor=face, label=title)
    if rows["low"].isna().any():
        axes[0].plot([], [], UNTESTED, color="black", label="Not tested")
    return charts.legend(figure)


def _intervals(ax: Axes, rows: pd.DataFrame, series: style.Looks) -> None:
    offsets = dict(zip(series, (np.arange(len(series)) - (len(series) - 1) / 2) * 0.75 / len(series), strict=True))
    for row in rows.itertuples():
        place, face = row.place + offsets[row.series], row.colour if row.significant else "white"
        ax.plot([row.low, row.high], [place, place], color=row.colour)
        marker = UNTESTED if np.isnan(row.low) else series[row.series][2]
        ax.plot(row.difference, place, marker, color=row.colour, markerfacecolor=face)
    ax.axvline(0, color="black", linewidth=0.6)
    ax.locator_params(axis="x", nbins=4, min_n_ticks=3)


@output(
    lambda space: (
        f"Each method's gain in {{metric}} over the first baseline, by model and dataset, with {space} labels. "
        f"* marks {TEST}."
    )
)
def gains(results: Results, space: str) -> Figure:
    """Draw a heatmap per method with a column per model or, for a single model, one with a column per method."""
    baseline, rows = baselines(results)[0], results["comparisons"]
    rows = one_setting(results, rows[rows["baseline"] == baseline])
    limit = max(0.01, np.nan_to_num(rows["difference"].abs().max()))  # the same for every label space
    rows = results.titled(rows[rows["label_space"] == space].replace({"dataset": {ALL: "All datasets"}}))
    rows["method"] = rows["method"].map(results.method_titles)
    if len(rows):
        results.note(f"{rows['label_space'].iloc[0]}.")
    datasets = [*results.dataset_titles.values(), *(["All datasets"] if len(results.dataset_titles) > 1 else [])]
    panel_key, column_key = ("method", "model") if rows["model"].nunique() > 1 else ("model", "method")
    names, cells = rows[column_key].unique(), rows.groupby(panel_key, sort=False)

    room = charts.figure_width() - MARGINS
    most_columns = max(1, int(room // max(NARROWEST_PANEL, NARROWEST_COLUMN * len(names))))
    columns = charts.even_columns(len(cells), most_columns)
    size = min(room / columns, max(NARROWEST_PANEL, WIDEST_COLUMN * len(names))), ROW_HEIGHT * len(datasets)
    figure, axes = charts.panels(len(cells), columns, size[1] + 0.3, sharey=True, exact=True)
    results.note(f"* {TEST}.")
    note_scope(results, rows)
    figure.set_figwidth(min(charts.figure_width(), MARGINS + 1.08 * size[0] * columns))
    for ax, (title, panel) in zip(axes, cells, strict=True):
        table = panel.pivot(index="dataset", columns=column_key, values=["difference", "p_holm"])
        differences, p = (table[key].reindex(index=datasets, columns=names) for key in ("difference", "p_holm"))
        marks = pd.DataFrame(np.where(p < ALPHA, "*", ""), p.index, p.columns)
        texts = (differences.map("{:+.2f}".format).replace(["-0.00", "+0.00"], "0.00") + marks).where(
            differences.notna(), "–"
        )
        image = heatmaps.draw(
            ax, differences, texts, size, marks, ax in axes[-columns:], cmap="RdBu", vmin=-limit, vmax=limit
        )
        if len(datasets) > 1:
            ax.axhline(len(datasets) - 1.5, color="black", linewidth=0.6)
        ax.set_title(str(title))
    heatmaps.colour_bar(figure, image, axes, f"{metric_title(results)} minus\n{results.method_titles[baseline]}")
    return figure


@output(f"Differences in {{metric}} over all datasets, with {INTERVALS}.")
def intervals(results: Results) -> Table:
    rows = with_method_titles(results, _overall_comparisons(results))
    return _with_intervals(results, rows, [*setting_keys(rows), "label_space", "method", "sees", "baseline"])


@output(lambda axis: f"Differences in {{metric}} between {CONTRASTS[axis]}, over all datasets, with {INTERVALS}.")
def contrasts(results: Results, axis: str) -> Table:
    """Tabulate the differences from the axis's first value. contrasts.csv has all pairs."""
    rows = results["contrasts"]
    rows = rows[(rows["axis"] == axis) & (rows["dataset"] == ALL)]
    rows = with_method_titles(results, rows[~rows["reference"].isin(rows[axis].astype("str"))])
    if axis == "model":
        rows["reference"] = rows["reference"].map(results.model_titles)
    others = [key for key in (*setting_keys(rows), "label_space") if key != axis]
    rows = rows.iloc[np.argsort(rows.groupby([*others, axis], sort=False).ngroup(), kind="stable")]
    return _with_intervals(results, rows, [*others, "reference", axis, "method"])


@output(f"Datasets on which a method is above a baseline, not shown to differ, or below it, at {TEST}.")
def wins(results: Results) -> pd.DataFrame:
    rows = with_method_titles(results, results["comparisons"])
    rows = rows[rows["dataset"] != ALL]
    keys = [*setting_keys(rows), "label_space", "method", "sees"]
    counts = rows.groupby([*keys, "baseline"], sort=False)["outcome"].agg(_tally)
    note_scope(results, rows)
    counts = counts.reset_index()
    return widen(counts.assign(baseline="win / tie / loss against " + counts["baseline"]), keys, "baseline", "outcome")


def _tally(outcomes: pd.Series) -> str:
    counts, untested = (str((outcomes == each).sum()) for each in ("win", "tie", "loss")), sum(outcomes == "undefined")
    return " / ".join(counts) + (f" ({untested} not tested)" if untested else "")


def _overall_comparisons(results: Results) -> pd.DataFrame:
    """Return the comparisons over all datasets, in the order of the baselines."""
    rows = results["comparisons"]
    return pd.concat(rows[(rows["dataset"] == ALL) & (rows["baseline"] == name)] for name in baselines(results))


def _with_intervals(results: Results, rows: pd.DataFrame, keys: list[str]) -> Table:
    note_scope(results, rows)
    signed = rows[["difference", "low", "high"]].map(lambda value: number(value, "+.3f"))
    frame = pd.concat([rows[keys], signed, rows[["p", "p_holm"]].map(p_value)], axis=1)
    legend = f"{ABOVE} is above and {BELOW} below 0 at Holm's p < {ALPHA}, which allows for the other pairs."
    return Table(frame, marks=pd.DataFrame({"difference": marks_of(rows)}), legend=legend)
