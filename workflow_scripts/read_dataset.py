"""Read a dataset's files into one checked table, split into training and evaluation rows."""

from priorscope.workflow.job import log, running

from priorscope.common.tables import write_frame
from priorscope.config.datasets import DatasetSource
from priorscope.data.loading import load_dataset

with running(snakemake) as job:
    frame, record = load_dataset(DatasetSource(**job.keys_of("dataset")), job.settings["cache_dir"])
    for note in record.notes:
        log.warning("%s: %s", job.names["dataset"], note)
    write_frame(job.output.dataset, frame, record)
