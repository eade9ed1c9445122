"""Simulated annotators, and simulated models' answers to their prompts, through the annotator study's statistics."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from priorscope.stats.agreement import kappa
from priorscope.stats.significance import ALPHA, ChanceTest
from priorscope.studies.annotators import metrics
from priorscope.studies.annotators.adjusted import Answers, adjusted_scores
from priorscope.studies.annotators.correlations import with_improvement
from priorscope.studies.annotators.follows import GroupRuns

AGGREGATE = "aggregate"
SET_RATES = np.linspace(0.3, 0.05, 6)  # of the labels of a set


@dataclass(frozen=True)
class Panel:
    """A group of annotators, who each miss some true labels and add some false ones."""

    misses: tuple = (0.22,) * 5
    additions: tuple = (0.22,) * 5
    texts: int = 100
    rates: tuple = (0.5,)  # of the true labels. One makes two classes, and more make label sets
    metric: str = "kappa"
    dataset: str = "d"
    name: str = "g"  # which starts its annotators' names

    @property
    def scale(self):
        return "single" if len(self.rates) == 1 else "sets"

    @property
    def annotators(self):
        return [f"{self.name}{number}" for number in range(len(self.misses))]

    def draw(self, random):
        """Each perspective's (texts, labels) answers, and under `truth` the labels that they all aim at."""
        truth = random.random((self.texts, len(self.rates))) < self.rates
        errors = zip(self.annotators, self.misses, self.additions, strict=True)
        labels = {name: truth ^ (random.random(truth.shape) < np.where(truth, *rates)) for name, *rates in errors}
        return labels | {AGGREGATE: np.mean(list(labels.values()), axis=0) >= 0.5, "truth": truth}

    def bits(self, labels):
        return labels if self.scale == "sets" else np.hstack([~labels, labels])

    def answers(self, said, random):
        scored = self.metric == "average_precision"
        return Answers(self.bits(said), np.ones(len(said), bool), random.normal(said, 0.3) if scored else None)


def copier(whom, flips=0.05):
    """A model that gives one perspective's labels whatever it is shown. Models are made for a panel and its labels."""
    return lambda panel, labels, random: lambda shown: labels[whom] ^ (random.random(labels[whom].shape) < flips)


def follower(skill=0.6, by_run=0.0, steady=0.0, reads=None):
    """A model that gives the shown perspective's label to a share of the texts, and else guesses at its rates.

    That share, which is also its kappa, is `skill` or `skill[perspective]`, and varies by up to `by_run` between runs.
    A share `steady` of its answers is the same with every seed. With `reads`, it follows those labels instead.
    """

    def make(panel, labels, random):
        def draw():
            return random.random((panel.texts, 1)), panel.draw(random)

        fixed = {name: draw() for name in labels}

        def answer(shown):
            level = (skill[shown] if isinstance(skill, dict) else skill) + random.uniform(-by_run, by_run)
            said = [
                np.where(luck < level, labels[reads or shown], others[shown]) for luck, others in (fixed[shown], draw())
            ]
            return np.where(random.random((panel.texts, 1)) < steady, *said)

        return answer

    return make


def posteriors(panel, labels, model, seeds, random, name="m"):
    """One model's `GroupRuns`."""
    answer, shown, test = model(panel, labels, random), [*panel.annotators, AGGREGATE], ChanceTest(panel.scale)
    answers = {each: [panel.answers(answer(each), random) for _ in range(seeds)] for each in shown}
    bits, texts = {each: panel.bits(labels[each]) for each in shown}, list(map(str, range(panel.texts)))
    for each, seed in product(shown, range(seeds)):
        test.add(texts, bits[each], answers[each][seed].predicted, answers[each][seed].probabilities)
    keys = {"model": name, "dataset": panel.dataset, "prompting": "icl", "decoding": "generate", "shots": 45}
    informative = test.p_value() < ALPHA
    return GroupRuns(
        keys | {"group": panel.name}, panel.metric, panel.scale, informative, texts, panel.annotators, bits, answers
    )


def half_points(panel, labels, prior, posterior, seeds, random, name="m"):
    """The rows that `correlations.points` makes of the halves of one model's runs. Its answers count as informative."""
    halves, rows = np.arange(panel.texts) % 2 == np.arange(2)[:, None], []
    answer_at_random, answer = prior(panel, labels, random), posterior(panel, labels, random)
    priors = [panel.answers(answer_at_random(AGGREGATE), random) for _ in range(seeds)]
    for who in panel.annotators:
        truth = panel.bits(labels[who])
        agreement = [_score(panel, truth[half], panel.bits(labels[AGGREGATE])[half]) for half in halves]
        for seed in range(seeds):
            stages = {"prior": priors[seed], "posterior": panel.answers(answer(who), random)}
            values = {"half": [0, 1], "agreement": agreement}
            for stage, said in stages.items():
                values[stage] = [_score(panel, truth[half], said.predicted[half]) for half in halves]
                adjusted = metrics.ADJUSTED[panel.metric]
                values[f"{stage}_adjusted"] = adjusted_scores(adjusted, panel.scale, truth, said, halves * 1.0)
            keys = {"model": name, "dataset": panel.dataset, "group": panel.name, "metric": panel.metric}
            keys |= {"perspective": who, "seed": seed, "texts": panel.texts}
            rows += [keys | {key: both[half] for key, both in values.items()} for half in (0, 1)]
    return rows


def as_points(rows):
    mode = {"prompting": "icl", "decoding": "generate", "shots": 45, "is_annotator": True}
    return with_improvement(pd.DataFrame(rows).assign(**mode, prior_informative=True, posterior_informative=True))


def _score(panel, truth, predicted):
    if panel.metric == "kappa":
        return kappa(truth, predicted, panel.scale)
    return float(
        metrics.f1(truth, predicted) if panel.metric == "micro_f1" else metrics.jaccard(truth, predicted).mean()
    )
