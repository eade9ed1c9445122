"""vLLM with its prefix cache, in its own environment. It answers each line of requests with a line of replies."""

import json
import os
import sys
import time
from collections import defaultdict
from typing import Any

CORES = len(os.sched_getaffinity(0))
OFFLINE = {"VLLM_NO_USAGE_STATS": "1", "VLLM_HOST_IP": "127.0.0.1", "GLOO_SOCKET_IFNAME": "lo", "HF_HUB_OFFLINE": "1"}
ALL_CORES = {"OMP_NUM_THREADS": str(CORES), "VLLM_CPU_OMP_THREADS_BIND": f"0-{CORES - 1}"}
ALL_CORES |= {"VLLM_CPU_NUM_OF_RESERVED_CPU": "0", "VLLM_ENABLE_V1_MULTIPROCESSING": "0", "VLLM_CPU_KVCACHE_SPACE": "4"}
LONGEST_LABEL = 8  # tokens. A longer one is quicker to read from its prompt's own log-probabilities

Tokens = tuple[int, ...]


def serve(source: str, mode: str = "compiled") -> None:
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # vLLM logs to the standard output
    os.environ.pop("GOMP_SPINCOUNT", None)  # priorscope sets it for itself
    os.environ.update(OFFLINE | ALL_CORES)
    from vllm import LLM

    options = {"block_size": 32, "max_num_batched_tokens": 2048, "enable_prefix_caching": True, "max_logprobs": 128}
    model = LLM(source, dtype="bfloat16", enforce_eager=mode == "eager", **options)
    for line in sys.stdin:
        prompts, labels, stop, tokens = json.loads(line)
        model.reset_prefix_cache()
        start = time.perf_counter()
        answers = generate(model, prompts, stop, tokens) if tokens else score(model, prompts, labels)
        print(json.dumps([time.perf_counter() - start, answers]), file=replies)


def generate(model: Any, prompts: list[str], stop: list[str], tokens: int) -> list[str]:
    from vllm import SamplingParams

    outputs = model.generate(prompts, SamplingParams(temperature=0, max_tokens=tokens, stop=stop), use_tqdm=False)
    return [each.outputs[0].text for each in outputs]


def score(model: Any, prompts: list[str], labels: list[list[str]]) -> list[list[float]]:
    """Return the log-probability of each prompt's labels. No context is asked about twice."""
    tokenizer = model.get_tokenizer()
    tail_of = {label: tokenizer.encode(label, add_special_tokens=False) for label in set().union(*labels)}
    contexts = tokenizer(prompts)["input_ids"]
    pairs = [
        (tuple(context), tuple(tail_of[label])) for context, own in zip(contexts, labels, strict=True) for label in own
    ]
    scores = iter((by_prompt if max(map(len, tail_of.values())) > LONGEST_LABEL else by_token)(model, pairs))
    return [[next(scores) for _ in own] for own in labels]


def by_token(model: Any, pairs: list[tuple[Tokens, Tokens]]) -> list[float]:
    """Ask for the next token's log-probabilities after each distinct start of a label."""
    from vllm import SamplingParams

    wanted = defaultdict(set)
    for context, tail in pairs:
        for place, token in enumerate(tail):
            wanted[context + tail[:place]].add(token)
    sampling = [
        SamplingParams(temperature=0, max_tokens=1, logprobs=len(ids), logprob_token_ids=list(ids), detokenize=False)
        for ids in wanted.values()
    ]
    outputs = model.generate([{"prompt_token_ids": list(start)} for start in wanted], sampling, use_tqdm=False)
    after = {start: each.outputs[0].logprobs[0] for start, each in zip(wanted, outputs, strict=True)}
    return [
        sum(after[context + tail[:place]][token].logprob for place, token in enumerate(tail)) for context, tail in pairs
    ]


def by_prompt(model: Any, pairs: list[tuple[Tokens, Tokens]]) -> list[float]:
    """Read each label from the prompt's log-probabilities, with the prefix cache forced on."""
    from vllm import SamplingParams

    sampling = SamplingParams(
        temperature=0, max_tokens=1, prompt_logprobs=0, skip_reading_prefix_cache=False, detokenize=False
    )
    wholes = dict.fromkeys(context + tail for context, tail in pairs)
    outputs = model.generate([{"prompt_token_ids": list(whole)} for whole in wholes], sampling, use_tqdm=False)
    read = {whole: each.prompt_logprobs for whole, each in zip(wholes, outputs, strict=True)}
    return [
        sum(read[context + tail][place][token].logprob for place, token in enumerate(tail, len(context)))
        for context, tail in pairs
    ]


if __name__ == "__main__":
    serve(*sys.argv[1:])
