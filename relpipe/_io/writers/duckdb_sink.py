"""Writing a table to a DuckDB file or to a caller's connection, in one statement."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from relpipe._core.errors import DataError, EngineError
from relpipe._core.names import option, quoted
from relpipe._engines import sql
from relpipe._engines.duckdb import DuckDB
from relpipe._engines.sql import Sql
from relpipe._io.source import Contents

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

    def write(self, frame: pd.DataFrame, schema: str, table: str, *, replace: bool) -> None:
        with closing(DuckDB()) as engine, engine.scratch(".parquet") as file, _named_errors(quoted(table)):
            engine.write_parquet(frame, file)
            with self.connected() as fetch:
                [(catalog,)] = fetch(sql.text("select current_database()"))
                create = sql.text("create or replace table" if replace else "create table")
                parts = {"table": sql.name(catalog, schema, table), "path": sql.literal(str(file))}
                fetch(sql.text("{create} {table} as select * from read_parquet({path})", create=create, **parts))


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
        fix = "Check the rights and the room on disk, and close any program that has it open."
        raise DataError(f"{problem}: {error} Nothing was changed. {fix}") from error
