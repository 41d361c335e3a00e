"""The `balance` option, which makes every class count equally, however few rows it has."""

from dataclasses import dataclass, replace

import numpy as np

from relpipe import _methods
from relpipe._core.evidence import Evidence, Floats
from relpipe._core.options import MethodOptions
from relpipe._learners.base import normalized


@dataclass(frozen=True)
class Reweighted:
    """Multiplies a method's probabilities by class weights.

    The result is what a calibrated model would learn from rows so weighted.
    """

    fitted: _methods.Fitted
    weights: Floats

    def infer(self, evidence: Evidence) -> Floats:
        return normalized(self.fitted.infer(evidence) * self.weights)


def fit(method: str, evidence: Evidence, options: MethodOptions) -> Reweighted:
    """Fit a method without class weights, and then balance it."""
    return balanced(_methods.fit(method, evidence, replace(options, balance=False)), evidence.prior)


def balanced(fitted: _methods.Fitted, prior: Floats) -> Reweighted:
    """Wrap a fitted method so that each class is weighted by the inverse of its prior."""
    return Reweighted(fitted, 1 / np.where(prior, prior, 1))
