"""Writing a table through SQLAlchemy, so that others see the old one or all of the new."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import pandas as pd
import sqlalchemy as sa

from relpipe._core import parallel
from relpipe._core.errors import DataError, UsageError
from relpipe._core.names import option, quoted
from relpipe._io.connections import connected, schema_names
from relpipe._io.source import Contents, Keys
from relpipe._io.writers.server_keys import primary_key_clause, source_columns

TEMPORARY_PREFIX = "_relpipe_draft_"  # stored in databases, where a killed run may leave such a table
_CHUNK_CELLS = 100_000
_MYSQL = ("mysql", "mariadb")
_LONGEST_NAME = {"postgresql": 63, "mysql": 64, "mariadb": 64, "sqlite": 10_000}  # PostgreSQL would cut it silently
_WAIT = 60  # seconds, for a table that others are using
_TYPES = {"b": sa.Boolean, "i": sa.BigInteger, "u": sa.BigInteger, "f": sa.Double}


@dataclass(frozen=True)
class ServerSink:
    """Writes a table to SQLite, PostgreSQL or MySQL."""

    database: sa.Engine

    def contents(self) -> Contents:
        if self.database.dialect.name not in _LONGEST_NAME:
            raise UsageError(
                f"{option('into')} writes to DuckDB, SQLite, PostgreSQL and MySQL only. Use {option('output', 'FILE')}."
            )
        with connected(self.database) as connection:
            inspector = sa.inspect(connection)
            default = inspector.default_schema_name or "main"
            several = self.database.dialect.name == "postgresql"
            schemas = schema_names(inspector) if several else [default]
            objects: dict[tuple[str, str], str | None] = {}
            for schema in schemas:
                views = inspector.get_view_names(schema)
                if several:
                    views = views + inspector.get_materialized_view_names(schema)
                objects |= {(schema, name): None for name in inspector.get_table_names(schema)}
                objects |= {(schema, name): inspector.get_view_definition(name, schema) or "" for name in views}
        return Contents(default, schemas, objects)

    def write(self, frame: pd.DataFrame, schema: str, table: str, keys: Keys, *, replace: bool) -> None:
        dialect = self.database.dialect.name
        for name in (name for name in [table, *frame.columns] if len(name.encode()) > _LONGEST_NAME[dialect]):
            raise DataError(
                f"{option('into')}: the name {quoted(name)} is too long for {dialect}. "
                f"Shorten it, or use {option('output', 'FILE')}."
            )
        fix = "Check the rights, and the room on disk"
        with connected(self.database, f"write {quoted(table)} to", fix) as connection:
            if dialect != "sqlite":  # a caller's engine may commit each statement
                connection.execution_options(isolation_level="READ COMMITTED")
            if dialect in _MYSQL:
                _swap_in(connection, frame, table, keys, replace=replace)
                return
            if dialect == "postgresql":
                connection.exec_driver_sql(f"set local lock_timeout = '{_WAIT}s'")
            elif not connection.begin().connection.connection.driver_connection.in_transaction:
                connection.exec_driver_sql("begin immediate")  # Python's driver begins nothing before CREATE or DROP
            final = sa.Table(table, sa.MetaData(), schema=schema if dialect == "postgresql" else None, quote=True)
            if replace:
                connection.execute(sa.schema.DropTable(final, if_exists=True))
            _fill(connection, final, frame, keys)
            connection.commit()


def _swap_in(connection: Any, frame: pd.DataFrame, table: str, keys: Keys, *, replace: bool) -> None:
    """Write a MySQL table under a temporary name, and then rename it into place.

    MySQL commits each CREATE and DROP, but renames several tables at once. The next run drops the temporary tables of
    one that was killed.
    """
    stem = TEMPORARY_PREFIX + hashlib.sha256(table.casefold().encode()).hexdigest()[:16]
    temporary, old = (sa.Table(name, sa.MetaData(), quote=True) for name in (stem, f"{stem}_old"))
    final, new, aside = map(connection.dialect.identifier_preparer.quote_identifier, (table, temporary.name, old.name))
    with _named_lock(connection, stem, table):
        for leftover in (temporary, old):
            connection.execute(sa.schema.DropTable(leftover, if_exists=True))
        try:
            _fill(connection, temporary, frame, keys)
            connection.commit()
            exists = replace and sa.inspect(connection).has_table(table)
            connection.exec_driver_sql(f"rename table {f'{final} to {aside}, ' * exists}{new} to {final}")
        finally:
            for leftover in () if connection.invalidated else (temporary, old):
                connection.execute(sa.schema.DropTable(leftover, if_exists=True))


@contextmanager
def _named_lock(connection: Any, lock: str, table: str) -> Iterator[None]:
    """Hold a MySQL named lock during the block, so that only one run writes the table."""
    if not connection.scalar(sa.select(sa.func.get_lock(lock, _WAIT))):
        raise DataError(f"{option('into')}: another run is writing {quoted(table)}. Wait until it has finished.")
    try:
        yield
    finally:
        if not connection.invalidated:
            connection.execute(sa.select(sa.func.release_lock(lock)))


def _type(column: "pd.Series[Any]") -> Any:
    if column.dtype.kind == "M":
        return sa.Date() if (column == column.dt.normalize()).all() else sa.DateTime(column.dt.tz is not None)
    return _TYPES.get(column.dtype.kind, sa.Text)()


def _fill(connection: Any, table: sa.Table, frame: pd.DataFrame, keys: Keys) -> None:
    """Create a table with the frame's columns and a primary key, and insert the rows in chunks."""
    of_source, values, types = source_columns(connection, frame, keys), {}, {}
    for at, name in enumerate(frame.columns):
        types[name] = kind = of_source[name][0] if name in of_source else _type(frame[name])
        table.append_column(sa.Column(name, kind, key=f"c{at}", quote=True, nullable=name not in keys.primary))
        own = frame[name].astype("str") if isinstance(kind, sa.Text) else frame[name]
        values[f"c{at}"] = pd.Series(of_source[name][1], own.index, object) if name in of_source else own
    create = str(sa.schema.CreateTable(table).compile(connection)).rstrip()
    if keys.primary:  # in the same statement, as MySQL's sql_require_primary_key demands
        key = primary_key_clause(connection, {name: types[name] for name in keys.primary})
        create = f"{create.removesuffix(')')}, {key})"
    connection.exec_driver_sql(create)
    frame = pd.DataFrame(values)
    for rows in parallel.blocks(len(frame), _CHUNK_CELLS // frame.shape[1] + 1) if len(frame) else ():
        connection.execute(table.insert(), frame[rows].to_dict("records"))
