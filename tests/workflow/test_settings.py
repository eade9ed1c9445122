"""Which rule a changed key reaches first, by the keys that the real rules name."""

from contextlib import chdir
from functools import cache

import pytest
from priorscope.config.datasets import Dataset
from priorscope.config.experiments import EXPERIMENTS
from priorscope.config.models import Api, Model
from priorscope.config.plan import load_plan
from priorscope.workflow.settings import values_of
from support.building import rules_of

NAMES = {"experiment": "e", "model": "gpt2", "dataset": "sst2"}
CONFIGS = {
    "calibration": {"study": "calibration", "models": ["gpt2"], "datasets": ["sst2"], "selection": "nearest"},
    "annotators": {"study": "annotators", "models": ["gpt2"], "datasets": ["mfrc"], "prompting": ["icl", "cot"]}
    | {"decoding": ["score"], "demux": True},
}
# For every key of an experiment: another value, and the first step that must rerun for it.
BOTH = {
    "models": (["gpt2", "pythia-70m"], "metrics"),
    "datasets": (None, "sample"),
    "seeds": ([9], "sample"),
    "shots": ([3], "sample"),
    "eval_size": (7, "sample"),
    "content_free": (["x"], "prompts"),
    "domain_samples": (3, "prompts"),
    "shuffles": ([4], "prompts"),
    "held_out": (2, "prompts"),
    "on_overflow": ("skip", "score_gpt2"),
    "lambdas": ([0.1], "predictions"),
    "normalise_probes": (True, "predictions"),
}
CHANGES = {
    "calibration": BOTH
    | {
        "datasets": (["sst2", "rte"], "sample"),
        "fit_size": (50, "sample"),
        "encoder": ("an/encoder", "predictions"),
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
        "metric": ("accuracy", "comparisons"),
        "baselines": (["contextual"], "comparisons"),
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
        "epsilon": (0.2, "annotator_questions"),
        "trend_test": ("runs", "figure"),
        "predict_with": ("best", "figure"),
        "demux": ({"epochs": 2}, "demux_e"),
        "encoder": ("an/encoder", "predictions"),
        "fit_size": (50, "figure"),  # nothing learns
        "folds": (3, "sample"),
    },
}


RULES = ["dataset", "pin_model", "sample", "prompts", "score_gpt2", "predictions", "metrics"]
LATER_RULES = {
    "calibration": ["comparisons", "estimates", "doubtful", "figure", "tables_e"],
    "annotators": ["correlations", "annotator_questions", "demux_e", "figure", "tables_e"],
}


@pytest.fixture(scope="module")
def reached(tmp_path_factory):
    """The rules whose settings differ between an experiment and a changed config, in the order in which they run."""
    folder = tmp_path_factory.mktemp("settings")
    (folder / "mine.py").write_text("def mine(evidence): ...")
    own = {"mine": {"function": "mine.py:mine"}}

    @cache
    def keys_by_rule(study, **changes):
        rules = rules_of(folder, {"experiments": {"e": CONFIGS[study] | changes}, "methods": own})
        names = NAMES | {"dataset": CONFIGS[study]["datasets"][0]}
        rule_of = {name: rules.get(name) or rules[f"{study}_{name}"] for name in RULES + LATER_RULES[study]}
        with chdir(folder):
            return names, {name: rule.params.settings(names) for name, rule in rule_of.items()}

    def reached(study, experiment=(), base=(), **config):
        names, before = keys_by_rule(study, **dict(base))
        changed = CONFIGS[study] | dict(base) | dict(experiment)
        with chdir(folder):
            plan = load_plan({"experiments": {"e": changed}, "methods": own} | config)
            return [rule for rule, settings in before.items() if values_of(settings, plan, names) != settings]

    return reached


@pytest.mark.parametrize("study", EXPERIMENTS)
def test_each_key_of_an_experiment_reruns_from_its_own_rule_on(study, reached):
    assert set(CHANGES[study]) == set(EXPERIMENTS[study].model_fields) - {"study"}
    for key, (value, rule) in CHANGES[study].items():
        assert reached(study, {key: value})[0] == rule, key


def test_every_key_of_a_model_or_a_dataset_is_named_by_a_rule_unless_it_only_says_how_fast(tmp_path):
    rules = rules_of(tmp_path, {"experiments": {"e": CONFIGS["calibration"]}})
    named = {key for rule in ("dataset", "prompts", "score_gpt2") for key in rules[rule].params.settings(NAMES)}
    unnamed = {
        prefix: {key for key in section.model_fields if not {f"{prefix}.{key}", f"{prefix}s.{key}"} & named}
        for prefix, section in (("model", Model), ("model.api", Api), ("dataset", Dataset))
    }
    assert unnamed == {
        "model": {"api", "batch_tokens", "resources", "title", "family", "billions"},
        "model.api": {"concurrency", "retries", "timeout", "token_cap", "key_variable"},
        "dataset": {"groups", "metric", "title", "category", "citation", "licence", "notice"},
    }


def test_keys_reach_no_rule_that_does_not_read_them(reached):
    drawing = ["figure", "tables_e"]
    assert reached("calibration", models={"gpt2": {"batch_tokens": 7, "resources": {"gpus": 2}}}) == []
    assert reached("calibration", figures={"font": "serif", "formats": "svg", "names": {"a": "b"}}) == ["figure"]
    assert reached("calibration", {"fit_size": 50}, base={"selection": "random"}) == ["estimates", *drawing]
    titled = {"mine": {"function": "mine.py:mine", "title": "Ours"}}
    assert reached("calibration", base={"methods": "mine"}, methods=titled) == drawing
    assert reached("annotators", datasets={"mfrc": {"metric": "jaccard"}}) == [
        "correlations",
        "annotator_questions",
        *drawing,
    ]
    assert reached("annotators", datasets={"mfrc": {"groups": [["00", "02"]]}})[0] == "sample"
