"""Combine the views' scores with a small logistic model, fitted on out-of-fold scores."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import optimize

from relpipe._core import parallel
from relpipe._core.evidence import Floats, Ints

LEAST_SIZE = 1e-4  # of a view. One that varies less holds only rounding errors, which must not be scaled up
_EXPECTED_WEIGHT = 1.0  # of all views together, before any label says otherwise
_MOST_CROSSED_CLASSES = 50
_BLOCK_CELLS = 100_000


@dataclass(frozen=True)
class Blend:
    """A weight for each view. A view of the neighbors' classes also has a matrix from their classes to the row's."""

    weights: Floats
    matrices: dict[int, Floats]
    bias: Floats

    def part(self, view: int, scores: Floats) -> Floats:
        """Return what one view's scores add to the blended scores."""
        if view not in self.matrices:
            return np.float32(self.weights[view]) * scores
        matrix = self.matrices[view] + self.weights[view] * np.eye(len(self.bias))
        return np.asarray(scores.reshape(-1, len(matrix)) @ matrix.astype(np.float32)).reshape(scores.shape)

    def uses(self, view: int) -> bool:
        return view < len(self.weights) and bool(self.weights[view] or view in self.matrices)

    def scores(self, views: Sequence[Floats | None], shape: tuple[int, ...]) -> Floats:
        """Return the blended class scores. A view that is not used may be None."""
        result = np.empty(shape, np.float32)

        def fill(rows: slice) -> None:
            result[rows] = self.bias
            for at, scores in enumerate(views):
                if scores is not None and self.uses(at):
                    result[rows] += self.part(at, scores[rows])

        parallel.each(fill, parallel.blocks(shape[0], _BLOCK_CELLS // int(np.prod(shape[1:])) + 1))
        return result


def size(scores: Floats) -> float:
    """Return the typical standard deviation of a view's scores across classes, on evenly spaced rows."""
    sample = scores[:: len(scores) // 5000 + 1].astype(np.float64)
    return float(np.sqrt(sample.var(axis=-1).mean()))


def fit(
    views: Sequence[Floats], sizes: Sequence[float], crossed: Sequence[int], labels: Ints, prior: Floats, counts: Floats
) -> Blend:
    """Fit a blend to views of shape (rows, classes). Each row has the weight of its entry in `counts`.

    Views that are not `crossed` predict the class itself, so their weights are never negative. In units of the views'
    sizes every parameter has a standard normal prior, which also suits the optimizer.
    """
    rows, classes, count = len(labels), len(prior), len(views)
    scale = np.array([1 / spread if spread > LEAST_SIZE else 0 for spread in sizes])
    # Each view becomes (classes, rows), so that sums over classes run along whole rows of memory.
    scaled = np.array([(view - view.mean(axis=1, keepdims=True)).T * by for view, by in zip(views, scale, strict=True)])
    scaled = scaled.reshape(count, classes, rows)
    center = scaled.sum(axis=2, keepdims=True) / max(rows, 1)
    scaled -= center
    with_matrix = list(crossed) if classes <= _MOST_CROSSED_CLASSES else []
    flat = scaled.reshape(count, classes * rows)
    across = scaled[with_matrix].reshape(len(with_matrix) * classes, rows) / classes
    start, expected = np.log(np.maximum(prior, 1e-12)), _EXPECTED_WEIGHT / max(count, 1)
    cells = (labels, np.arange(rows))

    def unpack(packed: Floats) -> tuple[Floats, Floats, Floats]:
        weights, bias, matrices = np.split(packed, [count, count + classes])
        return weights + expected, start + 2 * bias, matrices.reshape(len(across), classes)

    def loss(packed: Floats) -> tuple[float, Floats]:
        weights, bias, matrices = unpack(packed)
        scores = (weights @ flat).reshape(classes, rows) + matrices.T @ across + bias[:, None]
        scores -= scores.max(axis=0)
        error = np.exp(scores)
        whole = error.sum(axis=0)
        error /= whole
        error[cells] -= 1
        error *= counts
        slopes = np.concatenate([flat @ error.ravel(), 2 * error.sum(axis=1), (across @ error.T).ravel()])
        return float(counts @ (np.log(whole) - scores[cells]) + packed @ packed / 2), slopes + packed

    lowest = np.full(count + classes + len(across) * classes, -np.inf)
    lowest[[at for at in range(count) if at not in crossed]] = -expected
    bounds, options = optimize.Bounds(lowest, np.inf), {"maxiter": 100, "ftol": 1e-5}
    found = optimize.minimize(loss, np.zeros(len(lowest)), jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    weights, bias, entries = unpack(found.x)
    matrices = dict(zip(with_matrix, entries.reshape(len(with_matrix), classes, classes) / classes, strict=True))
    bias = bias - weights @ center[:, :, 0] - sum(center[at, :, 0] @ matrix for at, matrix in matrices.items())
    return Blend(weights * scale, {at: (it - it.mean(axis=0)) * scale[at] for at, it in matrices.items()}, bias)
