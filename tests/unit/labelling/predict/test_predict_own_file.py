"""`init` and `predict` with no run, and `label()`, on files as people have them and a scripted model."""

import json
import os
import pickle
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import priorscope
import pytest
import yaml
from priorscope.backends.requests import Reply
from priorscope.cli.main import main
from priorscope.common import files
from priorscope.labelling import new_rows
from priorscope.labelling.init import starter
from priorscope.labelling.predict.new_texts import find_labelled
from sklearn.metrics import f1_score
from support import scripted
from support.browser import chromium
from support.data import retweets, words
from support.steps import run_steps

MODEL = "scripted/m"


def reviews(count, seed=0, noise=0.15):
    """The model's states tell `good` from `poor`. Three in four texts of the north are good, and one of the south."""
    random = np.random.default_rng(seed)
    region = random.choice(["north", "south"], count)
    good = random.random(count) < np.where(region == "north", 0.75, 0.25)
    texts = [f"{words(random)} {'good' if each else 'poor'}" for each in good]
    truth = np.where(good ^ (random.random(count) < noise), "pos", "neg")
    return pd.DataFrame({"text": texts, "label": truth, "region": region})


@pytest.fixture(autouse=True)
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    scripted.install(monkeypatch, m=scripted.knows_but_cannot_say, e=scripted.encodes_good)
    monkeypatch.setattr(starter, "is_english", lambda texts: True)
    monkeypatch.setattr(starter, "ENGLISH_ENCODER", "scripted/e")

    def command(arguments, status=0):
        assert main(shlex.split(arguments)) == status, capsys.readouterr()
        return "".join(capsys.readouterr())

    return command


def configure(rows, dataset=(), **experiment):
    rows.to_csv("d.csv", index=False)
    grid = {"study": "calibration", "models": MODEL, "datasets": "d", "shots": 2, "seeds": [0, 1], "folds": 3}
    config = {"datasets": {"d": {"train": "d.csv", **dict(dataset)}}}
    config["experiments"] = {"e": grid | {"selection": "balanced", "methods": ["readout"]} | experiment}
    Path("config.yaml").write_text(yaml.safe_dump(config))
    return config


def new_file(rows):
    rows.rename(columns={"label": "truth"}).to_csv("new.csv", index=False)


def record(stem="new"):
    return json.loads(Path(f"{stem}-labelled.json").read_text())


def test_two_commands_on_a_partly_labelled_file_and_the_same_from_python(command, caplog):
    truth = reviews(200)
    rows = truth.assign(label=truth["label"].where(truth.index % 3 == 0))
    rows.loc[4, "text"] = None
    rows.to_csv("all.csv", index=False)
    command(f"init all.csv --text text --label label --model {MODEL}")
    output = command("predict all.csv --by region")
    result, yours = pd.read_csv("all-labelled.csv"), rows["label"].notna()
    assert "67 of the 200 rows were labelled already" in output
    assert "1 of the 200 rows have no text" in output
    assert (
        result["labelled_by"].fillna("").tolist()
        == np.where(yours, "you", np.where(rows.index == 4, "", "model")).tolist()
    )
    assert result["predicted_label"][yours].tolist() == rows["label"][yours].tolist()
    assert result.loc[4, "predicted_label":].isna().all()
    assert result["review_rank"][yours].min() > result["review_rank"][~yours].max() == 132
    # Out of fold, a wrongly labelled row of yours keeps the probability that its text speaks for.
    assert ((result["predicted_probability_pos"] > 0.5) == rows["text"].str.contains("good"))[yours].mean() > 0.85
    assert record("all")["expected"]["settings"] == 7
    by = pd.read_csv("all-labelled.by.csv").query("label == 'pos'").set_index("group")
    for region, labels in truth.drop(4).groupby("region")["label"]:
        assert by.at[region, "low"] <= (labels == "pos").mean() <= by.at[region, "high"]
    assert pd.read_csv("all-labelled.differences.csv")["p_holm"].max() < 0.05

    rows = rows.set_axis([f"row {number}" for number in rows.index])
    with caplog.at_level("INFO"):
        labels = priorscope.label(rows, rows, model=MODEL, by="region")
    assert "Computed 0 requests" in caplog.text
    assert labels.rows.index.equals(rows.index)
    pd.testing.assert_frame_equal(labels.rows.reset_index(drop=True).fillna(np.nan), result, check_dtype=False)
    pd.testing.assert_frame_equal(labels.shares, pd.read_csv("all-labelled.shares.csv"), check_dtype=False)
    assert labels.expected.macro_f1.value == record("all")["expected"]["macro_f1"]["value"]
    assert "Shares by region" in labels._repr_html_()
    labels.save("saved.csv")
    assert Path("saved.csv").read_text() == Path("all-labelled.csv").read_text()
    assert Path("saved.by.csv").read_text() == Path("all-labelled.by.csv").read_text()


def test_label_takes_numbers_sets_and_annotators():
    rows, new = reviews(40), reviews(6, 1)[["text"]].assign(mixed=[1, "a", None, 2.5, (), 3])
    numbers = priorscope.label(rows.assign(label=rows["label"] == "pos").astype({"label": int}), new, method="tfidf")
    assert set(numbers.rows["label"]) <= {0, 1}
    assert numbers.rows["mixed"].tolist() == new["mixed"].tolist()
    sets = rows.assign(label=[[label, region] for label, region in zip(rows["label"], rows["region"], strict=True)])
    assert len(priorscope.label(sets, new, model=MODEL, method="hidden").shares) == 4
    votes = pd.concat([rows.assign(who=name) for name in ("ann", "bob", "cyd")])
    by_bob = priorscope.label(votes, new, annotator="who", model=MODEL, annotators="bob")
    assert list(by_bob.rows.filter(like="label_by")) == ["label_by_bob"]
    assert by_bob.expected.settings == 6
    with pytest.raises(priorscope.PriorscopeError, match=r"^`new` has no column 'year'"):
        priorscope.label(rows, new, by="year")


def test_a_data_frame_keeps_its_blank_rows_and_is_recorded_by_its_cells():
    rows, new = reviews(30), reviews(4, 1)[["text"]]
    new.loc[2] = None
    for name, frame in {"first": new, "again": new.copy(), "other": new[::-1]}.items():
        result = priorscope.label(rows, frame, method="tfidf")
        assert result.rows["label"].isna().equals(frame["text"].isna())
        result.save(f"{name}-labelled.csv")
    assert record("first")["input"] == record("again")["input"] != record("other")["input"]


def test_the_choice_among_learners_is_allowed_for(command):
    """With labels that are pure noise, the luckiest learner's own figure would be above what any reaches."""
    learners, quoted, luckiest = ["affine", "hidden", "readout"], [], []
    new_file(reviews(5, 99))
    for seed in range(3):
        configure(reviews(40, seed, noise=0.5), methods=learners, seeds=[0])
        figures = []
        for flag in ["", *(f"--method {name}" for name in learners)]:
            command(f"predict new.csv {flag}")
            figures.append((record()["expected"]["macro_f1"]["value"], record()["setting"]["method"]))
        assert figures[0][1] == max(figures[1:])[1]
        quoted.append(figures[0][0])
        luckiest.append(max(figures[1:])[0])
    assert np.mean(quoted) < np.mean(luckiest) - 0.02


@pytest.mark.parametrize("methods", [["tfidf", "readout"], ["readout"]])
def test_a_baseline_has_one_figure_and_needs_no_model(command, methods):
    new_file(reviews(5, 1))
    config = configure(reviews(45, noise=0.3), methods=methods)
    output = command("predict new.csv --method tfidf --model nobody/nothing")
    without_a_run = record()["expected"]["macro_f1"]["value"]
    assert ("nobody" in output + Path("new-labelled.html").read_text(), "beat" in output) == (False, False)
    assert "TF-IDF baseline" not in Path("new-labelled.html").read_text()
    run_steps(config)
    command("predict new.csv --method tfidf")
    in_run = pd.read_csv("results/e/estimates.csv").query("kind == 'baseline' and method == 'TF-IDF'")["macro_f1"]
    assert [record()["expected"]["macro_f1"]["value"], in_run.item()] == pytest.approx([without_a_run] * 2)


def test_a_lambda_that_was_not_run_gets_its_own_quality_and_reviews_get_a_learner(command, monkeypatch):
    def says_it(request):
        reply, is_good = scripted.knows_but_cannot_say(request), "good" in request.query
        scores = (-3.0 - is_good, -4.5 + 2 * is_good) if "poor" in request.query or is_good else (-1.0, -3.0)
        return type(reply)(scores, states=reply.states)

    scripted.install(monkeypatch, m=says_it)
    rows = reviews(45, noise=0)
    new_file(rows)
    run_steps(config := configure(rows, methods=["in_context", "majority"]))
    command("predict new.csv --lambda 0.3")
    labelled, expected = pd.read_csv("new-labelled.csv"), record()["expected"]
    assert (record()["setting"]["method"], record()["setting"]["lambda"], expected["settings"]) == (
        "in_context",
        0.3,
        1,
    )
    own = f1_score(labelled["truth"] == "pos", labelled["probability_pos"] > 0.5, average="macro")
    assert expected["macro_f1"]["value"] == pytest.approx(own, abs=0.02)

    reviews(4, 1).to_csv("checked.csv", index=False)
    config["datasets"]["d"]["reviewed"] = "checked.csv"
    Path("config.yaml").write_text(yaml.safe_dump(config))
    run_steps(config)
    command("predict new.csv")
    assert record()["learns"]
    assert "People also reviewed 4 of" in Path("new-labelled.html").read_text()


@pytest.mark.parametrize("after_a_run", [False, True])
def test_a_model_that_lost_is_said_to_have_missed_the_labels(command, monkeypatch, after_a_run):
    scripted.install(monkeypatch, m=lambda request: Reply((-20.0, -21.0)))
    new_file(reviews(5, 1))
    config = configure(reviews(45, noise=0), methods=["tfidf", "affine"])
    if after_a_run:
        run_steps(config)
    assert "The language model was not chosen, perhaps for this reason" in command("predict new.csv")
    assert "was not chosen" not in command("predict new.csv --method tfidf")


@pytest.mark.parametrize("name", ["batch", "tfidf"])
def test_a_method_of_ones_own_wins_over_the_built_in_one_of_its_name(command, name):
    Path("mine.py").write_text("def always_last(evidence):\n    return 0 * evidence.test + [0, 1]\n")
    new_file(reviews(30, 1))
    config = configure(reviews(20), methods=[name]) | {"methods": {name: {"function": "mine.py:always_last"}}}
    Path("config.yaml").write_text(yaml.safe_dump(config))
    run_steps(config)
    command("predict new.csv")
    assert set(pd.read_csv("new-labelled.csv")["label"]) == {"pos"}
    assert "a method of our own" in Path("new-labelled.html").read_text()


def test_rows_beyond_fit_size_enter_the_shares(command, monkeypatch):
    rows = reviews(150)
    new_file(reviews(400, 1))
    configure(rows, fit_size=30)
    output = command("predict new.csv")
    assert "Of the 150 labelled rows, 30 were learnt from" in output or "Of the 150 labelled rows, 29" in output
    assert "and 150 correct the shares" in output
    whole = pd.read_csv("new-labelled.csv")
    monkeypatch.setattr(new_rows.open_new_rows.__wrapped__, "__defaults__", (70,))  # rows in a chunk
    command("predict new.csv")
    pd.testing.assert_frame_equal(pd.read_csv("new-labelled.csv"), whole)


@pytest.mark.parametrize("after_a_run", [False, True])
def test_predict_learns_from_more_rows_than_a_run(command, after_a_run):
    new_file(reviews(5, 1))
    config = configure(reviews(1100), methods=["majority", "tfidf"], seeds=[0], shots=0, folds=2)
    if after_a_run:
        run_steps(config)
        assert set(pd.read_csv("results/e/estimates.csv")["training_rows"]) == {1000}
    command("predict new.csv")
    assert (record()["training_rows"], record()["expected"]["rows"], record()["expected"]["settings"]) == (
        1100,
        1100,
        2,
    )


@pytest.mark.parametrize(
    ("method", "after_a_run", "keys"),
    [("blend", False, {}), ("blend", True, {}), ("original", True, {}), ("readout", False, {"multilabel": True})],
)
def test_long_labelled_rows_only_stay_out_of_prompts(command, monkeypatch, method, after_a_run, keys):
    asked = []
    monkeypatch.setattr(scripted.Scripted, "too_long", lambda self, requests: asked.extend(requests) or {})
    rows = reviews(80, noise=0)
    is_long = rows.index % 4 == 0
    rows.loc[is_long, "text"] = "endless " * 40 + rows["text"]
    rows.loc[is_long, "label"] = rows["label"].map({"pos": "neg", "neg": "pos"})  # which no classifier would give
    rows.loc[60:, "label"] = ""
    study = {"study": "annotators", "prompting": []} if keys else {}
    config = configure(rows, {"max_characters": 60, "drop_labels": [""], **keys}, methods=[method], **study)
    if keys:
        del config["experiments"]["e"]["selection"]
        Path("config.yaml").write_text(yaml.safe_dump(config))
    if after_a_run:
        run_steps(config)
    command("predict d.csv")
    result = pd.read_csv("d-labelled.csv")[:60]
    assert (set(result["labelled_by"]), result["predicted_label"].tolist()) == ({"you"}, rows["label"][:60].tolist())
    assert record("d")["sample_rows"] == 60
    assert record("d")["training_rows"] == {"original": 0, "blend": 58, "readout": 60}[method]  # less the 2 shots
    prompts = [request for request in asked if request.continuations]
    assert not any("endless" in request.prefix for request in prompts)
    assert 60 < max(len(request.query) for request in prompts) < 90


def test_a_sampled_row_stays_in_the_sample_when_its_text_is_reviewed(command):
    rows = reviews(40, noise=0)
    pd.concat([rows, rows[:10], reviews(20, 1)]).pipe(new_file)
    rows[:10].assign(label=rows["label"].mask(rows.index == 0, {"pos": "neg", "neg": "pos"}[rows["label"][0]])).to_csv(
        "checked.csv"
    )
    configure(rows, {"reviewed": "checked.csv"})
    assert "A review disagrees with your first label for 1 labelled row" in command("predict new.csv")
    result = pd.read_csv("new-labelled.csv")
    assert result["labelled_by"].tolist() == ["you"] * 40 + ["reviewed"] * 10 + ["model"] * 20
    assert (result["label"] != result["truth"])[:50].tolist() == [row == 40 for row in range(50)]
    assert record()["sample_rows"] == 40


def test_a_copy_of_a_labelled_text_has_its_label_and_probability_and_is_not_to_be_checked(command):
    rows = reviews(60, noise=0)
    rows.loc[:3, "label"] = rows["label"].map({"pos": "neg", "neg": "pos"})  # against what the text says
    configure(rows, shots=0)
    new_file(pd.concat([rows, rows[:4], reviews(30, 1)]))
    command("predict new.csv")
    result, page = pd.read_csv("new-labelled.csv"), Path("new-labelled.html").read_text()
    shown = result[["label", "probability_pos"]]
    assert shown[60:64].to_numpy().tolist() == shown[:4].to_numpy().tolist()
    assert result["review_rank"][60:64].min() > 30
    assert not any(text in page for text in rows["text"])


def test_a_page_that_lists_some_differences_names_the_file_with_all(command):
    rows = reviews(400, noise=0.5).assign(region=np.arange(400) % 10)
    configure(rows[:300], shots=0)
    new_file(rows)
    command("predict new.csv --by region --method majority")
    count = len(pd.read_csv("new-labelled.differences.csv"))
    assert f"15 of the {count} rows, and <code>new-labelled.differences.csv" in Path("new-labelled.html").read_text()


BROKEN_NAMES = """return [...document.querySelectorAll("th, td.words")].filter(cell => {
    const range = document.createRange();
    range.selectNodeContents(cell);
    return /^[A-Za-z]+$/.test(cell.textContent) && range.getClientRects().length > 1;
}).map(cell => cell.textContent)"""


@pytest.mark.slow
def test_on_a_phone_no_class_name_breaks_and_plausible_labels_need_no_hover(command):
    names = ["Macroeconomics", "Telecommunications", "Transportation", "Environment", "Immigration", "Agriculture"]
    rows = reviews(120).assign(label=np.random.default_rng(0).choice(names, 120))
    configure(rows[:90], shots=0)
    new_file(rows)
    command("predict new.csv --method majority --by region")
    plausible = pd.read_csv("new-labelled.csv").set_index("review_rank")["plausible"][1]
    with chromium() as page:
        phone = {"width": 360, "height": 740, "deviceScaleFactor": 1, "mobile": False}
        page.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
        page.get(Path("new-labelled.html").resolve().as_uri())
        assert page.execute_script("return document.documentElement.scrollWidth") <= phone["width"]
        assert page.execute_script(BROKEN_NAMES) == []
        page.find_element("css selector", "#review summary").click()
        assert plausible in page.find_element("id", "review").text


def test_classes_that_are_too_rare_or_never_right_are_named_first(command):
    rows = reviews(90, noise=0)
    rows.loc[:6, ["text", "label"]] = [[f"{number * 7919} poor", "rare"] for number in range(7)]
    configure(rows, methods=["hidden"], shots=6)
    new_file(reviews(20, 1))
    printed = command("predict new.csv --method majority")
    few, missed = record()["warnings"][:2]
    assert "1 class has under 10 labelled rows, too few to learn or test well: 'rare' (7)." in few
    assert "examples took 2 of those rows" in few
    assert "no row of 2 classes right (F1 0)" in missed
    for text in (printed, Path("new-labelled.html").read_text()):
        assert text.index("under 10 labelled rows") < text.index("(F1 0)") < text.index("Expect macro-F1")
    new_file(pd.concat([rows, reviews(20, 1)]))
    command("predict new.csv --method majority")
    assert pd.read_csv("new-labelled.shares.csv", index_col="label")["low"]["rare"] >= 7 / 110 - 1e-6  # coded already


def test_the_record_has_no_text_and_no_path_of_this_machine(command, tmp_path, monkeypatch):
    rows = reviews(30).replace({"label": {"pos": "/r/news"}})
    new_file(reviews(5, 1))
    config = configure(rows, {"train": str(tmp_path / "d.csv"), "labels": ["neg", "/r/news"]})
    (project := tmp_path / "project").mkdir()
    (project / "mine.py").write_text("def same(evidence):\n    return evidence.test\n")
    config["methods"] = {"mine": {"function": f"{project}/mine.py:same"}}
    config["experiments"]["e"]["methods"].append("mine")
    (project / "config.yaml").write_text(yaml.safe_dump(config))
    monkeypatch.chdir(project)
    command(f"predict {tmp_path}/new.csv --out {project}/new-labelled.csv --configfile {project}/config.yaml")
    saved, page = (Path(f"new-labelled.{suffix}").read_text() for suffix in ("json", "html"))
    assert [sum(text in file for text in rows["text"]) for file in (saved, page)] == [0, 2]
    assert str(tmp_path) not in saved
    assert "[labelled text 2]" in record()["prompt"]
    assert record()["command"].startswith("priorscope predict new.csv --out=new-labelled.csv --configfile=config.yaml")
    assert "/r/news" in record()["config"]["datasets"]["d"]["labels"]


def test_only_an_unchanged_file_of_ours_is_replaced(command):
    configure(reviews(20))
    new_file(reviews(5, 1))
    Path("x.csv").write_text("unrelated")

    def kept(flags):
        before = set(Path().glob("*edited*"))
        command(f"predict new.csv {flags}")
        return [path.read_text() for path in set(Path().glob("*edited*")) - before]

    assert kept("--out x.csv") == ["unrelated"]
    assert kept("--out x.xlsx") == kept("--out x.csv --method majority") == kept("--out x.xlsx") == []
    Path("x.csv").write_text("corrected")
    assert kept("--out x.csv") == ["corrected"]
    Path("x.shares.csv").write_text(shares := Path("x.shares.csv").read_text() + "my sum,1")
    assert kept("--out x.csv") == [shares]
    Path("x.json").unlink()
    Path("x.csv").write_text("again")
    assert kept("--out x.csv") == ["again"]


def test_what_a_killed_command_left_is_removed(command, tmp_path, monkeypatch):
    configure(reviews(20))
    new_file(reviews(5, 1))
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    killed = """
import os, pathlib, signal
from priorscope.common.files import atomic, scratch_folder
with scratch_folder() as folder, atomic(pathlib.Path("x.csv")) as partial:
    (folder / "texts").touch(), partial.touch(), os.kill(os.getpid(), signal.SIGKILL)
"""
    subprocess.run([sys.executable, "-c", killed], env=os.environ | {"TMPDIR": str(scratch)}, check=False)
    assert len(list(tmp_path.rglob(".*.tmp"))) == 2
    with files.scratch_folder() as in_use:
        command("predict new.csv")
        assert list(tmp_path.rglob(".*.tmp")) == [in_use]


def test_a_read_only_folder_is_named_before_any_scoring(command, monkeypatch):
    def refuse(**_):
        raise PermissionError(13, "Permission denied")

    configure(reviews(20))
    new_file(reviews(5, 1))
    monkeypatch.setattr(tempfile, "TemporaryFile", refuse)  # permissions do not hold for root
    assert command("predict new.csv", status=1).startswith("Error: Cannot write to")
    assert not Path("cache").exists()


def test_a_fitted_classifier_can_be_pickled_without_its_model():
    rows = reviews(30)
    classifier = priorscope.FewShotClassifier(MODEL, method="readout", shots=2).fit(rows["text"], rows["label"])
    probabilities, stored = classifier.predict_proba(["so good", "poor"]), pickle.dumps(classifier)
    assert b"Scripted" not in stored
    np.testing.assert_array_equal(pickle.loads(stored).predict_proba(["so good", "poor"]), probabilities)


@pytest.mark.parametrize("keys", [{}, {"near_copies": "warn"}, {"cluster": "original"}])
def test_near_copies_flatter_unless_they_are_grouped(command, keys):
    configure(retweets(0), keys, methods=["tfidf"], seeds=[0])
    new_file(retweets(1))
    command("predict new.csv --assume shift")
    assert pd.read_csv("new-labelled.csv")["label"].notna().all()  # though the probabilities may tie
    output = command("predict new.csv --assume sample")  # the two classes are equally large, as if picked by class
    level, share = record()["expected"]["macro_f1"], record()["shares"][0]
    assert ("80 labelled texts are near copies" in output) == ("near_copies" in keys)
    if "near_copies" not in keys:
        assert (level["low"] < 0.45, level["high"] < 0.8, share["high"] - share["low"] > 0.45) == (True, True, True)
        command("predict d.csv")
        assert pd.read_csv("d-labelled.csv").groupby("sample_cluster")["original"].nunique().tolist() == [1] * 20
        assert "in 20 clusters" in Path("new-labelled.html").read_text()
    else:
        assert level["low"] > 0.85


def test_sampling_probabilities_weigh_the_shares_and_the_quality(command):
    """The south is labelled nine times as often as the north, and only there do the labels follow the texts."""
    truth = reviews(1000, noise=0)
    north = truth["region"] == "north"
    truth.loc[north, "label"] = "pos"
    chance = np.where(north, 0.04, 0.36)
    picked = np.random.default_rng(1).random(len(truth)) < chance
    configure(truth.assign(chance=chance)[picked], {"sampling_probability": "chance"})
    new_file(truth)
    command("predict new.csv")
    labelled, share = pd.read_csv("new-labelled.csv"), record()["shares"][1]
    assert share["low"] < (truth["label"] == "pos").mean() < share["high"]
    assert labelled["sampling_probability"].fillna(0).tolist() == np.where(picked, chance, 0).tolist()
    reached = f1_score(truth["label"], np.where(truth["text"].str.contains("good"), "pos", "neg"), average="macro")
    assert record()["expected"]["macro_f1"]["low"] < reached < record()["expected"]["macro_f1"]["high"] < 0.97


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--by year", "has no column 'year'"),
        ("--by side", "needs that column in the labelled file too"),
        ("--by region --assume shift", "--by cannot be used with --assume shift"),
        ("--by region --reference east", "is no group of region"),
        ("--annotators ann", "names no annotators"),
    ],
)
def test_a_request_that_cannot_be_met_is_refused_before_any_scoring(command, flags, message):
    configure(reviews(20))
    new_file(reviews(5, 1).assign(side="left"))
    assert message in command(f"predict new.csv {flags}", status=1)
    assert not list(Path().glob("cache/**/*.parquet"))


@pytest.mark.parametrize(
    ("empty_set", "coded", "yours"),
    [("none", range(30), 30), (None, range(30), 30), (None, [*range(15), *range(45, 60)], 60)],
    ids=["none is written", "the end is blank", "the middle is blank"],
)
def test_a_blank_among_label_sets_is_no_label_or_gets_a_warning(command, empty_set, coded, yours):
    truth = reviews(60, noise=0)
    sets = truth["label"].map({"pos": "joy; hope", "neg": empty_set}).mask(truth.index % 7 == 0, "joy")
    truth.assign(label=sets.where(truth.index.isin(coded))).to_csv("all.csv", index=False)
    flag = "" if empty_set else " --blank none" if yours == 60 else " --blank none-until-last"
    command("init all.csv --text text --label label --multilabel" + flag)
    output = command("predict all.csv --method tfidf")
    assert record("all")["labelled_by"]["you"] == yours
    assert ("No row was left to label" in output) == (yours == 60)
    lists = truth.assign(
        label=[["joy"] * (label == "pos") if row < 30 else None for row, label in truth["label"].items()]
    )
    assert (priorscope.label(lists, lists, multilabel=True, method="tfidf").rows["labelled_by"] == "you").sum() == 30


@pytest.mark.parametrize("column", ["sampling_probability", "sample_prob"])
def test_probabilities_that_the_config_does_not_name_still_weigh_the_shares(command, column):
    rows = reviews(40).assign(**{column: [0.1, 0.5] * 20})
    new_file(reviews(50, 1))
    shares = []
    for keys in ({}, {"sampling_probability": column}):
        configure(rows, keys)
        assert ("weight them by its inverse" in command("predict new.csv --method majority")) == (not keys)
        shares.append(record()["shares"][1]["share"])
    assert shares == pytest.approx([np.average(rows["label"] == "pos", weights=1 / rows[column])] * 2, abs=0.01)


def test_a_file_of_repeats_is_no_sample_of_distinct_texts(command):
    configure(reviews(60))
    new_file(reviews(200, 1).iloc[[*range(200), *[0] * 60]])
    assert "repeats texts far more often" in command("predict new.csv")


@pytest.mark.parametrize(
    ("new", "places"),
    [
        ([("", 1, ""), ("", 1, "b"), ("", 1, "a"), ("", 2, ""), ("", 2, "")], [-1, 1, 0, 2, 4]),  # by text and label
        ([("y", 1, ""), ("x", 1, ""), ("z", 9, "")], [1, 0, 2]),  # by id, also where a text was mended
        ([("x", 7, ""), ("y", 8, ""), ("z", 1, "")], [-1, -1, 0]),  # another file's ids mean other texts
        ([("", 3, ""), ("", 3, "")], [3, 3]),  # a review holds for every copy
        ([("", 2, ""), ("", 2, "")], [2, 4]),  # but for a sampled row
    ],
)
def test_which_rows_are_labelled_already(new, places):
    columns = ["example_id", "key", "cell"]
    labelled = pd.DataFrame([("x", 1, "a"), ("y", 1, "b"), ("z", 2, "a"), ("r", 3, "b")], columns=columns)
    labelled.loc[4] = ("s", 2, "b")
    found = find_labelled(labelled.assign(split=["train"] * 3 + ["reviewed"] * 2), pd.DataFrame(new, columns=columns))
    assert found.tolist() == places


@pytest.mark.parametrize("sample_in_file", [False, True])
def test_under_shift_a_method_that_sees_the_whole_file_is_one_classifier_for_all_rows(
    command, monkeypatch, sample_in_file
):
    scripted.install(monkeypatch, m=lambda request: Reply((-2.0, -1.0) if "good" in request.query else (-1.0, -2.0)))
    rows = reviews(900, noise=0)
    file = pd.concat([rows[rows["label"] == "neg"][:270], rows[rows["label"] == "pos"][:30]])
    sample = (file if sample_in_file else rows.drop(file.index)).groupby("label").sample(30, random_state=0)
    new_file(file)
    run_steps(configure(sample, methods=["batch"], seeds=[0]))
    printed = command("predict new.csv --assume shift")
    assert (record()["assume"], record()["shares"][1]["share"]) == ("shift", pytest.approx(0.1, abs=0.001))
    assert "if a class's texts are alike in those rows and in the file" in printed


def test_the_methods_paragraph_says_why_more_rows_were_tested_than_learnt_from(command):
    configure(reviews(40), shots=4)
    new_file(reviews(5, 1))
    for method, is_redrawn in (("tfidf", True), ("readout", False)):
        command(f"predict new.csv --method {method}")
        page = Path("new-labelled.html").read_text()
        assert "learnt from 36 of them, since 4 were" in page
        assert (record()["expected"]["rows"] > 36, "averaged over several draws" in page) == (is_redrawn, is_redrawn)
        assert ("(the 40, less those not learnt from" in page) != is_redrawn
