"""The report's gains chart: how much of the positive class is among the likeliest of the held-out rows."""

from dataclasses import dataclass

import numpy as np

from relpipe._core.evidence import Floats, Mask
from relpipe._validation.validated import Validated

_SHARES = np.linspace(0, 1, 101)  # of the rows, at which the line is drawn
_TENTH = 0.1


@dataclass(frozen=True)
class GainsChart:
    """The chart, ready to draw."""

    points: list[tuple[float, float]]  # a share of the rows, and the share of the class that those hold
    in_top_tenth: float  # the share of the class that the likeliest tenth holds
    class_share: float  # of all rows

    @property
    def share_of_top_tenth(self) -> float:
        """The share of the likeliest tenth that has the class."""
        return self.in_top_tenth * self.class_share / _TENTH


def lay_out(held_out: Validated, positive: int) -> GainsChart | None:
    """Chart the held-out rows, or return None if none has the class.

    Each fold has a model of its own, so a share of the rows is that share of every fold.
    """
    weights = held_out.weights
    is_positive = held_out.truth == positive
    is_tested = weights > 0
    if not is_positive[is_tested].any():
        return None
    found = np.zeros(len(_SHARES))
    for period in np.unique(held_out.periods[is_tested]):
        rows = is_tested & (held_out.periods == period)
        found += _found(held_out.predictions[rows, positive], is_positive[rows], weights[rows])
    found /= found[-1]
    points = list(zip(_SHARES.tolist(), found.tolist(), strict=True))
    return GainsChart(points, float(np.interp(_TENTH, _SHARES, found)), held_out.mean(is_positive))


def _found(probabilities: Floats, is_positive: Mask, weights: Floats) -> Floats:
    """Return the weight of the positive rows within each share of one fold. Rows that tie are found evenly."""
    _, ranks = np.unique(-probabilities, return_inverse=True)
    taken = np.r_[0, np.bincount(ranks, weights).cumsum()]
    found = np.r_[0, np.bincount(ranks, weights * is_positive).cumsum()]
    return np.asarray(np.interp(_SHARES, taken / taken[-1], found))
