"""Linear and logistic regression with a yes-or-no label that people gave to only some rows (Egami et al., 2023)."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from priorscope.common.errors import PriorscopeError, listing
from priorscope.stats.agreement import Values
from priorscope.stats.design import Codes, effective_size, sums_by
from priorscope.stats.shares import FEWEST_ROWS, TINY
from priorscope.stats.significance import UPPER

Family = Literal["logistic", "linear"]

MOST_STEPS = 30  # Newton's method needs under 15. With separation each step adds 1 to a logit, which saturates at 37
TOLERANCE = 1e-7
NEGLIGIBLE = 0.1  # the labels' part of a variance, where a coefficient follows mostly from other columns
MOST_IMBALANCE = 4  # standard errors between a term's mean in the labelled rows and in the file
SEPARATED = (
    "The logistic regression is perfectly separated: among the labelled rows some terms predict the outcome without "
    "error, so their coefficients have no finite estimate. Label more rows, join small groups, or use --family linear."
)
OUT_OF_RANGE = (
    "The logistic regression has no finite solution. Either it is perfectly separated, or the corrected share of some "
    "group is at 0 or 1, as it can be for a rare class. Label more rows, join small groups, or use --family linear."
)


class Side(NamedTuple):
    """A formula's matrices, if every row had the same label."""

    terms: Values  # (rows, terms)
    outcome: Values  # (rows,)


class Coefficients(NamedTuple):
    """Each term's estimate with its 95% interval, and NaN where there is none."""

    estimate: Values
    se: Values
    low: Values
    high: Values
    p: Values


@dataclass(frozen=True)
class ModelMatrices:
    """A formula's matrices at y = 0 and y = 1. The label may be on either side, and a row's score is linear in it."""

    names: list[str]
    family: Family
    no: Side
    yes: Side

    def of_rows(self, rows: Codes) -> "ModelMatrices":
        no, yes = (Side(side.terms[rows], side.outcome[rows]) for side in (self.no, self.yes))
        return ModelMatrices(self.names, self.family, no, yes)


class _Fit(NamedTuple):
    estimate: Values
    bread: Values  # the inverse of the Hessian
    residuals: list[Values]  # at y = 0, and at y = 1

    def influences(self, model: ModelMatrices, term: int) -> tuple[Values, Values]:
        """Return each row's influence on a coefficient at y = 0, and its change at y = 1."""
        no = model.no.terms @ self.bread[term] * self.residuals[0]
        return no, model.yes.terms @ self.bread[term] * self.residuals[1] - no


def plain_regression(model: ModelMatrices, label: Values, weights: Values, clusters: Codes) -> Coefficients:
    """Fit with every row's label taken as true, and a sandwich variance over clusters."""
    fit, count, terms = _solve(model, label, weights), len(np.unique(clusters)), len(model.names)
    if fit is None or count < 2 or len(label) <= terms:
        return Coefficients(*np.full((5, terms), np.nan))
    influences = (fit.influences(model, term) for term in range(terms))
    variance = np.array([_squared_sums(clusters, weights * (no + change * label)) for no, change in influences])
    variance *= count / (count - 1) * (len(label) - 1) / (len(label) - terms)
    return _coefficients(fit.estimate, variance, np.full(terms, count - 1.0))


def corrected_regression(
    model: ModelMatrices, prediction: Values, rows: Codes, label: Values, weights: Values, clusters: Codes
) -> Coefficients:
    """Solves mean(m(f) + labelled / probability * (m(y) - m(f))) = 0 for the score m, with a sandwich variance.

    `label` and `weights` belong to the labelled `rows`. f is the least-squares fit of the label to `prediction`, to the
    outcome if that is another column, and where it matters to the formula's terms. The intervals are for the source
    of the file, as is usual in a regression, and t has Satterthwaite's degrees of freedom.
    """
    _check_labelled_rows(model.of_rows(rows), label, weights, clusters[rows])
    weights, units = weights * len(prediction) / weights.sum(), np.unique(clusters[rows], return_inverse=True)[1]
    plain = np.column_stack([np.ones(len(prediction)), prediction, model.no.outcome])
    for with_terms in [True] if _terms_matter(plain[rows], model.no.terms, rows, label, weights) else [False, True]:
        features = np.column_stack([plain, model.no.terms]) if with_terms else plain
        projection = _projection(features[rows], weights)
        pseudo_label = features @ (projection @ label)
        errors = label - pseudo_label[rows]
        pseudo_label[rows] += weights * errors
        if fit := _solve(model, pseudo_label, np.ones(len(prediction))):
            break
    else:
        raise PriorscopeError(OUT_OF_RANGE)

    held_out_errors = errors / (1 - _leverage(features[rows], projection, units)).clip(min=1e-3)
    variance, degrees = np.empty((2, len(model.names)))
    for term in range(len(model.names)):
        no, change = fit.influences(model, term)
        # What a labelled row's error counts for the unlabelled rows: by its weight, and through the fit of f.
        imbalance = change @ features - (weights * change[rows]) @ features[rows]
        for_others = (weights - 1) * change[rows] + imbalance @ projection
        influence = no + change * pseudo_label
        influence[rows] += for_others * held_out_errors - (weights - 1) * change[rows] * errors
        observed = _squared_sums(units, for_others * held_out_errors)
        # A small group may show no error, and would get an interval of no width. So at least one is counted.
        from_labels = max(observed, _typical_square(for_others))
        variance[term] = _squared_sums(clusters, influence) + from_labels - observed
        part = max(from_labels / max(variance[term], TINY**2), TINY)
        satterthwaite = effective_size(np.bincount(units, for_others**2) + TINY**2) / part**2 - 1
        supported = part < NEGLIGIBLE or _is_supported(change, rows, units)
        degrees[term] = np.clip(satterthwaite, 1, units.max()) if supported else np.nan
    count = len(np.unique(clusters))
    return _coefficients(fit.estimate, variance * count / (count - 1), degrees)


def _terms_matter(plain: Values, terms: Values, rows: Codes, label: Values, weights: Values) -> bool:
    """Whether they predict the label by Schwarz's criterion (BIC), or the labelled rows are far from balanced in them.

    Without them in f, a group in which the model errs in its own way is corrected by too much or too little, as it
    happens to have many or few labelled rows. With them, each group is corrected by its own mean error.
    """
    size, both = effective_size(weights), np.column_stack([plain, terms[rows]])
    without, with_terms = (
        weights @ (label - features @ (_projection(features, weights) @ label)) ** 2 for features in (plain, both)
    )
    gaps = np.abs(np.average(terms[rows], axis=0, weights=weights) - terms.mean(axis=0))
    is_unbalanced = np.any(gaps > MOST_IMBALANCE * terms.std(axis=0) / np.sqrt(size) + TOLERANCE)
    return bool(is_unbalanced or without > with_terms * size ** (max(1, terms.shape[1] - 1) / size))


def _projection(features: Values, weights: Values) -> Values:
    """(features, rows): from labels to the coefficients of their weighted least-squares fit."""
    roots, scale = np.sqrt(weights), np.sqrt(weights @ features**2).clip(min=TINY)
    projection: Values = np.linalg.pinv(features * roots[:, None] / scale, rtol=1e-9) * roots / scale[:, None]
    return projection


def _leverage(features: Values, projection: Values, clusters: Codes) -> Values:
    """For each row: how much of a shift in its whole cluster's labels the fit would take up."""
    sums, pulls = (sums_by(clusters, values, clusters.max() + 1) for values in (features, projection.T))
    leverage: Values = ((sums * pulls).sum(axis=1) / np.bincount(clusters))[clusters]
    return leverage


def _solve(model: ModelMatrices, label: Values, weights: Values) -> _Fit | None:
    """Fit by Newton's method. Return None if there is no finite solution, or more than one."""
    from scipy.special import expit

    logistic, estimate = model.family == "logistic", np.zeros(len(model.names))
    parts = [(model.no, weights * (1 - label)), (model.yes, weights * label)]
    for _ in range(MOST_STEPS):
        means = [expit(side.terms @ estimate) if logistic else side.terms @ estimate for side, _ in parts]
        residuals = [side.outcome - mean for (side, _), mean in zip(parts, means, strict=True)]
        gradient, hessian = np.zeros(len(estimate)), np.zeros((len(estimate), len(estimate)))
        for (side, weight), mean, residual in zip(parts, means, residuals, strict=True):
            gradient += (weight * residual) @ side.terms
            hessian += (side.terms.T * (weight * (mean * (1 - mean) if logistic else 1))) @ side.terms
        scale = np.sqrt(np.abs(np.outer(hessian.diagonal(), hessian.diagonal()))).clip(min=TINY**2)
        if np.linalg.eigvalsh(hessian / scale)[0] < 1e-14:
            return None
        bread = np.linalg.inv(hessian / scale) / scale
        step = bread @ gradient
        if max(np.abs(side.terms @ step).max() for side, _ in parts) < TOLERANCE * max(1, np.abs(means[1]).max()):
            return _Fit(estimate + step, bread, residuals)
        estimate = estimate + step
    return None


def _check_labelled_rows(labelled: ModelMatrices, label: Values, weights: Values, clusters: Codes) -> None:
    """Refuse labelled rows that say nothing of a term, whose estimate would be the uncorrected one."""
    if len(label) < len(labelled.names) + FEWEST_ROWS:
        raise PriorscopeError(
            f"This regression needs at least {len(labelled.names) + FEWEST_ROWS} labelled rows, and has {len(label)}."
        )
    if len(np.unique(clusters)) < 2:
        raise PriorscopeError("The labelled rows are all in one cluster, which allows no regression. Label others.")
    if np.ptp(label) == 0:
        raise PriorscopeError("The labelled rows all have the same label, which allows no regression. Label more.")
    terms = np.where(label[:, None] == 1, labelled.yes.terms, labelled.no.terms)
    _, values, directions = np.linalg.svd(terms / np.linalg.norm(terms, axis=0).clip(min=TINY), full_matrices=False)
    if (tied := np.abs(directions[values < 1e-7]).max(axis=0, initial=0) > 1e-6).any():
        raise PriorscopeError(
            f"The labelled rows cannot determine {listing(np.array(labelled.names)[tied])}: a group has no labelled "
            "row, or some terms say the same. Label rows of every group, or leave a term out."
        )
    if (labelled.no.outcome != labelled.yes.outcome).any() and _solve(labelled, label, weights) is None:
        raise PriorscopeError(SEPARATED)


def _is_supported(change: Values, rows: Codes, clusters: Codes) -> bool:
    """Whether enough are labelled of the rows that bear on a coefficient, such as those of a small group."""
    bearing = change[rows] ** 2 >= _typical_square(change) / 4
    return bool(bearing.sum() >= FEWEST_ROWS and len(np.unique(clusters[bearing])) > 1)


def _typical_square(values: Values) -> float:
    """The mean square, weighted by the squares, so that the many values near 0 do not count."""
    return float(np.sum(values**4) / max(np.sum(values**2), TINY**2))


def _squared_sums(clusters: Codes, values: Values) -> float:
    return float(np.sum(np.bincount(clusters, values) ** 2))


def _coefficients(estimate: Values, variance: Values, degrees: Values) -> Coefficients:
    from scipy.special import stdtr, stdtrit

    estimate, se = (np.where(np.isnan(degrees), np.nan, values) for values in (estimate, np.sqrt(variance)))
    half = stdtrit(degrees, UPPER) * se
    p = 2 * stdtr(degrees, -np.abs(estimate) / se.clip(min=TINY**2))
    return Coefficients(estimate, se, estimate - half, estimate + half, p)
