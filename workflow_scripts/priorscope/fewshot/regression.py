"""Logistic and ridge regression on many features, and two ways to scale those features."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from priorscope.fewshot.evidence import Classes, Scores

Matrix = Any  # (rows, columns): a NumPy array or a SciPy sparse matrix
Scaling = Callable[[Sequence[Matrix]], Matrix]  # scales blocks of features as in training, and joins them

INVERSE_PENALTY = 10  # scikit-learn's C, for rows of about unit length
RIDGE_PENALTY = 3  # for features whose variances add up to 2
OPTIONAL_WEIGHTS = (0, 1, 4)  # of the features that join only as far as they help
LOG_ODDS_PER_UNIT = 5  # roughly what turns a fit to 0 and 1 into log-odds; the calibration starts from it
MOST_ROWS_FOR_SPAN = 1500  # above this, the eigenvectors cost more than they save
MOST_ROWS_FOR_INVERSE = 1000
RESIDUAL = 1e-3  # at which conjugate gradients stop, as a share of the first


def standardised(training: Sequence[Matrix], weights: Sequence[float]) -> Scaling:
    """Fit a scaling that gives a block's features equal variances, which add up to its weight."""
    mean = np.concatenate([block.mean(axis=0) for block in training])
    deviation = np.concatenate([block.std(axis=0) for block in training])
    widths = [block.shape[1] for block in training]
    wanted = np.repeat(np.sqrt(np.divide(weights, widths)), widths).astype(mean.dtype)
    varies = deviation > 1e-6 * np.abs(mean)  # by more than rounding
    factors = np.divide(wanted, deviation, out=np.zeros_like(deviation), where=varies)

    def scale(blocks: Sequence[Matrix]) -> Matrix:
        rows = np.hstack(blocks)
        rows -= mean
        rows *= factors
        return rows

    return scale


def tfidf_weighted(training: Sequence[Matrix]) -> Scaling:
    """Fit TF-IDF weights to blocks of sparse counts. Only the columns that occur in training are kept."""
    from scipy.sparse import csr_matrix, hstack
    from sklearn.feature_extraction.text import TfidfTransformer

    def narrowed(counts: Matrix, columns: Matrix) -> Matrix:
        entries = counts.tocoo()
        places = np.searchsorted(columns, entries.col).clip(max=len(columns) - 1)
        kept = columns[places] == entries.col
        return csr_matrix((entries.data[kept], (entries.row[kept], places[kept])), (counts.shape[0], len(columns)))

    seen = [np.union1d(counts.indices, [0]) for counts in training]  # never empty, though a text may have no word
    weightings = [TfidfTransformer(sublinear_tf=True).fit(narrowed(*pair)) for pair in zip(training, seen, strict=True)]

    def scale(blocks: Sequence[Matrix]) -> Matrix:
        parts = zip(weightings, blocks, seen, strict=True)
        return hstack([weighting.transform(narrowed(counts, columns)) for weighting, counts, columns in parts], "csr")

    return scale


def logistic_regression(features: Matrix, classes: Classes) -> Callable[[Matrix], Scores]:
    """Fit a logistic regression with balanced class weights, and return its (rows, classes) scores as a function.

    The best weights are a combination of the training rows. So with fewer rows than features it is solved in an
    orthonormal basis of the rows' span, which gives the same model much sooner.
    """
    from sklearn.linear_model import LogisticRegression
    from sklearn.utils.extmath import safe_sparse_dot

    solver = "lbfgs" if features.shape[0] < MOST_ROWS_FOR_SPAN else "newton-cg"  # which is quicker on many columns
    regression = LogisticRegression(C=INVERSE_PENALTY, class_weight="balanced", solver=solver, max_iter=2000)
    if features.shape[0] < min(features.shape[1], MOST_ROWS_FOR_SPAN):
        products = safe_sparse_dot(features, features.T, dense_output=True).astype(float)
        with _thread_pools().limit(limits=1):  # on matrices this small, threads only wait for each other
            squares, vectors = np.linalg.eigh(products)
            lengths = np.sqrt(squares.clip(min=1e-6))
            regression.fit(vectors * lengths, classes)
        weights = features.T @ (vectors / lengths @ regression.coef_.T).astype(features.dtype)
    else:
        weights = regression.fit(features, classes).coef_.T
    offsets = regression.intercept_

    def classify(new: Matrix) -> Scores:
        scores: Scores = (new @ weights).astype(float) + offsets
        return np.hstack([-scores / 2, scores / 2]) if len(offsets) == 1 else scores  # two classes have one column

    return classify


def ridge_regression(features: Matrix, optional: Matrix, classes: Classes) -> Callable[[Matrix, Matrix], Scores]:
    """Fit a ridge regression to one-hot labels, with balanced class weights and an intercept, in the span of the rows.

    The sparse `optional` features get the weight with the least leave-one-out error. Its closed form costs the cube of
    the rows, so of many rows an even spread picks the weight, and conjugate gradients then fit all.
    """
    targets, count = np.eye(classes.max() + 1)[classes], len(classes)
    penalties = RIDGE_PENALTY * targets.shape[1] * np.bincount(classes)[classes] / count  # divided by a row's weight
    some = np.linspace(0, count - 1, min(count, MOST_ROWS_FOR_INVERSE)).round().astype(int)
    weight, solution = _by_inverse(features[some], optional[some], targets[some], penalties[some])
    if len(some) < count:
        solution = _by_conjugate_gradients(features, optional * weight**0.5, targets, penalties)
    slopes, optional_slopes = features.T @ solution[:-1].astype(features.dtype), weight * (optional.T @ solution[:-1])
    return lambda new, more: LOG_ODDS_PER_UNIT * (new @ slopes + more @ optional_slopes + solution[-1])


def _by_inverse(features: Matrix, optional: Matrix, targets: Scores, penalties: Scores) -> tuple[float, Scores]:
    """Return the best weight of `optional`, and its (rows + 1, classes) coefficients, with the intercepts last."""
    products, optional_products = features @ features.T, (optional @ optional.T).toarray()
    fits = []
    for weight in OPTIONAL_WEIGHTS:
        # The last row and column are the intercept's, which is not penalised.
        system = np.pad(products + weight * optional_products + np.diag(penalties), (0, 1), constant_values=1)
        system[-1, -1] = 0
        with _thread_pools().limit(limits=1):
            inverse = np.linalg.inv(system)
        solution = inverse[:, :-1] @ targets
        left_out = solution[:-1] / inverse.diagonal()[:-1, None]  # each row's residual in a fit without it
        fits.append(((left_out**2).sum(axis=1) @ (1 / penalties), weight, solution))
    return min(fits, key=lambda fit: fit[0])[1:]


def _by_conjugate_gradients(features: Matrix, more: Matrix, targets: Scores, penalties: Scores) -> Scores:
    """Solve the system of `_by_inverse` without forming it. The intercept makes a class's coefficients add up to 0."""
    from scipy.sparse.linalg import LinearOperator, cg

    more = more.astype(features.dtype)
    more.eliminate_zeros()

    def fitted(coefficients: Scores) -> Scores:
        each = coefficients.reshape(targets.shape).astype(features.dtype)
        return np.asarray(features @ (each.T @ features).T + more @ (more.T @ each) + penalties[:, None] * each)

    def centred(values: Scores) -> Scores:
        return np.ravel(values - values.mean(axis=0))

    system = LinearOperator((targets.size, targets.size), lambda each: centred(fitted(each)), dtype=float)
    coefficients, _ = cg(system, centred(targets), rtol=RESIDUAL)
    return np.vstack([coefficients.reshape(targets.shape), (targets - fitted(coefficients)).mean(axis=0)])


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
