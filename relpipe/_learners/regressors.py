"""The learners of numbers: ridge regression, boosted trees, and any scikit-learn regressor. Each gives one column."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from relpipe._core.evidence import Features, Floats, Ints
from relpipe._learners.base import Classifier, Conditional, Examples, Prior
from relpipe._learners.scaling import Scaling
from relpipe._learners.scikit_learn import as_accepted, fitted_clone

_PENALTIES = np.logspace(-2, 5, 15)
_MOST_DECOMPOSED, _WIDE_PENALTY = 2000, 3.0  # rows or columns, whichever are fewer
_MOST_CELLS = 4_000_000  # on which the penalty is chosen
WILD = 3  # times the known range. A line is followed so far outside it, and any value further out is taken for a slip
_MOST_ROUNDS, _PATIENCE, _FEWEST_TO_STOP = 600, 30, 50


@dataclass(frozen=True)
class Ridge:
    """A linear model of the scaled features, and of the numbers as they are, so that a straight line is one."""

    scaling: Scaling
    low: Floats  # of each number in the known rows
    high: Floats
    weights: Floats  # (the scaled features and then the numbers, 1)
    intercept: float

    def tamed(self, used: Floats) -> Floats:
        """Bring wild values of the numbers in use back to their known range."""
        within = np.clip(used, self.low, self.high)
        return np.where(np.abs(used - within) > WILD * (self.high - self.low), within, used)

    def inputs(self, features: Features) -> sparse.csr_array | Floats:
        scaling = self.scaling
        numbers = features.numbers.copy()
        numbers[:, scaling.numbers] = self.tamed(numbers[:, scaling.numbers])
        plain = (numbers[:, scaling.numbers] - scaling.center) / scaling.spread
        return scaling.apply(
            replace(features, numbers=numbers), np.nan_to_num(plain) * scaling.scale[: len(scaling.numbers)]
        )

    def given(self, features: Features) -> Conditional:
        predicted = self.inputs(features) @ self.weights + self.intercept
        return lambda rows, neighbors: np.asarray(predicted[rows])


def fit_linear(examples: Examples, seed: int) -> Classifier:
    """Fit ridge regression, with the penalty that leave-one-out validation prefers."""
    from sklearn import linear_model

    features, values = examples.features, _values(examples)
    scaling = Scaling.fit(features, examples.labels)
    numbers = features.numbers[:, scaling.numbers]
    low, high = np.nanmin(numbers, axis=0, initial=np.inf), np.nanmax(numbers, axis=0, initial=-np.inf)
    matrix = Ridge(scaling, low, high, np.zeros((0, 1)), 0.0).inputs(features)
    if not matrix.shape[1] or len(values) < 3:
        return Prior(values.mean(keepdims=True))
    step = max(int(np.prod(matrix.shape)) // _MOST_CELLS, 1) if matrix.shape[1] <= _MOST_DECOMPOSED else 1
    model = linear_model.Ridge(_WIDE_PENALTY)
    if min(matrix.shape) <= _MOST_DECOMPOSED:
        model = linear_model.RidgeCV(_PENALTIES).fit(matrix[::step], values[::step])
        model = linear_model.Ridge(model.alpha_) if step > 1 else model
    if not hasattr(model, "coef_"):
        model.fit(matrix, values)
    return Ridge(scaling, low, high, model.coef_[:, None], float(model.intercept_))


@dataclass(frozen=True)
class BoostedNumbers:
    """A fitted LightGBM regressor."""

    booster: Any

    def given(self, features: Features) -> Conditional:
        content = sparse.csr_matrix(features.matrix())
        return lambda rows, neighbors: np.asarray(self.booster.predict(content[rows], num_threads=1))[:, None]


def fit_boosted(examples: Examples, seed: int) -> Classifier:
    """Fit boosted trees, for as many rounds as were best on a fifth of the rows. Noise then gets hardly any."""
    from relpipe._learners.boosted import sized_parameters
    from relpipe._learners.lightgbm_import import lightgbm

    matrix, values = sparse.csr_matrix(examples.features.matrix()), _values(examples)
    if not matrix.shape[1] or len(values) < 3:
        return Prior(values.mean(keepdims=True))
    parameters, rounds = sized_parameters(1, matrix.shape, seed) | {"feature_fraction": 0.8}, _PATIENCE
    parameters["min_data_in_leaf"] = int(np.clip(len(values) // 50, 1, 20))
    if len(values) >= _FEWEST_TO_STOP:
        held = np.random.default_rng(seed).permutation(len(values)) % 5 == 0
        training, stopping = (lightgbm.Dataset(matrix[rows], values[rows]) for rows in (~held, held))
        stop = lightgbm.early_stopping(_PATIENCE, verbose=False)
        rounds = lightgbm.train(parameters, training, _MOST_ROUNDS, [stopping], callbacks=[stop]).best_iteration
    return BoostedNumbers(lightgbm.train(parameters, lightgbm.Dataset(matrix, values), rounds))


@dataclass(frozen=True)
class SklearnRegressor:
    """A fitted scikit-learn regressor, with the scaling of its inputs."""

    scaling: Scaling
    regressor: Any

    def given(self, features: Features) -> Conditional:
        def conditional(rows: Ints, neighbors: Floats) -> Floats:
            matrix = as_accepted(self.scaling.apply(features.take(rows)), self.regressor)
            return np.asarray(self.regressor.predict(matrix) if len(rows) else [], float).reshape(-1, 1)

        return conditional


def fit_scikit_learn(template: Any, examples: Examples, seed: int) -> Classifier:
    """Fit a clone of the caller's regressor."""
    scaling, values = Scaling.fit(examples.features, examples.labels), _values(examples)
    matrix = scaling.apply(examples.features)
    if not matrix.shape[1]:
        return Prior(values.mean(keepdims=True))
    return SklearnRegressor(scaling, fitted_clone(template, matrix, values, seed))


def _values(examples: Examples) -> Floats:
    assert examples.values is not None
    return examples.values
