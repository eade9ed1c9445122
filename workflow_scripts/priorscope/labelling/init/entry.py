"""A whole `datasets` entry for a file: its text, its labels and its annotators."""

import json
import re
from dataclasses import dataclass, field

import pandas as pd

from priorscope.common.errors import PriorscopeError, counted, listing, quoted
from priorscope.data.annotations import AGGREGATE, MOST_LABELS
from priorscope.data.label_sets import JOINER
from priorscope.data.names import name_key, tidy
from priorscope.data.reviewed import REVIEWED
from priorscope.data.sample_design import PROBABILITY, SAMPLE_CLUSTER, SAMPLE_COLUMNS
from priorscope.labelling.init import columns
from priorscope.labelling.init.columns import ANNOTATOR, FINAL, MODEL, exact, has_words, is_sample, named, shown
from priorscope.labelling.init.flags import Flags
from priorscope.labelling.init.labels import GATHERED, LabelReader, likely_order
from priorscope.labelling.init.table import Keys, Table, Tables
from priorscope.labelling.output import YOU, PredictColumns
from priorscope.labelling.questions import Option, Question

ID = r"((text|item|instance|example|post|tweet|comment|doc)[ _-]?)?id"
CHAIN = r"chain|cot|reasoning|rationale"
ANNOTATOR_KEYS = ("annotator", "annotator_columns", "id", "chain", "exact_annotators", "machines")


@dataclass
class Entry:
    files: dict[str, list[Keys]]  # for `train`, and perhaps `test` and `reviewed`
    dataset: Keys  # the other keys
    text: list[str]  # the file's columns, for the summary
    labels: list[str]
    unread: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def keys(self) -> Keys:
        """Return them as the config has them."""
        return self.files | self.dataset

    @property
    def names_annotators(self) -> bool:
        return "annotator" in self.dataset or "annotator_columns" in self.dataset

    def add_to_files(self, keys: Keys) -> None:
        for file in (file for files in self.files.values() for file in files):
            file |= {key: file.get(key, {}) | new if isinstance(new, dict) else new for key, new in keys.items() if new}

    def drop_annotators(self, cause: str) -> None:
        """Read each of the people's annotations as a labelled text."""
        keys, machines = self.dataset, self.dataset.get("machines", [])
        if people := [
            json.dumps(name, ensure_ascii=False) for name in keys.get("annotator_columns", []) if name not in machines
        ]:
            self.add_to_files({"responses": {"label": f"[{', '.join(people)}] | [?@]"}})
            keys["drop_labels"] = [*keys.get("drop_labels", []), ""]
        elif machines:
            self.add_to_files({"skip": {keys["annotator"]: machines}})
        self.dataset = {key: value for key, value in keys.items() if key not in ANNOTATOR_KEYS}
        if "multilabel" in keys:
            self.dataset.setdefault("conflicts", "first")
        elif self.dataset.pop("conflicts", None):
            self.dataset["first_of_each_text"] = True
        self.notes.append(f"{cause}, so the labels are read without their annotators.")


def read_entry(tables: Tables, flags: Flags) -> Entry:
    """Return the entry, or raise the first `Question` that the flags leave open."""
    table = tables.read(flags)
    cells, file = table.cells, Keys()
    asks_by_name = table.export.questions_in(table.look) is not None  # then --label names a question, and no column
    labels = [column for name in flags.label * (not asks_by_name) for column in exact(table, name)]
    taken = [*labels, *(exact(table, name)[0] for name in (flags.annotator, flags.aggregate) if name)]
    taken += ["annotator"] * (len(table.files["train"]) > 1)
    ours = PredictColumns.among(table.look.header)
    taken += table.look.header[table.look.header.index(ours.label) :] if ours else []
    text = columns.find_text(table, flags, taken)
    if ours and not labels and (YOU in map(name_key, cells[ours.labelled_by].unique()) or ours.label == "label"):
        labels = [ours.label]
    labels = labels or columns.find_labels(table, text, taken)
    entry = Entry({split: [*map(dict, files)] for split, files in table.files.items()}, {}, text, labels)
    rows = _add_text(table, flags, entry)
    if ours and labels == [ours.label]:
        rows &= _add_peoples_rows(table, ours, entry)
    if (ours or is_sample(table)) and table.look.format == "csv":
        entry.add_to_files({"unescape_formulas": True})
    annotator = _find_annotator(table, flags, entry, rows)
    if annotator and cells.loc[anonymous := cells[annotator].str.strip() == "", labels].eq("").all(axis=None):
        entry.add_to_files({"skip": {annotator: [""]} if anonymous.any() else {}})  # nobody has labelled these
        rows &= ~anonymous
    layout = columns.find_layout(table, flags, labels, bool(annotator)) if labels[1:] or flags.aggregate else None
    if layout == "annotators":
        finals = (
            exact(table, flags.aggregate)
            if flags.aggregate
            else [name for name in labels if labels[2:] and has_words(name, FINAL)]
        )
        entry.labels = labels = list(dict.fromkeys([*labels, *finals]))
        entry.add_to_files({"rename": (renamed := dict.fromkeys(finals[:1], AGGREGATE))})
        entry.dataset["annotator_columns"] = [renamed.get(name, name) for name in labels]
    else:
        entry.dataset["label"] = GATHERED if layout else labels[0]
    given = LabelReader(table, flags, file, entry.dataset).read(cells.loc[rows, labels], layout)
    entry.add_to_files(file)
    places = given.index.get_level_values(1)
    annotations = pd.DataFrame({"item": table.once(columns.items, text)[places], "label": given.array})
    annotations["who"] = cells[annotator][places].array if annotator else given.index.get_level_values(0)
    if annotator:
        _add_annotator(table, flags, annotator, annotations, entry)
    _add_conflicts(table, flags, annotations, entry)
    _add_people(flags, annotations, entry)
    _add_scale(table, flags, annotations, entry)
    if (weights := named(list(cells), f"{PROBABILITY}|sample_prob")) and (cells[weights[0]][places] != "").all():
        entry.dataset[PROBABILITY] = weights[0]
    used = {
        *text,
        *labels,
        *taken,
        *SAMPLE_COLUMNS,
        annotator,
        *filter(None, map(entry.dataset.get, ("id", "chain", PROBABILITY))),
    }
    entry.unread = [name for name in cells if name not in used and not table.export.title]
    entry.unread += [f"number {place}" for place in table.look.unnamed if len(cells.columns) < len(table.look.header)]
    if table.export.title:
        entry.notes.insert(0, f"Recognised: {table.export.title}.")
    elif not (flags.label or layout or has_words(labels[0], columns.LABEL_WORDS)):
        entry.notes.append(f"Only {labels[0]!r} could be the label. {columns.NO_LABELS_YET}")
    return entry


def _add_text(table: Table, flags: Flags, entry: Entry) -> pd.Series:
    """Return which rows have a text."""
    names = {column: column.replace("{", "(").replace("}", ")") for column in entry.text}  # `text` is a format
    entry.add_to_files({"rename": {column: name for column, name in names.items() if name != column}})
    titles = {name: re.split(r"[.:]", name)[-1].replace("_", " ").strip() or name for name in names.values()}
    lines = [f"{title[0].upper()}{title[1:]}: " * (len(titles) > 1) + f"{{{name}}}" for name, title in titles.items()]
    entry.dataset["text"] = "\n".join(lines)
    is_blank = pd.concat([table.cells[name].str.strip() == "" for name in names], axis=1).all(axis=1)
    entry.dataset |= {"blank_texts": "drop"} if is_blank.any() else {}
    if flags.missing and len(names) == 1 and (is_missing := table.cells[entry.text[0]].isin(flags.missing)).any():
        entry.add_to_files({"skip": {names[entry.text[0]]: flags.missing}})  # as R writes NA for a missing text too
        is_blank |= is_missing
    return ~is_blank


def _add_peoples_rows(table: Table, ours: PredictColumns, entry: Entry) -> pd.Series:
    """Return the rows that people labelled, in a file of `predict`. Reviewed ones are no random sample."""
    origins, [file, *_] = table.cells[ours.labelled_by].str.strip().str.casefold(), entry.files["train"]
    if not (origins == YOU).any():
        raise PriorscopeError(
            "`predict` wrote this file, and no row has `you` in `labelled_by`. Give `init` people's labels."
        )
    entry.add_to_files({"only": {ours.labelled_by: YOU}})
    if (origins == REVIEWED).any():
        aside = {"rename": {"label": "unused"}} if ours.label != "label" else {}
        entry.files["reviewed"] = [file | aside | {"only": {ours.labelled_by: REVIEWED}}]
    entry.dataset |= {"cluster": SAMPLE_CLUSTER} if SAMPLE_CLUSTER in table.cells else {}
    return origins.isin([YOU, REVIEWED])


def _find_annotator(table: Table, flags: Flags, entry: Entry, rows: pd.Series) -> str | None:
    """Return the column that a flag, an export or its name gives. Any other is asked about if labels conflict."""
    if flags.annotator is not None or len(table.files["train"]) > 1:
        return exact(table, flags.annotator)[0] if flags.annotator else "annotator" if flags.annotator is None else None
    pool = [
        name
        for name in table.export.candidates("annotator", list(table.cells))
        if name not in (*entry.text, *entry.labels)
    ]
    pool = [
        name
        for name in (pool if "annotator" in table.export.roles else named(pool, ANNOTATOR))
        if table.once(columns.values, name)
    ]
    if len(pool) != 1 or flags.layout == "annotators" or named(entry.labels, columns.ONE_ANNOTATOR):
        return None
    is_anonymous = rows & (table.cells[pool[0]].str.strip() == "") & table.cells[entry.labels].ne("").any(axis=1)
    return None if is_anonymous.any() and not table.once(columns.items, entry.text).duplicated().any() else pool[0]


def _add_annotator(table: Table, flags: Flags, column: str, annotations: pd.DataFrame, entry: Entry) -> None:
    entry.dataset |= {"annotator": column} | ({"exact_annotators": True} if flags.exact_annotators else {})
    free = [name for name in table.cells if name not in (*entry.text, *entry.labels, column)]
    if len(chains := named(free, CHAIN)) == 1:
        entry.dataset["chain"] = chains[0]
    if len(found := named(free, ID)) == 1:
        ids = table.cells[found[0]][annotations.index].str.strip()
        pairs = annotations[["item"]].assign(id=ids, split=table.splits[ids.index]).drop_duplicates()
        if not pairs.duplicated(["split", "id"]).any() and len(pairs) < len(ids) and (ids != "").all():
            entry.dataset["id"] = found[0]  # it names texts, and not rows


def _add_conflicts(table: Table, flags: Flags, annotations: pd.DataFrame, entry: Entry) -> None:
    """Settle what it means that a text has different labels, from one annotator if there are any."""
    rows = annotations[annotations["item"].duplicated(keep=False).to_numpy()]
    spelling, is_set = tidy if flags.exact_annotators else name_key, "multilabel" in entry.dataset
    sets = {cell: JOINER.join(sorted(map(name_key, cell.split(JOINER)))) for cell in rows["label"].unique()}
    typed = rows["who"]
    rows = rows.assign(label=rows["label"].map(sets), who=typed.map({name: spelling(name) for name in typed.unique()}))

    def conflicts(told_by: object = "") -> int:
        return int(rows.assign(by=told_by).drop_duplicates().duplicated(["item", "who", "by"]).sum())

    if not (count := conflicts()):
        return
    can_keep = not is_set and (not entry.names_annotators or annotations["who"].nunique() == 1)
    choice = flags.conflicts or ("keep" if can_keep and is_sample(table) else None)
    if (
        flags.multilabel
        and not table.export.is_tool
        and not any(JOINER in cell for cell in annotations["label"].unique())
    ):
        choice = choice or "union"  # the sets that the flag speaks of are in no single cell
    if not choice:
        others = {
            name: table.cells[name][rows.index] for name in table.cells if name not in (*entry.text, *entry.labels)
        }
        # A code's name or colour tells the rows apart too, but follows from the label.
        telling = [name for name, cells in others.items() if conflicts(cells.array) <= count / 10]
        telling = [
            name
            for name in telling
            if len(set(zip(others[name], rows["label"], strict=True))) > rows["label"].nunique()
        ]
        people = [
            name
            for name in telling
            if not entry.names_annotators and 2 * table.cells[name].nunique() <= len(table.cells)
        ]
        parts = [name for name in table.export.candidates("text", telling) if columns.is_prose(table.cells[name])]
        options = [
            Option(f"each is one annotator's, named in {shown(table.cells[name])}", {"annotator": tidy(name)})
            for name in people
        ]
        options += [
            Option(f"the text also has {shown(table.cells[name])}", {"text": [*map(tidy, entry.text), tidy(name)]})
            for name in parts
        ]
        if conflicts(typed.map(tidy).array) < count:
            options.append(
                Option("annotators who differ only in case are different people", {"exact_annotators": True})
            )
        choice = "keep" if can_keep else "first"
        if options or not table.export.is_tool or table.export.row_per_label:
            meaning = "separate cases, which all count" if can_keep else "repeats, of which the first counts"
            options += [Option("together they are the text's set of labels", {"conflicts": "union"})]
            options.insert(0 if count < len(annotations) / 20 else len(options), Option(meaning, {"conflicts": choice}))
            whose = " from one annotator" * entry.names_annotators
            raise Question(f"Some texts repeat with different labels{whose}. What are those rows?", options)
    if choice == "keep" and not can_keep:
        raise PriorscopeError("With annotators or label sets, --conflicts is `first` or `union`.")
    if choice != "keep":
        entry.dataset |= {"conflicts": choice} if is_set or entry.names_annotators else {"first_of_each_text": True}


def _add_people(flags: Flags, annotations: pd.DataFrame, entry: Entry) -> None:
    """Set models apart, and do without annotators where there is nobody to compare."""
    if not entry.names_annotators:
        return
    names = list(dict.fromkeys(map(tidy, annotations["who"].unique())))
    models = [name for name in names if has_words(name, MODEL)] if flags.machine is None else flags.machine
    if flags.machine is None and 0 < len(models) < len(names):
        options = [Option("a model, which is in no vote", {"machine": models}), Option("a person", {"machine": False})]
        options += [Option(f"only {quoted(one)} is a model", {"machine": [one]}) for one in models if models[1:]]
        raise Question(f"What is the annotator {' or '.join(map(quoted, models))}?", options)
    entry.dataset |= {"machines": flags.machine} if flags.machine else {}
    if len(set(map(tidy if flags.exact_annotators else name_key, names))) - len(flags.machine or []) < 2:
        entry.drop_annotators("There is one annotator")
    elif len(entry.dataset["labels"]) > MOST_LABELS:
        entry.drop_annotators(f"A study of annotators takes {counted(MOST_LABELS, 'label')} at most")


def _add_scale(table: Table, flags: Flags, annotations: pd.DataFrame, entry: Entry) -> None:
    """An order changes how annotators' agreement is scored, so it is asked about where there are some."""
    if scale := flags.scale:
        entry.dataset |= {"labels": [*map(str.strip, scale if scale[1:] else scale[0].split(","))], "ordinal": True}
    elif scale is None and entry.names_annotators and "multilabel" not in entry.dataset:
        if (order := likely_order(entry.dataset["labels"])) and table.export.is_tool:
            entry.notes.append(f"The classes have no order. If {listing(order)} is a scale, give it with --scale.")
        elif order and annotations["item"].duplicated().any():
            answer = order if any("," in name for name in order) else [",".join(order)]
            options = [
                Option("a scale, in that order", {"scale": answer}),
                Option("classes with no order", {"scale": False}),
            ]
            raise Question(f"What are {listing(map(quoted, order), 11)}?", options)
