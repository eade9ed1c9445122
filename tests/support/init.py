"""Run `init` in a test's own folder, with a stand-in for the model."""

import io
import shlex
from contextlib import nullcontext, redirect_stderr
from pathlib import Path
from unittest.mock import Mock

import yaml
from priorscope.backends.backend import Overflow
from priorscope.backends.service import Service
from priorscope.cli import check
from priorscope.cli.main import build_parser, main
from priorscope.config.models import Model
from priorscope.config.plan import resolve_dataset
from priorscope.data.annotations import names_in
from priorscope.data.loading import load_dataset
from priorscope.labelling.init import starter
from priorscope.labelling.init.entry import read_entry
from priorscope.labelling.init.reading import Flags
from priorscope.labelling.init.table import Tables
from priorscope.workflow import cost
from priorscope.workflow.project import read_plan

from support import scripted
from support.exports import (
    as_csv,
)

CONFIG = Path("config.yaml")
CONTEXT = 4000  # of the stand-in for a model, which has a token for each character


def enter_folder_with_a_model(tmp_path, monkeypatch):
    def too_long(_, requests):
        lengths = enumerate(len(request.context) for request in requests)
        return {index: Overflow(length, CONTEXT) for index, length in lengths if length > CONTEXT}

    monkeypatch.chdir(tmp_path)
    scripted.install(monkeypatch, any=None)
    monkeypatch.setattr(scripted.Scripted, "too_long", too_long)
    service = Service.of(Model(source="scripted/any"), "cache")
    monkeypatch.setattr(starter, "Service", Mock(of=lambda *_: service))
    monkeypatch.setattr(cost, "open_model", lambda *_: service)
    monkeypatch.setattr(check, "without_torch", nullcontext)


def init(content, *flags, name="d.csv"):
    """The dataset that the written config describes."""
    Path(name).write_bytes(content if isinstance(content, bytes) else as_csv(content))
    CONFIG.unlink(missing_ok=True)
    assert main(["init", name, *flags]) == 0
    [dataset] = read_plan([CONFIG]).datasets.values()
    return dataset


def described(content, *flags, name="d.csv"):
    """The dataset alone, which is much quicker than the whole command. It fails if there is a question."""
    Path(name).write_bytes(content if isinstance(content, bytes) else as_csv(content))
    given = vars(build_parser().parse_args(["init", name, *flags]))
    stated = Flags(**{key: given[key] for key in Flags.model_fields})
    return resolve_dataset("d", read_entry(Tables({"train": name}, stated), stated).keys())


def asked(content, *flags, name="d.csv"):
    """What `init` prints where it needs an answer, and the flags of each command that it offers."""
    Path(name).write_bytes(content if isinstance(content, bytes) else as_csv(content))
    CONFIG.unlink(missing_ok=True)
    with redirect_stderr(io.StringIO()) as printed:
        assert main(["init", name, *flags]) == 1
    assert not CONFIG.exists()
    lines = [shlex.split(line) for line in printed.getvalue().splitlines() if line.startswith("  priorscope init ")]
    assert all(words[2] == name for words in lines)
    return printed.getvalue(), [words[3:] for words in lines]


def offered(content, *flags, name="d.csv"):
    """The judgements that each offered command gives. None may ask again, or fail."""
    commands = asked(content, *flags, name=name)[1]
    assert commands
    return [judgements(described(content, *words, name=name)) for words in commands]


def experiment():
    return yaml.safe_load(CONFIG.read_text())["experiments"]["main"]


def judgements(dataset):
    frame, record = load_dataset(dataset, "cache")
    words = [label_words[0] for label_words in record.labels.values()]
    if not dataset.has_annotators:
        return sorted((row.text, words[row.label]) for row in frame.itertuples())
    return sorted((row.text, row.annotator, sorted(names_in(row.labels, words))) for row in frame.itertuples())
