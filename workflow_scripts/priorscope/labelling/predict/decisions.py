"""From a file's predictions to its labels and our columns, a chunk at a time."""

import pickle
from collections.abc import Iterable, Iterator
from copy import deepcopy
from dataclasses import replace
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

from priorscope.common.spreadsheets import with_formats
from priorscope.data.names import name_key
from priorscope.data.reviewed import REVIEWED
from priorscope.data.sample_design import CLUSTER, PROBABILITY, SAMPLE_CLUSTER
from priorscope.fewshot.evidence import Scores
from priorscope.labelling.output import MODEL, YOU
from priorscope.labelling.predict.held_out import HeldOut
from priorscope.labelling.predict.labeller import Labeller, Predicted, chosen_labels
from priorscope.labelling.predict.new_texts import UNMATCHED, NewTexts, Places
from priorscope.labelling.predict.page import ROWS_TO_CHECK
from priorscope.labelling.predict.record import PredictOptions
from priorscope.stats.agreement import Bits
from priorscope.stats.conformal import review_ranks
from priorscope.stats.findings import Findings, find
from priorscope.stats.randomness import Assumption


class Decisions:
    """The labels of the rows that have a text. Their columns wait on disk, since a row's rank depends on all rows."""

    def __init__(
        self, labeller: Labeller, new: NewTexts, places: Places, held_out: HeldOut | None, options: PredictOptions
    ) -> None:
        self.labeller, self.new, self.places, self.held_out, self.options = labeller, new, places, held_out, options
        self.annotators, self.population = labeller.annotators(options.annotators), deepcopy(new.population)
        is_review = (labeller.labelled["split"] == REVIEWED).to_numpy()
        self.labelled_by = np.where(places == UNMATCHED, MODEL, np.where(is_review[places], REVIEWED, YOU))
        self.confidence = np.empty(len(places))
        self.to_check = pd.DataFrame()
        self.without_label = self.with_one_plausible_label = 0
        if held_out:
            self._thresholds = held_out.thresholds(options.coverage, labeller.dataset.multilabel)
            self._sample = held_out.sample(options.by)
        self._path = new.rows.snapshot.with_name(f"labels-{id(self)}")
        self._path.write_bytes(b"")

    def add_all(self, predictions: Iterable[Predicted]) -> Self:
        for predicted, chunk in zip(predictions, self.new.chunks(), strict=True):
            self._add(predicted, chunk)
        return self

    def again(self, held_out: HeldOut) -> "Decisions":
        """Decide once more from the stored predictions of single labels, by other weights and factors."""
        decisions = Decisions(self.labeller, self.new, self.places, held_out, self.options)
        return decisions.add_all(predicted for _, _, predicted in self._stored())

    def findings(self, usual_assumption: Assumption | None) -> Findings:
        reviewed, dataset = np.flatnonzero(self.labelled_by == REVIEWED), self.labeller.dataset
        sample = replace(self._sample, reviewed=(reviewed, self.labeller.truth[self.places[reviewed]]))
        # `estimate` cannot tell from the file whether the method learnt, and both must give the same figures.
        sample = replace(sample, cross_fitted=self.labeller.learns or bool((sample.places >= 0).all()))
        assume, reference = self.options.assume or usual_assumption, self.options.reference
        return find(
            dataset.label_names,
            sample,
            self.population,
            exclusive=not dataset.multilabel,
            assume=assume,
            reference=reference,
        )

    def _add(self, predicted: Predicted, chunk: pd.DataFrame) -> None:
        """Label the next rows. `chunk` has their `text` and `row` number, and is indexed by their place among all."""
        labeller, places, multilabel = self.labeller, self.places[chunk.index], self.labeller.dataset.multilabel
        labels, given, held_out = labeller.decide(predicted.prediction), places != UNMATCHED, self.held_out
        known = np.where(self.labelled_by[chunk.index] == YOU, places, UNMATCHED)
        kept = predicted._replace(scores=predicted.scores[:0])  # what `again` needs
        if held_out:  # a labelled text shows its held-out probabilities, wherever it stands
            found = held_out.find(places, self.new.index["key"].to_numpy()[chunk.index])
            known = np.where(found >= 0, held_out.rows.index[found], UNMATCHED)
            comparable = np.where(found[:, None] >= 0, held_out.probabilities[found], predicted.comparable)
            predicted = predicted._replace(comparable=comparable)
            if held_out.factors is not None:
                shifted = chosen_labels(predicted.prediction.probabilities * held_out.factors, multilabel)
                is_decided = shifted.any(axis=1) & labels.any(axis=1)  # a tie or a non-answer stays as it was
                labels[is_decided] = shifted[is_decided]
            is_copy = (found >= 0) & held_out.is_undisputed[found]
            labels[is_copy] = held_out.truth[found[is_copy]]
        labels[given] = labeller.truth[places[given]]
        columns = labeller.columns(predicted, labels, known, self.annotators)
        self.without_label += columns["label"].to_pylist().count("")
        plausible = pa.array([], pa.string())
        if held_out:
            self._count(predicted.comparable, self._probabilities(columns), labels, chunk.index)
            sets = labels | ((predicted.comparable >= self._thresholds) & ~given[:, None])
            self.with_one_plausible_label += int((sets.sum(axis=1) == 1).sum())
            believed = predicted.prediction.probabilities if labeller.taught else predicted.comparable
            of_label = np.where(labels, believed, 1 - believed if multilabel else 0)
            confidence = of_label.prod(axis=1) if multilabel else of_label.sum(axis=1)
            self.confidence[chunk.index] = np.where(known != UNMATCHED, np.inf, confidence)
            plausible = labeller.written(sets)
            rows = chunk.assign(label=columns["label"].to_pylist(), probability=confidence, plausible=plausible)
            self.to_check = pd.concat([self.to_check, rows[known == UNMATCHED]]).nsmallest(ROWS_TO_CHECK, "probability")
        with self._path.open("ab") as file:
            pickle.dump((columns, plausible, kept), file)

    def _count(self, comparable: Scores, written: Scores, labels: Bits, rows: pd.Index) -> None:
        """Add rows to the shares. A file that holds its sample counts as it is written, as it does in `estimate`."""
        if (self._sample.places < 0).any():
            self.population.add(comparable, labels)
            return
        found = rows.get_indexer(self._sample.places)
        self._sample.predictions[found >= 0] = written[found[found >= 0]]
        self.population.add(written, labels)

    def _probabilities(self, columns: pa.Table) -> Scores:
        return np.column_stack(columns.columns[1 : 1 + len(self.labeller.dataset.labels)])

    def _stored(self) -> Iterator[tuple[pa.Table, pa.Array, Predicted]]:
        with self._path.open("rb") as file:
            while file.peek(1):
                yield pickle.load(file)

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
        """Yield each chunk of the file with our columns after its own."""
        ranks, start, stored = review_ranks(self.confidence), 0, self._stored()
        nothing = [part[:0] for part in next(self._stored())[:2]]
        for chunk in self.new.rows.chunks():
            has_text = np.array([text != "" for text in chunk.texts])
            columns, plausible = next(stored)[:2] if has_text.any() else nothing
            part, start = slice(start, start + len(columns)), start + len(columns)
            review = [pa.table({"plausible": plausible, "review_rank": ranks[part]})] if self.held_out else []
            groups = [columns, *review, self._origins(part)]
            places = pa.array(has_text.cumsum() - 1, mask=~has_text)
            table = with_columns(chunk.columns, (group.take(places) for group in groups))
            yield with_formats(table, chunk.formatted)

    def _origins(self, part: slice) -> pa.Table:
        """Return `labelled_by`, and how your rows were sampled, so that `estimate` can treat them as `predict` does."""
        columns = {"labelled_by": pa.array(self.labelled_by[part], pa.string())}
        labelled = self.held_out.rows if self.held_out else self.labeller.labelled
        places, others = labelled.index.get_indexer(self.places[part]), self.labelled_by[part] != YOU
        if PROBABILITY in labelled and PROBABILITY not in self.new.rows.schema.names:
            columns[PROBABILITY] = pa.array(labelled[PROBABILITY].to_numpy()[places], mask=others)
        if self.population.clusters is not None:
            columns[SAMPLE_CLUSTER] = pa.array(self.population.clusters[part] + 1)
        elif CLUSTER in labelled:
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
