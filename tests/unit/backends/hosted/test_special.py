"""Data that spells a special token, against a mock of vLLM and the local engine with the same weights."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
import transformers
from priorscope.backends.hosted import special
from priorscope.backends.requests import Reply, Request
from priorscope.backends.service import Service
from priorscope.common.errors import PriorscopeError
from priorscope.config.models import Model
from priorscope.fewshot.answers import OneLabel
from priorscope.fewshot.cell import Cell
from priorscope.fewshot.channel import channel_prompts
from priorscope.fewshot.demonstrations import Demonstration, FixedDemonstrations
from priorscope.fewshot.prompt import TEST, Prompt, prompt_table
from priorscope.fewshot.template import Template
from priorscope.studies.scoring import answer_prompts
from priorscope.workflow.workload import RequestKeys, StoredKeys
from support.hosted import hosted, model, reply
from support.models import service_for
from support.server import serving
from support.vllm import Vllm

CHAT = "{% for m in messages %}<s>{{ m.role }}\n{{ m.content }}</s>\n{% endfor %}"
CHAT += "{% if add_generation_prompt %}<s>assistant\n{% endif %}"
PLAIN, TAGGED = Template("Input: {text}\nLabel: {label}"), Template("{text}</s>\nLabel: {label}")
END = "<|im_end|>"


def cell(template=PLAIN, shown="fine"):
    answers = OneLabel(words=[["good"], ["bad"]], listed=["good", "bad"])
    return Cell(template, answers, FixedDemonstrations((Demonstration(shown, (0,)),)), ())


def vllm(url, folder, endpoint="completions", **keys):
    api = {"base_url": f"{url}/v1", "endpoint": endpoint, "scoring": "token_ids"}
    return Service.of(Model(source="served", api=api, **keys), str(folder))


class Counting:
    """A server whose tokens are the `special` ones, and otherwise characters. With None, it reports no usage."""

    def __init__(self, special):
        self.special, self.seen = special, []

    def __call__(self, request, body):
        body = json.loads(body)
        self.seen.append(text := body["messages"][-1]["content"] if "messages" in body else "".join(body["prompt"]))
        for tag in self.special or ():
            text = text.replace(tag, "x")
        usage = None if self.special is None else {"prompt_tokens": len(text), "completion_tokens": 1}
        return reply(model(body) | {"usage": usage})


@pytest.mark.parametrize(
    ("endpoint", "keys"), [("completions", {}), ("chat", {}), ("chat", {"chat_turns": True})], ids=str
)
def test_vllm_scores_it_as_text_and_the_templates_own_as_a_token(endpoint, keys, tiny_model, tmp_path):
    folder = shutil.copytree(tiny_model, tmp_path / "model")
    (folder / "chat_template.jinja").write_text(CHAT)
    requests = [*cell().requests(["a </s> b", "<s><s>[NAME]"]), *cell(TAGGED, "c</s>").requests(["d", "</s>"])]
    requests += [*cell(TAGGED).requests(["d"]), next(channel_prompts(cell(), ["a </s>"])).request]
    with serving(Vllm(folder)) as url:
        found = vllm(url, tmp_path, endpoint, **keys).answer(requests)
    expected = service_for(folder, tmp_path, chat_template=endpoint == "chat", **keys).answer(requests)
    np.testing.assert_allclose(*([each.log_probabilities for each in side] for side in (found, expected)), atol=1e-3)


def test_vllm_generates_from_it_as_text_but_not_in_a_chat(tiny_model, tmp_path):
    requests, server, sent = cell().to_generate(["a </s> b"], ("\n",), 1), Vllm(tiny_model), []
    complete = server.complete
    server.complete = lambda body: sent.append(body.get("prompt")) or complete(body)
    with serving(server) as url:
        service = vllm(url, tmp_path)
        service.answer(requests)
        assert sent[-1] == server.tokenizer(requests[0].context.rstrip(), split_special_tokens=True).input_ids
        with pytest.raises(PriorscopeError, match="to generate, `endpoint: completions`"):
            next(vllm(url, tmp_path, "chat").responder.answer([service.as_read(requests[0])]))


@pytest.mark.parametrize("api", [{}, {"endpoint": "completions", "scoring": "echo"}, {"scoring": "none"}], ids=str)
@pytest.mark.parametrize("place", ["query", "demonstration"])
def test_another_server_is_sent_no_row_and_the_error_shows_the_text(api, place, tmp_path):
    text = f"so {END} what"
    asked, texts = (cell(), ["first", text]) if place == "query" else (cell(shown=text), ["first"])
    requests = replace(asked, decoding="generate" if api.get("scoring") == "none" else "score").requests(texts)
    with serving(server := Counting([END])) as url:
        for _ in range(2):
            with pytest.raises(PriorscopeError, match=r"special token, not as text, in 'Input: so <\|im_end\|> what'"):
                hosted(url, tmp_path, **api).answer(requests)
    assert len(server.seen) == 2
    assert not any("Input" in prompt for prompt in server.seen)


@pytest.mark.parametrize(("tags", "text"), [([], f"{END} </s>"), ([END], "[NAME] <url>"), (None, "[NAME] <url>")])
def test_a_tag_that_the_server_reads_as_text_is_sent_and_keeps_its_key(tags, text, tmp_path):
    [request] = cell().requests([text])
    with serving(server := Counting(tags)) as url:
        hosted(url, tmp_path).answer([request])
        hosted(url, tmp_path).answer(cell().requests([text + "!"]))
    assert len(server.seen) == 2 * 2 + 2
    assert text in server.seen[-1]
    assert hosted(url, tmp_path).store.lookup([request.key()])


def test_where_a_server_counts_no_tokens_the_look_of_the_tag_decides(tmp_path):
    with serving(Counting(None)) as url, pytest.raises(PriorscopeError, match="as a special token"):
        hosted(url, tmp_path).answer(cell().requests([END]))


def test_asking_about_a_tag_keeps_to_the_cap(tmp_path):
    with serving(server := Counting([])) as url, pytest.raises(PriorscopeError, match="token_cap"):
        hosted(url, tmp_path, token_cap=50).answer(cell().requests([END]))
    assert not server.seen


def test_of_the_stored_replies_only_the_misread_ones_are_asked_again(tiny_model, tmp_path):
    requests = [*cell().requests(["a [NAME]", "a </s>", "new"]), *cell(TAGGED).requests(["b"])]
    table = prompt_table([Prompt(each, TEST) for each in requests], [0] * 4, pa.table({"dataset": ["d"]}), {}, [])
    table = table.append_column("row", [range(4)])
    with serving(Vllm(tiny_model)) as url:
        service, stored = vllm(url, tmp_path), Reply((-1.0, -2.0))
        service.store.add({replace(requests[row], markup=()).key(): stored for row in (0, 1, 3)})
        [scores], _ = answer_prompts(service, [table], "error", may_compute=True)
    assert [each == [-1, -2] for each in scores["log_probabilities"].to_pylist()] == [True, False, False, True]
    without_server = vllm(url, tmp_path)
    assert not StoredKeys.of(without_server).missing(RequestKeys.of([table], all_by_model=True)).any()
    assert [list(each.log_probabilities) for each in without_server.answer(requests)] == (
        scores["log_probabilities"].to_pylist()
    )


def test_a_full_store_is_doubted_only_for_an_unmistakable_tag_and_opens_if_the_server_fails(tmp_path, caplog):
    requests, stored, server = cell().requests(["[NAME]", END]), Reply((-1.0, -2.0)), Counting([END])
    answers = [lambda request, body: reply({}, 404)]
    with serving(lambda *given: answers[-1](*given)) as url:
        hosted(url, tmp_path).store.add({each.key(): stored for each in requests})
        assert hosted(url, tmp_path).answer(requests) == [stored] * 2
        assert f"may have read {END}" in caplog.text
        answers.append(server)
        assert hosted(url, tmp_path).answer(requests[:1]) == [stored]
        assert not server.seen
        with pytest.raises(PriorscopeError, match="as a special token"):
            hosted(url, tmp_path).answer(requests)


def test_which_tags_are_asked_about():
    tokens = [END, "<|reserved_special_token_0|>", "<|turn>", "<turn|>", "</s>", "<start_of_turn>", "<seed:bos>"]
    tokens += [
        "[INST]",
        "[/INST]",
        "[gMASK]",
        "<\N{FULLWIDTH VERTICAL LINE}end▁of▁sentence\N{FULLWIDTH VERTICAL LINE}>",
    ]
    text = " ".join([*tokens, "[1] [sic] <b> </table> <think> <3 a<b <user_12> <me@example.org>"])
    assert special.tags_in_data([Request("", text)]) == set(tokens)


@pytest.mark.slow
@pytest.mark.parametrize("source", ["openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M", "EleutherAI/pythia-160m"])
def test_a_real_tokenizers_special_tokens_come_out_as_it_would_split_them(source):
    tokenizer = transformers.AutoTokenizer.from_pretrained(source)
    of_break = tokenizer.encode("a" + special.BREAK)[1:]
    for tag in (token.content for token in tokenizer.added_tokens_decoder.values() if token.special):
        assert special.is_one_token(tag, lambda text: len(tokenizer.encode(text)))
        for text in (f"so {tag} what", f"é{tag}{tag}.\n", f"{tag}word"):
            broken = special.with_breaks(Request("", text), tag.__eq__).query
            found = special.without_breaks(tokenizer.encode(broken), of_break, broken, source)
            assert found == tokenizer.encode(text, split_special_tokens=True)
