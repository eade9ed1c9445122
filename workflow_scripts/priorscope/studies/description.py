"""What figures, tables and the report are told about an experiment, and how a study lists them."""

from dataclasses import dataclass, field, replace
from typing import Literal

from pydantic import Field

from priorscope.common.records import Record
from priorscope.config.datasets import Dataset, DatasetDescription
from priorscope.config.experiments import Annotators, Calibration
from priorscope.config.models import Model
from priorscope.config.plan import FigureStyle

Kind = Literal["figure", "table"]

SPREAD = "Error bars are standard deviations over seeds."
OVER_SEEDS = "mean ± standard deviation over seeds"


class ModelDescription(Record):
    source: str
    title: str
    family: str
    billions: float | None
    dtype: str
    quantization: str | None


class MethodDescription(Record):
    title: str
    sees: str
    parameters: tuple[str, ...]


class Description(Record):
    experiment: Calibration | Annotators = Field(discriminator="study")
    models: dict[str, ModelDescription]
    datasets: dict[str, DatasetDescription]
    methods: dict[str, MethodDescription]
    has_attributes: bool = False  # some dataset may describe its annotators
    has_machines: bool = False  # some dataset has annotators that are models
    uses_model: bool = True  # some method asks a language model
    without: list[str] = Field(default_factory=list)  # the titles of the models that were left out


@dataclass(frozen=True)
class Output:
    """A figure or a table."""

    name: str  # of its file
    caption: str
    applies: bool = True  # whether the experiment's grid has what it shows
    function: str = ""  # the function in report/ that makes it, if that has another name
    options: dict[str, object] = field(default_factory=dict)  # for that function
    by_default: bool = True  # False where it would show nothing, so that it is made only when asked for by name

    def without_spread(self) -> "Output":
        return replace(self, caption=self.caption.replace(f" {SPREAD}", "").replace(OVER_SEEDS, "one seed"))


class TableSettings(Record):
    description: Description
    width: float  # inches


class FigureSettings(Record):
    description: Description
    style: FigureStyle


class ReportSettings(Record):
    experiments: dict[str, Description]
    models: dict[str, Model]
    datasets: dict[str, Dataset]
    style: FigureStyle
