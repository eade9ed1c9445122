"""The rows of the annotator metrics that a figure or table is about."""

import pandas as pd

from priorscope.config.experiments import UNCALIBRATED
from priorscope.data.annotations import AGGREGATE
from priorscope.report.finding import most_rows
from priorscope.report.results import Results
from priorscope.studies.annotators.correlations import is_informative, of_base_rates, points
from priorscope.studies.annotators.headline import PANEL, with_headline

METRIC_TITLES = {
    "jaccard": "Jaccard",
    "micro_f1": "Micro-F1",
    "macro_f1": "Macro-F1",
    "average_precision": "Average precision",
    "accuracy": "Accuracy",
    "kappa": "Kappa",
    "weighted_kappa": "Weighted kappa",
    "mean_absolute_error": "Mean absolute error",
    "adjusted_jaccard": "Adjusted Jaccard",
    "adjusted_macro_f1": "Adjusted macro-F1",
    "adjusted_average_precision": "Adjusted average precision",
}
QUANTITIES = {
    "agreement": "similarity with the aggregate",
    "prior": "similarity with the prior",
    "posterior": "the posterior",
    "improvement": "the relative improvement",
    "gain": "the gain over the prior",
}
# The claims in words, by their x and y.
CLAIM_TITLES = {
    ("agreement", "prior"): "Annotators nearer the aggregate are further from the prior",
    ("prior", "posterior"): "Annotators nearer the prior are followed better",
    ("prior", "improvement"): "Annotators nearer the prior give a smaller gain",
    ("agreement", "posterior"): "Annotators nearer the aggregate are followed less well",
    ("agreement", "improvement"): "Annotators nearer the aggregate give a smaller gain",
}
MEAN = "mean of annotators"  # in place of a perspective
MODE_TITLES = {("icl", "generate"): "ICL", ("icl", "score"): "scored ICL", ("cot", "generate"): "CoT"}
# What figures show for each scale, the headline first. Scored label sets get average precision too.
SHOWN_METRICS = {
    "sets": ["jaccard", "micro_f1", "macro_f1"],
    "single": ["kappa", "accuracy", "macro_f1"],
    "ordinal": ["weighted_kappa", "mean_absolute_error", "accuracy"],
}


def metric_name(metric: str) -> str:
    """Return a metric's title as it is written within a sentence."""
    title = METRIC_TITLES[metric]
    return title if metric == "jaccard" else title[0].lower() + title[1:]


def shown_metric(rows: pd.DataFrame, place: int) -> pd.Series:
    """Return, for each run, the metric at this place in its scale's `SHOWN_METRICS`."""
    return rows["scale"].map({scale: metrics[place] for scale, metrics in SHOWN_METRICS.items()})


def with_modes(frame: pd.DataFrame) -> pd.DataFrame:
    """Add `mode`: prompting, decoding and shots in a few words."""
    modes = [f"{row.shots}-shot {MODE_TITLES[row.prompting, row.decoding]}" for row in frame.itertuples()]
    return frame.assign(mode=pd.Series(modes, frame.index, dtype="str"))


def runs(results: Results, replaced: bool = False, calibrated: bool = False, **equal: str) -> pd.DataFrame:
    """Return the runs with demonstrations whose columns have the `equal` values, as `with_headline` gives them.

    Runs with replaced labels or with calibration are left out unless asked for.
    """
    rows = _all_runs(results)
    rows = rows[(replaced | (rows["replaced"] == 0)) & (calibrated | (rows["method"] == UNCALIBRATED))]
    rows = rows[(rows["shots"] > 0) & (rows[list(equal)] == list(equal.values())).all(axis=1)]
    _note_constant_models(results, rows)
    return rows


def learnt_runs(results: Results) -> pd.DataFrame:
    """Return the runs of the methods that see training labels, with their `title`."""
    rows = _all_runs(results)
    rows = rows[rows["shots"] == 0]
    return rows.assign(title=rows["method"].map(results.method_titles))


def _all_runs(results: Results) -> pd.DataFrame:
    metrics = results["metrics"]
    if metrics["jaccard"].isna().any():
        results.note("Skipped cells are left out.")
    return with_modes(with_headline(metrics, results["perspectives"], results.dataset_metrics))


def _note_constant_models(results: Results, rows: pd.DataFrame) -> None:
    constant = rows[rows["constant"] & (rows["stage"] == "posterior") & (rows["method"] == UNCALIBRATED)]
    if len(constant):
        constant = results.titled(constant[constant["replaced"] == 0])
        settings = constant.groupby(["model", "dataset"], sort=False)["mode"].unique()
        named = [f"{model} on {dataset} ({', '.join(modes)})" for (model, dataset), modes in settings.items()]
        results.note(f"One answer to every text, so nothing follows from their scores: {'; '.join(named)}.")


def note_sizes(results: Results) -> None:
    """Note the seeds and texts. The shots are in each `mode`."""
    metrics = results["metrics"].dropna(subset="rows")
    prompted, learnt = metrics[metrics["shots"] > 0], metrics[metrics["shots"] == 0]
    results.note(f"Seeds: {len(results.description.experiment.seeds)}.")
    texts = [f"{most_rows(prompted['rows'])} per group of annotators"] if len(prompted) else []
    if len(learnt) and not (texts and learnt["rows"].max() <= prompted["rows"].max()):
        texts.append(f"{most_rows(learnt['rows'])} for the methods that learn")
    if texts:
        results.note(f"Evaluation texts: {', and '.join(texts)}.")


def trend_points(results: Results, **equal: str) -> pd.DataFrame:
    runs(results, replaced=False, calibrated=False, **equal)  # for its footnotes
    rows = points(results["metrics"], results["perspectives"], results.dataset_metrics)
    return with_modes(rows[(rows[list(equal)] == list(equal.values())).all(axis=1)])


def calibration_stages(results: Results) -> pd.DataFrame:
    """Return the scored runs, with a `title`: the calibration method if there is one, else the stage."""
    rows = runs(results, calibrated=True, decoding="score")
    titles = rows["method"].map(results.method_titles)
    return rows.assign(title=titles.mask(rows["method"] == UNCALIBRATED, rows["stage"].str.capitalize()))


def leads(results: Results) -> pd.DataFrame:
    """Return the rows of `follows`, with `is_better`: the verdict that every figure, table and sentence gives."""
    rows = with_modes(results["follows"])
    return rows.assign(is_better=rows["low"] > 0)


def why_no_lead_is_tested(results: Results) -> str:
    """Return a sentence with the reasons, or nothing if any lead is tested."""
    rows = results["follows"]
    is_untested = len(rows) and rows["p"].isna().all()
    return f"No lead can be tested: {'; '.join(rows['undefined'].unique())}." if is_untested else ""


def best_annotators(results: Results) -> pd.DataFrame:
    """Return one of the `leads` for each setting: the largest that is shown, else that is tested, else any."""
    rows = leads(results)
    ranked = rows.assign(is_tested=rows["p"].notna()).sort_values(["is_better", "is_tested", "difference"])
    return ranked.drop_duplicates(PANEL, keep="last").sort_index()


def stated_claims(results: Results) -> pd.DataFrame:
    """Return the rows of `claims`, with each `claim` in words, its `mode`, and the `outcome`: verdict and reason."""
    rows = results["claims"]
    words = [CLAIM_TITLES[row.x, row.y] for row in rows.itertuples()]
    modes = [MODE_TITLES[row.prompting, row.decoding] for row in rows.itertuples()]
    return rows.assign(claim=words, mode=modes, outcome=rows["verdict"] + (": " + rows["undefined"]).fillna(""))


def aggregate_ranks(results: Results, by_base_rates: bool = False) -> pd.DataFrame:
    """Rank the aggregate, averaged over groups, among the annotators. Tied values share a mean rank.

    `informative` is whether the answers that the ranked quantity measures beat chance.
    """
    quantities, rows = ["prior", "posterior", "improvement"], trend_points(results)
    rows = of_base_rates(rows) if by_base_rates else rows
    means = rows.groupby([*PANEL, "mode", "perspective"], sort=False)[quantities].mean()
    long = means.reset_index().melt([*PANEL, "mode", "perspective"], quantities, "quantity").dropna(subset="value")
    within = long.groupby([*PANEL, "quantity"])["value"]
    long = long.assign(
        rank=within.rank(ascending=False), n=within.transform("size"), all_tied=within.transform("nunique") == 1
    )
    long = long.assign(percentile=1 - long["rank"] / long["n"])[long["perspective"] == AGGREGATE]
    informative = rows.assign(**{name: is_informative(rows, name) for name in quantities}).groupby(PANEL)[quantities]
    return long.merge(informative.any().reset_index().melt(PANEL, quantities, "quantity", "informative"))
