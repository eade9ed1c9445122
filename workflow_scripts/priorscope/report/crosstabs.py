"""Metrics as tables of text, with means and deviations over seeds."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

MISSING = "–"


def number(value: float, pattern: str = ".3f") -> str:
    return MISSING if pd.isna(value) else format(value, pattern)


def p_value(value: float) -> str:
    """Format a p-value. One that would round to zero is `< 0.001`."""
    return "< 0.001" if round(value, 3) == 0 else number(value)


def spread(values: pd.Series) -> str:
    """Format the mean ± the sample standard deviation."""
    deviation = values.std()
    return number(values.mean()) + ("" if np.isnan(deviation) else f" ± {deviation:.3f}")


def per_seed(frame: pd.DataFrame, keys: Sequence[str], value: str) -> pd.DataFrame:
    """Average over all but `keys` and the seed, so that a spread of the result is one over seeds."""
    return frame.groupby([*keys, "seed"], sort=False, dropna=False)[value].mean().reset_index()


def cross(frame: pd.DataFrame, rows: Sequence[str], columns: str, value: str) -> pd.DataFrame:
    """Tabulate the mean ± deviation over seeds, with rows and columns in order of appearance."""
    cells = (
        per_seed(frame, [*rows, columns], value).groupby([*rows, columns], sort=False, dropna=False)[value].agg(spread)
    )
    return widen(cells.reset_index(), rows, columns, value)


def widen(frame: pd.DataFrame, rows: Sequence[str], columns: str, value: str) -> pd.DataFrame:
    """Pivot to a column for each value of `columns`, in order of appearance, with a dash for a missing entry."""
    table = frame[list(rows)].drop_duplicates()
    for name, column in frame.groupby(columns, sort=False):
        heading = f"{name} " if name in rows else name
        table = table.merge(column[[*rows, value]].set_axis([*rows, heading], axis=1), how="left").fillna(
            {heading: MISSING}
        )
    return table


def varying(frame: pd.DataFrame, keys: Sequence[str]) -> list[str]:
    """Return those of the columns that have several values."""
    return [key for key in keys if frame[key].nunique() > 1]
