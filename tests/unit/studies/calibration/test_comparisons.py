"""Against SciPy, and the formula written out with scikit-learn. benchmarks/comparisons.py has the error rates."""

from dataclasses import replace
from itertools import permutations, product

import numpy as np
import pandas as pd
import pytest
from priorscope.studies.calibration.comparisons import compare, compare_by_category, contrast
from priorscope.studies.calibration.pooling import Answers
from priorscope.studies.calibration.selection import ALL
from scipy import stats
from sklearn.metrics import accuracy_score, f1_score
from support.methods import SETTING, World, scored

AXES = {
    "model": ["small", "large", "huge"],
    "shots": [16, 4],
    "template": ["default", "question"],
    "method": ["original", "batch", "mine"],
    "seed": range(4),
}
SCORES = {
    "accuracy": accuracy_score,
    "macro_f1": lambda truth, said: f1_score(truth, said, labels=np.unique(truth), average="macro"),
}


@pytest.fixture(scope="module")
def grid():
    """Every seed has rows of its own, so that the intervals on one dataset are those of a paired t-test."""
    random, truth = np.random.default_rng(0), np.arange(20) % 2

    def run(dataset, values):
        keys = SETTING | dict(zip(AXES, values, strict=True)) | {"dataset": dataset}
        return Answers(keys, np.arange(20) + 20 * keys["seed"], truth, random.integers(0, 2, 20), 2)

    return scored([[run(dataset, values) for values in product(*AXES.values())] for dataset in "abc"])


def where(frame, **values):
    return frame[(frame[list(values)] == pd.Series(values)).all(axis=1)]


def overall(world, seed=0, metric="macro_f1"):
    return compare(*scored(world.draw(np.random.default_rng(seed)), metric), ["original"]).iloc[0]


def assert_paired(row, first, second):
    expected = stats.ttest_rel(first["macro_f1"], second["macro_f1"])
    assert [row.low, row.high, row.p] == pytest.approx([*expected.confidence_interval(), expected.pvalue])


@pytest.mark.parametrize("metric", SCORES)
def test_the_interval_is_the_formulas(metric):
    world = World(datasets=2, rows=12, pool=15, by_row=1, by_seed=(0.1, 0.1), shares=(0.6, 0.3, 0.1))
    answers, means, variances, degrees = world.draw(np.random.default_rng(1)), [], [], []
    for block in answers:
        differences, influences = [], []
        for mine, theirs in zip(block[::2], block[1::2], strict=True):
            kept = [np.arange(12) != row for row in range(-1, 12)]
            whole, *without = np.subtract(
                *([SCORES[metric](run.truth[rows], run.predicted[rows]) for rows in kept] for run in (mine, theirs))
            )
            differences.append(whole)
            influences.append(pd.Series((np.mean(without) - without) * np.sqrt(11 / 12), mine.units))
        shared = np.mean([(one * other).sum() for one, other in permutations(influences, 2)])
        assert shared > 0
        means.append(np.mean(differences))
        variances += [np.var(differences, ddof=1) / 3, shared]
        degrees += [2, len({unit for run in block for unit in run.units}) - 1]
    t = stats.t(
        sum(variances) ** 2 / np.sum(np.square(variances) / degrees), np.mean(means), np.sqrt(sum(variances)) / 2
    )
    row = compare(*scored(answers, metric), ["original"]).iloc[0]
    assert [row.difference, row.low, row.high] == pytest.approx([t.mean(), *t.interval(0.95)])
    assert (row.dataset, row.p) == (ALL, pytest.approx(2 * min(t.cdf(0), t.sf(0))))


def test_useless_methods_on_shared_rows_differ_as_seldom_as_they_should():
    world = World(datasets=400, rows=250, pool=250, by_row=0.6, by_both=0.1, by_seed=(0.03, 0.03))
    rows = compare(*scored(world.draw(np.random.default_rng(0))), ["original"])
    assert 0.02 < (rows["p"] < 0.05).mean() < 0.08


def test_a_dataset_under_two_names_is_no_more_evidence():
    once, twice = (overall(World(by_row=0.6, names=names)) for names in (1, 2))
    assert [twice.low, twice.high, twice.p] == pytest.approx([once.low, once.high, once.p])


def test_copies_of_a_row_are_no_more_evidence():
    [block] = World(by_row=1, by_seed=(0, 0)).draw(np.random.default_rng(0))
    copied = [Answers(run.keys, *(np.repeat(part, 5) for part in run[1:4]), 2) for run in block]
    once, copies = (compare(*scored([runs]), ["original"]).iloc[0] for runs in (block, copied))
    assert copies.high - copies.low == pytest.approx(once.high - once.low, rel=0.02)


def test_any_method_is_a_baseline(grid):
    rows, setting = compare(*grid, ["mine"]), {"model": "large", "shots": 4, "template": "default", "dataset": "b"}
    assert set(zip(rows["method"], rows["baseline"], strict=True)) == {("original", "mine"), ("batch", "mine")}
    [row] = where(rows, **setting, method="batch").itertuples()
    assert_paired(row, where(grid[1], **setting, method="batch"), where(grid[1], **setting, method="mine"))


def test_two_baselines_have_one_verdict_and_count_once(grid):
    rows = where(compare(*grid, ["original", "mine"]), model="large", shots=4, template="default", dataset=ALL)
    rows = rows.set_index(["method", "baseline"])
    one, other = rows.loc["mine", "original"], rows.loc["original", "mine"]
    assert (one.low, one.p_holm) == (pytest.approx(-other.high), other.p_holm)
    assert rows["p_holm"].min() == pytest.approx(min(1, 3 * rows["p"].min()))


def test_the_outcome_is_that_of_the_adjusted_p():
    rows = compare(*scored(World(datasets=30, seeds=8, by_seed=(0.1, 2)).draw(np.random.default_rng(0))), ["original"])
    assert ((rows["outcome"] == "win") == (rows["p_holm"] < 0.05)).all()
    assert ((rows["outcome"] == "tie") & (rows["low"] > 0)).any()


@pytest.mark.parametrize(("axis", "reference"), [("model", "large"), ("shots", 4), ("template", "default")])
def test_models_shots_and_templates_get_scipys_paired_intervals(grid, axis, reference):
    setting = {"model": "huge", "shots": 16, "template": "question", "method": "batch"}
    rows, runs = where(contrast(*grid), **setting, axis=axis, reference=str(reference)), where(grid[1], dataset="a")
    assert rows["dataset"].tolist() == [ALL, "a", "b", "c"]
    assert_paired(rows.iloc[1], where(runs, **setting), where(runs, **setting | {axis: reference}))


def test_every_two_models_are_compared_once_and_adjusted_together(grid):
    rows = where(contrast(*grid), axis="model", shots=4, template="default", method="mine", dataset=ALL)
    assert sorted(zip(rows["model"], rows["reference"], strict=True)) == [
        ("huge", "large"),
        ("huge", "small"),
        ("large", "small"),
    ]
    assert rows["p_holm"].min() == pytest.approx(min(1, 3 * rows["p"].min()))


def test_one_setting_has_no_contrasts(grid):
    assert contrast(grid[0], where(grid[1], model="small", shots=4, template="default")).empty


def test_a_category_pools_its_datasets_and_repeats_a_verdict_that_there_is(grid):
    (blocks, metrics), rows = grid, compare(*grid, ["original"])
    found = compare_by_category(*grid, rows, {"a": "two", "b": "two", "c": "one"}).rename(
        columns={"category": "dataset"}
    )
    whole = compare_by_category(*grid, rows, dict.fromkeys("abc", "all")).rename(columns={"category": "dataset"})
    two = compare(blocks, metrics[metrics["dataset"] != "c"], ["original"])
    for ours, expected in [
        (where(found, dataset="one"), where(rows, dataset="c")),
        (where(found, dataset="two"), where(two, dataset=ALL)),
        (whole, where(rows, dataset=ALL)),
    ]:
        np.testing.assert_allclose(ours[["low", "p_holm"]], expected[["low", "p_holm"]])


def test_a_skipped_cell_leaves_its_seed_out_of_the_pair_and_its_dataset_out_of_the_mean():
    first, second = World(datasets=2, by_row=0.6).draw(np.random.default_rng(0))
    blocks, metrics = scored([first, second[1:]])
    metrics = pd.concat([metrics, pd.DataFrame([second[0].keys | {"variant": "default"}])])
    rows = compare(blocks, metrics, ["original"])
    expected = [compare(*scored([runs]), ["original"]).iloc[0] for runs in (first, second[2:])]
    assert rows["seeds"].tolist() == [3, 3, 2]
    assert rows["low"].tolist() == pytest.approx([expected[0].low, expected[0].low, expected[1].low])


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"seeds": 1}, "fewer than 2 seeds"),
        ({"rows": 9, "pool": 9}, "fewer than 10 distinct rows"),
        ({"copies": 20}, "fewer than 10 distinct rows"),
        ({"by_seed": (0, 0)}, "no spread over seeds or rows"),
    ],
)
def test_too_little_gives_a_reason_and_no_number(changes, reason):
    row = overall(replace(World(), **changes))
    assert (row.outcome, row.undefined) == ("undefined", reason)
    assert row[["low", "high", "p", "p_holm"]].isna().all()


def test_a_small_dataset_borrows_no_rows_from_one_that_shares_its_texts():
    [runs] = World(names=2).draw(np.random.default_rng(0))

    def cut(run):
        few = run.units < (4 if run.keys["dataset"] == "d0.0" else 100)
        return run._replace(units=run.units[few], truth=run.truth[few], predicted=run.predicted[few])

    rows = compare(*scored([list(map(cut, runs))]), ["original"]).set_index("dataset")
    assert rows["undefined"].dropna().to_dict() == {"d0.0": "fewer than 10 distinct rows"}


def test_an_interval_stays_within_the_metrics_range():
    rows = compare(*scored(World(datasets=20, seeds=2, by_seed=(3, 3)).draw(np.random.default_rng(0))), ["original"])
    assert (rows["low"].min(), rows["high"].max()) == (-1, 1)
