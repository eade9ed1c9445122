"""What the user has said about a file: `init`'s flags, which are also the keywords of `label`."""

from typing import Annotated, Literal

from pydantic import BeforeValidator

from priorscope.config.base import Section, Several, as_list

Layout = Literal["annotators", "ticks", "slots"]
Values = Annotated[list[str], BeforeValidator(lambda given: [] if given is False else as_list(given))]


class Flags(Section):
    """None, or no column, leaves a choice open. `cli/main.py` says what each means."""

    text: Several[str] = []
    label: Several[str] = []
    layout: Layout | None = None
    aggregate: str | None = None
    annotator: str | Literal[False] | None = None
    exact_annotators: bool = False
    machine: Values | None = None
    multilabel: bool | None = None
    label_separator: str | None = None
    missing: Values | None = None
    blank: Literal["unlabelled", "none", "none-until-last"] | None = None
    conflicts: Literal["keep", "first", "union"] | None = None
    scale: Values | None = None
    header: bool | None = None
    header_rows: int | None = None
    subheadings: bool = False
    sheet: Several[str] = []
    member: Several[str] = []
    encoding: str | None = None
    delimiter: str | None = None
    pad_rows: bool = False
    fill_down: Several[str] = []
