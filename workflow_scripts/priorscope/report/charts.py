"""The parts that figures are built from: panels, bars or lines over seeds, and a legend."""

import math
import textwrap
from collections.abc import Hashable, Sequence
from itertools import pairwise
from typing import Any, cast

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.container import ErrorbarContainer
from matplotlib.figure import Figure
from matplotlib.gridspec import SubplotSpec
from matplotlib.patheffects import withStroke
from numpy.typing import ArrayLike

from priorscope.report.crosstabs import per_seed
from priorscope.report.style import CHARACTERS_PER_INCH_POINT, CURRENT, PLAIN, Look, Looks, renamed, renamed_within

SMALL = 0.833  # the size of tick labels, as a share of the font size
NARROW = 0.55  # one column of a paper, as a share of the full width
SHORTEST_LINE = 12  # characters
MOST_TICK_LINES = 3
TICK_ROOM = 0.25  # inches below a panel, that its height allows for
LONGEST_NAME = 32  # characters on an axis
LUMINANCE, DARK = (0.3, 0.6, 0.1), 0.33  # the weights of red, green and blue; and below what a bar is dark


class NothingToDraw(Exception):
    """The results lack what a figure shows. The message says why."""


def figure_width() -> float:
    return float(mpl.rcParams["figure.figsize"][0])


def even_columns(count: int, most: int) -> int:
    """Return the fewest columns that need no more rows than `most` would, so that the last row is nearly full."""
    rows = max(1, math.ceil(count / most))
    return max(1, math.ceil(count / rows))


def panels(
    count: int, columns: int, height: float = 1.9, sharey: Any = False, narrow: bool = False, exact: bool = False
) -> tuple[Figure, list[Axes]]:
    """Make a figure with `count` panels in rows of `columns`, each row `height` inches high.

    A narrow page gets fewer columns, unless `exact`. With `narrow`, a single column does not fill the width.
    """
    if not count:
        raise NothingToDraw("Nothing to draw: no cell has what this figure shows.")
    columns, width = max(1, min(count, columns)), figure_width()
    if narrow and columns == 1:
        width = min(width, NARROW * max(width, PLAIN.width))
    if not exact:
        columns = _fitting_columns(columns)
    rows = math.ceil(count / columns)
    figure = Figure((width, rows * (CURRENT.get().height or height) + 0.45), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, sharey=sharey).flat)
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]


def message(text: str) -> Figure:
    """Make a figure that shows only this text."""
    figure = Figure((figure_width(), 1))
    figure.text(0.5, 0.5, text, ha="center", va="center", wrap=True)
    return figure


def _fitting_columns(columns: int) -> int:
    """Return how many columns fit the page: a divisor of `columns`, so that related panels still start a row."""
    room = figure_width() / PLAIN.width * PLAIN.font_size / mpl.rcParams["font.size"]
    return max(
        divisor
        for divisor in range(1, columns + 1)
        if columns % divisor == 0 and divisor <= max(1, room * columns + 0.75)
    )


def compare(
    axes: Axes, frame: pd.DataFrame, x: str, series: str, value: str, looks: Looks, lines: bool = False
) -> None:
    """Draw the mean over seeds and its standard deviation, as bars or lines. `x` is in order of appearance."""
    places = {name: place for place, name in enumerate(frame[x].unique())}
    present = [name for name in looks if (frame[series] == name).any()]
    seeds = per_seed(frame, [series, x], value)
    step = (0.3 if lines and len(places) > 1 else 0.8) / max(2, len(present))
    for index, name in enumerate(present):
        points = seeds[seeds[series] == name].groupby(x, sort=False)[value].agg(["mean", "std"])
        points = points.loc[sorted(points.index, key=places.__getitem__)]
        at = np.array([places[key] for key in points.index]) + (index - (len(present) - 1) / 2) * step
        if lines:
            line_with_errors(axes, at, points, looks[name])
        else:
            _bars_with_errors(axes, at, points, looks[name], width=step * 0.92)
    axes.set_xlim(-0.5, max(1, len(places)) - 0.5)
    name_ticks(axes, [renamed(name) if isinstance(name, str) else str(name) for name in places])


def line_with_errors(axes: Axes, at: ArrayLike, points: pd.DataFrame, look: Look) -> None:
    """Draw a line through the points' `mean`, with their `std` as error bars."""
    title, colour, marker = look
    axes.errorbar(at, points["mean"], points["std"].fillna(0), color=colour, marker=marker, label=title, elinewidth=0.6)


def _bars_with_errors(axes: Axes, at: np.ndarray, points: pd.DataFrame, look: Look, width: float) -> None:
    title, colour, _ = look
    errors: dict[str, Any] = {"ecolor": "#333333", "elinewidth": 0.6}
    bars = axes.bar(at, points["mean"], width, yerr=points["std"].fillna(0), color=colour, label=title, error_kw=errors)
    if bars.errorbar and np.dot(to_rgb(colour), LUMINANCE) < DARK:  # or the bar hides the lower half of its error bar
        bars.errorbar.lines[2][0].set_path_effects([withStroke(linewidth=1.4, foreground="white")])
    for place in at[points["mean"] == 0]:  # or it would look like a missing run
        axes.annotate("0", (place, 0), (0, 1.5), textcoords="offset points", ha="center", size="x-small", color=colour)


def has_error_bars(figure: Figure) -> bool:
    """Return whether some error bar is longer than zero, which takes two seeds."""
    parts = [part for axes in figure.axes for part in axes.containers if isinstance(part, ErrorbarContainer)]
    return any(len(bar) and np.ptp(bar[:, 1]) > 0 for part in parts for bars in part[2] for bar in bars.get_segments())


def name_ticks(axes: Axes, names: list[str], inches: float | None = None) -> None:
    """Label the x ticks, and make the figure taller to hold the labels.

    They are level if a few lines fit the panel's width in `inches`, else slanted, else upright.
    """
    spec: Any = axes.get_subplotspec()
    figure: Any = axes.get_figure(root=True)
    inches = inches or figure.get_figwidth() / spec.get_gridspec().ncols * 0.85
    names, size = [shortened(name) for name in names], SMALL * mpl.rcParams["font.size"]
    spacing, character = inches / max(1, len(names)), size / CHARACTERS_PER_INCH_POINT
    most = max(1, int(spacing / character) - 1)
    wrapped = [textwrap.wrap(name, most, break_long_words=False, break_on_hyphens=False) for name in names]
    axes.tick_params(axis="x", length=0)
    if all(len(lines) <= MOST_TICK_LINES and max(map(len, lines), default=0) <= most for lines in wrapped):
        axes.set_xticks(range(len(names)), ["\n".join(lines) for lines in wrapped])
        depth = 1.2 * size / 72 * max(map(len, wrapped), default=1)
    else:
        longest, points = _length(names), spacing * 72
        angle = (
            35 if points > 2 * size and longest < 0.7 * inches else 90
        )  # a long slanted name would squeeze its panel
        anchor: Any = {"ha": "right", "va": "top" if angle < 90 else "center", "rotation_mode": "anchor"}
        axes.set_xticks(range(len(names)), names, rotation=angle, size=min(size, 0.9 * points), **anchor)
        depth = longest * math.sin(math.radians(angle))
    if spec.is_first_col():
        figure.set_figheight(figure.get_figheight() + max(0, depth - TICK_ROOM))


def _length(names: list[str]) -> float:
    """Estimate the inches of the longest of these tick labels."""
    return (max(map(len, names)) + 1) * SMALL * float(mpl.rcParams["font.size"]) / CHARACTERS_PER_INCH_POINT


def shortened(name: str) -> str:
    """Cut the middle out of a long name, which would leave its panel no room."""
    half = LONGEST_NAME // 2
    return name if len(name) <= LONGEST_NAME else f"{name[: half - 1]}…{name[-half:]}"


def outer_ylabel(axes: Axes, text: str) -> None:
    """Label the y-axis only if the panel starts a row."""
    spec: Any = axes.get_subplotspec()
    if spec.is_first_col():
        axes.set_ylabel(text)


def drop_repeated_xlabels(axes: Sequence[Axes]) -> None:
    """Remove each x label that the panel below repeats."""
    spec: Any = axes[0].get_subplotspec()
    for upper, lower in zip(axes, axes[spec.get_gridspec().ncols :], strict=False):
        if upper.get_xlabel() == lower.get_xlabel():
            upper.set_xlabel("")


def drop_repeated_ticks(figure: Figure) -> None:
    """Remove upright x tick labels, with the height that they took, where the whole row below repeats them."""
    rows: dict[int, list[Axes]] = {}
    for axes in figure.axes:
        rows.setdefault(cast(SubplotSpec, axes.get_subplotspec()).rowspan.start, []).append(axes)
    for upper, lower in pairwise(rows.values()):
        above, below = ([[label.get_text() for label in ax.get_xticklabels()] for ax in row] for row in (upper, lower))
        if above == below and upper[0].get_xticklabels()[0].get_rotation() == 90:
            figure.set_figheight(figure.get_figheight() - max(0, _length(above[0]) - TICK_ROOM))
            for axes in upper:
                axes.tick_params(labelbottom=False)


def one_line_title(axes: Axes, text: str) -> None:
    """Set a title, in type small enough that `finish_texts` does not wrap it."""
    longest = max(map(len, text.split("\n")))
    size = min(SMALL * mpl.rcParams["font.size"], panel_inches(axes)[0] * CHARACTERS_PER_INCH_POINT / (longest + 1))
    axes.set_title(text, size=size)


def panel_inches(axes: Axes) -> tuple[float, float]:
    """Estimate a panel's (width, height) in inches."""
    spec: Any = axes.get_subplotspec()
    figure: Any = axes.get_figure(root=True)
    rows, columns = spec.get_gridspec().get_geometry() if spec else (1, 1)
    own_labels = columns > 1 and sum(bool(each.get_ylabel()) for each in figure.axes) >= max(2 * rows, columns)
    return (figure.get_figwidth() - 0.6) / columns - 0.3 * own_labels, (figure.get_figheight() - 0.6) / rows


def finish_texts(figure: Figure) -> None:
    """Rename the panels' titles and axis labels, and break those that are longer than their panel."""
    for axes in figure.axes:
        width, height = panel_inches(axes)
        for text, inches in ((axes.title, width), (axes.xaxis.label, width), (axes.yaxis.label, height)):
            most = max(SHORTEST_LINE, int(inches * CHARACTERS_PER_INCH_POINT / float(text.get_fontsize())))
            lines = (renamed if text is axes.title else renamed_within)(text.get_text()).split("\n")
            text.set_text("\n".join(textwrap.fill(line, most, break_on_hyphens=False) for line in lines))


def same_scales(axes: Sequence[Axes], kinds: Sequence[Hashable], axis: str = "y") -> None:
    """Give the panels of one kind, such as one dataset and metric, the range that holds them all."""
    for kind in set(kinds):
        alike = [ax for ax, its_kind in zip(axes, kinds, strict=True) if its_kind == kind and ax.has_data()]
        limits = [ax.get_ylim() if axis == "y" else ax.get_xlim() for ax in alike]
        for ax in alike:
            ax.set(**{f"{axis}lim": (np.min(limits), np.max(limits))})


def legend(figure: Figure) -> Figure:
    """Add one legend for all panels, above them."""
    entries = {
        renamed(label): handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    for rows in range(1, len(entries) + 1):  # as few as fit
        columns = math.ceil(len(entries) / rows)
        box = figure.legend(
            entries.values(), entries, loc="outside upper center", ncols=columns, columnspacing=1.2, handlelength=1.3
        )
        if columns == 1 or box.get_window_extent().width <= figure.bbox.width:
            figure.set_figheight(figure.get_figheight() + 0.16 * (rows - 1))
            break
        box.remove()
    return figure
