"""The study's grid of cells, made from the sampled rows."""

import pandas as pd
import pyarrow as pa

from priorscope.common.records import Record
from priorscope.config.datasets import DatasetWording
from priorscope.fewshot.answers import label_space
from priorscope.fewshot.cell import Cell
from priorscope.fewshot.demonstrations import AlteredDemonstrations, Demonstration, Demonstrations, FixedDemonstrations
from priorscope.fewshot.folds import are_demonstrations
from priorscope.fewshot.retrieval import NearestDemonstrations
from priorscope.fewshot.template import Template
from priorscope.fewshot.training import make_training
from priorscope.studies.records import DrawnCell, SampledDataset
from priorscope.studies.study import Rows


class CellKeys(Record):
    """A cell's place in the grid, and the first columns of the study's files."""

    dataset: str
    label_space: str
    shots: int
    seed: int
    template: str
    demonstration_set: str


CELL = pa.schema(
    (name, pa.int64() if field.annotation is int else pa.string()) for name, field in CellKeys.model_fields.items()
)


def make_cell(keys: CellKeys, wording: DatasetWording, samples: Rows[SampledDataset]) -> Cell:
    return Cell(
        Template.named(keys.template, wording),
        label_space(keys.label_space, list(samples.record.labels.values()), samples.seed_name, keys.seed),
        make_demonstrations(DrawnCell.taken_from(keys), samples),
        purpose=(samples.seed_name, keys.seed),
    )


def make_demonstrations(cell: DrawnCell, samples: Rows[SampledDataset]) -> Demonstrations:
    """As the prompt shows them. `samples.parquet` has them as they were drawn, with their true labels."""
    rows, record = _drawn_rows(samples.frame, cell.seed, cell.shots), samples.record
    drawn: Demonstrations = FixedDemonstrations(
        _as_demonstrations(rows[rows["demonstration_set"] == cell.demonstration_set])
    )
    if cell.shots and not drawn.count:
        drawn = NearestDemonstrations(make_training(samples.frame), cell.shots, record.retriever)
    rule = record.demonstration_sets.get(cell.demonstration_set)
    if rule and (rule.label_noise or rule.order != "drawn"):
        return AlteredDemonstrations(
            drawn, rule.label_noise, rule.order, len(record.labels), (samples.seed_name, cell.seed)
        )
    return drawn


def set_aside(samples: Rows[SampledDataset], seed: int, cell: Cell) -> tuple[Demonstration, ...]:
    """The labelled rows that a cell neither learns from nor is evaluated on: its demonstrations.

    With folds, `class_shares` would then change the evaluation rows, so all sets of one size leave out each other's.
    """
    record = samples.record
    if record.cross_validated and any(rule.class_shares for rule in record.demonstration_sets.values()):
        return _as_demonstrations(_drawn_rows(samples.frame, seed, cell.demonstrations.count))
    return cell.demonstrations.shared


def evaluation_rows(samples: Rows[SampledDataset], seed: int, cell: Cell) -> pd.DataFrame:
    rows = samples.frame[(samples.frame["seed"] == seed) & (samples.frame["part"] == "query")]
    if samples.record.cross_validated:
        return rows[~are_demonstrations(rows["text"].tolist(), set_aside(samples, seed, cell))]
    return rows


def _drawn_rows(frame: pd.DataFrame, seed: int, shots: int) -> pd.DataFrame:
    return frame[(frame["part"] == "demonstration") & (frame["seed"] == seed) & (frame["shots"] == shots)]


def _as_demonstrations(rows: pd.DataFrame) -> tuple[Demonstration, ...]:
    return tuple(Demonstration(row.text, (row.label,)) for row in rows.itertuples())
