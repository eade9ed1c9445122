"""Download the files of a pinned model."""

from priorscope.workflow.job import running

from priorscope.backends.backend import Pin
from priorscope.backends.choice import backend_for
from priorscope.config.models import Model

with running(snakemake) as job:
    backend_for(Model(**snakemake.params.model)).fetch(Pin.read(job.input.pin))
