"""A run of windows, and the series of some rows over them as they are fetched."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

import numpy as np

from relpipe._core.durations import Duration, as_day
from relpipe._core.evidence import Floats, Ints
from relpipe._questions.forecast.plans.cells import PlanCells
from relpipe._questions.forecast.windows import Window


@dataclass(frozen=True)
class Grid:
    """Windows in a row: `past` of them up to an anchor, and the others from it on."""

    within: Duration
    bounds: Sequence[datetime]  # where each opens, and where the last closes
    past: int

    @classmethod
    def around(cls, anchor: datetime, within: Duration, first_day: float, most_past: int, ahead: int) -> "Grid":
        """Go back from an anchor, but no further than the day of the first event."""
        past = 0
        while past < most_past and as_day(within.after(anchor, -past - 1)) >= math.floor(first_day):
            past += 1
        return cls(within, [within.after(anchor, number) for number in range(-past, ahead + 1)], past)

    @cached_property
    def days(self) -> Floats:
        return np.array([as_day(bound) for bound in self.bounds])

    def windows(self, count: int | None = None) -> dict[int, Window]:
        """Return the first so many windows, or all, by their numbers."""
        return dict(enumerate(zip(self.bounds[:-1][:count], self.bounds[1:], strict=False)))


class FetchedRows(NamedTuple):
    """Some rows of a forecast, over the windows of one grid."""

    outcomes: Floats  # (past windows, rows), NaN where there is none. A class is its number
    followed: Floats  # the same or, if its classes are made from a number, that number
    since: Floats  # the day on which each begins. It is infinite for one that has no time and no event
    groupings: Sequence[Ints]
    plans: Sequence[PlanCells]
    pooled: int  # the number of rows at the start from which all borrow
