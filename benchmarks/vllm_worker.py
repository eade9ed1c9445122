"""vLLM with its prefix cache, in its own environment. It answers each line of requests with a line of replies."""

import json
import os
import sys
import time

CORES = len(os.sched_getaffinity(0))
OFFLINE = {"VLLM_NO_USAGE_STATS": "1", "VLLM_HOST_IP": "127.0.0.1", "GLOO_SOCKET_IFNAME": "lo", "HF_HUB_OFFLINE": "1"}
ALL_CORES = {"OMP_NUM_THREADS": str(CORES), "VLLM_CPU_OMP_THREADS_BIND": f"0-{CORES - 1}"}
ALL_CORES |= {"VLLM_CPU_NUM_OF_RESERVED_CPU": "0", "VLLM_ENABLE_V1_MULTIPROCESSING": "0", "VLLM_CPU_KVCACHE_SPACE": "4"}


def serve(source: str, dtype: str) -> None:
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # vLLM logs to the standard output
    os.environ.pop("GOMP_SPINCOUNT", None)  # priorscope sets it for itself
    os.environ.update(OFFLINE | ALL_CORES)
    from vllm import LLM, SamplingParams

    model = LLM(source, dtype=dtype, block_size=32, max_num_batched_tokens=2048, enable_prefix_caching=True)
    tokenizer = model.get_tokenizer()
    for line in sys.stdin:
        prompts, labels, stop, tokens = json.loads(line)
        ids = [token for [token] in (tokenizer.encode(label, add_special_tokens=False) for label in labels)]
        options = {"logprobs": len(ids), "logprob_token_ids": ids} if ids else {"stop": stop}
        sampling = SamplingParams(temperature=0, max_tokens=tokens or 1, **options)
        model.reset_prefix_cache()
        start = time.perf_counter()
        outputs = [each.outputs[0] for each in model.generate(prompts, sampling, use_tqdm=False)]
        seconds = time.perf_counter() - start
        answers = [[each.logprobs[0][token].logprob for token in ids] or each.text for each in outputs]
        print(json.dumps([seconds, answers]), file=replies)


if __name__ == "__main__":
    serve(*sys.argv[1:])
