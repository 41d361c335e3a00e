"""The notes on what was guessed or left out on the way to a task."""

from relpipe._core import log
from relpipe._core.names import listed, quoted
from relpipe._core.options import TaskOptions
from relpipe._paths.paths import views_over
from relpipe._questions.checks import has_telling_spelling
from relpipe._questions.task import Task
from relpipe._schema import kinds, schema_file

_MOST_NAMED = 4  # columns, in the note on those that are left out


def report_task(task: Task, options: TaskOptions) -> None:
    """Log what was guessed or left out on the way to the task."""
    database, paths, home = task.database, task.paths, task.target.table.name
    start = task.rows.origin.name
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
        and not (name == home and has_telling_spelling(task, column))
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
