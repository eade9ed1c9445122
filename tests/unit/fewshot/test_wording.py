"""What a model reads of a template: where a label ends, and which tags are special tokens."""

import shutil
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
import transformers
from priorscope.backends.requests import Request
from priorscope.backends.service import Service
from priorscope.fewshot.answers import OneLabel
from priorscope.fewshot.cell import Cell
from priorscope.fewshot.channel import channel_prompts
from priorscope.fewshot.demonstrations import Demonstration, FixedDemonstrations
from priorscope.fewshot.prompt import TEST, Prompt, prompt_table, split_requests
from priorscope.fewshot.template import Template
from priorscope.workflow.workload import RequestKeys, StoredKeys
from support.hosted import hosted
from support.models import plain_score, service_for, tiny_tokenizer

NESTED, APART = ["card", "card fee"], ["good", "bad"]
PLAIN, JSON = Template("Input: {text}\nLabel: {label}"), Template('Query: {text}\n{"intent": "{label}"}')
TAGGED = Template("<s>{text}</s> <b>{label}</s>", "Say.</s>", "\n")
CHAT = "{% for turn in messages %}{{ turn.content }}</s>\n{% endfor %}"


def cell(template, words, shown="fine"):
    answers = OneLabel(words=[[word] for word in words], listed=words)
    return Cell(template, answers, FixedDemonstrations((Demonstration(shown, (0,)),)), ())


@pytest.fixture
def chat_model(tiny_model, tmp_path):
    folder = shutil.copytree(tiny_model, tmp_path / "chat")
    (folder / "chat_template.jinja").write_text(CHAT)
    return folder


def plain_scores(folder, context, tails):
    model, tokenizer = transformers.AutoModelForCausalLM.from_pretrained(folder), tiny_tokenizer()
    start = tokenizer(context).input_ids
    return [plain_score(model, start, tokenizer(context + tail).input_ids[len(start) :]) for tail in tails]


@pytest.mark.parametrize(
    ("template", "ending"),
    [
        (JSON, '"}'),
        (Template("{text} [{label}]"), "]"),
        (Template("Q: {text} ={label}", separator=" "), " Q:"),
        (Template("{text}={label}"), "\n"),
    ],
)
def test_a_label_that_starts_another_ends_as_in_the_template(template, ending, tiny_model, tmp_path):
    [request] = cell(template, NESTED).requests(["a fee"])
    [reply] = service_for(tiny_model, tmp_path).answer([request])
    expected = plain_scores(tiny_model, request.context, [word + ending for word in NESTED])
    np.testing.assert_allclose(reply.log_probabilities, expected, atol=1e-3)


def test_in_a_chat_it_ends_with_the_turn(chat_model, tmp_path):
    [request] = cell(PLAIN, NESTED).requests(["a fee"])
    [reply] = service_for(chat_model, tmp_path, chat_template=True).answer([request])
    expected = plain_scores(chat_model, request.context.rstrip() + "</s>\n", [word + "</s>" for word in NESTED])
    np.testing.assert_allclose(reply.log_probabilities, expected, atol=1e-3)


@pytest.mark.parametrize("is_chat", [False, True])
def test_special_tokens_are_tokens_in_the_template_and_text_in_the_data(is_chat, chat_model, tmp_path):
    encoder = service_for(chat_model, tmp_path, chat_template=is_chat).responder.encoder
    clean, spelt = (cell(TAGGED, APART, text).requests([text])[0] for text in ("fine", "a </s> <s> <b>"))
    for request in (clean, spelt):
        [encoded] = encoder.encode([request])
        assert [encoded.context.tolist().count(token) for token in (0, 1)] == [3, 4 + is_chat]
    assert encoder.decode(encoded.context.tolist()).count("<s>a </s> <s> <b></s> <b>") == 2
    if not is_chat:
        assert next(encoder.encode([clean])).context.tolist() == tiny_tokenizer()(clean.context).input_ids


def test_label_words_that_look_like_tags_are_shown_as_they_are():
    [request] = cell(Template("{text}: {label}", "Say {labels_or}."), ["<yes>", "[no]"]).requests(["[no]"])
    assert (request.context, request.markup) == ("Say <yes> or [no].\n\nfine: <yes>\n\n[no]: ", ())


def test_the_channels_text_stays_text(tiny_model, tmp_path):
    prompt = next(channel_prompts(cell(Template("{text}</s>\nIs: {label}"), APART), ["a </s>"]))
    [encoded] = service_for(tiny_model, tmp_path).responder.encoder.encode([prompt.request])
    assert [tail.tolist().count(1) for tail in encoded.tails] == [1, 1]


@pytest.mark.parametrize(
    ("template", "words", "new_for"),
    [
        (PLAIN, APART, []),
        (JSON, APART, []),
        (Template("<review>{text}</review> [A] {label}"), APART, []),
        (PLAIN, NESTED, ["chat"]),
        (JSON, NESTED, ["local", "chat", "served"]),
        (TAGGED, APART, ["local", "chat"]),
    ],
)
def test_only_requests_that_were_read_wrongly_get_new_keys(template, words, new_for, chat_model, tmp_path):
    services = {
        "local": service_for(chat_model, tmp_path),
        "chat": service_for(chat_model, tmp_path, chat_template=True),
        "served": hosted("http://127.0.0.1:1/v1", tmp_path, endpoint="completions", scoring="echo"),
    }
    text = "a <review> <b> </s>"
    [request] = cell(template, words).requests([text])
    released = Request(request.prefix, template.block.partition("{label}")[0].replace("{text}", text), tuple(words))
    assert [name for name, each in services.items() if each.prepare([request]).keys != [released.key()]] == new_for


def test_such_replies_are_counted_and_found_without_the_tokenizer(chat_model, tmp_path):
    prompts = [Prompt(request, TEST) for request in cell(TAGGED, NESTED).requests(["a </s>", "b"], wants_states=True)]
    table = prompt_table(prompts, [0, 0], pa.table({"dataset": ["d"]}), {}, [])
    _, requests = split_requests([table])
    assert requests == [prompt.request for prompt in prompts]
    service = service_for(chat_model, tmp_path, chat_template=True)
    replies = service.answer(requests[:1])
    shutil.rmtree(chat_model)
    elsewhere = Service(service.model, service.pin, service.cache_dir)
    assert StoredKeys.of(elsewhere).missing(RequestKeys.of([table])).tolist() == [False, True]
    assert elsewhere.answer([replace(requests[0], wants_states=False)]) == replies
