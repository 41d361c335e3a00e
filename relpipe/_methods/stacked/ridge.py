"""Ridge regression of the classes on averaged attributes, for all folds at once."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from relpipe._core.evidence import Floats

_MOST_STEPS = 40
_SETTLED = 1e-4  # of the first squared residual
_PROBES = 16


@dataclass(frozen=True)
class Design:
    """A (known rows, attributes) matrix given by its products, so that a wide one need never be formed."""

    width: int
    times: Callable[[Floats], Floats]
    transposed_times: Callable[[Floats], Floats]

    @classmethod
    def of(cls, matrix: Floats) -> "Design":
        return cls(matrix.shape[1], matrix.__matmul__, matrix.T.__matmul__)


def solve(design: Design, targets: Floats, used: Floats, penalty: float) -> tuple[Floats, Floats]:
    """Return weights and intercepts for each column of `targets`, from the rows where that column of `used` is 1.

    The penalty counts in rows: it is a multiple of a row's mean squared distance from the center. The columns are
    separate problems, which conjugate gradients solve side by side.
    """
    counts = np.maximum(used.sum(axis=0), 1)

    def centered(values: Floats) -> Floats:
        return np.asarray((values - np.einsum("ij,ij->j", values, used) / counts) * used)

    def dots(a: Floats, b: Floats) -> Floats:
        return np.asarray(np.einsum("ij,ij->j", a, b) + np.float32(1e-20))

    probes = np.random.default_rng(0).choice(np.array([-1, 1], np.float32), (design.width, _PROBES))
    ridge = np.float32(penalty * design.times(probes).var(axis=0).mean() + 1e-6)
    residual = design.transposed_times(centered(targets))
    weights, direction = np.zeros_like(residual), residual.copy()
    size = first = dots(residual, residual)
    for _ in range(_MOST_STEPS):
        pushed = design.transposed_times(centered(design.times(direction))) + ridge * direction
        step = np.where(size > _SETTLED**2 * first, size / dots(direction, pushed), np.float32(0))
        weights += step * direction
        residual -= step * pushed
        size, before = dots(residual, residual), size
        if (size <= _SETTLED * first + 1e-12).all():
            break
        direction *= size / before
        direction += residual
    return weights, -np.einsum("ij,ij->j", design.times(weights), used) / counts
