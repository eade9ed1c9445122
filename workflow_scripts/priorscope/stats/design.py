"""What every corrected figure is made from: a sample of labelled rows, and the file that the figure describes."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from priorscope.common.errors import PriorscopeError
from priorscope.stats.agreement import Bits, Values

Codes = NDArray[np.int64]

WHOLE = ""  # in place of a column's name: the file as one group
MOST_GROUPS = 10_000
ROWS_AT_ONCE = 10_000
KEPT_ROWS = 1000
STRETCHES = 20  # equal parts of a file, which differ if its order is not random
DATE_FORMATS = ("ISO8601", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y")


class Grouping(NamedTuple):
    names: list[str]  # in the order of their numbers or dates, else alphabetical
    codes: Codes  # each row's place in `names`, or -1 where its cell is blank

    @classmethod
    def of(cls, cells: ArrayLike) -> Self:
        """Group equal cells. 1947, 1947.0 and " 1947" are one group, so that two files need not have the same types."""
        codes, distinct = pd.factorize(pd.Series(cells))
        texts = [cell_text(cell) for cell in distinct]
        names = sorted(set(texts) - {""}, key=lambda name: (name.casefold(), name))
        if (places := positions(names)) is not None:
            names = [names[index] for index in np.argsort(places, kind="stable")]
        return cls(names, np.append(pd.Index(names).get_indexer(texts), -1)[codes])

    def codes_among(self, names: list[str]) -> Codes:
        """Each row's place among other names, or -1."""
        codes: Codes = np.append(pd.Index(names).get_indexer(self.names), -1)[self.codes]
        return codes

    def sizes(self) -> Codes:
        return np.bincount(self.codes[self.codes >= 0], minlength=len(self.names))


class Population:
    """The file that shares describe, kept as sums, so that its predictions never have to be in memory at once.

    `by` and `clusters` are whole columns. The predictions follow through `add`, in the order of the rows.
    """

    def __init__(
        self, rows: int, classes: int, by: Mapping[str, ArrayLike] | None = None, clusters: ArrayLike | None = None
    ) -> None:
        self.rows = rows
        self.clusters = None if clusters is None else cluster_codes(clusters)
        self.groupings = {WHOLE: Grouping([WHOLE], np.zeros(rows, dtype=np.int64))}
        self.groupings |= {column: _checked_grouping(column, cells) for column, cells in (by or {}).items()}
        self.sums = {column: np.zeros((len(groups.names), classes)) for column, groups in self.groupings.items()}
        self.counts = {column: np.zeros_like(sums) for column, sums in self.sums.items()}  # of the labels given
        self.products = np.zeros((classes, classes))
        self.stretches = np.zeros((STRETCHES, classes))  # each one's sum of predictions
        self.first_rows = np.empty((0, classes))  # a short file is resampled row by row
        self._added = 0

    def add(self, predictions: NDArray[np.floating] | Bits, given: Bits | None = None) -> Self:
        """Add the next (rows, classes) predictions, and the labels that those rows got: by default the likeliest."""
        for start in range(0, len(predictions), ROWS_AT_ONCE):
            part = np.asarray(predictions[start : start + ROWS_AT_ONCE], dtype=float)
            if given is None:
                labels = part.argmax(axis=1)[:, None] == np.arange(part.shape[1])
            else:
                labels = given[start : start + ROWS_AT_ONCE]
            for column, (names, codes) in self.groupings.items():
                groups = codes[self._added : self._added + len(part)]
                self.sums[column] += sums_by(groups, part, len(names))
                self.counts[column] += sums_by(groups, labels, len(names))
            self.products += part.T @ part
            self.stretches += sums_by(self.stretch_of(self._added + np.arange(len(part))), part, STRETCHES)
            self.first_rows = np.vstack([self.first_rows, part[: KEPT_ROWS - len(self.first_rows)]])
            self._added += len(part)
        return self

    def stretch_of(self, places: Codes) -> Codes:
        return places * STRETCHES // self.rows

    def means(self, column: str = WHOLE) -> Values:
        """Return the mean predictions, (groups, classes)."""
        assert self._added == self.rows, "every row's predictions must have been added"
        return self.sums[column] / self.groupings[column].sizes()[:, None]

    def covariance(self) -> Values:
        mean = self.means()[0]
        covariance: Values = (self.products - self.rows * np.outer(mean, mean)) / max(1, self.rows - 1)
        return covariance

    def effective_rows(self) -> float:
        return self.rows if self.clusters is None else effective_size(np.bincount(self.clusters))


@dataclass(frozen=True)
class Sample:
    """Labelled rows that were picked at random, with predictions from a model that did not learn from them."""

    truth: Bits  # (rows, classes)
    predictions: Values  # (rows, classes): probabilities, or a model's labels as 0 and 1
    rows: Codes | None = None  # each one's place in the file, or -1 if it is not in the file. None: no row is
    by: Mapping[str, ArrayLike] = field(default_factory=dict)  # needed only for rows that are not in the file
    clusters: ArrayLike | None = None  # likewise
    sampling_probability: ArrayLike | None = None
    reviewed: tuple[Codes, Bits] | None = None  # the places and labels of other coded rows, which only bound a share
    cross_fitted: bool = False  # whether the model that predicts a row may have learnt from the other rows

    def __len__(self) -> int:
        return len(self.truth)

    @property
    def places(self) -> Codes:
        return np.full(len(self), -1) if self.rows is None else self.rows

    @property
    def weights(self) -> Values:
        """1 / probability, scaled to add up to 1."""
        given = np.ones(len(self)) if self.sampling_probability is None else self.sampling_probability
        probabilities = np.asarray(given, dtype=float)
        if wrong := np.sum(~((probabilities > 0) & (probabilities <= 1))):
            raise PriorscopeError(
                f"A labelled row's sampling probability must be above 0 and at most 1. It is not for {wrong:,} of the "
                f"{len(self):,} labelled rows."
            )
        weights: Values = 1 / probabilities / np.sum(1 / probabilities)
        return weights

    def coded(self) -> tuple[Codes, Bits]:
        """Return the places and the labels of all of the file's rows that a person coded."""
        inside = self.places >= 0
        places, truth = self.reviewed or (self.places[:0], self.truth[:0])
        return np.concatenate([self.places[inside], places]), np.vstack([self.truth[inside], truth])

    def groups_in(self, population: Population, column: str) -> Codes:
        """Each row's group, or -1 if it has none that the file has."""
        names, codes = population.groupings[column]
        if column == WHOLE:
            return np.zeros(len(self), dtype=np.int64)
        if column not in self.by and (self.places < 0).all():
            raise PriorscopeError(f"Shares by {column!r} need that column among the labelled rows too.")
        own = Grouping.of(self.by[column]).codes_among(names) if column in self.by else -1
        return np.where(self.places >= 0, codes[self.places], own)

    def clusters_in(self, population: Population) -> Codes:
        """Return each row's cluster. A row that belongs to none is one by itself."""
        if self.clusters is not None:
            return cluster_codes(self.clusters)
        alone = -1 - np.arange(len(self))
        if population.clusters is None:
            return np.arange(len(self))
        return cluster_codes(np.where(self.places >= 0, population.clusters[self.places], alone))


def cell_text(cell: object) -> str:
    """Return a cell as text, without stray spaces, the decimals of a whole number or the time of a plain date."""
    return re.sub(r"^(-?\d+)\.0+$|^(\d{4}-\d\d-\d\d)[ T]00:00:00$", r"\1\2", str(cell).strip())


def positions(names: list[str]) -> Values | None:
    """Where groups lie on an axis, if all are numbers or all are dates that can be read in one way only."""
    numbers = np.asarray(pd.to_numeric(pd.Series(names, dtype=object), errors="coerce"), dtype=float)
    if np.isfinite(numbers).all():
        return numbers
    readings = [pd.to_datetime(names, format=form, errors="coerce", utc=True) for form in DATE_FORMATS]
    whole = [dates for dates in readings if dates.notna().all()]
    return np.asarray((whole[0] - whole[0].min()).total_seconds()) if len(whole) == 1 else None


def cluster_codes(cells: ArrayLike) -> Codes:
    """Number the clusters from 0. A row with a blank cell is a cluster by itself."""
    codes, distinct = pd.factorize(pd.Series(cells))
    if not pd.api.types.is_numeric_dtype(distinct):
        codes = np.where(np.append(distinct.astype(str).str.strip() == "", True)[codes], -1, codes)
    return np.asarray(pd.factorize(np.where(codes < 0, -1 - np.arange(len(codes)), codes))[0], dtype=np.int64)


def sums_by(codes: Codes, values: NDArray[np.generic], count: int) -> Values:
    """The sum of the rows of `values` for each code up to `count`. Rows with the code -1 are left out."""
    from scipy.sparse import csc_array

    members = csc_array(((codes >= 0) * 1.0, codes.clip(min=0), np.arange(len(codes) + 1)), shape=(count, len(codes)))
    return np.asarray(members @ values, dtype=float)


def effective_size(weights: NDArray[np.number]) -> float:
    """Return Kish's effective size: the number of equally weighted units whose mean is as precise."""
    return float(weights.sum() ** 2 / (weights**2).sum())


def _checked_grouping(column: str, cells: ArrayLike) -> Grouping:
    grouping = Grouping.of(cells)
    if not grouping.names:
        raise PriorscopeError(f"The column {column!r} is blank in every row, so it has no groups.")
    if len(grouping.names) > MOST_GROUPS:
        raise PriorscopeError(
            f"The column {column!r} has {len(grouping.names):,} different values, which is too many for groups. "
            "Make a coarser column, such as the year of a date."
        )
    return grouping
