"""Combine the views' scores with a small logistic model, fitted on out-of-fold scores."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import optimize

from relpipe._core import parallel
from relpipe._core.evidence import Floats, Ints
from relpipe._methods.stacked.budget import MANY_CLASSES

LEAST_SIZE = 1e-4  # of a view. One that varies less holds only rounding errors, which must not be scaled up
_EXPECTED_WEIGHT = 1.0  # of all views together, before any label says otherwise
_FREE_BIAS, _TIED_BIAS = 2.0, 0.2  # the standard deviation of a class's own bias, with few classes and with many
_BLOCK_CELLS = 100_000
_LEAST_SCORE = -60  # since arithmetic on numbers that are nearly zero is slow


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
    sizes every parameter has a standard normal prior, which also suits the optimizer. With many classes, the biases
    mostly follow one more parameter, the weight of the classes' shares.
    """
    rows, classes, count = len(labels), len(prior), len(views)
    scale = np.array([1 / spread if spread > LEAST_SIZE else 0 for spread in sizes])
    are_many = classes > MANY_CLASSES
    # Each view becomes (classes, rows), so that sums over classes run along whole rows of memory.
    scaled = np.empty((count, classes, rows), np.float32 if are_many else np.float64)
    for at, view in enumerate(views):
        scaled[at] = (view - view.mean(axis=1, keepdims=True)).T * scale[at]
    center = scaled.sum(axis=2, keepdims=True) / max(rows, 1)
    scaled -= center
    with_matrix = [] if are_many else list(crossed)
    flat = scaled.reshape(count, classes * rows)
    across = scaled[with_matrix].reshape(len(with_matrix) * classes, rows) / classes
    start, expected = np.log(np.maximum(prior, 1e-12)), _EXPECTED_WEIGHT / max(count, 1)
    cells, own_bias = (labels, np.arange(rows)), _TIED_BIAS if are_many else _FREE_BIAS
    shares = np.where(prior > 0, start - prior @ start, 0)[None][: int(are_many)]

    def unpack(packed: Floats) -> tuple[Floats, Floats, Floats]:
        weights, bias, tied, matrices = np.split(packed, np.cumsum([count, classes, len(shares)]))
        return weights + expected, start + own_bias * bias + tied @ shares, matrices.reshape(len(across), classes)

    def loss(packed: Floats) -> tuple[float, Floats]:
        weights, bias, matrices = (each.astype(flat.dtype) for each in unpack(packed))
        scores = (weights @ flat).reshape(classes, rows)
        if with_matrix:
            scores += matrices.T @ across
        scores += bias[:, None]
        scores -= scores.max(axis=0)
        error = np.exp(np.maximum(scores, _LEAST_SCORE))
        whole = error.sum(axis=0)
        error /= whole
        error[cells] -= 1
        error *= counts
        by_class = error.sum(axis=1)
        slopes = [flat @ error.ravel(), own_bias * by_class, shares @ by_class, (across @ error.T).ravel()]
        total = counts @ (np.log(whole) - scores[cells]) + packed @ packed / 2
        return float(total), np.concatenate(slopes) + packed

    lowest = np.full(count + classes + len(shares) + len(across) * classes, -np.inf)
    lowest[[at for at in range(count) if at not in crossed]] = -expected
    bounds, options = optimize.Bounds(lowest, np.inf), {"maxiter": 100, "ftol": 1e-5}
    found = optimize.minimize(loss, np.zeros(len(lowest)), jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    weights, bias, entries = unpack(found.x)
    matrices = dict(zip(with_matrix, entries.reshape(len(with_matrix), classes, classes) / classes, strict=True))
    bias = bias - weights @ center[:, :, 0] - sum(center[at, :, 0] @ matrix for at, matrix in matrices.items())
    return Blend(weights * scale, {at: (it - it.mean(axis=0)) * scale[at] for at, it in matrices.items()}, bias)
