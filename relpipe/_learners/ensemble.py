"""The learner for history: extremely randomized boosted trees, averaged with a linear model of the features' quantiles.

History has hundreds of features that say much the same, and shifts with time. Both parts are smooth enough to bear
that, and they err in different ways. The number of trees is chosen on the latest rows.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy import linalg, special

from relpipe._core import parallel
from relpipe._core.evidence import Features, Floats, Ints, Mask, Values
from relpipe._learners import lightgbm_wrapper
from relpipe._learners.base import Classifier, Conditional, Examples, Prior, column_support, softmax, spread_over
from relpipe._learners.lightgbm_wrapper import EarlyStopping, Loss, TreeExamples, TreeSettings
from relpipe._learners.solvers import newton
from relpipe._validation.comparison import SURE, beats_luck

if TYPE_CHECKING:
    from lightgbm import Booster

_FEWEST_EXAMPLES = 20  # below which the prior is predicted
_LATEST_SHARE = 0.2  # of the examples, on which the number of trees is chosen
_FAR_BETTER = 0.1  # of the trees' loss. If the linear part adds more than this to it, the trees stand alone
_BLOCK_ROWS = 20_000  # that are predicted at once

_CACHED_ROWS = 256  # that are turned from rows into columns at once

_KNOTS = 17  # quantiles of each input, between which its rank is interpolated
_KNOT_ROWS = 5000  # on which quantiles and bins are measured
_MOST_INDICATORS = 200  # since the inputs are dense
_LEAST_SUPPORT = 0.005  # the share of the examples that must have an indicator
_LARGEST_SINGLE = 1e38  # about the largest number of single precision
_RANK_LIMIT = 3**0.5  # values that are spread evenly this far to both sides of 0 have a variance of 1

_LINEAR_PENALTY = 5.0  # in rows, for each input
_LOGISTIC_CURVATURE = 0.25  # of the log loss at even odds, which puts that penalty on the scale of log-odds
_LOGISTIC_TOLERANCE = 1e-3  # of the solver. So strong a penalty needs no finer one

_MOST_TREES = 400
_PATIENCE = 25  # rounds without a gain
_FEW_EXAMPLES = 20_000  # up to which smaller steps cost little
_SMALL_STEP = 0.05  # the learning rate up to there
_LARGE_STEP = 0.1  # and past it
_EXAMPLES_PER_LEAF = 3000  # for each of which a tree gets one more leaf
_LEAF_RANGE = (7, 31)  # leaves of a tree
_EXAMPLES_PER_LEAF_ROW = 50  # for each of which a leaf needs one more row
_LEAF_SIZE_RANGE = (2, 30)  # rows that a leaf needs
_LEAF_PENALTY = 10.0  # on the square of a leaf's value
_BINS = 63  # of each input
_COLUMN_SHARE = 0.3  # of the inputs, that a tree reads
_FEWEST_COLUMNS = 12  # that it reads, so that it can find interactions
_MOST_COLUMNS = 120  # that it reads, which bounds the time


@dataclass(frozen=True)
class Quantiles:
    """The inputs of both parts: all numbers and the common indicators, and each one's quantile among the examples."""

    indicators: Ints
    knots: Floats  # (inputs, levels): the values at evenly spaced quantiles
    ranges: Floats  # (4, inputs or none): for a number, each input's lowest, highest and mean value, and its spread

    @classmethod
    def of(cls, features: Features) -> Quantiles:
        """Pick the common indicators, and measure the quantiles of all inputs on a sample of the rows."""
        support = column_support(features.indicators)
        commonest = np.argsort(-support, kind="stable")[:_MOST_INDICATORS]
        indicators = np.sort(commonest[support[commonest] >= max(_LEAST_SUPPORT * len(features), 2)])
        sample = np.random.default_rng(0).permutation(len(features))[:_KNOT_ROWS]
        ordered = np.sort(_dense_inputs(features.take(sample), indicators), axis=0)  # blanks come last
        last_filled = np.maximum(np.count_nonzero(~np.isnan(ordered), axis=0) - 1, 0)
        positions = np.outer(np.linspace(0, 1, _KNOTS), last_filled).round().astype(int)
        knots = np.nan_to_num(np.take_along_axis(ordered, positions, axis=0).T)
        return cls(indicators, knots.astype(np.float64), np.zeros((4, 0)))

    def with_values(self, inputs: Floats) -> Quantiles:
        """Give the linear part the values too. Next month's spend is a multiple of last month's, not of its rank."""
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # of a column that is all blank
            ranges = [
                np.nanmin(inputs, axis=0),
                np.nanmax(inputs, axis=0),
                np.nanmean(inputs, axis=0, dtype=np.float64),
                np.nanstd(inputs, axis=0, dtype=np.float64),
            ]
        return replace(self, ranges=np.nan_to_num(np.array(ranges, np.float64), posinf=0))

    def inputs(self, features: Features) -> Floats:
        """Return what the trees read."""
        return _dense_inputs(features, self.indicators)

    def ranked(self, inputs: Floats) -> Floats:
        """Return what the linear part reads: the inputs' quantiles, with a blank in the middle, and any values."""
        ranks = np.zeros(inputs.shape, np.float32, order="F")
        levels = np.linspace(-_RANK_LIMIT, _RANK_LIMIT, self.knots.shape[1])
        for column, knots in enumerate(self.knots):
            values, value_of_knot = np.unique(knots, return_inverse=True)
            mean_levels = np.bincount(value_of_knot, levels) / np.bincount(value_of_knot)
            ranks[:, column] = np.interp(inputs[:, column], values, mean_levels)
        ranks[np.isnan(inputs)] = 0
        if not self.ranges.size:
            return ranks
        low, high, mean, spread = self.ranges.astype(np.float32)
        standardized = (inputs.clip(low, high) - mean) / np.where(spread > 0, spread, np.inf)
        return np.hstack([ranks, np.nan_to_num(standardized)])


@dataclass(frozen=True)
class Ensemble:
    """A fitted ensemble. It has one score for a number or for two classes, and else one for each `present` class."""

    quantiles: Quantiles
    booster: Booster
    weights: Floats  # (inputs, scores), times the linear part's share
    intercept: Floats
    tree_share: float
    present: Ints  # empty for a number
    classes: int

    def given(self, features: Features) -> Conditional:
        def conditional(rows: Ints, neighbors: Floats) -> Floats:
            if not len(rows):
                return np.zeros((0, self.classes))
            blocks = parallel.blocks(len(rows), _BLOCK_ROWS)
            return np.vstack(parallel.each(lambda block: self._predict(features.take(rows[block])), blocks))

        return conditional

    def _predict(self, features: Features) -> Floats:
        inputs = self.quantiles.inputs(features)
        trees = lightgbm_wrapper.raw_scores(self.booster, inputs)
        linear = self.quantiles.ranked(inputs) @ self.weights if self.weights.any() else 0
        scores = self.tree_share * trees + linear + self.intercept
        if not len(self.present):
            return scores
        return spread_over(softmax(_of_every_class(scores)), self.present, self.classes)


class _Goal(NamedTuple):
    """What both parts learn, which is classes or a number."""

    truth: Values
    tree_loss: Loss
    trees_per_round: int
    fit_linear: Callable[[Floats, Values], tuple[Floats, Floats]]  # gives the weights and the intercepts
    losses: Callable[[Floats, Values], Floats]  # of each row, given its scores


def fit(examples: Examples, seed: int) -> Classifier:
    """Fit the ensemble to classes."""
    present, labels = np.unique(examples.labels, return_inverse=True)
    if len(labels) < _FEWEST_EXAMPLES or len(present) < 2:
        return Prior(examples.prior)
    goal = _Goal(
        labels,
        lightgbm_wrapper.log_loss(len(present)),
        trees_per_round=1 if len(present) == 2 else len(present),
        fit_linear=partial(_fit_logistic, len(present)),
        losses=_log_losses,
    )
    ensemble = _fit_both_parts(examples, goal, seed)
    return replace(ensemble, present=present, classes=len(examples.classes))


def fit_numbers(examples: Examples, seed: int) -> Classifier:
    """Fit the ensemble to a number."""
    values = examples.values
    assert values is not None
    if len(values) < _FEWEST_EXAMPLES or np.ptp(values) == 0:
        return Prior(values.mean(keepdims=True))
    tree_loss = lightgbm_wrapper.ABSOLUTE_ERROR if examples.medians else lightgbm_wrapper.SQUARED_ERROR
    goal = _Goal(values, tree_loss, trees_per_round=1, fit_linear=_fit_ridge, losses=_squared_errors)
    return _fit_both_parts(examples, goal, seed)


def _fit_both_parts(examples: Examples, goal: _Goal, seed: int) -> Ensemble:
    """Choose the number of trees and the linear part's share on the latest examples, and then learn from all."""
    truth = goal.truth
    quantiles = Quantiles.of(examples.features)
    inputs = quantiles.inputs(examples.features)
    if examples.values is not None:
        quantiles = quantiles.with_values(inputs)
    is_late = _latest(examples, seed)
    most_trees = min(_MOST_TREES, lightgbm_wrapper.affordable_trees(examples.scored or 1))
    stopping = EarlyStopping(max(most_trees // goal.trees_per_round, 2 * _PATIENCE), _PATIENCE)
    settings = _tree_settings(goal.tree_loss, inputs, seed)
    trial, booster = lightgbm_wrapper.train_trial_and_final(TreeExamples(inputs, truth), is_late, settings, stopping)

    ranked = quantiles.ranked(inputs)
    weights, intercept = goal.fit_linear(ranked[~is_late], truth[~is_late])
    of_trees = lightgbm_wrapper.raw_scores(trial, inputs[is_late])
    of_both = (ranked[is_late] @ weights + intercept + of_trees) / 2
    share = _linear_share(goal.losses(of_trees, truth[is_late]), goal.losses(of_both, truth[is_late]))
    if share:
        weights, intercept = goal.fit_linear(ranked, truth)
    return Ensemble(quantiles, booster, share * weights, share * intercept, 1 - share, examples.labels[:0], classes=1)


def _dense_inputs(features: Features, indicators: Ints) -> Floats:
    """Return the inputs in single precision. They lie column after column, as they are read."""
    count = len(features.number_names)
    inputs = np.empty((len(features), count + len(indicators)), np.float32, order="F")
    for rows in parallel.blocks(len(features), _CACHED_ROWS):
        inputs[rows, :count] = features.numbers[rows].clip(-_LARGEST_SINGLE, _LARGEST_SINGLE)
    inputs[:, count:] = features.indicators[:, indicators].astype(np.float32).toarray(order="F")
    return inputs


def _tree_settings(loss: Loss, inputs: Floats, seed: int) -> TreeSettings:
    row_count, column_count = inputs.shape
    column_share = np.clip(_COLUMN_SHARE, _FEWEST_COLUMNS / column_count, _MOST_COLUMNS / column_count)
    return TreeSettings(
        loss,
        seed,
        learning_rate=_SMALL_STEP if row_count <= _FEW_EXAMPLES else _LARGE_STEP,
        leaves=int(np.clip(row_count // _EXAMPLES_PER_LEAF, *_LEAF_RANGE)),
        rows_per_leaf=int(np.clip(row_count // _EXAMPLES_PER_LEAF_ROW, *_LEAF_SIZE_RANGE)),
        penalty=_LEAF_PENALTY,
        column_share=min(float(column_share), 1.0),
        random_cuts=True,
        bins=_BINS,
        rows_per_bin=1,
        rows_to_find_bins=_KNOT_ROWS,
    )


def _latest(examples: Examples, seed: int) -> Mask:
    """Return the examples to stop on: the last fifth in time or, if the rows to predict are no later, a random one."""
    count = len(examples.labels)
    times = np.zeros(count) if examples.times is None else np.nan_to_num(examples.times, nan=-np.inf)
    order = np.lexsort((np.random.default_rng(seed).random(count), times))
    return np.isin(np.arange(count), order[-round(_LATEST_SHARE * count) :])


def _linear_share(losses_of_trees: Floats, losses_of_both: Floats) -> float:
    """Return a half, unless the trees alone are far better, as they are at thresholds and interactions.

    Finer shares did worse on later rows than on those that they were chosen on.
    """
    gains = losses_of_both - losses_of_trees
    if gains.mean() > _FAR_BETTER * losses_of_trees.mean() and beats_luck(gains, SURE):
        return 0.0
    return 0.5


def _of_every_class(scores: Floats) -> Floats:
    """Give the first of two classes its score of zero."""
    return scores if scores.shape[1] > 1 else np.hstack([np.zeros_like(scores), scores])


def _log_losses(scores: Floats, labels: Values) -> Floats:
    return np.asarray(-special.log_softmax(_of_every_class(scores), axis=1)[np.arange(len(labels)), labels])


def _squared_errors(scores: Floats, values: Values) -> Floats:
    return np.asarray(np.square(scores[:, 0] - values))


def _fit_ridge(ranked: Floats, values: Values) -> tuple[Floats, Floats]:
    penalty = _LINEAR_PENALTY * ranked.shape[1]
    center = ranked.mean(axis=0, dtype=np.float64)
    gram = ranked.T @ ranked - len(values) * np.outer(center, center) + penalty * np.eye(len(center))
    weights = linalg.solve(gram, ranked.T @ (values - values.mean()).astype(np.float32))[:, None]
    return weights, values.mean() - center @ weights


def _fit_logistic(class_count: int, ranked: Floats, labels: Values) -> tuple[Floats, Floats]:
    absent = np.setdiff1d(np.arange(class_count), labels)
    if len(absent):  # each gets one example in the middle, so that it has a score
        ranked = np.vstack([ranked, np.zeros((len(absent), ranked.shape[1]), np.float32)])
        labels = np.concatenate([labels, absent])
    solved = newton.solve(ranked, labels, _LOGISTIC_CURVATURE * _LINEAR_PENALTY * ranked.shape[1], _LOGISTIC_TOLERANCE)
    return solved[:-1], solved[-1]
