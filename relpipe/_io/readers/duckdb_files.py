"""Reading a DuckDB file or a caller's DuckDB connection. A file is locked only while it is being read."""

import re
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import duckdb

from relpipe._core.errors import DataError, EngineError, first_line
from relpipe._core.names import on_command_line, option, quoted
from relpipe._core.schema import ForeignKey
from relpipe._engines import sql
from relpipe._engines.base import Engine, explained, select_columns, text_casts
from relpipe._engines.duckdb import DuckDB, translated_errors
from relpipe._engines.sql import Sql
from relpipe._io.source import Layout, Source, SourceTable, bare_names, broken_view, tables_read
from relpipe._io.writers.duckdb_sink import DuckDBSink, Fetch, writable_file

Copy = Callable[[Sql, Engine, Sql], None]

_ALIAS = "relpipe_source"
# The errors of a view that fails whenever it is read, unlike those of a full disk or a lost connection.
_VIEW_FAULTS = r"(Catalog|Binder|Conversion|Invalid Input|Out of Range) Error|IO Error: No files found"
MANIFEST = ("_relpipe", "objects")  # where a workspace lists what relpipe made in it


def duckdb_file_source(path: Path) -> Source:
    """Open a DuckDB file."""

    def copy(original: Sql, engine: Engine, relation: Sql) -> None:
        with _attached(engine, path):
            engine.materialize(relation, sql.select_all(original))

    with closing(DuckDB()) as engine, _attached(engine, path):
        tables = _tables(engine.rows, _ALIAS, "main", copy)
    sink = DuckDBSink(partial(writable_file, path))
    return Source(tables, files=frozenset([path]), stored_views=partial(_stored_views, path), sink=sink)


@contextmanager
def _stored_views(path: Path, engine: Engine) -> Iterator[dict[tuple[str, str], Sql]]:
    """Attach the file during the block, and yield the qualified names of its tables and views."""
    with _attached(engine, path):
        found = engine.rows(sql.step("io/duckdb_tables", catalog=_ALIAS))
        yield {(schema, name): sql.name(catalog, schema, name) for catalog, schema, name in found if catalog == _ALIAS}


def duckdb_connection_source(connection: duckdb.DuckDBPyConnection) -> Source:
    """Open the current database of the caller's DuckDB connection."""

    def fetch(statement: Sql) -> list[tuple[Any, ...]]:
        with translated_errors():
            return connection.execute(statement).fetchall()

    def copy(original: Sql, engine: Engine, relation: Sql) -> None:
        # Parquet carries a table between two databases in bounded memory, but would round 128-bit integers.
        types = {name: kind for name, kind, *_ in fetch(sql.text("describe select * from {it}", it=original))}
        select = select_columns(original, types, text_casts(name for name in types if "HUGEINT" in types[name]))
        with engine.scratch(".parquet") as file:
            path = sql.literal(str(file))
            fetch(sql.text("copy ({select}) to {path}", select=select, path=path))
            engine.materialize(
                relation, sql.text("select * from read_parquet({path}, hive_partitioning = false)", path=path)
            )

    with explained("cannot read the DuckDB connection", "Pass one that is open."):
        [(catalog, schema)] = fetch(sql.text("select current_database(), current_schema()"))
        return Source(_tables(fetch, catalog, schema, copy), sink=DuckDBSink(lambda: nullcontext(fetch)))


@contextmanager
def _attached(engine: Engine, path: Path) -> Iterator[None]:
    """Attach a DuckDB file, read-only, during the block."""
    parts = {"path": sql.literal(str(path.resolve())), "alias": sql.name(_ALIAS)}
    try:
        engine.run(sql.text("attach {path} as {alias} (read_only, type duckdb)", **parts))
    except EngineError as error:
        why = "this process has it open already" if "file handle conflict" in error.detail else first_line(error)
        raise DataError(
            f"cannot open {path.name}: {why}. Close any program that writes to it, or pass its connection."
        ) from error
    try:
        yield
    finally:
        engine.run(sql.text("detach {alias}", **parts))


def _tables(fetch: Fetch, catalog: str, default_schema: str, copy: Copy) -> tuple[SourceTable, ...]:
    """List the tables and views of a DuckDB database, with their declared keys."""
    found = fetch(sql.step("io/duckdb_tables", catalog=catalog))
    catalogs = {(schema, table): database for database, schema, table in found}
    if MANIFEST in catalogs:  # a workspace: its tasks' views hold the labels, and are not data
        made = fetch(sql.step("io/workspace_schemas", manifest=sql.name(catalog, *MANIFEST)))
        catalogs = {key: database for key, database in catalogs.items() if (key[0],) not in [*made, MANIFEST[:1]]}
    names = bare_names(list(catalogs), default_schema)
    views = sql.text(
        "select schema_name, view_name, sql from duckdb_views() where database_name in ({it}, 'temp')", it=catalog
    )
    definitions = {(schema, view): definition for schema, view, definition in fetch(views)}
    constraints = fetch(sql.step("io/duckdb_constraints", catalog=catalog))
    described = fetch(sql.step("io/duckdb_table_columns", catalog=catalog))
    headers = {(schema, table): tuple(columns) for schema, table, columns in described}

    def load(key: tuple[str, str], engine: Engine, relation: Sql, layout: Layout) -> None:
        name = quoted(names[key])
        ignore = option("ignore", name if on_command_line.get() else names[key])  # quoted once, in either spelling
        with explained(f"cannot read {name}", f"Leave it out with {ignore}."):
            try:
                copy(sql.name(catalogs[key], *key), engine, relation)
            except EngineError as error:
                if key in definitions and re.match(_VIEW_FAULTS, error.detail):
                    raise broken_view(names[key], first_line(error)) from error
                raise

    tables = []
    for key, name in names.items():
        own = [row[2:] for row in constraints if row[:2] == key]
        primary_key = next((tuple(columns) for columns, parent, _ in own if parent is None), ())
        foreign_keys = tuple(
            ForeignKey(name, tuple(columns), names.get((key[0], parent), str(parent)), tuple(referenced))
            for columns, parent, referenced in own
            if parent is not None
        )
        header = headers.get(key, ()) if catalogs[key] == catalog else ()  # or a temporary table hides it
        reads = tables_read(definitions.get(key), name, names)
        tables.append(
            SourceTable(
                name, partial(load, key), True, primary_key, foreign_keys, qualified=key, columns=header, reads=reads
            )
        )
    return tuple(tables)
