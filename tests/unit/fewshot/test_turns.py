"""`system_prompt` and `chat_turns`, against transformers' `apply_chat_template` and a plain forward pass."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import yaml
from priorscope import FewShotClassifier
from priorscope.backends.requests import TURN, Chat, Request
from priorscope.cli.main import main
from priorscope.common.errors import PriorscopeError
from priorscope.config.experiments import ProbeKeys
from priorscope.config.plan import resolve_model
from priorscope.fewshot.answers import LabelSets, OneLabel
from priorscope.fewshot.cell import Cell
from priorscope.fewshot.channel import channel_prompts
from priorscope.fewshot.demonstrations import Demonstration, FixedDemonstrations
from priorscope.fewshot.probes import Probing, probes
from priorscope.fewshot.prompt import TEST, Prompt, prompt_table, split_requests
from priorscope.fewshot.template import Template
from support import services
from support.building import build
from support.models import plain_score, service_for, tiny_tokenizer
from support.workflow import reviews, small_config
from transformers import AutoModelForCausalLM, AutoTokenizer

CHAT = "{% for m in messages %}<s>{{ m.role }}\n{{ m.content }}</s>\n{% endfor %}"
CHAT += "{% if add_generation_prompt %}<s>assistant\n{% endif %}"
WORDS = {"words": [["bad"], ["very good"]], "listed": ["bad", "very good"]}
SHOWN = (Demonstration("a\n\nLabel: x", (1,), "It is fine."), Demonstration("b", (0,), "It is not."))
CELL = Cell(Template("Input: {text}\nLabel: {label}", "Say."), OneLabel(**WORDS), FixedDemonstrations(SHOWN), ())
SETS = replace(CELL, answers=LabelSets(**WORDS, ending="\n", sets=[(), (0,), (1,)]))
BARE = replace(CELL, template=Template("{text}\nLabel: {label}"))
TURNS = ["Say.\n\nInput: a\n\nLabel: x\nLabel:", "very good", "Input: b\nLabel:", "bad"]


def with_template(tiny_model, folder, template=CHAT):
    shutil.copytree(tiny_model, folder)
    tokenizer = tiny_tokenizer()
    tokenizer.chat_template = template
    tokenizer.save_pretrained(folder)
    return folder


def messages(turns, system=None):
    opening = [{"role": "system", "content": system}] if system else []
    return opening + [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(turns)]


def plain(source, conversation, labels):
    model, tokenizer = (
        AutoModelForCausalLM.from_pretrained(source, dtype="float32"),
        AutoTokenizer.from_pretrained(source),
    )
    context = tokenizer.apply_chat_template(conversation, add_generation_prompt=True)["input_ids"]
    return [plain_score(model, context, tokenizer.encode(label, add_special_tokens=False)) for label in labels]


def turns_of(request):
    return request.in_turns().joined()[0].split(TURN)


def test_probes_chains_and_the_channel_are_parted_at_their_answers():
    assert turns_of(CELL.requests([f"q{TURN}"])[0]) == [*TURNS, "Input: q\N{REPLACEMENT CHARACTER}\nLabel:"]
    first, _, cue = probes(CELL, Probing.of(ProbeKeys(), ["held_out", "bare_cue"]), ["q"])
    assert turns_of(first.request) == ["Say.\n\nInput: b\nLabel:", "bad", "Input: a\n\nLabel: x\nLabel:"]
    assert turns_of(cue.request) == ["Label:"]
    [chained] = replace(CELL, template=CELL.template.with_chains()).to_generate(["q"], ("\n",), 9)
    assert turns_of(chained)[2:] == ["Input: b\nReasoning:", "It is not.\nLabel: bad", "Input: q\nReasoning:"]
    assert turns_of(next(channel_prompts(CELL, ["q"])).request)[2:] == ["Label:", "bad\nInput: b", "Label:"]


def test_the_prompts_file_keeps_the_turns():
    prompts = [Prompt(request, TEST) for request in CELL.requests(["q", "r"])]
    prompts += probes(CELL, Probing.of(ProbeKeys(), ["held_out"]), ["q"])
    table = prompt_table(prompts, [0] * 4, pa.table({"dataset": ["d"]}), {}, [])
    assert [each.turns for each in split_requests([table[1:]])[1]] == [each.request.turns for each in prompts[1:]]


@pytest.mark.parametrize("system", [None, "Be brief."])
@pytest.mark.parametrize(
    "source", ["tiny", pytest.param("HuggingFaceTB/SmolLM2-135M-Instruct", marks=pytest.mark.slow)]
)
def test_scores_equal_a_plain_pass_and_the_turns_are_computed_once(source, system, tiny_model, tmp_path):
    source = with_template(tiny_model, tmp_path / "model") if source == "tiny" else source
    service, requests = service_for(source, tmp_path, chat_turns=True, system_prompt=system), CELL.requests(["q", "r"])
    for text, reply in zip("qr", service.answer(requests), strict=True):
        expected = plain(source, messages([*TURNS, f"Input: {text}\nLabel:"], system), WORDS["listed"])
        np.testing.assert_allclose(reply.log_probabilities, expected, atol=1e-3)
    assert service.responder.tokens(requests) < 1.4 * service.responder.tokens(requests[:1])


def test_a_system_prompt_alone_leaves_one_turn_and_has_its_own_store(tiny_model, tmp_path):
    source, [request] = with_template(tiny_model, tmp_path / "model"), CELL.requests(["q"])
    settings = [{"chat_template": True}, {"chat_turns": True}, {"system_prompt": "A"}, {"system_prompt": "B"}]
    all_four = [service_for(source, tmp_path, **keys) for keys in settings]
    assert len({service.store.folder for service in all_four}) == 4
    assert all_four[0].identity.keys().isdisjoint({"chat_turns", "system_prompt"})
    expected = plain(source, messages([request.context.rstrip()], "B"), WORDS["listed"])
    np.testing.assert_allclose(all_four[-1].answer([request])[0].log_probabilities, expected, atol=1e-3)


@pytest.mark.parametrize("key", ["chat_turns", "chat_template"])
def test_a_label_set_ends_with_the_turn(key, tiny_model, tmp_path):
    source, [request] = with_template(tiny_model, tmp_path / "model"), SETS.requests(["q"])
    [reply] = service_for(source, tmp_path, **{key: True}).answer([request])
    turns = [*TURNS, "Input: q\nLabel:"] if key == "chat_turns" else [request.context.rstrip()]
    expected = plain(source, messages(turns), ["none</s>", "bad</s>", "very good</s>"])
    np.testing.assert_allclose(reply.log_probabilities, expected, atol=1e-3)


def test_without_a_chat_a_label_set_keeps_its_line_break_and_its_key():
    [request] = SETS.requests(["q"])
    released = Request(request.prefix, request.query, ("none\n", "bad\n", "very good\n"))
    assert request.for_model(None, bool).key() == released.key()


@pytest.mark.parametrize("chat_turns", [False, True])
def test_the_channels_label_goes_on_to_its_text_in_a_chat(chat_turns):
    with_text, alone = (each.request.for_model(Chat(None, chat_turns), bool) for each in channel_prompts(BARE, ["q"]))
    assert (with_text.continuations, alone.continuations) == (("bad\nq", "very good\nq"), ("bad\n", "very good\n"))
    assert with_text.ending == alone.ending == "\n"


@pytest.mark.parametrize(("block", "ending"), [('{text}\n{"label": "{label}"}', '"}'), ("{text}: {label}", "</s>")])
def test_a_label_that_starts_another_ends_as_the_demonstrations_do(block, ending, tiny_model, tmp_path):
    numbers = OneLabel(words=[["1"], ["10"]], listed=["1", "10"])
    [request] = replace(CELL, template=Template(block, separator=" | "), answers=numbers).requests(["q"])
    service = service_for(with_template(tiny_model, tmp_path / "m"), tmp_path, chat_turns=True)
    assert ["".join(each) for each in service.responder.label_tokens(request)] == [f"1{ending}", f"10{ending}"]


def test_data_that_spells_a_special_token_stays_text_in_any_turn(tiny_model, tmp_path):
    encoder = service_for(with_template(tiny_model, tmp_path / "m"), tmp_path, chat_turns=True).responder.encoder
    cell = replace(CELL, demonstrations=FixedDemonstrations((Demonstration("a </s> b", (0,)),)))
    [encoded] = encoder.encode(cell.requests(["q"]))
    conversation = messages(["Say.\n\nInput: a </s> b\nLabel:", "bad", "Input: q\nLabel:"])
    text = encoder.tokenizer.apply_chat_template(conversation, add_generation_prompt=True, tokenize=False)
    assert (encoder.decode(encoded.context), list(encoded.context).count(1)) == (text, 3)


def test_the_markup_of_many_turns_counts_towards_the_context(tiny_model, tmp_path):
    short = replace(CELL, template=Template("{text}{label}", "", ""))
    cell = replace(short, demonstrations=FixedDemonstrations((Demonstration("a", (0,)),) * 150))
    service = service_for(with_template(tiny_model, tmp_path / "m"), tmp_path, chat_turns=True)
    assert list(service.too_long(cell.requests(["q"]))) == [0]


@pytest.mark.parametrize(
    ("template", "problem"),
    [
        ("{% if messages[0].role == 'system' %}{{ raise_exception('No such role') }}{% endif %}" + CHAT, "refuses a"),
        (CHAT.replace("in messages", "in messages if m.role != 'system'"), "leaves out a"),
    ],
)
def test_a_template_that_takes_no_system_message(template, problem, tiny_model, tmp_path):
    service = service_for(with_template(tiny_model, tmp_path / "m", template), tmp_path, system_prompt="Be brief.")
    with pytest.raises(PriorscopeError, match=f"{problem} system message.*`instruction`"):
        service.answer(CELL.requests(["q"]))


def test_a_server_that_takes_plain_text_refuses_both_keys():
    for key, value in {"system_prompt": "A", "chat_turns": True}.items():
        with pytest.raises(PriorscopeError, match=f"`{key}` needs `endpoint: chat`"):
            resolve_model("m", {"source": "m", "api": {"endpoint": "completions"}, key: value})


@pytest.mark.parametrize("source", ["gpt-5.4-mini", "gpt-5.6"])
def test_a_server_is_sent_the_turns(source, tmp_path):
    texts, labels = zip(*reviews(6, labels=("bad", "good"))[1:], strict=True)
    with services.running(
        lambda body, _: services.vllm({**body, "chat_template_kwargs": {"enable_thinking": False}}, "good"), str
    ) as (model, seen):
        model |= {"source": source, "system_prompt": "Be brief.", "chat_turns": True}
        FewShotClassifier(model, method="original", shots=2, cache_dir=tmp_path).fit(texts, labels).predict(["x", "y"])
    sent = min((body["messages"] for body in seen), key=lambda each: each[-1]["content"])  # they arrive in any order
    assert [each["role"] for each in sent] == ["system", *["user", "assistant"] * 2, "user"]
    assert (sent[0]["content"], sent[-1]["content"]) == ("Be brief.", "Input: x\nLabel:")
    assert sorted(each["content"] for each in sent[2::2]) == ["bad", "good"]
    assert ("prompt_cache_breakpoint" in str(sent[3]["content"])) == (source == "gpt-5.6")


def test_one_experiment_has_both_forms_and_check_shows_and_counts_them(tiny_model, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    config = small_config(tmp_path, with_template(tiny_model, tmp_path / "m"), models=["tiny", "chat"], seeds=[0])
    config["models"]["chat"] = config["models"]["tiny"] | {"chat_turns": True, "system_prompt": "Be brief."}
    Path("config.yaml").write_text(yaml.safe_dump(config))
    run = build(tmp_path, config, "results/main/metrics.csv")
    assert run.counts("chat") == run.counts("tiny")
    assert main(["check"]) == 0
    printed = capsys.readouterr().out
    assert printed.count("; 0 are still to compute") == 2
    assert "  | <s>system\n  | Be brief.</s>\n  | <s>user\n" in printed
    assert printed.count("| <s>assistant") == 4
