"""The rows of `samples.parquet`, by their `part`.

`query`: each seed's evaluation rows. `demonstration`: each cell's. `training` and `reviewed`: what methods learn from,
and what `selection: nearest` retrieves from. Its cells have no `demonstration` rows.
With cross-validation the evaluation rows are the training rows, and a cell leaves its own demonstrations out of both.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import chain, product

import numpy as np
import pandas as pd

from priorscope.common.errors import PriorscopeError, counted, listing, suggest
from priorscope.config.experiments import (
    DEFAULT,
    DEFAULT_FOLDS,
    NEAREST,
    RANDOM_LABELS,
    SHARE_TOLERANCE,
    Calibration,
    DemonstrationSet,
    Selection,
    label_called,
)
from priorscope.data import sampling
from priorscope.data.fields import TOO_LONG
from priorscope.data.record import DatasetRecord
from priorscope.fewshot.demonstrations import wrong_count
from priorscope.fewshot.training import near_copy_notes, training_rows, units
from priorscope.studies.records import DrawnCell, SampledDataset
from priorscope.studies.study import Rows

COLUMNS = ["dataset", "seed", "part", "shots", "demonstration_set", "example_id", "text", "label", "fold"]
NO_CELL = {"shots": 0, "demonstration_set": ""}


def draw_samples(experiment: Calibration, dataset: Rows[DatasetRecord], learns: bool) -> Rows[SampledDataset]:
    """Draw one dataset's evaluation rows and demonstrations, and the training rows if some method `learns`."""
    name, labels, frame = dataset.seed_name, dataset.record.label_names, dataset.frame
    cross_validated = bool(experiment.folds) and not dataset.record.has_evaluation_files
    fold_count = experiment.folds or DEFAULT_FOLDS
    if cross_validated:
        frame = frame.assign(split=frame["split"].replace("test", "train"))
    train, test = sampling.pools(frame)
    if learns or experiment.uses_training_rows:
        training = training_rows(frame, experiment.fit_size, fold_count, name)
    showable = train[~train[TOO_LONG]] if TOO_LONG in train else train
    parts, cells, drawn = [], [], []
    for seed in experiment.seeds:
        if cross_validated:
            queries = training[training["part"] == "training"]
        else:
            queries = _evaluation_rows(experiment, name, test, seed).sort_index()
            queries = queries.assign(fold=(units(queries) % fold_count).astype(int))
        parts.append(queries.assign(seed=seed, part="query", **NO_CELL))
        for set_name, shots, rows in _demonstration_sets(
            experiment, name, showable, dataset.record, seed, cross_validated
        ):
            cells.append(DrawnCell(seed=seed, shots=shots, demonstration_set=set_name))
            drawn.append(rows)
            parts.append(rows.assign(part="demonstration", fold=-1, **dict(cells[-1])))
    notes = [*dataset.record.notes, *_lacking_classes(drawn, dataset.record), *_rounded_noise(experiment, cells)]
    if len(queries) + len(labels) <= min(experiment.eval_size, len(test)):
        rarest = labels[test["label"].value_counts().idxmin()]
        notes.append(f"Balancing leaves {len(queries)} evaluation rows, for lack of {rarest!r}.")
    retrieves = any(cell.shots and rows.empty for cell, rows in zip(cells, drawn, strict=True))
    if learns or retrieves:
        parts.append(training.assign(seed=-1, **NO_CELL))
    if learns or retrieves or cross_validated:
        notes += _training_notes(training, len(train), drawn, labels, fold_count, cross_validated)
    if cross_validated:
        notes += near_copy_notes(queries)
    if cross_validated and retrieves and learns:
        notes.append(
            "With `selection: nearest` and `folds`, the prompts of the rows that a method learns from show labels of "
            "the held-out fold. That can flatter `affine`, `hidden`, `readout` and `blend`; a `test` file rules it out."
        )
    record = SampledDataset.taken_from(
        dataset.record,
        cells=cells,
        demonstration_sets=experiment.demonstrations,
        notes=notes,
        cross_validated=cross_validated,
        retriever=experiment.retriever,
    )
    return Rows(dataset.name, pd.concat(parts).assign(dataset=dataset.name)[COLUMNS], record)


def _training_notes(
    training: pd.DataFrame, available: int, drawn: list[pd.DataFrame], labels: list[str], folds: int, evaluated: bool
) -> Iterator[str]:
    """`drawn` holds each cell's demonstrations, and `evaluated` is whether the training rows are also evaluated."""
    sample = training[training["part"] == "training"]
    if len(sample) < available:
        yield f"{len(sample):,} of the {available:,} labelled rows are used. Raise `fit_size` for more."
    remaining = [sample.loc[~sample["key"].isin(rows["key"]), "label"] for rows in drawn]
    if evaluated and min(map(len, remaining)) < 2:
        raise PriorscopeError(
            "After the demonstrations, fewer than two labelled rows are left to evaluate on. Lower `shots`."
        )
    fewest = np.min([np.bincount(classes, minlength=len(labels)) for classes in remaining], axis=0)
    if unlearnt := [label for label, count in zip(labels, fewest, strict=True) if count == 0]:
        yield f"Beside the demonstrations there is no row of {listing(unlearnt)}, so it cannot be learnt. Label more."
    if scarce := [label for label, count in zip(labels, fewest, strict=True) if 0 < count < folds]:
        yield f"There are fewer rows of {listing(scarce)} than folds, so figures for them are rough. Label more."


def _evaluation_rows(experiment: Calibration, name: str, test: pd.DataFrame, seed: int) -> pd.DataFrame:
    if experiment.eval_selection == "balanced":
        return sampling.draw_evenly(test, experiment.eval_size, name, seed, "evaluation")
    return sampling.draw(test, experiment.eval_size, "random", name, seed, "evaluation")


def _demonstration_sets(
    experiment: Calibration, name: str, train: pd.DataFrame, record: DatasetRecord, seed: int, cross_validated: bool
) -> Iterator[tuple[str, int, pd.DataFrame]]:
    """Each one's name, number of shots and rows."""
    sets = experiment.demonstrations or {DEFAULT: DemonstrationSet()}
    if 0 in experiment.shots:
        yield DEFAULT, 0, train.iloc[:0]
    for set_name, rule in sets.items():
        if rule.rows:
            yield set_name, len(rule.rows), _named_rows(train, rule.rows, name)
    for (set_name, rule), shots in product(sets.items(), [shots for shots in experiment.shots if shots]):
        if rule.like is not None:
            toward = record.label_names.index(_label(rule.like, "like", record, name))
            yield set_name, shots, sampling.draw_leaning(train, shots, toward, name, seed)
        elif rule.class_shares:
            shares = _all_shares(rule.class_shares, record, name)
            yield set_name, shots, sampling.draw_by_shares(train, shots, shares, name, seed)
        elif not rule.rows:
            yield (
                set_name,
                shots,
                _selected(rule.selection or experiment.selection, name, train, shots, seed, cross_validated),
            )


def _label(given: str, key: str, record: DatasetRecord, name: str) -> str:
    if (label := label_called(given, record.labels)) is None:
        raise PriorscopeError(f"`{key}`: {name!r} has no label {given!r}. {suggest(given, _with_words(record))}")
    return label


def _with_words(record: DatasetRecord) -> list[str]:
    return [label if label == words[0] else f"{label} ({words[0]})" for label, words in record.labels.items()]


def _all_shares(stated: dict[str, float], record: DatasetRecord, name: str) -> dict[str, float]:
    """The labels that are not named share the rest equally."""
    labels, given = record.label_names, {_label(each, "class_shares", record, name): stated[each] for each in stated}
    if len(given) < len(stated):
        raise PriorscopeError(f"`class_shares` name a class of {name!r} twice, by its label and by its word.")
    rest, others = max(0, 1 - sum(given.values())), len(labels) - len(given)
    if not others and rest > SHARE_TOLERANCE:
        raise PriorscopeError(f"`class_shares` name every label of {name!r}, but add up to {1 - rest:g} and not to 1.")
    return {label: given[label] if label in given else rest / others for label in labels}


def _selected(
    selection: Selection, name: str, train: pd.DataFrame, shots: int, seed: int, cross_validated: bool
) -> pd.DataFrame:
    if selection == NEAREST:
        return train.iloc[:0]
    if cross_validated and selection == "balanced":
        train = sampling.sparing_rare_classes(train, shots, name, seed)
    return sampling.draw_demonstrations(train, shots, selection, name, seed)


def _named_rows(train: pd.DataFrame, ids: list[str], name: str) -> pd.DataFrame:
    by_id = train.set_index("example_id", drop=False)
    if missing := [row for row in ids if row not in by_id.index]:
        raise PriorscopeError(
            f"`rows`: {listing(missing)} are not training rows of {name!r} whose text is free of the evaluation "
            f"rows. Its ids look like {listing(by_id.index, 2)}."
        )
    return by_id.loc[ids]


def _lacking_classes(demonstration_sets: list[pd.DataFrame], record: DatasetRecord) -> Iterator[str]:
    names = _with_words(record)
    lacking = [set(range(len(names))) - set(rows["label"]) for rows in demonstration_sets if len(rows)]
    if draws := Counter(sorted(chain(*lacking))):
        counts = listing(f"{counted(count, 'has', 'have')} no {names[index]}" for index, count in draws.items())
        yield f"{sum(map(bool, lacking))} of {len(demonstration_sets)} draws of demonstrations lack a class: {counts}."


def _rounded_noise(experiment: Calibration, cells: list[DrawnCell]) -> Iterator[str]:
    for name, shots in dict.fromkeys((cell.demonstration_set, cell.shots) for cell in cells):
        noise = experiment.demonstrations.get(name, DemonstrationSet()).label_noise
        if noise != RANDOM_LABELS and not np.isclose(wrong := wrong_count(noise, shots), noise * shots):
            yield f"The set {name!r} shows {wrong} of {shots} labels wrong, the nearest to a share of {noise:g}."
