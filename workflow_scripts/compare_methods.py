"""Compare each method with the baselines, each setting with the others, and wrong labels with right ones."""

from priorscope.workflow.job import running

from priorscope.common.spreadsheets import write_with_csv
from priorscope.common.tables import read_frame
from priorscope.config.experiments import Calibration
from priorscope.stats.scores import HEADLINE_METRICS
from priorscope.studies.calibration.comparisons import compare, compare_by_category, contrast
from priorscope.studies.calibration.pooling import Block, read_answers
from priorscope.studies.calibration.reliance import measure_reliance
from priorscope.studies.study import read_datasets

with running(snakemake) as job:
    experiment, runs = job.experiment, read_frame(job.input.metrics)
    assert isinstance(experiment, Calibration)
    predictions = dict(zip(experiment.models, job.input.predictions, strict=True))
    answers = read_answers(predictions, read_datasets(experiment.datasets, job.input.datasets))
    blocks = [Block.of(each, HEADLINE_METRICS[experiment.metric], experiment.seeds) for each in answers]

    comparisons = compare(blocks, runs, experiment.baselines)
    write_with_csv(job.output.comparisons, comparisons)
    categories = job.settings["datasets.category"]
    write_with_csv(job.output.categories, compare_by_category(blocks, runs, comparisons, categories))
    write_with_csv(job.output.contrasts, contrast(blocks, runs))
    write_with_csv(job.output.reliance, measure_reliance(experiment, answers, blocks, runs))
