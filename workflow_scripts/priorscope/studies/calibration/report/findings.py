"""A calibration experiment's results in plain sentences."""

from collections.abc import Iterator

import pandas as pd

from priorscope.common.errors import counted
from priorscope.config.experiments import UNCALIBRATED
from priorscope.report.crosstabs import MISSING, number, p_value
from priorscope.report.finding import Finding, as_table, most_rows
from priorscope.report.printing import for_print
from priorscope.report.results import Results
from priorscope.stats.significance import ALPHA
from priorscope.studies.calibration.report.emphasis import ABOVE, BELOW
from priorscope.studies.calibration.report.estimates import expectations
from priorscope.studies.calibration.report.reliance import reliance_findings
from priorscope.studies.calibration.report.runs import averaged, baselines, metric_title, note_scope, one_setting
from priorscope.studies.calibration.report.tables import summary
from priorscope.studies.calibration.selection import ALL, headline


def findings(results: Results) -> Iterator[Finding | str]:
    yield from reliance_findings(results)
    runs, comparisons = one_setting(results, headline(averaged(results))), results["comparisons"]
    gains = one_setting(
        results, comparisons[(comparisons["dataset"] == ALL) & (comparisons["baseline"] == UNCALIBRATED)]
    )
    if len(runs):
        yield _best_methods(results, runs, gains)
        yield _all_methods(results)
    else:
        yield from _notes(results)
    yield from expectations(results)


def _best_methods(results: Results, runs: pd.DataFrame, gains: pd.DataFrame) -> Finding:
    rows, shown = [], []
    for (model, space), own in runs.groupby(["model", "label_space"], sort=False):
        means = own.groupby("method", sort=False)["score"].mean()
        best = means.idxmax()
        tied = [results.method_titles[name] for name in means.index if number(means[name]) == number(means[best])]
        row = {"Model": results.model_titles[model], "Labels": results.label_space_titles[space]}
        row |= {"Best method": " = ".join(tied), metric_title(results): number(means[best])}
        if len(gains):
            gain = gains[(gains["model"] == model) & (gains["label_space"] == space) & (gains["method"] == best)]
            shown += list(gain.index)
            row |= dict(zip(("Lead", "95% interval", "Holm's p", "Significant"), _gain(gain), strict=True))
        rows.append(row)
    note_scope(results, gains.loc[shown])
    winners, models = ({row[key] for row in rows} for key in ("Best method", "Model"))
    whose = f" for {min(models)}" if results.description.uses_model and len(models) == 1 else ""
    verdict = f"is {min(winners)}" if len(winners) == 1 else "varies"
    text = f"The best method{whose} {verdict} ({_experiment_size(results, runs)})."
    if len(gains) and not shown:
        text += " No other method scores above the uncalibrated model."
        rows = [{key: value for key, value in row.items() if value != MISSING} for row in rows]
    elif len(gains):
        text += (
            f" Lead is its gain over {results.method_titles[UNCALIBRATED]}, the uncalibrated model. It is significant "
            f"if Holm's p is under {ALPHA}; unlike the interval, that p allows for having tried several methods."
        )
    return Finding(" ".join([text, *_notes(results)]), as_table(rows, ["Model", "Labels", "Best method"]))


def _notes(results: Results) -> list[str]:
    """Return the footnotes, such as which set of demonstrations this is, but for those that are said elsewhere."""
    return [note for note in results.footnotes[len(results.notices) :] if not note.startswith("Shots: ")]


def _experiment_size(results: Results, runs: pd.DataFrame) -> str:
    experiment, each = results.description.experiment, f"{most_rows(results['metrics']['rows'])} rows"
    shots = f", {counted(runs['shots'].max(), 'shot')}" if results.description.uses_model else ""
    return f"{counted(len(experiment.datasets), 'dataset')}, {counted(len(experiment.seeds), 'seed')} of {each}{shots}"


def _gain(gains: pd.DataFrame) -> tuple[str, str, str, str]:
    """Format the lead, its interval, its p and whether it is significant, with a dash for what is undefined."""
    if gains.empty:
        return MISSING, MISSING, MISSING, MISSING
    [gain] = gains.itertuples()
    if gain.outcome == "undefined":
        return f"{gain.difference:+.3f}", MISSING, MISSING, MISSING
    interval = f"{gain.low:+.3f} to {gain.high:+.3f}"
    return f"{gain.difference:+.3f}", interval, p_value(gain.p_holm), "yes" if gain.outcome == "win" else "no"


def _all_methods(results: Results) -> Finding:
    table = for_print(results, summary.make(results.with_new_footnotes()), "")
    spread = ", ± its standard deviation over seeds" if len(results.description.experiment.seeds) > 1 else ""
    text = f"{metric_title(results)} of every method{spread}."
    if any(entry.mark for row in table.rows for entry in row):
        baseline = results.method_titles[baselines(results)[0]]
        text += f" {ABOVE} marks one that is significantly above {baseline}, and {BELOW} one below it."
    return Finding(text, [table.headings, *([entry.text + entry.mark for entry in row] for row in table.rows)])
