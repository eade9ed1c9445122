"""How results are saved. Nothing is replaced that priorscope did not write, or that has been edited since."""

import csv
import filecmp
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from priorscope.common.errors import PriorscopeError
from priorscope.common.files import atomic, read_json, remove_abandoned, require_writable, sha256_of, write_text
from priorscope.common.spreadsheets import FORMULA_STARTS, defuse, without_formats, write_csv, write_workbook
from priorscope.common.tables import write_tables

YOU, MODEL = "you", "model"  # with `REVIEWED`, the values of the column `labelled_by`
PROBABILITY_NAMES = ("sampling_probability", "sample_prob")  # ours, and that of the R package dsl
SUFFIXES = (".csv", ".parquet", ".xlsx")
# The files beside the labelled one, and what each starts with when it is ours.
COMPANIONS = {
    ".json": '{\n "priorscope":',
    ".html": '<!doctype html>\n<html lang="en" data-made-by="priorscope">',
    ".shares.csv": "label,share,low,high,counted",
    ".by.csv": "by,group,label,share,",
    ".differences.csv": "by,group,reference,label,",
    ".regression.csv": "term,estimate,se,",
}


@dataclass(frozen=True)
class PredictColumns:
    """What `predict` added to a file. Each name has a prefix if the file had a column of that name."""

    label: str
    labelled_by: str
    probabilities: dict[str, str]  # by class

    @classmethod
    def among(cls, header: Sequence[str]) -> "PredictColumns | None":
        label, labelled_by = (
            next((name for name in reversed(header) if re.fullmatch(f"(predicted_)*{plain}", name)), "")
            for plain in ("label", "labelled_by")
        )
        prefix = label.removesuffix("label") + "probability_"
        ours = header[header.index(label) :] if label else []
        probabilities = {name.removeprefix(prefix): name for name in ours if name.startswith(prefix)}
        return cls(label, labelled_by, probabilities) if probabilities and labelled_by else None


class Destination:
    """`X.csv`, or a file of another format, with the files beside it."""

    def __init__(self, path: Path, inputs: Iterable[Path] = (), companions_only: bool = False) -> None:
        self.path, self.inputs, self.notes = path, list(inputs), list[str]()
        if path.suffix not in SUFFIXES or path.is_dir():
            raise PriorscopeError(f"--out must be a file that ends in {', '.join(SUFFIXES)}.")
        if self._is_input(path) and not companions_only:
            raise PriorscopeError(f"{path} is an input of this command or of the config. Choose another --out.")
        require_writable(path.parent)
        remove_abandoned(path.parent)
        self.written: dict[str, str] = {}  # by name, the sha256 of each file as we wrote it
        with suppress(OSError, ValueError, KeyError, TypeError):
            self.written = dict(read_json(self.companion(".json"))["written"])

    def companion(self, suffix: str) -> Path:
        """Return the path beside `X.csv` with this suffix: `X.json` or, if that is not ours, `X.2.json` and so on."""
        numbered = (self.path.with_name(f"{self.path.stem}.{number}{suffix}") for number in count(2))
        path = self.path.with_name(self.path.stem + suffix)
        while path.exists() and not self._is_companion(path, suffix):
            path = next(numbered)
        return path

    def write(self, path: Path, write_to: Callable[[Path], object]) -> None:
        with atomic(path) as temporary:
            write_to(temporary)
            if not (path.exists() and filecmp.cmp(path, temporary, shallow=False)):
                self._keep_edits(path)
        self.written[path.name] = sha256_of(path)

    def write_companions(self, page: str | None, tables: Mapping[str, pd.DataFrame]) -> list[Path]:
        """Write the page and each table that has rows, and return their paths.

        Earlier ones that are not written again are removed, since they would describe the wrong labels.
        """
        writers = {".html": partial(write_text, text=page)} if page else {}
        writers |= {f".{name}.csv": partial(write_csv, frame=table) for name, table in tables.items() if len(table)}
        for suffix in sorted(COMPANIONS.keys() - {".json"}):
            path = self.companion(suffix)
            if suffix in writers:
                self.write(path, writers[suffix])
            else:
                self._keep_edits(path)
                path.unlink(missing_ok=True)
                self.written.pop(path.name, None)
        return list(map(self.companion, writers))

    def _keep_edits(self, path: Path) -> None:
        if path.exists() and self.written.get(path.name) != sha256_of(path):
            names = (path.with_stem(f"{path.stem}-edited-{number}") for number in count(1))
            kept = path.rename(next(name for name in names if not name.exists()))
            self.notes.append(f"{path} has been edited, or is not known to be ours. It is kept as {kept}.")

    def _is_input(self, path: Path) -> bool:
        """Whether it is an input, under any spelling or link, also where the folders on the way are yet to be made."""
        path = path.resolve()
        return path.exists() and any(other.exists() and path.samefile(other) for other in self.inputs)

    def _is_companion(self, path: Path, suffix: str) -> bool:
        if self._is_input(path) or not path.is_file():
            return False
        with path.open("rb") as file:
            return file.read(100).replace(b"\r", b"").startswith(COMPANIONS[suffix].encode())


def write_rows(path: Path, tables: Iterable[pa.Table], suffix: str) -> list[str]:
    """Write the rows in the format that `suffix` names, and return what the user should know."""
    notes: list[str] = []
    if suffix == ".xlsx":
        write_workbook(path, tables)
    elif suffix == ".parquet":
        plain = without_formats(tables, notes)
        write_tables(path, (table.rename_columns(unique_column_names(table.column_names)) for table in plain))
    elif guarded := _write_csv(path, without_formats(tables, notes)):
        notes.append(
            f"A leading apostrophe was put in {guarded:,} of the cells, so that no spreadsheet runs them as a "
            "formula. An --out that ends in .xlsx or .parquet needs none."
        )
    return notes


def _write_csv(path: Path, tables: Iterable[pa.Table]) -> int:
    """Write a CSV file, and return the number of cells that got an apostrophe."""
    guarded = 0
    with path.open("w", encoding="utf-8", newline="") as output:
        writer = csv.writer(output, lineterminator="\n")
        for index, table in enumerate(tables):
            if index == 0:
                writer.writerow(map(defuse, table.column_names))
            # As Python objects, so that a column of whole numbers with gaps is not turned into decimals.
            columns = [_without_nan(column).to_pylist() for column in table.columns]
            for column, cells in zip(table.columns, columns, strict=True):
                if _may_hold_formula(column):
                    safe = list(map(defuse, cells))
                    guarded += sum(new is not old for new, old in zip(safe, cells, strict=True))
                    cells[:] = safe
            writer.writerows(zip(*columns, strict=True))
    return guarded


def _without_nan(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.if_else(pc.is_nan(column), None, column) if column.type in (pa.float32(), pa.float64()) else column


def _may_hold_formula(column: pa.ChunkedArray) -> bool:
    if column.type == pa.string():
        return bool(pc.any(pc.is_in(pc.utf8_slice_codeunits(column, 0, 1), pa.array(FORMULA_STARTS))).as_py())
    return not pa.types.is_floating(column.type)


def unique_column_names(names: Sequence[str]) -> list[str]:
    """Number the names that repeat, as a spreadsheet's blank headers do and Parquet's cannot."""
    result: list[str] = []
    for name in names:
        numbered = (f"{name}_{number}" for number in count(2))
        result.append(name if name not in result else next(new for new in numbered if new not in {*names, *result}))
    return result
