"""One label, or one set of labels, that is spread over several columns, and the `gather` that collects it.

In *slots* (Code 1, Code 2, ...) a column may hold any label. Among *choices*, each column stands for one label.
"""

import re
from collections.abc import Callable, Iterator
from itertools import groupby, pairwise

import numpy as np
import pandas as pd

from priorscope.data.fields import MOST_LABELS
from priorscope.data.label_sets import FILLERS, JOINER, TICKED, gathered, likely_separator
from priorscope.data.names import NUMBER, name_key
from priorscope.labelling.init.guessing.columns import FINAL, Columns, Gather, is_person, sharing_values
from priorscope.labelling.init.guessing.guesses import Hints

ORDINALS = r"primary|secondary|tertiary|main|other|additional|first|second|third|fourth|fifth|\d(st|nd|rd|th)"
SLOT_NUMBER = re.compile(rf"([ _.#(-]*\d+\)?|[ _-][a-h])$|(?<![a-z])({ORDINALS})(?![a-z])", re.IGNORECASE)
SLOT_NAME = re.compile(r"(code|theme|topic|tag|label|category|choice|reason)s?$", re.IGNORECASE)
QUESTION = re.compile(r"(.+?)(:::|: |_\d+$)")  # as in Potato's topic:::fares, a subheading, and Qualtrics's Q3_1
MOST_AGREEMENT = 0.05  # between slots, where a code was typed twice; annotators agree more often by chance alone
FEWEST_PAIRS = 8  # of filled cells in a row, to say that columns never agree where their names do not suggest it
NEARLY_ALL = 0.9
NO_FURTHER_LABEL = {"0", "none", "n/a"}


def spread_labels(columns: Columns, hints: Hints) -> dict[str, Gather]:
    """Each group of such columns, under a name for the column that gathers them."""
    if len(hints.label) > 1:
        named = [columns.exact(name) for name in hints.label]
        are_slots = hints.multilabel is not False and _are_slots(columns, named, hints, bool(hints.multilabel))
        are_choices = all(map(columns.is_marked, named)) or all(map(QUESTION.match, named))
        gather = named if are_slots else _choices(columns, named, is_question=True) if are_choices else None
        return {"label": gather} if gather else {}
    if "label" in columns.export.roles:
        return {}
    taken = set(map(name_key, (*hints.text, hints.annotator or "")))
    free = [name for name in columns.usable if name_key(name) not in taken]
    groups = [
        *_choice_groups(columns, free),
        *(() if hints.multilabel is False else _slot_groups(columns, free, hints)),
    ]
    found: dict[str, Gather] = {}
    for name, gather in groups:
        others = {name_key(other) for other in (*columns.cells, *found) if other not in gather}
        if not name or name_key(name) in others:
            name = f"{next(iter(gather))} to {list(gather)[-1]}"
        if not {name_key(column) for column in gather if column != name} & set(map(name_key, hints.label)):
            found[name] = gather
    return found


def with_gathered(cells: pd.DataFrame, groups: dict[str, Gather]) -> pd.DataFrame:
    """The table with one column in place of each group."""
    made = {
        name: [JOINER.join(gathered(gather, row)) for row in cells.reindex(columns=list(gather), fill_value="").values]
        for name, gather in groups.items()
    }
    members = [column for gather in groups.values() for column in gather]
    return cells.drop(columns=members, errors="ignore").assign(**made)


def slot_fillers(slots: pd.DataFrame) -> set[str]:
    """What stands in the later slots for no further label, and so never in the first. The cells are in lower case."""
    coded = slots[slots.iloc[:, 0] != ""]
    fillers = NO_FURTHER_LABEL & set(np.unique(coded))
    if len(coded) and (coded != "").all(axis=None):  # no slot is left empty, so something such as 99 may fill them up
        commonest = coded.iloc[:, -1].mode().iloc[0]
        fillers |= {commonest} if not commonest.isalpha() or ((coded == commonest).sum(axis=1) > 1).any() else set()
    return fillers - set(coded.iloc[:, 0])


def _choice_groups(columns: Columns, free: list[str]) -> Iterator[tuple[str, Gather]]:
    def question(name: str) -> str | None:
        if match := QUESTION.match(name):
            return match[1] if columns.mark(name) else None
        return "" if columns.is_marked(name) else None

    for name, run in groupby(free, question):
        if name is not None and (gather := _choices(columns, list(run), is_question=bool(name))):
            yield name, gather


def _choices(columns: Columns, names: list[str], is_question: bool) -> Gather | None:
    """None for plain ticks that have no heading and are not one to a row: those are `label_columns`, or annotators."""
    marks = [columns.mark(name) or "" for name in names]
    if len(names) < 2 or not all(marks) or any(map(is_person, names)):
        return None
    chosen = _filled(columns, names).sum(axis=1).to_numpy()
    chosen = chosen[: chosen.nonzero()[0].max(initial=0) + 1]  # the rows after the last mark may not be coded yet
    is_one_to_a_row = chosen.max() == 1 and chosen.mean() >= NEARLY_ALL
    are_distinct = len(set(marks)) == len(marks)
    prefixes = [names[0][: mark.end()] for mark in re.finditer(":::|: ", names[0])]
    heading = max((prefix for prefix in prefixes if all(name.startswith(prefix) for name in names)), default="")
    if not (is_one_to_a_row or heading or (are_distinct and is_question) or marks == list(map(name_key, names))):
        return None
    if are_distinct and not any(mark in TICKED or NUMBER.fullmatch(mark) for mark in marks):
        return names
    return {name: name.removeprefix(heading) for name in names}


def _slot_groups(columns: Columns, free: list[str], hints: Hints) -> Iterator[tuple[str, Gather]]:
    """Columns whose names differ by a number or, failing that, any that have values in common."""
    free = [name for name in free if not re.search(rf"{FINAL}|(\b|_)(id|name)s?\b", name_key(name))]
    free = [name for name in free if columns.values[name] and not columns.is_identifier(name)]
    groups = _grouped(free, _stem_key) or [sharing_values(columns, free, fewest=1)]
    for names in filter(None, groups):
        stem = _stem(names[0]) if len(set(map(_stem_key, names))) == 1 else ""
        if _are_slots(columns, names, hints, bool(SLOT_NAME.search(stem))):
            yield stem, names


def _stem(name: str) -> str:
    return SLOT_NUMBER.sub("", name).strip(" _-:")


def _stem_key(name: str) -> str:
    return name_key(_stem(name)).removesuffix("s")


def _grouped(names: list[str], key: Callable[[str], str]) -> list[list[str]]:
    groups = (list(group) for _, group in groupby(sorted(names, key=key), key))
    return [group for group in groups if len(group) > 1]


def _are_slots(columns: Columns, names: list[str], hints: Hints, is_suggested: bool) -> bool:
    """Slots draw on one list of labels, and hardly ever agree. Unless `is_suggested`, they fill from the left."""
    labels = {value for name in names for value in columns.values[name]}
    if not 2 < len(labels) <= MOST_LABELS or (not is_suggested and not sharing_values(columns, names, fewest=1)):
        return False
    if hints.multilabel and is_suggested and not any(map(columns.is_ticks, names)) and not likely_separator(labels):
        return True  # the sets that the user speaks of are in no single cell
    keys = pd.DataFrame({name: columns.cells[name].str.strip().str.casefold() for name in names})
    filled = _filled(columns, names) & ~keys.isin(slot_fillers(keys))
    pairs = agreeing = 0
    for first, second in pairwise(names):
        both = filled[first] & filled[second]
        pairs += both.sum()
        agreeing += (both & (keys[first] == keys[second])).sum()
    if pairs < (1 if is_suggested else FEWEST_PAIRS) or agreeing > MOST_AGREEMENT * pairs:
        return False
    if is_suggested:
        return bool(sharing_values(columns, names, fewest=1)) or not filled.all(axis=None)
    fills_from_left = (filled.cummin(axis=1) == filled).all(axis=1)
    return bool(fills_from_left.mean() >= NEARLY_ALL and not filled.all(axis=None))


def _filled(columns: Columns, names: list[str]) -> pd.DataFrame:
    return pd.DataFrame({name: ~columns.cells[name].str.strip().isin(FILLERS) for name in names})
