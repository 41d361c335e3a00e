"""The score to expect on the rows to predict, with its interval, from what was predicted for held-out rows."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from relpipe._core.differences import TINY
from relpipe._core.evidence import TargetType
from relpipe._core.evidence.folds import Holdout, effective_size
from relpipe._core.names import in_figures
from relpipe._targets.metrics import METRICS
from relpipe._validation.acceptance import RARE
from relpipe._validation.validated import Validated, jackknife, score, with_best_constant

FEWEST_TESTED = 10  # rows, below which nothing is stated
_UPPER_QUANTILE = 0.975  # of a 95% interval
_FEWEST_DEGREES_OF_FREEDOM = 2  # with one, Student's t would make the interval say nothing
_PRESUMED_DRIFT = 0.025  # the standard deviation between periods or regions of a share near one half
_PRESUMED_PERIODS = 2  # the number of observed periods that this presumption weighs as much as
_LEAST_DOUBT = 0.15  # of a share's range or of a loss, by which rows that no tested row is like may do worse
_UPSIDE_OF_DOUBT = 0.5  # how much better they may do, relative to how much worse
_DOUBT_OF_TAIL = 0.5  # of a loss of squared errors, which the longest durations decide before any of them has ended
_OF_SQUARES = ("rmse", "r2")
_MOST_LOG_FACTOR = 5  # bounds a loss's interval at about 150 times the loss, either way
_LITTLE_GAIN = 0.1  # of the errors of the constant
_ROUNDING = 1e-9  # of a percentage
_IN_TARGET_UNITS = ("rmse", "mae")
_KEYS = ("metric", "estimate", "low", "high", "baseline", "split", "reason", "naive")


class Naive(dict[str, Any]):
    """The best rule of thumb on the same held-out rows. Its `name` and `score` can be read as attributes or as keys."""

    def __init__(self, name: str, score: float) -> None:
        super().__init__(name=name, score=score)

    def __reduce__(self) -> tuple[type["Naive"], tuple[str, float]]:
        return Naive, (self.name, self.score)

    @property
    def name(self) -> str:
        return str(self["name"])

    @property
    def score(self) -> float:
        return float(self["score"])


@dataclass(frozen=True, eq=False)
class Expected(Mapping[str, Any]):
    """How right the predictions will be. Its fields can be read as attributes or as keys."""

    metric: str
    estimate: float
    low: float  # of the 95% interval for the score on the rows to predict
    high: float
    baseline: float  # the score of the best constant
    split: str
    reason: str
    _constant: str | None = None  # that constant, as a sentence names it
    naive: Naive | None = None  # None where no rule of thumb beats that constant

    def __getitem__(self, key: str) -> Any:
        if key not in _KEYS:
            raise KeyError(key)
        return getattr(self, key)

    def __iter__(self) -> Iterator[str]:
        return iter(_KEYS)

    def __len__(self) -> int:
        return len(_KEYS)

    @property
    def _in_short(self) -> str:
        """The estimate alone, in words."""
        if self.metric == "accuracy":
            return f"about {_percent(self.estimate)} right"
        return f"{METRICS[self.metric].words} of about {self._figure(self.estimate)}"

    @property
    def _is_as_constant(self) -> bool:
        """Whether it is an accuracy that mostly shows how rare the other class is."""
        is_close = self.estimate - self.baseline <= _LITTLE_GAIN * (1 - self.baseline)
        return self.metric == "accuracy" and self.baseline >= 1 - RARE and is_close

    def _figure(self, value: float) -> str:
        return spelled_score(self.metric, value)

    @property
    def _interval(self) -> str:
        if self.metric == "accuracy":
            return f"{math.floor(100 * self.low + _ROUNDING)} to {math.ceil(100 * self.high - _ROUNDING)}"
        return f"{self._figure(self.low)} to {self._figure(self.high)}"

    def __str__(self) -> str:
        names_constant = self.metric == "accuracy" or self.metric in _IN_TARGET_UNITS
        answer = f"always {self._constant}" if names_constant else "the same answer to every row"
        against = f"{self._figure(self.baseline)} for {answer}"
        if METRICS[self.metric].gain(self.estimate, self.baseline) <= 0:
            against += ", which is no worse"
        if self.naive:
            figure = self._figure(self.naive.score)
            against += f"{',' * against.endswith('worse')} and {figure} for {self.naive.name}"
        return f"Expect {self._in_short} ({self._interval}), against {against}. {self.reason}"


def spelled_score(metric: str, value: float) -> str:
    """Write a score as a sentence gives it."""
    if metric == "accuracy":
        return _percent(value)
    return in_figures(value) if metric in _IN_TARGET_UNITS else f"{value:z.2f}"


def _percent(share: float) -> str:
    """Write a share as a whole percentage. Above 99% it has a decimal, and is never rounded up to all."""
    percentage = 100 * share
    if 99 < percentage < 100:
        return f"{math.floor(1000 * share) / 10:g}%"
    return f"{share:.0%}"


class _Uncertainty(NamedTuple):
    """How far the score on the rows to predict may lie from that on the held-out rows, by chance."""

    variance: float
    rows: float  # the number of independent rows whose mean varies as much as the difference of the two scores does
    critical_value: float  # the standard errors to either end of the interval


def expect(
    target: TargetType, metric: str, held_out: Validated, holdout: Holdout, naive: Naive | None = None
) -> Expected | None:
    """Return what to expect of a method that predicted this for the held-out rows, or None if they are too few."""
    if len(held_out.truth) < FEWEST_TESTED:
        return None
    estimate = score(target, metric, held_out)
    if math.isnan(estimate):
        return None
    always_the_same, constant = with_best_constant(target, metric, held_out)
    baseline = score(target, metric, always_the_same)
    uncertainty = _uncertainty(target, metric, held_out, holdout, estimate)

    # Rows that no tested row is like may do no better than the baseline.
    loss = _as_loss(metric, estimate)
    least_doubt = _LEAST_DOUBT if loss is None else _LEAST_DOUBT * loss
    doubt = holdout.unmatched * max(abs(estimate - baseline), least_doubt)
    if loss is not None and metric in _OF_SQUARES:
        doubt += _DOUBT_OF_TAIL * holdout.unfinished * loss
    if loss is None:
        low, high = _interval_of_a_share(estimate, uncertainty, doubt)
    elif metric == "r2":
        least_loss, most_loss = _interval_of_a_loss(loss, uncertainty, doubt)
        low = 1 - most_loss
        high = 1 - least_loss
    else:
        low, high = _interval_of_a_loss(loss, uncertainty, doubt)
    if metric == "accuracy" and holdout.asked:  # only whole rows can be right
        low = math.floor(low * holdout.asked) / holdout.asked
        high = math.ceil(high * holdout.asked) / holdout.asked
    naive = naive if naive and METRICS[metric].gain(naive.score, baseline) > 0 else None
    return Expected(metric, estimate, low, high, baseline, holdout.split, holdout.reason, constant, naive)


def _as_loss(metric: str, estimate: float) -> float | None:
    """Return a score as a loss, which is 0 at best and has no upper bound, or None if it is a share."""
    if metric == "r2":  # it has no lower bound, but what it leaves unexplained is a loss
        return 1 - estimate
    return estimate if METRICS[metric].is_loss else None


def _uncertainty(
    target: TargetType, metric: str, held_out: Validated, holdout: Holdout, estimate: float
) -> _Uncertainty:
    """Add up the sampling errors of the tested rows and of the rows to predict, and any drift between whole folds."""
    cluster_weights = held_out.by_cluster(np.ones(len(held_out.truth)))
    tested_clusters = effective_size(cluster_weights / held_out.weights.sum())
    bessel_correction = tested_clusters / max(tested_clusters - 1, 1)
    sampling_variance = _sampling_variance(target, metric, held_out, estimate) * bessel_correction
    rows = 1 / (1 / tested_clusters + 1 / holdout.asked_clusters)
    variance = sampling_variance * tested_clusters / rows
    if holdout.by_fold:
        variance += _drift_variance(target, metric, held_out, estimate, sampling_variance)
    degrees_of_freedom = max(tested_clusters - 1, _FEWEST_DEGREES_OF_FREEDOM)
    return _Uncertainty(variance, rows, float(special.stdtrit(degrees_of_freedom, _UPPER_QUANTILE)))


def _sampling_variance(target: TargetType, metric: str, held_out: Validated, estimate: float) -> float:
    """Return the variance of the score over samples of clusters: exactly for a mean, and else by the jackknife."""
    if score_of_each_row := METRICS[metric].of_rows:
        deviations = held_out.by_cluster(score_of_each_row(held_out.truth, held_out.predictions) - estimate)
        return float(np.square(deviations / held_out.weights.sum()).sum())
    return jackknife(held_out, lambda rows: score(target, metric, held_out, rows))


def _drift_variance(
    target: TargetType, metric: str, held_out: Validated, estimate: float, sampling_variance: float
) -> float:
    """Return the variance that comes of the rows to predict being yet another period or region.

    The periods are few, so what they show beyond sampling error is pooled with a presumed drift.
    """
    periods = np.unique(held_out.periods)
    scores = np.array([score(target, metric, held_out, held_out.periods == period) for period in periods])
    count = np.count_nonzero(~np.isnan(scores))
    squares_by_sampling = (count - 1) * count * sampling_variance
    observed_squares = max(np.nansum(np.square(scores - estimate)) - squares_by_sampling, 0)

    loss = _as_loss(metric, estimate)
    spread = math.sqrt(max(estimate * (1 - estimate), 0)) if loss is None else loss
    presumed_drift = _PRESUMED_DRIFT * 2 * spread  # the spread of a share of one half is a half
    between_periods = (_PRESUMED_PERIODS * presumed_drift**2 + observed_squares) / (_PRESUMED_PERIODS + count - 1)
    return float(between_periods * (1 + 1 / count))  # that of a new period, and that of the mean of the tested ones


def _interval_of_a_share(share: float, uncertainty: _Uncertainty, doubt: float) -> tuple[float, float]:
    """Return Wilson's interval for as many rows as the variance is worth, widened by a doubt."""
    rows = uncertainty.rows
    if uncertainty.variance > TINY and 0 < share < 1:
        rows = share * (1 - share) / uncertainty.variance
    shrinkage = uncertainty.critical_value**2 / rows
    center = share + shrinkage / 2
    margin = math.sqrt(max(shrinkage * share * (1 - share), 0) + shrinkage**2 / 4)
    low = min((center - margin) / (1 + shrinkage), share)
    high = max((center + margin) / (1 + shrinkage), share)
    return max(low - doubt, 0.0), min(high + _UPSIDE_OF_DOUBT * doubt, 1.0)


def _interval_of_a_loss(loss: float, uncertainty: _Uncertainty, doubt: float) -> tuple[float, float]:
    """Return an interval that is symmetric on the scale of the loss's logarithm, widened by a doubt."""
    margin = uncertainty.critical_value * math.sqrt(uncertainty.variance)
    factor = math.exp(min(margin / loss, _MOST_LOG_FACTOR)) if loss > 0 else 1.0
    return max(loss / factor - _UPSIDE_OF_DOUBT * doubt, 0.0), loss * factor + doubt
