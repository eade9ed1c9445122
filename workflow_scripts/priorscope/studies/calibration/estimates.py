"""What a setting will reach on new rows of one dataset, beside the baselines that need no language model."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from priorscope.common.files import sha256_of
from priorscope.common.records import Keys
from priorscope.common.tables import read_frame
from priorscope.config.experiments import TRIVIAL_BASELINES, Calibration
from priorscope.data.record import DatasetRecord
from priorscope.fewshot.crossfit import CalibratedFit
from priorscope.fewshot.evidence import TIE, Classes, Scores, decide
from priorscope.fewshot.learners import LEARNERS, Observations
from priorscope.fewshot.remembered import remembered
from priorscope.fewshot.training import make_training, units
from priorscope.stats.bootstrap import ScoreBootstrap
from priorscope.stats.crossed import FEWEST_ROWS
from priorscope.stats.quality import ByClass, Expectation, Level
from priorscope.stats.scores import HEADLINE_METRICS
from priorscope.stats.selection import Outcomes, SelectionRule, cross_validated_selection, row_weights
from priorscope.studies.calibration.predictions import RUN
from priorscope.studies.calibration.samples import draw_samples
from priorscope.studies.calibration.selection import CHOICES, choosable, controls
from priorscope.studies.study import Rows

Setting = tuple[Keys, Outcomes]  # the values of `CHOICES`, and what the runs with those predicted


class Evaluator:
    """One dataset's evaluation rows, on which every setting is measured."""

    def __init__(self, experiment: Calibration, dataset: Rows[DatasetRecord], metric: str = "macro_f1") -> None:
        """Draw the evaluation rows and the training rows, which the baselines need even if the experiment does not."""
        no_prompts = {"shots": [0], "demonstrations": {}}
        self.samples = draw_samples(experiment.model_copy(update=no_prompts), dataset, learns=True)
        self.metric, self.controls = metric, controls(experiment.demonstrations)
        self.labels = pd.Index(dataset.record.label_names)
        queries = self.samples.frame[self.samples.frame["part"] == "query"].drop_duplicates("example_id")
        self.rows = dataset.frame.loc[queries.index].assign(fold=queries["fold"]).set_index("example_id")
        self.units, self.weights = pd.factorize(units(self.rows))[0], row_weights(self.rows)
        self.bootstrap = ScoreBootstrap(self.units.max() + 1, len(self.labels), HEADLINE_METRICS[metric])

    def outcomes(self, ids: pd.Series, seeds: pd.Series | int, predicted: Classes) -> Outcomes:
        rows = self.rows.index.get_indexer(ids)
        folds, truth = (self.rows[column].to_numpy(np.int64)[rows] for column in ("fold", "label"))
        draws = np.broadcast_to(seeds, len(rows))
        return Outcomes(draws, rows, self.units[rows], folds, self.weights[rows], truth, predicted)

    def settings(self, predictions: Mapping[str, Path], likeliest: bool = False) -> Iterator[Setting]:
        """Yield each setting's outcomes from the predictions files. With `likeliest`, the probabilities decide."""
        columns = [*RUN.names, "example_id", "probabilities" if likeliest else "prediction"]
        for model, path in predictions.items():
            rows = choosable(read_frame(path, columns, dataset=self.samples.name)).assign(model=model)
            for values, runs in rows.groupby(CHOICES, sort=False, dropna=False):
                if likeliest:
                    predicted = decide(np.stack(runs["probabilities"]))
                else:
                    predicted = self.labels.get_indexer(runs["prediction"])  # -1, which is `TIE`, for no prediction
                yield (
                    dict(zip(CHOICES, values, strict=True)),
                    self.outcomes(runs["example_id"], runs["seed"], predicted),
                )

    def expectation(self, chosen: Outcomes, settings: int, listed: Mapping[str, Outcomes]) -> Expectation:
        """Return the chosen outcomes' macro-F1 beside the baselines', and their quality by class."""
        (levels, best, lead), classes = self.against_baselines(chosen, listed), np.arange(len(self.labels))
        per_draw = chosen.weights / chosen.weights.mean() / len(np.unique(chosen.draws))
        truth, predicted = chosen.truth[:, None] == classes, chosen.predicted[:, None] == classes
        return Expectation.taken_from(
            ByClass.counted(list(self.labels), truth, predicted, per_draw),
            macro_f1=self.bootstrap.level(chosen),
            baselines=levels,
            best_baseline=best,
            lead=lead,
            rows=self.rows["key"].iloc[chosen.rows].nunique(),
            settings=settings,
        )

    def against_baselines(
        self, chosen: Outcomes, listed: Mapping[str, Outcomes]
    ) -> tuple[dict[str, Level], str, Level]:
        """Return the baselines' scores by title, the best one's title, and the lead over it. `listed` ones have run."""
        baselines = {
            LEARNERS[name].title: listed.get(name) or self.baseline(name, chosen) for name in TRIVIAL_BASELINES
        }
        levels = {title: self.bootstrap.level(outcomes) for title, outcomes in baselines.items()}
        best = max(levels, key=lambda title: levels[title].value)
        return levels, best, self.bootstrap.difference(chosen, baselines[best])

    def baseline(self, name: str, like: Outcomes) -> Outcomes:
        """Return the outcomes of a baseline that the experiment does not list, on the same entries as `like`."""
        learner, training = LEARNERS[name], make_training(self.samples.frame)
        if not training.texts:
            return replace(like, predicted=np.full(len(like.truth), TIE))
        classes = np.array([answer[0] for answer in training.answers])
        # With cross-validation, the evaluation rows are the sampled training rows, in order.
        test = None if self.samples.record.cross_validated else list(self.rows["text"])

        def labels() -> Scores:
            features = learner.features(Observations(training.texts))
            fit = CalibratedFit(learner.fit, features, classes, len(self.labels), training.folds, training.sampled)
            return fit.evaluation_labels(None if test is None else learner.features(Observations(test))).astype(float)

        learnt = training.texts, classes.tolist(), training.folds.tolist(), training.sampled.tolist()
        predicted = remembered(labels, sha256_of(Path(__file__)), name, len(self.labels), learnt, test)
        return replace(like, predicted=predicted.astype(np.int64)[like.rows])


def columns(metric: str) -> list[str]:
    return ["dataset", "kind", *CHOICES, metric, "low", "high", "rows", "training_rows"]


def estimate_rows(evaluator: Evaluator, predictions: Mapping[str, Path], built_in: Collection[str]) -> list[Keys]:
    """The rows of `estimates.parquet` for one dataset, none if all of its cells were skipped."""
    settings = list(evaluator.settings(predictions))
    eligible = [setting for setting in settings if setting[0]["demonstration_set"] not in evaluator.controls]
    if not eligible:
        return []
    listed = {str(keys["method"]): outcomes for keys, outcomes in reversed(settings) if keys["method"] in built_in}
    score = partial(Outcomes.score, metric=evaluator.bootstrap.metric)
    chosen = cross_validated_selection([outcomes for _, outcomes in eligible], SelectionRule(score))
    baselines, best_baseline, lead = evaluator.against_baselines(chosen, listed)
    best, _ = max(eligible, key=lambda setting: score(setting[1]))
    levels: list[tuple[str, Keys, Level]] = [("chosen", best, evaluator.bootstrap.level(chosen))]
    levels += [("baseline", {"method": title}, level) for title, level in baselines.items()]
    levels.append(("lead", {"method": best_baseline}, lead))
    levels += [("setting", keys, evaluator.bootstrap.level(outcomes)) for keys, outcomes in settings]
    training_rows = len(make_training(evaluator.samples.frame).texts)
    common: Keys = {"dataset": evaluator.samples.name, "rows": len(evaluator.rows), "training_rows": training_rows}
    if evaluator.units.max() + 1 < FEWEST_ROWS:  # a setting's own score stands, but says nothing of new rows
        levels = [
            (
                kind,
                keys,
                Level(value=level.value if kind in ("setting", "baseline") else np.nan, low=np.nan, high=np.nan),
            )
            for kind, keys, level in levels
        ]
    return [
        {**common, "kind": kind, **keys, evaluator.metric: level.value, "low": level.low, "high": level.high}
        for kind, keys, level in levels
    ]
