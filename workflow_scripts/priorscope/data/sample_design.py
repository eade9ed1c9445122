"""How a dataset's rows were sampled: which belong together, how likely each was to be picked, and their groups."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from priorscope.common.errors import PriorscopeError, counted
from priorscope.common.seeding import hash_all
from priorscope.config.datasets import DatasetSource
from priorscope.data.fields import COPY_OF, evaluated_in_training, grouped_split
from priorscope.data.reading import refuse
from priorscope.data.reviewed import REVIEWED
from priorscope.stats.design import cell_text
from priorscope.stats.near_copies import near_copies

CLUSTER, PROBABILITY = "cluster", "sampling_probability"  # a dataset has these columns only if it needs them
SAMPLE_COLUMNS = ("label", PROBABILITY, "source_row")  # those that `priorscope sample` adds
SAMPLE_CLUSTER = "sample_cluster"  # in what `predict` writes
BY_PREFIX = "by:"  # before a column of `predict --by`


def stated_columns(dataset: DatasetSource) -> dict[str, str]:
    """The file's column for each of ours."""
    return {key: column for key in (CLUSTER, PROBABILITY) if (column := getattr(dataset, key))}


def design_cells(cells: pd.DataFrame, dataset: DatasetSource, by: Sequence[str]) -> dict[str, pd.Series]:
    columns = stated_columns(dataset) | {BY_PREFIX + column: column for column in by if column in cells}
    return {key: cells[column] for key, column in columns.items()}


def read_probabilities(cells: pd.Series) -> pd.Series:
    """Read probabilities as a spreadsheet may have saved them: 0.15, 0,15 or 15%. Any other cell is NaN."""
    values = pd.to_numeric(cells, errors="coerce").astype(float)
    if (is_text := (values.isna() & cells.notna()).to_numpy()).any():
        texts = cells[is_text].astype("str").str.strip()
        numbers = pd.to_numeric(texts.str.replace(",", ".").str.removesuffix("%"), errors="coerce")
        values[is_text] = numbers.to_numpy(float) / np.where(texts.str.endswith("%"), 100, 1)
    return values


def with_near_copies(frame: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Add `COPY_OF`, and return a note, if some texts are near copies of others."""
    places, distinct = pd.factorize(frame["key"])
    found = near_copies(frame["text"].groupby(places).first().tolist())
    if not found.copies:
        return frame, []
    keys = pd.Series(distinct).groupby(found.groups).transform("min").to_numpy()[places]
    repeat = counted(found.copies, "text nearly repeats", "texts nearly repeat")
    note = f"{repeat} others. They count as one with those, and none is learnt from where another is evaluated."
    return frame.assign(**{COPY_OF: keys}), [note]


def leaked_copy_notes(frame: pd.DataFrame) -> list[str]:
    """Warn of training texts that nearly repeat an evaluated one, and are not left out."""
    leaked = evaluated_in_training(with_near_copies(frame)[0]) & ~evaluated_in_training(frame)
    repeat = counted(frame.loc[leaked, "key"].nunique(), "training text nearly repeats", "training texts nearly repeat")
    return [f"{repeat} an evaluated one, which flatters whatever learns from them."] if leaked.any() else []


def with_design(frame: pd.DataFrame, dataset: DatasetSource) -> pd.DataFrame:
    """Number the clusters, put each on one side of the split, and read the sampling probabilities."""
    sampled = (frame["split"] != REVIEWED).to_numpy()
    if dataset.sampling_probability:
        values = read_probabilities(frame[PROBABILITY])
        wrong = ~values.between(0, 1, inclusive="right") & sampled
        refuse(frame, wrong, f"its {dataset.sampling_probability} must be a number above 0 and at most 1.")
        frame = frame.assign(sampling_probability=values.fillna(1))
    if not dataset.cluster and COPY_OF not in frame:
        return frame
    clusters = _clusters(frame, dataset)
    if len(np.unique(clusters[sampled])) < 2:
        raise PriorscopeError(f"All labelled rows are in one {dataset.cluster or 'cluster'}. Label rows of others too.")
    splits = frame["split"].to_numpy(copy=True)
    if not dataset.has_evaluation_files and dataset.split == "grouped":
        splits[sampled] = grouped_split(clusters[sampled], dataset.test_fraction)
    return frame.assign(cluster=clusters, split=splits)


def _clusters(frame: pd.DataFrame, dataset: DatasetSource) -> np.ndarray:
    """Return each row's cluster. A row that names none is in one with its equal texts, and perhaps its near copies.

    A review names none, so it joins the cluster of a labelled copy, whose label it would otherwise give away.
    """
    clusters = np.array(frame.get(COPY_OF, frame["key"]))
    names = frame[CLUSTER].fillna("").map(cell_text).to_numpy() if dataset.cluster else np.full(len(frame), "")
    is_named, is_review = names != "", (frame["split"] == REVIEWED).to_numpy()
    of_text = dict(zip(clusters[is_named].tolist(), (named := hash_all(names[is_named])).tolist(), strict=True))
    clusters[is_review] = [of_text.get(key, key) for key in clusters[is_review].tolist()]
    clusters[is_named] = named
    return clusters
