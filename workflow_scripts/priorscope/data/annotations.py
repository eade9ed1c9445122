"""Labels per annotator, as one table: split, example_id, text, key, annotator, labels, chain.

`labels` is a bit mask over the dataset's labels. The split `chains` holds demonstrations for chain of
thought that came in a file of their own. An annotator called `aggregate` is the dataset's own aggregate.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from priorscope.common.errors import PriorscopeError, quoted
from priorscope.config.datasets import DatasetSource
from priorscope.config.files import DataFile
from priorscope.data import annotators, fields, label_sets
from priorscope.data.corpora.loaders import LOADERS
from priorscope.data.names import match_names, name_key, tidy
from priorscope.data.reading import Reader, refuse
from priorscope.data.reviewed import REVIEWED, read_reviewed
from priorscope.data.sample_design import design_cells, stated_columns

AGGREGATE = annotators.AGGREGATE
NONE = label_sets.NONE
MOST_LABELS = 62  # bits in a mask


def names_in(mask: int, labels: Sequence[str]) -> list[str]:
    return [label for bit, label in enumerate(labels) if mask >> bit & 1]


def load_annotations(dataset: DatasetSource, reader: Reader) -> tuple[pd.DataFrame, fields.Words]:
    frame = _read_corpus(dataset, reader) if dataset.loader else _read_splits(dataset, reader)
    frame = fields.without_blanks(frame.assign(text=frame["text"].str.strip()), dataset, reader.notes)
    frame = fields.without_long_texts(frame, frame["text"].str.len(), dataset, reader.notes)
    if frame.empty:
        raise PriorscopeError(f"No row is left. {' '.join(reader.notes)}")
    refuse(frame, frame["example_id"] == "", "the id is blank.")
    words = _label_words(frame["label"], dataset)
    frame["key"] = fields.text_keys(frame["text"])
    if not (dataset.dev or dataset.test or dataset.files.keys() & {"dev", "test", "splits"}):
        frame["split"] = fields.grouped_split(frame["key"].to_numpy(), dataset.test_fraction)
    frame = pd.concat([frame, *(_read_reviewed(file, dataset, reader) for file in dataset.reviewed)])
    frame["annotator"] = annotators.annotator_names(frame["annotator"], dataset, reader.notes)
    frame["labels"] = _masks(frame["label"], words, dataset)
    frame["chain"] = frame["chain"].fillna("").str.split().str.join(" ") if "chain" in frame else ""
    frame = _one_annotation_each(frame, dataset, reader.notes)
    if frame["labels"].nunique() < 2:
        raise PriorscopeError(f"{frame.index[0][0]}: every row has the same labels. {fields.TWO_CLASSES}")
    reader.notes.extend(fields.overlap_note(frame))
    return frame, words


def _read_corpus(dataset: DatasetSource, reader: Reader) -> pd.DataFrame:
    return _with_final_labels(LOADERS[str(dataset.loader)](dataset, reader), None, dataset, reader.notes)


def _read_splits(dataset: DatasetSource, reader: Reader) -> pd.DataFrame:
    splits = {"train": dataset.train, "dev": dataset.dev, "test": dataset.test}
    return pd.concat(_read_file(file, split, dataset, reader) for split, files in splits.items() for file in files)


def _read_file(file: DataFile, split: str, dataset: DatasetSource, reader: Reader) -> pd.DataFrame:
    chain = dataset.chain if split == "train" else None
    columns = dataset.annotator_columns or dataset.label_columns or [dataset.label]
    others = [*filter(None, [dataset.annotator, dataset.id, chain]), *dataset.attribute_columns]
    others += stated_columns(dataset).values()
    check_start = partial(fields.check_label_count, column=columns[0], file=file, dataset=dataset, most=MOST_LABELS)
    cells = reader.read(file, [*fields.text_columns(dataset), *columns, *others], check_start)
    cells = fields.without_unread(cells, columns, dataset, reader.notes)
    frame = pd.DataFrame({"text": fields.compose_texts(cells, dataset), "split": split})
    frame["example_id"] = cells[dataset.id].map(tidy) if dataset.id else _ids_from_texts(frame["text"])
    frame = frame.assign(chain=cells[chain] if chain else "", **design_cells(cells, dataset, reader.by))
    for column in dataset.attribute_columns:
        frame[annotators.ATTRIBUTE_PREFIX + column] = cells[column]
    if dataset.annotator_columns:
        frame = pd.concat(frame.assign(annotator=column, label=cells[column]) for column in columns)
        is_blank = (frame["label"].str.strip() == "") & ("" not in file.recode)
        if empty := int((is_blank & (frame["annotator"] != AGGREGATE).to_numpy()).sum()):
            reader.notes.append(f"An annotator's empty cell is no judgement; {file.address} has {empty:,}.")
        return _with_final_labels(frame[~is_blank.to_numpy()], file, dataset, reader.notes)
    frame["annotator"] = cells[dataset.annotator] if dataset.annotator else AGGREGATE
    if dataset.label_columns:
        return frame.assign(label=_ticked(cells, dataset.label_columns))
    return _with_final_labels(frame.assign(label=cells[dataset.label]), file, dataset, reader.notes)


def _read_reviewed(file: DataFile, dataset: DatasetSource, reader: Reader) -> pd.DataFrame:
    frame = _with_final_labels(read_reviewed(file, dataset, reader), file, dataset, reader.notes)
    return frame.assign(
        example_id=[f"{REVIEWED}-{text_id}" for text_id in _ids_from_texts(frame["text"])],
        key=fields.text_keys(frame["text"]),
        annotator=frame["annotator"].mask(frame["annotator"].str.strip() == "", AGGREGATE),
    )


def _ids_from_texts(texts: pd.Series) -> list[str]:
    return [f"{key:016x}" for key in fields.text_keys(texts).tolist()]


def _with_final_labels(
    frame: pd.DataFrame, file: DataFile | None, dataset: DatasetSource, notes: list[str]
) -> pd.DataFrame:
    """Apply `recode` and `drop_labels`, and tell the members of each set apart."""
    recoded = fields.recoded(frame["label"], file.recode if file else {})
    labels = label_sets.joined_members(frame["label"], file) if dataset.multilabel else recoded
    return fields.without_dropped_labels(frame.assign(label=labels), recoded, dataset, notes)


def _ticked(cells: pd.DataFrame, columns: list[str]) -> pd.Series:
    """A column per label, as one cell that lists those that are ticked."""
    listed = pd.Series("", index=cells.index, dtype="str")
    for column in columns:
        marks = cells[column].map({mark: name_key(mark) for mark in cells[column].unique()})
        if (odd := ~marks.isin(label_sets.TICKED | label_sets.UNTICKED)).any():
            value = quoted(cells[column][odd.to_numpy()].iloc[0])
            refuse(cells, odd, f"the column {column!r} has {value}, and must hold 1 or 0, or else x or nothing.")
        listed += marks.isin(label_sets.TICKED).map({True: column + label_sets.JOINER, False: ""})
    return listed.str.removesuffix(label_sets.JOINER)


def _label_words(cells: pd.Series, dataset: DatasetSource) -> fields.Words:
    counts = cells.value_counts().to_dict()
    if dataset.multilabel:
        counts = label_sets.count_members((label_sets.split_members(cell), count) for cell, count in counts.items())
    words = fields.label_words(counts, dataset, MOST_LABELS)
    every_word = [word for label_words in words.values() for word in label_words]
    if dataset.multilabel and any("," in word or name_key(word) == NONE for word in every_word):
        raise PriorscopeError(
            "In multilabel data a label's word cannot be `none`, the empty set, or contain a comma. "
            "Map the label to another word under `labels`."
        )
    if len({name_key(word) for word in every_word}) < len(every_word):
        raise PriorscopeError("Label words that differ only in case cannot be told apart in an answer.")
    return words


def _masks(cells: pd.Series, words: fields.Words, dataset: DatasetSource) -> pd.Series:
    bits = {label: 1 << position for position, label in enumerate(words)}
    if not dataset.multilabel:
        return fields.known_labels(cells, words).map(bits).astype("int64")
    sets = {cell: label_sets.split_members(cell) for cell in cells.unique()}
    matches = match_names({name for names in sets.values() for name in names}, words)
    for cell, names in sets.items():
        if unknown := [name for name in names if name not in matches]:
            refuse(cells, cells == cell, fields.not_in_labels(unknown[0], words))
    masks = {cell: sum({bits[matches[name]] for name in names}) for cell, names in sets.items()}
    return cells.map(masks).astype("int64")


def _one_annotation_each(frame: pd.DataFrame, dataset: DatasetSource, notes: list[str]) -> pd.DataFrame:
    item = ["split", "example_id"]
    other_text = frame["key"] != frame.groupby(item)["key"].transform("first")
    refuse(frame, other_text, "an earlier row has this id with another text.")
    repeated = frame.duplicated([*item, "annotator"])
    conflicting = frame["labels"] != frame.groupby([*item, "annotator"])["labels"].transform("first")
    if dataset.conflicts == "error" and not dataset.loader:
        who = "this annotator gave the same text" if dataset.annotator or dataset.annotator_columns else "its text has"
        advice = (
            "If the rows add up to one set of labels, run `init` with --multilabel, which sets `conflicts: union`. "
            "If they are separate judgements, mend the file, name the `annotator`, or set `conflicts: first`."
        )
        refuse(frame, conflicting, f"{who} other labels in an earlier row. {advice}")
    if dataset.conflicts == "union":
        annotation = frame.groupby([*item, "annotator"], sort=False).ngroup().to_numpy()
        sets = np.zeros(len(frame), dtype="int64")
        np.bitwise_or.at(sets, annotation, frame["labels"].to_numpy())
        frame = frame.assign(labels=sets[annotation])[~repeated.to_numpy()]
        if repeated.any():
            notes.append(f"The rows of each text were joined: {len(repeated):,} rows give {len(frame):,} label sets.")
    else:
        reason = f"an annotator's repeat judgement ({int(conflicting.sum())} differ from the first, which is kept)"
        frame = fields.dropping(frame, repeated, reason, notes)
    # An id names one evaluation text, even where each file numbers its rows from 1.
    if (frame[frame["split"].isin(["dev", "test"])].groupby("example_id")["split"].nunique() > 1).any():
        frame["example_id"] = frame["split"] + "-" + frame["example_id"]
    return frame
