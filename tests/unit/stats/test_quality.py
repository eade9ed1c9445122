"""Levels and their intervals, in seeded simulations."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from priorscope.stats.bootstrap import ScoreBootstrap
from priorscope.stats.quality import ByClass, verdict
from priorscope.stats.selection import Outcomes, SelectionRule, cross_validated_selection
from sklearn.metrics import confusion_matrix, f1_score


def outcomes(random, truth, accuracy, draws=1):
    """Each draw is right as often as its `accuracy` says, and otherwise names the next class."""
    rows, all_truth = np.tile(np.arange(len(truth)), draws), np.tile(truth, draws)
    right = random.random(len(rows)) < np.repeat(np.broadcast_to(accuracy, draws), len(truth))
    predicted = np.where(right, all_truth, (all_truth + 1) % 3)
    return Outcomes(
        np.repeat(np.arange(draws), len(truth)), rows, rows, rows % 5, np.ones(len(rows)), all_truth, predicted
    )


def test_guessing_is_not_said_to_beat_the_commonest_class():
    random, said = np.random.default_rng(0), []
    for accuracy in [None] * 40 + [0.8]:
        truth = random.choice(3, 300, p=[0.5, 0.3, 0.2])
        model = outcomes(random, truth, accuracy or 1)
        model = model if accuracy else replace(model, predicted=random.permutation(truth))
        majority, bootstrap = replace(model, predicted=0 * truth), ScoreBootstrap(300, 3)
        said.append(verdict(bootstrap.level(model), bootstrap.difference(model, majority), {"Majority": 0.22}, 3))
    assert sum("does not clearly beat guessing, which scores 0.333" in each for each in said[:-1]) >= 37
    assert said[-1].startswith("That beats")


def test_the_figures_are_scikit_learns():
    random = np.random.default_rng(0)
    result = outcomes(random, random.integers(0, 3, 50), 0.6)
    assert result.score() == pytest.approx(f1_score(result.truth, result.predicted, average="macro"))
    weights, classes = random.random(50), np.eye(3, dtype=bool)
    weighted = f1_score(result.truth, result.predicted, average=None, sample_weight=weights)
    assert replace(result, weights=weights).score() == pytest.approx(weighted.mean())
    by_class = ByClass.counted("abc", classes[result.truth], classes[result.predicted], weights)
    assert [each.f1 for each in by_class.classes] == pytest.approx(weighted)
    np.testing.assert_allclose(
        by_class.confusion, confusion_matrix(result.truth, result.predicted, sample_weight=weights)
    )


@pytest.mark.parametrize(("shares", "rows"), [([0.4, 0.3, 0.3], 80), ([0.67, 0.3, 0.03], 256)])
def test_a_levels_interval_covers_what_new_rows_reach(shares, rows):
    random, bootstrap = np.random.default_rng(0), ScoreBootstrap(rows, 3)
    reached = outcomes(random, random.choice(3, 200_000, p=shares), 0.8).score()
    levels = [bootstrap.level(outcomes(random, random.choice(3, rows, p=shares), 0.8)) for _ in range(400)]
    assert 0.92 <= np.mean([level.low <= reached <= level.high for level in levels]) < 0.99


def test_with_a_files_size_it_covers_what_that_file_reaches():
    random, bootstrap, covered = np.random.default_rng(0), ScoreBootstrap(150, 3), []
    for _ in range(200):
        labelled, file = (outcomes(random, random.integers(3, size=rows), 0.7) for rows in (150, 75))
        covered.append(
            [each.low <= file.score() <= each.high for each in map(partial(bootstrap.level, labelled), (None, 75))]
        )
    in_source, in_file = np.mean(covered, axis=0)
    assert in_source < 0.85 < 0.92 <= in_file < 0.99


def test_it_widens_when_the_draws_differ():
    random, truth, bootstrap = np.random.default_rng(0), np.arange(3000) % 3, ScoreBootstrap(3000, 3)
    alike, unlike = (bootstrap.level(outcomes(random, truth, each, 3)) for each in (0.7, [0.6, 0.7, 0.8]))
    assert alike.high - alike.low < 0.05
    assert (unlike.low < 0.61, unlike.high > 0.79) == (True, True)


def test_the_usual_setting_gives_way_only_to_a_clear_lead():
    random, truth, rule = np.random.default_rng(0), np.arange(300) % 3, SelectionRule(Outcomes.score, usual=0)

    def how_often_another(accuracy):
        rivals = ([outcomes(random, truth, each) for each in (0.7, accuracy, accuracy)] for _ in range(400))
        return np.mean([rule.pick(settings) > 0 for settings in rivals])

    assert (how_often_another(0.7) < 0.08, how_often_another(0.83) > 0.9) == (True, True)


def test_luck_with_a_rare_class_is_no_clear_lead():
    random, rule = np.random.default_rng(0), SelectionRule(Outcomes.score, usual=0)
    truth = random.permutation(np.repeat([0, 1, 2], [125, 125, 6]))
    accuracy = np.array([0.9, 1, 0.5])[truth]

    def setting():
        right = outcomes(random, truth, 1)
        return replace(right, predicted=np.where(random.random(len(truth)) < accuracy, truth, 1))

    assert np.mean([rule.pick([setting() for _ in range(3)]) > 0 for _ in range(300)]) < 0.12


def test_a_dozen_rows_that_are_all_right_do_not_promise_perfection():
    assert ScoreBootstrap(12, 3).level(outcomes(np.random.default_rng(0), np.arange(12) % 3, 1)).low < 0.85


def test_the_best_of_many_equal_settings_is_quoted_at_their_true_level():
    random, truth, best, quoted = np.random.default_rng(0), np.arange(81) % 3, [], []
    for _ in range(60):
        settings = [outcomes(random, truth, 0.6) for _ in range(12)]
        best.append(max(setting.score() for setting in settings))
        quoted.append(cross_validated_selection(settings, SelectionRule(Outcomes.score)).score())
    assert np.mean(best) > 0.66
    assert np.mean(quoted) == pytest.approx(0.6, abs=0.025)
