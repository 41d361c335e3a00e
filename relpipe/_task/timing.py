"""The time column of each table, for tasks in which only what is strictly earlier than a row may count for it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from relpipe._core import log
from relpipe._core.errors import DataError
from relpipe._core.names import counted, listed, match_name, option, quoted
from relpipe._engines import sql
from relpipe._engines.sql import Sql
from relpipe._schema import schema_file
from relpipe._schema.database import StagedDatabase
from relpipe._schema.staging import StagedTable

NO_TIME = sql.text("cast(null as double)")


@dataclass(frozen=True)
class Timing:
    """The time column of each table that has one."""

    database: StagedDatabase
    columns: Mapping[str, str]  # empty for a task without time

    def of_target(self, table: str, alias: str | None = None) -> Sql:
        """Return the SQL of a row's time as a number, which is NULL without one."""
        if table not in self.columns:
            return NO_TIME
        column = self.columns[table]
        return self.database.tables[table].profiles[column].as_number(sql.name(*filter(None, [alias, column])))

    def of_related(self, table: str, alias: str | None = None) -> Sql:
        """Return the SQL of a related row's time. A blank one is infinite, since it is not known to be earlier."""
        if table not in self.columns:
            return NO_TIME
        return sql.text("coalesce({it}, {never})", it=self.of_target(table, alias), never=float("inf"))


def find_timing(
    database: StagedDatabase, table: StagedTable, target: str, related: Sequence[str], given: str | None
) -> Timing:
    """Find the target table's time, which is `given` or in relpipe.toml, and that of each related table."""
    if given is not None:
        prefix = f"{table.name}.".casefold()
        bare = given[len(prefix) :] if given.casefold().startswith(prefix) and given not in table.profiles else given
        own = table.find(bare, option("time"))
    elif table.rules.time:
        own = table.find(table.rules.time, f"{table.rules.entry}.time")
    else:
        return Timing(database, {})
    profile, name = table.profiles[own], quoted(f"{table.name}.{own}")
    if profile.family not in ("date", "whole", "real") or own == target:
        raise DataError(
            f"the time {name} must hold dates or numbers, and not be the target. "
            "`relpipe schema` shows how it was read."
        )
    if profile.filled < table.rows:
        log.warn(
            f"{name} is blank in {counted(table.rows - profile.filled, 'row')}: nothing counts as earlier or later."
        )

    columns = {table.name: own}
    others = [database.tables[each] for each in related if each != table.name]
    columns |= {each.name: found for each in others if (found := _time_of(each, own, profile.family == "date"))}
    timed = [f"{each.name}.{columns[each.name]}" for each in others if each.name in columns]
    timeless = [each.name for each in others if each.name not in columns]
    log.note(
        f"Only what is earlier than {name} counts: "
        f"neighbors' labels{f', and rows by {listed(timed, 12)}' if timed else ''}. "
        + (f"All rows of {listed(timeless, 12)} count. " if timeless else "")
        + (f"Set `time` for a table in {schema_file.FILE_NAME} to change that." if others else "")
    )
    return Timing(database, columns)


def _time_of(table: StagedTable, own: str, dated: bool) -> str | None:
    families = ("date",) if dated else ("whole", "real")
    comparable = [name for name, profile in table.profiles.items() if profile.family in families]
    if table.rules.time is None:
        return match_name(own, comparable) or (comparable[0] if dated and comparable else None)
    if not table.rules.time:
        return None
    column = table.find(table.rules.time, f"{table.rules.entry}.time")
    if column not in comparable and table.rows:
        raise DataError(
            f"{table.rules.entry}.time must hold {'dates' if dated else 'numbers'}, as the target table's time does."
        )
    return column
