"""The linear part of the learner for history. Each fit gives the weights and the intercepts, from the rows in use.

A mask marks those rows, since a copy of them would be nearly as large as all.
"""

from collections.abc import Callable

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from relpipe._core import parallel
from relpipe._core.evidence import Floats, Mask, Values
from relpipe._learners.solvers import newton

_PENALTY = 5.0  # in rows, for each input
_LOGISTIC_CURVATURE = 0.25  # of the log loss at even odds, which puts that penalty on the scale of log-odds
_TOLERANCE = 1e-3  # of both solvers. So strong a penalty needs no finer one
_FEW_INPUTS = 500  # up to which their products cost less than the solver's passes over the rows
_BLOCK_ROWS = 5000  # that are copied at once


def fit_logistic(ranked: Floats, labels: Values, is_used: Mask) -> tuple[Floats, Floats]:
    """Fit a penalized logistic regression."""
    solved = newton.solve(ranked, labels, _LOGISTIC_CURVATURE * _PENALTY * ranked.shape[1], _TOLERANCE, is_used=is_used)
    return solved[:-1], solved[-1]


def fit_ridge(ranked: Floats, values: Values, is_used: Mask) -> tuple[Floats, Floats]:
    """Fit a ridge regression by conjugate gradients."""
    width = ranked.shape[1]
    center = (is_used.astype(np.float32) @ ranked / is_used.sum()).astype(np.float64)
    mean = values[is_used].mean()
    unit = values[is_used].std() or 1.0  # in which single precision cannot overflow
    right_side = (np.where(is_used, (values - mean) / unit, 0).astype(np.float32) @ ranked).astype(np.float64)
    scatter_times = _scatter_of(ranked, is_used, center)
    normal_matrix = LinearOperator((width, width), lambda it: scatter_times(it) + _PENALTY * width * it, dtype=float)
    weights = unit * cg(normal_matrix, right_side, rtol=_TOLERANCE)[0][:, None]
    return weights, mean - center @ weights


def _scatter_of(ranked: Floats, is_used: Mask, center: Floats) -> Callable[[Floats], Floats]:
    """Return the product of the centered rows' scatter matrix with some weights. A large one is never formed."""

    def times(weights: Floats) -> Floats:
        scores = ranked @ weights.astype(np.float32) - center @ weights
        return np.asarray(np.where(is_used, scores, 0).astype(np.float32) @ ranked)

    if ranked.shape[1] > _FEW_INPUTS:
        return times
    scatter = -is_used.sum() * np.outer(center, center)
    for rows in parallel.blocks(len(ranked), _BLOCK_ROWS):
        block = ranked[rows] * is_used[rows, None]
        scatter += block.T @ block
    return lambda weights: scatter @ weights
