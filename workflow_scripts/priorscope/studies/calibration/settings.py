"""What each of the study's steps reads from the config. A step reruns when its settings change, and only then."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Literal, Self, get_args

from priorscope.common.records import Record
from priorscope.config.experiments import Calibration, Decoding, DemonstrationSet, Selection
from priorscope.config.plan import Plan
from priorscope.fewshot.learners import Reads
from priorscope.fewshot.probes import Probing, ablation_probe

if TYPE_CHECKING:  # so that editing a method does not rerun the steps before the predictions
    from priorscope.fewshot.methods import AnyMethod


class Sampling(Record):
    study: Literal["calibration"]
    seeds: list[int]
    shots: list[int]
    selection: Selection
    retriever: str
    demonstrations: dict[str, DemonstrationSet]
    eval_size: int
    eval_selection: Literal["random", "balanced"]
    fit_size: int
    folds: int | None
    cross_validated: list[str]  # with `folds`, the datasets that have no test file
    learns: bool  # whether some method needs training rows

    @classmethod
    def of(cls, plan: Plan, experiment: Calibration, learns: bool) -> Self:
        untested = [name for name in experiment.datasets if not (plan.datasets[name].test or plan.datasets[name].dev)]
        return cls.taken_from(experiment, cross_validated=untested if experiment.folds else [], learns=learns)


class Prompting(Record):
    study: Literal["calibration"]
    label_spaces: list[str]
    templates: list[str]
    probing: Probing
    reads: Reads  # what the model must give for the training rows
    label_first: bool  # whether some method needs the noisy channel's prompts
    decoding: list[Decoding]


class Predicting(Record):
    study: Literal["calibration"]
    lambdas: list[float]
    shuffles: list[int]
    ablations: list[str]
    normalise_probes: bool
    decoding: list[Decoding]


def step_settings(
    plan: Plan, experiment: Calibration, methods: Mapping[str, "AnyMethod"]
) -> tuple[Sampling, Prompting, Predicting]:
    kinds = [kind for method in methods.values() for kind in method.probes]
    kinds += map(ablation_probe, experiment.ablations)
    reads = {method.reads for method in methods.values() if method.reads}
    return (
        Sampling.of(plan, experiment, learns=bool(reads)),
        Prompting.taken_from(
            experiment,
            probing=Probing.of(experiment, kinds),
            reads=max(reads, key=get_args(Reads).index, default="texts"),
            label_first=any(method.label_first for method in methods.values()),
        ),
        Predicting.taken_from(experiment),
    )
