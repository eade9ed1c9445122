"""Who the annotators are: their names, which of them are models, and what describes them."""

from collections.abc import Collection

import pandas as pd

from priorscope.common.errors import PriorscopeError, listing, suggest
from priorscope.config.datasets import DatasetSource
from priorscope.data.names import distinct_names, match_names, tidy
from priorscope.data.reading import refuse

AGGREGATE = "aggregate"
ATTRIBUTE_PREFIX = "attribute:"  # of the columns that carry attributes while the files are being read

Attributes = dict[str, dict[str, str]]  # attribute: annotator: value


def annotator_names(cells: pd.Series, dataset: DatasetSource, notes: list[str]) -> pd.Series:
    """Each annotator under the commonest spelling of their name."""
    refuse(cells, cells.str.strip() == "", "the annotator is blank.")
    counts = cells.value_counts().to_dict()
    if dataset.exact_annotators:
        return cells.map({spelling: tidy(spelling) for spelling in counts})
    names = match_names(counts, distinct_names({**counts, AGGREGATE: len(cells)}))
    refuse(cells, ~cells.isin(names), "the annotator is blank.")  # nothing but invisible characters
    if merged := {f"{tidy(spelling)!r} as {name!r}" for spelling, name in names.items() if tidy(spelling) != name}:
        notes.append(
            f"Among the annotators, read {listing(sorted(merged), most=4)}. "
            "If these are different people, set `exact_annotators: true`."
        )
    return cells.map(names)


def machine_names(frame: pd.DataFrame, dataset: DatasetSource) -> list[str]:
    annotators = _annotators(frame)
    machines = list(dict.fromkeys(_as_in_the_files(dataset.machines, annotators, "machines").values()))
    if machines and len(machines) == len(annotators):
        raise PriorscopeError("`machines` names every annotator, which leaves nobody to judge them against.")
    return machines


def annotator_attributes(frame: pd.DataFrame, dataset: DatasetSource) -> Attributes:
    """Return the attributes in the files' columns, and those that the config states."""
    columns = [column for column in frame if column.startswith(ATTRIBUTE_PREFIX)]
    attributes = {column.removeprefix(ATTRIBUTE_PREFIX): _one_value_each(frame, column) for column in columns}
    if isinstance(dataset.attributes, dict):
        for attribute, values in dataset.attributes.items():
            names = _as_in_the_files(values, _annotators(frame), "attributes")
            attributes[attribute] = {names[annotator]: value for annotator, value in values.items()}
    return attributes


def _annotators(frame: pd.DataFrame) -> list[str]:
    return [name for name in frame["annotator"].unique() if name != AGGREGATE]


def _as_in_the_files(names: Collection[str], annotators: list[str], key: str) -> dict[str, str]:
    matches = match_names(names, annotators)
    if unknown := [name for name in names if name not in matches]:
        raise PriorscopeError(f"`{key}`: there is no annotator {unknown[0]!r}. {suggest(unknown[0], annotators)}")
    return matches


def _one_value_each(frame: pd.DataFrame, column: str) -> dict[str, str]:
    """Return each annotator's value. A blank cell says nothing, so it may stand on just one of their rows."""
    rows = frame[((frame[column].fillna("").str.strip() != "") & (frame["annotator"] != AGGREGATE)).to_numpy()]
    counts = rows[column].value_counts().to_dict()
    values = rows[column].map(match_names(counts, distinct_names(counts)))
    first = values.groupby(rows["annotator"].to_numpy()).transform("first")
    if (varies := values != first).any():
        place = varies.to_numpy().argmax()
        refuse(
            rows,
            varies,
            f"`attributes` must describe the annotator, but {column.removeprefix(ATTRIBUTE_PREFIX)!r} is "
            f"{values.iloc[place]!r} here and {first.iloc[place]!r} in an earlier row of "
            f"{rows['annotator'].iloc[place]!r}.",
        )
    return dict(zip(rows["annotator"], values, strict=True))
