"""A predictor joins a cell, a model and a method. Every probability that priorscope reports comes from one."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from priorscope.common.errors import PriorscopeError, counted
from priorscope.config.experiments import GENERATE
from priorscope.fewshot.cell import Cell
from priorscope.fewshot.crossfit import CalibratedFit, Prediction
from priorscope.fewshot.demonstrations import Demonstration, Shown
from priorscope.fewshot.evidence import (
    ByKind,
    Classes,
    Evidence,
    Scores,
    filled_probes,
    is_unanswered,
    undecided,
    without_preference,
)
from priorscope.fewshot.folds import Training
from priorscope.fewshot.learners import Features, Learner, Observations
from priorscope.fewshot.methods import NEEDS_PROBABILITIES, AnyMethod, Method, takes_answers
from priorscope.fewshot.models import ScoredProbes, Scorer
from priorscope.fewshot.probes import ablation_probe, need_demonstrations

log = logging.getLogger(__name__)

FEWEST_ROWS_PER_CLASS = 10
PSEUDO_COUNT = 0.5
TEXTS_AT_ONCE = 2000  # which bounds the memory for hidden states


@dataclass(frozen=True)
class Options:
    """The values of a method's parameters, and how its evidence and its result are treated."""

    lambda_: float = 0.5
    shuffles: int = 1  # how many shuffles of each demonstration it sees
    ablation: str | None = None  # what it sees in place of the shuffled demonstrations
    normalise_probes: bool = False
    # Most methods make the classes equally likely, which predicts a rare label far too often. With this, their
    # result is weighted by each class's rate among the demonstrations.
    restore_rates: bool = False


@dataclass(frozen=True)
class Predictor:
    cell: Cell
    model: Scorer
    method: AnyMethod
    options: Options
    training: Training | None = None  # what a learner learns from, the cell's demonstrations aside

    def __post_init__(self) -> None:
        if self.cell.decoding == GENERATE and not takes_answers(self.method):
            raise PriorscopeError(f"The method {self.method.title!r} {NEEDS_PROBABILITIES}")
        if not can_run(self.method, self.cell):
            raise PriorscopeError(f"The method {self.method.title!r} needs at least one demonstration.")

    def predict(self, texts: Sequence[str]) -> Prediction:
        """Score the texts and finish. The answers are `cell.answers.choose(prediction.preferences)`."""
        return self.finish(self.score(texts), texts)

    def score(self, texts: Sequence[str]) -> Scores:
        """Do the part of predicting that needs no other row, so that a long file can be done in pieces."""
        if isinstance(self.method, Learner):
            return self.score_features(*self.observe(texts))
        if self.method.label_first:
            return self.model.score_label_first(self.cell, texts)
        if self._has_a_prior_per_query:
            return self._calibrated_one_by_one(self.method, texts)
        return self.model.score(self.cell, texts)

    def score_features(self, features: Features, unanswered: NDArray[np.bool_]) -> Scores:
        """A learner's probabilities and preferences, side by side."""
        return np.hstack(self._joined([problem.predict(features) for problem in self.problems], unanswered))

    def finish(self, scores: Scores, texts: Sequence[str], words_from: Sequence[str] = ()) -> Prediction:
        """Predict from the `score` of all `texts`. The built-in probes may take their words from other texts."""
        if isinstance(self.method, Learner):
            prediction = Prediction(*np.hsplit(scores, 2))
        elif self._has_a_prior_per_query:
            prediction = Prediction(scores, scores)
        elif self.cell.decoding == GENERATE:
            answers = np.exp(self.cell.answers.candidate_scores(without_preference(scores)))
            probabilities = undecided(answers, is_unanswered(scores))
            prediction = Prediction(probabilities, probabilities)
        else:
            probes = self.model.score_probes(self.cell, texts if self.method.own_probes else words_from or texts)
            probabilities = self._calibrated(self.method, texts, scores, probes, self.cell.demonstrations.shared)
            prediction = Prediction(probabilities, probabilities)
        return prediction

    def out_of_fold(self) -> Prediction:
        """A learner's prediction for each of `training_rows`, made without that row's fold."""
        return self._joined([problem.out_of_fold() for problem in self.problems], self.observed_training[1])

    def held_out(self, texts: Sequence[str], folds: NDArray[np.int64]) -> Prediction:
        """Return a learner's prediction for any texts, each with the fold to go without, or `NO_FOLD`."""
        features, unanswered = self.observe(texts)
        return self._joined([problem.held_out(features, folds) for problem in self.problems], unanswered)

    @cached_property
    def training_rows(self) -> Training:
        assert self.training, "a learner is given rows to learn from"
        rows = self.training.without(self.cell.demonstrations.shared)
        if not rows.texts:
            raise PriorscopeError(
                f"{self.method.title} has no row to learn from, since all are demonstrations. Lower `shots`."
            )
        return rows

    @cached_property
    def problems(self) -> list[CalibratedFit]:
        """A learner's fit to each problem of the answer space: one, or one for each label of a set."""
        assert isinstance(self.method, Learner)
        rows, answers = self.training_rows, self.cell.answers
        features, _ = self.observed_training
        return [
            CalibratedFit(self.method.fit, features, classes, answers.class_count, rows.folds, rows.sampled)
            for classes in answers.classes(rows.answers)
        ]

    @cached_property
    def observed_training(self) -> tuple[Features, NDArray[np.bool_]]:
        return self.observe(self.training_rows.texts)

    def observe(self, texts: Sequence[str]) -> tuple[Features, NDArray[np.bool_]]:
        """A learner's features, and which texts the model left unanswered."""
        assert isinstance(self.method, Learner)
        encoded = self.method.encode(texts) if self.method.encode else None
        if self.method.reads == "texts":
            return self.method.features(Observations(texts, encoded=encoded)), np.zeros(len(texts), bool)
        if self.method.reads == "scores":
            scores, states = self.model.score(self.cell, texts), None
        else:
            scores, states = self.model.score_with_states(self.cell, texts)
        candidate_scores = self.cell.answers.candidate_scores(without_preference(scores))
        return self.method.features(Observations(texts, candidate_scores, states, encoded)), is_unanswered(scores)

    def _joined(self, solutions: Sequence[Prediction], unanswered: NDArray[np.bool_]) -> Prediction:
        parts = ([undecided(each, unanswered) for each in part] for part in zip(*solutions, strict=True))
        return Prediction(*map(self.cell.answers.label_probabilities, parts))

    @property
    def _has_a_prior_per_query(self) -> bool:
        return self.cell.retrieves and bool(self.method.probes)

    def _calibrated_one_by_one(self, method: Method, texts: Sequence[str]) -> Scores:
        """Calibrate each text with the probes of its own demonstrations. The method still sees all texts' scores."""
        scores, probes = self.model.score(self.cell, texts), self.model.score_probes(self.cell, texts)
        sets = enumerate(self.cell.demonstrations.for_queries(texts))
        return np.array([self._calibrated(method, texts, scores, probes.of_query(row), own)[row] for row, own in sets])

    def _calibrated(
        self,
        method: Method,
        texts: Sequence[str],
        log_probabilities: Scores,
        probes: ScoredProbes,
        demonstrations: Sequence[Demonstration],
    ) -> Scores:
        answers, rows_of_kind = self.cell.answers, self._probe_rows(probes)
        unanswered = is_unanswered(log_probabilities)
        seen = ~unanswered | bool(method.own_probes)  # a user's probe may have a row for each text
        problems = zip(
            answers.class_scores(answers.candidate_scores(without_preference(log_probabilities))),
            answers.class_scores(answers.candidate_scores(filled_probes(probes.log_probabilities, probes.kinds))),
            answers.classes(probes.answers),
            answers.classes([demonstration.answer for demonstration in demonstrations]),
            answers.class_words,
            strict=True,
        )
        solutions = []
        for test_scores, probe_scores, probe_classes, demonstration_classes, words in problems:
            labelled = enumerate(zip(demonstrations, demonstration_classes.tolist(), strict=True))
            evidence = Evidence(
                test_scores[seen],
                ByKind({kind: probe_scores[rows] for kind, rows in rows_of_kind.items()}),
                ByKind({kind: probe_classes[rows] for kind, rows in rows_of_kind.items()}),
                self.options.lambda_,
                self.options.normalise_probes,
                texts=list(compress(texts, seen)),
                label_words=words,
                demonstrations=[Shown(each.text, label, words, position) for position, (each, label) in labelled],
            )
            solution = np.ones_like(test_scores)
            if seen.any():
                solution[seen] = method.probabilities(evidence)
            if self.options.restore_rates and method.evens_classes:
                solution = _weighted_by_rates(solution, demonstration_classes)
            solutions.append(undecided(solution, unanswered))
        return answers.label_probabilities(solutions)

    def warn_of_few_rows(self, rows: int) -> None:
        if self.method.sees == "test inputs" and rows < FEWEST_ROWS_PER_CLASS * len(self.cell.answers.words):
            advice = "Label more texts at once, or use a method that sees no test inputs."
            log.warning("%s estimates its prior from %s alone. %s", self.method.title, counted(rows, "text"), advice)

    def _probe_rows(self, probes: ScoredProbes) -> dict[str, NDArray[np.bool_]]:
        """Which probes the method sees under each kind's name."""
        rows = {str(kind): probes.kinds == kind for kind in np.unique(probes.kinds)}
        if self.options.ablation:
            rows["shuffled"] = rows[ablation_probe(self.options.ablation)]
        elif "shuffled" in rows:
            rows["shuffled"] &= probes.repeats < self.options.shuffles
        return rows


def chunks(count: int) -> list[slice]:
    return [slice(start, start + TEXTS_AT_ONCE) for start in range(0, count, TEXTS_AT_ONCE)]


def can_run(method: AnyMethod, cell: Cell) -> bool:
    return cell.demonstrations.count > 0 or not need_demonstrations(method.probes, method.own_probes)


def _weighted_by_rates(probabilities: Scores, classes: Classes) -> Scores:
    """Weight each class by its count among the demonstrations plus a half, and normalise again."""
    weighted = probabilities * (np.bincount(classes, minlength=probabilities.shape[1]) + PSEUDO_COUNT)
    result: Scores = weighted / weighted.sum(axis=1, keepdims=True)
    return result
