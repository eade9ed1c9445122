"""A file's findings as tables: shares overall and by group, and the differences between groups, with their notes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np
import pandas as pd

from priorscope.common.errors import PriorscopeError, listing, quoted, suggest
from priorscope.stats.agreement import Values
from priorscope.stats.design import WHOLE, Population, Sample, cell_text, sums_by
from priorscope.stats.randomness import Assumption, Basis, choose_basis
from priorscope.stats.shares import FEWEST_ROWS, TINY, GroupShares, shares_from_sample
from priorscope.stats.shift import shares_under_shift
from priorscope.stats.significance import UPPER, holm

SHARE_COLUMNS = ["label", "share", "low", "high", "counted"]
ALONE_COLUMNS = ["alone", "alone_low", "alone_high", "worth"]
BY_COLUMNS = ["by", "group", *SHARE_COLUMNS, "labelled_rows"]
DIFFERENCE_COLUMNS = ["by", "group", "reference", "label", "difference", "low", "high", "p", "p_holm"]
FEW_CLUSTERS = 10
BY_UNDER_SHIFT = (
    "--by cannot be used with --assume shift. That estimate takes a class's texts to look alike in every group, and "
    "where they do not, the differences between groups come out too small. Label a random sample of this file: "
    "`priorscope sample` draws one."
)


@dataclass(frozen=True)
class Findings:
    """Shares, shares by group, and differences. A figure is NaN where there is no estimate, and a note says why.

    The full tables have more columns than the files: `counted` is what counting the labels gives, `alone`, `alone_low`
    and `alone_high` what the labelled rows give without predictions, and `worth` how many more labelled rows they would
    need to be as precise. `mirrored` marks the differences in the second of two classes, which are those in the first
    with the other sign, and so no further tests.
    """

    full_shares: pd.DataFrame
    full_by: pd.DataFrame
    full_differences: pd.DataFrame
    basis: Basis
    notes: list[str]

    @property
    def shares(self) -> pd.DataFrame:
        return self.full_shares[SHARE_COLUMNS]

    @property
    def by(self) -> pd.DataFrame:
        return self.full_by[BY_COLUMNS]

    @property
    def differences(self) -> pd.DataFrame:
        return self.full_differences[DIFFERENCE_COLUMNS]

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """By the name of the file that each is written to."""
        return {"shares": self.shares, "by": self.by, "differences": self.differences}

    @property
    def tests(self) -> pd.DataFrame:
        """The differences that were tested, each once."""
        return self.full_differences[~self.full_differences["mirrored"]].dropna(subset="p")


def find(
    labels: Sequence[str],
    sample: Sample,
    population: Population,
    *,
    exclusive: bool = True,
    assume: Assumption | None = None,
    reference: Sequence[str] = (),
    of_source: bool = False,
) -> Findings:
    """Shares for the whole file and for each of the population's `by` columns. `exclusive` is false for label sets.

    Unless `assume` is stated, tests of the labelled rows choose the estimator. A group is compared with the one of its
    column that `reference` names, or else with the largest. A difference is that of the source that the rows came
    from, and a share that of the file, unless `of_source`.
    """
    columns = [column for column in population.groupings if column != WHOLE]
    if not len(sample):
        raise PriorscopeError(
            "No row is labelled, so nothing can be corrected. `priorscope sample` draws rows to label."
        )
    if assume not in (None, *get_args(Assumption)):
        raise PriorscopeError(f"`assume` must be 'sample' or 'shift', not {quoted(assume)}.")
    if columns and assume == "shift":
        raise PriorscopeError(BY_UNDER_SHIFT)
    references, basis = reference_groups(population, reference), choose_basis(sample, population, assume, exclusive)
    sample = basis.sample
    notes = [*basis.notes(by_group=bool(columns)), *_notes_on_classes(labels, sample, exclusive)]
    by, differences = pd.DataFrame(columns=BY_COLUMNS), pd.DataFrame(columns=DIFFERENCE_COLUMNS)
    if basis.assume != "sample":
        shares = pd.DataFrame({"label": labels, "counted": population.counts[WHOLE][0] / population.rows})
        if basis.assume:
            shares = shares.assign(**shares_under_shift(sample, population, exclusive)._asdict())
        return Findings(shares.reindex(columns=[*SHARE_COLUMNS, *ALONE_COLUMNS]), by, differences, basis, notes)

    def estimates(column: str) -> _Groups:
        both = sample, replace(sample, predictions=np.zeros(sample.truth.shape))
        corrected, alone = (shares_from_sample(each, population, column, exclusive, of_source) for each in both)
        return _Groups(labels, sample, population, column, corrected, alone)

    whole, *groups = map(estimates, [WHOLE, *columns])
    notes += [note for each in (whole, *groups) for note in each.notes()]
    if groups:
        by = pd.concat([each.shares() for each in groups], ignore_index=True)
        differences = pd.concat([each.differences(references.get(each.column)) for each in groups], ignore_index=True)
        mirrored = exclusive and len(labels) == 2
        differences["mirrored"] = mirrored & (differences["label"] == labels[-1])
        differences["p_holm"] = differences["p"].groupby(differences["mirrored"]).transform(holm)
    return Findings(whole.shares().drop(columns=["by", "group"]), by, differences, basis, notes)


def reference_groups(population: Population, reference: Sequence[str]) -> dict[str, int]:
    """The group that `reference` names, for each column that has one. It needs no predictions, so it can fail early."""
    names = {column: grouping.names for column, grouping in population.groupings.items() if column != WHOLE}
    if reference and not names:
        raise PriorscopeError("--reference names a group, so it needs --by.")
    chosen: dict[str, int] = {}
    for name in map(cell_text, reference):
        found = {column: groups.index(name) for column, groups in names.items() if name in groups}
        if not found:
            known = [group for groups in names.values() for group in groups]
            raise PriorscopeError(f"--reference {quoted(name)} is no group of {listing(names)}. {suggest(name, known)}")
        if found.keys() <= chosen.keys():
            raise PriorscopeError(f"--reference names two groups of {listing(found)}. A column has one reference.")
        chosen = found | chosen
    return chosen


@dataclass(frozen=True)
class _Groups:
    """The estimates for one column."""

    labels: Sequence[str]
    sample: Sample
    population: Population
    column: str
    corrected: GroupShares
    alone: GroupShares

    @property
    def names(self) -> list[str]:
        return self.population.groupings[self.column].names

    @property
    def sizes(self) -> Values:
        return self.population.groupings[self.column].sizes()[:, None].astype(float)

    @property
    def counted(self) -> Values:
        return self.population.counts[self.column] / self.sizes

    def shares(self) -> pd.DataFrame:
        corrected, alone = self.corrected, self.alone
        return self._table(
            share=corrected.share,
            low=corrected.low,
            high=corrected.high,
            counted=self.counted,
            labelled_rows=corrected.labelled[:, None],
            rows=self.sizes.astype(int),
            alone=alone.share,
            alone_low=alone.low,
            alone_high=alone.high,
            worth=self._worth(),
        )

    def differences(self, reference: int | None) -> pd.DataFrame:
        if reference is None:
            reference = int(np.lexsort((-self.sizes[:, 0], np.isnan(self.corrected.share).all(axis=1)))[0])
        difference, low, high, p = _welch(self.corrected, reference)
        alone, alone_low, alone_high, _ = _welch(self.alone, reference)
        table = self._table(
            difference=difference,
            low=low,
            high=high,
            p=p,
            counted=self.counted - self.counted[reference],
            alone=alone,
            alone_low=alone_low,
            alone_high=alone_high,
            worth=self._worth() + self._worth()[reference],
        )
        table.insert(2, "reference", self.names[reference])
        return table[table["group"] != table["reference"]]

    def notes(self) -> Iterator[str]:
        names, labelled, clusters = np.array(self.names), self.corrected.labelled, self.corrected.clusters
        few, clustered = labelled < FEWEST_ROWS, (labelled >= FEWEST_ROWS) & (clusters < labelled)

        def where(chosen: np.ndarray) -> str:
            return "the file" if self.column == WHOLE else f"{self.column} {listing(names[chosen])}"

        if few.any():
            missing = (np.minimum(FEWEST_ROWS, self.sizes[:, 0]) - labelled).clip(min=0)[few].astype(int)
            remedy = f"Label {listing(missing)} more" + (", in that order." if few.sum() > 1 else ".")
            if (self.sizes[few] < FEWEST_ROWS).any():
                remedy = "Label more, or join small groups." if self.column != WHOLE else "Label more."
            yield f"No estimate for {where(few)}: it takes {FEWEST_ROWS} labelled rows. {remedy}"
        if (single := clustered & (clusters == 1)).any():
            yield f"No estimate for {where(single)}: its labelled rows are all in one cluster. Label others."
        if (some := clustered & (clusters > 1) & (clusters < FEW_CLUSTERS)).any():
            yield (
                f"The intervals for {where(some)} rest on fewer than {FEW_CLUSTERS} labelled clusters, and are wide. "
                "Rows of further clusters would narrow them most."
            )
        if self.column == WHOLE:
            return
        if len(names) == 1:
            yield f"{self.column} has only one group, so there is no difference to test."
        if blank := self.population.rows - int(self.sizes.sum()):
            yield (
                f"{self.column} is blank in {blank:,} of {self.population.rows:,} rows. They count in the shares of "
                "the whole file, and in no group."
            )
        if lost := int(np.sum((self.sample.groups_in(self.population, self.column) < 0) & (self.sample.places < 0))):
            yield (
                f"For {lost:,} of {len(self.sample):,} labelled rows, {self.column} is blank or has a value that the "
                "file lacks. They correct the shares of the whole file, and no group's."
            )

    def _worth(self) -> Values:
        """Return how many more labelled rows would give the same precision without the predictions.

        The variance of n labelled rows alone goes with 1/n - 1/N in the file, and with 1/n + 1/N outside.
        """
        rows, groups = self.corrected.labelled[:, None].clip(min=1), self.sample.groups_in(self.population, self.column)
        inside = sums_by(groups, self.sample.places[:, None] >= 0, len(self.names))
        offset = (1 - 2 * inside / rows) / self.sizes
        ratio = self.corrected.variance.clip(min=TINY) / self.alone.variance.clip(min=TINY)
        needed = 1 / ((1 / rows + offset) * ratio - offset).clip(min=1 / (self.sizes + rows - inside))
        worth: Values = np.round(needed - rows) + 0.0
        return worth

    def _table(self, **figures: np.ndarray) -> pd.DataFrame:
        shape = len(self.names), len(self.labels)
        keys = {"by": self.column, "group": np.repeat(self.names, shape[1]), "label": list(self.labels) * shape[0]}
        return pd.DataFrame(keys | {name: np.broadcast_to(values, shape).ravel() for name, values in figures.items()})


def _welch(groups: GroupShares, reference: int) -> tuple[Values, Values, Values, Values]:
    """Each group's difference from the reference, with its interval and two-sided p. Without clusters t is normal.

    Both are for the source of the rows. Within a file, even groups drawn by a coin differ.
    """
    from scipy.special import stdtr, stdtrit

    difference = groups.share - groups.share[reference]
    variance = groups.source_variance.clip(min=TINY**2)
    total, parts = variance + variance[reference], variance**2 / groups.degrees
    with np.errstate(divide="ignore"):
        degrees = total**2 / (parts + parts[reference])
    half = stdtrit(degrees, UPPER) * np.sqrt(total)
    p = 2 * stdtr(degrees, -np.abs(difference) / np.sqrt(total))
    return difference, (difference - half).clip(-1, 1), (difference + half).clip(-1, 1), p


def _notes_on_classes(labels: Sequence[str], sample: Sample, exclusive: bool) -> list[str]:
    unseen = [label for label, rows in zip(labels, sample.truth.T, strict=True) if not rows.any()]
    if not unseen:
        return []
    consequence = " The other classes' shares may hold such rows, and so be too high." if exclusive else ""
    return [f"No estimate for {listing(map(quoted, unseen))}, which no labelled row has.{consequence}"]
