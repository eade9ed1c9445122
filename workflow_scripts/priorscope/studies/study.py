"""What the workflow needs of a study: a package, named as in a config, with these modules and functions.

settings          step_settings(plan, experiment, methods): what each of the next three reads from the config
samples           draw_samples(sampling, dataset): the demonstrations and the evaluation rows
prompts           prompt_tables(prompting, wording, samples): a table for each cell
predictions       predict_runs(predicting, wording, methods, samples, scores): one table or more, and their record
evaluation        evaluate_runs(predictions, samples): the metrics
report.outputs    list_figures(experiment, description), and list_tables likewise
report.findings   findings(results): the sentences and small tables of the summary
"""

from __future__ import annotations

from dataclasses import dataclass
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Generic, Literal, NamedTuple, TypeVar

from priorscope.data.record import DatasetRecord

if TYPE_CHECKING:  # planning a run uses the studies, and should not wait for pandas
    import pandas as pd
    import pyarrow as pa

    from priorscope.studies.records import PredictedDataset

Known = TypeVar("Known", bound=DatasetRecord, covariant=True)
Part = Literal["settings", "samples", "prompts", "predictions", "evaluation", "report.outputs", "report.findings"]

# What figures and tables are made from.
RESULT_FILES = {
    "calibration": (
        *("metrics", "distributions", "confusions", "priors", "changes"),
        *("comparisons", "contrasts", "estimates", "learning", "doubtful"),
    ),
    "annotators": (
        *("metrics", "halves", "label_metrics", "perspectives", "agreement"),
        *("correlations", "stand_in", "attributes", "doubtful"),
    ),
}


@dataclass(frozen=True)
class Rows(Generic[Known]):
    """One dataset's rows, or those sampled from it, with what is known about it so far."""

    name: str
    frame: pd.DataFrame
    record: Known

    @property
    def seed_name(self) -> str:
        """What its random draws are seeded from."""
        return self.record.seed_name or self.name


class Predictions(NamedTuple):
    """One model's predictions on one dataset."""

    model: str
    record: PredictedDataset
    table: pa.Table


class Evaluation(NamedTuple):
    frames: dict[str, pd.DataFrame]  # by the name of the file that each is written to
    notes: list[str]


def module_name(study: str, part: Part) -> str:
    return f"{__package__}.{study}.{part}"


def study_module(study: str, part: Part) -> ModuleType:
    """Imported only when its step runs, so that planning is quick."""
    return import_module(module_name(study, part))
