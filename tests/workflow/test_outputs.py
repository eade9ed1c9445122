"""One run of both studies with awkward names and every option: its files, figures, tables and report."""

import base64
import re
import shutil
import subprocess
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from matplotlib.text import Text
from priorscope.common.tables import read_frame
from priorscope.config.plan import FigureStyle
from priorscope.fewshot.methods import METHODS
from priorscope.report import style
from priorscope.report.description import ReportSettings
from priorscope.report.page import MOST_ROWS
from priorscope.report.picture import Picture
from priorscope.report.printing import PrintedTables
from priorscope.report.results import Results
from priorscope.studies.calibration.report.published import published
from priorscope.studies.outputs import draw, outputs, render_page
from priorscope.workflow.origin import Origin
from sklearn.metrics import f1_score
from support.browser import chromium
from support.building import build
from support.models import save_tiny_model
from support.steps import results_of
from support.workflow import ROOT, reviews, write_rows

DATA, MODEL, STUDY = "=a/b <i>$x^$ {y}_%", "my 'model'; $HOME", "my study"
LABELS = ("=1+1", "<b>$\\bad{}$")
# The random model's generated answers never parse, and it has too few texts to test leads or stand-ins.
EMPTY_FIGURES = ("icl_", "cot_", "stand_in", "follows")
OWN_METHOD = "def flipped(evidence):\n    return evidence.prior('content_free') - evidence.test\n"
TYING_METHOD = "def even(evidence):\n    return 0 * evidence.test\n"
CUT_TABLES = """
const isCut = (box) => box.scrollWidth > box.clientWidth + 1;
function scrolledToTheEnd(box) {
  box.scrollLeft = box.scrollWidth;
  const keys = [...box.querySelectorAll("tbody tr:last-child .key")];
  const { left, right } = box.getBoundingClientRect();
  const seen = keys
    .filter((key) => key.offsetWidth && key.getBoundingClientRect().left >= left - 1)
    .filter((key) => key.getBoundingClientRect().right <= right - 100)
    .map((key) => (box.matches(".stacked") ? key.dataset.within : "") + key.textContent);
  const pinned = keys.every((key) => seen.join().includes(key.textContent));
  return pinned && !box.previousElementSibling.hidden ? "pinned, with a hint" : box.textContent.slice(0, 80);
}
const tables = [...document.querySelectorAll("details > .scroll")];
setTimeout(() => arguments[0](tables.filter(isCut).map(scrolledToTheEnd)), 500);
"""


def configured(folder):
    write_rows(folder / "it's {a} $file.csv", reviews(60, labels=LABELS))
    write_rows(
        folder / "long.csv", [(text + " x" * 200 * (row > 0), label) for row, (text, label) in enumerate(reviews(40))]
    )
    (folder / "mine.py").write_text(OWN_METHOD + TYING_METHOD)
    source = str(save_tiny_model(folder / "a model", context=1600))
    calibration = {
        "study": "calibration",
        "models": [MODEL, "half"],
        "datasets": [DATA, "long"],
        "shots": [0, 4],
        "seeds": [0, 1],
        "eval_size": 10,
        "label_spaces": ["original", "permuted"],
        "methods": [*METHODS, "even", "flipped"],
        "lambdas": [0, 0.5, 1],
        "shuffles": [1, 2],
        "domain_samples": 2,
        "ablations": ["content_free", "random_words"],
        "templates": ["default", "question"],
        "demonstrations": {"default": {}},
        "on_overflow": "skip",
    }
    annotators = {
        "study": "annotators",
        "models": [MODEL, "half"],
        "datasets": ["example_feelings"],
        "groups": {"example_feelings": [["literal", "gloomy", "fiery"]]},
        "prompting": ["icl", "cot"],
        "decoding": ["generate", "score"],
        "shots": [3],
        "seeds": [0, 1],
        "eval_size": 8,
        "chain_tokens": 2,
        "max_candidates": 5,
        "aggregates": ["union", "dawid_skene"],
        "replaced": [1],
        "methods": ["original", "in_context", "batch"],
    }
    return {
        "models": {
            MODEL: {"source": source, "dtype": "float32"},
            "half": {"source": source, "dtype": "bfloat16", "title": "Rounded"},
        },
        "datasets": {DATA: {"train": "it's {a} $file.csv", "labels": list(LABELS)}, "long": {"train": "long.csv"}},
        "methods": {
            "flipped": {"function": "mine.py:flipped", "probes": ["content_free"], "sees": "nothing"},
            "even": {"function": "mine.py:even"},
        },
        "experiments": {STUDY: calibration, "raters": annotators},
        "figures": {"formats": "png", "dpi": 30},
    }


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Its folder, each experiment's results, and the figures that its jobs drew."""
    folder, figures = tmp_path_factory.mktemp("a folder"), {}
    config = configured(folder)

    def draw_and_keep(results, name):
        figures[results.folder.name, name] = draw(results, name)
        return figures[results.folder.name, name]

    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setattr("priorscope.studies.outputs.draw", draw_and_keep)
        build(folder, config)
        return SimpleNamespace(folder=folder, results=results_of(config), figures=figures)


def test_calibration_files_keep_the_contract(run):
    results = run.results[STUDY]
    keys = ["dataset", "label_space", "shots", "seed", "template", "demonstration_set", "method", "lambda", "variant"]
    predictions, metrics = read_frame(results.folder / "predictions/half.parquet"), results["metrics"]
    assert list(predictions) == [*keys, "example_id", "text", "label", "prediction", "probabilities"]
    assert not metrics.duplicated(["model", *keys]).any()
    assert (metrics["lambda"].notna() == (metrics["method"] == "in_context")).all()
    own = predictions[predictions["dataset"] == DATA].dropna(subset="prediction")
    probabilities = np.stack(own["probabilities"])
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert own["prediction"].tolist() == [LABELS[index] for index in probabilities.argmax(axis=1)]
    chosen = "method == 'batch' and shots == 4 and seed == 1 and label_space == 'permuted' and template == 'default'"
    [reported] = metrics[metrics["dataset"] == DATA].query(f"model == 'half' and {chosen}")["macro_f1"]
    assert reported == f1_score(own.query(chosen)["label"], own.query(chosen)["prediction"], average="macro")


def test_variants_and_an_own_method_from_the_probability_cache(run):
    cell = {"dataset": DATA, "label_space": "original", "shots": 4, "seed": 0, "template": "default"}
    scores, predictions = (
        read_frame(run.results[STUDY].folder / f"{kind}/half.parquet", **cell) for kind in ("scores", "predictions")
    )

    def raw(condition):
        return np.exp(np.stack(scores.query(condition)["log_probabilities"]))

    test, held_out = raw("role == 'test'"), raw("role == 'held_out'").mean(axis=0)
    seconds = {
        "default": "'shuffled' and repeat == 0",
        "shuffles=2": "'shuffled'",
        "random_words": "'held_out_random_words'",
    }
    expected = {
        ("in_context", name): test / (held_out + raw(f"role == {rows}").mean(axis=0)) for name, rows in seconds.items()
    }
    expected["flipped", "default"] = raw("role == 'content_free'") / test
    for (method, variant), ratios in expected.items():
        own = predictions[
            (predictions["method"] == method)
            & (predictions["variant"] == variant)
            & ~predictions["lambda"].isin([0, 1])
        ]
        np.testing.assert_allclose(np.stack(own["probabilities"]), ratios / ratios.sum(axis=1, keepdims=True))


def test_zero_shots_and_skipped_cells_are_marked_everywhere(run):
    results = run.results[STUDY]
    metrics, notes = results["metrics"], " ".join(results.footer.notes)
    assert set(metrics.loc[metrics["shots"] == 0, "method"]) == set(METHODS) - {
        "domain_demo",
        "in_context",
        "leave_one_out",
        "supervised",
    } | {"even", "flipped"}
    assert (metrics["macro_f1"].isna() == ((metrics["dataset"] == "long") & (metrics["shots"] == 4))).all()
    assert "need demonstrations are left out" in notes
    assert "Skipped dataset long" in notes
    assert "Averages leave out long" in (results.folder / "tables/summary.md").read_text()


def test_annotator_files_keep_the_contract(run):
    results = run.results["raters"]
    keys = ["dataset", "group", "perspective", "prompting", "decoding", "shots", "seed", "stage", "replaced", "method"]
    predictions, metrics = read_frame(results.folder / "predictions/half.parquet"), results["metrics"]
    assert {*keys, "example_id", "labels", "predicted", "parsed"} <= set(predictions)
    assert not metrics.duplicated(["model", *keys]).any()
    assert (metrics["parse_failures"] == np.where(metrics["decoding"] == "generate", 8, 0)).all()  # a random model
    source = pd.read_csv(ROOT / "workflow_scripts/priorscope/data/example/test.csv", dtype=str)
    both = predictions.merge(source, left_on=["example_id", "perspective"], right_on=["id", "labeller"])
    assert len(both) > 100
    assert [", ".join(labels) or "none" for labels in both["labels"]] == both["label"].tolist()
    fits = results["correlations"]
    assert fits.loc[fits["decoding"] == "score", "r"].notna().all()
    assert fits.loc[fits["decoding"] == "generate", "undefined"].notna().all()


def drawn_values(axes):
    """The heights of bars, the points of lines and the cells of images, but not reference lines."""
    values = [bar.get_height() for bar in axes.patches]
    values += [y for line in axes.lines if line.get_transform() is axes.transData for y in line.get_ydata()]
    values += [cell for image in axes.images for cell in image.get_array().compressed()]
    return [value for value in values if np.isfinite(value)]


def test_every_panel_shows_data_under_display_names(run):
    for experiment, results in run.results.items():
        for name in outputs(results.description, "figure"):
            with style.styled(FigureStyle()):  # some are drawn only when they are asked for by name
                figure = run.figures.get((experiment, name)) or draw(results, name)
            panels = [axes for axes in figure.axes if axes.get_label() != "<colorbar>"]
            assert bool(panels) != name.startswith(EMPTY_FIGURES), name
            texts = [text.get_text() for text in figure.findobj(Text)]
            assert not [text for text in texts if re.search(r"\bhalf\b|example_feelings|dawid_skene", text)], name
            assert all(map(drawn_values, panels)), name


def test_awkward_names_can_be_drawn_in_a_pdf(run):
    for figure in (run.figures[STUDY, "methods"], run.figures["raters", "baselines"]):
        with style.styled(FigureStyle()):
            assert style.rendered(figure, "pdf").startswith(b"%PDF")


def test_every_table_holds_numbers(run):
    for results in run.results.values():
        for name in outputs(results.description, "table"):
            table = pd.read_csv(results.folder / f"tables/{name}.csv", dtype=str)
            assert table.iloc[:, -3:].stack().str.contains(r"\d|cannot be tested: |left out").any(), name


def test_bars_are_the_means_of_the_metrics(run):
    results = run.results[STUDY]
    bars = {bars.get_label(): bars for bars in run.figures[STUDY, "methods"].axes[0].containers}
    rows = results["metrics"].query(
        "method == 'contextual' and shots == 4 and label_space == 'original' and template == 'default'"
    )
    assert bars["Contextual"][0].get_height() == pytest.approx(rows["macro_f1"].mean())


def test_each_row_of_trends_shows_one_models_runs(run):
    results = run.results["raters"]
    axes = run.figures["raters", "scored_by_prior"].axes
    assert [ax.get_subplotspec().rowspan.start for ax in axes] == [0, 0, 1, 1]
    assert [ax.get_ylabel() for ax in axes[::2]] == [
        f"{name}\nPosterior\n(average precision)" for name in (MODEL, "Rounded")
    ]
    assert all(re.fullmatch(r"Example feelings: r = -?\d\.\d\d\*?†?", ax.get_title()) for ax in axes)
    [stars] = [line for line in axes[2].lines if line.get_label() == "Aggregate"]
    rows = results["metrics"].query(
        "model == 'half' and perspective == 'aggregate' and decoding == 'score' and method == 'original'"
    )
    for stage, values in zip(("prior", "posterior"), stars.get_data(), strict=True):
        assert list(values) == rows.loc[rows["stage"] == stage, "average_precision"].tolist()


def test_many_models_share_a_panel_with_their_means_over_the_annotators(run, monkeypatch):
    monkeypatch.setattr("priorscope.studies.annotators.report.marks.MOST_MODELS_APART", 1)
    results = run.results["raters"]
    rows = results["metrics"].query(
        "model == 'half' and perspective in ['literal', 'gloomy', 'fiery'] and stage == 'posterior' "
        "and prompting == 'icl' and decoding == 'score'"
    )
    means = rows.groupby(["method", "replaced"])["average_precision"].mean()
    with style.styled(FigureStyle()):
        calibrated, replacement = (draw(results, name).axes for name in ("calibrated", "replacement"))
    [bars] = [bars for bars in calibrated[0].containers if bars.get_label() == "Batch"]
    assert bars[1].get_height() == pytest.approx(means["batch", 0])
    [scored] = [axes for axes in replacement if "scored" in axes.get_title()]
    [line] = [line for line in scored.lines if line.get_label() == "Rounded"]
    assert list(line.get_ydata()) == pytest.approx(means["original"].tolist())


def test_published_averages_stand_beside_the_same_setting(run):
    results = run.results[STUDY]
    gpt_j = results.description.models["half"].model_copy(update={"source": "EleutherAI/gpt-j-6b"})
    description = results.description.model_copy(update={"models": results.description.models | {"half": gpt_j}})

    class AtEightShots(Results):
        def __getitem__(self, name):
            return results[name].replace({"shots": {4: 8}})

    table = published.make(AtEightShots(description, results.paths))
    assert table[["method", "lambda", "variant", "published", "datasets"]].to_numpy().tolist()[3:5] == [
        ["in_context", "0", "default", "0.560", "1 of 27"],
        ["in_context", "0.5", "default", "0.600", "1 of 27"],
    ]


def test_users_text_stays_text_in_a_spreadsheet(run):
    assert f",'{DATA}," in (run.results[STUDY].folder / "metrics.csv").read_text()


def report_with_skipped_cells(folder):
    """As if one model's prompts with permuted labels had been too long."""
    for path in (folder / STUDY / f"{name}.parquet" for name in ("confusions", "changes")):
        table = pq.read_table(path)
        pq.write_table(table.filter((pc.field("model") != "half") | (pc.field("label_space") != "permuted")), path)
    settings = ReportSettings(**Origin.read(folder / "settings/report.json").settings["config"])
    results, pictures, tables = {}, {}, {}
    for name, description in settings.experiments.items():
        results[name] = Results(description, {path.stem: path for path in (folder / name).glob("*.parquet")})
        pictures[name] = {path.stem: Picture.read(path) for path in (folder / name).glob("pictures/*")}
        tables[name] = PrintedTables.read(folder / name / "tables.json").tables
    (out := folder.with_name("alone.html")).write_text(render_page(results, pictures, tables, settings))
    return out


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs pdftotext, of poppler")
def test_the_printed_report_has_every_number_of_every_table(run, tmp_path):
    with chromium() as page:
        page.get((run.folder / "results/report.html").as_uri())
        (tmp_path / "report.pdf").write_bytes(base64.b64decode(page.execute_cdp_cmd("Page.printToPDF", {})["data"]))
    printed = subprocess.run(["pdftotext", "report.pdf", "-"], cwd=tmp_path, capture_output=True, text=True).stdout
    tables = [
        table for path in run.folder.glob("results/*/tables.json") for table in PrintedTables.read(path).tables.values()
    ]
    entries = " ".join(
        entry.text for table in tables if len(table.rows) <= MOST_ROWS for row in table.rows for entry in row
    )
    wanted, found = (Counter(re.findall(r"\d\.\d{3}", text)) for text in (entries, printed))
    assert wanted.total() > 1000
    assert not wanted - found
    assert "with further columns" in printed


@pytest.mark.slow
def test_the_report_in_a_browser(run, tmp_path):
    from selenium.webdriver.support.select import Select

    alone = report_with_skipped_cells(shutil.copytree(run.folder / "results", tmp_path / "results"))
    with chromium() as page:
        page.get(alone.as_uri())
        widths = page.execute_script("return [...document.images].map(image => image.naturalWidth)")
        names = [name for results in run.results.values() for name in outputs(results.description, "figure")]
        assert len(widths) == sum(not name.startswith((*EMPTY_FIGURES, "by_size_mean")) for name in names)
        assert min(widths) > 0
        assert page.execute_script("return performance.getEntriesByType('resource').length") == 0
        assert page.execute_script("return document.documentElement.scrollWidth <= innerWidth")
        assert not page.find_elements("tag name", "i")
        Select(page.find_elements("tag name", "select")[-1]).select_by_visible_text("flipped")
        view = page.find_element("class name", "view")
        assert all(part in view.text for part in ("After: flipped", "Rows fixed", "Rows broken", *LABELS))
        assert not view.find_elements("tag name", "b")
        _, models, labels, methods = map(Select, page.find_elements("tag name", "select"))
        methods.select_by_visible_text("even")
        models.select_by_visible_text("Rounded")
        assert all(part in view.text for part in ("· Rounded ·", "After: even", "(tie)", "a tie"))
        labels.select_by_visible_text("Permuted labels")
        assert "These cells were skipped." in view.text
        page.get("about:blank")
        page.back()
        chosen = [Select(menu).first_selected_option.text for menu in page.find_elements("tag name", "select")]
        assert page.find_element("class name", "run").get_attribute("textContent") == " · ".join(chosen)
        page.execute_script("document.querySelectorAll('details').forEach(details => details.open = true)")
        page.set_window_size(2400, 900)
        assert page.execute_async_script(CUT_TABLES) == []
        for width in (800, 390):
            screen = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
            page.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
            assert set(page.execute_async_script(CUT_TABLES)) == {"pinned, with a hint"}
        text = {name: page.find_element("id", name).text for name in ("findings", "warnings", "provenance")}
    assert all(part in text["findings"] for part in ("The best method ", "Rounded", MODEL))
    assert "gave no answer that could be parsed" in text["findings"]
    assert all(part in text["warnings"] for part in ("Skipped", "could not be parsed", "model-written"))
    assert all(part in text["provenance"] for part in (DATA, "sha256", "path tree"))
