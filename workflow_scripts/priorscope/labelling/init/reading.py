"""What the user has said about a file, and the config keys that follow from it."""

import json
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from priorscope.config.base import Section, Several, as_list

ANNOTATOR_KEYS = ("annotator", "annotator_columns", "id", "chain", "exact_annotators", "machines")

Keys = dict[str, Any]
Layout = Literal["annotators", "ticks", "slots"]
Values = Annotated[list[str], BeforeValidator(lambda given: [] if given is False else as_list(given))]


class Flags(Section):
    """`init`'s flags, which are also keywords of `label`. None leaves a choice open. `cli/main.py` explains them."""

    text: Several[str] = Field(default=[])
    label: Several[str] = Field(default=[])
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
    sheet: Several[str] = Field(default=[])
    member: Several[str] = Field(default=[])
    encoding: str | None = None
    delimiter: str | None = None
    header: bool | None = None
    header_rows: int | None = None
    subheadings: bool = False
    pad_rows: bool = False
    fill_down: Several[str] = Field(default=[])


@dataclass
class Entry:
    """A dataset of the config, as it is being built."""

    files: dict[str, list[Keys]]  # for `train`, and perhaps `test` and `reviewed`
    text: list[str]  # the columns that have this role
    labels: list[str]
    dataset: Keys = field(default_factory=dict)  # its other keys
    unread: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def keys(self) -> Keys:
        return self.files | self.dataset

    @property
    def names_annotators(self) -> bool:
        return "annotator" in self.dataset or "annotator_columns" in self.dataset

    def add_to_files(self, **keys: Any) -> None:
        """Add File keys, unless they are empty. A mapping extends the one that is there."""
        for file in (file for files in self.files.values() for file in files):
            file |= {key: file.get(key, {}) | new if isinstance(new, dict) else new for key, new in keys.items() if new}

    def drop_annotators(self, cause: str) -> None:
        """Read each of the people's annotations as a labelled text."""
        keys, machines = self.dataset, self.dataset.get("machines", [])
        if people := [name for name in keys.get("annotator_columns", []) if name not in machines]:
            self.add_to_files(responses={"label": f"{json.dumps(people, ensure_ascii=False)} | [?@]"})
            keys["drop_labels"] = [*keys.get("drop_labels", []), ""]
        elif machines:
            self.add_to_files(skip={keys["annotator"]: machines})
        if "multilabel" in keys:
            keys.setdefault("conflicts", "first")
        elif keys.pop("conflicts", None):
            keys["first_of_each_text"] = True
        self.dataset = {key: value for key, value in keys.items() if key not in ANNOTATOR_KEYS}
        self.notes.append(f"{cause}, so the labels are read without their annotators.")
