"""A forecast's dates: the one that it is made at, and the earlier ones that it learns from."""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np

from relpipe._core.durations import Duration, as_day, from_day, spelled
from relpipe._core.errors import DataError
from relpipe._core.evidence import Floats, Ints
from relpipe._core.names import counted, option, quoted
from relpipe._engines import sql
from relpipe._engines.base import Engine
from relpipe._engines.sql import Sql

STRAY = 0.001  # of the events, which after a long silence are more likely misdated than the newest
LEAST_SILENCE = 30  # days
_YEARS = (1700, 2300)


@dataclass(frozen=True)
class EventTimes:
    """When the events of a table happened, in days since 1970."""

    table: str
    firsts: Floats  # the first time of each day, or shorter step, that has an event
    lasts: Floats
    sizes: Floats
    whole_days: bool

    @classmethod
    def of(cls, engine: Engine, table: str, events: Sql, within: Duration) -> "EventTimes":
        found = engine.arrays(sql.step("forecast/event_times", events=events, step=float(min(within.days, 1))))
        return cls(table, found["first"], found["last"], found["size"], bool(np.all(found["whole_days"])))

    def before(self, at: datetime | None) -> "EventTimes":
        """Return these times, having checked that there are any."""
        if not len(self.sizes):
            when = (
                f"before {spelled(at)}. Choose a later {option('at')}"
                if at
                else "that has a time. Check what filled it"
            )
            raise DataError(f"{quoted(self.table)} has no event {when}.")
        return self

    @property
    def end(self) -> datetime:
        """Just after the last event: the next day, or if the events have a time of day the next second."""
        last = float(self.lasts[-1])
        return from_day(last + 1) if self.whole_days else from_day(last).replace(microsecond=0) + timedelta(seconds=1)

    @property
    def start(self) -> float:
        """The time of the first event, unless a few misdated ones, as of 1970-01-01, lie long before the others."""
        stray = self._strays(np.cumsum(self.sizes)[:-1], 365)
        return float(self.firsts[stray[-1] + 1 if len(stray) else 0])

    def _strays(self, beyond: Floats, least: float) -> Ints:
        """Return the long gaps that have very few events `beyond` them."""
        gaps = self.firsts[1:] - self.lasts[:-1]
        long = max(10 * float(np.quantile(gaps, 0.99, method="lower")) if len(gaps) else 0, least)
        return np.flatnonzero((gaps > long) & (beyond <= max(STRAY * self.sizes.sum(), 1)))

    def default_date(self, within: Duration) -> datetime:
        """Return `end`, unless a few misdated events would set it."""
        stray = self._strays(self.sizes[::-1].cumsum()[::-1][1:], max(within.days, LEAST_SILENCE))
        if len(stray) or self.lasts[-1] > as_day(datetime(_YEARS[1], 1, 1)):
            at = stray[0] if len(stray) else 0
            rows, last = int(self.sizes[at + 1 :].sum()), spelled(from_day(float(self.lasts[at])))
            raise DataError(
                f"the events in {quoted(self.table)} end on {last}, but for {counted(rows, 'row')} dated much later. "
                f"Correct those dates, or pass {option('at')}."
            )
        return self.end

    def silence(self, at: datetime, within: Duration) -> str | None:
        """Return a warning if the events stop well before `at`, by more than they ever paused."""
        gaps, quiet = (self.firsts[1:] - self.lasts[:-1])[self.lasts[:-1] >= self.start], as_day(at) - as_day(self.end)
        if quiet <= max(gaps.max(initial=0) + min(within.days, 1), within.days / 20):
            return None
        days, last = counted(math.ceil(quiet), "day"), spelled(from_day(float(self.lasts[-1])))
        return (
            f"{quoted(self.table)} has no event in the {days} before {spelled(at)}, so every row looks idle. "
            f"If the data ends on {last}, leave out {option('at')}."
        )

    def cutoffs(self, end: datetime, within: Duration, overlap: int, most: int) -> list[datetime]:
        """Return the dates whose windows end by `end`, the latest first. `overlap` windows start in each."""
        first, found = max(self.start, as_day(datetime(_YEARS[0], 1, 1))), list[datetime]()
        for number in range(overlap, overlap + most):
            cutoff = within.after(end, -(number // overlap))
            cutoff -= timedelta(days=round(within.days * (number % overlap) / overlap))
            if as_day(cutoff) <= first:
                break
            found.append(cutoff)
        if len(found) <= overlap:
            days = as_day(end) - first
            shorter = f"{int(days / 3)}d" if days >= 3 else f"{max(int(8 * days), 1)}h"
            raise DataError(
                f"too little history: {quoted(self.table)} covers {counted(round(days), 'day')} before {spelled(end)}, "
                f"and a forecast needs more than two windows of {within}, one to learn from and one to check on. "
                f"Shorten {option('within')} to {shorter} or less, or add older events."
            )
        return found
