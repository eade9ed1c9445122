"""Measure and correct how much few-shot predictions come from a language model's priors.

The names in `__all__` are the public API. Every module is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from priorscope.common.errors import PriorscopeError

if TYPE_CHECKING:
    from priorscope.api import FewShotClassifier, Probe, calibrate, estimate, estimate_shares, label, score, stand_in

__all__ = [
    "FewShotClassifier",
    "PriorscopeError",
    "Probe",
    "calibrate",
    "estimate",
    "estimate_shares",
    "label",
    "score",
    "snakefile",
    "stand_in",
]


def snakefile() -> str:
    """The packaged workflow, for Snakemake's `module` directive."""
    from priorscope.config.files import WORKFLOW

    return str(WORKFLOW / "Snakefile")


def __getattr__(name: str) -> Any:
    """Import the API on first use, so that no workflow step waits for it."""
    if name == "Probe":  # a user's probe imports it within a step
        return import_module("priorscope.fewshot.probes").Probe
    if name in __all__:
        return getattr(import_module("priorscope.api"), name)
    raise AttributeError(name)
