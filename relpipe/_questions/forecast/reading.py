"""Reading a forecast's question from its options: the events, the outcome, the date, and the data as it was then."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple

from relpipe._core import log
from relpipe._core.durations import as_day
from relpipe._core.errors import DataError, UsageError
from relpipe._core.names import distinct_names, option, quoted
from relpipe._core.options import TaskOptions
from relpipe._engines.namespace import Namespace
from relpipe._paths.paths import JoinPath, Paths, find_paths
from relpipe._paths.time_columns import Hindsight, find_timing
from relpipe._paths.timing import NEVER, Timing
from relpipe._questions.checks import check_keys
from relpipe._questions.forecast import events as about_events
from relpipe._questions.forecast.cutoffs import check_steps
from relpipe._questions.forecast.ending import after_last_row, awaited_period, default_date, last_outcome
from relpipe._questions.forecast.event_dates import EventDate
from relpipe._questions.forecast.example_table import ExampleNames, no_examples, with_examples
from relpipe._questions.forecast.examples import ExampleMaker
from relpipe._questions.forecast.facts import groupings_of
from relpipe._questions.forecast.flat import DistinctRows
from relpipe._questions.forecast.flow import EventFlow
from relpipe._questions.forecast.lifetimes import begins_at_its_time, ends_its_row, note_rows_to_come, with_planned_rows
from relpipe._questions.forecast.outcome import Outcome, read_outcome
from relpipe._questions.forecast.past import as_it_was
from relpipe._questions.forecast.plans.finding import FoundPlan, PlanFinder
from relpipe._questions.forecast.row_filter import RowFilter, timeless_columns
from relpipe._questions.forecast.series.planning import find_smoothing
from relpipe._questions.forecast.terms import EARLIER_LABELS, Terms, fingerprint_of_forecast
from relpipe._questions.outcomes.of_windows import OUTCOMES_SCHEMA, WindowOutcomes
from relpipe._schema import schema_file
from relpipe._schema.catalog import Catalog
from relpipe._schema.database import StagedDatabase
from relpipe._schema.keys.primary import key_fault
from relpipe._schema.staging import StagedTable


class Reading(NamedTuple):
    """A question that is ready to make its examples."""

    maker: ExampleMaker
    paths: Paths
    flow: EventFlow  # up to the forecast's date
    is_backtest: bool  # whether the flow goes on after that date


def rows_asked_about(
    catalog: Catalog, name: str, options: TaskOptions
) -> tuple[StagedDatabase, str, str | DistinctRows]:
    """Stage the source, and return it with the table that a command names and the rows that it means."""
    table, columns = catalog.find_rows(name)
    if columns is None and not options.events:
        raise UsageError(f"a forecast also needs {option('events', 'invoice')}, or the like.")
    if columns and options.sql:
        raise UsageError(
            f"{option('sql')} cannot export a forecast for the values of a column. Save the model, and use predict."
        )
    source = catalog.stage(table, options.depth, options.events)
    if table in source.passed_over:
        raise source.passed_over[table]
    if columns is None:
        return source, table, table
    if not source.tables[table].rows:
        raise DataError(f"table {quoted(table)} has no rows. Check what filled it.")
    distinct = DistinctRows.read(source, table, columns)
    if distinct.columns != source.tables[table].primary_key:
        return source, table, distinct
    if not options.events or catalog.table_named(options.events) == table:
        raise DataError(
            f"each value of {quoted(str(distinct))} has only one row, so it has no history. Name the columns that say "
            f"whose each row is, or pass the table of its {option('events')}. If its columns are periods, unpivot "
            "them into a row for each period, with a date."
        )
    return source, table, table


class _Today(NamedTuple):
    """A question's events, up to the end of the data."""

    reader: "_Reader"
    source: StagedDatabase
    whole: "_Tables"
    event_date: EventDate | None
    outcome: Outcome
    until: float  # the time of the last event that has an outcome
    flow: EventFlow
    plans: Sequence[FoundPlan]
    end: datetime  # from which a forecast starts by default


def _read_today(
    catalog: Catalog, source: StagedDatabase, rows: str | DistinctRows, options: TaskOptions, views: Namespace
) -> _Today:
    assert options.events and options.outcome and options.within
    within, of_events = options.within, options.outcome
    hindsight = Hindsight(options.overwritten_columns)
    if event_date := EventDate.read(catalog, source, rows if isinstance(rows, str) else None, options):
        options = replace(options, events=event_date.ending or str(options.events).rpartition(".")[0])
        if event_date.ending:
            key_of(source, source.tables[event_date.table])
            hindsight = replace(hindsight, endings=frozenset([(event_date.table, event_date.column)]))
        source = event_date.applied_to(source, views)
    reader = _Reader(catalog, rows, options, views)
    whole = reader.read(source, hindsight)
    outcome = read_outcome(of_events, whole.database.tables[whole.events.table], source.engine)
    until = NEVER if options.sql else last_outcome(whole.timing, whole.events, outcome, within)
    flow = about_events.flow_of(whole.timing, whole.events, within, None, until)
    found = PlanFinder(
        whole.timing, whole.paths, whole.events, within, as_day(flow.end), outcome.columns, until < NEVER
    ).find()
    if planned := {(plan.rows.table, date) for plan in found for date in plan.rows.dates}:
        whole = reader.read(source, replace(whole.hindsight, planned=frozenset(planned)))

    end = flow.end
    if options.steps or whole.distinct:
        end = default_date(whole.timing, whole.paths, whole.events, flow, [plan.rows for plan in found])
    if event_date and event_date.ending:
        end = after_last_row(whole.timing, whole.events, flow, end)
    return _Today(reader, source, whole, event_date, outcome, until, flow, found, end)


def read_outcomes(catalog: Catalog, name: str, options: TaskOptions) -> WindowOutcomes:
    """Find the events and the outcome that the options ask about, in the database as it is."""
    source, table, rows = rows_asked_about(catalog, name, options)
    options = replace(options, events=options.events or table)
    assert options.outcome and options.within
    with log.recorded([], silent=True):
        today = _read_today(catalog, source, rows, options, Namespace(source.engine, OUTCOMES_SCHEMA))
    whole = today.whole
    asked = whole.events.hops[0].far[0]
    return WindowOutcomes(
        str(whole.distinct or asked),
        fingerprint_of_forecast(whole.events.name, options.outcome, options.within),
        whole.timing,
        whole.events,
        today.outcome,
        options.within,
        today.flow,
        today.end,
        RowFilter.read(options.where, whole.timing, asked) if options.where else None,
    )


def read_question(
    catalog: Catalog, source: StagedDatabase, rows: str | DistinctRows, options: TaskOptions, views: Namespace
) -> Reading:
    """Find the events, the outcome and the date that the options ask about, in the database as it was at that date."""
    assert options.outcome and options.within
    within, of_events = options.within, options.outcome
    reader, source, whole, event_date, outcome, until, flow, found, end = _read_today(
        catalog, source, rows, options, views
    )
    options = reader.options
    is_ending = bool(event_date and event_date.ending)
    if flow.on_strays and not options.at:
        log.warn(flow.on_strays)
    at = options.at or end
    check_steps(at, within, options.steps or 1)
    is_backtest = as_day(at) <= flow.lasts[-1]
    then = whole
    table = whole.events.hops[0].far[0]
    timeless = timeless_columns(whole.database.tables[table]) if options.where else ()
    past = as_it_was(whole.timing, as_day(at), views, keep_kinds=False, timeless=[(table, it) for it in timeless])
    if past is not whole.database:
        about_events.flow_of(replace(whole.timing, database=past), whole.events, within, at)  # raises if none is left
        past = whole.distinct.removed_from(past, source) if whole.distinct else past
        then = replace(reader, options=replace(options, events=whole.events.name)).read(
            past, whole.hindsight.settled_by(whole.timing), whole.names
        )
        flow = about_events.flow_of(then.timing, then.events, within, at, until)
    awaited = awaited_period(then.timing, then.events, flow, at)
    if not awaited and (silence := flow.silence(at)):
        raise DataError(silence)
    timing = about_events.awaiting(about_events.with_outages(then.timing, then.events, flow), then.events, awaited)
    if not is_backtest:
        note_rows_to_come(whole.timing, whole.events, at, within.after(at, options.steps or 1))

    ends_row = is_ending or (not options.active and not then.distinct and ends_its_row(timing, then.events, flow))
    if ends_row and not is_ending:
        log.note(
            f"No row of {quoted(table)} has a second {quoted(then.events.table)}, or hardly any, so the first ends it. "
            "Rows that have had theirs are neither learned from nor predicted."
        )
    has_earlier_labels = not ends_row and about_events.is_known_at_once(timing, then.events, outcome)
    plans = (plan.known_from(as_day(at), as_day(end)) for plan in found)
    terms = Terms(
        table,
        then.events.name,
        of_events,
        within,
        options.active,
        as_day(at),
        EARLIER_LABELS if has_earlier_labels else 0,
        ends_row,
        options.steps,
        then.distinct,
        plans=tuple(plan for plan in plans if plan and plan.is_readable_in(timing.database)),
        smoothing=None,
        where=RowFilter.read(options.where, whole.timing, table) if options.where else None,
        event_date=event_date,
    )
    others = _other_events(then.paths, timing, then.events)
    maker = ExampleMaker(terms, at, then.names, then.events, outcome, timing, views, whole.database, others)
    maker.check_filter()
    return Reading(
        _with_smoothing(maker, then.paths, flow, is_exported=bool(options.sql)), then.paths, flow, is_backtest
    )


class _Tables(NamedTuple):
    """A database with the examples' table, and how its other tables relate to that."""

    timing: Timing
    paths: Paths
    events: JoinPath
    names: ExampleNames
    distinct: DistinctRows | None
    hindsight: Hindsight

    @property
    def database(self) -> StagedDatabase:
        return self.timing.database


@dataclass(frozen=True)
class _Reader:
    """Relates the tables of a database to a forecast's rows."""

    catalog: Catalog
    rows: str | DistinctRows
    options: TaskOptions
    views: Namespace

    def read(self, source: StagedDatabase, hindsight: Hindsight, names: ExampleNames | None = None) -> _Tables:
        """With `names`, the source may hold the examples' table already."""
        table, distinct = str(self.rows), None
        if isinstance(self.rows, DistinctRows):
            distinct = self.rows.with_constants(source)
            source = distinct.added_to(source, self.views)
            table = distinct.name
        names = names or ExampleNames.of(
            distinct_names([*source.tables, "examples"])[-1], key_of(source, source.tables[table])
        )
        database = with_examples(source, table, names, no_examples(source.tables[table], names))
        paths = _find_paths(database, table, names, self.options)
        timing = find_timing(database, paths, names.as_of, hindsight)
        check_keys(database, paths)
        events = about_events.find_events(self.catalog, paths, timing, self.options)
        while not begins_at_its_time(timing, events):
            hindsight = replace(hindsight, not_times=hindsight.not_times | {(table, timing.columns[table])})
            timing = find_timing(database, paths, names.as_of, hindsight)
            events = about_events.find_events(self.catalog, paths, timing, self.options)
        assert self.options.within
        timing = with_planned_rows(timing, table, self.options.within.days * (self.options.steps or 1))
        return _Tables(timing, paths, events, names, distinct, hindsight)


def _with_smoothing(maker: ExampleMaker, paths: Paths, flow: EventFlow, *, is_exported: bool) -> ExampleMaker:
    """Settle how the rows' series are followed. An exported query can follow neither them nor any plans."""
    terms = maker.question
    source = replace(maker.series_source, groupings=groupings_of(maker.timing, paths, terms.table))
    smoothing = find_smoothing(source, terms, flow.start)
    if not is_exported:
        return replace(maker, question=replace(terms, smoothing=smoothing))
    if terms.plans or (smoothing and smoothing.seasons):
        log.warn(
            f"{option('sql')} cannot export the {'plans' if terms.plans else 'seasons'} of this forecast, so its model "
            "does without them, and may be far worse. To use them, fit without it and use predict."
        )
    return replace(maker, question=replace(terms, plans=()))


def _other_events(paths: Paths, timing: Timing, events: JoinPath) -> list[JoinPath]:
    """Return the paths to the other children of the table that is asked about, if they have a time."""
    first = events.hops[1]
    return [
        path
        for path in paths.indirect
        if len(path.hops) == 2 and path.hops[1] != first and path.hops[1].near == first.near
        if path.hops[1].many and timing.is_timed(path.hops[1])
    ]


def key_of(database: StagedDatabase, table: StagedTable) -> tuple[str, ...]:
    if not table.primary_key:
        raise DataError(
            f"table {quoted(table.name)} has no key, so no event can name its rows. Name a table that the events "
            f"refer to, or a column of theirs as in {table.name}.customer_id, or give it a `primary_key` in "
            f"{schema_file.FILE_NAME}."
        )
    if fault := key_fault(database.engine, table, table.primary_key):
        raise DataError(fault)
    return table.primary_key


def _find_paths(database: StagedDatabase, asked: str, names: ExampleNames, options: TaskOptions) -> Paths:
    """Find the paths from the examples, under the names that they have from the table that is asked about."""
    paths = find_paths(database, names.table, names.label, depth=options.depth + 1, most=options.max_paths + 1)
    renamed = (
        replace(path, name=path.name.removeprefix(f"{asked}.")) if path.hops[1:] else path for path in paths.indirect
    )
    return replace(paths, indirect=tuple(renamed)).without(options.overwritten_tables)
