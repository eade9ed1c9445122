"""A table of numbers as colours."""

from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from priorscope.report.charts import LUMINANCE, name_ticks, shortened
from priorscope.report.style import CHARACTERS_PER_INCH_POINT, renamed

TEXT_SIZE = 0.75  # as a share of the font size
BAR_INCHES = 0.09, 1.6  # its width, and its height at most


def draw(
    axes: Axes,
    values: pd.DataFrame,
    texts: pd.DataFrame,
    inches: tuple[float, float],
    short_texts: pd.DataFrame | None = None,
    names_columns: bool = True,
    **colours: Any,
) -> AxesImage:
    """Draw `values` as colours. Write `texts` in the cells if they fit the panel's `inches`, else `short_texts`."""
    image = axes.imshow(values.to_numpy(float), aspect="auto", interpolation="nearest", **colours)
    size = TEXT_SIZE * mpl.rcParams["font.size"]
    characters = inches[0] / values.shape[1] * CHARACTERS_PER_INCH_POINT / size
    row_points = inches[1] / len(values) * 72
    longest = texts.map(len).max(axis=None)
    fits = longest + 0.3 <= characters and size <= row_points
    if fits:  # smaller if need be, or neighbours would read as one number
        size *= min(1, characters / (longest + 1))
    written = texts if fits else short_texts
    if written is not None:
        is_dark = image.to_rgba(values.fillna(0).to_numpy(float))[..., :3] @ LUMINANCE < 0.5
        for (row, column), text in np.ndenumerate(written.to_numpy()):
            if text:
                colour = "white" if is_dark[row, column] else "black"
                axes.text(column, row, text, size=size, color=colour, ha="center", va="center", in_layout=False)
    name_ticks(axes, [renamed(str(name)) for name in values.columns] if names_columns else [], inches[0])
    axes.set_yticks(range(len(values)), [shortened(renamed(str(name))) for name in values.index])
    if row_points < mpl.rcParams["font.size"]:
        axes.tick_params(axis="y", labelsize=0.85 * row_points)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    axes.grid(False)
    return image


def colour_bar(figure: Figure, image: AxesImage, axes: Sequence[Axes], label: str) -> None:
    """Add one colour bar for all panels, of about the same size in any figure."""
    width, height = BAR_INCHES
    room = max(0.4, figure.get_figheight() - 0.9)
    bar = figure.colorbar(image, ax=axes, shrink=min(1, height / room), aspect=min(height, room) / width, pad=0.02)
    bar.set_label(label, size="small")
    bar.ax.spines[:].set_visible(False)
