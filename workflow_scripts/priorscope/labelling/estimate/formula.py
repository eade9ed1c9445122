"""A regression formula over a table's columns and its label, fitted in three ways."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from priorscope.common.errors import PriorscopeError, listing, quoted, shortened
from priorscope.labelling.estimate.given_labels import MISSING, GivenLabels, as_variable
from priorscope.stats.agreement import Values
from priorscope.stats.design import Codes, Grouping
from priorscope.stats.randomness import Basis
from priorscope.stats.regression import Family, ModelMatrices, Side, corrected_regression, plain_regression
from priorscope.stats.shares import FEWEST_ROWS

REGRESSION_COLUMNS = ["term", "estimate", "se", "low", "high", "p"]
MOST_LEVELS = 500
DECIMAL_COMMA = re.compile(r"[-+]?\d+,\d+([eE][-+]?\d+)?")
GROUPED_DIGITS = re.compile(r"[-+]?[1-9]\d{0,2}([.,'\s]\d{3})+([.,]\d+)?")


class Regression:
    """A parsed formula. `label_names` are the names under which it may use the label."""

    def __init__(self, formula: str, family: Family, label_names: set[str]) -> None:
        from formulaic import Formula

        self.text, self.family, self.notes = formula, family, list[str]()
        with self._explained():
            self.formula = Formula(re.sub(r"\b(as\.)?factor\(", "C(", formula))  # as R has it
            variables = sorted(map(str, self.formula.required_variables))
        if not hasattr(self.formula, "lhs") or "|" in formula:
            raise PriorscopeError(f"A formula has one outcome, a ~ and its terms, as in '{min(label_names)} ~ party'.")
        self.labels = [name for name in variables if name in label_names]
        self.columns = [name for name in variables if name not in label_names]
        if not self.labels:
            raise PriorscopeError(f"The formula must use the label, under the name {quoted(min(label_names))}.")

    def fit(
        self, variables: pd.DataFrame, labels: GivenLabels, positive: int, basis: Basis, clusters: Codes
    ) -> pd.DataFrame:
        """Return the corrected fit, beside `naive`, with the model's labels as true, and `alone`, on labelled rows.

        Where the labelled rows allow no fit, the table is empty and a note says why.
        """
        sample, (variables, kept) = basis.sample, self._complete_rows(variables)
        if basis.runs:
            clusters = clusters.copy()
            clusters[sample.places] = len(clusters) + np.asarray(sample.clusters)
        model, clusters, known = self._model(variables), clusters[kept], kept[sample.places]
        rows, weights = (kept.cumsum() - 1)[sample.places[known]], sample.weights[known]
        label, prediction = sample.truth[known, positive] * 1.0, labels.predictions[kept, positive] * 1.0
        try:
            if basis.assume != "sample":
                raise PriorscopeError("A regression needs the labelled rows to be a random sample.")
            corrected = corrected_regression(model, prediction, rows, label, weights, clusters)
        except PriorscopeError as reason:
            self.notes.append(f"No coefficients are given. {reason}")
            return pd.DataFrame(columns=REGRESSION_COLUMNS)
        naive = plain_regression(model, labels.given[kept, positive] * 1.0, np.ones(len(clusters)), clusters)
        alone = plain_regression(model.of_rows(rows), label, weights, clusters[rows])
        table = pd.DataFrame({"term": model.names, **corrected._asdict()})
        for name, other in {"naive": naive, "alone": alone}.items():
            table[[name, f"{name}_low", f"{name}_high"]] = np.column_stack([other.estimate, other.low, other.high])
        worth = len(rows) * ((alone.se / table["se"]) ** 2 - 1)
        if len(unknown := table["term"][table["estimate"].isna()]):
            self.notes.append(
                f"No estimate for {listing(unknown)}: it would rest on fewer than {FEWEST_ROWS} labelled rows, or on "
                "one cluster. Label more rows of small groups, or take the logarithm of a skewed variable."
            )
        return table.assign(worth=worth.clip(upper=len(clusters) - len(rows)).round() + 0.0)

    def _complete_rows(self, cells: pd.DataFrame) -> tuple[pd.DataFrame, Any]:
        columns = {name: as_variable(self._with_decimal_points(column)) for name, column in cells.items()}
        variables = pd.DataFrame(columns, cells.index, copy=False)
        kept = variables.notna().all(axis=1).to_numpy()
        if not kept.all():
            self.notes.append(
                f"The regression leaves out {np.sum(~kept):,} of {len(kept):,} rows, where "
                f"{' or '.join(variables.columns[variables.isna().any()])} is blank."
            )
        variables = variables[kept].reset_index(drop=True)
        for name, column in variables.select_dtypes("category").items():
            variables[name] = column.cat.remove_unused_categories()
            words = pd.Series(variables[name].cat.categories.astype(str))
            odd = words[pd.to_numeric(words, errors="coerce").isna()]
            if 0 < len(odd) < len(words) / 10:
                raise PriorscopeError(f"{name} holds numbers, and also {quoted(odd.iloc[0])}. Correct or empty it.")
            if len(words) > MOST_LEVELS:
                raise PriorscopeError(f"{name} has {len(words):,} different values, too many for a term each.")
        if len(variables) < 2:
            raise PriorscopeError("Fewer than two rows have a value in every column of the formula.")
        return variables, kept

    def _with_decimal_points(self, cells: pd.Series) -> pd.Series:
        """Turn decimal commas into points. A number such as 1,5 shows that they are; one such as 1,500 does not."""
        names = Grouping.of(cells).names if pd.api.types.is_string_dtype(cells.dtype) else []
        marked = [name for name in names if re.search(r"[,'\s]", name)]
        if not marked or not all(DECIMAL_COMMA.fullmatch(name) or GROUPED_DIGITS.fullmatch(name) for name in marked):
            return cells
        has_points = any("." in name for name in names if name not in MISSING)
        are_decimal = all(map(DECIMAL_COMMA.fullmatch, marked)) and not all(map(GROUPED_DIGITS.fullmatch, marked))
        if has_points or not are_decimal:
            raise PriorscopeError(
                f"{cells.name} has numbers such as {quoted(marked[0])}, with a mark that may separate thousands. "
                "Save them as in 1500 or 1.5."
            )
        self.notes.append(f"In {cells.name}, a comma is read as the decimal mark.")
        return cells.astype("str").str.replace(",", ".")

    def _model(self, variables: pd.DataFrame) -> ModelMatrices:
        def with_label(values: Any) -> pd.DataFrame:
            return variables.assign(**dict.fromkeys(self.labels, values))

        options = {"context": {}, "na_action": "ignore"}
        with self._explained():
            # Both values occur here, so that C(label) learns its two levels.
            outcome, terms = self.formula.get_model_matrix(with_label(np.arange(len(variables)) % 2), **options)
            no, yes = (Side(*(self._at(matrix, with_label(value)) for matrix in (terms, outcome))) for value in (0, 1))
        if outcome.shape[1] != 1 or not terms.shape[1]:
            raise PriorscopeError(
                f"A formula needs a term, and one numeric outcome. This one has {listing(outcome.columns)}. "
                "For a category, write it as in I(party == 'Green')."
            )
        no, yes = (Side(side.terms, side.outcome[:, 0]) for side in (no, yes))
        if not all(np.isfinite(values).all() for values in (*no, *yes)):
            raise PriorscopeError(f"The formula {quoted(self.text)} has no finite value in some rows, as for log(0).")
        if self.family == "logistic" and not np.isin([no.outcome, yes.outcome], (0, 1)).all():
            raise PriorscopeError(
                f"A logistic outcome is 0 or 1, and {outcome.columns[0]} is not. Use --family linear."
            )
        return ModelMatrices([name.replace(".0]", "]") for name in terms.columns], self.family, no, yes)

    def _at(self, matrix: Any, variables: pd.DataFrame) -> Values:
        """Evaluate a side of the formula on `variables`. A side that does not use the label is reused."""
        if set(self.labels) & set(map(str, matrix.model_spec.required_variables)):
            matrix = matrix.model_spec.get_model_matrix(variables, context={})
        return np.asarray(matrix, dtype=float)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        from formulaic.errors import FormulaicError

        try:
            with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
                yield
        except (FormulaicError, SyntaxError, ValueError, TypeError) as error:
            reason = shortened(str(error).splitlines()[0], 200)
            raise PriorscopeError(f"The formula {quoted(self.text)} cannot be used: {reason}") from error
