"""Telling a list of links from one of rows and items, where two columns of one table are named."""

from dataclasses import replace

from relpipe._core import log
from relpipe._core.names import distinct_names, quoted, words
from relpipe._core.schema import ForeignKey
from relpipe._engines import sql
from relpipe._engines.namespace import Namespace
from relpipe._questions.pairs.sides import NamedSide, with_values
from relpipe._schema.database import StagedDatabase
from relpipe._schema.row_names import key_of

_MOST = 0.5  # of the values that must be shared, or of the links that go both ways
_FEWEST_LOOPS = 7  # that chance would give, from which it is no accident that there is none


def as_links(database: StagedDatabase, rows: NamedSide, items: NamedSide) -> tuple[NamedSide, NamedSide]:
    """Return both sides as one table if their columns hold the same things, and otherwise as they are."""
    if not (rows.distinct and rows.origin and items.origin) or rows.origin[0] != items.origin[0]:
        return rows, items
    table, near, far = *rows.origin, items.origin[1]
    if rows.distinct.columns[1:] or (items.distinct and items.distinct.columns[1:]):
        return rows, items
    if not items.distinct:
        key = key_of(database, table, near)
        return (NamedSide(items.table, rows.origin) if key and key.references == items.table else rows), items
    if not _hold_the_same(database, table, near, far):
        return rows, items
    in_both = [word for word in words(near) if word in words(far) and word != "id"]
    name = distinct_names([*database.tables, *database.passed_over, "_".join(in_both) or "node"])[-1]
    log.note(f"{quoted(near)} and {quoted(far)} hold the same things, so {quoted(table)} is read as links among them.")
    return NamedSide(name, rows.origin), replace(items, table=name, distinct=None)


def with_ends(database: StagedDatabase, views: Namespace, rows: NamedSide, items: NamedSide) -> StagedDatabase:
    """Return the database with the table of all that either end of its links names."""
    assert rows.origin and items.origin
    table, columns = database.tables[rows.origin[0]], (rows.origin[1], items.origin[1])
    ends = (
        sql.text("select {it} from {table} where {it} is not null", it=sql.name(column), table=table.relation)
        for column in columns
    )
    keys = [ForeignKey(table.name, (column,), rows.table, columns[:1], reason="asked about") for column in columns]
    return with_values(database, views.table("_ends", sql.joined(" union ", ends)), keys)


def _hold_the_same(database: StagedDatabase, table: str, near: str, far: str) -> bool:
    """Users and films that are both numbered from 1 share their values too, but then some are paired by chance."""
    staged = database.tables[table]
    if staged.profiles[near].type != staged.profiles[far].type:
        return False
    found = database.engine.record(
        sql.step("pairs/ends", near=sql.name(near), far=sql.name(far), table=staged.relation)
    )
    if found["shared"] < _MOST or found["loops"] > found["loops_by_chance"] / 10:
        return False
    profile = staged.profiles[near]
    are_names = profile.family == "text" and not profile.integers
    return bool(are_names or found["returned"] >= _MOST or found["loops_by_chance"] >= _FEWEST_LOOPS)
