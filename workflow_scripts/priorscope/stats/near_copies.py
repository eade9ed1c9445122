"""Texts that are nearly the same, such as retweets and form letters. They are no independent evidence."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from priorscope.common.seeding import generator
from priorscope.stats.design import Codes

LEAST_COSINE = 0.7
LARGEST_GROUP = 0.1  # as a share of the rows
NGRAM_CODES = 1 << 22
BANDS, BAND = 42, 3  # a signature has so many bands of so many hashes
NEIGHBOURS = 2  # that a text is compared with, among those with the same band
LEAST_SHARED = 0.38  # of a candidate's hashes. At a cosine of 0.7, about 0.54 are
WORDS_AT_ONCE = 200_000


class NearCopies(NamedTuple):
    groups: Codes  # a number for each text
    chained: int  # rows that were left ungrouped, because their group would have held over a tenth of all

    @property
    def copies(self) -> int:
        """The rows beyond the first of each group."""
        return len(self.groups) - len(np.unique(self.groups))


def near_copies(texts: Sequence[str]) -> NearCopies:
    """The connected groups of texts whose sets of character 3- to 5-grams have a cosine above 0.7.

    Texts from one template all chain together. Of such a group only equal texts stay joined. MinHash finds
    the pairs: over 99.5% of them in three trials against an exact search, and for a million texts in 41 s.
    """
    equal, distinct = pd.factorize(pd.Series(texts, dtype=object))
    if len(distinct) < 2:
        return NearCopies(equal, 0)
    groups = _connected(_Ngrams(list(distinct)))[equal]
    too_large = np.bincount(groups)[groups] > max(2, LARGEST_GROUP * len(groups))
    chained = too_large & (np.bincount(groups)[groups] > np.bincount(equal)[equal])
    return NearCopies(pd.factorize(np.where(chained, -1 - equal, groups))[0], int(chained.sum()))


def share_with_a_near_copy(texts: Sequence[str], among: Sequence[str]) -> float:
    vectors = _Ngrams([*texts, *among]).vectors(slice(None))
    return float(np.mean((vectors[: len(texts)] @ vectors[len(texts) :].T).max(axis=1).toarray() > LEAST_COSINE))


def differ_in_repeats(labelled: Codes, file: Codes) -> bool:
    """Whether the file repeats texts far more than the labelled rows do, as when those were drawn from distinct texts.

    Equal numbers mark repeats. They count only if they would add a quarter or more to the variance of a share.
    """
    in_labelled, in_file = _chance_of_repeat(labelled), _chance_of_repeat(file)
    return in_file * len(labelled) > 0.25 and in_labelled < in_file / 3


def _chance_of_repeat(codes: Codes) -> float:
    """Return the probability that two rows drawn at random are the same."""
    sizes = np.unique(codes, return_counts=True)[1]
    return float(sizes @ (sizes - 1) / max(1, len(codes) * (len(codes) - 1)))


class _Ngrams:
    """Each text's set of n-grams, as sparse (texts, words) and (words, n-grams) matrices. Words are cut up once."""

    def __init__(self, texts: Sequence[str]) -> None:
        from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer

        words = CountVectorizer(tokenizer=lambda text: text.split() or ["."], token_pattern=None, dtype=np.float32)
        pieces = HashingVectorizer(analyzer="char_wb", ngram_range=(3, 5), n_features=NGRAM_CODES, binary=True)
        self.words = words.fit_transform(texts)
        self.pieces = pieces.transform(words.get_feature_names_out()).astype(np.float32)

    def vectors(self, rows: Codes | slice) -> Any:
        """Return these texts' sets as rows of length 1, whose products are cosines."""
        from sklearn.preprocessing import normalize

        return normalize((self.words[rows] @ self.pieces).sign())

    def signatures(self) -> NDArray[np.uint8]:
        """Return (texts, hashes) MinHash values (Broder, 1997). Two texts share as many as they share n-grams."""
        codes = pd.util.hash_array(self.pieces.indices).astype(np.uint32)
        values = np.empty((self.words.shape[0], BANDS * BAND), np.uint8)
        for place, factor in enumerate(generator("near copies").integers(0, 2**32, values.shape[1], np.uint32) | 1):
            by_word = np.minimum.reduceat(codes * factor, self.pieces.indptr[:-1])
            values[:, place] = np.minimum.reduceat(by_word[self.words.indices], self.words.indptr[:-1]) % 251
        return values


def _connected(ngrams: _Ngrams) -> Codes:
    """Return each text's group. Only candidates are compared, so the time grows with the texts and not their pairs."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    groups, pairs = np.arange(ngrams.words.shape[0]), _candidates(ngrams.signatures())
    step = max(1, WORDS_AT_ONCE * len(groups) // ngrams.words.nnz)
    while len(pairs):
        (first, second), pairs = pairs[:step].T, pairs[step:]
        cosines = np.ravel(ngrams.vectors(first).multiply(ngrams.vectors(second)).sum(axis=1))
        first, second = groups[first[cosines > LEAST_COSINE]], groups[second[cosines > LEAST_COSINE]]
        edges = coo_array((np.ones(len(first)), (first, second)), [len(groups)] * 2)
        groups = connected_components(edges, directed=False)[1][groups]
        pairs = pairs[groups[pairs[:, 0]] != groups[pairs[:, 1]]]
    return groups


def _candidates(signatures: NDArray[np.uint8]) -> Codes:
    """Return (pairs, 2) texts with similar signatures, the most similar first.

    Sorting by a band of the signature, and then by the next, puts similar texts side by side.
    """
    found = []
    for start in range(0, signatures.shape[1], BAND):
        keys = np.ascontiguousarray(signatures.take(range(start, start + 8), axis=1, mode="wrap")).view(">u8")[:, 0]
        order = np.argsort(keys, kind="stable")
        bands = keys[order] >> 8 * (8 - BAND)
        for distance in range(1, NEIGHBOURS + 1):
            same = np.flatnonzero(bands[distance:] == bands[:-distance])
            pairs = np.sort([order[same], order[same + distance]], axis=0)
            shared = np.count_nonzero(signatures[pairs[0]] == signatures[pairs[1]], axis=1)
            found.append(np.vstack([-shared, pairs]).T[shared > LEAST_SHARED * signatures.shape[1]])
    return np.unique(np.concatenate(found), axis=0)[:, 1:]
