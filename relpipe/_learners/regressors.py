"""The learners of numbers: ridge regression, boosted trees, and any scikit-learn regressor. Each gives one column."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from relpipe._core.evidence import Features, Floats, Ints
from relpipe._learners import lightgbm_wrapper
from relpipe._learners.base import Classifier, Conditional, Examples, Prior
from relpipe._learners.lightgbm_wrapper import EarlyStopping, TreeExamples, TreeSettings
from relpipe._learners.scaling import Scaling
from relpipe._learners.scikit_learn import as_accepted, fitted_clone
from relpipe._learners.solvers import ridge

WILD = 3  # times the known range. A line is followed so far outside it, and any value further out is taken for a slip
_FEWEST_EXAMPLES = 3  # below which the mean is predicted

_STOPPING = EarlyStopping(most_rounds=110, patience=12)
_FEWEST_TO_STOP = 50  # examples. With fewer, none can be spared to stop on
_ROUNDS_UNSTOPPED = 40  # that are then trained
_WATCH_ONE_IN = 5  # examples, to stop on
_HASTE = 3  # times the learning rate, in the trial that finds the number of rounds
_LONGER = 1.3  # times as long as that shows. Stopping on few rows is mostly too early
_EXAMPLES_PER_LEAF_ROW = 100  # for each of which a leaf needs one more row
_LEAF_SIZE_RANGE = (1, 10)  # rows that a leaf needs
_EXAMPLES_PER_LEAF = 250  # for each of which a tree gets one more leaf
_LEAF_RANGE = (12, 40)
_LEARNING_RATE = 0.07
_PENALTY = 2.0  # on the square of a leaf's value
_ROW_SHARE = 0.7  # of the examples, that a tree learns from
_NODE_SHARE = 0.35  # of the inputs, that a node reads
_FEWEST_INPUTS = 4  # that it reads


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


def fit_linear(examples: Examples, seed: int, penalty: float | None = None) -> Classifier:
    """Fit ridge regression. Unless a penalty is given, it has the one that leave-one-out validation prefers."""
    values = _values(examples)
    unfitted = _unfitted(examples)
    matrix = unfitted.inputs(examples.features)
    if not matrix.shape[1] or len(values) < _FEWEST_EXAMPLES:
        return Prior(values.mean(keepdims=True))
    line = ridge.fit(matrix, values, penalty)
    return replace(unfitted, weights=line.weights[:, None], intercept=line.intercept)


def best_penalty(examples: Examples) -> float | None:
    """Return the penalty that `fit_linear` would choose, for a caller that fits much the same examples many times."""
    values = _values(examples)
    matrix = _unfitted(examples).inputs(examples.features)
    return ridge.fit(matrix, values).penalty if matrix.shape[1] and len(values) >= _FEWEST_EXAMPLES else None


def _unfitted(examples: Examples) -> Ridge:
    scaling = Scaling.fit(examples.features, examples.labels)
    numbers = examples.features.numbers[:, scaling.numbers]
    low = np.nanmin(numbers, axis=0, initial=np.inf)
    high = np.nanmax(numbers, axis=0, initial=-np.inf)
    return Ridge(scaling, low, high, np.zeros((0, 1)), 0.0)


@dataclass(frozen=True)
class BoostedNumbers:
    """A fitted LightGBM regressor."""

    booster: Any

    def given(self, features: Features) -> Conditional:
        content = sparse.csr_matrix(features.matrix())
        return lambda rows, neighbors: lightgbm_wrapper.predict(self.booster, content[rows])[:, None]


def fit_boosted(examples: Examples, seed: int) -> Classifier:
    """Fit boosted trees, for as many rounds as were best on a fifth of the rows. Noise then gets hardly any."""
    matrix = sparse.csr_matrix(examples.features.matrix())
    values = _values(examples)
    if not matrix.shape[1] or len(values) < _FEWEST_EXAMPLES:
        return Prior(values.mean(keepdims=True))
    settings = TreeSettings(
        lightgbm_wrapper.SQUARED_ERROR,
        seed,
        _LEARNING_RATE,
        leaves=int(np.clip(len(values) // _EXAMPLES_PER_LEAF, *_LEAF_RANGE)),
        rows_per_leaf=int(np.clip(len(values) // _EXAMPLES_PER_LEAF_ROW, *_LEAF_SIZE_RANGE)),
        rows_per_bin=1,
        penalty=_PENALTY,
        row_share=_ROW_SHARE if len(values) >= _FEWEST_TO_STOP else 1.0,
        node_share=float(np.clip(_FEWEST_INPUTS / matrix.shape[1], _NODE_SHARE, 1)),
    )
    whole = TreeExamples(matrix, values)
    rounds = _ROUNDS_UNSTOPPED
    if len(values) >= _FEWEST_TO_STOP:
        is_watched = np.random.default_rng(seed).permutation(len(values)) % _WATCH_ONE_IN == 0
        hasty = replace(settings, learning_rate=_HASTE * _LEARNING_RATE)
        trial = lightgbm_wrapper.train_and_stop(whole.take(~is_watched), whole.take(is_watched), hasty, _STOPPING)
        rounds = round(_HASTE * _LONGER * trial.best_iteration)
    return BoostedNumbers(lightgbm_wrapper.train(whole, settings, rounds))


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
    scaling = Scaling.fit(examples.features, examples.labels)
    values = _values(examples)
    matrix = scaling.apply(examples.features)
    if not matrix.shape[1]:
        return Prior(values.mean(keepdims=True))
    return SklearnRegressor(scaling, fitted_clone(template, matrix, values, seed))


def _values(examples: Examples) -> Floats:
    assert examples.values is not None
    return examples.values
