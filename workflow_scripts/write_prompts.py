"""Write every request of an experiment: each cell's test prompts, and the probes that its methods need."""

from priorscope.workflow.job import log, running

from priorscope.common.tables import parquet_output
from priorscope.config.datasets import DatasetWording
from priorscope.studies.records import PromptedDataset, PromptsFooter
from priorscope.studies.study import Demands, read_samples, study_module

with running(snakemake) as job, parquet_output(job.output.prompts) as output:
    experiment, demands = job.experiment, Demands(**job.settings["methods.demands"])
    study, records = study_module(experiment.study, "prompts"), {}
    for samples in read_samples(job.input.samples):
        wording = DatasetWording(**job.keys_of_dataset(samples.name))
        tables = study.prompt_tables(experiment, demands, wording, samples)
        first = next(tables)
        output.add([first])
        output.add(tables)
        record = records[samples.name] = PromptedDataset.of(samples.record, wording, first)
        for note in record.notes[len(samples.record.notes) :]:
            log.warning("%s: %s", samples.name, note)
    output.add_footer(PromptsFooter(datasets=records))
