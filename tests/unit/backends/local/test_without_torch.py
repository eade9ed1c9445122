"""What needs no torch, each in a fresh process."""

import subprocess
import sys

from support.workflow import skip_if_quick

COUNTING = """
import sys
from priorscope.backends.local.counting import without_torch
from priorscope.backends.requests import Request
from priorscope.backends.service import Service
from priorscope.config.models import Model

model, requests = Model(source=sys.argv[1], device="cpu"), [Request("It is ", "so: ", ("good", "bad"))]
with without_torch([model]):
    import scipy.stats
    scipy.stats.entropy([1, 2])  # it looks for torch among the modules
    print(Service.of(model, "cache").responder.tokens(requests), "torch._C" in sys.modules)
print(Service.of(model, "cache").answer(requests)[0].log_probabilities[0] < 0)
"""
STORED = (
    COUNTING.partition("with without_torch")[0]
    + """
Service.of(model, "cache").answer(requests)
print({"torch", "transformers"} & sys.modules.keys())
"""
)


def test_counting_tokens_and_stored_replies_import_no_torch(tiny_model, tmp_path, monkeypatch):
    skip_if_quick("it imports torch in a new process")

    def run(script):
        command = [sys.executable, "-c", script, str(tiny_model)]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)

    monkeypatch.delenv("OMP_WAIT_POLICY")
    monkeypatch.setenv("OMP_DISPLAY_ENV", "verbose")
    counting = run(COUNTING)
    assert counting.stdout.splitlines() == ["10 False", "True"]
    assert "not found" not in counting.stderr
    assert run(STORED).stdout == "set()\n"
    if sys.platform == "linux":  # the limit on spinning was set before torch was imported
        assert "GOMP_SPINCOUNT = '10000'" in counting.stderr
