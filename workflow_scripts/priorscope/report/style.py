"""How every figure looks: colours, fonts, footnotes and the saved file."""

import io
import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import cycle
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.colors import is_color_like
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, fontManager

from priorscope.common.errors import quoted, suggest
from priorscope.config.base import config_error
from priorscope.config.plan import FigureStyle
from priorscope.fewshot.registry import built_in_methods

# Okabe and Ito's colours, then Paul Tol's muted ones: both are safe for colour-blind readers.
GREY, ORANGE, SKY, GREEN = "#8C8C8C", "#E69F00", "#56B4E9", "#009E73"
RED, BLUE, PINK = "#D55E00", "#0072B2", "#CC79A7"
METHOD_COLOURS = (
    *(GREY, ORANGE, SKY, GREEN, RED, BLUE, PINK, "#DDCC77", "#332288", "#882255"),
    *("#999933", "#CCCCCC", "#663311", "#CC6677", "#117733", "#AA4499", "#44AA99", "#004488"),
)
VIOLET = "#8F5CD9"  # of a user's method
COLOURS = (BLUE, ORANGE, GREEN, PINK, SKY, "#332288", "#DDCC77", "#882255", "#999933", RED)  # red marks references
MARKERS = "os^vDPXph<>d8H*."
CHARACTERS_PER_INCH_POINT = 135  # characters per inch of text, times its size in points
FALLBACK_FONT = "DejaVu Sans"  # Matplotlib's own, for the characters that another font lacks
GENERIC_FONTS = ("serif", "sans-serif", "monospace")
NO_DATES = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}  # so that equal figures are equal files

PLAIN = FigureStyle()
CURRENT = ContextVar("style", default=PLAIN)  # set by `styled`, as Matplotlib's own settings are

Look = tuple[str, str, str]  # a series' legend title, colour and marker
Looks = Mapping[Any, Look]  # by series


@contextmanager
def styled(style: FigureStyle) -> Iterator[None]:
    """Apply the config's `figures` to all that is drawn within."""
    for colour in style.colours.values() if isinstance(style.colours, dict) else style.colours:
        if not is_color_like(colour):
            raise config_error("figures.colours", f'{quoted(colour)} is not a colour, such as teal or "#0072B2".')
    settings: Any = {
        "font.family": [_font_family(style.font or FALLBACK_FONT), FALLBACK_FONT],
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
        "ps.fonttype": 42,
        "svg.hashsalt": "priorscope",
        "text.parse_math": False,  # a "$" in a label is a dollar sign
    }
    token = CURRENT.set(style)
    try:
        with mpl.rc_context(settings):
            yield
    finally:
        CURRENT.reset(token)


def _font_family(font: str) -> str:
    """Return the family of a font name or file. Raise if it is missing, since Matplotlib would fall back silently."""
    if Path(font).is_file():
        try:
            fontManager.addfont(font)
        except RuntimeError:
            raise config_error("figures.font", f"{font} is not a TrueType or OpenType font.") from None
        return FontProperties(fname=font).get_name()
    installed = sorted([*GENERIC_FONTS, *fontManager.get_font_names()])
    if font.lower() not in map(str.lower, installed):
        problem = f"{quoted(font)} is neither an installed font nor a font file."
        raise config_error("figures.font", f"{problem} {suggest(font, installed)}")
    return font


def renamed(text: str) -> str:
    """Apply `figures.names` to a whole text, or else to each of its lines."""
    names = CURRENT.get().names
    return names.get(text) or "\n".join(names.get(line, line) for line in text.split("\n"))


def renamed_within(text: str) -> str:
    """Apply `figures.names` to the words and phrases in a text, such as `Macro-F1` in an axis label."""
    names = CURRENT.get().names
    keys = "|".join(map(re.escape, sorted(filter(None, names), key=len, reverse=True)))
    return re.sub(rf"(?<![\w-])(?:{keys})(?![\w-])", lambda match: names[match[0]], text) if keys else text


def recoloured(looks: Looks) -> Looks:
    """Apply `figures.colours`: a mapping by the series' titles, or a list in their order."""
    colours = CURRENT.get().colours
    if isinstance(colours, list):
        colours = dict(zip((title for title, _, _ in looks.values()), cycle(colours), strict=False))
    return {name: (title, colours.get(title, colour), marker) for name, (title, colour, marker) in looks.items()}


def method_looks(titles: Mapping[str, str]) -> Looks:
    """Return each method's look. A built-in method has the same in every figure of every experiment.

    A user's first method is violet, and further ones take the looks of built-in methods that the experiment lacks.
    """
    known = dict(zip(built_in_methods(), zip(cycle(METHOD_COLOURS), cycle(MARKERS)), strict=False))
    free = [(VIOLET, "X"), *(look for name, look in reversed(known.items()) if name not in titles)]
    known |= dict(zip([name for name in titles if name not in known], cycle(free), strict=False))
    return recoloured({name: (title, *known[name]) for name, title in titles.items()})


def looks_for(names: Sequence[Any]) -> Looks:
    """Give each name a look. A leading `_` gets a space before it, or Matplotlib's legend would omit it."""
    looks = zip(names, zip(cycle(COLOURS), cycle(MARKERS)), strict=False)
    return recoloured({name: (f" {name}" if str(name).startswith("_") else str(name), *look) for name, look in looks})


def annotated(figure: Figure, footnotes: Sequence[str]) -> Figure:
    """Add the footnotes to a figure, in a margin below it."""
    if footnotes and CURRENT.get().notes:
        size = mpl.rcParams["font.size"] * 0.8
        lines = textwrap.wrap(" ".join(footnotes), int(figure.get_figwidth() * CHARACTERS_PER_INCH_POINT / size * 0.95))
        margin = (len(lines) * 1.25 + 0.5) * size / 72
        figure.set_figheight(figure.get_figheight() + margin)
        share = margin / figure.get_figheight()
        figure.text(0.01, 0.03 / figure.get_figheight(), "\n".join(lines), size=size, color="#555555", va="bottom")
        figure.set_layout_engine("constrained", rect=(0, share, 1, 1 - share))
    return figure


def rendered(figure: Figure, file_format: str) -> bytes:
    """Return the bytes of a figure's file."""
    output = io.BytesIO()
    figure.savefig(output, format=file_format, metadata=NO_DATES.get(file_format))
    figure.set_layout_engine("none")  # the layout holds for the next format
    return output.getvalue()
