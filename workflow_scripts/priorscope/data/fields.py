"""Texts, labels and splits from a file's columns, for either kind of dataset."""

import re
import unicodedata
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from priorscope.common.errors import PriorscopeError, counted, listing, quoted, suggest
from priorscope.common.seeding import hash_all, ranking
from priorscope.config.datasets import DatasetSource
from priorscope.config.files import DataFile
from priorscope.data.label_sets import members
from priorscope.data.names import distinct_names, match_names, name_key
from priorscope.data.reading import refuse

FIELD = re.compile(r"(\{\{|\}\}|\{[^{}]+\})")  # splitting on it gives text, field, text and so on
ESCAPED_BRACES = {"{{": "{", "}}": "}"}
MOST_LABELS = 500
COPY_OF = "copy_of"  # a column, where there are near copies: the `key` that stands for a text and its copies
TOO_LONG = "too_long"  # a column, where the rows over `max_characters` are kept: none is a demonstration
NO_LABEL_YET = "no label yet"  # in the note on such rows, which `predict` labels and so does not warn of
TWO_CLASSES = 'Two classes are needed. If an empty cell is the other, set the file\'s `recode: {"": "no"}`.'

Words = dict[str, list[str]]  # the value in the file: its words, the first of which is shown


def text_columns(dataset: DatasetSource) -> list[str]:
    columns = [part[1:-1] for part in FIELD.split(dataset.text)[1::2] if part not in ESCAPED_BRACES]
    if not columns:
        raise PriorscopeError(f'`text` is a format over columns: write "{{{dataset.text}}}", with the braces.')
    return list(dict.fromkeys(columns))


def compose_texts(frame: pd.DataFrame, dataset: DatasetSource) -> pd.Series:
    """`dataset.text` filled in; blank where all of its columns are."""
    cells = {column: frame[column].str.strip() for column in text_columns(dataset)}
    texts = pd.Series("", index=frame.index, dtype="str")
    for index, part in enumerate(FIELD.split(dataset.text)):
        if index % 2 == 0:
            texts += part
        else:
            texts += ESCAPED_BRACES[part] if part in ESCAPED_BRACES else cells[part[1:-1]]
    for old, new in dataset.replace:
        texts = texts.str.replace(old, new, regex=False)
    return texts.where(np.any([column != "" for column in cells.values()], axis=0), "")


def without_blanks(frame: pd.DataFrame, dataset: DatasetSource, notes: list[str]) -> pd.DataFrame:
    blank = frame["text"] == ""
    if dataset.blank_texts == "error":
        refuse(frame, blank, "the text is blank. Fill it in, or set `blank_texts: drop`.")
    return dropping(frame, blank, "a blank text", notes) if dataset.blank_texts == "drop" else frame


def dropping(frame: pd.DataFrame, unwanted: pd.Series, reason: str, notes: list[str]) -> pd.DataFrame:
    if count := int(unwanted.sum()):
        notes.append(f"Left out {counted(count, 'row')} with {reason}.")
    return frame[~unwanted.to_numpy()]


def are_unread(labels: pd.DataFrame) -> pd.Series:
    """The rows after the last one in which any of these columns is filled."""
    is_filled = pd.concat([labels[column].str.strip() != "" for column in labels], axis=1).any(axis=1)
    return ~is_filled.iloc[::-1].cummax().iloc[::-1]


def without_unread(cells: pd.DataFrame, columns: list[str], dataset: DatasetSource, notes: list[str]) -> pd.DataFrame:
    if not dataset.until_last_label:
        return cells
    return dropping(cells, are_unread(cells[columns]), f"{NO_LABEL_YET}, after the last row that has one", notes)


def without_dropped_labels(
    frame: pd.DataFrame, labels: pd.Series, dataset: DatasetSource, notes: list[str]
) -> pd.DataFrame:
    if not dataset.drop_labels:
        return frame
    dropped = labels.isin(match_names(labels.unique(), dataset.drop_labels))
    are_blank = (labels[dropped].str.strip() == "").all()
    return dropping(frame, dropped, NO_LABEL_YET if are_blank else "a label in `drop_labels`", notes)


def without_long_texts(
    frame: pd.DataFrame, lengths: pd.Series, dataset: DatasetSource, notes: list[str]
) -> pd.DataFrame:
    if not dataset.max_characters:
        return frame
    return dropping(frame, lengths > dataset.max_characters, f"over {dataset.max_characters} characters", notes)


def recoded(values: pd.Series, recode: Mapping[str, str]) -> pd.Series:
    if not recode:
        return values
    return values.replace({cell: recode[key] for cell, key in match_names(values.unique(), recode).items()})


def check_label_count(cells: pd.DataFrame, column: str, file: DataFile, dataset: DatasetSource, most: int) -> None:
    """Refuse a column with far too many labels from a file's first rows, before the rest are read."""
    if dataset.labels or dataset.label_columns or dataset.threshold is not None or dataset.max_characters:
        return
    values = cells[column].unique()
    if dataset.multilabel:
        values = [name for cell in values for name in members(cell, file.label_separator)]
    refuse_too_many_labels(values, most, spare=len(file.recode) + len(dataset.drop_labels))


def refuse_too_many_labels(values: Iterable[str], most: int, spare: int = 0) -> None:
    names: dict[str, str] = {}
    for value in filter(str.strip, values):
        names.setdefault(name_key(value), value)
        if len(names) > most + spare:
            examples = ", ".join(map(quoted, list(names.values())[:3]))
            raise PriorscopeError(
                f"The label column has over {most} values, which is the limit: {examples} and so on. "
                "Is `label` the right column?"
            )


def label_words(counts: Mapping[str, int], dataset: DatasetSource, most: int = MOST_LABELS) -> Words:
    """The config's labels or, without any, the values in the file as their own words."""
    given = dataset.labels or {column: [column] for column in dataset.label_columns}
    if len(given) > most:
        raise PriorscopeError(f"There are {len(given):,} labels, and the limit is {most}.")
    if given:
        return dict(given)
    refuse_too_many_labels(counts, most)
    words = {name: [name] for name in distinct_names(counts)}
    for name in [name for name in words if name.endswith(".")]:
        if plain := match_names([name.rstrip(".")], words).get(name.rstrip(".")):
            raise PriorscopeError(f"Are the labels {name!r} and {plain!r} one class? Mend the file, or list `labels`.")
    if dataset.ordinal:
        numbers = pd.to_numeric(pd.Series(list(words), list(words)), errors="coerce")
        if numbers.isna().any():
            raise PriorscopeError(f"`ordinal` needs `labels`, with {listing(words)} listed from lowest to highest.")
        return {name: [name] for name in numbers.sort_values().index}
    return words


def known_labels(values: pd.Series, words: Words) -> pd.Series:
    """Each value as the config spells it."""
    refuse(values, values.str.strip() == "", 'the label is blank. Fill it in, or set `drop_labels: [""]`.')
    labels = values.map(match_names(values.unique(), words))
    if (unknown := labels.isna()).any():
        refuse(values, unknown, not_in_labels(values[unknown.to_numpy()].iloc[0], words))
    return labels


def not_in_labels(value: str, words: Words) -> str:
    return f"the label {quoted(value)} is not in `labels`. {suggest(value.strip(), words)}"


def text_keys(texts: Iterable[str]) -> np.ndarray:
    """A hash of each text that ignores case, spacing and how accents are encoded."""
    return hash_all(" ".join(unicodedata.normalize("NFC", text).casefold().split()) for text in texts)


def grouped_split(keys: np.ndarray, test_fraction: float) -> np.ndarray:
    """`train` or `test` for each row, with equal texts on one side."""
    distinct = np.unique(keys)
    test = distinct[ranking(distinct, "split")[: max(1, round(test_fraction * len(distinct)))]]
    return np.where(np.isin(keys, test), "test", "train")


def evaluated_in_training(frame: pd.DataFrame) -> np.ndarray:
    """Which rows could be demonstrations but have the text of an evaluation row, or a near copy of it."""
    evaluated = frame["split"].isin(["dev", "test"]).to_numpy()
    keys = frame.get(COPY_OF, frame["key"]).to_numpy()
    return np.asarray(~evaluated & np.isin(keys, keys[evaluated]))


def overlap_note(frame: pd.DataFrame) -> list[str]:
    count = frame["key"][evaluated_in_training(frame)].nunique()
    if not count:
        return []
    texts_are = counted(count, "evaluation text is", "evaluation texts are")
    return [f"{texts_are} also in the training data, and never shown as a demonstration."]
