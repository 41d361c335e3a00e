"""Ridge regression for all folds and outputs at once, by conjugate gradients."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from relpipe._core.evidence import Floats

_MOST_STEPS = 40  # of the solver, each of which may cross the links twice
_SETTLED = 1e-4  # of the first squared residual. The solver stops once every column is below it
_EXHAUSTED = _SETTLED**2  # of the same. A column below it takes no further step, which would only add rounding errors
_NO_RESIDUAL = 1e-12  # a squared residual that counts as settled however small the first one was
_NO_PRODUCT = np.float32(1e-20)  # added to dot products, so that they can be divided by
_PROBES = 16  # random directions, along which the rows' spread is estimated
_LEAST_RIDGE = 1e-6  # so that rows without any spread still have one solution


@dataclass(frozen=True)
class Design:
    """A (known rows, columns) matrix given by its products, so that a wide one need never be formed."""

    width: int
    times: Callable[[Floats], Floats]
    transposed_times: Callable[[Floats], Floats]
    axes: Floats | None = None  # (attributes, columns), if its columns are projections of the attributes

    @classmethod
    def of(cls, matrix: Floats) -> Design:
        return cls(matrix.shape[1], matrix.__matmul__, matrix.T.__matmul__)


def solve(design: Design, targets: Floats, used: Floats, penalty: float) -> tuple[Floats, Floats]:
    """Return weights and intercepts for each column of `targets`, from the rows where that column of `used` is 1.

    The penalty counts in rows: it is a multiple of a row's mean squared distance from the center. The intercepts are
    those of the centered targets.
    """
    row_counts = np.maximum(used.sum(axis=0), 1)
    ridge = np.float32(penalty * _mean_squared_distance(design) + _LEAST_RIDGE)

    def means(values: Floats) -> Floats:
        return np.asarray(np.einsum("ij,ij->j", values, used) / row_counts)

    def centered(values: Floats) -> Floats:
        return (values - means(values)) * used

    def normal_matrix_times(weights: Floats) -> Floats:
        return design.transposed_times(centered(design.times(weights))) + ridge * weights

    weights = _conjugate_gradients(normal_matrix_times, design.transposed_times(centered(targets)))
    intercepts = -means(design.times(weights))
    if design.axes is not None:
        weights = design.axes @ weights
    return weights, intercepts


def _mean_squared_distance(design: Design) -> np.floating:
    """Estimate the rows' mean squared distance from their center, from their variance along random signs."""
    signs = np.random.default_rng(0).choice(np.array([-1, 1], np.float32), (design.width, _PROBES))
    distance: np.floating = design.times(signs).var(axis=0).mean()
    return distance


def _conjugate_gradients(matrix_times: Callable[[Floats], Floats], right_sides: Floats) -> Floats:
    """Solve `matrix @ solution = right_sides`. The columns are separate problems, which advance side by side."""
    solution = np.zeros_like(right_sides)
    residual = right_sides.copy()
    direction = right_sides.copy()
    first_size = _column_products(residual, residual)
    size = first_size
    for _ in range(_MOST_STEPS):
        image = matrix_times(direction)
        step = np.where(size > _EXHAUSTED * first_size, size / _column_products(direction, image), np.float32(0))
        solution += step * direction
        residual -= step * image
        previous_size = size
        size = _column_products(residual, residual)
        if (size <= _SETTLED * first_size + _NO_RESIDUAL).all():
            break
        direction *= size / previous_size
        direction += residual
    return solution


def _column_products(first: Floats, second: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->j", first, second) + _NO_PRODUCT)
