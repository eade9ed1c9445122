"""Text files: CSV, TSV, R's tables and fastText's lines."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from typing import Literal

from priorscope.common.errors import PriorscopeError
from priorscope.data.files import limits
from priorscope.data.files.grids import HEADER_SEARCH_ROWS, read_grid
from priorscope.data.files.source import Contents, Row, Source, UnstatedKeyError

DELIMITERS = ",\t;|"
OPENING_QUOTE = re.compile(r'(^|\t) *"')
QUOTED_NAMES = re.compile(r'"[^"]*"(([ ,;\t])"[^"]*")+\n')  # the header that R's write.table writes
FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__([^\s,;]+)(?!\S)")
QUOTING_RULES = {
    "backslash": 'quotes around a cell are taken off, and \\" inside one is a quote',
    "csv": "quotes around a cell are taken off, as in CSV",
    "none": "every quote is part of the text",
}


def read_delimited(source: Source) -> Contents:
    csv.field_size_limit(limits.MOST_CHARACTERS)
    file, first_line = source.file, next(source.lines(), "")
    if FASTTEXT_LABEL.search(first_line) and not (file.format or file.columns or file.delimiter):
        raise UnstatedKeyError(f"{source.name} has __label__ lines. Set `format: fasttext`.", "format", "fasttext")
    if first_line.startswith("#FORMAT=WebAnno") and not file.columns:
        raise PriorscopeError(f"{source.name} is WebAnno TSV, with a row for each word. A row for each text is needed.")
    r_delimiter = match[2] if (match := QUOTED_NAMES.fullmatch(first_line)) else None
    delimiters = _likely_delimiters(source, r_delimiter)
    quoting = {delimiter: file.quoting or _quoting(source, delimiter, r_delimiter) for delimiter in delimiters}
    readings = {delimiter: partial(_rows, source, delimiter, quoting[delimiter]) for delimiter in delimiters}
    delimiter, contents = read_grid(source, readings, is_workbook=False)
    if delimiter != delimiters[0]:
        source.settled["delimiter"] = delimiter
    if (rule := quoting[delimiter]) and not file.quoting:
        source.settled["quoting"] = rule
        source.note_reading(
            f"{source.name} is read with `quoting: {rule}`: {QUOTING_RULES[rule]}. "
            "State that key to keep the rule when rows are added."
        )
    return contents


def read_fasttext(source: Source) -> Contents:
    """Each line is a text with its labels, which are the words that start with `__label__`."""
    lines = enumerate(source.lines(), 1)
    rows = ((number, [FASTTEXT_LABEL.sub("", line).strip(), FASTTEXT_LABEL.findall(line)]) for number, line in lines)
    return Contents(["text", "label"], rows)


def _likely_delimiters(source: Source, r_delimiter: str | None) -> list[str]:
    """The usual one for the file's suffix, then any other that occurs near the top."""
    if source.file.delimiter:
        return [source.file.delimiter]
    usual = "\t" if source.path.suffix.lower() == ".tsv" or source.file.format == "tsv" else ","
    head = list(islice(source.lines(), HEADER_SEARCH_ROWS))
    others = [other for other in DELIMITERS if other != usual and any(other in line for line in head)]
    return [usual, " "] if r_delimiter == " " else [usual, *others]


def _quoting(source: Source, delimiter: str, r_delimiter: str | None) -> str | None:
    """Return the rule for quotes, or None where no other than CSV's comes into question."""
    if delimiter == r_delimiter and any('\\"' in line for line in source.lines()):
        is_valid = {rule: _is_valid(_rows(source, delimiter, rule)) for rule in ("csv", "backslash")}
        if is_valid["backslash"] and not is_valid["csv"]:
            return "backslash"
    return _tab_quoting(source) if delimiter == "\t" else None


def _is_valid(rows: Iterator[Row]) -> bool:
    try:
        deque(rows, maxlen=0)
    except PriorscopeError:
        return False
    return True


def _tab_quoting(source: Source) -> str | None:
    """Return a tab-separated file's rule for quotes, or None if no cell starts with one, so that either fits."""
    if not any('"' in line and OPENING_QUOTE.search(line) for line in source.lines()):
        return None
    try:
        for cells in csv.reader(source.lines(), delimiter="\t", strict=True):
            if any("\t" in cell and "\n" in cell for cell in cells):
                return "none"  # two stray quotes have swallowed the rows between them
    except csv.Error:
        return "none"
    return "csv"


def _rows(source: Source, delimiter: str, quoting: str | None) -> Iterator[Row]:
    def parse(lines: Iterable[str], skip_spaces: bool, strict: bool = True) -> Iterator[list[str]]:
        style: Literal[0, 3] = csv.QUOTE_NONE if quoting == "none" else csv.QUOTE_MINIMAL
        if quoting == "backslash":
            lines = (line.replace('\\"', '""') for line in lines)
        return csv.reader(lines, delimiter=delimiter, strict=strict, skipinitialspace=skip_spaces, quoting=style)

    def with_spaces() -> Iterator[list[str]]:
        """Skipping the spaces lets `a, "b, c"` be two cells. They are put back where that changes nothing else."""
        row_lines: list[str] = []
        for cells in parse(_recorded(source.lines(), row_lines), skip_spaces=True):
            exact = next(parse(row_lines, skip_spaces=False, strict=False))
            row_lines.clear()
            yield exact if [cell.lstrip(" ") for cell in exact] == [cell.lstrip(" ") for cell in cells] else cells

    is_exact = bool(source.file.delimiter) or delimiter == " "  # a stated delimiter is taken exactly
    rows = with_spaces() if source.as_saved and not is_exact else parse(source.lines(), skip_spaces=not is_exact)
    number = 0
    try:
        for number, cells in enumerate(rows, 1):
            yield number, cells
    except csv.Error as error:
        problem = "a quote is not closed where its cell ends. Quotes inside a cell are doubled."
        if "field limit" in str(error):
            problem = f"a cell has over {limits.MOST_CHARACTERS:,} characters, or {problem}"
        raise source.error(number + 1, problem) from error


def _recorded(lines: Iterator[str], record: list[str]) -> Iterator[str]:
    for line in lines:
        record.append(line)
        yield line
