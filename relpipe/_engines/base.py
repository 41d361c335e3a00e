"""What runs the SQL. Statements are always in DuckDB's dialect, and an engine knows no step's name."""

import itertools
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy.typing as npt
import pandas as pd

from relpipe._core.errors import DataError, EngineError
from relpipe._engines import sql
from relpipe._engines.sql import Sql

LEAST_RESULT = 50_000_000  # bytes. Samples, statistics and broadcast tables need this much, whatever the limit
EXPORTED_FORMS = ("parquet", "csv", "tsv", "jsonl")


@dataclass(frozen=True)
class Delimited:
    """Text files that are too large to pass through one machine, and how the head of the first is written."""

    separator: str
    encoding: str
    columns: Sequence[str]
    inspect: Callable[["Engine", Sql], None]  # for what a reader on one machine would have noticed


@dataclass(frozen=True)
class Stored:
    """Where a table lies, for an engine that can read it in place."""

    form: Literal["parquet", "delimited", "frame"]
    place: Any  # a path or URL, or the engine's own kind of DataFrame
    delimited: Callable[..., Delimited] | None = None  # reads the head, once it has been given the layout


Macro = Callable[[Sql, Sql, Sql], Sql]  # a SELECT, from a table and two of its columns


class Engine(ABC):
    distributed = False  # whether rows should stay in the engine wherever a method allows it
    writes_here = True  # whether it sees this machine's files
    collect_limit: int  # the bytes of features and links that may be fetched

    def __init__(self) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="relpipe-")
        self._serial = itertools.count()

    @abstractmethod
    def rows(self, select: Sql) -> list[tuple[Any, ...]]: ...

    @abstractmethod
    def record(self, select: Sql) -> dict[str, Any]:
        """The only row of a result, by column name."""

    @abstractmethod
    def arrays(self, select: Sql) -> dict[str, npt.NDArray[Any]]:
        """A result without NULLs, one array for each column."""

    @abstractmethod
    def frame(self, select: Sql) -> pd.DataFrame: ...

    @abstractmethod
    def columns(self, relation: Sql) -> dict[str, str]:
        """The type of each column, as DuckDB names it."""

    @abstractmethod
    def view(self, relation: Sql, select: Sql) -> None: ...

    @abstractmethod
    def materialize(self, relation: Sql, select: Sql) -> None:
        """The select may read the table that it replaces."""

    @abstractmethod
    def load(self, relation: Sql, read: Callable[["Engine"], None], stored: Stored | None) -> None:
        """Make a source's table. `read` creates it in a DuckDB engine."""

    @abstractmethod
    def export(self, select: Sql, path: Path, form: str) -> None:
        """Write a result as one file, without fetching it."""

    @abstractmethod
    def macro(self, name: str, body: Macro) -> None:
        """A table function that takes the names of a table and of two columns."""

    @abstractmethod
    def registered(self, frame: pd.DataFrame) -> AbstractContextManager[Sql]:
        """A name under which statements of the block can read the frame."""

    @abstractmethod
    def transaction(self, *, keep: bool = True) -> AbstractContextManager[None]: ...

    @abstractmethod
    def searching(self, schema: str | None) -> AbstractContextManager[None]:
        """In the block, a bare name is looked for in this schema, and then in main."""

    @abstractmethod
    def statement_kinds(self, script: str) -> list[str]:
        """SELECT, INSERT, ... for each statement of a script."""

    @abstractmethod
    def in_own_dialect(self, select: Sql) -> str:
        """For others to run, on tables under their bare names."""

    def run(self, statement: Sql) -> None:
        self.rows(statement)

    def count(self, relation: Sql) -> int:
        return int(self.rows(sql.text("select count(*) from {relation}", relation=relation))[0][0])

    @contextmanager
    def scratch(self, ending: str) -> Iterator[Path]:
        """A path for a file that lasts as long as the block."""
        path = Path(self._folder.name) / f"{next(self._serial)}{ending}"
        try:
            yield path
        finally:
            path.unlink(missing_ok=True)

    def close(self) -> None:
        self._folder.cleanup()


@contextmanager
def explained(problem: str, fix: str) -> Iterator[None]:
    """Turn an `EngineError` of the block into a `DataError` that gives the problem, the engine's reason and the fix."""
    try:
        yield
    except EngineError as error:
        raise DataError(f"{problem}: {error} {fix}") from error


def select_columns(relation: Sql, names: Iterable[str], values: Mapping[str, Sql]) -> Sql:
    """Return a SELECT of the named columns, in which each one in `values` is computed by its expression there."""
    columns = (sql.aliased(values[name], name) if name in values else sql.name(name) for name in names)
    return sql.text("select {columns} from {relation}", columns=sql.commas(columns), relation=relation)


def text_casts(names: Iterable[str]) -> dict[str, Sql]:
    """Return, for each column, the expression that casts it to text."""
    return {name: sql.text("cast({column} as varchar)", column=sql.name(name)) for name in names}
