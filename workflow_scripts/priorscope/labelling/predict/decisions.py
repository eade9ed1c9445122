"""From a file's predictions to its labels and our columns, a chunk at a time."""

import pickle
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from priorscope.common.spreadsheets import with_formats
from priorscope.data.names import name_key
from priorscope.data.reviewed import REVIEWED
from priorscope.data.sample_design import CLUSTER, PROBABILITY, SAMPLE_CLUSTER
from priorscope.labelling.output import MODEL, YOU
from priorscope.labelling.predict.assessment import HeldOut
from priorscope.labelling.predict.labeller import Labeller, Predicted
from priorscope.labelling.predict.new_texts import UNMATCHED, NewTexts
from priorscope.labelling.predict.page import ROWS_TO_CHECK
from priorscope.stats.conformal import review_ranks


class Decisions:
    """The labels of the rows that have a text. Their columns wait on disk, since a row's rank depends on all rows."""

    def __init__(
        self,
        labeller: Labeller,
        new: NewTexts,
        places: NDArray[np.int64],
        held_out: HeldOut | None,
        annotators: list[str],
    ) -> None:
        self.labeller, self.new, self.places = labeller, new, places
        self.held_out, self.annotators = held_out, annotators
        is_review = (labeller.labelled["split"] == REVIEWED).to_numpy()
        self.labelled_by = np.where(places == UNMATCHED, MODEL, np.where(is_review[places], REVIEWED, YOU))
        self.confidence = np.empty(len(places))
        self.to_check = pd.DataFrame()
        self.without_label = self.with_one_plausible_label = 0
        self._path = new.rows.snapshot.with_name("labels")
        self._path.write_bytes(b"")

    def add(self, predicted: Predicted, chunk: pd.DataFrame) -> None:
        """Label the next rows. `chunk` has their `text` and `row` number, and is indexed by their place among all."""
        labeller, places, multilabel = self.labeller, self.places[chunk.index], self.labeller.dataset.multilabel
        labels, given = labeller.decide(predicted.prediction), places != UNMATCHED
        labels[given] = labeller.truth[places[given]]
        if self.held_out:
            keys = self.new.index["key"].to_numpy()[chunk.index]
            predicted = predicted._replace(comparable=self.held_out.in_place_of(predicted.comparable, places, keys))
        yours = np.where(self.labelled_by[chunk.index] == YOU, places, UNMATCHED)
        columns = labeller.columns(predicted, labels, yours, self.annotators)
        self.without_label += columns["label"].to_pylist().count("")
        plausible = pa.array([], pa.string())
        if self.held_out:
            self.new.population.add(predicted.comparable, labels)
            sets = labels | ((predicted.comparable >= self.held_out.thresholds) & ~given[:, None])
            self.with_one_plausible_label += int((sets.sum(axis=1) == 1).sum())
            of_label = np.where(labels, predicted.comparable, 1 - predicted.comparable if multilabel else 0)
            confidence = of_label.prod(axis=1) if multilabel else of_label.sum(axis=1)
            self.confidence[chunk.index] = np.where(given, np.inf, confidence)
            plausible = labeller.written(sets)
            rows = chunk.assign(label=columns["label"].to_pylist(), probability=confidence, plausible=plausible)
            self.to_check = pd.concat([self.to_check, rows[~given]]).nsmallest(ROWS_TO_CHECK, "probability")
        with self._path.open("ab") as file:
            pickle.dump((columns, plausible), file)

    def counts(self) -> dict[str, int]:
        return {name: int((self.labelled_by == name).sum()) for name in (YOU, REVIEWED, MODEL)}

    def notes(self) -> Iterator[str]:
        counts, total = self.counts(), self.new.rows.count
        kinds = {
            "were labelled already, and keep their label": counts[YOU],
            "have the label that you gave them under `reviewed`": counts[REVIEWED],
            "have no text, so they have no label and enter no share": total - len(self.places),
            "have no label, because classes tied exactly or the model gave no usable answer": self.without_label,
        }
        return (f"{count:,} of the {total:,} rows {kind}." for kind, count in kinds.items() if count)

    def tables(self) -> Iterator[pa.Table]:
        """Each chunk of the file with our columns after its own."""
        ranks, start = review_ranks(self.confidence), 0
        with self._path.open("rb") as file:
            nothing = [part[:0] for part in pickle.load(file)]
            file.seek(0)
            for chunk in self.new.rows.chunks():
                has_text = np.array([text != "" for text in chunk.texts])
                columns, plausible = pickle.load(file) if has_text.any() else nothing
                part, start = slice(start, start + len(columns)), start + len(columns)
                review = [pa.table({"plausible": plausible, "review_rank": ranks[part]})] if self.held_out else []
                groups = [columns, *review, self._origins(part)]
                places = pa.array(has_text.cumsum() - 1, mask=~has_text)
                table = with_columns(chunk.columns, (group.take(places) for group in groups))
                yield with_formats(table, chunk.formatted)

    def _origins(self, part: slice) -> pa.Table:
        """Return `labelled_by`, and how your rows were sampled, so that `estimate` can treat them as `predict` does."""
        columns, labelled = {"labelled_by": pa.array(self.labelled_by[part], pa.string())}, self.labeller.labelled
        places, others = self.places[part], self.labelled_by[part] != YOU
        if PROBABILITY in labelled and PROBABILITY not in self.new.rows.schema.names:
            columns[PROBABILITY] = pa.array(labelled[PROBABILITY].to_numpy()[places], mask=others)
        if CLUSTER in labelled:
            columns[SAMPLE_CLUSTER] = pa.array(pd.factorize(labelled[CLUSTER])[0][places] + 1, mask=others)
        return pa.table(columns)


def with_columns(table: pa.Table, groups: Iterable[pa.Table]) -> pa.Table:
    """Append groups of our columns. A group gets a prefix if one of its names is taken."""
    for group in groups:
        names, taken = group.column_names, set(map(name_key, table.column_names))
        while taken & set(map(name_key, names)):
            names = [f"predicted_{name}" for name in names]
        table = pa.Table.from_arrays([*table.columns, *group.columns], [*table.column_names, *names])
    return table
