"""The learner for history: extremely randomized boosted trees, averaged with a linear model of the features' quantiles.

History has hundreds of features that say much the same, and shifts with time. Both parts are smooth enough to bear
that, and they err in different ways. The number of trees is chosen on the latest rows.
"""

from __future__ import annotations

import warnings
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from scipy import linalg, special

from relpipe._core import parallel
from relpipe._core.evidence import Features, Floats, Ints, Mask, Values
from relpipe._learners.base import Classifier, Conditional, Examples, Prior, column_support, softmax, spread_over
from relpipe._learners.boosted import affordable_trees, common_parameters

if TYPE_CHECKING:
    from lightgbm import Booster

_KNOTS, _KNOT_ROWS = 17, 5000
_MOST_INDICATORS, _LEAST_SUPPORT = 200, 0.005
_PENALTY = 5.0  # for each feature, in rows
_LATEST, _FEWEST_EXAMPLES = 0.2, 20
_MOST_ROUNDS, _PATIENCE, _FEATURES_PER_TREE = 400, 25, 120
_FAR_BETTER = 0.1  # of the loss
_SMALL = 20_000  # examples, up to which smaller steps cost little
_BLOCK = 20_000


@dataclass(frozen=True)
class Quantiles:
    """The inputs of both parts: all numbers and the common indicators, and each one's quantile among the examples."""

    indicators: Ints
    knots: Floats  # (inputs, levels): the values at evenly spaced quantiles
    ranges: Floats  # (4, inputs or none): for a number, each input's lowest, highest and mean value, and its spread

    @classmethod
    def of(cls, features: Features) -> Quantiles:
        support = column_support(features.indicators)
        common = np.argsort(-support, kind="stable")[:_MOST_INDICATORS]
        indicators = np.sort(common[support[common] >= max(_LEAST_SUPPORT * len(features), 2)])
        rows = np.random.default_rng(0).permutation(len(features))[:_KNOT_ROWS]
        ordered = np.sort(
            cls(indicators, np.zeros(0), np.zeros(0)).inputs(features.take(rows)), axis=0
        )  # blanks come last
        last = np.maximum(np.count_nonzero(~np.isnan(ordered), axis=0) - 1, 0)
        places = np.outer(np.linspace(0, 1, _KNOTS), last).round().astype(int)
        return cls(
            indicators,
            np.nan_to_num(np.take_along_axis(ordered, places, axis=0).T).astype(np.float64),
            np.zeros((4, 0)),
        )

    def with_values(self, inputs: Floats) -> Quantiles:
        """Give the linear part the values too. Next month's spend is a multiple of last month's, not of its rank."""
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # of a column that is all blank
            found = [it(inputs, axis=0) for it in (np.nanmin, np.nanmax)]
            found += [it(inputs, axis=0, dtype=np.float64) for it in (np.nanmean, np.nanstd)]
        return replace(self, ranges=np.nan_to_num(np.array(found, np.float64), posinf=0))

    def inputs(self, features: Features) -> Floats:
        numbers = features.numbers.clip(-1e38, 1e38).astype(np.float32)
        return np.hstack([numbers, features.indicators[:, self.indicators].astype(np.float32).toarray()])

    def ranked(self, inputs: Floats) -> Floats:
        """Return the inputs' quantiles, scaled to a variance of about 1. A blank lies in the middle."""
        result, levels = (
            np.zeros(inputs.shape, np.float32, order="F"),
            np.linspace(-(3**0.5), 3**0.5, self.knots.shape[1]),
        )
        for at, knots in enumerate(self.knots):
            values, tied = np.unique(knots, return_inverse=True)
            result[:, at] = np.interp(inputs[:, at], values, np.bincount(tied, levels) / np.bincount(tied))
        result[np.isnan(inputs)] = 0
        if not self.ranges.size:
            return result
        low, high, mean, spread = self.ranges.astype(np.float32)
        return np.hstack(
            [result, np.nan_to_num((inputs.clip(low, high) - mean) / np.where(spread > 0, spread, np.inf))]
        )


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
        def predict(rows: Ints) -> Floats:
            inputs = self.quantiles.inputs(features.take(rows))
            trees = np.reshape(self.booster.predict(inputs, raw_score=True, num_threads=1), (len(rows), -1))
            linear = self.quantiles.ranked(inputs) @ self.weights if self.weights.any() else 0
            scores = self.tree_share * trees + linear + self.intercept
            return spread_over(softmax(_of_all(scores)), self.present, self.classes) if len(self.present) else scores

        def conditional(rows: Ints, neighbors: Floats) -> Floats:
            blocks = [rows[block] for block in parallel.blocks(len(rows), _BLOCK)] if len(rows) else []
            return np.vstack([np.zeros((0, self.classes)), *parallel.each(predict, blocks)])

        return conditional


def fit(examples: Examples, seed: int) -> Classifier:
    """Choose the number of trees on the latest examples, and then learn from all."""
    from relpipe._learners.lightgbm_import import lightgbm

    present, labels = np.unique(examples.labels, return_inverse=True)
    truth, count = (labels, len(present)) if examples.values is None else (examples.values, 1)
    if len(truth) < _FEWEST_EXAMPLES or np.ptp(truth) == 0:
        return Prior(examples.prior if count > 1 or examples.values is None else truth.mean(keepdims=True))
    quantiles = Quantiles.of(examples.features)
    inputs = quantiles.inputs(examples.features)
    quantiles = quantiles.with_values(inputs) if count == 1 else quantiles
    ranked, late = quantiles.ranked(inputs), _latest(examples, seed)
    parameters = common_parameters(count, seed) | {
        **{"extra_trees": True, "lambda_l2": 10.0, "max_bin": 63, "min_data_in_bin": 1},
        "learning_rate": 0.05 if len(truth) <= _SMALL else 0.1,
        "num_leaves": int(np.clip(len(truth) // 3000, 7, 31)),
        "min_data_in_leaf": int(np.clip(len(truth) // 50, 2, 30)),
        "feature_fraction": float(np.clip(12 / inputs.shape[1], min(0.3, _FEATURES_PER_TREE / inputs.shape[1]), 1)),
        **({"objective": "l1"} if examples.medians else {}),
        "bin_construct_sample_cnt": _KNOT_ROWS,
    }
    whole = lightgbm.Dataset(inputs, truth, params=parameters).construct()
    early, stopping = (whole.subset(np.flatnonzero(rows).tolist()) for rows in (~late, late))
    most = max(min(_MOST_ROUNDS, affordable_trees(examples.scored or 1)) // (count if count > 2 else 1), 2 * _PATIENCE)
    trial = lightgbm.train(
        parameters, early, most, [stopping], callbacks=[lightgbm.early_stopping(_PATIENCE, verbose=False)]
    )
    trees = np.reshape(trial.predict(inputs[late], raw_score=True, num_threads=1), (late.sum(), -1))
    weights, intercept = _fit_linear(ranked[~late], truth[~late], count)
    share = _linear_share(ranked[late] @ weights + intercept, trees, truth[late], count)
    weights, intercept = _fit_linear(ranked, truth, count) if share else (weights, intercept)
    booster = lightgbm.train(parameters, whole, trial.best_iteration)
    classes = (present, len(examples.classes)) if count > 1 else (present[:0], 1)
    return Ensemble(quantiles, booster, share * weights, share * intercept, 1 - share, *classes)


def _latest(examples: Examples, seed: int) -> Mask:
    """Return the examples to stop on: the last fifth in time or, if the rows to predict are no later, a random one."""
    count = len(examples.labels)
    times = np.zeros(count) if examples.times is None else np.nan_to_num(examples.times, nan=-np.inf)
    order = np.lexsort((np.random.default_rng(seed).random(count), times))
    return np.isin(np.arange(count), order[-round(_LATEST * count) :])


def _linear_share(linear: Floats, trees: Floats, truth: Values, count: int) -> float:
    """Return a half, unless the trees alone are far better, as they are at thresholds and interactions.

    Finer shares did worse on later rows than on those that they were chosen on.
    """
    alone = _losses(trees, truth, count)
    lost = _losses((linear + trees) / 2, truth, count) - alone
    return 0.0 if lost.mean() > max(_FAR_BETTER * alone.mean(), 3 * lost.std() / np.sqrt(len(lost))) else 0.5


def _of_all(scores: Floats) -> Floats:
    """Give the first of two classes its score of zero."""
    return scores if scores.shape[1] > 1 else np.hstack([np.zeros_like(scores), scores])


def _losses(scores: Floats, truth: Values, count: int) -> Floats:
    if count == 1:
        return np.asarray(np.square(scores[:, 0] - truth))
    return np.asarray(-special.log_softmax(_of_all(scores), axis=1)[np.arange(len(truth)), truth])


def _fit_linear(ranked: Floats, truth: Values, count: int) -> tuple[Floats, Floats]:
    """Return the weights and the intercepts of a ridge regression or a logistic one."""
    penalty = _PENALTY * ranked.shape[1]
    if count == 1:
        center = ranked.mean(axis=0, dtype=np.float64)
        gram = ranked.T @ ranked - len(truth) * np.outer(center, center) + penalty * np.eye(len(center))
        weights = linalg.solve(gram, ranked.T @ (truth - truth.mean()).astype(np.float32))[:, None]
        return weights, truth.mean() - center @ weights
    from sklearn.linear_model import LogisticRegression

    from relpipe._learners.logistic import fit_penalized

    absent = np.setdiff1d(np.arange(count), truth)  # each gets one example in the middle, so that it has a score
    rows = np.vstack([ranked, np.zeros((len(absent), ranked.shape[1]), np.float32)]) if len(absent) else ranked
    model = LogisticRegression(max_iter=60, tol=1e-3)
    fit_penalized(model, rows, np.concatenate([truth, absent]), 4 / penalty)
    return model.coef_.T.astype(np.float64), model.intercept_.astype(np.float64)
