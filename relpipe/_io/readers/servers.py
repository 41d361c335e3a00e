"""Opening SQLite, PostgreSQL, MySQL and whatever else SQLAlchemy reflects, and listing its tables."""

import os
import sqlite3
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.engine import ObjectKind

from relpipe._core import log
from relpipe._core.errors import DataError, first_line
from relpipe._core.names import quoted
from relpipe._core.schema import ForeignKey
from relpipe._engines.base import Engine
from relpipe._engines.sql import Sql
from relpipe._io import server_objects
from relpipe._io.connections import connected, schema_names
from relpipe._io.readers.server_rows import copy_table
from relpipe._io.source import (
    Layout,
    NotATable,
    Place,
    Source,
    SourceTable,
    TablePart,
    bare_names,
    broken_view,
    tables_read,
)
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
    if url.drivername == "postgresql+psycopg":  # with SQL_ASCII, the driver would give bytes for all text
        url = url.update_query_dict({"client_encoding": "utf8"})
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
        definitions = server_objects.definitions(connection, schemas, default)
        parts = server_objects.parts(connection, default, definitions)
        # SQLite and MySQL find a view's columns by compiling it, which fails for a broken one.
        faults = {} if several else _faults(inspector, definitions)
        working = None
        if faults:
            listed = [*inspector.get_table_names(), *inspector.get_view_names()]
            working = [name for name in listed if (default, name) not in faults]

        def reflected(read: Any) -> dict[Place, Any]:
            if working == []:  # which SQLAlchemy would take for no filter
                return {}
            return {
                (schema, table): found
                for schema in schemas
                for (_, table), found in read(
                    None if schema == default else schema, filter_names=working, kind=ObjectKind.ANY
                ).items()
                if found
            }

        columns = reflected(inspector.get_multi_columns)
        primary, foreign = reflected(inspector.get_multi_pk_constraint), reflected(inspector.get_multi_foreign_keys)

    partitions = {part.place for part in parts if part.role == "partition"}  # their rows are already in their parent
    places = [key for key in [*columns, *faults] if key not in partitions and not key[1].startswith(TEMPORARY_PREFIX)]
    names = bare_names(sorted(places), default)
    tables = []
    for key, name in names.items():
        if key in faults:
            log.note(f"Passed over: {faults[key].note}")  # without columns it is near no table, so no task tries it
            tables.append(SourceTable(name, partial(_refuse, faults[key]), True, qualified=key))
            continue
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
        key_columns = {*primary_key, *(column for foreign_key in keys for column in foreign_key.columns)}
        load = partial(copy_table, database, original, types, key_columns, is_view=key in definitions)
        reads = _tables_shown(key, definitions.get(key), names, parts)
        tables.append(
            SourceTable(name, load, True, primary_key, keys, qualified=key, columns=tuple(types), reads=reads)
        )
    return Source(_with_parts_marked(tables, parts), on_demand=True, sink=ServerSink(database))


def _faults(inspector: sa.Inspector, views: Iterable[Place]) -> dict[Place, NotATable]:
    """Return why each broken view or virtual table of the default schema cannot be read."""
    faults = {}
    for schema, name in views:
        try:
            inspector.get_columns(name)
        except sa.exc.SQLAlchemyError as error:
            if not (fault := server_objects.fault_of(error)):
                raise
            faults[schema, name] = broken_view(name, first_line(fault))
    return faults


def _refuse(fault: NotATable, engine: Engine, relation: Sql, layout: Layout) -> None:
    raise fault


def _wholes(place: Place, parts: Sequence[TablePart]) -> list[Place]:
    """Return the tables that a table is a part of, at any level, the nearest first."""
    direct = [part.whole for part in parts if part.place == place]
    return direct + [whole for parent in direct for whole in _wholes(parent, parts)]


def _tables_shown(
    place: Place, definition: str | None, names: Mapping[Place, str], parts: Sequence[TablePart]
) -> frozenset[str]:
    """Return the other tables whose rows a view or a parent table shows."""
    if indexed := server_objects.indexed_table(definition):
        return frozenset(name for name in names.values() if name.casefold() == indexed.casefold())
    if definition is None:
        return frozenset(names[part.place] for part in parts if part.whole == place and part.place in names)
    # A partition has no name of its own, and a child table may be passed over, so each also counts as its wholes.
    shown = set(tables_read(definition, names[place], names))
    for part in parts:
        if tables_read(definition, names[place], {part.place: part.place[1]}):
            shown.update(names[whole] for whole in _wholes(part.place, parts) if whole in names)
    return frozenset(shown)


def _with_parts_marked(tables: Sequence[SourceTable], parts: Sequence[TablePart]) -> tuple[SourceTable, ...]:
    """Say of each table which others hold its rows too, and whether it adds nothing to them.

    A child with columns of its own, or one that a key refers to, is a table in its own right.
    """
    by_place = {table.qualified: table for table in tables}
    shadows = {part.place for part in parts if part.role == "shadow table"}
    referenced = {key.references for table in tables for key in table.foreign_keys}
    marked = []
    for table in tables:
        assert table.qualified
        wholes = [by_place[whole] for whole in _wholes(table.qualified, parts) if whole in by_place]
        covering = [whole for whole in wholes if table.qualified in shadows or set(table.columns) <= set(whole.columns)]
        repeats = f"part of {quoted(covering[-1].name)}" if covering and table.name not in referenced else None
        marked.append(replace(table, inherits=frozenset(whole.name for whole in wholes), repeats=repeats))
    return tuple(marked)
