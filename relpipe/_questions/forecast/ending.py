"""Where a forecast starts by default, if its events are a regular series or go on as rows that await their outcome."""

import itertools
import math
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from relpipe._core import log
from relpipe._core.durations import Duration, as_day, from_day, spelled
from relpipe._core.names import quoted
from relpipe._engines import sql
from relpipe._paths.joins import reached, value_names
from relpipe._paths.paths import JoinPath, Paths
from relpipe._paths.timing import NEVER, Outage, Timing
from relpipe._questions.forecast.cutoffs import was_logged
from relpipe._questions.forecast.events import is_known_at_once
from relpipe._questions.forecast.flow import EventFlow
from relpipe._questions.forecast.outcome import Outcome
from relpipe._questions.forecast.plans.terms import PlannedRows

_MOST_BLANK = 0.1  # of the events, in a column whose blanks at the end can mean "not yet"
_LEAST_CHANCE = 1e-4  # of so many blanks in a row
_LATEST_TIMES = 40  # that show whether events come at regular times
_REGULAR = 0.8  # of the gaps between those, which must be the shortest


def last_outcome(timing: Timing, events: JoinPath, outcome: Outcome, within: Duration) -> float:
    """Return the time of the last event with an outcome, if the table goes on with rows that await theirs."""
    table = timing.database.tables[events.table]
    if not outcome.columns or any(table.profiles[column].filled == table.rows for column in outcome.columns[:1]):
        return NEVER
    if not is_known_at_once(timing, events, outcome):
        return NEVER
    are_filled = (sql.text("{it} is not null", it=name) for name in value_names(len(outcome.columns)))
    select = sql.step(
        "forecast/blank_ending",
        events=reached(timing, events.hops[1:], [sql.name(column) for column in outcome.columns]),
        is_filled=sql.joined(" and ", are_filled),
    )
    found = {name: float(value or 0) for name, value in timing.database.engine.record(select).items()}
    blank_share = (found["blank_before"] + 1) / (found["before"] + 1)
    is_no_chance = blank_share <= _MOST_BLANK and found["after"] * math.log(blank_share) <= math.log(_LEAST_CHANCE)
    is_long = found["last_row"] - found["last_filled"] >= within.days / 2
    return found["last_filled"] if is_no_chance and is_long else NEVER


class RegularTimes(NamedTuple):
    """The times of events that are totals of a week, a month or the like."""

    last: datetime
    period: Duration | timedelta
    is_unbroken: bool  # whether none of the latest was left out

    @classmethod
    def of(cls, timing: Timing, events: JoinPath, flow: EventFlow) -> "RegularTimes | None":
        """Return None if the events come at any times, or less than once in a window."""
        rows = reached(timing, events.hops[1:], [])
        select = sql.step("forecast/latest_times", events=rows, last=float(flow.lasts[-1]), most=_LATEST_TIMES)
        times = sorted(from_day(moment) for (moment,) in timing.database.engine.rows(select))
        pairs = list(itertools.pairwise(times))
        if len(pairs) < 2:
            return None
        if len({(time.day, time.time()) for time in times}) == 1:
            gaps = [12 * (later.year - time.year) + later.month - time.month for time, later in pairs]
            months = Duration(_usual(gaps), "mo")
            return cls(times[-1], months, len(set(gaps)) == 1) if 0 < months.days <= flow.within.days else None
        gaps = [round((later - time).total_seconds()) for time, later in pairs]
        period = timedelta(seconds=_usual(gaps))
        is_regular = timedelta(minutes=1) <= period <= timedelta(flow.within.days)
        return cls(times[-1], period, len(set(gaps)) == 1) if is_regular else None

    def after(self, start: datetime, periods: int = 1) -> datetime:
        return self.period.after(start, periods) if isinstance(self.period, Duration) else start + periods * self.period


def default_date(
    timing: Timing, paths: Paths, events: JoinPath, flow: EventFlow, plans: Sequence[PlannedRows]
) -> datetime:
    """Return when the next of some regular events are due, or else the time just after the last.

    Past cutoffs must see no more than today's does, so the date is not put off if there is another table of events.
    """
    own = {*(hop.far[0] for hop in events.hops), *(plan.table for plan in plans)}
    if any(
        path.table not in own and path.hops[-1].many and timing.is_timed(path.hops[-1]) for path in paths.indirect[1:]
    ):
        return flow.end
    regular = RegularTimes.of(timing, events, flow)
    return regular.after(regular.last) if regular else flow.end


def after_last_row(timing: Timing, events: JoinPath, flow: EventFlow, end: datetime) -> datetime:
    """Put off the date of a forecast of endings, which are rare, until the newest row has begun."""
    table, _ = events.hops[0].far
    if table not in timing.columns:
        return end
    select = "select max({time}) from {table}"
    [(last,)] = timing.database.engine.rows(
        sql.text(select, time=timing.of_target(table), table=timing.database.tables[table].relation)
    )
    later = from_day(math.floor(last or 0) + 1)
    return later if later > end and not flow.silence(later) else end


def awaited_period(timing: Timing, events: JoinPath, flow: EventFlow, at: datetime) -> Outage | None:
    """Return the time up to `at` that stands for a period whose totals are not in yet, and so are not zero."""
    regular = RegularTimes.of(timing, events, flow) if at > flow.end else None
    if not (regular and regular.is_unbroken and regular.after(regular.last) < at <= regular.after(regular.last, 2)):
        return None
    awaited = Outage(as_day(regular.after(at, -1)), as_day(at))
    if was_logged([awaited], flow.within.after(at, -1), at):  # it is a small part of a window
        return None
    log.note(
        f"{quoted(events.table)} has no rows of {spelled(regular.after(regular.last))} yet, so its last window counts "
        "as unknown."
    )
    return awaited


def _usual(gaps: Sequence[int]) -> int:
    """Return the shortest gap if nearly all are as long, and the others whole multiples of it. Otherwise return 0."""
    shortest = min(gaps)
    is_regular = shortest and gaps.count(shortest) >= _REGULAR * len(gaps) and not any(gap % shortest for gap in gaps)
    return shortest if is_regular else 0
