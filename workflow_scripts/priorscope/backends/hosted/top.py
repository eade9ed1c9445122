"""`scoring: top`: label scores from the likeliest first tokens."""

import math
import re
from collections.abc import Sequence
from itertools import permutations

import numpy as np

from priorscope.backends.hosted.advice import NO_LOG_PROBABILITIES
from priorscope.backends.hosted.responses import Alternative, token_text
from priorscope.backends.requests import NOT_LISTED, Reply, one_starts_another
from priorscope.common.errors import PriorscopeError, quoted

FIRST_WORD = r"^(?:[^\W\d_]+|\d+|.)"  # where tokenizers end a token at the latest: very bad, non-hate, class1
LEAST_PROBABILITY = 1e-9  # for a label that is not listed beside one that has all the probability


def have_distinct_starts(labels: Sequence[str]) -> bool:
    """No label may start another, or share its first word with one. They may differ by case alone."""
    words = [label.strip() for label in labels]
    starts = {tuple(re.findall(FIRST_WORD, word.casefold())) for word in words}
    are_distinct = len(starts) == len({word.casefold() for word in words}) and not one_starts_another(tuple(words))
    return are_distinct and not any(label.endswith("\n") for label in labels)


def require_distinct_starts(labels: Sequence[str]) -> None:
    if any(label.endswith("\n") for label in labels):
        raise PriorscopeError(
            "`scoring: top` sees only a first token, and the annotator study scores whole answers. "
            "Use `decoding: generate` or, with vLLM, `scoring: token_ids`."
        )
    if not have_distinct_starts(labels):
        words = [label.strip() for label in labels]
        raise PriorscopeError(
            f"`scoring: top` sees only a first token, which cannot tell {quoted(words)} apart. "
            "Use other label words, `decoding: generate` or, with vLLM, `scoring: token_ids`."
        )


def score_labels(alternatives: Sequence[Alternative], labels: Sequence[str]) -> Reply:
    """A label gets the sum of the listed tokens that start it, with or without a space, in any case.

    A token counts for nothing if a longer one continues it: `neg` beside `negative` starts some other word.
    """
    listed = _listed_tokens(alternatives)
    words = [label.strip() for label in labels]
    owners = {token: _owner(token, words) for token, _ in listed}
    scores: list[float | None] = []
    for word in words:
        starts = {token for token, owner in owners.items() if owner == word}
        longest = starts - {short for short, long in permutations(starts, 2) if long.startswith(short)}
        values = [value for token, value in listed if token in longest]
        scores.append(float(np.logaddexp.reduce(values)) if values else None)
    ceiling = _most_for_unlisted([value for _, value in listed], [score for score in scores if score is not None])
    return Reply(tuple(ceiling if score is None else score for score in scores), unlisted=scores.count(None))


def _listed_tokens(alternatives: Sequence[Alternative]) -> list[tuple[str, float]]:
    """Each token without its leading space, and its log-probability."""
    values = [alternative.logprob for alternative in alternatives]
    if not values or any(value is not None and math.isnan(value) for value in values):
        raise PriorscopeError(NO_LOG_PROBABILITIES)
    return [
        (token_text(alternative.token).lstrip(), alternative.logprob)
        for alternative in alternatives
        if alternative.logprob is not None and alternative.logprob > NOT_LISTED
    ]


def _owner(token: str, words: Sequence[str]) -> str | None:
    """The one label that the token starts. Its own case decides first, so labels may differ by case alone."""
    matches = [word for word in words if token and word.startswith(token)]
    if not matches:
        matches = [word for word in words if word.casefold().startswith(token.casefold())]
        if len(token) <= 1:  # `I` and `A` start many replies that are not "irony" or "anger"
            matches = [word for word in matches if len(word) == len(token)]
    return matches[0] if len(matches) == 1 else None


def _most_for_unlisted(values: Sequence[float], label_scores: Sequence[float]) -> float:
    """The lowest listed value, unless that would tie with the best label, as when only its token is listed."""
    lowest = min(values, default=math.log(LEAST_PROBABILITY))
    if not label_scores or lowest < max(label_scores):
        return lowest
    left_over = max(1 - sum(map(math.exp, values)), LEAST_PROBABILITY)
    return min(math.log(left_over), lowest - math.log(2))
