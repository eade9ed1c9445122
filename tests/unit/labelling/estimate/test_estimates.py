"""`estimate`, against published fits, plain regressions and files as people have them."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from priorscope import PriorscopeError, estimate, label
from priorscope.cli.main import main
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

COLUMNS = {"human": "person", "machine": "model"}


def posts(rows=1500, labelled=300):
    """The model calls the posts of one party rude too often."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"party": random.choice(["left", "right"], rows), "age": random.normal(size=rows).round(2)})
    rude = random.random(rows) < expit(frame["age"] - 0.5)
    said = random.random(rows) < np.where(rude, 0.9, np.where(frame["party"] == "right", 0.5, 0.05))
    frame["truth"], frame["model"] = np.where(rude, "rude", "civil"), np.where(said, "rude", "civil")
    frame["shared"] = 1 * (random.random(rows) < expit(1.5 * rude - 1))
    return frame.assign(person=frame["truth"].where(frame.index < labelled), thread=frame.index // 5)


def regression(frame, formula="person ~ party + age", **options):
    return estimate(frame, **COLUMNS, formula=formula, positive="rude", **options).full_regression.set_index("term")


@pytest.mark.parametrize(
    ("data", "options"),
    [
        ("PanChen", {}),
        ("data_unequal", {"sampling_probability": "sample_prob"}),
        ("data_time", {"family": "linear"}),
    ],
)
def test_the_fits_that_dsl_publishes(reference, data, options):
    expected = pd.read_csv(reference / "published/dsl/expected.csv").query("data == @data").reset_index()
    human, formula = expected["predicted"][0], expected["formula"][0].replace("as.factor", "C")
    path = reference / f"published/dsl/{data}.csv"
    fit = estimate(path, human=human, machine=f"pred_{human}", formula=formula, **options).regression
    assert len(fit) == len(expected)
    assert ((fit["estimate"] - expected["estimate"]).abs() < 0.3 * expected["se"]).all()
    assert fit["se"].tolist() == pytest.approx(expected["se"].tolist(), rel=0.15)


def test_the_published_share_of_polite_requests(reference):
    path = reference / "published/politeness/politeness_dataset_human_incomplete.csv"
    shares = estimate(path, human="Prediction_human", machine="Prediction_gpt-4o", recode="polite=1").shares
    assert shares["label"].tolist() == ["0", "1"]
    assert shares["share"][1] == pytest.approx(0.5133, abs=0.005)
    assert shares["counted"][1] == pytest.approx(0.7354, abs=1e-4)


def test_with_every_row_labelled_it_is_the_plain_regression_with_clustered_errors():
    frame = posts(labelled=1500)
    fit = regression(frame, cluster="thread")
    terms, rude = np.column_stack([np.ones(1500), frame["party"] == "right", frame["age"]]), frame["truth"] == "rude"
    plain = LogisticRegression(C=np.inf, fit_intercept=False, tol=1e-10).fit(terms, rude)
    means = plain.predict_proba(terms)[:, 1]
    bread = np.linalg.inv(terms.T * means * (1 - means) @ terms)
    scores = (terms * (rude.to_numpy() - means)[:, None]).reshape(300, 5, 3).sum(axis=1)
    assert fit["estimate"].tolist() == pytest.approx(plain.coef_[0], abs=1e-5)
    assert fit["se"].tolist() == pytest.approx(
        np.sqrt(np.diag(bread @ scores.T @ scores @ bread) * 300 / 299), rel=1e-4
    )


@pytest.mark.parametrize(
    ("formula", "family", "term"),
    [
        ("person ~ party + age", "logistic", "party[T.right]"),
        ("person ~ factor(party)", "linear", "C(party)[T.right]"),
        ("shared ~ person * party", "logistic", "person:party[T.right]"),
        ("shared ~ C(person)", "linear", "C(person)[T.1]"),
    ],
)
def test_the_correction_removes_the_models_bias_on_either_side_of_the_formula(formula, family, term):
    frame = posts(12_000, 3000)
    true = regression(frame.assign(person=frame["truth"]), formula, family=family)["estimate"][term]
    fit = regression(frame, formula, family=family).loc[term]
    assert abs(fit["estimate"] - true) < 3 * fit["se"] < abs(fit["naive"] - true)


def test_a_group_with_too_many_labelled_rows_is_corrected_by_its_own_mean_error():
    frame = posts(6000, 6000)
    frame["person"] = frame["person"].where(
        frame.groupby("party").cumcount() < np.where(frame["party"] == "left", 100, 500)
    )
    result = estimate(frame, **COLUMNS, by="party", formula="person ~ party - 1", family="linear", positive="rude")
    shares = result.by.query("label == 'rude'")
    assert result.regression["estimate"].tolist() == pytest.approx(shares["share"].tolist(), abs=0.005)
    widths = [(table["high"] - table["low"]).tolist() for table in (result.regression, shares)]
    assert widths[0] == pytest.approx(widths[1], rel=0.15)


def test_the_command_writes_the_files_and_repeats_itself(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    frame = posts().replace({"party": {"left": "=left <i>"}})
    frame.to_csv("posts.csv", index=False, na_rep="NA", sep=";")
    flags = ["--human", "person", "--machine", "model", "--by", "party", "--out", "x"]
    assert main(["estimate", "posts.csv", *flags, "--formula", "person ~ age", "--positive", "Rude"]) == 0
    assert "'NA' is read as no label" in capsys.readouterr().out
    result = estimate(frame, **COLUMNS, by="party", formula="person ~ age", positive="rude")
    headers = {
        "shares": "label share low high counted",
        "by": "by group label share low high counted labelled_rows",
        "differences": "by group reference label difference low high p p_holm",
        "regression": "term estimate se low high p",
    }
    for name, header in headers.items():
        table = pd.read_csv(f"x.{name}.csv")
        assert list(table) == header.split()
        pd.testing.assert_frame_equal(table.select_dtypes("number"), getattr(result, name).select_dtypes("number"))
    assert pd.read_csv("x.by.csv")["group"][0] == "'=left <i>"
    assert "<i>" not in (tmp_path / "x.html").read_text()
    record = json.loads((tmp_path / "x.json").read_text())
    assert record["shares"][1]["alone"] == pytest.approx((frame["person"] == "rude").sum() / 300)
    assert "from 300 labelled texts, taken to be a simple random sample" in record["methods"]

    (tmp_path / "x.shares.csv").write_text("label,share,low,high,counted,my note")
    assert main(["estimate", "posts.csv", *flags]) == 0
    assert not (tmp_path / "x.regression.csv").exists()
    assert "my note" in (tmp_path / "x.shares-edited-1.csv").read_text()


def test_a_file_of_predict_needs_no_column_names():
    frame = posts().assign(labelled_by=np.repeat(["you", "reviewed", "model", ""], [300, 50, 1140, 10]))
    rude = np.where(frame["model"] == "rude", 0.8, 0.1)
    labels = frame["truth"].where(frame.index < 350, frame["model"])
    frame = frame.assign(label="", predicted_label=labels)
    frame = frame.assign(predicted_probability_civil=1 - rude, predicted_probability_rude=rude)
    expected = estimate(frame.assign(model=rude)[:1490], **COLUMNS, positive="rude").shares
    for columns in ({}, {"human": "person", "machine": "predicted_label"}):
        result = estimate(frame, **columns)
        assert (result.record.rows, result.record.labelled_rows, result.record.reviewed_rows) == (1490, 300, 50)
        assert result.shares["share"].tolist() == pytest.approx(expected["share"].tolist())


@pytest.mark.parametrize(
    ("kind", "treatment"),
    [
        ("labels", "favours no class"),
        ("probabilities", "favours no class"),
        ("predict", "favours no class"),
        ("sets", "the empty set"),
    ],
)
def test_the_methods_say_how_blank_labels_of_the_model_were_treated(kind, treatment):
    def estimated(blank):
        frame = posts()
        is_answered, rude = ~frame.index.isin(blank), np.where(frame["model"] == "rude", 0.8, 0.1)
        frame["model"] = pd.Series(rude if kind == "probabilities" else frame["model"]).where(is_answered)
        if kind != "predict":
            return estimate(frame, **COLUMNS, positive="rude", multilabel=kind == "sets")
        ours = {"label": frame["person"].fillna(frame["model"])}
        rude[~is_answered] = 0.5
        ours |= {"probability_civil": 1 - rude, "probability_rude": rude}
        return estimate(pd.DataFrame(ours).assign(labelled_by=np.where(frame.index < 300, "you", "model")))

    result = estimated(range(290, 330))
    assert (result.record.rows, result.record.labelled_rows) == (1500, 300)
    assert re.search(
        f"The model gave no label to 40 of the texts. Such texts were kept, [^.]*{treatment}", result.methods
    )
    assert "no label" not in estimated([]).methods


def test_a_file_of_predict_keeps_its_clusters(tmp_path):
    random = np.random.default_rng(0)
    texts = [" ".join("".join(random.choice(list("abcdefghijk"), 5)) for _ in range(6)) for _ in range(60)]
    frame = pd.DataFrame({"text": texts, "label": random.choice(["a", "b"], 60)}).loc[np.repeat(range(60), 3)]
    frame = frame.reset_index(drop=True).assign(text=lambda rows: rows["text"] + " " + rows.index.astype(str))
    labelled = label(frame[:90], frame[["text"]], method="tfidf", near_copies="group", cache_dir=str(tmp_path))
    assert labelled.rows["sample_cluster"].nunique() == 30
    pd.testing.assert_frame_equal(estimate(labelled.rows).shares, labelled.shares, check_dtype=False)


def test_a_file_of_predict_may_have_label_sets():
    cells = ["a; b", "a", "none", "a; b"] * 10
    frame = pd.DataFrame({"label": cells, "probability_a": 0.7, "probability_b": 0.5, "labelled_by": "you"})
    assert estimate(frame).shares["share"].tolist() == pytest.approx([0.75, 0.5])


def test_labels_are_matched_in_any_spelling_and_recoded():
    frame = posts()
    expected = estimate(frame, **COLUMNS).shares["share"].tolist()
    shouted = frame.assign(model=frame["model"].str.upper() + " ")
    numbered = frame.assign(person=frame["person"].map({"civil": 0, "rude": 1}))
    booleans = numbered.assign(model=frame["model"] == "rude")
    for changed, recode in [(shouted, None), (numbered, {"rude": 1}), (numbered, "rude=1,civil=0"), (booleans, None)]:
        assert estimate(changed, **COLUMNS, recode=recode).shares["share"].tolist() == pytest.approx(expected)


def changed(column, rows, value):
    frame = posts().assign(chance=0.2)
    frame[column] = frame[column].astype(object)
    frame.loc[rows, column] = value
    return frame


@pytest.mark.parametrize(
    ("frame", "options", "note"),
    [
        (changed("model", slice(290, 309), "spam"), {}, "The model gave 'spam' to 20 of the rows, and no person did"),
        (changed("person", 3, "civli"), {}, "If it is a slip for 'civil'"),
        (changed("person", posts().eval("party == 'left' and index > 60"), None), {"by": "party"}, "one stretch"),
        (changed("model", slice(0, 9), None), {}, "model is blank in 10 of the rows"),
        (changed("party", slice(0, 9), None), {"by": "party"}, "party is blank in 10 of 1,500 rows"),
        (
            changed("party", slice(298, 400), "green"),
            {"by": "party", "assume": "sample"},
            "No estimate for party green",
        ),
        (changed("age", slice(0, 9), "NA"), {"formula": "person ~ age"}, "leaves out 10 of 1,500 rows"),
        (changed("party", slice(297, 400), "nz"), {"formula": "person ~ party", "family": "linear"}, "party[T.nz]"),
        (changed("thread", slice(0, 299), 0), {"cluster": "thread"}, "all in one cluster"),
        (changed("model", slice(0, 299), posts()["truth"][:300]), {}, "agrees with person in all 300"),
        (changed("person", posts()["model"] == "civil", None), {}, "do not look like a random sample"),
    ],
)
def test_what_is_amiss_gets_a_note(frame, options, note):
    result = estimate(frame, **COLUMNS, positive="rude", **options)
    assert note in " ".join(result.warnings)
    assert "nan" not in result.page().partition("<body>")[2]
    assert result.shares.query("label == 'spam'")["share"].isna().all()
    assert result.regression.query("term == 'party[T.nz]'")["estimate"].isna().all()


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (posts(labelled=0), {}, "No row has a person's label in person"),
        (posts(), {"human": None}, "human='person'"),
        (posts(), {"machine": "party"}, "party has none of the labels of person"),
        (posts(), {"by": "parti"}, "Did you mean 'party'"),
        (posts(), {"recode": "polite=1"}, "neither column has the label 'polite'"),
        (changed("chance", 7, 0), {"sampling_probability": "chance"}, "row 7: .* above 0"),
        (changed("chance", 700, 0), {"sampling_probability": "chance"}, "no labelled row stands for them"),
        (posts(), {"formula": "person ~ age", "positive": None}, "with `positive`"),
        (posts(), {"formula": "shared ~ age"}, "must use the label"),
        (posts(), {"formula": "person ~ (age"}, "cannot be used"),
        (posts(), {"formula": "person ~ wrong(age)"}, "no column 'wrong'"),
        (posts(), {"formula": "person ~ log(age)"}, "no finite value"),
        (posts(), {"formula": "age ~ person"}, "`family` linear"),
        (changed("age", 3, "old"), {"formula": "person ~ age"}, "age holds numbers, and also 'old'"),
    ],
)
def test_mistakes(frame, options, message):
    with pytest.raises(PriorscopeError, match=message):
        estimate(frame, **COLUMNS | {"positive": "rude"} | options)


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (posts(), {"formula": "person ~ truth"}, "perfectly separated"),
        (posts(), {"formula": "I(truth == 'rude') ~ person"}, "perfectly separated"),
        (
            changed("age", slice(0, 299), posts()["truth"][:300].eq("rude") * 9 + posts()["age"][:300]),
            {"formula": "person ~ age"},
            "perfectly separated",
        ),
        (changed("party", slice(300, 400), "nz"), {"formula": "person ~ party"}, r"cannot determine party\[T.nz\]"),
        (changed("thread", slice(0, 299), 0), {"formula": "person ~ age", "cluster": "thread"}, "one cluster"),
        (posts(), {"formula": "person ~ age", "assume": "shift"}, "needs the labelled rows to be a random sample"),
    ],
)
def test_a_regression_that_has_no_fit_leaves_the_shares(frame, options, message):
    result = estimate(frame, **COLUMNS, positive="rude", **options)
    assert re.search(message, result.warnings[-1])
    assert (result.regression.empty, "regression" in result.methods) == (True, False)
    others = {key: value for key, value in options.items() if key != "formula"}
    pd.testing.assert_frame_equal(result.shares, estimate(frame, **COLUMNS, **others).shares)


def test_the_command_says_what_it_assumed(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    frame = posts(3000)
    frame["person"] = frame.groupby("truth").sample(150, random_state=0)["truth"]
    frame.to_csv("posts.csv", index=False)
    command = ["estimate", "posts.csv", "--human", "person", "--machine", "model", "--by", "party", "--out", "x"]
    for flags, assume in ([], "shift"), (["--assume", "sample"], "sample"):
        assert main([*command, *flags]) == 0
        record = json.loads((tmp_path / "x.json").read_text())
        assert (record["assume"], (tmp_path / "x.by.csv").exists()) == (assume, assume == "sample")
        for text in (capsys.readouterr().out, (tmp_path / "x.html").read_text()):
            assert ("equally many rows" in text, f"--assume {assume}" in text) == (True, True)
        assert ("label shift" in record["methods"]) == (assume == "shift")


def test_the_first_rows_of_a_sorted_file_get_no_figure_anywhere(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    frame = posts(3000).sort_values("age", ignore_index=True)
    frame.assign(person=frame["truth"][:300]).to_csv("posts.csv", index=False)
    flags = ["--human", "person", "--machine", "model", "--formula", "person ~ age", "--positive", "rude", "--out", "x"]
    assert main(["estimate", "posts.csv", *flags]) == 0
    printed, record = capsys.readouterr().out, json.loads((tmp_path / "x.json").read_text())
    assert ("one stretch" in printed, "%" in printed, "Coefficients of" in printed) == (True, False, False)
    assert (record["assume"], "not estimated" in record["methods"]) == (None, True)
    assert pd.read_csv("x.shares.csv")[["share", "low", "high"]].isna().all(axis=None)
    assert not (tmp_path / "x.regression.csv").exists()


@pytest.mark.parametrize("spelling", ["{}; {}", "{}|{}", "{},{}", "['{}', '{}']"])
def test_each_label_of_a_set_gets_the_share_that_it_has_alone(spelling):
    frame = posts()
    frame["seen"] = frame["shared"].mask(frame.index % 9 == 0, 1)

    def cells(rude, shared):
        both = spelling.format("Shared", "rude")
        return np.array(["none", "shared", "rude", both])[2 * (rude == "rude") + shared]

    sets = {"person": cells(frame["truth"], frame["shared"]), "model": cells(frame["model"], frame["seen"])}
    sets = pd.DataFrame(sets).assign(person=lambda rows: rows["person"][:300])
    result = estimate(sets, **COLUMNS, recode="shared=passed on")
    assert result.shares["label"].tolist() == ["passed on", "rude"]
    assert result.shares.iloc[1, 1:].tolist() == pytest.approx(estimate(frame, **COLUMNS).shares.iloc[1, 1:].tolist())
    assert len(estimate(sets, **COLUMNS, multilabel=False).shares) == 4


def test_a_comma_in_a_class_makes_no_set_without_asking():
    frame = posts().replace({"rude": "No, not civil", "civil": "Yes, a lot"})
    assert len(estimate(frame, **COLUMNS).shares) == 2
    frame = posts().replace({"rude": "arts, media, sport"}).replace({"civil": "arts"})
    with pytest.raises(PriorscopeError, match="multilabel=True"):
        estimate(frame, **COLUMNS)


def test_a_column_named_as_in_dsl_holds_the_sampling_probabilities():
    frame = posts().assign(chance=lambda rows: np.where(rows["party"] == "left", 0.1, 0.3))
    found = estimate(frame.rename(columns={"chance": "sample_prob"}), **COLUMNS).shares
    pd.testing.assert_frame_equal(found, estimate(frame, **COLUMNS, sampling_probability="chance").shares)


def test_the_pages_styles_do_not_reach_a_notebook():
    frame = pd.DataFrame({"human": ["a", "b", None] * 10, "machine": ["a", "a", "b"] * 10})
    shown = estimate(frame, human="human", machine="machine")._repr_html_()
    assert shown.startswith("<iframe")
    assert "<style" not in shown


def test_sampling_probabilities_may_be_written_as_a_spreadsheet_does():
    frame = posts()
    written = [(0.1, 0.3), ("0,1", "0,3"), ("10%", " 30 %")]
    frames = [frame.assign(chance=np.where(frame["party"] == "left", *pair)) for pair in written]
    clean, *others = (estimate(each, **COLUMNS, sampling_probability="chance").shares for each in frames)
    assert not clean.equals(estimate(frame, **COLUMNS).shares)
    for shares in others:
        pd.testing.assert_frame_equal(shares, clean)


def test_a_file_of_predict_that_was_saved_again_gives_the_same_or_an_error(tmp_path):
    frame = posts()
    rude = np.where(frame["model"] == "rude", 0.75, 0.125)
    ours = frame.assign(label=frame["person"].fillna(frame["model"]), probability_civil=1 - rude, probability_rude=rude)
    ours = ours.assign(labelled_by=np.where(frame["person"].notna(), "you", "model"))
    ours.to_csv(tmp_path / "points.csv", index=False)
    ours.to_csv(tmp_path / "commas.csv", index=False, sep=";", decimal=",")
    for columns, outcome in (({}, "label"), ({"human": "person", "machine": "probability_rude"}, "person")):
        options = columns | {"formula": f"{outcome} ~ age", "positive": "rude"}
        points, commas = (estimate(tmp_path / name, **options) for name in ("points.csv", "commas.csv"))
        pd.testing.assert_frame_equal(commas.shares, points.shares)
        pd.testing.assert_frame_equal(commas.regression, points.regression)
    retyped = ours.assign(labelled_by=ours["labelled_by"].mask(ours.index < 100, " You"))
    pd.testing.assert_frame_equal(estimate(retyped).shares, estimate(ours).shares)
    with pytest.raises(PriorscopeError, match="labelled_by has 'me'"):
        estimate(retyped.replace(" You", "me"))
    ours["probability_rude"] = ours["probability_rude"].astype(object).mask(ours.index == 7, "high")
    with pytest.raises(PriorscopeError, match="row 7: probability_rude must be from 0 to 1, and it is 'high'"):
        estimate(ours)


@pytest.mark.parametrize("cells", ["1,500|2,250|800", "1.500,5|2,5|3", "1,5|2.5|3", "1 500|2 250,5|3"])
def test_a_mark_that_may_separate_thousands_is_refused(cells):
    with pytest.raises(PriorscopeError, match=r"age has numbers such as .* separate thousands"):
        regression(posts().assign(age=cells.split("|") * 500))


@pytest.mark.parametrize("tied", [0, 1])
def test_tied_probabilities_agree_with_neither_class(tied):
    person = np.tile([0, 1, tied, 1 - tied], 25)
    frame = pd.DataFrame({"person": person, "model": np.where(np.arange(100) % 4 == 2, 0.5, 0.1 + 0.8 * person)})
    assert estimate(frame, human="person", machine="model").record.agreement == pytest.approx(0.75)
