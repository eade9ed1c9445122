"""A whole `datasets` entry for a file."""

import re

import pandas as pd

from priorscope.common.errors import PriorscopeError
from priorscope.data.annotations import AGGREGATE
from priorscope.data.fields import are_unread
from priorscope.data.names import name_key
from priorscope.data.reviewed import REVIEWED
from priorscope.data.sample_design import PROBABILITY, SAMPLE_CLUSTER, SAMPLE_COLUMNS
from priorscope.labelling.init import annotators, columns
from priorscope.labelling.init.labels import LabelReader
from priorscope.labelling.init.reading import Entry, Flags
from priorscope.labelling.init.table import Table, Tables
from priorscope.labelling.output import PROBABILITY_NAMES, YOU, PredictColumns


def read_entry(tables: Tables, flags: Flags) -> Entry:
    """Return the entry, or raise the first `Question` that the flags leave open."""
    table = tables.read(flags)
    entry = _with_columns(table, flags)
    annotations = _read_labels(table, flags, entry, _add_text(table, flags, entry) & _by_people(table, entry))
    if "test" in entry.files:
        train, test = (annotations["label"][table.splits[annotations.index].to_numpy() == each] for each in (0, 1))
        if "multilabel" not in entry.dataset and set(map(name_key, train.unique())).isdisjoint(
            map(name_key, test.unique())
        ):
            raise PriorscopeError(
                "No test label occurs in training. If the true labels are withheld, leave --test out."
            )
    if "annotator" in entry.dataset:
        annotators.add_annotator(table, flags, entry, annotations)
    annotators.add_conflicts(table, flags, entry, annotations)
    for name in columns.named(table.cells, "|".join(PROBABILITY_NAMES))[:1]:
        entry.dataset |= {PROBABILITY: name} if (table.cells[name] != "").groupby(table.splits).any().all() else {}
    used = [*entry.text, *entry.labels, *SAMPLE_COLUMNS[2:], *entry.dataset.values()]
    if table.export.title:
        entry.notes.append(f"Recognised: {table.export.title}.")
    elif not PredictColumns.among(table.look.header):
        entry.unread = [name for name in dict.fromkeys([*table.look.header, *table.cells]) if name and name not in used]
        entry.unread += [f"column {place}" for place in table.unnamed]
    if entry.names_annotators:
        annotators.add_machines(flags, entry, annotations)
    annotators.add_scale(table, flags, entry, annotations)
    return entry


def _with_columns(table: Table, flags: Flags) -> Entry:
    """Start an entry with the columns of the text and the labels."""
    names_a_question = table.export.questions_in(table.look) is not None
    labels = [] if names_a_question else [column for name in flags.label for column in columns.meant(table, name)]
    taken = [*labels, *(columns.meant(table, name)[0] for name in (flags.annotator, flags.aggregate) if name)]
    taken += ["annotator"] if len(table.files["train"]) > 1 else []
    if ours := PredictColumns.among(table.look.header):
        taken += table.look.header[table.look.header.index(ours.label) :]
        if ours.label == "label" or YOU in columns.values(table, ours.labelled_by):
            labels = labels or [ours.label]
    text = columns.find_text(table, flags, taken)
    files = {split: [dict(file) for file in files] for split, files in table.files.items()}
    entry = Entry(files, text, labels or columns.find_labels(table, text, taken))
    if not (labels or table.export.title or entry.labels[1:] or columns.with_words(entry.labels, columns.LABEL_WORDS)):
        entry.notes.append(f"Only {entry.labels[0]!r} could be the label. {columns.NO_LABELS_YET}")
    return entry


def _add_text(table: Table, flags: Flags, entry: Entry) -> pd.Series:
    """Add the text's keys, and return which rows have a text."""
    names = {column: column.replace("{", "(").replace("}", ")") for column in entry.text}  # `text` is a format
    entry.add_to_files(rename={column: name for column, name in names.items() if name != column})
    titles = {name: re.split(r"[.:]", name)[-1].replace("_", " ").strip() or name for name in names.values()}
    lines = [f"{title[0].upper()}{title[1:]}: " * (len(titles) > 1) + f"{{{name}}}" for name, title in titles.items()]
    is_blank = pd.concat([table.cells[name].str.strip() == "" for name in names], axis=1).all(axis=1)
    if (orphans := (is_blank & (table.cells[entry.labels] != "").any(axis=1)).sum()) and not table.export.title:
        entry.notes.append(f"Labelled rows with no text: {orphans:,}. If theirs is the one above, use --fill-down.")
    entry.dataset |= {"text": "\n".join(lines)} | ({"blank_texts": "drop"} if is_blank.any() else {})
    if flags.missing and len(names) == 1 and (is_missing := table.cells[entry.text[0]].isin(flags.missing)).any():
        entry.add_to_files(skip={names[entry.text[0]]: flags.missing})  # as R writes NA for a missing text too
        is_blank |= is_missing
    return ~is_blank


def _by_people(table: Table, entry: Entry) -> pd.Series | bool:
    """Return which rows people labelled, if the labels are those of `predict`. Reviewed rows are no random sample."""
    if not (ours := PredictColumns.among(table.look.header)) or entry.labels != [ours.label]:
        return True
    origins, file = table.cells[ours.labelled_by].str.strip().str.casefold(), entry.files["train"][0]
    if not (origins == YOU).any():
        raise PriorscopeError(
            "`predict` wrote this file, and no row has `you` in `labelled_by`: no label is a person's."
        )
    entry.add_to_files(only={ours.labelled_by: YOU})
    if (origins == REVIEWED).any():
        aside = {} if ours.label == "label" else {"rename": {"label": "unused"}}
        entry.files["reviewed"] = [file | aside | {"only": {ours.labelled_by: REVIEWED}}]
    entry.dataset |= {"cluster": SAMPLE_CLUSTER} if SAMPLE_CLUSTER in table.cells else {}
    return origins.isin([YOU, REVIEWED])


def _read_labels(table: Table, flags: Flags, entry: Entry, rows: pd.Series) -> pd.DataFrame:
    """Add the keys of the labels and of who gave them, and return the annotations in these rows."""
    if annotator := annotators.find_annotator(table, flags, entry):
        is_anonymous = table.cells[annotator].str.strip() == ""
        if is_anonymous.any() and (table.cells.loc[is_anonymous, entry.labels] == "").all(axis=None):
            entry.add_to_files(skip={annotator: [""]})  # texts that nobody has labelled
            rows = rows & ~is_anonymous
    is_spread = len(entry.labels) > 1 or flags.aggregate
    layout = columns.find_layout(table, flags, entry.labels, bool(annotator)) if is_spread else None
    if layout == "annotators":
        finals = columns.with_words(entry.labels, columns.FINAL)[:1] if len(entry.labels) > 2 else []
        renamed = dict.fromkeys(columns.meant(table, flags.aggregate) if flags.aggregate else finals, AGGREGATE)
        entry.labels = list(dict.fromkeys([*entry.labels, *renamed]))
        entry.add_to_files(rename=renamed)
        entry.dataset["annotator_columns"] = [renamed.get(name, name) for name in entry.labels]
    elif flags.aggregate:
        raise PriorscopeError("--aggregate goes with a column for each annotator. In rows, call the annotator so.")
    else:
        entry.dataset["label"] = "label" if layout else entry.labels[0]
    entry.dataset |= {"annotator": annotator} if annotator else {}
    cells = table.cells.loc[rows, entry.labels].apply(lambda column: column.str.strip())
    cells = cells[~are_unread(cells)] if flags.blank == "none-until-last" else cells
    if cells.empty:
        raise PriorscopeError("No row has both a text and a label.")
    reader = LabelReader(table, flags, entry)
    labels = {"ticks": reader.in_ticks, "slots": reader.in_slots}.get(str(layout), reader.in_a_column)(cells)
    places = labels.index.get_level_values(-1)
    who = labels.index.get_level_values(0) if layout == "annotators" else ""
    annotations = pd.DataFrame({"item": columns.items(table, entry.text)[places], "label": labels.array})
    return annotations.assign(who=table.cells[annotator][places].array if annotator else who)
