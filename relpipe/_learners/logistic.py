"""Multinomial logistic regression, the local classifier of Senliol, Aral and Cataltepe."""

import warnings

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from relpipe._core.evidence import Floats, Ints, Values
from relpipe._learners.base import IMPOSSIBLE, Examples
from relpipe._learners.linear import Inputs, LinearModel

_C = 3.0
_MOST_ITERATIONS = 30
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
        fitted = LogisticRegression(solver="newton-cg", max_iter=_MOST_ITERATIONS, warm_start=True)
        step = len(labels) // _WARM_UP_ROWS
        if step >= 5 and len(np.unique(labels[::step])) == len(present):
            fit_penalized(fitted, matrix[::step], labels[::step], _C)
        fit_penalized(fitted, matrix, labels, _C)
        # For two classes scikit-learn gives only the second one's score.
        columns = present[len(present) - len(fitted.intercept_) :]
        intercept[present] = 0
        weights[:, columns], intercept[columns] = fitted.coef_.T, fitted.intercept_
    return weights, intercept


def fit_penalized(
    model: LogisticRegression, matrix: sparse.csr_array | Floats, labels: Values, inverse_penalty: float
) -> None:
    """Fit a model in place, under an L2 penalty of strength 1 / `inverse_penalty`.

    scikit-learn takes the strength as `C` up to 1.9, and as `alpha` from 1.10. Both default to 1, and to weigh every
    row by C is the same problem, in every version.
    """
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # the bound on iterations is deliberate
        warnings.filterwarnings("ignore", "(?i)The number of unique classes|.*line search")
        model.fit(matrix, labels, sample_weight=np.full(len(labels), inverse_penalty))
