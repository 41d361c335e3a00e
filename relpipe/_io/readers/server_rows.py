"""Copying a table of an outside database into the engine, with no value changed on the way."""

import datetime
import json
from collections.abc import Collection, Mapping
from decimal import Decimal
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql

from relpipe._core import log
from relpipe._core.errors import first_line
from relpipe._core.names import counted, option, quoted
from relpipe._engines import sql
from relpipe._engines.base import Engine, select_columns
from relpipe._engines.sql import Sql
from relpipe._io.connections import connected
from relpipe._io.server_objects import fault_of
from relpipe._io.source import Layout, append_text_rows, broken_view, load_text_rows

_CHUNK_CELLS = 500_000
_BOOLEAN, _BIGINT, _DOUBLE = sql.text("boolean"), sql.text("bigint"), sql.text("double")
# PostgreSQL's ends of time and its years outside 1 to 9999, and MySQL's dates with a month or day of zero.
_NO_DATE = r"-?infinity|.* BC|\d{5,}-.*|\d{4}-(00-\d\d|\d\d-00).*"
_TIMES = (sa.DateTime, sa.Date, sa.Time, postgresql.DATERANGE, postgresql.TSRANGE, postgresql.TSTZRANGE)


def copy_table(
    database: sa.Engine,
    original: sa.TableClause,
    types: Mapping[str, Any],
    keys: Collection[str],
    engine: Engine,
    relation: Sql,
    layout: Layout,
    *,
    is_view: bool,
) -> None:
    """Copy a table in chunks of text, and then cast each column whose values all fit its declared type.

    The rows arrive as text because SQLite lets any column hold anything. `keys` are the columns of declared keys.
    """
    types = {name: _underlying(declared) for name, declared in types.items()}
    load_text_rows(engine, relation, list(types), [])
    fix = f"Check the connection and the rights, or leave it out with {option('ignore', original.name)}"
    with connected(database, f'read "{original.name}" from', fix) as connection:
        select = sa.select(original)
        if database.dialect.name == "postgresql":
            select = sa.select(*(_readable(original.columns[name], declared) for name, declared in types.items()))
        streaming = connection.execution_options(yield_per=max(_CHUNK_CELLS // len(types), 1))
        try:
            for chunk in streaming.execute(select).partitions():
                append_text_rows(engine, relation, [[_as_text(value) for value in row] for row in chunk])
        except sa.exc.DBAPIError as error:
            if is_view and (fault := fault_of(error)):
                raise broken_view(original.name, first_line(fault)) from None
            raise

    typed = {name: _typed(engine, relation, original.name, name, it, name in keys) for name, it in types.items()}
    engine.materialize(relation, select_columns(relation, types, typed))


def _typed(engine: Engine, relation: Sql, table: str, name: str, declared: Any, is_key: bool) -> Sql:
    """Return the SQL that gives a column of text its declared type, or that leaves it text if a value does not fit."""
    value = sql.name(name)
    if isinstance(declared, sa.DateTime | sa.Date):
        select = "select count(*), min({it}) from {table} where regexp_full_match({it}, {pattern})"
        [(count, example)] = engine.rows(sql.text(select, it=value, table=relation, pattern=_NO_DATE))
        if count and is_key:
            return value
        if count:
            column = quoted(f"{table}.{name}")
            log.note(f"{column} has {counted(count, 'value')} such as {quoted(example)}, read as no date.")
            value = sql.text(
                "case when not regexp_full_match({it}, {pattern}) then {it} end", it=value, pattern=_NO_DATE
            )
        kinds = [
            sql.text("date" if isinstance(declared, sa.Date) else "timestamptz" if declared.timezone else "timestamp")
        ]
    elif isinstance(declared, sa.Numeric) and not isinstance(declared, sa.Float):
        value = sql.text(r"regexp_replace({it}, '^(-?\d+)\.0*$', '\1')", it=value)
        kinds = _types_of_decimals(engine, relation, value, is_key=is_key or declared.scale == 0)
    else:
        known = ((sa.Boolean, _BOOLEAN), (sa.Integer, _BIGINT), (sa.Float, _DOUBLE), (postgresql.MONEY, _DOUBLE))
        kinds = [kind for family, kind in known if isinstance(declared, family)]
    for kind in kinds:
        if not engine.rows(sql.step("io/misfits", table=relation, column=value, type=kind)):
            return sql.text("cast({value} as {kind})", value=value, kind=kind)
    return value


def _underlying(declared: Any) -> Any:
    return _underlying(declared.data_type) if isinstance(declared, postgresql.DOMAIN) else declared


def _readable(column: Any, declared: Any) -> Any:
    """Have PostgreSQL spell times as text, since the driver fails on those that Python lacks, such as infinity.

    Money is fetched as a number, since its text depends on the server's locale.
    """
    if isinstance(declared, postgresql.MONEY):
        return sa.cast(column, sa.Numeric())
    if isinstance(declared, sa.ARRAY) and isinstance(declared.item_type, _TIMES):
        return sa.cast(column, sa.ARRAY(sa.Text))
    return sa.cast(column, sa.Text) if isinstance(declared, _TIMES) else column


def _types_of_decimals(engine: Engine, relation: Sql, value: Sql, *, is_key: bool) -> list[Sql]:
    """Return the types to try for exact numbers. A double would round what may be an id, which then stays text."""
    found = engine.record(sql.step("io/decimal_digits", table=relation, value=value))
    if found["long"] and (is_key or found["whole"]):
        return [_BIGINT]
    return [_BIGINT, _DOUBLE] if is_key else [_DOUBLE]


def _as_text(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bytes | memoryview):
        return value.hex()
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, datetime.timedelta):
        return str(value.total_seconds())
    return format(value, "f") if isinstance(value, Decimal) else str(value)
