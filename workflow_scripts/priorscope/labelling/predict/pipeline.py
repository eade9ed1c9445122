"""A file's way to its labels: read, choose, score, decide and assess. Memory follows the chunk, not the file."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from priorscope.backends.progress import progress_bar
from priorscope.common.errors import PriorscopeError, one_of, quoted
from priorscope.common.files import digest
from priorscope.common.spreadsheets import check_fits_workbook
from priorscope.config.base import validated
from priorscope.config.experiments import EMBEDDING
from priorscope.config.files import DataFile
from priorscope.config.plan import Plan
from priorscope.data.reviewed import REVIEWED
from priorscope.data.sample_design import BY_PREFIX
from priorscope.fewshot.crossfit import NO_FOLD
from priorscope.fewshot.remembered import remembering
from priorscope.labelling.new_rows import open_new_rows
from priorscope.labelling.output import PROBABILITY_NAMES
from priorscope.labelling.predict.annotators import AnnotatorChooser
from priorscope.labelling.predict.assessment import assess
from priorscope.labelling.predict.chooser import AnyChooser, Chooser, FinishedRun
from priorscope.labelling.predict.decisions import Decisions
from priorscope.labelling.predict.held_out import HeldOut
from priorscope.labelling.predict.labeller import Labeller
from priorscope.labelling.predict.long_texts import read_all_rows
from priorscope.labelling.predict.new_texts import NewTexts, find_labelled
from priorscope.labelling.predict.one_label import OneLabelChooser
from priorscope.labelling.predict.record import PredictOptions
from priorscope.labelling.predict.result import Labelled
from priorscope.stats.findings import BY_UNDER_SHIFT, reference_groups
from priorscope.stats.randomness import Assumption

FEWEST_FOR_TIMING, MOST_TIMED = 1000, 64  # rows
LONG_MINUTES = 2
NOT_ASSESSED = (
    "For class shares, expected quality and rows to check, the labelled rows need scores with this model and prompt. "
    "`priorscope run` gives them if the experiment has this setting. Or leave out --method, so that a learner labels."
)
SETTING_FLAGS = ("model", "method", "label_space", "template", "demonstration_set", "shots", "seed", "lambda")
READING_FLAGS = ("encoding", "delimiter", "sheet")
CHOOSERS: dict[str, type[Chooser[Any, Any]]] = {"calibration": OneLabelChooser, "annotators": AnnotatorChooser}


@contextmanager
def labelled_file(
    plan: Plan,
    file: str,
    flags: Mapping[str, Any],
    say: Callable[[str], object],
    for_workbook: bool = False,
    has_project: bool = True,
) -> Iterator[Labelled]:
    """Label a file, and yield the result, whose rows can be read until the block ends.

    `flags` are those of `predict`, and None where they were not given. Without a project there can be no run.
    """
    flags = {key: value for key, value in flags.items() if value is not None}
    name = _experiment(plan, flags.pop("experiment", None), flags.get("dataset"))
    dataset_name = one_of("dataset", flags.pop("dataset", None), plan.experiments[name].datasets)
    if decoding := flags.pop("decoding", None):
        stated = plan.experiments[name].model_dump(mode="json", exclude_unset=True)
        changed = validated(type(plan.experiments[name]), stated | {"decoding": decoding}, "")
        plan = replace(plan, experiments={**plan.experiments, name: changed})
    setting = {key: flags.pop(key) for key in SETTING_FLAGS if key in flags}
    source = validated(DataFile, {"path": file} | {key: flags.pop(key, None) for key in READING_FLAGS}, "")
    options = validated(PredictOptions, flags, "")
    dataset = read_all_rows(plan, dataset_name, [*options.by, *PROBABILITY_NAMES])
    with open_new_rows(source, plan.datasets[dataset_name]) as rows:
        for note in rows.notes:
            say(note)
        if for_workbook:
            check_fits_workbook(chunk.columns for chunk in rows.chunks())
        new = NewTexts.of(rows, plan.datasets[dataset_name], len(dataset.record.labels), options.by)
        with remembering(Path(plan.cache_dir, "labelled", f"{digest(dataset_name)}.safetensors").expanduser()):
            run = FinishedRun.find(plan, name) if has_project else None
            chooser = CHOOSERS[plan.experiments[name].study](plan, name, dataset, setting, options, new.some_texts, run)
            check_request(chooser.costliest(), new, options, chooser.assume)
            say(f"Using {chooser.chosen.description}")
            if advice := time_advice(chooser, new):
                say(advice)
            labelled = label_file(chooser, new, options, always_assess=bool(options.by) or not has_project)
        yield labelled


def _experiment(plan: Plan, given: object, dataset: object) -> str:
    """Return the experiment that the flags mean: unless they say otherwise, one of the calibration study."""
    if given is not None:
        return one_of("experiment", given, plan.experiments)
    with_dataset = [name for name, each in plan.experiments.items() if dataset in each.datasets]
    names = with_dataset or list(plan.experiments)
    return one_of(
        "experiment", None, [name for name in names if plan.experiments[name].study == "calibration"] or names
    )


def check_request(
    labeller: Labeller, new: NewTexts, options: PredictOptions, usual_assumption: Assumption | None
) -> None:
    """Refuse what cannot be done, before the model is asked anything."""
    labeller.annotators(options.annotators)
    reference_groups(new.population, options.reference)
    if options.by and (options.assume or usual_assumption) == "shift":
        raise PriorscopeError(BY_UNDER_SHIFT)
    if missing := [column for column in options.by if BY_PREFIX + column not in labeller.labelled]:
        in_file = labeller.labelled["key"].isin(new.index["key"])[labeller.labelled["evaluated"]]
        if in_file.mean() < 0.5:
            raise PriorscopeError(
                f"--by {missing[0]} needs that column in the labelled file too, since a group's share is corrected by "
                "the group's own labelled rows."
            )
    for chunk in new.chunks() if labeller.service else []:
        if too_long := labeller.too_long(chunk["text"].tolist()):
            raise new.rows.error(chunk["row"].iloc[too_long[0]], too_long[1])
    rows = labeller.labelled
    is_read = rows["evaluated"] | (rows["fold"] != NO_FOLD) | (rows["split"] == REVIEWED)
    learnt = rows.loc[is_read & ~labeller.is_in_prompt(rows), "text"]
    if labeller.learns and (too_long := labeller.too_long(learnt.tolist())):
        raise PriorscopeError(f"The labelled text {quoted(learnt.iloc[too_long[0]])}: {too_long[1]}")


def time_advice(chooser: AnyChooser, new: NewTexts) -> str | None:
    """Say how long the work will take, if that is long, and what a quicker method would lose. A few rows are timed."""
    labeller = chooser.chosen
    count = int((~new.index["key"].isin(labeller.labelled["key"])).sum())
    if count < FEWEST_FOR_TIMING or not labeller.services or not labeller.learns:
        return None
    known = set(labeller.labelled["text"])
    texts = [text for text in new.some_texts if text not in known]
    texts = texts[:: max(1, len(texts) // MOST_TIMED)]
    before = [(each.computed, each.computing_seconds) for each in labeller.services]
    labeller.predictor.score(texts or new.some_texts[:1])  # the replies are stored, so nothing is lost
    pairs = zip(labeller.services, before, strict=True)
    minutes = [
        (each.computing_seconds - seconds) / max(1, each.computed - done) * count / 60
        for each, (done, seconds) in pairs
    ]
    if sum(minutes) < LONG_MINUTES:
        return None
    advice = f"Labelling {count:,} rows will take about {sum(minutes):,.0f} minutes. A stopped command resumes."
    if len(minutes) < 2 or EMBEDDING not in (scores := chooser.scores_by_method()):
        return advice
    own, quicker = scores[str(chooser.best["method"])], scores[EMBEDDING]
    return (
        f"{advice} `--method embedding` would take about {max(1, minutes[1]):,.0f}. On the labelled rows it scored "
        f"{quicker:.3f}, and this method {own:.3f}."
    )


def label_file(chooser: AnyChooser, new: NewTexts, options: PredictOptions, always_assess: bool) -> Labelled:
    """Label and assess the file. With `always_assess`, even a method that does not learn scores the labelled rows."""
    labeller = chooser.chosen
    labeller.predictor.warn_of_few_rows(len(new.index))
    places = find_labelled(labeller.labelled, new.index)
    known = HeldOut.rows_needed(labeller, new, places)

    scores = labeller.score(_with_progress(new, labeller), len(new.index))
    probabilities, predictions = labeller.predict(scores, new, known[~known["in_prompt"]], always_assess)
    held_out = None if probabilities is None else HeldOut.of(labeller, known, probabilities)
    decisions = Decisions(labeller, new, places, held_out, options).add_all(predictions)

    computed = sum(service.computed for service in chooser.services.values())
    work = f"Computed {computed} requests and reused {sum(service.reused for service in labeller.services)}."
    if held_out is None:
        notes = [work, *decisions.notes(), *labeller.predictor.model.take_notes(), NOT_ASSESSED]
        return Labelled(decisions.tables(), new.rows.count, notes)
    record, findings, decisions = assess(chooser, decisions, options)
    notes = [work, *decisions.notes()]
    return Labelled(decisions.tables(), new.rows.count, notes, record, findings, decisions.to_check)


def _with_progress(new: NewTexts, labeller: Labeller) -> Iterator[list[str]]:
    for service in labeller.services:
        service.reused = 0  # choosing has read the labelled rows' replies several times
    with progress_bar("Labelling", len(new.index), "row") as progress:
        for chunk in new.chunks():
            yield chunk["text"].tolist()
            progress.update(len(chunk))
