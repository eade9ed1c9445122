"""Who gave the labels, what a text's several rows are, and whether the classes have an order.

`annotations` is a frame with the `item`, `who` and `label` of each labelled cell, indexed by the table's rows.
"""

from collections.abc import Iterator

import pandas as pd

from priorscope.common.errors import PriorscopeError, listing, quoted
from priorscope.data.annotations import MOST_LABELS
from priorscope.data.label_sets import JOINER
from priorscope.data.names import NUMBER, name_key, tidy
from priorscope.labelling.init import columns
from priorscope.labelling.init.columns import named
from priorscope.labelling.init.reading import Entry, Flags
from priorscope.labelling.init.table import Table
from priorscope.labelling.questions import Option, Question, names, shown

ID = r"((text|item|instance|example|post|tweet|comment|doc)[ _-]?)?id"
CHAIN = r"chain|cot|reasoning|rationale"
# Only to offer an order.
SCALES = [
    "strongly disagree, disagree, somewhat disagree, slightly disagree, neither agree nor disagree, neutral, "
    "slightly agree, somewhat agree, agree, strongly agree",
    "extremely dissatisfied, very dissatisfied, dissatisfied, somewhat dissatisfied, neutral, "
    "neither satisfied nor dissatisfied, somewhat satisfied, satisfied, very satisfied, extremely satisfied",
    "very negative, negative, somewhat negative, neutral, somewhat positive, positive, very positive",
    "very bad, very poor, bad, poor, fair, average, neutral, good, very good, excellent",
    "never, rarely, sometimes, often, usually, always",
    "none, very low, low, medium, moderate, high, very high",
]


def find_annotator(table: Table, flags: Flags, entry: Entry) -> str | None:
    """Return the column that a flag, an export or its name gives. Any other is offered if labels conflict."""
    if flags.annotator is not None:
        return columns.meant(table, flags.annotator)[0] if flags.annotator else None
    if len(table.files["train"]) > 1:
        return "annotator"  # the name of the sheet or member
    pool = table.export.candidates("annotator", [name for name in table.cells if name not in entry.text + entry.labels])
    pool = pool if "annotator" in table.export.roles else named(pool, columns.ANNOTATOR)
    pool = [name for name in pool if columns.values(table, name)]
    if len(pool) != 1 or flags.layout == "annotators" or named(entry.labels, columns.ONE_ANNOTATOR):
        return None
    is_anonymous = (table.cells[pool[0]] == "") & (table.cells[entry.labels] != "").any(axis=1)
    # Where no text repeats, the names change nothing, so gaps in them need not stop the reading.
    return None if is_anonymous.any() and not columns.items(table, entry.text).duplicated().any() else pool[0]


def add_annotator(table: Table, flags: Flags, entry: Entry, annotations: pd.DataFrame) -> None:
    """Add the keys that go with an annotator column: the reasoning, and an id if it names texts and not rows."""
    free = [name for name in table.cells if name not in (*entry.text, *entry.labels, entry.dataset["annotator"])]
    entry.dataset |= {"exact_annotators": True} if flags.exact_annotators else {}
    entry.dataset |= {"chain": found[0]} if len(found := named(free, CHAIN)) == 1 else {}
    if len(found := ["id"] if "id" in free else named(free, ID)) == 1:
        ids = table.cells[found[0]][annotations.index].str.strip()
        pairs = annotations[["item"]].assign(id=ids, split=table.splits[ids.index]).drop_duplicates()
        # Only a tool's tasks may have equal texts. Elsewhere that could be an id for each annotator's copy.
        is_unique = not pairs.duplicated(["split", "id"]).any() and (table.export.is_tool or pairs["item"].is_unique)
        if is_unique and len(pairs) < len(ids) and (ids != "").all():
            entry.dataset["id"] = found[0]


def add_conflicts(table: Table, flags: Flags, entry: Entry, annotations: pd.DataFrame) -> None:
    """Settle what it means that a text has different labels, from one annotator if there are any."""
    rows = annotations[annotations["item"].duplicated(keep=False).to_numpy()]
    sets = {cell: JOINER.join(sorted(map(name_key, cell.split(JOINER)))) for cell in rows["label"].unique()}
    people = {name: (tidy if flags.exact_annotators else name_key)(name) for name in rows["who"].unique()}
    rows = rows.assign(label=rows["label"].map(sets), who=rows["who"].map(people))
    if not (count := _conflicts(rows)):
        return
    is_plain = "multilabel" not in entry.dataset and annotations["who"].nunique() == 1
    choice, usual = flags.conflicts, "keep" if is_plain else "first"
    if flags.multilabel and not any(JOINER in cell for cell in annotations["label"].unique()):
        choice = choice or "union"  # the sets that the flag speaks of are in no single cell
    if not choice and not (is_plain and table.is_sample):
        options = list(_telling_options(table, entry, rows))
        # A tool's row is a whole judgement, so a few that no other column tells apart are repeats.
        are_few = count < len(annotations) / 20
        if options or not (are_few and table.export.is_tool) or table.export.row_per_label:
            possible_rows = annotations["item"].nunique() * len(sets) * len(people)
            if len(rows.drop_duplicates()) < possible_rows:  # or else every text would have the same set
                options.append(Option("together they are the text's set of labels", {"conflicts": "union"}))
            meaning = "separate cases, which all count" if is_plain else "repeats, of which the first counts"
            options.insert(0 if are_few else len(options), Option(meaning, {"conflicts": usual}))
            whose = " from one annotator" * entry.names_annotators
            raise Question(f"Some texts repeat with different labels{whose}. What are those rows?", options)
    if choice == "keep" and not is_plain:
        raise PriorscopeError("With annotators or label sets, --conflicts is `first` or `union`.")
    if (choice or usual) != "keep":
        entry.dataset |= {"first_of_each_text": True} if is_plain else {"conflicts": choice or usual}


def _conflicts(rows: pd.DataFrame, told_by: object = "") -> int:
    return int(rows.assign(by=told_by).drop_duplicates().duplicated(["item", "who", "by"]).sum())


def _telling_options(table: Table, entry: Entry, rows: pd.DataFrame) -> Iterator[Option]:
    """Offer the columns that tell the rows apart, as the annotator or as part of the text."""
    count, copies = _conflicts(rows), rows.duplicated().sum()
    for name in [name for name in table.cells if name not in entry.text + entry.labels]:
        column, cells = table.cells[name], table.cells[name][rows.index].str.strip().array
        if len(set(zip(cells, rows["label"], strict=True))) == rows["label"].nunique():
            continue  # it follows from the label, as a code's colour does
        left = _conflicts(rows, cells)
        if name == entry.dataset.get("annotator") and left < count:
            yield Option("annotators who differ only in case are different people", {"exact_annotators": True})
        # With a row for each code, an annotator's name tells apart only the rows that have the same one.
        is_person = left <= count / 10 or rows.assign(by=cells).duplicated().sum() < copies / 10
        if is_person and not entry.names_annotators and 2 * column.nunique() <= len(column):
            yield Option(f"each is by one annotator, in {shown(column)}", {"annotator": tidy(name)})
        if left <= count / 10 and name != entry.dataset.get("annotator") and columns.is_prose(column):
            part = Option(f"the text also has {shown(column)}", {"text": list(map(tidy, [*entry.text, name]))})
            yield from [part] if table.export.candidates("text", [name]) else []


def add_machines(flags: Flags, entry: Entry, annotations: pd.DataFrame) -> None:
    """Set models apart, and do without annotators where there are no two people to compare."""
    everyone = list(dict.fromkeys(map(tidy, annotations["who"].unique())))
    if flags.machine is None and 0 < len(models := columns.with_words(everyone, columns.MODEL)) < len(everyone):
        options = [Option("a model, which is in no vote", {"machine": models}), Option("a person", {"machine": False})]
        options += [Option(f"only {quoted(one)} is a model", {"machine": [one]}) for one in models if models[1:]]
        raise Question(f"What is the annotator {names(models)}?", options)
    entry.dataset |= {"machines": flags.machine} if flags.machine else {}
    if len(set(everyone if flags.exact_annotators else map(name_key, everyone))) - len(flags.machine or []) < 2:
        entry.drop_annotators("There is one annotator")
    elif len(entry.dataset["labels"]) > MOST_LABELS:
        entry.drop_annotators(f"A study of annotators takes {MOST_LABELS} labels at most")


def add_scale(table: Table, flags: Flags, entry: Entry, annotations: pd.DataFrame) -> None:
    """Add the classes' order. It changes how agreement is scored, so it is asked about where there are annotators."""
    if scale := flags.scale:
        entry.dataset |= {"labels": [*map(str.strip, scale if scale[1:] else scale[0].split(","))], "ordinal": True}
    elif scale is None and entry.names_annotators and "multilabel" not in entry.dataset:
        order = _likely_order(entry.dataset["labels"])
        if order and table.export.title:
            entry.notes.append(f"The classes have no order. If {listing(order)} is a scale, give it with --scale.")
        elif order and annotations["item"].duplicated().any():
            ordered = Option("a scale, in that order", {"scale": order if "," in "".join(order) else [",".join(order)]})
            raise Question(
                f"What are {names(order, 11)}?", [ordered, Option("classes with no order", {"scale": False})]
            )


def _likely_order(labels: list[str]) -> list[str]:
    """Return the classes from lowest to highest, if they could be a scale."""
    places = [{name: float(found[0]) for name in labels if (found := NUMBER.match(name))}]
    for words in (scale.split(", ") for scale in SCALES):
        places.append({name: words.index(name_key(name)) for name in labels if name_key(name) in words})
    return next((sorted(labels, key=each.__getitem__) for each in places if len(each) == len(labels) > 2), [])
