"""What figures, tables and the report are told about an experiment."""

from pydantic import Field

from priorscope.common.records import Record
from priorscope.config.datasets import Dataset, DatasetDescription
from priorscope.config.experiments import Annotators, Calibration
from priorscope.config.models import Model
from priorscope.config.plan import FigureStyle
from priorscope.fewshot.learners import Learner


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
    variants: list[str]  # of a user's method

    @property
    def is_learner(self) -> bool:
        return self.sees == Learner.sees


class ExperimentDescription(Record):
    experiment: Calibration | Annotators = Field(discriminator="study")
    models: dict[str, ModelDescription]
    datasets: dict[str, DatasetDescription]
    methods: dict[str, MethodDescription]
    has_attributes: bool = False  # some dataset may describe its annotators
    has_machines: bool = False  # some dataset has annotators that are models
    uses_model: bool = True  # some method asks a language model
    without: list[str] = Field(default_factory=list)  # the titles of the models that were left out

    @property
    def varied_methods(self) -> list[str]:
        """The user's methods that run with several values of their parameters."""
        return [name for name, method in self.methods.items() if len(method.variants) > 1]

    @property
    def has_learner(self) -> bool:
        return any(method.is_learner for method in self.methods.values())


class ReportSettings(Record):
    experiments: dict[str, ExperimentDescription]
    models: dict[str, Model]
    datasets: dict[str, Dataset]
    style: FigureStyle
