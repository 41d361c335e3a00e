"""The database as it was at a forecast's date. Nothing later can then sway a column's kind or a choice of features."""

from collections.abc import Collection
from dataclasses import replace

from relpipe._core import log
from relpipe._engines import sql
from relpipe._engines.base import select_columns
from relpipe._engines.namespace import Namespace
from relpipe._engines.sql import Sql
from relpipe._paths.timing import Timing
from relpipe._schema import kinds
from relpipe._schema.database import StagedDatabase
from relpipe._schema.keys.joining import child_value, usage
from relpipe._schema.profiles import profiles


def as_it_was(
    timing: Timing, at: float, views: Namespace, *, keep_kinds: bool, timeless: Collection[tuple[str, str]]
) -> StagedDatabase:
    """Return the database without the rows and values from the day `at` on. It is the same one if it has none.

    The `timeless` columns, each with its table, keep their values.
    """
    database, engine = timing.database, timing.database.engine
    tables, columns = dict(database.tables), dict(database.columns)
    changed = {name: select for name in timing.dates if (select := _before(timing, name, at, timeless))}
    for number, (name, select) in enumerate(changed.items(), start=1):
        view, whole = views.view(f"_past_{number}", select), tables[name]
        rows, types = engine.count(view), {column: it.type for column, it in whole.profiles.items()}
        tables[name] = replace(whole, view=view, rows=rows, profiles=profiles(engine, view, types, rows), written=set())
        if not keep_kinds:
            with log.recorded([], silent=True):
                columns[name] = {
                    it.name: it for it in kinds.describe_columns(engine, tables[name], list(database.keys))
                }
    used = {
        key: usage(engine, key, tables) if {key.table, key.references} & set(changed) else before
        for key, before in database.keys.items()
    }
    return replace(database, tables=tables, columns=columns, keys=used) if changed else database


def _before(timing: Timing, name: str, at: float, timeless: Collection[tuple[str, str]]) -> Sql | None:
    """Return a SELECT of what a table held before the day `at`, or None if that is all of it."""
    table, time = timing.database.tables[name], timing.time_in(name)
    # A row whose parent is missing may be one of a later parent that was deleted.
    key = timing.of(name).parent
    if_blank = sql.text("{it} is null", it=child_value(timing.database.tables, key)) if key else True
    kept = sql.text("coalesce({time} < {at}, {if_blank})", time=time, at=at, if_blank=if_blank)
    dates = {
        column: date
        for column in table.profiles
        if (name, column) not in timeless and (date := timing.known_from(name, column))
    }
    later = {date: sql.text("{day} >= {at}", day=timing.day(name, date), at=at) for date in dates.values()}
    rows = sql.text("{it} as own where ", it=timing.with_time(name))
    changes = sql.joined(" or ", [sql.text("not {it}", it=kept), *later.values()])
    if not timing.database.engine.count(sql.joined("", [rows, changes])):
        return None
    blanked = {
        column: sql.text("case when {day} < {at} then {it} end", day=timing.day(name, date), at=at, it=sql.name(column))
        for column, date in dates.items()
    }
    return select_columns(sql.joined("", [rows, kept]), table.profiles, blanked)
