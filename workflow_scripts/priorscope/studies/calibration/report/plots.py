"""The figures of the calibration study."""

import re
from collections.abc import Sequence
from itertools import product

import pandas as pd
from matplotlib.figure import Figure

from priorscope.report import charts, style
from priorscope.report.crosstabs import varying
from priorscope.report.outputs import SPREAD, output
from priorscope.report.results import Results
from priorscope.studies.calibration.report.runs import (
    AXES,
    averaged,
    distributions,
    experiment_of,
    metric_title,
    note_datasets,
    one_setting,
)
from priorscope.studies.calibration.selection import choosable, headline

MOST_DATASETS_SHOWN = 6
AXIS_PHRASES = {
    "shots": "the number of demonstrations",
    "template": "prompt template",
    "demonstration_set": "the set of demonstrations",
}


@output(f"{{Metric}} of each method. {SPREAD}")
def methods(results: Results) -> Figure:
    """Draw bars by dataset if the datasets are few, else by category."""
    runs = one_setting(results, headline(averaged(results)))
    x = "dataset" if runs["dataset"].nunique() <= MOST_DATASETS_SHOWN else "category"
    if runs[x].nunique() > 1:
        runs = pd.concat([runs, runs.assign(**{x: "All datasets"})])
    _note_models(results, runs)
    return _by_label_space(results, runs, x, columns=1 if runs[x].nunique() > 2 else 2)


@output(f"{{Metric}} by model, over all datasets. {SPREAD}")
def by_model(results: Results) -> Figure:
    runs = _with_sizes(results, one_setting(results, headline(averaged(results))))
    note_datasets(results, runs)
    return _by_label_space(results, runs, "model", columns=1 if runs["model"].nunique() > 3 else 2)


@output(lambda axis: f"{{Metric}} by {AXIS_PHRASES[axis]}. {SPREAD}")
def by_axis(results: Results, axis: str) -> Figure:
    runs = one_setting(results, headline(averaged(results)), free=axis)
    _note_models(results, runs)
    note_datasets(results, runs)
    if axis == "demonstration_set":
        runs = runs[runs["shots"] > 0]
    if axis == "shots":
        runs = runs.sort_values(axis, kind="stable")
    return _by_label_space(results, runs, axis, columns=2, lines=axis == "shots", xlabel=AXES[axis].capitalize())


@output(lambda spaces: f"{{Metric}} by model size, family and category, with {' and '.join(spaces)} labels. {SPREAD}")
def by_size(results: Results, spaces: list[str]) -> Figure:
    return _size_panels(results, spaces, by_category=True)


@output(f"{{Metric}} by model size and family, as the mean over all datasets. {SPREAD}")
def by_size_mean(results: Results) -> Figure:
    return _size_panels(results, experiment_of(results).label_spaces, by_category=False)


def _size_panels(results: Results, spaces: Sequence[str], by_category: bool) -> Figure:
    """Draw a row of panels per family, and a column per label space and category."""
    runs = one_setting(results, headline(averaged(results)))
    runs = results.titled(_with_sizes(results, runs[runs["label_space"].isin(spaces)]))
    if not by_category or runs["category"].nunique() == 1:
        note_datasets(results, runs)
    keys = ["family", "label_space", *(["category"] if by_category else [])]
    cells, families = list(product(*(runs[key].unique() for key in keys))), runs["family"].unique()
    figure, axes = charts.panels(len(cells), len(cells) // max(1, len(families)), 1.7, sharey=True, narrow=True)
    for ax, (family, *titles) in zip(axes, cells, strict=True):
        panel = runs[(runs[keys] == [family, *titles]).all(axis=1)]
        charts.compare(ax, panel, "size", "method", "score", style.method_looks(results.method_titles), lines=True)
        ax.set_title("\n".join(title[:1].upper() + title[1:] for title in reversed(titles)), size="small")
        ax.set_xlabel("" if by_category else "Model size")
        charts.outer_ylabel(
            ax, metric_title(results) if list(families) == ["Other"] else f"{family}\n{metric_title(results)}"
        )
    return charts.legend(figure)


@output(f"In-Context Calibration by the weight λ of its unshuffled term. {SPREAD}")
def by_lambda(results: Results) -> Figure:
    runs = one_setting(results, averaged(results))
    runs = runs[runs["lambda"].notna()]
    runs = choosable(runs).sort_values("lambda", kind="stable")
    _note_models(results, runs)
    looks = style.looks_for(runs["category"].unique())
    if len(looks) > 1:
        runs = pd.concat([runs, runs.assign(category="all datasets")])
        looks = {**looks, "all datasets": ("All datasets", "black", "o")}
    spaces = results.titled(runs).groupby("label_space", sort=False)
    figure, axes = charts.panels(len(spaces), charts.even_columns(len(spaces), 3), sharey=True, narrow=True)
    for ax, (space, panel) in zip(axes, spaces, strict=True):
        charts.compare(ax, panel, "lambda", "category", "score", looks, lines=True)
        ax.set(title=space, xlabel="λ")
        charts.outer_ylabel(ax, metric_title(results))
    return charts.legend(figure)


@output(f"Your methods by the values of their parameters, over all datasets. {SPREAD}")
def by_parameters(results: Results) -> Figure:
    runs = one_setting(results, averaged(results))
    runs = runs[runs["method"].isin(results.description.varied_methods)]
    _note_models(results, runs)
    note_datasets(results, runs)
    runs = results.titled(runs.assign(variant=runs["variant"].str.replace("=", " = ")))
    runs = runs.sort_values("variant", key=lambda variants: variants.map(_numbers_in_order), kind="stable")
    looks, groups = style.looks_for(runs["model"].unique()), runs.groupby(["method", "label_space"], sort=False)
    figure, axes = charts.panels(len(groups), 1, sharey=True)
    for ax, ((method, space), panel) in zip(axes, groups, strict=True):
        charts.compare(ax, panel, "variant", "model", "score", looks)
        ax.set(title=f"{results.method_titles.get(method, method)}: {space}")
        charts.outer_ylabel(ax, metric_title(results))
    return charts.legend(figure)


@output(f"The mean predicted probability of each class under each set of demonstrations. {SPREAD}")
def shortcut(results: Results) -> Figure:
    frame = results.titled(distributions(results))
    keys = ["model", "dataset", *varying(frame, ["label_space", "template"])]
    cells, looks = frame.groupby(keys, sort=False), style.looks_for(frame["label"].unique())
    figure, axes = charts.panels(len(cells), 2, sharey=True)
    for ax, (names, panel) in zip(axes, cells, strict=True):
        charts.compare(ax, panel, "demonstrations", "label", "probability", looks)
        ax.axhline(1 / panel["label"].nunique(), color="black", linestyle=":", linewidth=0.7, label="Uniform")
        ax.set(title=", ".join(names), xlabel="Demonstrations")
        charts.outer_ylabel(ax, "Mean probability")
    return charts.legend(figure)


def _numbers_in_order(variant: str) -> tuple[str | float, ...]:
    """Return a sort key under which `weight = 2` comes before `weight = 10`."""
    parts = re.split(r"(?<== )(-?\d+\.?\d*(?:e[-+]?\d+)?)", variant)
    return tuple(float(part) if place % 2 else part for place, part in enumerate(parts))


def _by_label_space(
    results: Results, runs: pd.DataFrame, x: str, columns: int, lines: bool = False, xlabel: str = ""
) -> Figure:
    spaces = results.titled(runs).groupby("label_space", sort=False)
    is_small = runs[x].nunique() <= 3
    columns = 3 if is_small and (len(spaces), columns) == (3, 2) else columns
    figure, axes = charts.panels(len(spaces), columns, sharey=True, narrow=is_small)
    for ax, (space, panel) in zip(axes, spaces, strict=True):
        charts.compare(ax, panel, x, "method", "score", style.method_looks(results.method_titles), lines)
        ax.set(title=space, xlabel=xlabel)
        charts.outer_ylabel(ax, metric_title(results))
    return charts.legend(figure)


def _with_sizes(results: Results, runs: pd.DataFrame) -> pd.DataFrame:
    """Add each model's `family` and `size`, and sort by them. A size that is unknown or shared is the model's title."""
    models = pd.DataFrame({name: dict(results.description.models[name]) for name in results.model_titles}).T
    models = models.astype({"billions": float})
    sizes = models["billions"].map(lambda size: f"{size:g}B" if size >= 1 else f"{size * 1000:g}M")
    ambiguous = models["billions"].isna() | models.duplicated(["family", "billions"], keep=False)
    models = models.assign(
        size=sizes.mask(ambiguous, pd.Series(results.model_titles)), place=pd.factorize(models["family"])[0]
    )
    return runs.join(models[["family", "billions", "size", "place"]], "model").sort_values(
        ["place", "billions"], kind="stable"
    )


def _note_models(results: Results, runs: pd.DataFrame) -> None:
    models = runs["model"].unique()
    results.note(
        f"Model: {results.model_titles[models[0]]}." if len(models) == 1 else f"Mean over {len(models)} models."
    )
