"""Turn a dataset's `hub` into the keys of a dataset of files: `train`, `test` and the names of its classes."""

import zipfile
from pathlib import PurePosixPath

from priorscope.common.errors import DamagedFileError, PriorscopeError, listing, suggest
from priorscope.config.datasets import DatasetSource
from priorscope.config.hub import Hub, HubCopy
from priorscope.data.names import match_names
from priorscope.data.reading import Reader

NO_LABEL = "-1"  # in a ClassLabel column
USUAL_TEST_SPLITS = ("test", "validation")


def with_hub_files(dataset: DatasetSource, hub: Hub, reader: Reader) -> DatasetSource:
    """Return the dataset with the saved splits in place of `hub`."""
    splits = _saved_splits(hub.saved(), reader.cache_dir)
    for name in filter(None, [hub.train, hub.test]):
        if name not in splits:
            raise PriorscopeError(f"{hub.id} has no split {name!r}. {suggest(name, splits)}")
    train = splits[hub.train]
    if train.commit and train.commit != hub.revision:
        reader.notes.append(f"{hub.id} is pinned to commit {train.commit}. As `revision`, that pins it for everyone.")
    names = _class_names(train, dataset, reader)
    if not _has_labels(train, dataset, reader):
        raise PriorscopeError(f"The split {hub.train!r} of {hub.id} has no labels. Name another as `hub.train`.")
    evaluated = _test_split(hub, splits, dataset, reader)
    test = [] if evaluated == hub.train else [splits[evaluated]]
    if any(_class_names(file, dataset, reader) != names for file in test):
        raise PriorscopeError(f"The splits of {hub.id} do not number their classes alike.")
    recode, keys = _class_keys(names, dataset)
    [train, *test] = (file.model_copy(update={"recode": recode}) for file in [train, *test])
    return dataset.model_copy(update={"hub": None, "train": [train], "test": test, **keys})


def _saved_splits(copy: HubCopy, cache_dir: str) -> dict[str, HubCopy]:
    try:
        with zipfile.ZipFile(copy.local_path(cache_dir)) as archive:
            members, commit = archive.namelist(), archive.comment.decode() or None
    except zipfile.BadZipFile:
        raise DamagedFileError(copy.local_path(cache_dir)) from None
    return {PurePosixPath(name).stem: copy.model_copy(update={"member": name, "commit": commit}) for name in members}


def _test_split(hub: Hub, splits: dict[str, HubCopy], dataset: DatasetSource, reader: Reader) -> str:
    """Return the split to evaluate on. The training split's name means that a part of that is held out."""
    if hub.test == hub.train or len(splits) == 1:
        return hub.train
    tried = [hub.test] if hub.test else [name for name in USUAL_TEST_SPLITS if name in splits and name != hub.train]
    for name in tried:
        if _has_labels(splits[name], dataset, reader):
            if name != tried[0]:
                reader.notes.append(f"The split {tried[0]!r} of {hub.id} has no labels, so {name!r} is evaluated.")
            return name
    labelled = [name for name in splits if name != hub.train and _has_labels(splits[name], dataset, reader)]
    problem = f"{hub.id} has no split `test` or `validation` to evaluate on."
    if tried:
        problem = f"The labels of the split {tried[0]!r} of {hub.id} are hidden: each is -1 or missing."
    others = f"{'one of ' * (len(labelled) > 1)}{listing(labelled, 30)}, or to " if labelled else ""
    raise PriorscopeError(f"{problem} Set `hub.test` to {others}{hub.train} to hold out a part of that.")


def _label_columns(dataset: DatasetSource) -> list[str]:
    return dataset.annotator_columns or dataset.label_columns or [dataset.label]


def _has_labels(file: HubCopy, dataset: DatasetSource, reader: Reader) -> bool:
    columns = _label_columns(dataset)
    with reader.open(file, columns) as table:
        present = [column for column in columns if table.has(column)]
        return bool(present) and any(not cells.isin([NO_LABEL, ""]).all(axis=None) for cells in table.frames(present))


def _class_names(file: HubCopy, dataset: DatasetSource, reader: Reader) -> tuple[str, ...]:
    """Return what the label's numbers 0, 1, ... stand for, or nothing if it is no ClassLabel."""
    columns = _label_columns(dataset)
    with reader.open(file, columns) as table:
        found = {tuple(table.contents.class_names.get(table.header[table.position(each)], ())) for each in columns}
    if dataset.label_columns:  # each is 0 or 1
        return ()
    if len(found) > 1:
        raise PriorscopeError(f"{file.member}: the columns {listing(columns)} do not number their classes alike.")
    return found.pop()


def _class_keys(names: tuple[str, ...], dataset: DatasetSource) -> tuple[dict[str, str], dict[str, object]]:
    """Return the files' `recode` and the dataset's keys that read a ClassLabel, by its names unless told otherwise."""
    if not names:
        return {}, {}
    by_number, given = {str(number): name for number, name in enumerate(names)}, set(dataset.labels or ())
    are_numbers = given <= by_number.keys() and len(match_names(given, names)) < len(given)
    if dataset.threshold is not None:
        raise PriorscopeError(f"`threshold` needs numbers, and {dataset.label!r} holds classes: {listing(names)}.")
    if not are_numbers and (numbers := sorted((given & by_number.keys()) - match_names(given, names).keys())):
        raise PriorscopeError(
            f"`labels` has the number {numbers[0]} among names. Use {listing(names)}, or only numbers."
        )
    drop_labels = [each if match_names([each], names) else by_number.get(each, each) for each in dataset.drop_labels]
    dropped = match_names(names, drop_labels)
    recode = {number: name for number, name in by_number.items() if not are_numbers or name in dropped}
    keys: dict[str, object] = {"labels": dataset.labels or {name: [name] for name in names if name not in dropped}}
    if not dataset.multilabel:  # where an empty cell is the empty set
        recode[NO_LABEL], drop_labels = "", [*drop_labels, ""]
    return recode, keys | {"drop_labels": drop_labels}
