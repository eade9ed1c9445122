"""The footers of an experiment's files. Each step's record extends that of the step before it."""

from typing import TYPE_CHECKING, Self

from pydantic import Field

from priorscope.common.records import Details, Keys, Record
from priorscope.config.datasets import DatasetWording
from priorscope.config.experiments import BM25, DemonstrationSet
from priorscope.data.record import DatasetRecord
from priorscope.fewshot.template import stray_fields

if TYPE_CHECKING:
    import pyarrow as pa


class DrawnCell(Record):
    """One draw of demonstrations in the calibration study."""

    seed: int
    shots: int
    demonstration_set: str


class GroupRecord(Record):
    """Annotators who labelled the same texts."""

    members: list[str]
    candidates: list[int]  # the label sets that are scored, as bit masks
    alpha: float  # Krippendorff's, among the members
    agreement: list[tuple[str, str, float]]  # the same for each two perspectives


class SampledDataset(DatasetRecord):
    cross_validated: bool = False  # every labelled row is predicted, by models that learnt from the other folds
    cells: list[DrawnCell] = Field(default_factory=list)
    demonstration_sets: dict[str, DemonstrationSet] = Field(default_factory=dict)
    retriever: str = BM25  # for the cells that have shots but no drawn demonstrations
    groups: dict[str, GroupRecord] = Field(default_factory=dict)
    # For each perspective: its answers in training, as bit masks, and how often it gave each.
    training_answers: dict[str, list[tuple[int, int]]] = Field(default_factory=dict)


class PromptedDataset(SampledDataset):
    prompt: str  # the first one, to show
    is_priors_prompt: bool = False  # then its labels are random

    @classmethod
    def of(cls, sampled: SampledDataset, wording: DatasetWording, first_prompts: "pa.Table") -> Self:
        """Add the dataset's first prompt, if it has any, and notes on its templates."""
        [first] = first_prompts.slice(0, 1).to_pylist() or [{"prefix": "", "query": ""}]
        return cls.taken_from(
            sampled,
            prompt=first["prefix"] + first["query"],
            is_priors_prompt=first.get("stage") == "prior",
            notes=sampled.notes + stray_fields(wording),
        )


class PredictedDataset(PromptedDataset):
    skipped: list[Keys]  # the runs whose cell had a prompt that is too long
    learning: list[Keys] = Field(default_factory=list)  # the points of the learning curves
    off_label: list[str] = Field(default_factory=list)  # those of the next that say that it missed the labels
    answer_notes: list[str] = Field(default_factory=list)  # on this model's answers; `notes` hold for every model


class SamplesFooter(Record):
    datasets: dict[str, SampledDataset]


class PromptsFooter(Record):
    datasets: dict[str, PromptedDataset]


class ScoresFooter(PromptsFooter):
    """A prompts file reads as one too, with no model."""

    model: Details = Field(default_factory=dict)
    notes: list[str] = Field(default_factory=list)


class PredictionsFooter(Record):
    datasets: dict[str, PredictedDataset]
    model: Details
    notes: list[str]
    off_label: list[str] = Field(default_factory=list)  # those notes that say that the model missed the labels
    unlikely: list[str] = Field(default_factory=list)  # the settings in which the labels get almost no probability
