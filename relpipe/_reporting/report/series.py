"""The report's charts of a forecast: history, forecast and band, for the total and for a few rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np
from scipy import special

from relpipe._core.durations import spelled
from relpipe._core.evidence import Floats, Ints
from relpipe._core.names import in_figures

_RANKS = (0.0, 0.25, 0.6)  # of the rows that are drawn, from the largest down
_LEAST_SHOWN = 36  # past windows
_SHOWN_PER_STEP = 8
_MOST_SHOWN = 400
_LARGEST_ERROR = 3.0  # standard deviations, at which errors are capped to measure how they move together

Points = list[tuple[float, float]]


@dataclass(frozen=True)
class SeriesChart:
    """One chart, ready to draw. Every place is a share of its axis."""

    title: str
    history: list[Points]  # each unbroken stretch
    forecast: Points
    band: Points  # around it
    today: float
    value_ticks: list[tuple[float, str]]
    date_ticks: list[tuple[float, str]]


def rows_to_draw(forecasts: Floats) -> Ints:
    """Pick the largest row, and two smaller ones, from (rows, steps, 3) predictions with bounds."""
    largest_first = np.argsort(-np.abs(forecasts[:, :, 0]).sum(axis=1), kind="stable")
    return np.asarray(largest_first[np.unique((np.array(_RANKS) * len(forecasts)).astype(int))])


def total_of(forecasts: Floats, correlation: float) -> Floats:
    """Return the total at each step with its bounds, if any two rows' errors have this correlation."""
    middle = forecasts[:, :, 0].sum(axis=0)
    reaches = np.abs(forecasts[:, :, 1:] - forecasts[:, :, :1])
    apart = np.square(reaches.mean(axis=2, keepdims=True)).sum(axis=0)
    below, above = np.sqrt((1 - correlation) * apart + correlation * np.square(reaches.sum(axis=0))).T
    return np.column_stack([middle, np.maximum(middle - below, forecasts[:, :, 1].sum(axis=0)), middle + above])


def correlation_of_errors(truth: Floats, predictions: Floats, windows: Ints, coverage: float) -> float:
    """Return how far the errors of held-out rows agree, where they have the same number in `windows`."""
    deviations = (predictions[:, 2] - predictions[:, 1]) / (2 * special.ndtri((1 + coverage) / 2))
    errors = np.divide(truth - predictions[:, 0], deviations, out=np.zeros(len(truth)), where=deviations > 0)
    errors = errors.clip(-_LARGEST_ERROR, _LARGEST_ERROR)
    counts = np.bincount(windows)
    products = (np.square(np.bincount(windows, errors)) - np.bincount(windows, np.square(errors))).sum()
    scale = (counts * (counts - 1)).sum() * np.square(errors).mean()
    return float(np.clip(products / scale, 0, 1)) if scale else 1.0


def lay_out(title: str, starts: Sequence[datetime], past: Floats, forecast: Floats) -> SeriesChart:
    """Chart a series and its (steps, 3) forecast. `starts` are those of all their windows."""
    shown = min(max(_LEAST_SHOWN, _SHOWN_PER_STEP * len(forecast)), _MOST_SHOWN, len(past))
    starts = starts[len(past) - shown : len(past) + len(forecast)]
    past = past[len(past) - shown :]
    values = np.r_[past, forecast.ravel()]
    low = min(float(np.nanmin(values)), 0.0)
    span = float(np.nanmax(values)) - low or 1.0
    places = np.linspace(0, 1, len(starts))

    def points(positions: Ints, heights: Floats) -> Points:
        return list(zip(places[positions].tolist(), ((heights - low) / span).tolist(), strict=True))

    seen = np.flatnonzero(~np.isnan(past))
    stretches = np.split(seen, np.flatnonzero(np.diff(seen) > 1) + 1)
    ahead = np.arange(shown, len(starts))
    if shown and not np.isnan(past[-1]):  # the forecast goes on from the last outcome
        ahead = np.r_[shown - 1, ahead]
        forecast = np.vstack([np.full(3, past[-1]), forecast])
    return SeriesChart(
        title,
        [points(stretch, past[stretch]) for stretch in stretches if len(stretch)],
        points(ahead, forecast[:, 0]),
        points(ahead, forecast[:, 2]) + points(ahead, forecast[:, 1])[::-1],
        float(places[max(shown - 1, 0)]),
        [(share, in_figures(low + share * span)) for share in (0.0, 0.5, 1.0)],
        [
            (float(places[position]), spelled(starts[position]))
            for position in sorted({0, len(starts) // 2, len(starts) - 1})
        ],
    )
