"""Opening SQLite, PostgreSQL, MySQL and whatever else SQLAlchemy reflects, and listing its tables."""

import os
import sqlite3
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.engine import ObjectKind

from relpipe._core.errors import DataError
from relpipe._core.schema import ForeignKey
from relpipe._engines import sql
from relpipe._io.connections import connected, schema_names
from relpipe._io.readers.server_rows import copy_table
from relpipe._io.source import Source, SourceTable, bare_names, tables_read
from relpipe._io.writers.server_sink import TEMPORARY_PREFIX, ServerSink

_DRIVERS = {  # for a URL that names no driver: the one that our extra installs
    "postgres": "postgresql+psycopg",
    "postgresql": "postgresql+psycopg",
    "mysql": "mysql+pymysql",
    "mariadb": "mariadb+pymysql",
}
_EXTRAS = {"psycopg": "postgresql", "pymysql": "mysql"}


def sqlite_source(path: Path) -> Source:
    """Open a SQLite file. It is read through a read-only connection."""

    def opened(mode: str) -> sa.Engine:
        def connect() -> sqlite3.Connection:
            return sqlite3.connect(f"{path.resolve().as_uri()}?mode={mode}", uri=True)

        return sa.create_engine(sa.URL.create("sqlite", database=path.name), creator=connect, poolclass=sa.NullPool)

    if path.with_name(f"{path.name}-journal").exists() and os.access(path, os.W_OK):
        with connected(opened("rw")) as connection:  # only a writer can roll back what a killed one left half done
            connection.exec_driver_sql("pragma schema_version")
    return replace(_reflect(opened("ro")), on_demand=False, files=frozenset([path]), sink=ServerSink(opened("rw")))


def open_server(address: Any) -> Source:
    """Open a database from a URL, given as text or as an object, or from the caller's SQLAlchemy engine."""
    if isinstance(address, sa.Engine):
        return _reflect(address)
    try:
        url = sa.make_url(address)
    except (sa.exc.ArgumentError, ValueError):
        # Nothing of a URL that cannot be parsed is shown: any part of it may be the password.
        raise DataError("the source is not a valid URL. Write dialect://user:password@host:port/database.") from None
    if "@" in f"{url.host}{url.database if url.get_backend_name() != 'sqlite' else ''}" and url.password is not None:
        raise DataError('the URL has more than one "@". Write an "@" in a password as %40.')
    if url.get_backend_name() == "sqlite":
        path = Path(url.database or "")
        if not path.is_file():
            raise DataError(f"there is no SQLite file at {path}. Check the path in the URL.")
        return sqlite_source(path)
    url = url.set(drivername=_DRIVERS.get(url.drivername, url.drivername))
    try:
        return _reflect(sa.create_engine(url, poolclass=sa.NullPool))
    except ImportError as error:
        extra = _EXTRAS.get(url.get_driver_name())
        fix = f'In relpipe\'s folder, run: pip install ".[{extra}]"' if extra else f"Install {error.name}."
        raise DataError(f"the driver for {url.drivername} is not installed. {fix}") from None
    except sa.exc.ArgumentError:
        raise DataError(f"SQLAlchemy cannot use a {url.drivername}:// URL like this one. Check its spelling.") from None


def _reflect(database: sa.Engine) -> Source:
    """List a database's tables with their columns and declared keys, without reading any rows."""
    with connected(database) as connection, warnings.catch_warnings():
        warnings.simplefilter("ignore", sa.exc.SAWarning)  # about column types that it does not know
        inspector = sa.inspect(connection)
        default = inspector.default_schema_name or "main"
        if database.dialect.name in ("mysql", "mariadb") and not inspector.default_schema_name:
            raise DataError("the URL names no database. Add one: mysql://user:password@host/database.")
        # In MySQL a schema is another database, and the URL has named the one that is meant.
        several = database.dialect.name not in ("sqlite", "mysql", "mariadb")
        schemas = schema_names(inspector) if several else [default]

        def reflected(read: Any) -> dict[tuple[str, str], Any]:
            return {
                (schema, table): found
                for schema in schemas
                for (_, table), found in read(None if schema == default else schema, kind=ObjectKind.ANY).items()
                if found
            }

        columns = reflected(inspector.get_multi_columns)
        primary, foreign = reflected(inspector.get_multi_pk_constraint), reflected(inspector.get_multi_foreign_keys)
        definitions = {
            (schema, view): inspector.get_view_definition(view, None if schema == default else schema)
            for schema in schemas
            for view in inspector.get_view_names(None if schema == default else schema)
        }
        if database.dialect.name == "postgresql":  # a partition's rows are already in its parent
            for schema, table in connection.execute(sa.text(sql.step("io/postgresql_partitions"))):
                columns.pop((schema, table), None)

    names = bare_names(sorted(key for key in columns if not key[1].startswith(TEMPORARY_PREFIX)), default)
    tables = []
    for key, name in names.items():
        types = {column["name"]: column["type"] for column in columns[key]}
        primary_key = tuple(primary[key]["constrained_columns"]) if key in primary else ()
        keys = tuple(
            ForeignKey(
                name,
                tuple(found["constrained_columns"]),
                names.get((found["referred_schema"] or default, found["referred_table"]), found["referred_table"]),
                tuple(found["referred_columns"]),
            )
            for found in foreign.get(key, [])
        )
        original = sa.table(key[1], *map(sa.column, types), schema=None if key[0] == default else key[0])
        load = partial(
            copy_table, database, original, types, {*primary_key, *(it for each in keys for it in each.columns)}
        )
        reads = tables_read(definitions.get(key), name, names)
        tables.append(
            SourceTable(name, load, True, primary_key, keys, qualified=key, columns=tuple(types), reads=reads)
        )
    return Source(tuple(tables), on_demand=True, sink=ServerSink(database))
