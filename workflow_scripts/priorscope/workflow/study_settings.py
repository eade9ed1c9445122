"""What each step reads from the config, for the steps that belong to a study. None has a default."""

from pydantic import Field

from priorscope.common.records import Record
from priorscope.config.datasets import DatasetWording
from priorscope.config.experiments import DemuxTraining
from priorscope.config.plan import OwnMethod
from priorscope.report.footers import Origin
from priorscope.studies.annotators import settings as annotators
from priorscope.studies.calibration import settings as calibration


class SampleSettings(Record):
    datasets: list[str]
    sampling: calibration.Sampling | annotators.Sampling = Field(discriminator="study")


class PromptSettings(Record):
    wording: dict[str, DatasetWording]
    prompting: calibration.Prompting | annotators.Prompting = Field(discriminator="study")


class PredictionSettings(Record):
    wording: dict[str, DatasetWording]
    methods: list[str]
    user_methods: dict[str, OwnMethod]
    predicting: calibration.Predicting | annotators.Predicting = Field(discriminator="study")


class MetricsSettings(Record):
    study: str
    models: list[str]
    origin: Origin


class ComparisonSettings(Record):
    baselines: list[str]


class EstimateSettings(Record):
    datasets: list[str]
    models: list[str]
    sampling: calibration.Sampling
    built_in_methods: list[str]


class StatisticsSettings(Record):
    metrics: dict[str, str]  # each dataset's headline metric


class DoubtSettings(Record):
    models: list[str]
    datasets: list[str]


class QuestionSettings(DoubtSettings):
    epsilon: float


class DemuxSettings(Record):
    demux: DemuxTraining | None
    on_gpu: bool
    cache_dir: str
