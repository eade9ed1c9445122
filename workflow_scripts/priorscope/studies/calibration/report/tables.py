"""The tables of the calibration study. An axis of the grid is a column wherever it has several values."""

from dataclasses import replace

import pandas as pd

from priorscope.config.experiments import DEFAULT, UNCALIBRATED
from priorscope.report.crosstabs import cross, number, varying
from priorscope.report.outputs import OVER_SEEDS, output
from priorscope.report.printing import Table
from priorscope.report.results import Results
from priorscope.studies.calibration.report.emphasis import BEST, best_of, marked, scores
from priorscope.studies.calibration.report.runs import (
    METRIC_NAMES,
    averaged,
    distributions,
    experiment_of,
    scored,
    setting_keys,
    with_method_titles,
)
from priorscope.studies.calibration.selection import ALL, choosable, headline, main_lambda

ABLATIONS = {"content_free": "shuffled term: content-free", "random_words": "shuffled term: random test words"}
DIAGNOSTICS = {"rsd": "RSD", "bias_score": "BiasScore", "ece": "ECE"}


@output(
    f"{{Metric}} over all datasets: {OVER_SEEDS}. Each column of scores is one choice of label words; the original "
    "ones are the dataset's own."
)
def summary(results: Results) -> Table:
    return _by_label_space(results, _overall(results))


@output(f"{{Metric}} by category of dataset: {OVER_SEEDS}.")
def categories(results: Results) -> Table:
    runs, comparisons = headline(averaged(results)), results["categories"]
    if runs["category"].nunique() == 1:  # which may go by another name here
        comparisons = comparisons.assign(category=runs["category"].iloc[0])
    runs = with_method_titles(results, marked(results, runs, comparisons, ["category"]))
    return scores(results, runs, [*setting_keys(runs), "label_space", "method", "sees"], "category")


@output(f"{{Metric}} on each dataset: {OVER_SEEDS}.")
def datasets(results: Results) -> Table:
    metrics = scored(results)
    if metrics["score"].isna().any():
        results.note("Skipped cells are left out of a mean; a dash means that all were skipped.")
    runs = with_method_titles(results, marked(results, headline(metrics), results["comparisons"], ["dataset"]))
    runs["method"] += " (sees " + runs["sees"] + ")"
    return scores(results, runs, [*setting_keys(runs), "label_space", "dataset"], "method")


@output(
    "Means over datasets and seeds. RSD is how unequal the classes' accuracies are, BiasScore how far the mean "
    "prediction leans to some class, and ECE how far confidence is from accuracy."
)
def diagnostics(results: Results) -> Table:
    runs = with_method_titles(results, headline(averaged(results)))
    setting = [*setting_keys(runs), "label_space"]
    [other] = METRIC_NAMES.keys() - {experiment_of(results).metric}
    titles = {other: METRIC_NAMES[other], **DIAGNOSTICS}
    means = runs.groupby([*setting, "method", "sees"], sort=False)[list(titles)].mean()
    best = {title: best_of(means.reset_index(), key, setting, key != other) for key, title in titles.items()}
    frame = means.map(number).rename(columns=titles).reset_index()
    return Table(frame, pd.DataFrame(best), legend=f"{BEST} For all but {titles[other]}, lower is better.")


@output("{Metric} by λ, overall and by category.")
def lambdas(results: Results) -> Table:
    runs = choosable(averaged(results))
    runs = with_method_titles(results, runs, runs["lambda"].map("λ = {:g}".format, na_action="ignore"))
    runs = pd.concat([runs.assign(category="all datasets"), runs])
    return scores(results, runs, [*setting_keys(runs), "label_space", "method", "sees"], "category")


@output("{Metric} by the number of shuffles.")
def shuffles(results: Results) -> Table:
    runs = averaged(results)
    runs = runs[runs["lambda"].notna() | runs.index.isin(headline(runs).index)]
    runs = runs[_at_main_lambda(results, runs) & ~runs["variant"].isin(ABLATIONS)]
    counts = runs["variant"].replace(DEFAULT, "shuffles=1").str.replace("=", " = ")
    return _by_label_space(results, runs, counts.where(runs["lambda"].notna()))


@output(f"{{Metric}} by the values of your methods' parameters: {OVER_SEEDS}.")
def parameters(results: Results) -> Table:
    runs = averaged(results)
    is_varied = runs["method"].isin(results.description.varied_methods)
    versions = runs["variant"].str.replace("=", " = ").where(is_varied)
    runs = runs[is_varied | runs.index.isin(headline(runs).index)]
    return _by_label_space(results, runs, versions[runs.index])


@output("{Metric} with the shuffled term replaced, or alone.")
def ablations(results: Results) -> Table:
    runs = averaged(results)
    is_main = _at_main_lambda(results, runs)
    replaced = is_main & runs["variant"].isin(ABLATIONS)
    ends = (is_main | runs["lambda"].isin([0, 1])) & runs.index.isin(choosable(runs).index)
    runs = runs[((runs["method"] == UNCALIBRATED) | runs["lambda"].notna()) & (replaced | ends)]
    versions = runs["variant"].map(ABLATIONS).fillna(runs["lambda"].map("λ = {:g}".format, na_action="ignore"))
    return _by_label_space(results, runs, versions)


@output("{Metric} under each template, and its spread over them.")
def templates(results: Results) -> Table:
    runs = with_method_titles(results, _overall(results))
    keys = [*(key for key in setting_keys(runs) if key != "template"), "label_space", "method", "sees"]
    means = runs.groupby([*keys, "template"])["score"].mean().groupby(keys)
    spread = pd.DataFrame({"deviation over templates": means.std(), "range": means.max() - means.min()})
    table = scores(results, runs, keys, "template")
    return replace(table, frame=table.frame.join(spread.map(number), keys))


@output("The mean predicted probability of each class under each set.")
def shortcut(results: Results) -> pd.DataFrame:
    frame = distributions(results)
    keys = ["model", "dataset", *varying(frame, ["label_space", "template"]), "label"]
    return cross(frame, keys, "demonstrations", "probability")


def _overall(results: Results) -> pd.DataFrame:
    """Return the headline runs, marked by their comparison over all datasets."""
    comparisons = results["comparisons"]
    return marked(results, headline(averaged(results)), comparisons[comparisons["dataset"] == ALL])


def _by_label_space(results: Results, runs: pd.DataFrame, versions: pd.Series | None = None) -> Table:
    runs = with_method_titles(results, runs, versions)
    runs["label_space"] += " labels"
    return scores(results, runs, [*setting_keys(runs), "method", "sees"], "label_space")


def _at_main_lambda(results: Results, runs: pd.DataFrame) -> pd.Series:
    return runs["lambda"].isna() | (runs["lambda"] == main_lambda(results.description.experiment.lambdas))
