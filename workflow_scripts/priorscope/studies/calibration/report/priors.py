"""The prior that each method measures, beside the model's mean prediction and the true shares."""

from itertools import product

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from priorscope.common.errors import listing
from priorscope.config.experiments import UNCALIBRATED
from priorscope.report import charts, style
from priorscope.report.crosstabs import varying
from priorscope.report.outputs import SPREAD, output
from priorscope.report.results import Results
from priorscope.studies.calibration.report.runs import class_words, few_panels, one_setting, true_shares
from priorscope.studies.calibration.selection import headline

MOST_ROWS = 6  # with more datasets, each has one panel
NARROWEST_PANEL = 1.5  # inches
BARS_PER_INCH = 18


@output(f"The prior that each method divides by, the uncalibrated mean prediction and the true shares. {SPREAD}")
def priors(results: Results, datasets: list[str]) -> Figure:
    """Draw a row of panels per dataset, with as many models and label spaces as fit."""
    predicted = results["distributions"].rename(columns={"probability": "prior"})
    predicted = predicted[predicted["method"] == UNCALIBRATED]
    measured = pd.concat([predicted, headline(results["priors"])]) if len(results["priors"]) else predicted
    rows, words = one_setting(results, measured[measured["dataset"].isin(datasets)]), class_words(results)
    most_bars = max(len(words[name]) for name in datasets) * (rows["method"].nunique() + 1)
    fitting = int(
        np.clip(charts.figure_width() * BARS_PER_INCH / most_bars, 1, charts.figure_width() // NARROWEST_PANEL or 1)
    )
    rows = few_panels(results, rows, fitting if len(datasets) <= MOST_ROWS else 1)
    titles, shares = results.method_titles, true_shares(results)
    if absent := [title for name, title in titles.items() if name not in set(rows["method"])]:
        results.note(f"Not shown, since they divide by no single prior: {listing(absent, len(absent))}.")
    looks = style.method_looks(titles)
    looks = {**looks, UNCALIBRATED: ("Mean prediction", *looks[UNCALIBRATED][1:])}
    keys = ["dataset", *varying(rows, ["model", "label_space"])]
    cells = list(product(*(rows[key].unique() for key in keys)))
    settings = len(cells) // max(1, rows["dataset"].nunique())
    columns = settings if settings > 1 else charts.even_columns(len(cells), fitting)
    figure, axes = charts.panels(len(cells), columns, 1.45, True, narrow=most_bars < 40, exact=True)
    for ax, names in zip(axes, cells, strict=True):
        classes, panel = words[names[0]], rows[(rows[keys] == list(names)).all(axis=1)]
        charts.compare(ax, panel.assign(label=panel["label"].map(classes)), "label", "method", "prior", looks)
        places, true = np.arange(len(classes)), shares[names[0]].reindex(list(classes), fill_value=0)
        ax.hlines(true, places - 0.45, places + 0.45, "black", linewidth=0.8, linestyles=":", label="True share")
        ax.set_title(", ".join(results.titled(pd.DataFrame([names], columns=keys)).iloc[0]))
        ax.set_ylim(0, 1)
        charts.outer_ylabel(ax, "Estimated prior")
    return charts.legend(figure)
