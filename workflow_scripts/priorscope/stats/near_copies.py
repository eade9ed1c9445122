"""Texts that are nearly the same, such as retweets and form letters. They are no independent evidence."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from priorscope.stats.design import Codes

LEAST_COSINE = 0.7
LARGEST_GROUP = 0.1  # as a share of the rows
COMMON_SHARE = 0.4  # of a text's n-grams, which the search for candidates leaves out
PAIRS_AT_ONCE = 2_000_000


class NearCopies(NamedTuple):
    groups: Codes  # a number for each text
    chained: int  # rows that were left ungrouped, because their group would have held over a tenth of all

    @property
    def copies(self) -> int:
        """The rows beyond the first of each group."""
        return len(self.groups) - len(np.unique(self.groups))


def near_copies(texts: Sequence[str]) -> NearCopies:
    """The connected groups of texts whose sets of character 3- to 5-grams have a cosine above 0.7.

    Texts from one template all chain together. Of such a group only equal texts stay joined.
    """
    equal, distinct = pd.factorize(pd.Series(texts, dtype=object))
    if not any(text.strip() for text in distinct):
        return NearCopies(equal, 0)
    groups = _connected(_ngrams(list(distinct)))[equal]
    too_large = np.bincount(groups)[groups] > max(2, LARGEST_GROUP * len(groups))
    chained = too_large & (np.bincount(groups)[groups] > np.bincount(equal)[equal])
    return NearCopies(pd.factorize(np.where(chained, -1 - equal, groups))[0], int(chained.sum()))


def share_with_a_near_copy(texts: Sequence[str], among: Sequence[str]) -> float:
    from sklearn.preprocessing import normalize

    vectors = normalize(_ngrams([*texts, *among]))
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


def _ngrams(texts: list[str]) -> Any:
    """A sparse (texts, n-grams) matrix of 0 and 1, rarest n-gram first. Each distinct word is cut up only once."""
    from sklearn.feature_extraction.text import CountVectorizer

    words = CountVectorizer(tokenizer=str.split, token_pattern=None, dtype=np.float32)
    pieces = CountVectorizer(analyzer="char_wb", ngram_range=(3, 5), dtype=np.float32)
    matrix = (words.fit_transform(texts) @ pieces.fit_transform(words.get_feature_names_out())).sign()
    return matrix[:, np.argsort(matrix.getnnz(axis=0), kind="stable")].sorted_indices()


def _connected(ngrams: Any) -> Codes:
    """Return each text's group, exactly, by prefix filtering (Bayardo et al., 2007).

    Only texts that share many rare n-grams are compared.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    sizes = ngrams.getnnz(axis=1)
    common = (COMMON_SHARE * sizes).astype(int)
    rare = ngrams.copy()
    rare.data *= np.arange(rare.nnz) < np.repeat(rare.indptr[1:] - common, sizes)
    rare.eliminate_zeros()
    transposed, groups, step = rare.T.tocsr(), np.arange(len(sizes)), max(1, PAIRS_AT_ONCE // len(sizes))
    for start in range(0, len(sizes), step):
        shared = (rare[start : start + step] @ transposed).tocoo()
        first, second = shared.row + start, shared.col
        needed = LEAST_COSINE * np.sqrt(sizes[first] * sizes[second].astype(float))
        possible = shared.data + np.maximum(common[first], common[second]) > needed
        possible &= (first < second) & (groups[first] != groups[second])
        if not possible.any():
            continue
        first, second = first[possible], second[possible]
        (rows, row_of), (columns, column_of) = (np.unique(side, return_inverse=True) for side in (first, second))
        similar = (ngrams[rows] @ ngrams[columns].T).toarray()[row_of, column_of] > needed[possible]
        edges = coo_array((np.ones(similar.sum()), (groups[first[similar]], groups[second[similar]])), [len(sizes)] * 2)
        groups = connected_components(edges, directed=False)[1][groups]
    return groups
