"""How prompts and labels become tokens."""

import pytest
from priorscope.backends.local.chat import ChatTemplate
from priorscope.backends.local.encoding import Encoder
from priorscope.backends.requests import Request
from priorscope.common.errors import PriorscopeError
from support.models import tiny_tokenizer

CHAT = "{{ start }}user\n{{ messages[0].content }}</s>assistant\n"


def encoded(context, *labels, tokenizer=None, chat=False):
    tokenizer = tokenizer or tiny_tokenizer()
    [request] = Encoder(tokenizer, ChatTemplate(tokenizer) if chat else None).encode([Request("", context, labels)])
    return request.context.tolist(), [tail.tolist() for tail in request.tails]


def spelt(tails):
    return [[tiny_tokenizer().decode([token]) for token in tail] for tail in tails]


def test_a_cue_with_or_without_its_trailing_space():
    assert encoded("Label: ", "good", "bad") == encoded("Label:", " good", " bad")
    assert spelt(encoded("Label: ", "good", "bad")[1]) == [[" good"], [" bad"]]


@pytest.mark.parametrize(
    ("context", "labels", "expected"),
    [
        ("Face:", [")", "x"], [[":)"], [":", "x"]]),
        ("It is go", ["od", "ne"], [[" good"], [" g", "o", "n", "e"]]),
        ("Label: ", ["0", "1"], [[" ", "0"], [" ", "1"]]),
        ("Label: ", ["very good", "very bad", "good"], [[" very", " good"], [" very", " bad"], [" good"]]),
        ("Label: ", ["1", "10", "2"], [[" ", "1", "\n"], [" ", "1", "0", "\n"], [" ", "2", "\n"]]),
        ("Label: ", ["#", "##"], [[" ", "#"], [" ", "##"]]),
        ("Label: ", ["$", "$$"], [[" ", "$", "\n"], [" ", "$", "$", "\n"]]),
    ],
)
def test_the_scored_tokens_are_the_tail_of_the_whole_encoding(context, labels, expected):
    start, tails = encoded(context, *labels)
    assert spelt(tails) == expected
    terminator = "\n" * (expected[0][-1] == "\n")
    assert [start + tail for tail in tails] == [
        tiny_tokenizer()(context + label + terminator).input_ids for label in labels
    ]


def test_prompts_that_end_differently_do_not_share_a_join():
    contexts = ["a\nFace:", "b\nFace:", "a\nFace", "a\nFace:"]
    requests = [Request("", context, (")", "x")) for context in contexts]
    for context, request in zip(contexts, Encoder(tiny_tokenizer()).encode(requests), strict=True):
        assert [*request.context, *request.tails[0]] == tiny_tokenizer()(context + ")").input_ids


@pytest.mark.parametrize("frame", ["<s> $A", "<s> $A </s>"])
@pytest.mark.parametrize("template", [None, CHAT, CHAT.replace("start", "bos_token")])
@pytest.mark.parametrize("text", ["plain", "a <s> and a </s>"])
def test_one_bos_and_the_users_text_stays_text(frame, template, text):
    tokenizer = tiny_tokenizer(frame)
    tokenizer.chat_template = template
    context, _ = encoded(f"{text}\nLabel: ", "good", "bad", tokenizer=tokenizer, chat=bool(template))
    assert (context[0], context.count(0), context.count(1)) == (0, 1, bool(template))
    assert text in tokenizer.decode(context)


def test_an_empty_prompt_and_a_missing_chat_template_are_refused():
    with pytest.raises(PriorscopeError, match="no token before the label"):
        encoded("", "good", "bad", tokenizer=tiny_tokenizer("$A"))
    with pytest.raises(PriorscopeError, match="has no chat template"):
        encoded("a", "good", chat=True)
