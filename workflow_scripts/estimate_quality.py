"""Estimate what each setting reaches on new rows, beside the baselines, and collect the learning curves."""

from priorscope.workflow.job import running

import pandas as pd
from priorscope.common.files import digest
from priorscope.common.spreadsheets import write_with_csv
from priorscope.common.tables import read_footer
from priorscope.config.experiments import Calibration
from priorscope.fewshot.remembered import remembering
from priorscope.studies.calibration import estimates, learning
from priorscope.studies.records import PredictionsFooter
from priorscope.studies.study import read_datasets
from priorscope.workflow.lock import RUN_FOLDER

with running(snakemake) as job:
    experiment = job.experiment
    assert isinstance(experiment, Calibration)
    predictions = dict(zip(experiment.models, job.input.predictions, strict=True))
    rows = []
    for dataset in read_datasets(experiment.datasets, job.input.datasets):
        evaluator = estimates.Evaluator(experiment, dataset, experiment.metric)
        with remembering(RUN_FOLDER / f"baselines/{digest(dataset.name)}.safetensors"):  # for the other experiments
            rows += estimates.estimate_rows(evaluator, predictions, job.settings["methods.built_in"])
    frame = pd.DataFrame(rows, columns=estimates.columns(experiment.metric)).astype({"shots": "Int64", "lambda": float})
    write_with_csv(job.output.estimates, frame)

    points = [
        {"model": model, **point}
        for model, path in predictions.items()
        for record in read_footer(path, PredictionsFooter).datasets.values()
        for point in record.learning
    ]
    write_with_csv(job.output.learning, pd.DataFrame(points, columns=learning.COLUMNS))
