"""A file's way through a labeller: score, decide, keep the given labels, and assess. Memory follows the chunk."""

import pickle
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from priorscope.backends.progress import progress_bar
from priorscope.common.errors import PriorscopeError, quoted
from priorscope.common.spreadsheets import with_formats
from priorscope.config.experiments import EMBEDDING
from priorscope.data.names import name_key
from priorscope.data.reviewed import REVIEWED
from priorscope.data.sample_design import BY_PREFIX, CLUSTER, PROBABILITY, SAMPLE_CLUSTER
from priorscope.fewshot.crossfit import NO_FOLD
from priorscope.labelling.output import MODEL, YOU
from priorscope.labelling.predict.assessment import Choice, HeldOut, assess
from priorscope.labelling.predict.labellers import Labeller, Predicted
from priorscope.labelling.predict.new_texts import UNMATCHED, NewTexts, find_labelled
from priorscope.labelling.predict.page import ROWS_TO_CHECK
from priorscope.labelling.predict.record import PredictOptions
from priorscope.labelling.predict.result import Labelled
from priorscope.stats.conformal import review_ranks
from priorscope.stats.findings import BY_UNDER_SHIFT, reference_groups
from priorscope.stats.shares import Assumption

FEWEST_FOR_TIMING, MOST_TIMED = 1000, 64  # rows
LONG_MINUTES = 2
NOT_ASSESSED = (
    "For class shares, expected quality and rows to check, the labelled rows need scores with this model and prompt. "
    "`priorscope run` gives them if the experiment has this setting. Or leave out --method, so that a learner labels."
)


def check_request(labeller: Labeller, new: NewTexts, options: PredictOptions, usual_assumption: Assumption) -> None:
    """Refuse what cannot be done, before the model is asked anything."""
    labeller.annotators(options.annotators)
    reference_groups(new.population, options.reference)
    if options.by and (options.assume or usual_assumption) == "shift":
        raise PriorscopeError(BY_UNDER_SHIFT)
    if missing := [column for column in options.by if BY_PREFIX + column not in labeller.labelled]:
        in_file = labeller.labelled["key"].isin(new.index["key"])[labeller.labelled["evaluated"]]
        if in_file.mean() < 0.5:
            raise PriorscopeError(
                f"--by {missing[0]} needs that column in the labelled file too, since a group's share is corrected by "
                "the group's own labelled rows."
            )
    for chunk in new.chunks() if labeller.service else []:
        if too_long := labeller.too_long(chunk["text"].tolist()):
            raise new.rows.error(chunk["row"].iloc[too_long[0]], too_long[1])
    rows = labeller.labelled
    learnt = rows.loc[(rows["evaluated"] | (rows["fold"] != NO_FOLD)) & ~labeller.is_in_prompt(rows), "text"]
    if labeller.learns and (too_long := labeller.too_long(learnt.tolist())):
        raise PriorscopeError(f"The labelled text {quoted(learnt.iloc[too_long[0]])}: {too_long[1]}")


def time_advice(choice: Choice, new: NewTexts) -> str | None:
    """Before long work: how long it will take, by the pace of a few rows, and what a quicker method would lose."""
    labeller, count = choice.labeller, int((~new.index["key"].isin(choice.labeller.labelled["key"])).sum())
    if count < FEWEST_FOR_TIMING or not labeller.services or not labeller.learns:
        return None
    known = set(labeller.labelled["text"])
    texts = [text for text in new.some_texts if text not in known]
    texts = texts[:: max(1, len(texts) // MOST_TIMED)]
    before = [(each.computed, each.computing_seconds) for each in labeller.services]
    labeller.predictor.score(texts or new.some_texts[:1])  # the replies are stored, so nothing is lost
    pairs = zip(labeller.services, before, strict=True)
    minutes = [
        (each.computing_seconds - seconds) / max(1, each.computed - done) * count / 60
        for each, (done, seconds) in pairs
    ]
    if sum(minutes) < LONG_MINUTES:
        return None
    advice = f"Labelling {count:,} rows will take about {sum(minutes):,.0f} minutes. A stopped command resumes."
    if len(minutes) < 2 or EMBEDDING not in choice.scores:
        return advice
    own, quicker = choice.scores[str(choice.provenance.setting["method"])], choice.scores[EMBEDDING]
    return (
        f"{advice} `--method embedding` would take about {max(1, minutes[1]):,.0f}. On the labelled rows it scored "
        f"{quicker:.3f}, and this method {own:.3f}."
    )


def label_file(choice: Choice, new: NewTexts, options: PredictOptions) -> Labelled:
    """The result's rows can be read for as long as the file is open."""
    labeller = choice.labeller
    annotators = labeller.annotators(options.annotators)
    labeller.predictor.warn_of_few_rows(len(new.index))
    places = find_labelled(labeller.labelled, new.index)
    known = HeldOut.rows_needed(labeller, new, places)

    scores = labeller.score(_with_progress(new, labeller), len(new.index))
    probabilities, predictions = labeller.predict(
        scores, new.some_texts, known[~known["in_prompt"]], choice.always_assessed
    )
    held_out = None if probabilities is None else HeldOut.of(labeller, known, probabilities, options.coverage)
    decisions = Decisions(labeller, new, places, held_out, annotators)
    for predicted, chunk in zip(predictions, new.chunks(), strict=True):
        decisions.add(predicted, chunk)

    notes = [choice.work_done(), *decisions.notes()]
    if held_out is None:
        return Labelled(
            decisions.tables(), new.rows.count, [*notes, *labeller.predictor.model.take_notes(), NOT_ASSESSED]
        )
    record, findings = assess(choice, new, held_out, options, decisions.counts(), decisions.with_one_plausible_label)
    return Labelled(decisions.tables(), new.rows.count, notes, record, findings, decisions.to_check)


def _with_progress(new: NewTexts, labeller: Labeller) -> Iterator[list[str]]:
    for service in labeller.services:
        service.reused = 0  # choosing has read the labelled rows' replies several times
    with progress_bar("Labelling", len(new.index), "row") as progress:
        for chunk in new.chunks():
            yield chunk["text"].tolist()
            progress.update(len(chunk))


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
        """The next rows, with their `text` and `row` number, indexed by their place among all."""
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
        """With how your rows were sampled, so that `estimate` can treat them as `predict` does."""
        columns, labelled = {"labelled_by": pa.array(self.labelled_by[part], pa.string())}, self.labeller.labelled
        places, others = self.places[part], self.labelled_by[part] != YOU
        if PROBABILITY in labelled and PROBABILITY not in self.new.rows.schema.names:
            columns[PROBABILITY] = pa.array(labelled[PROBABILITY].to_numpy()[places], mask=others)
        if CLUSTER in labelled:
            columns[SAMPLE_CLUSTER] = pa.array(pd.factorize(labelled[CLUSTER])[0][places] + 1, mask=others)
        return pa.table(columns)


def with_columns(table: pa.Table, groups: Iterable[pa.Table]) -> pa.Table:
    """A group of our columns gets a prefix if one of its names is taken. The other groups keep their names."""
    for group in groups:
        names, taken = group.column_names, set(map(name_key, table.column_names))
        while taken & set(map(name_key, names)):
            names = [f"predicted_{name}" for name in names]
        table = pa.Table.from_arrays([*table.columns, *group.columns], [*table.column_names, *names])
    return table
