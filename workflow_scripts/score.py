"""Answer one shard of an experiment's requests with one model. Only what the store lacks is computed."""

from priorscope.workflow.job import log, running

from priorscope.backends.backend import Pin
from priorscope.backends.choice import gpus_needed
from priorscope.backends.local.gpus import leased_gpus
from priorscope.backends.service import Service
from priorscope.common.tables import read_footer, write_tables
from priorscope.config.models import Model
from priorscope.studies.records import PromptsFooter, ScoresFooter
from priorscope.studies.scoring import answer_prompts, read_shard
from priorscope.workflow.lock import turn_at

with running(snakemake) as job:
    model, may_compute = Model(**snakemake.params.model), bool(snakemake.resources.computes)
    service = Service(model, Pin.read(job.input.pin), job.settings["cache_dir"])
    prompts = read_shard(job.input.prompts, job.names["scatteritem"])
    with turn_at(service), leased_gpus(gpus_needed(model) if may_compute else 0):
        scores, notes = answer_prompts(service, prompts, job.settings["on_overflow"], may_compute)
    summary = f"Computed {service.computed} requests and reused {service.reused}."  # before states are read back
    datasets = read_footer(job.input.prompts, PromptsFooter).datasets
    write_tables(job.output.shard, scores, ScoresFooter(datasets=datasets, model=service.provenance(), notes=notes))
    for note in notes:
        log.warning("%s", note)
    log.info(summary)
