"""Columns that are made from nested values: a File's `responses` and `fields`, and names such as `data.text`."""

import ast
import json
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from operator import itemgetter
from typing import Any

import jmespath
from jmespath.functions import Functions, signature

from priorscope.common.errors import PriorscopeError, counted, listing
from priorscope.data.files.source import Contents, Row, Source

Lookup = Callable[[Mapping[str, Any]], Any]

SPACE_BETWEEN_ITEMS = re.compile(r"(?<=['\d\]])\s+(?=['\d\[-])")  # NumPy prints ['a' 'b']
MOST_LITERAL_CHARACTERS = 100_000  # Python's parser needs far more memory than the text has


class _ExtraFunctions(Functions):
    @signature({"types": []})  # type: ignore[arg-type, unused-ignore]
    def _func_parse(self, cell: Any) -> Any:
        return parsed(cell)


OPTIONS = jmespath.Options(custom_functions=_ExtraFunctions())


def parsed(cell: Any) -> Any:
    """The list or object that a CSV cell spells out, in JSON or as Python prints it. Any other cell as it is."""
    if not isinstance(cell, str) or not cell.startswith(("[", "{")) or len(cell) > MOST_LITERAL_CHARACTERS:
        return cell
    for parse, text in ((json.loads, cell), (ast.literal_eval, SPACE_BETWEEN_ITEMS.sub(", ", cell))):
        try:
            return parse(text)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    return cell


def search(expression: str, value: Any) -> Any:
    return jmespath.search(expression, value, OPTIONS)


def path_expression(dotted: str) -> str:
    return ".".join(json.dumps(part) for part in dotted.split("."))


def with_nested_columns(source: Source, contents: Contents, holds_objects: bool) -> Contents:
    """The file's columns, then those that are made. One that is made replaces one of the same name."""
    file = source.file
    known = [*contents.header, *file.responses, *file.fields]
    roots = known if holds_objects else [*file.responses, *file.fields]
    paths = {name: path_expression(name) for name in source.wanted if name not in known and _root(name) in roots}
    if not (file.responses or file.fields or paths):
        return contents
    responses = _lookups(source, file.responses, contents.header)
    fields = _lookups(source, file.fields | paths, [*contents.header, *responses])
    made = list(responses | fields)
    header = [*contents.header, *(name for name in made if name not in contents.header)]

    def rows() -> Iterator[Row]:
        unanswered = 0
        for number, cells in contents.rows:
            try:
                records = _one_per_response(dict(zip(contents.header, cells, strict=True)), responses)
                for record in records:
                    for name, lookup in fields.items():
                        record[name] = lookup(record)
            except (ValueError, TypeError) as error:  # JMESPath's errors are ValueErrors
                raise source.error(number, f"`responses` or `fields` do not fit it: {str(error)[:200]}") from error
            unanswered += not records
            for record in records:
                padded = [*cells, *[None] * (len(header) - len(cells))]
                yield (
                    number,
                    [record[name] if name in made else cell for name, cell in zip(header, padded, strict=True)],
                )
        if unanswered:
            source.notes.append(f"{source.name}: left out {counted(unanswered, 'record')} with no response.")

    return replace(contents, header=header, rows=rows())


def _root(name: str) -> str:
    return name.partition(".")[0]


def _lookups(source: Source, expressions: Mapping[str, str], columns: Collection[str]) -> dict[str, Lookup]:
    """Compile the expressions. A column's exact name stands for that column, whatever characters it has."""

    def lookup(expression: str) -> Lookup:
        if expression in columns:
            return itemgetter(expression)
        try:
            compiled = jmespath.compile(expression)
        except ValueError as error:
            raise PriorscopeError(f"{source.name}: {expression!r} is no column and no JMESPath expression.") from error
        return lambda record: compiled.search(record, OPTIONS)

    return {name: lookup(expression) for name, expression in expressions.items()}


def _one_per_response(record: dict[str, Any], responses: Mapping[str, Lookup]) -> list[dict[str, Any]]:
    if not responses:
        return [record]
    lists = [_as_list(lookup(record)) for lookup in responses.values()]
    if len({len(values) for values in lists}) > 1:
        lengths = listing(f"{name} has {len(values)}" for name, values in zip(responses, lists, strict=True))
        raise ValueError(f"the lists differ in length ({lengths}).")
    return [record | dict(zip(responses, values, strict=True)) for values in zip(*lists, strict=True)]


def _as_list(value: Any) -> list[Any]:
    value = parsed(value)
    if value is None or value == "":
        return []
    if isinstance(value, str):
        return value.split(",")
    return value if isinstance(value, list) else [value]
