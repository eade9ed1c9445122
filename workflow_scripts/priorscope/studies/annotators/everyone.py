"""The rows of the group of all annotators: the texts that learners train on and are evaluated on, with every label.

Unlike the members of other groups, these annotators need share no text.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from priorscope.common.errors import PriorscopeError, counted, listing
from priorscope.config.experiments import DEFAULT_FOLDS, Annotators
from priorscope.data import sampling
from priorscope.data.annotations import AGGREGATE
from priorscope.data.names import natural_order
from priorscope.data.record import DatasetRecord
from priorscope.fewshot.training import TRAINING, near_copy_notes, training_rows
from priorscope.studies.records import GroupRecord
from priorscope.studies.study import Rows

EVERYONE = "(all)"
FEWEST_TEXTS = 4


def draw_texts(
    experiment: Annotators, dataset: Rows[DatasetRecord], items: pd.DataFrame, votes: pd.Series
) -> tuple[pd.DataFrame, list[str]]:
    """Items with their `part` (`query`, `training` or `reviewed`) and `fold`, and notes.

    With cross-validation each training text is there twice, the second time as a query.
    """
    name, cross_validated = dataset.seed_name, bool(experiment.folds) and not dataset.record.has_evaluation_files
    if cross_validated:
        items = items.assign(split=items["split"].replace("test", "train"))
    train, evaluated = sampling.pools(items)
    training = training_rows(items.assign(label=votes), experiment.fit_size, experiment.folds or DEFAULT_FOLDS, name)
    sample, notes = training[training["part"] == TRAINING], []
    if (count := sample["key"].nunique()) < FEWEST_TEXTS:
        raise PriorscopeError(f"It takes {FEWEST_TEXTS} texts to learn from, and {dataset.name!r} has {count}.")
    if len(sample) < len(train):
        notes.append(f"{len(sample):,} of the {len(train):,} labelled texts are used. Raise `fit_size` for more.")
    if cross_validated:
        queries = sample.drop(columns="fold")
        notes += near_copy_notes(queries)
    else:
        queries = sampling.draw(evaluated, experiment.eval_size, "random", name, EVERYONE, "evaluation").sort_index()
    return pd.concat([queries.assign(part="query"), training]), notes


def with_labels(texts: pd.DataFrame, annotations: pd.DataFrame, aggregates: pd.DataFrame) -> pd.DataFrame:
    """A row for each text and perspective. A perspective's rows are together, the annotators' first."""
    people = annotations[annotations["annotator"] != AGGREGATE].rename(columns={"annotator": "perspective"})
    order = {name: place for place, name in enumerate(sorted(people["perspective"].unique(), key=natural_order))}
    people = people.iloc[np.argsort(people["perspective"].map(order), kind="stable")]
    voted = aggregates.rename_axis("item").reset_index().melt("item", var_name="perspective", value_name="labels")
    labels = pd.concat([people[voted.columns], voted]).merge(texts, left_on="item", right_index=True)
    return labels.assign(group=EVERYONE)


def describe(rows: pd.DataFrame, aggregates: pd.DataFrame) -> GroupRecord:
    members = [name for name in rows["perspective"].unique() if name not in aggregates]
    return GroupRecord(members=members, candidates=[], alpha=float("nan"), agreement=[])


def learning_notes(rows: pd.DataFrame, members: list[str]) -> Iterator[str]:
    trained = rows[rows["part"] != "query"].groupby("perspective")["labels"].nunique().reindex(members, fill_value=0)
    if unseen := list(trained.index[trained == 0]):
        who = counted(len(unseen), "annotator")
        yield f"{who} labelled no training text, and will be taken to be typical: {listing(unseen)}."
    if uniform := list(trained.index[trained == 1]):
        yield f"{counted(len(uniform), 'annotator')} gave all their training texts the same label: {listing(uniform)}."
