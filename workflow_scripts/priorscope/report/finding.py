"""One thing that a run has shown, as the summary and the report state it."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter

import pandas as pd
from tabulate import tabulate

WIDTH = 100  # characters of a terminal


@dataclass(frozen=True)
class Finding:
    text: str
    table: Sequence[Sequence[str]] = ()  # the headings, then the rows
    is_detail: bool = False  # for the report, and `summary --details`

    def lines(self) -> list[str]:
        sentences = textwrap.wrap(self.text, WIDTH, break_long_words=False, break_on_hyphens=False)
        return [*sentences, *(_table_lines(self.table) if self.table else ())]


def _table_lines(table: Sequence[Sequence[str]]) -> list[str]:
    """Lay a table out for a terminal. If it is too wide, its models become subheadings."""
    lines = _aligned(table, indent=2)
    if max(map(len, lines)) <= WIDTH or table[0][0] != "Model":
        return lines
    lines, models = _aligned([row[1:] for row in table], indent=4), [row[0] for row in table[1:]]
    grouped = lines[: -len(models)]
    for model, own in groupby(zip(models, lines[-len(models) :], strict=True), itemgetter(0)):
        grouped += [f"  {model}", *(line for _, line in own)]
    return grouped


def _aligned(table: Sequence[Sequence[str]], indent: int) -> list[str]:
    return [" " * indent + line for line in tabulate(table[1:], table[0], "plain", disable_numparse=True).splitlines()]


def most_rows(counts: pd.Series) -> str:
    """Return the largest count, as "100" if all are equal and as "up to 100" if not."""
    return f"{'' if counts.nunique() == 1 else 'up to '}{counts.max():,.0f}"


def as_table(rows: Sequence[dict[str, str]], unless_constant: Sequence[str]) -> list[list[str]]:
    """Return headings and rows. A column in `unless_constant` is left out if it has only one value."""
    headings = [key for key in rows[0] if key not in unless_constant or len({row[key] for row in rows}) > 1]
    return [headings, *([row[key] for key in headings] for row in rows)]
