"""Download one file of a dataset, and check it."""

from priorscope.workflow.job import running

from priorscope.config.files import DataFile
from priorscope.config.hub import HubCopy
from priorscope.data.download import download

with running(snakemake) as job:
    wanted = job.settings["download"]
    file = (HubCopy if "subset" in wanted["file"] else DataFile)(**wanted["file"])
    download(file, job.output.file, wanted["dataset"], job.settings["mirror"])
