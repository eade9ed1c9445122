"""Slopes on the share of wrong labels, and the share of the lead that is kept."""

import numpy as np
import pandas as pd
import pytest
from priorscope.studies.calibration.comparisons import contrast
from scipy import stats
from sklearn.metrics import accuracy_score
from support.methods import noisy_runs, reliance_of, scored


def by_seed(runs, score):
    rows = [(run.keys["seed"], run.keys["demonstration_set"], score(run.truth, run.predicted)) for run in runs]
    return pd.DataFrame(rows).pivot(index=0, columns=1, values=2)


def lead(truth, predicted):
    return accuracy_score(truth, predicted) - np.mean(truth[:, None] == predicted)


def test_on_fresh_rows_the_intervals_are_those_of_each_seeds_own_fit():
    [runs] = noisy_runs(np.random.default_rng(0), shares=(0, 0.25, 0.75))
    runs = [run._replace(units=run.units + 100 * run.keys["seed"]) for run in runs]
    found, leads = reliance_of([runs], "accuracy"), by_seed(runs, lead)
    between = (leads["n=0.25"] + leads["n=0.75"]) / 2
    kept = between.mean() / leads["n=0"].mean()
    expected = {
        "slope": [stats.linregress([0, 0.25, 0.75], row).slope for row in by_seed(runs, accuracy_score).to_numpy()],
        "slope_beyond_chance": [stats.linregress([0, 0.25, 0.75], row).slope for row in leads.to_numpy()],
        "lead": leads["n=0"],
        "kept": kept + (between - kept * leads["n=0"]) / leads["n=0"].mean(),
    }
    for quantity, values in expected.items():
        interval = stats.ttest_1samp(values, 0).confidence_interval()
        assert found.loc[quantity, ["estimate", "low", "high"]].tolist() == pytest.approx([np.mean(values), *interval])


def test_on_shared_rows_the_slope_from_right_to_wrong_is_their_contrast():
    answers = noisy_runs(np.random.default_rng(0), shares=(0, 1), datasets=2)
    slope, difference = reliance_of(answers).loc["slope"], contrast(*scored(answers)).iloc[0]
    assert [slope.low, slope.high] == pytest.approx([difference.low, difference.high])


@pytest.mark.parametrize(
    ("shares", "quantities"),
    [((0, "random"), {"lead", "kept"}), ((0, 0.25), {"slope", "slope_beyond_chance", "lead"}), ((1, "random"), set())],
)
def test_what_the_shares_cannot_tell_is_left_out(shares, quantities):
    assert set(reliance_of(noisy_runs(np.random.default_rng(0), shares)).index) == quantities
