"""A vLLM server beside the local engine on workload A: are the scores equal, and how many tokens does it compute?

vllm serve HuggingFaceTB/SmolLM2-135M --host 127.0.0.1 --dtype float32 --enable-prompt-tokens-details
python benchmarks/served.py http://127.0.0.1:8000/v1

With vLLM 0.32 on a CPU, in blocks of 32 tokens:

    scoring     labels                 requests   largest difference   tokens computed, over the engine's
    token_ids   one token              557        1.6e-5               1.21
    token_ids   three and six tokens   557        2.9e-5               4.04
    echo        one token              20         1.1e-5               14.1, and about 22 for the whole workload

Each further token of a label takes another call, in which vLLM computes the prompt's last, unfinished block again.
"""

import argparse
import tempfile
import uuid
from dataclasses import replace

import numpy as np
from priorscope.backends.requests import Request
from priorscope.backends.service import Service
from priorscope.config.models import Model
from workloads import WORKLOADS

LONG_LABELS = ("very negative", "very negative indeed, sadly")  # one starts the other


def with_long_labels(request: Request) -> Request:
    prefix = request.prefix
    for word, label in zip(request.continuations, LONG_LABELS, strict=True):
        prefix = prefix.replace(f": {word}\n", f": {label}\n")
    return replace(request, prefix=prefix, continuations=LONG_LABELS)


def compare(title: str, requests: list[Request], scoring: str, options: argparse.Namespace) -> None:
    api = {"base_url": options.url, "endpoint": "chat" if options.chat else "completions", "scoring": scoring}
    api |= {"parameters": {"cache_salt": uuid.uuid4().hex}, "token_cap": 10**9}  # the salt empties its cache for us
    with tempfile.TemporaryDirectory() as cache:
        local = Service.of(Model(source=options.model, dtype="float32", chat_template=options.chat), cache)
        served = Service.of(Model(source=options.name or options.model, api=api), cache)
        scores = [[reply.log_probabilities for reply in each.answer(requests)] for each in (served, local)]
        spent, distinct = served.responder.ledger.spending, local.responder.tokens(requests)
    computed = spent.prompt_tokens - spent.cached_tokens
    print(
        f"{scoring}, {title}: {len(requests)} requests differ by at most {np.abs(np.subtract(*scores)).max():.1e}; "
        f"it computed {computed:,} tokens, {computed / distinct:.2f} times our {distinct:,}",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("url")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M")
    parser.add_argument("--name", help="the server's name for it, if another")
    parser.add_argument("--chat", action="store_true", help="with the model's chat template")
    parser.add_argument("--queries", type=int, help="only the first so many")
    parser.add_argument("--echoes", type=int, default=20, help="queries for `scoring: echo`")
    given = parser.parse_args()
    cell = WORKLOADS["A"].requests()[: given.queries]
    compare("one-token labels", cell, "token_ids", given)
    compare("many-token labels", [with_long_labels(request) for request in cell], "token_ids", given)
    if not given.chat:
        compare("one-token labels", cell[: given.echoes], "echo", given)
