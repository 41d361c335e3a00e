"""Multinomial logistic regression, the local classifier of Senliol, Aral and Cataltepe."""

import numpy as np
from scipy import sparse

from relpipe._core.evidence import Floats, Ints
from relpipe._learners.base import IMPOSSIBLE, Examples
from relpipe._learners.linear import Inputs, LinearModel
from relpipe._learners.solvers import newton

_C = 3.0
_TOLERANCE = 1e-4
_WARM_UP_ROWS = 30_000  # a far larger table is warm-started from this many rows, and then needs few steps


def fit(examples: Examples, seed: int) -> LinearModel:
    """Fit an L2-regularized logistic regression on the scaled inputs."""
    inputs = Inputs.fit(examples)
    matrix = inputs.matrix(examples.features, examples.neighbors)
    return LinearModel(inputs, *regress(matrix, examples.labels, len(examples.classes)))


def regress(matrix: sparse.csr_array | Floats, labels: Ints, classes: int) -> tuple[Floats, Floats]:
    """Return weights (columns, classes) and intercepts. A class with no example gets the score IMPOSSIBLE."""
    present, counts = np.unique(labels, return_counts=True)
    weights, intercept = np.zeros((matrix.shape[1], classes)), np.full(classes, IMPOSSIBLE)
    intercept[present] = np.log(counts / len(labels))
    if len(present) > 1 and matrix.shape[1]:
        places, start = np.searchsorted(present, labels), None
        step = len(labels) // _WARM_UP_ROWS
        if step >= 5 and len(np.unique(labels[::step])) == len(present):
            start = newton.solve(matrix[::step], places[::step], 1 / _C, _TOLERANCE)
        solved = newton.solve(matrix, places, 1 / _C, _TOLERANCE, start)
        columns = present[-solved.shape[1] :]  # of two classes, only the second has a score
        intercept[present] = 0
        weights[:, columns], intercept[columns] = solved[:-1], solved[-1]
    return weights, intercept
