"""The score to expect on the rows to predict, with its interval, from what was predicted for held-out rows."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from relpipe._core.evidence import TargetType
from relpipe._core.evidence.folds import Holdout, effective_size
from relpipe._core.names import in_figures
from relpipe._targets.metrics import METRICS
from relpipe._validation.validated import Validated, jackknife, score, with_best_constant

_FEWEST_TESTED = 10
_DRIFT = 0.025  # the standard deviation between periods or regions that is presumed, with the weight of two of them
_LEAST_DOUBT = 0.15
_KEYS = ("metric", "estimate", "low", "high", "baseline", "split", "reason")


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
        figure = in_figures(self.estimate) if self.metric in ("rmse", "mae") else f"{self.estimate:z.2f}"
        return f"{METRICS[self.metric].words} of about {figure}"

    def __str__(self) -> str:
        if self.metric == "accuracy":
            low, high = math.floor(100 * self.low + 1e-9), math.ceil(100 * self.high - 1e-9)
            figures = f"{self._in_short} ({low} to {high})"
            against = f"{_percent(self.baseline)} for always {self._constant}"
        elif self.metric in ("rmse", "mae"):
            ends = f"{in_figures(self.low)} to {in_figures(self.high)}"
            figures = f"{self._in_short} ({ends})"
            against = f"{in_figures(self.baseline)} for always {self._constant}"
        else:
            figures = f"{self._in_short} ({self.low:z.2f} to {self.high:z.2f})"
            against = f"{self.baseline:z.2f} for the same answer to every row"
        no_gain = ", which is no worse" * (METRICS[self.metric].gain(self.estimate, self.baseline) <= 0)
        return f"Expect {figures}, against {against}{no_gain}. {self.reason}"


def _percent(share: float) -> str:
    """Round a share, but never up to all."""
    return f"{math.floor(1000 * share) / 10:g}%" if 0.99 < share < 1 else f"{share:.0%}"


def expect(target: TargetType, metric: str, found: Validated, holdout: Holdout) -> Expected | None:
    """Return what to expect of a method that predicted this for the held-out rows, or None if they are too few."""
    if len(found.truth) < _FEWEST_TESTED or math.isnan(estimate := score(target, metric, found)):
        return None
    shares = found.by_cluster(np.ones(len(found.truth))) / found.weights.sum()
    tested = effective_size(shares)
    # Both the tested rows and the rows to predict are samples, so the error of each counts.
    both = 1 / (1 / tested + 1 / holdout.asked_clusters)
    sampling = _sampling_variance(target, metric, found, estimate) * tested / max(tested - 1, 1)
    variance, freedom = sampling * tested / both, max(tested - 1, 2)
    always_the_same, constant = with_best_constant(target, metric, found)
    baseline = score(target, metric, always_the_same)
    # R² has no lower bound, but what it leaves unexplained is a loss.
    loss = 1 - estimate if metric == "r2" else estimate if METRICS[metric].is_loss else None
    if holdout.by_fold:
        scale = 2 * (math.sqrt(max(estimate * (1 - estimate), 0)) if loss is None else loss)
        variance += _drift_variance(target, metric, found, estimate, sampling, _DRIFT * scale)
    errors = float(special.stdtrit(freedom, 0.975))
    # Rows that no tested row is like may do no better than the baseline.
    doubt = holdout.unmatched * max(abs(estimate - baseline), _LEAST_DOUBT * (1 if loss is None else loss))
    if loss is None:
        low, high = _wilson(estimate, variance, both, errors)
        low, high = max(low - doubt, 0.0), min(high + doubt / 2, 1.0)
    else:  # symmetric on the scale of its logarithm
        factor = math.exp(min(errors * math.sqrt(variance) / max(loss, 1e-300), 5))
        low, high = max(loss / factor - doubt / 2, 0.0), loss * factor + doubt
        low, high = (1 - high, 1 - low) if metric == "r2" else (low, high)
    if metric == "accuracy" and holdout.asked:  # only whole rows can be right
        low, high = (whole(it * holdout.asked) / holdout.asked for whole, it in ((math.floor, low), (math.ceil, high)))
    return Expected(metric, estimate, low, high, baseline, holdout.split, holdout.reason, constant)


def _sampling_variance(target: TargetType, metric: str, found: Validated, estimate: float) -> float:
    """Return the variance of the score over samples of clusters: exactly for a mean, and else by the jackknife."""
    if of_rows := METRICS[metric].of_rows:
        deviations = found.by_cluster(of_rows(found.truth, found.predictions) - estimate)
        return float(np.square(deviations / found.weights.sum()).sum())
    return jackknife(found, lambda rows: score(target, metric, found, rows))


def _drift_variance(
    target: TargetType, metric: str, found: Validated, estimate: float, sampling: float, presumed: float
) -> float:
    """Return the variance that comes of the rows to predict being yet another period or region."""
    scores = np.array([score(target, metric, found, found.periods == at) for at in np.unique(found.periods)])
    count = np.count_nonzero(~np.isnan(scores))
    beyond_sampling = max(np.nansum(np.square(scores - estimate)) - (count - 1) * count * sampling, 0)
    return float((2 * presumed**2 + beyond_sampling) / (count + 1) * (1 + 1 / count))


def _wilson(estimate: float, variance: float, rows: float, errors: float) -> tuple[float, float]:
    """Return Wilson's interval of a share with this variance, or without any, of a share of so many rows."""
    if variance > 1e-12 and 0 < estimate < 1:
        rows = estimate * (1 - estimate) / variance
    pull = errors**2 / rows
    reach = math.sqrt(max(pull * estimate * (1 - estimate), 0) + pull**2 / 4)
    low, high = ((estimate + pull / 2 + side * reach) / (1 + pull) for side in (-1, 1))
    return min(low, estimate), min(max(high, estimate), 1.0)
