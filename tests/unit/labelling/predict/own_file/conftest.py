"""Each test here runs in an empty folder, with scripted models."""

import shlex

import pytest
from priorscope.cli.main import main
from priorscope.labelling.init import starter
from support import scripted


@pytest.fixture(autouse=True)
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    scripted.install(monkeypatch, m=scripted.knows_but_cannot_say, e=scripted.encodes_good)
    monkeypatch.setattr(starter, "is_english", lambda texts: True)
    monkeypatch.setattr(starter, "ENGLISH_ENCODER", "scripted/e")

    def command(arguments, status=0):
        assert main(shlex.split(arguments)) == status, capsys.readouterr()
        return "".join(capsys.readouterr())

    return command
