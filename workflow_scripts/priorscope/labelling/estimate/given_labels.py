"""A table that has a model's label in every row and a person's in some, as `estimate` reads it."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from priorscope.common.errors import PriorscopeError, counted, listing, quoted, suggest
from priorscope.config.base import validated
from priorscope.config.files import DataFile
from priorscope.data.label_sets import likely_separator, members
from priorscope.data.names import column_position, distinct_names, name_key
from priorscope.data.reading import Reader
from priorscope.data.reviewed import REVIEWED
from priorscope.data.sample_design import read_probabilities
from priorscope.labelling.output import MODEL, YOU
from priorscope.labelling.questions import Option, Question, missing_codes, missing_question
from priorscope.stats.agreement import Bits, Values
from priorscope.stats.design import Codes, Grouping

MISSING = {"na", "n/a", "#n/a", "nan", "null", "<na>", "."}  # as R, Excel, pandas, SQL and Stata write an empty cell
ORIGINS = (YOU, REVIEWED, MODEL)  # in the column `labelled_by`
DECIMAL = re.compile(r"\d*,\d{3,}|0,\d+")  # a probability, and no set
BITS = {"false": "0", "true": "1"}
MOST_CLASSES = 1000
MOST_UNUSED_LABELS = 20  # of the model's labels that no person used, only the commonest get a row
SUSPICIOUS_AGREEMENT = 30  # rows


class ColumnReader:
    """A file or a data frame, of which only the columns that are needed are read."""

    def __init__(self, source: pd.DataFrame | Path | str, reading: Mapping[str, Any], wanted: Sequence[str]) -> None:
        self._source, self._wanted, self._reader = source, wanted, Reader()
        self.added = pd.DataFrame()  # columns from elsewhere, by each row's place
        self.is_file = not isinstance(source, pd.DataFrame)
        if isinstance(source, pd.DataFrame):
            self.name, self.header = "The data frame", list(map(str, source.columns))
            return
        self._file = validated(DataFile, {"path": str(source), "unescape_formulas": True, **reading}, "")
        with self._reader.open(self._file, wanted) as table:
            self.name, self.header = str(source), table.header

    @property
    def notes(self) -> list[str]:
        return list(dict.fromkeys(self._reader.notes))

    def find(self, column: str) -> str:
        """Return a column's name as the table spells it."""
        return self.header[column_position(column, self.header, self.name)]

    def read(self, columns: Sequence[str], probabilities: Sequence[str]) -> tuple[pd.DataFrame, NDArray[np.float32]]:
        """Return `columns`, indexed by row number, and `probabilities` as a matrix in which an empty cell is 0."""
        columns, frames, matrices = [name for name in dict.fromkeys(columns) if name not in self.added], [], []
        for frame in self._frames(list(dict.fromkeys([*columns, *probabilities]))):
            frames.append(frame[columns])
            numbers = frame[list(probabilities)].apply(self._probabilities)
            matrices.append(numbers.to_numpy(np.float32, na_value=0))
        if not sum(map(len, frames)):
            raise PriorscopeError(f"{self.name} has no rows.")
        cells = pd.concat(frames)
        added = self.added.reindex(range(len(cells)))
        return cells.assign(**{name: column.array for name, column in added.items()}), np.concatenate(matrices)

    def _probabilities(self, cells: pd.Series) -> pd.Series:
        numbers = read_probabilities(cells)
        odd = cells[~numbers.between(0, 1)].dropna().astype("str").str.strip()
        if len(odd := odd[~odd.str.casefold().isin(["", *MISSING])]):
            place = f"{self.name}, row {odd.index[0]}"
            raise PriorscopeError(f"{place}: {cells.name} must be from 0 to 1, and it is {quoted(odd.iloc[0])}.")
        return numbers

    def _frames(self, columns: list[str]) -> Iterator[pd.DataFrame]:
        if isinstance(self._source, pd.DataFrame):
            yield self._source.iloc[:, list(map(self.header.index, columns))].set_axis(columns, axis=1)
            return
        with self._reader.open(self._file, self._wanted) as table:
            for frame in table.frames(columns):
                table.check_error_values(frame, expected=["#N/A"])
                yield frame


def read_origins(cells: pd.Series) -> NDArray[np.object_]:
    """Return who labelled each row of `predict`, in whatever case it is typed. Empty for a row with no text."""
    names, codes = Grouping.of(cells)
    if odd := [name for name in names if name_key(name) not in ORIGINS]:
        raise PriorscopeError(f"{cells.name} has {quoted(odd[0])}, which is none of {listing(ORIGINS)}.")
    return np.array([*map(name_key, names), ""], dtype=object)[codes]


class Spelling(NamedTuple):
    """What the flags say of the cells."""

    recode: Mapping[str, str]
    positive: object
    missing: Sequence[str] | None
    multilabel: bool | None


@dataclass
class GivenLabels:
    classes: list[str]
    rows: Codes  # the places of the rows that a person labelled
    truth: Bits  # (those rows, classes)
    predictions: NDArray[Any]  # (all rows, classes): probabilities, or the model's labels
    given: Bits  # (all rows, classes): the labels that a naive analysis would count
    exclusive: bool = True
    notes: list[str] = field(default_factory=list)
    reviewed: tuple[Codes, Bits] | None = None
    blank: int = 0  # how many rows the model gave no label

    def set_aside(self, reviewed: NDArray[np.bool_]) -> None:
        """Take reviewed rows out of the sample, since they were picked for being hard."""
        self.reviewed = self.rows[reviewed], self.truth[reviewed]
        self.rows, self.truth = self.rows[~reviewed], self.truth[~reviewed]

    def place_of(self, label: object, option: str) -> int:
        keys = list(map(name_key, self.classes))
        if name_key(str(label)) not in keys:
            raise PriorscopeError(f"{option} {quoted(label)} is no class. {suggest(str(label), self.classes)}")
        return keys.index(name_key(str(label)))

    def agreement(self, weights: Values | None = None) -> float:
        """Return the share of the labelled rows to which the model gives the person's label. A tie gives none."""
        predictions = self.predictions[self.rows]
        likeliest = predictions == predictions.max(axis=1, keepdims=True)
        said = likeliest & (predictions > 0) if self.exclusive else predictions > 0.5
        return float(np.average((said == self.truth).all(axis=1), weights=weights))


def from_two_columns(human: pd.Series, machine: pd.Series, spelling: Spelling) -> GivenLabels:
    """Read a person's and a model's column. With two classes, the model's may hold the probability of `positive`."""
    recode, positive, missing, multilabel = spelling
    people, model, notes = Grouping.of(human), Grouping.of(machine), list[str]()
    if (separator := _separator(people.names, model.names, multilabel)) is None:
        people, model = _recoded([people, model], recode)
    if missing is None:
        missing = [name for name in people.names if name.casefold() in MISSING]
        # Some rows must be unlabelled. If no cell is blank, a mark that the model never gives is what shows which.
        codes = sorted(missing_codes(people.names) - set(model.names))
        if codes or (missing and (missing[1:] or np.any(people.codes < 0) or missing[0] in model.names)):
            raise missing_question([*missing, *codes])
    people = _without(people, missing, str(human.name), notes)
    if separator is not None:
        return _from_sets(people, model, separator, recode, str(human.name), notes)
    used = {*people.names, *model.names}
    if used & {"0", "1"} and set(map(name_key, used)) <= {*BITS, "0", "1"}:
        people, model = (
            _renamed(each, [BITS.get(name_key(name), name) for name in each.names]) for each in (people, model)
        )
    classes = _classes(people, str(human.name))
    rows = np.flatnonzero(_places(people, classes) >= 0)
    numbers = read_probabilities(pd.Series(model.names, dtype=object)).to_numpy()
    if np.any(numbers % 1 > 0) and np.mean(_places(model, classes) >= 0) < 0.9 and np.nanmax(np.abs(numbers)) <= 1:
        labels = GivenLabels(
            classes, rows, _one_hot(people, classes)[rows], np.empty(0), np.empty(0, bool), notes=notes
        )
        return _with_probabilities(labels, np.append(numbers, np.nan)[model.codes], str(machine.name), positive)

    unused = _unused(model, classes)
    if len(unused) == len(set(map(name_key, model.names))):
        pairs = Counter(zip(model.codes[rows].tolist(), people.codes[rows].tolist(), strict=True))
        commonest = [f"{model.names[old]}={people.names[new]}" for (old, new), _ in pairs.most_common() if old >= 0]
        example = f" Join them with --recode. The commonest pair is {commonest[0]}." if commonest else ""
        raise PriorscopeError(
            f"{machine.name} has none of the labels of {human.name}: it has {listing(unused) or 'no label'}, and "
            f"people used {listing(classes)}.{example}"
        )
    never_given = [name for name in classes if name_key(name) not in map(name_key, model.names)]
    if recode and len(classes) == 2 and len(unused) == len(never_given) == 1:
        notes.append(f"The model's {quoted(unused[0])} is taken for {quoted(never_given[0])}, the only class left.")
        [model], unused, never_given = _recoded([model], {unused[0]: never_given[0]}), [], []
    for name in never_given[:MOST_UNUSED_LABELS]:
        near = get_close_matches(name, [other for other in classes if other not in never_given], n=1, cutoff=0.8)
        advice = f" If it is a slip for {quoted(near[0])}, correct it or use --recode." if near else ""
        count = counted(int(np.sum(_places(people, [name]) == 0)), "row")
        notes.append(f"People gave {quoted(name)} to {count}, and the model to none.{advice}")
    if unused:
        notes.append(
            f"The model gave {listing(map(quoted, unused))} to {np.sum(_places(model, unused) >= 0):,} of the rows, "
            "and no person did. If that is another name for one of your classes, say so with --recode."
        )
    if blank := int(np.sum(model.codes < 0)):
        notes.append(
            f"{machine.name} is blank in {blank:,} of the rows. They still count, with no help from the model."
        )
    classes += unused[:MOST_UNUSED_LABELS]
    given = _one_hot(model, classes)
    labels = GivenLabels(classes, rows, _one_hot(people, classes)[rows], given, given, notes=notes, blank=blank)
    if labels.agreement() == 1 and SUSPICIOUS_AGREEMENT <= len(rows) < len(given):
        notes.append(
            f"{machine.name} agrees with {human.name} in all {len(rows):,} labelled rows. If one was copied from the "
            "other, or the model learnt from these rows, its errors are hidden and no figure here is corrected."
        )
    return labels


def _separator(human: list[str], machine: list[str], multilabel: bool | None) -> str | None:
    """Return what stands between the labels of a set, "" for any usual mark, or None if each cell is one class."""
    cells = [cell for cell in {*human, *machine[:MOST_CLASSES]} if not DECIMAL.fullmatch(cell)]
    if multilabel is False or not (found := likely_separator(cells)):
        return "" if multilabel else None
    separator, is_certain = found
    # A model's chatter may have any mark, so people must have used it too.
    if multilabel or (is_certain and any(len(members(cell, separator)) > 1 for cell in human)):
        return separator
    if not (example := next((cell for cell in human if separator in cell), None)):
        return None
    options = [Option("one class", {"multilabel": False}), Option("a set of labels", {"multilabel": True})]
    raise Question(f"What is {quoted(example)}?", options)


def _from_sets(
    people: Grouping, model: Grouping, separator: str, recode: Mapping[str, str], column: str, notes: list[str]
) -> GivenLabels:
    """Read cells that hold any number of labels. `none` is the empty set, and a person's blank is no label."""
    sets = [[members(cell, separator) for cell in each.names] for each in (people, model)]
    used, said = _recoded([Grouping.of([name for names in each for name in names]) for each in sets], recode)
    classes, new = _classes(used, column), {name_key(old): name for old, name in recode.items()}
    truth, given = (
        _as_bits([[new.get(name_key(name), name) for name in names] for names in each], classes)[cells.codes]
        for each, cells in zip(sets, (people, model), strict=True)
    )
    notes.append(f"{column} is read as sets of labels, each with a share of its own. --no-multilabel says otherwise.")
    if unused := _unused(said, classes):
        notes.append(
            f"The model gave {listing(map(quoted, unused))}, and no person did. If that is another name for one of "
            "your labels, say so with --recode."
        )
    rows, blank = np.flatnonzero(people.codes >= 0), int(np.sum(model.codes < 0))
    return GivenLabels(classes, rows, truth[rows], given, given, exclusive=False, notes=notes, blank=blank)


def _as_bits(sets: list[list[str]], classes: list[str]) -> Bits:
    """Return a row for each set, and a last, empty one for the code -1."""
    keys = list(map(name_key, classes))
    return np.array([[key in found for key in keys] for found in (set(map(name_key, each)) for each in [*sets, []])])


def from_predict(
    label: pd.Series, human: pd.Series, classes: list[str], probabilities: NDArray[np.float32], spelling: Spelling
) -> GivenLabels:
    """Read the columns of `predict`. A label set has semicolons, and its labels' probabilities do not add up to 1."""
    if spelling.recode:
        raise PriorscopeError(
            "--recode is for a column of labels. The classes of `predict` are its probability columns."
        )
    totals = probabilities.sum(axis=1)
    exclusive = bool(np.allclose(totals[totals > 0], 1, atol=0.02))
    notes: list[str] = []
    people = Grouping.of(human)
    marks = [name for name in people.names if name.casefold() in MISSING and name not in classes]
    people = _without(people, marks if spelling.missing is None else spelling.missing, str(human.name), notes)
    _classes(people, str(human.name))
    rows, keys = np.flatnonzero(people.codes >= 0), list(map(name_key, classes))

    def as_bits(cells: Grouping, column: object) -> Bits:
        sets = [[cell] if exclusive else members(cell, ";") for cell in cells.names]
        if odd := [name for names in sets for name in names if name_key(name) not in keys]:
            raise PriorscopeError(f"{column} has the label {quoted(odd[0])}. {suggest(odd[0], classes)}")
        return _as_bits(sets, classes)[cells.codes]

    said = Grouping.of(label)
    truth, given = as_bits(people, human.name)[rows], as_bits(said, label.name)
    # `predict` gives a row without an answer equal probabilities, and a blank label unless a person gave one.
    is_blank = np.ptp(probabilities, axis=1) == 0 if exclusive else said.codes < 0
    return GivenLabels(classes, rows, truth, probabilities, given, exclusive, notes, blank=int(is_blank.sum()))


def as_variable(cells: pd.Series) -> pd.Series:
    """Convert cells to numbers if every filled one is a number or a mark such as `NA`, else to categories."""
    if pd.api.types.is_numeric_dtype(cells):
        return cells.astype(float)
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return cells
    names, codes = Grouping.of(cells)
    numbers = pd.to_numeric(pd.Series(names, dtype=object), errors="coerce").to_numpy(float)
    if all(names[place].casefold() in MISSING for place in np.flatnonzero(np.isnan(numbers))):
        return pd.Series(np.append(numbers, np.nan)[codes], cells.index, name=cells.name)
    return pd.Series(pd.Categorical.from_codes(codes, names), cells.index, name=cells.name)


def _recoded(columns: list[Grouping], recode: Mapping[str, str]) -> list[Grouping]:
    known = [name for column in columns for name in column.names]
    for old in recode:
        if name_key(old) not in map(name_key, known):
            raise PriorscopeError(
                f"--recode: neither column has the label {quoted(old)}. {suggest(old, sorted(set(known)))}"
            )
    new = {name_key(old): name for old, name in recode.items()}
    return [_renamed(column, [new.get(name_key(name), name) for name in column.names]) for column in columns]


def _renamed(column: Grouping, names: list[str]) -> Grouping:
    distinct, codes = Grouping.of(pd.Series(names, dtype=object))
    return Grouping(distinct, np.append(codes, -1)[column.codes])


def _without(people: Grouping, missing: Sequence[str], column: str, notes: list[str]) -> Grouping:
    """Read these values as no label."""
    if marks := [name for name in people.names if name_key(name) in map(name_key, missing)]:
        notes.append(f"In {column}, {listing(map(quoted, marks))} is read as no label.")
    return _renamed(people, ["" if name in marks else name for name in people.names])


def _classes(people: Grouping, column: str) -> list[str]:
    if not people.names:
        raise PriorscopeError(
            f"No row has a person's label in {column}, so nothing can be corrected. "
            "`priorscope sample` draws rows to label."
        )
    if len(people.names) > MOST_CLASSES:
        raise PriorscopeError(f"{column} has {len(people.names):,} different values, so it holds no labels.")
    return distinct_names(dict(zip(people.names, people.sizes(), strict=True)))


def _unused(model: Grouping, classes: list[str]) -> list[str]:
    """Return the model's labels that are no class, commonest first."""
    sizes, keys = Counter(dict(zip(model.names, model.sizes(), strict=True))), set(map(name_key, classes))
    spellings: dict[str, str] = {}
    for name, _ in sizes.most_common():
        spellings.setdefault(name_key(name), name)
    return [name for key, name in spellings.items() if key not in keys]


def _places(column: Grouping, classes: list[str]) -> Codes:
    """Return the index of each row's class, in whatever case it is typed, or -1."""
    return Grouping(list(map(name_key, column.names)), column.codes).codes_among(list(map(name_key, classes)))


def _one_hot(column: Grouping, classes: list[str]) -> Bits:
    bits: Bits = _places(column, classes)[:, None] == np.arange(len(classes))
    return bits


def _with_probabilities(labels: GivenLabels, values: NDArray[np.float64], column: str, positive: object) -> GivenLabels:
    if len(labels.classes) != 2 or (positive is None and labels.classes != ["0", "1"]):
        raise PriorscopeError(
            f"{column} holds probabilities, which needs two classes and --positive to say which one they are for. "
            f"People used {listing(labels.classes)}."
        )
    place = labels.place_of("1" if positive is None else positive, "--positive")
    both = np.column_stack([1 - values, values] if place else [values, 1 - values])
    labels.predictions, labels.given = np.nan_to_num(both), np.where(np.arange(2) == place, both >= 0.5, both > 0.5)
    labels.blank = int(np.isnan(values).sum())
    labels.notes.append(f"{column} is read as the probability of {quoted(labels.classes[place])}.")
    return labels
