"""`sample`: a random draw of a file's rows for a person to label, and the way back from the filled sheet."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from priorscope.common.errors import PriorscopeError, counted
from priorscope.common.files import atomic
from priorscope.common.seeding import hash_all, ranking
from priorscope.common.spreadsheets import FormattedCells, check_fits_workbook, with_formats, write_workbook
from priorscope.config.base import validated
from priorscope.config.datasets import DatasetSource
from priorscope.config.files import DataFile
from priorscope.data.exports import recognise
from priorscope.data.fields import text_keys
from priorscope.data.files.source import as_text
from priorscope.data.names import column_position, name_key
from priorscope.data.reading import Reader
from priorscope.data.sample_design import SAMPLE_COLUMNS
from priorscope.data.sampling import REPEAT_STRIDE
from priorscope.labelling.init.columns import text_among
from priorscope.labelling.init.reading import Flags
from priorscope.labelling.init.table import Tables
from priorscope.labelling.new_rows import NewRows, open_new_rows
from priorscope.labelling.output import Destination, write_rows
from priorscope.stats.design import Codes, Grouping
from priorscope.stats.shares import FEWEST_ROWS

LABEL, PROBABILITY, SOURCE_ROW = SAMPLE_COLUMNS
CLASSES = "classes"  # a hidden sheet, from which the drop-down list reads


@dataclass(frozen=True)
class Sheet:
    """A file that `sample` wrote, as a person has filled it. All cells are text."""

    name: str
    cells: pd.DataFrame

    @classmethod
    def read(cls, source: pd.DataFrame | Path | str) -> "Sheet":
        if isinstance(source, pd.DataFrame):
            name, cells = "the sample", source.astype(object).fillna("").map(as_text).astype("str")
        else:
            name = str(source)
            with Reader().open(DataFile(path=name, unescape_formulas=name.endswith(".csv")), SAMPLE_COLUMNS) as table:
                cells = pd.concat([pd.DataFrame(columns=table.header, dtype="str"), *table.frames()])
        if missing := [column for column in SAMPLE_COLUMNS if column not in cells]:
            raise PriorscopeError(f"{name} is no file of `priorscope sample`: it has no column {missing[0]!r}.")
        return cls(name, cells.loc[:, ~cells.columns.duplicated()])

    def filled(self, columns: Sequence[str]) -> pd.DataFrame:
        return self.cells[(self.cells[list(columns)].map(str.strip) != "").any(axis=1)]

    def places(self, rows: pd.DataFrame, text: str, keys: np.ndarray, numbers: np.ndarray) -> Codes:
        """Return the places of `rows` in the file, which may have been sorted since. Equal texts take the nearest."""
        stated = pd.to_numeric(rows[SOURCE_ROW], errors="coerce").fillna(0).to_numpy(np.int64)
        ours = pd.DataFrame({"key": text_keys(rows[text]), "number": stated, "order": range(len(rows))})
        theirs = pd.DataFrame({"key": keys, "number": numbers, "place": range(len(keys))})
        pairs = pd.merge_asof(ours.sort_values("number"), theirs, on="number", by="key", direction="nearest")
        places = pairs.sort_values("order")["place"]
        if (lost := (places.isna() | places.duplicated()).to_numpy()).any():
            raise PriorscopeError(
                f"{self.name}, row {rows.index[lost.argmax()]}: no row of the file is left that has its {text}. "
                "Was the text edited, or the sample drawn from another file?"
            )
        return np.asarray(places, dtype=np.int64)


def listed_classes(path: Path) -> list[str]:
    """Return the classes of a sample's drop-down list, if it has one."""
    if path.suffix == ".xlsx":
        with suppress(PriorscopeError):
            return list(Reader().read(DataFile(path=str(path), sheet=CLASSES), [CLASSES])[CLASSES])
    return []


def write_sample(
    out: Path,
    size: int,
    by: Sequence[str],
    classes: Sequence[str],
    source: DataFile,
    text: str,
    seed: int,
) -> list[str]:
    """Write a random sample, and return what the user should know. Labels in an earlier `out` are carried over."""
    Destination(out, [source.local_path(".")])
    if {"{", "}"} & set(text):
        raise PriorscopeError(f"The name of the text column, {text!r}, cannot have braces. Rename it in the file.")
    earlier = Sheet.read(out) if out.exists() else None
    with open_new_rows(source, DatasetSource(train=[source], text=f"{{{text}}}")) as rows:
        index = _index(rows, by)
        text = _own_name(rows.schema.names[column_position(text, rows.schema.names, rows.name)])
        typed = _typed_into(earlier, list(map(_own_name, rows.schema.names)), text, index)
        drawn = _draw(index, size, seed, typed.index)
        if lost := len(typed.index.difference(drawn.index)):
            raise PriorscopeError(
                f"{out} has {counted(lost, 'labelled row')} that this draw would leave out, so it is left as it is. "
                "For a second round, raise -n and keep --seed; or choose another --out."
            )
        table = pa.concat_tables(_taken(rows, np.sort(drawn.index))).take(np.argsort(np.argsort(drawn.index)))
        formatted = _formatted(rows, drawn["number"])
    notes = [*rows.notes, *_notes(rows.count, index, drawn, text, by)]
    renamed = [name for name in table.column_names if _own_name(name) != name]
    notes += [f"The file has a column {name!r} already. In the sample it is {_own_name(name)}." for name in renamed]
    table = table.rename_columns(list(map(_own_name, table.column_names)))
    typed, classes = typed.reindex(drawn.index, fill_value=""), classes or (listed_classes(out) if earlier else [])
    place = table.column_names.index(text) + 1
    for name in reversed(typed.columns):
        table = table.add_column(place, name, pa.array(typed[name], pa.string()))
    table = table.append_column(PROBABILITY, pa.array(drawn[PROBABILITY]))
    table = table.append_column(SOURCE_ROW, pa.array(drawn["number"]))
    moved = {(row, at + len(typed.columns) * (at >= place)): cell for (row, at), cell in formatted.items()}
    table = with_formats(table, moved)

    if earlier and (typed != "").any(axis=None):
        copies = (out.with_stem(f"{out.stem}-round-{number}") for number in count(1))
        copy = shutil.copy2(out, next(path for path in copies if not path.exists()))
        notes.append(
            f"It keeps your {counted(int((typed[LABEL] != '').sum()), 'label')}. The earlier file is now {copy}."
        )
    if out.suffix == ".xlsx":
        check_fits_workbook([table])
        write_workbook(out, [table], partial(_prepare_sheet, place, len(table), classes))
    else:
        with atomic(out) as temporary:
            notes += write_rows(temporary, [table], out.suffix)
        notes += ["Only an .xlsx file can have the classes as a drop-down list."] if classes else []
    return [f"Wrote {len(drawn):,} of the {counted(len(index), 'row')} to {out}.", *notes]


def find_texts(file: Path, text: str | None, sheet: str | None, **keys: str | None) -> tuple[DataFile, str]:
    """Return the file with its sheet or member, and its column of texts, by the rule of `init`."""
    flags = validated(Flags, {"text": text, "sheet": sheet}, "")
    given = {"path": str(file)} | {key: value for key, value in keys.items() if value}
    [given] = (tables := Tables({}, flags)).parts(given, flags, several=False)
    source = validated(DataFile, given, "")
    if flags.text:
        return source, flags.text[0]
    if not (look := tables.look(given)).records:
        raise PriorscopeError(f"{source.address} has no rows.")
    cells = pd.DataFrame(look.records, dtype=object).map(as_text).astype("str")
    pool = recognise(look).candidates("text", list(filter(None, cells)))
    return source, (pool if len(pool) == 1 else text_among(cells[pool], several=False))[0]


def _index(rows: NewRows, by: Sequence[str]) -> pd.DataFrame:
    """Return the `key`, row `number` and `group` of each row that has a text, by its place in the file."""
    positions, parts = [column_position(column, rows.schema.names, rows.name) for column in by], []
    for chunk in rows.chunks():
        texts = pd.Series(chunk.texts, dtype="str")
        cells = [map(as_text, chunk.columns.column(position).to_pylist()) for position in positions]
        groups = [", ".join(cell.strip() or "(blank)" for cell in row) for row in zip(*cells, strict=True)] or "all"
        parts.append(
            pd.DataFrame({"key": text_keys(texts), "number": chunk.rows, "group": groups, "text": texts != ""})
        )
    index = pd.concat(parts, ignore_index=True)
    if not index["text"].any():
        raise PriorscopeError(f"No row of {rows.name} has a text. Name its column with --text.")
    names, codes = Grouping.of(index["group"])
    return index.assign(group=np.array(names)[codes])[index["text"]]


def _draw(index: pd.DataFrame, size: int, seed: int, labelled: pd.Index) -> pd.DataFrame:
    """Draw `size` rows, with their sampling probabilities. The groups take turns, each in its own random order.

    A group's rows up to its last `labelled` one come first. A repeated text has a chance for each of its rows, since
    the shares will be those of rows.
    """
    sizes = index["group"].value_counts()
    if size < len(sizes):
        raise PriorscopeError(
            f"-n is {size:,}, and there are {len(sizes):,} groups, so some could never be picked. Raise -n, or take "
            "a coarser --by."
        )
    repeats = index.groupby("key").cumcount().to_numpy(np.uint64)
    shuffled = index.iloc[ranking(index["key"].to_numpy() + repeats * REPEAT_STRIDE, "sample", seed)]
    group_order = pd.Series(np.argsort(ranking(hash_all(sizes.index), "sample", seed)), sizes.index)
    turns = shuffled.groupby("group").cumcount() * len(sizes) + shuffled["group"].map(group_order)
    last = turns.where(turns.index.isin(labelled)).groupby(shuffled["group"]).transform("max")
    turns -= (turns <= last) * (turns.max() + 1)
    drawn = shuffled.loc[turns.nsmallest(size).index]
    if drawn["group"].nunique() < len(sizes):
        raise PriorscopeError("The earlier rows fill this draw, so some groups could never be picked. Raise -n.")
    return drawn.assign(**{PROBABILITY: drawn["group"].map(drawn["group"].value_counts() / sizes)})


def _taken(rows: NewRows, places: np.ndarray) -> Iterator[pa.Table]:
    start = 0
    for chunk in rows.chunks():
        yield chunk.columns.take(places[(places >= start) & (places < start + len(chunk.rows))] - start)
        start += len(chunk.rows)


def _formatted(rows: NewRows, numbers: pd.Series) -> FormattedCells:
    """Return the cell formats of the rows with these numbers, in that order."""
    order = {number: place for place, number in enumerate(numbers)}
    return {
        (order[chunk.rows[row]], column): cell
        for chunk in rows.chunks()
        for (row, column), cell in chunk.formatted.items()
        if chunk.rows[row] in order
    }


def _notes(total: int, index: pd.DataFrame, drawn: pd.DataFrame, text: str, by: Sequence[str]) -> Iterator[str]:
    if blank := total - len(index):
        yield f"Left out {counted(blank, 'row')} with no {text}. --text names another column of texts."
    if by:
        sizes = drawn["group"].value_counts()
        each = f"{sizes.min():,}" + (f" to {sizes.max():,}" if sizes.nunique() > 1 else "")
        yield f"Each of the {counted(len(sizes), 'group')} by {' and '.join(by)} has {each} of them."
        if sizes.min() < FEWEST_ROWS:
            yield f"A group needs {FEWEST_ROWS} labelled rows for an estimate, and many more for a useful one."
    if np.ptp(drawn["group"].value_counts()) <= 1:
        yield f"Fill in `{LABEL}` from the top, and skip no row: the order is random, so you may stop early."
    else:
        yield f"Fill in `{LABEL}` in every row. The groups differ in number, so stopping early would bias the shares."


def _own_name(column: str) -> str:
    return f"{column}_in_file" if name_key(column) in SAMPLE_COLUMNS else column


def _typed_into(earlier: Sheet | None, own: Sequence[str], text: str, index: pd.DataFrame) -> pd.DataFrame:
    """Return the labels, and any column that the person added, by each filled row's place in the file."""
    if earlier is None:
        return pd.DataFrame(columns=[LABEL], dtype="str")
    columns = [LABEL, *(name for name in earlier.cells if name not in {*map(str.strip, own), *SAMPLE_COLUMNS})]
    if (rows := earlier.filled(columns)).empty:
        return rows[columns]
    if text.strip() not in rows:
        raise PriorscopeError(f"{earlier.name} has labels, but no column {text!r}. Choose another --out.")
    places = earlier.places(rows, text.strip(), index["key"].to_numpy(), index["number"].to_numpy())
    return rows[columns].set_axis(index.index[places])


def _prepare_sheet(label: int, rows: int, classes: Sequence[str], book: Any, sheet: Any) -> None:
    """Format the sheet for typing: the text wide and wrapped, and the label as text, so that 1-2 becomes no date."""
    sheet.set_column(label - 1, label - 1, 80, book.add_format({"text_wrap": True, "valign": "top"}))
    sheet.set_column(label, label, 24, book.add_format({"num_format": "@", "valign": "top", "bg_color": "#FDF1DC"}))
    if not classes:
        return
    listed = book.add_worksheet(CLASSES)
    for row, name in enumerate([CLASSES, *classes]):
        listed.write_string(row, 0, name)
    listed.hide()
    rule: Mapping[str, Any] = {"validate": "list", "source": f"={CLASSES}!$A$2:$A${len(classes) + 1}"}
    # A warning and not a refusal, since coding often turns up a further class, or a text with two.
    sheet.data_validation(1, label, rows, label, {**rule, "error_type": "warning"})
