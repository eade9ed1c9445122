"""Weighted sums of runs' scores, with intervals. A difference, a slope and a mean over datasets are all such sums."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from priorscope.common.records import Keys
from priorscope.common.tables import groups, read_table
from priorscope.data.record import DatasetRecord
from priorscope.fewshot.training import units
from priorscope.stats.crossed import Design, Estimates, score_with_influences
from priorscope.stats.scores import Classes, Metric, Scores
from priorscope.studies.calibration.predictions import RUN, places_in
from priorscope.studies.calibration.selection import ALL, SETTING, headline
from priorscope.studies.study import Rows

KEYS = [*SETTING, "dataset", "method"]  # of a run, but for its seed
SHARED_TEXTS = 0.05  # datasets that have more than this share of their texts in common are not independent
SUMS_AT_ONCE = 256


class Answers(NamedTuple):
    """One run's predictions."""

    keys: Keys  # `KEYS` and `seed`
    units: NDArray[np.uint64]
    truth: Classes
    predicted: Classes
    class_count: int


@dataclass(frozen=True)
class Block:
    """The scores on one dataset, or on several that share texts. Blocks are independent of each other."""

    runs: pd.DataFrame  # `KEYS`
    scores: Scores  # (runs, seeds)
    influences: Scores  # (runs, entries of the design)
    design: Design
    rows: NDArray[np.intp]  # (runs,): the distinct units of each, over all seeds

    @classmethod
    def of(cls, answers: Sequence[Answers], metric: Metric, seeds: Sequence[int]) -> Self:
        keys = pd.DataFrame([each.keys for each in answers])
        run_of, seed_of = keys.groupby(KEYS, sort=False).ngroup(), pd.Index(seeds).get_indexer(keys["seed"])
        sizes = [len(each.units) for each in answers]
        unit_of, _ = pd.factorize(np.concatenate([each.units for each in answers]))
        entry_of, entries = pd.factorize(unit_of * len(seeds) + np.repeat(seed_of, sizes))
        scored = [score_with_influences(metric, each.truth, each.predicted) for each in answers]
        values, by_row = zip(*scored, strict=True)
        scores = np.full((run_of.max() + 1, len(seeds)), np.nan)
        scores[run_of, seed_of] = values
        influences = csr_array((np.concatenate(by_row), (np.repeat(run_of, sizes), entry_of))).toarray()
        runs = keys[KEYS].drop_duplicates(ignore_index=True)
        rows = csr_array((np.ones(len(unit_of)), (np.repeat(run_of, sizes), unit_of))).count_nonzero(axis=1)
        return cls(runs, scores, influences, Design(entries % len(seeds), entries // len(seeds)), rows)


def weighted_sums(blocks: Sequence[Block], terms: pd.DataFrame, keys: Sequence[str]) -> pd.DataFrame:
    """Return a row for each value of `keys`: its sum, as a mean over seeds, with an interval.

    A row of `terms` has `keys`, a `weight`, and the `KEYS` of its run, each as `run_<key>`.
    """
    sums = terms[list(keys)].drop_duplicates(ignore_index=True)
    terms = terms.assign(place=terms.groupby(list(keys), sort=False).ngroup())
    estimates = Estimates(len(sums), blocks[0].scores.shape[1] if blocks else 0)
    for block in blocks:
        own = terms.merge(block.runs.add_prefix("run_").reset_index(names="run"))
        places, row_of = np.unique(own["place"], return_inverse=True)
        weights = csr_array((own["weight"], (row_of, own["run"])), (len(places), len(block.runs)), dtype=float)
        rows = pd.Series(block.rows[own["run"]]).groupby(row_of).max().to_numpy()
        for start in range(0, len(places), SUMS_AT_ONCE):
            some = slice(start, start + SUMS_AT_ONCE)
            by_seed, influences = weights[some] @ block.scores, weights[some] @ block.influences
            estimates.add(places[some], by_seed, influences, block.design, rows[some])
    return sums.assign(**estimates.columns()).astype({"undefined": "str"})


def as_terms(rows: pd.DataFrame, weight: float | pd.Series, **differing: pd.Series) -> pd.DataFrame:
    """Make each row a term. Its run has the row's own `KEYS`, but for those that are given."""
    return rows.assign(weight=weight, **{f"run_{key}": differing.get(key, rows[key]) for key in KEYS})


def pooled(terms: pd.DataFrame, keys: Sequence[str], name: str | pd.Series = ALL) -> pd.DataFrame:
    """Turn the terms of sums on single datasets into those of their means. `name` becomes their `dataset`."""
    terms = terms.assign(dataset=name)
    return terms.assign(weight=terms["weight"] / terms.groupby(list(keys))["run_dataset"].transform("nunique"))


def read_answers(predictions: Mapping[str, Path], datasets: Iterable[Rows[DatasetRecord]]) -> list[list[Answers]]:
    """Read each method's headline variant from every model's predictions file, and return the runs of each block."""
    texts, answers = [], []
    for dataset in datasets:
        rows = dataset.frame.assign(unit=units(dataset.frame)).set_index("example_id")[["unit", "key"]]
        tables = {
            model: read_table(path, [*RUN.names, "example_id", "label", "prediction"], dataset=dataset.name)
            for model, path in predictions.items()
        }
        evaluated = pa.chunked_array([table["example_id"].unique() for table in tables.values()]).unique()
        rows = rows.loc[evaluated.to_pylist()]
        if len(rows):
            texts.append(set(rows["key"]))
            answers.append(list(_answers(tables, evaluated, rows["unit"].to_numpy(), dataset.record.label_names)))
    block_of = _linked(texts)
    return [
        [run for place in np.flatnonzero(block_of == block) for run in answers[place]] for block in np.unique(block_of)
    ]


def _answers(
    tables: Mapping[str, pa.Table], ids: pa.Array, unit_of: NDArray[np.uint64], labels: list[str]
) -> Iterator[Answers]:
    for model, table in tables.items():
        runs = list(groups(table, RUN.names))
        for place in headline(pd.DataFrame([keys for keys, _ in runs], columns=RUN.names)).index:
            keys, rows = runs[place]
            truth, predicted = places_in(rows["label"], labels), places_in(rows["prediction"], labels)
            own_units = unit_of[places_in(rows["example_id"], ids)]
            yield Answers({"model": model, **keys}, own_units, truth, predicted, len(labels))


def _linked(texts: Sequence[set[int]]) -> NDArray[np.int32]:
    """Number the datasets so that those which share texts, as SST-2 and MR may, have the same number."""
    shares = [[len(one & other) > SHARED_TEXTS * min(len(one), len(other)) for one in texts] for other in texts]
    return np.asarray(connected_components(np.reshape(shares, (len(texts), len(texts))), directed=False)[1])
