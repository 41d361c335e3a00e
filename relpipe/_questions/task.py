"""The task: a target, the rows that have it, and the paths and times by which other tables relate to them."""

from dataclasses import dataclass

import pandas as pd

from relpipe._core.errors import DataError
from relpipe._core.evidence import Floats
from relpipe._core.schema import Column
from relpipe._engines import sql
from relpipe._engines.sql import Sql
from relpipe._paths.joins import joined_on
from relpipe._paths.paths import Hop, Paths
from relpipe._paths.timing import Timing
from relpipe._questions.forecast.question import Forecast
from relpipe._questions.rows import RowSource, TableRows
from relpipe._schema import vocabulary
from relpipe._schema.database import StagedDatabase
from relpipe._schema.keys.primary import key_fault
from relpipe._schema.numbers.codes import FEW_VALUES
from relpipe._targets.classes.reading import Target

Given = pd.DataFrame | Floats | None  # a caller's own classes or values

_VARIED = 0.2  # distinct values for each filled cell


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
