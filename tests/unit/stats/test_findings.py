"""Shares by group and their differences, against textbook formulas. `benchmarks/findings.py` has their coverage."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from priorscope import PriorscopeError
from priorscope.labelling.pages import groups_section
from priorscope.stats.design import Grouping, Population, Sample
from priorscope.stats.findings import find
from priorscope.stats.near_copies import differ_in_repeats, near_copies
from priorscope.stats.shares import shares_from_sample
from scipy import stats
from scipy.sparse.csgraph import connected_components
from sklearn.feature_extraction.text import TfidfVectorizer

LABELS = ["no", "yes"]


def posts(rows=2000, seed=0):
    """Groups with true shares of 0.2 and 0.6, and a model that often says yes wrongly."""
    random = np.random.default_rng(seed)
    groups = np.where(random.random(rows) < 0.6, "a", "b").astype(object)
    truth = random.random(rows) < np.where(groups == "a", 0.2, 0.6)
    said = random.random(rows) < np.where(truth, 0.95, 0.3)
    return np.eye(2, dtype=bool)[truth * 1], np.eye(2)[said * 1], groups


def found(truth, predictions, groups, rows=range(300), **options):
    rows = np.array(rows, dtype=int)
    population = Population(len(truth), 2, {"party": groups}).add(predictions)
    return find(LABELS, Sample(truth[rows], predictions[rows], rows), population, **options)


@pytest.mark.parametrize("inside", [True, False])
def test_a_groups_share_and_variance_follow_the_formulas(inside):
    truth, predictions, groups = posts()
    sample = Sample(truth[:300], predictions[:300], np.arange(300) if inside else None, {"party": groups[:300]})
    estimate = shares_from_sample(sample, Population(2000, 2, {"party": groups}).add(predictions), "party")
    y, f = truth[:, 1], predictions[:, 1]
    weight = np.cov(y[:300], f[:300])[0, 1] / f[:300].var(ddof=1)
    for place, group in enumerate("ab"):
        residuals, size = (y - weight * f)[:300][groups[:300] == group], np.sum(groups == group)
        count, share = len(residuals), weight * f[groups == group].mean() + residuals.mean()
        variance = (count * residuals.var() + 1) / (count - 2) * (1 / count + (-1 if inside else 1) / size)
        smoothed = (count * share + 1) / (count + 2)
        trials = smoothed * (1 - smoothed) / variance
        assert estimate.share[place, 1] == pytest.approx(share)
        assert estimate.variance[place, 1] == pytest.approx(variance, rel=1e-3)
        low = stats.beta.ppf(0.025, trials * share, trials * (1 - share) + 1)
        assert estimate.low[place, 1] == pytest.approx(np.floor(low * size) / size)


def test_differences_keep_their_size_where_counting_shrinks_them():
    truth, predictions, groups = posts(20_000)
    findings = found(truth, predictions, groups, range(2000))
    row = findings.full_differences.set_index("label").loc["yes"]
    assert (row["group"], row["reference"]) == ("b", "a")
    assert row["difference"] == pytest.approx(0.4, abs=0.055)  # three standard errors
    assert row["counted"] < 0.3
    assert row["p"] == pytest.approx(2 * stats.norm.sf(row["difference"] / (row["high"] - row["low"]) * 3.92), rel=0.02)
    assert row["p_holm"] == row["p"]  # the other class's difference is the same test
    assert found(truth, predictions, groups, reference=["b"]).differences["difference"].iloc[1] < 0


def test_the_model_is_worth_the_rows_that_give_the_same_precision():
    truth, predictions, groups = posts(20_000)
    row = found(truth, predictions, groups, range(1000)).full_shares.iloc[1]
    more = found(truth, predictions, groups, range(1000 + int(row["worth"]))).full_shares.iloc[1]
    assert more["alone_high"] - more["alone_low"] == pytest.approx(row["high"] - row["low"], rel=0.03)


def test_a_file_that_is_labelled_whole_has_no_uncertainty():
    truth, predictions, groups = posts(200)
    by = found(truth, predictions, groups, range(200)).by.query("label == 'yes'")
    for column in ("share", "low", "high"):
        assert by[column].tolist() == pytest.approx(pd.Series(truth[:, 1]).groupby(groups).mean().tolist())


@pytest.mark.parametrize("assume", ["sample", "shift"])
def test_copies_in_a_cluster_count_once(assume):
    truth, predictions, _ = posts(1000)

    def width(copies, clustered):
        labelled, rest = np.repeat(np.arange(100), copies), np.repeat(np.arange(100, 400), copies)
        sample = Sample(truth[labelled], predictions[labelled], clusters=labelled if clustered else None)
        population = Population(len(rest), 2, clusters=rest if clustered else None).add(predictions[rest])
        shares = find(LABELS, sample, population, assume=assume).shares
        return shares["high"][0] - shares["low"][0]

    assert width(5, clustered=True) == pytest.approx(width(1, clustered=False), rel=0.12)
    assert width(5, clustered=False) < 0.6 * width(1, clustered=False)


def test_rows_picked_unequally_are_weighed_by_their_probability():
    truth, predictions, _ = posts(20_000)
    probability = np.where(truth[:, 1], 0.1, 0.02)
    rows = np.flatnonzero(np.random.default_rng(1).random(20_000) < probability)
    population, plain = Population(20_000, 2).add(predictions), Sample(truth[rows], predictions[rows], rows)
    weighted = replace(plain, sampling_probability=probability[rows])
    right, wrong = (find(LABELS, each, population, assume="sample").full_shares.iloc[1] for each in (weighted, plain))
    assert right["share"] == pytest.approx(truth[:, 1].mean(), abs=0.05)  # three standard errors
    assert wrong["low"] > 0.5
    assert right["alone"] == pytest.approx(np.average(truth[rows, 1], weights=1 / probability[rows]))
    assert [find(LABELS, each, population).basis.assume for each in (weighted, plain)] == ["sample", "shift"]


@pytest.mark.parametrize("assume", ["sample", "shift"])
def test_the_labels_of_a_set_need_not_add_up(assume):
    random = np.random.default_rng(0)
    truth = random.random((3000, 3)) < [0.7, 0.6, 0]
    predictions = (0.6 * truth + 0.4 * random.random(truth.shape)).astype(np.float32)
    population = Population(2700, 3).add(predictions[300:1000]).add(predictions[1000:])
    findings = find(list("abc"), Sample(truth[:300], predictions[:300]), population, exclusive=False, assume=assume)
    assert findings.shares["share"].tolist() == pytest.approx([0.7, 0.6, np.nan], abs=0.03, nan_ok=True)
    assert findings.notes == ["No estimate for 'c', which no labelled row has."]


def test_a_class_whose_probabilities_hardly_vary_keeps_its_share():
    truth = np.arange(60) < 2
    said = np.where(truth, 0.0102, 0.01)
    sample = Sample(np.column_stack([~truth, truth]), np.column_stack([1 - said, said]))
    shares = find(LABELS, sample, Population(60, 2).add(np.tile([0.98, 0.02], (60, 1))), assume="sample").shares
    assert shares["share"][1] == pytest.approx(2 / 60, abs=0.011)


def test_two_classes_make_one_test_for_each_group():
    truth, predictions, _ = posts()
    findings = found(truth, predictions, np.arange(2000) % 4)
    first, second = (rows for _, rows in findings.differences.groupby("label"))
    assert first["p_holm"].tolist() == pytest.approx(second["p_holm"].tolist())
    assert first["p_holm"].min() == pytest.approx(min(1, 3 * first["p"].min()))
    assert "3 differences were tested" in groups_section(findings)


def test_groups_without_an_estimate_get_a_note():
    truth, predictions, groups = posts()
    groups[297:400], groups[-10:] = "few", None
    findings = found(truth, predictions, groups)
    assert findings.by.query("group == 'few'")[["share", "low", "high"]].isna().all(axis=None)
    assert findings.differences.query("group == 'few'")[["difference", "p", "p_holm"]].isna().all(axis=None)
    assert "No estimate for party few: it takes 5 labelled rows. Label 2 more." in findings.notes
    assert any("party is blank in 10 of 2,000 rows" in note for note in findings.notes)


def test_one_cluster_gives_no_number():
    truth, predictions, _ = posts()
    findings = find(
        LABELS, Sample(truth[:50], predictions[:50], clusters=["x"] * 50), Population(9, 2).add(predictions[:9])
    )
    assert findings.shares["share"].isna().all()
    assert "one cluster" in findings.notes[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rows": []}, "No row is labelled"),
        ({"assume": "shift"}, "--by cannot be used with --assume shift"),
        ({"reference": ["c"]}, "'c' is no group of party"),
        ({"reference": ["a", "b"]}, "one reference"),
    ],
)
def test_mistakes(options, message):
    with pytest.raises(PriorscopeError, match=message):
        found(*posts(), **options)


@pytest.mark.parametrize(
    ("cells", "names"),
    [
        ([10, 9.0, "9", " 10.0", None, ""], ["9", "10"]),
        (["13/01/2024", "02/02/2023"], ["02/02/2023", "13/01/2024"]),
        (pd.to_datetime(["2024-03-01", None, "2023-12-31"]), ["2023-12-31", "2024-03-01"]),
        (["b", "A", "007"], ["007", "A", "b"]),
    ],
)
def test_groups_are_named_and_ordered_as_people_would(cells, names):
    assert Grouping.of(cells).names == names


def test_the_page_draws_numbers_as_lines_and_names_as_points():
    truth, predictions, groups = posts()
    groups[groups == "b"] = "<b>"
    points, lines = (groups_section(found(truth, predictions, by)) for by in (groups, np.arange(2000) % 4))
    assert (points.count('class="trend"'), points.count('<line class="range"')) == (0, 4)
    assert lines.count('class="trend"') == 6
    assert "One difference was tested, and it is significant" in points
    assert "<span>&lt;b&gt;</span>" in points


def test_near_copies_are_those_that_comparing_all_pairs_finds():
    random = np.random.default_rng(0)
    words = ["".join(random.choice(list("abcdefgh"), random.integers(1, 8))) for _ in range(200)]
    originals = [random.choice(words, random.integers(1, 20)) for _ in range(100)]
    texts = [" ".join(word for word in text if random.random() < 0.85) for text in originals * 3]
    vectors = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 5), binary=True, use_idf=False).fit_transform(texts)
    expected = connected_components((vectors @ vectors.T).toarray() + np.equal.outer(texts, texts) > 0.7)[1]
    result = near_copies(texts)
    assert result.groups.tolist() == pd.factorize(expected)[0].tolist()
    assert 100 < result.copies < 200


def test_texts_from_one_template_are_not_grouped():
    result = near_copies([f"Your parcel is on its way, and its number is {number // 2}" for number in range(40)])
    assert (result.chained, result.copies) == (40, 20)


def test_a_file_with_many_more_repeats_than_its_labelled_rows_is_noticed():
    file = np.repeat(np.arange(1000), np.where(np.arange(1000) < 10, 200, 1))
    assert differ_in_repeats(np.arange(300), file)
    assert not differ_in_repeats(np.random.default_rng(0).choice(file, 300), file)
