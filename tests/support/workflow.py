"""A small project in a folder of a test's own, and runs of it that are processes."""

import csv
import os
import re
import signal
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import yaml

ROOT = Path(__file__).parents[2]
BEFORE_SCORING = ("results/main/prompts.parquet", "results/models/tiny.json")  # of `small_config`
SKETCHES = {"formats": "png", "dpi": 20}  # `figures`, where drawing is not the point


def skip_if_quick(reason):
    if os.environ.get("PRIORSCOPE_TEST_QUICK"):
        pytest.skip(f"{reason}, which `make test` does")


def write_rows(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return path


def reviews(count, start=0, labels=("neg", "pos")):
    """Each has a long number of its own, or they would be near copies."""
    random = np.random.default_rng(start)
    nouns = ["film", "plot", "cast", "score", "ending"]
    return [("text", "label")] + [
        (
            f"{random.choice(nouns)} {(number + 1) * 6180339 % 10**7:07} was {['bad', 'good'][number % 2]}",
            labels[number % 2],
        )
        for number in range(start, start + count)
    ]


def small_config(folder, model, **experiment):
    write_rows(folder / "train.csv", reviews(24))
    write_rows(folder / "test.csv", reviews(8, start=100))
    main = {"study": "calibration", "models": ["tiny"], "datasets": ["reviews"], "shots": [3], "seeds": [0, 1]}
    return {
        "models": {"tiny": {"source": str(model), "dtype": "float32", "device": "cpu"}},
        "datasets": {"reviews": {"train": "train.csv", "test": "test.csv", "labels": {"neg": "bad", "pos": "good"}}},
        "experiments": {"main": main | {"methods": ["original", "contextual", "in_context"]} | experiment},
    }


@dataclass
class Run:
    folder: Path
    jobs: Counter  # how many of each rule
    output: str = ""

    @classmethod
    def printing(cls, folder, output):
        return cls(folder, Counter(re.findall(r"^(?:local)?rule (\w+):$", output, re.MULTILINE)), output)

    def score_log(self, model="tiny", experiment="main"):
        return (self.folder / f"results/logs/{experiment}/score/{model}.1-of-1.log").read_text()

    def counts(self, *names):
        """(computed, reused), from the last line of a scoring job's log."""
        last = self.score_log(*names).splitlines()[-1]
        return tuple(map(int, re.fullmatch(r"Computed (\d+) requests and reused (\d+)\.", last).groups()))


def snakemake_arguments(folder, config, *arguments, snakefile=ROOT / "Snakefile"):
    """A `config` is written into the folder, and named."""
    options = ["--snakefile", snakefile, "--directory", folder]
    if config is not None:
        text = config if isinstance(config, str) else yaml.safe_dump(config, sort_keys=False, allow_unicode=True)
        (folder / "config.yaml").write_text(text, encoding="utf-8")
        options += ["--configfile", folder / "config.yaml"]
    cores = [] if "--cores" in arguments else ["--cores", "2"]
    return list(map(str, [*arguments, *options, *cores]))


def command(folder, config, *arguments):
    """For Snakemake in a process of its own."""
    return [sys.executable, "-m", "snakemake", *snakemake_arguments(folder, config, *arguments)]


def start_priorscope(folder, *arguments):
    """In a session of its own, so that a test can signal all of its processes as a terminal does."""
    return subprocess.Popen(
        [sys.executable, "-m", "priorscope", *map(str, arguments)],
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background shell ignores it
    )


def run_priorscope(folder, *arguments, status=0):
    with start_priorscope(folder, *arguments) as process:
        output = process.communicate()[0]
    assert process.returncode == status, output
    return output
