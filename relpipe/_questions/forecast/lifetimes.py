"""What a forecast's events say of when its rows begin and end."""

from dataclasses import replace
from datetime import datetime

from relpipe._core import log
from relpipe._core.durations import as_day
from relpipe._core.names import counted, match_name, quoted
from relpipe._engines import sql
from relpipe._paths.joins import joined_on, reached
from relpipe._paths.paths import JoinPath
from relpipe._paths.timing import Timing
from relpipe._questions.forecast.flow import EventFlow
from relpipe._schema import schema_file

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


def with_planned_rows(timing: Timing, table: str, horizon: float) -> Timing:
    """Let the rows that are asked about exist for a `horizon` before their time, if that is declared a plan."""
    staged = timing.database.tables[table]
    if not match_name(timing.columns.get(table, ""), list(staged.rules.planned)):
        return timing
    return replace(timing, dates={**timing.dates, table: replace(timing.of(table), lead=horizon)})


def note_rows_to_come(timing: Timing, events: JoinPath, at: datetime, end: datetime) -> None:
    """Say how many rows begin between a forecast's date and its end, since it has none of them."""
    table, _ = events.hops[0].far
    if table not in timing.columns or timing.of(table).lead:
        return
    coming = sql.text(
        "{table} where {time} >= {at} and {time} < {end}",
        table=timing.database.tables[table].relation,
        time=timing.of_target(table),
        at=as_day(at),
        end=as_day(end),
    )
    if count := timing.database.engine.count(coming):
        log.note(
            f"Not forecast, and so missing from any total: {counted(count, 'row')} of {quoted(table)} whose "
            f"{quoted(timing.columns[table])} is still to come. To forecast them, list that as `planned` in "
            f"{schema_file.FILE_NAME}."
        )
