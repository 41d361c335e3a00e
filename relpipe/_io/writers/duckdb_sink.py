"""Writing a table to a DuckDB file or to a caller's connection, in one transaction."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from relpipe._core.errors import DataError, EngineError, is_full_disk
from relpipe._core.names import option, quoted
from relpipe._engines import sql
from relpipe._engines.duckdb import DuckDB
from relpipe._engines.sql import Sql
from relpipe._io.source import Contents, DependentView, Keys, Place, check_same_layout
from relpipe._io.writers.dependents import still_working, views_that_name
from relpipe._io.writers.stored_types import as_stored

Fetch = Callable[[Sql], list[tuple[Any, ...]]]


@dataclass(frozen=True)
class DuckDBSink:
    """Writes a table to a DuckDB database, by way of a temporary Parquet file."""

    connected: Callable[[], AbstractContextManager[Fetch]]  # with the database as the current one

    def contents(self) -> Contents:
        with _named_errors("the database"), self.connected() as fetch:
            [(default,)] = fetch(sql.text("select current_schema()"))
            found = fetch(sql.step("io/duckdb_contents"))
        objects = {(schema, name): definition for schema, name, definition in found if name is not None}
        return Contents(default, sorted({schema for schema, *_ in found}), objects)

    def column_types(self, schema: str, table: str) -> dict[str, str]:
        with _named_errors(quoted(table)), self.connected() as fetch:
            return dict(fetch(sql.step("io/duckdb_column_types", schema=schema, table=table)))

    def views_over(self, schema: str, table: str, contents: Contents) -> list[DependentView]:
        return views_that_name((schema, table), self.column_types(schema, table), contents)

    def write(
        self,
        frame: pd.DataFrame,
        schema: str,
        table: str,
        keys: Keys,
        *,
        replace: bool,
        views: Sequence[DependentView] = (),
    ) -> None:
        with (
            self._writing(frame, schema, table) as (fetch, name, rows),
            still_working(views, partial(_works, fetch), table),
        ):
            _create(fetch, name, rows, keys, replace=replace)
            fetch(sql.text("insert into {table} select * from {rows}", table=name, rows=rows))

    def append(self, frame: pd.DataFrame, schema: str, table: str, keys: Keys) -> bool:
        frame = as_stored(frame, table, self.column_types(schema, table), keys.origins)
        with self._writing(frame, schema, table) as (fetch, name, rows):
            if (schema, table, None) not in fetch(sql.step("io/duckdb_contents")):
                _create(fetch, name, rows, keys, replace=False)
            found = fetch(sql.text("describe {table}", table=name))
            key = [it[0] for it in found if it[3] == "PRI"]
            check_same_layout(table, [it[0] for it in found], key, list(frame.columns), keys)
            fetch(sql.text("insert into {table} by name select * from {rows}", table=name, rows=rows))
            if frame.empty:
                return True
            columns = sql.commas(
                sql.name(column) for column in frame.columns if column not in (keys.run.time, keys.run.model)
            )
            run = {
                "table": name,
                "run_at": sql.name(keys.run.time),
                "model": sql.name(keys.run.model),
                "id": sql.literal(frame[keys.run.model].iloc[0]),
                "new": sql.text("cast({time} as timestamp)", time=str(frame[keys.run.time].iloc[0])),
            }
            [counts] = fetch(sql.step("io/equal_runs", columns=columns, **run))
            is_repeated = tuple(counts) == (len(frame), len(frame))
            if is_repeated:
                fetch(sql.text("delete from {table} where {model} = {id} and {run_at} = {new}", **run))
            return not is_repeated

    @contextmanager
    def _writing(self, frame: pd.DataFrame, schema: str, table: str) -> Iterator[tuple[Fetch, Sql, Sql]]:
        """Open a transaction. Yield what runs statements in it, the table's name, and the relation of the rows."""
        with closing(DuckDB()) as engine, engine.scratch(".parquet") as file:
            engine.write_parquet(frame, file)
            rows = sql.text("read_parquet({path}, hive_partitioning = false)", path=str(file))
            with _named_errors(quoted(table)), self.connected() as fetch, _transaction(fetch):
                [(catalog,)] = fetch(sql.text("select current_database()"))
                yield fetch, sql.name(catalog, schema, table), rows


def _works(fetch: Fetch, view: Place) -> bool:
    try:
        fetch(sql.text("describe select * from {view}", view=sql.name(*view)))
    except EngineError:
        return False
    return True


def _create(fetch: Fetch, table: Sql, rows: Sql, keys: Keys, *, replace: bool) -> None:
    """Create an empty table for some rows, with a primary key, and with the source's types for its keys."""
    types = {it[0]: it[1] for it in fetch(sql.text("describe select * from {rows}", rows=rows))}
    if keys.table:
        own = {
            it[0]: it[1] for it in fetch(sql.step("io/duckdb_column_types", schema=keys.table[0], table=keys.table[1]))
        }
        types |= {name: own[origin] for name, origin in keys.origins.items() if origin in own}
    columns = [sql.text("{name} {kind}", name=sql.name(name), kind=Sql(it)) for name, it in types.items()]
    key = sql.text("primary key ({columns})", columns=sql.commas(map(sql.name, keys.primary)))
    create = sql.text("create or replace table" if replace else "create table")
    fetch(sql.text("{create} {table} ({columns})", create=create, table=table, columns=sql.commas([*columns, key])))


@contextmanager
def _transaction(fetch: Fetch) -> Iterator[None]:
    """Run the block as one transaction, or as a part of the one that the caller has open."""
    number = sql.text("select txid_current()")
    if fetch(number) == fetch(number):
        yield
        return
    fetch(sql.text("begin"))
    try:
        yield
        fetch(sql.text("commit"))
    finally:
        with suppress(EngineError):  # nothing is open after a commit
            fetch(sql.text("rollback"))


@contextmanager
def writable_file(path: Path) -> Iterator[Fetch]:
    """Attach a DuckDB file for writing, and yield a function that runs statements in it."""
    with closing(DuckDB()) as engine:
        attach = "attach {path} as relpipe_source (type duckdb); use relpipe_source"
        engine.run(sql.text(attach, path=str(path.resolve())))
        yield engine.rows


@contextmanager
def _named_errors(what: str) -> Iterator[None]:
    """Turn an engine's error into one that says what could not be written."""
    try:
        yield
    except EngineError as error:
        problem = f"{option('into')}: cannot write {what}"
        if "attached in read-only mode" in error.detail:
            raise DataError(f"{problem}: the connection is read-only. Pass one that is not.") from error
        fix = (
            "Make room on its disk."
            if is_full_disk(error)
            else "Check the rights, and close any program that has it open."
        )
        raise DataError(f"{problem}: {error} Nothing was changed. {fix}") from error
