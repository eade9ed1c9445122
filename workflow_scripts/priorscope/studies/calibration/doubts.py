"""The rows of `doubtful.csv` for one label per text: the held-out rows, those whose label is least likely first."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from priorscope.common.tables import matrix
from priorscope.stats.doubts import ranked_by_doubt
from priorscope.studies.calibration.predictions import RUN
from priorscope.studies.study import Predictions

SETTING = [key for key in RUN.names if key != "seed"]


def doubtful_labels(predictions: Iterable[Predictions]) -> pd.DataFrame:
    """For one dataset, by the model and setting with the best Brier score, averaged over the seeds.

    A row's probabilities are never from a fit to that row. With `folds`, every labelled row has some.
    """
    best, lowest = pd.DataFrame(), np.inf
    for model, record, table in predictions:
        if not len(table):
            continue
        rows = table.select([*SETTING, "example_id", "text", "label"]).to_pandas()
        probabilities, labels = matrix(table["probabilities"]), pd.Index(record.label_names)
        errors = pd.Series(((probabilities - np.eye(len(labels))[labels.get_indexer(rows["label"])]) ** 2).sum(axis=1))
        settings = rows.groupby(SETTING, dropna=False, sort=False).ngroup()
        scores = errors.groupby(settings).mean()
        if scores.min() < lowest:
            chosen = (settings == scores.idxmin()).to_numpy()
            best, lowest = _by_text(rows[chosen], probabilities[chosen], labels).assign(model=model), scores.min()
    return ranked_by_doubt(best) if len(best) else best


def _by_text(rows: pd.DataFrame, probabilities: np.ndarray, labels: pd.Index) -> pd.DataFrame:
    means = pd.DataFrame(probabilities).groupby(rows["example_id"].to_numpy(), sort=False).mean().to_numpy()
    texts = rows.drop_duplicates("example_id")
    given = means[np.arange(len(means)), labels.get_indexer(texts["label"])]
    return texts.assign(votes=1, annotators=1, probability=given, likeliest=labels[means.argmax(axis=1)])
