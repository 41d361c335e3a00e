"""By what factor plans move a series: one Poisson regression for all rows, around each row's moving average."""

from dataclasses import dataclass, replace

import numpy as np

from relpipe._core.evidence import Floats, Mask
from relpipe._questions.forecast.series.panel import TINY, Panel, ratio

_ROUNDS = 4
_WIDTH = 15  # windows of the moving average, at least
_DOUBT = 4.0  # the squared number of standard errors at which half of an effect is kept
_PENALTY = 0.01  # relative to the information that one input has by itself
_LARGEST_STEP = 1.0  # of a weight, in one round
_LARGEST_EFFECT = 3.0  # as a logarithm


@dataclass(frozen=True)
class PlanEffects:
    """Its inputs are each feature of a window and of the window before, as departures from the row's mean."""

    is_positive: Mask  # of each feature. Such a one, as a price is, counts by its logarithm
    means: Floats  # (features, 1, rows)
    bounds: Floats  # (2, features, 1, 1) of the departures that were seen
    spreads: Floats  # (features, 1, 1)
    weights: Floats  # of the window's own features, and then of those before

    @classmethod
    def of(cls, panel: Panel, planned: Floats, known: Floats) -> "PlanEffects":
        """Learn from (features, past windows, rows) of plans, beyond the factors that are `known`."""
        pooled = slice(panel.pooled)
        is_positive = ~np.asarray((planned[:, :, pooled] <= 0).any(axis=(1, 2), keepdims=True))
        values = _on_scale(planned, is_positive)
        counts = panel.is_seen[: panel.past] & ~np.isnan(values)
        means = ratio(np.where(counts, values, 0).sum(axis=1, keepdims=True), counts.sum(axis=1, keepdims=True))
        means = np.where(counts.any(axis=1, keepdims=True), means, np.nan).astype(np.float32)
        departures = np.where(counts, values - means, 0)[:, :, pooled]
        bounds = np.array([departures.min(axis=(1, 2), keepdims=True), departures.max(axis=(1, 2), keepdims=True)])
        effects = cls(
            is_positive, means, bounds, departures.std(axis=(1, 2), keepdims=True), np.zeros(2 * len(planned))
        )
        inputs = ratio(departures, effects.spreads)
        before = np.concatenate([np.zeros_like(inputs[:, :1]), inputs[:, :-1]], axis=1)
        return replace(
            effects,
            weights=_regress(panel.only_pooled(), np.concatenate([inputs, before]), known[: panel.past, pooled]),
        )

    def factors(self, planned: Floats, before: Floats | None = None) -> Floats:
        """Return the (windows, rows) factors of some windows in a row, given the features of the one before them."""
        own, of_previous = np.split(self.weights, 2)
        inputs = self._inputs(planned)
        logarithms = np.tensordot(own, inputs, 1)
        logarithms[1:] += np.tensordot(of_previous, inputs[:, :-1], 1)
        if before is not None:
            logarithms[:1] += np.tensordot(of_previous, self._inputs(before), 1)
        return np.asarray(np.exp(logarithms.clip(-_LARGEST_EFFECT, _LARGEST_EFFECT)))

    def _inputs(self, planned: Floats) -> Floats:
        departures = np.nan_to_num(_on_scale(planned, self.is_positive) - self.means)
        return ratio(departures.clip(*self.bounds), self.spreads)


def _on_scale(planned: Floats, is_positive: Mask) -> Floats:
    return np.where(is_positive, np.log(np.maximum(planned, TINY)), planned)


def _regress(panel: Panel, inputs: Floats, known: Floats) -> Floats:
    """Return the weights of some inputs, each shrunk by its standard error. All rows of a window count as one draw."""
    weights = np.zeros(len(inputs))
    for _ in range(_ROUNDS):
        factors = known * np.exp(np.tensordot(weights, inputs, 1).clip(-_LARGEST_EFFECT, _LARGEST_EFFECT))
        exposure = factors * panel.is_seen[: panel.past]
        nearby = _moving_sum(exposure)
        expected = exposure * ratio(_moving_sum(panel.values[: panel.past]), nearby).clip(min=0)
        # What changes only slowly is left to the level.
        departures = inputs - ratio(_moving_sum(inputs * exposure), nearby)
        scores = np.einsum("fwr,wr->fw", departures, panel.values[: panel.past] - expected)
        flat = departures.reshape(len(inputs), -1)
        information = (flat * expected.ravel()) @ flat.T
        penalty = _PENALTY * (np.diag(information) + _PENALTY * expected.sum()) + TINY
        inverse = np.linalg.inv(information + np.diag(penalty))
        weights += (inverse @ (scores.sum(axis=1) - penalty * weights)).clip(-_LARGEST_STEP, _LARGEST_STEP)
    variances = np.square(inverse @ scores).sum(axis=1)
    return np.asarray(weights * np.square(weights) / (np.square(weights) + _DOUBT * variances + TINY))


def _moving_sum(values: Floats) -> Floats:
    from scipy import ndimage  # every command loads this module, and only a forecast needs it

    return np.asarray(ndimage.uniform_filter1d(values, _WIDTH, axis=-2, mode="constant"))
