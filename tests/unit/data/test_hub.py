"""The dataset key `hub`, on folders. tests/workflow/test_hub.py has whole runs, and ids."""

import json
import os
import shutil
import sys
from pathlib import Path

import datasets
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from priorscope.common.errors import PriorscopeError
from priorscope.config.plan import resolve_dataset
from priorscope.data.download import download
from priorscope.data.loading import load_dataset
from support.hub import NAMES, rows, write_folder
from support.workflow import write_rows

FOLDER = Path("data/reviews")
FILMS, CONTEST = ({"id": str(FOLDER), "subset": subset} for subset in ("films", "contest"))


@pytest.fixture(autouse=True)
def _project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    write_folder(FOLDER)


def load(hub, name="mine", **keys):
    dataset = resolve_dataset(name, {"hub": hub, **keys})
    if not (path := dataset.hub.saved().local_path("cache")).exists():
        download(dataset.hub.saved(), path, name, None)
    return load_dataset(dataset, "cache")


def one_subset(names=NAMES, **splits):
    return str(write_folder(Path("single"), names, only=splits))


def pairs(frame, split):
    return frame.loc[frame["split"] == split, ["text", "label"]].to_dict("records")


def test_a_subset_gives_its_rows_with_the_class_names_in_their_order():
    frame, record = load(FILMS)
    assert (pairs(frame, "train"), pairs(frame, "test")) == (rows(24), rows(8, 100))
    assert list(record.labels.items()) == [("good", ["good"]), ("bad", ["bad"])]
    assert (list(record.files), record.notes, record.has_evaluation_files) == (["data/reviews (films)"], [], True)


@pytest.mark.parametrize("labels", [{"bad": "Awful", "good": "Fine"}, {"1": "Awful", "0": "Fine"}])
def test_labels_go_by_name_or_by_number(labels):
    frame, record = load(FILMS, labels=labels)
    words = [words[0] for words in record.labels.values()]
    assert [words[label] for label in frame["label"]] == ["Awful" if "bad" in t else "Fine" for t in frame["text"]]


def test_names_that_are_numbers_come_before_the_numbers():
    frame, record = load(one_subset(["1", "0"], train=rows(24)), labels={"1": "Fine", "0": "Awful"})
    assert set(frame.loc[frame["text"].str.contains("good"), "label"]) == {record.label_names.index("1")}


@pytest.mark.parametrize("labels", [None, {"0": "Fine", "1": "Awful"}])
@pytest.mark.parametrize("dropped", ["mixed", "2"])
def test_rows_without_a_label_and_dropped_classes_are_left_out(labels, dropped):
    train = [*rows(24), *rows(2, 30, hidden=True), {"text": "so-so", "label": 2}]
    frame, record = load(
        one_subset([*NAMES, "mixed"], train=train, test=rows(8, 100)), drop_labels=dropped, labels=labels
    )
    assert (pairs(frame, "train"), len(record.labels)) == (rows(24), 2)
    assert record.notes[0].startswith("Left out 3 rows")


def test_minus_one_is_a_class_in_a_plain_column():
    signed = [row | {"label": 2 * row["label"] - 1} for row in rows(32)]
    frame, record = load(one_subset(None, train=signed[:24], test=signed[24:]))
    assert (sorted(record.labels), len(frame)) == (["-1", "1"], 32)


def test_validation_stands_in_for_a_test_split_without_labels():
    frame, record = load(CONTEST)
    assert pairs(frame, "test") == rows(10, 300)
    assert record.notes == ["The split 'test' of data/reviews has no labels, so 'validation' is evaluated."]


def test_other_splits_need_no_library(monkeypatch):
    load(FILMS)
    monkeypatch.setitem(sys.modules, "datasets", None)
    frame, _ = load(FILMS | {"train": "test", "test": "validation"})
    assert (pairs(frame, "train"), pairs(frame, "test")) == (rows(8, 100), rows(6, 50))


def test_the_training_split_is_split_if_it_is_alone_or_named_twice():
    for hub in (one_subset(train=rows(24)), FILMS | {"test": "train"}):
        frame, record = load(hub)
        assert (list(frame["text"]), record.has_evaluation_files) == ([row["text"] for row in rows(24)], False)
        assert (frame["split"] == "test").sum() == 5


def test_label_sets_from_save_to_disk_keep_the_empty_set():
    features = datasets.Features(text=datasets.Value("string"), label=datasets.List(datasets.ClassLabel(names=NAMES)))
    sets = [row | {"label": [[], [0], [1], [0, 1]][place % 4]} for place, row in enumerate(rows(16))]
    split = datasets.Dataset.from_list(sets, features)
    datasets.DatasetDict(train=split.select(range(12)), test=split.select(range(12, 16))).save_to_disk("both")
    split.save_to_disk("one")
    for folder in ("both", "one"):
        frame, record = load(folder, multilabel=True)
        assert (record.label_names, list(frame["labels"])) == (NAMES, [0, 1, 2, 3] * 4)


def test_an_annotators_minus_one_is_no_judgement():
    label = datasets.ClassLabel(names=NAMES)
    features = datasets.Features(text=datasets.Value("string"), ann=label, bob=label)
    votes = [{"text": row["text"], "ann": row["label"], "bob": [0, -1][row["label"]]} for row in rows(12)]
    datasets.Dataset.from_list(votes, features).save_to_disk("votes")
    frame, record = load("votes", annotator_columns=["ann", "bob"])
    assert (record.label_names, frame["annotator"].value_counts().to_dict()) == (NAMES, {"ann": 12, "bob": 6})
    datasets.Dataset.from_list(
        votes, datasets.Features(features, bob=datasets.ClassLabel(names=NAMES[::-1]))
    ).save_to_disk("odd")
    with pytest.raises(PriorscopeError, match="the columns ann, bob do not number their classes alike"):
        load("odd", annotator_columns=["ann", "bob"])


def test_reviewed_rows_have_the_names():
    write_rows(Path("checked.csv"), [("text", "label"), ("a dull evening", "bad")])
    assert pairs(load(FILMS, reviewed="checked.csv")[0], "reviewed") == [{"text": "a dull evening", "label": 1}]


def test_it_owes_nothing_to_a_built_in_dataset_of_its_name():
    assert resolve_dataset("sst2").train
    assert resolve_dataset("sst2", {"hub": FILMS}) == resolve_dataset("mine", {"hub": FILMS})


def test_a_folder_counts_by_its_contents():
    def copy():
        return resolve_dataset("mine", {"hub": FILMS}).hub.saved()

    load(FILMS)
    before, file = copy(), FOLDER / "films/train.parquet"
    os.utime(file, (0, 0))
    (FOLDER / ".git").mkdir()
    (FOLDER / ".git/index").touch()
    assert copy() == before
    pq.write_table(pa.Table.from_pylist(rows(30)), file)  # the card still states 24 rows
    os.utime(file, (0, 0))
    assert pairs(load(FILMS)[0], "train") == rows(30)
    with pytest.raises(PriorscopeError, match="changed while it was being read"):
        download(before, Path("copy.zip"), "mine", None)
    assert not Path("copy.zip").exists()


@pytest.mark.parametrize(
    ("hub", "keys", "message"),
    [
        (str(FOLDER), {}, "data/reviews needs a `subset`. Choose from: films, contest."),
        (FILMS | {"subset": "film"}, {}, "data/reviews has no subset 'film'. Did you mean 'films'?"),
        (FILMS | {"train": "training"}, {}, "data/reviews has no split 'training'. Did you mean 'train'?"),
        (FILMS | {"test": "dev"}, {}, "has no split 'dev'. Choose from: train, validation, test."),
        (
            FILMS,
            {"text": "{sentence}"},
            "reviews/films/train.parquet has no column 'sentence'. Choose from: text, label",
        ),
        (FILMS, {"label": "labels"}, "reviews/films/train.parquet has no column 'labels'. Did you mean 'label'?"),
        (FILMS, {"labels": ["good", "poor"]}, "the label 'bad' is not in `labels`"),
        (FILMS, {"threshold": 0.5}, "'label' holds classes: good, bad."),
        (CONTEST | {"test": "test"}, {}, "hidden: each is -1 or missing. Set `hub.test` to validation, or to train to"),
        (CONTEST | {"train": "test"}, {}, "The split 'test' of data/reviews has no labels."),
        (FILMS, {"train": "a.csv"}, "`train` cannot stand beside `hub`"),
        (FILMS | {"revision": "v1"}, {}, "is a folder, which has no `revision`"),
        (FILMS | {"config": "films"}, {}, "at `datasets.mine.hub`: unknown key 'config'"),
        (".", {}, "holds the project's results too"),
        ("./data/review", {}, "There is no folder ./data/review"),
        ("lab/reviews", {}, "Could not load lab/reviews@main for dataset 'mine': "),  # with no network
    ],
)
def test_one_clear_error(hub, keys, message):
    with pytest.raises(PriorscopeError) as caught:
        load(hub, **keys)
    assert message in str(caught.value)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize("names", [NAMES, None])
def test_hidden_test_labels_with_no_validation_split(names):
    with pytest.raises(PriorscopeError, match=r"'test' of single are hidden.* Set `hub.test` to train to hold out"):
        load(one_subset(names, train=rows(24), test=rows(8, 100, hidden=True)))


def test_splits_of_other_names_are_not_passed_over():
    with pytest.raises(PriorscopeError, match=r"no split `test` or `validation`.* one of matched, mismatched, or to"):
        load(one_subset(train=rows(24), matched=rows(4, 50), mismatched=rows(4, 60)))


def test_a_missing_or_old_library_is_one_error(monkeypatch):
    monkeypatch.setattr(datasets, "__version__", "2.21.0")
    with pytest.raises(PriorscopeError, match=r"datasets 2\.21\.0 is too old"):
        load(FILMS)
    monkeypatch.setitem(sys.modules, "datasets", None)
    with pytest.raises(PriorscopeError, match=r"needs the extra `hub`.*pip install '\.\[hub\]'"):
        load(FILMS)


def test_a_loading_script_is_refused_and_not_run():
    (FOLDER / "reviews.py").write_text("open('ran', 'w')\n")
    with pytest.raises(PriorscopeError, match="scripts are no longer supported"):
        load(FILMS)
    assert not Path("ran").exists()


def test_a_card_may_not_name_files_that_are_not_watched():
    shutil.move(FOLDER / "films", FOLDER / ".films")
    (FOLDER / "README.md").write_text((FOLDER / "README.md").read_text().replace("films/", ".films/"))
    with pytest.raises(PriorscopeError, match="an edit would go unnoticed"):
        load(FILMS)


def test_a_folder_with_no_card_and_one_with_a_broken_file():
    Path("plain").mkdir()
    Path("plain/train.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows(24)))
    assert len(load("plain")[0]) == 24
    (FOLDER / "films/test.parquet").write_text("cut short")
    with pytest.raises(PriorscopeError, match=r"Could not load data/reviews \(films\).*Parquet"):
        load(FILMS)
    assert len(list(Path("cache").rglob("*.*"))) == 1


def test_words_for_nothing_stay_words_in_csv():
    Path("plain").mkdir()
    write_rows(Path("plain/train.csv"), [("text", "label"), ("N/A", "None"), ("null", "Some"), ("fine", "None")])
    frame, record = load("plain")
    assert (list(frame["text"]), record.label_names) == (["N/A", "null", "fine"], ["None", "Some"])


def test_an_empty_split_is_not_passed_over():
    pq.write_table(pa.Table.from_pylist(rows(2))[:0], FOLDER / "films/test.parquet")
    with pytest.raises(PriorscopeError, match=r"Could not load data/reviews \(films\)"):
        load(FILMS)


def test_a_damaged_copy_is_named():
    load(FILMS)
    [copy] = Path("cache").rglob("*.zip")
    copy.write_bytes(copy.read_bytes()[:100])
    with pytest.raises(PriorscopeError, match=f"{copy} is damaged"):
        load(FILMS)
