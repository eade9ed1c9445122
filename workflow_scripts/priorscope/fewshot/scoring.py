"""`score`: the engine and the store, for prompts of one's own."""

import logging
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from priorscope.backends.choice import backend_for
from priorscope.backends.requests import Request
from priorscope.backends.service import Service
from priorscope.common.errors import PriorscopeError, counted, quoted
from priorscope.config.plan import given_model
from priorscope.fewshot.prompt import MOST_DEMONSTRATION_CHARACTERS
from priorscope.fewshot.template import tags_in

log = logging.getLogger(__name__)


def score(
    model: str | Path | Mapping[str, Any],
    prompts: Iterable[str],
    continuations: Iterable[str] | Iterable[Iterable[str]],
    *,
    cache_dir: str | Path = "cache",
) -> NDArray[np.float64]:
    """Return the log-probability of each continuation after each prompt, as an array (prompts, continuations).

    `model` is a name, or a dictionary like an entry of the config's `models`: `{"source": ..., "dtype": "bfloat16"}`.
    `continuations` is one list for all prompts, or a list for each. Shorter ones are padded with NaN, and a row that a
    server refused is NaN too. Scoring follows these rules:

    - A prompt and a continuation are joined as they are, so give one of them the space. Spaces at the prompt's end are
      scored with the continuation. If a token spans the join, all of that prompt's scores start at that token.
    - If one continuation's tokens start another's, as `1` does `10`, each is scored with a final newline, or
      for a chat model with the end of its turn.
    - A special token that a prompt spells, such as `<|im_start|>`, is read as that token.
    - A chat model gets the prompt as one user's turn, all of it text. Spaces between it and the continuation go.
    - A server with `scoring: top` gives only a first token, so each continuation must be one word.

    Text that prompts share at their start is computed once. Scores are stored under `cache_dir`, as the workflow's
    are. A call that lacks a score loads the model and frees it again, so put many prompts into one call. Autocast and
    TF32 are off meanwhile. On Linux, a small model on a CPU runs in two forked processes. Start a pool of your own with
    `get_context("spawn")`, since PyTorch can hang in a forked worker.
    """
    texts, given = _strings(prompts, "`prompts`"), _items(continuations, "`continuations`")
    if all(isinstance(each, str) for each in given):
        choices = [_strings(given, "`continuations`")] * len(texts)
    else:
        choices = [_strings(each, f"`continuations[{place}]`") for place, each in enumerate(given)]
    if len(choices) != len(texts):
        raise PriorscopeError(
            f"There are {counted(len(texts), 'prompt')}, but {counted(len(choices), 'list')} of continuations."
        )
    service = Service.of(given_model(model), str(cache_dir))
    requests = [
        Request(
            "", text, tuple(dict.fromkeys(own)), markup=() if service.model.is_chat else tags_in(" ".join([text, *own]))
        )
        for text, own in zip(texts, choices, strict=True)
    ]
    if not service.model.gives_probabilities:
        raise PriorscopeError(f"{service.model.source} gives no log-probabilities.")
    phrases = [each for own in set(choices) for each in own if len(each.split()) > 1]
    if phrases and not backend_for(service.model).scores_whole_texts(service.model):
        raise PriorscopeError(f"`scoring: top` sees only a first token, so it cannot score {quoted(min(phrases))}.")
    scores = np.full((len(requests), max(map(len, choices))), np.nan)
    for row, own, request, reply in zip(scores, choices, requests, service.answer(requests), strict=True):
        if reply.log_probabilities and not reply.is_void:
            score_of = dict(zip(request.continuations, reply.log_probabilities, strict=True))
            row[: len(own)] = [score_of[each] for each in own]
    for note in service.gaps.notes():
        log.warning("%s", note)
    return scores


def _items(given: object, what: str) -> list[Any]:
    items = list(given) if isinstance(given, Iterable) and not isinstance(given, str | bytes | Mapping) else []
    if not items or hasattr(given, "columns"):  # a data frame would give its headings
        raise PriorscopeError(f"{what} must be a list of one or more texts.")
    return items


def _strings(given: object, what: str) -> tuple[str, ...]:
    for place, text in enumerate(texts := _items(given, what)):
        if not isinstance(text, str) or not text.strip(" "):
            raise PriorscopeError(f"Entry {place} of {what} is blank or not a string: {quoted(text)}.")
        if len(text) > MOST_DEMONSTRATION_CHARACTERS:
            raise PriorscopeError(f"Entry {place} of {what} has over {MOST_DEMONSTRATION_CHARACTERS:,} characters.")
        if re.search("[\ud800-\udfff]", text):
            raise PriorscopeError(f"Entry {place} of {what} has half of a character, as a cut-off emoji leaves.")
    return tuple(map(str, texts))
