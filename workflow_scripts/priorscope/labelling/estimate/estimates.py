"""`estimate`: shares, differences and a regression from any model's labels, corrected by a person's for some rows."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal, cast, get_args

import numpy as np
import pandas as pd

from priorscope.common.errors import PriorscopeError, listing, quoted
from priorscope.common.files import read_json, sha256_of
from priorscope.data.fields import text_keys
from priorscope.data.names import name_key, tidy
from priorscope.data.reviewed import REVIEWED
from priorscope.data.sample_design import SAMPLE_CLUSTER, SAMPLE_COLUMNS, read_probabilities
from priorscope.labelling.estimate.coding_sheet import LABEL, PROBABILITY, Sheet
from priorscope.labelling.estimate.formula import REGRESSION_COLUMNS, Regression
from priorscope.labelling.estimate.given_labels import (
    MISSING,
    ColumnReader,
    GivenLabels,
    Spelling,
    as_variable,
    from_predict,
    from_two_columns,
    read_origins,
)
from priorscope.labelling.estimate.result import EstimateRecord, Estimates
from priorscope.labelling.output import MODEL, PROBABILITY_NAMES, YOU, PredictColumns
from priorscope.labelling.questions import Option, Question, as_names, shown
from priorscope.stats.agreement import Values
from priorscope.stats.design import Population, Sample, cell_text, cluster_codes
from priorscope.stats.findings import find
from priorscope.stats.randomness import Assumption
from priorscope.stats.regression import Family


def estimate(
    frame: pd.DataFrame | str | Path,
    *,
    human: str | None = None,
    machine: str | None = None,
    labelled: pd.DataFrame | str | Path | None = None,
    by: str | Sequence[str] | None = None,
    reference: object = None,
    assume: Assumption | None = None,
    cluster: str | None = None,
    sampling_probability: str | None = None,
    recode: Mapping[Any, Any] | str | Sequence[str] | None = None,
    missing: str | Sequence[str] | Literal[False] | None = None,
    multilabel: bool | None = None,
    formula: str | None = None,
    family: Family = "logistic",
    positive: object = None,
    model: str | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    sheet: str | None = None,
) -> Estimates:
    """Class shares with 95% intervals, by group if `by` names columns, and a regression if there is a `formula`.

    `frame` is a data frame or a file. `machine` is the column of a model's labels, and `human` that of a person's,
    which is blank except in a random sample of the rows. A file that `predict` wrote needs neither.
    `labelled` is a filled file of `priorscope sample`, in place of `human`. `model` names the model in the methods
    paragraph. The other keywords are the flags of `priorscope estimate`.

    The result has the data frames `shares`, `by`, `differences` and `regression`, with the columns of the command's
    files; `warnings`; `methods`, a paragraph for a paper; and `save(path)`.
    """
    if not isinstance(frame, pd.DataFrame | str | Path):
        raise PriorscopeError(f"`frame` must be a pandas data frame or a path, not {type(frame).__name__}.")
    if family not in get_args(Family):
        raise PriorscopeError(f"`family` must be 'logistic' or 'linear', not {quoted(family)}.")
    reading = {"encoding": encoding, "delimiter": delimiter, "sheet": sheet}
    table = ColumnReader(frame, reading, [str(name) for name in (human, machine) if name is not None])
    machine, cluster, weighted_by = (
        None if name is None else table.find(str(name)) for name in (machine, cluster, sampling_probability)
    )
    label_name: str | None
    if labelled is not None:
        label_name = human or LABEL
        human, weighted_by = _add_sheet(table, Sheet.read(labelled), label_name)
    else:
        label_name = human = None if human is None else table.find(str(human))
    groups, recoded = list(dict.fromkeys(map(table.find, as_names(by)))), _recoding(recode)
    source = _LabelColumns.of(table, human, machine)
    label_names = {label_name or source.human, *([LABEL] if source.ours else [])}
    regression = Regression(formula, family, label_names) if formula else None
    variables = {name: table.find(name) for name in regression.columns} if regression else {}
    notes = []
    if assume is None and source.ours and table.is_file and (assume := _stated_to_predict(Path(table.name))):
        notes.append(f"The figures follow --assume {assume}, as they did in `predict`.")
    standard = (source.design_column(table, name) for name in PROBABILITY_NAMES)
    if weighted_by is None and (weighted_by := next(filter(None, standard), None)):
        notes.append(f"Each labelled row is weighted by the inverse of its {weighted_by}.")
    if cluster is None and source.ours and (cluster := source.design_column(table, SAMPLE_CLUSTER)):
        notes.append(f"Rows with the same {cluster} count as one cluster, as they did in `predict`.")

    wanted = [*source.columns, *groups, *variables.values(), *filter(None, [cluster, weighted_by])]
    cells, probabilities = table.read(wanted, list(source.probabilities.values()))
    spelling = Spelling(recoded, positive, None if missing is None else as_names(missing or None), multilabel)
    cells, labels = source.labels(cells, probabilities, spelling)
    chances = _chances(cells[weighted_by], labels, table.name) if weighted_by else None
    own_clusters, clusters = _clusters(cells[cluster], labels) if cluster else (None, None)
    predicted = labels.predictions[labels.rows].astype(float)
    sample = Sample(
        labels.truth, predicted, labels.rows, {}, own_clusters, chances, labels.reviewed, bool(source.probabilities)
    )
    by_cells = {name: _group_cells(cells[name]) for name in groups}
    population = Population(len(cells), len(labels.classes), by_cells, clusters).add(labels.predictions, labels.given)
    findings = find(
        labels.classes, sample, population, exclusive=labels.exclusive, assume=assume, reference=as_names(reference)
    )
    notes = [*findings.notes, *notes, *table.notes, *labels.notes]

    fitted, place = pd.DataFrame(columns=REGRESSION_COLUMNS), None
    if regression:
        place = _positive_place(labels, positive)
        units = cluster_codes(cells[cluster]) if cluster else np.arange(len(cells))
        columns = cells[list(variables.values())].set_axis(list(variables), axis=1)
        fitted = regression.fit(columns, labels, place, findings.basis, units)
        notes += regression.notes

    record = EstimateRecord(
        priorscope=version("priorscope"),
        inputs={str(path): sha256_of(Path(path)) for path in (frame, labelled) if isinstance(path, str | Path)},
        human=source.human,
        machine=source.machine,
        model=model,
        assume=findings.basis.assume,
        multilabel=not labels.exclusive,
        cluster=cluster,
        sampling_probability=weighted_by if chances is not None and np.ptp(chances) else None,
        recode=recoded,
        formula=formula,
        family=family if regression else None,
        positive=None if place is None else labels.classes[place],
        rows=len(cells),
        rows_without_model_label=labels.blank,
        labelled_rows=len(sample),
        labelled_clusters=len(np.unique(findings.basis.sample.clusters_in(population))),
        reviewed_rows=source.reviewed_rows(cells),
        agreement=labels.agreement(sample.weights),
        warnings=notes,
    )
    return Estimates(record, findings, fitted)


@dataclass(frozen=True)
class _LabelColumns:
    """The columns of the person's and the model's labels. The `label` of `predict` holds both."""

    human: str
    machine: str | None
    ours: PredictColumns | None

    @classmethod
    def of(cls, table: ColumnReader, human: str | None, machine: str | None) -> "_LabelColumns":
        ours = PredictColumns.among(table.header)
        if ours and (human in (None, ours.label) or machine in (None, ours.label)):
            return cls(human or ours.label, None if machine == ours.label else machine, ours)
        if human is None or machine is None:
            raise _column_question(table, human, machine)
        if human == machine:
            raise PriorscopeError("--human and --machine must be two different columns.")
        return cls(human, machine, None)

    @property
    def columns(self) -> list[str]:
        ours = [self.ours.label, self.ours.labelled_by] if self.ours else []
        return [self.human, *filter(None, [self.machine]), *ours]

    @property
    def probabilities(self) -> dict[str, str]:
        return self.ours.probabilities if self.ours and not self.machine else {}

    def labels(self, cells: pd.DataFrame, probabilities: Any, spelling: Spelling) -> tuple[pd.DataFrame, GivenLabels]:
        """Return the rows that have a text, and their labels."""
        if not self.ours:
            return cells, from_two_columns(cells[self.human], cells[self.machine], spelling)
        origins = read_origins(cells[self.ours.labelled_by])
        has_text = origins != ""
        cells, probabilities = cells.assign(**{self.ours.labelled_by: origins})[has_text], probabilities[has_text]
        human, origins = cells[self.human], origins[has_text]
        if self.human == self.ours.label:
            if YOU not in origins and MODEL in origins:
                raise PriorscopeError(
                    f"No row has `you` in {self.ours.labelled_by}, so nothing can be corrected. The labelled rows must "
                    "be part of the file that `predict` labels. If they are in another file, use `predict --by`."
                )
            human = human.where(origins != MODEL)
        if self.machine:
            labels = from_two_columns(human, cells[self.machine], spelling)
        else:
            labels = from_predict(cells[self.ours.label], human, list(self.probabilities), probabilities, spelling)
        if self.human == self.ours.label and YOU in origins:
            labels.set_aside(origins[labels.rows] == REVIEWED)
        if not has_text.all():
            labels.notes.append(f"{np.sum(~has_text):,} of {len(has_text):,} rows have no text, and enter no figure.")
        return cells, labels

    def design_column(self, table: ColumnReader, name: str) -> str | None:
        prefixed = self.ours.labelled_by.removesuffix("labelled_by") + name if self.ours else name
        return next((column for column in (prefixed, name) if column in table.header), None)

    def reviewed_rows(self, cells: pd.DataFrame) -> int:
        return int((cells[self.ours.labelled_by] == REVIEWED).sum()) if self.ours else 0


def _stated_to_predict(path: Path) -> Assumption | None:
    """Return the assumption that `predict` was given when it wrote this file, if its record lies beside it."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        record = read_json(path.with_suffix(".json"))
        if path.name in record["written"] and record["assume_is_stated"]:
            return cast(Assumption, record["assume"])
    return None


def _column_question(table: ColumnReader, human: str | None, machine: str | None) -> PriorscopeError:
    """Offer the pairs of columns that have labels in common. A person's is the one with fewer filled cells."""
    names = [name for name in (*table.header, *table.added) if name and table.header.count(name) < 2]
    cells = table.read(names, [])[0].astype(object).map(cell_text, na_action="ignore").fillna("").astype("str")
    values = {name: set(map(name_key, cells[name].unique()[:1000])) - {"", *MISSING} for name in names}
    few = [name for name in names if 1 < len(values[name]) < min(999, len(cells) / 2)]
    few.sort(key=lambda name: (~cells[name].str.casefold().isin(["", *MISSING])).sum())
    options = [
        Option(
            f"a person's {shown(cells[first])}; the model's {shown(cells[second])}",
            ({} if human else {"human": tidy(first)}) | ({} if machine else {"machine": tidy(second)}),
        )
        for first in ([human] if human else few)
        for second in ([machine] if machine else reversed(few))
        if first != second and len(values[first] & values[second]) > 1
    ]
    if options:
        return Question("Which columns hold a person's labels and the model's?", options)
    return PriorscopeError(
        "Name the column of a person's labels with --human, and that of the model's with --machine. "
        f"The columns are {listing(table.header, most=30)}."
    )


def _add_sheet(table: ColumnReader, sheet: Sheet, label: str) -> tuple[str, str]:
    """Add the sheet's labels and sampling probabilities to the table, and return the names of those two columns."""
    shared = [name for name in sheet.cells if name in table.header and name not in (label, *SAMPLE_COLUMNS)]
    if label not in sheet.cells or not shared:
        raise PriorscopeError(f"{sheet.name} must have the column {label!r}, and the texts as they are in the file.")
    # The rows are found again by the column that says most. Which one that is changes no figure.
    text = max(shared, key=lambda name: sheet.cells[name].drop_duplicates().str.len().sum())
    rows = sheet.filled([label])
    texts = table.read([text], [])[0][text].fillna("").astype("str")
    numbers = texts.index.to_numpy() if table.is_file else np.arange(len(texts)) + 2  # as a file with a header has them
    places = sheet.places(rows, text, text_keys(texts), numbers)
    table.added = rows[[label, PROBABILITY]].set_axis(places).add_suffix(f" of {Path(sheet.name).name}")
    return table.added.columns[0], table.added.columns[1]


def _recoding(given: Mapping[Any, Any] | str | Sequence[str] | None) -> dict[str, str]:
    """Read `recode` from a mapping, or from `old=new`, of which one argument may hold several with commas between."""
    if isinstance(given, Mapping):
        return {cell_text(old): "" if pd.isna(new) else cell_text(new) for old, new in given.items()}
    recode = {}
    for argument in as_names(given):
        parts = argument.split(",")
        for pair in parts if all("=" in part for part in parts) else [argument]:
            old, equals, new = pair.rpartition("=")
            if not equals or not old.strip():
                raise PriorscopeError(f"--recode takes OLD=NEW, as in polite=1, and not {quoted(pair)}.")
            recode[cell_text(old)] = cell_text(new)
    return recode


def _group_cells(cells: pd.Series) -> pd.Series:
    """Return the groups as they are spelt, except that among numbers `NA` is no group."""
    return cells.where(as_variable(cells).notna().to_numpy())


def _clusters(cells: pd.Series, labels: GivenLabels) -> tuple[pd.Series, pd.Series | None]:
    """Return the labelled rows' clusters, and the file's unless only the labelled rows name theirs."""
    others = cells.iloc[np.delete(np.arange(len(cells)), labels.rows)]
    return cells.iloc[labels.rows], None if (others.isna() | (others == "")).all() else cells


def _chances(cells: pd.Series, labels: GivenLabels, source: str) -> Values:
    """Return the labelled rows' sampling probabilities. Any row that could not be picked is an error."""
    chances = read_probabilities(cells).to_numpy(float, na_value=np.nan)
    if len(wrong := labels.rows[~((chances > 0) & (chances <= 1))[labels.rows]]):
        raise PriorscopeError(
            f"{source}, row {cells.index[wrong[0]]}: it is labelled, so its {cells.name} must be above 0 and at most "
            f"1, and it is {quoted(cell_text(cells.iloc[wrong[0]]))}."
        )
    others = np.delete(chances, labels.rows)
    if (others == 0).any() and (others > 0).any():
        raise PriorscopeError(
            f"{cells.name} is 0 in {np.sum(others == 0):,} of the rows, so no labelled row stands for them. "
            "Remove them, and the figures will describe the rest."
        )
    known: Values = chances[labels.rows]
    return known


def _positive_place(labels: GivenLabels, positive: object) -> int:
    used = [name for name, rows in zip(labels.classes, labels.truth.T, strict=True) if rows.any()]
    if positive is None and not set(used) <= {"0", "1"} and not set(used) <= {"False", "True"}:
        raise PriorscopeError(f"Say with --positive which class counts as 1 in the formula: {listing(used, most=30)}.")
    return labels.place_of(max(used) if positive is None else positive, "--positive")
