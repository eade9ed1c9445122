"""Measure and correct how much few-shot predictions come from a language model's priors.

The names in `__all__` are the public API. Every module is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from priorscope.common.errors import PriorscopeError

if TYPE_CHECKING:
    from priorscope.api import FewShotClassifier, calibrate, estimate_shares, stand_in
    from priorscope.labelling.estimates import estimate
    from priorscope.labelling.predict.frames import label

__all__ = [
    "FewShotClassifier",
    "PriorscopeError",
    "calibrate",
    "estimate",
    "estimate_shares",
    "label",
    "snakefile",
    "stand_in",
]
_MODULES = {"label": "labelling.predict.frames", "estimate": "labelling.estimates"}  # every other name is in `api`


def snakefile() -> str:
    """The packaged workflow, for Snakemake's `module` directive."""
    from priorscope.config.plan import workflow_folder

    return str(workflow_folder() / "Snakefile")


def __getattr__(name: str) -> Any:
    """The API imports scikit-learn, which no workflow step should wait for."""
    if name in __all__:
        return getattr(import_module(f"priorscope.{_MODULES.get(name, 'api')}"), name)
    raise AttributeError(name)
