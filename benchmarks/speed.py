"""The engine beside other ways to answer the same prompts, with the same weights, dtype and threads.

    python benchmarks/speed.py [--cases A:gpt2 C:smollm2-135m] [--dtype bfloat16] [--gguf FILE] [--profile]
    python benchmarks/speed.py --cost-of states|busy [--cases A:gpt2] [--queries 150]
    python benchmarks/speed.py --random-7b

Each case runs in a process of its own, the engine first, so that its peak memory is its own. That peak leaves out
forked lanes, which `beside_vllm.py --cold` counts.
"""

import argparse
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from itertools import chain
from typing import Any

import baselines
import numpy as np
import torch
import transformers
from floor import best_gemm_rate, show_floor, show_profile
from priorscope.backends.local import loading
from priorscope.backends.local.devices import choose_device, has_bfloat16
from priorscope.backends.local.encoding import Encoder
from priorscope.backends.local.engine import selfcheck
from priorscope.backends.local.engine.compiling import Compiler
from priorscope.backends.local.engine.engine import Engine
from priorscope.backends.local.engine.runners import TreeRunner
from priorscope.backends.local.engine.tree import PromptTree, ScoringTree
from priorscope.backends.local.loaded import BATCH_TOKENS
from priorscope.backends.local.machine import limit_spinning
from priorscope.backends.requests import Reply, Request
from priorscope.backends.service import Service
from priorscope.config.plan import resolve_model
from tokenizers import Tokenizer, models, pre_tokenizers

CASES = ["A:gpt2", "A:smollm2-135m", "B:smollm2-135m", "C:smollm2-135m", "D:smollm2-135m"]
HARNESS_BATCH_SIZES = (1, 4)
CACHED_SAMPLE = 48  # baselines that cache the prefix need more queries to spread its cost over
RANDOM_MODEL_QUERIES = 500
RANDOM_MODEL_NEW_TOKENS = 32
LONG_JOB_TOKENS = 10**9  # the random model is compiled as for a job of this size


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def peak_gigabytes() -> float:
    if torch.cuda.is_available():
        return torch.cuda.max_memory_allocated() / 1e9
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def agreement(ours: list[Any], theirs: list[Any]) -> str:
    if isinstance(ours[0], str):
        return f"{sum(map(str.__eq__, ours, theirs))} of {len(ours)} texts equal"
    return f"largest difference {np.abs(np.subtract(ours, theirs)).max():.1e}"


@dataclass
class Comparison:
    requests: list[Request]
    answers: list[Any]
    seconds: float

    def sample(self, count: int) -> list[int]:
        """Test queries, spread evenly over their lengths."""
        tests = [index for index, request in enumerate(self.requests) if request.prefix == self.requests[0].prefix]
        tests.sort(key=lambda index: len(self.requests[index].query))
        return sorted(tests[int((step + 0.5) * len(tests) / count)] for step in range(count))

    def against(self, name: str, ways: list[Callable[[list[Request]], Any]], count: int, cached: bool = False) -> None:
        """The fastest of `ways` on a sample, scaled to all requests. A cached prefix is paid for once."""
        chosen = self.sample(count)
        requests = [self.requests[index] for index in chosen]
        if requests[0].continuations:
            ways[0](requests[:1])  # warms it up
        first_query, _ = timed(partial(ways[0], requests[:1])) if cached else (0.0, None)
        seconds, theirs = min((timed(partial(way, requests)) for way in ways), key=lambda result: result[0])
        if cached:
            seconds = first_query + (seconds - first_query) * (len(self.requests) - 1) / (count - 1)
        else:
            seconds *= len(self.requests) / count
        same, ratio = agreement([self.answers[index] for index in chosen], theirs), seconds / self.seconds
        print(f"  {name:24}{seconds:8.1f} s {ratio:6.1f}x   from {count} queries; {same}", flush=True)


class Case:
    """A workload and a loaded model."""

    def __init__(self, case: str, dtype: str, queries: int | None) -> None:
        from workloads import WORKLOADS  # only here, since it needs the whole workflow and the random model does not

        letter, name = case.split(":")
        self.requests = WORKLOADS[letter].requests()[:queries]
        self.service = Service.of(resolve_model(name, {"dtype": dtype}), "unused")
        self.responder: Any = self.service.responder
        self.loaded = self.responder.loaded
        threads, device = torch.get_num_threads(), self.loaded.details["device"]
        print(f"\n{letter} on {name} in {dtype}: {WORKLOADS[letter].title}; {threads} threads, {device}")

    def answer(self, wants_states: bool = False) -> tuple[float, list[Reply]]:
        """Into an empty store."""
        requests = [replace(request, wants_states=wants_states) for request in self.requests]
        with tempfile.TemporaryDirectory() as cache:
            service = replace(self.service, cache_dir=cache)
            service.responder = self.responder
            return timed(lambda: service.answer(requests))


def run_case(name: str, options: argparse.Namespace) -> None:
    case = Case(name, options.dtype, options.queries)
    requests, loaded, service = case.requests, case.loaded, case.service
    rate = best_gemm_rate(loaded.engine.model)
    seconds, replies = case.answer()
    peak, rate = peak_gigabytes(), max(rate, best_gemm_rate(loaded.engine.model))
    tokenising, blocks = timed(lambda: [*chain(*loaded.builder.stages(requests, loaded.lane_count))])
    print(f"  {'priorscope':24}{seconds:8.1f} s           peak {peak:.2f} GB; tokenising {tokenising / seconds:.1%}")
    if options.profile:
        last = blocks[-1]
        show_profile(loaded.engine, loaded.replies(loaded.engine, requests, last))
    tokenizer = loaded.builder.encoder.tokenizer
    stock = loading.load_weights(service.model, service.pin.weights, options.dtype)
    comparison = Comparison(requests, [reply.log_probabilities or reply.text for reply in replies], seconds)
    plain = partial(baselines.plain, stock, tokenizer)
    if not requests[0].continuations:
        comparison.against("generate per prompt", [plain], max(2, options.sample // 4))
        return
    show_floor(stock, sum(block.tokens for block in blocks), seconds, rate)
    is_a = name.startswith("A")
    comparison.against("forward pass per prompt", [plain], options.sample if is_a else options.sample // 2)
    if is_a and find_spec("lm_eval"):
        ways = [partial(baselines.harness, stock, tokenizer, batch_size=size) for size in HARNESS_BATCH_SIZES]
        comparison.against("lm-evaluation-harness", list(ways), options.sample)
    if is_a:
        comparison.against(
            "copied prefix cache", [partial(baselines.copied_cache, stock, tokenizer)], CACHED_SAMPLE, True
        )
    if options.gguf and name == "A:smollm2-135m":
        way = partial(baselines.llama_cpp, baselines.load_llama_cpp(options.gguf), tokenizer)
        comparison.against("llama.cpp", [way], CACHED_SAMPLE, True)
    if options.dtype != "float32":
        exact_seconds, exact = Case(name, "float32", options.queries).answer()
        log_odds = [[np.subtract(*reply.log_probabilities[:2]) for reply in each] for each in (replies, exact)]
        ratio, correlation = exact_seconds / seconds, np.corrcoef(log_odds)[0, 1]
        print(f"  {'priorscope':24}{exact_seconds:8.1f} s {ratio:6.1f}x   log-odds correlated {correlation:.4f}")


@contextmanager
def busy_processes(count: int) -> Iterator[None]:
    processes = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(count)]
    try:
        yield
    finally:
        for process in processes:
            process.kill()
            process.wait()


def run_cost(name: str, options: argparse.Namespace) -> None:
    """How many times as long a case takes with hidden states, or beside one busy process per thread."""
    case, ratios = Case(name, options.dtype, options.queries), []
    for _ in range(options.turns):
        alone, _ = case.answer()
        with busy_processes(torch.get_num_threads() if options.cost_of == "busy" else 0):
            burdened, _ = case.answer(wants_states=options.cost_of == "states")
        print(f"  {alone:.1f} s, and with {options.cost_of} {burdened:.1f} s", flush=True)
        ratios.append(burdened / alone)
    print(f"  median {statistics.median(ratios):.2f} times as long")


def number_tokenizer(size: int) -> Any:
    """Each number below `size` is the token with that id."""
    core = Tokenizer(models.WordLevel({str(number): number for number in range(size)}, unk_token="0"))
    core.pre_tokenizer = pre_tokenizers.Whitespace()
    return transformers.PreTrainedTokenizerFast(tokenizer_object=core)


def synthetic(queries: int) -> list[Request]:
    """Shaped like workload A in a tokenizer of one token a word, with nothing to download."""
    random = np.random.default_rng(0)

    def words(count: int) -> str:
        return " ".join(map(str, random.integers(2, 1000, count))) + " "

    prefix = words(270)
    return [Request(prefix, words(random.integers(10, 45)), ("0", "1")) for _ in range(queries)]


def run_random_model(layers: int, queries: int, sample: int, **sizes: int) -> selfcheck.Verdict:
    """Llama 2 7B's shape with random weights, in 16 bits on a GPU."""
    tokenizer, requests, device = number_tokenizer(1000), synthetic(queries), choose_device("auto")
    dtype = torch.float16 if device == "cuda" and not has_bfloat16(device) else torch.bfloat16
    with torch.device(device):
        config = transformers.LlamaConfig(num_hidden_layers=layers, **sizes)
        model = transformers.AutoModelForCausalLM.from_config(config, dtype=dtype).eval()
    verdict = selfcheck.prepare(model, tune=False)
    engine = Engine(model, verdict.runner, BATCH_TOKENS["cuda"])
    encoded = list(Encoder(tokenizer).encode(requests))
    tree = ScoringTree.of(encoded)
    if device == "cuda" and verdict.runner is TreeRunner:
        Compiler(engine).speed_up(tree.nodes, tokens=LONG_JOB_TOKENS)
    list(engine.score(ScoringTree.of(encoded[: queries // 5 + 1])))  # warms up the kernels and the allocator
    seconds, scores = timed(lambda: dict(engine.score(tree)))
    print(f"Random {layers}-layer model on {model.device}: {seconds:.1f} s, peak {peak_gigabytes():.1f} GB")
    print(f"  {dtype}, path {verdict.runner.name}, drift {verdict.drift:.1e}")
    compiled = ", ".join(sorted(getattr(engine.runner, "compiled", ()))) or "nothing"
    print(f"  {tree.nodes.shape[1] / seconds:,.0f} tokens/s, having compiled {compiled}")
    show_floor(model, tree.nodes.shape[1], seconds, best_gemm_rate(model))
    comparison = Comparison(requests, [scores[index].log_probabilities for index in range(queries)], seconds)
    comparison.against("forward pass per prompt", [partial(baselines.plain, model, tokenizer)], sample)
    comparison.against("copied prefix cache", [partial(baselines.copied_cache, model, tokenizer)], queries, True)
    generated = engine.generate(PromptTree.of(encoded), lambda _, tokens: len(tokens) == RANDOM_MODEL_NEW_TOKENS)
    seconds, _ = timed(lambda: list(generated))
    print(
        f"  {'generation':24}{seconds:8.1f} s           {queries * RANDOM_MODEL_NEW_TOKENS / seconds:,.0f} new tokens/s"
    )
    return verdict


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cases", nargs="+", default=CASES, help="WORKLOAD:MODEL")
    parser.add_argument("--case", help=argparse.SUPPRESS)  # the one that this process runs
    parser.add_argument("--dtype", default="float32", help="another is also compared with the engine in float32")
    parser.add_argument("--queries", type=int, help="only the first so many")
    parser.add_argument("--sample", type=int, default=12, help="queries for the slow baselines")
    parser.add_argument("--gguf", help="SmolLM2-135M in float32, for llama-cpp-python")
    parser.add_argument("--profile", action="store_true", help="where the time goes on a CPU")
    parser.add_argument("--cost-of", choices=["states", "busy"], help="time the engine without and with it, in turns")
    parser.add_argument("--turns", type=int, default=3, help="for --cost-of")
    parser.add_argument("--random-7b", action="store_true", help="for a GPU; downloads nothing")
    parser.add_argument("--layers", type=int, default=32, help="of the random model")
    given = parser.parse_args()
    if given.random_7b:
        run_random_model(given.layers, given.queries or RANDOM_MODEL_QUERIES, given.sample)
    elif given.case:
        (run_cost if given.cost_of else run_case)(given.case, given)
    else:
        limit_spinning()  # as a scoring job does
        for each in given.cases:
            subprocess.run([sys.executable, *sys.argv, "--case", each], check=True)
