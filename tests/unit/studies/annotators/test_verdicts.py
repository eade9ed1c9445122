"""Whom a model follows, and which of the paper's claims hold: the summary, the figures and the tables agree."""

import contextlib
import re
from dataclasses import replace
from itertools import permutations, product

import numpy as np
import pandas as pd
import pytest
from priorscope.common.seeding import generator
from priorscope.common.tables import read_frame
from priorscope.config.plan import FigureStyle
from priorscope.report import style
from priorscope.studies.annotators import metrics
from priorscope.studies.annotators.adjusted import Answers, adjusted_scores
from priorscope.studies.annotators.claims import claims
from priorscope.studies.annotators.follows import follows, group_runs
from priorscope.studies.annotators.report.runs import runs
from priorscope.studies.annotators.splits import split_means
from priorscope.studies.outputs import draw, findings, tabulate
from sklearn.metrics import cohen_kappa_score
from support import annotators, scripted
from support.panels import SET_RATES, Panel, as_points, copier, follower, half_points, posteriors
from support.steps import run_steps, stated
from support.workflow import write_rows

LABELS = Panel(texts=300).draw(np.random.default_rng(0))
WORDS = np.array(["no", "yes"])


def copying(whom):
    def script(request):
        text = int(re.findall(r"number (\d+)", request.query)[-1])
        return annotators.saying(
            request, WORDS[int(LABELS[whom][text, 0] ^ (generator(request.context).random() < 0.05))]
        )

    return script


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("verdicts")
    with pytest.MonkeyPatch.context() as patch, contextlib.chdir(folder):
        scripted.install(patch, copier=copying("g3"), voter=copying("aggregate"), reader=annotators.reader)
        rows = [
            (f"number {text}", who, WORDS[int(LABELS[who][text, 0])])
            for text, who in product(range(300), Panel().annotators)
        ]
        files = {"five": str(write_rows(folder / "a.csv", [("text", "who", "label"), *rows]))}
        files["six"] = annotators.write_ratings(folder / "b.csv")
        grid = {"study": "annotators", "shots": 8, "datasets": "five"}
        reads = grid | {"models": "reader", "datasets": "six", "shots": 20}
        experiments = {
            "both": grid | {"models": ["voter", "copier"]},
            "voter": grid | {"models": "voter"},
            "one_seed": grid | {"models": "copier", "seeds": 0},
            "few": grid | {"models": "copier", "seeds": 0, "eval_size": 3},
            "reads": reads,
            "paper": reads | {"trend_test": "runs"},
        }
        config = {
            "models": {name: {"source": f"scripted/{name}"} for name in ("copier", "voter", "reader")},
            "datasets": {name: {"train": path, "annotator": "who"} for name, path in files.items()},
            "experiments": experiments,
        }
        yield run_steps(config)


def drawn(results, name):
    with style.styled(FigureStyle()):
        return draw(results, name)


def named(axes):
    """The annotators that a panel of `best_annotator` names, by model."""
    models = [label.get_text() for label in axes.get_xticklabels()]
    return {
        models[round(text.get_position()[0])]: text.get_text().strip() for text in axes.texts if text.get_rotation()
    }


def test_the_copied_annotator_is_named_everywhere_and_for_the_copier_only(run):
    results = run["both"]
    [lead] = results["follows"].query("low > 0").itertuples()
    assert (lead.model, lead.annotator, lead.p < 0.05) == ("copier", "g3", True)
    first = stated(results)[0]
    interval = f"{lead.difference:.2f} in kappa (95% interval {lead.low:.2f} to {lead.high:.2f})"
    assert f"? Yes: on five with 8-shot generated labels, copier follows 'g3' better by {interval}." in first
    assert "voter nobody" in first
    table = tabulate(results, "follows")[0]
    assert table.loc[table["better"] == "yes", ["model", "perspective"]].to_numpy().tolist() == [["copier", "g3"]]
    axes = drawn(results, "best_annotator").axes[0]
    assert named(axes) == {"copier": "g3"}
    _, aggregate, _, best = (bar.get_height() for bar in axes.patches)
    assert best - aggregate == pytest.approx(lead.difference)
    [axes] = drawn(results, "follows").axes
    filled = [line.get_ydata() for line in axes.lines if line.get_markerfacecolor() not in ("white", "black")]
    assert pd.Series(np.concatenate(filled)).dropna().tolist() == [lead.difference]


def test_a_no_comes_with_its_interval(run):
    lead = run["voter"]["follows"].sort_values("difference").iloc[-1]
    first = stated(run["voter"])[0]
    assert re.search(r"\? No\b.*: the largest lead", first)
    assert f"(95% interval {lead['low']:.2f} to {lead['high']:.2f})" in first


def test_one_seed_gives_a_reason_and_names_nobody(run):
    results = run["one_seed"]
    assert stated(results)[0].endswith("That cannot be tested: fewer than 2 seeds.")
    assert results["follows"][["low", "high", "p"]].isna().all(axis=None)
    figure = drawn(results, "best_annotator")
    assert not named(figure.axes[0])
    assert "No lead can be tested: fewer than 2 seeds." in " ".join(figure.texts[-1].get_text().split())
    assert "The other 2 cannot: fewer than 2 seeds." in " ".join(stated(results))


def test_too_little_data_is_not_blamed_on_the_model_and_nothing_is_ranked_or_counted(run):
    results = run["few"]
    assert (results["metrics"]["p_chance"] >= 0.05).all()
    text = " ".join(stated(results))
    assert all(part in text for part in ("fewer than 2 seeds.", "too few texts (3)", "tested: fewer than 10 texts."))
    assert not re.search("beat chance|by chance", text)
    assert set(tabulate(results, "ranks")[0].iloc[:, 3:].to_numpy().ravel()) == {"left out"}
    counts = tabulate(results, "trends")[0].set_index(["mode", "x", "y"])
    assert (set(counts.pop("left out")), counts.to_numpy().sum()) == ({1}, 0)


def test_a_lead_below_0_is_called_worse(run):
    results = run["voter"]
    is_worse = tabulate(results, "follows")[0]["better"] == "no, significantly worse"
    assert is_worse.any()
    assert is_worse.tolist() == results["follows"].eval("p < 0.05 and difference < 0").tolist()


def test_the_summary_fits_a_terminal(run):
    assert max(len(line) for results in run.values() for each in findings(results) for line in each.lines()) <= 100


def test_captions_give_the_shots_seeds_and_texts(run):
    texts = read_frame(run["both"].folder / "predictions/voter.parquet")["example_id"].nunique()
    for name in ("follows", "claims", "summary"):
        caption = tabulate(run["both"], name)[1].caption
        assert all(part in caption for part in ("8-shot ICL", "Seeds: 3.", f"texts: {texts} per group")), caption
    assert "Seeds" not in drawn(run["both"], "agreement").texts[-1].get_text()  # which no model has a part in


def test_cross_scores_are_scikit_learns_and_show_the_leaning(run):
    results = run["both"]
    rows = read_frame(results.folder / "predictions/copier.parquet", stage="posterior")
    said = rows[rows["perspective"] == "g0"].groupby("seed")["predicted"]
    truth = rows.query("perspective == 'g1' and seed == 0")["labels"].str[0]
    scores = results["cross_scores"].query("model == 'copier'")
    matrix = scores.pivot(index="prompted_with", columns="scored_against", values="score")
    assert matrix.at["g0", "g1"] == pytest.approx(np.mean([cohen_kappa_score(truth, each.str[0]) for _, each in said]))
    assert set(matrix.idxmax(axis=1)) == {"g3"}


def test_the_summary_has_the_aggregates_score_of_the_figure_and_one_word_for_it(run):
    results = run["both"]
    voter, copier = (f"{bar.get_height():.2f}" for bar in drawn(results, "baselines").axes[0].patches)
    assert re.search(f" aggregate voter .* {voter} copier .* {copier}$", stated(results)[1])
    assert not re.search(r"\bvote\b|majority", " ".join(stated(results)))


def test_a_skipped_cell_takes_its_seed_from_the_whole_group(run):
    results = run["voter"]
    rows, predictions = runs(results), read_frame(results.folder / "predictions/voter.parquet")
    skipped = "perspective == 'g1' and seed == 2"
    rows = rows.assign(rows=rows["rows"].mask(rows.eval(skipped)))
    [group] = group_runs(rows, predictions[~predictions.eval(skipped)], ["no", "yes"])
    assert {len(answers) for answers in group.answers.values()} == {2}
    assert follows([group])["p"].notna().all()


@pytest.mark.parametrize(("verdict", "name"), list(product(["holds", "not seen"], ["reads", "paper"])))
def test_a_star_means_that_the_claim_holds_unless_the_papers_test_is_asked_for(run, verdict, name, monkeypatch):
    results, read = run[name], type(run[name]).__getitem__
    files = {
        "claims": results["claims"].assign(verdict=verdict),
        "correlations": results["correlations"].assign(r=0.9, p_runs=0.001),
    }
    monkeypatch.setattr(type(results), "__getitem__", lambda self, key: files[key] if key in files else read(self, key))
    stars = ["*" in axes.get_title() for axes in drawn(results, "icl_by_prior").axes]
    assert stars == ([True, True] if name == "paper" else [verdict == "holds", False])  # improvement should fall


def test_the_claims_have_one_verdict_in_the_summary_and_the_tables(run):
    results = run["reads"]
    table, text = tabulate(results, "claims")[0], " ".join(stated(results))
    assert table["verdict"].tolist() == results["claims"]["verdict"].tolist()
    assert all(f"{row.claim} {row.verdict} {row.r} {row.p}" in text for row in table.itertuples())
    published = tabulate(results, "published")[0].set_index("claim")["verdict"]
    claim = "Annotators nearer the prior are followed better"
    assert published[claim] == table.set_index("claim").at[claim, "verdict"]


def test_the_published_table_counts_falling_improvements_beside_the_claim_that_they_fall(run):
    results = run["reads"]
    rows = (
        tabulate(results, "published")[0].query("claim.str.endswith('prior give a smaller gain')").set_index("quantity")
    )
    [r] = results["correlations"].query("x == 'prior' and y == 'improvement'")["r"]
    assert rows.loc["negative trends", ["published", "here"]].tolist() == ["–", f"{int(r < 0)} of 1"]
    assert "positive and significant trends, against the claim" in rows.index


def test_the_published_table_does_not_count_undefined_trends(run, monkeypatch):
    results = run["reads"]
    fits, read = results["correlations"], type(results).__getitem__
    fits = fits.assign(r=np.where(fits["y"] == "improvement", np.nan, -0.5))
    monkeypatch.setattr(
        type(results), "__getitem__", lambda self, key: fits if key == "correlations" else read(self, key)
    )
    rows = tabulate(results, "published")[0].query("published == '17 of 24'")
    assert rows["here"].tolist() == ["1 of 1"]


@pytest.mark.parametrize("metric", ["jaccard", "micro_f1", "macro_f1"])
def test_an_adjusted_score_is_0_over_all_pairings_and_1_for_right_answers(metric):
    truth, said = np.random.default_rng(0).random((2, 12, 3)) < [0.6, 0.4, 0.3]

    def score(truth, said):
        answers = Answers(said, np.ones(len(said), bool))
        return adjusted_scores(metrics.ADJUSTED[metric], "sets", truth, answers, np.ones((1, len(said))))[0]

    assert score(truth.repeat(12, axis=0), np.tile(said, (12, 1))) == pytest.approx(0)
    assert score(truth, truth) == 1


@pytest.mark.parametrize("scale", ["sets", "single", "ordinal"])
def test_a_leads_kappa_is_that_of_the_metrics(scale):
    random = np.random.default_rng(0)
    truth, said = (
        random.random((2, 40, 3)) < 0.4 if scale == "sets" else np.eye(3, dtype=bool)[random.integers(0, 3, (2, 40))]
    )
    name, parsed = "weighted_kappa" if scale == "ordinal" else "kappa", random.random(40) < 0.9
    said &= parsed[:, None]
    [found] = adjusted_scores(name, scale, truth, Answers(said, parsed), np.ones((1, 40)))
    assert found == pytest.approx(metrics.scores(truth, said, scale, None, parsed)[name])


@pytest.mark.parametrize(
    ("panel", "reason"),
    [(Panel(texts=9), "fewer than 10 distinct texts"), (Panel((0,) * 3, (0,) * 3, 100, (0.02,)), "fewer than 5 texts")],
)
def test_too_few_texts_give_a_reason_in_place_of_an_interval(panel, reason):
    random = np.random.default_rng(0)
    group = posteriors(panel, panel.draw(random), copier("g0"), 3, random)
    rows = follows([replace(group, informative=True)])
    assert rows[["low", "high", "p"]].isna().all(axis=None)
    assert rows["undefined"].str.startswith(reason).all()


def test_one_who_uses_more_labels_is_not_named_for_it():
    panel = Panel((0.6, 0.3, 0.05), (0.01, 0.05, 0.3), 1000, SET_RATES, "micro_f1")
    random = np.random.default_rng(0)
    group = posteriors(panel, panel.draw(random), follower(0.3), 3, random)
    generous, aggregate = (
        metrics.f1(group.labels[who], group.answers[who][0].predicted) for who in ("g2", "aggregate")
    )
    assert generous > aggregate + 0.1
    assert not (follows([group])["low"] > 0).any()


def exact_points(sizes, seeds=2, texts=40, models=2, beyond=1):
    """The posterior rises with the prior. With `beyond` at -1, it falls with it once both are adjusted for chance."""
    rows = [
        {"model": str(model), "dataset": "d", "group": str(group), "perspective": f"{group}.{who}", "seed": seed}
        | {"half": half, "texts": texts, "metric": "micro_f1", "agreement": 0.9 - who / 10}
        | {"prior": 0.2 + who / 10, "posterior": 0.5 + who / 20}
        | {"prior_adjusted": 0.1 + who / 10, "posterior_adjusted": 0.4 + beyond * who / 20}
        for model, (group, size), seed, half in product(range(models), enumerate(sizes), range(seeds), range(2))
        for who in range(size)
    ]
    return as_points(rows)


def central_claim(points):
    return claims(points).set_index(["x", "y"]).loc["prior", "posterior"]


def test_exact_trends_hold_in_the_papers_groups_unless_they_run_the_other_way():
    found = claims(exact_points([3, 2, 3, 3]))
    assert found["verdict"].tolist() == ["holds"] * 4 + ["not seen"]
    assert found["p"].tolist() == pytest.approx([1 / 432] * 4 + [1])


def test_a_prior_of_0_is_named_as_the_reason_why_improvements_have_no_verdict():
    found = claims(as_points(exact_points([6]).assign(prior=0.0, metric="micro_f1"))).set_index(["x", "y"])
    assert found.at[("agreement", "improvement"), "undefined"].startswith("a prior of 0")
    assert "the same for all" in found.at[("prior", "posterior"), "undefined"]


def test_a_trend_that_base_rates_make_does_not_hold():
    found = central_claim(exact_points([6], beyond=-1))
    assert (found["r"], found["verdict"]) == (pytest.approx(1), "not seen")


@pytest.mark.parametrize(
    ("design", "reason"),
    [
        ({"sizes": [3, 2], "models": 6}, "it takes 6 annotators, and there are 5"),  # more models are no more evidence
        ({"sizes": [6], "seeds": 1}, "fewer than 2 seeds"),
        ({"sizes": [6], "texts": 9}, "fewer than 10 texts"),
    ],
)
def test_a_claim_with_too_little_has_a_reason_and_no_number(design, reason):
    found = central_claim(exact_points(**design))
    assert (found["verdict"], found["undefined"]) == ("cannot be tested", reason)
    assert found[["r", "p"]].isna().all()


@pytest.mark.parametrize(("design", "reason"), [({"seeds": 1}, "2 seeds"), ({"texts": 9}, "10 texts")])
def test_too_little_data_is_the_reason_before_chance(design, reason):
    points = exact_points([6], **design).assign(posterior_informative=False)
    assert central_claim(points)["undefined"] == f"fewer than {reason}"


def test_annotators_who_tie_in_one_half_can_be_tested():
    points = exact_points([5])
    points.loc[points["half"] == 0, "agreement"] = 0.8
    assert claims(points)["p"].tolist() == pytest.approx([1 / 120] * 4 + [1])


def noisy_points(seeds):
    panel, random = Panel(rates=SET_RATES, metric="micro_f1"), np.random.default_rng(0)
    labels, model = panel.draw(random), follower(0.5)
    return as_points([row for name in "ab" for row in half_points(panel, labels, model, model, seeds, random, name)])


def test_no_claim_depends_on_which_half_or_seed_comes_first():
    points = noisy_points(seeds=5)
    renamed = points.assign(half=1 - points["half"], seed=points["seed"].replace({0: 3, 3: 0}))
    pd.testing.assert_frame_equal(claims(points), claims(renamed))


def test_many_seeds_are_split_in_a_bounded_number_of_ways():
    first, _ = split_means(exact_points([3], seeds=30, models=1), by_seeds=True)
    assert len(first.index.unique("split")) == 140


def test_a_claims_r_and_p_are_those_of_all_splits_and_models_under_one_permutation():
    points = noisy_points(seeds=3)
    points = points.assign(prior_adjusted=points["prior"], posterior_adjusted=points["posterior"])

    def scores(stage, model, half, seeds):
        rows = points[(points["model"] == model) & (points["half"] == half) & points["seed"].isin(seeds)]
        return rows.groupby("perspective")[stage].mean().to_numpy()

    splits = [
        (half, scores("prior", model, half, seeds), scores("posterior", model, 1 - half, {0, 1, 2} - seeds))
        for model, half, seeds in product("ab", (0, 1), ({0}, {1}, {2}, {0, 1}, {0, 2}, {1, 2}))
    ]
    orders = list(map(list, permutations(range(5))))
    moving_y = [np.mean([np.corrcoef(x, y[order])[0, 1] for _, x, y in splits]) for order in orders]
    moving_half_1 = [
        np.mean([np.corrcoef(*((x[order], y) if half else (x, y[order])))[0, 1] for half, x, y in splits])
        for order in orders
    ]
    p = max(np.mean(np.array(means) >= means[0]) for means in (moving_y, moving_half_1))
    found = central_claim(points)
    assert (found["r"], found["p"]) == pytest.approx((moving_y[0], p))
