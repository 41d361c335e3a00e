"""The notes on what was guessed or left out on the way to a task."""

from collections.abc import Iterator

from relpipe._core import log
from relpipe._core.names import listed, quoted
from relpipe._core.options import TaskOptions
from relpipe._core.schema import Column, ForeignKey
from relpipe._paths.paths import views_over
from relpipe._questions.checks import has_telling_spelling
from relpipe._questions.task import Task
from relpipe._schema import kinds, schema_file
from relpipe._schema.staging import StagedTable

_MOST_NAMED = 4  # columns in the note on those that are left out, which keeps it to about two lines


def report_task(task: Task, options: TaskOptions) -> None:
    """Log what was guessed or left out on the way to the task."""
    _replay_notes_on_reading(task)
    _note_discovered_keys(task)
    _note_doubtful_keys(task)
    if task.paths.too_many:
        log.warn(f"Only the nearest {options.max_paths:,} paths are followed. Raise --max-paths to follow more.")
    _note_views_over_target(task)
    _note_unreached_tables(task, options)
    _note_unused_columns(task)
    _warn_of_case_variants(task)


def _replay_notes_on_reading(task: Task) -> None:
    """Log what was recorded while reading the source, and the tables that the task uses."""
    log.replay(task.database.notes)
    task.database.note_predictions()
    for table in task.tables:
        log.replay(task.database.tables[table].notes)


def _note_discovered_keys(task: Task) -> None:
    """Name the foreign keys that the task follows although nobody declared them."""
    reached = task.paths.tables
    discovered = [
        _as_arrow(key)
        for key in task.paths.keys
        if key.origin == "discovered" and key.table in reached and key.references in reached
    ]
    if discovered:
        log.note(f"Found the keys {listed(discovered)}. `relpipe schema` gives the reasons.")


def _note_doubtful_keys(task: Task) -> None:
    """Name the first possible key that would bring in another table, and say how to declare it."""
    reached = task.paths.tables
    doubtful = [key for key in task.database.candidates if (key.table in reached) != (key.references in reached)]
    if not doubtful:
        return
    key, *others = doubtful
    message = (
        f"Not followed, as doubtful: {_as_arrow(key)}. If it is a key, "
        f"add {schema_file.key_entry(key)} to `foreign_keys` of [tables.{schema_file.key(key.table)}]."
    )
    if others:
        message += f" `relpipe schema` lists {len(others)} more."
    log.note(message)


def _note_views_over_target(task: Task) -> None:
    """Name the views that are left out because they read the target's table."""
    target_table = task.target.table.name
    if views := sorted(views_over(task.database, target_table)):
        log.note(
            f"Not used: the views {listed(views)}, which read {quoted(target_table)} and so may hold its labels. "
            f"To use one, give it `foreign_keys` in {schema_file.FILE_NAME}."
        )


def _note_unreached_tables(task: Task, options: TaskOptions) -> None:
    """Name the tables with rows that no path reaches, except those that are left out because they hold the labels."""
    database = task.database
    target_table = task.target.table.name
    label_tables = [
        key.references for key in database.keys if key.table == target_table and task.target.column in key.columns
    ]
    accounted_for = {*task.tables, *label_tables, *views_over(database, target_table)}
    accounted_for |= options.overwritten_tables  # which have a message of their own
    unreached = [name for name, table in database.tables.items() if table.rows and name not in accounted_for]
    if not unreached:
        return
    is_past_depth = not task.paths.too_deep.isdisjoint(unreached)
    limit = f"within --depth {options.depth}" if is_past_depth else "by any key that is followed"
    log.note(f"Not used: {listed(unreached)}, not reached from {quoted(task.rows.origin.name)} {limit}.")


def _note_unused_columns(task: Task) -> None:
    """Name the columns that relpipe chose not to learn from. If one of them varies, say how to use it."""
    unused = [(table, column) for table, column in _columns_besides_target(task) if _is_left_out(task, table, column)]
    if not unused:
        return
    named = ", ".join(f"{table.name}.{column.name} ({column.reason})" for table, column in unused[:_MOST_NAMED])
    if len(unused) > _MOST_NAMED:
        named += f" and {len(unused) - _MOST_NAMED} more"
    message = f"Columns left out: {named}."
    if any(kinds.varies(table, column.name) for table, column in unused):
        message += f" Declare a kind in {schema_file.FILE_NAME} to use one."
    log.note(message)


def _is_left_out(task: Task, table: StagedTable, column: Column) -> bool:
    """Return whether relpipe, and not the user, chose to make no use of a column."""
    if (
        column.origin != "discovered"
        or not table.rows
        or column.name in table.moved
        or not task.database.is_unused(table.name, column)
    ):
        return False
    if task.timing.is_calendar(table.name, column.name):
        return False  # with a time, dates and years have rules of their own
    if column.name in table.source.nested:
        return False  # its records are read as a table
    is_read_as_text = table.name == task.target.table.name and has_telling_spelling(task, column)
    return not is_read_as_text


def _warn_of_case_variants(task: Task) -> None:
    """Warn of each category that has values which differ only in letter case."""
    for table, column in _columns_besides_target(task):
        may_have_variants = table.profiles[column.name].case_variants != 0
        if column.kind == "category" and may_have_variants:
            kinds.report_case_variants(task.database.engine, table, column.name)


def _columns_besides_target(task: Task) -> Iterator[tuple[StagedTable, Column]]:
    """Yield each column of the tables that the task reaches, with its table."""
    target = (task.target.table.name, task.target.column)
    for table in task.paths.tables:
        for column in task.database.columns[table].values():
            if (table, column.name) != target:
                yield task.database.tables[table], column


def _as_arrow(key: ForeignKey) -> str:
    """Spell a key as in "line.invoice_id -> invoice"."""
    return f"{key.table}.{'+'.join(key.columns)} -> {key.references}"
