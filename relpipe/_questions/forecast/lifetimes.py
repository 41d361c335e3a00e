"""What a forecast's events say of when its rows begin and end."""

from relpipe._core.durations import as_day
from relpipe._engines import sql
from relpipe._paths.joins import joined_on, reached
from relpipe._paths.paths import JoinPath
from relpipe._paths.timing import Timing
from relpipe._questions.forecast.flow import EventFlow

_MOST_EVENTS_BEFORE = 0.1  # of the events, such as a guest's orders, that may be older than their row
_FEWEST_REPEATS_EXPECTED = 5  # from which having none is no chance
_MOST_REPEATS = 0.05  # of those that are expected
_FEW_ROWS = 0.02  # of the rows


def begins_at_its_time(timing: Timing, events: JoinPath) -> bool:
    """Return whether the time of the table that is asked about precedes its events. That of its last order does not."""
    table, _ = events.hops[0].far
    if table not in timing.columns or timing.database.tables[table].rules.time:
        return True
    select = sql.step(
        "forecast/events_before_row",
        events=reached(timing.as_happened(), events.hops[1:], []),
        id=joined_on(timing.database, events.hops[1])[0],
        time=timing.of_target(table),
        table=timing.database.tables[table].relation,
    )
    [(share,)] = timing.database.engine.rows(select)
    return float(share or 0) <= _MOST_EVENTS_BEFORE


def ends_its_row(timing: Timing, events: JoinPath, flow: EventFlow) -> bool:
    """Return whether an event happens at most once to a row, as a cancellation does, and not because it is rare."""
    table, _ = events.hops[0].far
    rows = timing.database.tables[table].rows
    end = as_day(flow.end)
    if flow.sizes.sum() > 2 * rows and not events.hops[2:]:  # which spares most forecasts the query
        return False
    select = sql.step("forecast/repeats", events=reached(timing, events.hops[1:], []), end=end)
    with_events, with_several, days_after = (float(count or 0) for count in timing.database.engine.rows(select)[0])
    least_rate = with_events / (rows * (end - flow.start))  # as if every row had been there from the start
    expected = least_rate * days_after
    are_rare = with_several <= min(_MOST_REPEATS * expected, _FEW_ROWS * with_events)
    return expected >= _FEWEST_REPEATS_EXPECTED and are_rare and with_events <= (1 - _FEW_ROWS) * rows
