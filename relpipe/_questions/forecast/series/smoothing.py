"""A series' level, trend and noise, by exponential smoothing around a drift.

It follows the idea of Assimakopoulos and Nikolopoulos, "The theta model: a decomposition approach to forecasting". Here
several smoothing rates are averaged by how well they did, and the drift is kept as far as it is more than noise.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from relpipe._core.evidence import Floats
from relpipe._questions.forecast.series.panel import TINY, Panel, ratio

_RATES = np.array([0.03, 0.1, 0.2, 0.35, 0.55, 0.9])[:, None]  # the weight of the latest window in the level
_ERRORS_KEPT = 0.98  # of an error's weight, from one window to the next
_SHARPNESS = 0.25  # of the likelihood by which rates are weighted
_PRESUMED_WINDOWS = 10.0  # that the other series' errors count as, beside a series' own
_DRIFT_KEPT = 0.99  # of a window's weight in the drift, from one window to the next
_DRIFT_DOUBT = 16.0  # the squared number of standard errors at which half of a drift is kept
_FEWEST_FOR_DRIFT = 4  # windows
_MOST_PERSISTENCE = 0.95  # of the deviations from the drift, from one window to the next
_DAMPING = 0.99  # of the drift, in each step ahead


class Smoothed(NamedTuple):
    """What the windows before one cutoff say of each row, in the unit of the outcome and without any factors."""

    level: Floats  # with the panel's lift
    drift: Floats  # in each window
    noise: Floats  # the typical error of one step ahead
    rate: Floats  # how much of an error stays in the level
    windows: Floats  # the number of them with an outcome
    weight: Floats  # the number of them that the level is worth


def steps_of_drift(steps: int) -> Floats:
    """Return how many windows' drift each step ahead has gained, with damping."""
    return np.asarray(np.cumsum(_DAMPING ** np.arange(1, steps + 1)))


def smooth(panel: Panel, factors: Floats, cutoffs: Sequence[int]) -> Iterator[Smoothed]:
    """Yield the state at each of some rising cutoffs, given as the number of windows before them."""
    exposures = factors[: cutoffs[-1]] * panel.is_seen[: cutoffs[-1]]
    drift = _drift(panel, exposures[: panel.past])
    totals = np.zeros((len(_RATES), panel.rows))
    weights = np.zeros_like(totals)
    squared_errors = np.zeros_like(totals)
    levels = np.zeros_like(totals)
    error_count = np.zeros(panel.rows)
    error_exposure = np.zeros(panel.rows)
    windows = np.zeros(panel.rows)
    wanted = set(cutoffs)
    for window, exposure in enumerate(exposures):
        is_seen = panel.is_seen[window]
        without_drift = panel.values[window] - drift * window * exposure
        is_scored = is_seen & (windows > 0)
        squared_errors *= _ERRORS_KEPT
        squared_errors += np.square(without_drift - levels * exposure) * is_scored
        error_count = _ERRORS_KEPT * error_count + is_scored
        error_exposure = _ERRORS_KEPT * error_exposure + np.square(exposure) * is_scored
        windows = windows + is_seen

        kept = 1 - _RATES * np.minimum(exposure, 1)  # a window in which little is expected says little
        totals = kept * totals + without_drift
        weights = kept * weights + exposure
        levels = totals / (weights + TINY)
        if window + 1 in wanted:
            shares = _shares_of_rates(squared_errors, error_count, panel.pooled)
            level = (shares * levels).sum(axis=0) + drift * window
            noise = np.sqrt(ratio((shares * squared_errors).sum(axis=0), error_exposure))
            rate = (shares * _RATES).sum(axis=0)
            size = panel.size
            yield Smoothed(level * size, drift * size, noise * size, rate, windows, (shares * weights).sum(axis=0))


def _shares_of_rates(squared_errors: Floats, error_count: Floats, pooled: int) -> Floats:
    """Weigh the rates by the likelihood of their errors. A short series goes by what suits the others."""
    logarithms = np.log(squared_errors + TINY)
    logarithms -= logarithms.min(axis=0)
    usual = np.minimum(logarithms[:, :pooled], 1) @ error_count[:pooled] / max(error_count[:pooled].sum(), TINY)
    losses = _SHARPNESS * (error_count * logarithms + _PRESUMED_WINDOWS * usual[:, None]) / 2
    shares = np.exp(losses.min(axis=0) - losses)
    return np.asarray(shares / shares.sum(axis=0))


def _drift(panel: Panel, exposures: Floats) -> Floats:
    """Return the slope of each series' regression on time, shrunk toward the usual one by its standard error."""
    times = np.arange(panel.past, dtype=float)[:, None]
    recency = _DRIFT_KEPT ** times[::-1]
    weights = recency * exposures
    total = weights.sum(axis=0)
    values = panel.values[: panel.past]
    offsets = times - ratio((weights * times).sum(axis=0), total)
    spread = (weights * np.square(offsets)).sum(axis=0)
    slope = ratio((recency * offsets * values).sum(axis=0), spread)
    residuals = values - (ratio((recency * values).sum(axis=0), total) + slope * offsets) * exposures

    weighted = recency * residuals
    squares = (weighted * residuals).sum(axis=0)
    persistence = ratio((weighted[1:] * residuals[:-1]).sum(axis=0), squares).clip(0, _MOST_PERSISTENCE)
    count = panel.is_seen[: panel.past].sum(axis=0)
    variance = ratio(np.square(weighted * offsets).sum(axis=0), np.square(spread))
    variance *= (1 + persistence) / (1 - persistence) * ratio(count, count - float(_FEWEST_FOR_DRIFT))
    variance = np.where(count > _FEWEST_FOR_DRIFT, variance, np.inf)

    def shrunk(toward: float) -> Floats:
        departure = slope - toward
        return np.asarray(toward + departure**3 / (np.square(departure) + _DRIFT_DOUBT * variance + TINY))

    shows_drift = count[: panel.pooled] > _FEWEST_FOR_DRIFT
    usual = float(np.median(shrunk(0)[: panel.pooled][shows_drift])) if shows_drift.any() else 0.0
    return np.where(values.any(axis=0), shrunk(usual), 0)
