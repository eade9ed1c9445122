"""Simulated methods, whose errors vary by row, by seed, and by both."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from priorscope.config.experiments import Calibration
from priorscope.stats.scores import HEADLINE_METRICS, macro_f1
from priorscope.studies.calibration.pooling import Answers, Block
from priorscope.studies.calibration.reliance import measure_reliance
from priorscope.studies.calibration.selection import ALL

SETTING = {"model": "m", "label_space": "original", "shots": 8, "template": "default", "demonstration_set": "default"}


@dataclass(frozen=True)
class World:
    """A method answers the class with the highest signal, after noise. Of two classes, that is ±0.8 + N(0, 1)."""

    datasets: int = 1
    seeds: int = 3
    rows: int = 100  # for each seed
    pool: int = 100  # to draw them from
    by_row: float = 0  # a method's own noise for each row, under every seed
    by_both: float = 0.5  # noise for each row and seed, the same for both methods
    by_seed: tuple[float, float] = (1, 1)  # the bias of a draw of demonstrations, for `mine` and for `original`
    shares: tuple[float, ...] = (0.5, 0.5)
    copies: int = 1  # rows in a cluster, which are all alike
    names: int = 1  # each dataset is listed this many times

    def draw(self, random):
        """Returns the runs of each block."""
        return [list(self._block(random, dataset)) for dataset in range(self.datasets)]

    def _block(self, random, dataset):
        classes, units = len(self.shares), np.arange(self.pool, dtype=np.uint64) // self.copies

        def noise(deviation, rows):
            return random.normal(0, deviation / np.sqrt(2), (rows, classes))

        truth = random.choice(classes, self.pool, p=self.shares)[units]
        signal = 0.8 * np.eye(classes)[truth] + noise(1, self.pool)[units]
        own = [noise(self.by_row, self.pool)[units] for _ in self.by_seed]
        for seed in range(self.seeds):
            rows, common = random.permutation(self.pool)[: self.rows], noise(self.by_both, self.pool)[units]
            for method, by_row, bias in zip(("mine", "original"), own, self.by_seed, strict=True):
                predicted = (signal + by_row + common + noise(bias, 1)).argmax(axis=1)
                for name in range(self.names):
                    keys = SETTING | {"dataset": f"d{dataset}.{name}", "method": method, "seed": seed}
                    yield Answers(keys, units[rows], truth[rows], predicted[rows], classes)


def noisy_runs(random, shares=(0, 0.5, 1), seeds=4, rows=100, pool=100, datasets=1, follows=0.5):
    """Returns the blocks' runs of a model that takes `follows` of its signal from its demonstrations' labels."""
    blocks = []
    for dataset in range(datasets):
        truth, runs = random.integers(0, 2, pool), []
        from_prior, from_labels = 0.8 * (2 * truth - 1) + random.normal(0, 1, (2, pool))
        for seed in range(seeds):
            units = random.permutation(pool)[:rows]
            for share in shares:
                right = 0 if share == "random" else 1 - 2 * share
                signal = (1 - follows) * from_prior + follows * (right + random.normal(0, 0.1)) * from_labels
                predicted = (signal + random.normal(0, 0.2, pool) + random.normal(0, 0.1) > 0).astype(int)
                keys = {"dataset": f"d{dataset}", "method": "original", "seed": seed, "demonstration_set": f"n={share}"}
                runs.append(Answers(SETTING | keys, units, truth[units], predicted[units], 2))
        blocks.append(runs)
    return blocks


def reliance_of(answers, metric="macro_f1"):
    """Returns the quantities over all datasets."""
    blocks, metrics = scored(answers, metric)
    noise = {"n": {"label_noise": [name[2:] for name in metrics["demonstration_set"].unique()]}}
    seeds = metrics["seed"].unique().tolist()
    experiment = Calibration(models="m", datasets="d", seeds=seeds, demonstrations=noise, metric=metric)
    rows = measure_reliance(experiment, answers, blocks, metrics)
    return rows[rows["dataset"] == ALL].set_index("quantity")


def scored(answers, metric="macro_f1"):
    """Returns the blocks, and the rows of the metrics that comparisons read."""
    runs = [run for block in answers for run in block]
    metrics = pd.DataFrame([run.keys | {"macro_f1": macro_f1(run.truth, run.predicted)} for run in runs])
    blocks = [Block.of(block, HEADLINE_METRICS[metric], metrics["seed"].unique()) for block in answers]
    return blocks, metrics.assign(variant="default", **{"lambda": np.nan})
