"""Cells that hold any number of labels."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

import pandas as pd

from priorscope.config.files import DataFile
from priorscope.data.names import MISSING_MARKS, match_names, name_key

NONE = "none"  # the empty set
USUAL_SEPARATORS = ",;|"
POSSIBLE_SEPARATORS = ";|#,/+\n"
JOINER = "\x1f"  # between members once they have been told apart, since a label may hold any of the above
TICK_SIGNS = {"x", "✓", "✔", "√", "☑"}
TICKED = {"1", "true", "yes", "y", *TICK_SIGNS}
UNTICKED = {"0", "false", "no", "n", ""}
FILLERS = {"", "-", *MISSING_MARKS}  # in a column that a row does not need


def members(cell: str, separator: str | None = None) -> list[str]:
    """Split a cell into labels. Without a `separator`, `a, b`, `a; b`, `a|b` and `['a', 'b']` are the same set."""
    pattern = re.escape(separator) if separator else f"[{USUAL_SEPARATORS}]"
    names = [name.strip().strip("'\"") for name in re.split(pattern, cell.strip().strip("[]"))]
    names = [name for name in names if name]
    return [] if [name_key(name) for name in names] == [NONE] else names


def joined_members(cells: pd.Series, file: DataFile | None = None) -> pd.Series:
    """Each cell's members, with `JOINER` between them. `recode` applies to a whole cell or else to each member."""
    separator, recode = (file.label_separator, file.recode) if file else (None, {})
    distinct = cells.unique()
    whole_cells = match_names(distinct, recode)
    sets = {cell: [cell] if cell in whole_cells else members(cell, separator) for cell in distinct}
    recoded = match_names({name for names in sets.values() for name in names}, recode)

    def final_names(name: str) -> list[str]:
        return members(recode[recoded[name]], separator) if name in recoded else [name]

    joined = {cell: JOINER.join(new for name in names for new in final_names(name)) for cell, names in sets.items()}
    return cells.map(joined).astype("str")


def gathered(columns: list[str] | dict[str, str], cells: Sequence[str]) -> list[str]:
    """A File's `gather`, for one row: the cells that are filled, or the labels that a mapping gives their columns."""
    if isinstance(columns, list):
        return [cell.strip() for cell in cells if cell.strip() not in FILLERS]
    marks = zip(columns.values(), cells, strict=True)
    return [label for label, cell in marks if cell.strip() not in FILLERS and name_key(cell) not in UNTICKED]


def split_members(joined: str) -> list[str]:
    return joined.split(JOINER) if joined else []


def count_members(sets: Iterable[tuple[list[str], int]]) -> dict[str, int]:
    """How often each member occurs, from each set and how often that does."""
    counts: Counter[str] = Counter()
    for names, count in sets:
        counts.update(dict.fromkeys(names, count))
    return counts


def likely_separator(cells: Collection[str]) -> tuple[str, bool] | None:
    """The character that seems to separate labels in these distinct cells, and whether that is all but certain.

    In sets, the same labels come back in other combinations, and alone or in another place.
    The halves of "No, not satisfied" and "Yes, a lot" do not.
    """
    evidence = []
    for separator in POSSIBLE_SEPARATORS:
        sets = {tuple(map(name_key, members(cell, separator))) for cell in cells}
        combined = {name for names in sets if len(names) > 1 for name in names}
        occurrences = Counter(name for names in sets for name in set(names))
        places = Counter(name for name, _ in {(name, place) for names in sets for place, name in enumerate(names)})
        recurring = [name for name in combined if occurrences[name] > 1]
        if any((name,) in sets or places[name] > 1 for name in recurring):
            is_certain = separator in ";|#" or 2 * len(recurring) > len(combined)
            evidence.append((is_certain, len(recurring), separator))
    if not evidence:
        return None
    is_certain, _, separator = max(evidence, key=lambda found: found[:2])
    return separator, is_certain
