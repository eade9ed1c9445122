"""Headers, labels and annotators as people type them: in any case, with stray spaces, `1.0` for `1`."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence

from priorscope.common.errors import PriorscopeError, suggest

NUMBER = re.compile(r"[-+]?\d+(\.\d+)?")
INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200e\u200f\u2060\ufeff"))
# What R, pandas, SQL, spreadsheets, Stata and surveys write for "no value", as they spell it.
MISSING_MARKS = ("NA", "<NA>", "NaN", "nan", "NULL", "\\N", "#N/A", "#NULL!", ".", "-99", "-999", "-9999")
# By their keys: those, spreadsheets' errors, and what people type. Any may be a class too.
PERHAPS_MISSING = {mark.casefold() for mark in MISSING_MARKS} | {"#div/0!", "#name?", "#num!", "#ref!", "#value!"}
PERHAPS_MISSING |= {"n/a", "n.a.", "-", "?", "missing", "unlabeled", "unlabelled", "todo", "tbd", "skip", "skipped"}
PERHAPS_MISSING |= {"k.a.", "uncodable", "uncodeable", "uncoded", "not coded"}


def tidy(name: str) -> str:
    text = " ".join(unicodedata.normalize("NFC", name).translate(INVISIBLE).split())
    return re.sub(r"^(-?\d+)[.,]0{1,2}$", r"\1", text)


def name_key(name: str) -> str:
    return tidy(unicodedata.normalize("NFKC", name)).casefold()


def bare_name(column: str) -> str:
    """A column's key without the prefix that a tool gave it, as in `Input.text`, `INPUT:text` and `data.text`."""
    return name_key(re.split(r"[.:]", column)[-1])


def column_position(column: str, header: Sequence[str], source: str) -> int:
    """Find a column by its exact name, or else ignoring case and stray spaces. `source` names the table in errors."""
    exact = [index for index, name in enumerate(header) if name == column]
    found = exact or [index for index, name in enumerate(header) if name_key(name) == name_key(column)]
    if len(found) > 1:
        raise PriorscopeError(f"{source} has {len(found)} columns named {column!r}.")
    if not found:
        raise PriorscopeError(f"{source} has no column {column!r}. {suggest(column, header)}")
    return found[0]


def match_names(spellings: Iterable[str], known: Iterable[str]) -> dict[str, str]:
    """The known name that each spelling stands for. Those that fit none, or several, are left out."""
    by_key: dict[str, list[str]] = {}
    for name in known:
        by_key.setdefault(name_key(name), []).append(name)
    matches = {}
    for spelling in spellings:
        fits = by_key.get(name_key(spelling), [])
        fits = [name for name in fits if name == spelling.strip()] or fits
        if len(fits) == 1:
            matches[spelling] = fits[0]
    return matches


def distinct_names(counts: Mapping[str, int]) -> list[str]:
    """The commonest spelling of each name, in natural order."""
    names: dict[str, str] = {}
    for spelling in sorted(counts, key=lambda spelling: (-counts[spelling], spelling)):
        names.setdefault(name_key(spelling), tidy(spelling))
    return sorted(filter(None, names.values()), key=natural_order)


def natural_order(name: str) -> list[tuple[int, str]]:
    return [(int(part), "") if part.isdecimal() else (-1, part) for part in re.split(r"(\d{1,99})", name.casefold())]
