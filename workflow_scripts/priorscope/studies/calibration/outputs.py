"""Which figures and tables a calibration experiment has. report/calibration makes them."""

from collections.abc import Iterator

from priorscope.config.experiments import RANDOM_LABELS, UNCALIBRATED, Calibration, series_of
from priorscope.fewshot.answers import ORIGINAL_LABELS
from priorscope.fewshot.learners import Learner
from priorscope.studies.description import OVER_SEEDS, SPREAD, Description, Output

PAPER_SHOTS = 8
PAPER_LABEL_SPACES = [ORIGINAL_LABELS, "numbers"]
PUBLISHED_MODELS = ("EleutherAI/gpt-j-6b", "facebook/opt-6.7b", "meta-llama/Llama-2-7b-hf")
PRIORS_PER_PAGE, CONFUSIONS_PER_PAGE = 15, 10  # datasets
SLOPE = (
    "The slope is the fitted change from no wrong label to all, with its 95% t-interval over seeds: 0 for a model that "
    "ignores the labels. Wrong labels also shift the shares of the classes shown, and with them the score of chance."
)
BEYOND = "The slope beyond chance is that of the lead over chance, which needs the model to link texts to labels."
DIAGNOSTICS = (
    "Means over datasets and seeds. RSD is how unequal the classes' accuracies are, BiasScore how far the mean "
    "prediction leans to some class, and ECE how far confidence is from accuracy."
)


def figures(experiment: Calibration, description: Description) -> Iterator[Output]:
    yield Output("methods", f"Macro-F1 of each method. {SPREAD}")
    yield Output("by_model", f"Macro-F1 by model, over all datasets. {SPREAD}", len(experiment.models) > 1)
    several_models = len(experiment.models) > 1
    caption = f"Macro-F1 by model size and family, as the mean over all datasets. {SPREAD}"
    options: dict[str, object] = {"spaces": experiment.label_spaces, "by_category": False}
    has_sizes = len({model.family for model in description.models.values()}) < len(description.models)
    yield Output(
        "by_size_mean", caption, True, "by_size", options, by_default=has_sizes and _has_categories(description)
    )
    for name, spaces in (
        ("by_size", PAPER_LABEL_SPACES),
        ("by_size_permuted", ["permuted"]),
        ("by_size_symbols", ["symbols"]),
    ):
        present = [space for space in spaces if space in experiment.label_spaces]
        caption = f"Macro-F1 by model size, family and category, with {' and '.join(present)} labels. {SPREAD}"
        yield Output(name, caption, bool(present), "by_size", {"spaces": present}, by_default=several_models)
    caption = f"Macro-F1 by the number of demonstrations. {SPREAD}"
    yield Output("by_shots", caption, len(experiment.shots) > 1, "by_axis", {"axis": "shots"})
    caption = f"Macro-F1 by prompt template. {SPREAD}"
    yield Output("by_template", caption, len(experiment.templates) > 1, "by_axis", {"axis": "template"})
    caption = f"Macro-F1 by the set of demonstrations. {SPREAD}"
    several_sets = len(experiment.demonstrations) > 1
    yield Output("by_demonstrations", caption, several_sets, "by_axis", {"axis": "demonstration_set"})
    caption = f"In-Context Calibration by the weight λ of its unshuffled term. {SPREAD}"
    yield Output("by_lambda", caption, _varies(description, "lambda") and len(experiment.lambdas) > 1)
    caption = f"The mean predicted probability of each class under each set of demonstrations. {SPREAD}"
    leans = any(rule.like is not None or rule.rows for rule in experiment.demonstrations.values())
    yield Output("shortcut", caption, bool(experiment.demonstrations), by_default=leans or not any(_varied(experiment)))
    yield from _reliance_figures(experiment)
    caption = (
        "Each method's difference in macro-F1 from a baseline, with 95% t-intervals paired by seed. "
        "A marker is filled where Holm's p is under 0.05."
    )
    yield Output("forest", caption, _compares(experiment))
    learns = any(method.sees == Learner.sees for method in description.methods.values())
    yield Output("learning", f"Macro-F1 by the number of labelled rows that a method learns from. {SPREAD}", learns)
    for space in experiment.label_spaces:
        name = "gains" if space == experiment.label_spaces[0] else f"gains_{space}"
        caption = (
            f"Each method's gain in macro-F1 over the first baseline, by model and dataset, with {space} labels. "
            "* marks Holm's p under 0.05 in a t-test paired by seed."
        )
        yield Output(name, caption, _compares(experiment), "gains", {"space": space})
    caption = f"The prior that each method divides by, the uncalibrated mean prediction and the true shares. {SPREAD}"
    if UNCALIBRATED in experiment.methods:
        yield from _in_pages("priors", caption, experiment.datasets, PRIORS_PER_PAGE)
    caption = "Confusion matrices before and after calibration, with rows counted over all seeds."
    yield from _in_pages("confusion", caption, experiment.datasets, CONFUSIONS_PER_PAGE)


def tables(experiment: Calibration, description: Description) -> Iterator[Output]:
    caption = (
        f"Macro-F1 over all datasets: {OVER_SEEDS}. Each column of scores is one choice of label words; the original "
        "ones are the dataset's own."
    )
    yield Output("summary", caption)
    caption = (
        "Macro-F1 to expect on new rows, with 95% intervals over rows and draws of demonstrations. The chosen "
        "setting's figure comes from folds that did not choose it, and the baselines need no language model."
    )
    yield Output("estimates", caption)
    yield Output("categories", f"Macro-F1 by category of dataset: {OVER_SEEDS}.")
    yield Output("datasets", f"Macro-F1 on each dataset: {OVER_SEEDS}.")
    yield Output("diagnostics", DIAGNOSTICS)
    yield Output("classes", "Each class's precision, recall and F1, with rows counted over all seeds.")
    caption = "Differences in macro-F1 over all datasets, with 95% t-intervals paired by seed."
    yield Output("intervals", caption, _compares(experiment))
    caption = "Datasets on which a method's 95% interval is above, around or below a baseline."
    yield Output("wins", caption, _compares(experiment))
    for axis, key, what in (
        ("model", "models", "each model and the first"),
        ("template", "templates", "each template and the first"),
        ("shots", "shots", "each number of shots and the fewest"),
        ("demonstration_set", "demonstrations", "each set of demonstrations and the first"),
    ):
        caption = f"Differences in macro-F1 between {what}, over all datasets, with 95% t-intervals paired by seed."
        yield Output(f"{axis}_contrasts", caption, len(getattr(experiment, key)) > 1, "contrasts", {"axis": axis})
    caption = "Macro-F1 by λ, overall and by category."
    yield Output("lambdas", caption, _varies(description, "lambda") and len(experiment.lambdas) > 1)
    caption = "Macro-F1 by the number of shuffles."
    yield Output("shuffles", caption, _varies(description, "shuffles") and len(experiment.shuffles) > 1)
    caption = "Macro-F1 with the shuffled term replaced, or alone."
    yield Output("ablations", caption, _varies(description, "ablation") and bool(experiment.ablations))
    yield Output("templates", "Macro-F1 under each template, and its spread over them.", len(experiment.templates) > 1)
    caption = "The mean predicted probability of each class under each set."
    yield Output("shortcut", caption, bool(experiment.demonstrations))
    yield from _reliance_tables(experiment)
    yield Output(
        "published",
        "The averages of Jang et al. (2024) beside this run's.",
        _repeats_the_paper(experiment, description),
    )


def _reliance_figures(experiment: Calibration) -> Iterator[Output]:
    noise, orders, shares = _varied(experiment)
    yield Output(
        "noise",
        f"Macro-F1 as the demonstrations' labels turn wrong. Chance assigns the same predictions at random. {SPREAD}",
        noise,
    )
    sets = experiment.demonstrations
    levels = [
        sum(sets[name].label_noise != RANDOM_LABELS for name in each)
        for each in series_of(sets, "label_noise").values()
    ]
    yield Output(
        "noise_slopes",
        f"The slope of macro-F1 on the share of wrong labels. {SLOPE}",
        noise and max(levels) > 1,
        "slopes",
    )
    caption = "How far macro-F1 and the answers move when the same demonstrations are shown in other orders."
    yield Output("orders", f"{caption} {SPREAD}", orders)
    caption = f"A class's share of the predictions against its share of the demonstrations. {SPREAD}"
    yield from _in_pages("class_shares", caption, experiment.datasets if shares else [], CONFUSIONS_PER_PAGE)


def _reliance_tables(experiment: Calibration) -> Iterator[Output]:
    noise, orders, shares = _varied(experiment)
    caption = "Macro-F1 by the share of demonstrations with a wrong label, and its slope"
    yield Output("noise", f"{caption}, over all datasets. {SLOPE} {BEYOND}", noise, "noise_table", {"by": []})
    several = noise and len(experiment.datasets) > 1
    yield Output(
        "noise_datasets", f"{caption}, on each dataset. {SLOPE} {BEYOND}", several, "noise_table", {"by": ["dataset"]}
    )
    caption = (
        "Macro-F1 over the distinct orders of one draw, with its standard deviation, and the share of rows whose "
        "answer changes: under any of the orders, and between two of them. All are means over datasets and seeds."
    )
    yield Output("orders", caption, orders, "orders_table")
    caption = (
        f"Each class's share of the demonstrations, of the true labels and of each method's predictions: {OVER_SEEDS}."
    )
    yield Output("class_shares", caption, shares, "class_shares_table")


def _varied(experiment: Calibration) -> tuple[bool, bool, bool]:
    """Whether it compares shares of wrong labels, orders, and class shares."""
    sets = {name: rule for name, rule in experiment.demonstrations.items() if rule.rows or any(experiment.shots)}
    return (
        bool(series_of(sets, "label_noise")),
        bool(series_of(sets, "order")),
        any(rule.class_shares for rule in sets.values()),
    )


def _in_pages(name: str, caption: str, datasets: list[str], per_page: int) -> Iterator[Output]:
    """A figure with panels for each dataset, continued in `<name>_2` and so on, so that each fits a page."""
    for page, start in enumerate(range(0, len(datasets), per_page), 1):
        file = name if page == 1 else f"{name}_{page}"
        yield Output(file, caption, function=name, options={"datasets": datasets[start : start + per_page]})


def _has_categories(description: Description) -> bool:
    return len({dataset.category for dataset in description.datasets.values()}) > 1


def _compares(experiment: Calibration) -> bool:
    return len(experiment.methods) > 1 and bool(experiment.used_baselines)


def _varies(description: Description, parameter: str) -> bool:
    """Whether some method has this parameter, and demonstrations to run on."""
    has_parameter = any(parameter in method.parameters for method in description.methods.values())
    return has_parameter and any(description.experiment.shots)


def _repeats_the_paper(experiment: Calibration, description: Description) -> bool:
    return (
        any(model.source in PUBLISHED_MODELS for model in description.models.values())
        and PAPER_SHOTS in experiment.shots
        and any(space in experiment.label_spaces for space in PAPER_LABEL_SPACES)
    )
