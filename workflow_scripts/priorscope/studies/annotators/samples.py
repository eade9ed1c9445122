"""Each group's demonstrations and evaluation texts, with every perspective's labels.

Within a group and seed, all perspectives and the prior have the same texts in the same order.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product

import pandas as pd

from priorscope.common.errors import PriorscopeError, counted
from priorscope.common.seeding import generator, shuffled
from priorscope.config.experiments import Annotators
from priorscope.data import sampling
from priorscope.data.annotations import AGGREGATE
from priorscope.data.record import DatasetRecord
from priorscope.studies.annotators import aggregation, everyone
from priorscope.studies.annotators.groups import Group, Overlap, Panel
from priorscope.studies.records import GroupRecord, SampledDataset
from priorscope.studies.study import Rows

CELL_IN_DATASET = ["group", "prompting", "shots", "seed", "stage", "perspective", "replaced"]
COLUMNS = ["dataset", "part", *CELL_IN_DATASET, "example_id", "text", "labels", "chain", "fold"]
# An evaluation row serves every cell of its group, so these columns mean nothing for it.
NO_CELL = {"prompting": "", "shots": 0, "seed": -1, "stage": "", "replaced": 0.0, "chain": ""}


def draw_samples(experiment: Annotators, dataset: Rows[DatasetRecord], learns: bool) -> Rows[SampledDataset]:
    """Draw one dataset's rows for each group that is prompted, and for all annotators if some method `learns`."""
    learns = learns or experiment.uses_training_rows
    name, annotations = dataset.name, aggregation.by_people(dataset.frame, dataset.record)
    items = aggregation.items_of(annotations)
    train_or_chained, _ = sampling.pools(items.assign(split=items["split"].replace("chains", "train")))
    aggregates, aggregate_notes = _aggregates(experiment, dataset.seed_name, annotations, dataset.record)
    drawn = Drawn(notes=[*dataset.record.notes, *aggregate_notes])
    if experiment.prompting:
        _add_groups(drawn, experiment, Rows(name, annotations, dataset.record), items, aggregates, train_or_chained)
    if learns:
        texts, notes = everyone.draw_texts(experiment, dataset, items, aggregates[AGGREGATE])
        rows = everyone.with_labels(texts, annotations, aggregates)
        drawn.parts.append(rows.assign(**NO_CELL))
        group = drawn.groups[everyone.EVERYONE] = everyone.describe(rows, aggregates)
        drawn.notes += [*notes, *everyone.learning_notes(rows, group.members)]
    record = SampledDataset.taken_from(
        dataset.record,
        groups=drawn.groups,
        training_answers=_training_answers(annotations, aggregates, train_or_chained.index),
        cross_validated=learns and bool(experiment.folds) and not dataset.record.has_evaluation_files,
        notes=drawn.notes,
    )
    frame = pd.concat(drawn.parts).assign(dataset=name).reindex(columns=COLUMNS)
    return Rows(name, frame.assign(fold=frame["fold"].fillna(-1).astype(int)), record)


@dataclass
class Drawn:
    notes: list[str]
    parts: list[pd.DataFrame] = field(default_factory=list)
    groups: dict[str, GroupRecord] = field(default_factory=dict)


def _add_groups(
    drawn: Drawn,
    experiment: Annotators,
    dataset: Rows[DatasetRecord],
    items: pd.DataFrame,
    aggregates: pd.DataFrame,
    train_or_chained: pd.DataFrame,
) -> None:
    """The groups whose members are shown to the model, in the same texts."""
    train, evaluated = sampling.pools(items)
    groups, notes = _groups(experiment, dataset, train.index, evaluated.index)
    drawn.notes += notes
    for members in groups:
        panel = Panel.of(dataset.seed_name, members, dataset.frame, aggregates)
        pools = {"icl": panel.among(train), "cot": train_or_chained[train_or_chained.index.isin(panel.chains.index)]}
        demonstrations: list[pd.DataFrame] = []
        for prompting in experiment.prompting:
            if (count := len(pools[prompting])) < max(experiment.shots_for(prompting)):
                drawn.notes.append(f"Group {panel.name} has chains for {count} texts, too few for chain of thought.")
            else:
                demonstrations += _demonstrations(experiment, panel, prompting, pools[prompting])
        if demonstrations:
            drawn.parts.append(_queries(experiment, panel, evaluated).assign(part="query", group=panel.name))
            drawn.parts.append(pd.concat(demonstrations).assign(part="demonstration", group=panel.name))
            drawn.groups[panel.name] = panel.describe(
                pools["icl"].index, panel.among(evaluated).index, dataset.record, experiment.max_candidates
            )
    if "cot" in experiment.prompting and not any((part["prompting"] == "cot").any() for part in drawn.parts):
        raise PriorscopeError(
            f"Dataset {dataset.name!r} has no group with {max(experiment.shots_for('cot'))} training texts for which "
            "every member has a reasoning chain. Name a `chain` column, lower `cot_shots`, or remove `cot`."
        )


def _training_answers(
    annotations: pd.DataFrame, aggregates: pd.DataFrame, train: pd.Index
) -> dict[str, list[tuple[int, int]]]:
    rows = annotations[annotations["item"].isin(train) & (annotations["annotator"] != AGGREGATE)]
    masks = dict(iter(rows.groupby("annotator")["labels"])) | dict(aggregates[aggregates.index.isin(train)].items())
    return {name: list(given.value_counts().sort_index().items()) for name, given in masks.items()}


def _groups(
    experiment: Annotators, dataset: Rows[DatasetRecord], train: pd.Index, evaluated: pd.Index
) -> tuple[list[Group], list[str]]:
    """The groups that the config names or else those that a search finds, and notes."""
    name, shots = dataset.name, max(experiment.shots) if "icl" in experiment.prompting else 1
    overlap = Overlap.of(name, dataset.frame, train, evaluated, shots, experiment.eval_size)
    if named := experiment.groups.get(name):
        if machines := [member for group in named for member in group if member in dataset.record.machines]:
            raise PriorscopeError(f"Dataset {name!r} has {machines[0]!r} in `groups` and in `machines`. Choose one.")
        return overlap.checked(named), []
    found = overlap.search(experiment.group_size, experiment.group_count)
    return found, overlap.left_out(found)


def _aggregates(
    experiment: Annotators, name: str, annotations: pd.DataFrame, record: DatasetRecord
) -> tuple[pd.DataFrame, list[str]]:
    """A column of label sets for each way of aggregating, and notes."""
    count, multilabel = len(record.labels), record.multilabel
    vote, ties = aggregation.aggregate(annotations, count, multilabel, name, record.ordinal)
    notes = [f"A seeded draw decided {counted(ties, 'tied vote')}."] if ties else []
    columns = {AGGREGATE: vote}
    for kind in experiment.aggregates:
        if (annotations["annotator"] == kind).any():
            raise PriorscopeError(f"Dataset {name!r} has an annotator called {kind!r}, which is also in `aggregates`.")
        if (annotations["annotator"] == AGGREGATE).all():
            notes.append(f"`{kind}` is left out: there are no annotators to aggregate.")
        elif multilabel or kind == "dawid_skene":
            columns[kind] = aggregation.other_aggregate(kind, annotations, count, multilabel)
        else:
            notes.append(f"`{kind}` is left out: with one label per text it is not always a label.")
    # A text that only the dataset's own aggregate labelled, such as a reviewed one, has that label in every column.
    filled = {kind: pd.concat([vote.drop(masks.index), masks]).sort_index() for kind, masks in columns.items()}
    return pd.DataFrame(filled), notes


def _queries(experiment: Annotators, panel: Panel, evaluated: pd.DataFrame) -> pd.DataFrame:
    rows = sampling.draw(
        panel.among(evaluated), experiment.eval_size, "random", panel.dataset, panel.name, "evaluation"
    )
    return pd.concat(rows.assign(perspective=name, labels=panel.labels[name], **NO_CELL) for name in panel.labels)


def _demonstrations(experiment: Annotators, panel: Panel, prompting: str, pool: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """The demonstrations of each cell: the prior's, each perspective's, and those with labels replaced."""
    for shots, seed in product(experiment.shots_for(prompting), experiment.seeds):
        purpose = (panel.dataset, panel.name, seed)
        rows = sampling.draw(pool, shots, "random", *purpose, "demonstrations")
        rows = rows.assign(prompting=prompting, shots=shots, seed=seed, stage="posterior", replaced=0.0, chain="")
        # The prior keeps the texts, but takes its labels from other texts, and its chains from others again.
        label_donors = sampling.draw(pool, shots, "random", *purpose, "labels").index
        unrelated = panel.labels.loc[label_donors, AGGREGATE].to_numpy()
        prior = rows.assign(stage="prior", perspective=AGGREGATE, labels=unrelated)
        if prompting == "cot":
            chain_donors = sampling.draw(pool, shots, "random", *purpose, "chains").index
            yield prior.assign(chain=panel.chains.loc[chain_donors, AGGREGATE].to_numpy())
            for name in panel.chains:
                yield rows.assign(perspective=name, labels=panel.labels[name], chain=panel.chains[name])
            continue
        yield prior
        for name in panel.labels:
            yield rows.assign(perspective=name, labels=panel.labels[name])
        if len(panel.members) > 1:
            for name, share in product(panel.members, experiment.replaced):
                mixed = _mixed(panel, rows.index, name, share, purpose)
                yield rows.assign(perspective=name, replaced=share, labels=mixed)


def _mixed(panel: Panel, items: pd.Index, member: str, share: float, purpose: tuple[object, ...]) -> list[int]:
    """A member's labels, a share of them replaced by other members'. A larger share replaces those and more."""
    others = [other for other in panel.members if other != member]
    donors = generator(*purpose, member, "donors").choice(others, len(items))
    replaced = shuffled(range(len(items)), *purpose, member, "replaced")[: round(share * len(items))]
    return [panel.labels.at[item, donors[place] if place in replaced else member] for place, item in enumerate(items)]
