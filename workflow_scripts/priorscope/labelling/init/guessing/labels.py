"""What the label cells mean: which are no label, which are sets, and whether the labels have an order."""

import re
from collections.abc import Iterable, Mapping

import pandas as pd

from priorscope.data import label_sets
from priorscope.data.fields import MOST_LABELS, recoded, refuse_too_many_labels
from priorscope.data.label_sets import JOINER, TICKED, USUAL_SEPARATORS
from priorscope.data.names import MISSING_MARKS, NUMBER, bare_name, distinct_names, match_names, name_key
from priorscope.labelling.init.guessing.guesses import Guesses

SCALE_NAMES = re.compile(r"rating|stars?|score|likert|scale|grade")
SCALES = [
    words.split(", ")
    for words in (
        "strongly disagree, disagree, somewhat disagree, slightly disagree, neither agree nor disagree, neutral, "
        "slightly agree, somewhat agree, agree, strongly agree",
        "extremely dissatisfied, very dissatisfied, dissatisfied, somewhat dissatisfied, neutral, "
        "neither satisfied nor dissatisfied, somewhat satisfied, satisfied, very satisfied, extremely satisfied",
        "very negative, negative, somewhat negative, neutral, somewhat positive, positive, very positive",
        "very bad, very poor, bad, poor, fair, average, neutral, good, very good, excellent",
        "never, rarely, sometimes, often, usually, always",
        "very low, low, medium, moderate, high, very high",
    )
]
PLAIN_SENTIMENT = {"negative", "neutral", "positive"}  # mostly used as three classes, not as a scale


def guess_labels(
    cells: pd.Series,
    file: Guesses,
    dataset: Guesses,
    multilabel: bool | None,
    blank_is_unlabelled: bool,
    are_members: bool = False,
) -> pd.Series:
    """Add the File and dataset keys for these label cells. Returns which of them hold a label.

    If they `are_members` of sets that are joined later, a comma in one does not by itself separate two labels.
    """
    cells = _recoded_members(cells, file.keys.get("recode", {}))
    distinct = cells.unique()
    if multilabel is not False:
        _guess_sets([cell for cell in distinct[:5000] if cell.strip()], file, dataset, multilabel, are_members)
    is_set = "multilabel" in dataset.keys
    if not is_set:
        refuse_too_many_labels(distinct, MOST_LABELS, spare=len(MISSING_MARKS))
    marks = [mark for mark in MISSING_MARKS if mark in set(map(str.strip, distinct))]
    if not is_set and len(set(map(name_key, distinct)) - {"", *map(name_key, marks)}) < 2:
        marks = []  # without them there would be a single class
    has_blanks = any(not cell.strip() for cell in distinct) and "annotator_columns" not in dataset.keys
    if dropped := [*marks, *([""] if has_blanks and (blank_is_unlabelled or not is_set) else [])]:
        dataset.add("drop_labels", dropped, "these mean that there is no label")
    is_labelled = ~cells.str.strip().isin(dropped)
    if is_set:
        _add_members(cells[is_labelled], file, dataset)
    else:
        _add_classes(cells[is_labelled].str.replace(JOINER, ", "), file, dataset)
    return is_labelled


def _recoded_members(cells: pd.Series, recode: Mapping[str, str]) -> pd.Series:
    if not recode:
        return cells
    sets = {cell: cell.split(JOINER) for cell in cells.unique()}
    keys = match_names({name for names in sets.values() for name in names}, recode)
    new = {name: recode[key] for name, key in keys.items()}
    return cells.map({cell: JOINER.join(new.get(name, name) for name in names) for cell, names in sets.items()})


def add_empty_class(cells: pd.Series, marks: set[str], file: Guesses) -> None:
    """For cells that are either empty or hold one of these marks. Anything else in them stays a class of its own."""
    values = distinct_names(cells.value_counts().to_dict())
    marked = [value for value in values if name_key(value).rstrip(".") in marks | TICKED]
    if len(marks) == 1 and not marks & TICKED:
        recode = {"": f"not {marked[0].rstrip('.')}"}
    else:
        recode = {"": "no"} | dict.fromkeys(marked, "yes")
    file.merge("recode", recode, "cells are marked or empty, so empty is a class")


def _guess_sets(cells: list[str], file: Guesses, dataset: Guesses, is_stated: bool | None, are_members: bool) -> None:
    found = label_sets.likely_separator(cells)
    # Real lists are joined by whatever no label contains.
    if any(JOINER in cell for cell in cells) or (are_members and is_stated and not (found and found[1])):
        separator = None
        if any(character in cell for cell in cells for character in USUAL_SEPARATORS):
            unused = (mark for mark in ("|", ";", "#") if not any(mark in cell for cell in cells))
            separator = next(unused, JOINER)
    elif found and (found[1] or is_stated):
        others = USUAL_SEPARATORS.replace(found[0], "")
        is_usual = found[0] in USUAL_SEPARATORS and not any(mark in cell for cell in cells for mark in others)
        separator = None if is_usual else found[0]
    elif is_stated:
        separator = None
    else:
        return
    dataset.add("multilabel", True, "a text may have any number of labels; --no-multilabel if each cell is one class")
    if separator:
        file.add("label_separator", separator, "between the labels of a set")


def _add_members(cells: pd.Series, file: Guesses, dataset: Guesses) -> None:
    separator = file.keys.get("label_separator")
    counts = label_sets.count_members(
        (label_sets.members(cell.replace(JOINER, separator or ","), separator), count)
        for cell, count in cells.value_counts().items()
    )
    refuse_too_many_labels(counts, MOST_LABELS)
    names = distinct_names(counts)
    dotted = _recode_full_stops(names, file)
    add_words(dataset, {name: name for name in names if name not in dotted})


def _recode_full_stops(values: list[str], file: Guesses) -> dict[str, str]:
    undotted = {value: value.rstrip(".") for value in values if value.endswith(".")}
    classes = match_names(undotted.values(), values)
    if dotted := {value: classes[plain] for value, plain in undotted.items() if plain in classes}:
        file.merge("recode", dotted, "a full stop makes no other class")
    return dotted


def add_words(dataset: Guesses, words: Mapping[str, str]) -> None:
    """`labels` for sets. In a prompt, commas separate the words and `none` is the empty set."""
    plain = {label: " ".join(word.replace(",", " ").split()) for label, word in words.items()}
    plain |= {label: "none of these" for label, word in plain.items() if name_key(word) == label_sets.NONE}
    if all(label == word for label, word in plain.items()):
        dataset.add("labels", list(plain), "to show the model other words, map each value to one: {neg: Negative}")
    else:
        dataset.add("labels", plain, "each value, and the word that the model is shown")


def _add_classes(cells: pd.Series, file: Guesses, dataset: Guesses) -> None:
    values = distinct_names(cells.value_counts().to_dict())
    if signed := {value: value[1:] for value in values if value.startswith("+") and _all_numbers(values)}:
        file.merge("recode", signed, "+1 and 1 are one class")
    counts = recoded(cells, signed | _recode_full_stops(values, file)).value_counts().to_dict()
    labels = distinct_names(counts)
    if _all_numbers(labels):
        labels.sort(key=float)
        is_centred = len(labels) > 2 and float(labels[0]) == -float(labels[-1])
        is_ordinal = is_centred or (len(labels) > 2 and bool(SCALE_NAMES.search(bare_name(str(cells.name)))))
    else:
        keys = set(map(name_key, labels))
        scale = next((scale for scale in SCALES if keys <= set(scale)), [])
        is_ordinal = bool(scale) and len(labels) > 2 and keys != PLAIN_SENTIMENT
        if is_ordinal:
            labels.sort(key=lambda label: scale.index(name_key(label)))
    dataset.add("labels", labels, "to show the model other words, map each value to one: {neg: Negative}")
    if is_ordinal:
        dataset.add("ordinal", True, "the labels are a scale, in that order")


def _all_numbers(labels: Iterable[str]) -> bool:
    return all(NUMBER.fullmatch(label) for label in labels)
