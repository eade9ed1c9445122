"""Fine-tune the encoder baseline on each dataset's aggregate labels, unless the cache has that training's result."""

from priorscope.workflow.job import log, running

import pandas as pd
from priorscope.backends.local.gpus import leased_gpus
from priorscope.common.spreadsheets import write_with_csv
from priorscope.common.tables import read_frame
from priorscope.config.experiments import DemuxTraining
from priorscope.report.footers import NotesFooter
from priorscope.studies.annotators.demux_store import train_once
from priorscope.studies.annotators.metrics import METRICS
from priorscope.studies.study import Rows, read_samples

with running(snakemake) as job:
    training, on_gpu = DemuxTraining(**job.keys_of("demux")), bool(job.settings["demux.resources.gpus"])
    rows, notes = [], []
    with leased_gpus(int(on_gpu)):
        for samples, path in zip(read_samples(job.input.samples), job.input.datasets, strict=True):
            dataset = Rows(samples.name, read_frame(path), samples.record)
            trained = train_once(training, dataset, samples.frame, on_gpu, job.settings["cache_dir"])
            rows += trained.rows
            notes += trained.notes
    for note in notes:
        log.warning("%s", note)
    frame = pd.DataFrame(rows, columns=["encoder", "dataset", "group", "seed", *METRICS])
    write_with_csv(job.output.demux, frame, NotesFooter(notes=notes))
