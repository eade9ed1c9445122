"""Which function reads which format, and the short readers: lines, SPSS, Stata and the pickles of StaICC."""

import pickle
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NoReturn

from priorscope.common.errors import PriorscopeError
from priorscope.config.files import InMemory
from priorscope.data.files import limits
from priorscope.data.files.delimited import read_delimited, read_fasttext
from priorscope.data.files.frames import read_frame
from priorscope.data.files.json_records import read_json
from priorscope.data.files.parquet import read_parquet
from priorscope.data.files.source import Contents, Row, Source
from priorscope.data.files.workbooks import read_workbook

SUFFIXES = {
    ".tsv": "tsv",
    ".tab": "tsv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "json",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".xlsx": "xlsx",
    ".xlsm": "xlsx",
    ".sav": "sav",
    ".zsav": "sav",
    ".dta": "dta",
}
UNREAD_SUFFIXES = (".xls", ".ods", ".numbers", ".rds", ".rda", ".rdata", ".sas7bdat", ".feather", ".arrow")
FLAT_FORMATS = ("csv", "tsv", "xlsx", "lines")  # their cells hold no objects, and their readers decide what a row is


def format_of(source: Source) -> str:
    if isinstance(source.file.path, InMemory):
        return "frame"
    suffix = source.path.suffix.lower()
    if not source.file.format and suffix in UNREAD_SUFFIXES:
        raise PriorscopeError(f"{source.name}: {suffix} files are not read. Save it as xlsx or CSV.")
    return source.file.format or SUFFIXES.get(suffix, "csv")


def read_lines(source: Source) -> Contents:
    pattern = re.compile(source.file.pattern)

    def rows() -> Iterator[Row]:
        for number, line in enumerate(source.lines(), 1):
            if not (match := pattern.fullmatch(line.rstrip("\n"))):
                raise source.error(number, f"the line does not match `{pattern.pattern}`.")
            yield number, list(match.groupdict("").values())

    return Contents(list(pattern.groupindex), rows())


class _PlainUnpickler(pickle.Unpickler):
    """Refuses globals, so that a pickle can build only lists, strings and numbers, and run no code."""

    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"it refers to {module}.{name}, and only plain data is read")


def read_staicc(source: Source) -> Contents:
    try:
        with source.path.open("rb") as file:
            rows = [[str(text), str(label)] for [text], label in _PlainUnpickler(file).load()]
    except (pickle.UnpicklingError, EOFError, TypeError, ValueError, LookupError, AttributeError) as error:
        raise PriorscopeError(f"{source.name} is not a StaICC dataset: {error}.") from error
    return Contents(["text", "label"], enumerate(rows, 1))


def read_spss(source: Source) -> Contents:
    import pyreadstat

    return _read_statistics(source, pyreadstat.read_sav, "SPSS")


def read_stata(source: Source) -> Contents:
    import pyreadstat

    return _read_statistics(source, pyreadstat.read_dta, "Stata")


def _read_statistics(source: Source, read: Callable[..., Any], program: str) -> Contents:
    """Read an SPSS or Stata file. A value that has a label is that label, and a missing value an empty cell."""
    from pyreadstat import PyreadstatError, ReadstatError

    try:
        _, stated = read(source.path, metadataonly=True, encoding=source.file.encoding, output_format="dict")
        rows = stated.number_rows or 0  # some writers do not state it
        limits.check_count(source.name, rows, limits.MOST_ROWS, "rows")
        limits.check_count(source.name, rows * stated.number_columns * 8, limits.MOST_BYTES, "or more bytes of values")
        columns, stated = read(source.path, encoding=source.file.encoding, output_format="dict")
    except (PyreadstatError, ReadstatError, ValueError, OverflowError) as error:
        raise PriorscopeError(
            f"{source.name} is not a readable {program} file, or needs its `encoding` stated: {error}"
        ) from error
    labelled = [
        [_labelled(value, stated.variable_value_labels.get(name, {})) for value in values]
        for name, values in columns.items()
    ]
    return Contents(list(columns), enumerate(zip(*labelled, strict=True), 1))


def _labelled(value: Any, labels: Mapping[Any, str]) -> Any:
    if labels.get(value):
        return labels[value]
    return int(value) if isinstance(value, float) and value.is_integer() else value  # SPSS has only floats


READERS: dict[str, Callable[[Source], Contents]] = {
    "csv": read_delimited,
    "tsv": read_delimited,
    "jsonl": read_json,
    "json": read_json,
    "parquet": read_parquet,
    "frame": read_frame,
    "xlsx": read_workbook,
    "sav": read_spss,
    "dta": read_stata,
    "fasttext": read_fasttext,
    "lines": read_lines,
    "staicc": read_staicc,
}
