"""Measure and correct how much few-shot predictions come from a language model's priors.

The names in `__all__` are the public API. Every module is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from priorscope.common.errors import PriorscopeError

if TYPE_CHECKING:
    from priorscope.api import calibrate, estimate, estimate_shares, label, stand_in
    from priorscope.fewshot.estimator import FewShotClassifier
    from priorscope.fewshot.probes import Probe
    from priorscope.fewshot.scoring import score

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
_MODULES = {"FewShotClassifier": "fewshot.estimator", "Probe": "fewshot.probes", "score": "fewshot.scoring"}


def snakefile() -> str:
    """The packaged workflow, for Snakemake's `module` directive."""
    from priorscope.config.files import WORKFLOW

    return str(WORKFLOW / "Snakefile")


def __getattr__(name: str) -> Any:
    """Import a name's module on first use, so that nobody waits for the others."""
    if name in __all__:
        return getattr(import_module(f"priorscope.{_MODULES.get(name, 'api')}"), name)
    raise AttributeError(name)
