"""How often the tests of a trend reject a true null."""

import numpy as np
import pytest
from priorscope.studies.annotators import correlations
from support.trends import simulated_runs


@pytest.mark.slow
def test_the_sound_tests_hold_their_level_where_the_papers_does_not(monkeypatch):
    monkeypatch.setattr("priorscope.stats.significance.PERMUTATIONS", 720)
    random, rejected = np.random.default_rng(0), []
    for _ in range(800):
        whole, halves = simulated_runs(random)
        clustered = correlations.trend(simulated_runs(random, annotator_noise=0.06)[0], "agreement", "posterior")
        coupled, split = correlations.trend(whole, "prior", "gain"), correlations.split_trend(halves, "gain")
        rejected.append([coupled["p_runs"], split["p_split"], clustered["p_runs"], clustered["p_annotators"]])
    coupled, split, by_runs, by_annotators = np.mean(np.array(rejected) < 0.05, axis=0)
    assert min(coupled, by_runs) > 0.2
    assert max(split, by_annotators) < 0.073  # 5%, and three standard errors of 800 draws
    assert correlations.trend(simulated_runs(random, slope=0.2)[0], "agreement", "posterior")["p_annotators"] < 0.01
