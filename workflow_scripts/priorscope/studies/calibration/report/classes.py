"""Results by class: confusion matrices before and after calibration, and precision, recall and F1."""

from itertools import product

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from priorscope.report import charts, heatmaps
from priorscope.report.crosstabs import number, varying, widen
from priorscope.report.outputs import output
from priorscope.report.printing import Table
from priorscope.report.results import Results
from priorscope.studies.calibration.report.emphasis import BEST, best_of
from priorscope.studies.calibration.report.runs import (
    class_words,
    few_panels,
    first_method,
    one_setting,
    scored,
    setting_keys,
)
from priorscope.studies.calibration.selection import SETTING, headline

MOST_ROWS = 6  # with more datasets, a row holds two
# In inches.
SMALLEST_CELL, SMALLEST_PANEL, GAP, NAMES_WIDTH, COLOUR_BAR_WIDTH = 0.11, 0.7, 0.1, 0.85, 0.8
TIE = "(tie)"


@output("Confusion matrices before and after calibration, with rows counted over all seeds.")
def confusion(results: Results, datasets: list[str]) -> Figure:
    """Draw a row of matrices per dataset: as many methods, and then models and label spaces, as fit."""
    counts, words = one_setting(results, headline(results["confusions"])), class_words(results)
    counts, most_classes = counts[counts["dataset"].isin(datasets)], max(len(words[name]) for name in datasets)
    room, smallest = charts.figure_width() - COLOUR_BAR_WIDTH, GAP + max(SMALLEST_PANEL, SMALLEST_CELL * most_classes)
    abreast = 2 if len(datasets) > MOST_ROWS and room / 2 >= NAMES_WIDTH + 2 * smallest else 1
    fitting = max(2, int((room / abreast - NAMES_WIDTH) / smallest))
    counts = few_panels(results, counts, fitting // max(1, counts["method"].nunique()))
    if counts["method"].nunique() > fitting:
        counts = _first_and_best(results, counts, fitting)
    keys = [*varying(counts, ["model", "label_space"]), "method"]
    row, shown = counts[keys].drop_duplicates(), counts["dataset"].unique()
    side = min((room / abreast - NAMES_WIDTH) / max(1, len(row)) - GAP, 0.7 + 0.15 * most_classes)
    height = side + 0.15 * len(keys) + 0.55
    figure, axes = charts.panels(len(shown) * len(row), abreast * len(row), height, exact=True)
    figure.set_figwidth(COLOUR_BAR_WIDTH + abreast * (NAMES_WIDTH + len(row) * (side + GAP)))
    titles = results.titled(row).assign(method=row["method"].map(results.method_titles))
    for ax, (dataset, place) in zip(axes, product(shown, range(len(row))), strict=True):
        table = _matrix(counts[counts["dataset"] == dataset].merge(row.iloc[[place]]), words[dataset])
        shares = table.div(table.sum(axis=1), axis=0)
        image = heatmaps.draw(ax, shares, table.map(str), (side, side), cmap="Blues", vmin=0, vmax=1)
        ax.set_title("\n".join(titles.iloc[place]), size="small")
        if place:
            ax.set_yticks([])
        else:
            ax.set_ylabel(results.dataset_titles[dataset])
    results.note("Rows are true classes and columns predicted ones, counted over all seeds.")
    heatmaps.colour_bar(figure, image, axes, "Share of the true class")
    return figure


def _first_and_best(results: Results, counts: pd.DataFrame, most: int) -> pd.DataFrame:
    """Keep the reference method and the best of the others, `most` methods in all."""
    first = first_method(results)
    means = headline(scored(results)).merge(counts[SETTING].drop_duplicates()).groupby("method")["score"].mean()
    others = means.drop(first, errors="ignore").nlargest(most - 1).index
    results.note("Of the other methods, only the best over all datasets are shown; report.html has each.")
    return counts[counts["method"].isin([first, *others])]


def _matrix(rows: pd.DataFrame, words: dict[str, str]) -> pd.DataFrame:
    """Return the (true class, predicted class) counts, with a column for ties if there are any."""
    place = {label: position for position, label in enumerate(words)}
    counts = np.zeros((len(words), len(words) + 1), dtype=int)
    predicted = rows["prediction"].map(place).fillna(len(words)).astype(int)
    np.add.at(counts, (rows["label"].map(place).astype(int), predicted), rows["rows"])
    table = pd.DataFrame(counts, list(words.values()), [*words.values(), TIE])
    return table if counts[:, -1].any() else table.iloc[:, :-1]


@output("Each class's precision, recall and F1, with rows counted over all seeds.")
def classes(results: Results) -> Table:
    counts = headline(results["confusions"])
    setting = [*setting_keys(counts), "label_space", "dataset"]
    scores = class_scores(counts, [*setting, "method"])
    words = pd.DataFrame(
        [(dataset, *pair) for dataset, pairs in class_words(results).items() for pair in pairs.items()],
        columns=["dataset", "label", "word"],
    )
    runs = counts[[*setting, "method"]].drop_duplicates()
    scores = runs.merge(words).merge(scores).assign(label=lambda rows: rows["word"])
    long = scores.melt([*setting, "label", "method"], ["precision", "recall", "F1"], "score", ignore_index=False)
    long = long.sort_index(kind="stable").reset_index(drop=True)
    keys = [*setting, "label", "score"]
    long = long.assign(
        method=long["method"].map(results.method_titles),
        text=long["value"].map(number),
        best=np.where(best_of(long, "value", keys), "best", ""),
    )
    best = widen(long, keys, "method", "best").iloc[:, len(keys) :] == "best"
    legend = f"{BEST} A class that is never predicted has no precision."
    return Table(widen(long, keys, "method", "text"), best, legend=legend)


def class_scores(counts: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Compute each class's precision, recall and F1 from confusion counts, summed over all but `keys`."""
    parts = {
        "true": counts,
        "predicted": counts.assign(label=counts["prediction"]),
        "right": counts[counts["label"] == counts["prediction"]],
    }
    totals = pd.DataFrame({name: part.groupby([*keys, "label"])["rows"].sum() for name, part in parts.items()})
    true, predicted, right = (totals[name].astype(float).fillna(0) for name in parts)
    scores = {"precision": right / predicted, "recall": right / true, "F1": 2 * right / (true + predicted)}
    return pd.DataFrame(scores).reset_index()
