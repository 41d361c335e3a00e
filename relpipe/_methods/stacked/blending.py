"""Combine the base models' scores with a small linear model, which is fitted on their out-of-fold scores."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg

from relpipe._core import parallel
from relpipe._core.evidence import Floats, Ints, Mask
from relpipe._methods.stacked.budget import MANY_CLASSES

LEAST_SHARE = 1e-12  # of a class, so that one without any example still has a logarithm
SCORE_LIMIT = 60  # in log-odds. Arithmetic on probabilities that are smaller still is slow

_LEAST_SIZE = 1e-4  # of a base model. One that varies less holds only rounding errors, which must not be scaled up
_BLOCK_CELLS = 100_000  # that are blended at once, so that they stay in the processor's cache
_EXPECTED_WEIGHT = 1.0  # of all base models together, before any label says otherwise
_LAST_RESORT_WEIGHT = 0.02  # which puts the rows in order, and hardly changes their probabilities
_FREE_BIAS = 2.0  # in log-odds: the standard deviation of a class's own bias
_TIED_BIAS = 0.2  # the same where classes are many, and each has too few rows to say more
_MOST_STEPS = 100  # of the optimizer
_TOLERANCE = 1e-5  # the share of the loss that a step must gain for the optimizer to go on
_SQUARES_PENALTY = 5.0  # in rows, on the weight of a base model that varies as much as the number does


class BlendInput(NamedTuple):
    """One base model, or the content learner, as a blend sees it."""

    scores: Floats  # (held-out rows, outputs)
    size: float  # how much its scores typically vary
    may_tell_the_opposite: bool = False
    is_last_resort: bool = False  # whether it ranks the rows where a blend of classes would give all the same scores

    def of_rows(self, rows: Mask) -> BlendInput:
        return self._replace(scores=self.scores[rows])


@dataclass(frozen=True)
class Blend:
    """A weight for each input. One of the neighbors' classes also has a matrix from their classes to the row's."""

    weights: Floats
    matrices: dict[int, Floats]  # by the position of the input
    bias: Floats

    def uses(self, position: int) -> bool:
        """Return whether the input at this position adds anything."""
        return position < len(self.weights) and bool(self.weights[position] or position in self.matrices)

    def part(self, position: int, scores: Floats) -> Floats:
        """Return what the scores of one input add to the blended scores."""
        if position not in self.matrices:
            return np.float32(self.weights[position]) * scores
        matrix = self.matrices[position] + self.weights[position] * np.eye(len(self.bias))
        return np.asarray(scores.reshape(-1, len(matrix)) @ matrix.astype(np.float32)).reshape(scores.shape)

    def scores(self, inputs: Sequence[Floats | None], shape: tuple[int, ...]) -> Floats:
        """Return the blended scores, given those of each input. One that is not used may be None."""
        blended = np.empty(shape, np.float32)

        def fill(rows: slice) -> None:
            blended[rows] = self.bias
            for position, scores in enumerate(inputs):
                if scores is not None and self.uses(position):
                    blended[rows] += self.part(position, scores[rows])

        cells_per_row = math.prod(shape[1:])
        parallel.each(fill, parallel.blocks(shape[0], _BLOCK_CELLS // cells_per_row + 1))
        return blended


def fit_least_squares(inputs: Sequence[BlendInput], truth: Floats, prior: Floats, row_weights: Floats) -> Blend:
    """Fit a blend of numbers by penalized least squares. Only inputs that may tell the opposite can weigh below 0."""
    from scipy import optimize  # a saved model does without it

    if not len(truth) or not inputs:
        return Blend(np.zeros(len(inputs)), {}, np.asarray(prior, float))
    scales = _scales(inputs)
    columns = np.hstack([column.scores for column in inputs]).astype(np.float64) * scales
    center = np.average(columns, axis=0, weights=row_weights)
    mean = np.average(truth, weights=row_weights)
    weighted = (columns - center).T * row_weights
    # The Cholesky factor of the normal equations poses the same problem with as few rows as there are inputs.
    factor = linalg.cholesky(weighted @ (columns - center) + _SQUARES_PENALTY * np.eye(len(inputs)))
    right_side = linalg.solve_triangular(factor, weighted @ (truth - mean), trans="T")
    lowest = np.array([-np.inf if column.may_tell_the_opposite else 0 for column in inputs])
    weights = optimize.lsq_linear(factor, right_side, (lowest, np.inf), method="bvls").x
    return Blend(weights * scales, {}, np.array([mean - center @ weights]))


def with_less_level(blend: Blend, inputs: Sequence[BlendInput], prior: Floats, kept: float) -> Blend:
    """Keep how a blend of numbers weighs its inputs, but only a share of how it shifts and stretches them."""
    columns = np.hstack([column.scores for column in inputs])
    spread = (columns @ blend.weights).std()
    widest = columns[:, blend.weights != 0].std(axis=0).max(initial=0)
    unstretched = min(widest / spread, 1) if spread else 1
    return Blend(blend.weights * (kept + (1 - kept) * unstretched), {}, prior + kept * (blend.bias - prior))


def fit_logistic(inputs: Sequence[BlendInput], labels: Ints, prior: Floats, row_weights: Floats) -> Blend:
    """Fit a blend of classes by penalized log loss. Only inputs that may tell the opposite can weigh below 0."""
    from scipy import optimize  # a saved model does without it

    problem = _LogisticProblem(inputs, labels, prior, row_weights)
    lowest = problem.lower_bounds()
    solution = optimize.minimize(
        problem.loss_and_gradient,
        np.zeros(len(lowest)),
        jac=True,
        method="L-BFGS-B",
        bounds=optimize.Bounds(lowest, np.inf),
        options={"maxiter": _MOST_STEPS, "ftol": _TOLERANCE},
    )
    parameters = solution.x
    blend = problem.blend(parameters)
    if any(map(blend.uses, range(len(inputs)))):
        return blend
    parameters[: len(inputs)] += [_LAST_RESORT_WEIGHT * column.is_last_resort for column in inputs]
    return problem.blend(parameters)


def _scales(inputs: Sequence[BlendInput]) -> Floats:
    """Return the factors that give every input a size of 1, or that silence one which does not vary."""
    return np.array([1 / column.size if column.size > _LEAST_SIZE else 0 for column in inputs])


class _LogisticProblem:
    """The penalized log loss of a blend of classes, as a function of one vector of parameters.

    The vector holds the inputs' weights, the classes' own biases, the weights of any shared biases, and the entries of
    any matrices. All are scaled to have a standard normal prior, which also suits the optimizer.
    """

    def __init__(self, inputs: Sequence[BlendInput], labels: Ints, prior: Floats, row_weights: Floats) -> None:
        self._inputs = inputs
        self._row_weights = row_weights
        self._true_cells = (labels, np.arange(len(labels)))
        self._class_count = len(prior)
        self._log_prior = np.log(np.maximum(prior, LEAST_SHARE))
        self._expected_weight = _EXPECTED_WEIGHT / max(len(inputs), 1)
        self._scales = _scales(inputs)
        precision: type[np.floating]
        if len(prior) > MANY_CLASSES:  # the biases then mostly follow the classes' shares, and there are no matrices
            self._own_bias = _TIED_BIAS
            self._shared_biases = np.where(prior > 0, self._log_prior - prior @ self._log_prior, 0)[None]
            self._with_matrix = []
            precision = np.float32
        else:
            self._own_bias = _FREE_BIAS
            self._shared_biases = np.zeros((0, len(prior)))
            self._with_matrix = [position for position, column in enumerate(inputs) if column.may_tell_the_opposite]
            precision = np.float64
        self._standardize(len(labels), precision)

    def _standardize(self, row_count: int, precision: type[np.floating]) -> None:
        """Center and scale the inputs. Each becomes (classes, rows), so that sums over classes run along memory."""
        class_count = self._class_count
        scaled = np.empty((len(self._inputs), class_count, row_count), precision)
        for position, column in enumerate(self._inputs):
            scaled[position] = (column.scores - column.scores.mean(axis=1, keepdims=True)).T * self._scales[position]
        self._centers = scaled.sum(axis=2) / max(row_count, 1)
        scaled -= self._centers[..., None]
        self._for_weights = scaled.reshape(len(self._inputs), class_count * row_count)
        matrix_rows = len(self._with_matrix) * class_count
        self._for_matrices = scaled[self._with_matrix].reshape(matrix_rows, row_count) / class_count

    def lower_bounds(self) -> Floats:
        """Return the least value of each parameter."""
        of_weights = [-np.inf if column.may_tell_the_opposite else -self._expected_weight for column in self._inputs]
        other_count = self._class_count + len(self._shared_biases) + len(self._for_matrices) * self._class_count
        return np.concatenate([of_weights, np.full(other_count, -np.inf)])

    def loss_and_gradient(self, parameters: Floats) -> tuple[float, Floats]:
        scores = self._scores(parameters)
        errors = np.exp(np.maximum(scores, -SCORE_LIMIT))  # in place, these become probabilities and then errors
        normalizers = errors.sum(axis=0)
        errors /= normalizers
        errors[self._true_cells] -= 1
        errors *= self._row_weights
        errors_by_class = errors.sum(axis=1)
        gradients = [
            self._for_weights @ errors.ravel(),
            self._own_bias * errors_by_class,
            self._shared_biases @ errors_by_class,
            (self._for_matrices @ errors.T).ravel(),
        ]
        log_loss = self._row_weights @ (np.log(normalizers) - scores[self._true_cells])
        return float(log_loss + parameters @ parameters / 2), np.concatenate(gradients) + parameters

    def blend(self, parameters: Floats) -> Blend:
        """Return the blend that these parameters stand for, which reads the inputs as they are."""
        weights, bias, entries = self._unpacked(parameters)
        stacked = entries.reshape(len(self._with_matrix), self._class_count, self._class_count) / self._class_count
        matrices = dict(zip(self._with_matrix, stacked, strict=True))
        centers_through_matrices = sum(self._centers[position] @ matrix for position, matrix in matrices.items())
        unscaled = {
            position: (matrix - matrix.mean(axis=0)) * self._scales[position] for position, matrix in matrices.items()
        }
        return Blend(weights * self._scales, unscaled, bias - weights @ self._centers - centers_through_matrices)

    def _scores(self, parameters: Floats) -> Floats:
        """Return the blended scores as (classes, rows), with each row's highest at zero."""
        weights, bias, entries = (part.astype(self._for_weights.dtype) for part in self._unpacked(parameters))
        scores = (weights @ self._for_weights).reshape(self._class_count, len(self._row_weights))
        if self._with_matrix:
            scores += entries.T @ self._for_matrices
        scores += bias[:, None]
        scores -= scores.max(axis=0)
        return scores

    def _unpacked(self, parameters: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the inputs' weights, the classes' biases, and all matrices one below the other."""
        ends = np.cumsum([len(self._inputs), self._class_count, len(self._shared_biases)])
        weights, own, shared, entries = np.split(parameters, ends)
        bias = self._log_prior + self._own_bias * own + shared @ self._shared_biases
        return weights + self._expected_weight, bias, entries.reshape(len(self._for_matrices), self._class_count)
