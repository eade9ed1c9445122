"""`check` on the packaged presets, with the real datasets and no access to any model."""

import re
from contextlib import nullcontext
from functools import cache
from pathlib import Path
from unittest.mock import Mock

import huggingface_hub
import pytest
import yaml
from huggingface_hub.errors import GatedRepoError
from priorscope.cli import check, presets
from priorscope.cli.main import main
from priorscope.config.plan import catalogue
from priorscope.config.spelling import load_yaml
from priorscope.data.loading import load_dataset
from priorscope.workflow import project
from support.workflow import ROOT


@pytest.fixture(scope="module")
def read_once():
    """The presets share their datasets."""
    by_settings = {}
    load = cache(lambda settings, folder: load_dataset(by_settings[settings], folder))

    def read(dataset, folder, *_):
        by_settings[dataset.model_dump_json()] = dataset
        return load(dataset.model_dump_json(), folder)

    return read


@pytest.mark.parametrize("preset", sorted(presets()))
def test_check_works_on_every_preset_and_names_the_gated_models(
    preset, mirror, read_once, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    Path("data").symlink_to(mirror.resolve())
    gated = GatedRepoError("refused", response=Mock())
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", Mock(side_effect=gated))
    monkeypatch.setattr(project, "load_dataset", read_once)
    monkeypatch.setattr(check, "without_torch", nullcontext)
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    smaller = {
        name: {"seeds": [0], "eval_size": 6, "held_out": 1} for name in load_yaml(presets()[preset])["experiments"]
    }
    if preset == "annotators-paper":  # the copies have neither full corpus
        smaller["main"]["datasets"] = ["mfrc"]
    ratings = {key: str(value) for key, value in catalogue("datasets")["mfrc_sample"]["files"]["ratings"].items()}
    config = {"experiments": smaller, "datasets": {"mfrc": {"files": {"ratings": ratings | {"format": "csv"}}}}}
    Path("config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    given = ["--preset", preset, "--configfile", str(ROOT / "examples/stand-ins.yaml"), "--configfile", "config.yaml"]
    assert main(["check", *given, "--tflops", "100"]) == 1
    output, errors = capsys.readouterr()
    totals, _, unusable = output.partition("===== Totals =====")[2].partition("cannot run here:")
    tokens = {
        name: int(count.replace(",", ""))
        for name, count in re.findall(r"^(\S+|in all)  +([\d,]+) ", totals, re.MULTILINE)
    }
    assert tokens, errors
    assert tokens.pop("in all") == sum(tokens.values())
    assert set(re.findall(r"^  (\S+): .*(?:is gated|OPENAI_API_KEY)", unusable, re.MULTILINE)) == set(tokens)
    assert not {"gpt-3.5-turbo", "gpt-4o-mini"} & tokens.keys()
