"""Spreadsheets as people code them, and what qualitative software and survey tools save. Texts are model-written."""

import io
import json
import shlex
import sys
from datetime import datetime, time, timedelta
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from openpyxl import Workbook, load_workbook
from priorscope.cli.main import main
from priorscope.common.errors import PriorscopeError
from priorscope.config.files import DataFile
from priorscope.data.loading import load_dataset
from priorscope.labelling.init.guessing.entry import guess_entry
from priorscope.labelling.init.guessing.guesses import Guesses, Hints
from priorscope.labelling.new_rows import open_new_rows
from support.data import load
from support.exports import CLASSES, RATED, SINGLE, TEXTS, TOPICS, as_csv
from support.init import enter_folder_with_a_model, guessed, init, judgements

NAMES = ["price", "service", "taste"]
TAGS = [(text, TOPICS[place % 5]) for place, text in enumerate(TEXTS)]
SETS = sorted((text, "aggregate", tags) for text, tags in TAGS)
VOTES = sorted((text, who, [label]) for text, who, label in RATED)
WIDE = [(text, *(label for other, _, label in RATED if other == text)) for text in TEXTS]
BLOCKS = sorted(SINGLE, key=lambda row: row[1])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    enter_folder_with_a_model(tmp_path, monkeypatch)


def read(rows, name="d.csv", **hints):
    """The judgements that are guessed from these rows."""
    return judgements(guessed(workbook(rows) if name == "d.xlsx" else as_csv(rows), name, **hints))


def workbook(rows, *merged):
    book, output = Workbook(), io.BytesIO()
    for row in rows:
        book.active.append([None if cell == "" else cell for cell in row])
    for cells in merged:
        book.active.merge_cells(cells)
    book.save(output)
    return output.getvalue()


def remarks(rows, **hints):
    Path("d.csv").write_bytes(as_csv(rows))
    return " ".join(guess_entry({"train": Guesses({"path": "d.csv"})}, Hints(**hints)).remarks)


def numbered(header, rows):
    return [("No", *header), *((number, *row) for number, row in enumerate(rows, 1))]


def slots(tags, filler=""):
    return [*tags, filler, filler, filler][:3]


def spread(chosen, names, mark=None):
    return [(mark or name) if name in chosen else "" for name in names]


def new_texts(name, dataset):
    with open_new_rows(DataFile(path=name), dataset) as rows:
        return next(rows.chunks()).texts


@pytest.mark.parametrize(
    ("name", "names", "every", "title"),
    [
        ("d.xlsx", ["Notes"], 9, []),
        ("d.xlsx", ["Comment", "Check"], 4, ["Wave 2", "coded in May"]),
        ("d.xlsx", [""], 1, []),
        ("d.csv", ["", ""], 2, ["Wave 2", "coded in May", "", "", ""]),
    ],
)
def test_columns_of_notes_leave_the_header_where_it_is(name, names, every, title):
    notes = [[f"see {place}" * (place % every == 0)] * len(names) for place in range(30)]
    rows = numbered(["Response", "Code", *names], [(*row, *note) for row, note in zip(SINGLE, notes, strict=True)])
    assert read([title, *rows], name) == sorted(SINGLE)


@pytest.mark.parametrize(
    ("names", "filler", "options"),
    [
        (["Code 1", "Code 2", "Code 3"], "", {"name": "d.xlsx"}),
        (["label", "label2", "label3"], "NA", {"multilabel": True}),
        (["Primary theme", "Secondary theme", "Tertiary theme"], "none", {}),
        (["Coder 1", "Coder 2", "Coder 3"], " ", {}),
        (["Codes", "Code 1", "Code 2"], "99", {}),
        (["Erst", "Dann", "Zuletzt"], "-", {}),
        (["A", "B", "C"], "", {"label": ("A", "B", "C")}),
    ],
)
def test_columns_that_never_agree_are_slots(names, filler, options):
    rows = [*((text, *slots(tags, filler)) for text, tags in TAGS), ("Nobody has read this one.", "", "", "")]
    rows[0] = (TEXTS[0], *slots(["Price."], filler))
    assert read(numbered(["Answer", *names], rows), **options) == SETS


def test_each_coder_may_have_slots():
    expected = sorted((text, who, tags) for text, tags in TAGS for who in ("ann", "bob"))
    long = [(text, who, *slots(tags)) for text, who, tags in expected]
    assert read([("text", "coder", "Code 1", "Code 2", "Code 3"), *long]) == expected
    names = [f"{who} {number}" for who in ("ann", "bob") for number in (1, 2, 3)]
    assert read([("text", *names), *((text, *slots(tags), *slots(tags)) for text, tags in TAGS)]) == expected


def test_columns_that_agree_are_annotators_whatever_their_names():
    assert guessed([("text", "Code 1", "Code 2"), *WIDE]).annotator_columns == ["Code 1", "Code 2"]
    rows = [("text", "coder 1", "coder 2", "coder 3"), *((text, *slots(tags)) for text, tags in TAGS)]
    assert guessed(rows, multilabel=False).annotator_columns == ["coder 1", "coder 2"]


@pytest.mark.parametrize("options", [{}, {"name": "d.xlsx", "multilabel": True}])
def test_a_row_for_each_code_gives_sets(options):
    colours = {"price": "red", "service": "blue", "taste": "green"}
    rows = sorted((tag, colours[tag], "ann", text) for text, tags in TAGS for tag in tags)
    assert read(numbered(["Code", "Colour", "Coder", "Segment"], rows), **options) == SETS


def test_a_code_in_its_own_row_may_have_a_comma():
    rows = [(text, tag.replace("price", "price, value")) for text, tags in TAGS for tag in tags]
    assert list(guessed([("text", "tag"), *rows]).labels) == ["price, value", "service", "taste"]


def test_where_rows_may_be_separate_judgements_the_flag_is_named():
    dataset = guessed([("text", "label"), *((text, label) for text, _, label in RATED)])
    assert "20 texts have several labels, and no annotator" in load_dataset(dataset, "cache")[1].notes[0]
    expected = sorted((text, who, tags) for text, tags in TAGS for who in ("ann", "bob"))
    rows = [("text", "coder", "code"), *((text, who, tag) for text, who, tags in expected for tag in tags)]
    with pytest.raises(PriorscopeError, match="--multilabel"):
        judgements(guessed(rows))
    assert judgements(guessed(rows, multilabel=True)) == expected


def test_merged_cells_count_for_each_of_their_rows():
    rows = [("Category", "Comment"), *(("" if n % 10 else label, text) for n, (text, label) in enumerate(BLOCKS))]
    content = workbook([["Study 2"], *rows], "A1:B1", "A3:A12", "A13:A22", "A23:A40")
    assert judgements(guessed(content, "d.xlsx")) == sorted(SINGLE)
    assert "--fill-down Category" in remarks(rows)
    assert judgements(init(rows, "--fill-down", "Category")) == sorted(SINGLE)
    assert remarks([("text", "label"), *SINGLE[:20], *((text, "") for text in TEXTS[20:])]) == ""


def test_a_text_that_heads_its_codes_can_be_filled_down():
    rows = [("text", "code"), *(("" if place else text, tag) for text, tags in TAGS for place, tag in enumerate(tags))]
    assert "--fill-down text" in remarks(rows)
    assert judgements(init(rows, "--fill-down", "text")) == SETS


@pytest.mark.parametrize("named", [(), ("mood",), tuple(f"mood:::{name}" for name in CLASSES)], ids=len)
def test_potatos_columns_are_one_label(named):
    rows = [
        (who, f"item_{TEXTS.index(text)}", text, *(n if name == label else "" for n, name in enumerate(CLASSES, 1)))
        for text, who, label in RATED
    ]
    header = ("user", "instance_id", "displayed_text", *(f"mood:::{name}" for name in CLASSES))
    assert read([header, *rows], "d.xlsx" if len(named) == 1 else "d.csv", label=named) == VOTES


def test_one_tick_in_a_row_is_one_label_and_several_are_a_set():
    assert read([("text", *CLASSES), *((text, *spread([y], CLASSES, "X")) for text, y in SINGLE)]) == sorted(SINGLE)
    assert read([("text", *NAMES), *((text, *spread(tags, NAMES, "✓")) for text, tags in TAGS)], "d.xlsx") == SETS


def test_the_unread_end_of_a_sheet_of_ticks_is_left_out():
    coded = [(text, *spread(tags, NAMES, "x")) for text, tags in [("No code fits.", []), *TAGS]]
    unread = [(f"Unread text {number}.", "", "", "") for number in range(5)]
    rows = [("text", *NAMES), *coded, *unread, ("Total", 18, 18, 12)]
    assert read(rows) == [("No code fits.", "aggregate", []), *SETS]
    assert len(read([row[:2] for row in rows], label=("price",))) == 36
    assert len(read([row[::2] for row in (*rows[:-1], *unread)])) == len(coded)
    with pytest.raises(PriorscopeError, match=r"row 3: the column 'price' has 'x\?'"):
        read([*rows[:2], (TEXTS[0], "x?", "", ""), *rows[3:]])


def test_a_code_beside_its_category_is_asked_about():
    with pytest.raises(PriorscopeError, match="Codename, Category with --label"):
        guessed([("text", "Codename", "Category"), *((text, y, y == "bad") for text, y in SINGLE)])


def test_a_column_of_distinct_values_is_no_label():
    rows = [("text", "who", "reference"), *((text, who, f"ref {TEXTS.index(text)}") for text, who, _ in RATED)]
    with pytest.raises(PriorscopeError, match="nearly every text has a value of its own"):
        guessed(rows)
    assert (
        guessed([("text", "code", "mood"), *((text, f"P{n}", y) for n, (text, y) in enumerate(SINGLE))]).label == "mood"
    )


def test_where_raters_tick_an_empty_cell_is_a_class():
    ticks = [
        (text, ["x", "X."][n % 2] * (a == "bad"), "1" * (b == "bad"), "BAD" * (n > 20))
        for n, (text, a, b) in enumerate(WIDE)
    ]
    rows = numbered(["Text", "rater 1", "rater 2", "Gold Label"], ticks)
    assert read(rows) == sorted(
        (text, who, ["yes" if mark else "no"])
        for text, *marks in ticks
        for who, mark in zip(("rater 1", "rater 2", "aggregate"), marks, strict=True)
    )
    assert read(rows, "d.xlsx", label=("Gold Label",)) == sorted((text, y or "not BAD") for text, *_, y in ticks)
    alike = [(text, "x" * (place < 12), "x" * (place < 9)) for place, text in enumerate(TEXTS)]
    assert "--no-multilabel" in remarks([("text", "ann", "bob"), *alike])


@pytest.mark.parametrize(
    ("name", "names", "only_disputes"),
    [("d.csv", ("Coder 1", "Coder 2", " Final "), False), ("d.xlsx", ("ann", "bob", "Consensus code"), True)],
)
def test_the_final_label_is_the_aggregate(name, names, only_disputes):
    rows = [(text, a, b, "" if only_disputes and a == b else b) for text, a, b in WIDE]
    people = (*names[:2], "aggregate")
    expected = [(text, who, [y]) for text, *labels in rows for who, y in zip(people, labels, strict=True) if y]
    assert read([("text", *names), *rows], name) == sorted(expected)


def test_a_flag_for_agreement_is_no_final_label():
    rows = [(text, int(a == "bad"), int(b == "good"), int((a == "bad") == (b == "good"))) for text, a, b in WIDE]
    rows[:10] = [(text, 0, 0, 1) for text in TEXTS[:10]]
    assert guessed([("text", "coder 1", "coder 2", "Agreed"), *rows]).annotator_columns == ["coder 1", "coder 2"]


def test_a_column_of_labels_that_is_not_read_is_named():
    assert "also in Endstand" in remarks(
        [("text", "Coder 1", "Coder 2", "Endstand"), *((*row, row[1]) for row in WIDE)]
    )
    note = remarks([("text", "label", "corrected"), *((text, a, b * (a != b)) for text, a, b in WIDE)])
    fields = json.loads(note.partition("`fields: ")[2].partition("`")[0])
    frame, record = load("", train={"path": "d.csv", "fields": fields})
    assert [record.label_names[label] for label in frame["label"]] == [b for _, _, b in WIDE]
    assert "not read: number 3" in remarks([("text", "Codes", "", ""), *((text, *slots(tags)) for text, tags in TAGS)])


@pytest.mark.parametrize(("name", "separator"), [("d.csv", ", "), ("d.xlsx", "\n")])
def test_a_column_of_many_combinations_is_a_label(name, separator):
    sets = [sorted({f"theme: {'abcdefghi'[n * step % 9]}" for step in (1, 2, n // 9 + 3)}) for n in range(30)]
    rows = [(text, separator.join(codes), len(codes), "4/2/25") for text, codes in zip(TEXTS, sets, strict=True)]
    expected = sorted((text, "aggregate", codes) for text, codes in zip(TEXTS, sets, strict=True))
    assert read([("Quotation Content", "Codes", "Number of Codes", "Creation Date"), *rows], name) == expected


@pytest.mark.parametrize(("name", "kind"), [("d.csv", "Open-Ended Response"), ("d.xlsx", "in their words")])
def test_a_second_header_row_names_the_choices(name, kind):
    days = [[["Mon"], ["Mon", "Sun"], ["Sun"]][place % 3] for place in range(30)]
    header = [("Respondent ID", "Why?", "Verdict?", "Days?", ""), ("", kind, "Response", "Mon", "Sun")]
    rows = [*header, *((100 + n, *row, *spread(days[n], ["Mon", "Sun"])) for n, row in enumerate(SINGLE))]
    assert read(rows, name) == read([row[:3] for row in rows]) == sorted(SINGLE)
    assert read(rows, label=("Days?",)) == sorted(zip(TEXTS, ["aggregate"] * 30, days, strict=True))
    header = [("ID", "Why?", "Verdict?", "", "", "", ""), ("", kind, *CLASSES, "odd", "other")]
    rows = [*header, *((100 + n, text, *spread([label], CLASSES), "", "") for n, (text, label) in enumerate(SINGLE))]
    assert read(rows, name) == sorted(SINGLE)
    assert new_texts(name, guessed([("Why?", "label"), *SINGLE], "plain.csv")) == TEXTS


def test_a_merged_heading_over_coders():
    rows = [("ID", "Text", "Codes"), ("", "", "ann", "bob"), *((n, *row) for n, row in enumerate(WIDE, 1))]
    found = judgements(guessed(workbook(rows, "A1:A2", "B1:B2", "C1:D1"), "d.xlsx"))
    assert found == [(text, f"Codes: {who}", labels) for text, who, labels in VOTES]


@pytest.mark.parametrize(
    ("name", "delimiter", "quote"), [("d.txt", " ", '"'), ("d.csv", ",", '"'), ("d.tsv", "\t", "")]
)
def test_rs_write_table(name, delimiter, quote):
    expected = [(text.replace("soup.", '"soup".'), label) for text, label in SINGLE]
    rows = [("text", "label"), *((str(number), *row) for number, row in enumerate(expected, 1))]
    escaped = [[cell.replace('"', '\\"') if quote else cell for cell in row] for row in rows]
    content = "".join(delimiter.join(f"{quote}{cell}{quote}" for cell in row) + "\n" for row in escaped)
    dataset = guessed(content.encode(), name)
    assert judgements(dataset) == sorted(expected)
    assert new_texts(name, dataset) == [text for text, _ in expected]
    with pytest.raises(PriorscopeError, match="set `row_names: true`"):
        load(name)


def test_short_rows_are_padded_on_request(capsys):
    rows = [("text", "Code 1", "Code 2", "Code 3"), *((text, *tags) for text, tags in TAGS)]
    Path("d.csv").write_bytes(as_csv(rows))
    assert main(["init", "d.csv"]) == 1
    assert "--pad-rows" in capsys.readouterr().err
    assert judgements(init(rows, "--pad-rows")) == SETS


def test_fasttexts_lines():
    single = "".join(f"__label__{label} {text}\n\n" for text, label in SINGLE)
    assert judgements(guessed(single.encode(), "d.txt")) == sorted(SINGLE)
    sets = "".join(f"{' '.join(f'__label__{tag}' for tag in tags)} {text}\n" for text, tags in TAGS)
    dataset = guessed(sets.encode(), "d.train")
    assert (judgements(dataset), new_texts("d.train", dataset)) == (SETS, TEXTS)


def test_parquets_class_names_are_used():
    def parquet(labels, feature):
        metadata = {"huggingface": json.dumps({"info": {"features": {"label": feature}}})}
        output = io.BytesIO()
        pq.write_table(
            pa.table({"text": [*TEXTS, "Not labelled."][: len(labels)], "label": labels}, metadata=metadata), output
        )
        return judgements(guessed(output.getvalue(), "d.parquet"))

    backwards = CLASSES[::-1]
    assert parquet([*(backwards.index(label) for _, label in SINGLE), -1], {"names": backwards}) == sorted(SINGLE)
    assert parquet([[NAMES.index(tag) for tag in tags] for _, tags in TAGS], {"feature": {"names": NAMES}}) == SETS


def test_a_folder_gets_a_command_that_makes_a_table(capsys, monkeypatch):
    for number, (text, label) in enumerate(SINGLE):
        Path("my texts", label).mkdir(parents=True, exist_ok=True)
        Path("my texts", label, f"{number}.txt").write_text(text)
    assert main(["init", "my texts"]) == 1
    message = capsys.readouterr().err
    assert "my texts is a folder" in message
    _, _, script, argument = shlex.split(message.splitlines()[-1])
    monkeypatch.setattr(sys, "argv", ["-c", argument])
    exec(script)
    assert judgements(guessed(Path("texts.parquet").read_bytes(), "d.parquet")) == sorted(SINGLE)


def test_numbers_and_dates_keep_their_formats_from_workbook_to_workbook(capsys):
    formats = ["00000", "mm-dd-yy", "h:mm", "[h]:mm", "0%", "General"]
    book = Workbook()
    book.active.append(["text", "case", "day", "time", "took", "share", "mixed"])
    book.active.append(["Soup.", 7, datetime(2024, 3, 1), time(9, 5), timedelta(hours=30), 0.01, 3])
    book.active.append(["Stew.", 8, "unknown", None, None, 2.5, "three"])
    for cell, code in zip(book.active[2][1:], formats, strict=True):
        cell.number_format = code
    book.active["F3"].number_format = '#,##0.00 "€"'
    book.save("in.xlsx")

    def cells(name):
        header, *rows = load_workbook(name).active.iter_rows()
        own = [place for place, cell in enumerate(header) if cell.value in [cell.value for cell in book.active[1]]]
        return {row[0].value: [(row[place].value, row[place].number_format) for place in own] for row in rows}

    init([("text", "label"), *SINGLE])
    assert main(["predict", "in.xlsx", "--method", "majority", "--out", "out.xlsx"]) == 0
    assert main(["sample", "in.xlsx", "-n", "2", "--text", "text", "--out", "sample.xlsx"]) == 0
    assert cells("out.xlsx") == cells("in.xlsx") == cells("sample.xlsx")
    assert "cell formats" not in "".join(capsys.readouterr())
    assert main(["predict", "in.xlsx", "--method", "majority", "--out", "out.parquet"]) == 0
    assert "keeps the cell formats of case, day, time, took, share." in "".join(capsys.readouterr())
    assert b"formats" not in (pq.read_schema("out.parquet").metadata or {})
