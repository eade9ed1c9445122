"""Scripted models whose use of their demonstrations is known, as the figures, tables and findings show them."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from priorscope.backends.requests import Reply
from priorscope.cli.main import main
from priorscope.common.seeding import generator
from priorscope.common.tables import read_frame
from priorscope.config.plan import FigureStyle
from priorscope.report import style
from priorscope.studies.outputs import draw, tabulate
from scipy import stats
from support import scripted
from support.steps import run_steps, stated
from support.workflow import reviews, write_rows


def shown(request):
    return re.findall(r"was (\w+)\nLabel: (\w+)\n", request.prefix)


def reply(request, for_pos):
    return Reply((-9.0, -9.0 + for_pos + generator(request.query).normal(0, 0.6)))


def copies(request):
    return reply(
        request, sum(0.2 if label == "pos" else -0.2 for word, label in shown(request) if word in request.query)
    )


def ignores(request):
    return reply(request, 1 if "good" in request.query else -1)


def repeats(request):
    return reply(request, 5 if shown(request)[-1][1] == "pos" else -5)


def counts(request):
    return reply(request, sum(0.2 if label == "pos" else -0.2 for _, label in shown(request)))


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    scripts = {script.__name__: script for script in (copies, ignores, repeats, counts)}
    sets = {
        "noisy": {"label_noise": [0, 0.45, 1]},
        "moved": {"order": ["reversed", 1]},
        "few": {"class_shares": {"pos": 0.25}},
        "all": {"class_shares": {"pos": 1}},
    }
    grid = {"study": "calibration", "datasets": "d", "eval_size": 40, "methods": "original", "selection": "balanced"}
    config = {
        "models": {name: {"source": f"scripted/{name}"} for name in scripts},
        "datasets": {"d": {"train": "d.csv"}},
        "experiments": {"e": grid | {"models": list(scripts), "seeds": [0, 1, 2, 3], "demonstrations": sets}},
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("run"))
        write_rows(Path("d.csv"), reviews(600))
        scripted.install(patch, **scripts)
        yield run_steps(config)["e"]


def table(results, name):
    return tabulate(results, name)[0].set_index("model")


def panels(results, name):
    with style.styled(FigureStyle()):
        return {axes.get_title(): axes for axes in draw(results, name).axes}


def test_the_slope_is_steep_for_a_model_that_copies_and_0_for_one_that_ignores(results):
    slopes = table(results, "noise")[["slope", "low", "high"]]
    assert slopes.loc["ignores"].tolist() == ["+0.000", "–", "–"]
    scores = results["metrics"].query("model == 'copies'").pivot(index="seed", columns="demonstration_set")["macro_f1"]
    by_seed = [
        stats.linregress([0, 4 / 8, 1], row).slope for row in scores[["noisy=0", "noisy=0.45", "noisy=1"]].to_numpy()
    ]
    slope, low, high = slopes.loc["copies"].astype(float)
    assert slope == pytest.approx(np.mean(by_seed), abs=5e-4)
    assert (high - low) / 2 > stats.norm.ppf(0.975) * stats.sem(by_seed)  # test_slopes.py has the exact interval
    assert np.mean(by_seed) < -0.6
    [line] = panels(results, "noise")["copies"].containers
    np.testing.assert_allclose(
        line[0].get_xydata()[[0, 2]], [[0, scores["noisy=0"].mean()], [1, scores["noisy=1"].mean()]]
    )


def test_order_finds_the_model_that_repeats_the_last_label(results):
    orders = table(results, "orders")
    assert orders.loc[["copies", "ignores", "counts"], "rows changed by any order"].tolist() == ["0.0%"] * 3
    rows = read_frame(results.folder / "predictions/repeats.parquet")
    answers = rows.pivot(index=["seed", "example_id"], columns="demonstration_set", values="prediction")
    a, b, c = (answers[name] for name in ("noisy=0", "moved=reversed", "moved=1"))
    changed, pairwise = ((a != b) | (b != c)).mean(), np.mean([a != b, b != c, a != c])
    assert changed > 0
    assert orders.loc["repeats"].iloc[-2:].tolist() == [f"{changed:.1%}", f"{pairwise:.1%}"]


def test_predicted_shares_follow_the_demonstrated_ones_only_for_a_model_that_counts(results):
    rows = read_frame(results.folder / "predictions/counts.parquet")
    predicted = (rows["prediction"] == "pos").groupby(rows["demonstration_set"]).mean()
    assert predicted["few"] < 0.2 < 0.9 < predicted["all"]
    drawn = {title: axes.containers[0][0].get_xydata() for title, axes in panels(results, "class_shares").items()}
    np.testing.assert_allclose(
        drawn["d, counts"], [[0.25, predicted["few"]], [0.5, predicted["noisy=0"]], [1, predicted["all"]]]
    )
    assert np.ptp(drawn["d, ignores"][:, 1]) == 0
    row = table(results, "class_shares").query("label == 'neg' and demonstration_set == 'few'").loc["counts"]
    assert (row["demonstrated"], row["predicted by Original"][:5]) == ("0.750", f"{1 - predicted['few']:.3f}")


def test_a_sentence_says_what_each_model_relies_on(results):
    said = "\n".join(stated(results))
    assert re.search(r"^copies .* relies mostly on its demonstrations", said, re.MULTILINE)
    assert re.search(r"^ignores .* relies mostly on its prior: it keeps 100% of its lead", said, re.MULTILINE)
    assert re.search(r"^repeats .* does not clearly beat chance", said, re.MULTILINE)


def test_wrong_labels_are_not_picked_even_where_they_score_best(tmp_path, monkeypatch):
    def contrary(request):
        return Reply(copies(request).log_probabilities[::-1])

    monkeypatch.chdir(tmp_path)
    scripted.install(monkeypatch, m=contrary)
    write_rows(Path("d.csv"), reviews(60))
    write_rows(Path("new.csv"), [row[:1] for row in reviews(4, start=100)])
    grid = {"study": "calibration", "models": "scripted/m", "datasets": "d", "methods": "original", "seeds": 0}
    sets = {"demonstrations": {"n": {"label_noise": [1, 0]}}}
    config = {"datasets": {"d": {"train": "d.csv"}}, "experiments": {"e": grid | sets}}
    Path("config.yaml").write_text(json.dumps(config))
    estimates = run_steps(config)["e"]["estimates"].set_index(["kind", "demonstration_set"])["macro_f1"]
    assert estimates["setting", "n=1"] > 0.5 > estimates["chosen", "n=0"]
    for flags, used in (([], "n=0"), (["--demonstration-set", "n=1"], "n=1")):
        assert main(["predict", "new.csv", "--out", f"{used}.csv", *flags]) == 0
        assert f'"demonstration_set": "{used}"' in Path(f"{used}.json").read_text()


def test_a_model_that_only_counts_labels_has_no_slope_beyond_chance_and_equal_prompts_are_one_order(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    scripted.install(monkeypatch, m=lambda request: reply(request, 9 if shown(request)[-1][1] == "pos" else -9))
    write_rows(Path("d.csv"), [row for number, row in enumerate(reviews(300)) if row[1] != "pos" or number % 10 == 0])
    only_negative = {"class_shares": {"neg": 1}}
    sets = {"n": only_negative | {"label_noise": [0, 1]}, "o": only_negative | {"order": ["reversed", "by_label"]}}
    grid = {"study": "calibration", "models": "scripted/m", "datasets": "d", "methods": "original", "seeds": 0}
    results = run_steps({"datasets": {"d": {"train": "d.csv"}}, "experiments": {"e": grid | {"demonstrations": sets}}})[
        "e"
    ]
    slopes = table(results, "noise").iloc[0]
    assert (float(slopes["slope"]) < -0.2, slopes["slope beyond chance"]) == (True, "+0.000")
    assert table(results, "orders")["orders"].tolist() == ["2"]
