"""The tables of the annotator study."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from priorscope.config.experiments import UNCALIBRATED
from priorscope.report.crosstabs import MISSING, cross, number, spread, widen
from priorscope.report.outputs import OVER_SEEDS, output
from priorscope.report.printing import Table
from priorscope.report.results import Results
from priorscope.stats.significance import ALPHA
from priorscope.studies.annotators.headline import by_metric
from priorscope.studies.annotators.metrics import SET_METRICS
from priorscope.studies.annotators.report.marks import with_references
from priorscope.studies.annotators.report.runs import (
    MEAN,
    METRIC_TITLES,
    QUANTITIES,
    aggregate_ranks,
    calibration_stages,
    runs,
    shown_metric,
    with_modes,
)

WHO = ["model", "dataset", "mode", "group", "perspective"]
LEFT_OUT = "left out"
WHY_LEFT_OUT = "Answers that are not shown to beat chance are left out."


@output(f"Prior and posterior for each perspective: {OVER_SEEDS}.")
def summary(results: Results) -> pd.DataFrame:
    rows = runs(results)
    table = cross(rows, [*WHO, "metric"], "stage", "value")
    totals = rows[rows["stage"] == "posterior"].groupby(WHO)[["parse_failures", "rows"]].sum().astype(float)
    failures = (totals["parse_failures"] / totals["rows"]).map(lambda share: number(share, ".1%"))
    table = table.join(failures.rename("parse failures"), WHO)
    nothing = results["perspectives"].set_index(["dataset", "group", "perspective"])
    table["always none"] = [
        number(nothing.loc[row.dataset, row.group, row.perspective].get(f"none_{row.metric}"))
        for row in table.itertuples()
    ]
    return with_references(table, rows, WHO).assign(metric=table["metric"].map(METRIC_TITLES))


@output("F1 per label, prior and posterior. ↑ is a rise, and ⇑ one beyond both deviations; likewise ↓ and ⇓.")
def labels(results: Results) -> pd.DataFrame:
    rows = with_modes(results["label_metrics"])
    rows = rows[(rows["method"] == UNCALIBRATED) & (rows["replaced"] == 0)]
    runs(results)  # for its footnotes
    records = []
    for keys, by_seed in rows.groupby([*WHO, "label", "support"], sort=False):
        prior, posterior = (by_seed.loc[by_seed["stage"] == stage, "f1"] for stage in ("prior", "posterior"))
        change = posterior.mean() - prior.mean()
        arrows = "⇑⇓" if abs(change) > prior.std() + posterior.std() else "↑↓"
        references = by_seed[["base_rate", "people"]].mean().map(number)
        arrow = arrows[int(change < 0)] if change else MISSING
        records.append([*keys, spread(prior), spread(posterior), arrow, *references])
    columns = ["label", "support", "prior", "posterior", "change", "base rates", "other annotators"]
    return pd.DataFrame(records, columns=[*WHO, *columns])


@output(f"The aggregate's rank among the annotators, and its percentile, 1 − rank / n. {WHY_LEFT_OUT}")
def ranks(results: Results) -> pd.DataFrame:
    rates = _ranks(aggregate_ranks(results, by_base_rates=True))
    rates = rates.reindex(columns=["model", "dataset", "mode", "posterior"]).rename(columns={"posterior": "base rates"})
    results.note("`base rates` is the aggregate's rank for a posterior that knows only those.")
    return _ranks(aggregate_ranks(results)).merge(rates, how="left").fillna({"base rates": MISSING})


def _ranks(found: pd.DataFrame) -> pd.DataFrame:
    ranked = [f"{row.rank:g} of {row.n} ({row.percentile:.0%})" for row in found.itertuples()]
    cells = np.where(found["informative"], np.where(found["all_tied"], "all tied", ranked), LEFT_OUT)
    counted = found[found["informative"] & ~found["all_tied"]]
    means = counted.groupby(["mode", "quantity"], sort=False)["percentile"].mean().reset_index()
    means = means.assign(model="mean percentile", dataset="", cell=means["percentile"].map("{:.0%}".format))
    return widen(pd.concat([found.assign(cell=cells), means]), ["model", "dataset", "mode"], "quantity", "cell")


@output(
    "Does the outcome rise or fall with the predictor, from annotator to annotator? There is one trend for each model "
    "and dataset, and the entries count them. The verdicts are in the table `claims`."
)
def trends(results: Results) -> Table:
    fits = with_modes(results["correlations"])
    counts = {"undefined": fits["r"].isna()}
    for name, sign in (("negative", -1), ("positive", 1)):
        counts[name] = np.sign(fits["r"]) == sign
        counts[f"{name}, p < 0.05 over runs"] = counts[name] & (fits["p_runs"] < ALPHA)
    counts["same sign for base rates"] = np.sign(fits["r_base_rate"]) == np.sign(fits["r"])
    counts = {name: counted & fits["informative"] for name, counted in counts.items()}
    counts[LEFT_OUT] = ~fits["informative"]
    table = pd.DataFrame(counts).groupby([fits[key] for key in ("mode", "x", "y")], sort=False).sum()
    legend = f"The test over runs is the paper's, and rejects too often. {WHY_LEFT_OUT}"
    return Table(table.reset_index(), legend=legend, titles={"x": QUANTITIES, "y": QUANTITIES})


@output("Each way of aggregating, with the annotators' agreement (Krippendorff's alpha).")
def aggregates(results: Results) -> pd.DataFrame:
    rows = runs(results)
    rows = rows.assign(perspective=rows["perspective"].mask(rows["is_annotator"], MEAN))
    known = results["perspectives"]
    known = known.assign(perspective=known["perspective"].mask(known["is_annotator"], MEAN))
    facts = known.groupby(["dataset", "group", "perspective"])[["labels_per_text", "group_alpha"]].mean().map(number)
    table = cross(rows.assign(metric=rows["metric"].map(METRIC_TITLES)), [*WHO, "metric"], "stage", "value")
    facts = facts.set_axis(["labels per text", "annotators' alpha"], axis=1)
    return with_references(table.join(facts, ["dataset", "group", "perspective"]), rows, WHO)


@output("Prior, posterior and calibrated posterior, by scored decoding.")
def calibrated(results: Results) -> pd.DataFrame:
    rows = calibration_stages(results)
    sees = (" (sees " + rows["method"].map(results.method_sees) + ")").where(rows["method"] != UNCALIBRATED, "")
    rows = rows.assign(title=rows["title"] + sees)
    rows = _long(rows, [rows["metric"], shown_metric(rows, 1)])
    return with_references(cross(rows, [*WHO, "metric"], "title", "value"), rows, [*WHO, "metric"])


@output(f"The posterior at each precision: {OVER_SEEDS}.")
def quantization(results: Results) -> pd.DataFrame:
    rows = runs(results)
    rows = rows[rows["stage"] == "posterior"]
    models = results.footer.models
    precisions = {name: model.get("quantization") or model.get("dtype") or "hosted" for name, model in models.items()}
    rows = rows.assign(precision=rows["model"].map(precisions), source=rows["model"].map(results.model_sources))
    kappas = rows[rows["scale"] != "sets"]
    long = pd.concat([_long(rows, [*SET_METRICS, "average_precision"]), _long(kappas, [shown_metric(kappas, 0)])])
    table = cross(long.dropna(subset="value"), ["source", *WHO[1:], "precision", "model"], "metric", "value")
    table = with_references(table, rows, WHO)
    results.note("The last two columns are in the metric of the table `summary`.")
    return table.sort_values(["source", *WHO[1:]], kind="stable")


def _long(rows: pd.DataFrame, metrics: Sequence[str | pd.Series]) -> pd.DataFrame:
    """Repeat the runs once for each metric. A series of names gives each run its own metric."""
    long = pd.concat(by_metric(rows, metric) for metric in metrics)
    return long.assign(metric=long["metric"].map(METRIC_TITLES))
