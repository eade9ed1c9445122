"""A whole `datasets` entry for a file."""

import json
import re
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from priorscope.common.errors import PriorscopeError, listing
from priorscope.common.spreadsheets import FORMULA_STARTS
from priorscope.data.annotations import AGGREGATE, MOST_LABELS
from priorscope.data.exports import Export
from priorscope.data.fields import are_unread, text_keys
from priorscope.data.files.nested import parsed, search
from priorscope.data.files.source import as_text
from priorscope.data.label_sets import FILLERS, JOINER, NONE
from priorscope.data.names import NUMBER, bare_name, name_key, tidy
from priorscope.data.reading import FORMULA_GUARD
from priorscope.data.sample_design import PROBABILITY
from priorscope.labelling.init.guessing.columns import (
    MODEL,
    Columns,
    has_words,
)
from priorscope.labelling.init.guessing.guesses import Guesses, Hints
from priorscope.labelling.init.guessing.labels import add_empty_class, add_words, guess_labels
from priorscope.labelling.init.guessing.remarks import may_be_no_label, role_remarks, table_remarks
from priorscope.labelling.init.guessing.roles import NO_LABELS_YET, Roles, guess_roles, model_remarks
from priorscope.labelling.init.guessing.spread import slot_fillers, spread_labels, with_gathered
from priorscope.labelling.init.guessing.table import GuessedTable, guess_table

ANNOTATOR_KEYS = ("annotator", "annotator_columns", "id", "chain", "exact_annotators", "conflicts")
TOTAL = r"((grand )?totals?|sums?|summe|gesamt|count):?"
MOST_CONFLICTS = 0.1  # as a share of the annotations


@dataclass
class DatasetEntry:
    files: dict[str, list[Guesses]]  # for `train` and perhaps `test`
    dataset: Guesses  # the other keys
    remarks: list[str]

    def keys(self) -> dict[str, Any]:
        """As the config has them."""
        return {split: [file.keys for file in files] for split, files in self.files.items()} | self.dataset.keys

    @property
    def names_annotators(self) -> bool:
        return "annotator" in self.dataset.keys or "annotator_columns" in self.dataset.keys

    @property
    def has_label_sets(self) -> bool:
        return "multilabel" in self.dataset.keys

    def drop_annotators(self, cause: str) -> None:
        """Read each annotation as a labelled text."""
        keys = self.dataset.keys
        if machines := keys.pop("machines", None):
            for file in (file for files in self.files.values() for file in files):
                file.merge("skip", {keys["annotator"]: machines}, "a model's labels are not learnt from")
        if columns := keys.get("annotator_columns"):
            for file in (file for files in self.files.values() for file in files):
                annotations = f"[{', '.join(json.dumps(column, ensure_ascii=False) for column in columns)}] | [?@]"
                file.merge("responses", {"label": annotations}, "a row for each annotator's column")
            self.dataset.add("drop_labels", [*keys.get("drop_labels", []), ""], "these mean that there is no label")
        is_joined = keys.get("conflicts") == "union"
        for key in ANNOTATOR_KEYS:
            keys.pop(key, None)
        if is_joined:
            keys["conflicts"] = "union"
        elif self.has_label_sets:
            self.dataset.add("conflicts", "first", "of a text's label sets, the first is kept")
        self.remarks.append(f"{cause}, so the labels are read without their annotators.")


def guess_entry(files: dict[str, Guesses], hints: Hints) -> DatasetEntry:
    """`files` holds, for `train` and perhaps `test`, the path and the File keys that the user stated."""
    tables = {split: guess_table(file, hints) for split, file in files.items()}
    training = tables["train"]
    entry = DatasetEntry(
        {split: table.files for split, table in tables.items()}, Guesses(), list(table_remarks(training))
    )
    try:
        columns, roles = _guess_roles(tables, hints)
    except PriorscopeError as error:
        raise PriorscopeError(" ".join([str(error), *entry.remarks])) from error
    entry.remarks += [*model_remarks(columns, roles), *role_remarks(columns, roles)]
    if not hints.label and may_be_no_label(columns, roles):
        entry.remarks.append(f"{roles.labels[0]!r} is taken for the label. {NO_LABELS_YET}")
    for table in tables.values():
        _guess_escaping(table, roles)
    shared = Guesses({key: value for key, value in training.files[0].keys.items() if key == "recode"})  # for each file
    if gather := {name: columns.gathered[name] for name in roles.labels if name in columns.gathered}:
        shared.add("gather", gather, "these columns make one; --no-multilabel if each is an annotator's")
    used = list(dict.fromkeys([*roles.text, *roles.labels, *filter(None, [roles.annotator, roles.id])]))
    cells = pd.concat([table.cells.reindex(columns=used) for table in tables.values()], keys=tables)
    cells = _add_text(cells.fillna("").astype("str"), roles, shared, entry.dataset)
    _add_recoding(columns, roles, training, shared)
    annotations = _annotations(cells, roles)
    several = _share_with_several_labels(annotations)
    if are_joined := bool(several) and _rows_are_members(cells, annotations, roles, training.export, hints, several):
        hints = replace(hints, multilabel=True)
    if all(PROBABILITY in table.cells for table in tables.values()) and "labelled_by" not in training.cells:
        entry.dataset.add(PROBABILITY, PROBABILITY, "each row's chance of having been picked")
    cells = _add_labels(cells, roles, training.export, hints, shared, entry.dataset, are_joined)
    empty_is_label = "" in shared.keys.get("recode", {}) or (entry.has_label_sets and not entry.names_annotators)
    if empty_is_label and _stops_early(cells.loc[cells.index.get_level_values(0) == "train", roles.labels]):
        entry.dataset.add("until_last_label", True, "the empty rows at the end seem not to be coded yet")
    if roles.annotator:
        _add_annotator(cells, roles, training.export, shared, entry.dataset)
        _add_machines(cells[roles.annotator], entry)
    if are_joined or (0 < several <= MOST_CONFLICTS and entry.has_label_sets and not entry.names_annotators):
        entry.dataset.add("conflicts", "union", "a text's rows add up to its set of labels")
    for file in (file for table in tables.values() for file in table.files):
        for key, value in shared.keys.items():
            (file.merge if isinstance(value, dict) else file.add)(key, value, shared.reasons.get(key, ""))
    machines = entry.dataset.keys.get("machines", [])
    if roles.annotator and len(set(map(tidy, cells[roles.annotator].unique())) - {"", *machines}) < 2:
        entry.drop_annotators("There is one annotator")
    elif entry.names_annotators and len(entry.dataset.keys.get("labels", [])) > MOST_LABELS:
        entry.drop_annotators(f"A study of annotators takes {MOST_LABELS} labels at most")
    return entry


def _guess_roles(tables: dict[str, GuessedTable], hints: Hints) -> tuple[Columns, Roles]:
    """Columns over which one label is spread are gathered first, in each table."""
    training = tables["train"]
    if training.label_is_chosen:
        hints = replace(hints, label=())
    for table in tables.values():
        _skip_totals(table)
    columns = Columns(training.cells, training.export)
    if groups := spread_labels(columns, hints):
        for table in tables.values():
            table.cells = with_gathered(table.cells, groups)
        columns = Columns(training.cells, training.export, groups)
        hints = replace(hints, label=tuple(groups)) if len(hints.label) > 1 else hints
    return columns, guess_roles(columns, hints)


def _skip_totals(table: GuessedTable) -> None:
    """A last row that says Total, and otherwise has only numbers."""
    words = {name: cell for name, cell in table.cells.iloc[-1].items() if not NUMBER.fullmatch(cell.strip() or "0")}
    for name, word in words.items():
        if len(words) == 1 and re.fullmatch(TOTAL, name_key(word)) and (table.cells[name] == word).sum() == 1:
            table.files[-1].merge("skip", {str(name): [word]}, "a row of totals")
            table.cells = table.cells.iloc[:-1]


def _stops_early(cells: pd.DataFrame) -> bool:
    """Whether more rows at the end have no label than the rows before them could explain (p < 0.01)."""
    read = cells[~are_unread(cells).to_numpy()]
    empty = sum(not "".join(row).strip() for row in read.to_numpy())
    return bool(((empty + 1) / (len(read) + 2)) ** (len(cells) - len(read)) < 0.01)


def _add_machines(annotators: pd.Series, entry: DatasetEntry) -> None:
    """`claude` alone is a person's name too."""
    names = list(dict.fromkeys(map(tidy, annotators.unique())))
    models = [name for name in names if has_words(name, MODEL) and name_key(name) != "claude"]
    if 0 < len(models) < len(names):
        entry.dataset.add("machines", models, "models: they are tested against the people, and are in no vote")
        entry.remarks.append(
            f"The annotators include a model: {listing(models)}. For shares and regressions from its labels, put "
            "them in a column of their own and run `priorscope estimate`."
        )


def _add_recoding(columns: Columns, roles: Roles, table: GuessedTable, file: Guesses) -> None:
    label = roles.labels[0]
    if names := table.class_names.get(label):
        unlabelled = {"-1": ""} if "-1" in columns.values[label] else {}
        file.merge("recode", {str(number): name for number, name in enumerate(names)} | unlabelled, "the file's names")
    elif isinstance(columns.gathered.get(label), list):
        if fillers := slot_fillers(columns.cells[label].str.casefold().str.split(JOINER, expand=True).fillna("")):
            file.merge("recode", dict.fromkeys(sorted(fillers), ""), "this only fills up the later columns")
    elif not roles.are_ticks and not table.export.blank_is_unlabelled and all(map(columns.is_marked, roles.labels)):
        cells = pd.concat([columns.cells[name] for name in roles.labels])
        if not (cells.str.strip() == "").is_monotonic_increasing:  # or the coder has only just begun
            add_empty_class(cells, {str(columns.mark(name)) for name in roles.labels}, file)


def _annotations(cells: pd.DataFrame, roles: Roles) -> pd.DataFrame:
    """Each labelled row's `item`, which is its split, text and annotator, and its `labels`, both as hashes."""
    splits = cells.index.get_level_values(0)
    items = zip(splits, *(cells[name] for name in (*roles.text, *filter(None, [roles.annotator]))), strict=True)
    labels = list(zip(*(cells[name] for name in roles.labels), strict=True))
    annotations = pd.DataFrame({"item": text_keys(map(" ".join, items)), "labels": text_keys(map("|".join, labels))})
    return annotations[[not FILLERS.issuperset(row) for row in labels]]


def _share_with_several_labels(annotations: pd.DataFrame) -> float:
    labels = annotations.groupby("item")["labels"].nunique()
    return float((labels > 1).mean()) if len(labels) else 0


def _rows_are_members(
    cells: pd.DataFrame, annotations: pd.DataFrame, roles: Roles, export: Export, hints: Hints, several: float
) -> bool:
    """Whether a text has a row for each of its labels. Rows of unnamed annotators would often repeat a label too."""
    has_annotators = bool(roles.annotator and cells[roles.annotator].nunique() > 1)
    if hints.multilabel is not None:
        return hints.multilabel and not (has_annotators and export.title)
    if export.title or has_annotators or len(roles.labels) > 1 or several <= MOST_CONFLICTS:
        return False
    sizes, classes = annotations.groupby("item")["labels"].nunique(), annotations["labels"].nunique()
    lacks_second_text = (sizes == classes).mean() > 1 / 2
    enough = max(3, 5 * annotations.duplicated().sum())
    return bool((sizes > 1).sum() >= enough and 2 < classes <= MOST_LABELS and not lacks_second_text)


def _guess_escaping(table: GuessedTable, roles: Roles) -> None:
    """Whether `predict` wrote the file, or else every text that looks like a formula is guarded as it would be."""
    used = [name for name in (*roles.text, *roles.labels) if name in table.cells]
    guarded = [name for name in used if table.cells[name].str.contains(FORMULA_GUARD.replace("(", "(?:")).any()]
    has_probabilities = any(re.match("(predicted_)*probability_", name) for name in table.cells)
    has_unguarded = any(table.cells[name].str.startswith(FORMULA_STARTS).any() for name in guarded)
    if guarded and (has_probabilities or not has_unguarded or set(guarded) & set(roles.labels)):
        for name in used:
            table.cells[name] = table.cells[name].str.replace(FORMULA_GUARD, r"\1", regex=True)
        for file in table.files:
            file.add("unescape_formulas", True, "apostrophes before = + - @ were put there for spreadsheets")


def _add_text(cells: pd.DataFrame, roles: Roles, file: Guesses, dataset: Guesses) -> pd.DataFrame:
    """Returns the rows that have a text."""
    names = {column: column.replace("{", "(").replace("}", ")") for column in roles.text}
    if renamed := {column: name for column, name in names.items() if name != column}:
        file.merge("rename", renamed, "braces cannot stand in `text`")
    if len(names) == 1:
        rivals = roles.rivals.get("text")
        reason = f"--text names another, or several: {listing(rivals, 3)}" if rivals else "a format over the columns"
        dataset.add("text", f"{{{names[roles.text[0]]}}}", reason)
    else:
        lines = [f"{_title(name)}: {{{name}}}" for name in names.values()]
        dataset.add("text", "\n".join(lines), "texts have several parts; or name one with --text, or an --annotator")
    is_blank = pd.concat([cells[column].str.strip() == "" for column in roles.text], axis=1).all(axis=1)
    if is_blank.any():
        dataset.add("blank_texts", "drop", "some rows have no text")
    is_missing = cells[roles.text[0]] == "NA"
    if len(names) == 1 and is_missing.any() and (cells[roles.labels] == "NA").any(axis=None):
        file.merge("skip", {names[roles.text[0]]: ["NA"]}, "R writes NA for a missing text")
        is_blank |= is_missing
    return cells[~is_blank]


def _title(column: str) -> str:
    words = re.split(r"[.:]", column)[-1].replace("_", " ").strip() or column
    return words[:1].upper() + words[1:]


def _add_labels(
    cells: pd.DataFrame, roles: Roles, export: Export, hints: Hints, file: Guesses, dataset: Guesses, are_joined: bool
) -> pd.DataFrame:
    """Returns the rows that have a label."""
    if roles.are_ticks:
        dataset.add("label_columns", roles.labels, "a 0/1 column per label; --no-multilabel if each is an annotator's")
        dataset.add("multilabel", True)
        words = {column: re.split(r"[.:]", column)[-1] for column in roles.labels}
        are_distinct = len(set(map(bare_name, roles.labels)) - {""}) == len(words)
        add_words(dataset, words if are_distinct else {column: column for column in words})
        return cells
    if len(roles.labels) > 1:
        renamed = {roles.final: AGGREGATE} if roles.final in roles.labels and len(roles.labels) > 2 else {}
        if renamed and roles.final not in file.keys.get("gather", {}):
            file.merge("rename", renamed, "the final label")
        elif renamed:
            file.keys["gather"][AGGREGATE] = file.keys["gather"].pop(roles.final)
        annotators = [renamed.get(name, name) for name in roles.labels]
        dataset.add("annotator_columns", annotators, "one column per annotator; --label names just one")
        annotations = pd.concat([cells[column] for column in roles.labels]).rename(None)
        guess_labels(annotations, file, dataset, hints.multilabel, blank_is_unlabelled=False)
        return cells
    [column] = roles.labels
    rivals = list(dict.fromkeys(roles.rivals.get("label", [])))
    dataset.add("label", column, f"--label names another: {listing(rivals, 3)}" if rivals else "")
    cells = cells.assign(**{column: _unwrapped(cells[column], export, file)})
    is_gathered = "gather" in file.keys
    # A blank is the empty set, unless that is spelt out elsewhere or the file is a sample that is still being labelled.
    is_unfinished = PROBABILITY in dataset.keys or NONE in set(map(name_key, cells[column].unique()))
    blank_is_unlabelled = (
        export.blank_is_unlabelled or is_gathered or are_joined or (is_unfinished and not roles.annotator)
    )
    are_members = is_gathered or are_joined
    return cells[guess_labels(cells[column], file, dataset, hints.multilabel, blank_is_unlabelled, are_members).values]


def _unwrapped(cells: pd.Series, export: Export, file: Guesses) -> pd.Series:
    """Label cells that spell out a list or an object, as the labels inside."""
    column = str(cells.name)
    wrapped = [cell for cell in cells.unique()[:5000] if isinstance(parsed(cell), list | dict)]
    if not any("'" in cell or '"' in cell or "," in cell for cell in wrapped):
        return cells
    template = export.label_expression or "parse($column)"
    expression = template.replace("$column", json.dumps(column, ensure_ascii=False))
    file.merge("fields", {column: expression}, "the label cells hold lists or JSON")
    return cells.map({cell: as_text(search(expression, {column: cell}), JOINER) for cell in cells.unique()})


def _add_annotator(cells: pd.DataFrame, roles: Roles, export: Export, file: Guesses, dataset: Guesses) -> None:
    column = str(roles.annotator)
    dataset.add("annotator", column)
    is_anonymous = cells[column].str.strip() == ""
    if is_anonymous.any() and (cells.loc[is_anonymous, roles.labels] == "").all(axis=None):
        file.merge("skip", {column: [""]}, "texts that nobody has labelled")
        cells = cells[~is_anonymous]
    texts = map(" ".join, zip(*(cells[name] for name in roles.text), strict=True))
    annotations = pd.DataFrame({"split": cells.index.get_level_values(0), "item": text_keys(texts)})
    if roles.id and _names_texts(annotations, cells[roles.id].str.strip().to_numpy()):
        dataset.add("id", roles.id)
        annotations["item"] = cells[roles.id].str.strip().to_numpy()
    if roles.chain:
        dataset.add("chain", roles.chain)
    is_exact = _ids_differ_by_case(cells[column])
    if is_exact:
        dataset.add("exact_annotators", True, "ids that differ only in case are different people")
    spelling = tidy if is_exact else name_key
    annotations["annotator"] = cells[column].map({name: spelling(name) for name in cells[column].unique()}).to_numpy()
    labels = pd.util.hash_pandas_object(cells[roles.labels], index=False).to_numpy()
    conflicting = annotations.assign(labels=labels).drop_duplicates().duplicated(list(annotations))
    # In a file that no tool wrote, many conflicts are likelier to mean a wrong guess, and are refused.
    if conflicting.any() and (export.title or conflicting.mean() <= MOST_CONFLICTS):
        dataset.add("conflicts", "first", "of two judgements of a text, the first is kept; --multilabel joins them")


def _ids_differ_by_case(annotators: pd.Series) -> bool:
    """Crowd ids such as aB3 and Ab3, as opposed to a name typed as Ann1 and ann1."""
    names = set(map(tidy, annotators.unique()))
    spellings = Counter(map(name_key, names))
    clashing = [name for name in names if spellings[name_key(name)] > 1 and re.search(r"\d", name)]
    return any(name not in (name.lower(), name.upper(), name.title()) for name in clashing)


def _names_texts(annotations: pd.DataFrame, ids: np.ndarray) -> bool:
    """Rather than rows, or nothing at all."""
    pairs = annotations.assign(id=ids).drop_duplicates()
    has_one_text_each = not pairs.duplicated(["split", "id"]).any()
    return has_one_text_each and len(pairs) < len(annotations) and not (ids == "").any()
