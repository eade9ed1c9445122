"""From several classifiers' scores to each annotator's probabilities, by one regression for all annotators.

Every annotator has offsets for the classes, and a deviation from each shared weight. Both are shrunk towards 0, so
someone with three labels is predicted much like everyone, and someone with a thousand as themselves.

The scores are those of the vote's classifier, the mean of all classifiers, and the annotator's own if there is one.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from priorscope.fewshot.evidence import Classes, Scores, normalised

# The standard deviations of the parameters' normal priors, in log-odds.
SHARED_WEIGHT, SHARED_OFFSET = 1.0, 3.0
ANNOTATOR_WEIGHT, ANNOTATOR_OFFSET = 0.2, 0.7
PRIOR_ANNOTATIONS = 5  # an annotator's rates start from so many annotations at everyone's rates


@dataclass(frozen=True)
class Mixing:
    centre: Scores  # (signals, classes)
    parameters: Scores  # (annotators, signals + classes): each one's weights and then offsets
    rates: Scores  # (annotators, classes)

    @classmethod
    def fit(cls, signals: Scores, annotators: Classes, classes: Classes, annotator_count: int) -> Self:
        """Fit to (annotations, signals, classes) scores from classifiers that did not see those annotations."""
        from scipy.optimize import minimize
        from scipy.sparse import csr_array

        count, signal_count, class_count = signals.shape
        centre, truth = signals.sum(axis=0) / max(1, count), np.eye(class_count)[classes]
        centred = signals - centre
        by_annotator = csr_array((np.ones(count), (annotators, np.arange(count))), (annotator_count, count))
        # Row 0 of the parameters is shared, and the others are each annotator's deviation from it.
        deviations = np.repeat([[ANNOTATOR_WEIGHT, ANNOTATOR_OFFSET]], 1 + annotator_count, axis=0)
        deviations[0] = SHARED_WEIGHT, SHARED_OFFSET
        deviations = np.repeat(deviations, [signal_count, class_count], axis=1)
        # The search is much quicker in units in which the loss is about equally curved along every parameter.
        curvature = by_annotator @ np.hstack([(centred**2).mean(axis=2), np.full(truth.shape, 1 / class_count)]) / 2
        units = (np.vstack([curvature.sum(axis=0), curvature]) + deviations**-2) ** -0.5

        def loss(flat: Scores) -> tuple[float, Scores]:
            rows = flat.reshape(units.shape) * units
            log_probabilities = _log_probabilities((rows[0] + rows[1:])[annotators], centred)
            errors = np.exp(log_probabilities) - truth
            slopes = by_annotator @ np.hstack([np.einsum("jk,jsk->js", errors, centred), errors])
            gradient = np.vstack([slopes.sum(axis=0), slopes]) + rows / deviations**2
            return -(log_probabilities * truth).sum() + ((rows / deviations) ** 2).sum() / 2, (gradient * units).ravel()

        # Out-of-fold scores of a classifier that knows nothing run against the labels. No weight may exploit that.
        bounds = [(0, None)] * signal_count + [(None, None)] * (units.size - signal_count)
        best = minimize(loss, np.zeros(units.size), jac=True, bounds=bounds).x.reshape(units.shape) * units
        everyone = (truth.sum(axis=0) + 0.5) / (count + class_count / 2)
        counts = by_annotator @ truth + PRIOR_ANNOTATIONS * everyone
        return cls(centre, best[0] + best[1:], counts / counts.sum(axis=1, keepdims=True))

    def probabilities(self, signals: Scores, annotators: Classes) -> Scores:
        """Return (annotations, classes) probabilities."""
        return np.exp(_log_probabilities(self.parameters[annotators], signals - self.centre))


def _log_probabilities(parameters: Scores, signals: Scores) -> Scores:
    weights, offsets = np.hsplit(parameters, [signals.shape[1]])
    return normalised(np.einsum("js,jsk->jk", weights, signals) + offsets)
