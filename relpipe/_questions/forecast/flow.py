"""The flow of a forecast's events: where it starts and ends, where it was interrupted, and whether it has thinned."""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from relpipe._core.durations import Duration, as_day, from_day, spelled
from relpipe._core.errors import DataError
from relpipe._core.evidence import Floats
from relpipe._core.names import counted, option, quoted
from relpipe._engines import sql
from relpipe._engines.base import Engine
from relpipe._engines.duckdb import calculator
from relpipe._engines.sql import Sql
from relpipe._paths.timing import Outage

_YEAR = 365  # days
_LATEST_YEAR = 2300  # pandas holds no date much later
_LONG_WEEKEND = 3.0  # days, for which events may all but stop without that meaning anything
_MISDATED = 0.001  # of the events, which before a silence of a year are more likely misdated than the oldest

_TRICKLE = 0.15  # of the usual rate. A log that has less is down
_LEAST_OUTAGE = 0.1  # of a window. A shorter outage changes few outcomes
_LEAST_OLD_OUTAGE = 0.5  # of a window. A shorter one, such as a holiday, is not worth the examples that it would cost
_RECENT_WINDOWS = 4  # which give the stated score, and the history that today's rows are judged by
_FEWEST_MISSED = 30  # events, from which their absence is no chance
_MOST_OUTAGES = 20  # each is a term in the SQL of the features
_STEPS_AROUND = 28  # on each side of a pause, which give the usual rate

_THIN = 1 / 3  # of the usual number of events
_STRETCHES_COMPARED = 4
_MOST_WEEKS_THIN = 13


def steps_of(events: Sql, within: Duration, known_ids: Sql | None) -> Sql:
    """Return a SELECT of the events' times and number in each step. `known_ids` selects the rows that exist."""
    exists = sql.literal(True)
    join = sql.text("")
    if known_ids:
        exists = sql.text("known.id is not null")
        join = sql.text("left join ({ids}) as known on known.id = events.id", ids=known_ids)
    return sql.step("forecast/event_times", events=events, step=_step(within), exists=exists, known_rows=join)


def end_of_events(events: Sql, within: Duration) -> Sql:
    """Return a SELECT of the events' first day and end, for an exported query. It fails if there are strays."""
    return sql.step("forecast/end_of_events", events=events, stray=_MISDATED, least=_least_pause(within))


def _least_pause(within: Duration) -> float:
    return float(min(within.days, _LONG_WEEKEND))


def _step(within: Duration) -> float:
    return float(min(within.days, 1))


class Strays(NamedTuple):
    """The few events that are dated after the flow has ended."""

    rows: int
    first: float


@dataclass(frozen=True)
class EventFlow:
    """When the events of a table happened, in days since 1970. The arrays have an entry for each step with an event."""

    table: str
    within: Duration  # of the forecast
    firsts: Floats
    lasts: Floats
    sizes: Floats
    of_known_rows: Floats  # the events that name a row which exists
    whole_days: bool
    strays: Strays | None

    @classmethod
    def of(cls, engine: Engine, table: str, steps: Sql, within: Duration) -> "EventFlow | None":
        """Run `steps_of`, and return None if there is no event."""
        frame = pd.DataFrame(engine.arrays(steps)).sort_values("first")
        if frame.empty:
            return None
        with calculator() as local, local.registered(frame) as relation:
            select = sql.step(
                "forecast/end_of_flow", steps=relation, step=_step(within), least_pause=_least_pause(within)
            )
            [(last,)] = local.rows(select)
        flow = frame[frame["last"] <= last]
        later = frame[frame["last"] > last]
        strays = Strays(int(later["size"].sum()), float(later["first"].min())) if len(later) else None
        arrays = (flow[name].to_numpy(float) for name in ("first", "last", "size", "of_known_rows"))
        firsts, lasts, sizes, of_known_rows = arrays
        return cls(table, within, firsts, lasts, sizes, of_known_rows, bool(flow["whole_days"].all()), strays)

    @property
    def end(self) -> datetime:
        """Just after the last event: the next day, or if the events have a time of day the next second."""
        last = float(self.lasts[-1])
        if last > as_day(datetime(_LATEST_YEAR, 1, 1)):
            raise DataError(
                f"the events in {quoted(self.table)} go on past the year {_LATEST_YEAR}. "
                f"Correct those dates, or pass {option('at')}."
            )
        return from_day(last + 1) if self.whole_days else from_day(last).replace(microsecond=0) + timedelta(seconds=1)

    @cached_property
    def start(self) -> float:
        """The time of the first event, unless a few misdated ones, as of 1970-01-01, lie long before the others."""
        gaps = self.firsts[1:] - self.lasts[:-1]
        long = max(10 * float(np.quantile(gaps, 0.99, method="lower")) if len(gaps) else 0, _YEAR)
        are_few = np.cumsum(self.sizes)[:-1] <= max(_MISDATED * self.sizes.sum(), 1)
        after_misdated = np.flatnonzero((gaps > long) & are_few) + 1
        return float(self.firsts[after_misdated[-1] if len(after_misdated) else 0])

    @property
    def on_strays(self) -> str | None:
        """A sentence on the events that are dated after the end, if there are any."""
        if not self.strays:
            return None
        first = np.datetime64(math.floor(self.strays.first), "D")
        return (
            f"The events in {quoted(self.table)} end on {self._last_day}, but for {counted(self.strays.rows, 'row')} "
            f"dated {first} or later, which the forecast leaves out. Correct those dates, or check the feed."
        )

    @property
    def _last_day(self) -> str:
        return spelled(from_day(float(self.lasts[-1])))

    def silence(self, at: datetime) -> str | None:
        """Return a message if the events stop well before `at`, by more than they ever paused."""
        gaps = self.firsts[1:] - self.lasts[:-1]
        is_pause = (self.lasts[:-1] >= self.start) & ~np.isin(self.firsts[1:], [end for _, end in self.outages])
        quiet = as_day(at) - as_day(self.end)
        if quiet <= max(gaps[is_pause].max(initial=0) + _step(self.within), self.within.days / 20):
            return None
        events = "hardly any event" if self.strays else "no event"
        return (
            f"{quoted(self.table)} has {events} in the {counted(math.ceil(quiet), 'day')} before {spelled(at)}, so "
            f"every row would look idle. The last that names a row is of {self._last_day}. Check the feed and its "
            f"keys, or leave out {option('at')} to forecast from that day."
        )

    @cached_property
    def outages(self) -> tuple[Outage, ...]:
        """The stretches in which the log was down. A pause that is usual, or comes back every year, is none."""
        is_busy = (self.sizes >= _TRICKLE * np.median(self.sizes)) & (self.firsts >= self.start)
        firsts = self.firsts[is_busy]
        lasts = self.lasts[is_busy]
        gaps = firsts[1:] - lasts[:-1]
        if not len(gaps):
            return ()
        typical, long = np.quantile(gaps, [0.5, 0.95], method="lower")
        is_unusual = gaps - long >= max(0.9 * typical, 2 * (long - typical))
        is_recent = firsts[1:] > lasts[-1] - _RECENT_WINDOWS * self.within.days
        is_long = gaps - typical >= np.where(is_recent, _LEAST_OUTAGE, _LEAST_OLD_OUTAGE) * self.within.days
        outages = []
        for before in np.flatnonzero(is_unusual & is_long).tolist():
            outage = Outage(float(lasts[before] + typical), float(firsts[before + 1]))
            rate_before = self._rate(firsts[max(before - _STEPS_AROUND, 0)], outage.start)
            rate_after = self._rate(outage.end, lasts[min(before + 1 + _STEPS_AROUND, len(lasts) - 1)] + typical)
            if self._was_down(outage, min(rate_before, rate_after)):
                outages.append(outage)
        return tuple(sorted(sorted(outages, key=lambda outage: -outage.days)[:_MOST_OUTAGES]))

    def on_outages_after(self, fitted_at: float) -> str | None:
        """Return a sentence if the log was down since a model's fit, and so lately that its rows still look idle."""
        since = max(fitted_at, as_day(self.end) - self.within.days)
        if not (recent := [outage for outage in self.outages if outage.end > since]):
            return None
        return (
            f"{quoted(self.table)} has next to no event {in_words(recent[-1])}, so many rows look idle. "
            "Load the missing events, or fit again."
        )

    def _was_down(self, outage: Outage, usual_rate: float) -> bool:
        if usual_rate * outage.days < _FEWEST_MISSED or self._rate(*outage) > _TRICKLE * usual_rate:
            return False
        for shift in (-_YEAR, _YEAR):
            start = outage.start + shift
            end = outage.end + shift
            is_covered = self.start <= start and end <= self.lasts[-1]
            around = self._rate(start - 2 * outage.days, end + 2 * outage.days)
            if is_covered and self._rate(start, end) <= around / 2:
                return False
        return True

    def _rate(self, start: float, end: float) -> float:
        return _count_between(self.firsts, self.sizes, start, end) / max(end - start, _step(self.within))

    def thinning(self) -> str | None:
        """Return a sentence if the last weeks have far fewer events than those before, and than a year before."""
        end = as_day(self.end)

        def count(days: int, back: float) -> float:
            return _count_between(self.firsts, self.of_known_rows, end - back - days, end - back)

        for days in range(7, 7 * _MOST_WEEKS_THIN + 1, 7):
            stretches = min(int((end - self.start) // days) - 1, _YEAR // days)
            earlier = [count(days, days * back) for back in range(1, stretches + 1)]
            if not earlier:
                break
            usual = float(min(np.median(earlier[:_STRETCHES_COMPARED]), np.median(earlier)))
            if end - days - _YEAR >= self.start:
                usual = min(usual, count(days, _YEAR - 1))  # 52 weeks, so that the weekdays match
            latest = count(days, 0)
            if usual >= _FEWEST_MISSED and latest < _THIN * usual:
                has_unknown_rows = _count_between(self.firsts, self.sizes, end - days, end) > 2 * latest
                which = " that name a row which exists" if has_unknown_rows else ""
                return (
                    f"{quoted(self.table)} has {counted(int(latest), 'event')}{which} in its last {days} days, where "
                    f"{usual:,.0f} are usual, so many rows look idle. Check its feed."
                )
        return None


def _count_between(times: Floats, sizes: Floats, start: float, end: float) -> float:
    return float(sizes[slice(*np.searchsorted(times, [start, end]))].sum())


def in_words(outage: Outage) -> str:
    """Say from which day to which the log was down."""
    first = spelled(from_day(math.floor(outage.start)))
    last = spelled(from_day(math.ceil(outage.end) - 1))
    return f"from {first} to {last}"
