"""Learning curves: a method's scores when it learns from a share of its rows."""

from collections.abc import Iterator, Sequence

import numpy as np

from priorscope.common.records import Keys
from priorscope.fewshot.crossfit import NO_FOLD
from priorscope.fewshot.evidence import Classes
from priorscope.fewshot.predictor import Predictor
from priorscope.stats.scores import HEADLINE_METRICS, Counts
from priorscope.studies.calibration.cells import CELL

COLUMNS = ["model", *CELL.names, "method", "share", "training_rows", *HEADLINE_METRICS]
SHARES = (1 / 8, 1 / 4, 1 / 2)  # the run itself is the curve's last point


def learning_curve(
    predictor: Predictor, texts: Sequence[str], truth: Classes, predicted: Classes, cross_validated: bool
) -> Iterator[Keys]:
    """Yield a point for each of `SHARES`, and then one for all rows, for which the run gave `predicted`.

    With cross-validation, `texts` are the sampled training rows.
    """
    [problem] = predictor.problems
    test = None if cross_validated else predictor.observe(texts)[0]
    folds = np.unique(problem.folds[problem.sampled]) if cross_validated else [NO_FOLD]
    all_rows = np.mean([np.sum(problem.folds != fold) for fold in folds])
    for share in SHARES:
        if share * all_rows >= 2 * problem.class_count:
            yield _point(share, all_rows, Counts.of(truth, problem.evaluation_labels(test, share)))
    yield _point(1, all_rows, Counts.of(truth, predicted))


def _point(share: float, all_rows: float, counts: Counts) -> Keys:
    scores = {name: float(metric(counts)) for name, metric in HEADLINE_METRICS.items()}
    return {"share": share, "training_rows": round(share * all_rows), **scores}
