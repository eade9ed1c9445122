"""Labelled rows that are no random sample, and the figures that they get. `benchmarks/findings.py` has the coverage."""

from dataclasses import replace

import numpy as np
import pytest
from priorscope.labelling.pages import how_shares_were_estimated
from priorscope.stats.design import Population, Sample
from priorscope.stats.findings import find
from priorscope.stats.randomness import MIXTURE_LEVEL, _even_counts_p, choose_basis
from priorscope.stats.shift import _between_folds, mixture_p, shares_under_shift
from scipy import stats
from scipy.special import expit

ROWS = 4000


def file_of(share, skill=2.0, seed=0):
    """Each row's class, and a model's probabilities. `share` is that of the second class, or one for each row."""
    random = np.random.default_rng(seed)
    truth = random.random(ROWS) < share
    said = expit(skill * (skill * truth + random.normal(size=ROWS) - skill / 2))
    return np.column_stack([~truth, truth]), np.column_stack([1 - said, said])


def design(truth, predictions, rows, groups=None):
    population = Population(ROWS, 2, {} if groups is None else {"group": groups}).add(predictions)
    return Sample(truth[rows], predictions[rows], rows), population


def found(*arguments, **options):
    findings = find(["no", "yes"], *design(*arguments), **options)
    return findings, findings.shares.iloc[1], " ".join(how_shares_were_estimated(findings))


def some(rows, count, seed=1):
    return np.random.default_rng(seed).choice(np.flatnonzero(rows), count, replace=False)


def test_as_many_rows_of_each_class_are_noticed_even_by_a_weak_model():
    truth, predictions = file_of(0.15, skill=0.4)
    rows = np.hstack([some(members, 150) for members in truth.T])
    findings, share, methods = found(truth, predictions, rows, np.arange(ROWS) % 2)
    assert share["low"] < truth[:, 1].mean() < share["high"]
    assert share["low"] >= 150 / ROWS
    assert (findings.basis.assume, findings.by.empty, "no figure by group" in findings.notes[0]) == (
        "shift",
        True,
        True,
    )
    assert ("equally many" in methods, "label shift" in methods, "simple random" in methods) == (True, True, False)

    findings, share, methods = found(truth, predictions, rows, assume="sample")
    assert share["low"] > 0.4
    assert ("as --assume sample says" in findings.notes[0], "nevertheless" in methods) == (True, True)


@pytest.mark.parametrize("counts", [(150, 150), (50, 51), (40, 40, 40)])
def test_the_chance_of_a_tie_is_the_multinomials(counts):
    truth = np.repeat(np.eye(len(counts), dtype=bool), counts, axis=0)
    exact = stats.multinomial.pmf(counts, sum(counts), [1 / len(counts)] * len(counts)) * len(set(counts))
    assert _even_counts_p(Sample(truth, truth * 1.0)) == pytest.approx(exact, rel=0.1)


def test_the_first_rows_of_a_sorted_file_give_no_figure_unless_one_is_asked_for():
    truth, predictions = file_of(np.linspace(0.15, 0.85, ROWS))
    rows = np.delete(np.arange(304), [7, 8, 100, 250])  # a few were skipped
    findings, share, methods = found(truth, predictions, rows)
    assert (findings.basis.assume, share[["share", "low", "high"]].isna().all()) == (None, True)
    assert methods.endswith("order is not random. Class shares were therefore not estimated.")
    _, share, _ = found(truth, predictions, rows, assume="shift")
    assert share["low"] < truth[:, 1].mean() < share["high"]


@pytest.mark.parametrize(("skill", "assume"), [(1.5, "shift"), (3, None), (0.3, None)])
def test_shift_is_not_chosen_if_a_class_looks_different_in_the_file(skill, assume):
    random, labelled, new = np.random.default_rng(0), np.arange(2000) % 2, np.arange(ROWS) % 4 == 0
    said = [
        expit(each * (2 * truth - 1) + random.normal(size=len(truth)))
        for each, truth in ((1.5, labelled), (skill, new))
    ]
    predicted, in_file = (np.column_stack([1 - each, each]) for each in said)
    sample, population = (
        Sample(labelled[:, None] == [0, 1], predicted, cross_fitted=True),
        Population(ROWS, 2).add(in_file),
    )
    findings, stated = (find(["no", "yes"], sample, population, assume=each) for each in (None, "shift"))
    assert (findings.basis.assume, "unlike the file's" in findings.notes[0]) == (assume, not assume)
    assert (stated.shares["low"][1] < 0.25 < stated.shares["high"][1]) == bool(assume)


def test_shift_allows_for_folds_that_teach_each_other():
    """The classifier sums over similar rows. A new row gets the mean over the folds, which is less sharp."""
    random, folds, truth = np.random.default_rng(0), np.arange(100) // 20, np.arange(100) % 2
    gaps, variances, refused = [], [], 0
    for _ in range(200):
        labelled, file = (random.standard_normal((rows, 200), np.float32) for rows in (100, 1000))
        weights = np.array([(2 * truth - 1)[folds != fold] @ labelled[folds != fold] for fold in range(5)]) / 150
        said = expit((labelled * weights[folds]).sum(axis=1)), expit(file @ weights.T).mean(axis=1)
        predicted, in_file = (np.column_stack([1 - each, each]) for each in said)
        sample = Sample(truth[:, None] == [0, 1], predicted, cross_fitted=True)
        refused += mixture_p(sample, Population(1000, 2).add(in_file)) < MIXTURE_LEVEL
        by_class = predicted.reshape(50, 2, 2)
        means = np.vstack([by_class.mean(axis=0)[None], by_class[random.integers(50, size=(1000, 50))].mean(axis=1)])
        gaps.append(np.diff(means[0, :, 1]))
        variances.append(
            [np.diff(each[..., 1]).var() for each in (means[1:], means[1:] + _between_folds(means, random))]
        )
    by_rows, with_folds = np.mean(variances, axis=0) / np.var(gaps)
    assert by_rows < 0.7 < 0.9 < with_folds < 1.4
    assert refused <= 4

    classes, predictions = file_of(0.15)
    sample, population = design(classes, predictions, np.hstack([some(members, 100) for members in classes.T]))
    wide, narrow = (shares_under_shift(replace(sample, cross_fitted=each), population) for each in (True, False))
    assert wide.share[1] == narrow.share[1]
    assert 1.05 < (wide.high - wide.low)[1] / (narrow.high - narrow.low)[1] < 2**0.5


def test_runs_of_neighbours_are_clusters():
    blocks = np.arange(ROWS) // 40
    truth, predictions = file_of(np.random.default_rng(2).beta(1, 1, 100)[blocks], skill=0.5)
    rows = np.flatnonzero(blocks % 10 == 3)
    findings, _, methods = found(truth, predictions, rows)
    sample, population = design(truth, predictions, rows)
    stated = find(["no", "yes"], replace(sample, clusters=blocks[rows]), population)
    assert findings.shares.equals(stated.shares)
    assert ("10 runs of neighbouring texts" in methods, stated.basis.runs) == (True, 0)
    overruled, _, methods = found(truth, predictions, rows, assume="sample")
    assert (overruled.basis.runs, "10 runs" in overruled.notes[0], "nevertheless" in methods) == (0, True, True)
    assert found(truth, predictions, rows, assume="shift")[0].basis.runs == 10


def test_equal_classes_are_noticed_even_if_they_skew_the_groups():
    truth, predictions = file_of(0.15, skill=0.4)
    groups = truth[:, 1] ^ (np.random.default_rng(4).random(ROWS) < 0.3)
    rows = np.hstack([some(members, 150) for members in truth.T])
    basis = choose_basis(*design(truth, predictions, rows, groups), None, exclusive=True)
    assert (basis.assume, "equally many" in basis.doubt) == ("shift", True)


@pytest.mark.parametrize(("counts", "assume"), [((70, 130, 100), "shift"), ((71, 128, 101), "sample")])
def test_round_quotas_are_noticed_even_by_a_weak_model(counts, assume):
    random = np.random.default_rng(0)
    truth = np.eye(3, dtype=bool)[random.choice(3, ROWS, p=[0.12, 0.6, 0.28])]
    predictions = np.eye(3)[np.where(random.random(ROWS) < 0.3, truth.argmax(1), random.integers(3, size=ROWS))]
    rows = np.hstack([some(members, count) for members, count in zip(truth.T, counts, strict=True)])
    sample, population = Sample(truth[rows], predictions[rows], rows), Population(ROWS, 3, {}).add(predictions)
    assert choose_basis(sample, population, None, exclusive=True).assume == assume


def test_as_many_rows_of_each_group_are_weighted_by_the_groups_sizes():
    groups = np.arange(ROWS) % 10 == 0
    truth, predictions = file_of(np.where(groups, 0.8, 0.2), skill=0)
    rows = np.hstack([some(groups, 150), some(~groups, 150)])
    _, share, methods = found(truth, predictions, rows, groups)
    assert share["share"] == pytest.approx(0.1 * truth[rows[:150], 1].mean() + 0.9 * truth[rows[150:], 1].mean())
    assert "stratified by group" in methods


@pytest.mark.parametrize("first", [False, True])
def test_a_random_sample_is_seldom_taken_for_something_else(first):
    alarms = []
    for seed in range(200):
        truth, predictions = file_of(0.3, seed=seed)
        rows = np.arange(200) if first else some(np.ones(ROWS), 200, seed + 1)
        basis = choose_basis(*design(truth, predictions, rows, np.arange(ROWS) % 3), None, exclusive=True)
        alarms.append(any(basis.notes(by_group=True)))
    assert np.mean(alarms) <= 0.03


@pytest.mark.parametrize("assume", ["sample", "shift"])
def test_a_share_is_at_least_that_of_the_rows_coded_already(assume):
    truth, predictions = file_of(0.02, skill=0.5)
    sample, population = design(truth, predictions, some(np.ones(ROWS), 200))
    others = np.setdiff1d(np.flatnonzero(truth[:, 1]), sample.rows)
    shares = find(["no", "yes"], replace(sample, reviewed=(others, truth[others])), population, assume=assume).shares
    assert shares["low"][1] == pytest.approx(truth[:, 1].mean())
    assert shares["high"][0] == pytest.approx(truth[:, 0].mean())
    assert shares["share"].sum() == pytest.approx(1)


def test_a_non_answer_predicts_as_well_as_an_answer():
    truth, predictions = file_of(0.4)
    said, rows = np.eye(2)[predictions.argmax(axis=1)], some(np.ones(ROWS), 300)
    answered, silent = (found(truth, each, rows)[0].shares for each in (said, said * [1, 0]))
    assert silent[["share", "low", "high"]].to_numpy() == pytest.approx(answered[["share", "low", "high"]], abs=1e-3)
    assert silent["low"].tolist() == pytest.approx((1 - silent["high"][::-1]).tolist())


def test_in_a_file_that_is_labelled_whole_a_difference_gets_the_usual_test():
    truth, predictions = file_of(0.4)
    coin = np.random.default_rng(3).integers(2, size=ROWS)
    p = found(truth, predictions, np.arange(ROWS), coin)[0].differences["p"].iloc[0]
    assert p == pytest.approx(stats.ttest_ind(truth[coin == 0, 1], truth[coin == 1, 1]).pvalue, rel=0.02)
