"""The Python API for labelling and calibrating. `priorscope` exports these names."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike, NDArray

from priorscope.common.errors import PriorscopeError
from priorscope.fewshot.evidence import Evidence
from priorscope.fewshot.learners import Learner
from priorscope.fewshot.registry import find_methods
from priorscope.labelling.estimate import estimates
from priorscope.labelling.estimate.share_table import estimate_shares as estimate_shares
from priorscope.labelling.init.reading import Flags
from priorscope.labelling.predict import frames
from priorscope.labelling.predict.pipeline import SETTING_FLAGS
from priorscope.labelling.predict.record import PredictOptions
from priorscope.labelling.questions import naming_keywords
from priorscope.stats.stand_in import stand_in as stand_in

estimate = naming_keywords(estimates.estimate)
label = naming_keywords(frames.label, *Flags.model_fields, *PredictOptions.model_fields, *SETTING_FLAGS, "decoding")


def calibrate(
    method: str,
    scores: ArrayLike,
    probes: Mapping[str, ArrayLike] | None = None,
    probe_classes: Mapping[str, ArrayLike] | None = None,
    *,
    lambda_: float = 0.5,
    normalise_probes: bool = False,
) -> NDArray[np.float64]:
    """Calibrated probabilities, (rows, classes), from log-probabilities of that shape.

    `probes` holds (probes, classes) log-probabilities under the names that the method needs, such as
    `content_free`. `probe_classes` holds the true class index of each, for `leave_one_out` and `supervised`.
    """
    chosen = find_methods([method], {}, "method")[method]
    if isinstance(chosen, Learner):
        raise PriorscopeError(f"The method {method!r} learns from labelled texts. Use it in `FewShotClassifier`.")
    if chosen.label_first:
        raise PriorscopeError(f"The method {method!r} asks the model other prompts. Use it in `FewShotClassifier`.")
    try:
        test = np.asarray(scores, dtype=float)
        given = {kind: np.atleast_2d(np.asarray(values, dtype=float)) for kind, values in dict(probes or {}).items()}
        classes = {kind: np.asarray(values, dtype=float) for kind, values in dict(probe_classes or {}).items()}
        lambda_ = float(lambda_)
    except (TypeError, ValueError) as error:
        raise PriorscopeError(f"Scores, probes, their classes and `lambda_` must be numbers: {error}") from error
    if test.ndim != 2 or any(not values.size or values.shape[1:] != test.shape[1:] for values in given.values()):
        raise PriorscopeError("`scores` and each of `probes` must be (rows, classes), with the same classes.")
    for kind in classes.keys() & given.keys() & set(chosen.probes):
        if classes[kind].shape != (len(given[kind]),) or not np.isin(classes[kind], range(test.shape[1])).all():
            raise PriorscopeError(f"`probe_classes[{kind!r}]` must hold a class index for each of its probes.")
    if not all(np.isfinite(values).all() for values in (test, *given.values())) or not 0 <= lambda_ <= 1:
        raise PriorscopeError("Log-probabilities must be finite, and `lambda_` between 0 and 1.")
    indices = {kind: values.astype(np.int64) for kind, values in classes.items()}
    try:
        return chosen.probabilities(Evidence(test, given, indices, lambda_, normalise_probes))
    except KeyError as error:
        argument = "probe_classes" if error.args[0] in given else "probes"
        raise PriorscopeError(f"The method {method!r} needs `{argument}[{error}]`.") from None
