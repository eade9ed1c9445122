"""The chooser and the labeller for one label per text."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd
import pyarrow as pa

from priorscope.common.errors import one_of
from priorscope.common.records import Keys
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
from priorscope.data.record import DatasetRecord
from priorscope.fewshot.crossfit import Prediction
from priorscope.fewshot.evidence import Scores, decide
from priorscope.fewshot.folds import are_demonstrations
from priorscope.fewshot.learners import LEARNERS, Learner
from priorscope.fewshot.methods import AnyMethod
from priorscope.fewshot.models import open_models
from priorscope.fewshot.predictor import Options, Predictor
from priorscope.fewshot.registry import GENERATED_SUFFIX, find_methods
from priorscope.fewshot.training import labelled_texts, make_training, rows_to_learn
from priorscope.labelling.predict.chooser import Chooser
from priorscope.labelling.predict.held_out import HeldOut
from priorscope.labelling.predict.labeller import Labeller, Predicted
from priorscope.labelling.predict.long_texts import without_long_rows
from priorscope.labelling.predict.new_texts import UNMATCHED, NewTexts, Places
from priorscope.stats.agreement import Bits, Values
from priorscope.stats.quality import CurvePoint, Expectation, Level
from priorscope.stats.randomness import Assumption
from priorscope.stats.selection import Outcomes
from priorscope.studies.calibration.cells import CellKeys, evaluation_rows, make_cell, set_aside
from priorscope.studies.calibration.estimates import Evaluator
from priorscope.studies.calibration.learning import learning_curve
from priorscope.studies.calibration.predictions import held_out_prediction
from priorscope.studies.calibration.samples import draw_samples
from priorscope.studies.calibration.selection import (
    CHOICES,
    choosable,
    controls,
    main_lambda,
    main_shuffles,
    mean_curve,
)
from priorscope.studies.study import Rows, without_reviews


@dataclass(frozen=True)
class OneLabelLabeller(Labeller):
    evaluation_rows: pd.DataFrame  # of its cell

    def predict(
        self, scores: Iterable[Scores], new: NewTexts, rows: pd.DataFrame, score_labelled_rows: bool
    ) -> tuple[Scores | None, Iterator[Predicted]]:
        """Predict as a learner does or, with a method that does not learn, the whole file at once.

        Such a method predicts the labelled rows only with `score_labelled_rows`, or if their replies are stored.
        """
        if self.learns:
            return super().predict(scores, new, rows, score_labelled_rows)
        predictor, parts = self.predictor, list(scores)
        texts, places = [text for chunk in new.chunks() for text in chunk["text"]], rows["place"].to_numpy()
        outside = rows["text"][places == UNMATCHED].tolist()
        alone = predictor.finish(np.vstack(parts), texts, new.some_texts).probabilities
        held_out, comparable = None, alone
        assert self.service
        evaluation_requests = predictor.cell.requests(self.evaluation_rows["text"].tolist())
        if score_labelled_rows or not self.service.prepare(evaluation_requests).missing():
            # Together, because a method that sees test inputs must be one and the same classifier for both.
            all_scores = np.vstack([predictor.score(outside), *parts] if outside else parts)
            both = predictor.finish(all_scores, outside + texts, new.some_texts).probabilities
            held_out = both[np.where(places == UNMATCHED, np.cumsum(places == UNMATCHED) - 1, len(outside) + places)]
            comparable = both[len(outside) :]
        ends = np.cumsum([len(part) for part in parts])[:-1]
        pieces = zip(parts, np.split(alone, ends), np.split(comparable, ends), strict=True)
        return held_out, (Predicted(part, Prediction(own, own), together) for part, own, together in pieces)

    def columns(self, predicted: Predicted, labels: Bits, yours: Places, annotators: Sequence[str]) -> pa.Table:
        is_alone = (yours[:, None] == UNMATCHED) & (not self.learns)
        shown = np.where(is_alone, predicted.prediction.probabilities, predicted.comparable)
        return pa.table({"label": self.written(labels), **self._probability_columns(shown)})


class OneLabelChooser(Chooser[Calibration, OneLabelLabeller]):
    """A setting has the keys `CHOICES` and a `seed`."""

    def run_settings(self, runs: pd.DataFrame) -> tuple[Keys, list[Keys]] | None:
        """Rank by mean macro-F1, and take the best setting's best seed.

        A flag whose value was not run narrows nothing, and makes a setting that has to be evaluated on its own.
        """
        flags, runs = self.flags, choosable(runs).dropna(subset="macro_f1").fillna({"lambda": self._first["lambda"]})
        if "method" not in flags and self.has_reviews:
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

    def default_settings(self) -> list[Keys]:
        """Return the experiment's first cell under each of its learners, or else under those that `init` writes."""
        first, decoding = self._first | self.flags, self.experiment.decoding
        if "method" in self.flags:
            return [first]
        usable = partial(self.usable_learners, model=str(first["model"]), generates=SCORE not in decoding)
        names = usable(self.experiment.methods)
        on_answers = [name for name in names if LEARNERS[name].reads == "scores"]
        # Answers as they are need no other request than `affine`, which can lose to them on few rows.
        is_listed = UNCALIBRATED in self.experiment.methods and UNCALIBRATED not in self.plan.methods
        as_they_are = [UNCALIBRATED] if is_listed and not self.has_reviews else []
        if SCORE not in decoding:
            names += as_they_are
        elif GENERATE in decoding:
            names += [name + GENERATED_SUFFIX for name in on_answers + as_they_are]
        return [first | {"method": name} for name in names or usable(STARTER_METHODS)]

    def fit(self, setting: Keys) -> OneLabelLabeller:
        wording, experiment = self.plan.datasets[self.dataset.name], self.experiment
        one_of("template", setting["template"], [DEFAULT, *wording.templates, *BUILT_IN_TEMPLATES])
        grid = {"seeds": setting["seed"], "shots": setting["shots"], "label_spaces": setting["label_space"]}
        grid |= {"lambdas": setting["lambda"], "shuffles": main_shuffles(experiment.shuffles)}
        one_cell, method = validated(Calibration, experiment.pick() | grid, ""), self._method(str(setting["method"]))
        [seed], [shots], [lambda_] = one_cell.seeds, one_cell.shots, one_cell.lambdas
        samples = draw_samples(one_cell, self.drawn_from, learns=True)
        drawn = {cell.demonstration_set: cell for cell in samples.record.cells}
        set_name = one_of("demonstration-set", setting["demonstration_set"] if shots else DEFAULT, drawn)
        setting = {key: setting[key] for key in CHOICES} | {"lambda": lambda_} | dict(drawn[set_name])
        cell = make_cell(CellKeys.model_validate(setting | {"dataset": self.dataset.name}), wording, samples)
        cell = replace(cell, most_characters=self.most_characters)
        if SCORE not in experiment.decoding or self._is_generated(str(setting["method"])):
            cell = replace(cell, decoding=GENERATE)
        aside, learnt = set_aside(samples, seed, cell), rows_to_learn(without_reviews(samples).frame)
        predictor = Predictor(
            cell,
            *open_models(method, one_cell, lambda: self.open_model(str(setting["model"])), self.open_encoder),
            Options(lambda_, one_cell.shuffles[0], None, one_cell.normalise_probes),
            make_training(learnt).without(aside),
        )
        is_taught = self.has_reviews and isinstance(method, Learner)
        taught = replace(predictor, training=make_training(samples.frame).without(aside)) if is_taught else None
        frame, record, rows = self.dataset.frame, self.dataset.record, evaluation_rows(samples, seed, cell)
        queries = samples.frame.index[samples.frame["part"] == "query"]
        learnt = learnt[~are_demonstrations(learnt["text"].tolist(), aside)]
        frame = frame.assign(cell=np.array(record.label_names)[frame["label"]])
        labelled = labelled_texts(frame, learnt, frame.index.isin(queries) | self.cross_validated)
        truth = labelled["label"].to_numpy()[:, None] == np.arange(len(record.labels))
        return OneLabelLabeller(setting, predictor, taught, record, labelled, truth, self.options.likeliest, rows)

    def evaluate(self, settings: Sequence[Keys]) -> list[Outcomes]:
        """Read the run's predictions if it has all these settings, and otherwise predict with each one's own draw.

        A baseline costs no model time, so on its own it is measured as a run measures it, over all seeds. With more
        rows than a run has, one seed will do, since the seeds differ only in the few rows that they set aside.
        """
        evaluator, method = self._evaluator, settings[0]["method"]
        stored = {self._key(keys): each for keys, each in evaluator.settings(self.predictions, self.options.likeliest)}
        if all(self._key(setting) in stored for setting in settings):
            return [stored[self._key(setting)] for setting in settings]
        if len(settings) > 1 or method not in TRIVIAL_BASELINES or method not in self.learners:
            return list(map(self._own_outcomes, settings))
        seeds = [settings[0]["seed"]] if self.exceeds_default_fit_size and not self.run else self.experiment.seeds
        draws = Outcomes.joined([self._own_outcomes(settings[0] | {"seed": seed}) for seed in seeds])
        is_listed = method in self.experiment.methods
        return [draws if is_listed or self.options.likeliest else evaluator.baseline(str(method), draws)]

    def score(self, outcomes: Outcomes) -> float:
        return outcomes.score()

    def quality(self, selected: Outcomes) -> Expectation:
        cell = self._first | {"seed": self.best["seed"]} if self.predictions else self.best
        listed = [name for name in TRIVIAL_BASELINES if name in self.experiment.methods and name in self.learners]
        baselines = {name: self.evaluate([cell | {"method": name}])[0] for name in listed}
        return self._evaluator.expectation(selected, len(self.settings), baselines)

    def expected_under_shift(self, held_out: HeldOut, mixtures: Sequence[Values], file_rows: float) -> Expectation:
        """Return the quality in a file with the first of these class shares, and an interval that spans them all.

        If the labels were chosen for those shares, so are the baselines', or the lead would come from that alone.
        """
        evaluator, rows = self._evaluator, held_out.rows
        kept = (rows["evaluated"] & rows["example_id"].isin(evaluator.rows.index)).to_numpy() & (held_out.weights > 0)

        def outcomes(each: HeldOut, shares: Values) -> Outcomes:
            unweighted = evaluator.outcomes(rows["example_id"][kept], 0, each.labels()[kept])
            return replace(unweighted, weights=each.weighed_to(shares).weights[kept])

        def baseline(labeller: Labeller) -> Outcomes:
            predicted = labeller.predictor.held_out(rows["text"].tolist(), labeller.folds_of(rows))
            own = replace(held_out, probabilities=predicted.probabilities)
            return outcomes(own.deciding_for(mixtures[0], labeller.likeliest), mixtures[0])

        names = [name for name in TRIVIAL_BASELINES if name in self.learners and self.chosen.learns]
        baselines = {name: baseline(self.labeller(self.best | {"method": name})) for name in names}
        weighed = [outcomes(held_out, shares) for shares in mixtures]
        expected = evaluator.expectation(weighed[0], len(self.settings), baselines)
        levels = [evaluator.bootstrap.level(each, file_rows) for each in weighed]
        ends = [end for level in levels for end in (level.low, level.high)]
        level = Level(value=expected.macro_f1.value, low=min(ends), high=max(ends))
        return expected.model_copy(update={"macro_f1": level})

    def learning_curve(self) -> list[CurvePoint]:
        """Return the run's mean over all draws of demonstrations or, if it lacks this setting, that of its own draw."""
        labeller = self.chosen
        if not labeller.learns:
            return []
        if self.run:
            points = read_frame(self.run.results["learning"])
            if len(curve := mean_curve(points, labeller.setting | {"dataset": self.dataset.name})):
                return [CurvePoint(training_rows=round(rows), macro_f1=f1) for rows, f1 in curve.to_numpy()]
        texts, truth = labeller.evaluation_rows["text"].tolist(), labeller.evaluation_rows["label"].to_numpy(np.int64)
        predicted = decide(held_out_prediction(labeller.predictor, texts, self.cross_validated).preferences)
        points = learning_curve(labeller.predictor, texts, truth, predicted, self.cross_validated)
        return [CurvePoint.model_validate(point) for point in points]

    @property
    def drawn_from(self) -> Rows[DatasetRecord]:
        """With retrieval no long row is learnt from, since it could then be a demonstration."""
        return without_long_rows(self.dataset) if self.experiment.retrieves else super().drawn_from

    @property
    def cross_validated(self) -> bool:
        return self._evaluator.samples.record.cross_validated

    @property
    def assume(self) -> Assumption | None:
        """`shift` if the evaluation rows were picked by class, and so are no random sample."""
        return "shift" if self.experiment.eval_selection == "balanced" and not self.cross_validated else None

    def _own_outcomes(self, setting: Keys) -> Outcomes:
        labeller = self.labeller(setting)
        predictor, rows = labeller.predictor, labeller.evaluation_rows
        texts = rows["text"].tolist()
        if labeller.learns:
            prediction = held_out_prediction(predictor, texts, self.cross_validated)
        else:  # with the probes that label the file
            prediction = predictor.finish(predictor.score(texts), texts, self.new_texts)
        predicted = decide(prediction.probabilities if labeller.likeliest else prediction.preferences)
        return self._evaluator.outcomes(rows["example_id"], labeller.setting["seed"], predicted)

    @cached_property
    def _evaluator(self) -> Evaluator:
        """The evaluation rows of the experiment's seeds, and of the one that a flag names."""
        seeds = list(dict.fromkeys([*self.experiment.seeds, (self._first | self.flags)["seed"]]))
        return Evaluator(self.experiment.model_copy(update={"seeds": seeds}), without_reviews(self.drawn_from))

    @property
    def _first(self) -> Keys:
        """The experiment's first cell that is no control."""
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

    def _is_generated(self, name: str) -> bool:
        return name.endswith(GENERATED_SUFFIX) and name not in self.plan.methods

    def _method(self, name: str) -> AnyMethod:
        name = name.removesuffix(GENERATED_SUFFIX) if self._is_generated(name) else name
        return find_methods([name], self.plan.methods, "--method")[name]

    def _key(self, setting: Keys) -> tuple[object, ...]:
        """Return what tells two settings apart. One seed stands for any other, and most methods have no lambda."""
        has_lambda = "lambda" in self._method(str(setting["method"])).parameters
        return tuple(setting[key] for key in CHOICES if has_lambda or key != "lambda")
