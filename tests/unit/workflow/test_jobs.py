"""Which jobs a change reaches."""

import ast
import copy

import pytest
from priorscope.config.experiments import EXPERIMENTS
from priorscope.config.plan import load_plan
from priorscope.workflow import fingerprint
from priorscope.workflow.jobs import all_jobs

CONFIGS = {
    "calibration": {"study": "calibration", "models": ["gpt2"], "datasets": ["sst2"], "selection": "nearest"},
    "annotators": {"study": "annotators", "models": ["gpt2"], "datasets": ["mfrc"], "prompting": ["icl", "cot"]}
    | {"decoding": ["score"]},
}
# For every key of an experiment: another value, and the first step that must rerun for it.
BOTH = {
    "models": (["gpt2", "pythia-70m"], "score/pythia-70m"),
    "datasets": (None, "sample"),
    "seeds": ([9], "sample"),
    "shots": ([3], "sample"),
    "eval_size": (7, "sample"),
    "content_free": (["x"], "prompts"),
    "domain_samples": (3, "prompts"),
    "shuffles": ([4], "prompts"),
    "held_out": (2, "prompts"),
    "on_overflow": ("skip", "score/gpt2"),
    "lambdas": ([0.1], "predictions"),
    "normalise_probes": (True, "predictions"),
}
CHANGES = {
    "calibration": BOTH
    | {
        "datasets": (["sst2", "rte"], "sample"),
        "fit_size": (50, "sample"),
        "folds": (3, "sample"),
        "selection": ("first", "sample"),
        "eval_selection": ("balanced", "sample"),
        "demonstrations": ({"a": {}}, "sample"),
        "label_spaces": (["numbers"], "prompts"),
        "templates": (["bare"], "prompts"),
        "decoding": (["score", "generate"], "prompts"),
        "ablations": (["random_words"], "prompts"),
        "methods": (["original", "contextual", "domain_demo", "domain_test", "in_context", "batch"], "predictions"),
        "retriever": ("an/encoder", "sample"),
        "baselines": (["contextual"], "statistics"),
    },
    "annotators": BOTH
    | {
        "datasets": (["mfrc", "goemotions"], "sample"),
        "cot_shots": ([2], "sample"),
        "groups": ({"mfrc": [["00", "01"]]}, "sample"),
        "group_size": (4, "sample"),
        "group_count": (4, "sample"),
        "prompting": (["icl"], "sample"),
        "max_candidates": (9, "sample"),
        "aggregates": (["union"], "sample"),
        "replaced": ([1], "sample"),
        "decoding": (["generate"], "prompts"),
        "chain_tokens": (9, "prompts"),
        "methods": (["original", "batch"], "predictions"),
        "epsilon": (0.2, "questions"),
        "predict_with": ("best", "figure"),
        "demux": (True, "demux"),
    },
}


NOT_YET = {"calibration": {"encoder"}, "annotators": {"encoder", "fit_size", "folds"}}


@pytest.fixture(scope="module")
def code():
    return fingerprint.Code()


def changed(before, after):
    return [name for name, job in after.items() if name not in before or job.to_json() != before[name].to_json()]


@pytest.mark.parametrize("study", EXPERIMENTS)
def test_each_key_reruns_from_its_own_step_on(study, code):
    assert set(CHANGES[study]) == set(EXPERIMENTS[study].model_fields) - {"study"} - NOT_YET[study]
    before = all_jobs(load_plan({"experiments": {"e": CONFIGS[study]}}), code)
    for key, (value, step) in CHANGES[study].items():
        after = all_jobs(load_plan({"experiments": {"e": CONFIGS[study] | {key: value}}}), code)
        assert next(name for name in changed(before, after) if name.startswith("e/")) == f"e/{step}", key


@pytest.mark.parametrize(
    ("file", "first_steps"),
    [
        ("fewshot/methods.py", ["e/predictions"]),
        ("studies/calibration/samples.py", ["e/sample"]),
        ("studies/calibration/report/plots.py", ["e/figure"]),
        ("backends/local/engine/attention.py", ["e/score/gpt2"]),
        ("report/page.py", ["e/figure"]),
        ("studies/annotators/predictions.py", []),
    ],
)
def test_editing_code_reruns_only_the_steps_that_use_it(file, first_steps, code):
    plan = load_plan({"experiments": {"e": CONFIGS["calibration"]}})
    before, edited = all_jobs(plan, code), copy.deepcopy(code)
    name = fingerprint._module_name(fingerprint.PACKAGE / file)
    edited._used[name] = "key", edited._module(name).model_copy(update={"fingerprint": "edited"})
    assert changed(before, all_jobs(plan, edited))[:1] == first_steps


def test_comments_and_layout_are_no_edit(tmp_path):
    for name, text in {"a": "x = 1", "b": "x = (1)  # why", "c": "x = 2"}.items():
        (tmp_path / name).write_text(text)
    first, same, other = (fingerprint.source_fingerprint(tmp_path / name) for name in "abc")
    assert first == same != other


def test_every_form_of_import_is_found():
    source = """
import priorscope.a
from . import b
from ..c import d
if TYPE_CHECKING:
    import priorscope.unused
def f():
    "from priorscope.quoted import x"
    with g():
        from priorscope.e import (f,
            g)
"""
    found = set(fingerprint.imported_names(ast.parse(source), "priorscope.here"))
    assert found >= {"priorscope.a", "priorscope.here.b", "priorscope.c", "priorscope.c.d", "priorscope.e.g"}
    assert not found & {"priorscope.unused", "priorscope.quoted"}
