"""Which figures and tables an annotator experiment has. report/annotators makes them."""

from collections.abc import Iterator

from priorscope.config.experiments import UNCALIBRATED, Annotators
from priorscope.fewshot.learners import Learner
from priorscope.studies.description import OVER_SEEDS, SPREAD, Description, Output

TREND = (
    "Each marker is one annotator, or the aggregate, in one seed's run, and its similarity with the prior is its score "
    "when the prompt has random labels. The grey line is fitted to the markers, and r is their correlation. A cross "
    "is an annotator's place for a predictor that knows only their labels' rates in training, so a slope that the "
    "crosses share is not the model's. The tables' base rates are higher, since they allow any constant answer."
)
REFERENCES = "The lines are what base rates alone, and the other annotators, score on the same labels."
EACH_ANNOTATOR = "Each annotator as learnt from their labels, and judged on other texts that they labelled."
STAND_IN_TEXTS = 30  # `FEWEST_ITEMS` of stats/stand_in.py, which would make planning a run wait for pandas
STAND_IN = (
    "The alternative annotator test, as means over runs. The advantage is how often a model agrees with the other "
    "annotators at least as well as the one left out. A model's colour is that of its worst run."
)
# The start of a figure's name: its prompting, its decoding, and those in words.
MODES = {
    "icl": ("icl", "generate", "generated ICL answers"),
    "scored": ("icl", "score", "scored ICL answers"),
    "cot": ("cot", "generate", "chain of thought"),
}
# What each trend's figure asks, and how to read its answer.
QUESTIONS = {
    "similarity": "Do annotators who label like the majority also label like the model's prior? A rising line says yes",
    "by_prior": "Does the model follow best those whom its prior already resembles? A rising posterior says yes",
    "by_aggregate": "Does the model follow best those who label like the majority? A rising posterior says yes",
}
IMPROVEMENT = "The relative improvement is how far the posterior lies above the prior, as a share of the prior."


def figures(experiment: Annotators, description: Description) -> Iterator[Output]:
    prompts, learns, calibrates = bool(experiment.prompting), _learns(description), _calibrates(description)
    caption = "Each model's score on the majority vote. Demux, if it was trained, is a fine-tuned encoder."
    yield Output("baselines", f"{caption} {REFERENCES} {SPREAD}", prompts)
    caption = "Prior, posterior and the methods that learn from a perspective's labels, on the same texts."
    yield Output("learnt", f"{caption} {REFERENCES} {SPREAD}", prompts and learns)
    yield Output("each_annotator", f"{EACH_ANNOTATOR} {REFERENCES}", learns)
    has_texts = experiment.eval_size >= STAND_IN_TEXTS or (learns and experiment.folds is not None)
    yield Output("stand_in", STAND_IN, by_default=has_texts or description.has_machines)
    caption = "Whom each model sides with when it is asked for the aggregate. In brackets, the number of annotators."
    yield Output("attributes", caption, description.has_attributes)
    yield from _trend_figures(experiment)
    caption = (
        "The score on the majority vote, beside that on the annotator who is followed best. Where nobody is followed "
        "above their base rates, the annotators' mean takes that place."
    )
    yield Output("best_annotator", f"{caption} {REFERENCES} {SPREAD}", prompts)
    caption = f"Prior, posterior and calibrated posterior for each perspective, by scored decoding. {SPREAD}"
    yield Output("calibrated", caption, calibrates)
    caption = f"Performance on an annotator's labels as other annotators' replace them in the demonstrations. {SPREAD}"
    yield Output("replacement", caption, bool(experiment.replaced))
    caption = "Krippendorff's alpha between each two perspectives, over the texts that a group shares. Chance is 0."
    yield Output("agreement", caption, prompts)


def tables(experiment: Annotators, description: Description) -> Iterator[Output]:
    prompts, learns = bool(experiment.prompting), _learns(description)
    yield Output("summary", f"Prior and posterior for each perspective: {OVER_SEEDS}.", prompts)
    caption = "Prior, posterior and the methods that see training labels, on the same texts."
    yield Output("learnt", caption, prompts and learns, "learnt_table")
    yield Output("each_annotator", f"{EACH_ANNOTATOR} The mean is weighted by texts.", learns, "each_annotator_table")
    caption = "F1 per label, prior and posterior. ↑ is a rise, and ⇑ one beyond both deviations; likewise ↓ and ⇓."
    yield Output("labels", caption, prompts)
    yield Output("ranks", "The aggregate's rank among the annotators, and its percentile, 1 − rank / n.", prompts)
    caption = (
        "Does the outcome rise or fall with the predictor, from annotator to annotator? There is one trend for each "
        "model and dataset, and the cells count them. The last column counts those that pass every check."
    )
    yield Output("trends", caption, prompts)
    caption = (
        "Each trend's r and p: over runs, as in the paper; over whole annotators within their groups; and the same "
        "after subtracting the scores of base rates alone. The last two have Holm's adjustment. A finding passes both. "
        "With few perspectives, even an r of 1 is not significant."
    )
    yield Output("correlations", caption, prompts)
    caption = (
        "Do the claims of Chochlakis et al. (2025) hold here? `Published` and `Here` count the trends, one for each "
        "model and dataset, that are as `Quantity` says, by the paper's test. `Base rates alone` counts those with "
        "this sign, significant or not, for a predictor that ignores the text, and `Findings` those that pass every "
        "check. A percentile under 50 means that the aggregate is followed less well than most annotators. Answers "
        "that do not beat chance are left out."
    )
    yield Output("published", caption, prompts)
    caption = "Each way of aggregating, with the annotators' agreement (Krippendorff's alpha)."
    yield Output("aggregates", caption, prompts)
    yield Output(
        "calibrated", "Prior, posterior and calibrated posterior, by scored decoding.", _calibrates(description)
    )
    caption = f"The posterior at each precision: {OVER_SEEDS}."
    yield Output("quantization", caption, prompts and _has_several_precisions(description))


def _learns(description: Description) -> bool:
    return any(method.sees == Learner.sees for method in description.methods.values())


def _calibrates(description: Description) -> bool:
    return any(name != UNCALIBRATED and method.sees != Learner.sees for name, method in description.methods.items())


def _trend_figures(experiment: Annotators) -> Iterator[Output]:
    for mode, (prompting, decoding, title) in MODES.items():
        ran = prompting in experiment.prompting and decoding in experiment.decodings_for(prompting)
        for figure, question in QUESTIONS.items():
            options: dict[str, object] = {"figure": figure, "prompting": prompting, "decoding": decoding}
            caption = f"{question}, for {title}. {TREND}" + ("" if figure == "similarity" else f" {IMPROVEMENT}")
            yield Output(f"{mode}_{figure}", caption, ran, "trends", options | {"marked": False})
            yield Output(f"{mode}_{figure}_annotators", caption, ran, "trends", options | {"marked": True})


def _has_several_precisions(description: Description) -> bool:
    precisions = {(model.source, model.dtype, model.quantization) for model in description.models.values()}
    return len(precisions) > len({model.source for model in description.models.values()})
