"""Find the header in a grid of cells, which is what CSV files and workbooks are, and the rows under it."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice, zip_longest
from typing import Any, NamedTuple

from priorscope.common.errors import PriorscopeError, counted, listing
from priorscope.data.files import limits
from priorscope.data.files.source import Contents, Row, Source, UnstatedKeyError, as_text
from priorscope.data.names import NUMBER, name_key

HEADER_SEARCH_ROWS = 50
FEWEST_ROWS = 5  # under a header, for what they all have in common to be evidence
SUBHEADING_MARK = ": "  # between a heading and a subheading, in a column's name

# The ways a file might be read, one for each delimiter or sheet. The header decides among them.
Readings = Mapping[str, Callable[[], Iterator[Row]]]
Grid = list[list[str]]


class HeaderRow(NamedTuple):
    """A row that may be the header."""

    wanted_columns: int  # how many of them it names
    plausible: bool  # it is about as wide and as full as the rows around it
    rows_alike: int
    number: int
    reading: str
    cells: list[str]
    below: Grid  # the next rows that are not empty

    @property
    def rank(self) -> tuple[int, bool, int, int]:
        return self.wanted_columns, self.plausible, self.rows_alike, -self.number


def read_grid(source: Source, readings: Readings, *, is_workbook: bool) -> tuple[str, Contents]:
    """The reading that fits, and what it gives."""
    if header := source.file.columns:
        reading = next(iter(readings))
        return reading, Contents(header, _body(source, readings[reading](), header, is_workbook))
    best = _best_header(source, readings, is_workbook)
    rows = readings[best.reading]()
    if above := sum(bool(_filled(cells)) for _, cells in islice(rows, best.number - 1)):
        skipped = counted(above, "row above it was", "rows above it were")
        source.notes.append(f"{source.name}: the header is row {best.number}; {skipped} skipped.")
    for _ in range(source.file.header_rows):
        next((row for row in rows if _filled(row[1])), None)
    header = _whole_header(source, best, is_workbook)
    names = header
    if source.file.subheadings and best.below:
        names = _with_subheadings(header, best.below[0])
    elif source.file.header_rows == 1 and _has_second_row(header, best.below):
        source.settled["header_rows"] = 2
        if _with_subheadings(header, best.below[0]) != header:
            source.settled["subheadings"] = True
    return best.reading, Contents(names, _body(source, rows, header, is_workbook))


def _best_header(source: Source, readings: Readings, is_workbook: bool) -> HeaderRow:
    """The row that names the most wanted columns or, failing that, looks most like a header."""
    candidates: list[HeaderRow] = []
    failure = None
    for reading, read in readings.items():
        head = {}
        try:
            for number, cells in islice(read(), HEADER_SEARCH_ROWS):
                limits.check_count(f"{source.name}, row {number},", len(cells), limits.MOST_COLUMNS, "cells")
                if _filled(cells):
                    head[number] = [as_text(cell) for cell in cells]
        except PriorscopeError as error:  # perhaps only the wrong delimiter; if not, it recurs in the body
            failure = failure or error
        candidates += _candidates(source, reading, head, is_workbook)
    if not candidates:
        raise failure or PriorscopeError(f"{source.name} has no rows.")
    best = max(candidates, key=lambda candidate: candidate.rank)
    rivals = dict.fromkeys(candidate.reading for candidate in candidates if candidate.rank[:2] == best.rank[:2])
    if is_workbook and len(rivals) > 1 and best.wanted_columns == len(set(map(name_key, source.wanted))):
        raise PriorscopeError(
            f"{source.name} has such a table on the sheets {listing(rivals)}. Choose a `sheet` (--sheet)."
        )
    return best


def _candidates(source: Source, reading: str, head: dict[int, list[str]], is_workbook: bool) -> Iterator[HeaderRow]:
    wanted = {name_key(column) for column in source.wanted}
    rows = list(head.values())
    widths = Counter(len(cells) for cells in rows if len(cells) > 1)
    usual_width = max(widths, key=widths.__getitem__, default=0)
    rows_alike = len(rows) if is_workbook else widths[usual_width]
    fullest = max(map(_filled, rows), default=0)
    for place, (number, cells) in enumerate(head.items()):
        below, filled = rows[place + 1 :], _filled(cells)
        named = len(wanted & {name_key(source.file.rename.get(cell, cell)) for cell in cells})
        is_wider = len(cells) > usual_width > 0
        fits_width = len(cells) == usual_width or (is_wider and (is_workbook or source.file.pad_rows))
        distinct = {cell.strip() for cell in cells} - {""}  # a title has one, even if it is repeated in every cell
        fits = len(distinct) >= 2 and (
            (fits_width and filled >= fullest - 1)
            or ((fits_width or is_wider or is_workbook) and 2 * filled >= fullest and _heads_data(cells, below))
            or ((fits_width or is_workbook) and _has_second_row(cells, below))
            or (not is_workbook and _lacks_row_names_cell(cells, below))
        )
        names_all = named == len(wanted) > 1
        yield HeaderRow(named, fits or names_all, rows_alike if fits else 0, number, reading, cells, below)


def _heads_data(cells: list[str], below: Grid) -> bool:
    """Whether a row of another width than the rest is their header: labels recur further down, and names do not."""
    return bool(below) and _recurring(cells, below) == 0 and _recurring(below[0], below[1:]) > 0


def _recurring(cells: list[str], below: Grid) -> int:
    """How many of a row's cells occur again in their columns, in rows that are not its copies."""
    others = [row for row in below if row != cells]
    filled = [(index, cell) for index, cell in enumerate(cells) if cell.strip()]
    return sum(any(row[index : index + 1] == [cell] for row in others) for index, cell in filled)


def _has_second_row(header: list[str], below: Grid) -> bool:
    """Whether the next row holds subheadings. The first column, such as an id, has none, yet a value in every row."""
    if len(below) <= FEWEST_ROWS:
        return False
    second, *body = below
    if not header[0].strip() or second[0].strip() not in ("", header[0].strip()) or second == header:
        return False
    if not all(row[0].strip() for row in body):
        return False
    if any(cell.strip() and not name.strip() for name, cell in zip_longest(header, second, fillvalue="")):
        return not _recurring(header, body)
    return _filled(second) > 1 and _heads_data(second, body) and not any(map(NUMBER.fullmatch, second))


def _with_subheadings(header: list[str], second: list[str]) -> list[str]:
    """Name each column under a heading that spans several as `heading: subheading`."""
    names, heading = list(header), ""
    subheadings = [cell.strip() for cell in (*second, *[""] * len(header))]
    for index, name in enumerate(header):
        heading = name.strip() or heading
        is_spanned = any(not header[at].strip() and subheadings[at] for at in range(index, len(header))[:2])
        if is_spanned and subheadings[index]:
            names[index] = f"{heading}{SUBHEADING_MARK}{subheadings[index]}"
    return names


def _lacks_row_names_cell(header: list[str], below: Grid) -> bool:
    """Whether each row starts with a name that has no cell in the header, as R's `write.table` has it."""
    if len(below) < 2 or any(len(row) != len(header) + 1 for row in below) or not any(row[-1] for row in below):
        return False
    names = {row[0] for row in below}
    if re.search(r"(id|no|nr|number|#)\W*$", name_key(header[0])) and any(" " in row[1].strip() for row in below):
        return False  # the ids are under their own name, so it is the last column that has none
    return len(names) == len(below) and all(re.fullmatch(r"\S+" if header[2:] else r"\S*\d\S*", name) for name in names)


def _whole_header(source: Source, best: HeaderRow, is_workbook: bool) -> list[str]:
    """Return the header, with a blank name for each column that has no cell in it."""
    if is_workbook:
        return [*best.cells, *[""] * (max(map(len, best.below), default=0) - len(best.cells))]
    if source.file.row_names:
        return ["", *best.cells]
    if _lacks_row_names_cell(best.cells, best.below):
        message = (
            f"{source.name}: every row has one cell more than the header. If that is the row's name, which R's "
            "write.table puts first, set `row_names: true`."
        )
        raise UnstatedKeyError(message, "row_names", True)
    return best.cells


def _filled(cells: Sequence[Any]) -> int:
    return sum(bool(_stripped(cell)) for cell in cells)


def _stripped(cell: Any) -> str:
    return as_text(cell).strip()


def _body(source: Source, rows: Iterator[Row], header: list[str], is_workbook: bool) -> Iterator[Row]:
    width = len(header)
    named_width = max((index + 1 for index, name in enumerate(header) if name.strip()), default=0)
    stripped = _stripped if is_workbook else str.strip
    for number, cells in rows:
        if not any(map(stripped, cells)):
            continue
        if cells in (header, header[:named_width]):
            source.notes.append(f"{source.name}: row {number} repeats the header and was skipped.")
            continue
        if len(cells) != width:
            if not is_workbook:  # a workbook's rows simply end at their last filled cell
                _check_width(source, number, cells, width, named_width)
            elif _filled(cells[width:]):
                source.notes.append(f"{source.name} has cells to the right of its table, which are not read.")
            cells = [*cells[:width], *[""] * (width - len(cells))]
        yield number, cells


def _check_width(source: Source, number: int, cells: Sequence[str], width: int, named_width: int) -> None:
    problem = f"it has {counted(len(cells), 'cell')}, and the header has {width}."
    if any(map(str.strip, cells[width:])):
        raise source.error(number, f"{problem} A text with the delimiter in it needs quotes.")
    if len(cells) < named_width and not source.file.pad_rows:
        advice = "If only empty cells are missing at its end, set `pad_rows: true` (--pad-rows)."
        raise source.error(number, f"{problem} {advice}")
