"""The report's charts for a target of numbers: predicted against true, and the errors."""

from dataclasses import dataclass

import numpy as np

from relpipe._core.differences import sampled
from relpipe._core.evidence import Floats
from relpipe._core.names import in_figures
from relpipe._methods.numbers.scales import Scale, knee_of

_MOST_POINTS, _BARS = 800, 21


@dataclass(frozen=True)
class Charts:
    """Both charts, ready to draw. Every place is a share of its axis."""

    points: list[tuple[float, float, bool]]  # predicted, true, and whether the interval held the truth
    ticks: list[tuple[float, str]]
    is_logarithmic: bool
    bars: list[tuple[float, str]]  # the height of each, and what it holds
    error_ticks: list[tuple[float, str]]


def lay_out(truth: Floats, predictions: Floats) -> Charts:
    """Chart held-out rows from their predictions with bounds."""
    scale, errors = Scale(knee_of(truth)), truth - predictions[:, 0]
    both = scale.forward(np.column_stack([predictions[:, 0], truth]))
    low, span = float(both.min()), float(np.ptp(both)) or 1.0
    held = (predictions[:, 1] <= truth) & (truth <= predictions[:, 2])
    shown, places = sampled(np.arange(len(truth)), _MOST_POINTS), np.linspace(0, 1, 5)
    points = [
        (x, y, it) for (x, y), it in zip(((both - low) / span)[shown].tolist(), held[shown].tolist(), strict=True)
    ]
    ticks = list(zip(places.tolist(), map(in_figures, scale.back(low + span * places).tolist()), strict=True))

    reach = float(np.quantile(np.abs(errors), 0.98)) or 1.0  # the outer bars also hold what lies past it
    counts, edges = np.histogram(errors.clip(-reach, reach), _BARS, (-reach, reach))
    ends = zip(counts.tolist(), edges.tolist(), edges[1:].tolist(), strict=False)
    bars = [(count / counts.max(), f"{count:,} rows from {in_figures(a)} to {in_figures(b)}") for count, a, b in ends]
    error_ticks = [(place, in_figures(reach * (2 * place - 1), 2)) for place in places.tolist()]
    return Charts(points, ticks, scale.knee is not None, bars, error_ticks)
