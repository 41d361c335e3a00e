"""A linear support vector machine, calibrated by a logistic regression on its out-of-fold margins (Platt scaling)."""

import warnings

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC

from relpipe._core.evidence import Floats, Ints
from relpipe._learners import logistic
from relpipe._learners.base import Examples
from relpipe._learners.linear import Inputs, LinearModel

_C = 0.3
_FOLDS = 4


def fit(examples: Examples, seed: int) -> LinearModel:
    """Fit the machine and its calibration, and combine both into one linear model."""
    inputs, labels, classes = Inputs.fit(examples), examples.labels, len(examples.classes)
    matrix = inputs.matrix(examples.features, examples.neighbors)
    if sparse.issparse(matrix):  # liblinear takes only 32-bit indices
        matrix.indices, matrix.indptr = sparse.safely_cast_index_arrays(matrix)  # type: ignore[union-attr]
    weights, intercept = _fit_one_vs_rest(matrix, labels, classes, seed)
    margins = matrix @ weights + intercept
    if len(labels) >= _FOLDS * classes:  # with fewer rows, a held-out one often has no other of its class
        fold = np.empty(len(labels), dtype=int)
        fold[np.lexsort((np.random.default_rng(seed).random(len(labels)), labels))] = np.arange(len(labels)) % _FOLDS
        for held in (fold == number for number in range(_FOLDS)):
            trial_weights, trial_intercept = _fit_one_vs_rest(matrix[~held], labels[~held], classes, seed)
            margins[held] = matrix[held] @ trial_weights + trial_intercept
    slopes, offsets = logistic.regress(margins, labels, classes)
    return LinearModel(inputs, weights @ slopes, intercept @ slopes + offsets)


def _fit_one_vs_rest(matrix: sparse.csr_array | Floats, labels: Ints, classes: int, seed: int) -> tuple[Floats, Floats]:
    """Return the weights (columns, classes) and intercepts that separate each class from the rest."""
    present = np.unique(labels)
    weights, intercept = np.zeros((matrix.shape[1], classes)), np.full(classes, -1.0)
    if len(present) > 1 and matrix.shape[1]:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            warnings.filterwarnings("ignore", "The number of unique classes")
            fitted = LinearSVC(C=_C, random_state=seed).fit(matrix, labels)
        sides = np.array([-1.0, 1.0]) if len(present) == 2 else 1.0
        weights[:, present], intercept[present] = fitted.coef_.T * sides, fitted.intercept_ * sides
    return weights, intercept
