"""Linear support vector machines, one for each class against the rest, or ridge regression of a number.

Both are solved by the dual coordinate descent of Hsieh, Chang, Lin, Keerthi and Sundararajan ("A Dual Coordinate
Descent Method for Large-scale Linear SVM"), with the squared loss. scikit-learn's `LinearSVC` has the same objective,
but it passes over the rows once for each class, and its threads share one random generator. Here all classes share
each pass, and the result is the same in any thread. tests/benchmarks/solver.py compares the two.
"""

import numpy as np
from scipy import sparse

from relpipe._core.compiled import compiled
from relpipe._core.evidence import Floats, Ints

_C = 0.5  # the weight of the loss against the penalty, as in `LinearSVC`
_RIDGE = 1 / (2 * _C)  # what the squared loss adds to the diagonal of the dual problem
_MOST_PASSES = 15  # over the rows, which bounds the time where the tolerance is not reached
_TOLERANCE = 0.1  # the largest gradient of a last pass, as a share of the margin or of a number's standard deviation
_SMALLEST_STEP = 1e-4  # of a dual variable; a smaller one is not worth the update of the weights


def solve(matrix: sparse.csr_array, rows: Ints, outputs: Floats) -> tuple[Floats, Floats]:
    """Fit a linear model on some rows of a matrix, and return its weights and its intercepts.

    `outputs` has those rows' one-hot labels, or one column of numbers. A model of numbers predicts their distance
    from their mean.
    """
    has_classes = outputs.shape[1] > 1
    if has_classes:
        scale = 1.0
        targets = 2 * outputs - 1  # +1 for the row's class, and -1 for each other
    else:
        scale = outputs.std() or 1.0
        targets = (outputs - outputs.mean()) / scale

    # With the same types on every call, numba compiles the pass only once.
    targets = np.ascontiguousarray(targets, np.float32)
    columns = matrix.indices.astype(np.int32, copy=False)
    row_starts = matrix.indptr.astype(np.int64)
    rows = rows.astype(np.int64)

    duals = np.zeros_like(targets)
    weights = np.zeros((matrix.shape[1], outputs.shape[1]), np.float32)
    intercepts = np.zeros(outputs.shape[1], np.float32)
    random = np.random.default_rng(0)
    for _ in range(_MOST_PASSES):
        order = random.permutation(len(rows))
        largest_gradient = _one_pass(
            matrix.data, columns, row_starts, rows, order, targets, has_classes, duals, weights, intercepts
        )
        if largest_gradient < _TOLERANCE:
            break
    weights *= np.float32(scale)
    intercepts *= np.float32(scale)
    return weights, intercepts


@compiled
def _one_pass(
    values: Floats,
    columns: Ints,
    row_starts: Ints,
    rows: Ints,
    order: Ints,
    targets: Floats,
    has_classes: bool,
    duals: Floats,
    weights: Floats,
    intercepts: Floats,
) -> float:
    """Move each example's dual variables to their optimum in turn, and return the largest projected gradient.

    The first three arrays are those of a CSR matrix, and example `i` is its row `rows[i]`. `duals`, `weights` and
    `intercepts` are updated in place. A dual variable is stored multiplied by its target's sign.
    """
    output_count = len(intercepts)
    scores = np.zeros(output_count, np.float32)
    largest_gradient = 0.0
    for example in order:
        start = row_starts[rows[example]]
        end = row_starts[rows[example] + 1]

        # One reading of the row gives the scores of all outputs, and the row's squared length.
        curvature = 1.0 + _RIDGE  # the intercept is the weight of a feature that is always 1
        for output in range(output_count):
            scores[output] = intercepts[output]
        for cell in range(start, end):
            value = values[cell]
            column_weights = weights[columns[cell]]
            curvature += value * value
            for output in range(output_count):
                scores[output] += value * column_weights[output]

        for output in range(output_count):
            dual = duals[example, output]
            target = targets[example, output]
            step = (target - scores[output] - _RIDGE * dual) / curvature
            if has_classes and (dual + step) * target < 0:
                step = -dual  # the example is beyond the margin, where the hinge has no loss
            if abs(step) > _SMALLEST_STEP:
                largest_gradient = max(largest_gradient, abs(step) * curvature)
                duals[example, output] += step
                intercepts[output] += step
                for cell in range(start, end):
                    weights[columns[cell], output] += step * values[cell]
    return largest_gradient
