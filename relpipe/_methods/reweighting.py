"""Adjusting a method's probabilities: to make every class count equally, and to calibrate them."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import optimize

from relpipe import _methods
from relpipe._core.evidence import Evidence, Floats
from relpipe._core.options import MethodOptions
from relpipe._graph.deferred import rowwise
from relpipe._learners.base import normalized
from relpipe._methods.fitted import Step
from relpipe._targets.metrics import METRICS
from relpipe._validation.validated import Validated

_POWERS = (0.05, 2.0)
_FEWEST_TO_CALIBRATE = 30  # rows


class Adjustment(NamedTuple):
    """Probabilities are raised to a power, and then multiplied by class weights."""

    weights: Floats
    power: float = 1.0

    def of(self, beliefs: Floats) -> Floats:
        return normalized((beliefs if self.power == 1 else beliefs**self.power) * self.weights)

    def applied(self, found: Validated) -> Validated:
        return found.predicting(self.of(found.predictions))


@dataclass(frozen=True)
class Reweighted(Step):
    """A method with an `Adjustment`. Class weights give what a calibrated model would learn from rows so weighted."""

    weights: Floats
    power: float = 1.0

    def infer(self, evidence: Evidence) -> Floats:
        return rowwise(Adjustment(self.weights, self.power).of, self.fitted.infer(evidence))

    @property
    def reweights(self) -> bool:
        return True

    @property
    def validated(self) -> Validated | None:
        found = self.fitted.validated
        return found and Adjustment(self.weights, self.power).applied(found)


def fit(method: str, evidence: Evidence, options: MethodOptions) -> _methods.Fitted:
    """Fit a method without class weights, and then balance it."""
    return balanced(_methods.fit(method, evidence, replace(options, balance=False)), evidence.prior, options)


def balanced(fitted: _methods.Fitted, prior: Floats, options: MethodOptions) -> _methods.Fitted:
    """Weight each class by the inverse of its prior, unless `auto` has already weighted them for its metric."""
    if fitted.choice and any(METRICS[options.metric].balancing):
        return fitted
    return Reweighted(fitted, *balancing(prior, 1.0))


def balancing(prior: Floats, power: float, after: Adjustment | None = None) -> Adjustment:
    """Weight each class by a power of the inverse of its prior."""
    weights = 1 / np.where(prior, prior, 1) ** power
    return after._replace(weights=after.weights * weights) if after else Adjustment(weights)


def calibration(found: Validated) -> Adjustment | None:
    """Return the temperature scaling with the least held-out log loss, or None if it would change little."""
    if len(found.truth) < _FEWEST_TO_CALIBRATE:
        return None

    def scaling(power: float) -> Adjustment:
        return Adjustment(np.ones(found.predictions.shape[1]), float(power))

    def loss(power: float) -> float:
        return METRICS["log-loss"].score(found.truth, scaling(power).of(found.predictions), found.weights, None)

    best = optimize.minimize_scalar(loss, bounds=_POWERS, options={"xatol": 0.01})
    return scaling(round(best.x, 2)) if best.fun < 0.99 * loss(1.0) else None
