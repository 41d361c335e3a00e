"""The estimate of Kaplan and Meier, "Nonparametric Estimation from Incomplete Observations"."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from relpipe._core.evidence.arrays import Floats, Mask

_BULK = (0.5, 0.9)  # the quantiles of the ended rows between which the usual hazard is measured
_TAIL = 0.97  # the quantile past which it is compared with that
_TIMES_FEWER = 4.0  # endings than the usual hazard would give, which shows that some rows never end
_FEWEST_AWAITED = 10.0  # endings, for the same


@dataclass(frozen=True)
class SurvivalCurve:
    """The share of the rows that last beyond each time at which one ended."""

    times: Floats
    shares: Floats

    @classmethod
    def of(cls, times: Floats, is_open: Mask) -> SurvivalCurve:
        """An open row is known to last at least its time, and may end just then."""
        ended, endings = np.unique(times[~is_open], return_counts=True)
        still_open = is_open.sum() - np.searchsorted(np.sort(times[is_open]), ended, side="right")
        at_risk = np.cumsum(endings[::-1])[::-1] + still_open
        return cls(ended, np.cumprod(1 - endings / at_risk))

    def reaching(self, times: Floats) -> Floats:
        """Return the share of the rows that last at least so long."""
        return np.asarray(np.r_[1.0, self.shares][np.searchsorted(self.times, times)])


def time_at_risk(times: Floats, edges: Floats) -> Floats:
    """Return how long all rows together lasted between each edge and the next."""
    return np.diff([np.minimum(times, edge).sum() for edge in edges])


def share_that_never_ends(log_times: Floats, is_open: Mask) -> float:
    """Return the level at which the curve flattens out, or 0 if the oldest rows still end about as others do."""
    ended = log_times[~is_open]
    low, high, tail = np.quantile(ended, [*_BULK, _TAIL])
    in_bulk, _, in_tail = time_at_risk(log_times, np.array([low, high, tail, np.inf]))
    if in_bulk <= 0:
        return 0.0
    awaited = in_tail * np.count_nonzero((ended > low) & (ended <= high)) / in_bulk
    if awaited < _TIMES_FEWER * np.count_nonzero(ended > tail) + _FEWEST_AWAITED:
        return 0.0
    return float(SurvivalCurve.of(log_times, is_open).shares[-1])
