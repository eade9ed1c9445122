"""What fitted classifiers have answered, kept so that a repeated `predict`, or another experiment, fits none again.

An answer is found by a hash of the learner, its training data and the rows asked about, so it cannot be stale.
"""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version
from pathlib import Path

from safetensors import SafetensorError
from safetensors.numpy import load, save

from priorscope.common.files import atomic, digest, sha256_of
from priorscope.fewshot.evidence import Scores
from priorscope.fewshot.learners import Classifier, Features

MOST_NUMBERS = 2_000_000  # the labelled rows come first, so this only cuts off a long file's
FITTING_CODE = ("learners.py", "regression.py", "crossfit.py")


@dataclass
class Memory:
    earlier: dict[str, Scores]
    used: dict[str, Scores] = field(default_factory=dict)
    numbers: int = 0

    def scores(self, key: str, compute: Callable[[], Scores]) -> Scores:
        known = self.used.get(key, self.earlier.get(key))
        scores = compute() if known is None else known
        if key not in self.used and self.numbers + scores.size <= MOST_NUMBERS:
            self.used[key], self.numbers = scores.copy(), self.numbers + scores.size
        return scores.copy()


CURRENT: ContextVar[Memory | None] = ContextVar("memory", default=None)


@contextmanager
def remembering(path: Path) -> Iterator[None]:
    """Reuse the answers in a file, which afterwards holds those that this block has used.

    A file that cannot be read or written only costs time.
    """
    memory = Memory({})
    with suppress(OSError, SafetensorError):
        memory.earlier = load(path.read_bytes())
    token = CURRENT.set(memory)
    try:
        yield
    finally:
        CURRENT.reset(token)
    if memory.used.keys() - memory.earlier.keys():
        with suppress(OSError), atomic(path) as temporary:
            temporary.write_bytes(save(memory.used))


def fitted_when_needed(fit: Callable[[], Classifier], features: Features, *details: bytes) -> Classifier:
    """Return a classifier that is fitted only if an answer is not remembered. `details` are all else it depends on."""
    if (memory := CURRENT.get()) is None:
        return fit()
    fitted = cache(fit)
    name = hashlib.sha256(repr([_code(), features.checksum, details]).encode()).hexdigest()
    return lambda new: memory.scores(digest(name + new.checksum), lambda: fitted()(new))


def remembered(compute: Callable[[], Scores], *details: object) -> Scores:
    """Return what fitting gives, if possible without computing features. The `repr` of `details` must determine it."""
    if (memory := CURRENT.get()) is None:
        return compute()
    return memory.scores(digest(repr([_code(), details])), compute)


@cache
def _code() -> list[str]:
    return [version("scikit-learn"), *(sha256_of(Path(__file__).with_name(name)) for name in FITTING_CODE)]
