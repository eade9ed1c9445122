"""Fit the second paper's trends and test its claims, by each dataset's headline metric."""

from priorscope.workflow.job import running

from priorscope.common.spreadsheets import write_with_csv
from priorscope.common.tables import read_frame
from priorscope.studies.annotators.claims import claims
from priorscope.studies.annotators.correlations import correlate, points

with running(snakemake) as job:
    perspectives, metric_of = read_frame(job.input.perspectives), job.settings["datasets.metric"]
    whole = points(read_frame(job.input.metrics), perspectives, metric_of)
    halves = points(read_frame(job.input.halves), perspectives, metric_of)
    write_with_csv(job.output.correlations, correlate(whole, halves))
    write_with_csv(job.output.claims, claims(halves))
