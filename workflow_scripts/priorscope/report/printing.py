"""A table as a reader sees it: display names, the best in bold, marks and a caption. The CSV file has none of these."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import NamedTuple

import pandas as pd
from tabulate import tabulate

from priorscope.common.records import Record
from priorscope.report.crosstabs import MISSING
from priorscope.report.results import LABEL_SPACE_TITLES, Results

KEY_HEADINGS = {
    "model": "Model",
    "dataset": "Dataset",
    "label_space": "Labels",
    "shots": "Shots",
    "template": "Template",
    "demonstration_set": "Demonstrations",
    "category": "Category",
    "method": "Method",
    "baseline": "Baseline",
    "reference": "Against",
    "label": "Class",
    "lambda": "λ",
    "table": "Paper's table",
    "mode": "Prompting",
    "group": "Group",
    "perspective": "Perspective",
    "precision": "Precision",
    "source": "Source",
    "x": "Predictor",
    "y": "Outcome",
}
HEADINGS = (
    KEY_HEADINGS
    | {"sees": "Data it uses", "macro_f1": "Macro-F1", "low": "95% from", "high": "95% to", "p_holm": "Holm's p"}
    | {f"{space} labels": title for space, title in LABEL_SPACE_TITLES.items()}
)
SETTING_KEYS = ("model", "label_space", "shots", "template", "demonstration_set")  # rows are grouped by these
STARTS_WITH_NUMBER = r"([-+<] ?)?\d"
MARKDOWN_SPECIAL = re.compile(r"[\\`*\[\]<>|$&~]|\b_|_\b")


@dataclass(frozen=True)
class Table:
    """A table's frame with its emphasis. `frame`, `best` and `marks` have the same rows."""

    frame: pd.DataFrame
    best: pd.DataFrame = field(default_factory=pd.DataFrame)  # true where an entry is bold
    marks: pd.DataFrame = field(default_factory=pd.DataFrame)  # what follows an entry as a superscript
    legend: str = ""  # what the bold and the marks mean
    titles: dict[str, dict[str, str]] = field(default_factory=dict)  # for each column, how its entries are shown


class TableEntry(NamedTuple):
    text: str
    bold: bool = False
    mark: str = ""


@dataclass(frozen=True)
class PrintedTable:
    headings: list[str]
    rows: list[list[TableEntry]]
    keys: int  # this many columns come first and say what a row is about
    caption: str


class PrintedTables(Record):
    """The report's copy of an experiment's tables."""

    tables: dict[str, PrintedTable]


def for_print(results: Results, table: Table, caption: str) -> PrintedTable:
    """Give a table its titles, emphasis and caption. A key that is the same in every row moves to the caption."""
    keys = _key_columns(table.frame)
    frame = table.frame.assign(**results.titled(table.frame[keys])).replace(table.titles)
    constant = [key for key in keys[:-1] if key != "method" and frame[key].nunique() == 1]
    stated = [f"{_heading(key)}: {frame[key].iloc[0]}." for key in constant if key != "label_space"]
    if "label_space" in constant:
        stated.append(f"{frame['label_space'].iloc[0]}.")
    columns = [name for name in frame if name not in constant]
    entries = [
        map(
            TableEntry,
            (" ".join(str(value).split()) for value in frame[name]),
            table.best.get(name, [False] * len(frame)),
            table.marks.get(name, [""] * len(frame)),
        )
        for name in columns
    ]
    rows = [list(row) for row in zip(*entries, strict=True)]
    return PrintedTable(
        [_heading(name) for name in columns],
        [rows[position] for position in _by_setting(frame, keys)],
        len(keys) - len(constant),
        " ".join(" ".join([caption, *stated, table.legend]).split()),
    )


def _by_setting(frame: pd.DataFrame, keys: list[str]) -> list[int]:
    """Return an order of the rows that keeps those of one model, label space and so on together."""
    ranks = [pd.factorize(frame[key])[0] for key in takewhile(SETTING_KEYS.__contains__, keys)]
    return sorted(range(len(frame)), key=lambda row: [rank[row] for rank in ranks])


def _key_columns(frame: pd.DataFrame) -> list[str]:
    """Return the columns before the first column of results. A known key may hold numbers, as `shots` does."""
    keys: list[str] = []
    for name in frame.columns[:-1]:
        texts = frame[name].astype("str")
        holds_numbers = texts.str.match(STARTS_WITH_NUMBER).any() or texts.eq(MISSING).all()
        if keys and holds_numbers and name not in KEY_HEADINGS:
            break
        keys.append(name)
    return keys


def naming_columns(rows: Sequence[Sequence[str]], keys: int) -> list[int]:
    """Return those of the first `keys` columns that tell rows apart which the columns before them do not."""
    counts = [len({tuple(row[:end]) for row in rows}) for end in range(keys + 1)]
    return [column for column in range(keys) if counts[column + 1] > counts[column]] or [0]


def _heading(column: str) -> str:
    if column in HEADINGS:
        return HEADINGS[column]
    column = " ".join(str(column).split())
    starts_with_word = re.match(r"[a-z]{2,}\b(?!=)", column)  # not a symbol such as p, or a name such as my_method
    return column[0].upper() + column[1:] if starts_with_word else column


def markdown(table: PrintedTable) -> str:
    rows = [[_markdown_entry(entry) for entry in row] for row in table.rows]
    body = tabulate(rows, [_markdown_text(heading) for heading in table.headings], "github", disable_numparse=True)
    return f"{body}\n\n{_markdown_text(table.caption)}\n"


def _markdown_entry(entry: TableEntry) -> str:
    text = _markdown_text(entry.text)
    return (f"**{text}**" if entry.bold else text) + _markdown_text(entry.mark)


def _markdown_text(text: str) -> str:
    return MARKDOWN_SPECIAL.sub(r"\\\g<0>", text)
