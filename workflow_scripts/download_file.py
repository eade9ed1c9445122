"""Download one file of a dataset, and check it."""

from priorscope.workflow.job import running

from priorscope.config.files import DataFile
from priorscope.data.download import download

with running(snakemake) as job:
    wanted = job.settings["download"]
    download(DataFile(**wanted["file"]), job.output.file, wanted["dataset"], job.settings["mirror"])
