"""How every figure looks, and the marks that several of them share."""

import io
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import cycle
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from priorscope.calibration.methods import METHODS
from priorscope.config.plan import FigureStyle
from priorscope.figures.typesetting import per_seed

# Okabe and Ito's colours, then Paul Tol's muted ones: both are safe for colour-blind readers.
GREY, ORANGE, SKY, GREEN, RED, BLUE, PINK = (
    "#8C8C8C",
    "#E69F00",
    "#56B4E9",
    "#009E73",
    "#D55E00",
    "#0072B2",
    "#CC79A7",
)
METHOD_COLOURS = (
    GREY,
    ORANGE,
    SKY,
    GREEN,
    RED,
    BLUE,
    PINK,
    "#DDCC77",
    "#332288",
    "#882255",
    "#000000",
    "#999933",
)
COLOURS = (BLUE, ORANGE, GREEN, PINK, SKY, RED, "#332288", "#DDCC77", "#882255", "#999933")
MARKERS = "os^vDPXph<>d"
SMALL = 0.833  # the size of tick labels, as a share of the font size
CHARACTERS_PER_INCH_POINT = 135  # characters per inch of text, times its size in points

Looks = Mapping[Any, tuple[str, str, str]]  # a series: its legend title, colour and marker


@contextmanager
def styled(style: FigureStyle) -> Iterator[None]:
    settings: Any = {
        "figure.figsize": (style.width, 1),
        "font.size": style.font_size,
        "savefig.dpi": style.dpi,
        "axes.titlesize": "medium",
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.linewidth": 0.6,
        "axes.grid": True,
        "axes.grid.axis": "y",
        "axes.axisbelow": True,
        "grid.color": "#E6E6E6",
        "grid.linewidth": 0.5,
        "legend.frameon": False,
        "lines.linewidth": 1,
        "lines.markersize": 3.5,
        "xtick.labelsize": "small",
        "ytick.labelsize": "small",
        "pdf.fonttype": 42,
        "text.parse_math": False,  # a "$" in a label is a dollar sign
    }
    with mpl.rc_context(settings):
        yield


def method_looks(titles: Mapping[str, str]) -> Looks:
    """A built-in method has the same colour and marker in every figure of every experiment."""
    order = list(dict.fromkeys([*METHODS, *titles]))
    known = dict(zip(order, zip(cycle(METHOD_COLOURS), cycle(MARKERS)), strict=False))
    return {name: (title, *known[name]) for name, title in titles.items()}


def looks_for(names: Sequence[Any]) -> Looks:
    return {name: (str(name), *look) for name, look in zip(names, zip(cycle(COLOURS), cycle(MARKERS)), strict=False)}


def panels(count: int, columns: int, height: float = 1.9, **sharing: Any) -> tuple[Figure, list[Axes]]:
    """`count` axes in rows of at most `columns`. A lone panel is as wide as one column of a paper."""
    columns = max(1, min(count, columns))
    rows, width = max(1, -(-count // columns)), mpl.rcParams["figure.figsize"][0]
    narrow = sharing.pop("narrow", False) and columns == 1
    figure = Figure((width * (0.55 if narrow else 1), rows * height + 0.45), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)
    for spare in axes[count:]:
        spare.remove()
    if not count:
        figure.text(0.5, 0.5, "Nothing to draw: every dataset has a skipped cell.", ha="center")
    return figure, axes[:count]


def compare(
    axes: Axes, frame: pd.DataFrame, x: str, series: str, value: str, looks: Looks, lines: bool = False
) -> None:
    """Bars or lines of the mean over seeds, with its standard deviation. `x` keeps its order of appearance."""
    places = {name: place for place, name in enumerate(frame[x].unique())}
    present = [name for name in looks if (frame[series] == name).any()]
    seeds = per_seed(frame, [series, x], value)
    step = (0.3 if lines and len(places) > 1 else 0.8) / max(2, len(present))
    for index, name in enumerate(present):
        own = seeds[seeds[series] == name].groupby(x, sort=False)[value].agg(["mean", "std"])
        own = own.loc[sorted(own.index, key=places.__getitem__)]
        at = np.array([places[key] for key in own.index]) + (index - (len(present) - 1) / 2) * step
        title, colour, marker = looks[name]
        if lines:
            axes.errorbar(
                at,
                own["mean"],
                own["std"].fillna(0),
                color=colour,
                marker=marker,
                label=title,
                elinewidth=0.6,
            )
        else:
            bars = {"ecolor": "#333333", "elinewidth": 0.6}
            axes.bar(
                at,
                own["mean"],
                step * 0.92,
                yerr=own["std"].fillna(0),
                color=colour,
                label=title,
                error_kw=bars,
            )
            for place in at[own["mean"] == 0]:  # or it would look like a missing run
                axes.annotate(
                    "0", (place, 0), (0, 1.5), textcoords="offset points", ha="center", size="x-small", color=colour
                )
    axes.set_xlim(-0.5, max(1, len(places)) - 0.5)
    _name_ticks(axes, [str(name) for name in places])


def _name_ticks(axes: Axes, names: list[str]) -> None:
    """Level if they fit, else slanted."""
    spec: Any = axes.get_subplotspec()
    inches = axes.get_figure(root=True).get_figwidth() / spec.get_gridspec().ncols * 0.85  # type: ignore[union-attr]
    room = inches / max(1, len(names)) * CHARACTERS_PER_INCH_POINT / (SMALL * mpl.rcParams["font.size"])
    slant: Any = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}
    fits = all(len(line) <= room for name in names for line in name.split("\n"))
    axes.set_xticks(range(len(names)), names, **({} if fits else slant))
    axes.tick_params(axis="x", length=0)


def legend(figure: Figure) -> Figure:
    """One legend for all panels, above them."""
    entries = {
        label: handle for axes in figure.axes for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    if entries:
        room = figure.get_figwidth() * CHARACTERS_PER_INCH_POINT / mpl.rcParams["font.size"]
        rows = -(-len(entries) // max(1, int(room // (np.mean([len(label) for label in entries]) + 7))))
        figure.set_figheight(figure.get_figheight() + 0.16 * (rows - 1))
        columns = -(-len(entries) // rows)
        figure.legend(
            entries.values(),
            entries,
            loc="outside upper center",
            ncols=columns,
            columnspacing=1.2,
            handlelength=1.3,
        )
    return figure


def annotated(figure: Figure, footnotes: Sequence[str]) -> Figure:
    """With the footnotes in a margin of their own."""
    if footnotes:
        size = mpl.rcParams["font.size"] * 0.8
        lines = textwrap.wrap(" ".join(footnotes), int(figure.get_figwidth() * CHARACTERS_PER_INCH_POINT / size * 0.95))
        margin = (len(lines) * 1.25 + 0.5) * size / 72
        figure.set_figheight(figure.get_figheight() + margin)
        share = margin / figure.get_figheight()
        figure.text(0.01, 0.03 / figure.get_figheight(), "\n".join(lines), size=size, color="#555555", va="bottom")
        figure.set_layout_engine("constrained", rect=(0, share, 1, 1 - share))
    return figure


def rendered(figure: Figure, file_format: str) -> bytes:
    output = io.BytesIO()
    figure.savefig(output, format=file_format, metadata={"CreationDate": None} if file_format == "pdf" else None)
    figure.set_layout_engine("none")  # the layout holds for the next format
    return output.getvalue()
