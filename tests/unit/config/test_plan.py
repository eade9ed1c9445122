import re

import pytest
import yaml
from priorscope.common.errors import PriorscopeError
from priorscope.config.plan import catalogue, load_plan, resolve_dataset, resolve_model
from priorscope.config.spelling import load_yaml
from priorscope.workflow.project import check_plan
from support.workflow import ROOT

MAIN = {"study": "calibration", "models": ["gpt2"], "datasets": ["sst2"]}


@pytest.mark.parametrize(
    ("config", "experiment", "message"),
    [
        ({"experimnts": {}}, {}, "unknown key 'experimnts'. Did you mean 'experiments'?"),
        ({}, {"seed": [1]}, "`experiments.main`: unknown key 'seed'. Did you mean 'seeds'?"),
        (
            {},
            {"label_spaces": ["number"]},
            "`experiments.main.label_spaces`: unknown value 'number'. Did you mean 'numbers'?",
        ),
        (
            {},
            {"methods": ["incontext"]},
            "`experiments.main.methods`: unknown method 'incontext'. Did you mean 'in_context'?",
        ),
        ({}, {"datasets": ["sst-2"]}, "Did you mean 'sst2'?"),
        ({}, {"models": ["gpt-2"]}, "Did you mean 'gpt2'?"),
        ({}, {"study": "calibrate"}, "Did you mean 'calibration'?"),
        ({}, {"lambdas": [1.5]}, "`experiments.main.lambdas`: input should be less than or equal to 1"),
        ({}, {"seeds": [1, 1]}, "1 is listed twice"),
        ({}, {"datasets": ["mfrc"]}, "needs `study: annotators`"),
        ({}, {"eval_size": 10**9}, "the limit is 50,000,000"),
        ({}, {"seeds": list(range(2600)), "domain_samples": 10_000}, "probes included, and the limit is 50,000,000"),
        ({"models": {"m": {"source": "a/b", "dtyp": "auto"}}}, {}, "`models.m`: unknown key 'dtyp'"),
        ({"datasets": {"d": {"test": "a.csv"}}}, {}, "`train` is required"),
        ({"datasets": {"sst2": {"template": "{text}"}}}, {}, "`datasets.sst2.template`: a template needs"),
        ({"datasets": {"sst2": {"train": "absent.csv"}}}, {}, "there is no file absent.csv"),
        ({"datasets": {"sst2": {"template": "{text} {chain} {label}"}}}, {}, "leave {chain} out"),
        ({"datasets": {"d": {"train": {"path": "a", "pattern": "(a"}}}}, {}, "not a regular expression"),
        ({"datasets": {"d": {"loader": "mfrc"}}}, {}, "needs `files` with ratings, splits, chains"),
        ({"datasets": {"mfrc": {"files": {"rating": "a.csv"}}}}, {}, "Did you mean 'ratings'?"),
        ({"datasets": {"mfrc": {"train": "a.csv"}}}, {}, "`train` does not apply with a `loader`"),
        ({"datasets": {"mfrc": {"threshold": 9}}}, {}, "`threshold` does not apply to a dataset with"),
        ({"datasets": {"sst2": {"metric": "jaccard"}}}, {}, "`metric` needs `annotator`"),
        ({}, {"retriever": "an/encoder"}, "`retriever` needs `selection: nearest`"),
        ({}, {"selection": "nearest", "retriever": "bm52"}, "'bm52' is not `bm25`"),
        ({}, {"models": "gpt-4o-mini", "methods": "channel"}, "a server with `scoring: echo`"),
        ({}, {"baselines": "batch"}, "`baselines` names 'batch', which is not in `methods`"),
        ({"templates": {"default": {"template": "{text} {label}"}}}, {}, "stands for each dataset's own `template`"),
        ({"templates": {"short": {"template": "{text}"}}}, {}, "`templates.short.template`: a template needs"),
        ({}, {"methods": "batch", "ablations": "random_words"}, "`ablations` need `in_context`"),
        ({}, {"study": "annotators", "prompting": "cot", "replaced": 1}, "`replaced` needs `icl`"),
    ],
)
def test_errors_name_the_key_and_the_nearest_valid_one(config, experiment, message):
    with pytest.raises(PriorscopeError, match=re.escape(message)):
        check_plan(load_plan({"experiments": {"main": MAIN | experiment}} | config))


def test_yaml_labels_and_annotators_stay_as_spelt(tmp_path):
    path = tmp_path / "config.yaml"
    path.write_text(
        "cache_dir: a\ndatasets:\n"
        "  d: {train: t.csv, test: null, annotator: who, labels: {yes: no, 0: None, null: 1.0}}\n"
        "experiments:\n  e: {study: annotators, models: gpt2, datasets: d, groups: {d: [[00, 010]]}, shots: 4,\n"
        "      held_out: null, demux: no, eval_size: null}"
    )
    plan = load_plan(yaml.safe_load(path.read_text()) | {"cache_dir": "from the command line"}, [path])
    assert plan.datasets["d"].labels == {"yes": ["no"], "0": ["None"], "null": ["1.0"]}
    assert (plan.experiments["e"].groups, plan.experiments["e"].shots) == ({"d": [["00", "010"]]}, [4])
    assert plan.experiments["e"].pick("held_out", "demux", "eval_size") == {
        "held_out": None,
        "demux": None,
        "eval_size": 100,
    }
    assert (list(plan.experiments), plan.cache_dir, plan.datasets["d"].test) == (["e"], "from the command line", [])


def test_a_key_given_twice_is_refused(tmp_path):
    (tmp_path / "c.yaml").write_text("mirror: a\nmirror: b\n")
    with pytest.raises(PriorscopeError, match="'mirror' is given twice"):
        load_yaml(tmp_path / "c.yaml")


def test_an_override_keeps_the_rest_of_a_catalogue_entry():
    model = resolve_model("opt-66b", {"resources": {"runtime": 5}})
    assert (model.source, model.resources.gpus, model.resources.runtime) == ("facebook/opt-66b", 2, 5)
    [file] = resolve_dataset("agnews", {"train": "mine.csv"}).train
    assert (file.path, file.sha256, file.columns) == ("mine.csv", None, ["label", "title", "description"])
    assert file.replaces.endswith("ag_news_csv/train.csv")


def test_every_catalogue_entry_and_preset_is_valid():
    assert all(resolve_model(name).family != "Other" for name in catalogue("models"))
    assert all(resolve_dataset(name).citation and resolve_dataset(name).licence for name in catalogue("datasets"))
    plans = {path.stem: load_plan(load_yaml(path)) for path in (ROOT / "presets").glob("*.yaml")}
    for plan in plans.values():
        check_plan(plan)
    assert (len(plans["calibration-paper"].models), len(plans["calibration-paper"].datasets)) == (13, 27)


def test_a_users_folder_or_server_wins_over_the_catalogue_and_other_keys_override_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("qwen3-8b", "gpt2"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "config.json").write_text("{}")
        assert (resolve_model(name).source, resolve_model(name).title) == (name, "")
    assert resolve_model("gpt-5.4-mini", {"source": "mine", "api": {}}).api.parameters == {}
    assert resolve_model("llama2-chat-7b-4bit", {"source": "./copy"}).quantization == "4bit"
