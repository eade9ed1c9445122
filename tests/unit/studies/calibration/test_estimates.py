"""The baselines and the table of `estimates`."""

import numpy as np
import pytest
from priorscope.config.plan import load_plan
from priorscope.fewshot import learners
from priorscope.fewshot.remembered import remembering
from priorscope.studies.calibration.estimates import Evaluator
from priorscope.studies.calibration.report.estimates import estimates
from priorscope.workflow.project import read_dataset
from support import scripted
from support.steps import run_steps
from support.workflow import reviews, write_rows


def test_a_baseline_is_remembered_for_the_same_rows_alone(tmp_path, monkeypatch):
    def accuracy(train, test):
        files = {
            part: str(write_rows(tmp_path / f"{part}.csv", rows)) for part, rows in (("train", train), ("test", test))
        }
        experiment = {"study": "calibration", "models": "some/model", "datasets": "d", "seeds": 0}
        plan = load_plan({"datasets": {"d": files}, "experiments": {"e": experiment}})
        evaluator = Evaluator(plan.experiments["e"], read_dataset(plan, "d"))
        like = evaluator.outcomes(evaluator.rows.index, 0, np.zeros(len(evaluator.rows), int))
        with remembering(tmp_path / "memory.safetensors"):
            return np.mean(evaluator.baseline("tfidf", like).predicted == like.truth)

    def flipped(rows):
        return [rows[0], *((text, {"neg": "pos", "pos": "neg"}[label]) for text, label in rows[1:])]

    train, test = reviews(40), reviews(10, start=100)
    assert accuracy(train, test) == 1
    assert accuracy(flipped(train), test) == 0
    assert accuracy(train, test) == 1
    assert accuracy(train, more := reviews(20, start=200)) == 1
    monkeypatch.setattr(learners.Features, "__init__", lambda *given: pytest.fail("features were computed"))
    assert accuracy(train, more) == 1


def test_the_table_shows_shots_as_whole_numbers(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scripted.install(monkeypatch, m=scripted.knows_but_cannot_say)
    write_rows(tmp_path / "d.csv", reviews(60))
    experiment = {"study": "calibration", "models": "scripted/m", "datasets": "d", "shots": [2, 4], "seeds": 0}
    results = run_steps({"datasets": {"d": {"train": "d.csv"}}, "experiments": {"e": experiment}})["e"]
    assert set(estimates.make(results).query("kind == 'setting'")["shots"]) == {"2", "4"}
