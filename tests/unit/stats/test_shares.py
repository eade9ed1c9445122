"""Class shares and sets of plausible labels, in seeded simulations and against published results."""

import json

import numpy as np
import pandas as pd
import pytest
from priorscope import PriorscopeError, estimate_shares
from priorscope.stats import shares, shift
from priorscope.stats.conformal import label_thresholds, least_plausible, review_ranks
from priorscope.stats.design import Population, Sample
from priorscope.stats.randomness import choose_basis
from scipy.special import expit, softmax

# The classes' true shares, the classifier's skill, and the numbers of labelled and of new rows.
CASES = [
    ([0.5, 0.5], 1.5, 256, 400),
    ([0.97, 0.03], 1.5, 100, 400),
    ([0.97, 0.03], 4, 256, 3000),
    ([0.67, 0.3, 0.03], 0, 256, 400),
    ([0.67, 0.3, 0.03], 2.5, 64, 400),
]


def classified(random, true_shares, skill, rows):
    """True classes, and the probabilities of a classifier that leans to the last class."""
    truth = random.choice(len(true_shares), rows, p=true_shares)
    scores = skill * np.eye(len(true_shares))[truth] + random.normal(size=(rows, len(true_shares)))
    return truth, softmax(2 * scores + np.arange(len(true_shares)), axis=1)


def two_files(truth, labelled, new):
    return Sample(truth[:, None] == np.arange(new.shape[1]), labelled), Population(*new.shape).add(new)


def class_shares(truth, labelled, new, assume):
    if assume == "shift":
        return shift.shares_under_shift(*two_files(truth, labelled, new))
    return shares.Shares(*(values[0] for values in shares.shares_from_sample(*two_files(truth, labelled, new))[:3]))


def conformal_sets(truth, labelled, new, coverage):
    return new >= least_plausible(labelled[np.arange(len(truth)), truth], coverage)


@pytest.mark.parametrize(("true_shares", "skill", "rows", "new_rows"), CASES)
def test_intervals_and_sets_cover(true_shares, skill, rows, new_rows):
    random, covered, held, alarms = np.random.default_rng(0), [], [], []
    for _ in range(200):
        (truth, labelled), (new_truth, new) = (classified(random, true_shares, skill, n) for n in (rows, new_rows))
        actual = np.bincount(new_truth, minlength=len(true_shares)) / new_rows
        estimate = class_shares(truth, labelled, new, "sample")
        covered.append(np.where(np.isnan(estimate.share), np.nan, (estimate.low <= actual) & (actual <= estimate.high)))
        held.append(conformal_sets(truth, labelled, new, 0.9)[np.arange(new_rows), new_truth].mean())
        alarms.append(bool(choose_basis(*two_files(truth, labelled, new), None, True).doubt))
    assert np.nanmean(covered, axis=0).min() >= 0.93
    assert 0.89 <= np.mean(held) < 0.92
    assert np.mean(alarms) <= 0.05


def test_a_good_classifier_narrows_the_interval_where_counting_its_labels_is_off():
    random = np.random.default_rng(0)
    (truth, labelled), (new_truth, new) = (classified(random, [0.8, 0.2], 2.5, n) for n in (256, 20_000))
    table = estimate_shares(np.array(["no", "yes"])[truth], labelled, new).set_index("label")
    blind = estimate_shares(truth, np.full((256, 2), 0.5), np.full((20_000, 2), 0.5))
    assert table.loc["yes", "low"] < new_truth.mean() < table.loc["yes", "high"] < table.loc["yes", "counted"]
    assert (table["high"] - table["low"]).max() < 0.7 * (blind["high"] - blind["low"]).max()
    assert blind["share"].tolist() == pytest.approx(np.bincount(truth) / 256)


@pytest.mark.slow
def test_rows_picked_by_class_are_noticed_and_the_other_estimator_covers():
    random, covered, noticed = np.random.default_rng(0), [], []
    for _ in range(200):
        truth, labelled = classified(random, [1 / 3] * 3, 2, 150)
        new_truth, new = classified(random, [0.67, 0.3, 0.03], 2, 400)
        estimate, actual = class_shares(truth, labelled, new, "shift"), np.bincount(new_truth) / 400
        covered.append((estimate.low <= actual) & (actual <= estimate.high))
        noticed.append(choose_basis(*two_files(truth, labelled, new), None, True).assume)
    assert noticed.count("sample") <= 2
    assert noticed.count(None) <= 10  # the classes were wrongly taken to look different in the file
    assert np.mean(covered, axis=0).min() >= 0.93
    assert (estimate.high - estimate.low).max() < 0.3
    with pytest.warns(UserWarning, match='assume="shift"'):
        table = estimate_shares(truth, labelled, new)
    assert table["share"].tolist() == estimate.share.tolist()


@pytest.mark.parametrize("assume", ["sample", "shift"])
def test_one_new_row_and_an_unlabelled_class_promise_nothing(assume):
    truth, labelled = classified(np.random.default_rng(0), [0.5, 0.5, 0], 2, 50)
    estimate = class_shares(truth, labelled, labelled[:1], assume)
    assert estimate.share[:2].sum() == pytest.approx(1)
    assert np.isnan(np.array(estimate)[:, 2]).all()
    assert set(estimate.low[:2]) | set(estimate.high[:2]) == {0, 1}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((["a", "b"], [[0.5, 0.5]], [[0.5, 0.5]]), "one label for each"),
        ((["a", "b"], [[0.2, 0.3, 0.5]] * 2, [[0.2, 0.3, 0.5]]), "2 classes"),
        ((["a", "b"], [[-1, -2]] * 2, [[0.5, 0.5]]), "add up to 1"),
        ((["a", "b"], [[0.5, 0.5]] * 2, []), "one or more rows"),
        ((["a", float("nan")], [[0.5, 0.5]] * 2, [[0.5, 0.5]]), "one label for each"),
    ],
)
def test_mistakes(arguments, message):
    with pytest.raises(PriorscopeError, match=message):
        estimate_shares(*arguments)


def test_a_frames_columns_name_the_classes():
    probabilities = pd.DataFrame([[0.1, 0.9, 0], [0.8, 0.2, 0]] * 20, columns=["z", "a", "absent"])
    table = estimate_shares(["a", "z"] * 20, probabilities, probabilities[["absent", "a", "z"]].iloc[:-1])
    assert table["label"].tolist() == ["z", "a", "absent"]
    moved = 0.7 * (20 / 39 - 1 / 2)  # the mean probability of `a`, whose weight is at its bound of 1
    assert table["share"].tolist() == pytest.approx([0.5 - moved, 0.5 + moved, np.nan], nan_ok=True)


def test_a_rare_label_of_a_set_is_listed_as_often_as_a_common_one():
    random, listed = np.random.default_rng(0), []
    for _ in range(100):
        truth = random.random((2000, 2)) < [0.25, 0.04]
        probabilities = expit(2 * truth + random.normal(size=truth.shape) - [2, 4])
        plausible = probabilities[500:] >= label_thresholds(truth[:500], probabilities[:500], 0.9)
        listed.append([(plausible & truth[500:]).sum(axis=0) / truth[500:].sum(axis=0), plausible.mean(axis=0)])
    of_true, of_all = np.mean(listed, axis=0)
    assert (of_true > 0.89).all()
    assert (of_all < 0.5).all()


def test_a_threshold_weighs_rows_by_how_many_they_stand_for():
    true_label = np.repeat([0.9, 0.1], [950, 50])
    assert least_plausible(true_label, 0.9) == 0.9
    assert least_plausible(true_label, 0.9, np.repeat([1.0, 5.0], [950, 50])) == 0.1


def test_the_least_confident_row_is_checked_first():
    assert review_ranks(np.array([0.9, 0.4, 0.7, 0.4])).tolist() == [4, 1, 3, 2]


def test_the_population_form_is_near_that_of_the_ppi_package(reference):
    case = json.loads((reference / "published/ppi/reference.json").read_text())["cases"]["class_shares"]
    truth, labelled, new = (np.eye(3)[values] for values in case["inputs"].values())
    for row in estimate_shares(truth.argmax(axis=1), labelled, new, population=True).itertuples():
        ppi = case["outputs"][f"class_{row.label}"]["ppi_tuned"]
        [share], [low], [high] = (np.ravel(ppi[key]) for key in ("estimate", "ci_low", "ci_high"))
        assert row.share == pytest.approx(share, abs=0.1 * (high - low))
        assert 1 <= (row.high - row.low) / (high - low) < 1.2


@pytest.mark.parametrize(("true_shares", "new_rows"), [([0.97, 0.03], 2000), ([0.5, 0.3, 0.2], 50)])
def test_the_population_form_covers_the_sources_shares(true_shares, new_rows):
    random, covered = np.random.default_rng(0), []
    for _ in range(300):
        (truth, labelled), (_, new) = (classified(random, true_shares, 3, n) for n in (200, new_rows))
        found = shares.shares_from_sample(*two_files(truth, labelled, new), of_source=True)
        covered.append((found.low[0] <= true_shares) & (true_shares <= found.high[0]))
    assert np.mean(covered, axis=0).min() >= 0.93


def test_sets_agree_with_the_published_held_out_columns(reference):
    folder, random = reference / "published/conformal", np.random.default_rng(0)
    expected = pd.read_csv(folder / "expected.csv").set_index("subject")
    for subject, rows in pd.read_csv(folder / "scores_mean.csv").groupby("subject"):
        truth, probabilities, measured = rows["target"].to_numpy(), rows[["p0", "p1", "p2", "p3"]].to_numpy(), []
        for _ in range(600):
            first, rest = np.split(random.permutation(len(rows)), [len(rows) // 2])
            sets = conformal_sets(truth[first], probabilities[first], probabilities[rest], 0.9)
            measured.append((100 * sets[np.arange(len(rest)), truth[rest]].mean(), sets.sum(axis=1).mean()))
        coverage, size = np.mean(measured, axis=0)
        assert coverage == pytest.approx(expected.at[subject, "heldout_coverage_pct"], abs=1)
        assert size == pytest.approx(expected.at[subject, "heldout_set_size"], abs=0.06)
