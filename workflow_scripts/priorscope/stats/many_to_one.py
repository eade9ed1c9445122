"""Several scores less one reference score, all measured with the same seeds on the same texts.

As in crossed.py, a mean difference over S seeds has the variance s² / S + c, where c comes from the shared texts. But
s² from two or three seeds is often far too small, and simultaneous intervals lean on just those cases. So it is pooled
over all the scores, as in Dunnett's test, and is never less than a difference's own, or than the texts' noise implies.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr, stdtrit

from priorscope.stats.agreement import Values
from priorscope.stats.significance import ALPHA, NOISE

MOST_BLOCKS = 100  # of texts, for the jackknife


def jackknife_weights(units: NDArray[np.intp]) -> Values:
    """Return (1 + blocks, texts) weights: all texts, and then all but each block. A unit is within one block."""
    blocks = units % MOST_BLOCKS
    return np.asarray(blocks != np.arange(-1, blocks.max() + 1)[:, None], dtype=float)


def standard_errors(scores: Values) -> tuple[Values, Values]:
    """Return the standard error and the degrees of freedom of each mean difference from the reference.

    `scores` is (reference and then the others, seeds, rows of `jackknife_weights`).
    """
    (count, seeds), blocks = scores.shape[:2], scores.shape[2] - 1
    whole, differences = scores[..., 0], scores[1:] - scores[0]
    without = differences[..., 1:]
    influences = (without.mean(axis=2, keepdims=True) - without) * np.sqrt((blocks - 1) / blocks)
    products = np.einsum("dsb,dtb->dst", influences, influences)
    within_seeds = np.einsum("dss->d", products)
    of_texts = (products.sum(axis=(1, 2)) - within_seeds).clip(min=0) / (seeds * (seeds - 1))

    seed_degrees = (count - 1) * (seeds - 1)
    interactions = whole - whole.mean(axis=0) - whole.mean(axis=1, keepdims=True) + whole.mean()
    pooled, own = 2 * np.sum(interactions**2) / seed_degrees, differences[..., 0].var(axis=1, ddof=1)
    of_seeds = np.maximum(pooled, np.maximum(own, within_seeds / seeds - of_texts)) / seeds

    variance = np.where(of_seeds + of_texts > NOISE, of_seeds + of_texts, np.nan)
    return np.sqrt(variance), variance**2 / (of_seeds**2 / seed_degrees + of_texts**2 / (blocks - 1))


def simultaneous(differences: Values, errors: Values, degrees: Values) -> tuple[Values, Values, Values]:
    """Return (low, high, p): t-intervals that hold together at 95%, and the two-sided p, by Bonferroni's adjustment.

    A difference without an error gets none, and is not counted.
    """
    tests = max(1, int(np.isfinite(errors).sum()))
    half = stdtrit(degrees, 1 - ALPHA / 2 / tests) * errors
    return (
        differences - half,
        differences + half,
        np.minimum(1, tests * 2 * stdtr(degrees, -np.abs(differences) / errors)),
    )
