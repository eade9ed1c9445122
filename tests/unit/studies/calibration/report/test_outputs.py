"""What the calibration study shows of one scripted run, against its predictions."""

import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from matplotlib.text import Text
from priorscope.backends.requests import Reply
from priorscope.common.errors import PriorscopeError
from priorscope.common.seeding import generator
from priorscope.common.tables import read_frame
from priorscope.config.base import validated
from priorscope.config.plan import FigureStyle, load_plan
from priorscope.fewshot.learners import LEARNERS
from priorscope.fewshot.methods import LABEL_FIRST_METHODS, METHODS
from priorscope.report import style
from priorscope.report.latex import latex
from priorscope.stats.stand_in import FEWEST_ITEMS
from priorscope.studies.calibration.breakdown import divided_prior
from priorscope.studies.calibration.report.explorer import explorer_data
from priorscope.studies.outputs import draw, tabulate
from priorscope.workflow.layout import Layout
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support
from support import scripted
from support.steps import run_steps, stated
from support.workflow import reviews, write_rows

LABELS = ["neg", "pos"]
SKEW = np.array([0.7, 0.3])


def leans_negative(request):
    noise = generator(request.context).normal(0, 0.7, 2)
    return Reply(tuple(noise + np.array([-1, -4 + 2 * ("good" in request.query)])))


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    write_rows(folder / "d.csv", reviews(300))
    (folder / "mine.py").write_text(
        "import numpy\ndef mine(evidence):\n    return evidence.test - numpy.log([0.7, 0.3])"
    )
    experiment = {"study": "calibration", "models": ["a", "b"], "datasets": "d", "shots": 2, "eval_size": 40}
    config = {
        "models": {"a": {"source": "scripted/m", "title": "Model A"}, "b": {"source": "scripted/m"}},
        "datasets": {"d": {"train": "d.csv", "title": "Reviews"}},
        "methods": {"mine": {"function": "mine.py:mine", "title": "Ours"}},
        "experiments": {"e": experiment | {"methods": ["original", "batch", "mine"], "baselines": ["mine", "batch"]}},
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        scripted.install(patch, m=leans_negative)
        return run_steps(config, tables=True)["e"]


def predictions(results, method, **keys):
    return read_frame(results.folder / "predictions/a.parquet", method=method, **keys)


def drawn(results, name, **keys):
    with style.styled(validated(FigureStyle, keys, "figures")):
        return draw(results, name)


def test_class_scores_and_confusion_matrices_are_scikit_learns(results):
    rows = predictions(results, "batch")
    table = tabulate(results, "classes")[0].query("model == 'a'")
    expected = np.array(precision_recall_fscore_support(rows["label"], rows["prediction"])[:3]).T.ravel()
    assert table["Batch"].astype(float).tolist() == pytest.approx(expected, abs=5e-4)
    [panel] = [axes for axes in drawn(results, "confusion").axes if axes.get_title() == "Model A\nBatch"]
    counts = confusion_matrix(rows["label"], rows["prediction"])
    assert [int(text.get_text()) for text in panel.texts] == counts.ravel().tolist()


def test_the_prior_of_a_users_method_is_found(results):
    np.testing.assert_allclose(results["priors"].query("method == 'mine'")["prior"], np.tile(SKEW, 10))
    bars = {bars.get_label(): bars for bars in drawn(results, "priors").axes[0].containers}
    np.testing.assert_allclose([bar.get_height() for bar in bars["Ours"]], SKEW)


def test_a_method_that_is_no_division_has_no_prior():
    before = np.array([[0.9, 0.1], [0.6, 0.4], [1, 0]])
    assert divided_prior(before, before[:, ::-1]) is None


def test_the_fixed_and_broken_rows_are_those_that_changed(results):
    before, after = (predictions(results, method, seed=0) for method in ("original", "batch"))
    was_right, is_right = (rows["label"] == rows["prediction"] for rows in (before, after))
    data = explorer_data(results)
    for change, changed in (("fixed", is_right & ~was_right), ("broken", was_right & ~is_right)):
        shown = data["views"]["0 0 0 1"][change]
        assert (shown["total"], len(shown["rows"])) == (changed.sum(), min(5, changed.sum()))
        for text, truth, _, (predicted, probability, _) in shown["rows"]:
            row = after[changed].set_index("text").loc[data["texts"][text]]
            assert (LABELS[truth], LABELS[predicted]) == (row["label"], row["prediction"])
            assert probability == round(max(row["probabilities"]), 2)


def test_gains_are_the_differences_from_the_first_baseline(results):
    means = results["metrics"].groupby(["method", "model"])["macro_f1"].mean()
    [panel] = [axes for axes in drawn(results, "gains").axes if axes.get_title() == "Batch"]
    np.testing.assert_allclose(panel.images[0].get_array()[0], means["batch"] - means["mine"])


def test_print_has_titles_bold_and_marks_and_the_csv_has_none(results):
    comparisons = results["comparisons"].query("model == 'a' and dataset == 'd' and baseline == 'mine'")
    assert comparisons["p_holm"].max() < 0.05
    rows = tabulate(results, "summary")[1].rows[:3]
    assert [(row[0].text, row[1].text, row[-1].bold, row[-1].mark) for row in rows] == [
        ("Model A", "Original", False, "†"),
        ("Model A", "Batch", True, "*"),
        ("Model A", "Ours", False, ""),
    ]
    assert pd.read_csv(results.folder / "tables/summary.csv")["model"].tolist() == [*"aaabbb"]
    assert "above and † below Ours" in (results.folder / "tables/summary.md").read_text()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex with booktabs")
@pytest.mark.parametrize("width", [None, 229])  # the second is this class's column, in points
def test_every_table_fits_a_two_column_page_alone_or_in_a_float_of_the_users(results, tmp_path, width):
    paths = list(results.folder.glob("tables/*.tex"))
    tables = [latex(tabulate(results, path.stem)[1], path.stem, width) if width else path.read_text() for path in paths]
    assert ("table*" in "".join(tables)) == (width is None)
    nested = rf"\begin{{table*}}\caption{{Mine}}{tables[0]}\end{{table*}}"
    body = "\n".join([r"\documentclass[twocolumn]{article}\usepackage{booktabs}\begin{document}Text", *tables, nested])
    (tmp_path / "paper.tex").write_text(body + r"\end{document}")
    done = subprocess.run(
        ["pdflatex", "-interaction=nonstopmode", "paper"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout
    assert "Overfull" not in done.stdout


def test_a_tie_is_named_and_one_seed_promises_no_test(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_rows(tmp_path / "d.csv", reviews(40))
    (tmp_path / "same.py").write_text("def same(evidence):\n    return evidence.test")
    experiment = {"study": "calibration", "models": "a", "datasets": "d", "shots": 2, "seeds": 0}
    config = {
        "models": {"a": {"source": "scripted/m"}},
        "datasets": {"d": {"train": "d.csv"}},
        "methods": {"same": {"function": "same.py:same", "title": "Ours"}},
        "experiments": {"e": experiment | {"methods": ["original", "same"]}},
    }
    scripted.install(monkeypatch, m=leans_negative)
    results = run_steps(config, tables=True)["e"]
    assert "is Original = Ours (1 dataset, 1 seed of " in " ".join(stated(results))
    assert not re.search("t-test|deviation", (results.folder / "tables/summary.md").read_text())


def test_no_two_methods_look_alike():
    looks = style.method_looks({name: name for name in [*METHODS, *LABEL_FIRST_METHODS, *LEARNERS, "mine"]})
    assert len({colour for _, colour, _ in looks.values()}) == len(looks)


def texts(figure):
    return {text.get_text() for text in figure.findobj(Text) if text.get_text()}


@pytest.mark.parametrize("name", ["confusion", "priors"])
@pytest.mark.parametrize("width", [3, 6.75])
def test_a_dataset_keeps_to_one_row(results, name, width):
    figure = drawn(results, name, width=width)
    panels = [axes for axes in figure.axes if axes.get_label() != "<colorbar>"]
    assert len(panels) > 1
    assert {axes.get_subplotspec().rowspan.start for axes in panels} == {0}
    assert figure.get_figwidth() <= width + 1e-9


def test_names_colours_and_order_move_together(results):
    keys = {
        "names": {"b": "Big", "original": "Raw", "Original labels": "Words", "Macro-F1": "F"},
        "colours": {"batch": "#123456"},
        "order": ["mine", "b", "batch"],
    }
    [axes] = drawn(results, "by_model", **keys).axes
    bars = {bars.get_label(): bars for bars in axes.containers if hasattr(bars, "patches")}
    assert (list(bars), axes.get_title(), axes.get_ylabel()) == (["Ours", "Batch", "Raw"], "Words", "F")
    assert [label.get_text() for label in axes.get_xticklabels()] == ["Big", "Model A"]
    assert to_hex(bars["Batch"][0].get_facecolor()) == "#123456"
    assert bars["Raw"][0].get_height() == pytest.approx(
        results["metrics"].query("method == 'original'")["macro_f1"].mean()
    )
    assert "Big" not in str(tabulate(results, "summary")[1])


def test_a_formula_in_a_title_or_a_name_is_written_out(results):
    methods = results.description.methods
    methods = methods | {"mine": methods["mine"].model_copy(update={"title": r"Ours ($\alpha_1$)"})}
    results = replace(results, description=results.description.model_copy(update={"methods": methods}))
    assert {"Ours (α₁)", "F₁", "β"} <= texts(drawn(results, "by_model", names={"Macro-F1": "$F_1$", "b": r"$\beta$"}))
    assert r"Ours (\ensuremath{\alpha}\ensuremath{{}_{1}})" in latex(tabulate(results, "summary")[1], "")


def test_figures_and_captions_give_the_shots_seeds_and_rows(results):
    sizes = "Shots: 2. Seeds: 5. Evaluation rows: 40 per dataset and seed."
    assert sizes in tabulate(results, "summary")[1].caption
    assert sizes in " ".join(drawn(results, "methods").texts[-1].get_text().split())


@pytest.mark.parametrize("colours", [{}, {"mine": "black"}])
def test_no_bar_hides_its_error_bar(results, colours):
    [axes] = drawn(results, "by_model", colours=colours).axes
    [bars] = [bars for bars in axes.containers if bars.get_label() == "Ours"]
    [errors] = bars.errorbar.lines[2]
    contrast = np.abs(np.subtract(bars[0].get_facecolor(), errors.get_color()[0])).max()
    assert (contrast > 0.5, bool(errors.get_path_effects())) == (not colours, bool(colours))


def test_a_legend_stays_within_the_figure(results):
    figure = drawn(results, "methods", width=3.25, names={"original": "W" * 12, "batch": "M" * 12})
    assert figure.legends[0].get_window_extent().width <= figure.bbox.width


def test_reordered_classes_keep_their_counts(results):
    plain = drawn(results, "confusion").axes[0]
    turned = drawn(results, "confusion", order="pos", names={"pos": "Good"}).axes[0]
    assert [label.get_text() for label in turned.get_yticklabels()] == ["Good", "neg"]
    assert [text.get_text() for text in turned.texts] == [text.get_text() for text in plain.texts][::-1]


def test_font_height_palette_and_notes(results):
    assert any("Error bars are standard deviations" in text for text in texts(drawn(results, "methods")))
    assert "Not significant" in texts(drawn(results, "forest"))
    keys = {"font": "DejaVu Serif", "notes": False, "colours": ["red", "blue"], "width": 3}
    low, high = (drawn(results, "methods", height=height, **keys) for height in (1, 2.5))
    assert (high.get_figwidth(), high.get_figheight() - low.get_figheight()) == pytest.approx((3, 1.5))
    assert not any("Error bars" in text for text in texts(high))
    assert [to_hex(bar.get_facecolor()) for bar in high.axes[0].patches] == ["#ff0000", "#0000ff", "#ff0000"]
    assert b"DejaVuSerif" in style.rendered(high, "pdf")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"font": "DejaVu Serf"}, "neither an installed font nor a font file. Did you mean 'DejaVu Serif'"),
        ({"font": __file__}, "is not a TrueType or OpenType font"),
        ({"colours": {"batch": "bleu"}}, "'bleu' is not a colour"),
        ({"colours": {"batch": None}}, "a code in quotes"),
        ({"formats": "jpeg"}, "unknown value 'jpeg'"),
    ],
)
def test_a_bad_style_gets_one_clear_error(results, keys, message):
    with pytest.raises(PriorscopeError, match=message):
        drawn(results, "methods", **keys)


@pytest.mark.parametrize(
    ("name", "experiment", "more"),
    [
        ("by_size", {"study": "calibration", "datasets": "sst2"}, {"models": ["gpt2", "gpt-neo-125m"]}),
        ("by_size_mean", {"study": "calibration", "datasets": ["sst2", "rte"]}, {"models": ["gpt2", "gpt-j-6b"]}),
        (
            "stand_in",
            {"study": "annotators", "datasets": "mfrc", "eval_size": FEWEST_ITEMS - 1},
            {"eval_size": FEWEST_ITEMS},
        ),
    ],
)
def test_a_figure_with_nothing_to_show_is_made_only_by_name(name, experiment, more):
    lacking, having = (
        Layout(load_plan({"experiments": {"e": {"models": "gpt2"} | experiment | each}})) for each in ({}, more)
    )
    assert f"results/e/figures/{name}.pdf" in set(having.drawn("figure")) - set(lacking.drawn("figure"))
    assert lacking.figure("e", name).caption
