"""The scale on which a method learns numbers, and the way back to means or medians in their own unit."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize

from relpipe import _methods
from relpipe._core.evidence import Evidence, Floats, Ints
from relpipe._core.evidence.folds import effective_size
from relpipe._graph.deferred import rowwise
from relpipe._methods.fitted import Step
from relpipe._targets.metrics import weighted_quantile
from relpipe._validation.validated import Validated

_SKEWED = 1.5  # the skewness from which a logarithmic scale is tried too
_ROWS_PER_KNOT, _MOST_KNOTS = 120, 20
_WORTHWHILE = 0.01  # of the absolute error


@dataclass(frozen=True)
class Scale:
    """Values are compressed past any `knee`, where arcsinh turns from linear to logarithmic, and then standardized."""

    knee: float | None = None
    center: float = 0.0
    spread: float = 1.0

    @classmethod
    def of(cls, values: Floats, knee: float | None) -> "Scale":
        """Return the scale with this knee on which some values have a mean of 0 and a spread of 1."""
        compressed = cls(knee).forward(values)
        return cls(knee, float(compressed.mean()), float(compressed.std()) or 1.0)

    def forward(self, values: Floats) -> Floats:
        return ((values if self.knee is None else np.arcsinh(values / self.knee)) - self.center) / self.spread

    def back(self, scaled: Floats) -> Floats:
        if self.knee is None:
            return self.center + self.spread * scaled
        return np.asarray(self.knee * np.sinh(np.clip(self.center + self.spread * scaled, -300, 300)))

    def applied(self, evidence: Evidence) -> Evidence:
        return evidence.rescaled(self.forward)


def knee_of(values: Floats) -> float | None:
    """Return a small typical size of skewed values, or None if they are not skewed."""
    if not values.std() or abs(np.mean(((values - values.mean()) / values.std()) ** 3)) < _SKEWED:
        return None
    return float(np.quantile(np.abs(values[values != 0]), 0.01 if values.min() > 0 else 0.1))


def to_try(evidence: Evidence, learner: object) -> list[Scale]:
    """Return the plain scale and, for skewed values, a logarithmic one. A caller's regressor gets them unscaled."""
    if not isinstance(learner, str | None):
        return [Scale()]
    values = evidence.truth[evidence.known]
    return [Scale.of(values, knee) for knee in dict.fromkeys([None, knee_of(values)])]


def equal_ranges(values: Floats, most: int) -> Ints:
    """Cut values into at most so many ranges of about equal size, and return the number of each one's range."""
    cuts = np.unique(np.quantile(values, np.linspace(0, 1, most + 1)[1:-1]))
    return np.unique(np.searchsorted(cuts, values), return_inverse=True)[1]


@dataclass(frozen=True)
class Rescaled(Step):
    """A method that learned on another scale. Its predictions are scaled back, and then follow any curve."""

    scale: Scale
    # Of a rising curve through (predicted, corrected) points. It is level before the first, and goes on with `slope`.
    predicted: Floats
    corrected: Floats
    slope: float = 1.0

    def infer(self, evidence: Evidence) -> Floats:
        return rowwise(self.restored, self.fitted.infer(self.inner_evidence(evidence)))

    def inner_evidence(self, evidence: Evidence) -> Evidence:
        return self.scale.applied(evidence)

    def restored(self, scaled: Floats) -> Floats:
        plain = self.scale.back(scaled.astype(np.float64))
        if not len(self.predicted):
            return plain
        beyond = self.slope * np.maximum(plain - self.predicted[-1], 0)
        return np.asarray(np.interp(plain, self.predicted, self.corrected) + beyond)

    def notes(self, evidence: Evidence) -> list[str]:
        return ["The target is skewed, so it is learned on a logarithmic scale."] if self.scale.knee else []


def rescaled(fitted: _methods.Fitted, scale: Scale, found: Validated, *, medians: bool) -> Rescaled:
    """Wrap a method, whose held-out predictions are `found`, so that it predicts means or medians.

    What is learned on a logarithmic scale comes back as neither, so each range of predictions is moved to the mean or
    the median of its held-out rows.
    """
    plain = Rescaled(fitted, scale, np.zeros(0), np.zeros(0))
    if not (medians or scale.knee) or not len(found.truth):
        return plain
    if not medians:
        return _curved(plain, found, medians=False)
    curved = _curved(plain, found, medians=True)
    predictions = curved.restored(found.predictions)
    if found.periods.max() > 0 and any(fold.after is not None for fold in found.folds):
        for mine in (
            found.periods == at for at in np.unique(found.periods)
        ):  # a curve of one era may not suit the next
            others = replace(
                found, truth=found.truth[~mine], predictions=found.predictions[~mine], weights=found.weights[~mine]
            )
            predictions[mine] = _curved(plain, others, medians=True).restored(found.predictions[mine])
    errors = [found.mean(np.abs(it[:, 0] - found.truth)) for it in (predictions, plain.restored(found.predictions))]
    return curved if errors[0] < (1 - _WORTHWHILE) * errors[1] else plain


def _curved(plain: Rescaled, found: Validated, *, medians: bool) -> Rescaled:
    """Return the method with the curve that leads from its held-out predictions to their rows' means or medians."""
    predicted, weights, scale = plain.restored(found.predictions)[:, 0], found.weights, plain.scale
    parts = int(np.clip(effective_size(weights) // _ROWS_PER_KNOT, 1, _MOST_KNOTS))
    part = equal_ranges(predicted, parts)

    def middles(values: Floats) -> Floats:
        if medians:
            return np.array([weighted_quantile(values[part == at], weights[part == at], 0.5) for at in np.unique(part)])
        return np.asarray(np.bincount(part, values * weights) / np.bincount(part, weights))

    knots, levels = (
        middles(predicted),
        optimize.isotonic_regression(middles(found.truth), weights=np.bincount(part, weights)).x,
    )
    slope = float(np.clip(levels[-1] / knots[-1], 0, 3)) if scale.knee and knots[-1] > 0 else 1.0
    if (lowest := min(predicted.min(), found.truth.min())) < knots[0]:  # the curve goes on down, to the lowest value
        below = levels[0] - (knots[0] - lowest) * (levels[0] / knots[0] if scale.knee and knots[0] > 0 else 1)
        knots, levels = np.r_[lowest, knots], np.r_[min(max(below, found.truth.min()), levels[0]), levels]
    return Rescaled(plain.fitted, scale, knots, levels, slope)
