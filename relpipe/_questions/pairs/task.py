"""Putting a question of pairs to a database: its sides, its paths, and the data as it was at its date."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from relpipe._core import log
from relpipe._core.durations import Duration, as_day, from_day, spelled
from relpipe._core.errors import DataError, QualityError
from relpipe._core.names import distinct_names, listed, match_name, option, quoted
from relpipe._core.options import TaskOptions
from relpipe._core.schema import ForeignKey
from relpipe._engines.namespace import Namespace
from relpipe._paths.paths import JoinPath, Paths
from relpipe._paths.time_columns import Hindsight, find_timing
from relpipe._paths.timing import Timing
from relpipe._questions.forecast import events as about_events
from relpipe._questions.forecast.cutoffs import first_day, was_logged
from relpipe._questions.forecast.example_table import ExampleNames, no_examples, with_examples
from relpipe._questions.forecast.flow import EventFlow
from relpipe._questions.forecast.lifetimes import begins_at_its_time
from relpipe._questions.forecast.past import as_it_was
from relpipe._questions.forecast.reading import key_of
from relpipe._questions.forecast.row_filter import RowFilter, timeless_columns
from relpipe._questions.pairs.ends import as_links, with_ends
from relpipe._questions.pairs.routes import (
    Route,
    Routes,
    backwards,
    choose_route,
    find_routes,
    from_examples,
    route_named,
    routes_between,
)
from relpipe._questions.pairs.sides import NamedSide
from relpipe._questions.pairs.terms import PairTerms
from relpipe._schema import schema_file
from relpipe._schema.catalog import Catalog
from relpipe._schema.database import StagedDatabase
from relpipe._schema.keys.joining import usage
from relpipe._schema.keys.primary import key_fault

_MOST_WINDOWS = 12  # before the question's, to learn from and to check on


@dataclass(frozen=True)
class PairTask:
    """A question of pairs on one database."""

    terms: PairTerms
    source: StagedDatabase  # as it is, with the tables of both sides
    timing: Timing  # whose database holds nothing from `at` on
    routes: Routes
    at: datetime | None = None
    flow: EventFlow | None = None  # of the pairs, up to that date

    @property
    def database(self) -> StagedDatabase:
        return self.timing.database

    @property
    def key_names(self) -> tuple[list[str], list[str]]:
        """The names of the row's key and of the item's, in the predictions."""
        rows, items = (side.key_names(self.database) for side in (self.terms.rows, self.terms.items))
        before = [*rows, *["as_of"] * bool(self.at), "rank"]
        return rows, distinct_names([*before, *items])[len(before) :]

    @property
    def schema_name(self) -> str:
        """That of its views."""
        return f"{self.terms.rows.table}_{self.terms.items.table}"

    def earlier_windows(self) -> list[tuple[datetime, datetime]]:
        """Return the latest windows before its date in which the log was up, or raise if there are too few."""
        if not (self.at and self.flow and (within := self.terms.within)):
            return []
        windows = [
            (within.after(self.at, -back), within.after(self.at, 1 - back)) for back in range(1, _MOST_WINDOWS + 1)
        ]
        first = first_day(self.flow)
        windows = [it for it in windows if as_day(it[0]) > first and was_logged(self.flow.outages, *it)]
        if len(windows) < 2:
            days = as_day(self.at) - first
            shorter = f"{int(days / 4)}d" if days >= 4 else f"{max(int(6 * days), 1)}h"
            raise DataError(
                f"too little history: {quoted(self.routes.pairs.table)} covers {days:,.0f} days before "
                f"{spelled(self.at)}, and it takes more than two windows of {within}, one to learn from and one to "
                f"check on. Shorten {option('within')} to {shorter} or less, or add older events."
            )
        return windows


def read_pairs(catalog: Catalog, name: str, options: TaskOptions, top: int, *, as_it_is: bool = False) -> PairTask:
    """Put the question that some options ask. `as_it_is`, nothing is cut off at its date."""
    table, columns = _find_rows(catalog, name)
    items_table, items_columns = _find_rows(catalog, str(options.items))
    source = catalog.stage(table, options.depth + 1, items_table)
    if items_table not in {*source.tables, *source.passed_over}:
        source = catalog.stage()
    source, events = _with_named_time(source, options.events)
    rows = NamedSide.read(source, table, columns, are_items=False)
    items = NamedSide.read(source, items_table, items_columns, are_items=True)
    if rows.distinct and items.distinct and rows.table == items.table:
        raise DataError(f"{option('items')} names the same column as the rows. Name the column that holds the items.")
    rows, items = as_links(source, rows, items)
    if not (rows.origin or items.origin or routes_between(source, table, items_table, options.depth)):
        source = _with_doubtful_keys(source, table, items_table, options.depth)
    putting = _Putting(source, options.depth)

    def with_sides(database: StagedDatabase) -> tuple[NamedSide, NamedSide, StagedDatabase]:
        sides = rows.with_constants(database), items.with_constants(database)
        return *sides, putting.with_sides(database, *sides, None)

    rows, items, whole = with_sides(source)
    route = choose_route(whole, rows, items, events, options.depth)
    only_new = options.new or not options.within
    terms = PairTerms(
        rows,
        items,
        route.path.name,
        route.is_mutual,
        options.depth,
        options.within,
        options.active,
        None,
        only_new,
        top,
        None,
        options.items_where,
    )
    routes = putting.routes(whole, terms)
    timing = _find_timing(whole, terms, routes, Hindsight()) if options.within else Timing(whole, {})
    terms = replace(terms, where=RowFilter.read(options.where, timing, rows.table) if options.where else None)
    task = PairTask(terms, whole, timing, routes)
    if not options.within:
        return task
    flow = _flow(task, options.within, None)
    at = flow.end if as_it_is else options.at or flow.end
    if flow.on_strays and not options.at:
        log.warn(flow.on_strays)
    if not as_it_is and (past := putting.before(task, at, keep_kinds=False)):
        _flow(replace(task, timing=replace(timing, database=past)), options.within, at)  # it raises if no event is left
        rows, items, past = with_sides(putting.without_sides(past))
        terms = replace(terms, rows=rows, items=items)
        routes = putting.routes(past, terms)
        hindsight = Hindsight(not_times=_unused_times(timing, terms)).settled_by(timing)
        task = PairTask(terms, whole, _find_timing(past, terms, routes, hindsight), routes)
        flow = _flow(task, options.within, at)
    if silence := flow.silence(at):
        raise DataError(silence)
    if thinning := flow.thinning():
        log.warn(thinning)
    return replace(task, terms=replace(terms, at=as_day(at)), at=at, flow=flow)


def pairs_for_model(
    terms: PairTerms, saved: Timing, keys: Sequence[ForeignKey], at: datetime | None, *, as_it_is: bool = False
) -> PairTask:
    """Put a model's question to today's tables, which have the times of its fit."""
    putting = _Putting(saved.database, terms.depth)
    whole = putting.with_sides(saved.database, terms.rows, terms.items, keys)
    task = PairTask(terms, whole, replace(saved, database=whole), putting.routes(whole, terms))
    if not terms.within:
        return task
    flow = _flow(task, terms.within, None)
    at = flow.end if as_it_is else at or flow.end
    if not as_it_is and (past := putting.before(task, at, keep_kinds=True)):
        _flow(replace(task, timing=replace(saved, database=past)), terms.within, at)
        past = putting.with_sides(putting.without_sides(past), terms.rows, terms.items, keys)
        task = replace(task, timing=replace(saved, database=past), routes=putting.routes(past, terms))
        flow = _flow(task, terms.within, at)
    if silence := flow.silence(at):
        raise QualityError(silence)
    if terms.at and as_day(at) < terms.at and not as_it_is:
        log.warn(
            f"The model learned from events up to {spelled(from_day(terms.at))}, so at {spelled(at)} it has seen the "
            f"future, and will look better than it is. For a backtest, fit it with {option('at')} too."
        )
    return replace(task, at=at, flow=flow)


class _Putting:
    """The steps that a fit and a model share."""

    def __init__(self, source: StagedDatabase, depth: int) -> None:
        self._source, self._depth = source, depth

    def with_sides(
        self, database: StagedDatabase, rows: NamedSide, items: NamedSide, keys: Sequence[ForeignKey] | None
    ) -> StagedDatabase:
        """The tables of the whole data and of its past have schemas of their own, since both are read."""
        when = "now" if database is self._source else "then"
        if rows.table == items.table and rows.table not in database.tables:
            return with_ends(database, Namespace(database.engine, f"_paired_rows_{when}"), rows, items)
        for name, side in (("rows", rows), ("items", items)):
            its_keys = keys and [key for key in keys if key.references in {*database.tables, side.table}]
            database = side.added_to(database, Namespace(database.engine, f"_paired_{name}_{when}"), its_keys)
        return database

    def without_sides(self, database: StagedDatabase) -> StagedDatabase:
        source = self._source
        tables = {name: replace(database.tables[name], moved=frozenset()) for name in source.tables}
        keys = {key: database.keys.get(key, used) for key, used in source.keys.items()}
        return replace(database, tables=tables, columns={name: database.columns[name] for name in tables}, keys=keys)

    def routes(self, database: StagedDatabase, terms: PairTerms) -> Routes:
        rows, items = terms.rows.table, terms.items.table
        if not (path := route_named(database, rows, items, terms.path, self._depth)):
            raise DataError(f"there is no pair along {quoted(terms.path)}. Check what filled its tables.")
        routes = find_routes(database, rows, items, Route(path, terms.is_mutual), self._depth)
        referenced = {(hop.key.references, hop.key.referenced_columns) for it in routes.paths for hop in it.hops}
        for table, columns in sorted(referenced):
            if fault := key_fault(database.engine, database.tables[table], columns, blanks_allowed=True):
                raise DataError(fault)
        return routes

    def before(self, task: PairTask, at: datetime, *, keep_kinds: bool) -> StagedDatabase | None:
        """Return the database as it was at a date, or None if that is all of it."""
        rows = task.database.tables[task.terms.rows.table]
        timeless = [(rows.name, column) for column in timeless_columns(rows)]
        views = Namespace(task.database.engine, "_paired_past")
        timing = task.timing
        dates = {name: its for name, its in timing.dates.items() if name in task.database.tables}
        past = as_it_was(replace(timing, dates=dates), as_day(at), views, keep_kinds=keep_kinds, timeless=timeless)
        return None if past is task.database else past


def _find_rows(catalog: Catalog, name: str) -> tuple[str, str | None]:
    """Return the table and any columns that a name means. Of a single table, a column alone will do."""
    is_bare_column = (
        len(catalog.tables) == 1 and isinstance(name, str) and "." not in name and not catalog.table_named(name)
    )
    return catalog.find_rows(f"{catalog.tables[0]}.{name}" if is_bare_column else name)


def _with_doubtful_keys(source: StagedDatabase, rows: str, items: str, depth: int) -> StagedDatabase:
    """Follow the doubtful keys that pair two tables. That someone asks for such pairs speaks for them."""
    doubtful = {
        key: usage(source.engine, key, source.tables) for key in source.candidates if key.references in (rows, items)
    }
    routes = routes_between(replace(source, keys={**source.keys, **doubtful}), rows, items, depth)
    needed = {hop.key: doubtful[hop.key] for route in routes for hop in route.path.hops if hop.key in doubtful}
    if needed:
        names = (f"{key.table}.{'+'.join(key.columns)}" for key in needed)
        log.note(f"Took {listed(names)} for keys, since nothing else pairs the rows with the items.")
    return replace(source, keys={**source.keys, **needed})


def _with_named_time(source: StagedDatabase, events: str | None) -> tuple[StagedDatabase, str | None]:
    """If `events` is a table with one of its dates, make that the table's time, and return the table alone."""
    name, _, column = (events or "").rpartition(".")
    if not (found := match_name(name, list(source.tables))):
        return source, events
    table = source.tables[found]
    date = match_name(column, list(table.profiles))
    if not date or table.profiles[date].family != "date":
        return source, events
    table = replace(table, rules=replace(table.rules, time=date))
    return replace(source, tables={**source.tables, found: table}), found


def _events_of_sides(terms: PairTerms, routes: Routes) -> dict[str, JoinPath]:
    """Return the path from each side to the table of the pairs, unless that is its own."""
    hops = routes.pairs.path.hops
    paths = {terms.items.table: backwards(hops)[:-1], terms.rows.table: hops[:-1]}
    return {table: from_examples(table, its) for table, its in paths.items() if its}


def _find_timing(database: StagedDatabase, terms: PairTerms, routes: Routes, hindsight: Hindsight) -> Timing:
    """Find the time of each table, as a forecast does. A date that a row's own events precede is not its beginning."""
    rows = database.tables[terms.rows.table]
    names = ExampleNames.of(distinct_names([*database.tables, "examples"])[-1], key_of(database, rows))
    with_home = with_examples(database, rows.name, names, no_examples(rows, names))
    indirect = (JoinPath(names.table, names.table), *routes.paths, *(JoinPath(name, name) for name in routes.tables))
    paths = Paths((), indirect, tuple(database.keys), too_many=False, too_deep=frozenset())
    while True:
        timing = find_timing(with_home, paths, names.as_of, hindsight)
        if not any(map(timing.is_timed, routes.pairs.path.hops[:-1])):
            table = routes.pairs.table
            raise DataError(
                f"the pairs in {quoted(table)} have no time: no column of it or of a parent holds dates. Leave out "
                f"{option('within')} to find the pairs that are missing, or name a `time` under "
                f"[tables.{schema_file.key(table)}] in {schema_file.FILE_NAME}."
            )
        late = {
            (table, timing.columns[table])
            for table, path in _events_of_sides(terms, routes).items()
            if not begins_at_its_time(timing, path)
        }
        if not late:
            break
        hindsight = replace(hindsight, not_times=hindsight.not_times | late)
    columns = {table: column for table, column in timing.columns.items() if table != names.table}
    return Timing(database, columns, {table: dates for table, dates in timing.dates.items() if table != names.table})


def _unused_times(timing: Timing, terms: PairTerms) -> frozenset[tuple[str, str]]:
    """Return the dates of each side that was found to have no time."""
    untimed = [table for table in (terms.rows.table, terms.items.table) if table not in timing.columns]
    return frozenset((table, date) for table in untimed for date in timing.of(table).spellings)


def _flow(task: PairTask, within: Duration, before: datetime | None) -> EventFlow:
    events = from_examples(task.terms.rows.table, task.routes.pairs.path.hops[:-1])
    return about_events.flow_of(task.timing, events, within, before)
