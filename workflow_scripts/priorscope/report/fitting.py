"""Fit a table to a paper's page. Nothing is scaled, so its type stays readable and LaTeX needs no further package."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from priorscope.report.printing import PrintedTable, TableEntry

# In points. The widths are the narrowest among the usual two-column styles.
COLUMN_WIDTH, PAGE_WIDTH = 217, 455
WIDEST_COLUMN = 260  # a page no wider than this is itself one column of two
FONT_SIZES = (9, 8)
PADDING = 4  # on each side of a column
LINES_PER_PAGE = 38
HEADING_LINES = 4  # what a tabular's rules and headings take
SHORTEST_HEADING_LINE = 12  # characters


@dataclass(frozen=True)
class RowGroup:
    """Rows that share their first keys, which stand above them as a title. Without such keys the title is empty."""

    title: str
    rows: list[list[TableEntry]]


@dataclass(frozen=True)
class Tabular:
    headings: list[list[str]]  # the lines of each
    keys: int
    sections: list[RowGroup]

    @property
    def lines(self) -> int:
        return HEADING_LINES + sum(map(_lines, self.sections))


@dataclass(frozen=True)
class FittedTable:
    spans_columns: bool
    font_size: int
    pages: list[list[Tabular]]


def fit(table: PrintedTable, page_width: float = PAGE_WIDTH) -> FittedTable:
    """Lay a table out in one column if it fits, else across the page. A wider or longer one is continued below."""
    page_width, widths = min(page_width, PAGE_WIDTH), _widths(table)
    most_lifted, has_columns = _most_lifted_keys(table), page_width > WIDEST_COLUMN
    for width in (min(COLUMN_WIDTH, page_width), page_width):
        for size in FONT_SIZES:
            for lifted in range(most_lifted + 1):
                if _total(widths[lifted:], size) <= width:
                    tabulars = list(_tabulars(table, lifted, range(table.keys, len(widths))))
                    return FittedTable(has_columns and width > COLUMN_WIDTH, size, _pages(tabulars))
    size, blocks = FONT_SIZES[-1], [[table.keys]]
    for column in range(table.keys + 1, len(widths)):
        together = [*range(most_lifted, table.keys), *blocks[-1], column]
        if _total([widths[position] for position in together], size) <= page_width:
            blocks[-1].append(column)
        else:
            blocks.append([column])
    tabulars = [part for block in blocks for part in _tabulars(table, most_lifted, block)]
    return FittedTable(has_columns, size, _pages(tabulars))


def _most_lifted_keys(table: PrintedTable) -> int:
    """Return how many key columns can become section titles, leaving at least two rows a section on average."""
    lifted = 0
    while lifted + 1 < table.keys and 2 * len(_sections(table, lifted + 1)) <= len(table.rows):
        lifted += 1
    return lifted


def _sections(table: PrintedTable, lifted: int) -> list[RowGroup]:
    def title(row: list[TableEntry]) -> str:
        pairs = zip(table.headings[:lifted], row, strict=False)
        return ", ".join(f"{heading} {entry.text}" if entry.text.isdigit() else entry.text for heading, entry in pairs)

    return [RowGroup(name, list(rows)) for name, rows in groupby(table.rows, title)]


def _tabulars(table: PrintedTable, lifted: int, values: Sequence[int]) -> Iterator[Tabular]:
    """Yield the remaining keys with these columns of values, in pieces no longer than a page."""
    columns = [*range(lifted, table.keys), *values]
    headings, room = [_heading_lines(table, column) for column in columns], LINES_PER_PAGE - HEADING_LINES
    sections: list[RowGroup] = []
    for section in _sections(table, lifted):
        rows = [[row[column] for column in columns] for row in section.rows]
        for start in range(0, len(rows), room - 2):
            piece = RowGroup(section.title, rows[start : start + room - 2])
            if sum(map(_lines, [*sections, piece])) > room:
                yield Tabular(headings, table.keys - lifted, sections)
                sections = []
            sections.append(piece)
    yield Tabular(headings, table.keys - lifted, sections)


def _pages(tabulars: list[Tabular]) -> list[list[Tabular]]:
    pages = [tabulars[:1]]
    for tabular in tabulars[1:]:
        if sum(part.lines for part in [*pages[-1], tabular]) <= LINES_PER_PAGE:
            pages[-1].append(tabular)
        else:
            pages.append([tabular])
    return pages


def _lines(section: RowGroup) -> int:
    return len(section.rows) + (2 if section.title else 0)


def _heading_lines(table: PrintedTable, column: int) -> list[str]:
    characters = max([SHORTEST_HEADING_LINE, *(len(row[column].text) for row in table.rows)])
    return textwrap.wrap(table.headings[column], characters, break_long_words=False, break_on_hyphens=False) or [""]


def _widths(table: PrintedTable) -> list[float]:
    """Return each column's width in ems."""
    return [
        max(map(_ems, {*map(TableEntry, _heading_lines(table, column)), *(row[column] for row in table.rows)}))
        for column in range(len(table.headings))
    ]


def _total(widths: Sequence[float], font_size: int) -> float:
    return sum(widths) * font_size + 2 * PADDING * len(widths)


def _ems(entry: TableEntry) -> float:
    """Estimate an entry's width in ems: a little over that in Computer Modern, which is wider than Times."""

    def width(character: str) -> float:
        if character in " .,:;'()[]fijlrt-":
            return 0.38
        is_narrow = character.isascii() and (character.isdigit() or character.islower()) and character not in "mw"
        return 0.55 if is_narrow else 0.85

    return sum(map(width, entry.text)) * (1.12 if entry.bold else 1)
