"""An experiment of the plan, with its methods looked up."""

from collections.abc import Callable
from math import prod
from typing import get_args

from priorscope.backends.choice import backend_for, require_text_scores
from priorscope.config.base import config_error
from priorscope.config.experiments import BASELINES, GENERATE, SCORE, UNCALIBRATED, Annotators, Calibration
from priorscope.config.plan import Plan
from priorscope.fewshot.learners import LEARNERS, Reads
from priorscope.fewshot.methods import METHODS, NEEDS_PROBABILITIES, AnyMethod, takes_answers
from priorscope.fewshot.probes import KINDS, Probing, ablation_probe
from priorscope.fewshot.registry import decoded_methods, find_methods
from priorscope.report.description import ExperimentDescription, MethodDescription, ModelDescription
from priorscope.studies.study import Demands

Methods = dict[str, AnyMethod]

MOST_REQUESTS = 50_000_000  # per experiment and model


def methods_of(plan: Plan, name: str) -> Methods:
    """Return the methods that an experiment runs, or raise an error if it cannot run as it is written."""
    experiment, where = plan.experiments[name], f"experiments.{name}"
    methods = find_methods(experiment.methods, plan.methods, f"{where}.methods")
    methods = USABLE_METHODS[experiment.study](plan, experiment, methods, where)
    readers = [key for key, method in methods.items() if method.reads == "states"]
    hosted = [model for model in experiment.models if not backend_for(plan.models[model]).gives_states]
    if readers and hosted:
        instead = "` or `".join(key for key, learner in LEARNERS.items() if learner.reads == "scores")
        problem = f"`{readers[0]}` reads hidden states, and the server of {hosted[0]} gives none."
        raise config_error(f"{where}.methods", f"{problem} Use `{instead}` with that model.")
    _check_size(experiment, methods, where)
    return methods


def demands_of(plan: Plan, name: str) -> Demands:
    methods = methods_of(plan, name).values()
    return Demands(
        probes=sorted({kind for method in methods for kind in method.probes}),
        own_probes={kind: method.own_probes[kind] for method in methods for kind in sorted(method.own_probes)},
        reads=max((method.reads for method in methods if method.reads), key=get_args(Reads).index, default=None),
        label_first=any(method.label_first for method in methods),
    )


def _check_size(experiment: Calibration | Annotators, methods: Methods, where: str) -> None:
    """Refuse a grid with too many prompts, before any is made."""
    kinds = {kind for method in methods.values() for kind in method.probes if kind in KINDS}
    kinds |= set(map(ablation_probe, getattr(experiment, "ablations", [])))
    probes = sum(KINDS[kind].most(Probing.of(experiment, kinds), shots) for kind in kinds for shots in experiment.shots)
    if getattr(experiment, "retrieves", False):  # each test row then has probes of its own
        probes *= experiment.eval_size
    axes = (experiment.datasets, experiment.seeds, experiment.label_spaces, experiment.templates)
    cells = prod(len(axis) for axis in axes) * (len(experiment.demonstrations) or 1)
    if (size := cells * (experiment.eval_size * len(experiment.shots) + probes)) > MOST_REQUESTS:
        raise config_error(
            where,
            f"this grid has up to {size:,} prompts per model, probes included, and the limit is {MOST_REQUESTS:,}. "
            "Lower `eval_size`, `seeds` or the numbers of probes, or split the experiment.",
        )


def _for_calibration(plan: Plan, experiment: Calibration, methods: Methods, where: str) -> Methods:
    methods = _decodable(plan, experiment, methods, where)
    ablatable = [key for key, method in METHODS.items() if "ablation" in method.parameters]
    if experiment.ablations and not any(key in methods for key in ablatable):
        raise config_error(where, f"`ablations` need `{'` or `'.join(ablatable)}` in `methods`.")
    if any(method.label_first for method in methods.values()):
        for model in experiment.models:
            require_text_scores(plan.models[model])
    return methods


def _decodable(plan: Plan, experiment: Calibration, methods: Methods, where: str) -> Methods:
    """Return the methods that the decoding allows: one that only generates leaves out those that need probabilities."""
    usable = {key: method for key, method in methods.items() if takes_answers(method)}
    if GENERATE in experiment.decoding and not usable:
        raise config_error(f"{where}.methods", f"`{experiment.methods[0]}` {NEEDS_PROBABILITIES}")
    if SCORE in experiment.decoding:
        if unscorable := [model for model in experiment.models if not plan.models[model].gives_probabilities]:
            advice = "Put it in an experiment with `decoding: generate`."
            raise config_error(where, f"{unscorable[0]} gives no log-probabilities. {advice}")
        return methods
    if experiment.ablations:
        raise config_error(where, "`ablations` need `score` in `decoding`.")
    if experiment.baselines != list(BASELINES) and (unusable := set(experiment.baselines) - usable.keys()):
        raise config_error(f"{where}.baselines", f"`{min(unusable)}` {NEEDS_PROBABILITIES}")
    return usable


def _for_annotators(plan: Plan, experiment: Annotators, methods: Methods, where: str) -> Methods:
    calibrations = [key for key, method in methods.items() if key != UNCALIBRATED and not method.reads]
    if calibrations and not ("score" in experiment.decoding and "icl" in experiment.prompting):
        raise config_error(where, "calibration `methods` need `score` in `decoding` and `icl` in `prompting`.")
    if experiment.models and not experiment.prompting and not any(method.reads for method in methods.values()):
        raise config_error(where, f"with no `prompting`, `methods` needs one of {', '.join(LEARNERS)}.")
    if varied := [key for key, method in methods.items() if len(method.variants) > 1]:
        raise config_error(f"methods.{varied[0]}.parameters", "the annotator study takes one value of each.")
    if label_first := [key for key, method in methods.items() if method.label_first]:
        raise config_error(f"{where}.methods", f"`{label_first[0]}` needs `study: calibration`.")
    return methods


USABLE_METHODS: dict[str, Callable[..., Methods]] = {"calibration": _for_calibration, "annotators": _for_annotators}


def describe(plan: Plan, name: str) -> ExperimentDescription:
    """Return what figures and tables are told about an experiment. Its methods have the names of their runs."""
    experiment = plan.experiments[name]
    unused = {} if plan.needs_model(name) else {"title": "No model", "family": "No model", "billions": None}
    methods = decoded_methods(methods_of(plan, name), experiment.method_decodings)
    return ExperimentDescription(
        experiment=experiment.model_copy(update={"methods": list(methods)}),
        has_attributes=any(plan.datasets[dataset].has_attributes for dataset in experiment.datasets),
        has_machines=any(plan.datasets[dataset].machines for dataset in experiment.datasets),
        models={
            model: ModelDescription.taken_from(plan.models[model], source=plan.models[model].full_source, **unused)
            for model in experiment.models
        },
        uses_model=plan.needs_model(name),
        without=[model.title or alias for alias, model in plan.left_out[name].items()],
        datasets={dataset: plan.datasets[dataset] for dataset in experiment.datasets},
        methods={
            key: MethodDescription(
                title=each.title,
                sees=each.method.sees,
                parameters=each.method.parameters,
                variants=list(each.method.variants),
            )
            for key, each in methods.items()
        },
    )
