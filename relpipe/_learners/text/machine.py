"""Linear support vector machines, one for each class against the rest, or ridge regression of a number.

Both are solved by the dual coordinate descent of Hsieh, Chang, Lin, Keerthi and Sundararajan ("A Dual Coordinate
Descent Method for Large-scale Linear SVM"), with the squared loss. All classes share each pass over the rows.
"""

import numpy as np
from scipy import sparse

from relpipe._core.compiled import compiled
from relpipe._core.evidence import Floats, Ints

_C = 0.5
_MOST_PASSES = 15
_SETTLED = 0.1  # the steepest slope of a pass, as a share of the margin or of a number's spread


def solve(matrix: sparse.csr_array, rows: Ints, outputs: Floats) -> tuple[Floats, Floats]:
    """Return weights and intercepts from some rows. `outputs` has their one-hot labels, or one column of numbers."""
    hinge = outputs.shape[1] > 1
    center, spread = (0.5, 0.5) if hinge else (outputs.mean(), outputs.std() or 1.0)
    targets = np.ascontiguousarray((outputs - center) / spread, np.float32)
    weights = np.zeros((matrix.shape[1] + 1, outputs.shape[1]), np.float32)  # the last row has the intercepts
    duals, random = np.zeros_like(targets), np.random.default_rng(0)
    arrays = matrix.data, matrix.indices.astype(np.int32, copy=False), matrix.indptr.astype(np.int64)
    for _ in range(_MOST_PASSES):
        order = random.permutation(len(rows))
        if _one_pass(*arrays, rows.astype(np.int64), order, targets, hinge, duals, weights) < _SETTLED:
            break
    weights *= np.float32(1 if hinge else spread)
    return weights[:-1], weights[-1]


@compiled
def _one_pass(
    values: Floats,
    columns: Ints,
    starts: Ints,
    rows: Ints,
    order: Ints,
    targets: Floats,
    hinge: bool,
    duals: Floats,
    weights: Floats,
) -> float:
    """Update each row's dual variables, which carry their target's sign, and return the steepest slope."""
    classes, ridge, steepest = weights.shape[1], 0.5 / _C, 0.0
    scores = np.zeros(classes, np.float32)
    for at in order:
        first, last, length = starts[rows[at]], starts[rows[at] + 1], 1.0 + ridge
        for label in range(classes):
            scores[label] = weights[-1, label]
        for cell in range(first, last):
            value, its = values[cell], weights[columns[cell]]
            length += value * value
            for label in range(classes):
                scores[label] += value * its[label]
        for label in range(classes):
            dual, target = duals[at, label], targets[at, label]
            step = (target - scores[label] - ridge * dual) / length
            if hinge and (dual + step) * target < 0:
                step = -dual
            if abs(step) > 1e-4:
                steepest = max(steepest, abs(step) * length)
                duals[at, label] += step
                weights[-1, label] += step
                for cell in range(first, last):
                    weights[columns[cell], label] += step * values[cell]
    return steepest
