"""A private in-memory DuckDB database that spills to its own temporary folder."""

import copy
import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import duckdb
import numpy.typing as npt
import pandas as pd

from relpipe._core import machine, parallel
from relpipe._core.errors import DataError, EngineError
from relpipe._core.names import option
from relpipe._engines import sql
from relpipe._engines.base import (
    COLUMNS_AT_ONCE,
    BlockWork,
    Engine,
    Macro,
    Stored,
    select_columns,
    select_frame,
)
from relpipe._engines.sql import Sql

_MEMORY_SHARE = 0.8  # of a container, which is what DuckDB takes of a machine by default
_TALL = 10_000  # rows for each column
# By default, a DataFrame's column of Python objects gets the type of 1,000 of its cells, and the others are rounded.
_SETTINGS = sql.text("set TimeZone = 'UTC'; set enable_progress_bar = false; set pandas_analyze_sample = 1000000000000")
_FORMS = {
    "parquet": sql.text("format parquet"),
    "csv": sql.text("format csv, header"),
    "tsv": sql.text("format csv, header, delimiter '\t'"),
    "jsonl": sql.text("format json"),
}


@contextmanager
def translated_errors() -> Iterator[None]:
    """Raise the DuckDB errors of the block as relpipe's own."""
    try:
        yield
    except duckdb.InterruptException as error:
        raise KeyboardInterrupt from error
    except duckdb.OutOfMemoryException as error:
        raise DataError(
            f"the SQL ran out of memory or of disk to spill to. Raise {option('memory_limit')}, "
            f"lower {option('threads')}, or set TMPDIR to a folder with more room."
        ) from error
    except duckdb.Error as error:
        raise EngineError(_in_words(str(error))) from error


def _in_words(message: str) -> str:
    """Return the text of an error that DuckDB's Parquet writer passes on as JSON."""
    with suppress(ValueError, KeyError):
        return str(json.JSONDecoder().raw_decode(message, message.index('{"exception_type"'))[0]["exception_message"])
    return message


class DuckDB(Engine):
    """The default engine. It reads every result whole: in DuckDB 2 a half-read one makes the next statement fail."""

    def __init__(
        self, threads: int | None = None, memory_limit: int | str | None = None, collect_limit: int | str | None = None
    ) -> None:
        """Open the database. The limits are in bytes, and `threads` defaults to as many as the current work may use."""
        super().__init__()
        self.collect_limit = int(collect_limit or machine.learnable_bytes())
        if not memory_limit and (container_memory := machine.container_memory()):
            memory_limit = int(_MEMORY_SHARE * container_memory)
        self._connection = duckdb.connect(
            config={
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
                "python_enable_replacements": False,
                "temp_directory": str(self._folder.path / "spill"),
                "threads": threads or parallel.threads(),
                **({"memory_limit": f"{memory_limit}B"} if memory_limit else {}),
            }
        )
        self.run(_SETTINGS)

    @contextmanager
    def in_thread(self) -> Iterator["DuckDB"]:
        own = copy.copy(self)
        with self._connection.cursor() as own._connection:
            own.run(_SETTINGS)
            yield own

    def rows(self, select: Sql) -> list[tuple[Any, ...]]:
        with translated_errors():
            return self._connection.execute(select).fetchall()

    def record(self, select: Sql) -> dict[str, Any]:
        [row] = self.rows(select)
        return dict(zip((column[0] for column in self._connection.description), row, strict=True))

    def arrays(self, select: Sql) -> dict[str, npt.NDArray[Any]]:
        with translated_errors():
            return dict(self._connection.execute(select).fetchnumpy())  # type: ignore[arg-type]

    def frame(self, select: Sql) -> pd.DataFrame:
        with translated_errors():
            return self._connection.execute(select).df()

    def columns(self, relation: Sql) -> dict[str, str]:
        return {row[0]: row[1] for row in self.rows(sql.text("describe select * from {it}", it=relation))}

    def view(self, relation: Sql, select: Sql) -> None:
        self.run(sql.text("create or replace view {relation} as\n{select}", relation=relation, select=select))

    def materialize(self, relation: Sql, select: Sql) -> None:
        self.run(sql.text("create or replace table {relation} as\n{select}", relation=relation, select=select))

    def convert(self, table: Sql, values: Mapping[str, Sql]) -> None:
        """Alter a tall table column by column, which copies no other. Rewrite a short one in blocks of columns."""
        columns = list(self.columns(table))
        if self.count(table) > _TALL * len(columns):
            for name, kind in self.columns(sql.subquery(select_columns(table, values, values))).items():
                alter = "alter table {table} alter {column} type {kind} using {value}"
                self.run(sql.text(alter, table=table, column=sql.name(name), kind=Sql(kind), value=values[name]))
            return
        blocks = (select_columns(table, columns[it], values) for it in parallel.blocks(len(columns), COLUMNS_AT_ONCE))
        self.materialize(table, sql.select_all(sql.joined(" positional join ", map(sql.subquery, blocks))))

    def for_blocks(self, select: Sql) -> Sql:
        """Sort it, so that a scan for one block skips the others."""
        return sql.text("select * from ({select}) as unsorted order by position", select=select)

    def map_blocks(self, relation: Sql, inputs: Sequence[Sql], work: BlockWork) -> None:
        columns = (sql.text("{name} {kind}", name=sql.name(it), kind=Sql(kind)) for it, kind in work.columns.items())
        self.run(sql.text("create table {relation} ({columns})", relation=relation, columns=sql.commas(columns)))
        select = "select * from {it} as own where position >= {start} and position < {end}"

        def add_block(start: int) -> None:
            with self.in_thread() as own:
                found = [own.arrays(sql.text(select, it=it, start=start, end=start + work.size)) for it in inputs]
                own.append(relation, pd.DataFrame(work.function(start, found), copy=False))

        parallel.each(add_block, range(0, work.rows, work.size))

    def load(self, relation: Sql, read: Callable[[Engine], None], stored: Stored | None) -> None:
        read(self)

    def export(self, select: Sql, path: Path, form: str) -> None:
        statement = "copy ({select}) to {path} ({form}, use_tmp_file false)"
        self.run(sql.text(statement, select=select, path=str(path), form=_FORMS[form]))

    def macro(self, name: str, body: Macro) -> None:
        """Define a table function in the schema main of the current database."""
        column = "columns(lambda name: lower(name) = lower({parameter}))"
        columns = (sql.text(column, parameter=parameter) for parameter in (sql.text("first"), sql.text("second")))
        create = "create or replace macro {it}(table_name, first, second) as table\n{body}"
        self.run(sql.text(create, it=sql.name("main", name), body=body(sql.text("query_table(table_name)"), *columns)))

    @contextmanager
    def searching(self, schema: str | None) -> Iterator[None]:
        if schema:
            self.run(sql.text("set search_path = {it}", it=f"{sql.name(schema)},main"))
        try:
            yield
        finally:
            self.run(sql.text("reset search_path"))

    def in_own_dialect(self, select: Sql) -> str:
        return select

    @contextmanager
    def registered(self, frame: pd.DataFrame) -> Iterator[Sql]:
        alias = f"relpipe_frame_{next(self._serial)}"
        with translated_errors():
            self._connection.register(alias, frame)
        try:
            yield sql.name(alias)
        finally:
            self._connection.unregister(alias)

    def write_parquet(self, frame: pd.DataFrame, path: Path) -> None:
        """Write a DataFrame as a Parquet file."""
        with self.registered(frame) as relation:
            self.export(select_frame(relation, frame), path, "parquet")

    @contextmanager
    def transaction(self, *, keep: bool = True) -> Iterator[None]:
        self.run(sql.text("begin"))
        try:
            yield
            if keep:
                self.run(sql.text("commit"))
        finally:
            with suppress(EngineError):  # nothing is open after a commit
                self.run(sql.text("rollback"))

    def statement_kinds(self, script: str) -> list[str]:
        with translated_errors():
            return [statement.type.name for statement in self._connection.extract_statements(script)]

    def close(self) -> None:
        self._connection.close()
        super().close()


def calculator() -> AbstractContextManager[DuckDB]:
    """Give a connection for small statements that store nothing, such as those that parse SQL.

    To open a database takes far longer than they do, so a process keeps one. It has no thread or file of its own.
    """
    return _calculator(os.getpid()).in_thread()


@cache
def _calculator(process: int) -> DuckDB:
    engine = DuckDB(1)
    engine.run(sql.text("set temp_directory = ''"))
    engine._folder.remove()
    return engine
