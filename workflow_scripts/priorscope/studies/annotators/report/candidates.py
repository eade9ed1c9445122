"""Figures of the stand-in test and of agreement by the annotators' attributes."""

import textwrap

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from priorscope.common.errors import listing
from priorscope.config.experiments import TRIVIAL_BASELINES, UNCALIBRATED
from priorscope.report import charts, style
from priorscope.report.outputs import output
from priorscope.report.results import Results
from priorscope.stats.stand_in import FEWEST_ITEMS, PASSING_RATE
from priorscope.studies.annotators.candidates import MACHINE
from priorscope.studies.annotators.report.runs import MODE_TITLES

INCHES_PER_ROW = 0.22
NAME_CHARACTERS_PER_INCH = 9  # of the page's width, so that a row's name leaves half of it to the panel
VERDICTS = {
    "recommended": ("Passes and beats the constant", style.BLUE),
    "passes": ("Passes, but no better than the constant", style.ORANGE),
    "fails": ("Fails in one cell or more", style.GREY),
}


def with_candidates(results: Results, rows: pd.DataFrame) -> pd.DataFrame:
    """Add `candidate`: the model and how it was asked, in a few words."""

    def name(row: pd.Series) -> str:
        model = results.model_titles.get(row["model"], row["model"])
        if pd.isna(row["shots"]):
            return f"{model} ({MACHINE})"
        if row["shots"] == 0 and row["method"] in TRIVIAL_BASELINES:
            return f"{results.method_titles[row['method']]} (no language model)"
        mode = [f"{row['shots']}-shot {MODE_TITLES[row['prompting'], row['decoding']]}"] if row["shots"] else []
        method = [results.method_titles[row["method"]]] if row["method"] != UNCALIBRATED else []
        prior = ["prior"] if row.get("stage") == "prior" else []
        return f"{model} ({', '.join([*mode, *method, *prior])})"

    return rows.assign(candidate=pd.Series([name(row) for _, row in rows.iterrows()], rows.index, dtype="str"))


def verdicts(results: Results) -> pd.DataFrame:
    """Return a row for each tested candidate, with means over its runs and the `verdict` of its worst run."""
    rows = with_candidates(results, results["stand_in"].dropna(subset="advantage"))
    means = dict.fromkeys(["winning_rate", "advantage", "constant_advantage"], "mean")
    alls = dict.fromkeys(["passes", "beats_constant", "constant_passes"], "all")
    found = rows.groupby(["dataset", "candidate"], sort=False).agg(
        means | alls | {"p_constant": "max", "constant": "first", "annotators": "min"}
    )
    passes, beats = found["passes"].to_numpy(dtype=bool), found["beats_constant"].to_numpy(dtype=bool)
    return found.assign(verdict=np.select([passes & beats, passes], ["recommended", "passes"], "fails")).reset_index()


@output(
    "The alternative annotator test, as means over cells. The advantage is how often a model agrees with the other "
    "annotators at least as well as the one left out. A model's colour is that of its worst cell."
)
def stand_in(results: Results) -> Figure:
    found = results.titled(verdicts(results))
    datasets = found["dataset"].unique()
    reason = f"no annotator shares {FEWEST_ITEMS} texts with a model and another annotator."
    if found.empty:
        raise charts.NothingToDraw(f"The stand-in test is undefined: {reason}")
    if undefined := [title for title in results.dataset_titles.values() if title not in datasets]:
        results.note(f"Undefined on {listing(undefined)}, where {reason}")
    height = 0.9 + INCHES_PER_ROW * found.groupby("dataset").size().max()
    figure, axes = charts.panels(2 * len(datasets), 2, height, sharey="row")
    for dataset, left, right in zip(datasets, axes[::2], axes[1::2], strict=True):
        rows = found[found["dataset"] == dataset].reset_index(drop=True)
        for verdict, (title, colour) in VERDICTS.items():
            if len(chosen := rows[rows["verdict"] == verdict]):
                left.plot(chosen["winning_rate"], chosen.index, "o", color=colour, label=title, clip_on=False)
                right.plot(chosen["advantage"], chosen.index, "o", color=colour)
        left.axvline(PASSING_RATE, color="black", linestyle="--", linewidth=0.8, label="Needed to pass")
        right.plot(rows["constant_advantage"], rows.index, "|", color="black", markersize=8, label="Best constant")
        left.set(title=dataset, xlabel="Share of annotators it can replace", xlim=(-0.03, 1.03))
        shown = rows[["advantage", "constant_advantage"]].stack()  # with room, or a tiny gap would fill the panel
        right.set(xlabel="Advantage", xlim=(max(0, shown.min() - 0.05) - 0.01, min(1, shown.max() + 0.05) + 0.01))
        _name_rows([left, right], rows["candidate"].tolist())
    return charts.legend(figure)


@output("Whom each model sides with when it is asked for the aggregate. In brackets, the number of annotators.")
def attributes(results: Results) -> Figure:
    rows = results.titled(with_candidates(results, results["attributes"]))
    cells = rows.groupby(["dataset", "attribute"], sort=False)
    most = max([1, *cells["candidate"].nunique()])
    figure, axes = charts.panels(len(cells), 1, 0.9 + INCHES_PER_ROW * (most + 1))
    for ax, ((dataset, attribute), panel) in zip(axes, cells, strict=True):
        names = panel["candidate"].unique().tolist()
        sizes = panel.groupby("value", sort=False)["annotators"].max().nlargest(len(style.COLOURS))
        if len(sizes) < panel["value"].nunique():
            results.note(f"Only the {len(sizes)} commonest values of {attribute} are drawn; attributes.csv has all.")
        for value, (title, colour, marker) in style.looks_for(sizes.index).items():
            points = panel[panel["value"] == value]
            kappas = [*points["kappa"], points["vote_kappa"].mean()]
            places = [*map(names.index, points["candidate"]), len(names)]
            ax.plot(kappas, places, marker, color=colour, alpha=0.8, label=f"{title} ({sizes[value]})")
        ax.axvline(0, color="black", linestyle=":", linewidth=0.8, label="Base rates alone")
        ax.set(title=f"{dataset}, by {attribute}", xlabel="Kappa with those annotators")
        ax.legend(loc="center left", bbox_to_anchor=(1, 0.5))
        _name_rows([ax], [*names, "The aggregate"])
    return figure


def _name_rows(axes: list[Axes], names: list[str]) -> None:
    longest = int(charts.figure_width() * NAME_CHARACTERS_PER_INCH)
    for ax in axes:
        ax.set_yticks(range(len(names)), [textwrap.fill(style.renamed(name), longest) for name in names])
        ax.set_ylim(len(names) - 0.5, -0.5)
        ax.tick_params(axis="y", length=0)
