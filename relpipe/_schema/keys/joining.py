"""The two values that a foreign key makes equal, whatever its shape, and how well it holds."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from relpipe._core.schema import ForeignKey
from relpipe._engines import sql
from relpipe._engines.base import Engine
from relpipe._engines.sql import Sql
from relpipe._schema.profiles import key_value
from relpipe._schema.staging import StagedTable

Tables = Mapping[str, StagedTable]


@dataclass(frozen=True)
class Usage:
    """How many rows of a foreign key name no parent, and how many share one."""

    dangling: int
    fan_out: float  # the rows that share a typical row's parent
    per_row: float = 1  # the parents that a row names


def loosened(text: Sql) -> Sql:
    """Return SQL for text without its letter case, the spaces around it, and any zeros before its first other digit."""
    trimmed = sql.text(  # trimming is slow, and most keys plainly need none
        "lower(case when ascii({it}) between 33 and 126 and ascii(right({it}, 1)) between 33 and 126 then {it} "
        "else trim({it}) end)",
        it=text,
    )
    return sql.text(
        "case when regexp_full_match({it}, '0[0-9]*') then coalesce(nullif(ltrim({it}, '0'), ''), '0') else {it} end",
        it=trimmed,
    )


def items_of(table: StagedTable, column: str, alias: str | None = None, *, loose: bool = False) -> Sql:
    """Return SQL for the ids in a cell: an array, JSON, or text with commas, semicolons or bars between them."""
    text = sql.text("cast({it} as varchar)", it=sql.name(*filter(None, [alias, column])))
    text = sql.text(r"regexp_replace({it}, '\.0\b', '', 'g')", it=text)  # pandas writes 7.0 for 7
    items = sql.text(
        """regexp_extract_all({it}, '[^\\[\\]{}"'',;|\\s]([^\\[\\]{}"'',;|]*[^\\[\\]{}"'',;|\\s])?', 0)""", it=text
    )
    if table.profiles[column].type == "VARCHAR[]":
        items = table.profiles[column].as_items(sql.name(*filter(None, [alias, column])), None)
    return (
        sql.text("list_transform({items}, lambda item: {it})", items=items, it=loosened(sql.text("item")))
        if loose
        else items
    )


def child_value(tables: Tables, key: ForeignKey, alias: str | None = None) -> Sql:
    """Return SQL for what a row of the key's table refers to. That of a list key is a row for each item."""
    child = tables[key.table]
    if key.list:
        value = items_of(child, key.columns[0], alias, loose=key.match == "loose")
    else:
        value = _value(child, key.columns, alias, tables[key.references], key.referenced_columns, key)
    for column, values in key._conditions.items():
        kind = child.profiles[column].as_text(sql.name(*filter(None, [alias, column])))
        wanted = sql.commas(map(sql.literal, values))
        value = sql.text("case when {kind} in ({wanted}) then {value} end", kind=kind, wanted=wanted, value=value)
    return sql.text("unnest({it})", it=value) if key.list else value


def parent_value(tables: Tables, key: ForeignKey, alias: str | None = None) -> Sql:
    """Return SQL for the value by which a key names a row of the table that it refers to."""
    return _value(tables[key.references], key.referenced_columns, alias, tables[key.table], key.columns, key)


def _value(
    table: StagedTable,
    columns: Sequence[str],
    alias: str | None,
    other: StagedTable,
    its: Sequence[str],
    key: ForeignKey,
) -> Sql:
    if key.match == "exact" and not key.list:
        return table.key(columns, alias, against=other.profiles_of(its))
    texts = [table.profiles[it].as_text(sql.name(*filter(None, [alias, it]))) for it in columns]
    return key_value([loosened(it) if key.match == "loose" else it for it in texts])


def key_columns(table: str, keys: Collection[ForeignKey]) -> set[str]:
    """Return the columns of a table that are at either end of one of the foreign keys."""
    referring = {name for key in keys if key.table == table for name in key.columns}
    return referring | {name for key in keys if key.references == table for name in key.referenced_columns}


def usages(engine: Engine, keys: Sequence[ForeignKey], tables: Tables) -> list[Usage]:
    """Measure the dangling rows and the fan-out of each foreign key. Those of small tables share a statement."""
    selects = [
        sql.step(
            "keys/references",
            number=at,
            table=tables[key.table].relation,
            value=child_value(tables, key),
            parent=tables[key.references].relation,
            parent_value=parent_value(tables, key),
        )
        for at, key in enumerate(keys)
    ]
    size = 1 if any(tables[key.table].rows > 100_000 for key in keys) else 20
    found = sorted(row for at in range(0, len(keys), size) for row in engine.rows(sql.union(selects[at : at + size])))
    return [
        Usage(int(dangling), fan_out, max(cells / max(tables[key.table].rows, 1), 1))
        for key, (_, dangling, fan_out, cells) in zip(keys, found, strict=True)
    ]


def usage(engine: Engine, key: ForeignKey, tables: Tables) -> Usage:
    """Measure one foreign key."""
    return usages(engine, [key], tables)[0]


def dangling_rows(engine: Engine, keys: Sequence[ForeignKey], tables: Tables) -> int:
    """Count the rows in which any of several keys between the same two tables names no parent."""
    conditions = (
        sql.text(
            "({value} is not null and not exists (select 1 from {parent} as parent where {parent_value} = {value}))",
            value=child_value(tables, key, "child"),
            parent=tables[key.references].relation,
            parent_value=parent_value(tables, key, "parent"),
        )
        for key in keys
    )
    table = tables[keys[0].table].relation
    return int(
        engine.rows(sql.step("keys/dangling_rows", table=table, conditions=sql.joined(" or ", conditions)))[0][0]
    )


def makes_parents_equal(engine: Engine, key: ForeignKey, tables: Tables) -> str | None:
    """Return a value that two of a key's parents have in common, as it compares them."""
    select = sql.step(
        "keys/repeated", value=parent_value(tables, key), table=tables[key.references].relation, blanks_allowed=True
    )
    return next((str(value) for value, _ in engine.rows(select)), None)
