"""`sample`, and the way on from its filled sheet."""

import shlex
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
import yaml
from priorscope import estimate
from priorscope.cli.main import main
from priorscope.common.errors import PriorscopeError
from support.workflow import ROOT


@pytest.fixture
def posts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    texts = [" ".join("".join(random.choice(list("abcdefghijk"), 5)) for _ in range(6)) for _ in range(400)]
    frame = pd.DataFrame({"text": texts, "party": np.repeat(["big", "small"], [360, 40])})
    frame["gpt"] = np.where(frame["party"] == "small", "rude", "civil")
    frame.to_csv("posts.csv", index=False)
    return frame


def sample(*flags, out="to-code.xlsx"):
    assert main(["sample", "posts.csv", "--out", out, *flags]) == 0
    return (pd.read_excel if out.endswith("xlsx") else pd.read_csv)(out)


def fill(rows):
    """As the model has them, with a note in a column of the person's own."""
    book = openpyxl.load_workbook("to-code.xlsx")
    sheet = book.worksheets[0]
    sheet["H1"], sheet["H2"] = "note", "hard"
    for row in range(2, rows + 2):
        sheet[f"B{row}"] = sheet[f"D{row}"].value
    book.save("to-code.xlsx")


def test_groups_get_equally_many_rows_and_each_row_its_probability(posts):
    drawn = sample("-n", "100", "--by", "party", out="x.csv")
    assert list(drawn) == ["text", "label", "party", "gpt", "sampling_probability", "source_row"]
    assert drawn["label"].isna().all()
    assert drawn["party"][:60].value_counts().tolist() == [30, 30]
    assert drawn.groupby("party")["sampling_probability"].max().tolist() == pytest.approx([60 / 360, 1])
    assert drawn["text"].tolist() == posts["text"][drawn["source_row"] - 2].tolist()


def test_repeats_are_drawn_as_often_as_they_occur_and_blank_texts_never(posts):
    posts.loc[:199, "text"], posts.loc[390:, "text"] = "the same", " "
    posts.to_csv("posts.csv", index=False)
    drawn = sample("-n", "195", out="x.csv")
    assert set(drawn["sampling_probability"]) == {0.5}
    assert 80 < (drawn["text"] == "the same").sum() < 120
    assert drawn["source_row"].max() < 392


def test_a_second_round_keeps_the_rows_the_labels_and_the_list(posts):
    first = sample("-n", "20", "--by", "party", "--labels", "civil, rude")
    fill(15)
    posts.sample(frac=1, random_state=0).to_csv("posts.csv", index=False)
    second = sample("-n", "40", "--by", "party")
    assert second["text"][:20].tolist() == first["text"].tolist()
    assert second["label"].dropna().tolist() == first["gpt"][:15].tolist()
    assert second["note"].dropna().tolist() == ["hard"]
    assert pd.read_excel("to-code-round-1.xlsx")["label"].count() == 15
    book = openpyxl.load_workbook("to-code.xlsx")
    [rule] = book.worksheets[0].data_validations.dataValidation
    assert (str(rule.sqref), rule.formula1) == ("B2:B41", "classes!$A$2:$A$3")
    assert [cell.value for cell in book["classes"]["A"]] == ["classes", "civil", "rude"]


def test_a_second_round_can_top_up_a_small_group(posts, capsys):
    first = sample("-n", "40")
    fill(40)
    second = sample("-n", "60", "--by", "party")
    assert set(second["text"][:40]) == set(first["text"])
    assert set(second["party"][40:]) == {"small"}
    assert (1 / second["sampling_probability"]).sum() == pytest.approx(400)
    assert "stopping early would bias" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["-n", "10"], "labelled rows that this draw would leave out"),
        (["-n", "1", "--by", "party"], "could never be picked"),
        (["--by", "parti"], "no column 'parti'"),
        (["--out", "posts.csv"], "is an input"),
        (["--out", "other.csv"], "is no file of `priorscope sample`"),
    ],
)
def test_nothing_is_lost_by_a_mistake(posts, tmp_path, capsys, flags, message):
    sample("-n", "20")
    fill(20)
    posts.to_csv("other.csv")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert main(["sample", "posts.csv", *flags]) == 1
    assert message in capsys.readouterr().err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_estimate_reads_the_filled_sheet_and_weighs_its_rows(posts):
    sample("-n", "60", "--by", "party")
    fill(50)
    for source, sheet in (("posts.csv", "to-code.xlsx"), (posts, pd.read_excel("to-code.xlsx"))):
        result = estimate(source, labelled=sheet, machine="gpt")
        assert result.record.labelled_rows == 50
        assert result.findings.full_shares["alone"].tolist() == pytest.approx([0.9, 0.1])


def init(file, capsys, *flags):
    """The dataset's keys, if any were written, and what was printed."""
    failed = main(["init", file, *flags, "--model", str(ROOT / "tests/released/model")])
    printed = "".join(capsys.readouterr())
    return None if failed else next(iter(yaml.safe_load(Path("config.yaml").read_text())["datasets"].values())), printed


def test_init_reads_the_filled_sheet_with_no_flag(posts, capsys):
    sample("-n", "60", "--by", "party", "--labels", "civil,rude,spam")
    assert "'label' is still empty" in init("to-code.xlsx", capsys)[1]
    fill(50)
    keys, _ = init("to-code.xlsx", capsys)
    assert (keys["text"], keys["label"], keys["labels"]) == ("{text}", "label", ["civil", "rude", "spam"])
    assert keys["sampling_probability"] == "sampling_probability"


@pytest.mark.parametrize("columns", [["text"], ["text", "party"], ["text", "party", "year"]])
def test_init_points_a_file_without_labels_to_sample(posts, capsys, columns):
    posts.assign(year=posts.index % 7)[columns].to_csv("new.csv", index=False)
    assert "priorscope sample" in init("new.csv", capsys)[1]


@pytest.mark.parametrize("machine", ["gpt", "Prediction_gpt-4o", "coder_llm", "model", "predicted label"])
def test_init_takes_no_model_for_a_person(posts, capsys, machine):
    frame = posts.rename(columns={"gpt": machine}).assign(coder=posts["gpt"].where(posts.index % 8 == 0))
    for columns in (["text", machine], ["text", machine, "coder"]):
        frame[columns].to_csv("both.csv", index=False)
        keys, printed = init("both.csv", capsys)
        assert keys is None
        assert f"{machine!r} may be a model's. `priorscope estimate`" in printed
    assert printed.index("--label coder ") < printed.index(f"--label {shlex.quote(machine)}")


@pytest.mark.parametrize("people", [["Anne", "Bo"], ["Anne"]])
def test_init_keeps_a_model_among_the_annotators_out_of_the_vote(posts, capsys, people):
    rows = posts[340:380].rename(columns={"gpt": "label"})
    pd.concat(rows.assign(annotator=name) for name in (*people, "gpt-4o")).to_csv("long.csv", index=False)
    assert "--machine gpt-4o" in init("long.csv", capsys)[1]
    keys, _ = init("long.csv", capsys, "--machine", "gpt-4o")
    assert (keys.get("machines") or keys["train"]["skip"]["annotator"]) == ["gpt-4o"]


def offered(capsys, *arguments):
    """The commands that are offered. Nothing may be written."""
    before = set(Path().iterdir())
    assert main(list(arguments)) == 1
    assert set(Path().iterdir()) == before
    return [shlex.split(line)[1:] for line in capsys.readouterr().err.splitlines() if line.startswith("  priorscope")]


def test_sample_asks_which_column_is_the_text_and_init_then_knows(posts, capsys):
    posts.rename(columns={"text": "said"}).assign(before=posts["text"].shift() * 2).to_csv("posts.csv", index=False)
    commands = offered(capsys, "sample", "posts.csv", "-n", "40")
    assert commands == [["sample", "posts.csv", "-n", "40", "--text", name] for name in ("said", "before")]
    assert main(commands[0]) == 0
    fill(40)
    assert init("to-code.xlsx", capsys)[0]["text"] == "{said}"


def test_estimate_asks_for_its_columns_and_about_a_class_na(posts, capsys):
    posts["gpt"] = np.resize(["EU", "NA", "SA", "SA"], len(posts))
    posts["mine"] = posts["gpt"].where(posts.index < 80)
    posts.to_csv("posts.csv", index=False)
    dropped, kept = offered(capsys, "estimate", "posts.csv")[:2]
    assert dropped[2:] == ["--human", "mine", "--machine", "gpt", "--missing", "NA"]
    for command, rows in ((dropped, 60), (kept, 80)):
        assert main(command) == 0
        assert f"corrected by {rows} labelled ones" in capsys.readouterr().out
    with pytest.raises(PriorscopeError, match="human='mine', machine='gpt'"):
        estimate(posts)
    with pytest.raises(PriorscopeError, match="`human` and `machine` must be two"):
        estimate(posts, human="gpt", machine="gpt")
    shares = estimate(posts, human="mine", machine="gpt", missing=False).shares
    assert shares.set_index("label")["share"]["NA"] == pytest.approx(0.25, abs=0.01)
