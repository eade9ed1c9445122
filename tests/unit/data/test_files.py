"""Encodings, quotes, nested values, damaged files and limits, in every format."""

import gzip
import json
import re

import pandas as pd
import pytest
from priorscope.common.errors import PriorscopeError
from priorscope.config.base import validated
from priorscope.config.files import DataFile
from priorscope.data import loading
from priorscope.data.files import limits
from priorscope.data.reading import Reader
from support.data import load
from support.exports import EXPORTS, as_csv, as_json, as_jsonl, as_xlsx, as_zip


@pytest.fixture
def read(tmp_path):
    def read(name, content, column="text", **keys):
        """A column's cells, and the notes."""
        (tmp_path / name).write_bytes(content)
        reader = Reader()
        cells = reader.read(validated(DataFile, {"path": str(tmp_path / name), **keys}, ""), [column])[column]
        return cells.tolist(), " ".join(reader.notes)

    return read


def saved(text, encoding, count=5):
    return as_csv([["text", "label"], *[[text, "x"]] * count], encoding)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Zażółć gęślą jaźń, źle działa", "cp1250"),
        ("Příliš hezký kůň úpěl ódy", "cp1250"),
        ("привет как дела", "cp1251"),
        ("这件商品很好用", "gbk"),
        ("Die Straße ist schön und grün", "mac_roman"),
        ("café", "utf-16"),
    ],
)
def test_an_encoding_is_detected(read, text, encoding):
    texts, notes = read("f.csv", saved(text, encoding))
    assert (texts, "is read as" in notes) == ([text] * 5, encoding != "utf-16")


@pytest.mark.parametrize("text", ["∗Loud Voice∗ RT @user 😂😂😂", "cafÃ© â€™", "→→→ ©®™", "#$%^&*!!@@", "مرحبا؟؟؟"])
def test_odd_but_valid_utf_8_stays_as_it_is(read, text):
    assert read("f.csv", saved(text, "utf-8")) == ([text] * 5, "")


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_the_first_accent_may_come_late(read, encoding):
    texts = [*["plain words " * 21] * 5000, "the café was déjà closed"]
    assert read("f.csv", as_csv([["text"], *zip(texts)], encoding))[0] == texts


def test_a_single_accented_letter_is_not_read_as_a_printers(read):
    texts = [*(f"The bus was late on day {day}" for day in range(10)), "Émile was late"]
    assert read("f.csv", as_csv([["text"], *zip(texts)], "cp1252"))[0] == texts


def test_a_stated_encoding_is_obeyed_or_refused(read):
    with pytest.raises(PriorscopeError, match=r"cannot be read as utf-8.*`encoding`"):
        read("f.csv", saved("café", "cp1252"), encoding="utf-8")
    with pytest.raises(PriorscopeError, match="'klingon' is not an encoding"):
        read("f.csv", b"text\na\n", encoding="klingon")


def test_tsv_quotes_follow_one_rule_that_is_stated(read):
    quoted, stray = b'text\tlabel\n"fine"\ta\n', b'"fine" I said\tb\n'
    for content, rule, first in ((quoted, "csv", "fine"), (quoted + stray, "none", '"fine"')):
        texts, notes = read("f.tsv", content)
        assert (texts[0], f"`quoting: {rule}`" in notes) == (first, True)
        texts, notes = read("f.tsv", content, quoting="none")
        assert (texts[0], notes) == ('"fine"', "")
    with pytest.raises(PriorscopeError, match="row 3: a quote is not closed"):
        read("f.tsv", quoted + stray, quoting="csv")


def test_nested_values_become_columns(read):
    content = as_jsonl([{"data": {"text": "a"}, "said": [{"who": "p"}, {"who": "q"}]}, {"data": {"text": "b"}}])
    assert read("f.jsonl", content, "data.text")[0] == ["a", "b"]
    assert read("f.jsonl", content, fields={"text": "said[-1].who"})[0] == ["q", ""]
    cells, notes = read("f.jsonl", content, "one.who", responses={"one": "said"})
    assert (cells, "left out 1 record with no response" in notes) == (["p", "q"], True)


LONG = "word " * 200_001
LONG_FRAME = pd.DataFrame({"text": ["fine", LONG]})


@pytest.mark.parametrize(
    ("name", "content", "keys", "message"),
    [
        ("f.json", lambda: b"[" * 100_000, {}, "nested too deeply"),
        ("f.jsonl", lambda: b'{"text": "a"}\n{"text": ' + b"[" * 900 + b"]" * 900 + b"}", {}, "nested too deeply"),
        ("f.json", lambda: b'[{"text": ' + b"1" * 5000 + b"}]", {}, "too many digits"),
        ("f.json", lambda: b'[{"text": "a"}, {"text": "\\ud800"}]', {}, "row 2: a \\u escape is half a character"),
        ("f.json", lambda: as_json({"text": {"0": "a"}}), {}, "needs `orient: columns`"),
        ("f.json", lambda: as_json({"text": ["a"], "label": []}), {"orient": "columns"}, "does not fit `orient"),
        (
            "f.json",
            lambda: as_json([{"a": [1], "b": [1, 2]}]),
            {"responses": {"text": "a", "y": "b"}},
            "differ in length",
        ),
        ("f.json", lambda: as_json([{"a": 1}]), {"fields": {"text": "a[["}}, "no JMESPath expression"),
        ("f.json", lambda: as_json([{"a": 1}]), {"fields": {"text": "keys(a)"}}, "row 1: `responses` or `fields`"),
        (
            "f.jsonl",
            lambda: as_jsonl([{"text": "fine"}, {"text": LONG}]),
            {},
            "row 2: its text has 1,000,005 characters",
        ),
        ("f.parquet", LONG_FRAME.to_parquet, {}, "row 2: its text has 1,000,005 characters"),
        ("f.txt", lambda: f"fine\n{LONG}".encode(), {"format": "lines"}, "row 2: its text has 1,000,005 characters"),
        ("f.csv", lambda: b"," * 200_000, {}, "200,001 cells, and the limit is 100,000"),
        ("f.xlsx", lambda: as_zip({"xl/sharedStrings.xml": b" " * 21_000_000}), {}, "the limit is 100 times"),
        (
            "f.xlsx",
            lambda: as_xlsx([["text", "age"], ["a", "#NULL!"], ["#REF!", 3]]),
            {},
            "row 3: its text is the spreadsheet error",
        ),
        ("f.csv", lambda: as_xlsx([["text"]]), {}, "A workbook or an archive needs its own suffix"),
        ("f.zip", lambda: as_zip({"a.csv": "text"}), {}, "Name its `member`: a.csv"),
        ("f.rds", lambda: b"X", {}, "Save it as xlsx or CSV"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_wrong_or_over_a_limit_is_named(read, name, content, keys, message):
    with pytest.raises(PriorscopeError, match=re.escape(message)):
        read(name, content(), **keys)


def test_what_a_file_expands_to_is_limited(read, monkeypatch):
    monkeypatch.setattr(limits, "MOST_BYTES", 100_000)
    repeated = pd.DataFrame({"text": ["word " * 100] * 1000})
    for name, content, keys in (
        ("f.parquet", repeated.to_parquet(), {}),
        ("f.csv.gz", gzip.compress(repeated.to_csv().encode()), {}),
        ("f.zip", as_zip({"a.csv": repeated.to_csv()}), {"member": "a.csv"}),
    ):
        assert len(content) < 100_000
        with pytest.raises(PriorscopeError, match="the limit is 100,000"):
            read(name, content, **keys)


@pytest.mark.parametrize(
    "name", ["qualtrics.xlsx", "argilla.parquet", "spss.sav", "stata.dta", "plain.csv.gz", "qualtrics.zip"]
)
def test_a_file_that_is_cut_short_gets_one_error(read, tmp_path, name):
    whole = EXPORTS[name][1](tmp_path / name)
    for length in (0, 10, len(whole) // 2):
        with pytest.raises(PriorscopeError, match=re.escape(name)):
            read(name, whole[:length], "answer")


def test_a_dataset_that_leaves_out_long_texts_may_have_any(tmp_path):
    (tmp_path / "f.json").write_text(json.dumps([{"text": text, "label": text[0]} for text in ("a", "b", LONG)]))
    assert load(tmp_path / "f.json", max_characters=100)[0]["text"].tolist() == ["a", "b"]


def test_a_file_that_is_saved_while_it_is_read_is_refused(tmp_path, monkeypatch):
    path = tmp_path / "f.csv"
    path.write_text("text,label\na,x\nb,y\n")
    monkeypatch.setattr(loading, "sha256_of", lambda _: str(path.write_text("text,label\na,y\nb,x\nc,x\n")))
    with pytest.raises(PriorscopeError, match="changed while it was being read"):
        load(path)


@pytest.mark.parametrize(
    "content", ["[]", "{", '{"1": 2}', '{"1": {"text": "a", "annotations": "0,1", "annotators": "p"}}']
)
def test_a_file_that_is_not_in_a_loaders_layout_is_named(tmp_path, content):
    (tmp_path / "f.json").write_text(content)
    with pytest.raises(PriorscopeError, match=r"f\.json"):
        load("", train=[], loader="lewidi", files={"train": str(tmp_path / "f.json")})
