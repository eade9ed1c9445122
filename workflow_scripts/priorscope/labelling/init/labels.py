"""What the label cells mean: which are no label, which are sets, and whether the labels have an order."""

import json
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import pandas as pd

from priorscope.common.errors import PriorscopeError, counted, listing, quoted
from priorscope.config.files import DataFile
from priorscope.data import label_sets
from priorscope.data.fields import MOST_LABELS, TWO_CLASSES, are_unread, recoded, refuse_too_many_labels
from priorscope.data.files.nested import parsed, search
from priorscope.data.files.source import as_text
from priorscope.data.label_sets import FILLERS, JOINER, NONE, TICKED, UNTICKED, USUAL_SEPARATORS
from priorscope.data.names import NUMBER, PERHAPS_MISSING, distinct_names, match_names, name_key
from priorscope.labelling.init.columns import HEADING, classes, is_sample, is_ticks
from priorscope.labelling.init.flags import Flags, Layout
from priorscope.labelling.init.table import STANDARD, Keys, Table
from priorscope.labelling.questions import Option, Question

GATHERED = "label"  # the column that is made of several
# Only to offer an order.
SCALES = [
    "strongly disagree, disagree, somewhat disagree, slightly disagree, neither agree nor disagree, neutral, "
    "slightly agree, somewhat agree, agree, strongly agree",
    "extremely dissatisfied, very dissatisfied, dissatisfied, somewhat dissatisfied, neutral, "
    "neither satisfied nor dissatisfied, somewhat satisfied, satisfied, very satisfied, extremely satisfied",
    "very negative, negative, somewhat negative, neutral, somewhat positive, positive, very positive",
    "very bad, very poor, bad, poor, fair, average, neutral, good, very good, excellent",
    "never, rarely, sometimes, often, usually, always",
    "none, very low, low, medium, moderate, high, very high",
]


@dataclass
class LabelReader:
    """Reads the label columns, and adds the keys that do the same to `file` and `dataset`."""

    table: Table
    flags: Flags
    file: Keys
    dataset: Keys

    def read(self, cells: pd.DataFrame, layout: Layout | None) -> pd.Series:
        """Return the labelled cells by column and row, with `JOINER` between the members of a set."""
        cells, wide = cells.apply(lambda column: column.str.strip()), layout == "annotators"
        missing = [] if layout == "ticks" else self._missing(cells, layout)
        if layout == "ticks":
            labels = self._ticked(cells)
        elif layout == "slots":
            self.merge("gather", {GATHERED: list(cells)})
            self.merge("recode", dict.fromkeys(missing, ""))
            slots = cells.mask(cells.isin([*missing, *FILLERS]), "").to_numpy()
            labels, missing = pd.Series([JOINER.join(filter(None, row)) for row in slots], cells.index, "str"), []
        else:
            labels = self._unwrapped(cells.iloc[:, 0]) if not wide else pd.concat(dict(cells.items()))
        labels = labels if wide else pd.concat({GATHERED: labels})
        labels = labels[~labels.isin(match_names(labels.unique(), missing))]
        separator = self._separator([] if layout == "ticks" else labels.unique()[:5000]) if layout != "slots" else None
        has_lists = self.flags.multilabel is not False and any(JOINER in cell for cell in labels.unique())
        is_set = bool(separator or has_lists or self.flags.multilabel or self.flags.conflicts == "union")
        is_set |= layout == "ticks" and bool((labels == NONE).any())
        blank = self._blank(labels, cells, is_set or layout == "ticks", wide) if (labels == "").any() else None
        if blank == "unlabelled":
            labels, missing = labels[labels != ""], [*missing, *[""] * (not wide)]
        elif blank and not (is_set := is_set or layout == "ticks"):
            self._add_blank_class(labels, cells)
        if blank == "none-until-last":
            self.dataset["until_last_label"] = True
            labels = labels[~are_unread(cells)[labels.index.get_level_values(1)].to_numpy()]
        self.dataset |= {"drop_labels": missing} if missing else {}
        if is_set and layout == "ticks":
            self._add_tick_columns(cells, labels)
        return self._add_sets(labels, separator) if is_set else self._add_classes(labels.str.replace(JOINER, ", "))

    def merge(self, key: str, mapping: Mapping[str, object]) -> None:
        self.file |= {key: self.file.get(key, {}) | dict(mapping)} if mapping else {}

    def _missing(self, cells: pd.DataFrame, layout: Layout | None) -> list[str]:
        """Return the values that are no label."""
        distinct = list(dict.fromkeys(cell for name in cells for cell in cells[name].unique()[:5000] if cell))
        if self.flags.missing is not None:
            return list(dict.fromkeys([*self.flags.missing, *match_names(distinct, self.flags.missing)]))
        known = [
            cell
            for cell in distinct
            if cell in (*self.table.export.missing, *["#N/A", "#NULL!"] * (self.table.look.format == "xlsx"))
        ]
        if self.table.export.is_tool or any(name in self.table.look.class_names for name in cells):
            return known  # the labels are those that the tool offered
        doubtful = [cell for cell in doubtful_values(distinct) if cell not in known]
        if layout == "slots":
            doubtful = [
                cell
                for cell in distinct
                if cell not in FILLERS and name_key(cell) in ("0", NONE, *map(name_key, doubtful))
            ]
        if doubtful and (
            len(distinct) > len(doubtful) + 1 or layout or len(doubtful) > 1 or cells.eq("").any(axis=None)
        ):
            raise missing_question(doubtful, known)
        return known

    def _ticked(self, cells: pd.DataFrame) -> pd.Series:
        """Return each row's ticked labels: `none` if it says no to all, and blank if it says nothing."""
        if odd := [name for name in cells if not is_ticks(self.table, name)]:
            raise PriorscopeError(f"{odd[0]!r} holds more than ticks: {listing(sorted(classes(self.table, odd[0])))}.")
        keys = cells.apply(lambda column: column.map({cell: name_key(cell) for cell in column.unique()}))
        says_no = keys.isin(UNTICKED - {""}).any(axis=1)
        is_unknown = keys.isin(PERHAPS_MISSING) & (says_no.any() | ~cells.isin(FILLERS))
        self.merge("skip", {name: list(cells[name][rows].unique()) for name, rows in is_unknown.items() if rows.any()})
        marks = [min(self.table.once(classes, name), default="1") for name in cells]
        if len(set(marks)) == len(marks) and not any(m in TICKED | UNTICKED or NUMBER.fullmatch(m) for m in marks):
            words = [
                cells[name][keys[name].str.rstrip(".") == mark].iloc[0] for name, mark in zip(cells, marks, strict=True)
            ]
        else:
            words = [re.sub(f"^{HEADING}|]$", "", name) for name in cells]
        names = dict(zip(cells, words if len(set(words) - {""}) == len(words) else cells, strict=True))
        self.merge("gather", {GATHERED: names})
        labels = pd.Series("", cells.index, "str")
        for column, name in names.items():
            labels += (~keys[column].isin(UNTICKED) & ~cells[column].isin(FILLERS)).map(
                {True: name + JOINER, False: ""}
            )
        return labels.str.removesuffix(JOINER).mask(says_no & (labels == ""), NONE)[~is_unknown.any(axis=1)]

    def _add_tick_columns(self, cells: pd.DataFrame, labels: pd.Series) -> None:
        """Tell a row of zeros from an empty one, and use `label_columns` where it can read the cells."""
        names = self.file["gather"][GATHERED]
        if self.dataset.pop("drop_labels", None):
            self.merge("gather", {"ticks": list(cells)})
            self.merge("skip", {"ticks": [""]})
        kept = cells.loc[labels.index.get_level_values(1)]
        if {name_key(cell) for name in kept for cell in kept[name].unique()} <= TICKED | UNTICKED:
            self.file["gather"] = {name: each for name, each in self.file["gather"].items() if name != GATHERED}
            self.dataset |= {"label_columns": list(names), "labels": names}
            del self.dataset["label"]

    def _unwrapped(self, cells: pd.Series) -> pd.Series:
        """Return the labels that the cells hold as JSON or as a printed list, or as numbers that the file names."""
        column, distinct = str(cells.name), cells.unique()
        if names := self.table.look.class_names.get(column):
            self.merge("recode", recode := {str(number): name for number, name in enumerate(names)} | {"-1": ""})
            return cells.mask(cells == "-1", "") if recode else cells
        wrapped = [cell for cell in distinct[:5000] if isinstance(parsed(cell), list | dict)]
        if not any(mark in cell for cell in wrapped for mark in "'\","):
            return cells
        expression = self.table.export.label_expression or "parse($column)"
        self.merge(
            "fields", {column: (expression := expression.replace("$column", json.dumps(column, ensure_ascii=False)))}
        )
        return cells.map({cell: as_text(search(expression, {column: cell}), JOINER) for cell in distinct})

    def _separator(self, distinct: Collection[str]) -> str | None:
        """Return what stands between the labels in a cell, if anything does."""
        flags, export, whole = self.flags, self.table.export, set(map(name_key, distinct))
        if flags.multilabel is False or any(JOINER in cell for cell in distinct):
            return None
        if flags.label_separator or any(export.separator and export.separator in cell for cell in distinct):
            return (flags.label_separator or str(export.separator)).replace("\\n", "\n")

        def could_be_set(cell: str, mark: str) -> bool:
            parts = list(filter(None, map(name_key, cell.split(mark))))
            return len(parts) > 1 and (
                (mark in ",;|#\n" and not export.is_tool)
                or ((mark != " " or len(parts) < 9) and whole.issuperset(parts))
            )

        found = {mark: cell for mark in ";|#\n,/+& " for cell in reversed(list(distinct)) if could_be_set(cell, mark)}
        if not found or (flags.multilabel and len(found) == 1):
            return next(iter(found), None)
        marks = [*found, *[USUAL_SEPARATORS] * (len(found.keys() & set(USUAL_SEPARATORS)) > 1)]
        options = [
            Option(
                f"several labels, with {' or '.join(map(repr, mark))} between them",
                {"label_separator": mark.replace("\n", "\\n")},
            )
            for mark in marks
        ]
        one = [Option("one class", {"multilabel": False})] * (not flags.multilabel)
        recur = label_sets.likely_separator(distinct)
        raise Question(
            f"What is {listing(map(quoted, dict.fromkeys(found.values())), 2)}?",
            options + one if recur else one + options,
        )

    def _blank(self, labels: pd.Series, cells: pd.DataFrame, is_set: bool, wide: bool) -> str:
        """Return what an empty cell means."""
        export, is_blank = self.table.export, labels == ""
        if self.flags.blank:
            return self.flags.blank
        if (
            export.blank_is_unlabelled
            or is_sample(self.table)
            or (is_set and (wide or NONE in map(name_key, labels.unique())))
        ):
            return "unlabelled"
        if export.is_tool:
            return "none" if is_set and export.choices is None else "unlabelled"
        options = [Option("not labelled yet", {"blank": "unlabelled"})]
        if is_set or self._are_marks(cells):
            options = [*options * is_set, Option("no label applies", {"blank": "none"})]
            if unread := are_unread(cells).sum():
                meaning = f"no label applies, but the last {counted(unread, 'row')} are not labelled yet"
                options += [Option(meaning, {"blank": "none-until-last"})] * bool(
                    cells[:-unread].eq("").all(axis=1).any()
                )
        elif not wide and name_key(cells.columns[0]) not in STANDARD and _heads_blocks(labels):
            options.append(Option("the label above it, as in merged cells", {"fill_down": list(cells)}))
        else:
            return "unlabelled"
        raise Question(f"What does an empty label mean? There are {is_blank.sum():,} of {len(labels):,}.", options)

    def _are_marks(self, cells: pd.DataFrame) -> bool:
        """Whether there would be no second class without the empty cells."""
        found = [self.table.once(classes, name) for name in cells]
        return all(len(each) < 2 or each <= TICKED for each in found) and not any(each & UNTICKED for each in found)

    def _add_blank_class(self, labels: pd.Series, cells: pd.DataFrame) -> None:
        marks = [mark for mark in labels.unique() if mark]
        are_ticks = self._are_marks(cells) and any(name_key(mark) in TICKED for mark in marks)
        self.merge(
            "recode",
            {"": "no"} | dict.fromkeys(distinct_names(dict.fromkeys(marks, 1)), "yes") if are_ticks else {"": NONE},
        )

    def _add_sets(self, labels: pd.Series, separator: str | None) -> pd.Series:
        distinct = labels.unique()
        if separator is None and any(mark in cell for cell in distinct for mark in USUAL_SEPARATORS):
            separator = next(
                mark for mark in ("|", ";", "#", JOINER) if mark == JOINER or not any(mark in cell for cell in distinct)
            )
        self.file |= {"label_separator": separator} if separator not in (None, USUAL_SEPARATORS) else {}
        source = DataFile(
            path="any", **{key: self.file[key] for key in ("label_separator", "recode") if key in self.file}
        )
        labels = label_sets.joined_members(labels.str.replace(JOINER, source.label_separator or ","), source)
        counts = label_sets.count_members(
            (label_sets.split_members(cell), n) for cell, n in labels.value_counts().items()
        )
        words = self.dataset.pop("labels", None) or {name: name for name in self._names(counts)}
        # In a prompt, commas separate the words and `none` is the empty set.
        plain = {label: " ".join(word.replace(",", " ").split()) for label, word in words.items()}
        plain |= {label: "none of these" for label, word in plain.items() if name_key(word) == NONE}
        self.dataset |= {"multilabel": True, "labels": list(plain) if list(plain) == list(plain.values()) else plain}
        return labels

    def _add_classes(self, labels: pd.Series) -> pd.Series:
        labels = recoded(labels, self.file.get("recode", {}))
        names = self._names(labels.value_counts().to_dict())
        if len(names) < 2:
            raise PriorscopeError(f"The labels are {listing(map(quoted, names)) or 'all empty'}. {TWO_CLASSES}")
        self.dataset["labels"] = sorted(names, key=float) if all(map(NUMBER.fullmatch, names)) else names
        return recoded(labels, {old: new for old, new in self.file.get("recode", {}).items() if old not in names})

    def _names(self, counts: Mapping[str, int]) -> list[str]:
        """Return the classes. `+1` is 1, and a full stop makes no other class."""
        refuse_too_many_labels(counts, MOST_LABELS)
        names = distinct_names(counts)
        same = {name: name[1:] for name in names if name.startswith("+") and all(map(NUMBER.fullmatch, names))}
        undotted = match_names([name.rstrip(".") for name in names], names)
        same |= {
            name: undotted[name.rstrip(".")] for name in names if name.endswith(".") and name.rstrip(".") in undotted
        }
        self.merge("recode", same)
        return list(dict.fromkeys(same.get(name, name) for name in names))


def doubtful_values(distinct: Collection[str]) -> list[str]:
    """Return the values that some program or codebook writes for no label."""
    keys = set(map(name_key, distinct))
    marks = PERHAPS_MISSING - {"-"} if "+" in keys else PERHAPS_MISSING
    codes = {code for code, near in (("-1", "-2"), ("-9", "-8"), ("99", "98"), ("999", "998")) if near not in keys}
    return [value for value in distinct if name_key(value) in marks | codes]


def missing_question(doubtful: list[str], known: Collection[str] = ()) -> Question:
    options = [Option("no label", {"missing": [*doubtful, *known]}), Option("a class", {"missing": [*known] or False})]
    options += [
        Option(f"only {quoted(one)} is no label", {"missing": [one, *known]}) for one in doubtful if doubtful[1:]
    ]
    return Question(f"What does {' or '.join(map(quoted, doubtful))} mean?", options)


def likely_order(names: list[str]) -> list[str] | None:
    """Return the classes from lowest to highest, if they could be a scale."""
    numbers = {name: found[0] for name in names if (found := NUMBER.match(name))}
    if len(names) > 2 and len(numbers) == len(names):
        return sorted(names, key=lambda name: float(numbers[name]))
    scales = [scale.split(", ") for scale in SCALES if set(map(name_key, names)) <= set(scale.split(", "))]
    return sorted(names, key=lambda name: scales[0].index(name_key(name))) if scales and len(names) > 2 else None


def _heads_blocks(labels: pd.Series) -> bool:
    """Whether the labels come class by class, from the first row on, with empty cells between them."""
    filled = labels[labels != ""]
    are_sorted = (filled != filled.shift()).sum() == filled.nunique()
    return bool(labels.iloc[0] and are_sorted and not (labels == "").is_monotonic_increasing)
