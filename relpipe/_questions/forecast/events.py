"""A forecast's events: which path leads to them, when they happened, and when their outcome is known."""

import math
from dataclasses import replace
from datetime import datetime, timedelta

from relpipe._core import log
from relpipe._core.durations import Duration, spelled
from relpipe._core.errors import DataError
from relpipe._core.names import counted, listed, match_name, option, quoted, suggestion
from relpipe._core.options import TaskOptions
from relpipe._engines import sql
from relpipe._engines.sql import Sql
from relpipe._paths.joins import joined_on, reached
from relpipe._paths.paths import JoinPath, Paths
from relpipe._paths.timing import NEVER, Outage, Timing
from relpipe._questions.forecast.flow import EventFlow, in_words, steps_of
from relpipe._questions.forecast.outcome import Outcome
from relpipe._schema import schema_file
from relpipe._schema.catalog import Catalog
from relpipe._schema.database import StagedDatabase

_MOST_NAMED = 2  # outages in a note
_NUMBER_TYPES = ("BOOL", "DOUBLE", "FLOAT", "DECIMAL", "INTEGER", "BIGINT", "SMALLINT", "TINYINT", "HUGEINT")


def find_events(catalog: Catalog, paths: Paths, timing: Timing, options: TaskOptions) -> JoinPath:
    """Return the path that the option `events` names, or the nearest one to the table that it names.

    The first of the `paths` is the examples' own, and the second leads to the table that is asked about.
    """
    asked = paths.indirect[1].table if len(paths.indirect) > 1 else ""
    beyond = paths.indirect[2:]
    name = match_name(str(options.events), [path.name for path in beyond])
    candidates = [path for path in beyond if path.name == name]
    if not candidates:
        candidates = _nearest_paths(_table_of_events(catalog, timing, asked, options), asked, paths, options)
    events = candidates[0]
    if len(candidates) > 1:
        raise DataError(
            f"several keys lead from {quoted(asked)} to {quoted(events.table)}. "
            f"Pass one of {listed(path.name for path in candidates)} to {option('events')}."
        )
    if not any(map(timing.is_timed, events.hops[1:])):
        raise DataError(
            f"the events in {quoted(events.table)} have no time: no column of it or of a parent holds dates. "
            f"Name one as `time` under [tables.{schema_file.key(events.table)}] in {schema_file.FILE_NAME}, "
            "and give its `format` if `relpipe schema` does not read it as a date. A year and a month in two "
            "columns must be joined into one, as in 2024-06."
        )
    return events


def _table_of_events(catalog: Catalog, timing: Timing, asked: str, options: TaskOptions) -> str:
    """Return the table that the option `events` names, or raise if it or the table that is asked about is empty."""
    name = str(options.events)
    database = timing.database
    if not (table := catalog.table_named(name)):
        raise DataError(f"{option('events')}: there is no table {quoted(name)}. {suggestion(name, catalog.tables)}")
    if table in database.passed_over:
        raise database.passed_over[table]
    if not asked:
        raise DataError("table to forecast has no rows. Check what filled it.")
    if table in database.tables and not database.tables[table].rows:
        raise DataError(f"table {quoted(table)} has no rows. Check what filled it.")
    return table


def _nearest_paths(table: str, asked: str, paths: Paths, options: TaskOptions) -> list[JoinPath]:
    """Return the shortest paths from the table that is asked about to a table. Those to its children go first."""
    to_table = [path for path in paths.indirect[2:] if path.table == table]
    reaching = [path for path in to_table if not (path.hops[1].forward and path.hops[1].many)]  # not by a list of ids
    if not reaching and table == asked:
        raise DataError(
            f"{quoted(table)} cannot be its own events. Name the column that says whose they are, as in "
            f"{table}.customer_id, or a table with one row for each of those."
        )
    if not reaching:
        raise DataError(
            f"no key leads from {quoted(asked)} to the events in {quoted(table)} within "
            f"{option('depth', options.depth)}. `relpipe schema` shows the keys: add the missing one to "
            f"{schema_file.FILE_NAME}, or raise {option('depth')}."
        )
    reaching = [path for path in reaching if path.hops[1].many] or reaching
    fewest_hops = min(len(path.hops) for path in reaching)
    return [path for path in reaching if len(path.hops) == fewest_hops]


def flow_of(
    timing: Timing, events: JoinPath, within: Duration, before: datetime | None, until: float = NEVER
) -> EventFlow:
    """Return when the events up to the day `until` became known, or raise if none did before a date."""
    database = timing.database
    known_ids = None
    if any(usage.dangling for key, usage in database.keys.items() if key.table == events.hops[1].far[0]):
        asked = database.tables[events.hops[1].near[0]].relation
        own_id = joined_on(database, events.hops[1])[0]
        known_ids = sql.text("select distinct {id} as id from {table} as own", id=own_id, table=asked)
    rows = reached(timing, events.hops[1:], [])
    if until < NEVER:
        rows = sql.text("select * from ({rows}) as events where moment <= {until}", rows=rows, until=until)
    steps = steps_of(rows, within, known_ids)
    if flow := EventFlow.of(database.engine, events.table, steps, within):
        return flow
    if before:
        raise DataError(f"{quoted(events.table)} has no event before {spelled(before)}. Choose a later {option('at')}.")
    raise DataError(f"{quoted(events.table)} has no event that has a time. Check what filled it.")


def with_outages(timing: Timing, events: JoinPath, flow: EventFlow) -> Timing:
    """Return the timing in which the events' history skips the stretches in which their log was down, and say so."""
    if not flow.outages:
        return timing
    stretches = [in_words(outage) for outage in flow.outages]
    more = f", and {counted(len(stretches) - _MOST_NAMED, 'more time')}" if stretches[_MOST_NAMED:] else ""
    log.note(
        f"{quoted(events.table)} has next to no event {' and '.join(stretches[:_MOST_NAMED])}{more}, as if "
        "its log was down. No outcome is learned from those days, and the history does not count them."
    )
    table = timed_table(timing, events)
    return replace(timing, dates={**timing.dates, table: replace(timing.of(table), outages=flow.outages)})


def awaiting(timing: Timing, events: JoinPath, awaited: Outage | None) -> Timing:
    """Return the timing in which the events' history skips a period that has yet to arrive, or skips none."""
    table = timed_table(timing, events)
    return replace(timing, dates={**timing.dates, table: replace(timing.of(table), awaited=awaited)})


def timed_table(timing: Timing, events: JoinPath) -> str:
    """Return the table whose time the events have."""
    last_timed = next(hop for hop in reversed(events.hops[1:]) if timing.is_timed(hop))
    return timing.table_with_time(last_timed.far[0])


def are_recorded_late(timing: Timing, events: JoinPath) -> bool:
    """Return whether the events become known only some time after they happen."""
    return timing.of(timed_table(timing, events)).happened is not None


def warn_of_blank_times(timing: Timing, events: JoinPath) -> None:
    """Warn of the events that have no time."""
    table = timing.database.tables[events.table]
    column = timing.columns.get(events.table)
    if column and (blank := table.rows - table.profiles[column].filled):
        log.warn(f"{quoted(f'{table.name}.{column}')} is blank in {counted(blank, 'row')}, which are left out.")


def delay_of_outcome(timing: Timing, events: JoinPath, outcome: Outcome) -> timedelta:
    """Return how long after a window its outcome is known: if events arrive late, or it reads a later date."""
    later_dates = {(events.table, timing.known_from(events.table, column)) for column in outcome.columns}
    if are_recorded_late(timing, events):
        table = timed_table(timing, events)
        later_dates.add((table, timing.columns[table]))
    happened = timing.as_happened()
    longest = 0.0
    for table, date in later_dates:
        if date:
            delay = sql.text("{day} - {time}", day=timing.day(table, date), time=happened.time_in(table))
            select = sql.step("forecast/usual_delay", delay=delay, table=happened.with_time(table))
            longest = max([longest, *(usual for (usual,) in timing.database.engine.rows(select) if usual)])
    if days := math.ceil(longest):
        log.note(f"The outcome can take {counted(days, 'day')} to be known, so later windows are not learned from.")
    return timedelta(days)


def is_known_at_once(timing: Timing, events: JoinPath, outcome: Outcome) -> bool:
    """Return whether all that the outcome reads is known with its event, and may be learned from."""
    ignored = timing.database.tables[events.table].ignored
    happened = timing.of(events.table).happened  # which has passed when its row is recorded
    return not any(
        column in ignored or (timing.known_from(events.table, column) and column != happened)
        for column in outcome.columns
    )


def numbers_in(database: StagedDatabase, events: JoinPath, outcome: Outcome) -> dict[str, Sql]:
    """Return those terms of the outcome that are numbers, or true or false, each as a finite number or NULL."""
    table = database.tables[events.table].relation
    numbers = {}
    for name, term in outcome.terms.items():
        select = sql.text("(select {term} as value from {table} as events)", term=term, table=table)
        if database.engine.columns(select)["value"].startswith(_NUMBER_TYPES):
            finite = "case when isfinite(cast({term} as double)) then cast({term} as double) end"
            numbers[name] = sql.text(finite, term=term)
    return numbers
