"""Checks of a task's keys and columns."""

from relpipe._core.errors import DataError, UsageError
from relpipe._core.names import option
from relpipe._core.options import TaskOptions
from relpipe._core.schema import Column
from relpipe._engines import sql
from relpipe._engines.base import Engine
from relpipe._paths.paths import Paths
from relpipe._questions.task import Task
from relpipe._schema import vocabulary
from relpipe._schema.database import StagedDatabase
from relpipe._schema.keys.primary import key_fault
from relpipe._schema.numbers.codes import FEW_VALUES
from relpipe._targets.base import Target

_VARIED = 0.2  # distinct values for each filled cell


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


def check_computed_labels(engine: Engine, target: Target, options: TaskOptions, subject: str, advice: str) -> int:
    """Return how many labels a question has computed, or raise if nothing can be learned from them.

    `subject` is what a message calls them, and `advice` says how to make them vary.
    """
    if options.task not in (None, target.command):
        raise UsageError(f"{subject} is {target.one_label}, which decides the task. Leave out {option('task')}.")
    known = engine.count(sql.text("({labels}) as labeled where label is not null", labels=target.labels))
    if not known:
        raise DataError(f"{subject} is not known in any example. {advice}")
    if (only := target.only_value()) is not None:
        raise DataError(f"{subject} never varies: it is {only} in all {known:,} examples. {advice}")
    target.check_computed(subject, options)
    return known


def has_telling_spelling(task: Task, column: Column) -> bool:
    """Return whether a column of the target's table has varied codes or one-word names, whose spelling may tell."""
    table = task.target.table
    profile = table.profiles[column.name]
    is_in_a_key = any(key.table == table.name and column.name in key.columns for key in task.database.keys)
    if table.is_derived or is_in_a_key or not vocabulary.may_be_code(column.name):
        return False
    is_varied = profile.family == "text" and profile.distinct > max(FEW_VALUES, _VARIED * profile.filled)
    is_guessed_id = column.kind == "identifier" and column.origin == "discovered"
    if not is_varied or not (column.kind in ("entity", "category") or is_guessed_id):
        return False
    # Values that differ only in their digits count the rows, and would give away how a file was sorted.
    letters = sql.text(r"regexp_replace({text}, '\d+', '', 'g')", text=profile.as_text(sql.name(column.name)))
    select = sql.text("select min({letters}) <> max({letters}) from {table}", letters=letters, table=table.relation)
    [(letters_differ,)] = task.database.engine.rows(select)
    return bool(letters_differ)
