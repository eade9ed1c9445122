"""`label()`: what `priorscope init` and `priorscope predict` do, for data frames."""

import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd
import pyarrow as pa

from priorscope.common.errors import PriorscopeError
from priorscope.common.spreadsheets import check_fits_workbook
from priorscope.config.base import validated
from priorscope.config.files import InMemory
from priorscope.config.plan import load_plan
from priorscope.data.files.workbooks import visible_sheets
from priorscope.data.label_sets import NONE
from priorscope.data.names import name_key
from priorscope.labelling.init.entry import read_entry
from priorscope.labelling.init.reading import Entry, Flags
from priorscope.labelling.init.starter import starter_config
from priorscope.labelling.init.table import Tables
from priorscope.labelling.output import Destination, unique_column_names
from priorscope.labelling.pages import framed
from priorscope.labelling.predict.page import labelling_page
from priorscope.labelling.predict.pipeline import READING_FLAGS, labelled_file
from priorscope.labelling.predict.result import Labelled
from priorscope.labelling.questions import as_names
from priorscope.stats.design import cell_text
from priorscope.stats.quality import Expectation, ExpectedAgreement

log = logging.getLogger(__name__)

Data: TypeAlias = pd.DataFrame | str | os.PathLike[str]

DATASET_KEYS = (
    "labels",
    "drop_labels",
    "template",
    "instruction",
    "cluster",
    "near_copies",
    "sampling_probability",
    "ordinal",
)


@dataclass(frozen=True)
class Labels:
    """What `label` gives. The data frames have the columns of `predict`'s files. A notebook shows its page."""

    rows: pd.DataFrame = field(repr=False)
    shares: pd.DataFrame
    by: pd.DataFrame = field(repr=False)
    differences: pd.DataFrame = field(repr=False)
    expected: Expectation | ExpectedAgreement = field(repr=False)
    warnings: list[str]
    page: str = field(repr=False)
    _labelled: Labelled = field(repr=False)
    _inputs: list[Path] = field(repr=False)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a .csv, .xlsx or .parquet file and those beside it, as `predict --out` does."""
        destination = Destination(Path(path), self._inputs)
        if destination.path.suffix == ".xlsx":
            check_fits_workbook(self._labelled.tables)
        self._labelled.save(destination)
        for note in destination.notes:
            log.warning("%s", note)

    def _repr_html_(self) -> str:
        return framed(self.page)


def label(
    labelled: Data,
    new: Data,
    *,
    text: str | Sequence[str] | None = None,
    label: str | Sequence[str] | None = None,
    annotator: str | None = None,
    multilabel: bool | None = None,
    reviewed: Data | None = None,
    model: str | Mapping[str, Any] | None = None,
    encoder: str | Mapping[str, Any] | None = None,
    fit_size: int | None = None,
    cache_dir: str | os.PathLike[str] = "cache",
    **flags: Any,
) -> Labels:
    """Learn from the `labelled` rows, label the `new` ones, and estimate their class shares.

    Both are data frames or paths, and may be the same one, with some labels filled in. `labelled` is read as by `init`,
    whose flags are keywords here: `--no-multilabel` is `multilabel=False`. Where `init` would ask, an error lists the
    answers. `model` and `encoder` are names, or dictionaries like entries of the config's `models`; by default they
    are chosen for the texts, as by `init`.
    Other keywords are `predict`'s flags, such as `method`, `shots`, `lambda_` and `by`, or these keys of a dataset:
    `labels`, `drop_labels`, `template`, `instruction`, `ordinal`, `cluster`, `near_copies` and `sampling_probability`.
    A column of lists holds label sets, in which `[]` is the empty set and `None` is not labelled.

    The result has the data frames `rows`, `shares`, `by` and `differences`, with the columns of `predict`'s files;
    `expected`, such as `expected.macro_f1.value`, `.low` and `.high`; `warnings`; and `save(path)`.
    """
    keys = {key: flags.pop(key) for key in DATASET_KEYS if key in flags}
    flags = {key.removesuffix("_"): value for key, value in flags.items()}
    stated = {key: flags.pop(key) for key in Flags.model_fields if key in flags and key not in READING_FLAGS}
    stated |= {"text": as_names(text), "label": as_names(label), "annotator": annotator, "multilabel": multilabel}
    column = (stated["label"] or ["labels" if "labels" in getattr(labelled, "columns", ()) else "label"])[0]
    if isinstance(labelled, pd.DataFrame) and _holds_lists(cells := labelled.get(column)):
        labelled = labelled.assign(**{cells.name: cells.map(lambda names: list(names) or [NONE], na_action="ignore")})
        stated.setdefault("blank", "unlabelled")
    training, file = _as_path(labelled, "labelled"), _as_path(new, "new")
    stated |= _reading_keywords(flags, training, file)
    if reviewed is not None:
        keys["reviewed"] = _as_path(reviewed, "reviewed")
    entry = _entry(training, stated, keys)
    named = {"model": model, "encoder": encoder}
    models = {key: dict(given) for key, given in named.items() if isinstance(given, Mapping)}
    model_name, encoder_name = (key if key in models else str(given or "") or None for key, given in named.items())
    base = {"cache_dir": str(cache_dir), "models": models}
    starter = starter_config(entry, model_name, encoder_name, base)
    config = starter.config()
    config["experiments"]["main"] |= {"fit_size": fit_size}
    with labelled_file(load_plan(config), file, flags, log.info, has_project=False) as result:
        result = replace(result, tables=list(result.tables))
    record, findings = result.record, result.findings
    assert record
    assert findings
    for note in starter.notes + result.notes:
        log.info("%s", note)
    for warning in record.warnings:
        log.warning("%s", warning)
    rows, page = _rows(result, new, labelled, entry.labels[0]), labelling_page(record, findings, result.to_check)
    tables = (findings.shares, findings.by, findings.differences)
    return Labels(rows, *tables, record.expected, record.warnings, page, result, [Path(training), Path(file)])


def _reading_keywords(flags: dict[str, Any], training: str, new: str) -> dict[str, Any]:
    """Return those that apply to the labelled file. Sheets that only it has are taken out of `flags`."""
    reading = {
        key: flags[key] for key in READING_FLAGS if key in flags and (training == new or isinstance(new, InMemory))
    }
    sheets = set(as_names(flags.get("sheet")))
    if sheets and sheets <= set(visible_sheets(Path(training))):
        reading["sheet"] = flags.pop("sheet")
        if fitting := [name for name in visible_sheets(Path(new)) if name in sheets]:
            flags["sheet"] = fitting[0]
    return reading


def _entry(path: str, stated: dict[str, Any], keys: dict[str, Any]) -> Entry:
    """Read the labelled rows. A dataset's keys answer the questions that they bear on."""
    implied: dict[str, Any] = {"scale": False} if "ordinal" in keys else {}
    if "drop_labels" in keys or "labels" in keys:
        dropped = as_names(keys.pop("drop_labels", None))
        implied |= {"missing": [name for name in dropped if name]} | ({"blank": "unlabelled"} if "" in dropped else {})
    flags = validated(Flags, implied | stated, "")
    entry = read_entry(Tables({"train": path}, flags), flags)
    entry.dataset |= keys
    return entry


def _holds_lists(cells: object) -> bool:
    return isinstance(cells, pd.Series) and bool(cells.dropna().map(pd.api.types.is_list_like).all())


def _as_path(data: Data, argument: str) -> str:
    """Return what stands for a file or a data frame in a config, so that both go through the same reader."""
    if isinstance(data, str | os.PathLike):
        return str(Path(data))
    if not isinstance(data, pd.DataFrame):
        raise PriorscopeError(f"`{argument}` must be a data frame or a file's path, not a {type(data).__name__}.")
    frame, names = InMemory(f"`{argument}`"), unique_column_names(list(map(str, data.columns)))
    frame.table = pa.table([_as_array(cells) for _, cells in data.items()], names)
    return frame


def _as_array(cells: pd.Series) -> pa.Array:
    """Convert a column to Arrow. Whole numbers with gaps stay whole, and a column of mixed types becomes text."""
    try:
        return pa.array(cells.astype(object).infer_objects().convert_dtypes(), from_pandas=True)
    except (pa.ArrowException, OverflowError):
        return pa.array(cells.map(str, na_action="ignore"), pa.string(), from_pandas=True)


def _rows(result: Labelled, new: Data, labelled: Data, label_column: str) -> pd.DataFrame:
    """Return the labelled rows. A data frame keeps its own columns and index, and numeric labels stay numbers."""
    table = pa.concat_tables(result.tables)
    rows: pd.DataFrame = table.rename_columns(unique_column_names(table.column_names)).to_pandas()
    if not isinstance(new, pd.DataFrame):
        return rows
    added = rows.iloc[:, len(new.columns) :].set_axis(new.index)
    given = labelled.get(label_column) if isinstance(labelled, pd.DataFrame) else None
    if given is not None and pd.api.types.is_numeric_dtype(given := given.dropna().convert_dtypes()):
        values, names = {name_key(cell_text(value)): value for value in given.unique()}, added.iloc[:, 0].fillna("")
        if set(names.map(name_key)) <= {*values, ""}:
            added[added.columns[0]] = names.map(name_key).map(values).astype(given.dtype)
    return pd.concat([new, added], axis=1)
