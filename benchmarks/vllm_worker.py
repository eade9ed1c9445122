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


def serve(source: str, dtype: str, mode: str = "compiled") -> None:
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # vLLM logs to the standard output
    os.environ.pop("GOMP_SPINCOUNT", None)  # priorscope sets it for itself
    os.environ.update(OFFLINE | ALL_CORES)
    from vllm import LLM

    options = {"block_size": 32, "max_num_batched_tokens": 2048, "enable_prefix_caching": True, "max_logprobs": 128}
    model = LLM(source, dtype=dtype, enforce_eager=mode == "eager", **options)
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
    known = by_prompt(model, {context + tail for context, tail in pairs if len(tail) > LONGEST_LABEL})
    starts = [[context + tail[: place + 1] for place in range(len(tail))] for context, tail in pairs]
    known |= by_token(model, [start for own in starts for start in own if start not in known])
    scores = (sum(known[start] for start in own) for own in starts)
    return [[next(scores) for _ in own] for own in labels]


def by_token(model: Any, starts: list[Tokens]) -> dict[Tokens, float]:
    """Return the log-probability of each start's last token, asked for as the token after the others."""
    from vllm import SamplingParams

    wanted = defaultdict(set)
    for start in starts:
        wanted[start[:-1]].add(start[-1])
    sampling = [
        SamplingParams(temperature=0, max_tokens=1, logprobs=len(ids), logprob_token_ids=list(ids), detokenize=False)
        for ids in wanted.values()
    ]
    outputs = model.generate([{"prompt_token_ids": list(before)} for before in wanted], sampling, use_tqdm=False)
    after = {before: each.outputs[0].logprobs[0] for before, each in zip(wanted, outputs, strict=True)}
    return {start: after[start[:-1]][start[-1]].logprob for start in starts}


def by_prompt(model: Any, wholes: set[Tokens]) -> dict[Tokens, float]:
    """Return the same for the starts of whole prompts. The prefix cache is forced on, and what it held has none."""
    from vllm import SamplingParams

    sampling = SamplingParams(
        temperature=0, max_tokens=1, prompt_logprobs=0, skip_reading_prefix_cache=False, detokenize=False
    )
    outputs = model.generate([{"prompt_token_ids": list(whole)} for whole in sorted(wholes)], sampling, use_tqdm=False)
    return {
        whole[: place + 1]: each.prompt_logprobs[place][whole[place]].logprob
        for whole, each in zip(sorted(wholes), outputs, strict=True)
        for place in range(each.num_cached_tokens + 1, len(whole))
    }


if __name__ == "__main__":
    serve(*sys.argv[1:])
