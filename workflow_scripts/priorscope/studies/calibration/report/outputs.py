"""Which figures and tables a calibration experiment has, in the order of the report."""

from collections.abc import Iterator

from priorscope.config.experiments import RANDOM_LABELS, UNCALIBRATED, Calibration, series_of
from priorscope.report.description import ExperimentDescription
from priorscope.report.outputs import Output
from priorscope.studies.calibration.report import (
    classes,
    differences,
    estimates,
    plots,
    priors,
    published,
    reliance,
    tables,
)
from priorscope.studies.calibration.report.runs import METRIC_NAMES, METRIC_TITLES, PAPER_LABEL_SPACES

PRIORS_PER_PAGE, CONFUSIONS_PER_PAGE = 15, 10  # datasets
SIZE_FIGURES = {"by_size": PAPER_LABEL_SPACES, "by_size_permuted": ["permuted"], "by_size_symbols": ["symbols"]}
# By a column of the metrics, the config key that lists its values.
CONTRAST_KEYS = {"model": "models", "template": "templates", "shots": "shots", "demonstration_set": "demonstrations"}


def list_figures(experiment: Calibration, description: ExperimentDescription) -> Iterator[Output]:
    return _naming_the_metric(_figures(experiment, description), experiment.metric)


def list_tables(experiment: Calibration, description: ExperimentDescription) -> Iterator[Output]:
    return _naming_the_metric(_tables(experiment, description), experiment.metric)


def _naming_the_metric(outputs: Iterator[Output], metric: str) -> Iterator[Output]:
    return (output.filled(metric=METRIC_NAMES[metric], Metric=METRIC_TITLES[metric]) for output in outputs)


def _figures(experiment: Calibration, description: ExperimentDescription) -> Iterator[Output]:
    noise, orders, shares = _demonstration_series(experiment)
    several_models = len(experiment.models) > 1
    yield plots.methods
    if several_models:
        yield plots.by_model
    yield plots.by_size_mean.default_if(_has_sizes_and_categories(description))
    for name, spaces in SIZE_FIGURES.items():
        if present := [space for space in spaces if space in experiment.label_spaces]:
            yield plots.by_size.named(name, spaces=present).default_if(several_models)
    if len(experiment.shots) > 1:
        yield plots.by_axis.named("by_shots", axis="shots")
    if len(experiment.templates) > 1:
        yield plots.by_axis.named("by_template", axis="template")
    if len(experiment.demonstrations) > 1:
        yield plots.by_axis.named("by_demonstrations", axis="demonstration_set")
    if _has_parameter(description, "lambda") and len(experiment.lambdas) > 1:
        yield plots.by_lambda
    if description.varied_methods:
        yield plots.by_parameters
    if experiment.demonstrations:
        leans = any(rule.like is not None or rule.rows for rule in experiment.demonstrations.values())
        yield plots.shortcut.default_if(leans or not (noise or orders or shares))
    if noise:
        yield reliance.noise
    if noise and _has_noise_slope(experiment):
        yield reliance.slopes.named("noise_slopes")
    if orders:
        yield reliance.orders
    if shares:
        yield from _in_pages(reliance.class_shares, experiment.datasets, CONFUSIONS_PER_PAGE)
    if _compares_methods(experiment):
        yield differences.forest
    if description.has_learner:
        yield estimates.learning
    if _compares_methods(experiment):
        for space in experiment.label_spaces:
            name = "gains" if space == experiment.label_spaces[0] else f"gains_{space}"
            yield differences.gains.named(name, space=space)
    if UNCALIBRATED in experiment.methods:
        yield from _in_pages(priors.priors, experiment.datasets, PRIORS_PER_PAGE)
    yield from _in_pages(classes.confusion, experiment.datasets, CONFUSIONS_PER_PAGE)


def _tables(experiment: Calibration, description: ExperimentDescription) -> Iterator[Output]:
    noise, orders, shares = _demonstration_series(experiment)
    yield from (tables.summary, estimates.estimates, tables.categories, tables.datasets)
    yield from (tables.diagnostics, classes.classes)
    if _compares_methods(experiment):
        yield from (differences.intervals, differences.wins)
    for axis, key in CONTRAST_KEYS.items():
        if len(getattr(experiment, key)) > 1:
            yield differences.contrasts.named(f"{axis}_contrasts", axis=axis)
    if _has_parameter(description, "lambda") and len(experiment.lambdas) > 1:
        yield tables.lambdas
    if _has_parameter(description, "shuffles") and len(experiment.shuffles) > 1:
        yield tables.shuffles
    if description.varied_methods:
        yield tables.parameters
    if _has_parameter(description, "ablation") and experiment.ablations:
        yield tables.ablations
    if len(experiment.templates) > 1:
        yield tables.templates
    if experiment.demonstrations:
        yield tables.shortcut
    if noise:
        yield reliance.noise_table.named("noise", by=[])
    if noise and len(experiment.datasets) > 1:
        yield reliance.noise_table.named("noise_datasets", by=["dataset"])
    if orders:
        yield reliance.orders_table.named("orders")
    if shares:
        yield reliance.class_shares_table.named("class_shares")
    if published.repeats_the_paper(experiment, description):
        yield published.published


def _in_pages(figure: Output, datasets: list[str], per_page: int) -> Iterator[Output]:
    """Split a figure with panels for each dataset into `<name>`, `<name>_2` and so on, so that each fits a page."""
    for page, start in enumerate(range(0, len(datasets), per_page), 1):
        name = figure.name if page == 1 else f"{figure.name}_{page}"
        yield figure.named(name, datasets=datasets[start : start + per_page])


def _demonstration_series(experiment: Calibration) -> tuple[bool, bool, bool]:
    """Return whether the sets of demonstrations vary in label noise, in order, and in class shares."""
    sets = {name: rule for name, rule in experiment.demonstrations.items() if rule.rows or any(experiment.shots)}
    return (
        bool(series_of(sets, "label_noise")),
        bool(series_of(sets, "order")),
        any(rule.class_shares for rule in sets.values()),
    )


def _has_noise_slope(experiment: Calibration) -> bool:
    """Return whether some series has two shares of wrong labels, not counting random labels."""
    sets = experiment.demonstrations
    series = series_of(sets, "label_noise").values()
    return any(sum(sets[name].label_noise != RANDOM_LABELS for name in names) > 1 for names in series)


def _has_sizes_and_categories(description: ExperimentDescription) -> bool:
    """Return whether some family has several models, and the datasets are of several categories."""
    families = {model.family for model in description.models.values()}
    categories = {dataset.category for dataset in description.datasets.values()}
    return len(families) < len(description.models) and len(categories) > 1


def _compares_methods(experiment: Calibration) -> bool:
    return len(experiment.methods) > 1 and bool(experiment.used_baselines)


def _has_parameter(description: ExperimentDescription, parameter: str) -> bool:
    """Return whether some method has this parameter, and demonstrations to run on."""
    is_declared = any(parameter in method.parameters for method in description.methods.values())
    return is_declared and any(description.experiment.shots)
