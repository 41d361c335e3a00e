"""A forecast's events: which path leads to them, when they happened, and when their outcome is known."""

import math
from datetime import datetime, timedelta

from relpipe._core import log
from relpipe._core.durations import Duration
from relpipe._core.errors import DataError
from relpipe._core.names import counted, listed, match_name, option, quoted, suggestion
from relpipe._core.options import TaskOptions
from relpipe._engines import sql
from relpipe._engines.sql import Sql
from relpipe._paths.joins import reached
from relpipe._paths.paths import JoinPath, Paths
from relpipe._paths.timing import Timing
from relpipe._questions.forecast.cutoffs import EventTimes
from relpipe._questions.forecast.outcome import Outcome
from relpipe._schema import schema_file
from relpipe._schema.catalog import Catalog
from relpipe._schema.database import StagedDatabase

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
            "and give its `format` if `relpipe schema` does not read it as a date."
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
            f"{quoted(table)} cannot be its own events. Forecast for a table with one row for each customer, or "
            "whatever the events are of. A list of their distinct ids will do."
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


def times_of(timing: Timing, events: JoinPath, within: Duration, before: datetime | None) -> EventTimes:
    """Return when the events happened, or raise if none did before a date."""
    select = reached(timing, events.hops[1:], [])
    return EventTimes.of(timing.database.engine, events.table, select, within).before(before)


def warn_of_blank_times(timing: Timing, events: JoinPath) -> None:
    """Warn of the events that have no time."""
    table = timing.database.tables[events.table]
    column = timing.columns.get(events.table)
    if column and (blank := table.rows - table.profiles[column].filled):
        log.warn(f"{quoted(f'{table.name}.{column}')} is blank in {counted(blank, 'row')}, which are left out.")


def delay_of_outcome(timing: Timing, events: JoinPath, outcome: Outcome) -> timedelta:
    """Return how long after a window its outcome is known, if that reads a later date such as refunded_at."""
    table = events.table
    later_dates = {date for column in outcome.columns if (date := timing.known_from(table, column))}
    longest = 0.0
    for date in later_dates:
        delay = sql.text("{day} - {time}", day=timing.day(table, date), time=timing.time_in(table))
        select = sql.step("forecast/usual_delay", delay=delay, table=timing.with_time(table))
        longest = max([longest, *(usual for (usual,) in timing.database.engine.rows(select) if usual)])
    if days := math.ceil(longest):
        log.note(f"The outcome can take {counted(days, 'day')} to be known, so later windows are not learned from.")
    return timedelta(days)


def is_known_at_once(timing: Timing, events: JoinPath, outcome: Outcome) -> bool:
    """Return whether all that the outcome reads is known with its event, and may be learned from."""
    ignored = timing.database.tables[events.table].ignored
    return not any(timing.known_from(events.table, column) or column in ignored for column in outcome.columns)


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
