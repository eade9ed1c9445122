"""Tables of text as Markdown and LaTeX, with whatever they would interpret escaped."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

MISSING = "–"
LATEX = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "±": r"$\pm$",
    "λ": r"$\lambda$",
    "−": "$-$",
    "–": "--",
    "↑": r"$\uparrow$",
    "↓": r"$\downarrow$",
    "⇑": r"$\Uparrow$",
    "⇓": r"$\Downarrow$",
    "\n": " ",
}


def number(value: float, pattern: str = ".3f") -> str:
    return MISSING if pd.isna(value) else format(value, pattern)


def spread(values: pd.Series) -> str:
    """Mean ± sample standard deviation."""
    deviation = values.std()
    return number(values.mean()) + ("" if np.isnan(deviation) else f" ± {deviation:.3f}")


def per_seed(frame: pd.DataFrame, keys: Sequence[str], value: str) -> pd.DataFrame:
    """The mean for each seed over whatever `keys` leaves out, so that a spread is one over seeds."""
    return frame.groupby([*keys, "seed"], sort=False, dropna=False)[value].mean().reset_index()


def cross(frame: pd.DataFrame, rows: Sequence[str], columns: str, value: str) -> pd.DataFrame:
    """Mean ± deviation over seeds, with rows and columns in order of appearance."""
    cells = (
        per_seed(frame, [*rows, columns], value).groupby([*rows, columns], sort=False, dropna=False)[value].agg(spread)
    )
    return widen(cells.reset_index(), rows, columns, value)


def widen(frame: pd.DataFrame, rows: Sequence[str], columns: str, value: str) -> pd.DataFrame:
    table = frame[list(rows)].drop_duplicates()
    for name, own in frame.groupby(columns, sort=False):
        heading = f"{name} " if name in rows else name
        table = table.merge(own[[*rows, value]].set_axis([*rows, heading], axis=1), how="left").fillna(
            {heading: MISSING}
        )
    return table


def varying(frame: pd.DataFrame, keys: Sequence[str]) -> list[str]:
    return [key for key in keys if frame[key].nunique() > 1]


def markdown(table: pd.DataFrame, caption: str) -> str:
    def escaped(cell: object) -> str:
        return re.sub(r"[\\`*\[\]<>|$&~]|\b_|_\b", r"\\\g<0>", " ".join(str(cell).split()))

    rows = [[escaped(cell) for cell in row] for row in (table.columns, *table.to_numpy(dtype=object))]
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    lines = ["| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in rows]
    return "\n".join([*lines, "", escaped(caption), ""])


def latex(table: pd.DataFrame, caption: str) -> str:
    """For the booktabs package. The caption is a comment, since a paper will word its own."""

    def line(cells: Sequence[object]) -> str:
        return " & ".join(str(cell).translate(str.maketrans(LATEX)) for cell in cells) + r" \\"

    head = ["% " + " ".join(caption.split()), r"\begin{tabular}{" + "l" * table.shape[1] + "}", r"\toprule"]
    body = [line(table.columns), r"\midrule", *map(line, table.to_numpy(dtype=object))]
    return "\n".join([*head, *body, r"\bottomrule", r"\end{tabular}", ""])
