"""Demonstrations that are chosen for each query: the training rows most like it (Liu et al., 2022)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from priorscope.backends.local.machine import taking_turns
from priorscope.common.errors import PriorscopeError, counted
from priorscope.common.seeding import ranking
from priorscope.config.experiments import BM25
from priorscope.config.models import ModelSetup
from priorscope.data.fields import text_keys
from priorscope.fewshot.demonstrations import Demonstration
from priorscope.fewshot.folds import Training

TERM = r"\w+|[^\w\s]"  # a word, or a single mark such as ? or an emoji
SATURATION, LENGTH_WEIGHT = 1.2, 0.75  # BM25's k1 and b, as in Lucene
QUERIES_AT_ONCE = 256
RETRIEVER_WINDOW = 512  # tokens, unless the encoder states its own. A longer text is read in several windows
MOST_REMEMBERED_VECTORS = 20_000


class WordIndex:
    """Okapi BM25, with Lucene's inverse document frequency, which is never negative."""

    def __init__(self, texts: Sequence[str]) -> None:
        from sklearn.feature_extraction.text import CountVectorizer

        self.terms = CountVectorizer(token_pattern=TERM, dtype=np.float64)
        counts = self.terms.fit_transform(texts).tocoo()
        lengths, frequencies = np.bincount(counts.row, counts.data, len(texts)), np.bincount(counts.col)
        rarity = np.log1p((len(texts) - frequencies + 0.5) / (frequencies + 0.5))
        damping = SATURATION * (1 - LENGTH_WEIGHT + LENGTH_WEIGHT * lengths / lengths.mean())
        counts.data = rarity[counts.col] * counts.data * (SATURATION + 1) / (counts.data + damping[counts.row])
        self.weights = counts.T.tocsr()  # (terms, texts)

    def similarities(self, queries: Sequence[str]) -> NDArray[np.floating]:
        """Return (queries, indexed texts) scores."""
        return np.asarray((self.terms.transform(queries) @ self.weights).toarray())


class VectorIndex:
    """The cosine between a sentence encoder's vectors, computed on the CPU.

    The encoder's files for sentence-transformers give the pooling, the prompt and the length of the windows in which a
    whole text is read. Without them it is the mean, no prompt and 512 tokens. A prompt that only a model's card names,
    as e5-small-v2's does, and a final dense layer are not applied.
    """

    def __init__(self, source: str, texts: Sequence[str]) -> None:
        from priorscope.backends.local.embedding import Reading, SentenceEncoder
        from priorscope.backends.local.pinning import pin_source

        # It runs on the CPU, as the step that uses it does.
        model, pinned = (
            ModelSetup(source=source, is_encoder=True, device="cpu"),
            pin_source(source, None, "config.json"),
        )
        self.encoder = SentenceEncoder(model, pinned, pinned, "float32", Reading.configured(pinned, RETRIEVER_WINDOW))
        self.vectors = self._embed(texts)
        self.remembered = dict(zip(texts, self.vectors, strict=True))  # every cell asks about the same queries

    def similarities(self, queries: Sequence[str]) -> NDArray[np.floating]:
        if len(self.remembered) > len(self.vectors) + MOST_REMEMBERED_VECTORS:
            self.remembered.clear()
        new = [query for query in queries if query not in self.remembered]
        self.remembered.update(zip(new, self._embed(new) if new else [], strict=True))
        return np.asarray(np.stack([self.remembered[query] for query in queries]) @ self.vectors.T)

    def _embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """The last layer's pooled states, at unit length."""
        with taking_turns():
            means = self.encoder.means(texts)[:, -1]
        return np.asarray(means / np.linalg.norm(means, axis=1, keepdims=True))


@lru_cache(maxsize=1)
def index_of(retriever: str, texts: tuple[str, ...]) -> WordIndex | VectorIndex:
    """Index the texts. It is cached, because all the cells of a dataset search the same rows."""
    return WordIndex(texts) if retriever == BM25 else VectorIndex(retriever, texts)


@dataclass(frozen=True)
class NearestDemonstrations:
    """A query's `count` most similar training rows, with the most similar last. The seed plays no part.

    A query that is itself a training text gets no row of its own fold. Equal texts share a fold, so that rules out
    the row itself and its repeats.
    """

    training: Training
    count: int
    retriever: str
    shared: tuple[Demonstration, ...] = ()

    def __post_init__(self) -> None:
        available = len(self.training.texts) - np.bincount(self.training.folds, minlength=1).max()
        if self.count > available:
            raise PriorscopeError(
                f"Leaving out a query's own fold leaves {counted(available, 'training row')} to retrieve from, "
                f"too few for {self.count} shots. Lower `shots`, or add rows."
            )

    def for_queries(self, texts: Sequence[str]) -> list[tuple[Demonstration, ...]]:
        index, training = index_of(self.retriever, tuple(self.training.texts)), self.training
        chosen = []
        for start in range(0, len(texts), QUERIES_AT_ONCE):
            queries = texts[start : start + QUERIES_AT_ONCE]
            for key, similarities in zip(text_keys(queries), index.similarities(queries), strict=True):
                allowed = ~np.isin(training.folds, training.folds[self._keys == key])
                candidates = self._tie_order[allowed[self._tie_order]]
                nearest = candidates[np.argsort(-similarities[candidates], kind="stable")[: self.count]]
                chosen.append(tuple(Demonstration(training.texts[row], training.answers[row]) for row in nearest[::-1]))
        return chosen

    @cached_property
    def _keys(self) -> NDArray[np.uint64]:
        return text_keys(self.training.texts)

    @cached_property
    def _tie_order(self) -> NDArray[np.intp]:
        """A random order for equal similarities, so that a file that is sorted by label does not favour a class."""
        return ranking(self._keys, "retrieval")
