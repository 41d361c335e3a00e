"""Adjusting a method's probabilities: to make every class count equally, and to calibrate them."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from relpipe import _methods
from relpipe._core.evidence import Evidence, Floats
from relpipe._core.options import MethodOptions
from relpipe._graph.deferred import rowwise
from relpipe._learners.base import normalized
from relpipe._methods.fitted import Fitted, Step
from relpipe._targets.metrics import METRICS
from relpipe._validation.validated import Validated

_FEWEST_TO_CALIBRATE = 30  # held-out rows
_POWER_RANGE = (0.05, 2.0)  # of a calibration: from nearly equal probabilities to doubled log-odds
_POWER_DIGITS = 2  # after the point, to which that power is found
_WORTHWHILE_GAIN = 0.01  # the share of the log loss that a calibration must save


class Adjustment(NamedTuple):
    """Probabilities are raised to a power, and then multiplied by class weights."""

    weights: Floats
    power: float = 1.0

    def adjusted(self, probabilities: Floats) -> Floats:
        """Return the adjusted probabilities of some rows."""
        return normalized(probabilities**self.power * self.weights)

    def applied(self, held_out: Validated) -> Validated:
        """Return the same held-out rows with adjusted probabilities."""
        return held_out.predicting(self.adjusted(held_out.predictions))


@dataclass(frozen=True)
class Reweighted(Step):
    """A method with an `Adjustment`. Class weights give what a calibrated model would learn from rows so weighted."""

    weights: Floats
    power: float = 1.0

    def infer(self, evidence: Evidence) -> Floats:
        return rowwise(self._adjustment.adjusted, self.fitted.infer(evidence))

    @property
    def reweights(self) -> bool:
        return True

    @property
    def validated(self) -> Validated | None:
        held_out = self.fitted.validated
        return None if held_out is None else self._adjustment.applied(held_out)

    @property
    def _adjustment(self) -> Adjustment:
        return Adjustment(self.weights, self.power)


def fit(method: str, evidence: Evidence, options: MethodOptions) -> Fitted:
    """Fit a method without class weights, and then balance it."""
    unbalanced = _methods.fit(method, evidence, replace(options, balance=False))
    return balanced(unbalanced, evidence.prior, options)


def balanced(fitted: Fitted, prior: Floats, options: MethodOptions) -> Fitted:
    """Weight each class by the inverse of its prior, unless `auto` has already weighted them for its metric."""
    if fitted.choice and any(METRICS[options.metric].balancing):
        return fitted
    return Reweighted(fitted, *balancing(prior, 1.0))


def balancing(prior: Floats, power: float, after: Adjustment | None = None) -> Adjustment:
    """Weight each class by a power of the inverse of its prior, on top of any earlier adjustment."""
    weights = 1 / np.where(prior > 0, prior, 1) ** power
    if after is None:
        return Adjustment(weights)
    return Adjustment(after.weights * weights, after.power)


def calibration(held_out: Validated, prior: Floats | None = None) -> Adjustment | None:
    """Return the temperature scaling with the least held-out log loss, or None if it would change little.

    It moves probabilities toward equal ones or away from those. With a `prior`, that takes their place.
    """
    if len(held_out.truth) < _FEWEST_TO_CALIBRATE:
        return None
    center = np.ones(held_out.predictions.shape[1]) if prior is None else np.where(prior > 0, prior, 1)

    def scaling(power: float) -> Adjustment:
        return Adjustment(center ** (1 - power), power)

    def log_loss(power: float) -> float:
        probabilities = scaling(float(power)).adjusted(held_out.predictions)
        return METRICS["log-loss"].score(held_out.truth, probabilities, held_out.weights, None)

    from scipy import optimize  # a saved model does without it

    best = optimize.minimize_scalar(log_loss, bounds=_POWER_RANGE, options={"xatol": 10**-_POWER_DIGITS})
    if best.fun < (1 - _WORTHWHILE_GAIN) * log_loss(1.0):
        return scaling(float(round(best.x, _POWER_DIGITS)))
    return None
