"""What the label cells mean: which are no label, which are sets, and what an empty one says."""

import json
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import pandas as pd

from priorscope.common.errors import PriorscopeError, quoted
from priorscope.config.files import DataFile
from priorscope.data import annotations, label_sets
from priorscope.data.fields import MOST_LABELS, are_unread, recoded, refuse_too_many_labels
from priorscope.data.files.nested import parsed, search
from priorscope.data.files.source import as_text
from priorscope.data.label_sets import FILLERS, JOINER, NONE, TICKED, UNTICKED, USUAL_SEPARATORS
from priorscope.data.names import MISSING_MARKS, NUMBER, PERHAPS_MISSING, distinct_names, match_names, name_key
from priorscope.labelling.init.columns import HEADING, classes, is_ticks, named, values
from priorscope.labelling.init.reading import Entry, Flags
from priorscope.labelling.init.table import Table
from priorscope.labelling.questions import Option, Question, missing_codes, missing_question, names

MOST_CELLS = 5000  # distinct ones, that are looked at
MOST_ZEROS = 0.75  # as a share of the rows, for 0 to be a class without asking
FEWEST_AT_END = 10


@dataclass
class LabelReader:
    """Reads label cells, and gives the entry the keys that do the same.

    Each layout's method returns the labelled rows' labels, with `JOINER` between the members of a set.
    """

    table: Table
    flags: Flags
    entry: Entry

    def in_a_column(self, cells: pd.DataFrame) -> pd.Series:
        """Read one column, or those of several annotators one below the other."""
        is_wide = len(cells.columns) > 1
        cells = cells if is_wide else self._unwrapped(cells.iloc[:, 0]).to_frame()
        labels = pd.concat(dict(cells.items())) if is_wide else cells.iloc[:, 0]
        missing = self._missing(labels.unique()[:MOST_CELLS], also=["0"] * _zero_may_be_no_label(labels))
        labels = labels[~labels.isin(match_names(labels.unique(), missing))]
        separator = self._separator(labels.unique()[:MOST_CELLS])
        is_set = bool(separator) or self._are_sets(labels)
        if (labels == "").any():
            has_none = NONE in map(name_key, labels.unique())
            if self._blank(cells, is_set, is_proven=is_set and (is_wide or has_none)) == "unlabelled":
                labels, missing = labels[labels != ""], missing if is_wide else [*missing, ""]
            elif is_wide or not is_set:
                marks = distinct_names(labels.value_counts().to_dict())
                are_ticks = self._are_marks(cells) and any(name_key(mark) in TICKED for mark in marks)
                self.entry.add_to_files(recode={"": "no"} | dict.fromkeys(marks, "yes") if are_ticks else {"": NONE})
        self.entry.dataset |= {"drop_labels": missing} if missing else {}
        return self._sets(labels, separator) if is_set else self._classes(labels)

    def in_slots(self, cells: pd.DataFrame) -> pd.Series:
        """Read columns of which each may hold any label."""
        distinct = [cell for cell in pd.unique(cells.to_numpy().ravel())[:MOST_CELLS] if cell not in FILLERS]
        fillers = self._missing(distinct, also=("0", NONE))
        self.entry.add_to_files(gather={"label": list(cells)}, recode=dict.fromkeys(fillers, ""))
        filled = cells.mask(cells.isin([*FILLERS, *match_names(distinct, fillers)]), "")
        return self._gathered(cells, filled, cells.isin(FILLERS).all(axis=1))

    def in_ticks(self, cells: pd.DataFrame) -> pd.Series:
        """Read columns of which each stands for one label. Beside explicit noes, a row with `NA` is not labelled."""
        if odd := [name for name in cells if not is_ticks(self.table, name)]:
            raise PriorscopeError(
                f"{quoted(odd[0])} holds more than ticks: {names(sorted(classes(self.table, odd[0])))}."
            )
        keys = cells.apply(lambda column: column.map({cell: name_key(cell) for cell in column.unique()}))
        unknown = keys.isin(PERHAPS_MISSING) & (keys.isin(UNTICKED - {""}).any(axis=None) | ~cells.isin(FILLERS))
        self.entry.add_to_files(skip={name: [*cells[name][at].unique()] for name, at in unknown.items() if at.any()})
        cells, ticked = (each[~unknown.any(axis=1)] for each in (cells, ~keys.isin(UNTICKED) & ~cells.isin(FILLERS)))
        # A label is called as its mark, if that is a word, and otherwise as its column.
        marks = [next(iter(cells[name][ticked[name]]), "1") for name in cells]
        words = [mark for mark in marks if name_key(mark).rstrip(".") not in TICKED and not NUMBER.fullmatch(mark)]
        short = [re.sub(f"^{HEADING}|]$", "", name) for name in cells]
        words = next(each for each in (words, short, list(cells)) if len(set(each) - {""}) == len(marks))
        self.entry.add_to_files(gather={"label": (labels := dict(zip(cells, words, strict=True)))})
        filled = pd.DataFrame({name: ticked[name].map({True: word, False: ""}) for name, word in labels.items()})
        return self._gathered(cells, filled, cells.isin(FILLERS).all(axis=1))

    def _gathered(self, cells: pd.DataFrame, filled: pd.DataFrame, is_blank: pd.Series) -> pd.Series:
        """Join the labels that are `filled` in. A row that is not blank and has none has the empty set."""
        labels = pd.Series([JOINER.join(filter(None, row)) for row in filled.to_numpy()], filled.index, "str")
        has_none = (labels[~is_blank] == "").any()
        if is_blank.any() and self._blank(cells, is_set=True, is_proven=has_none) == "unlabelled":
            self.entry.add_to_files(gather={"every label column": list(cells)}, skip={"every label column": [""]})
            labels = labels[~is_blank]
        return self._sets(labels, None) if self._are_sets(labels) or (labels == "").any() else self._classes(labels)

    def _unwrapped(self, cells: pd.Series) -> pd.Series:
        """Return the labels that the cells hold as JSON or as a printed list, or as numbers that the file names."""
        column, distinct = str(cells.name), cells.unique()
        if known := self.table.look.class_names.get(column):
            self.entry.add_to_files(recode={str(number): name for number, name in enumerate(known)} | {"-1": ""})
            return cells.mask(cells == "-1", "")
        if not any(isinstance(parsed(cell), list | dict) and set(cell) & set("'\",") for cell in distinct[:MOST_CELLS]):
            return cells
        expression = self.table.export.label_expression or "parse($column)"
        expression = expression.replace("$column", json.dumps(column, ensure_ascii=False))
        self.entry.add_to_files(fields={column: expression})
        return cells.map({cell: as_text(search(expression, {column: cell}), JOINER) for cell in distinct})

    def _missing(self, distinct: Collection[str], also: Collection[str] = ()) -> list[str]:
        """Return the values that are no label. In a tool's export, only a program's marks are in doubt."""
        if self.flags.missing is not None:
            return self.flags.missing
        errors = ("#N/A", "#NULL!") if self.table.look.format == "xlsx" else ()
        known = [cell for cell in distinct if cell in (*self.table.export.missing, *errors)]
        keys = set(map(name_key, distinct))
        marks = {*PERHAPS_MISSING, *missing_codes(keys), *also} - ({"-"} if "+" in keys else set())
        marks = set(map(name_key, MISSING_MARKS)) if self.table.export.is_tool else marks
        doubtful = [cell for cell in distinct if name_key(cell) in marks and cell not in known]
        if doubtful and len(keys) > 2:  # of two values, neither can be spared
            raise missing_question(doubtful, known)
        return known

    def _are_sets(self, labels: pd.Series) -> bool:
        has_lists = self.flags.multilabel is not False and any(JOINER in cell for cell in labels.unique())
        return bool(has_lists or self.flags.multilabel or self.flags.conflicts == "union")

    def _separator(self, distinct: Collection[str]) -> str | None:
        """Return what stands between the labels in a cell, if anything does."""
        flags, export, whole = self.flags, self.table.export, set(map(name_key, distinct))
        if flags.multilabel is False or any(JOINER in cell for cell in distinct):
            return None
        if flags.label_separator or (export.separator and any(export.separator in cell for cell in distinct)):
            return str(flags.label_separator or export.separator).replace("\\n", "\n")

        def could_be_set(cell: str, mark: str) -> bool:
            parts = list(filter(None, map(name_key, cell.split(mark))))
            return len(parts) > 1 and (
                whole.issuperset(parts) or (mark in ",;|#\n" and not (export.is_tool or export.separator))
            )

        found = {mark: cell for mark in ";|#\n,/+& " for cell in list(distinct)[::-1] if could_be_set(cell, mark)}
        if not found or (flags.multilabel and len(found) == 1):
            return next(iter(found), None)
        marks = [*found, USUAL_SEPARATORS] if len(found.keys() & set(USUAL_SEPARATORS)) > 1 else found
        spelt = {mark.replace("\n", "\\n"): " or ".join(map(repr, mark)) for mark in marks}
        options = [
            Option(f"labels with {said} between them", {"label_separator": mark}) for mark, said in spelt.items()
        ]
        if not flags.multilabel:
            place = len(options) if label_sets.likely_separator(distinct) else 0
            options.insert(place, Option("one class", {"multilabel": False}))
        raise Question(f"What is {names(dict.fromkeys(found.values()))}?", options)

    def _blank(self, cells: pd.DataFrame, is_set: bool, is_proven: bool) -> str:
        """Return what an empty label means. It `is_proven` to be no label if the empty set is spelt another way."""
        export, first = self.table.export, cells.iloc[:, 0]
        options = [Option("not labelled yet", {"blank": "unlabelled"})]
        if self.flags.blank:
            self.entry.dataset |= {"until_last_label": True} if self.flags.blank == "none-until-last" else {}
            return self.flags.blank
        if is_proven or export.blank_is_unlabelled or export.is_tool or self.table.is_sample:
            is_submitted = export.is_tool and not (is_proven or export.blank_is_unlabelled or cells.columns[1:].size)
            return "none" if is_set and is_submitted else "unlabelled"
        if is_set or self._are_marks(cells):
            options.insert(int(is_set), Option("no label applies", {"blank": "none"}))
            if (unread := are_unread(cells)).any() and (cells[~unread] == "").all(axis=1).any():
                meaning = f"no label applies, but those at the end ({unread.sum():,}) are not labelled yet"
                options.append(Option(meaning, {"blank": "none-until-last"}))
        elif len(cells.columns) == 1 and not named(cells, "label") and _heads_blocks(first):
            options.append(Option("the label above it, as in merged cells", {"fill_down": list(cells)}))
        else:
            return "unlabelled"
        count = (cells == "").all(axis=1).sum()
        raise Question(f"What does an empty label mean? {count:,} of the {len(cells):,} rows have none.", options)

    def _are_marks(self, cells: pd.DataFrame) -> bool:
        """Whether no column would have a second class without its empty cells."""
        missing = set(map(name_key, self.flags.missing or []))
        marks = [{value.rstrip(".") for value in values(self.table, name) - missing} for name in cells]
        return all((len(each) < 2 or each <= TICKED) and not each & UNTICKED for each in marks)

    def _sets(self, labels: pd.Series, separator: str | None) -> pd.Series:
        used = set("".join(labels.unique()))
        if separator is None and used & set(USUAL_SEPARATORS):  # the labels themselves have such marks
            separator = next((mark for mark in "|;#" if mark not in used), JOINER)
        separator = None if separator == USUAL_SEPARATORS else separator
        self.entry.add_to_files(label_separator=separator)
        source = DataFile(path="any", label_separator=separator, recode=self._recode)
        labels = label_sets.joined_members(labels.str.replace(JOINER, separator or ","), source)
        sets = ((label_sets.split_members(cell), count) for cell, count in labels.value_counts().items())
        found = self._names(label_sets.count_members(sets), annotations.MOST_LABELS)
        # In a prompt, commas separate the words and `none` is the empty set.
        words = {name: " ".join(name.replace(",", " ").split()) for name in found}
        words |= {name: "none of these" for name in words if name_key(name) == NONE}
        self.entry.dataset |= {"multilabel": True, "labels": [*words] if [*words] == [*words.values()] else words}
        return labels

    def _classes(self, labels: pd.Series) -> pd.Series:
        labels = labels.str.replace(JOINER, ", ")
        found = self._names(recoded(labels, self._recode).value_counts().to_dict())
        if len(found) < 2:
            advice = "Two classes are needed. If an empty cell is the other, add --blank none."
            raise PriorscopeError(f"The labels are {'all ' * len(found)}{names(found) or 'empty'}. {advice}")
        self.entry.dataset["labels"] = sorted(found, key=float) if all(map(NUMBER.fullmatch, found)) else found
        return recoded(labels, self._recode)

    @property
    def _recode(self) -> dict[str, str]:
        return dict(self.entry.files["train"][0].get("recode", {}))

    def _names(self, counts: Mapping[str, int], most: int = MOST_LABELS) -> list[str]:
        """Return the classes. `+1` is 1, and a full stop makes no other class."""
        refuse_too_many_labels(counts, most)
        found = distinct_names(counts)
        same = {name: name[1:] for name in found if name.startswith("+") and all(map(NUMBER.fullmatch, found))}
        undotted = match_names([name[:-1] for name in found if name.endswith(".")], found)
        same |= {f"{name}.": other for name, other in undotted.items()}
        self.entry.add_to_files(recode=same)
        return list(dict.fromkeys(same.get(name, name) for name in found))


def _zero_may_be_no_label(labels: pd.Series) -> bool:
    """Whether 0 stands among words or, where no cell is empty, fills most rows or the end of an unsorted file."""
    is_zero = labels.isin(match_names(labels.unique()[:MOST_CELLS], ["0"])).to_numpy()
    others = labels[~is_zero & (labels != "").to_numpy()]
    if not is_zero.any() or others.nunique() < 2:
        return False
    if not any(NUMBER.match(cell.strip()) for cell in others.unique()[:MOST_CELLS]):
        return True
    end, are_sorted = int(is_zero[::-1].argmin()), (others != others.shift()).sum() == others.nunique()
    chance_of_end = ((is_zero[: len(labels) - end].sum() + 1) / (len(labels) - end + 2)) ** end
    fills_end = end >= FEWEST_AT_END and chance_of_end < 1e-4 and not are_sorted
    return bool(not (labels == "").any() and (fills_end or is_zero.mean() > MOST_ZEROS))


def _heads_blocks(labels: pd.Series) -> bool:
    """Whether the labels come class by class, from the first row on, with empty cells between them."""
    filled = labels[labels != ""]
    are_sorted = (filled != filled.shift()).sum() == filled.nunique()
    return bool(labels.iloc[0] and are_sorted and not (labels == "").is_monotonic_increasing)
