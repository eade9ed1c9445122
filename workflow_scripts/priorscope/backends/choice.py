"""Which back end serves a model."""

from collections.abc import Iterable

from priorscope.backends.backend import Backend
from priorscope.backends.hosted import backend as hosted
from priorscope.backends.hosted import top
from priorscope.backends.local import backend as local
from priorscope.backends.requests import Request
from priorscope.common.errors import PriorscopeError
from priorscope.config.models import Model, ModelSource

BACKENDS: tuple[Backend, ...] = (hosted.HostedBackend(), local.LocalBackend())  # the last serves any model


def backend_for(model: ModelSource) -> Backend:
    return next(backend for backend in BACKENDS if backend.serves(model))


def gpus_needed(model: Model) -> int:
    if backend_for(model).computes_here and model.device in ("auto", "cuda"):
        return model.resources.cards
    return 0


def require_scorable(model: ModelSource, requests: Iterable[Request]) -> None:
    """Refuse labels that a server's top list cannot tell apart, even if replies for them are stored."""
    if model.api and model.api.scoring == "top":
        for labels in {request.continuations for request in requests}:
            top.require_distinct_starts(labels)


def require_text_scores(model: ModelSource) -> None:
    if not backend_for(model).scores_whole_texts(model):
        raise PriorscopeError(
            f"The channel method scores whole texts, and the server of {model.source} lists only the likeliest next "
            "tokens. Use a local model, or a server with `scoring: echo` or `token_ids`."
        )
