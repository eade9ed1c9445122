"""`estimate_shares`: class shares from the probabilities of any classifier."""

import re
import warnings

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from priorscope.common.errors import PriorscopeError, listing
from priorscope.fewshot.evidence import Scores
from priorscope.stats.design import Population, Sample
from priorscope.stats.findings import find
from priorscope.stats.randomness import Assumption


def estimate_shares(
    labels: ArrayLike,
    probabilities: ArrayLike,
    new_probabilities: ArrayLike,
    *,
    assume: Assumption | None = None,
    population: bool = False,
) -> pd.DataFrame:
    """Each class's share of the new rows with its 95% interval, as the columns `label share low high counted`.

    `labels` are the true classes of some rows, and `probabilities` a classifier's out-of-fold (rows, classes) ones for
    those rows. The columns are the sorted classes, as in scikit-learn, unless they are a data frame's, named by class.

    `assume="sample"` needs the labelled rows to be a random sample of the new rows' source; `"shift"` needs only that a
    class's texts look alike in both. By default it is the first, unless a test fails, which gives a warning.
    With `population`, the shares are those of the source and not of the new rows.
    """
    if isinstance(probabilities, pd.DataFrame) and isinstance(new_probabilities, pd.DataFrame):
        new_probabilities = new_probabilities.reindex(columns=probabilities.columns)
    labelled, new = _checked(probabilities, "probabilities"), _checked(new_probabilities, "new_probabilities")
    given = np.asarray(labels, dtype=object)
    if given.shape != (len(labelled),) or pd.isna(given).any():
        raise PriorscopeError(f"`labels` must hold one label for each of the {len(labelled)} rows of `probabilities`.")
    classes = _classes(given.tolist(), probabilities, labelled.shape[1])
    if not len(classes) == labelled.shape[1] == new.shape[1]:
        raise PriorscopeError(
            f"`labels` has {len(classes)} classes ({listing(classes)}), and the probabilities have {labelled.shape[1]} "
            f"and {new.shape[1]} columns. Give data frames with a column for each class."
        )
    sample = Sample(pd.Index(classes).get_indexer(given)[:, None] == np.arange(len(classes)), labelled)
    file = Population(*new.shape).add(new)
    findings = find(list(map(str, classes)), sample, file, assume=assume, of_source=population)
    for note in findings.basis.notes(by_group=False):
        warnings.warn(re.sub(r"--assume (\w+)", r'assume="\1"', note), stacklevel=2)
    return findings.shares.assign(label=classes)


def _checked(given: ArrayLike, name: str) -> Scores:
    try:
        values = np.asarray(given, dtype=float)
    except (TypeError, ValueError):
        values = np.empty(0)
    if values.ndim != 2 or not values.size:
        raise PriorscopeError(f"`{name}` must be numbers of the shape (rows, classes), with one or more rows.")
    if not ((values >= 0).all() and np.allclose(values.sum(axis=1), 1, atol=0.02)):
        raise PriorscopeError(f"Each row of `{name}` must hold probabilities that add up to 1.")
    return values


def _classes(labels: list[object], probabilities: ArrayLike, count: int) -> list[object]:
    """Return the class of each column. Labels that are column numbers need not all occur."""
    names = list(probabilities.columns) if isinstance(probabilities, pd.DataFrame) else []
    if all(label in names for label in labels):
        return names
    distinct = list(pd.Categorical(labels).categories)
    return list(range(count)) if len(distinct) < count and set(distinct) <= set(range(count)) else distinct
