"""The calendar's cycles, and where in each a window lies."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from relpipe._core.durations import Duration
from relpipe._core.evidence import Floats, Ints

CycleName = Literal["day", "week", "month", "year"]

DAYS: dict[CycleName, float] = {"day": 1, "week": 7, "month": 31, "year": 365}  # the shortest first
_MOST_WINDOWS = 400  # in one cycle


class Cycle(NamedTuple):
    """One cycle, cut into bins of equal length."""

    name: CycleName
    bins: int
    bin_of_window: Ints

    @classmethod
    def of(cls, name: CycleName, bins: int, starts: Sequence[datetime], anchor: int) -> "Cycle":
        """Place windows by their starts, so that the one at `anchor` lies in the middle of the first bin."""
        phases = _phases(name, pd.DatetimeIndex(list(starts)))
        return cls(name, bins, np.floor((phases - phases[anchor]) * bins + 0.5).astype(int) % bins)


def windows_in(name: CycleName, within: Duration) -> int:
    """Return about how many windows make one cycle."""
    return round(DAYS[name] / within.days)


def cycles_of(within: Duration) -> list[CycleName]:
    """Return the cycles that windows of one length can follow, the shortest first."""
    return [name for name in DAYS if 2 <= windows_in(name, within) <= _MOST_WINDOWS]


def _phases(name: CycleName, times: pd.DatetimeIndex) -> Floats:
    """Return the share of the cycle that has passed at each time. A date has the same share in every month or year."""
    if name == "day":
        days = np.zeros(len(times))
    elif name == "week":
        days = times.day_of_week.to_numpy()
    elif name == "month":
        days = np.where(times.is_month_end, DAYS["month"], times.day) - 1
    else:
        days = times.day_of_year.to_numpy() - 1 - (times.is_leap_year & (times.month > 2))
    hours = times.hour.to_numpy() + times.minute.to_numpy() / 60
    return np.asarray((days + hours / 24) / DAYS[name])
