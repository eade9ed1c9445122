"""List the texts that a sentence encoder is to read, in the form of prompts."""

from priorscope.workflow.job import running

from priorscope.common.tables import parquet_output
from priorscope.fewshot.prompt import text_table
from priorscope.studies.records import PromptedDataset, PromptsFooter
from priorscope.studies.study import read_samples

with running(snakemake) as job, parquet_output(job.output.texts) as output:
    records = {}
    for samples in read_samples(job.input.samples):
        output.add([text_table(samples.name, samples.frame)])
        records[samples.name] = PromptedDataset.taken_from(samples.record, prompt="")
    output.add_footer(PromptsFooter(datasets=records))
