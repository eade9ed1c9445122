"""Fix a model to a Hub commit, or to a fingerprint of its files. What still holds of an earlier pin is kept."""

from priorscope.workflow.job import running

from priorscope.backends.backend import Pin
from priorscope.backends.choice import backend_for
from priorscope.config.models import Model

with running(snakemake) as job:
    model = Model(**snakemake.params.model)
    earlier = Pin.read(job.output.pin) if job.output.pin.exists() else None
    backend_for(model).pin(model, earlier).write(job.output.pin)
