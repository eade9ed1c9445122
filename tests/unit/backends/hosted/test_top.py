"""Label scores from a server's likeliest first tokens."""

from math import log

import numpy as np
import pytest
from priorscope.backends.hosted.responses import Alternative
from priorscope.backends.hosted.top import have_distinct_starts, score_labels

SENTIMENT = ["negative", "positive"]


def scored(listed, labels):
    return score_labels([Alternative(token=token, logprob=value) for token, value in listed], labels)


@pytest.mark.parametrize(
    ("listed", "labels", "expected", "unlisted"),
    [
        ({"Neg": 0.9, " pos": 0.02, "the": 0.01}, SENTIMENT, [0.9, 0.02], 0),
        ({"Negative": 0.5, " negative": 0.2, "NEG": 0.1, "neg": 0.05, "Ġpos": 0.01}, SENTIMENT, [0.8, 0.01], 0),
        ({"A": 0.5, "a": 0.2, "B": 0.1, "b": 0.05}, ["A", "a", "b"], [0.5, 0.2, 0.15], 0),
        ({"I": 0.9, "plain": 0.05, "the": 0.01}, ["irony", "plain"], [0.01, 0.05], 1),
        ({"Ne": 0.6, "Neut": 0.2, "x": 0.1}, ["negative", "neutral"], [0.1, 0.2], 1),
        ({"Sorry": 0.9, "the": 0.01}, SENTIMENT, [0.01, 0.01], 2),
    ],
)
def test_a_label_gets_its_tokens_in_any_case(listed, labels, expected, unlisted):
    reply = scored([(token, log(share)) for token, share in listed.items()], labels)
    assert np.exp(reply.log_probabilities) == pytest.approx(expected)
    assert (reply.unlisted, reply.is_void) == (unlisted, unlisted == len(labels))


def test_two_tokens_that_a_server_spells_alike_are_summed():
    """vLLM stripped the space from SentencePiece tokens until vllm-project/vllm#48674."""
    reply = scored([("pos", log(0.5)), ("pos", log(0.2)), ("neg", log(0.1))], SENTIMENT)
    assert np.exp(reply.log_probabilities) == pytest.approx([0.1, 0.7])


def test_minus_9999_is_not_a_score():
    """The `openai` package's TopLogprob gives it for a token outside the top 20."""
    assert scored([("pos", -0.1), ("the", -4.0), ("neg", -9999.0)], SENTIMENT).log_probabilities == (-4.0, -0.1)
    alone = scored([("pos", 0.0), ("neg", -9999.0)], SENTIMENT)
    assert (alone.unlisted, alone.log_probabilities) == (1, (log(1e-9), 0.0))


@pytest.mark.parametrize(
    ("labels", "are_distinct"),
    [
        (["very negative", "very positive"], False),
        (["Very bad", "very good"], False),
        (["card_fee", "card_lost"], False),
        (["class1", "class2"], False),
        (["-1", "-2"], False),
        (["card", "cards"], False),
        (["negative", "neutral", "not sure"], True),
        (["A", "a", "@", "1", "2"], True),
    ],
)
def test_which_labels_a_first_token_tells_apart(labels, are_distinct):
    assert have_distinct_starts(labels) == are_distinct
