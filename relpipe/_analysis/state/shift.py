"""The second sign of today's state: a column that sharpens past predictions moves the mean of today's.

An honest column tells rows apart, and leaves their mean where the history put it. One that held the future of past rows
holds none of today's, and so makes them all look alike: as if none of them will come back, or all.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from relpipe._analysis.state.sample import StateSample
from relpipe._core import parallel
from relpipe._core.evidence import Floats, Ints
from relpipe._learners import lightgbm_wrapper as boosting
from relpipe._validation.comparison import SURE, beats_luck

# Small trees, since a leak is plain to see and many must be grown.
_TREES = boosting.TreeSettings(
    boosting.SQUARED_ERROR, seed=0, learning_rate=0.2, leaves=6, rows_per_leaf=30, penalty=30.0, bins=63
)
_ROUNDS = 30
_CARRIED_ON = 8  # of a model's inputs, which the next one gets too, so that it can compare a column with them
_PERIODS = 10
_STANDARD_ERRORS = 4.0
_LEAST_SHIFT = 0.045  # standard deviations of the outcome
_DAMPING = 0.25  # of a move of the history's own predictions, which an honest column may take back


class Shift(NamedTuple):
    """How far a column moves the mean prediction for today's rows, in standard deviations of the outcome."""

    size: float
    share_of_effect: float  # over the standard deviation of what the column adds to past predictions
    since_before: float  # likewise, but from the rows just before and not from all earlier ones


@dataclass(frozen=True)
class CrossFit:
    """Predictions of one outcome for all rows of a sample, each by trees that did not learn from that row."""

    sample: StateSample
    outcome: Floats
    predictions: Floats
    carried: Floats  # the inputs that mattered most so far
    gains: Floats  # of each of the inputs that were added last
    before: "CrossFit | None" = None  # the fit without those inputs

    @classmethod
    def constant(cls, sample: StateSample, outcome: Floats) -> "CrossFit":
        rows = len(sample.times)
        return cls(sample, outcome, np.zeros(rows), np.zeros((rows, 0)), np.zeros(0))

    def adding(self, added: Floats) -> "CrossFit":
        """Return the fit whose trees correct this one's with some more inputs."""
        inputs = np.column_stack([added, self.carried, self.predictions])
        learned_from = self.sample.learned_from
        half_of_row = np.random.default_rng(0).integers(2, size=len(inputs))
        residuals = self.outcome - self.predictions[learned_from]

        def of_half(half: int) -> tuple[Floats, Floats]:
            is_other = half_of_row[learned_from] != half
            examples = boosting.TreeExamples(inputs[learned_from[is_other]], residuals[is_other])
            booster = boosting.train(examples, _TREES, _ROUNDS)
            return boosting.predict(booster, inputs[half_of_row == half]), booster.feature_importance("gain")

        predictions = self.predictions.copy()
        gains = np.zeros(added.shape[1])
        for half, (corrections, its_gains) in enumerate(parallel.each(of_half, (0, 1))):
            predictions[half_of_row == half] += corrections
            gains += its_gains[: added.shape[1]]
        best = np.argsort(-gains, kind="stable")[:_CARRIED_ON]
        return CrossFit(self.sample, self.outcome, predictions, np.hstack([self.carried, added[:, best]]), gains, self)

    @property
    def is_sharper(self) -> bool:
        """Whether the last inputs tell something of the outcome, by more than luck."""
        effects, residuals = self._effects_and_residuals()
        return beats_luck((effects - effects.mean()) * (residuals - residuals.mean()), SURE)

    def shift(self) -> Shift | None:
        """Return how far the last inputs move today's mean, beyond chance and the seasons, or None if they do not."""
        assert self.before
        sample = self.sample
        past, residuals = self._effects_and_residuals()
        effects = self.predictions - self.before.predictions
        today = effects[sample.is_today]
        shift = float(today.mean() - past.mean())

        base = self.before.predictions
        moved = float(base[sample.is_today].mean() - base[sample.learned_from].mean())
        taken_back = _DAMPING * abs(moved) if shift * moved < 0 else 0.0
        unexplained = abs(shift) - taken_back - _foreseen_swings(sample.times[sample.learned_from], past, residuals)
        standard_error = np.sqrt(past.var() / len(past) + today.var() / len(today))
        if unexplained < _LEAST_SHIFT or abs(shift) < _STANDARD_ERRORS * standard_error:
            return None
        since_before = np.sign(shift) * (today.mean() - effects[sample.is_before].mean())
        return Shift(abs(shift), unexplained / past.std(), float(since_before / past.std()))

    def _effects_and_residuals(self) -> tuple[Floats, Floats]:
        """Return what the last inputs add to the predictions of past rows, and what was left to explain before."""
        assert self.before
        rows = self.sample.learned_from
        base = self.before.predictions[rows]
        return self.predictions[rows] - base, self.outcome - base


def equal_periods(times: Floats, count: int) -> Ints:
    """Return the number of each time's period, where the periods have about equally many rows."""
    return np.searchsorted(np.quantile(times, np.linspace(0, 1, count + 1)[1:-1]), times)


def _foreseen_swings(times: Floats, effects: Floats, residuals: Floats) -> float:
    """Return how far a column has moved the mean of a past period rightly, as the weather does with the seasons."""
    period_of_row = equal_periods(times, _PERIODS)
    sizes = np.bincount(period_of_row)
    effect_means, residual_means = (
        np.bincount(period_of_row, values - values.mean()) / np.maximum(sizes, 1) for values in (effects, residuals)
    )
    by_chance = np.count_nonzero(sizes) / len(times) * max(float(np.cov(effects, residuals)[0, 1]), 0)
    covariance = float(np.average(effect_means * residual_means, weights=sizes)) - by_chance
    return float(np.sqrt(max(covariance, 0)))


def with_cohorts(sample: StateSample, columns: Sequence[int]) -> Floats:
    """Return some features, and the day of each row's first event. Newer rows may simply differ from older ones."""
    inputs = sample.inputs
    ages = [column for column in columns if inputs.features[column].name.startswith("since_first(")]
    return np.column_stack([inputs.matrix[:, columns], sample.times[:, None] - np.nan_to_num(inputs.matrix[:, ages])])
