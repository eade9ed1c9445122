"""JSON Lines, a JSON list of objects, an object that holds one such list, and the layouts that `orient` names."""

import json
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import pandas as pd

from priorscope.common.errors import PriorscopeError
from priorscope.data.files import limits
from priorscope.data.files.source import Contents, Source, UnstatedKeyError

KEY_COLUMN = "id"  # holds each record's key, with `orient: index`

Records = Iterator[tuple[int, dict[str, Any]]]


def read_json(source: Source) -> Contents:
    """Read any layout. JSON Lines is read twice, first for its keys, so that it is never in memory whole."""
    whole = None if _is_json_lines(source) else _whole_file(source)

    def records() -> Records:
        for number, record in _line_by_line(source) if whole is None else enumerate(whole, 1):
            if not isinstance(record, dict):
                raise source.error(number, "expected an object with a key for each column.")
            yield number, record

    keys: dict[str, None] = {}
    for _, record in records():
        if not record.keys() <= keys.keys():
            keys.update(dict.fromkeys(record))
            limits.check_count(source.name, len(keys), limits.MOST_COLUMNS, "or more columns")
    header = list(keys)
    return Contents(header, ((number, list(map(record.get, header))) for number, record in records()))


def parse_json(text: str, name: str, lines_before: int = 0) -> Any:
    try:
        return DECODER.decode(text)
    except json.JSONDecodeError as error:
        raise PriorscopeError(f"{name}, line {lines_before + error.lineno}: invalid JSON: {error.msg}.") from None
    except RecursionError:
        raise PriorscopeError(f"{name}, line {lines_before + 1}: the JSON is nested too deeply.") from None
    except ValueError:
        raise PriorscopeError(f"{name}, line {lines_before + 1}: a number has too many digits.") from None


DECODER = json.JSONDecoder(parse_constant=lambda _: None)  # Python writes NaN for a missing value


def _is_json_lines(source: Source) -> bool:
    head = list(islice(filter(None, map(str.strip, source.lines())), 2))
    return len(head) == 2 and head[0].startswith("{") and head[0].endswith("}")


def _line_by_line(source: Source) -> Records:
    for index, line in enumerate(source.lines()):
        if line := line.strip():
            yield index + 1, parse_json(line, source.name, index)


def _whole_file(source: Source) -> list[Any]:
    text = "".join(source.lines())
    whole = parse_json(text, source.name) if text.strip() else []
    if isinstance(whole, list):
        return whole
    if not isinstance(whole, dict):
        return [whole]
    if source.file.orient:
        return _oriented(source, whole)
    lists = [value for value in whole.values() if isinstance(value, list) and value and isinstance(value[0], dict)]
    if len(lists) == 1:
        return lists[0]
    if orient := _likely_orient(whole):
        message = f"{source.name} is not a list of records. It looks as if it needs `orient: {orient}`."
        raise UnstatedKeyError(message, "orient", orient)
    return [whole]


def _oriented(source: Source, whole: dict[str, Any]) -> list[Any]:
    try:
        if source.file.orient == "index":
            return [{KEY_COLUMN: key} | record for key, record in whole.items()]
        if source.file.orient == "split":
            frame = pd.DataFrame(whole["data"], columns=whole["columns"], dtype=object)
        else:
            limits.check_count(source.name, len(whole), limits.MOST_COLUMNS, "columns")
            frame = pd.DataFrame(whole, dtype=object)
    except (KeyError, TypeError, ValueError) as error:
        raise PriorscopeError(f"{source.name} does not fit `orient: {source.file.orient}`: {error}") from error
    return list(frame.to_dict("records"))


def _likely_orient(whole: dict[str, Any]) -> str | None:
    """Guess `orient`: a table has more rows than columns, and its rows are numbered more often than its columns."""
    values = list(whole.values())
    if {"columns", "data"} <= whole.keys():
        return "split"
    if values and all(isinstance(value, list) for value in values):
        return "columns"
    if not values or not all(isinstance(value, dict) for value in values):
        return None
    if all(key.isdecimal() for key in whole):
        return "index"
    inner_keys = set(chain.from_iterable(values))
    return "columns" if len(inner_keys) > len(whole) or all(key.isdecimal() for key in inner_keys) else "index"
