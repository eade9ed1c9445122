"""Spreadsheets as people code them, and what qualitative software and survey tools save. Texts are model-written."""

import io
import json
import shlex
import sys
from datetime import datetime, time, timedelta
from pathlib import Path

import pandas as pd
import priorscope
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from openpyxl import Workbook, load_workbook
from priorscope.cli.main import main
from priorscope.common.errors import PriorscopeError
from priorscope.config.files import DataFile
from priorscope.labelling.new_rows import open_new_rows
from support.data import load
from support.exports import CLASSES, RATED, SINGLE, TEXTS, TOPICS, as_csv
from support.init import asked, described, enter_folder_with_a_model, init, judgements, offered

NAMES = ["price", "service", "taste"]
TAGS = [(text, TOPICS[place % 5]) for place, text in enumerate(TEXTS)]
SETS = sorted((text, "aggregate", tags) for text, tags in TAGS)
VOTES = sorted((text, who, [label]) for text, who, label in RATED)
WIDE = [(text, *(label for other, _, label in RATED if other == text)) for text in TEXTS]
BLOCKS = sorted(SINGLE, key=lambda row: row[1])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    enter_folder_with_a_model(tmp_path, monkeypatch)


def saved(rows, name):
    return workbook(rows) if name == "d.xlsx" else as_csv(rows)


def read(rows, *flags, name="d.csv"):
    """The judgements that these rows give with no question."""
    return judgements(described(saved(rows, name), *flags, name=name))


def readings(rows, *flags, name="d.csv"):
    return offered(saved(rows, name), *flags, name=name)


def workbook(rows, *merged):
    book, output = Workbook(), io.BytesIO()
    for row in rows:
        book.active.append([None if cell == "" else cell for cell in row])
    for cells in merged:
        book.active.merge_cells(cells)
    book.save(output)
    return output.getvalue()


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
    assert read([title, *rows], "--label", "Code", "--text", "Response", name=name) == sorted(SINGLE)
    assert readings([title, *rows], name=name)[0] == sorted(SINGLE)


@pytest.mark.parametrize(
    ("names", "filler"),
    [
        (["Code 1", "Code 2", "Code 3"], ""),
        (["label", "label2", "label3"], "NA"),
        (["Primary theme", "Secondary theme", "Tertiary theme"], "none"),
        (["Codes", "Code 1", "Code 2"], "99"),
        (["Erst", "Dann", "Zuletzt"], "-"),
    ],
)
def test_slots_are_offered(names, filler):
    rows = [*((text, *slots(tags, filler)) for text, tags in TAGS), ("Nobody has read this one.", "", "", "")]
    rows[0] = (TEXTS[0], *slots(["Price."], filler))
    assert SETS in readings(numbered(["text", *names], rows))


def test_each_coders_row_may_have_slots():
    expected = sorted((text, who, tags) for text, tags in TAGS for who in ("ann", "bob"))
    long = [(text, who, *slots(tags)) for text, who, tags in expected]
    assert readings([("text", "coder", "Code 1", "Code 2", "Code 3"), *long])[0] == expected


def test_columns_are_annotators_by_their_names_or_an_answer():
    assert readings([("text", "ann", "bob"), *WIDE])[0] == VOTES
    assert read([("text", "ann", "bob"), *WIDE], "--label", "ann", "--label", "bob", "--no-multilabel") == VOTES
    assert described([("text", "coder_A", "coder_B"), *WIDE]).annotator_columns == ["coder_A", "coder_B"]
    rows = [("text", "coder1", "coder2", "coder1 confidence"), *((*row, n % 3) for n, row in enumerate(WIDE))]
    assert asked(rows)[1][0] == ["--label", "coder1", "--label", "coder2"]


def test_a_row_for_each_code_gives_sets():
    colours = {"price, value": "red", "service": "blue", "taste": "green"}
    expected = [(text, who, [tag.replace("price", "price value") for tag in tags]) for text, who, tags in SETS]
    pairs = [(text, tag.replace("price", "price, value")) for text, tags in TAGS for tag in tags]
    rows = numbered(["Code", "Colour", "Coder", "Segment"], sorted((y, colours[y], "ann", text) for text, y in pairs))
    assert readings(rows, name="d.xlsx")[0] == expected
    expected = sorted((text, who, tags) for text, tags in TAGS for who in ("ann", "bob"))
    rows = [("text", "coder", "code"), *((text, who, tag) for text, who, tags in expected for tag in tags)]
    assert readings(rows)[0] == read(rows, "--multilabel") == expected
    assert readings([("text", "Author", "label"), *rows[1:]])[0] == expected


def test_merged_cells_count_for_each_of_their_rows():
    rows = [("Category", "Comment"), *(("" if n % 10 else label, text) for n, (text, label) in enumerate(BLOCKS))]
    content = workbook([["Study 2"], *rows], "A1:B1", "A3:A12", "A13:A22", "A23:A40")
    assert judgements(described(content, name="d.xlsx")) == sorted(SINGLE)
    assert readings(rows, "--label", "Category") == [sorted(BLOCKS[::10]), sorted(SINGLE)]


def test_a_text_that_heads_its_codes_can_be_filled_down(capsys):
    rows = [("text", "code"), *(("" if place else text, tag) for text, tags in TAGS for place, tag in enumerate(tags))]
    init(rows)
    assert "no text: 18. If theirs is the one above, use --fill-down" in capsys.readouterr().out
    assert readings(rows, "--fill-down", "text")[0] == SETS


def test_a_repeated_sheet_is_one_for_each_coder():
    book, output = Workbook(), io.BytesIO()
    for row in [("Code", "Definition"), *((name, f"The soup was {name}.") for name in CLASSES)]:
        book.active.append(row)
    for name, step in (("ann", 1), ("bob", -1)):
        sheet = book.create_sheet(name)
        for row in [("comment", "verdict"), *[(text, label) for text, who, label in RATED if who == name][::step]]:
            sheet.append(row)
    book.save(output)
    assert asked(output.getvalue(), name="d.xlsx")[1][:2] == [["--sheet", "ann", "--sheet", "bob"], ["--sheet", "ann"]]
    assert judgements(init(output.getvalue(), "--sheet", "ann", "--sheet", "bob", name="d.xlsx")) == VOTES
    result = priorscope.label("d.xlsx", pd.DataFrame({"comment": TEXTS}), sheet=["ann", "bob"], method="tfidf")
    assert {"label_by_ann", "label_by_bob"} <= set(result.rows)


@pytest.mark.parametrize("named", [(), ("mood",), tuple(f"mood:::{name}" for name in CLASSES)], ids=len)
def test_potatos_columns_are_one_label(named):
    rows = [
        (who, f"item_{TEXTS.index(text)}", text, *(n if name == label else "" for n, name in enumerate(CLASSES, 1)))
        for text, who, label in RATED
    ]
    header = ("user", "instance_id", "displayed_text", *(f"mood:::{name}" for name in CLASSES))
    assert read([header, *rows], *(f"--label={name}" for name in named)) == VOTES


def test_one_tick_in_a_row_is_one_label_and_several_are_a_set():
    rows = [("text", *CLASSES), *((text, *spread([label], CLASSES, "X")) for text, label in SINGLE)]
    assert readings(rows)[0] == sorted(SINGLE)
    rows = [("text", *NAMES), *((text, *spread(tags, NAMES, "✓")) for text, tags in TAGS)]
    assert readings(rows, name="d.xlsx")[0] == SETS


@pytest.mark.parametrize("unasked", ["N/A", "NA", ""])
def test_a_row_of_noes_has_the_empty_set_and_one_that_was_not_asked_no_label(unasked):
    rows = [
        (text, *("Yes" if name in tags else "No" for name in NAMES), "") for text, tags in [*TAGS, ("None fits.", [])]
    ]
    header = ("Why?", *(f"About what? [{name}]" for name in (*NAMES, "Other")))
    rows += [("Left early.", *[unasked] * 3, ""), ("Left too.", *[unasked] * 3, "noise")]
    assert readings([header, *rows])[0] == [("None fits.", "aggregate", []), *SETS]


def test_the_unread_end_of_a_sheet_of_ticks_can_be_left_out():
    coded = [(text, *spread(tags, NAMES, "x")) for text, tags in [("No code fits.", []), *TAGS]]
    unread = [(f"Unread text {number}.", "", "", "") for number in range(5)]
    rows, flags = [("text", *NAMES), *coded, *unread, ("Total", 18, 18, 12)], [f"--label={name}" for name in NAMES]
    unlabelled, empty, until_last = readings(rows, *flags, "--multilabel")
    assert (unlabelled, len(empty), until_last) == (SETS, 36, [("No code fits.", "aggregate", []), *SETS])
    with pytest.raises(PriorscopeError, match=r"'price' holds more than ticks: 'x', 'x\?'"):
        read([*rows[:2], (TEXTS[0], "x?", "", ""), *rows[3:]], *flags, "--layout", "ticks")


def test_where_raters_tick_an_empty_cell_can_be_a_class():
    ticks = [
        (text, ["x", "X."][n % 2] * (a == "bad"), "1" * (b == "bad"), "BAD" * (n > 20))
        for n, (text, a, b) in enumerate(WIDE)
    ]
    found = readings(numbered(["Text", "rater 1", "rater 2", "Gold Label"], ticks))
    assert found[0] == sorted(
        (text, who, ["yes" if mark else "no"])
        for text, *marks in ticks
        for who, mark in zip(("rater 1", "rater 2", "aggregate"), marks, strict=True)
    )
    assert sorted((text, label or "none") for text, *_, label in ticks) in found


@pytest.mark.parametrize(
    ("name", "names", "only_disputes"),
    [("d.csv", ("Coder 1", "Coder 2", " Final "), False), ("d.xlsx", ("ann", "bob", "Consensus code"), True)],
)
def test_the_final_label_is_offered_as_the_aggregate(name, names, only_disputes):
    rows = [(text, a, b, "" if only_disputes and a == b else b) for text, a, b in WIDE]
    people = (*names[:2], "aggregate")
    expected = [(text, who, [y]) for text, *labels in rows for who, y in zip(people, labels, strict=True) if y]
    assert sorted(expected) in readings([("text", *names), *rows], name=name)[:2]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([("text", "who", "ref"), *((text, "ann", f"ref {n}") for n, text in enumerate(TEXTS))], "`priorscope sample"),
        ([("Name", "Name", "Text", "Part"), *((1, y, t, len(t) % 2) for t, y in SINGLE)], "columns are named 'Name'"),
        ([("text", "Codes", ""), *((text, *slots(tags)[:2]) for text, tags in TAGS)], "Column 3 has no name"),
        ([("Timestamp", *TEXTS), *((f"2025/03/01 9:{n} AM", *CLASSES * 10) for n in range(9))], "turn the table round"),
        ([["#FORMAT=WebAnno TSV 3.3"], [], ["#Text=Soup."], ["1-1\t0-4\tSoup\tgood"]], "is WebAnno TSV"),
    ],
)
def test_where_the_labels_cannot_be_read_the_cause_is_named(rows, cause):
    assert cause in asked(rows)[0]


@pytest.mark.parametrize(("name", "separator"), [("d.csv", ", "), ("d.xlsx", "\n")])
def test_a_column_of_many_combinations_is_offered(name, separator):
    sets = [sorted({f"theme: {'abcdefghi'[n * step % 9]}" for step in (1, 2, n // 9 + 3)}) for n in range(30)]
    rows = [(text, separator.join(codes), len(codes), "4/2/25") for text, codes in zip(TEXTS, sets, strict=True)]
    expected = sorted((text, "aggregate", codes) for text, codes in zip(TEXTS, sets, strict=True))
    assert readings([("Quotation", "Codes", "Number of Codes", "Creation Date"), *rows], name=name)[0] == expected


@pytest.mark.parametrize(("name", "kind"), [("d.csv", "Open-Ended Response"), ("d.xlsx", "in their words")])
def test_a_second_header_row_names_the_choices(name, kind):
    days = [[["Mon"], ["Mon", "Sun"], ["Sun"]][place % 3] for place in range(30)]
    header = [("Respondent ID", "Why?", "Verdict?", "Days?", ""), ("", kind, "Response", "Mon", "Sun")]
    rows = [*header, *((100 + n, *row, *spread(days[n], ["Mon", "Sun"])) for n, row in enumerate(SINGLE))]
    found = readings(rows, name=name)
    assert sorted(SINGLE) in found
    assert sorted(zip(TEXTS, ["aggregate"] * 30, days, strict=True)) in found
    header = [("ID", "Why?", "Verdict?", "", "", "", ""), ("", kind, *CLASSES, "odd", "other")]
    rows = [*header, *((100 + n, text, *spread([label], CLASSES), "", "") for n, (text, label) in enumerate(SINGLE))]
    assert readings(rows, name=name)[0] == sorted(SINGLE)
    assert new_texts(name, described([("Why?", "label"), *SINGLE], name="plain.csv")) == TEXTS


def test_a_second_row_whose_label_never_recurs_is_asked_about():
    assert readings([("Q1", "Q2"), ("What did you think?", "And overall?"), *SINGLE])[0] == sorted(SINGLE)


def test_a_merged_heading_over_coders():
    rows = [("ID", "Text", "Codes"), ("", "", "ann", "bob"), *((n, *row) for n, row in enumerate(WIDE, 1))]
    found = offered(workbook(rows, "A1:A2", "B1:B2", "C1:D1"), name="d.xlsx")
    assert found[0] == [(text, f"Codes: {who}", labels) for text, who, labels in VOTES]


@pytest.mark.parametrize(
    ("name", "delimiter", "quote"), [("d.txt", " ", '"'), ("d.csv", ",", '"'), ("d.tsv", "\t", "")]
)
def test_rs_write_table(name, delimiter, quote):
    expected = [(text.replace("soup.", '"soup".'), label) for text, label in SINGLE]
    rows = [("text", "label"), *((str(number), *row) for number, row in enumerate(expected, 1))]
    escaped = [[cell.replace('"', '\\"') if quote else cell for cell in row] for row in rows]
    content = "".join(delimiter.join(f"{quote}{cell}{quote}" for cell in row) + "\n" for row in escaped)
    dataset = described(content.encode(), name=name)
    assert judgements(dataset) == sorted(expected)
    assert new_texts(name, dataset) == [text for text, _ in expected]
    with pytest.raises(PriorscopeError, match="set `row_names: true`"):
        load(name)


def test_short_rows_are_padded_on_request(capsys):
    rows = [("text", "Code 1", "Code 2", "Code 3"), *((text, *tags) for text, tags in TAGS)]
    Path("d.csv").write_bytes(as_csv(rows))
    assert main(["init", "d.csv"]) == 1
    assert "--pad-rows" in capsys.readouterr().err
    assert readings(rows, "--pad-rows")[0] == SETS


def test_fasttexts_lines():
    single = "".join(f"__label__{label} {text}\n\n" for text, label in SINGLE)
    assert judgements(described(single.encode(), name="d.txt")) == sorted(SINGLE)
    sets = "".join(f"{' '.join(f'__label__{tag}' for tag in tags)} {text}\n" for text, tags in TAGS)
    dataset = described(sets.encode(), name="d.train")
    assert (judgements(dataset), new_texts("d.train", dataset)) == (SETS, TEXTS)


def test_parquets_class_names_are_used():
    def parquet(labels, feature):
        metadata = {"huggingface": json.dumps({"info": {"features": {"label": feature}}})}
        output = io.BytesIO()
        pq.write_table(
            pa.table({"text": [*TEXTS, "Not labelled."][: len(labels)], "label": labels}, metadata=metadata), output
        )
        return judgements(described(output.getvalue(), name="d.parquet"))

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
    assert judgements(described(Path("texts.parquet").read_bytes(), name="d.parquet")) == sorted(SINGLE)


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
