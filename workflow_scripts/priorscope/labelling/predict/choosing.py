"""From a plan and its results to a labelled file. The command and the API both come this way."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from priorscope.backends.service import Service
from priorscope.common.errors import PriorscopeError, one_of
from priorscope.common.files import digest, require_writable
from priorscope.common.records import Keys
from priorscope.common.spreadsheets import check_fits_workbook
from priorscope.common.tables import read_footer, read_frame
from priorscope.config.base import validated
from priorscope.config.experiments import BLEND, DEFAULT, EMBEDDING, ENGLISH_ENCODER
from priorscope.config.files import DataFile
from priorscope.config.plan import NO_MODEL, Plan, resolve_encoder
from priorscope.data.record import DatasetRecord
from priorscope.data.sample_design import PROBABILITY
from priorscope.fewshot.models import LiveModel
from priorscope.fewshot.remembered import remembering
from priorscope.fewshot.tally import NO_CLASS, UNLIKELY_LABELS
from priorscope.fewshot.training import near_copy_notes
from priorscope.labelling.init.language import language_notes
from priorscope.labelling.new_rows import open_new_rows
from priorscope.labelling.predict import annotators
from priorscope.labelling.predict import one_label as calibration
from priorscope.labelling.predict.assessment import Choice
from priorscope.labelling.predict.new_texts import NewTexts
from priorscope.labelling.predict.pipeline import check_request, label_file, time_advice
from priorscope.labelling.predict.record import PredictOptions, Provenance
from priorscope.labelling.predict.result import Labelled
from priorscope.stats.quality import CurvePoint, Expectation, ExpectedAgreement
from priorscope.stats.selection import Outcomes, SelectionRule, cross_validated_selection
from priorscope.studies.records import MetricsFooter
from priorscope.studies.study import Rows
from priorscope.workflow.direct import is_finished, open_model, read_dataset
from priorscope.workflow.layout import Layout

SETTING_FLAGS = ("model", "method", "label_space", "template", "demonstration_set", "shots", "seed", "lambda")
READING_FLAGS = ("encoding", "delimiter", "sheet")
CHOOSERS: dict[str, Callable[..., calibration.Chooser | annotators.Chooser]] = {
    "calibration": calibration.Chooser,
    "annotators": annotators.Chooser,
}


@contextmanager
def labelled_file(
    plan: Plan,
    file: Path,
    flags: Mapping[str, Any],
    say: Callable[[str], object],
    for_workbook: bool = False,
    has_project: bool = True,
) -> Iterator[Labelled]:
    """`flags` are those of `predict`, and None where they were not given. Without a project there can be no run."""
    flags = {key: value for key, value in flags.items() if value is not None}
    name = _experiment(plan, flags.pop("experiment", None), flags.get("dataset"))
    dataset_name = one_of("dataset", flags.pop("dataset", None), plan.experiments[name].datasets)
    if decoding := flags.pop("decoding", None):
        changed = validated(type(plan.experiments[name]), plan.experiments[name].pick() | {"decoding": decoding}, "")
        plan = replace(plan, experiments={**plan.experiments, name: changed})
    setting = {key: flags.pop(key) for key in SETTING_FLAGS if key in flags}
    source = validated(DataFile, {"path": str(file)} | {key: flags.pop(key, None) for key in READING_FLAGS}, "")
    options = validated(PredictOptions, flags, "")
    dataset = read_dataset(plan, dataset_name, [*options.by, PROBABILITY])
    with open_new_rows(source, plan.datasets[dataset_name]) as rows:
        for note in rows.notes:
            say(note)
        if for_workbook:
            check_fits_workbook(chunk.columns for chunk in rows.chunks())
        new = NewTexts.of(rows, plan.datasets[dataset_name], len(dataset.record.labels), options.by)
        with remembering(Path(plan.cache_dir, "labelled", f"{digest(dataset_name)}.safetensors").expanduser()):
            choice = choose(plan, name, dataset, setting, options, new, has_project)
            say(f"Using {_described(choice)}")
            if advice := time_advice(choice, new):
                say(advice)
            labelled = label_file(choice, new, options)
        yield labelled


def choose(
    plan: Plan,
    name: str,
    dataset: Rows[DatasetRecord],
    flags: Keys,
    options: PredictOptions,
    new: NewTexts,
    has_project: bool,
) -> Choice:
    """A finished run decides. Without one, the learners are compared on the labelled rows.

    Either way, the expected quality comes from the very settings that were compared.
    """
    experiment, layout, services = plan.experiments[name], Layout(plan), dict[str, Service]()
    finished = has_project and is_finished(plan, name)

    def opened(model: str) -> Service:
        if model == NO_MODEL:
            raise PriorscopeError(
                "This method needs a language model, and the experiment has none. Name one with --model."
            )
        if model not in services:
            require_writable(Path(plan.cache_dir).expanduser())
            services[model] = open_model(plan, model)
        return services[model]

    def opened_encoder() -> Service:
        if (alias := experiment.encoder or ENGLISH_ENCODER) not in plan.models:
            services.setdefault(alias, Service.of(resolve_encoder(None), plan.cache_dir))
        return opened(alias)

    chooser = CHOOSERS[experiment.study](
        plan, experiment, dataset, opened, opened_encoder, options.decide == "likeliest", new.some_texts
    )
    results = {part: path for part, path in layout.results_of(name).items() if finished and path.exists()}
    predictions = layout.predictions_of(name)
    if not (finished and all(path.exists() for path in predictions.values())):
        predictions = {}
    ranked = chooser.of_run(read_frame(results["metrics"], dataset=dataset.name), flags) if finished else None
    outcomes, rule = list[Outcomes](), SelectionRule(chooser.score)
    if ranked:
        best, settings = ranked
        check_request(chooser.labeller(best), new, options, chooser.assume)
        settings = settings if predictions else [best]
    else:
        settings, predictions = chooser.without_run(flags), {}
        # The pass that reads hidden states also gives the scores, so it comes first.
        costliest = max(map(chooser.labeller, settings), key=lambda labeller: labeller.cost)
        check_request(costliest, new, options, chooser.assume)
        best = settings[0]
        if len(settings) > 1:
            costliest.read_training_rows()
            outcomes = chooser.outcomes(settings, {})
            rule = SelectionRule(chooser.score, _usual(plan, name, [str(setting["method"]) for setting in settings]))
            best = settings[rule.pick(outcomes)]

    labeller, source = chooser.labeller(best), plan.datasets[dataset.name]
    provenance = Provenance(
        setting={"experiment": name, "dataset": dataset.name, **chooser.completed(best)},
        config={
            "experiments": {name: experiment.pick()},
            "datasets": {dataset.name: source.pick()},
            "models": {model: plan.models[model].pick() for model in plan.scored(name)},
            "methods": {method: entry.pick() for method, entry in plan.methods.items()},
        },
        folds=experiment.folds if chooser.samples.record.cross_validated else None,
        assume=chooser.assume,
        warnings=[
            *chooser.notes,
            *language_notes(labeller.labelled["text"].tolist(), new.some_texts),
            *([] if labeller.service or "method" in flags else _notes_on_the_unused_model(chooser, settings, results)),
            *([] if source.has_evaluation_files else near_copy_notes(labeller.labelled, new.some_texts)),
        ],
    )

    def expected() -> tuple[Expectation | ExpectedAgreement, list[CurvePoint]]:
        compared = outcomes or chooser.outcomes(settings, predictions)
        return chooser.expected(best, cross_validated_selection(compared, rule), len(compared), results, predictions)

    scores = {str(each["method"]): chooser.score(own) for each, own in zip(settings, outcomes, strict=False)}
    return Choice(labeller, provenance, scores, expected, list(services.values()), bool(options.by) or not has_project)


def _notes_on_the_unused_model(
    chooser: calibration.Chooser | annotators.Chooser, settings: list[Keys], results: Mapping[str, Path]
) -> list[str]:
    """The language model may have lost to a baseline only because it was not answering with the labels."""
    if "metrics" in results:
        notes = _off_label_notes(read_footer(results["metrics"], MetricsFooter))
    else:
        models = (chooser.labeller(each).predictor.model for each in settings)
        notes = [note for model in models if isinstance(model, LiveModel) for note in model.tally.off_label_notes()]
    return [f"The language model was not chosen, perhaps for this reason: {note}" for note in dict.fromkeys(notes)]


def _off_label_notes(run: MetricsFooter) -> list[str]:
    return [note for note in run.notes if UNLIKELY_LABELS in note or NO_CLASS in note]


def _described(choice: Choice) -> str:
    """A method that reads only the texts has no model and no prompt."""
    labeller, setting = choice.labeller, choice.provenance.setting
    unused = ["experiment", "dataset", *([] if "lambda" in labeller.predictor.method.parameters else ["lambda"])]
    keys = [key for key in setting if key not in unused] if labeller.service else ["method"]
    return ", ".join(f"{key} {setting[key]}" for key in keys if setting[key] != DEFAULT)


def _usual(plan: Plan, name: str, methods: list[str]) -> int | None:
    """With a few hundred rows the best of many is mostly luck, so the one that is usually best has to be beaten."""
    usual = BLEND if plan.needs_model(name) else EMBEDDING
    return methods.index(usual) if usual in methods else None


def _experiment(plan: Plan, given: object, dataset: object) -> str:
    """Unless a flag says otherwise, a calibration experiment is meant."""
    if given is not None:
        return one_of("experiment", given, plan.experiments)
    with_dataset = [name for name, each in plan.experiments.items() if dataset in each.datasets]
    names = with_dataset or list(plan.experiments)
    return one_of(
        "experiment", None, [name for name in names if plan.experiments[name].study == "calibration"] or names
    )
