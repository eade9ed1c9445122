"""Fit a learner once for each fold, to get honest predictions for its own rows and calibrated ones for new rows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from priorscope.common.seeding import ranking
from priorscope.fewshot.evidence import Classes, Scores, normalised
from priorscope.fewshot.learners import Classifier, Features, Fit
from priorscope.fewshot.remembered import fitted_when_needed

NO_FOLD = -1  # of a row that was not learnt from
OFFSET_PENALTY = 4  # an offset's prior has the standard deviation 1/2, so that a few rows cannot move it far


class Prediction(NamedTuple):
    """Both are (rows, classes), or (rows, labels) once a label set's problems are joined."""

    probabilities: Scores  # calibrated to the classes' natural shares
    preferences: Scores  # what the label is chosen by: the probabilities if all classes were equally common


@dataclass(frozen=True)
class CrossFit:
    fit: Fit
    features: Features
    classes: Classes
    class_count: int
    folds: NDArray[np.int64]
    sampled: NDArray[np.bool_]  # the rows that are a random sample, and so may calibrate

    def predict(self, features: Features) -> Prediction:
        """Labels come from a fit to all rows. Probabilities are the fold models' mean, as their calibration needs."""
        return Prediction(self._mean_probabilities(features), _softmax(self._whole_model(features)))

    def out_of_fold(self) -> Prediction:
        """For each training row."""
        return self.held_out(self.features, self.folds)

    def held_out(self, features: Features, folds: NDArray[np.int64]) -> Prediction:
        """A row with a fold is predicted by a model and a calibration that saw none of that fold."""
        scores = without_own_fold(self._fold_models, features, folds)
        probabilities = self._mean_probabilities(features) if NO_FOLD in folds else np.empty_like(scores)
        for fold, calibrated in self._fold_calibrations.items():
            probabilities[folds == fold] = calibrated(scores[folds == fold])
        return Prediction(probabilities, _softmax(scores))

    def fitted_on(self, rows: NDArray[np.bool_], share: float = 1) -> Classifier:
        """A model of some rows, or of a random share of them. A smaller share is part of a larger one."""
        chosen = np.flatnonzero(rows)
        order = ranking(chosen.astype(np.uint64), "learning curve", chosen.sum())  # each fold draws its own
        chosen = np.sort(chosen[order[: round(share * len(chosen))]])
        return fit_any_classes(self.fit, self.features, chosen, self.classes[chosen], self.class_count)

    def _mean_probabilities(self, features: Features) -> Scores:
        by_fold = [self._calibration(classify(features)) for classify in self._fold_models.values()]
        return np.asarray(np.mean(by_fold, axis=0))

    @cached_property
    def _whole_model(self) -> Classifier:
        return self.fitted_on(np.ones(len(self.classes), dtype=bool))

    @cached_property
    def _fold_models(self) -> dict[int, Classifier]:
        return {int(fold): self.fitted_on(self.folds != fold) for fold in np.unique(self.folds)}

    @cached_property
    def out_of_fold_scores(self) -> Scores:
        """The highest is the label. Unlike the probabilities, they need no calibration."""
        return without_own_fold(self._fold_models, self.features, self.folds)

    @cached_property
    def _fold_calibrations(self) -> dict[int, Callable[[Scores], Scores]]:
        others = {fold: (self.folds != fold) & self.sampled for fold in self._fold_models}
        return {
            fold: fit_calibration(self.out_of_fold_scores[rows], self.classes[rows]) for fold, rows in others.items()
        }

    @cached_property
    def _calibration(self) -> Callable[[Scores], Scores]:
        return fit_calibration(self.out_of_fold_scores[self.sampled], self.classes[self.sampled])


def without_own_fold(models: Mapping[int, Classifier], features: Features, folds: NDArray[np.int64]) -> Scores:
    """Each row's scores from the model that was fitted without its fold. With `NO_FOLD`, the mean over all models."""
    scores = np.empty(0)
    for fold, classify in models.items():
        if len(rows := np.flatnonzero((folds == fold) | (folds == NO_FOLD))):
            part = classify(features[rows])
            scores = scores if scores.size else np.zeros((len(folds), *part.shape[1:]))
            scores[rows] += part
    scores[folds == NO_FOLD] /= len(models)
    return scores


def fit_any_classes(
    fit: Fit, features: Features, rows: NDArray[np.intp], classes: Classes, class_count: int
) -> Classifier:
    """To these rows, which have these classes. They may lack some, and those then score below every other."""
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
    """Probabilities as softmax(slope * scores + log shares + offsets), fitted to out-of-fold scores.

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
