"""An annotator experiment's results in plain sentences, starting with the settings that are at chance."""

from collections.abc import Iterator

import pandas as pd

from priorscope.common.errors import counted, listing
from priorscope.report.crosstabs import MISSING, number, p_value
from priorscope.report.finding import Finding, as_table, most_rows
from priorscope.report.results import Results
from priorscope.stats.significance import ALPHA
from priorscope.stats.stand_in import FEWEST_ITEMS
from priorscope.studies.annotators.everyone import EVERYONE
from priorscope.studies.annotators.report.candidates import verdicts, with_candidates
from priorscope.studies.annotators.report.learnt import mean_of_annotators, side_by_side
from priorscope.studies.annotators.report.runs import (
    METRIC_TITLES,
    QUANTITIES,
    aggregate_ranks,
    best_annotator_of,
    learnt_runs,
    metric_name,
    runs,
    with_modes,
)

SETTING = ["model", "dataset", "mode"]
LOW_SUPPORT = 0.25
SCORE_HEADINGS = {"value": "Score", "base_rate": "Ignoring the text", "people": "Other annotators"}
SPELT_OUT = {"scored ICL": "scored labels", "ICL": "generated labels", "CoT": "chain of thought"}


def findings(results: Results) -> Iterator[Finding | str]:
    posteriors = results.titled(runs(results).query("stage == 'posterior'").dropna(subset="rows"))
    yield from _uninformative(posteriors)
    if posteriors["informative"].any():
        yield _agreement(posteriors[posteriors["informative"]])
        yield from _whom_models_follow(results, posteriors[posteriors["informative"]])
    yield from _trends(results)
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
        elif setting["constant"].all():
            problem = "gave one answer to every text"
        else:
            constant = (setting["answers"] == 1).sum()
            runs_of_one = (
                f", and gave one answer to every text in {constant} of {len(setting)} runs" if constant else ""
            )
            problem = (
                f"agreed with the labels no more than by chance (p {_p(setting['p_chance'].iloc[0])}){runs_of_one}"
            )
        yield f"On {dataset} with {_spelt_out(mode)}, {model} {problem}. Nothing else is concluded from those answers."


def _agreement(posteriors: pd.DataFrame) -> Finding:
    rows, behind_people, behind_base_rates = [], 0, 0
    for (model, dataset, mode), own in posteriors.groupby(SETTING, sort=False):
        mean = mean_of_annotators(own, ["metric"]).iloc[0]
        scores = {heading: number(mean[key], ".2f") for key, heading in SCORE_HEADINGS.items()}
        setting = {"Model": model, "Dataset": dataset, "Prompt": _spelt_out(mode)}
        rows.append(setting | {"Metric": METRIC_TITLES[mean["metric"]]} | scores)
        behind_people += mean["value"] < mean["people"]
        behind_base_rates += mean["value"] < mean["base_rate"]
    models, datasets = (posteriors[key].unique() for key in ("model", "dataset"))
    who, whose = models[0] if len(models) == 1 else "the model", "" if len(datasets) > 1 else f" of “{datasets[0]}”"
    behind = [
        f"below {rival}" + ("" if count == len(rows) else f" in {count} of {len(rows)} settings")
        for rival, count in (("other annotators", behind_people), ("ignoring the text", behind_base_rates))
        if count
    ]
    verdict = f"scores {', and '.join(behind)}" if behind else "scores as follows"
    text = f"On {most_rows(posteriors['rows'])} texts{whose}, {who} {verdict}."
    # Average precision ranks the texts, so it says something even if no label passes the threshold.
    answered = posteriors[(posteriors["metric"] != "average_precision") & (posteriors["rows"] > 1)]
    if constant := (answered["answers"] == 1).sum():
        text += f" In {constant:,} of {len(posteriors):,} runs it gave one answer to every text."
    return Finding(text, as_table(rows, ["Model", "Dataset"]))


def _whom_models_follow(results: Results, posteriors: pd.DataFrame) -> Iterator[Finding]:
    ranks = results.titled(aggregate_ranks(results).query("quantity == 'posterior'"))
    places = {(row.model, row.dataset, row.mode): _rank_sentence(row) for row in ranks.itertuples()}
    for setting, rows in posteriors.groupby(SETTING, sort=False):
        sentences, mean = [places[setting]] if setting in places else [], mean_of_annotators(rows, ["metric"]).iloc[0]
        if round(mean["value"], 2) > round(mean["base_rate"], 2) and (best := best_annotator_of(rows)):
            sentences.append(
                f"The vote aside, the model's largest lead over ignoring the text is with the annotator "
                f"{best[1]!r}, who was picked on these same texts."
            )
        if sentences:
            yield Finding(" ".join(sentences), is_detail=True)


def _trends(results: Results) -> Iterator[Finding]:
    fits = results.titled(with_modes(results["correlations"]))
    if not (tested := int((fits["informative"] & fits["p_holm"].notna()).sum())):
        return
    found = fits[fits["finding"]]
    yield Finding(
        f"Does it matter if an annotator resembles the prior or the majority? {len(found) or 'None'} of "
        f"{counted(tested, 'test')} {'show' if len(found) > 1 else 'shows'} that."
    )
    for row in found.itertuples():
        yield Finding(
            f"For {row.model} on {row.dataset} with {_spelt_out(row.mode)}, {QUANTITIES[row.y]} "
            f"{'rises' if row.r_beyond > 0 else 'falls'} with {QUANTITIES[row.x]} "
            f"(r = {row.r_beyond:.2f} after subtracting the scores of base rates alone, p {_p(row.p_beyond)})."
        )
    by_runs, by_annotators = (fits[["p_runs", "p_holm"]] < ALPHA).sum()
    table = [
        ["Test", f"Significant, of all {len(fits)}"],
        ["The paper's, which takes each run as independent", f"{by_runs}"],
        ["Over whole annotators, with Holm's adjustment", f"{by_annotators}"],
        ["… and the model beats chance, and ignoring the text gives no such trend", f"{len(found)}"],
    ]
    untested = ", as the others do not vary or are at chance" if tested < len(fits) else ""
    text = f"Of the {len(fits)} trends in the table “correlations”, {tested} could be tested{untested}."
    yield Finding(text, table, is_detail=True)


def _learners(results: Results) -> Iterator[Finding]:
    rows = results.titled(learnt_runs(results).dropna(subset="rows"))
    for (model, dataset), learnt in rows[rows["group"] == EVERYONE].groupby(["model", "dataset"], sort=False):
        people = learnt.loc[learnt["is_annotator"], "perspective"].nunique()
        means = mean_of_annotators(learnt, ["metric", "title", "informative"]) if people else learnt
        whom = f"with {'the one annotator' if people == 1 else f'{people:,} annotators'}, learnt from their labels,"
        whom = whom if people else "with the labels"
        metric = metric_name(means["metric"].iloc[0])
        beside = [[SCORE_HEADINGS[key], number(means[key].iloc[0], ".2f")] for key in ("base_rate", "people")]
        table = [*_score_table(means), *(row for row in beside if row[1] != MISSING)]
        yield Finding(f"For {model} on {dataset}, {metric} {whom} is:", table)
    if rows.empty or runs(results).empty:
        return
    both = results.titled(side_by_side(results).dropna(subset="rows"))
    for (model, dataset, mode), compared in both.groupby(SETTING, sort=False):
        means = mean_of_annotators(compared, ["metric", "title", "informative"])
        yield Finding(f"On the texts that {model} saw with {_spelt_out(mode)} on {dataset}:", _score_table(means))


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
            [["Annotators", "Its kappa with them", "The vote's kappa"], *table],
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


def _rank_sentence(row: pd.Series) -> str:
    setting = f"On {row.dataset} with {_spelt_out(row.mode)}"
    if row.all_tied:
        return f"{setting}, {row.model} follows each annotator and their majority vote equally well."
    return (
        f"{setting}, {row.model} was tried on each annotator and on their majority vote. By its score, the vote comes "
        f"in place {row.rank:g} of {row.n}."
    )


def _p(value: float) -> str:
    written = p_value(value)
    return written if written.startswith("<") else f"= {written}"
