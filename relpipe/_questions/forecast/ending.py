"""Where a forecast starts by default, if its events are a regular series or go on as rows that await their outcome."""

import itertools
import math
from collections.abc import Sequence
from datetime import datetime, timedelta

from relpipe._core.durations import Duration, from_day
from relpipe._engines import sql
from relpipe._paths.joins import reached, value_names
from relpipe._paths.paths import JoinPath, Paths
from relpipe._paths.timing import NEVER, Timing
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


def next_regular_time(
    timing: Timing, paths: Paths, events: JoinPath, flow: EventFlow, plans: Sequence[PlannedRows]
) -> datetime | None:
    """Return when the next events are due, if they come at regular times, as weekly or monthly totals do.

    Past cutoffs must see no more than today's does, so there must be no other table of events.
    """
    own = {*(hop.far[0] for hop in events.hops), *(plan.table for plan in plans)}
    if any(
        path.table not in own and path.hops[-1].many and timing.is_timed(path.hops[-1]) for path in paths.indirect[1:]
    ):
        return None
    select = sql.step(
        "forecast/latest_times",
        events=reached(timing, events.hops[1:], []),
        last=float(flow.lasts[-1]),
        most=_LATEST_TIMES,
    )
    times = sorted(from_day(moment) for (moment,) in timing.database.engine.rows(select))
    if len(times) < 3:
        return None
    if len({(time.day, time.time()) for time in times}) == 1:
        months = _usual(
            [12 * (later.year - time.year) + later.month - time.month for time, later in itertools.pairwise(times)]
        )
        return Duration(months, "mo").after(times[-1]) if 0 < Duration(months, "mo").days <= flow.within.days else None
    seconds = _usual([round((later - time).total_seconds()) for time, later in itertools.pairwise(times)])
    gap = timedelta(seconds=seconds)
    return times[-1] + gap if timedelta(minutes=1) <= gap <= timedelta(flow.within.days) else None


def _usual(gaps: Sequence[int]) -> int:
    """Return the shortest gap if nearly all are as long, and the others whole multiples of it. Otherwise return 0."""
    shortest = min(gaps)
    is_regular = shortest and gaps.count(shortest) >= _REGULAR * len(gaps) and not any(gap % shortest for gap in gaps)
    return shortest if is_regular else 0
