"""What is known about a dataset beside its rows. It is the footer of `results/datasets/<name>.parquet`."""

from typing import Literal

from pydantic import Field

from priorscope.common.records import Record


class DatasetRecord(Record):
    labels: dict[str, list[str]]  # each value in the file, and the words that stand for it in a prompt
    multilabel: bool
    files: dict[str, str]  # each file's address and sha256
    notes: list[str]  # what the user should know, such as rows that were left out
    has_evaluation_files: bool = False  # or else its test rows were split off
    ordinal: bool = False  # the labels are ordered, as listed
    seed_name: str | None = None
    machines: list[str] = Field(default_factory=list)  # annotators that are models
    attributes: dict[str, dict[str, str]] = Field(default_factory=dict)  # attribute: annotator: value

    @property
    def label_names(self) -> list[str]:
        """In the order of the probabilities."""
        return list(self.labels)

    @property
    def scale(self) -> Literal["single", "ordinal", "sets"]:
        if self.multilabel:
            return "sets"
        return "ordinal" if self.ordinal else "single"
