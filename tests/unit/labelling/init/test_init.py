"""`priorscope init FILE` is all that the owner of an export types."""

from pathlib import Path

import pytest
from priorscope.cli.main import main
from priorscope.config.files import DataFile
from priorscope.data.loading import load_dataset
from priorscope.labelling.new_rows import open_new_rows
from support.exports import (
    EXPORTS,
    RATED,
    SINGLE,
    TEXTS,
    as_csv,
    as_json,
    as_zip,
    label_studio_tasks,
    qualtrics,
)
from support.init import CONFIG, enter_folder_with_a_model, guessed, init, judgements


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    enter_folder_with_a_model(tmp_path, monkeypatch)


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_gives_its_judgements_and_its_texts_can_be_labelled(name):
    expected, write = EXPORTS[name]
    dataset = guessed(write(Path(name)), name)
    if len(expected[0]) == 3:
        expected = [(text, who, label if isinstance(label, list) else [str(label)]) for text, who, label in expected]
    assert judgements(dataset) == sorted(expected)

    Path("plain.csv").write_bytes(as_csv([["text"], ["first"], ["second"], ["third"]]))
    with open_new_rows(DataFile(path="plain.csv"), dataset) as plain:
        assert next(plain.chunks()).texts == ["first", "second", "third"]
    if not name.startswith(("qualtrics", "doccano")):  # the one has a blank text, and the other several files
        with open_new_rows(DataFile(path=name), dataset) as same:
            assert set(next(same.chunks()).texts) - set(TEXTS) <= {
                "?",
                "No verdict.",
                "Not labelled yet.",
                "Nobody judged this.",
            }
            assert set(next(same.chunks()).texts) >= set(TEXTS)


def cycled(header, *patterns, count=30):
    """Rows from patterns, in turn, in which {n} is the row's number."""
    return [header.split(";"), *(patterns[n % len(patterns)].format(n=n).split(";") for n in range(count))]


@pytest.mark.parametrize(
    ("rows", "hints", "expected"),
    [
        (cycled("Body;Stars;Note", "text {n};no;n{n}", "text {n};yes;n{n}"), {}, {"text": "{Body}", "label": "Stars"}),
        (
            cycled("文本;标签", "第{n}件商品很好用;正面", "第{n}件商品坏了;负面"),
            {},
            {"text": "{文本}", "label": "标签"},
        ),
        (
            cycled("when;said;y", "2024-03-01T10:00:{n}Z;ok {n};a", "2024-03-01T11:00:{n}Z;no {n};b"),
            {},
            {"text": "{said}"},
        ),
        (
            cycled("text;coder 1;coder 2", "t {n};no;no", "t {n};yes;no"),
            {},
            {"annotator_columns": ["coder 1", "coder 2"]},
        ),
        (cycled("text;1;2", "a b {n};1;2", "a b {n};2;2", "a b {n};2;1"), {}, {"annotator_columns": ["1", "2"]}),
        (cycled("text;joy;fear", "t {n};1;0", "t {n};1;1", "t {n};0;0"), {}, {"label_columns": ["joy", "fear"]}),
        (cycled("text;rater;label", "t {n};p;a", "t {n};p;b"), {}, {"annotator": None}),
        (
            cycled("text;label", "t {n};No, never", "t {n};No", "t {n};Yes, a lot", "t {n};Yes"),
            {},
            {"multilabel": False},
        ),
        (cycled("text;label", "t {n};a, b", "t {n};a", "t {n};c"), {"multilabel": True}, {"multilabel": True}),
        (cycled("text;label", "t {n};a|b", "t {n};a", "t {n};b"), {"multilabel": False}, {"multilabel": False}),
        (cycled("text;label", "t {n};None", "t {n};N/A", "t {n};x"), {}, {"drop_labels": []}),
        (cycled("text;label", "t {n};0", "t {n};1", "t {n};2"), {}, {"ordinal": False}),
        (
            cycled("premise;hypothesis;label", "p {n};h {n};a", "p {n};h {n};b"),
            {},
            {"text": "Premise: {premise}\nHypothesis: {hypothesis}"},
        ),
        (
            cycled("a;b;label", "p {n};h {n};x", "p {n};h {n};y"),
            {"text": ("B", "a")},
            {"text": "B: {b}\nA: {a}"},
        ),
        (cycled("text {{x}};label", "t {n};a", "t {n};b"), {}, {"text": "{text ((x))}"}),
    ],
)
def test_layouts_are_recognised(rows, hints, expected):
    assert guessed(rows, **hints).pick(*expected) == expected


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["+1", "-1", "1", "0", "+2", "-2"], ["-2", "-1", "0", "1", "2"]),
        (["Agree", "Strongly disagree", "Neutral", "Disagree"], ["Strongly disagree", "Disagree", "Neutral", "Agree"]),
    ],
)
def test_a_scale_is_put_in_order(cells, labels):
    dataset = guessed(cycled("text;answer", *(f"t {{n}};{cell}" for cell in cells)))
    assert (list(dataset.labels), dataset.ordinal) == (labels, True)


def test_a_column_that_tells_equal_texts_apart_is_part_of_the_text():
    rows = [(text, topic, stance) for text in TEXTS for topic, stance in (("soup", "for"), ("salad", "against"))]
    rows[:20] = [(text, topic, {"for": "against", "against": "for"}[stance]) for text, topic, stance in rows[:20]]
    assert guessed([("tweet", "about", "label"), *rows]).text == "Tweet: {tweet}\nAbout: {about}"


def test_a_user_is_the_annotator_only_where_texts_recur():
    assert guessed([("text", "user", "label"), *RATED]).pick("text", "annotator") == {
        "text": "{text}",
        "annotator": "user",
    }
    authors = [(text, ["ann", "bob"][place % 2], label) for place, (text, label) in enumerate(SINGLE)]
    assert guessed([("text", "user", "label"), *authors]).annotator is None


def test_columns_of_0_and_1_may_be_annotators_and_a_coders_notes_are_not():
    rows = cycled("text;ann;bob", "t {n};1;0", "t {n};1;1", "t {n};0;0")
    assert guessed(rows, multilabel=False).annotator_columns == ["ann", "bob"]
    rows = cycled("text;coder1;coder2;coder notes", "some text {n};a;b;hm", "some text {n};b;b;")
    assert guessed(rows).annotator_columns == ["coder1", "coder2"]


def test_a_few_conflicting_repeats_are_settled_by_a_key_and_many_are_not():
    header, again = ("text", "rater", "label"), [(text.upper(), who.upper(), "other") for text, who, _ in RATED]
    assert judgements(guessed([header, *RATED, *again[:2]])) == [(text, who, [y]) for text, who, y in sorted(RATED)]
    assert guessed([header, *RATED, *again]).conflicts == "error"


def test_both_parts_of_a_nested_pair_are_read():
    items = {
        n: {"text": {"a": text, "b": "So?"}, "annotations": {"ann": y, "bob": y}} for n, (text, y) in enumerate(SINGLE)
    }
    assert guessed(as_json(items), "d.json").text == "A: {text.a}\nB: {text.b}"


def test_an_empty_row_is_no_header_row_and_a_full_stop_no_class():
    rows = qualtrics(3)
    rows[3][-1] += "."
    assert judgements(guessed([[name.upper() for name in rows[0]], [], *rows[1:]])) == sorted(SINGLE)


def test_labels_with_commas_in_sets_get_other_words():
    cells = ["Cheap, really#Tasty", "Tasty", "Cheap, really"]
    dataset = guessed(cycled("text;label", *(f"t {{n}};{cell}" for cell in cells)))
    assert dataset.labels == {"Cheap, really": ["Cheap really"], "Tasty": ["Tasty"]}
    assert load_dataset(dataset, "cache")[0]["labels"].tolist()[:3] == [3, 2, 1]


def test_crowd_ids_that_differ_in_case_are_kept_apart():
    rows = [(text, who, label) for text, label in SINGLE for who in ("aB3", "Ab3")]
    assert {who for _, who, _ in judgements(init([("text", "worker", "label"), *rows]))} == {"aB3", "Ab3"}


def test_an_archives_files_are_written_as_a_list(capsys):
    expected, write = EXPORTS["doccano-csv.zip"]
    assert judgements(init(write(None), name="d.zip")) == sorted(expected)
    assert CONFIG.read_text().partition("\n")[2] in capsys.readouterr().out


def test_a_csv_that_predict_wrote_reads_back():
    rows = [(f"'@you {n}", ["'+", "'-", "+"][n % 3], "0.5", "0.5") for n in range(12)]
    dataset = init([("text", "label", "probability_+", "probability_-"), *rows])
    assert judgements(dataset) == sorted((f"@you {n}", "+-+"[n % 3]) for n in range(12))


def two_questions():
    tasks = label_studio_tasks([(text, "ann", label) for text, label in SINGLE])
    tasks[0]["annotations"][0]["result"].append({"from_name": "spam", "type": "choices", "value": {"choices": ["no"]}})
    return as_json(tasks)


@pytest.mark.parametrize(
    ("name", "content", "message", "flags"),
    [
        (
            "d.csv",
            as_csv(cycled("text;age;mood", "t {n};old;up", "t {n};young;down")),
            "age, mood with --label",
            ["--label", "mood"],
        ),
        ("d.json", two_questions(), "verdict, spam with --label", ["--label", "verdict"]),
        (
            "d.zip",
            as_zip(dict.fromkeys(["a.csv", "b.csv"], as_csv([("text", "label"), *SINGLE]))),
            "a.csv, b.csv with --member",
            ["--member", "b.csv"],
        ),
        (
            "d.csv",
            as_csv(cycled("text;label", "Zażółć gęślą jaźń {n};a", "źle działa {n};b"), "cp1250"),
            "`encoding`",
            ["--encoding", "cp1250"],
        ),
    ],
    ids=["column", "question", "member", "encoding"],
)
def test_where_two_readings_are_likely_the_flag_that_settles_it_is_named(capsys, name, content, message, flags):
    Path(name).write_bytes(content)
    assert main(["init", name]) == 1
    assert message in capsys.readouterr().err
    assert not CONFIG.exists()
    assert len(judgements(init(content, *flags, name=name))) == 30


def test_a_test_file_with_placeholder_labels_is_refused(capsys):
    Path("test.csv").write_bytes(as_csv(cycled("text;label", "other {n};-1")))
    Path("d.csv").write_bytes(as_csv([("text", "label"), *SINGLE]))
    assert main(["init", "d.csv", "--test", "test.csv"]) == 1
    assert "No test label occurs in training" in capsys.readouterr().err


def test_the_config_is_never_overwritten():
    init([("text", "label"), *SINGLE])
    written = CONFIG.read_text()
    assert main(["init", "d.csv", "--label", "text"]) == 1
    assert CONFIG.read_text() == written
