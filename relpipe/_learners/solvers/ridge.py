"""Solving ridge regression, with the penalty that leave-one-out validation prefers."""

from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from relpipe._core.evidence import Floats

_PENALTIES = np.logspace(-2, 5, 15)  # that are tried
_MOST_DECOMPOSED = 2000  # rows or columns, whichever are fewer. Past them, trying penalties takes too long
_WIDE_PENALTY = 3.0  # which is then used untried
_MOST_CELLS = 4_000_000  # on which the penalty is chosen


class Line(NamedTuple):
    """A solution, and its penalty."""

    weights: Floats
    intercept: float
    penalty: float


def fit(matrix: sparse.csr_array | Floats, values: Floats, penalty: float | None = None) -> Line:
    """Solve with a penalty, or else with the best. That of a long matrix is chosen on evenly spaced rows."""
    row_count, column_count = matrix.shape
    if penalty is None and min(row_count, column_count) > _MOST_DECOMPOSED:
        penalty = _WIDE_PENALTY
    if penalty is None:
        step = row_count * column_count // _MOST_CELLS
        if step <= 1 or column_count > _MOST_DECOMPOSED:
            return _best_line(matrix, values)
        penalty = _best_line(matrix[::step], values[::step]).penalty

    from sklearn import linear_model

    model = linear_model.Ridge(penalty).fit(matrix, values)
    return Line(model.coef_, float(model.intercept_), penalty)


def _best_line(matrix: sparse.csr_array | Floats, values: Floats) -> Line:
    """Try all penalties on one decomposition.

    scikit-learn's `RidgeCV` gives the same, but for a sparse matrix it repeats the costliest product for each penalty.
    """
    matrix = matrix.astype(np.float64)
    means = np.asarray(matrix.mean(axis=0)).ravel()
    centered = values - values.mean()
    axes, variances = _principal_axes(matrix, means)
    kept = variances[:, None] / (variances[:, None] + _PENALTIES)  # the share of each axis that each penalty leaves
    residuals = centered[:, None] - axes @ (kept * (centered @ axes)[:, None])
    leverages = np.square(axes) @ kept + 1 / len(values)
    best = int(np.square(residuals / (1 - leverages)).mean(axis=0).argmin())
    weights = (matrix.T @ residuals[:, best] - means * residuals[:, best].sum()) / _PENALTIES[best]
    return Line(weights, float(values.mean() - means @ weights), float(_PENALTIES[best]))


def _principal_axes(matrix: sparse.csr_array | Floats, means: Floats) -> tuple[Floats, Floats]:
    """Return the left singular vectors of the centered matrix, and the squares of its singular values."""
    row_count, column_count = matrix.shape
    is_long = row_count > column_count
    products = matrix.T @ matrix if is_long else matrix @ matrix.T
    products = products if isinstance(products, np.ndarray) else products.toarray()
    if is_long:
        products -= row_count * np.outer(means, means)
    else:
        along_means = matrix @ means
        products += means @ means - along_means - along_means[:, None]
    variances, vectors = linalg.eigh(products, driver="evd", check_finite=False)
    is_axis = variances > 1e-12 * max(variances[-1], 1)
    variances, vectors = variances[is_axis], vectors[:, is_axis]
    return ((matrix @ vectors - means @ vectors) / np.sqrt(variances) if is_long else vectors), variances
