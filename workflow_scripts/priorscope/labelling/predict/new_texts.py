"""The file to label: its texts and groups, and which of its rows are labelled already."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from priorscope.common.errors import PriorscopeError, suggest
from priorscope.config.datasets import DatasetSource
from priorscope.data.fields import text_keys
from priorscope.data.files.source import as_text
from priorscope.data.names import name_key, tidy
from priorscope.data.reviewed import REVIEWED
from priorscope.data.sample_design import BY_PREFIX
from priorscope.labelling.new_rows import NewRows
from priorscope.stats.design import Population

UNMATCHED = -1
SAMPLED_TEXTS = 2000

Places = NDArray[np.int64]


@dataclass(frozen=True)
class NewTexts:
    """The rows of a file to label that have a text."""

    rows: NewRows
    index: pd.DataFrame  # each one's `key`, its `example_id`, and the `cell` where the file has a label column
    some_texts: list[str]  # spread evenly over the file, for the probes that are made from its words
    population: Population  # its groups and clusters, to which the predictions are added

    @classmethod
    def of(cls, rows: NewRows, dataset: DatasetSource, label_count: int, by: Sequence[str]) -> "NewTexts":
        names = {name_key(name): place for place, name in reversed(list(enumerate(rows.schema.names)))}
        if missing := [column for column in by if name_key(column) not in names]:
            raise PriorscopeError(f"{rows.name} has no column {missing[0]!r}. {suggest(missing[0], rows.schema.names)}")
        wanted = {"example_id": dataset.id, "cell": dataset.label, "cluster": dataset.cluster}
        wanted |= {BY_PREFIX + column: column for column in by}
        present = {key: names[name_key(name)] for key, name in wanted.items() if name and name_key(name) in names}
        parts, some_texts = [], []
        for chunk in rows.chunks():
            cells = {key: map(as_text, chunk.columns.column(place).to_pylist()) for key, place in present.items()}
            part = pd.DataFrame({"text": chunk.texts, **{key: list(map(tidy, each)) for key, each in cells.items()}})
            part = part[part["text"] != ""]
            parts.append(part.drop(columns="text").assign(key=text_keys(part["text"])))
            some_texts += part["text"][:: -(-rows.count // SAMPLED_TEXTS)].tolist()
        index = pd.concat(parts, ignore_index=True)
        if index.empty:
            raise PriorscopeError(f"{rows.name} has no text: {dataset.text} is blank in every row.")
        groups = {column: index[BY_PREFIX + column] for column in by}
        population = Population(len(index), label_count, groups, index.get("cluster"))
        return cls(rows, index.reindex(columns=["key", "example_id", "cell"], fill_value=""), some_texts, population)

    def chunks(self) -> Iterator[pd.DataFrame]:
        """Yield non-empty frames of each `text` and its `row` number in the file, indexed as `index` is."""
        start = 0
        for chunk in self.rows.chunks():
            part = pd.DataFrame({"text": chunk.texts, "row": chunk.rows})
            if len(part := part[part["text"] != ""]):
                yield part.set_axis(range(start, start + len(part)))
                start += len(part)


def find_labelled(labelled: pd.DataFrame, new: pd.DataFrame) -> Places:
    """Return each new row's place in `labelled`, or `UNMATCHED`.

    Both frames have `example_id`, `key` and the label's `cell`.
    A sampled row is found once: by its id, or else by its text, where a copy with its label or with any comes first.
    A review holds for every other copy of its text, and a later one overrules an earlier. A sampled row stays as it is,
    since the rows that are reviewed are the hard ones, and the sample would be too easy without them.
    """
    places, sampled = np.full(len(new), UNMATCHED), labelled[labelled["split"] != REVIEWED]
    candidates = new[
        new["key"].isin(sampled["key"]) | ((new["example_id"] != "") & new["example_id"].isin(sampled["example_id"]))
    ]
    candidates = candidates.sort_values("cell", key=lambda cells: cells == "", kind="stable")
    # Two files may both number their rows from 1, so ids count only if they mostly name the same texts.
    same_id = _pairs(sampled, candidates[candidates["example_id"] != ""], ["example_id"])
    same_text = labelled["key"][same_id["labelled"]].to_numpy() == new["key"][same_id["new"]].to_numpy()
    by_id = [["example_id", "key"], ["example_id"]] if 2 * same_text.sum() > len(same_text) else []
    for columns in [*by_id, ["key", "cell"], ["key"]]:
        pairs = _pairs(sampled[~sampled.index.isin(places)], candidates[places[candidates.index] < 0], columns)
        places[pairs["new"]] = pairs["labelled"]
    reviews = labelled[labelled["split"] == REVIEWED].drop_duplicates("key", keep="last")
    found = pd.Index(reviews["key"]).get_indexer(new["key"])
    is_reviewed = (found >= 0) & (places == UNMATCHED)
    places[is_reviewed] = reviews.index[found[is_reviewed]]
    return places


def _pairs(labelled: pd.DataFrame, new: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
    """Pair the rows that agree in `columns`: the first copy with the first, the second with the second."""
    left, right = (
        rows[columns].assign(copy=rows.groupby(columns).cumcount()).reset_index(names=name)
        for name, rows in (("labelled", labelled), ("new", new))
    )
    return left.merge(right)
