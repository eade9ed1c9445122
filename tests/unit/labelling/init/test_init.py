"""`init` takes a role on proof, and otherwise asks."""

import subprocess
from pathlib import Path

import pandas as pd
import priorscope
import pytest
from priorscope.cli.main import main
from priorscope.common.errors import PriorscopeError
from priorscope.config.files import DataFile
from priorscope.data.loading import load_dataset
from priorscope.labelling.new_rows import open_new_rows
from support.exports import (
    EXPORTS,
    PEOPLE,
    RATED,
    SINGLE,
    TEXTS,
    as_csv,
    as_json,
    as_zip,
    label_studio_tasks,
    qualtrics,
)
from support.init import CONFIG, asked, described, enter_folder_with_a_model, init, judgements, offered


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    enter_folder_with_a_model(tmp_path, monkeypatch)


# These are no annotation tool's, and leave something open.
ANSWERS = {
    "r.csv": ["--label", "ann", "--label", "bob", "--layout", "annotators", "--missing", "NA"],
    "spss.xlsx": ["--label", "ann", "--label", "bob", "--layout", "annotators"],
    "headerless.csv": ["--no-header"],
}


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_gives_its_judgements_and_its_texts_can_be_labelled(name):
    expected, write = EXPORTS[name]
    content, flags = write(Path(name)), ANSWERS.get(name, [])
    if flags:
        assert asked(content, name=name)[1][0] == flags
    dataset = described(content, *flags, name=name)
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
    ("rows", "expected"),
    [
        (cycled("Body;Stars;Note", "text {n};no;n{n}", "text {n};yes;n{n}"), {"text": "{Body}", "label": "Stars"}),
        (cycled("文本;标签", "第{n}件商品很好用;正面", "第{n}件商品坏了;负面"), {"text": "{文本}", "label": "标签"}),
        (cycled("when;said;y", "2024-03-01;okay {n};a", "2024-03-02;never {n};b"), {"text": "{said}", "label": "y"}),
        (cycled("text;coder 1;coder 2", "t {n};no;no", "t {n};yes;no"), {"annotator_columns": ["coder 1", "coder 2"]}),
        (cycled("text;rater;label", "t {n};p;a", "t {n};p;b"), {"annotator": None}),
        (cycled("text;label", "t {n};0", "t {n};1", "t {n};2"), {"ordinal": False}),
        (cycled("text;label", "t {n};+1", "t {n};1", "t {n};-2"), {"labels": {"-2": ["-2"], "1": ["1"]}}),
        (cycled("text;label", "t {n};a/v", "t {n};+", "t {n};-", "t {n};"), {"multilabel": False, "drop_labels": [""]}),
        (cycled("text {{x}};label", "text {n};a", "text {n};b"), {"text": "{text ((x))}"}),
        (
            cycled("premise;hypothesis;label", "p {n};h {n};a", "p {n};h {n};b"),
            {"text": "Premise: {premise}\nHypothesis: {hypothesis}"},
        ),
        (
            cycled("Context;Text;Label;label_text;gpt;party", "Long ago {n};t {n};0;a;1;l", "Once {n};t {n};1;b;0;r"),
            {"text": "{Text}", "label": "Label"},
        ),
    ],
)
def test_what_is_proven_is_not_asked(rows, expected):
    assert described(rows).pick(*expected) == expected


@pytest.mark.parametrize(
    ("rows", "answers"),
    [
        (
            cycled("before;sentence;label", "A longer one came first, {n};This one {n};a", "Then {n};That {n};b"),
            ["--text sentence", "--text before", "--text before --text sentence"],
        ),
        (
            cycled(
                "Answer;Comment;Code",
                "It was late {n};see {n};a",
                "It was dear {n};;b",
                "So {n};;a",
                "Oh no {n};;a",
                "Fine {n};ask Bo about {n};b",
            ),
            ["--text Answer", "--text Comment"],
        ),
        (cycled("text;age;category", "t {n};old;up", "t {n};young;down"), ["--label category", "--label age"]),
        (cycled("tweet;label;label_name", "so {n};0;up", "no {n};1;down"), ["--label label", "--label label_name"]),
        (cycled("text;topic;confidence", "t {n};1;2", "t {n};2;1", "t {n};3;1"), ["--label topic"]),
        (cycled("text;gpt-4o", "t {n};a", "t {n};b"), ["--label gpt-4o"]),
        (cycled("text;code;party", "t {n};;l", "t {n};;r"), ["--label party"]),
        (cycled("text;label;review_rank", "t {n};a;{n}", "t {n};b;{n}"), ["--label label"]),
        (cycled("text;label", "t {n};NA", "t {n};EU", "t {n};"), ["--missing NA --blank none", "--no-missing"]),
        (cycled("text;label", "t {n};0", "t {n};1", "t {n};-1"), ["--missing=-1", "--no-missing"]),
        (cycled("text;label", "t {n};No, never", "t {n};Yes, a lot"), ["--no-multilabel", "--label-separator ,"]),
        (cycled("text;label", "t {n};a/b", "t {n};a", "t {n};b"), ["--label-separator /", "--no-multilabel"]),
        (cycled("text;joy;fear", "t {n};1;0", "t {n};1;1", "t {n};0;0"), ["--label joy --label fear --layout ticks"]),
        (cycled("text;coder1;coder2", "t {n};1;2", "t {n};3;2", "t {n};2;1"), ["--scale 1,2,3", "--no-scale"]),
        (cycled("text;coder1;coder2", "t {n};often;never", "t {n};always;often"), ["--scale never,often,always"]),
    ],
)
def test_what_is_open_is_asked_with_the_likeliest_answers_first(rows, answers):
    assert [" ".join(words) for words in asked(rows)[1]][: len(answers)] == answers
    assert all(offered(rows))


def test_a_class_na_beside_blanks_is_kept_or_left_out_as_answered():
    rows = cycled("text;label", "t {n};NA", "t {n};EU", "t {n};SA", "t {n};", count=40)
    dropped, kept = offered(rows)
    assert dropped == sorted((text, label) for text, label in rows[1:] if label in ("EU", "SA"))
    assert kept == sorted((text, label) for text, label in rows[1:] if label)


def test_a_blank_among_label_sets_is_asked_about_unless_the_empty_set_is_spelt_out():
    rows = cycled("text;label", "t {n};a|b", "t {n};a", "t {n};", count=30) + [[f"new {n}", ""] for n in range(50)]
    assert [len(found) for found in offered(rows, "--multilabel")] == [20, 80, 29]
    rows[3][1] = "none"
    assert len(judgements(described(rows, "--multilabel"))) == 21


def test_a_scale_is_taken_from_its_flag_with_or_without_annotators():
    dataset = described(cycled("text;label", "t {n};warm", "t {n};cold", "t {n};hot"), "--scale", "cold, warm, hot")
    assert (list(dataset.labels), dataset.ordinal) == (["cold", "warm", "hot"], True)


VOTES = sorted((text, who, [label]) for text, who, label in RATED)


def test_texts_that_repeat_with_different_labels_are_asked_about():
    assert judgements(described([("text", "_worker_id", "label"), *RATED])) == VOTES
    found = offered([("text", "wer", "label"), *RATED])
    assert found[0] == VOTES
    assert sorted((text, label) for text, _, label in RATED) in found
    sets = [(text, "aggregate", sorted({label for other, _, label in RATED if other == text})) for text in TEXTS]
    assert sorted(sets) in found
    authors = [(text, ["ann", "bob"][place % 2], label) for place, (text, label) in enumerate(SINGLE)]
    assert judgements(described([("text", "user", "label"), *authors])) == sorted(SINGLE)


def test_a_column_that_tells_equal_texts_apart_is_offered_as_part_of_the_text():
    rows = [(text, topic, "ab"[(n + len(topic)) % 2]) for n, text in enumerate(TEXTS) for topic in ("soup", "salad")]
    expected = sorted((f"Text: {text}\nAbout: {topic}", label) for text, topic, label in rows)
    assert expected in offered([("text", "about", "label"), *rows])


def test_an_annotators_several_rows_are_never_dropped_unasked():
    again = [(text.upper(), who.upper(), "other") for text, who, _ in RATED[:2]]
    found = offered([("text", "rater", "label"), *RATED, *again])
    assert found[0] == VOTES
    assert any(sum(len(labels) for _, _, labels in each) == len(RATED) + 2 for each in found)


def test_crowd_ids_that_differ_in_case_can_be_kept_apart():
    rows = [(text, {"ann": "aB3", "bob": "Ab3"}[who], label) for text, who, label in RATED]
    assert offered([("text", "worker", "label"), *rows])[0] == sorted((text, who, [y]) for text, who, y in rows)


def test_both_parts_of_a_nested_pair_are_read():
    items = {
        n: {"text": {"a": text, "b": "So?"}, "annotations": {"ann": y, "bob": y}} for n, (text, y) in enumerate(SINGLE)
    }
    assert described(as_json(items), name="d.json").text == "A: {text.a}\nB: {text.b}"


def test_an_empty_row_is_no_header_row_and_a_full_stop_no_class():
    rows = qualtrics(3)
    rows[3][-1] += "."
    assert judgements(described([[name.upper() for name in rows[0]], [], *rows[1:]])) == sorted(SINGLE)


def test_labels_with_commas_in_sets_get_other_words():
    rows = cycled("text;label", "t {n};Cheap, really#Tasty", "t {n};Tasty", "t {n};Cheap, really")
    dataset = described(rows, *asked(rows)[1][0])
    assert dataset.labels == {"Cheap, really": ["Cheap really"], "Tasty": ["Tasty"]}
    assert load_dataset(dataset, "cache")[0]["labels"].tolist()[:3] == [3, 2, 1]


def test_an_archives_files_are_written_as_a_list():
    expected, write = EXPORTS["doccano-csv.zip"]
    assert judgements(init(write(None), name="d.zip")) == sorted(expected)


def test_an_exports_question_and_an_archives_member_are_asked_about():
    tasks = label_studio_tasks([(text, "ann", label) for text, label in SINGLE])
    tasks[0]["annotations"][0]["result"].append({"from_name": "spam", "type": "choices", "value": {"choices": ["no"]}})
    assert offered(as_json(tasks), name="d.json") == [sorted(SINGLE)]
    members = {f"{who}.csv": as_csv([("text", "label"), *(r[::2] for r in RATED if r[1] == who)]) for who in PEOPLE}
    assert offered(as_zip(members), name="d.zip")[:2] == [VOTES, sorted(SINGLE)]


@pytest.mark.parametrize(
    ("encoding", "texts"),
    [
        ("cp1250", ["Jízdné je letos moc drahé", "Řidič byl příjemný a ochotný", "Čekal jsem půl hodiny"]),
        ("cp1254", ["Otobüs çok geç geldi", "Şoför ilgisizdi ve bağırdı", "Koltuklar kirli ve yırtık"]),
        ("cp1252", ["Le bus est très en retard", "Le billet coûte trop cher", "Ça va mieux"]),
    ],
)
def test_a_code_page_is_read_unasked_shown_and_written_down(capsys, encoding, texts):
    rows = [(f"{texts[n % 3]} {n}", label) for n, (_, label) in enumerate(SINGLE)]
    dataset = init(as_csv([("text", "label"), *rows], encoding))
    assert judgements(dataset) == sorted(rows)
    assert rows[0][0].encode(dataset.train[0].encoding) == rows[0][0].encode(encoding)
    assert f"such as {rows[0][0]!r}" in capsys.readouterr().out


@pytest.mark.parametrize("row", [("Long before the end " * 9 + "came a naïve one", "good"), ("Short.", "naïve")])
def test_the_only_accented_word_is_shown_as_it_was_read(capsys, row):
    init(as_csv([("text", "label"), *SINGLE, row], "cp1252"), "--encoding", "cp1250")
    assert "Encoding:   cp1250, which gives 'naďve'." in capsys.readouterr().out


@pytest.mark.parametrize("name", ["d.csv", "d.xlsx"])
@pytest.mark.parametrize(("labelled", "classes", "unlabelled"), [(30, 3, 0), (30, 3, 30), (12, 3, 0), (40, 8, 0)])
def test_a_title_as_wide_as_the_table_is_not_taken_for_the_header(name, labelled, classes, unlabelled):
    def under(title):
        rows = [title, ("Comment", "Code"), *expected, *((f"Unread one {n}", "") for n in range(unlabelled))]
        pd.DataFrame(rows).to_excel("saved.xlsx", header=False, index=False)
        return rows if name == "d.csv" else Path("saved.xlsx").read_bytes()

    expected = sorted((f"The bus was late on day {n}", f"c{n % classes}") for n in range(labelled))
    assert judgements(described(under(["Bus survey"] * 2), name=name)) == expected
    content = under(["Bus survey", "Spring 2024"])
    assert "under a title, name its columns with --text and --label" in asked(content, name=name)[0]
    assert offered(content, name=name)[0] == expected
    assert judgements(described(content, "--text", "Comment", "--label", "Code", name=name)) == expected


def test_empty_lists_are_counted_as_empty_labels():
    assert (
        "10 of the 30 rows have none" in asked(cycled("text;label", "t {n};['a', 'b']", "t {n};['a']", "t {n};[]"))[0]
    )


@pytest.mark.parametrize("has_label_column", [False, True])
def test_a_file_of_predict_gives_only_peoples_labels(has_label_column):
    mine = [(f"@you {text}", "-" + label) for text, label in SINGLE]
    init([("text", "label"), *mine])
    rows = [("text", "label"), *mine, *((f"Unread {n}", "") for n in range(20))]
    Path("all.csv").write_bytes(as_csv(row[: 1 + has_label_column] for row in rows))
    assert main(["predict", "all.csv", "--method", "tfidf"]) == 0
    written = pd.read_csv("all-labelled.csv", keep_default_na=False)
    assert judgements(described(written.to_csv(index=False).encode())) == sorted(mine)

    written.loc[49, ["predicted_label" if has_label_column else "label", "labelled_by"]] = "-good", "reviewed"
    frame, record = load_dataset(init(written.to_csv(index=False).encode()), "cache")
    [checked] = frame[frame["split"] == "reviewed"].itertuples()
    assert (len(frame), checked.text, record.label_names[checked.label]) == (31, "Unread 19", "-good")
    assert asked(written[30:49].to_csv(index=False).encode())[1] == []


def test_it_ends_with_what_it_read_and_does_not_print_the_config(capsys):
    init([("text", "coder", "label", "day"), *((*row, "Mon") for row in RATED), ("Unread.", "ann", "", "Tue")])
    printed = capsys.readouterr().out
    assert printed.splitlines()[:7] == [
        "File:       d.csv",
        f"Text:       'text', such as {TEXTS[0]!r}",
        "Label:      'label'; 60 judgements of 30 texts, one class each",
        "Classes:    bad (20), fine (20), good (20)",
        "Annotators: ann (30), bob (30)",
        "Left out:   1 row with no label yet.",
        "Not read:   'day'",
    ]
    assert "experiments:" not in printed
    assert "near_copies" not in CONFIG.read_text()


def test_an_offered_command_keeps_the_other_flags_and_survives_a_shell():
    name, column = "it's $HOME.csv", "-`b` \x1b[2J$(c)"
    rows = [("text", "a", column), *((text, label, len(label)) for text, label in SINGLE)]
    printed = asked(rows, "--configfile", "my own.yaml", name=name)[0]
    assert "\x1b" not in printed
    words = subprocess.check_output(["bash", "-c", f"printf '%s\\0' {printed.splitlines()[-1]}"], text=True)
    assert words.split("\0")[2:-1] == [name, "--configfile", "my own.yaml", f"--label={column}"]


def test_the_apis_questions_name_its_keywords_which_answer_them():
    frame = pd.DataFrame([(*row, "NA") for row in SINGLE], columns=["said", "mood", "other"])
    frame.loc[:4, "mood"], frame.loc[:14, "other"] = "NA", "EU"
    for stated, answer in (({}, "label='mood'"), ({"label": "mood"}, "missing=False"), ({"text": "x"}, "no column")):
        with pytest.raises(PriorscopeError, match=answer):
            priorscope.label(frame, frame, **stated)
    for stated, rows in (({"missing": "NA"}, 25), ({"missing": False}, 30), ({"drop_labels": ["NA"]}, 25)):
        result = priorscope.label(frame, frame, label="mood", method="majority", **stated)
        assert (result.rows["labelled_by"] == "you").sum() == rows
    with pytest.raises(PriorscopeError, match="name it with `label`"):
        priorscope.label(frame[["said"]], frame)


def test_a_test_file_with_placeholder_labels_is_refused(capsys):
    Path("test.csv").write_bytes(as_csv(cycled("text;label", "other {n};-1")))
    Path("d.csv").write_bytes(as_csv([("text", "label"), *SINGLE]))
    assert main(["init", "d.csv", "--test", "test.csv"]) == 1
    assert "No test label occurs in training" in capsys.readouterr().err


@pytest.mark.parametrize("header", [("text", "label"), ("Answer", "Code")])
def test_a_header_alone_gets_one_error(header):
    assert "has no rows" in asked([header])[0]


def test_a_persons_column_of_comments_is_no_proof_of_a_tool():
    rows = cycled("id;text;label;Comments", "{n};t {n};NA;", "{n};t {n};EU;", "{n};t {n};SA;", "{n};t {n};-;")
    assert asked(rows)[1][0] == ["--missing", "NA", "--missing=-"]


@pytest.mark.parametrize("name", ["sampling_probability", "sample_prob"])
def test_sampling_probabilities_are_taken_by_their_name(name):
    assert described(cycled(f"text;label;{name}", "t {n};a;0.1", "t {n};b;0.5")).sampling_probability == name


def test_the_config_is_never_overwritten():
    init([("text", "label"), *SINGLE])
    written = CONFIG.read_text()
    assert main(["init", "d.csv", "--label", "text"]) == 1
    assert CONFIG.read_text() == written
