"""What every reader returns: tables that can be copied into an engine, with whatever the source declares."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Literal, Protocol

import pandas as pd

from relpipe._core.errors import DataError
from relpipe._core.names import listed, option, quoted
from relpipe._core.schema import ColumnKind, ForeignKey
from relpipe._engines import sql
from relpipe._engines.base import Engine, Stored
from relpipe._engines.sql import Sql

# What people type in a cell for "no value".
MISSING_MARKERS = (
    *("na", "n/a", "n.a.", "nan", "null", "none", "nil", "?", "-", "--", ".", "\\n", "<na>", "nat"),
    *("inf", "-inf", "infinity", "-infinity", "#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"),
    *("0000-00-00", "0000-00-00 00:00:00"),  # MySQL's dates for "none"
)

Place = tuple[str, str]  # a table's or view's schema and name


class NotATable(DataError):
    """The error for a file that may well be something other than a table. In a folder, such a file is skipped."""

    def __init__(self, message: str, note: str | None = None) -> None:
        super().__init__(message)
        self.note = note or message  # a note is stored in results, so it names flags where the message names keywords


@dataclass(frozen=True)
class Layout:
    """The encoding, separator and header line that the user gives for a file. None leaves one to the reader."""

    encoding: str | None = None
    separator: str | None = None
    header: int | None = None  # the line that holds the column names; 0 for none


Loader = Callable[[Engine, Sql, Layout], None]


@dataclass(frozen=True)
class SourceTable:
    """One table of a source: how to load it, and the keys and column kinds that the source declares."""

    name: str
    load: Loader  # creates the given relation in the engine
    typed: bool = False  # whether the source itself has column types, as a text file has not
    primary_key: tuple[str, ...] = ()
    foreign_keys: tuple[ForeignKey, ...] = ()
    complete: bool = False  # whether the keys above are all that there are
    kinds: Mapping[str, ColumnKind] = field(default_factory=dict)
    closed_world: frozenset[str] = frozenset()  # true-or-false columns in which a blank means false
    qualified: tuple[str, str] | None = None  # its schema and name, in a database that has schemas
    columns: tuple[str, ...] = ()  # where they are known before loading
    stored: Stored | None = None
    reads: frozenset[str] = frozenset()  # of a view, the other tables and views that its definition names
    inherits: frozenset[str] = frozenset()  # the tables in which its rows show too
    repeats: str | None = None  # why it is no data of its own, if it is not. It is then read only where it is named
    zones: Callable[[], Mapping[str, object]] = dict  # gives the time zone of each column whose type has one
    # These are set once it is copied, and its cells turn out to hold lists of records.
    nested: Mapping[str, str] = field(default_factory=dict)  # for each such column, the table of its records
    record_number: str | None = None  # the added column to which those tables refer
    nested_in: tuple[str, str] | None = None  # of such a table: its parent, and the column that it was made from

    def copy(self, engine: Engine, relation: Sql, layout: Layout) -> None:
        """Create the table in an engine, under the name `relation`."""
        stored = self.stored
        if stored and stored.delimited:
            stored = replace(stored, delimited=partial(stored.delimited, layout))
        engine.load(relation, lambda local: self.load(local, relation, layout), stored)


@dataclass(frozen=True)
class TablePart:
    """A table that holds rows of another."""

    place: Place
    whole: Place
    role: Literal["partition", "child table", "shadow table"]


@dataclass(frozen=True)
class DependentView:
    """A view over a table, and the columns of that table which it uses."""

    place: Place
    columns: frozenset[str]
    fixes_types: bool = False  # whether the database lets neither the table go nor those columns' types change


@dataclass(frozen=True)
class Contents:
    """The schemas, tables and views that a database holds at this moment."""

    default_schema: str
    schemas: Sequence[str]
    objects: Mapping[tuple[str, str], str | None]  # by schema and name: a view's definition, or None for a table
    parts: Sequence[TablePart] = ()


@dataclass(frozen=True)
class RunColumns:
    """The names of the two columns that tell one appended run from another."""

    time: str = "run_at"
    model: str = "model_id"


@dataclass(frozen=True)
class Keys:
    """The key of a table that is written, and which of its columns hold keys of a table of the source."""

    primary: tuple[str, ...] = ()
    table: tuple[str, str] | None = None  # by schema and name
    origins: Mapping[str, str] = field(default_factory=dict)  # for a column that is written, the one of that table
    are_declared: bool = False  # whether the source itself has them as its primary key
    run: RunColumns = RunColumns()  # of rows that are appended


class Sink(Protocol):
    """A database to which a table can be written."""

    def contents(self) -> Contents:
        """List the schemas, tables and views that the database holds now."""

    def column_types(self, schema: str, table: str) -> dict[str, str]:
        """Return the name of the type of each column of a table."""

    def views_over(self, schema: str, table: str, contents: Contents) -> list[DependentView]:
        """List the views that depend on a table."""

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
        """Write a table atomically: others see the old table or all of the new one, even if this process dies.

        The `views` over the old table then show the new one.
        """

    def append(self, frame: pd.DataFrame, schema: str, table: str, keys: Keys) -> bool:
        """Add a run to a table as atomically, creating that if it is absent. Return whether the run is new.

        A run that equals its model's latest is not added.
        Values are converted to the types that the table has.
        """


@dataclass(frozen=True)
class Source:
    """An open source: its tables, the files that they come from, and where results can be written back."""

    tables: tuple[SourceTable, ...]
    on_demand: bool = False  # a server: copy only the tables that a task may reach
    folder: Path | None = None
    files: frozenset[Path] = frozenset()  # never to be written over
    # Gives an engine what `query` may name besides the tables, such as a workspace's views, by schema and name.
    stored_views: Callable[[Engine], AbstractContextManager[Mapping[tuple[str, str], Sql]]] = lambda _: nullcontext({})
    sink: Sink | None = None


def check_same_layout(
    table: str, columns: Sequence[str], key: Sequence[str] | None, wanted: Sequence[str], keys: Keys
) -> None:
    """Refuse to append to a table with other `columns` or another primary `key`, if its database has such keys."""
    differing = [name for name in [*wanted, *columns] if (name in wanted) != (name in columns)]
    if differing or (key is not None and set(key) != set(keys.primary)):
        lacking = [name for name in differing if name in wanted]
        why = f"it lacks {listed(lacking)}" if lacking else f"it also has {listed(differing)}"
        why = why if differing else f"its key is not {listed(keys.primary)}"
        hint = f" With {option('top', 'N')}, the columns do not depend on the classes." * any(
            it.startswith("p_") for it in differing
        )
        raise DataError(
            f"{option('append')}: the table {quoted(table)} was made otherwise than this run: {why}. Nothing was "
            f"added. Name another table.{hint}"
        )


def broken_view(name: str, reason: str) -> NotATable:
    """Return the reason to pass over a view or virtual table that its own database fails to read."""
    return NotATable(f"the database itself cannot read {quoted(name)}: {reason}. Repair it there if it is needed.")


def load_text_rows(engine: Engine, relation: Sql, header: Sequence[str], rows: Sequence[Sequence[str | None]]) -> None:
    """Create a table of text columns, and fill it with the rows."""
    columns = sql.commas(sql.text("{column} varchar", column=sql.name(column)) for column in header)
    engine.run(sql.text("create table {relation} ({columns})", relation=relation, columns=columns))
    append_text_rows(engine, relation, rows)


def append_text_rows(engine: Engine, relation: Sql, rows: Sequence[Sequence[str | None]]) -> None:
    """Append rows of text to a table."""
    if rows:
        with engine.registered(pd.DataFrame(rows, dtype=object).rename(columns=str)) as frame:
            engine.run(sql.text("insert into {relation} select * from {frame}", relation=relation, frame=frame))


def rows_loader(header: Sequence[str], rows: Sequence[Sequence[str | None]]) -> Loader:
    """Return a loader for rows that are already in memory."""
    return lambda engine, relation, layout: load_text_rows(engine, relation, header, rows)


def mentions_table(script: str, table: str) -> bool:
    """Return whether SQL text holds a table's name as a whole word, in any letter case."""
    return bool(re.search(rf"(?i)(?<!\w){re.escape(table)}(?!\w)", script.replace('""', '"')))


def tables_read(definition: str | None, own: str, names: Mapping[tuple[str, str], str]) -> frozenset[str]:
    """Return the other tables that a view's definition reads. `names` are those of `bare_names`."""
    tokens = re.sub(r'["`\[\]]', "", definition or "")
    before = r"(?i)(?:\bfrom|\bjoin|,)[\s(]*(?:\w+\.)*"
    found = (
        name
        for (_, table), name in names.items()
        if definition and re.search(rf"{before}{re.escape(table)}(?![\w.])", tokens)
    )
    return frozenset(found) - {own}


def bare_names(qualified: Sequence[tuple[str, str]], default_schema: str) -> dict[tuple[str, str], str]:
    """Return the name by which each (schema, table) is known.

    That is the table's own name, or "schema.table" where the name is shared and the schema is not the default.
    """
    uses = Counter(table.casefold() for _, table in qualified)
    return {
        (schema, table): table if schema == default_schema or uses[table.casefold()] == 1 else f"{schema}.{table}"
        for schema, table in qualified
    }
