"""Fit a learner once for each fold, to get honest predictions for its own rows and calibrated ones for new rows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from priorscope.common.seeding import ranking
from priorscope.fewshot.evidence import Classes, Scores, normalised
from priorscope.fewshot.learners import Classifier, Features, Fit
from priorscope.fewshot.remembered import fitted_when_needed

Folds = NDArray[np.int64]  # each row's

NO_FOLD = -1  # of a row that was not learnt from
OFFSET_PENALTY = 4  # an offset's prior has the standard deviation 1/2, so that a few rows cannot move it far


class Prediction(NamedTuple):
    """Both are (rows, classes), or (rows, labels) once a label set's problems are joined."""

    probabilities: Scores  # calibrated to the classes' natural shares
    preferences: Scores  # what the label is chosen by: the probabilities if all classes were equally common


class CrossFit:
    """A classifier for each fold, fitted to the rows of the other folds. `fit_to` takes a mask of rows."""

    def __init__(self, fit_to: Callable[[NDArray[np.bool_]], Classifier], folds: Folds) -> None:
        self.classifiers = {fold: fit_to(folds != fold) for fold in np.unique(folds).tolist()}

    def scores(self, features: Features, folds: Folds) -> Scores:
        """Score each row by the classifier that did not see its fold. With `NO_FOLD`, by the mean over all."""
        scores = np.empty(0)
        for fold, classify in self.classifiers.items():
            if len(rows := np.flatnonzero((folds == fold) | (folds == NO_FOLD))):
                part = classify(features[rows])
                scores = scores if scores.size else np.zeros((len(folds), *part.shape[1:]))
                scores[rows] += part
        scores[folds == NO_FOLD] /= len(self.classifiers)
        return scores


@dataclass(frozen=True)
class CalibratedFit:
    """A learner that is cross-fitted to one choice among classes, and calibrated on its out-of-fold scores."""

    fit: Fit
    features: Features
    classes: Classes
    class_count: int
    folds: Folds
    sampled: NDArray[np.bool_]  # the rows that are a random sample, and so may calibrate

    def predict(self, features: Features) -> Prediction:
        """Predict new rows: labels by a fit to all rows, and probabilities as the mean over the folds' classifiers."""
        return Prediction(self._mean_probabilities(features), _softmax(self._whole_fit(features)))

    def out_of_fold(self) -> Prediction:
        """Predict each training row without its fold."""
        return self.held_out(self.features, self.folds)

    def held_out(self, features: Features, folds: Folds) -> Prediction:
        """Predict each row by a classifier and a calibration that saw none of its fold."""
        scores = self._cross_fit.scores(features, folds)
        probabilities = self._mean_probabilities(features) if NO_FOLD in folds else np.empty_like(scores)
        for fold, calibrated in self._fold_calibrations.items():
            probabilities[folds == fold] = calibrated(scores[folds == fold])
        return Prediction(probabilities, _softmax(scores))

    def evaluation_labels(self, test: Features | None, share: float = 1) -> Classes:
        """Label the `test` rows, or else the sampled training rows out of fold, learning from a share of the rows."""
        if test is not None:
            scores = self._fit_to(np.ones(len(self.classes), dtype=bool), share)(test)
        else:
            cross_fit = CrossFit(partial(self._fit_to, share=share), self.folds)
            scores = cross_fit.scores(self.features, self.folds)[self.sampled]
        return np.asarray(scores.argmax(axis=1))

    def _fit_to(self, rows: NDArray[np.bool_], share: float = 1) -> Classifier:
        """Fit to some rows, or to a random share of them. A smaller share is part of a larger one."""
        chosen = np.flatnonzero(rows)
        order = ranking(chosen.astype(np.uint64), "learning curve", chosen.sum())  # each fold draws its own
        chosen = np.sort(chosen[order[: round(share * len(chosen))]])
        return fit_any_classes(self.fit, self.features, chosen, self.classes[chosen], self.class_count)

    def _mean_probabilities(self, features: Features) -> Scores:
        by_fold = [self._calibration(classify(features)) for classify in self._cross_fit.classifiers.values()]
        return np.asarray(np.mean(by_fold, axis=0))

    @cached_property
    def _whole_fit(self) -> Classifier:
        return self._fit_to(np.ones(len(self.classes), dtype=bool))

    @cached_property
    def _cross_fit(self) -> CrossFit:
        return CrossFit(self._fit_to, self.folds)

    @cached_property
    def _out_of_fold_scores(self) -> Scores:
        return self._cross_fit.scores(self.features, self.folds)

    @cached_property
    def _fold_calibrations(self) -> dict[int, Callable[[Scores], Scores]]:
        return {fold: self._calibrate_on(self.sampled & (self.folds != fold)) for fold in self._cross_fit.classifiers}

    @cached_property
    def _calibration(self) -> Callable[[Scores], Scores]:
        return self._calibrate_on(self.sampled)

    def _calibrate_on(self, rows: NDArray[np.bool_]) -> Callable[[Scores], Scores]:
        return fit_calibration(self._out_of_fold_scores[rows], self.classes[rows])


def fit_any_classes(
    fit: Fit, features: Features, rows: NDArray[np.intp], classes: Classes, class_count: int
) -> Classifier:
    """Fit to these rows, which have these classes. A class that they lack scores below every other."""
    present, renumbered = np.unique(classes, return_inverse=True)
    details = (fit.__name__.encode(), rows.tobytes(), renumbered.tobytes())
    classify = None
    if len(present) > 1:
        classify = fitted_when_needed(lambda: fit(features[rows], renumbered), features, *details)

    def classify_all(new: Features) -> Scores:
        known = classify(new) if classify else np.zeros((len(new), 1))
        scores = np.repeat(known.min(axis=1, keepdims=True) - 1, class_count, axis=1)
        scores[:, present] = known
        return scores

    return classify_all


def fit_calibration(scores: Scores, classes: Classes) -> Callable[[Scores], Scores]:
    """Fit probabilities = softmax(slope * scores + log shares + offsets) to out-of-fold scores.

    If a classifier with balanced weights is calibrated already, the slope is 1 and the offsets 0, and the penalties
    pull that way. If it knows nothing, the slope falls to 0, which leaves the classes' shares.
    """
    from scipy.optimize import minimize

    class_count = scores.shape[1]
    truth = np.eye(class_count)[classes]
    log_shares = np.log(truth.sum(axis=0) + 0.5)
    scores = normalised(scores)

    def loss(parameters: Scores) -> tuple[float, Scores]:
        slope, offsets = parameters[0], parameters[1:]
        log_probabilities = normalised(slope * scores + log_shares + offsets)
        errors = np.exp(log_probabilities) - truth
        value = -(log_probabilities * truth).sum() + (slope - 1) ** 2 / 2 + OFFSET_PENALTY * offsets @ offsets / 2
        return value, np.array([(errors * scores).sum() + slope - 1, *(errors.sum(axis=0) + OFFSET_PENALTY * offsets)])

    bounds = [(0, None)] + [(None, None)] * class_count
    best = minimize(loss, np.zeros(1 + class_count), jac=True, bounds=bounds, tol=1e-10).x
    return lambda new: _softmax(best[0] * new + log_shares + best[1:])


def _softmax(scores: Scores) -> Scores:
    return np.exp(normalised(scores))
