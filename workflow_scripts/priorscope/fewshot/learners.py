"""The methods that learn from all labelled rows.

Each is one function from training features and classes to a classifier, which gives (rows, classes) scores. The highest
score is the label. Classes weigh equally in training, as they do in macro-F1; `crossfit.py` turns the scores into
probabilities at the classes' natural shares. scikit-learn is imported late, since planning a run reads this table.
"""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Literal, Never

import numpy as np
from numpy.typing import NDArray

from priorscope.backends.requests import LAST_TOKEN, QUERY_MEAN, States
from priorscope.fewshot.evidence import Classes, Scores, log_odds
from priorscope.fewshot.regression import Matrix, logistic_regression, ridge_regression, standardised, tfidf_weighted

Reads = Literal["texts", "scores", "states"]  # each costs more than the one before: no model, any model, a local one


@dataclass(frozen=True)
class Observations:
    """What is known of some texts, filled in as far as the method reads."""

    texts: Sequence[str]
    scores: Scores | None = None  # (texts, candidate answers) log-probabilities
    states: States | None = None  # (texts, last token and query mean, depths, hidden size)
    encoded: States | None = None  # (texts, depths, hidden size): a sentence encoder's mean states


class Features:
    """One matrix for each kind of feature, all with the same rows."""

    def __init__(self, *blocks: Matrix) -> None:
        self.blocks = blocks

    def __len__(self) -> int:
        return int(self.blocks[0].shape[0])

    def __getitem__(self, rows: NDArray[np.intp]) -> "Features":
        return Features(*(block[rows] for block in self.blocks))

    @cached_property
    def checksum(self) -> str:
        hashed = hashlib.sha256(repr([block.shape for block in self.blocks]).encode())
        for block in self.blocks:
            for part in [block] if isinstance(block, np.ndarray) else [block.data, block.indices, block.indptr]:
                hashed.update(np.ascontiguousarray(part).ravel().data)
        return hashed.hexdigest()


Encode = Callable[[Sequence[str]], States]
Classifier = Callable[[Features], Scores]
Fit = Callable[[Features, Classes], Classifier]  # the classes are 0, 1, ..., and each of two or more occurs

HASHED_NGRAMS = 1 << 22  # so many that two n-grams of one dataset rarely share a column
LOG_ODDS_WEIGHT = 0.25  # of the label words' scores in the read-out, where each kind of state has 1


@dataclass(frozen=True)
class Learner:
    fit: Fit
    title: str
    reads: Reads
    features: Callable[[Observations], Features]  # of each row alone, so that they can be made once for all folds
    needs_encoder: bool = False
    encode: Encode | None = None

    sees: ClassVar[str] = "training labels"
    probes: ClassVar[tuple[str, ...]] = ()
    parameters: ClassVar[tuple[str, ...]] = ()
    label_first: ClassVar[bool] = False
    variants: ClassVar[Mapping[str, Never]] = {}
    own_probes: ClassVar[Mapping[str, Never]] = {}


LEARNERS: dict[str, Learner] = {}


def learner(
    title: str, reads: Reads, features: Callable[[Observations], Features], needs_encoder: bool = False
) -> Callable[[Fit], Fit]:
    """Register a function as the method of its name. Its docstring is shown as a calibration method's is."""

    def register(fit: Fit) -> Fit:
        LEARNERS[fit.__name__] = Learner(fit, title, reads, features, needs_encoder)
        return fit

    return register


def _nothing(observations: Observations) -> Features:
    return Features(np.empty((len(observations.texts), 0)))


def _ngram_counts(observations: Observations) -> Features:
    """Word 1-2-grams, and character 2-5-grams."""
    from scipy.sparse import csr_matrix
    from sklearn.feature_extraction.text import HashingVectorizer

    counting = {"n_features": HASHED_NGRAMS, "alternate_sign": False, "norm": None}
    words = HashingVectorizer(ngram_range=(1, 2), **counting)
    characters = HashingVectorizer(analyzer="char_wb", ngram_range=(2, 5), **counting)
    # No character n-gram crosses a space, so each distinct word is counted once, and a text adds up its words' rows.
    split, numbers = [text.split() for text in observations.texts], {"": 0}
    used = [numbers.setdefault(word, len(numbers)) for text in split for word in text]
    by_word, starts = characters.transform(numbers)[used], np.cumsum([0, *map(len, split)])
    by_text = csr_matrix((by_word.data, by_word.indices, by_word.indptr[starts]), (len(split), HASHED_NGRAMS))
    by_text.sum_duplicates()
    return Features(words.transform(observations.texts), by_text)


def _log_odds(observations: Observations) -> Features:
    assert observations.scores is not None
    return Features(log_odds(observations.scores).astype(np.float32))


def _last_state(observations: Observations) -> Features:
    assert observations.states is not None
    return Features(observations.states[:, LAST_TOKEN, -1])


def _states_and_log_odds(observations: Observations) -> Features:
    states = observations.states
    assert states is not None
    blocks = [states[:, kind].reshape(len(states), -1) for kind in (LAST_TOKEN, QUERY_MEAN)]
    return Features(*blocks, *_log_odds(observations).blocks)


def _encoded(observations: Observations) -> Features:
    encoded = observations.encoded
    assert encoded is not None
    return Features(*_ngram_counts(observations).blocks, encoded.reshape(len(encoded), -1), encoded[:, -1])


def _encoded_and_states(observations: Observations) -> Features:
    return Features(*_encoded(observations).blocks, *_states_and_log_odds(observations).blocks)


@learner("Majority", "texts", _nothing)
def majority(features: Features, classes: Classes) -> Classifier:
    """The commonest class of the labelled rows.

    Of equally common ones it is the first. Its lead is tiny, so that the probabilities stay the classes' shares.
    """
    counts = np.bincount(classes)
    scores = 1e-6 * (np.arange(len(counts)) == counts.argmax())
    return lambda new: np.tile(scores, (len(new), 1))


@learner("TF-IDF", "texts", _ngram_counts)
def tfidf(counts: Features, classes: Classes) -> Classifier:
    """A logistic regression on TF-IDF weights of word and character n-grams."""
    weighted = tfidf_weighted(counts.blocks)
    classify = logistic_regression(weighted(counts.blocks), classes)
    return lambda new: classify(weighted(new.blocks))


@learner("Affine", "scores", _log_odds)
def affine(features: Features, classes: Classes) -> Classifier:
    """A logistic regression on the label words' log-probabilities."""
    return _regression_on_blocks(features, classes, weights=[1])


@learner("Hidden", "states", _last_state)
def hidden(states: Features, classes: Classes) -> Classifier:
    """The nearest class centroid of the last layer's state at the last prompt token (Cho et al., 2025)."""
    from scipy.spatial.distance import cdist

    centroids = [states.blocks[0][classes == label].mean(axis=0) for label in np.unique(classes)]
    return lambda new: -cdist(new.blocks[0], centroids)


@learner("Read-out", "states", _states_and_log_odds)
def readout(features: Features, classes: Classes) -> Classifier:
    """A linear probe (Alain and Bengio, 2017) on the hidden states at five depths and the label words' log-odds."""
    return _regression_on_blocks(features, classes, weights=[1, 1, LOG_ODDS_WEIGHT])


@learner("Embedding", "texts", _encoded, needs_encoder=True)
def embedding(features: Features, classes: Classes) -> Classifier:
    """A ridge regression on a sentence encoder's mean states (Reimers and Gurevych, 2019) at five depths, and on
    TF-IDF weights as far as they lower the leave-one-out error."""
    return _ridge_on_blocks(features, classes, weights=[1, 1])


@learner("Blend", "states", _encoded_and_states, needs_encoder=True)
def blend(features: Features, classes: Classes) -> Classifier:
    """A ridge regression on the hidden states of the model and of a sentence encoder (Reimers and Gurevych, 2019) at
    five depths, and on TF-IDF weights as far as they lower the leave-one-out error."""
    return _ridge_on_blocks(features, classes, weights=[1, 1, 1, 1, LOG_ODDS_WEIGHT])


def _ridge_on_blocks(features: Features, classes: Classes, weights: list[float]) -> Classifier:
    """Fit a ridge regression. The first two blocks are n-gram counts, which join as far as they help."""
    scaled = standardised(features.blocks[2:], [2 * weight / sum(weights) for weight in weights])
    weighted = tfidf_weighted(features.blocks[:2])
    classify = ridge_regression(scaled(features.blocks[2:]), weighted(features.blocks[:2]), classes)
    return lambda new: classify(scaled(new.blocks[2:]), weighted(new.blocks[:2]))


def _regression_on_blocks(features: Features, classes: Classes, weights: list[float]) -> Classifier:
    scaled = standardised(features.blocks, weights)
    classify = logistic_regression(scaled(features.blocks), classes)
    return lambda new: classify(scaled(new.blocks))
