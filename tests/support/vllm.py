"""A mock of vLLM 0.32 around a real model, written from that server's replies."""

import json
import threading

import torch
import transformers

from support.hosted import reply

BLOCK = 16  # the prefix cache holds whole blocks, and never a prompt's last token
MOST_IDS = 128


class Vllm:
    def __init__(self, folder):
        self.root = str(folder)
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        self.model = transformers.AutoModelForCausalLM.from_pretrained(folder)
        self.blocks, self.computed, self.lock = set(), 0, threading.Lock()

    def __call__(self, request, body):
        routes = {"/v1/models": self.models, "/tokenize": self.tokenize, "/v1/completions": self.complete}
        routes["/v1/chat/completions"] = self.chat
        with self.lock:
            if request.path not in routes:
                return reply({"detail": "Not Found"}, 404)
            return routes[request.path](json.loads(body or "{}"))

    def models(self, body):
        return reply({"object": "list", "data": [{"id": "served", "owned_by": "vllm", "root": self.root}]})

    def tokenize(self, body):
        if "messages" not in body:
            tokens = self.tokenizer(body["prompt"], add_special_tokens=body.get("add_special_tokens", True)).input_ids
        elif not self.tokenizer.chat_template:
            return rejection("you must provide a chat template if the tokenizer does not define one.")
        else:
            options = {key: body.get(key, False) for key in ("add_generation_prompt", "continue_final_message")}
            tokens = self.tokenizer.apply_chat_template(body["messages"], return_dict=False, **options)
        return reply({"count": len(tokens), "max_model_len": 2048, "tokens": tokens})

    def chat(self, body):
        """Only as far as counting a prompt's tokens needs."""
        tokens = self.tokenizer.apply_chat_template(body["messages"], add_generation_prompt=True, return_dict=False)
        choice = {"index": 0, "message": {"content": "a"}, "finish_reason": "stop"}
        return reply({"choices": [choice], "usage": {"prompt_tokens": len(tokens), "completion_tokens": 1}})

    @torch.inference_mode()
    def complete(self, body):
        prompt, wanted = body["prompt"], body.get("logprob_token_ids", [])
        prompt = self.tokenizer(prompt).input_ids if isinstance(prompt, str) else prompt
        if wanted and body.get("logprobs") is None:
            return rejection("when using `logprob_token_ids`, `logprobs` must be set.")
        if len(wanted) > MOST_IDS:
            return rejection(f"Requested logprob_token_ids of length {len(wanted)}")
        blocks = [tuple(prompt[:end]) for end in range(BLOCK, len(prompt) + 1, BLOCK)]
        cached = max((len(block) for block in blocks if block in self.blocks and len(block) < len(prompt)), default=0)
        self.blocks.update(blocks)
        self.computed += len(prompt) - cached
        scores = self.model(torch.tensor([prompt])).logits[0, -1].log_softmax(-1)
        best = int(scores.argmax())
        spell = "token_id:{}".format if body.get("return_tokens_as_token_ids") else self.tokenizer.decode
        listed = {spell(token): scores[token].item() for token in (best, *wanted)}
        logprobs = {"tokens": [spell(best)], "token_logprobs": [listed[spell(best)]], "top_logprobs": [listed]}
        choice = {"index": 0, "text": self.tokenizer.decode(best), "logprobs": logprobs, "finish_reason": "length"}
        usage = {
            "prompt_tokens": len(prompt),
            "completion_tokens": 1,
            "prompt_tokens_details": {"cached_tokens": cached},
        }
        return reply({"model": "served", "choices": [choice], "system_fingerprint": "vllm-0.32.0-0", "usage": usage})


def rejection(message):
    return reply({"error": {"message": message, "type": "BadRequestError", "param": None, "code": 400}}, 400)
