"""Writing a table to a DuckDB file or to a caller's connection, in one transaction."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from relpipe._core.errors import DataError, EngineError, is_full_disk
from relpipe._core.names import option, quoted
from relpipe._engines import sql
from relpipe._engines.duckdb import DuckDB
from relpipe._engines.sql import Sql
from relpipe._io.source import Contents, Keys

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

    def write(self, frame: pd.DataFrame, schema: str, table: str, keys: Keys, *, replace: bool) -> None:
        with closing(DuckDB()) as engine, engine.scratch(".parquet") as file:
            engine.write_parquet(frame, file)
            rows = sql.text("read_parquet({path}, hive_partitioning = false)", path=str(file))
            types = engine.columns(rows)
            with _named_errors(quoted(table)), self.connected() as fetch, _transaction(fetch):
                [(catalog,)] = fetch(sql.text("select current_database()"))
                if keys.table:
                    found = fetch(sql.step("io/duckdb_column_types", schema=keys.table[0], table=keys.table[1]))
                    own = {row[0]: row[1] for row in found}
                    types |= {name: own[origin] for name, origin in keys.origins.items() if origin in own}
                columns = [sql.text("{name} {kind}", name=sql.name(name), kind=Sql(it)) for name, it in types.items()]
                key = sql.text("primary key ({columns})", columns=sql.commas(map(sql.name, keys.primary)))
                statement = sql.text(
                    "{create} {table} ({columns}); insert into {table} select * from {rows}",
                    create=sql.text("create or replace table" if replace else "create table"),
                    table=sql.name(catalog, schema, table),
                    columns=sql.commas([*columns, key] if keys.primary else columns),
                    rows=rows,
                )
                fetch(statement)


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
