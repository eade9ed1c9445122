"""What the workflow needs of a study: a package, named as in a config, with these modules and functions.

samples           draw_samples(experiment, dataset, learns): the demonstrations and the evaluation rows
prompts           prompt_tables(experiment, demands, wording, samples): a table for each cell
predictions       predict_runs(experiment, wording, methods, samples, scores): one table or more, and their record
evaluation        evaluate_runs(predictions, samples): the metrics
report.outputs    list_figures(experiment, description), and list_tables likewise
report.findings   findings(results): the sentences and small tables of the summary
report.runs       note_sizes(results): a footnote on the shots, seeds and rows of a figure or table
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Generic, Literal, NamedTuple, TypeVar

import pandas as pd
import pyarrow as pa

from priorscope.common.records import Record
from priorscope.common.tables import read_footer, read_frame
from priorscope.config.own_code import OwnProbe
from priorscope.data.record import DatasetRecord
from priorscope.data.reviewed import REVIEWED
from priorscope.studies.records import PredictedDataset, SampledDataset, SamplesFooter

Known = TypeVar("Known", bound=DatasetRecord, covariant=True)
Part = Literal["samples", "prompts", "predictions", "evaluation", "report.outputs", "report.findings", "report.runs"]

# What figures and tables are made from.
RESULT_FILES = {
    "calibration": (
        *("metrics", "distributions", "confusions", "priors", "changes"),
        *("comparisons", "categories", "contrasts", "reliance", "estimates", "learning", "doubtful"),
    ),
    "annotators": (
        *("metrics", "halves", "label_metrics", "perspectives", "agreement"),
        *("correlations", "claims", "follows", "cross_scores", "stand_in", "attributes", "doubtful"),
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


class Demands(Record):
    """What an experiment's methods need of a model. Prompts depend on this, and never on the methods' names."""

    probes: list[str]  # the kinds
    own_probes: dict[str, OwnProbe]  # those of them that are the user's
    reads: str | None  # the most that a learner reads of a training row: its "texts", "scores" or "states"
    label_first: bool  # whether the noisy channel's prompts are needed


class Predictions(NamedTuple):
    """One model's predictions on one dataset."""

    model: str
    record: PredictedDataset
    table: pa.Table


class Evaluation(NamedTuple):
    frames: dict[str, pd.DataFrame]  # by the name of the file that each is written to
    notes: list[str]


def without_reviews(rows: Rows[Known]) -> Rows[Known]:
    """Drop the reviewed rows of a dataset, or of the rows that were drawn from it.

    They were picked with the help of the labelled rows, so learning from them would flatter a score on those.
    """
    return replace(rows, frame=rows.frame[rows.frame["part" if "part" in rows.frame else "split"] != REVIEWED])


def read_datasets(names: Iterable[str], paths: Iterable[Path]) -> Iterator[Rows[DatasetRecord]]:
    """Yield each dataset from its file under results/datasets, without its reviewed rows."""
    for name, path in zip(names, paths, strict=True):
        yield without_reviews(Rows(name, read_frame(path), read_footer(path, DatasetRecord)))


def read_samples(path: Path) -> Iterator[Rows[SampledDataset]]:
    """Yield each dataset's rows of a samples file."""
    for name, record in read_footer(path, SamplesFooter).datasets.items():
        yield Rows(name, read_frame(path, dataset=name), record)


def study_module(study: str, part: Part) -> ModuleType:
    """Import one of a study's modules. A job pays only for its own."""
    return import_module(f"{__package__}.{study}.{part}")
