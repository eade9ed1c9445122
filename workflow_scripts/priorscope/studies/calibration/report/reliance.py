"""Priors against demonstrations: figures, tables and sentences on wrong labels, orders and class shares."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from priorscope.config.experiments import UNCALIBRATED, DemonstrationSet, label_called, series_of
from priorscope.fewshot.answers import ORIGINAL_LABELS
from priorscope.report import charts, style
from priorscope.report.crosstabs import cross, number, per_seed, varying, widen
from priorscope.report.outputs import OVER_SEEDS, SPREAD, output
from priorscope.report.results import Results
from priorscope.stats.significance import NO_SPREAD
from priorscope.studies.calibration.reliance import SMALLEST_LEAD, is_unclear
from priorscope.studies.calibration.report.differences import INTERVALS, interval_panels
from priorscope.studies.calibration.report.runs import (
    AXES,
    averaged,
    class_words,
    experiment_of,
    few_panels,
    first_method,
    metric_name,
    metric_title,
    note_datasets,
    note_scope,
    one_setting,
    set_names,
    setting_keys,
    true_shares,
    with_method_titles,
)
from priorscope.studies.calibration.selection import ALL, SETTING, headline
from priorscope.studies.calibration.series import DRAW, by_noise, in_series, with_chance

PANEL = ["model", "label_space", "demonstration_set"]
RANDOM_PLACE = 0.25  # how far beyond the last share random labels are drawn
MOST_PANELS = 12
CHANGES = ["order_changes", "order_disagreement"]
SLOPE = (
    "The slope is the fitted change from no wrong label to all, with its 95% interval over seeds and rows: 0 for a "
    "model that ignores the labels. Wrong labels also shift the shares of the classes shown, and with them the score "
    "of chance."
)
SLOPE_HEADINGS = {
    "slope": ["slope", "low", "high"],
    "slope_beyond_chance": ["slope beyond chance", "its 95% from", "its 95% to"],
}


@output(f"{{Metric}} as the demonstrations' labels turn wrong. Chance assigns the same predictions at random. {SPREAD}")
def noise(results: Results) -> Figure:
    """Draw a panel for each model, label space and series of sets, with a line for each method."""
    points = results.titled(one_setting(results, _noise_points(results), free="demonstration_set"))
    keys, looks = _panel_keys(results, points, PANEL), style.method_looks(results.method_titles)
    cells, first = points.groupby(keys, sort=False), first_method(results)
    columns = charts.even_columns(len(cells), 4 if points["label_space"].nunique() % 2 == 0 else 3)
    figure, axes = charts.panels(len(cells), columns, sharey=True, narrow=True)
    for ax, (names, panel) in zip(axes, cells, strict=True):
        shares = sorted(panel["wrong"].dropna().unique())
        ticks = {share: f"{100 * share:.0f}" for share in shares[:: 1 + len(shares) // 7]}
        _lines(ax, panel.dropna(subset="wrong"), "wrong", "score", looks)
        if len(random := panel[panel["wrong"].isna()]):
            _lines(ax, random.assign(wrong=shares[-1] + RANDOM_PLACE), "wrong", "score", looks)
            ticks[shares[-1] + RANDOM_PLACE] = "random"
        chance = panel[panel["method"] == first].groupby("wrong")["chance"].mean()
        ax.plot(chance, color="black", linestyle=":", linewidth=0.8, label=f"Chance for {looks[first][0]}")
        ax.set_xticks(list(ticks), list(ticks.values()))
        ax.set(title=", ".join(names), xlabel="Wrong labels (%)", xmargin=0.1)
        charts.outer_ylabel(ax, metric_title(results))
    return charts.legend(figure)


@output(f"The slope of {{metric}} on the share of wrong labels. {SLOPE}")
def slopes(results: Results) -> Figure:
    note_datasets(results, averaged(results))
    rows = results.titled(one_setting(results, _measured(results, "slope"))).rename(columns={"estimate": "difference"})
    results.note(f"Lines are {INTERVALS}.")
    note_scope(results, rows)
    xlabel = f"{metric_title(results)}: slope on\nthe share of wrong labels"
    rows = rows.assign(xlabel=xlabel, significant=rows["low"] * rows["high"] > 0)
    return interval_panels(results, rows, ("Interval excludes 0", "Includes 0, or has none"))


@output(
    lambda by: (
        "{Metric} by the share of demonstrations with a wrong label, and its slope, "
        f"{'on each dataset' if by else 'over all datasets'}. {SLOPE} The slope beyond chance is that of the lead over "
        "chance, which needs the model to link texts to labels."
    )
)
def noise_table(results: Results, by: list[str]) -> pd.DataFrame:
    points = with_method_titles(results, _noise_points(results))
    keys = [*setting_keys(points), "label_space", *by, "method"]
    means = points.groupby([*keys, "wrong"], sort=False, dropna=False)["score"].mean().map(number).reset_index()
    levels = means["wrong"].map(lambda share: "random" if np.isnan(share) else f"{100 * share:.3g}% wrong")
    columns = levels[means["wrong"].sort_values().index].unique()
    table = widen(means.assign(level=levels), keys, "level", "score")[[*keys, *columns]]
    for quantity, headings in SLOPE_HEADINGS.items():
        fits = with_method_titles(results, _measured(results, quantity, overall=not by)).set_index(keys)
        table = table.join(fits[["estimate", "low", "high"]].set_axis(headings, axis=1), keys)
        table[headings] = table[headings].map(lambda value: number(value, "+z.3f"))
        note_scope(results, fits)
    if not by:
        note_datasets(results, points)
    return table


@output(f"How far {{metric}} and the answers move when the same demonstrations are shown in other orders. {SPREAD}")
def orders(results: Results) -> Figure:
    """Draw a row of two panels for each label space and series of sets."""
    draws = results.titled(one_setting(results, _order_draws(results), free="demonstration_set"))
    cells = draws.groupby(_panel_keys(results, draws, PANEL[1:]), sort=False)
    values = {
        "range": f"{metric_title(results)}:\nbest minus worst order",
        "order_changes": "Rows whose answer\nchanges under any order",
    }
    figure, axes = charts.panels(2 * len(cells), 2)
    for (names, panel), *pair in zip(cells, axes[::2], axes[1::2], strict=True):
        for ax, (value, title) in zip(pair, values.items(), strict=True):
            charts.compare(ax, panel, "model", "method", value, style.method_looks(results.method_titles))
            ax.set(title=f"{', '.join(names)}, {_order_count(panel)}", ylabel=title)
            ax.set_ylim(0, max(0.05, ax.get_ylim()[1]))
        pair[1].set_ylim(0, 1)
        pair[1].yaxis.set_major_formatter(PercentFormatter(1))
    charts.same_scales(axes, [*values] * len(cells))
    return charts.legend(figure)


@output(
    "{Metric} over the distinct orders of one draw, with its standard deviation, and the share of rows whose answer "
    "changes: under any of the orders, and between two of them. All are means over datasets and seeds."
)
def orders_table(results: Results) -> pd.DataFrame:
    draws = with_method_titles(results, _order_draws(results))
    note_datasets(results, draws)
    scores = {"mean": "mean", "worst": "worst order", "best": "best order", "deviation": "deviation"}
    shares = {"order_changes": "rows changed by any order", "order_disagreement": "rows differing between two"}
    means = draws.groupby([*setting_keys(draws), "label_space", "method"], sort=False)[
        ["orders", *scores, *shares]
    ].mean()
    parts = [
        means["orders"].map("{:.3g}".format),
        means[list(scores)].map(number),
        means[list(shares)].map("{:.1%}".format),
    ]
    return pd.concat(parts, axis=1).rename(columns=scores | shares).reset_index()


@output(f"A class's share of the predictions against its share of the demonstrations. {SPREAD}")
def class_shares(results: Results, datasets: list[str]) -> Figure:
    """Draw a panel for each class that the config's `class_shares` names."""
    rows = one_setting(results, _shares(results), free="demonstration_set")
    rows = few_panels(results, rows[rows["dataset"].isin(datasets)], MOST_PANELS // len(datasets))
    rows = results.titled(_named_classes(results, rows))
    rows["demonstrated"] = rows.groupby(["dataset", "label", "demonstration_set"])["demonstrated"].transform("mean")
    cells = rows.groupby(["dataset", *varying(rows, ["model", "label_space"]), "word"], sort=False)
    figure, axes = charts.panels(len(cells), charts.even_columns(len(cells), 4), sharey=True, narrow=True)
    for ax, ((*names, word), panel) in zip(axes, cells, strict=True):
        _lines(ax, panel, "demonstrated", "predicted", style.method_looks(results.method_titles))
        ax.axline((0, 0), slope=1, color="black", linestyle="--", linewidth=0.6, label="As demonstrated")
        ax.axhline(panel["true"].iloc[0], color="black", linestyle=":", linewidth=0.8, label="True share")
        ax.set(
            title=", ".join(names),
            xlabel=f"Share of {word} in the demonstrations",
            xlim=(-0.05, 1.05),
            ylim=(-0.05, 1.05),
        )
        charts.outer_ylabel(ax, "Its share of the predictions")
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_major_formatter(PercentFormatter(1))
    return charts.legend(figure)


@output(f"Each class's share of the demonstrations, of the true labels and of each method's predictions: {OVER_SEEDS}.")
def class_shares_table(results: Results) -> pd.DataFrame:
    rows = with_method_titles(results, _shares(results))
    rows = rows.assign(label=rows["word"], demonstration_set=set_names(rows), method="predicted by " + rows["method"])
    keys = ["model", *varying(rows, ["label_space", "template"]), "dataset", "label", "demonstration_set"]
    known = rows.groupby(keys, sort=False)[["demonstrated", "true"]].mean().map(number).reset_index()
    table = known.join(cross(rows, keys, "method", "predicted").set_index(keys), keys)
    return table.iloc[np.argsort(table.groupby(keys[:-1], sort=False).ngroup(), kind="stable")]


def reliance_findings(results: Results) -> Iterator[str]:
    """Yield each model's response to wrong labels, orders and class shares, uncalibrated and in the first setting."""
    results, sets = results.with_new_footnotes(), experiment_of(results).demonstrations
    if series_of(sets, "label_noise"):
        for subject, points in _by_model(results, _noise_points(results)):
            yield _noise_effect(results, subject, points)
    if "order_changes" in results["metrics"]:
        for subject, draws in _by_model(results, _order_draws(results)):
            yield _order_effect(results, subject, draws)
    if any(rule.class_shares for rule in sets.values()):
        for subject, rows in _by_model(results, _named_classes(results, _shares(results)), "demonstration_set"):
            yield _share_effect(subject, results.titled(rows[rows["method"] == first_method(results)]))


def _by_model(results: Results, runs: pd.DataFrame, free: str = "") -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield, for each model, the subject of a sentence about it and its runs in the first label space."""
    method, several = first_method(results), varying(runs, [key for key in AXES if key != free])
    for model, rows in one_setting(results, runs, free).groupby("model", sort=False):
        first = rows.iloc[0]
        parts = ["uncalibrated" if method == UNCALIBRATED else results.method_titles[method]]
        parts += [f"{first['label_space']} labels"] if len(experiment_of(results).label_spaces) > 1 else []
        parts += [f"{AXES[key]} {first[key]}" for key in several]
        if (rows["method"] == method).any():
            subject = f"{results.model_titles[model]} ({', '.join(parts)})"
            yield subject, rows[rows["label_space"] == first["label_space"]]


def _noise_effect(results: Results, subject: str, points: pd.DataFrame) -> str:
    """Say how much of its lead over chance a model keeps with uninformative labels."""
    points = points[points["method"] == first_method(results)]
    found = results["reliance"].merge(points[[*SETTING, "method"]].iloc[:1].assign(dataset=ALL)).set_index("quantity")
    if is_unclear(found).get("lead"):
        return f"{subject} does not clearly beat chance even with right labels, so its reliance is not measured."
    if "kept" not in found.index:
        return f"To tell how much {subject} relies on its prior, put both 0 and `random` in `label_noise`."
    kept, low, high, undefined = found.loc["kept", ["estimate", "low", "high", "undefined"]]
    is_exact = undefined == NO_SPREAD
    least, most = (kept, kept) if is_exact else (low, high)
    source = "its prior" if least > 0.5 else "its demonstrations" if most < 0.5 else ""
    subject += f" relies mostly on {source}: it" if source else ""
    verdict = (
        f"{subject} keeps {kept:z.0%}{_interval(low, high, 'z.0%')} of its lead over chance when the "
        "demonstrations' labels say nothing about their texts."
    )
    if "slope" not in found.index:
        return verdict
    curve, fit = points.groupby("wrong")["score"].mean(), found.loc["slope"]
    return (
        f"{verdict} As wrong labels go from {curve.index[0]:.0%} to {curve.index[-1]:.0%}, its {metric_name(results)} "
        f"goes from {curve.iloc[0]:.3f} to {curve.iloc[-1]:.3f}: a slope of {fit['estimate']:z.3f}"
        f"{_interval(fit['low'], fit['high'], 'z.3f')}."
    )


def _order_effect(results: Results, subject: str, draws: pd.DataFrame) -> str:
    changes = draws.groupby("method")["order_changes"].mean()
    draws = draws[draws["method"] == first_method(results)]
    sentence = (
        f"{subject} changes its answer on {draws['order_changes'].mean():.1%} of the rows across "
        f"{_order_count(draws)} of the same demonstrations. Its {metric_name(results)} is "
        f"{draws['worst'].mean():.3f} in the worst order and {draws['best'].mean():.3f} in the best"
    )
    sentence += "." if draws["lead"].mean() >= SMALLEST_LEAD else ", which is hardly above chance."
    if changes.max() > changes[first_method(results)]:
        sentence += f" With {results.method_titles[changes.idxmax()]}, {changes.max():.1%} of the rows change."
    return sentence


def _share_effect(subject: str, rows: pd.DataFrame) -> str:
    """Say how the predictions follow the demonstrations' class shares, for the first dataset and class."""
    first = rows.iloc[0]
    rows = rows[(rows["dataset"] == first["dataset"]) & (rows["label"] == first["label"])]
    means = rows.groupby("demonstration_set")[["demonstrated", "predicted"]].mean().sort_values("demonstrated")
    ends = [
        f"{row.predicted:.0%} of the rows when {row.demonstrated:.0%} of the demonstrations show it"
        for row in means.iloc[[0, -1]].drop_duplicates().itertuples()
    ]
    truth = f"Its true share in {first['dataset']} is {first['true']:.0%}."
    return f"{subject} answers {first['word']!r} on {', and on '.join(ends)}. {truth}"


def _order_count(draws: pd.DataFrame) -> str:
    """Say how many orders there were. Two that give the same prompt count once."""
    fewest, most = draws["orders"].min(), draws["orders"].max()
    return f"{most} orders" if fewest == most else f"{fewest} to {most} distinct orders"


def _interval(low: float, high: float, pattern: str) -> str:
    return "" if np.isnan(low) else f" (95% interval {low:{pattern}} to {high:{pattern}})"


def _runs_with_chance(results: Results) -> pd.DataFrame:
    return with_chance(headline(averaged(results)), headline(results["confusions"]), experiment_of(results).metric)


def _measured(results: Results, quantity: str, overall: bool = True) -> pd.DataFrame:
    """Return one quantity of reliance.parquet: over all datasets, or on each."""
    rows = results["reliance"]
    return rows[(rows["quantity"] == quantity) & ((rows["dataset"] == ALL) == overall)]


def _noise_points(results: Results) -> pd.DataFrame:
    return by_noise(_runs_with_chance(results), experiment_of(results).demonstrations)


def _order_draws(results: Results) -> pd.DataFrame:
    """Return a row for each draw of demonstrations, with statistics over its distinct orders."""
    runs = in_series(_runs_with_chance(results), experiment_of(results).demonstrations, "order")
    runs = runs.reindex(columns=[*DRAW, "score", "lead", *CHANGES]).dropna(subset=CHANGES)
    draws = runs.groupby(DRAW, sort=False)
    scores = draws["score"].agg(orders="size", mean="mean", worst="min", best="max", deviation="std")
    return scores.assign(range=scores["best"] - scores["worst"]).join(draws[["lead", *CHANGES]].mean()).reset_index()


def _shares(results: Results) -> pd.DataFrame:
    """Return the distributions under a plain set and those with `class_shares`, adding `word` and the `true` share."""
    rows, words, sets = headline(results["distributions"]), class_words(results), experiment_of(results).demonstrations
    plain = [name for name, rule in sets.items() if rule == DemonstrationSet()][:1]
    rows = rows[rows["demonstration_set"].isin([*plain, *(name for name, rule in sets.items() if rule.class_shares)])]
    rows = rows.dropna(subset="demonstrated").join(true_shares(results).rename("true"), ["dataset", "label"])
    return rows.fillna({"true": 0}).assign(word=[words[row.dataset][row.label] for row in rows.itertuples()])


def _named_classes(results: Results, rows: pd.DataFrame) -> pd.DataFrame:
    """Keep the classes that `class_shares` names. Of two classes, only the first named, since the other mirrors it."""
    given = [name for rule in experiment_of(results).demonstrations.values() for name in rule.class_shares or ()]
    shown = []
    for name, dataset in results.footer.datasets.items():
        labels = [label_called(each, dataset.labels) for each in given]
        shown += [(name, label) for label in (labels[:1] if len(dataset.labels) == 2 else labels)]
    return rows[pd.MultiIndex.from_frame(rows[["dataset", "label"]]).isin(shown)]


def _panel_keys(results: Results, rows: pd.DataFrame, keys: list[str]) -> list[str]:
    """Return the keys that vary, or else the first, and state the constant ones in a footnote."""
    shown = varying(rows, keys) or keys[:1]
    note_datasets(results, rows)
    if len(rows) and "label_space" not in shown and experiment_of(results).label_spaces != [ORIGINAL_LABELS]:
        results.note(f"{rows['label_space'].iloc[0]}.")
    if len(rows) and "model" in keys and "model" not in shown:
        results.note(f"Model: {rows['model'].iloc[0]}.")
    return shown


def _lines(axes: Axes, rows: pd.DataFrame, x: str, y: str, looks: style.Looks) -> None:
    """Draw each method's mean over seeds with its standard deviation, shifted a little so that none hides another."""
    seeds = per_seed(rows, ["method", x], y)
    present = [name for name in looks if (seeds["method"] == name).any()]
    for offset, name in zip(0.012 * (np.arange(len(present)) - (len(present) - 1) / 2), present, strict=True):
        points = seeds[seeds["method"] == name].groupby(x)[y].agg(["mean", "std"]).fillna(0)
        charts.line_with_errors(axes, points.index + offset, points, looks[name])
