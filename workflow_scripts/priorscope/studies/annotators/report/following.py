"""Whom a model follows: the figures and the table of `follows` and `cross_scores`."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from priorscope.data.annotations import AGGREGATE
from priorscope.report import charts, heatmaps, style
from priorscope.report.crosstabs import number, p_value, varying
from priorscope.report.outputs import output
from priorscope.report.results import PERSPECTIVE_TITLES, Results
from priorscope.studies.annotators.claims import UNTESTABLE
from priorscope.studies.annotators.metrics import ADJUSTED
from priorscope.studies.annotators.report.marks import MOST_MODELS_APART
from priorscope.studies.annotators.report.runs import (
    METRIC_TITLES,
    leads,
    metric_name,
    why_no_lead_is_tested,
    with_modes,
)

LEAD = (
    "A lead is the model's score when it is shown an annotator's labels and judged by them, less the same for the "
    "aggregate. Scores are adjusted for chance, so that using many labels is no advantage. The 95% intervals allow for "
    "the texts, the seeds and all the comparisons."
)
MOST_IN_NARROW_PANELS = 4  # perspectives
NAMES_WIDTH = 0.6  # inches, that the rows' names take from a panel


@output(f"Does a model follow an annotator better than the aggregate? Yes, where a line lies above 0. {LEAD}")
def follows(results: Results) -> Figure:
    rows = results.titled(leads(results))
    reasons = "; ".join(rows["undefined"].dropna().unique())
    if untested := why_no_lead_is_tested(results):
        raise charts.NothingToDraw(untested)
    cells, looks = rows.groupby(["dataset", "mode"], sort=False), style.looks_for(rows["model"].unique())
    figure, axes = charts.panels(len(cells), 1 if len(looks) > MOST_MODELS_APART else 2, 2, narrow=len(looks) == 1)
    for ax, ((dataset, mode), panel) in zip(axes, cells, strict=True):
        _intervals(ax, panel, looks)
        ax.set(title=f"{dataset}, {mode}", ylabel=f"Lead over the aggregate\n({metric_name(panel['metric'].iloc[0])})")
        ax.set_xlabel("Annotator")
    charts.drop_repeated_xlabels(axes)
    results.note("Lines are 95% intervals. A filled marker is an annotator who is followed better than the aggregate.")
    if reasons:
        results.note(f"A lead without a line cannot be tested: {reasons}.")
    return charts.legend(figure)


def _intervals(axes: Axes, rows: pd.DataFrame, looks: style.Looks) -> None:
    """Draw each annotator's leads side by side, one for each model."""
    places, annotators = pd.MultiIndex.from_frame(rows[["group", "annotator"]]).factorize()
    offsets = dict(zip(looks, (np.arange(len(looks)) - (len(looks) - 1) / 2) * 0.7 / len(looks), strict=True))
    for model, own in rows.assign(at=places + rows["model"].map(offsets)).groupby("model", sort=False):
        title, colour, marker = looks[model]
        axes.vlines(own["at"], own["low"], own["high"], color=colour)
        axes.plot(own["at"], own["difference"], marker, color=colour, markerfacecolor="white", label=title)
        axes.plot(own["at"], own["difference"].where(own["is_better"]), marker, color=colour)
    axes.axhline(0, color="black", linewidth=0.6)
    axes.set_xlim(-0.5, len(annotators) - 0.5)
    charts.name_ticks(axes, [style.renamed(annotator) for _, annotator in annotators])


@output(
    "The model's score, adjusted for chance, when its prompt has one perspective's labels and another's judge it. A "
    "dark diagonal means that it follows whom it is shown. A dark column means that it leans to that perspective, "
    "whomever it is shown."
)
def cross_scores(results: Results) -> Figure:
    rows = results.titled(with_modes(results["cross_scores"]))
    rows = rows.replace(dict.fromkeys(["prompted_with", "scored_against"], PERSPECTIVE_TITLES))
    if rows["model"].nunique() > MOST_MODELS_APART:
        rows = rows.assign(model="Mean of the models")
        results.note("Scores are means over the models; cross_scores.csv has each.")
    cells, named = rows.groupby(["model", "dataset", "mode", "group"], sort=False), varying(rows, ["model", "dataset"])
    size = max((panel["scored_against"].nunique() for _, panel in cells), default=0)
    columns = charts.even_columns(len(cells), 3 if size <= MOST_IN_NARROW_PANELS else 2)
    figure, axes = charts.panels(len(cells), columns, min(3.4, 1.3 + 0.2 * size), narrow=True)
    for ax, (_, panel) in zip(axes, cells, strict=True):
        names = sorted(panel["scored_against"].unique(), key=AGGREGATE.__eq__)
        table = panel.pivot_table("adjusted_score", "prompted_with", "scored_against").loc[names, names]
        texts = table.map(lambda score: number(score, "z.2f"))
        width, height = charts.panel_inches(ax)
        heatmaps.draw(ax, table, texts, (width - NAMES_WIDTH, height), cmap="Blues", vmin=0, vmax=1)
        first = panel.iloc[0]
        title = f"{', '.join(first[named])}\n{first['mode']}, {metric_name(ADJUSTED[first['metric']])}"
        ax.set_title(title.strip(), size="small")
        ax.set_xlabel("Scored against")
        charts.outer_ylabel(ax, "Prompted with")
    charts.drop_repeated_xlabels(axes)
    heatmaps.colour_bar(figure, axes[0].images[0], axes, "Score")
    return figure


@output(f"Does a model follow an annotator better than the aggregate? {LEAD} p is two-sided.")
def follows_table(results: Results) -> pd.DataFrame:
    rows = leads(results).rename(columns={"annotator": "perspective", "difference": "lead"})
    tested = rows["is_better"].map({True: "yes", False: "no"}).mask(rows["high"] < 0, "no, significantly worse")
    verdicts = (f"{UNTESTABLE}: " + rows["undefined"]).fillna(tested)
    table = rows[["model", "dataset", "mode", "group", "perspective"]].assign(metric=rows["metric"].map(METRIC_TITLES))
    table[["lead", "low", "high"]] = rows[["lead", "low", "high"]].map(lambda value: number(value, "+z.3f"))
    return table.assign(p=rows["p"].map(p_value), better=verdicts)
