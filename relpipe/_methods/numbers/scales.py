"""The scale on which a method learns numbers, and the way back to their own unit."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from relpipe._core.evidence import Evidence, Floats, Ints
from relpipe._graph.deferred import rowwise
from relpipe._methods.fitted import Step

LARGEST_EXPONENT = 300  # on the way back from a logarithmic scale, so that even a square stays finite

_SKEWED = 1.5  # the skewness from which a logarithmic scale is tried too
_KNEE_OF_POSITIVE = (
    0.01  # the quantile of positive values at which that scale bends, so that it is logarithmic for most
)
_KNEE_OF_OTHERS = 0.1  # the same of the sizes of other values. It is higher, to keep zeros near the small values


@dataclass(frozen=True)
class Scale:
    """Values are compressed past any `knee`, where arcsinh turns from linear to logarithmic, and then standardized."""

    knee: float | None = None
    center: float = 0.0
    spread: float = 1.0

    @classmethod
    def of(cls, values: Floats, knee: float | None) -> Scale:
        """Return the scale with this knee on which some values have a mean of 0 and a spread of 1."""
        compressed = cls(knee).forward(values)
        return cls(knee, float(compressed.mean()), float(compressed.std()) or 1.0)

    def forward(self, values: Floats) -> Floats:
        """Put values on this scale."""
        compressed = values if self.knee is None else np.arcsinh(values / self.knee)
        return (compressed - self.center) / self.spread

    def back(self, scaled: Floats) -> Floats:
        """Undo `forward`."""
        compressed = self.center + self.spread * scaled
        if self.knee is None:
            return compressed
        return np.asarray(self.knee * np.sinh(np.clip(compressed, -LARGEST_EXPONENT, LARGEST_EXPONENT)))

    def applied(self, evidence: Evidence) -> Evidence:
        """Return the evidence with its known numbers on this scale."""
        return evidence.rescaled(self.forward)


class CorrectionCurve(NamedTuple):
    """A rising curve through (predicted, corrected) points. Without any points it changes nothing."""

    predicted: Floats
    corrected: Floats
    slope: float = 1.0  # past the last point. Before the first it is level

    def applied(self, predictions: Floats) -> Floats:
        """Return the corrected predictions."""
        if not len(self.predicted):
            return predictions
        beyond = self.slope * np.maximum(predictions - self.predicted[-1], 0)
        return np.asarray(np.interp(predictions, self.predicted, self.corrected) + beyond)


@dataclass(frozen=True)
class Rescaled(Step):
    """A method that learned on another scale. Its predictions are scaled back, and then follow a `CorrectionCurve`."""

    scale: Scale
    predicted: Floats  # these three are the curve's
    corrected: Floats
    slope: float = 1.0

    def infer(self, evidence: Evidence) -> Floats:
        return rowwise(self._restored, self.fitted.infer(self.inner_evidence(evidence)))

    def inner_evidence(self, evidence: Evidence) -> Evidence:
        return self.scale.applied(evidence)

    def notes(self, evidence: Evidence) -> list[str]:
        return ["The target is skewed, so it is learned on a logarithmic scale."] if self.scale.knee else []

    def _restored(self, scaled: Floats) -> Floats:
        return CorrectionCurve(self.predicted, self.corrected, self.slope).applied(
            self.scale.back(scaled.astype(np.float64))
        )


def knee_of(values: Floats) -> float | None:
    """Return a small typical size of skewed values, or None if they are not skewed."""
    if not values.std():
        return None
    skewness = np.mean(((values - values.mean()) / values.std()) ** 3)
    if abs(skewness) < _SKEWED:
        return None
    quantile = _KNEE_OF_POSITIVE if values.min() > 0 else _KNEE_OF_OTHERS
    return float(np.quantile(np.abs(values[values != 0]), quantile))


def to_try(evidence: Evidence, learner: object) -> list[Scale]:
    """Return the plain scale and, for skewed values, a logarithmic one. A caller's regressor gets them unscaled."""
    if not isinstance(learner, str | None):
        return [Scale()]
    values = evidence.truth[evidence.known]
    plain = Scale.of(values, None)
    knee = knee_of(values)
    return [plain] if knee is None else [plain, Scale.of(values, knee)]


def equal_ranges(values: Floats, most: int) -> Ints:
    """Cut values into at most so many ranges of about equal size, and return the number of each one's range."""
    cuts = np.unique(np.quantile(values, np.linspace(0, 1, most + 1)[1:-1]))
    _, range_numbers = np.unique(np.searchsorted(cuts, values), return_inverse=True)
    return range_numbers
