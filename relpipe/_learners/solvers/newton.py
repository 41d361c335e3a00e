"""Penalized logistic regression, by the truncated Newton method of Nocedal and Wright, "Numerical Optimization".

scikit-learn's `LogisticRegression` solves the same problem, and a test holds the two equal. But to import it takes
longer than a whole fit of most databases does.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from relpipe._core.evidence import Floats, Mask, Values

_MOST_STEPS = 30
_MOST_INNER_STEPS = 200  # of conjugate gradients, for one direction
_MOST_HALVINGS = 20  # of a step
_SUFFICIENT_DECREASE = 1e-4  # the share of what the slope promises, which a step must bring
_LEAST_SCORE = -60  # in log-odds. Arithmetic on probabilities that are smaller still is slow


class _Point(NamedTuple):
    """Some parameters, as (columns and then the intercept, scores), with their loss and the rows' probabilities."""

    parameters: Floats
    loss: float
    probabilities: Floats  # (rows, scores)


def solve(
    matrix: sparse.csr_array | Floats,
    labels: Values,
    penalty: float,
    tolerance: float,
    start: Floats | None = None,
    is_used: Mask | None = None,
) -> Floats:
    """Return the weights, with the intercepts as their last row. The intercepts have no penalty.

    They minimize the sum of the rows' log losses and half the `penalty` times the squared weights. The labels count
    from 0. Two classes have one score, which is that of the second. It stops once no slope of the mean loss is steeper
    than the `tolerance`. With `is_used`, the other rows do not count.
    """
    problem = _Problem(matrix, labels, penalty, is_used)
    point = problem.at(np.zeros((matrix.shape[1] + 1, problem.score_count)) if start is None else start)
    for _ in range(_MOST_STEPS):
        gradient = problem.gradient(point)
        if np.abs(gradient).max() <= tolerance:
            break
        direction = _direction(problem.curvature(point), gradient)
        slope = float(np.vdot(gradient, direction))
        for halving in range(_MOST_HALVINGS):
            step = 0.5**halving
            if (moved := problem.at(point.parameters + step * direction)).loss <= (
                point.loss + _SUFFICIENT_DECREASE * step * slope
            ):
                break
        else:
            break  # only rounding errors are left
        point = moved
    return point.parameters


class _Problem:
    """The mean penalized loss. Products with the matrix keep its precision."""

    def __init__(self, matrix: sparse.csr_array | Floats, labels: Values, penalty: float, is_used: Mask | None) -> None:
        self._type = np.result_type(matrix.dtype, np.float32)
        self._matrix, self._transposed = matrix, matrix.T
        self._rows, self._labels = np.arange(len(labels)), labels
        self._penalty = penalty
        self._unused = np.arange(0) if is_used is None else np.flatnonzero(~is_used)
        self._used_count = len(labels) - len(self._unused)
        class_count = int(labels.max()) + 1
        self.score_count = 1 if class_count == 2 else class_count

    def at(self, parameters: Floats) -> _Point:
        scores = self._scores(parameters).astype(np.float64)
        if self.score_count == 1:
            scores = np.hstack([np.zeros_like(scores), scores])
        scores -= scores.max(axis=1, keepdims=True)
        odds = np.exp(np.maximum(scores, _LEAST_SCORE))
        totals = odds.sum(axis=1, keepdims=True)
        losses = np.log(totals[:, 0]) - scores[self._rows, self._labels]
        losses[self._unused] = 0
        loss = losses.sum() + self._penalty * np.square(parameters[:-1]).sum() / 2
        probabilities = (odds[:, -self.score_count :] / totals).astype(self._type)
        return _Point(parameters, float(loss) / self._used_count, probabilities)

    def gradient(self, point: _Point) -> Floats:
        errors = point.probabilities.copy()
        if self.score_count == 1:
            errors[:, 0] -= self._labels
        else:
            errors[self._rows, self._labels] -= 1
        return self._by_parameter(errors, point.parameters)

    def curvature(self, point: _Point) -> Callable[[Floats], Floats]:
        """Return the product of the Hessian with a direction."""
        probabilities = point.probabilities

        def times(direction: Floats) -> Floats:
            changes = self._scores(direction)
            changes -= np.einsum("ij,ij->i", changes, probabilities)[:, None]
            changes *= probabilities
            return self._by_parameter(changes, direction)

        return times

    def _scores(self, parameters: Floats) -> Floats:
        parameters = parameters.astype(self._type, copy=False)
        scores: Floats = self._matrix @ parameters[:-1]
        scores += parameters[-1]
        return scores

    def _by_parameter(self, of_rows: Floats, parameters: Floats) -> Floats:
        of_rows[self._unused] = 0
        of_weights = self._transposed @ of_rows + self._penalty * parameters[:-1]
        return np.vstack([of_weights, of_rows.sum(axis=0, dtype=np.float64)]) / self._used_count


def _direction(curvature: Callable[[Floats], Floats], gradient: Floats) -> Floats:
    """Solve Newton's equations by conjugate gradients, the more exactly the smaller the gradient has become."""
    size = np.abs(gradient).sum()
    enough = min(0.5, np.sqrt(size)) * size
    solution, residual, direction = np.zeros_like(gradient), -gradient, -gradient
    squares = np.vdot(residual, residual)
    for _ in range(_MOST_INNER_STEPS):
        image = curvature(direction)
        if (bend := np.vdot(direction, image)) <= 0:
            break
        solution += squares / bend * direction
        residual = residual - squares / bend * image
        if np.abs(residual).sum() <= enough:
            break
        before, squares = squares, np.vdot(residual, residual)
        direction = residual + squares / before * direction
    return solution
