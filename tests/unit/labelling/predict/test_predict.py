"""`predict` from a finished experiment to its files, on a scripted model."""

import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml
from priorscope.cli.main import main
from priorscope.fewshot import learners
from priorscope.labelling.predict import labeller
from support import scripted
from support.steps import run_steps
from support.workflow import write_rows

EXPERIMENT = {"study": "calibration", "models": "scripted/m", "datasets": "d", "shots": 4, "seeds": [0, 1]}
EXPERIMENT |= {"selection": "balanced", "folds": 3, "methods": ["batch", "readout"]}


def texts(count, start=0, good_share=0.25):
    """The model's states tell `good` from `poor`. A tenth of the labels are noise."""
    random = np.random.default_rng(start)
    good = random.random(count) < good_share
    labels = np.where(good ^ (random.random(count) < 0.1), "+", "<b>-")
    return [(f"text {start + n} is {'good' if good[n] else 'poor'}", labels[n]) for n in range(count)]


def configure(dataset=(), **experiment):
    entry = {"train": "d.csv", "labels": ["<b>-", "+"], **dict(dataset)}
    config = {"datasets": {"d": entry}, "experiments": {"e": EXPERIMENT | experiment}}
    Path("config.yaml").write_text(yaml.safe_dump(config))
    return config


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        scripted.install(patch, m=scripted.knows_but_cannot_say)
        write_rows(folder / "d.csv", [("text", "label"), *texts(150)])
        write_rows(folder / "new.csv", [("text", "truth"), *texts(300, 1000)])
        run_steps(configure())
    return folder


@pytest.fixture
def predict(finished, tmp_path, monkeypatch, capsys):
    shutil.copytree(finished, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    scripted.install(monkeypatch, m=scripted.knows_but_cannot_say)

    def predict(arguments="new.csv", status=0):
        assert main(["predict", *shlex.split(arguments)]) == status
        return "".join(capsys.readouterr())

    return predict


def labelled(name="new-labelled.csv"):
    return pd.read_csv(name).replace("'+", "+")


def test_a_repeated_predict_fits_nothing_until_a_label_changes(predict, monkeypatch):
    fits, fit = [], learners.logistic_regression
    monkeypatch.setattr(learners, "logistic_regression", lambda *given: fits.append(1) or fit(*given))

    def fitted():
        fits.clear()
        predict("new.csv --method readout")
        return len(fits), Path("new-labelled.csv").read_bytes()

    count, rows = fitted()
    assert (count > 0, fitted()) == (True, (0, rows))
    [remembered] = Path("cache/labelled").glob("*.safetensors")
    remembered.write_bytes(remembered.read_bytes()[:100])
    assert fitted() == (count, rows)
    (text, label), *others = texts(150)
    write_rows(Path("d.csv"), [("text", "label"), (text, "+" if label != "+" else "<b>-"), *others])
    changed = fitted()
    shutil.rmtree("cache/labelled")
    assert (changed[1] != rows, changed[1]) == (True, fitted()[1])


def test_labels_sets_shares_and_the_record(predict):
    output = predict()
    rows, shares, record = (
        labelled(),
        labelled("new-labelled.shares.csv"),
        json.loads(Path("new-labelled.json").read_text()),
    )
    assert list(rows) == [
        "text",
        "truth",
        "label",
        "probability_<b>-",
        "probability_+",
        "plausible",
        "review_rank",
        "labelled_by",
    ]
    assert ((rows["label"] == "+") == rows["text"].str.contains("good")).mean() > 0.95
    assert (
        np.mean([truth in plausible for truth, plausible in zip(rows["truth"], rows["plausible"], strict=True)]) > 0.85
    )
    confidence = np.where(rows["label"] == "+", rows["probability_+"], rows["probability_<b>-"])
    assert (np.diff(confidence[rows["review_rank"].argsort()]) >= 0).all()
    assert sorted(rows["review_rank"]) == list(range(1, 301))
    assert list(shares) == ["label", "share", "low", "high", "counted"]
    assert shares["low"][1] < (rows["truth"] == "+").mean() < shares["high"][1]
    assert shares["counted"][1] == pytest.approx((rows["label"] == "+").mean())
    chosen = pd.read_csv("results/e/estimates.csv").query("kind == 'chosen'").iloc[0]
    assert (record["setting"]["method"], record["expected"]["macro_f1"]["value"]) == (
        "readout",
        pytest.approx(chosen["macro_f1"]),
    )
    assert "Computed 300 requests" in output
    assert len(output.splitlines()) < 10
    page = Path("new-labelled.html").read_text()
    assert ("<b>-" not in page, "&lt;b&gt;-" in page) == (True, True)

    before = Path("new-labelled.csv").read_bytes()
    shutil.rmtree("results")
    assert "Computed 0 requests" in predict(record["command"].removeprefix("priorscope predict"))
    assert Path("new-labelled.csv").read_bytes() == before


def test_batch_calibration_makes_counts_equal_but_not_the_shares(predict):
    predict("new.csv --method batch")
    shares = labelled("new-labelled.shares.csv")
    assert shares["counted"][1] == pytest.approx(0.5, abs=0.08)
    assert shares["low"][1] < (labelled()["truth"] == "+").mean() < shares["high"][1] < 0.45


def test_a_model_that_is_no_better_than_the_baselines_is_said_to_be(predict, capsys):
    assert "does not beat the better baseline" in predict("new.csv --method batch")
    assert main(["summary"]) == 0
    summary = " ".join(capsys.readouterr().out.split())
    assert "beat the better baseline (Majority 0." in summary  # TF-IDF reads "good" as well
    assert re.search(r"baselines (and that setting all )?learnt from \d+ labelled rows", summary)


def test_another_mixture_is_noticed_and_a_class_may_be_missing(predict, tmp_path):
    write_rows(tmp_path / "good.csv", [("text",), *((text,) for text, _ in texts(80, 5000, good_share=1))])
    assert "in the file (--assume shift)" in predict("good.csv")
    assert labelled("good-labelled.shares.csv")["share"][1] > 0.9
    assert "as --assume sample says" in predict("good.csv --assume sample")
    assert json.loads(Path("good-labelled.json").read_text())["assume"] == "sample"
    assert not re.search("random sample|learnt nothing", predict("good.csv --assume shift"))
    assert json.loads(Path("good-labelled.json").read_text())["expected"]["macro_f1"]["value"] < 0.6  # one is missed
    assert labelled("good-labelled.shares.csv")["share"][1] > 0.9


def test_a_rows_label_does_not_depend_on_the_rest_of_the_file(predict, tmp_path):
    predict()
    write_rows(tmp_path / "one.csv", [("text",), (labelled()["text"][7],)])
    predict("one.csv")
    assert labelled("one-labelled.csv")["probability_+"][0] == pytest.approx(labelled()["probability_+"][7], abs=1e-6)
    assert labelled("one-labelled.shares.csv")[["low", "high"]].to_numpy().tolist() == [[0, 1], [0, 1]]


def test_the_likeliest_label_on_request(predict):
    predict("new.csv --decide likeliest")
    assert ((labelled()["label"] == "+") == (labelled()["probability_+"] > 0.5)).all()


def test_without_held_out_scores_only_the_released_columns_are_written(predict):
    predict()
    output = predict("new.csv --method original --shots 2")
    assert "Computed 300 requests" in output
    assert "For class shares" in output
    assert list(labelled())[2:] == ["label", "probability_<b>-", "probability_+", "labelled_by"]
    assert sorted(path.name for path in Path().glob("new-labelled*")) == ["new-labelled.csv"]


def test_reviewed_rows_keep_their_label_and_enter_no_estimate(predict, monkeypatch):
    predict()
    rows = pd.read_csv("new-labelled.csv").sort_values("review_rank")
    rows.assign(label=rows["truth"]).head(20).to_csv("checked.csv", index=False)
    run_steps(configure({"reviewed": "checked.csv"}))
    assert "Computed 0 requests" in predict()
    again, record = labelled().loc[rows.index[:20]], json.loads(Path("new-labelled.json").read_text())
    assert again["label"].tolist() == again["truth"].tolist() == again["plausible"].tolist()
    assert again["review_rank"].min() == 281
    assert (record["reviewed_rows"], record["expected"]["rows"]) == (20, 150)
    monkeypatch.setattr(labeller, "MOST_ROWS_WITH_STATES", 100)
    predict("new.csv --out long.csv")
    pd.testing.assert_frame_equal(labelled("long.csv"), labelled())


def test_a_long_file_stores_no_states_and_still_resumes(predict, monkeypatch):
    states = sorted(Path("cache/states").rglob("*.parquet"))
    monkeypatch.setattr(labeller, "MOST_ROWS_WITH_STATES", 100)
    assert "Computed 300 requests" in predict("new.csv --out long.csv")
    assert sorted(Path("cache/states").rglob("*.parquet")) == states
    assert "Computed 0 requests" in predict("new.csv --out again.csv")
    monkeypatch.setattr(labeller, "MOST_ROWS_WITH_STATES", 1000)
    predict("new.csv --out short.csv")
    for name in ("again.csv", "short.csv"):
        pd.testing.assert_frame_equal(labelled(name), labelled("long.csv"))


@pytest.mark.parametrize("out", ["d.csv", "link.csv", "hard.csv", "absent/../new.csv", "results/e/metrics.csv"])
def test_an_input_is_never_the_output(predict, out):
    Path("link.csv").symlink_to("d.csv")
    Path("hard.csv").hardlink_to("d.csv")
    assert "is an input" in predict(f"new.csv --out {out}", status=1)


def test_no_new_file_replaces_an_input_and_no_new_column_renames_a_released_one(predict):
    Path("x.json").write_text('[{"text": "good", "plausible": "mine"}]')
    Path("x.html").write_text("mine")
    predict("x.json --out x.csv")
    assert (json.loads(Path("x.json").read_text())[0]["plausible"], Path("x.html").read_text()) == ("mine", "mine")
    assert {"x.2.json", "x.2.html", "x.shares.csv"} <= {path.name for path in Path().iterdir()}
    assert list(labelled("x.csv"))[2::3] == ["label", "predicted_plausible"]


def test_corrections_in_the_labelled_file_are_not_overwritten(predict):
    predict()
    edited = Path("new-labelled.csv").read_text().replace("text 1000", "my note")
    Path("new-labelled.csv").write_text(edited)
    assert "kept as new-labelled-edited-1.csv" in predict()
    assert Path("new-labelled-edited-1.csv").read_text() == edited


def test_a_file_that_is_sorted_meanwhile_keeps_each_label_with_its_text(predict, monkeypatch):
    def sorting(request):
        pd.read_csv("new.csv").head(300).sort_values("truth").to_csv("new.csv", index=False)
        scripted.install(monkeypatch, m=scripted.knows_but_cannot_say)
        return scripted.knows_but_cannot_say(request)

    scripted.install(
        monkeypatch,
        m=lambda request: (sorting if "text 1000 " in request.query else scripted.knows_but_cannot_say)(request),
    )
    predict()
    assert ((labelled()["label"] == "+") == labelled()["text"].str.contains("good")).mean() > 0.95


def test_other_columns_come_back_as_they_were(predict):
    table = pa.table(
        {"text": ["@me good", " poor"], "id": pa.array([7, None]), "tags": [["a"], []], "note": ["=1+1", "  x"]}
    )
    pq.write_table(table, "typed.parquet")
    predict("typed.parquet --out out.parquet")
    assert pq.read_table("out.parquet").select(table.column_names).equals(table)
    assert "A leading apostrophe was put in" in predict("typed.parquet --out out.csv")
    rows = pd.read_csv("out.csv", dtype=str, keep_default_na=False)
    assert rows[["text", "id", "note"]].to_numpy().tolist() == [["'@me good", "7", "'=1+1"], [" poor", "", "  x"]]
    assert "apostrophe" not in predict("typed.parquet --out out.xlsx")
    cells = list(openpyxl.load_workbook("out.xlsx").active.iter_rows())[1]
    assert [(cell.value, cell.data_type) for cell in cells[:5]] == [
        ("@me good", "s"),
        (7, "n"),
        ("['a']", "s"),
        ("=1+1", "s"),
        ("+", "s"),
    ]


@pytest.mark.parametrize(("classes", "rows", "shots"), [(2, 12, 3), (77, 231, 24)])
def test_init_to_predict_with_few_rows_or_many_classes(predict, tmp_path, classes, rows, shots):
    write_rows(
        tmp_path / "odd.csv",
        [("text", "label"), *((f"on topic{n % classes} {n}", f"c{n % classes}") for n in range(rows))],
    )
    assert (
        main(["init", "odd.csv", "--model", "scripted/m", "--encoder", "scripted/e", "--configfile", "odd.yaml"]) == 0
    )
    config = yaml.safe_load(Path("odd.yaml").read_text())
    experiment = config["experiments"]["main"]
    assert (experiment["shots"], experiment["folds"], experiment.get("held_out", 8)) == ([shots], 5, 8)
    output = predict("odd.csv --configfile odd.yaml --method hidden")
    assert len(labelled("odd-labelled.shares.csv")) == classes
    assert "does not" in output  # the scripted model knows nothing of these topics
    assert ("every figure is rough" in output) == (rows == 12)
