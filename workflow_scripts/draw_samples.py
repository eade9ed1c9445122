"""Draw an experiment's demonstrations, evaluation rows and training rows from each of its datasets."""

from priorscope.workflow.job import running

import pandas as pd
from priorscope.common.tables import write_frame
from priorscope.studies.records import SamplesFooter
from priorscope.studies.study import read_datasets, study_module

with running(snakemake) as job:
    experiment = job.experiment
    study = study_module(experiment.study, "samples")
    drawn = [
        study.draw_samples(experiment, dataset, learns=job.settings["methods.learn"])
        for dataset in read_datasets(experiment.datasets, job.input.datasets)
    ]
    footer = SamplesFooter(datasets={samples.name: samples.record for samples in drawn})
    write_frame(job.output.samples, pd.concat(samples.frame for samples in drawn), footer)
