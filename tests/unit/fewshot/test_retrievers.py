"""Retrieval with real, tiny models."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import transformers
from priorscope.fewshot.answers import OneLabel
from priorscope.fewshot.cell import Cell
from priorscope.fewshot.folds import Training
from priorscope.fewshot.retrieval import NearestDemonstrations, VectorIndex
from priorscope.fewshot.template import Template
from support.models import save_tiny_encoder, service_for, tiny_tokenizer

TEXTS = ["a good film", "the plot was bad and far too long", "fine", "a dull cast", "good score, bad ending", "no"]
TRAINING = Training(TEXTS, [(row % 2,) for row in range(6)], np.arange(6), np.ones(6, dtype=bool))


def test_an_encoder_ranks_by_the_cosine_of_unpadded_mean_states(tmp_path):
    tokenizer = tiny_tokenizer()
    tokenizer.pad_token = tokenizer.eos_token
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    torch.manual_seed(0)
    model = transformers.BertModel(transformers.BertConfig(vocab_size=len(tokenizer), **sizes)).eval()
    model.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)

    def vector(text):
        mean = model(torch.tensor([tokenizer(text).input_ids])).last_hidden_state[0].mean(dim=0).detach()
        return mean / mean.norm()

    queries = ["a bad film", TEXTS[1]]
    for query, found in zip(
        queries, NearestDemonstrations(TRAINING, 3, str(tmp_path)).for_queries(queries), strict=True
    ):
        ranked = sorted(set(TEXTS) - {query}, key=lambda text, query=query: vector(text) @ vector(query))
        assert [demonstration.text for demonstration in found] == ranked[-3:]


def test_retrieved_prompts_share_the_computation_of_equal_beginnings(tiny_model, tmp_path):
    template, answers = Template("{text}: {label}", "A long instruction."), OneLabel(words=["x", "y"], listed="xy")
    cell = Cell(template, answers, NearestDemonstrations(TRAINING, 2, "bm25"), ())
    requests = cell.requests(["a good cast", "a good dull cast", "bad plot", "fine"])
    responder = service_for(tiny_model, tmp_path).responder
    prompts = [tuple(encoded.context) for encoded in responder.encoder.encode(requests)]
    beginnings = {prompt[:end] for prompt in prompts for end in range(1, len(prompt) + 1)}
    computed = responder.tokens(requests)
    # Each prompt may add the space before its labels.
    assert len(beginnings) <= computed <= len(beginnings) + len(prompts) < sum(map(len, prompts))


@pytest.mark.parametrize(
    ("pooling", "pooled"),
    [
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, lambda states: states[0]),
        ({"pooling_mode": "lasttoken"}, lambda states: states[-1]),
        ({"pooling_mode_max_tokens": True}, lambda states: states.amax(0)),
        ({"pooling_mode": ["mean"]}, lambda states: states.mean(0)),
    ],
)
def test_an_encoders_own_pooling_prompt_and_limit_are_followed(pooling, pooled, tmp_path):
    save_tiny_encoder(tmp_path)
    (tmp_path / "1_Pooling").mkdir()
    (tmp_path / "1_Pooling/config.json").write_text(json.dumps(pooling))
    (tmp_path / "sentence_bert_config.json").write_text('{"max_seq_length": 48}')
    (tmp_path / "config_sentence_transformers.json").write_text('{"prompts": {"query": "query: "}}')
    model, index = transformers.AutoModel.from_pretrained(tmp_path), VectorIndex(str(tmp_path), TEXTS)
    for text, found in zip(TEXTS, index.vectors, strict=True):
        vector = pooled(model(torch.tensor([tiny_tokenizer()(f"query: {text}").input_ids])).last_hidden_state[0])
        np.testing.assert_allclose(found, (vector / vector.norm()).detach(), atol=1e-5)
    assert max(map(len, index.encoder._windows(["x" * 100])[0])) == 48


def test_an_encoder_takes_larger_batches_on_cuda(tmp_path, monkeypatch):
    encoder = service_for(save_tiny_encoder(tmp_path / "encoder"), tmp_path, is_encoder=True).responder
    sizes = []
    monkeypatch.setattr(encoder, "_sums", lambda windows: sizes.append(len(windows)) or 0)
    for device in ("cpu", "cuda"):
        encoder.loaded = SimpleNamespace(device=torch.device(device), config=SimpleNamespace(hidden_size=16))
        encoder.means(["x" * 63] * 32)
    assert sizes == [16, 16, 32]
