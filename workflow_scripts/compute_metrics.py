"""Measure every run of an experiment. Each output gets the study's table of its name, as Parquet or as CSV."""

from pathlib import Path

from priorscope.workflow.job import running

from priorscope.common.spreadsheets import write_csv
from priorscope.common.tables import write_frame
from priorscope.studies.measuring import measure_runs

with running(snakemake) as job:
    predictions = dict(zip(job.experiment.models, job.input.predictions, strict=True))
    frames, footer = measure_runs(job.experiment.study, predictions, job.input.samples)
    for path in map(Path, snakemake.output):
        if path.suffix == ".csv":
            write_csv(path, frames[path.stem])
        else:
            write_frame(path, frames[path.stem], footer if path == job.output.metrics else None)
