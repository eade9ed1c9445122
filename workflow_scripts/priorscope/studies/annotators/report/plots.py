"""The annotator study's figures, other than its trends."""

from itertools import zip_longest

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from priorscope.config.experiments import UNCALIBRATED
from priorscope.data.annotations import AGGREGATE
from priorscope.report import charts, heatmaps, style
from priorscope.report.crosstabs import number
from priorscope.report.outputs import SPREAD, output
from priorscope.report.results import PERSPECTIVE_TITLES, Results
from priorscope.studies.annotators.headline import PANEL, by_metric
from priorscope.studies.annotators.metrics import ADJUSTED, SET_METRICS
from priorscope.studies.annotators.report.marks import (
    LINES,
    bars_by_perspective,
    bars_with_references,
    has_many_models,
    reference_lines,
)
from priorscope.studies.annotators.report.runs import (
    METRIC_TITLES,
    SHOWN_METRICS,
    best_annotators,
    calibration_stages,
    runs,
    shown_metric,
    why_no_lead_is_tested,
)

MOST_MODELS_IN_NARROW_PANELS = 6


@output(f"Each model's score on the aggregate. Demux, if it was trained, is a fine-tuned encoder. {LINES} {SPREAD}")
def baselines(results: Results) -> Figure:
    rows = results.titled(runs(results))
    rows = rows[(rows["perspective"] == AGGREGATE) & (rows["stage"] == "posterior")]
    looks, demux = style.looks_for(rows["mode"].unique()), None
    if "demux" in results.paths:
        demux = results.titled(results["demux"]).merge(rows[["dataset", "group"]].drop_duplicates())
    cells = [(panel, metric) for _, panel in rows.groupby("dataset", sort=False) for metric in _baseline_metrics(panel)]
    columns = len(SET_METRICS) + (rows["metric"] == "average_precision").any()
    figure, axes = charts.panels(len(cells), columns if rows["model"].nunique() <= MOST_MODELS_IN_NARROW_PANELS else 2)
    for ax, (panel, metric) in zip(axes, cells, strict=True):
        dataset = panel["dataset"].iloc[0]
        if panel["scale"].iloc[0] == "sets" and metric in SET_METRICS:
            ax.axhline(panel[f"none_{metric}"].mean(), color=style.GREY, linestyle="-.", label="Always none")
        if demux is not None:
            trained = demux.loc[demux["dataset"] == dataset, metric].mean()
            ax.axhline(trained, color=style.PINK, linestyle="--", label="Demux")
        bars_with_references(ax, by_metric(panel, metric), "model", "mode", looks)
        ax.set_title(dataset)
    if rows.groupby(["dataset", "mode"])["group"].nunique().groupby("dataset").nunique().max() > 1:
        results.note("Means are over groups, and CoT ran only on those that have chains.")
    charts.drop_repeated_ticks(figure)
    return charts.legend(figure)


def _baseline_metrics(rows: pd.DataFrame) -> list[str]:
    shown = SHOWN_METRICS[rows["scale"].iloc[0]]
    return [*shown, "average_precision"] if (rows["metric"] == "average_precision").any() else shown


@output(
    "Each model's score on the aggregate, beside that on the annotator with the largest lead over it. Where nobody is "
    "shown to be followed better, the annotators' mean takes that place. A row's first metric is that of the test. "
    f"{LINES} {SPREAD}"
)
def best_annotator(results: Results) -> Figure:
    rows = runs(results, stage="posterior").dropna(subset="rows")
    best = best_annotators(results).query("is_better")[[*PANEL, "group", "annotator"]]
    rows = results.titled(rows.merge(best, "left", PANEL, suffixes=("", "_of_best")))
    is_aggregate, is_best = rows["perspective"] == AGGREGATE, rows["perspective"] == rows["annotator"]
    is_shown = (rows["group"] == rows["group_of_best"]) & (is_aggregate | is_best)
    rows = rows[is_shown.where(rows["annotator"].notna(), is_aggregate | rows["is_annotator"])]
    rows = rows.assign(kind=np.where(rows["is_annotator"], "annotator", "aggregate"))
    looks = {
        "aggregate": ("Aggregate, same texts", style.GREY, "o"),
        "annotator": ("The named annotator, or the mean of all", style.SKY, "o"),
    }
    cells, columns = rows.groupby(["dataset", "mode"], sort=False), len(SET_METRICS) + (rows["scale"] == "sets").any()
    figure, axes = charts.panels(len(cells) * columns, columns, 1.7)
    for row, ((dataset, mode), panel) in enumerate(cells):
        headline, scale = panel[["metric", "scale"]].iloc[0]
        metrics = dict.fromkeys([ADJUSTED[headline], headline, *SHOWN_METRICS[scale]])
        for ax, metric in zip_longest(axes[row * columns : (row + 1) * columns], list(metrics)[:columns]):
            if metric is None:
                ax.remove()
                continue
            bars_with_references(ax, by_metric(panel, metric), "model", "kind", style.recoloured(looks), by_series=True)
            _name_annotators(ax, panel.drop_duplicates("model")["annotator"])
            ax.set_title(f"{dataset}\n{mode}", size="small")
    whom = "A named annotator" if len(best) else "No annotator"
    verdict = f"{whom} is shown to be followed better than the aggregate. The test uses a row's first metric."
    results.note(why_no_lead_is_tested(results) or verdict)
    charts.drop_repeated_ticks(figure)
    return charts.legend(figure)


def _name_annotators(axes: Axes, names: pd.Series) -> None:
    """Write each model's annotator, if it has one, at the foot of its second bar."""
    for place, name in enumerate(names):
        if pd.notna(name):
            text = f" {charts.shortened(style.renamed(name))}"
            axes.text(place + 0.2, 0, text, rotation=90, ha="center", va="bottom", size="x-small", in_layout=False)


@output(f"Prior, posterior and calibrated posterior for each perspective, by scored decoding. {SPREAD}")
def calibrated(results: Results) -> Figure:
    rows = calibration_stages(results).sort_values("is_annotator", ascending=False, kind="stable")
    methods = style.method_looks(results.method_titles)
    looks = {"Prior": ("Prior", "#CCCCCC", "o"), "Posterior": ("Posterior", style.GREY, "o")}
    looks |= {look[0]: look for name, look in methods.items() if name != UNCALIBRATED}
    second = shown_metric(rows, 1)
    both = pd.concat([rows, by_metric(rows, second)[second != rows["metric"]]], ignore_index=True)
    return bars_by_perspective(results, both, style.recoloured(looks), columns=2)


@output(f"Performance on an annotator's labels as other annotators' replace them in the demonstrations. {SPREAD}")
def replacement(results: Results) -> Figure:
    rows = results.titled(runs(results, replaced=True, stage="posterior", prompting="icl"))
    together = has_many_models(results, rows)
    keys, series = (["dataset"], "model") if together else (["model", "dataset"], "perspective")
    looks = style.looks_for(rows.loc[rows["is_annotator"], series].unique())
    cells = list(rows.groupby([*keys, "mode"], sort=False))
    figure, axes = charts.panels(len(cells), 2, 2.2, narrow=not together)
    for ax, ((*subject, mode), panel) in zip(axes, cells, strict=True):
        members = panel[panel["is_annotator"]]
        for name, line in members.groupby(series, sort=False):
            title, colour, marker = looks[name]
            ax.plot(_by_share_replaced(line).mean(), color=colour, marker=marker, label=title, alpha=0.7)
        if not together:
            seeds = _by_share_replaced(members)
            spread = seeds.std().fillna(0)
            ax.errorbar(seeds.columns, seeds.mean(), spread, fmt="ko-", linewidth=1.6, label="Mean of annotators")
            vote = panel.loc[panel["perspective"] == AGGREGATE, "value"].mean()
            ax.axhline(vote, color="black", linestyle="--", label="Aggregate, on its own labels")
        reference_lines(ax, members)
        ax.set(title=f"{', '.join(subject)}\n{mode}", xlabel="Demonstration labels replaced (%)")
        ax.set_ylabel(METRIC_TITLES[panel["metric"].iloc[0]])
    charts.same_scales(axes, [tuple(panel[["dataset", "metric"]].iloc[0]) for _, panel in cells])
    return charts.legend(figure)


def _by_share_replaced(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the scores with a row for each seed, and a column for each percentage of labels replaced."""
    return rows.pivot_table("value", "seed", 100 * rows["replaced"])


@output(
    "Krippendorff's alpha between each two perspectives, over the texts that a group shares. Chance is 0.",
    is_of_cells=False,
)
def agreement(results: Results) -> Figure:
    pairs = results.titled(results["agreement"]).replace(dict.fromkeys(["first", "second"], PERSPECTIVE_TITLES))
    cells = pairs.groupby(["dataset", "group"], sort=False)
    overall = results.titled(results["perspectives"]).groupby(["dataset", "group"])[["group_alpha", "scale"]].first()
    figure, axes = charts.panels(len(cells), 2, min(3, 1 + 0.3 * cells["first"].nunique().max()), narrow=True)
    for ax, ((dataset, group), pairs) in zip(axes, cells, strict=True):
        names = list(pd.unique(pairs[["first", "second"]].to_numpy().ravel()))
        table = pairs.pivot(index="second", columns="first", values="alpha").loc[names[1:], names[:-1]]
        texts = table.map(lambda alpha: number(alpha, ".2f")).where(np.tri(len(table), dtype=bool), "")
        heatmaps.draw(ax, table, texts, charts.panel_inches(ax), texts, cmap="Blues", vmin=0, vmax=1)
        alpha, scale = overall.loc[dataset, group]
        ax.set_title(f"{dataset}: annotators' {'ordinal ' if scale == 'ordinal' else ''}alpha {alpha:.2f}")
    results.note("Krippendorff's alpha: 1 is full agreement, and 0 is chance.")
    return figure
