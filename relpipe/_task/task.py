"""The task: a target, the rows that have it, and the paths and times by which other tables relate to them."""

from dataclasses import dataclass

import pandas as pd

from relpipe._core import log
from relpipe._core.errors import DataError
from relpipe._core.evidence import Floats
from relpipe._core.names import listed, quoted
from relpipe._core.options import TaskOptions
from relpipe._core.schema import Column
from relpipe._engines import sql
from relpipe._engines.sql import Sql
from relpipe._schema import kinds, schema_file, vocabulary
from relpipe._schema.catalog import Catalog
from relpipe._schema.database import StagedDatabase
from relpipe._schema.keys.primary import key_fault
from relpipe._schema.numbers.codes import FEW_VALUES
from relpipe._task.forecast.question import Forecast
from relpipe._task.joins import joined_on
from relpipe._task.number_target import blank_number_target, read_number_target
from relpipe._task.paths import Hop, Paths, find_paths, views_over
from relpipe._task.rows import RowSource, TableRows
from relpipe._task.target import ContinuousTarget, Target, blank_target, read_target
from relpipe._task.time_columns import find_timing, own_time, report_timing
from relpipe._task.timing import Timing

Given = pd.DataFrame | Floats | None  # a caller's own classes or values

_VARIED = 0.2  # distinct values for each filled cell
_MOST_NAMED = 4  # columns, in the note on those that are left out


@dataclass(frozen=True)
class Task:
    """What is to be predicted, and from where. It holds no features and creates no views."""

    database: StagedDatabase
    target: Target
    rows: RowSource
    paths: Paths
    timing: Timing
    forecast: Forecast | None  # whose examples are then the target's table

    @property
    def name(self) -> str:
        return self.forecast.question.table if self.forecast else f"{self.target.table.name}.{self.target.column}"

    @property
    def is_dated(self) -> bool:
        """Whether the task has a time, and that holds dates."""
        home = self.target.table.name
        return home in self.timing.columns and self.timing.is_date(home, self.timing.columns[home])

    def joined_on(self, hop: Hop, near_alias: str | None = None, far_alias: str | None = None) -> tuple[Sql, Sql]:
        """Return the two values that are equal across a hop."""
        return joined_on(self.database, hop, near_alias, far_alias)


def make_task(catalog: Catalog, name: str, options: TaskOptions, given: Given = None) -> Task:
    """Read the tables around the target "table.column". With `given` classes or values, the source's are not read."""
    table_name, column_name = catalog.split_target(name)
    database = catalog.stage(table_name, options.depth)
    # Whatever can fail does so before anything is logged, so that an error stands alone but for its possible causes.
    with database.warning_on_error(table_name), log.recorded([], silent=True) as messages:
        target = _read_target(database, table_name, column_name, options, given)
        paths = find_paths(database, target.table.name, target.column, depth=options.depth, most=options.max_paths)
        check_keys(database, paths)
        task = table_task(target, paths, _timing(database, target, paths, options.time))
    report_task(task, options)
    log.replay(messages)
    return task


def _read_target(database: StagedDatabase, table: str, column: str, options: TaskOptions, given: Given) -> Target:
    """Read the target as the task asks. Where that is open, it is a number just if it is too continuous for classes."""
    if isinstance(given, pd.DataFrame):
        return blank_target(database, table, column, given)
    if given is not None:
        return blank_number_target(database, table, column, given)
    if options.task != "regress":
        try:
            with log.recorded([], silent=True) as messages:
                target = read_target(database, table, column, options)
        except ContinuousTarget:
            if options.task:
                raise
        else:
            log.replay(messages)
            return target
    return read_number_target(database, table, column, options.missing)


def _timing(database: StagedDatabase, target: Target, paths: Paths, given: str | None) -> Timing:
    if (own := own_time(target.table, target.column, given)) is None:
        return Timing(database, {})
    timing, name = find_timing(database, paths, own), quoted(f"{target.table.name}.{own}")
    report_timing(timing, paths, f"Only what is earlier than {name} counts: neighbors' labels, and")
    return timing


def table_task(target: Target, paths: Paths, timing: Timing) -> Task:
    """Return the task whose rows are those of the target's table."""
    rows = TableRows(timing.database, target.table, target.column, timing.of_target(target.table.name))
    return Task(timing.database, target, rows, paths, timing, None)


def check_keys(database: StagedDatabase, paths: Paths) -> None:
    """Refuse a key that repeats, since it would silently multiply the rows that are joined to it."""
    home = database.tables[paths.indirect[0].table]
    followed = [hop.key for path in paths.indirect for hop in path.hops]
    followed += [key for path in paths.direct for key in (path.source, path.target) if key]
    needed = {(key.references, key.referenced_columns): True for key in followed}
    needed |= {
        (hop.key.table, hop.key.columns): True
        for path in paths.indirect
        for hop in path.hops
        if not (hop.forward or hop.many)
    }
    if home.primary_key:
        needed[home.name, home.primary_key] = False
    for (table, columns), blanks_allowed in needed.items():
        if fault := key_fault(database.engine, database.tables[table], columns, blanks_allowed=blanks_allowed):
            raise DataError(fault)


def holds_codes(task: Task, column: Column) -> bool:
    """Return whether a column of the target's table has varied codes or one-word names, whose spelling may tell."""
    table, name = task.target.table, column.name
    profile = table.profiles[name]
    is_id = not vocabulary.may_be_code(name) or any(
        it.table == table.name and name in it.columns for it in task.database.keys
    )
    is_varied = profile.family == "text" and profile.distinct > max(FEW_VALUES, _VARIED * profile.filled)
    suits = column.kind in ("entity", "category") or (column.kind, column.origin) == ("identifier", "discovered")
    if is_id or task.forecast or not (suits and is_varied):
        return False
    # Values that differ only in their digits count the rows, and would give away how a file was sorted.
    letters = sql.text(r"regexp_replace({it}, '\d+', '', 'g')", it=profile.as_text(sql.name(name)))
    select = sql.text("select min({it}) <> max({it}) from {table}", it=letters, table=table.relation)
    return bool(task.database.engine.rows(select)[0][0])


def report_task(task: Task, options: TaskOptions) -> None:
    """Log what was guessed or left out on the way to the task."""
    database, paths, home = task.database, task.paths, task.target.table.name
    start = task.forecast.question.table if task.forecast else home
    log.replay(database.notes)
    database.note_predictions()
    for name in paths.tables:
        log.replay(database.tables[name].notes)
    guessed = [
        f"{key.table}.{'+'.join(key.columns)} -> {key.references}"
        for key in paths.keys
        if key.origin == "discovered" and {key.table, key.references} <= set(paths.tables)
    ]
    if guessed:
        log.note(f"Found the keys {listed(guessed)}. `relpipe schema` gives the reasons.")
    if doubtful := [it for it in database.candidates if (it.table in paths.tables) != (it.references in paths.tables)]:
        key, more = doubtful[0], f" `relpipe schema` lists {len(doubtful) - 1} more." * (len(doubtful) > 1)
        log.note(
            f"Not followed, as doubtful: {key.table}.{'+'.join(key.columns)} -> {key.references}. If it is a key, "
            f"add {schema_file.key_entry(key)} to `foreign_keys` of [tables.{schema_file.key(key.table)}].{more}"
        )
    if paths.too_many:
        log.warn(f"Only the nearest {options.max_paths:,} paths are followed. Raise --max-paths to follow more.")
    cut = [key.references for key in database.keys if key.table == home and task.target.column in key.columns]
    if views := sorted(views_over(database, home)):
        log.note(
            f"Not used: the views {listed(views)}, which read {quoted(home)} and so may hold its labels. "
            f"To use one, give it `foreign_keys` in {schema_file.FILE_NAME}."
        )
    cut += views
    if unreached := [
        name for name, table in database.tables.items() if name not in (*paths.tables, *cut) and table.rows
    ]:
        why = (
            f"within --depth {options.depth}"
            if paths.too_deep.intersection(unreached)
            else "by any key that is followed"
        )
        log.note(f"Not used: {listed(unreached)}, not reached from {quoted(start)} {why}.")

    columns = [(name, column) for name in paths.tables for column in database.columns[name].values()]
    dropped = [
        f"{name}.{column.name} ({column.reason})"
        for name, column in columns
        if column.origin == "discovered"
        and not task.timing.is_calendar(name, column.name)
        and (name, column.name) != (home, task.target.column)
        and database.tables[name].rows
        and database.is_unused(name, column)
        and column.name not in database.tables[name].source.nested
        and not (name == home and holds_codes(task, column))
    ]
    if dropped:
        more = f" and {len(dropped) - _MOST_NAMED} more" * (len(dropped) > _MOST_NAMED)
        log.note(
            f"Columns left out: {', '.join(dropped[:_MOST_NAMED])}{more}. "
            f"Declare a kind in {schema_file.FILE_NAME} to use one."
        )
    for name, column in columns:
        is_target = (name, column.name) == (home, task.target.column)
        may_have = column.kind == "category" and database.tables[name].profiles[column.name].case_variants != 0
        if may_have and not is_target:
            kinds.report_case_variants(database.engine, database.tables[name], column.name)
