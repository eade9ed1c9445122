"""xlsx."""

import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any

from priorscope.common.errors import PriorscopeError, suggest
from priorscope.common.spreadsheets import NumberFormat
from priorscope.data.files import limits
from priorscope.data.files.grids import read_grid
from priorscope.data.files.source import Contents, Row, Source

MOST_SHEET_ROWS = 1 << 20  # the format's own limit
FIRST_CUSTOM_FORMAT = 164
# openpyxl has no error of its own for a damaged workbook. Broken XML is a SyntaxError.
DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, LookupError, OSError, SyntaxError, TypeError, ValueError)
MERGED_RANGE = re.compile(rb"""mergeCell\s+ref=["']([A-Z]+)(\d+):[A-Z]+(\d+)""")

Merges = dict[int, dict[int, int]]  # for the first row of each merged range, its first column's index: its last row


def read_workbook(source: Source) -> Contents:
    sheets = {sheet.title: sheet for sheet in _open(source.path, source.name).worksheets}
    if (wanted := source.file.sheet) and wanted not in sheets:
        raise PriorscopeError(f"{source.name} has no sheet {wanted!r}. {suggest(wanted, sheets)}")
    error_values: set[str] = set()
    merges = {name: _merges(source, sheets[name]) for name in ([wanted] if wanted else sheets)}
    formats: dict[str, dict[int, dict[int, NumberFormat]]] = {name: {} for name in merges}
    readings = {
        name: partial(_rows, source, sheets[name], merges[name], error_values, formats[name]) for name in merges
    }
    sheet, contents = read_grid(source, readings, is_workbook=True)
    if len(sheets) > 1:
        source.settled["sheet"] = sheet
    if merges[sheet]:
        source.note_reading(f"{source.name}: a cell that is merged over several rows counts for each of them.")
    return Contents(contents.header, contents.rows, error_values=error_values, formats=formats[sheet])


def visible_sheets(path: Path) -> list[str]:
    """Return the names of a workbook's sheets, if it has several."""
    if path.suffix.lower() not in (".xlsx", ".xlsm") or not path.is_file():
        return []
    sheets = _open(path, str(path)).worksheets
    return [sheet.title for sheet in sheets if sheet.sheet_state == "visible"] if len(sheets) > 1 else []


def _open(path: Path, name: str) -> Any:
    from openpyxl import load_workbook

    with _damage_named(name), warnings.catch_warnings(action="ignore"):  # they are about styles
        with zipfile.ZipFile(path) as archive:
            size = sum(info.file_size for info in archive.infolist())
        limits.check_expansion(name, path.stat().st_size, size, limits.SMALL_WORKBOOK_BYTES)
        # Given a path, openpyxl would insist on the suffix and keep the file open.
        return load_workbook(BytesIO(path.read_bytes()), read_only=True, data_only=True)


def _merges(source: Source, sheet: Any) -> Merges:
    """Find the merged ranges that span rows. openpyxl lists them only where it holds every cell in memory."""
    from openpyxl.utils import column_index_from_string

    merges: Merges = {}
    with _damage_named(source.name), sheet._get_source() as xml:
        for column, first, last in MERGED_RANGE.findall(xml.read()):
            if int(last) > int(first):
                merges.setdefault(int(first), {})[column_index_from_string(column.decode()) - 1] = int(last)
    return merges


def _rows(
    source: Source, sheet: Any, merges: Merges, error_values: set[str], formats: dict[int, dict[int, NumberFormat]]
) -> Iterator[Row]:
    """Each row up to its last value."""
    sheet.reset_dimensions()  # some writers state them wrongly
    merged: dict[int, tuple[int, Any]] = {}  # a column's index: the last row of its latest merged range, and that cell
    with _damage_named(source.name):
        for number, row in enumerate(sheet.iter_rows(), 1):
            limits.check_count(source.name, number, MOST_SHEET_ROWS, "or more rows")
            cells = {index: cell for index, cell in enumerate(row) if cell.value is not None}
            merged |= {index: (last, cells[index]) for index, last in merges.get(number, {}).items() if index in cells}
            if cells:
                cells |= {index: cell for index, (last, cell) in merged.items() if number <= last}
            error_values.update(cell.value for cell in cells.values() if cell.data_type == "e")
            if source.as_saved:
                formats[number] = {index: _format(cell) for index, cell in cells.items() if cell.data_type in "nd"}
            width = max(cells, default=-1) + 1
            yield number, [_value(cells[index].value) if index in cells else None for index in range(width)]


def _format(cell: Any) -> NumberFormat:
    """Return a number's or date's format. A built-in one goes by its id, as Excel shows it in the reader's locale."""
    number: int = cell.style_array.numFmtId
    return number if number < FIRST_CUSTOM_FORMAT else str(cell.number_format)


def _value(value: Any) -> Any:
    return value.replace("_x000D_", "") if isinstance(value, str) else value  # a carriage return, as Excel stores it


@contextmanager
def _damage_named(name: str) -> Iterator[None]:
    try:
        yield
    except DAMAGE as error:
        raise PriorscopeError(f"{name} is not an xlsx workbook, or is damaged or has a password.") from error
