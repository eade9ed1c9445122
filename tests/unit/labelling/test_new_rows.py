"""A file to label is read once, and its own columns come back as they were."""

import datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from priorscope.config.datasets import DatasetSource
from priorscope.config.files import DataFile
from priorscope.labelling.new_rows import open_new_rows
from support.exports import TEXTS, as_csv, as_json, as_xlsx, qualtrics

DATASET = DatasetSource(train="train.csv")


def test_every_pass_sees_the_file_as_it_first_was(tmp_path):
    path = tmp_path / "new.csv"
    path.write_text("Text,,\nb,1,2\n\na,3,4\nc,5,6\n")
    with open_new_rows(DataFile(path=str(path)), DATASET, chunk_size=2) as new:
        path.write_text("text\na\nb\nc\n")
        assert new.count == 3
        for _ in range(2):
            assert [(chunk.texts, chunk.rows) for chunk in new.chunks()] == [(["b", "a"], [2, 4]), (["c"], [5])]
        assert next(new.chunks()).columns.column_names == ["Text", "", ""]


def test_parquet_types_are_kept(tmp_path):
    table = pa.table({"text": [" a ", "b"], "n": [1, None], "day": [datetime.date(2020, 1, 2)] * 2, "tags": [[1], []]})
    pq.write_table(table, tmp_path / "new.parquet")
    with open_new_rows(DataFile(path=str(tmp_path / "new.parquet")), DATASET, chunk_size=1) as new:
        assert pa.concat_tables(chunk.columns for chunk in new.chunks()).to_pydict() == table.to_pydict()
        assert [chunk.texts for chunk in new.chunks()] == [["a"], ["b"]]


def test_a_row_with_a_blank_text_is_kept(tmp_path):
    (tmp_path / "new.csv").write_text("id,text\n1,a\n2, \n")
    with open_new_rows(DataFile(path=str(tmp_path / "new.csv")), DATASET, chunk_size=1) as new:
        assert [chunk.texts for chunk in new.chunks()] == [["a"], [""]]


def first_chunk(path, content, dataset=DATASET):
    path.write_bytes(content)
    with open_new_rows(DataFile(path=str(path)), dataset) as new:
        return next(new.chunks())


def test_csv_cells_keep_their_spaces(tmp_path):
    chunk = first_chunk(tmp_path / "new.csv", b'text, code\n  a ,  007\nb, "c, d"\n" e",\n')
    assert chunk.columns.to_pydict() == {"text": ["  a ", "b", " e"], " code": ["  007", "c, d", ""]}
    assert chunk.texts == ["a", "b", "e"]


@pytest.mark.parametrize("name", ["new.xlsx", "new.json"])
def test_numbers_stay_numbers_unless_their_column_is_mixed(tmp_path, name):
    rows = [["text", "whole", "real", "mixed", "flag"], ["a", 1, 1, 1, True], ["b", None, 0.5, "x", False]]
    content = (
        as_xlsx(rows) if name == "new.xlsx" else as_json([dict(zip(rows[0], row, strict=True)) for row in rows[1:]])
    )
    columns = first_chunk(tmp_path / name, content).columns
    assert columns.schema.types == [pa.string(), pa.int64(), pa.float64(), pa.string(), pa.bool_()]
    assert columns.to_pylist()[1] == {"text": "b", "whole": None, "real": 0.5, "mixed": "x", "flag": False}


def test_a_surveys_further_header_rows_are_skipped_only_where_they_are(tmp_path):
    survey = DatasetSource(train={"path": "absent.csv", "header_rows": 3}, text="{Q1}")
    assert first_chunk(tmp_path / "new.csv", as_csv(qualtrics(3)[:5]), survey).texts == TEXTS[:2]
    (tmp_path / "train.csv").write_bytes(b"Q1,label\nWhy?,How?\na,x\n")
    survey = DatasetSource(train={"path": str(tmp_path / "train.csv"), "header_rows": 2}, text="{Q1}")
    assert first_chunk(tmp_path / "new.csv", b"Q1\nWhy?\nb\n", survey).texts == ["b"]
    assert first_chunk(tmp_path / "new.csv", b"Q1\na\nb\n", survey).texts == ["a", "b"]


def test_the_training_files_encoding_and_fields_are_borrowed_where_they_are_needed(tmp_path):
    czech = DatasetSource(train={"path": "train.csv", "encoding": "cp1250"})
    for encoding in ("cp1250", "utf-8"):
        assert first_chunk(tmp_path / "new.csv", "text\nhezký kůň\n".encode(encoding), czech).texts == ["hezký kůň"]
    turns = DatasetSource(train={"path": "train.json", "fields": {"text": "turns[-1].words"}})
    chunk = first_chunk(tmp_path / "new.json", as_json([{"turns": [{"words": "a"}, {"words": "b"}]}]), turns)
    assert (chunk.texts, chunk.columns.column_names) == (["b"], ["turns", "text"])
