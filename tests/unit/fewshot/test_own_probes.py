"""A user's probes and parameters, on a scripted model whose replies can be worked out from the prompt."""

import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from priorscope.backends.requests import Reply
from priorscope.cli.main import main
from priorscope.common.errors import PriorscopeError
from priorscope.common.seeding import generator
from priorscope.common.tables import read_frame
from priorscope.config.experiments import ProbeKeys
from priorscope.config.own_code import OwnMethod, OwnProbe
from priorscope.config.plan import load_plan
from priorscope.config.spelling import load_yaml
from priorscope.fewshot import user_code
from priorscope.fewshot.answers import LabelSets, OneLabel
from priorscope.fewshot.cell import Cell
from priorscope.fewshot.demonstrations import Demonstration, FixedDemonstrations
from priorscope.fewshot.probes import Probing, answered_probes, probes
from priorscope.fewshot.template import Template
from priorscope.studies.calibration.report.plots import by_parameters
from priorscope.workflow.experiments import methods_of
from scipy.special import softmax
from support import scripted
from support.building import build
from support.steps import results_of
from support.workflow import ROOT, reviews, write_rows

WORDS = {"words": [["no"], ["yes"]], "listed": ["no", "yes"]}
SHOWN = (Demonstration("a", (0,)), Demonstration("b", (1,)))


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scripted.install(monkeypatch, m=lambda request: reply_to(request.context))


def reply_to(prompt):
    if "REFUSED" in prompt.rpartition("\n\n")[2]:
        return Reply((0.0, 0.0), refused=True)
    return Reply(tuple(generator(prompt).normal(-3, 1, 2)))


def cell_of(shown=SHOWN, answers=None, seed=0):
    return Cell(
        Template("{text}: {label}", "Say.", "|"), answers or OneLabel(**WORDS), FixedDemonstrations(shown), ("d", seed)
    )


def probing(body, **keys):
    user_code.user_file.cache_clear()
    Path("mine.py").write_text(f"from priorscope import Probe\ndef probe(context):\n    {body}\n")
    return Probing.of(ProbeKeys(), ["mine"], {"mine": OwnProbe(function="mine.py:probe", **keys)})


def asked(body, cell=None, **keys):
    return [each.request.context for each in probes(cell or cell_of(), probing(body, **keys), ["x", "y"])]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("return context.test_texts", ["Say.|a: no|b: yes|x: ", "Say.|a: no|b: yes|y: "]),
        ("return 'one text'", ["Say.|a: no|b: yes|one text: "]),
        ("yield Probe('x', [])", ["Say.|x: "]),
        ("yield Probe('', [], query='So')", ["So"]),
        ("return [Probe('x', context.demonstrations[::-1])]", ["Say.|b: yes|a: no|x: "]),
        (
            "return [Probe(d.word, [d.replace(label=1 - d.label)]) for d in context.demonstrations]",
            ["Say.|a: yes|no: ", "Say.|b: no|yes: "],
        ),
    ],
)
def test_a_probe_is_asked_as_it_is_written(body, expected):
    assert asked(body) == expected


def test_a_probe_about_a_demonstration_has_its_answer():
    settings = probing("return [Probe('x', about=d) for d in context.demonstrations] + ['y']")
    assert [answer for _, answer in answered_probes(cell_of(), settings, ["x"])] == [(0,), (1,), None]


def test_a_label_set_is_a_tuple():
    cell = cell_of((Demonstration("a", (0, 1)),), LabelSets(**WORDS, sets=[(), (0,), (1,)]))
    body = "return [Probe(f'{d.label} {d.word}', [d.replace(label=())]) for d in context.demonstrations]"
    assert asked(body, cell) == ["Say.|a: none|(0, 1) no, yes: "]


def test_chance_is_seeded_by_the_cell():
    first, again, other = (asked("return [str(context.random.random())]", cell_of(seed=seed)) for seed in (0, 0, 1))
    assert first == again != other


@pytest.mark.parametrize(
    ("body", "problem"),
    [
        ("return 1 / 0", r"stopped\. Your code failed in .*mine\.py, line 3: ZeroDivisionError"),
        ("yield {}['key']", r"stopped\. Your code failed in .*mine\.py, line 3: KeyError"),
        ("return []", "returned no text"),
        ("pass", "returned no text"),
        ("return [3]", "returned 3, which is neither a text"),
        ("return context.demonstrations", "which is neither a text"),
        ("return [Probe('x', ['a'])]", "returned the demonstration 'a'"),
        ("return [Probe('x', iter([]))]", "are no list"),
        ("return [Probe('x', [context.demonstrations[0].replace(label='yes')])]", "returned the label 'yes'"),
        ("return [Probe('x', about=0)]", "returned the demonstration 0"),
        ("return [str(__import__('random').random())]", "differs from call to call"),
        ("while True: yield 'x'", "returned more than 4,000 texts"),
    ],
)
def test_a_faulty_probe_gets_one_error_that_names_it(body, problem):
    with pytest.raises(PriorscopeError, match=f"^In d, the probe 'mine' .*{problem}"):
        asked(body)


def test_without_shots_a_probe_runs_unless_it_needs_some():
    body = "return [each.text for each in context.demonstrations]"
    assert asked(body, cell_of(()), needs_demonstrations=True) == []
    with pytest.raises(PriorscopeError, match="needs_demonstrations: true"):
        asked(body, cell_of(()))


def configured(rows=None, **keys):
    """The example's method, on made-up reviews."""
    user_code.user_file.cache_clear()
    shutil.copy(ROOT / "examples/own-method/method.py", "method.py")
    write_rows(Path("d.csv"), reviews(40))
    write_rows(Path("test.csv"), rows or reviews(12, start=100))
    config = yaml.safe_load((ROOT / "examples/own-method/config.yaml").read_text())
    config["datasets"] = {"d": {"train": "d.csv", "test": "test.csv"}}
    config["experiments"]["main"] |= {"models": "scripted/m", "datasets": "d", "shots": 4, "seeds": [0, 1]}
    config["experiments"]["main"] |= {"methods": ["original", "contrastive"], "baselines": "original"} | keys
    Path("config.yaml").write_text(yaml.safe_dump(config))
    return config


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"probes": {"held_out": {"function": "method.py:mismatched"}}}, "probes.held_out`: this name is a built-in"),
        ({"probes": {"test": {"function": "method.py:mismatched"}}}, "probes.test`: this name is a built-in"),
        ({"parameters": {"two words": 1}}, "cannot be the name of"),
        ({"parameters": {"alpha": []}}, "at least one value"),
        ({"parameters": {name: list(range(11)) for name in "abc"}}, "1,331 combinations"),
    ],
)
def test_mistakes_in_the_config(change, problem):
    config = configured()
    config["probes"] |= change.get("probes", {})
    config["methods"]["contrastive"] |= {
        key: list(value) if key == "probes" else value for key, value in change.items()
    }
    with pytest.raises(PriorscopeError, match=problem):
        methods_of(load_plan(config), "main")


def test_parameters_are_typed_as_they_look():
    Path("m.yaml").write_text("function: a.py:b\nparameters: {a: [yes, no, 'no', 1e-3, .5, 3, null, high], b: false}")
    found = OwnMethod(**load_yaml(Path("m.yaml"))).parameters
    assert repr(found) == repr({"a": [True, False, "no", 0.001, 0.5, 3, None, "high"], "b": [False]})


@pytest.mark.parametrize(
    ("returned", "problem"),
    [
        ("softmax(evidence.test, axis=1)", "returns probabilities"),
        ("evidence.test.T", r"not the shape \(2, 12\)"),
        ("evidence.prior('content_free')", "there is no probe 'content_free'. List it"),
    ],
)
def test_a_faulty_method_gets_one_error(returned, problem):
    config = configured()
    Path("mine.py").write_text(f"from scipy.special import softmax\ndef mine(evidence): return {returned}")
    config["methods"]["contrastive"] = {"function": "mine.py:mine"}
    with pytest.raises(PriorscopeError, match=problem):
        build(Path(), config, "results/main/metrics.csv")


def test_the_example_from_its_prompts_to_its_table_and_what_a_change_scores():
    config = configured([*reviews(12, start=100), ("REFUSED", "neg")])
    config["methods"]["contrastive"]["parameters"]["alpha"] = [2, 0.5]
    results = results_of(config)["main"]
    targets = [f"results/main/{name}" for name in ("tables/summary.tex", "figures/by_parameters.png")]
    build(Path(), config, *targets)

    prompts = read_frame(results.folder / "prompts.parquet").query("seed == 0 and text != 'REFUSED'")
    z, negative = (
        np.array([reply_to(row.prefix + row.query).log_probabilities for row in rows.itertuples()])
        for _, rows in prompts.groupby("role", sort=False)
    )
    pairs = re.findall(r"was (\w+)\nLabel: (\w+)", prompts["prefix"].iloc[-1])
    assert sorted(pairs) == [("bad", "pos")] * 2 + [("good", "neg")] * 2
    [path] = (results.folder / "predictions").rglob("*.parquet")
    predicted = read_frame(path).query("seed == 0 and method == 'contrastive'")
    assert predicted.query("text == 'REFUSED'")["prediction"].isna().all()
    for alpha in (2, 0.5):
        rows = predicted.query(f"variant == 'alpha={alpha}' and text != 'REFUSED'")
        np.testing.assert_allclose(np.stack(rows["probabilities"]), softmax(z + alpha * (z - negative), axis=1))

    means = results["metrics"].groupby("variant")["macro_f1"].mean()
    assert means["alpha=2"] != means["alpha=0.5"]
    assert results["comparisons"]["difference"].iloc[0] == pytest.approx(means["alpha=2"] - means["default"])
    assert re.search(rf"Contrastive &.*{means['alpha=2']:.3f}", (results.folder / "tables/summary.tex").read_text())
    table = pd.read_csv(results.folder / "tables/parameters.csv")
    assert table["method"].tolist() == ["Original", "Contrastive, alpha = 2", "Contrastive, alpha = 0.5"]
    [axes] = by_parameters.make(results).axes
    assert [label.get_text() for label in axes.get_xticklabels()] == ["alpha = 0.5", "alpha = 2"]

    metrics = "results/main/metrics.csv"
    config["methods"]["contrastive"]["parameters"]["alpha"].append(3)
    assert set(build(Path(), config, metrics).jobs) == {"predictions", "calibration_metrics"}

    user_code.user_file.cache_clear()
    source = Path("method.py").read_text()
    Path("method.py").write_text(source.replace("in context.test_texts]", "in ['new', *context.test_texts[1:]]]"))
    build(Path(), config, metrics)
    [log] = Path("results/logs/main/score").iterdir()
    assert log.read_text().splitlines()[-1].startswith("Computed 2 ")  # one for each seed


RECORDING = """
import numpy as np

def each_text(context):
    return context.test_texts

def checks(evidence):
    assert len(evidence.texts) == len(evidence.test)
    np.testing.assert_array_equal(evidence.probes["each_text"], evidence.test)
    assert [evidence.label_words[each.label] for each in evidence.demonstrations] == [
        {"bad": "neg", "good": "pos"}[each.text.split()[-1]] for each in evidence.demonstrations
    ] != []
    return np.array([["bad" in text, "good" in text] for text in evidence.texts]) * 5.0
"""


@pytest.mark.parametrize("selection", ["random", "nearest"])
def test_predict_gives_a_method_its_own_rows_probes_and_texts(selection, monkeypatch):
    monkeypatch.setattr("priorscope.labelling.predict.new_texts.SAMPLED_TEXTS", 3)
    config = configured(selection=selection, methods=["mine"], baselines=["mine"], seeds=[0])
    Path("mine.py").write_text(RECORDING)
    config["probes"] = {"each_text": {"function": "mine.py:each_text"}}
    config["methods"] = {"mine": {"function": "mine.py:checks", "probes": ["each_text"]}}
    if selection == "nearest":  # the probes of one query's demonstrations answer for that query alone
        Path("mine.py").write_text(RECORDING.replace("np.testing", "# "))
    Path("config.yaml").write_text(yaml.safe_dump(config))
    new = reviews(12, start=200)
    write_rows(Path("new.csv"), [row[:1] for row in new])
    assert main(["predict", "new.csv", "--method", "mine"]) == 0
    assert pd.read_csv("new-labelled.csv")["label"].tolist() == [label for _, label in new[1:]]


@pytest.mark.parametrize(
    ("keys", "verdict"),
    [
        ({"shots": 30}, r"`in_context` costs the most: 5\.\d times .* lower `held_out`\."),
        ({"shots": 30, "held_out": 2}, "The test prompts cost more than any method adds"),
        ({"methods": ["original", "affine"]}, "`affine` costs the most.* lower `fit_size`"),
    ],
)
def test_check_names_the_costliest_method_and_its_key(keys, verdict, capsys):
    configured(**{"methods": ["original", "contextual", "in_context"], "selection": "random"} | keys)
    assert main(["check"]) == 0
    assert re.search(verdict, capsys.readouterr().out)


def test_check_shows_a_prompt_of_an_own_probe(capsys):
    configured()
    assert main(["check"]) == 0
    shown = capsys.readouterr().out.partition("A prompt of the probe mismatched:")[2]
    assert re.search(r"was bad\n  \| Label: pos", shown)
