"""An annotator experiment's results in plain sentences, starting with whom its models follow."""

import textwrap
from collections.abc import Iterator

import pandas as pd

from priorscope.common.errors import listing
from priorscope.data.annotations import AGGREGATE
from priorscope.report.crosstabs import MISSING, number, p_value
from priorscope.report.finding import Finding, as_table, most_rows
from priorscope.report.results import Results
from priorscope.stats.crossed import FEWEST_ROWS
from priorscope.stats.significance import ALPHA
from priorscope.stats.stand_in import FEWEST_ITEMS
from priorscope.studies.annotators.claims import HOLDS, UNTESTABLE
from priorscope.studies.annotators.everyone import EVERYONE
from priorscope.studies.annotators.report.candidates import verdicts, with_candidates
from priorscope.studies.annotators.report.learnt import mean_of_annotators, side_by_side
from priorscope.studies.annotators.report.runs import (
    METRIC_TITLES,
    best_annotators,
    leads,
    learnt_runs,
    metric_name,
    runs,
    stated_claims,
)

SETTING = ["model", "dataset", "mode"]
LOW_SUPPORT = 0.25
SCORE_HEADINGS = {
    "value": "Model's score",
    "base_rate": "Ignoring the text",
    "people": "Other annotators",
    "aggregate": "Model on aggregate",
}
SPELT_OUT = {"scored ICL": "scored labels", "ICL": "generated labels", "CoT": "chain of thought"}


def findings(results: Results) -> Iterator[Finding | str]:
    posteriors = results.titled(runs(results).query("stage == 'posterior'").dropna(subset="rows"))
    yield from _whom_models_follow(results)
    yield from _uninformative(posteriors)
    if posteriors["informative"].any():
        yield _agreement(posteriors[posteriors["informative"]])
    yield from _claims(results)
    yield from _learners(results)
    yield from _stand_ins(results)
    yield from _attribute_gaps(results)
    yield from _doubts(results)
    if results["metrics"]["rows"].isna().any():
        yield "Skipped cells are left out."


def _uninformative(posteriors: pd.DataFrame) -> Iterator[str]:
    rows = posteriors[~posteriors["informative"]].sort_values("constant", ascending=False, kind="stable")
    for (model, dataset, mode), setting in rows.groupby(SETTING, sort=False):
        if (setting["parse_failures"] == setting["rows"]).all():
            problem = "gave no answer that could be parsed"
        elif (texts := setting["rows"].max()) < FEWEST_ROWS:
            alike = ", and gave one answer to all" if setting["constant"].all() else ""
            problem = f"saw too few texts ({texts}) to tell its answers from chance{alike}"
        elif setting["constant"].all():
            problem = "gave one answer to every text"
        else:
            constant = (setting["answers"] == 1).sum()
            alike = f", and gave one answer to every text in {constant} of {len(setting)} cells" if constant else ""
            problem = f"agreed with the labels no more than by chance (p {_p(setting['p_chance'].iloc[0])}){alike}"
        yield f"On {dataset} with {_spelt_out(mode)}, {model} {problem}. Nothing else is concluded from those answers."


def _agreement(posteriors: pd.DataFrame) -> Finding:
    rows, behind_people, behind_base_rates = [], 0, 0
    for (model, dataset, mode), own in posteriors.groupby(SETTING, sort=False):
        mean = mean_of_annotators(own, ["metric"]).iloc[0]
        mean["aggregate"] = own.loc[own["perspective"] == AGGREGATE, "value"].mean()
        shown = {key: round(float(mean[key]), 2) for key in SCORE_HEADINGS}  # so that the sentence fits the table
        # Headings of two lines keep the table within a terminal.
        scores = {textwrap.fill(heading, 10): number(shown[key], ".2f") for key, heading in SCORE_HEADINGS.items()}
        setting = {"Model": model, "Dataset": dataset, "Prompt": _spelt_out(mode)}
        rows.append(setting | {"Metric": METRIC_TITLES[mean["metric"]]} | scores)
        behind_people += shown["value"] < shown["people"]
        behind_base_rates += shown["value"] < shown["base_rate"]
    models, datasets = (posteriors[key].unique() for key in ("model", "dataset"))
    who, it = (f"{models[0]} scores", "it") if len(models) == 1 else ("the models score", "a model")
    whose = "" if len(datasets) > 1 else f" of “{datasets[0]}”"
    behind = [
        f"below {rival}" + ("" if count == len(rows) else f" in {count} of {len(rows)} settings")
        for rival, count in (("other annotators", behind_people), ("ignoring the text", behind_base_rates))
        if count
    ]
    verdict = ", and ".join(behind) or "as follows"
    prompt = f" with {rows[0]['Prompt']}" if posteriors["mode"].nunique() == 1 else ""
    question = "How well does a model match each annotator's labels, on average?"
    text = f"{question} On {most_rows(posteriors['rows'])} texts{whose}{prompt}, {who} {verdict}."
    # Average precision ranks the texts, so it says something even if no label passes the threshold.
    answered = posteriors[(posteriors["metric"] != "average_precision") & (posteriors["rows"] > 1)]
    if constant := (answered["answers"] == 1).sum():
        which = "" if len(answered) == len(posteriors) else " not scored by average precision"
        text += f" In {constant:,} of the {len(answered):,} cells{which}, {it} gave one answer to every text."
    return Finding(text, as_table(rows, ["Model", "Dataset", "Prompt"]))


def _whom_models_follow(results: Results) -> Iterator[Finding]:
    """Answer the question for the whole experiment, and then for each setting."""
    rows = results.titled(best_annotators(results))
    if rows.empty:
        return
    question = "Does a model follow some annotator better than it follows the aggregate?"
    if not rows["is_tested"].any():
        yield Finding(f"{question} That {UNTESTABLE}: {'; '.join(rows['undefined'].unique())}.")
        return
    top = rows.sort_values(["is_better", "is_tested", "difference"]).iloc[-1]
    setting = f"{top['dataset']} with {_spelt_out(top['mode'])}"
    lead = f"{top['difference']:z.2f} in {metric_name(top['metric'])} (95% interval {_interval(top)})"
    every = leads(results)
    no = "No, not measurably" if (every["high"] > 0).any() else "No"
    answer = (
        f"Yes: on {setting}, {top['model']} follows {top['annotator']!r} better by {lead}."
        if top["is_better"]
        else f"{no}: the largest lead, for {top['model']} on {setting}, is {lead}."
    )
    table = [
        {"Model": row["model"], "Dataset": row["dataset"], "Prompt": _spelt_out(row["mode"])}
        | {"Followed better": row["annotator"] if row["is_better"] else "nobody" if row["is_tested"] else UNTESTABLE}
        | {"Largest lead": f"{row['difference']:z.2f}" if row["is_tested"] else MISSING}
        | {"95% interval": _interval(row) if row["is_tested"] else MISSING}
        for _, row in rows.iterrows()
    ]
    if (better := every["is_better"].sum()) > 1:
        answer += f" That is the largest of {better} such leads, which tables/follows.md lists."
    if untested := every["p"].isna().sum():
        answer += f" {untested} of {len(every)} leads cannot be tested; tables/follows.md says why."
    yield Finding(f"{question} {answer}", as_table(table, ["Model", "Dataset", "Prompt"]) if len(rows) > 1 else ())


def _interval(row: pd.Series) -> str:
    return f"{row['low']:.2f} to {row['high']:.2f}"


def _claims(results: Results) -> Iterator[Finding]:
    start = "Chochlakis et al. (2025) claim five trends. "
    for mode, rows in stated_claims(results).groupby("mode", sort=False):
        tested, reasons = rows.dropna(subset="p"), "; ".join(rows["undefined"].dropna().unique())
        held, untested = (tested["verdict"] == HOLDS).sum(), len(rows) - len(tested)
        outcome = f"{len(tested)} can be tested, and {held or 'none'} {'hold' if held > 1 else 'holds'}."
        if tested.empty:
            outcome = f"none can be tested: {reasons}."
        elif untested:
            outcome += f" The other{f' {untested}' if untested > 1 else ''} cannot: {reasons}."
        table = [[row.claim, row.verdict, f"{row.r:z.2f}", p_value(row.p)] for row in tested.itertuples()]
        yield Finding(f"{start}With {SPELT_OUT[mode]}, {outcome}", table and [["Claim", "Verdict", "r", "p"], *table])
        start = ""


def _learners(results: Results) -> Iterator[Finding]:
    rows = results.titled(learnt_runs(results).dropna(subset="rows"))
    for (model, dataset), learnt in rows[rows["group"] == EVERYONE].groupby(["model", "dataset"], sort=False):
        people = learnt.loc[learnt["is_annotator"], "perspective"].nunique()
        means = mean_of_annotators(learnt, ["metric", "title", "informative"]) if people else learnt
        whom = "the one annotator" if people == 1 else f"each of {people:,} annotators" if people else "the labels"
        metric = metric_name(means["metric"].iloc[0])
        beside = [[SCORE_HEADINGS[key], number(means[key].iloc[0], ".2f")] for key in ("base_rate", "people")]
        table = [*_score_table(means), *(row for row in beside if row[1] != MISSING)]
        yield Finding(
            f"For {model} on {dataset}, after learning {whom} from the training rows, {metric} on other texts is:",
            table,
        )
    if rows.empty or runs(results).empty:
        return
    both = results.titled(side_by_side(results).dropna(subset="rows"))
    for (model, dataset, mode), compared in both.groupby(SETTING, sort=False):
        means = mean_of_annotators(compared, ["metric", "title", "informative"])
        yield Finding(
            f"Prompting and learning side by side, on the texts of {dataset} that {model} saw with {_spelt_out(mode)}:",
            _score_table(means),
        )


def _stand_ins(results: Results) -> Iterator[Finding | str]:
    found = verdicts(results)
    for name in results["stand_in"]["dataset"].unique():
        rows, dataset = found[found["dataset"] == name], results.dataset_titles[name]
        if rows.empty:
            question = f"Whether a model can stand in for an annotator of the dataset {dataset!r}"
            is_detail = learnt_runs(results).empty  # an experiment with only prompts does not ask this
            yield Finding(f"{question} cannot be tested: {_why_untestable(results, name)}", is_detail=is_detail)
            continue
        good = rows[rows["verdict"] == "recommended"].sort_values("advantage", ascending=False, kind="stable")
        for row in good.itertuples():
            doubt = f", though that lead may be luck (p {_p(row.p_constant)})" if row.p_constant >= ALPHA else ""
            yield (
                f"{row.candidate} can stand in for an annotator of {dataset}: it passes the test, and its advantage of "
                f"{row.advantage:.3f} beats the {row.constant_advantage:.3f} of always answering "
                f"{row.constant!r}{doubt}."
            )
        if good.empty:
            passing = rows[rows["passes"]]
            why = (
                f"{listing(passing['candidate'], 3)} passed, but did not beat a constant answer" if len(passing) else ""
            )
            yield f"No model can be recommended to stand in for an annotator of {dataset}: {why or 'none passed'}."


def _why_untestable(results: Results, dataset: str) -> str:
    """Say why the stand-in test is undefined, and what would make it possible."""
    coders = results["doubtful"].query("dataset == @dataset")["annotators"]
    if not (coders > 1).any():
        return f"no text has labels from two people. Have a second person label at least {FEWEST_ITEMS} of the texts."
    if results.description.experiment.eval_size < FEWEST_ITEMS:
        return f"that needs {FEWEST_ITEMS} evaluation texts that two people labelled. Raise `eval_size`."
    return f"nobody shares {FEWEST_ITEMS} evaluation texts with a second person. Have more texts labelled by two."


def _attribute_gaps(results: Results) -> Iterator[Finding]:
    """Yield, for each attribute, the candidate whose kappas lie furthest apart, of those that beat chance."""
    rows = results["attributes"].dropna(subset="kappa")
    if rows.empty:
        return
    keys = ["model", "dataset", "prompting", "decoding", "shots", "stage", "method"]
    all_runs = pd.concat([runs(results, calibrated=True), learnt_runs(results)])
    informative = all_runs.loc[all_runs["informative"], keys].drop_duplicates()
    rows = with_candidates(results, pd.concat([rows[rows["shots"].isna()], rows.merge(informative)], ignore_index=True))
    for (dataset, attribute), panel in rows.groupby(["dataset", "attribute"], sort=False):
        kappas = panel.groupby("candidate", sort=False)["kappa"]
        candidate = (kappas.max() - kappas.min()).idxmax()
        ordered = panel[panel["candidate"] == candidate].sort_values("kappa")
        low, high, p = ordered.iloc[0], ordered.iloc[-1], min(1, ordered["p"].iloc[0] * kappas.ngroups)
        if p < ALPHA:
            verdict = f"That is more than annotators differ anyway (p {_p(p)})"
        elif high["p_smallest"] * kappas.ngroups >= ALPHA:
            verdict = "There are too few annotators to tell that from chance"
        else:
            verdict = f"Annotators differ that much anyway (p {_p(p)})"
        table = [
            [str(each["value"]), f"{each['kappa']:.2f}", number(each["vote_kappa"], ".2f")] for each in (high, low)
        ]
        yield Finding(
            f"On {results.dataset_titles[dataset]}, the widest gap by {attribute} is that of {candidate}. {verdict}.",
            [["Annotators", "Its kappa with them", "The aggregate's kappa"], *table],
        )


def _doubts(results: Results) -> Iterator[Finding]:
    support = results["doubtful"]["support"]
    if count := (support < LOW_SUPPORT).sum():
        yield Finding(
            f"doubtful.csv ranks {len(support):,} labels for a second look. {count:,} of them were chosen by under "
            f"{LOW_SUPPORT:.0%} of the text's other annotators, with the model as one more annotator.",
            is_detail=True,
        )


def _score_table(means: pd.DataFrame) -> list[list[str]]:
    rows = [
        [row.title, number(row.value, ".2f") + ("" if row.informative else " (chance)")] for row in means.itertuples()
    ]
    return [["Method", METRIC_TITLES[means["metric"].iloc[0]]], *rows]


def _spelt_out(mode: str) -> str:
    shots, _, kind = mode.partition(" ")
    return f"{shots} {SPELT_OUT[kind]}"


def _p(value: float) -> str:
    written = p_value(value)
    return written if written.startswith("<") else f"= {written}"
