"""How often the calibration study's comparisons err, and how often its slopes' intervals hold.

    python benchmarks/comparisons.py rates|slopes [--replicates 1000]

Each replicate simulates two methods, and goes through `compare`. Beside it stands a paired t-test over seeds.
docs/results/comparison-rates.csv has the figures of `rates`. In 400 replicates of `slopes`, the intervals of slopes and
of the share kept held the truth 93.8% to 97.0% of the time. All comparisons of `calibration-paper` take 43 CPU seconds
and 0.5 GB (`scale.py comparisons`).
"""

import argparse
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from priorscope.studies.calibration.comparisons import compare
from scipy import stats

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))

from support.methods import World, noisy_runs, reliance_of, scored

SHARED = {"by_row": 0.6, "by_seed": (0.3, 0.3)}
LEARNERS = {"by_row": 0.6, "by_both": 0.1, "by_seed": (0.03, 0.03)}
GAIN = {"pool": 1000, "by_seed": (0.1, 2.5)}
NO_DIFFERENCE = {
    "3 seeds on the same 250 rows, learners": World(rows=250, pool=250, **LEARNERS),
    "5 seeds on the same 71 rows": World(seeds=5, rows=71, pool=71, **SHARED),
    "27 datasets, 5 seeds on the same 200 rows": World(27, 5, 200, 200, **SHARED),
    "9 datasets, 3 seeds of 100 rows from 500": World(9, 3, 100, 500),
    "2 seeds on the same 100 rows": World(seeds=2, **SHARED),
    "3 seeds on the same 100 rows": World(**SHARED),
    "3 datasets, 2 seeds of 30 rows from 1,000": World(3, 2, 30, 1000),
    "3 seeds on the same 10 rows, learners": World(rows=10, pool=10, **LEARNERS),
    "methods that differ on 2% of 250 rows": World(rows=250, pool=250, by_row=0.05, by_both=0, by_seed=(0, 0)),
    "a class with 3% of 100 rows, learners": World(shares=(0.67, 0.3, 0.03), **LEARNERS),
    "22 classes on 30 rows, learners": World(rows=30, pool=30, shares=(1 / 22,) * 22, **LEARNERS),
    "250 rows in clusters of 10, learners": World(rows=250, pool=250, copies=10, **LEARNERS),
    "one dataset under 3 names": World(seeds=5, names=3, **SHARED),
}
GAINS = {  # with the level of the test
    "3 datasets, 3 seeds of 30 rows": (World(3, 3, 30, **GAIN), 0.05),
    "9 datasets, 3 seeds of 100 rows, at p < 0.01": (World(9, 3, 100, 500, by_seed=(0.1, 1.1)), 0.01),
    "1 dataset, 3 seeds of 50 rows": (World(1, 3, 50, **GAIN), 0.05),
    "1 dataset, 10 seeds of 15 rows": (World(1, 10, 15, **GAIN), 0.05),
}
NOISE = {
    "4 seeds on the same 100 rows": {},
    "3 datasets, 3 seeds of 30 rows from 500": {"datasets": 3, "seeds": 3, "rows": 30, "pool": 500},
}


def replicate(world: World, random: np.random.Generator) -> tuple[float, float, float]:
    """Return the difference, its p, and that of the t-test over seeds."""
    blocks, metrics = scored(world.draw(random))
    row = compare(blocks, metrics, ["original"]).iloc[0]
    by_seed = metrics.pivot_table("macro_f1", "seed", "method")
    return row["difference"], row["p"], stats.ttest_rel(by_seed["mine"], by_seed["original"]).pvalue


def rates(replicates: int) -> None:
    print("| Design | Mean difference | Significant | By a t-test over seeds |\n|---|---|---|---|")
    cases = {name: (world, 0.05) for name, world in NO_DIFFERENCE.items()} | GAINS
    for place, (name, (world, level)) in enumerate(cases.items()):
        random = np.random.default_rng(place)
        found = pd.DataFrame([replicate(world, random) for _ in range(replicates)])
        ours, over_seeds = (found[[1, 2]] < level).mean()
        print(f"| {name} | {found[0].mean():z.2f} | {ours:.1%} | {over_seeds:.1%} |", flush=True)


def slopes(replicates: int) -> None:
    """Print how often each interval holds the value that very many rows and seeds give."""
    random, quantities = np.random.default_rng(0), ["slope", "slope_beyond_chance", "lead", "kept"]
    truth = reliance_of(noisy_runs(random, seeds=10, rows=2000, pool=2000, datasets=100))["estimate"]
    print(f"| Design | {' | '.join(quantities)} |\n|---|---|---|---|---|")
    for name, design in NOISE.items():
        found = (reliance_of(noisy_runs(random, **design)).reindex(truth.index) for _ in range(replicates))
        held = pd.DataFrame([truth.between(each["low"], each["high"]) for each in found]).mean()
        print(f"| {name} | {' | '.join(f'{held[each]:.1%}' for each in quantities)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=["rates", "slopes"])
    parser.add_argument("--replicates", type=int, default=1000)
    given = parser.parse_args()
    warnings.filterwarnings("ignore", "Precision loss")  # SciPy's t-test, where all seeds give the same difference
    {"rates": rates, "slopes": slopes}[given.part](given.replicates)
