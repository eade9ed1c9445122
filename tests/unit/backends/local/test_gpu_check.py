"""`make gpu-check`, in miniature on a CPU."""

import os
import subprocess
import sys

import pytest
from support.workflow import ROOT

pytestmark = pytest.mark.slow

# What priorscope needs for its other work, and a GPU node may lack.
MISSING = [
    "snakemake",
    "matplotlib",
    "tenacity",
    "requests",
    "openpyxl",
    "pyreadstat",
    "jmespath",
    "tabulate",
    "pytest",
]
PLANTED = """
from priorscope.backends.local.engine import engine
greedy = engine._greedy
engine._greedy = lambda logits: greedy(-logits)
"""


def checked(tmp_path, *arguments, before=""):
    (tmp_path / "sitecustomize.py").write_text(f"import sys\nsys.modules.update(dict.fromkeys({MISSING}))\n{before}")
    environment = os.environ | {"PYTHONPATH": str(tmp_path), "CUDA_VISIBLE_DEVICES": ""}
    options = " ".join([*arguments, "--report", str(tmp_path / "report.txt")])
    command = ["make", "gpu-check", f"PYTHON={sys.executable}", f"ARGS={options}"]
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert (tmp_path / "report.txt").exists(), done.stderr
    return done.returncode, (tmp_path / "report.txt").read_text()


def test_it_passes_without_snakemake_or_a_network(tmp_path):
    status, report = checked(tmp_path)
    assert (status, report.count("3 of 3 pass")) == (0, 5), report
    assert "new tokens/s" in report
    assert len(report.splitlines()) < 25


def test_it_fails_and_names_the_case_if_the_engine_is_wrong(tmp_path):
    status, report = checked(tmp_path, "--models", "gpt2", "--types", "float32", before=PLANTED)
    assert status
    assert "FAILED" in report
    assert "gpt2 in float32: generation" in report
