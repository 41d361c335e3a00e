"""The interface of what runs the SQL. Statements are always in DuckDB's dialect, and an engine knows no step's name."""

import itertools
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy.typing as npt
import pandas as pd

from relpipe._core.errors import DataError, EngineError, is_full_disk
from relpipe._core.names import quoted
from relpipe._core.temporary import TemporaryFolder
from relpipe._engines import sql
from relpipe._engines.sql import Sql

LEAST_RESULT = 50_000_000  # bytes. Samples, statistics and broadcast tables need this much, whatever the limit
COLUMNS_AT_ONCE = 250  # in one list of expressions, since the time to plan one grows with its square
EXPORTED_FORMS = ("parquet", "csv", "tsv", "jsonl")


@dataclass(frozen=True)
class Delimited:
    """The dialect of text files that are too large to pass through one machine, as found at the start of the first."""

    separator: str
    encoding: str
    columns: Sequence[str]
    inspect: Callable[["Engine", Sql], None]  # warns of what a reader on one machine would have noticed


@dataclass(frozen=True)
class Stored:
    """The location of a table, for an engine that can read it in place."""

    form: Literal["parquet", "delimited", "frame"]
    place: Any  # a path or URL, or the engine's own kind of DataFrame
    delimited: Callable[..., Delimited] | None = None  # reads the head, once it has been given the layout
    is_plain: Callable[[], bool] = lambda: True  # False if it takes relpipe's own reader to get all columns right


Arrays = Mapping[str, npt.NDArray[Any]]


@dataclass(frozen=True)
class BlockWork:
    """Python that makes a table from others, for one range of their column `position` at a time."""

    function: Callable[[int, Sequence[Arrays]], Arrays]  # of a block's first position, and each input's rows in it
    columns: Mapping[str, str]  # of the result, with their types: int, float or double
    rows: int  # positions in all
    size: int  # positions in a block


Macro = Callable[[Sql, Sql, Sql], Sql]  # a SELECT, from a table and two of its columns


class Engine(ABC):
    """A database that holds the copies of a source's tables, and runs statements on them."""

    distributed = False  # whether rows should stay in the engine wherever a method allows it
    writes_here = True  # whether it sees this machine's files
    collect_limit: int  # the bytes of features and links that may be fetched

    def __init__(self) -> None:
        self._folder = TemporaryFolder()
        self._serial = itertools.count()
        self.schemas: dict[str, object] = {}  # a token of the latest `Namespace` of each name

    @abstractmethod
    def rows(self, select: Sql) -> list[tuple[Any, ...]]: ...

    @abstractmethod
    def record(self, select: Sql) -> dict[str, Any]:
        """Return the only row of a result, by column name."""

    @abstractmethod
    def arrays(self, select: Sql) -> dict[str, npt.NDArray[Any]]:
        """Return a result that has no NULLs, as one array for each column."""

    @abstractmethod
    def frame(self, select: Sql) -> pd.DataFrame: ...

    @abstractmethod
    def columns(self, relation: Sql) -> dict[str, str]:
        """Return the type of each column, as DuckDB names it."""

    @abstractmethod
    def view(self, relation: Sql, select: Sql) -> None: ...

    @abstractmethod
    def materialize(self, relation: Sql, select: Sql) -> None:
        """Create or replace a table from a SELECT, which may read the table that it replaces."""

    @abstractmethod
    def map_blocks(self, relation: Sql, inputs: Sequence[Sql], work: BlockWork) -> None:
        """Create a table by running Python where the rows lie. An input has numbers, no NULL, and at most one text."""

    @abstractmethod
    def load(self, relation: Sql, read: Callable[["Engine"], None], stored: Stored | None) -> None:
        """Create a source's table, from where it is `stored` or by `read`, which creates it in a DuckDB engine."""

    @abstractmethod
    def export(self, select: Sql, path: Path, form: str) -> None:
        """Write a result as one file, without fetching it."""

    @abstractmethod
    def macro(self, name: str, body: Macro) -> None:
        """Define a table function that takes the names of a table and of two columns."""

    @abstractmethod
    def registered(self, frame: pd.DataFrame) -> AbstractContextManager[Sql]:
        """Give a DataFrame a name under which the statements of the block can read it. DuckDB also takes Arrow."""

    @abstractmethod
    def transaction(self, *, keep: bool = True) -> AbstractContextManager[None]:
        """Run the block as one transaction. Unless `keep`, undo it at the end."""

    @abstractmethod
    def searching(self, schema: str | None) -> AbstractContextManager[None]:
        """Look for bare names in this schema, and then in main, during the block."""

    @abstractmethod
    def statement_kinds(self, script: str) -> list[str]:
        """Return the kind of each statement of a script, such as SELECT or INSERT."""

    @abstractmethod
    def in_own_dialect(self, select: Sql) -> str:
        """Return a SELECT in this engine's dialect, for others to run on tables under their bare names."""

    def for_blocks(self, select: Sql) -> Sql:
        """Return a SELECT whose stored result `map_blocks` can read quickly."""
        return select

    def missing_for_blocks(self) -> str | None:
        """Name what `map_blocks` needs and lacks, if anything."""
        return None

    def in_thread(self) -> AbstractContextManager["Engine"]:
        """Give the same database, for one thread's own use during the block."""
        return nullcontext(self)

    def run(self, statement: Sql) -> None:
        self.rows(statement)

    def store(self, relation: Sql, frame: pd.DataFrame) -> None:
        """Create a table from a DataFrame."""
        with self.registered(frame) as rows:
            self.materialize(relation, select_frame(rows, frame))

    def append(self, table: Sql, frame: pd.DataFrame) -> None:
        """Add the rows of a DataFrame to a table with the same columns."""
        with self.registered(frame) as rows:
            self.run(sql.text("insert into {table} select * from {rows}", table=table, rows=rows))

    def convert(self, table: Sql, values: Mapping[str, Sql]) -> None:
        """Replace some columns of a table, each by an expression of itself."""
        self.materialize(table, select_columns(table, self.columns(table), values))

    def count(self, relation: Sql) -> int:
        """Count the rows of a relation, which may be followed by a WHERE clause."""
        return int(self.rows(sql.text("select count(*) from {relation}", relation=relation))[0][0])

    @contextmanager
    def scratch(self, ending: str) -> Iterator[Path]:
        """Yield the path of a temporary file that lasts as long as the block."""
        path = self._folder.path / f"{next(self._serial)}{ending}"
        try:
            yield path
        except (OSError, EngineError) as error:
            if not is_full_disk(error):
                raise
            raise DataError(
                f"the temporary folder {quoted(self._folder.path.parent)} is full. Make room, or set TMPDIR to another."
            ) from error
        finally:
            path.unlink(missing_ok=True)

    def close(self) -> None:
        self._folder.remove()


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


def select_frame(relation: Sql, frame: pd.DataFrame) -> Sql:
    """Return a SELECT of a registered DataFrame. An empty column of text would be guessed to hold integers."""
    texts = frame.columns[[isinstance(kind, pd.StringDtype) for kind in frame.dtypes]]
    return select_columns(relation, frame.columns, text_casts(texts))


def text_casts(names: Iterable[str]) -> dict[str, Sql]:
    """Return, for each column, the expression that casts it to text."""
    return {name: sql.text("cast({column} as varchar)", column=sql.name(name)) for name in names}


def exact_columns(engine: Engine, relation: Sql) -> Sql:
    """List a relation's columns, to be fetched with no digit lost: pandas takes decimals and huge integers as doubles.

    Such a column comes as integers if all values are, as doubles if those spell them, and otherwise as text.
    """
    columns = []
    for name, kind in engine.columns(relation).items():
        value = sql.name(name)
        if re.fullmatch(r"U?HUGEINT|DECIMAL\(.*\d\)", kind):
            found = engine.record(sql.step("columns/exact_types", table=relation, value=value))
            exact = sql.text("bigint" if not found["inexact"] else "varchar" if found["long"] else "double")
            value = sql.text("cast({value} as {exact})", value=value, exact=exact)
        columns.append(sql.aliased(value, name))
    return sql.commas(columns)
