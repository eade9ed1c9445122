"""All that each job depends on, other than its input files: settings, files outside the workflow, and code.

That is kept in one file for each job under results/settings, which is rewritten only when it changes and is an input
of the job's rule. Snakemake's own triggers live in `.snakemake/` and miss several kinds of change.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from priorscope.backends.choice import backend_for, gpus_needed
from priorscope.backends.local.pinning import model_files
from priorscope.common import runs
from priorscope.common.files import digest, file_name, to_json
from priorscope.common.records import Record
from priorscope.config.base import config_error
from priorscope.config.experiments import EXPERIMENTS, Annotators, Calibration
from priorscope.config.plan import Plan
from priorscope.report.description import FigureSettings, ReportSettings, TableSettings
from priorscope.report.footers import Origin
from priorscope.studies.calibration import settings as calibration
from priorscope.studies.study import module_name, study_module
from priorscope.workflow import settings, study_settings
from priorscope.workflow.experiments import describe, methods_of
from priorscope.workflow.fingerprint import Code, source_fingerprint, with_siblings
from priorscope.workflow.supervision.files import Stamp, file_stamps

FOLDER = Path("results/settings")
PARSED_CODE = runs.FOLDER / "code.json"


@dataclass(frozen=True)
class Job:
    settings: Record
    files: list[Stamp] | None = None
    code: str | None = None  # None for pins and downloads, which no upgrade should repeat

    def to_json(self) -> str:
        watched = {key: value for key, value in (("files", self.files), ("code", self.code)) if value is not None}
        return to_json(self.settings.model_dump(mode="json") | watched)

    def is_written_to(self, path: Path) -> bool:
        return path.exists() and path.read_bytes() == self.to_json().encode()


Named = tuple[str, Job]  # a job with the name of its file


def settings_path(name: str) -> Path:
    return FOLDER / f"{name}.json"


def all_jobs(
    plan: Plan, code: Code | None = None, is_made_by_a_rule: Callable[[Path], bool] = lambda path: False
) -> dict[str, Job]:
    """Making them also finds what is wrong with a config beyond its schema, such as a missing file."""
    code = code or Code(PARSED_CODE)
    jobs = dict([*_dataset_jobs(plan, code, is_made_by_a_rule), *_model_jobs(plan)])
    for name, experiment in plan.experiments.items():
        steps = dict(_prediction_jobs(plan, name, code))
        upstream = [
            # The metrics file has the checksums of the data, so their times need not be part of its origin.
            *(replace(jobs[f"datasets/{file_name(dataset)}"], files=None) for dataset in experiment.datasets),
            *(jobs[f"models/{file_name(model)}"] for model in plan.scored(name)),
            *steps.values(),
        ]
        steps |= dict(_result_jobs(plan, name, code, upstream))
        jobs |= {f"{file_name(name)}/{step}": job for step, job in steps.items()}
    descriptions = {name: describe(plan, name) for name in plan.experiments}
    report = ReportSettings(
        experiments=descriptions, models=dict(plan.models), datasets=dict(plan.datasets), style=plan.figures
    )
    catalogues = [module_name(study, part) for study in EXPERIMENTS for part in ("report.outputs", "report.findings")]
    return jobs | {"report": Job(report, code=code.of("outputs", *catalogues))}


def pin_job(plan: Plan, name: str) -> Job:
    model = plan.models[name]
    return Job(settings.PinSettings(model=model), file_stamps(backend_for(model).files(model)))


def _dataset_jobs(plan: Plan, code: Code, is_made_by_a_rule: Callable[[Path], bool]) -> Iterator[Named]:
    reading = code.of("datasets")
    for name, dataset in plan.datasets.items():
        local = [file.local_path(plan.cache_dir) for file in dataset.all_files() if file.path]
        made = [path for path in local if is_made_by_a_rule(path)]
        given = [path for path in local if path not in made]
        if missing := [path for path in given if not path.is_file()]:
            raise config_error(f"datasets.{name}", f"there is no file {missing[0]} (from {Path.cwd()}).")
        for file in dataset.all_files():
            if file.download_name:
                download = settings.DownloadSettings(file=file, dataset=name, mirror=plan.mirror)
                yield f"datasets/downloads/{file.download_name}", Job(download)
        read = settings.DatasetSettings(name=name, dataset=dataset, cache_dir=plan.cache_dir)
        yield f"datasets/{file_name(name)}", Job(read, [*file_stamps(given), *((str(path),) for path in made)], reading)


def _model_jobs(plan: Plan) -> Iterator[Named]:
    for name in plan.models:
        yield f"models/{file_name(name)}", pin_job(plan, name)
    encoders = {*(demux.encoder for demux in plan.demux.values()), *plan.retrievers.values()}
    yield "fetch", Job(settings.FetchSettings(encoders=sorted(encoders)))


def _prediction_jobs(plan: Plan, name: str, code: Code) -> Iterator[Named]:
    """An experiment's steps from sampling to the predictions."""
    experiment = plan.experiments[name]
    study = experiment.study
    sampling, prompting, predicting = study_module(study, "settings").step_settings(
        plan, experiment, methods_of(plan, name)
    )
    wording = {dataset: plan.datasets[dataset] for dataset in experiment.datasets}

    sample = study_settings.SampleSettings(datasets=experiment.datasets, sampling=sampling)
    yield "sample", Job(sample, code=code.of("prompts", module_name(study, "samples")))

    prompts = study_settings.PromptSettings(wording=dict(wording), prompting=prompting)
    encoder = file_stamps(model_files(plan.retrievers.get(name)))
    yield "prompts", Job(prompts, encoder or None, code.of("prompts", module_name(study, "prompts")))

    scoring = code.of("scores")
    for alias in plan.scored(name):
        model = plan.models[alias]
        score = settings.ScoreSettings(
            model=model, gpus=gpus_needed(model), on_overflow=experiment.on_overflow, cache_dir=plan.cache_dir
        )
        yield f"score/{file_name(alias)}", Job(score, code=scoring)

    user_methods = {method: entry for method, entry in plan.methods.items() if method in experiment.methods}
    predictions = study_settings.PredictionSettings(
        wording=dict(wording), methods=experiment.methods, user_methods=user_methods, predicting=predicting
    )
    user_code = [stamp for method, entry in user_methods.items() for stamp in _method_stamps(method, entry.path)]
    yield "predictions", Job(predictions, user_code, code.of("predictions", module_name(study, "predictions")))


def _result_jobs(plan: Plan, name: str, code: Code, upstream: list[Job]) -> Iterator[Named]:
    """An experiment's steps from the metrics on."""
    experiment = plan.experiments[name]
    study = experiment.study

    evaluating = code.of("predictions", module_name(study, "evaluation"))
    origin = Origin(
        inputs=digest(to_json([experiment.models, *(Job(job.settings, job.files).to_json() for job in upstream)])),
        code=digest(to_json([evaluating, *(job.code for job in upstream)])),
    )
    metrics = study_settings.MetricsSettings(study=study, models=experiment.models, origin=origin)
    yield "metrics", Job(metrics, code=evaluating)

    yield from STATISTICS_JOBS[study](plan, experiment, code)

    description = describe(plan, name)
    figure = FigureSettings(description=description, style=plan.figures)
    yield "figure", Job(figure, code=code.of("outputs", module_name(study, "report.outputs")))
    table = TableSettings(description=description, width=plan.figures.width)
    yield "table", Job(table, code=code.of("outputs", module_name(study, "report.outputs")))


def _calibration_jobs(plan: Plan, experiment: Calibration, code: Code) -> Iterator[Named]:
    comparisons = study_settings.ComparisonSettings(baselines=experiment.used_baselines)
    yield "statistics", Job(comparisons, code=code.of("calibration"))
    doubts = study_settings.DoubtSettings.taken_from(experiment)
    yield "doubtful", Job(doubts, code=code.of("calibration"))
    estimates = study_settings.EstimateSettings.taken_from(
        experiment,
        sampling=calibration.Sampling.of(plan, experiment, learns=True),
        built_in_methods=[method for method in experiment.methods if method not in plan.methods],
    )
    yield "estimates", Job(estimates, code=code.of("calibration"))


def _annotator_jobs(plan: Plan, experiment: Annotators, code: Code) -> Iterator[Named]:
    statistics = study_settings.StatisticsSettings(
        metrics={dataset: plan.datasets[dataset].metric for dataset in experiment.datasets}
    )
    yield "statistics", Job(statistics, code=code.of("annotators"))
    questions = study_settings.QuestionSettings.taken_from(experiment)
    yield "questions", Job(questions, code=code.of("annotators"))
    encoder = file_stamps(model_files(experiment.demux.encoder)) if experiment.demux else []
    on_gpu = bool(experiment.demux and experiment.demux.resources.gpus)
    demux = study_settings.DemuxSettings(demux=experiment.demux, on_gpu=on_gpu, cache_dir=plan.cache_dir)
    yield "demux", Job(demux, encoder, code.of("demux"))


STATISTICS_JOBS: dict[str, Callable[..., Iterator[Named]]] = {
    "calibration": _calibration_jobs,
    "annotators": _annotator_jobs,
}


def _method_stamps(name: str, path: Path) -> list[Stamp]:
    try:
        return [(str(file), source_fingerprint(file)) for file in with_siblings(path)]
    except (OSError, SyntaxError, ImportError) as error:
        raise config_error(f"methods.{name}.function", str(error)) from error
