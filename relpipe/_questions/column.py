"""The question of a column that is partly known."""

import pandas as pd

from relpipe._core import log
from relpipe._core.names import quoted
from relpipe._core.options import TaskOptions
from relpipe._paths.paths import Paths, find_paths
from relpipe._paths.time_columns import find_timing, own_time
from relpipe._paths.time_notes import report_timing
from relpipe._paths.timing import Timing
from relpipe._questions.notes import report_task
from relpipe._questions.task import Given, Task, check_keys, table_task
from relpipe._schema.catalog import Catalog
from relpipe._schema.database import StagedDatabase
from relpipe._targets.classes.reading import ContinuousTarget, Target, blank_target, read_target
from relpipe._targets.numbers.reading import blank_number_target, read_number_target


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
