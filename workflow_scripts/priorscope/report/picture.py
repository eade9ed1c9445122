"""A figure as the page shows it."""

import base64
from typing import Self

from matplotlib.figure import Figure
from matplotlib.text import Text
from pydantic import Field

from priorscope.common.records import Record

PIXELS_PER_INCH = 124  # so that a figure's type is about as large as the page's


class Picture(Record):
    png: str = ""  # in Base64; empty if there was nothing to draw
    width: int = 0  # pixels
    texts: list[str] = Field(default_factory=list)  # every line of text in the figure

    @classmethod
    def of(cls, figure: Figure, png: bytes) -> Self:
        texts = {line for text in figure.findobj(Text) for line in text.get_text().split("\n")}
        width = round(figure.get_figwidth() * PIXELS_PER_INCH)
        return cls(png=base64.b64encode(png).decode(), width=width, texts=sorted(texts))
