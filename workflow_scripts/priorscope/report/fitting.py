"""Fit a table to a paper's page. Nothing is scaled, so its type stays readable and LaTeX needs no further package."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from priorscope.report.printing import PrintedTable, TableEntry

# In points. The widths are the narrowest among the usual two-column styles.
COLUMN_WIDTH, PAGE_WIDTH = 217, 455
WIDEST_COLUMN = 261  # among those styles: 3.6 inches, rounded up
FONT_SIZES = (9, 8)
PADDING = 4  # on each side of a column
LINES_PER_PAGE = 38
HEADING_LINES = 4  # what a tabular's rules and headings take
SHORTEST_HEADING_LINE = 12  # characters
WRAPS = (40, 24, 16)  # characters of an entry's line; the last still holds a mean and its deviation
TITLE_EMS = 0.6  # for each character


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


def fit(table: PrintedTable, page_width: float = PAGE_WIDTH, wraps: Sequence[int] = WRAPS) -> FittedTable:
    """Lay a table out in one column if it fits, else across the page. A wider or longer one is continued below.

    If a row's names leave no room for a value, long entries are broken into lines, at each of `wraps` in turn.
    """
    page_width, widths = min(page_width, PAGE_WIDTH), _widths(table)
    most_lifted, values = _most_lifted_keys(table), range(table.keys, len(widths))

    def laid_out(width: float, size: int, lifted: int, blocks: Sequence[Sequence[int]]) -> FittedTable:
        characters = int(width / size / TITLE_EMS)
        tabulars = [part for block in blocks for part in _tabulars(table, lifted, block, characters)]
        return FittedTable(width > WIDEST_COLUMN, size, _pages(tabulars))

    for width in (min(COLUMN_WIDTH, page_width), page_width):
        for size in FONT_SIZES:
            for lifted in range(most_lifted + 1):
                if _total(widths[lifted:], size) <= width:
                    return laid_out(width, size, lifted, [values])
    size, blocks, names = FONT_SIZES[-1], [[table.keys]], widths[most_lifted : table.keys]
    if _total([*names, max(widths[table.keys :])], size) > page_width:
        if wraps:
            return fit(_wrapped(table, wraps[0]), page_width, wraps[1:])
        most_lifted, names = table.keys - 1, names[-1:]
    for column in values[1:]:
        if _total([*names, *(widths[position] for position in [*blocks[-1], column])], size) <= page_width:
            blocks[-1].append(column)
        else:
            blocks.append([column])
    return laid_out(page_width, size, most_lifted, blocks)


def _wrapped(table: PrintedTable, characters: int) -> PrintedTable:
    wrapper = textwrap.TextWrapper(characters, break_long_words=False, break_on_hyphens=False)
    return replace(table, rows=[[entry._replace(text=wrapper.fill(entry.text)) for entry in row] for row in table.rows])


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


def _tabulars(table: PrintedTable, lifted: int, values: Sequence[int], characters: int) -> Iterator[Tabular]:
    """Yield the remaining keys with these columns of values, in pieces no longer than a page. Long titles wrap."""
    columns = [*range(lifted, table.keys), *values]
    headings, room = [_heading_lines(table, column) for column in columns], LINES_PER_PAGE - HEADING_LINES
    sections: list[RowGroup] = []
    for section in _sections(table, lifted):
        rows = [[row[column] for column in columns] for row in section.rows]
        title = textwrap.fill(section.title, characters, break_on_hyphens=False)
        most = max(1, (room - 2 - title.count("\n")) // max(map(_height, rows)))
        for start in range(0, len(rows), most):
            piece = RowGroup(title, rows[start : start + most])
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
    return sum(map(_height, section.rows)) + (1 + len(section.title.splitlines()) if section.title else 0)


def _height(row: list[TableEntry]) -> int:
    return 1 + max(entry.text.count("\n") for entry in row)


def _heading_lines(table: PrintedTable, column: int) -> list[str]:
    characters = max(
        [SHORTEST_HEADING_LINE, *(len(line) for row in table.rows for line in row[column].text.split("\n"))]
    )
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

    return max(sum(map(width, line)) for line in entry.text.split("\n")) * (1.12 if entry.bold else 1)
