"""How often the annotator study's two verdicts err, with simulated annotators and simulated models.

    python benchmarks/verdicts.py follows [--replicates 400] [--only WORDS]
    python benchmarks/verdicts.py claims

Each replicate draws new texts, labels and answers, and goes through `follows` or `claims`.
"""

import argparse
import sys
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from priorscope.studies.annotators.claims import CLAIMS, HOLDS, claims
from priorscope.studies.annotators.follows import follows

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))

from support.panels import AGGREGATE, SET_RATES, Panel, as_points, copier, follower, half_points, posteriors

FIVE = Panel()
CAREFUL = Panel((0.1,) * 5, (0.1,) * 5)
UNEQUAL = Panel((0.5, 0.4, 0.2, 0.1, 0.05), (0.01, 0.03, 0.05, 0.1, 0.25), rates=(0.15,))
SETS = Panel((0.6, 0.4, 0.2, 0.1, 0.05), (0.005, 0.02, 0.04, 0.08, 0.2), rates=SET_RATES, metric="micro_f1")
STEADY = follower(steady=0.8)


def paper(misses: tuple[float, ...], additions: tuple[float, ...], texts: int = 100) -> list[Panel]:
    """Return the groups of `annotators-paper`: 3 and 2 annotators by micro-F1, and twice 3 by Jaccard."""
    groups = [("a", "mfrc", 3, texts), ("b", "mfrc", 2, texts), ("c", "go", 3, texts), ("d", "go", 3, min(texts, 71))]
    return [
        Panel(misses[:: 4 - size], additions[:: 4 - size], count, SET_RATES, METRIC_OF[dataset], dataset, name)
        for name, dataset, size, count in groups
    ]


METRIC_OF = {"mfrc": "micro_f1", "go": "jaccard"}
ALIKE = paper((0.25,) * 3, (0.05,) * 3)
UNLIKE = paper((0.5, 0.25, 0.05), (0.01, 0.05, 0.2))  # they use 0.6, 1 and 2 labels a text


@dataclass(frozen=True)
class Following:
    model: Callable
    panels: list[Panel] = field(default_factory=lambda: [FIVE])
    seeds: int = 3
    others: tuple[Callable, ...] = ()  # further models, tested in the same experiment

    def table(self, random: np.random.Generator) -> pd.DataFrame:
        drawn, models = [(panel, panel.draw(random)) for panel in self.panels], [self.model, *self.others]
        return follows(
            posteriors(panel, labels, model, self.seeds, random, name=str(place))
            for (place, model), (panel, labels) in product(enumerate(models), drawn)
        )

    def true_differences(self, random: np.random.Generator) -> pd.Series:
        """Return the differences with very many texts and seeds. With one seed at a time, no jackknife is run."""
        large = replace(self, panels=[replace(panel, texts=2000) for panel in self.panels], seeds=1)
        return pd.concat([large.table(random)["difference"] for _ in range(200)], axis=1).mean(axis=1)


FOLLOWING = {
    "Copies an annotator": Following(copier("g0")),
    "Copies an annotator, 2 seeds": Following(copier("g0"), seeds=2),
    "Copies an annotator, beside a model that copies the aggregate": Following(
        copier("g0"), others=(copier(AGGREGATE),)
    ),
    "Copies an annotator, all err on 10%": Following(copier("g0"), [CAREFUL]),
    "Copies the aggregate": Following(copier(AGGREGATE)),
    "Ignores the labels and reads the text": Following(copier("truth")),
    "Answers at random": Following(copier("truth", flips=0.5)),
    "Follows all alike": Following(follower()),
    "Follows all alike, 2 seeds whose runs differ by up to 0.5": Following(follower(by_run=0.25, steady=0.8), seeds=2),
    "Follows all alike, 2 annotators and 2 such seeds": Following(
        follower(by_run=0.25, steady=0.8), [Panel((0.22,) * 2, (0.22,) * 2)], seeds=2
    ),
    "Follows all alike, 1 seed": Following(STEADY, seeds=1),
    "Follows all alike, 10 texts and 2 seeds": Following(STEADY, [replace(FIVE, texts=10)], seeds=2),
    "Follows all alike, unequal rates of a rare class": Following(STEADY, [UNEQUAL]),
    "Follows all alike, unequal rates of a rare class, 30 texts": Following(STEADY, [replace(UNEQUAL, texts=30)]),
    "Follows all alike, unequal label counts, micro-F1": Following(STEADY, [SETS]),
    "Follows all alike, unequal label counts, Jaccard": Following(STEADY, [replace(SETS, metric="jaccard")]),
    "Follows all alike, unequal label counts, macro-F1, 30 texts": Following(
        STEADY, [replace(SETS, metric="macro_f1", texts=30)]
    ),
    "Follows all alike, unequal label counts, 10 texts and 2 seeds": Following(STEADY, [replace(SETS, texts=10)], 2),
    "Follows all alike, unequal label counts, average precision": Following(
        STEADY, [replace(SETS, metric="average_precision")]
    ),
    "Follows all alike, unequal label counts, average precision, 10 texts and 2 seeds": Following(
        STEADY, [replace(SETS, metric="average_precision", texts=10)], 2
    ),
    "Follows all alike, 6 models on the paper's 4 groups": Following(STEADY, UNLIKE, others=(STEADY,) * 5),
}


def following(cases: dict[str, Following], replicates: int) -> None:
    print("| Model and design | Tested | The copied one named | Another named | All intervals hold |")
    print("|---|---|---|---|---|")
    for name, case in cases.items():
        random = np.random.default_rng(list(FOLLOWING).index(name))
        truth, outcomes = case.true_differences(random), []
        for _ in range(replicates):
            rows = case.table(random)
            named, tested = rows["low"] > 0, rows["p"].notna()
            copied = (rows["annotator"] == "g0") & (rows["model"] == "0") & name.startswith("Copies an annotator")
            held = truth.between(rows["low"], rows["high"])[tested].all() if tested.any() else np.nan
            outcomes.append([tested.any(), (named & copied).any(), (named & ~copied).any(), held])
        shares = pd.DataFrame(outcomes, dtype=float).mean()
        print(f"| {name} | {' | '.join(f'{share:.1%}' for share in shares)} |".replace("nan%", "–"), flush=True)


@dataclass(frozen=True)
class Trends:
    prior: Callable
    posterior: Callable
    panels: list[Panel]
    seeds: int = 3
    models: int = 6
    spread: float = 0  # by how much the models' skill may differ between annotators, with no regard to any x

    def points(self, random: np.random.Generator) -> pd.DataFrame:
        rows, names = [], [name for panel in self.panels for name in panel.annotators]
        skills = dict(zip(names, 0.6 + random.uniform(-self.spread, self.spread, len(names)), strict=True))
        posterior = follower(skills, by_run=0.1) if self.spread else self.posterior
        for panel in self.panels:
            labels = panel.draw(random)
            for model in range(self.models):
                rows += half_points(panel, labels, self.prior, posterior, self.seeds, random, name=str(model))
        return as_points(rows)


@dataclass(frozen=True)
class NoiseFree:
    """Scores that are exact functions of similarity with the aggregate, once adjusted for chance."""

    posterior: Callable  # of the prior
    chance: tuple[float, float] = (0.15, 0.15)  # an annotator's score by base rates alone lies in this range

    def points(self, random: np.random.Generator) -> pd.DataFrame:
        rows = []
        for panel, who in ((each, who) for each in ALIKE for who in each.annotators):
            agreement, chance = random.uniform(0.4, 0.9), random.uniform(*self.chance)
            keys = {"dataset": panel.dataset, "group": panel.name, "perspective": who, "metric": panel.metric}
            keys |= {"texts": panel.texts, "agreement": agreement}
            for model, seed, half in product(range(6), range(3), range(2)):
                prior = 0.55 - 0.5 * agreement + 0.02 * model
                adjusted = {"prior": prior, "posterior": self.posterior(prior)}
                scores = {stage: chance + (1 - chance) * score for stage, score in adjusted.items()}
                scores |= {f"{stage}_adjusted": score for stage, score in adjusted.items()}
                rows.append(keys | {"model": str(model), "seed": seed, "half": half} | scores)
        return as_points(rows)


READER, NOISY_PRIOR = follower(0.4, 0.1, 0.8, reads="truth"), follower(0.2, 0.2, reads="truth")
CARELESS = paper((0.05, 0.25, 0.45), (0.01, 0.05, 0.09))
# Each design, with the claims that are true in it, by their place in `CLAIMS`. An improvement cannot fall with both
# the prior and similarity with the aggregate while those two are opposed, so noise-free trends take two designs.
TRENDS = {
    "Noise-free, the posterior rises slower than the prior": (NoiseFree(lambda prior: 0.4 + prior / 2), {0, 1, 2, 3}),
    "Noise-free, the posterior rises faster": (NoiseFree(lambda prior: 2 * prior), {0, 1, 3, 4}),
    "Noise-free, slower, and base rates of 0.1 to 0.2": (
        NoiseFree(lambda prior: 0.4 + prior / 2, (0.1, 0.2)),
        {0, 1, 2, 3},
    ),
    "Like annotators, a noisy prior that reads the text": (Trends(NOISY_PRIOR, STEADY, ALIKE), set()),
    "Like annotators, models that ignore the labels": (Trends(READER, READER, ALIKE), set()),
    "Unequal base rates, a prior that guesses": (Trends(follower(0), STEADY, UNLIKE), set()),
    "Unequal base rates, a prior that guesses, annotators unequally easy": (
        Trends(follower(0), STEADY, UNLIKE, spread=0.2),
        set(),
    ),
    "Unequal base rates, a noisy prior that suits some annotators": (Trends(NOISY_PRIOR, STEADY, UNLIKE), {2, 4}),
    "Unequally careful annotators, models that ignore the labels": (Trends(READER, READER, CARELESS), {1}),
}


def trends(cases: dict[str, tuple[Trends | NoiseFree, set[int]]], replicates: int) -> None:
    """Print how often each claim holds, in bold where it is true."""
    print(f"| Design | {' | '.join(f'{y} by {x}' for x, y in CLAIMS)} |\n{'|---' * 6}|")
    for name, (case, true) in cases.items():
        random = np.random.default_rng(list(TRENDS).index(name))
        shares = np.mean([claims(case.points(random))["verdict"] == HOLDS for _ in range(replicates)], axis=0)
        cells = [f"**{share:.1%}**" if place in true else f"{share:.1%}" for place, share in enumerate(shares)]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=["follows", "claims"])
    parser.add_argument("--replicates", type=int, default=400)
    parser.add_argument("--only", default="", help="run the cases whose names have these words")
    given = parser.parse_args()
    run, cases = {"follows": (following, FOLLOWING), "claims": (trends, TRENDS)}[given.part]
    run({name: case for name, case in cases.items() if given.only in name}, given.replicates)
