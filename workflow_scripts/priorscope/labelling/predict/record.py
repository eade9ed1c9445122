"""`X.json`: what `predict` did, with all that is needed to repeat it. `X.html` shows the same to people.

People deposit this file, so it has none of their texts, and no path of their machine.
"""

import os
import shlex
from pathlib import Path
from typing import Literal

from pydantic import Field, JsonValue, field_validator

from priorscope.common.files import to_json
from priorscope.common.records import Details, Keys, Record
from priorscope.config.base import Section, Several
from priorscope.stats.agreement import Scale
from priorscope.stats.quality import CurvePoint, Expectation, ExpectedAgreement, Level
from priorscope.stats.randomness import Assumption

FIELDS_WITH_PATHS = ("input", "output", "setting", "model", "encoder", "data_files", "config")


class PredictOptions(Section):
    """The flags that neither choose a setting nor say how to read the file."""

    coverage: float = Field(default=0.9, gt=0, lt=1)
    assume: Assumption | None = None
    decide: Literal["macro-f1", "likeliest"] = "macro-f1"
    by: Several[str] = Field(default_factory=list)
    reference: Several[str] = Field(default_factory=list)
    annotators: Several[str] | None = None

    @field_validator("annotators")
    @classmethod
    def _names(cls, given: list[str] | None) -> list[str] | None:
        return [] if given == ["none"] else given

    @property
    def likeliest(self) -> bool:
        return self.decide == "likeliest"


class FileRecord(Record):
    path: str
    sha256: str


class ClassShare(Record):
    """A row of `X.shares.csv`. A figure is None where there is no estimate."""

    label: str
    share: float | None
    low: float | None
    high: float | None
    counted: float


class Labelling(Record):
    priorscope: str  # its version. It comes first, and so marks the file as ours
    command: str = ""  # none from Python
    input: FileRecord
    output: FileRecord | None = None  # until it is saved
    written: dict[str, str] = Field(default_factory=dict)  # the sha256 of each file that was saved with this stem
    rows: int
    labelled_by: dict[str, int]  # how many rows have each value in that column

    setting: Keys
    method_title: str
    learns: bool  # whether the method sees training labels
    generated: bool  # whether the model's answers were generated, and not scored
    decide: str
    model: Details
    encoder: Details
    prompt: str  # with a placeholder for each text
    prompt_with_texts: str = Field(exclude=True)  # for the page alone
    labels: dict[str, list[str]]
    scale: Scale
    data_files: dict[str, str]  # the labelled data: each file's sha256
    config: dict[str, JsonValue]  # the experiment, the dataset and the models, with every default filled in

    labelled_rows: int  # all but the reviewed ones
    training_rows: int
    demonstrations: int  # the labelled rows that every prompt shows, and that are therefore not learnt from
    reviewed_rows: int
    sample_rows: int  # those that correct the shares
    sample_clusters: int | None
    weighted: bool  # by sampling probabilities
    shifted: bool  # whether the expected quality, and a learner's labels, allow for the file's estimated shares
    folds: int | None  # None where held-out rows are evaluated
    expected: Expectation | ExpectedAgreement
    learning_curve: list[CurvePoint]

    assume: str | None  # what the shares assume of the labelled rows. None if they allow no share
    assume_is_stated: bool  # by the user, so that `estimate` keeps it
    shares: list[ClassShare]
    coverage: float
    rows_with_one_plausible_label: int
    warnings: list[str]

    def to_json(self) -> str:
        fields = self.model_dump(mode="json")
        fields |= {key: _portable(fields[key]) for key in FIELDS_WITH_PATHS}
        for path in self.data_files:
            fields["warnings"] = [warning.replace(path, str(_portable(path))) for warning in fields["warnings"]]
        words = (word.partition("=") if word.startswith("--") else ("", "", word) for word in shlex.split(self.command))
        return to_json(fields | {"command": shlex.join(f"{flag}{sign}{_portable(rest)}" for flag, sign, rest in words)})

    @property
    def use_of_labels(self) -> str:
        return (
            f"Of the {self.labelled_rows:,} labelled rows, {self.training_rows:,} were learnt from, and "
            f"{self.sample_rows:,} correct the shares."
        )

    @property
    def other_baselines(self) -> dict[str, Level]:
        """The baselines other than the method itself."""
        assert isinstance(self.expected, Expectation)
        return {title: level for title, level in self.expected.baselines.items() if title != self.method_title}

    @property
    def gist(self) -> str:
        expected = self.expected
        if isinstance(expected, ExpectedAgreement):
            return expected.gist
        verdict = expected.verdict
        if not self.prompt and not self.encoder:
            verdict = f"{self.method_title} needs no language model."
        elif not self.learns:
            verdict += f" They learnt from the labelled rows, and the model saw {self.setting['shots']} of them."
        where = "with this file's estimated shares" if self.shifted else "on texts like the labelled ones"
        return f"Expect macro-F1 {expected.macro_f1} {where}. {verdict}"


def _portable(value: JsonValue) -> JsonValue:
    """Replace each absolute path by one from the working folder or, if it lies elsewhere, by the file's name."""
    if isinstance(value, dict):
        return {str(_portable(key)): _portable(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_portable, value))
    if not isinstance(value, str):
        return value
    path = Path(value)
    # A label such as /r/news is no path, and an own method's file is followed by a function's name.
    if path.is_absolute() and any(map(os.path.exists, (value, value.rpartition(":")[0]))):
        return str(path.relative_to(Path.cwd())) if path.is_relative_to(Path.cwd()) else path.name
    source, plus, adapter = value.partition(" + ")
    return f"{_portable(source)} + {_portable(adapter)}" if plus else value
