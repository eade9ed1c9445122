"""Which figures and tables an annotator experiment has, in the order of the report."""

from collections.abc import Iterator

from priorscope.config.experiments import UNCALIBRATED, Annotators
from priorscope.report.description import ExperimentDescription
from priorscope.report.outputs import Output
from priorscope.stats.stand_in import FEWEST_ITEMS
from priorscope.studies.annotators.correlations import TRENDS
from priorscope.studies.annotators.report import candidates, following, learnt, plots, published, tables, trends


def list_figures(experiment: Annotators, description: ExperimentDescription) -> Iterator[Output]:
    prompts, learns = bool(experiment.prompting), description.has_learner
    if prompts:
        yield from (following.follows, following.cross_scores, plots.baselines)
    if prompts and learns:
        yield learnt.learnt
    if learns:
        yield learnt.each_annotator
    has_texts = experiment.eval_size >= FEWEST_ITEMS or (learns and experiment.folds is not None)
    yield candidates.stand_in.default_if(has_texts or description.has_machines)
    if description.has_attributes:
        yield candidates.attributes
    for mode, (prompting, decoding, _) in trends.MODES.items():
        if prompting in experiment.prompting and decoding in experiment.decodings_for(prompting):
            for figure in TRENDS:
                yield trends.trends.named(f"{mode}_{figure}", mode=mode, figure=figure, marked=False)
                yield trends.trends.named(f"{mode}_{figure}_annotators", mode=mode, figure=figure, marked=True)
    if prompts:
        yield plots.best_annotator
    if _calibrates(description):
        yield plots.calibrated
    if experiment.replaced:
        yield plots.replacement
    if prompts:
        yield plots.agreement


def list_tables(experiment: Annotators, description: ExperimentDescription) -> Iterator[Output]:
    prompts, learns = bool(experiment.prompting), description.has_learner
    if prompts:
        yield from (following.follows_table.named("follows"), trends.claims, tables.summary)
    if prompts and learns:
        yield learnt.learnt_table.named("learnt")
    if learns:
        yield learnt.each_annotator_table.named("each_annotator")
    if prompts:
        yield from (tables.labels, tables.ranks, tables.trends, trends.correlations)
        yield from (published.published, tables.aggregates)
    if _calibrates(description):
        yield tables.calibrated
    if prompts and _has_several_precisions(description):
        yield tables.quantization


def _calibrates(description: ExperimentDescription) -> bool:
    return any(name != UNCALIBRATED and not method.is_learner for name, method in description.methods.items())


def _has_several_precisions(description: ExperimentDescription) -> bool:
    precisions = {(model.source, model.dtype, model.quantization) for model in description.models.values()}
    return len(precisions) > len({model.source for model in description.models.values()})
