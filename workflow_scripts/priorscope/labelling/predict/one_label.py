"""The settings that `predict` may choose from for one label per text, and the labeller for each."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import Field

from priorscope.backends.choice import backend_for
from priorscope.backends.service import Service
from priorscope.common.errors import one_of
from priorscope.common.records import Keys, Record
from priorscope.common.tables import read_frame
from priorscope.config.base import validated
from priorscope.config.datasets import BUILT_IN_TEMPLATES
from priorscope.config.experiments import (
    DEFAULT,
    GENERATE,
    SCORE,
    STARTER_METHODS,
    TRIVIAL_BASELINES,
    UNCALIBRATED,
    Calibration,
)
from priorscope.config.plan import Plan, resolve_model
from priorscope.data.record import DatasetRecord
from priorscope.data.reviewed import REVIEWED
from priorscope.fewshot.evidence import decide
from priorscope.fewshot.folds import are_demonstrations
from priorscope.fewshot.learners import LEARNERS
from priorscope.fewshot.methods import AnyMethod
from priorscope.fewshot.models import open_models
from priorscope.fewshot.predictor import Options, Predictor
from priorscope.fewshot.registry import GENERATED_SUFFIX, find_methods
from priorscope.fewshot.training import labelled_texts, make_training, rows_to_learn
from priorscope.labelling.predict.labellers import OneLabelLabeller
from priorscope.stats.quality import CurvePoint, Expectation
from priorscope.stats.selection import Outcomes
from priorscope.stats.shares import Assumption
from priorscope.studies.calibration.cells import CellKeys, evaluation_rows, make_cell, set_aside
from priorscope.studies.calibration.estimates import Evaluator
from priorscope.studies.calibration.learning import learning_curve, mean_curve
from priorscope.studies.calibration.predictions import held_out_prediction
from priorscope.studies.calibration.samples import draw_samples
from priorscope.studies.calibration.selection import CHOICES, choosable, controls, main_lambda, main_shuffles
from priorscope.studies.calibration.settings import Sampling
from priorscope.studies.records import SampledDataset
from priorscope.studies.study import Rows


class Setting(Record):
    model: str
    label_space: str
    shots: int
    template: str
    demonstration_set: str
    method: str
    lambda_: float = Field(alias="lambda")
    seed: int


@dataclass(frozen=True)
class Fitted:
    setting: Keys  # with the set of demonstrations and its size as they were drawn
    labeller: OneLabelLabeller
    rows: pd.DataFrame  # its cell's evaluation rows


@dataclass
class Chooser:
    plan: Plan
    experiment: Calibration
    dataset: Rows[DatasetRecord]
    open_model: Callable[[str], Service]
    open_encoder: Callable[[], Service]
    likeliest: bool
    new_texts: Sequence[str]  # some of those to label
    _fitted: dict[Setting, Fitted] = field(default_factory=dict)
    _evaluators: dict[tuple[int, ...], Evaluator] = field(default_factory=dict)

    score = staticmethod(Outcomes.macro_f1)

    @property
    def assume(self) -> Assumption:
        """Evaluation rows that were picked by class are no random sample."""
        picked = self.experiment.eval_selection == "balanced" and not self.samples.record.cross_validated
        return "shift" if picked else "sample"

    @property
    def notes(self) -> list[str]:
        return []

    @cached_property
    def samples(self) -> Rows[SampledDataset]:
        return self._evaluator(self.experiment.seeds[0]).samples

    def of_run(self, runs: pd.DataFrame, flags: Keys) -> tuple[Keys, list[Keys]] | None:
        """The run's best setting with its best seed, and all that it was chosen from.

        A flag whose value was not run narrows nothing, and makes a setting that has to be evaluated on its own.
        """
        runs = choosable(runs).dropna(subset="macro_f1").fillna({"lambda": self._first["lambda"]})
        if "method" not in flags and (self.dataset.frame["split"] == REVIEWED).any():
            runs = runs[[self._method(name).reads is not None for name in runs["method"]]]
        if "demonstration_set" not in flags:
            runs = runs[~runs["demonstration_set"].isin(controls(self.experiment.demonstrations))]
        if runs.empty:
            return None
        for key, value in flags.items():
            if (runs[key] == value).any():
                runs = runs[runs[key] == value]
        means = runs.groupby(CHOICES)["macro_f1"].transform("mean")
        ranked = runs.assign(mean=means).sort_values(["mean", "macro_f1"], ascending=False, kind="stable")
        best: Keys = ranked[[*CHOICES, "seed"]].to_dict("records")[0] | flags
        settings = [each | {"seed": best["seed"]} for each in runs[CHOICES].drop_duplicates().to_dict("records")]
        settings = [each for each in settings if self._key(each | flags) == self._key(each)]
        return best, settings if self._key(best) in map(self._key, settings) else [best]

    def without_run(self, flags: Keys) -> list[Keys]:
        """The experiment's first cell under each of its learners that the model allows, or else under `init`'s."""
        first = self._first | flags
        if "method" in flags:
            return [first]
        model = self.plan.models.get(str(first["model"])) or resolve_model(str(first["model"]))
        has_states = backend_for(model).gives_states and SCORE in self.experiment.decoding
        usable = [name for name in self._learners if has_states or LEARNERS[name].reads != "states"]
        names = [name for name in self.experiment.methods if name in usable]
        is_reviewed = (self.dataset.frame["split"] == REVIEWED).any()
        on_answers = [name for name in names if LEARNERS[name].reads == "scores"]
        # Answers as they are need no other request than `affine`, which can lose to them on few rows.
        as_they_are = [UNCALIBRATED] if UNCALIBRATED in self.experiment.methods and not is_reviewed else []
        if SCORE not in self.experiment.decoding:
            names += as_they_are
        elif GENERATE in self.experiment.decoding:
            names += [name + GENERATED_SUFFIX for name in on_answers + as_they_are]
        return [first | {"method": name} for name in names or [name for name in STARTER_METHODS if name in usable]]

    def labeller(self, setting: Keys) -> OneLabelLabeller:
        return self._fit(setting).labeller

    def completed(self, setting: Keys) -> Keys:
        return self._fit(setting).setting

    def outcomes(self, settings: Sequence[Keys], predictions: Mapping[str, Path]) -> list[Outcomes]:
        """From the run's `predictions` where it has them, and otherwise from the setting's own draw.

        A baseline costs no model time, so on its own it is measured as a run measures it, over all seeds.
        """
        seed, method = int(str(settings[0]["seed"])), str(settings[0]["method"])
        evaluator = self._evaluator(seed)
        stored = {self._key(keys): each for keys, each in evaluator.settings(predictions, self.likeliest)}
        if all(self._key(setting) in stored for setting in settings):
            return [stored[self._key(setting)] for setting in settings]
        if len(settings) == 1 and method in TRIVIAL_BASELINES and method in self._learners:
            return [self._baseline(settings[0], evaluator)]
        return [self._own_outcomes(setting, evaluator) for setting in settings]

    def expected(
        self, best: Keys, chosen: Outcomes, settings: int, results: Mapping[str, Path], predictions: Mapping[str, Path]
    ) -> tuple[Expectation, list[CurvePoint]]:
        fitted, first = self._fit(best), self._first | {"seed": best["seed"]}
        listed = {
            name: self.outcomes([(first if predictions else best) | {"method": name}], predictions)[0]
            for name in TRIVIAL_BASELINES
            if name in self.experiment.methods and name in self._learners
        }
        expected = self._evaluator(int(str(best["seed"]))).expectation(chosen, settings, listed)
        if "learning" in results:  # the mean over all draws of demonstrations, if the run has this setting
            curve = mean_curve(read_frame(results["learning"]), fitted.setting | {"dataset": self.dataset.name})
            if len(curve):
                return expected, [CurvePoint(training_rows=round(rows), macro_f1=f1) for rows, f1 in curve.to_numpy()]
        if not fitted.labeller.learns:
            return expected, []
        predictor, texts, cross_validated = (
            fitted.labeller.predictor,
            fitted.rows["text"].tolist(),
            self._cross_validated,
        )
        predicted = decide(held_out_prediction(predictor, texts, cross_validated).preferences)
        points = learning_curve(predictor, texts, fitted.rows["label"].to_numpy(np.int64), predicted, cross_validated)
        return expected, [CurvePoint.model_validate(point) for point in points]

    def _fit(self, keys: Keys) -> Fitted:
        setting = Setting.model_validate(keys)
        if setting in self._fitted:
            return self._fitted[setting]
        wording, experiment, name = self.plan.datasets[self.dataset.name], self.experiment, self.dataset.name
        one_of("template", setting.template, [DEFAULT, *wording.templates, *BUILT_IN_TEMPLATES])
        grid = {"seeds": setting.seed, "shots": setting.shots, "label_spaces": setting.label_space}
        grid |= {"lambdas": setting.lambda_, "shuffles": main_shuffles(experiment.shuffles)}
        one_cell, method = validated(Calibration, experiment.pick() | grid, ""), self._method(setting.method)
        samples = draw_samples(Sampling.of(self.plan, one_cell, learns=True), self.dataset)
        drawn = {cell.demonstration_set: cell for cell in samples.record.cells}
        set_name = one_of("demonstration-set", setting.demonstration_set if setting.shots else DEFAULT, drawn)
        completed = setting.model_copy(update=dict(drawn[set_name]))
        cell = make_cell(CellKeys.taken_from(completed, dataset=name), wording, samples)
        if SCORE not in experiment.decoding or self._is_generated(setting.method):
            cell = replace(cell, decoding=GENERATE)
        aside = set_aside(samples, setting.seed, cell)
        predictor = Predictor(
            cell,
            *open_models(method, one_cell, lambda: self.open_model(setting.model), self.open_encoder),
            Options(setting.lambda_, one_cell.shuffles[0], None, one_cell.normalise_probes),
            make_training(samples.frame).without(aside),
        )
        frame, record, rows = self.dataset.frame, self.dataset.record, evaluation_rows(samples, setting.seed, cell)
        queries = samples.frame.index[samples.frame["part"] == "query"]
        learnt = rows_to_learn(samples.frame)
        learnt = learnt[~are_demonstrations(learnt["text"].tolist(), aside)]
        frame = frame.assign(cell=np.array(record.label_names)[frame["label"]])
        labelled = labelled_texts(frame, learnt, frame.index.isin(queries) | self._cross_validated)
        truth = labelled["label"].to_numpy()[:, None] == np.arange(len(record.labels))
        labeller = OneLabelLabeller(predictor, record, labelled, truth, self.likeliest, rows["text"].tolist())
        self._fitted[setting] = Fitted(completed.model_dump(by_alias=True), labeller, rows)
        return self._fitted[setting]

    def _own_outcomes(self, setting: Keys, evaluator: Evaluator) -> Outcomes:
        fitted = self._fit(setting)
        predictor, texts = fitted.labeller.predictor, fitted.rows["text"].tolist()
        if fitted.labeller.learns:
            prediction = held_out_prediction(predictor, texts, self._cross_validated)
        else:  # with the probes that label the file
            prediction = predictor.finish(predictor.score(texts), self.new_texts)
        predicted = decide(prediction.probabilities if self.likeliest else prediction.preferences)
        return evaluator.outcomes(fitted.rows["example_id"], int(str(setting["seed"])), predicted)

    def _baseline(self, setting: Keys, evaluator: Evaluator) -> Outcomes:
        draws = [self._own_outcomes(setting | {"seed": seed}, evaluator) for seed in self.experiment.seeds]
        listed = setting["method"] in self.experiment.methods or self.likeliest
        return Outcomes.joined(draws) if listed else evaluator.baseline(str(setting["method"]), Outcomes.joined(draws))

    def _evaluator(self, seed: int) -> Evaluator:
        """Of the experiment's seeds and this one."""
        if (seeds := tuple(dict.fromkeys([*self.experiment.seeds, seed]))) not in self._evaluators:
            sampling = Sampling.of(self.plan, self.experiment, learns=True).model_copy(update={"seeds": seeds})
            self._evaluators[seeds] = Evaluator(sampling, self.dataset)
        return self._evaluators[seeds]

    @property
    def _cross_validated(self) -> bool:
        return self.samples.record.cross_validated

    @property
    def _first(self) -> Keys:
        experiment = self.experiment
        sets = [name for name in experiment.demonstrations if name not in controls(experiment.demonstrations)]
        return {
            "model": experiment.models[0],
            "label_space": experiment.label_spaces[0],
            "shots": experiment.shots[0],
            "template": experiment.templates[0],
            "demonstration_set": next(iter(sets), DEFAULT),
            "lambda": main_lambda(experiment.lambdas),
            "seed": experiment.seeds[0],
        }

    @property
    def _learners(self) -> list[str]:
        return [name for name in LEARNERS if name not in self.plan.methods]

    def _is_generated(self, name: str) -> bool:
        return name.endswith(GENERATED_SUFFIX) and name not in self.plan.methods

    def _method(self, name: str) -> AnyMethod:
        name = name.removesuffix(GENERATED_SUFFIX) if self._is_generated(name) else name
        return find_methods([name], self.plan.methods, "--method")[name]

    def _key(self, setting: Keys) -> tuple[object, ...]:
        """What tells two settings apart. One seed stands for any other, and most methods have no lambda."""
        has_lambda = "lambda" in self._method(str(setting["method"])).parameters
        return tuple(setting[key] for key in CHOICES if has_lambda or key != "lambda")
