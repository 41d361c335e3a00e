"""Reading a forecast's question from its options: the events, the outcome, the date, and the data as it was then."""

from dataclasses import replace
from typing import NamedTuple

from relpipe._core import log
from relpipe._core.durations import as_day
from relpipe._core.errors import DataError
from relpipe._core.names import distinct_names, quoted
from relpipe._core.options import TaskOptions
from relpipe._engines.namespace import Namespace
from relpipe._paths.paths import JoinPath, Paths, find_paths
from relpipe._paths.time_columns import Hindsight, find_timing
from relpipe._paths.timing import Timing
from relpipe._questions.checks import check_keys
from relpipe._questions.forecast import events as about_events
from relpipe._questions.forecast.examples import ExampleMaker, ExampleNames, no_examples, with_examples
from relpipe._questions.forecast.flow import EventFlow
from relpipe._questions.forecast.lifetimes import begins_at_its_time, ends_its_row
from relpipe._questions.forecast.outcome import read_outcome
from relpipe._questions.forecast.past import as_it_was
from relpipe._questions.forecast.terms import EARLIER_LABELS, Terms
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


def read_question(
    catalog: Catalog, source: StagedDatabase, table: str, options: TaskOptions, views: Namespace
) -> Reading:
    """Find the events, the outcome and the date that the options ask about, in the database as it was at that date."""
    assert options.events and options.outcome and options.within
    examples = distinct_names([*source.tables, "examples"])[-1]
    names = ExampleNames.of(examples, key_of(source, source.tables[table]))
    database = with_examples(source, table, names, no_examples(source.tables[table], names))
    paths = _find_paths(database, table, names, options)
    hindsight = Hindsight(options.overwritten_columns)
    timing = find_timing(database, paths, names.as_of, hindsight)
    check_keys(database, paths)
    events = about_events.find_events(catalog, paths, timing, options)
    while not begins_at_its_time(timing, events):
        hindsight = replace(hindsight, not_times=hindsight.not_times | {(table, timing.columns[table])})
        timing = find_timing(database, paths, names.as_of, hindsight)
        events = about_events.find_events(catalog, paths, timing, options)
    outcome = read_outcome(options.outcome, database.tables[events.table], source.engine)

    flow = about_events.flow_of(timing, events, options.within, None)
    at = options.at or flow.end
    is_backtest = as_day(at) <= flow.lasts[-1]
    if flow.on_strays and not options.at:
        log.warn(flow.on_strays)
    past = as_it_was(timing, as_day(at), views, keep_kinds=False)
    if past is not database:
        about_events.flow_of(replace(timing, database=past), events, options.within, at)  # raises if none is left
        paths = _find_paths(past, table, names, options)
        timing = find_timing(past, paths, names.as_of, hindsight.settled_by(timing))
        events = about_events.find_events(catalog, paths, timing, replace(options, events=events.name))
        flow = about_events.flow_of(timing, events, options.within, at)
    if silence := flow.silence(at):
        raise DataError(silence)
    timing = about_events.with_outages(timing, events, flow)

    ends_row = not options.active and ends_its_row(timing, events, flow)
    if ends_row:
        log.note(
            f"No row of {quoted(table)} has a second {quoted(events.table)}, or hardly any, so the first ends it. "
            "Rows that have had theirs are neither learned from nor predicted."
        )
    has_earlier_labels = not ends_row and about_events.is_known_at_once(timing, events, outcome)
    earlier = EARLIER_LABELS if has_earlier_labels else 0
    terms = Terms(table, events.name, options.outcome, options.within, options.active, as_day(at), earlier, ends_row)
    maker = ExampleMaker(terms, at, names, events, outcome, timing, views, _other_events(paths, timing, events))
    return Reading(maker, paths, flow, is_backtest)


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
            f"refer to, or give it a `primary_key` in {schema_file.FILE_NAME}."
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
