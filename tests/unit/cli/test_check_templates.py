import pytest
import yaml
from priorscope.cli.main import main
from support import scripted
from support.workflow import reviews, write_rows


def test_top_level_templates_serve_every_dataset_and_check_shows_each(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    scripted.install(monkeypatch, model=None)
    write_rows(tmp_path / "rows.csv", reviews(20))
    experiment = {"study": "calibration", "models": "scripted/model", "datasets": ["a", "b"], "shots": 0, "seeds": 0}
    config = {
        "templates": {
            "asking": {"template": "Asked: {text} => {label}", "instruction": "Say {labels_or}."},
            "question": {"template": "Not built in: {text} => {label}"},
        },
        "datasets": {
            "a": {"train": "rows.csv"},
            "b": {"train": "rows.csv", "templates": {"asking": {"template": "B's own: {text} => {label}"}}},
        },
        "experiments": {"main": experiment | {"templates": ["default", "asking", "question"]}},
    }
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(config))
    assert main(["check"]) == 0
    first, second = capsys.readouterr().out.split("--- Dataset b ---")
    assert "template asking:\n  | Say neg or pos.\n  | \n  | Asked: " in first
    assert "template asking:\n  | B's own: " in second
    for shown in (first, second):
        assert "template default:\n  | Input: " in shown
        assert "template question:\n  | Not built in: " in shown


SERVED = {"source": "mock", "api": {"base_url": "http://127.0.0.1:1/v1"}}  # nothing is sent


@pytest.mark.parametrize(
    ("dataset", "experiment", "message"),
    [
        ({"labels": {"neg": "{a}", "pos": "b"}}, {}, "'{a}' is not filled in"),
        ({}, {"methods": "prototypical", "eval_size": 1}, "has 1 for 2 classes"),
        ({}, {"methods": "prototypical", "eval_size": 2}, None),
        ({"labels": {"neg": "very bad", "pos": "very good"}}, {"models": "served"}, "only a first token"),
    ],
)
def test_check_refuses_what_would_score_wrongly_or_fail_late(
    dataset, experiment, message, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    scripted.install(monkeypatch, model=None)
    write_rows(tmp_path / "rows.csv", reviews(20))
    experiment = {"study": "calibration", "models": "scripted/model", "datasets": "a", "shots": 2} | experiment
    config = {"datasets": {"a": {"train": "rows.csv"} | dataset}, "experiments": {"main": experiment}}
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(config | {"models": {"served": SERVED}}))
    assert bool(main(["check"])) == bool(message)
    assert (message or "") in capsys.readouterr().err
