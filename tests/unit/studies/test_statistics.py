"""Metrics against scikit-learn, and tests and intervals against SciPy and simulation."""

import numpy as np
import pandas as pd
import pytest
from priorscope.fewshot.evidence import TIE
from priorscope.stats import scores as metrics
from priorscope.stats.significance import holm, permutation_test
from priorscope.studies.annotators import correlations
from priorscope.studies.annotators.metrics import measure
from scipy import stats
from sklearn import metrics as sk
from support.trends import simulated_runs


@pytest.mark.parametrize("seed", range(10))
def test_metrics_equal_scikit_learns(seed):
    random = np.random.default_rng(seed)
    truth, predicted = random.integers(0, 4, 12), random.integers(TIE, 5, 12)
    expected = sk.f1_score(truth, predicted, labels=np.unique(truth), average="macro")
    assert metrics.macro_f1(truth, predicted) == pytest.approx(expected, abs=1e-12)
    sets, guessed = random.random((2, 25, 4)) < [0.4, 0.2, 0.1, 0]
    probabilities, present = random.random((25, 4)).round(1), sets.any(axis=0)
    assert measure(sets, guessed, np.ones(25, bool), probabilities) == pytest.approx(
        {
            "jaccard": sk.jaccard_score(sets, guessed, average="samples", zero_division=1),
            "micro_f1": sk.f1_score(sets, guessed, average="micro", zero_division=0),
            "macro_f1": sk.f1_score(sets, guessed, average="macro", zero_division=0),
            "average_precision": sk.average_precision_score(sets, probabilities, average="micro"),
            "macro_average_precision": sk.average_precision_score(sets[:, present], probabilities[:, present]),
            "parse_failures": 0,
            "rows": 25,
            "answers": len({tuple(row) for row in guessed}),
            "accuracy": sk.accuracy_score(sets, guessed),
            "kappa": 1 - np.mean(sets != guessed) / np.mean(sets[:, None] != guessed),
        }
    )


def test_macro_f1_of_single_labels_is_over_the_classes_that_the_texts_have():
    truth, said = np.random.default_rng(0).integers(0, 22, (2, 30))
    said[:15] = truth[:15]
    found = measure(*np.eye(22, dtype=bool)[[truth, said]], np.ones(30, bool), scale="single")
    assert found["macro_f1"] == pytest.approx(sk.f1_score(truth, said, labels=np.unique(truth), average="macro"))


def test_a_parse_failure_is_not_none():
    empty = np.zeros((2, 3), bool)
    measured = measure(empty, empty, np.array([True, False]))
    assert (measured["jaccard"], measured["parse_failures"]) == (0.5, 1)


def test_diagnostics():
    truth, probabilities = np.array([0, 0, 0, 1]), np.array([[0.95, 0.05], [0.95, 0.05], [0.35, 0.65], [0.35, 0.65]])
    predicted = probabilities.argmax(axis=1)
    assert metrics.rsd(truth, predicted) == pytest.approx((1 / 6) / 0.75)
    assert metrics.bias_score(truth, probabilities) == pytest.approx(0.05)
    assert metrics.expected_calibration_error(truth, predicted, probabilities) == pytest.approx((0.05 + 0.15) / 2)


def test_holm():
    np.testing.assert_allclose(holm([0.04, np.nan, 0.01, 0.03, 0.9]), [0.09, np.nan, 0.04, 0.09, 0.9])


def test_the_permutation_test_is_scipys():
    x, y = np.random.default_rng(0).normal(size=(2, 6))
    expected = stats.permutation_test(
        (y,), lambda order: abs(np.corrcoef(x, order)[0, 1]), permutation_type="pairings", alternative="greater"
    )
    assert permutation_test(x, y) == pytest.approx((expected.pvalue, 1 / 720))


def test_the_smallest_p_is_that_of_a_perfect_trend():
    x = np.array([0.0, 1, 0, 2, 0, 3])
    assert permutation_test(x, x, np.arange(6) // 2) == (2 / 8, 2 / 8)  # swapping all three pairs is as extreme


def test_the_sound_coefficient_has_the_sign_that_was_tested():
    rows = [(group, who, 10 * group + who, 10 * group - who) for group in range(2) for who in range(5)]
    fit = correlations.trend(pd.DataFrame(rows, columns=["group", "perspective", "x", "y"]), "x", "y")
    assert (fit["r"] > 0.8, fit["r_annotators"], fit["p_annotators"] < 0.01) == (True, pytest.approx(-1), True)


def test_a_constant_or_short_series_is_undefined():
    whole, halves = simulated_runs(np.random.default_rng(0))
    assert correlations.trend(whole.assign(posterior=0.0), "prior", "posterior")["undefined"] == "posterior is constant"
    assert correlations.trend(whole[:2], "prior", "posterior")["undefined"] == "fewer than 3 points"
    assert correlations.with_improvement(whole.assign(prior=0.0))["improvement"].isna().all()
    assert "one seed" in correlations.split_trend(halves[halves["seed"] == 0], "gain")["undefined"]
