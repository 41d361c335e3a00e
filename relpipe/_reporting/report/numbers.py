"""The report's charts for a target of numbers: predicted against true, and the errors."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from relpipe._core.differences import sampled
from relpipe._core.evidence import Floats
from relpipe._core.names import in_figures
from relpipe._methods.numbers.scales import Scale, knee_of

_MOST_POINTS = 800
_BARS = 21
_TICKS = np.linspace(0, 1, 5).tolist()
_ERRORS_SHOWN = 0.98  # the share that the bars span. The outer two also hold what lies past them


@dataclass(frozen=True)
class Charts:
    """Both charts, ready to draw. Every place is a share of its axis."""

    points: list[tuple[float, float, bool]]  # predicted, true, and whether the interval held the truth
    ticks: list[tuple[float, str]]
    is_logarithmic: bool
    bars: list[tuple[float, str]]  # the height of each, and what it holds
    error_ticks: list[tuple[float, str]]


def lay_out(truth: Floats, predictions: Floats, spell: Callable[[float], str]) -> Charts:
    """Chart held-out rows from their predictions with bounds. `spell` writes a value of the target."""
    predicted, low, high = predictions.T
    scale = Scale(knee_of(truth))
    scaled = scale.forward(np.column_stack([predicted, truth]))
    start = float(scaled.min())
    span = float(np.ptp(scaled)) or 1.0
    is_held = (low <= truth) & (truth <= high)
    shown = sampled(np.arange(len(truth)), _MOST_POINTS)
    places = ((scaled[shown] - start) / span).tolist()
    points = [(x, y, held) for (x, y), held in zip(places, is_held[shown].tolist(), strict=True)]
    values = scale.back(start + span * np.array(_TICKS)).tolist()
    ticks = [(place, spell(value)) for place, value in zip(_TICKS, values, strict=True)]

    errors = truth - predicted
    reach = float(np.quantile(np.abs(errors), _ERRORS_SHOWN)) or 1.0
    counts, edges = np.histogram(errors.clip(-reach, reach), _BARS, (-reach, reach))
    bars = [
        (count / counts.max(), f"{count:,} rows from {in_figures(left)} to {in_figures(right)}")
        for count, (left, right) in zip(counts.tolist(), itertools.pairwise(edges.tolist()), strict=True)
    ]
    error_ticks = [(place, in_figures(reach * (2 * place - 1), 2)) for place in _TICKS]
    return Charts(points, ticks, scale.knee is not None, bars, error_ticks)
