"""The error that users see as one message, without a traceback."""

import reprlib
from collections.abc import Collection, Iterable
from difflib import get_close_matches

LONGEST_QUOTE = 80  # characters


class PriorscopeError(Exception):
    """Something the user can put right; the message says what."""


class DamagedFileError(PriorscopeError, ValueError):
    def __init__(self, path: object) -> None:
        super().__init__(f"{path} is damaged. Delete it, and `priorscope run` makes it again.")


def suggest(wrong: str, valid: Iterable[str]) -> str:
    """A sentence with the nearest valid name, or with the choices when none is near."""
    choices = list(valid)
    if nearest := get_close_matches(wrong[:LONGEST_QUOTE], choices, n=1):
        return f"Did you mean {nearest[0]!r}?"
    return f"Choose from: {listing(choices, most=30)}."


def one_of(flag: str, given: object, known: Collection[str]) -> str:
    """The value of a flag, which may be left out if there is only one."""
    if given is None:
        if len(known) > 1:
            raise PriorscopeError(f"Choose one of {listing(known, 30)} with --{flag}.")
        return next(iter(known))
    if given not in known:
        raise PriorscopeError(f"There is no {flag} {given!r}. {suggest(str(given), known)}")
    return str(given)


def listing(items: Iterable[object], most: int = 8) -> str:
    names = [shortened(str(item)) for item in items]
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def counted(count: int, one: str, several: str = "") -> str:
    """`1 row` or `1,200 rows`. Give `several` where adding an s is not enough."""
    return f"{count:,} {one if count == 1 else several or one + 's'}"


def quoted(value: object) -> str:
    """A user's value for a message. It is short, and quick to make, however large or nested the value is."""
    brief = reprlib.Repr()
    brief.maxlevel, brief.maxstring, brief.maxother = 2, LONGEST_QUOTE, LONGEST_QUOTE
    return shortened(brief.repr(value), 2 * LONGEST_QUOTE)


def shortened(text: str, most: int = LONGEST_QUOTE) -> str:
    return text if len(text) <= most else text[: most - 3] + "..."
