"""Groups of annotators who labelled the same texts, and their labels side by side."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import combinations
from operator import and_, or_

import numpy as np
import pandas as pd

from priorscope.common.errors import PriorscopeError, counted, listing, suggest
from priorscope.data.annotations import AGGREGATE
from priorscope.data.names import natural_order
from priorscope.data.record import DatasetRecord
from priorscope.stats.agreement import krippendorff_alpha, to_bits
from priorscope.studies.records import GroupRecord

FEWEST_EVALUATED = 5
LARGEST_PANEL = 12  # so many annotators or fewer are one group, if they all labelled `NEARLY_ALL` of the texts
NEARLY_ALL = 0.9
BUSIEST = 300  # a search considers only so many annotators, those with the most texts
BEAM = 4000  # groups that a search keeps at each size; enough for every pair of 90 annotators

NO_GROUPS = "The methods that see training labels need no group: name one in `methods`, and set `prompting: []`."

Group = tuple[str, ...]


@dataclass
class Overlap:
    """Each annotator's items as the bits of one integer, so that an overlap is one `&`."""

    dataset: str
    items: dict[str, int]
    train: int
    evaluated: int
    shots: int
    eval_size: int

    @classmethod
    def of(
        cls, name: str, frame: pd.DataFrame, train: pd.Index, evaluated: pd.Index, shots: int, eval_size: int
    ) -> "Overlap":
        items = {str(annotator): _bitset(rows) for annotator, rows in frame.groupby("annotator")["item"]}
        items.pop(AGGREGATE, None)
        return cls(name, items, _bitset(train), _bitset(evaluated), shots, eval_size)

    def sizes(self, group: Group) -> tuple[int, int]:
        shared = reduce(and_, (self.items[member] for member in group))
        return (shared & self.train).bit_count(), (shared & self.evaluated).bit_count()

    def score(self, group: Group) -> tuple[float, int, int]:
        """What groups are ranked by: how near it is to having enough texts (1 if it has), then the two counts."""
        train, evaluated = self.sizes(group)
        return min(1, train / self.shots, evaluated / min(FEWEST_EVALUATED, self.eval_size)), evaluated, train

    def ranked(self, size: int) -> list[Group]:
        """Groups of this size, best first, by a beam search that adds one annotator at a time."""
        busiest = sorted(self.items, key=lambda name: -self.items[name].bit_count())[:BUSIEST]
        order = {name: place for place, name in enumerate(sorted(busiest, key=natural_order))}
        groups: list[Group] = [(name,) for name in order]
        for _ in range(min(size, len(order)) - 1):
            larger = [(*group, name) for group in groups for name in order if order[name] > order[group[-1]]]
            groups = sorted(larger, key=self.score, reverse=True)[:BEAM]
        return groups

    def checked(self, given: Sequence[Sequence[str]]) -> list[Group]:
        for group in map(tuple, given):
            if unknown := [member for member in group if member not in self.items]:
                raise PriorscopeError(
                    f"Dataset {self.dataset!r} has no annotator {unknown[0]!r}. {suggest(unknown[0], self.items)}"
                )
            if self.score(group)[0] < 1:
                raise self._too_little(f"The group {self._describe(group)} shares", max(2, len(group)))
        return [tuple(group) for group in given]

    def search(self, size: int, count: int) -> list[Group]:
        """Up to `count` of the best groups that have no annotator in common."""
        if len(self.items) < 2:
            raise PriorscopeError(
                f"Dataset {self.dataset!r} has a single annotator, and a group needs two. {NO_GROUPS}"
            )
        everyone = tuple(sorted(self.items, key=natural_order))
        by_all, by_any = (reduce(join, self.items.values()).bit_count() for join in (and_, or_))
        if len(everyone) <= LARGEST_PANEL and by_all >= NEARLY_ALL * by_any and self.score(everyone)[0] == 1:
            return [everyone]
        chosen: list[Group] = []
        for group in self.ranked(size):
            if (
                len(chosen) < count
                and self.score(group)[0] == 1
                and not any(set(group) & set(other) for other in chosen)
            ):
                chosen.append(group)
        if not chosen:
            raise self._too_little(f"All groups of {size} share", size)
        return chosen

    def left_out(self, groups: Sequence[Group]) -> list[str]:
        """A note on the annotators whom a search put in no group, if there are any."""
        others = sorted(self.items.keys() - {member for group in groups for member in group}, key=natural_order)
        if not others:
            return []
        advice = "Raise `group_size` or `group_count`, or name the `groups`."
        return [f"The search for groups left out {counted(len(others), 'annotator')}: {listing(others)}. {advice}"]

    def _too_little(self, subject: str, size: int) -> PriorscopeError:
        return PriorscopeError(
            f"Dataset {self.dataset!r}: {subject} too few texts: {self.shots} for training and "
            f"{min(FEWEST_EVALUATED, self.eval_size)} for evaluation are needed. The best groups are "
            f"{'; '.join(self._best(size))}. Lower `shots` or `group_size`, "
            f"name other `groups`, or check that `id` names texts, not rows. {NO_GROUPS}"
        )

    def _best(self, size: int) -> Iterator[str]:
        return (self._describe(group) for each in dict.fromkeys([size, 2]) for group in self.ranked(each)[:3])

    def _describe(self, group: Group) -> str:
        return "{} ({} training, {} evaluation)".format("-".join(group), *self.sizes(group))


def _bitset(items: pd.Series | pd.Index) -> int:
    present = np.bincount(np.asarray(items, dtype=np.int64)) > 0
    return int.from_bytes(np.packbits(present, bitorder="little").tobytes(), "little")


@dataclass(frozen=True)
class Panel:
    """A row for each text that all members labelled, and a column for each perspective."""

    dataset: str
    members: Group
    labels: pd.DataFrame  # bit masks, indexed by item
    chains: pd.DataFrame  # only the items for which every member and the aggregate have a chain of reasoning

    @classmethod
    def of(cls, dataset: str, members: Group, annotations: pd.DataFrame, aggregates: pd.DataFrame) -> "Panel":
        rows = {name: annotations[annotations["annotator"] == name].set_index("item") for name in (*members, AGGREGATE)}
        labels = pd.concat({name: rows[name]["labels"] for name in members}, axis=1, join="inner")
        labels = labels.join(aggregates, how="inner")
        chains = pd.concat({name: rows[name]["chain"] for name in rows}, axis=1).reindex(labels.index).fillna("")
        # Where the aggregate has no chain, it borrows that of a member who gave the same labels.
        for name in members:
            borrows = (chains[AGGREGATE] == "") & (labels[name] == labels[AGGREGATE])
            chains[AGGREGATE] = chains[AGGREGATE].mask(borrows, chains[name])
        return cls(dataset, members, labels, chains[(chains != "").all(axis=1)])

    @property
    def name(self) -> str:
        return "-".join(self.members)

    def among(self, items: pd.DataFrame) -> pd.DataFrame:
        """Those of the items that all members labelled."""
        return items[items.index.isin(self.labels.index)]

    def describe(self, train: pd.Index, evaluated: pd.Index, record: DatasetRecord, max_candidates: int) -> GroupRecord:
        labels = self.labels.loc[train.union(evaluated)]

        def alpha(*perspectives: str) -> float:
            bits = to_bits(labels[list(perspectives)].to_numpy(), len(record.labels))
            return krippendorff_alpha(bits, record.scale) if len(perspectives) > 1 else float("nan")

        return GroupRecord(
            members=list(self.members),
            candidates=self._candidates(train, record, max_candidates),
            alpha=alpha(*self.members),
            agreement=[(first, second, alpha(first, second)) for first, second in combinations(labels, 2)],
        )

    def _candidates(self, train: pd.Index, record: DatasetRecord, most: int) -> list[int]:
        """What scored decoding weighs: the empty set, each single label, and then the commonest larger sets."""
        basic = [1 << label for label in range(len(record.labels))]
        if record.multilabel:
            basic.insert(0, 0)
        counts = self.labels.loc[train, [*self.members, AGGREGATE]].stack().value_counts().sort_index()
        larger = [int(mask) for mask in counts.sort_values(ascending=False, kind="stable").index if mask not in basic]
        return basic + larger[: max(0, most - len(basic))]
