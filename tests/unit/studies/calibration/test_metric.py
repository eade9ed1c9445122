"""`metric` decides the comparisons, the tables and the summary, which agree with each other."""

import numpy as np
import pandas as pd
import pytest
from priorscope.backends.requests import Reply
from priorscope.common.seeding import generator
from priorscope.common.tables import read_frame
from sklearn.metrics import accuracy_score, f1_score
from support import scripted
from support.steps import run_steps, stated
from support.workflow import reviews, write_rows

METRICS = {"accuracy": accuracy_score, "macro_f1": lambda *labels: f1_score(*labels, average="macro")}


def leans_to_the_first_label(request):
    """Uncalibrated, it always says `neg`. Calibrated, it is right about three times in five."""
    hint = 0.1 * ("good" in request.query)
    return Reply(tuple(generator(request.context).normal(0, 0.1, 2) - np.array([1, 4 - hint])))


@pytest.mark.parametrize(("metric", "title"), [("accuracy", "Accuracy"), ("macro_f1", "Macro-F1")])
def test_the_metric_decides_which_method_is_ahead(metric, title, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scripted.install(monkeypatch, m=leans_to_the_first_label)
    heading, *rows = reviews(3000)
    write_rows(tmp_path / "d.csv", [heading, *(row for at, row in enumerate(rows) if at % 2 == 0 or at % 6 == 1)])
    experiment = {"study": "calibration", "models": "scripted/m", "datasets": "d", "shots": 2, "eval_size": 200}
    experiment |= {"methods": ["batch", "original"], "metric": metric, "fit_size": 20}
    results = run_steps({"datasets": {"d": {"train": "d.csv"}}, "experiments": {"e": experiment}}, tables=True)["e"]

    [path] = (results.folder / "predictions").rglob("*.parquet")
    runs = read_frame(path).groupby(["method", "seed"])
    expected = runs.apply(lambda run: METRICS[metric](run["label"], run["prediction"])).groupby("method").mean()
    overall = results["comparisons"].iloc[0]
    assert overall["difference"] == pytest.approx(expected["batch"] - expected["original"])
    assert overall["outcome"] == {"accuracy": "loss", "macro_f1": "win"}[metric]  # three rows in four are `neg`

    table = pd.read_csv(results.folder / "tables/summary.csv").iloc[:, -1]
    assert sorted(entry[:5] for entry in table) == sorted(f"{value:.3f}" for value in expected)
    best, every = stated(results)[:2]
    assert f"is {expected.idxmax().title()} " in best
    assert (every.startswith(title), every.count("*"), every.count("†")) == (
        True,
        1 + (metric != "accuracy"),
        1 + (metric == "accuracy"),
    )


def test_a_few_rows_give_a_reason_and_no_figure_for_new_rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scripted.install(monkeypatch, m=leans_to_the_first_label)
    write_rows(tmp_path / "d.csv", reviews(20))
    experiment = {"study": "calibration", "models": "scripted/m", "datasets": "d", "shots": 2, "seeds": [0, 1]}
    results = run_steps({"datasets": {"d": {"train": "d.csv"}}, "experiments": {"e": experiment}})["e"]
    assert results["estimates"][["low", "high"]].isna().all(axis=None)
    assert stated(results)[-1] == "With fewer than 10 distinct rows, there is no figure for new rows of d."
