"""Apply each of an experiment's methods to one model's replies."""

from priorscope.workflow.job import running

from priorscope.config.datasets import DatasetWording
from priorscope.config.own_code import MethodWithProbes
from priorscope.fewshot.registry import find_methods
from priorscope.studies.predicting import write_predictions

with running(snakemake) as job:
    experiment = job.experiment
    own = {name: MethodWithProbes(**entry) for name, entry in job.settings["methods.own"].items()}
    write_predictions(
        job.output.predictions,
        experiment,
        wording={name: DatasetWording(**job.keys_of_dataset(name)) for name in experiment.datasets},
        methods=find_methods(experiment.methods, own),
        samples=job.input.samples,
        replies=job.input.replies,
        encoded=job.input.encoded,
    )
