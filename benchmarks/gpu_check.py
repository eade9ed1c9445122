"""Check a GPU: `make gpu-check`. It needs no network, weights or Snakemake, and writes a report of one page.

A tiny random model of each architecture is saved, and loaded as a job loads it, in each type and quantisation. Its
scores, states and generation are compared with plain forward passes. A model of Llama 2 7B's shape is timed.
On a card with under 23 GB free, that model has fewer layers. It needs only PyTorch, transformers, accelerate, pydantic,
pyarrow and, to quantise, bitsandbytes.

On a CPU it takes three models and a small stand-in for the large one. With `--models all`, all 30 pass there in each
type: within 5e-6 in float32, 0.003 in float16 and 0.05 in bfloat16. So do 29 in 8 bits and 23 in 4; transformers itself
cannot run the others so on a CPU.
"""

import os

os.environ["HF_HUB_OFFLINE"] = "1"  # as on a compute node. It is read when transformers is imported

import argparse
import gc
import io
import logging
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from functools import partial as bound
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from priorscope.backends.local import devices, loading
from priorscope.backends.local.engine import kernels, twin
from priorscope.backends.local.gpus import leased_gpus
from priorscope.backends.requests import Request
from speed import RANDOM_MODEL_QUERIES, number_tokenizer, run_random_model
from support import models

MOST_SECONDS = 7 * 60  # no case starts later
ENCODER = "encoder"
TYPES = ("float32", "bfloat16", "float16", "4bit", "8bit")
MINIATURE = ("llama3", "gpt2", ENCODER)
SPEED_HEADING = (
    "Speed: the time to score few-shot prompts. Below it are the products' own time with its share of ours, and other\n"
    "ways' times as multiples of ours."
)
EXACTNESS_HEADING = (
    "Exactness: the largest difference from a plain forward pass in log-probabilities and in hidden states, and how\n"
    "far a generated token fell below the best one, where 0 means that all were the same."
)
# The largest difference in a token's log-probability, and in a state as a share of its layer's largest value.
LIMITS = {"float32": 1e-3, "float16": 0.05, "bfloat16": 0.3, "4bit": 0.3, "8bit": 0.5}
LAYER_BYTES, OTHER_BYTES = 0.6e9, 4e9  # of the 7B model, with the baselines' caches
NEW_TOKENS = 4

Differences = dict[str, float]


class Check:
    def __init__(self, folder: Path, device: str) -> None:
        self.folder, self.device = folder, device
        self.unquantisable: dict[str, list[str]] = defaultdict(list)  # on which the plain pass itself fails
        number_tokenizer(1000).save_pretrained(folder / "tokenizer")

    def run(self, name: str, kind: str) -> Differences:
        """Return the largest differences from a plain pass of the same checkpoint, loaded apart."""
        source = self.folder / name
        if not source.exists() and name == ENCODER:
            models.save_tiny_encoder(source, width=twin.WIDTH)
        elif not source.exists():  # at the twin's sizes, which are whole blocks for 4-bit weights
            model = models.random_model(name)
            twin.tiny_twin(type(model), model.config).save_pretrained(source)
        options: dict[str, Any] = {"dtype": kind}
        if kind.endswith("bit"):
            options = {"dtype": "bfloat16" if self.has("bfloat16") else "float16", "quantization": kind}
        options |= {"is_encoder": True} if name == ENCODER else {"tokenizer": str(self.folder / "tokenizer")}
        service = models.service_for(source, self.folder / "cache", device=self.device, batch_tokens=48, **options)
        plain = loading.load_weights(service.model, service.pin.weights, options["dtype"])
        try:
            plain(torch.ones(1, 4, dtype=torch.long, device=plain.device))
        except (AssertionError, RuntimeError):
            if not kind.endswith("bit"):
                raise
            self.unquantisable[kind].append(name)
            return {}
        return self._encoded(service, plain) if name == ENCODER else self._answered(name, service, plain)

    def has(self, kind: str) -> bool:
        if kind == "bfloat16":
            return self.device == "cpu" or devices.has_bfloat16(self.device)
        return not kind.endswith("bit") or (bool(find_spec("bitsandbytes")) and self.device != "mps")

    @torch.inference_mode()
    def _encoded(self, service: Any, plain: Any) -> Differences:
        texts = ["good", "a very bad one, and longer"]
        found = service.states([Request("", text) for text in texts]).reshape(len(texts), 5, -1)[:, -1]
        rows = (torch.tensor([service.responder.tokenizer(text).input_ids], device=plain.device) for text in texts)
        expected = np.array([plain(row).last_hidden_state[0].float().mean(0).tolist() for row in rows])
        return {"states": np.abs(found - expected).max() / np.abs(expected).max()}

    def _answered(self, name: str, service: Any, plain: Any) -> Differences:
        kernels.use_float32_head(plain)
        cases = models.random_requests(0, count=4)
        labels = ("1", "2 3")
        requests = [Request("", " ".join(map(str, case.context)) + " ", labels) for case in cases]
        replies, states = service.answer_with_states(requests, keep=False)
        texts = service.answer([Request("", request.query, max_new_tokens=NEW_TOKENS) for request in requests[:2]])
        if (path := service.responder.details["path"]) != models.ARCHITECTURES[name][2]:
            raise AssertionError(f"it took the slower path `{path}`")
        differences = defaultdict(list)
        for case, reply, found in zip(cases, replies, states, strict=True):
            for label, score in zip(labels, reply.log_probabilities, strict=True):
                tail = [int(token) for token in label.split()]
                differences["scores"].append(abs(score - models.plain_score(plain, case.context, tail)) / len(tail))
            expected = models.plain_states(plain, case.context, 0)
            differences["states"].append((np.abs(found - expected) / np.abs(expected).max(-1, keepdims=True)).max())
        for case, reply in zip(cases, texts, strict=False):
            tokens = [int(token) for token in reply.text.split()] + [0] * reply.finished  # 0 ends a text
            differences["generation"].append(_shortfall(plain, case.context.tolist(), tokens))
        return {what: float(np.max(values)) for what, values in differences.items()}


@torch.inference_mode()
def _shortfall(plain: Any, context: list[int], tokens: list[int]) -> float:
    """How far a generated token falls below the plain pass's best. Rounding may decide between two that nearly tie."""
    logits = plain(torch.tensor([context + tokens[:-1]], device=plain.device)).logits[0, -len(tokens) :].float()
    return float((logits.amax(-1) - logits[range(len(tokens)), tokens]).max())


def _time_large_model(device: str) -> list[str]:
    """With fewer layers on a card that cannot hold them all."""
    if device == "cuda":
        layers = int(np.clip((torch.cuda.mem_get_info()[0] - OTHER_BYTES) // LAYER_BYTES, 1, 32))
        run = bound(run_random_model, layers, RANDOM_MODEL_QUERIES, 8)
    else:
        run = bound(run_random_model, 2, 6, 2, hidden_size=256, intermediate_size=256, num_attention_heads=2)
    with redirect_stdout(io.StringIO()) as printed:
        path = run().runner.name
    if path != "tree":
        raise AssertionError(f"it took the slower path `{path}`")
    return printed.getvalue().splitlines()


def report(names: list[str], kinds: list[str], device: str) -> tuple[list[str], bool]:
    """Return the report's lines, and whether all has passed."""
    start, failures, late = time.monotonic(), [], 0

    def attempt(title: str, work: Callable[[], Any]) -> Any:
        print(f"{time.monotonic() - start:4.0f} s  {title}", file=sys.stderr, flush=True)
        try:
            with redirect_stderr(io.StringIO()):  # the progress bars
                return work()
        except Exception as error:  # the report is to name them all
            failures.append(f"  {title}: {type(error).__name__}: {' '.join(str(error).split())[:200]}")

    card = torch.cuda.get_device_name() if device == "cuda" else device
    versions = f"PyTorch {torch.__version__}, transformers {transformers.__version__}, Python {sys.version.split()[0]}"
    lines = [f"priorscope's GPU check on {card}, with {torch.get_num_threads()} threads; {versions}", "", SPEED_HEADING]
    lines += [*(attempt("the timed model", bound(_time_large_model, device)) or []), "", EXACTNESS_HEADING]
    lines += [f"Models: {', '.join(names)}"]
    gc.collect()
    torch.cuda.empty_cache()
    with tempfile.TemporaryDirectory() as folder:
        check = Check(Path(folder), device)
        for kind in kinds:
            if not check.has(kind):
                lines.append(f"{kind:9}not run, since this machine lacks it{', or bitsandbytes' * ('bit' in kind)}")
                continue
            largest: Differences = defaultdict(float)
            passed = 0
            for name in names:
                if time.monotonic() - start > MOST_SECONDS:
                    late += 1
                elif found := attempt(f"{name} in {kind}", bound(check.run, name, kind)):
                    over = [f"{what} {value:.1e}" for what, value in found.items() if not value <= LIMITS[kind]]
                    failures += [f"  {name} in {kind}: {', '.join(over)}, over {LIMITS[kind]}"] if over else []
                    largest |= {what: max(value, largest[what]) for what, value in found.items()}
                    passed += not over
            figures = ", ".join(f"{what} {value:.1e}" for what, value in largest.items())
            lines.append(f"{kind:9}{passed} of {len(names)} pass (limit {LIMITS[kind]}); {figures}")
            if left_out := check.unquantisable[kind]:
                lines.append(f"{'':9}transformers itself cannot run these so: {', '.join(left_out)}")
                failures += [f"  nothing runs in {kind}"] if not passed else []
    failures += [f"  {late} cases were not run in the time"] if late else []
    verdict = "FAILED" if failures else "PASSED" if device != "cpu" else "PASSED on a CPU, which says nothing of a GPU,"
    return [*lines, "", f"{verdict} in {time.monotonic() - start:.0f} s", *failures], not failures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    every = [*models.ARCHITECTURES, ENCODER]
    parser.add_argument("--models", nargs="+", choices=["all", *every], help="on a CPU, three unless you name others")
    parser.add_argument("--types", nargs="+", choices=TYPES, default=TYPES)
    parser.add_argument("--report", type=Path, default=Path("gpu-check.txt"))
    given = parser.parse_args()
    transformers.logging.set_verbosity_error()
    logging.getLogger("priorscope").setLevel(logging.ERROR)
    with leased_gpus(1):  # as a job does, before CUDA starts
        here = devices.choose_device("auto")
        chosen = given.models or (MINIATURE if here == "cpu" else every)
        text, has_passed = report(every if "all" in chosen else list(chosen), given.types, here)
    given.report.write_text("\n".join(text) + "\n")
    print("", *text, f"\nThis report is in {given.report}.", sep="\n")
    sys.exit(not has_passed)
