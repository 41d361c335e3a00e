"""A private in-memory DuckDB database that spills to its own temporary folder."""

import itertools
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import duckdb
import numpy.typing as npt
import pandas as pd

from relpipe import _parallel
from relpipe._engines import sql
from relpipe._engines.sql import Sql
from relpipe._errors import DataError, EngineError


@contextmanager
def translated_errors() -> Iterator[None]:
    try:
        yield
    except duckdb.InterruptException as error:
        raise KeyboardInterrupt from error
    except duckdb.OutOfMemoryException as error:
        raise DataError(
            "the SQL ran out of memory or of disk to spill to. Raise --memory-limit, lower --threads, or set TMPDIR "
            "to a folder with more room."
        ) from error
    except duckdb.Error as error:
        raise EngineError(str(error)) from error


class Engine:
    """Every result is read whole: in DuckDB 2 a half-read one makes the next statement fail."""

    def __init__(self, threads: int | None = None, memory_limit: int | str | None = None) -> None:
        """The limit is in bytes. Without `threads`, as many as the work at hand may use."""
        self._folder = tempfile.TemporaryDirectory(prefix="relpipe-")
        self._serial = itertools.count()
        self._connection = duckdb.connect(
            config={
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
                "python_enable_replacements": False,
                "temp_directory": str(Path(self._folder.name) / "spill"),
                "threads": threads or _parallel.threads(),
                **({"memory_limit": f"{memory_limit}B"} if memory_limit else {}),
            }
        )
        self.run(sql.text("set TimeZone = 'UTC'; set enable_progress_bar = false"))

    def run(self, statement: Sql) -> None:
        self.rows(statement)

    def rows(self, select: Sql) -> list[tuple[Any, ...]]:
        with translated_errors():
            return self._connection.execute(select).fetchall()

    def record(self, select: Sql) -> dict[str, Any]:
        """The only row of a result, by column name."""
        [row] = self.rows(select)
        return dict(zip((column[0] for column in self._connection.description), row, strict=True))

    def count(self, relation: Sql) -> int:
        return int(self.rows(sql.text("select count(*) from {relation}", relation=relation))[0][0])

    def arrays(self, select: Sql) -> dict[str, npt.NDArray[Any]]:
        """A result without NULLs, one array for each column."""
        with translated_errors():
            return dict(self._connection.execute(select).fetchnumpy())  # type: ignore[arg-type]

    def frame(self, select: Sql) -> pd.DataFrame:
        with translated_errors():
            return self._connection.execute(select).df()

    def columns(self, relation: Sql) -> dict[str, str]:
        """The type of each column."""
        return {row[0]: row[1] for row in self.rows(sql.text("describe select * from {it}", it=relation))}

    def view(self, relation: Sql, select: Sql) -> None:
        self.run(sql.text("create or replace view {relation} as\n{select}", relation=relation, select=select))

    def materialize(self, relation: Sql, select: Sql) -> None:
        self.run(sql.text("create or replace table {relation} as\n{select}", relation=relation, select=select))

    @contextmanager
    def registered(self, frame: pd.DataFrame) -> Iterator[Sql]:
        """A name under which statements of the block can read the frame."""
        alias = f"relpipe_frame_{next(self._serial)}"
        with translated_errors():
            self._connection.register(alias, frame)
        try:
            yield sql.name(alias)
        finally:
            self._connection.unregister(alias)

    def write_parquet(self, frame: pd.DataFrame, path: Path) -> None:
        # An empty column of text would be guessed to hold integers.
        texts = frame.columns[[isinstance(kind, pd.StringDtype) for kind in frame.dtypes]]
        columns = sql.commas(
            sql.aliased(sql.text("cast({it} as varchar)", it=sql.name(name)), name) if name in texts else sql.name(name)
            for name in frame.columns
        )
        with self.registered(frame) as relation:
            copy = "copy (select {columns} from {it}) to {path} (format parquet, use_tmp_file false)"
            self.run(sql.text(copy, columns=columns, it=relation, path=sql.literal(str(path))))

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
        """SELECT, INSERT, ... for each statement of a script."""
        with translated_errors():
            return [statement.type.name for statement in self._connection.extract_statements(script)]

    @contextmanager
    def scratch(self, ending: str) -> Iterator[Path]:
        """A path for a file that lasts as long as the block."""
        path = Path(self._folder.name) / f"{next(self._serial)}{ending}"
        try:
            yield path
        finally:
            path.unlink(missing_ok=True)

    def close(self) -> None:
        self._connection.close()
        self._folder.cleanup()
