"""Compare each method with the baselines, and each model, template and number of shots with the others."""

from priorscope.workflow.job import running

from priorscope.common.spreadsheets import write_with_csv
from priorscope.common.tables import read_frame
from priorscope.studies.calibration.comparisons import compare, contrast

with running(snakemake) as job:
    runs = read_frame(job.input.metrics)
    write_with_csv(job.output.comparisons, compare(runs, job.settings["baselines"]))
    write_with_csv(job.output.contrasts, contrast(runs))
