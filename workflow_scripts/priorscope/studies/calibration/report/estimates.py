"""What to expect on new rows and from more labels: a table, the learning curves, and sentences."""

from collections.abc import Iterator

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from priorscope.common.errors import listing
from priorscope.config.experiments import TRIVIAL_BASELINES
from priorscope.report import charts, style
from priorscope.report.crosstabs import MISSING, number, varying
from priorscope.report.finding import Finding, as_table
from priorscope.report.outputs import SPREAD, output
from priorscope.report.results import Results
from priorscope.stats.crossed import FEWEST_ROWS
from priorscope.stats.quality import Level, is_clearly_ahead, verdict
from priorscope.studies.calibration.report.runs import experiment_of, few_panels, metric_name, metric_title, one_setting
from priorscope.studies.calibration.selection import SETTING, mean_curve

CHOSEN_KEYS = [*SETTING, "lambda"]  # what is chosen beside the method
MORE_ROWS = "More training rows gave"


@output(
    "{Metric} to expect on new rows, with 95% intervals over rows and draws of demonstrations. The chosen setting's "
    "figure comes from folds that did not choose it, and the baselines need no language model."
)
def estimates(results: Results) -> pd.DataFrame:
    rows, metric = results["estimates"], experiment_of(results).metric
    rows = rows[rows["kind"] != "lead"].astype({"shots": "Int64"})  # read as floats, since baselines have none
    settings = varying(rows[rows["kind"] == "setting"], CHOSEN_KEYS)
    return pd.DataFrame(
        {
            "dataset": rows["dataset"],
            "kind": rows["kind"],
            **{key: rows[key].astype("str").fillna(MISSING) for key in settings},
            "method": rows["method"].where(rows["kind"] == "baseline", rows["method"].map(results.method_titles)),
            **{key: rows[key].map(number) for key in (metric, "low", "high")},
        }
    )


def expectations(results: Results) -> Iterator[Finding]:
    """Yield the score to expect on new rows: in sentences for one dataset, in a table for several."""
    estimates = results["estimates"].rename(columns={experiment_of(results).metric: "score"})
    metric, titles = metric_name(results), results.dataset_titles
    too_small = estimates.loc[estimates["low"].isna(), "dataset"].unique()
    if len(too_small):
        names = listing(titles[name] for name in too_small)
        yield Finding(f"With fewer than {FEWEST_ROWS} distinct rows, there is no figure for new rows of {names}.")
    estimates = estimates[~estimates["dataset"].isin(too_small)]
    by_dataset = {titles[name]: rows for name, rows in estimates.groupby("dataset", sort=False)}
    chosen = estimates[estimates["kind"] == "chosen"]
    has_rival = not set(results.description.methods) <= set(TRIVIAL_BASELINES)  # some method is not itself a baseline
    if len(by_dataset) == 1:
        [(name, rows)] = by_dataset.items()
        level, title = _level(rows, "chosen"), _setting_title(results, rows)
        sentences = [f"On new rows of {name}, expect {metric} {level} from {title}. This allows for picking the best."]
        if has_rival:
            sentences.append(verdict(level, _level(rows, "lead"), _baselines(rows), _class_count(results, rows)))
            sentences.append(_labels_seen(results, chosen))
        if step := _last_learning_step(results, rows):
            sentences.append(f"More training rows changed its {metric} by {step}.")
        yield Finding(" ".join(sentences))
    elif by_dataset:
        if has_rival:
            behind = sum(_is_behind(results, rows) for rows in by_dataset.values())
            ahead = sum(_is_ahead(results, rows) for rows in by_dataset.values())
            yield Finding(
                "Against the simple baselines, which need no language model, the best method scores lower on "
                f"{behind or 'none'} of {len(by_dataset)} datasets, and significantly higher on {ahead or 'none'}. "
                f"{_labels_seen(results, chosen)}"
            )
        table = as_table([_expected_row(results, name, rows) for name, rows in by_dataset.items()], [MORE_ROWS])
        yield Finding(f"The {metric} to expect on new rows, beside those baselines:", table, is_detail=has_rival)


def _expected_row(results: Results, dataset: str, rows: pd.DataFrame) -> dict[str, str]:
    level = _level(rows, "chosen")
    return {
        "Dataset": dataset,
        "Expected": number(level.value),
        "95% interval": f"{number(level.low)} to {number(level.high)}",
        **{title: number(value) for title, value in _baselines(rows).items()},
        "Guessing": number(1 / _class_count(results, rows)),
        "Significantly higher": "yes" if _is_ahead(results, rows) else "no",
        MORE_ROWS: _last_learning_step(results, rows) or MISSING,
        "Best setting": _setting_title(results, rows).removeprefix("the method "),
    }


def _is_behind(results: Results, rows: pd.DataFrame) -> bool:
    return _level(rows, "lead").value < 0 or _level(rows, "chosen").value < 1 / _class_count(results, rows)


def _is_ahead(results: Results, rows: pd.DataFrame) -> bool:
    return is_clearly_ahead(_level(rows, "chosen"), _level(rows, "lead"), _class_count(results, rows))


def _class_count(results: Results, rows: pd.DataFrame) -> int:
    return len(results.footer.datasets[rows["dataset"].iloc[0]].labels)


def _baselines(rows: pd.DataFrame) -> dict[str, float]:
    return dict(rows[rows["kind"] == "baseline"].set_index("method")["score"])


def _labels_seen(results: Results, chosen: pd.DataFrame) -> str:
    """Say how many labels the baselines and the chosen settings saw, since the numbers may be far apart."""
    available = _span(chosen["training_rows"])
    prompted = chosen[[not results.description.methods[name].is_learner for name in chosen["method"]]]
    if prompted.empty:
        return f"The baselines and that setting all learnt from {available} labelled rows."
    some = "" if len(prompted) == len(chosen) else f" on {listing(prompted['dataset'].map(results.dataset_titles))}"
    return f"The baselines learnt from {available} labelled rows, and the model saw {_span(prompted['shots'])}{some}."


def _span(counts: pd.Series) -> str:
    return " to ".join(f"{count:,.0f}" for count in sorted({counts.min(), counts.max()}))


def _setting_title(results: Results, rows: pd.DataFrame) -> str:
    """Name the chosen method and model, and whatever else there was a choice of."""
    chosen, varied = rows[rows["kind"] == "chosen"].iloc[0], varying(rows[rows["kind"] == "setting"], CHOSEN_KEYS)
    title = f"the method {results.method_titles[chosen['method']]}"
    if chosen["method"] in TRIVIAL_BASELINES:
        return title
    patterns = {
        "label_space": "{} as labels" if chosen["label_space"] in ("numbers", "symbols") else "{} labels",
        "shots": "{:g} shots",
        "template": "the template {}",
        "demonstration_set": "the demonstrations {}",
        "lambda": "λ = {:g}",
    }
    stated = [text.format(chosen[key]) for key, text in patterns.items() if key in varied and pd.notna(chosen[key])]
    return ", ".join([f"{title} with {results.model_titles[chosen['model']]}", *stated])


def _level(rows: pd.DataFrame, kind: str) -> Level:
    row = rows[rows["kind"] == kind].iloc[0]
    return Level(value=row["score"], low=row["low"], high=row["high"])


def _last_learning_step(results: Results, rows: pd.DataFrame) -> str | None:
    """Describe the last step of the chosen setting's learning curve, if it has one."""
    chosen = dict(rows[rows["kind"] == "chosen"].iloc[0])
    curve = mean_curve(results["learning"], chosen, experiment_of(results).metric)
    if len(curve) < 2:
        return None
    (fewer, before), (more, after) = curve.iloc[-2:].to_numpy()
    return f"{after - before:+.3f}, from {fewer:,.0f} to {more:,.0f} rows"


@output(f"{{Metric}} by the number of labelled rows that a method learns from. {SPREAD}")
def learning(results: Results) -> Figure:
    """Draw a panel for each dataset, and a line for each method that learns."""
    points = one_setting(results, results["learning"])
    points = results.titled(few_panels(results, points, most=1))
    looks, datasets = style.method_looks(results.method_titles), points.groupby("dataset", sort=False)
    figure, panels = charts.panels(len(datasets), charts.even_columns(len(datasets), 4), sharey=True, narrow=True)
    for axes, (dataset, rows) in zip(panels, datasets, strict=True):
        sizes = rows.groupby("share")["training_rows"].mean().round().astype(int)
        for method, curve in rows.groupby("method", sort=False):
            by_size = curve.groupby("share")[experiment_of(results).metric].agg(["mean", "std"])
            charts.line_with_errors(axes, sizes[by_size.index], by_size, looks[method])
        axes.set(title=dataset, xlabel="Labelled rows learnt from", xscale="log")
        charts.outer_ylabel(axes, metric_title(results))
        axes.set_xticks(sizes, [f"{size:,}" for size in sizes])
        axes.xaxis.set_minor_locator(NullLocator())
    return charts.legend(figure)
