"""Writing a table through SQLAlchemy, so that others see the old one or all of the new."""

import hashlib
import warnings
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd
import sqlalchemy as sa
from sqlalchemy.dialects import mysql

from relpipe._core import parallel
from relpipe._core.errors import DataError, UsageError
from relpipe._core.names import option, quoted
from relpipe._engines import sql
from relpipe._io import server_objects
from relpipe._io.connections import connected, schema_names
from relpipe._io.source import Contents, DependentView, Keys, Place, RunColumns, check_same_layout
from relpipe._io.writers.dependents import still_working, views_that_name
from relpipe._io.writers.server_keys import primary_key_clause, source_columns
from relpipe._io.writers.stored_types import as_stored, kind_of

TEMPORARY_PREFIX = "_relpipe_draft_"  # stored in databases, where a killed run may leave such a table
_CHUNK_CELLS = 100_000
_MYSQL = ("mysql", "mariadb")
_LONGEST_NAME = {"postgresql": 63, "mysql": 64, "mariadb": 64, "sqlite": 10_000}  # PostgreSQL would cut it silently
_WAIT = 60  # seconds, for a table that others are using
_TYPES = {"b": sa.Boolean, "i": sa.BigInteger, "u": sa.BigInteger, "f": sa.Double}


@dataclass(frozen=True)
class ServerSink:
    """Writes a table to SQLite, PostgreSQL or MySQL."""

    database: sa.Engine

    def contents(self) -> Contents:
        if self.database.dialect.name not in _LONGEST_NAME:
            raise UsageError(
                f"{option('into')} writes to DuckDB, SQLite, PostgreSQL and MySQL only. Use {option('output', 'FILE')}."
            )
        with connected(self.database) as connection:
            inspector = sa.inspect(connection)
            default = inspector.default_schema_name or "main"
            several = self.database.dialect.name == "postgresql"
            schemas = schema_names(inspector) if several else [default]
            defined = server_objects.definitions(connection, schemas, default)
            tables = {(schema, name): None for schema in schemas for name in inspector.get_table_names(schema)}
            return Contents(default, schemas, {**tables, **defined}, server_objects.parts(connection, default, defined))

    def column_types(self, schema: str, table: str) -> dict[str, str]:
        with connected(self.database) as connection:
            return _column_types(connection, table, schema if connection.dialect.name == "postgresql" else None)

    def views_over(self, schema: str, table: str, contents: Contents) -> list[DependentView]:
        columns = set(self.column_types(schema, table))
        if self.database.dialect.name != "postgresql":
            return views_that_name((schema, table), columns, contents)
        used: dict[Place, set[str]] = defaultdict(set)
        with connected(self.database) as connection:
            query = sa.text(sql.step("io/postgresql_dependent_views"))
            for view_schema, view, column in connection.execute(query, {"schema": schema, "table": table}):
                used[view_schema, view].add(column)
        return [DependentView(place, frozenset(names & columns), fixes_types=True) for place, names in used.items()]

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
        with self._writing(frame, schema, table) as (connection, final):
            if any(view.fixes_types for view in views):
                _refill(connection, final, frame, keys, {name for view in views for name in view.columns})
            elif connection.dialect.name == "sqlite":
                with still_working(views, partial(_works, connection), table):
                    _create(connection, final, frame, keys, replace=replace)
            else:  # MySQL lists the columns of a view when it is made, so those are all that it needs
                _create(connection, final, frame, keys, replace=replace)

    def append(self, frame: pd.DataFrame, schema: str, table: str, keys: Keys) -> bool:
        with self._writing(frame, schema, table) as (connection, final):
            inspector = sa.inspect(connection)
            if not inspector.has_table(table, final.schema):
                _create(connection, final, frame, keys, replace=False)
                return True
            types = _column_types(connection, table, final.schema)
            _, key = _primary_key(connection, final)
            check_same_layout(table, list(types), key, list(frame.columns), keys)
            frame = as_stored(frame, table, types, keys.origins)
            _insert(connection, final, _with_columns(connection, final, frame, keys))
            if is_repeated := not frame.empty and _repeats_a_run(connection, final, frame, keys.run):
                connection.rollback()
            return not is_repeated

    @contextmanager
    def _writing(self, frame: pd.DataFrame, schema: str, table: str) -> Iterator[tuple[Any, sa.Table]]:
        """Open a transaction in which no other run writes the table. Yield it, and the table without columns."""
        dialect = self.database.dialect.name
        for name in (name for name in [table, *frame.columns] if len(name.encode()) > _LONGEST_NAME[dialect]):
            raise DataError(
                f"{option('into')}: the name {quoted(name)} is too long for {dialect}. "
                f"Shorten it, or use {option('output', 'FILE')}."
            )
        fix = "Check the rights, and the room on disk"
        with connected(self.database, f"write {quoted(table)} to", fix) as connection:
            if dialect in _MYSQL:  # a caller's engine may commit each statement
                connection.execution_options(isolation_level="READ COMMITTED")
            if dialect == "postgresql":
                connection.exec_driver_sql(f"set local lock_timeout = '{_WAIT}s'")
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.func.hashtext(_draft_name(table)))))
            elif dialect == "sqlite" and not connection.begin().connection.connection.driver_connection.in_transaction:
                connection.exec_driver_sql("begin immediate")  # Python's driver begins nothing before CREATE or DROP
            with _named_lock(connection, _draft_name(table), table) if dialect in _MYSQL else nullcontext():
                yield (
                    connection,
                    sa.Table(table, sa.MetaData(), schema=schema if dialect == "postgresql" else None, quote=True),
                )
                connection.commit()


def _draft_name(table: str) -> str:
    return TEMPORARY_PREFIX + hashlib.sha256(table.casefold().encode()).hexdigest()[:16]


def _create(connection: Any, table: sa.Table, frame: pd.DataFrame, keys: Keys, *, replace: bool) -> None:
    if connection.dialect.name in _MYSQL:
        _swap_in(connection, frame, table.name, keys, replace=replace)
        return
    if replace:
        connection.execute(sa.schema.DropTable(table, if_exists=True))
    _fill(connection, table, frame, keys)


def _refill(connection: Any, table: sa.Table, frame: pd.DataFrame, keys: Keys, used: Collection[str]) -> None:
    """Give a PostgreSQL table new rows and columns in place, since one that views are bound to cannot be dropped.

    The columns that the views have `used` keep their types.
    """
    preparer = connection.dialect.identifier_preparer
    name = preparer.format_table(table)
    connection.exec_driver_sql(f"truncate {name}")
    old_types = _column_types(connection, table.name, table.schema)
    constraint, old_key = _primary_key(connection, table)
    values = _with_columns(connection, table, frame, keys)
    has_other_key = tuple(old_key) != keys.primary
    changes = [f"drop constraint {preparer.quote_identifier(constraint)}"] if constraint and has_other_key else []
    changes += [f"drop column {preparer.quote_identifier(old)}" for old in old_types if old not in frame.columns]
    for column in table.columns:
        column_name = preparer.format_column(column)
        new_type = column.type.compile(connection.dialect)
        if column.name not in old_types:
            changes.append(f"add column {column_name} {new_type}")
        elif column.name not in used and kind_of(old_types[column.name]) != kind_of(new_type):
            changes.append(f"alter column {column_name} type {new_type} using null")
    if has_other_key:
        changes.append(f"add {primary_key_clause(connection, dict.fromkeys(keys.primary))}")
    for change in changes:
        connection.exec_driver_sql(f"alter table {name} {change}")
    _insert(connection, table, values)


def _column_types(connection: Any, table: str, schema: str | None) -> dict[str, str]:
    with warnings.catch_warnings(action="ignore", category=sa.exc.SAWarning):  # of types that it does not know
        columns = sa.inspect(connection).get_columns(table, schema)
    return {column["name"]: type(column["type"]).__name__ for column in columns}


def _primary_key(connection: Any, table: sa.Table) -> tuple[str | None, list[str]]:
    """Return the name and the columns of a table's primary key, as the database has them."""
    with warnings.catch_warnings(action="ignore", category=sa.exc.SAWarning):
        key = sa.inspect(connection).get_pk_constraint(table.name, table.schema)
    return key.get("name"), key["constrained_columns"]


def _works(connection: Any, view: Place) -> bool:
    try:
        connection.exec_driver_sql(f"select * from {sql.name(*view)} limit 0").all()
    except sa.exc.OperationalError:
        return False
    return True


def _swap_in(connection: Any, frame: pd.DataFrame, table: str, keys: Keys, *, replace: bool) -> None:
    """Write a MySQL table under a temporary name, and then rename it into place.

    MySQL commits each CREATE and DROP, but renames several tables at once. The next run drops the temporary tables of
    one that was killed.
    """
    temporary, old = (sa.Table(_draft_name(table) + ending, sa.MetaData(), quote=True) for ending in ("", "_old"))
    final, new, aside = map(connection.dialect.identifier_preparer.quote_identifier, (table, temporary.name, old.name))
    for leftover in (temporary, old):
        connection.execute(sa.schema.DropTable(leftover, if_exists=True))
    try:
        _fill(connection, temporary, frame, keys)
        connection.commit()
        exists = replace and sa.inspect(connection).has_table(table)
        connection.exec_driver_sql(f"rename table {f'{final} to {aside}, ' * exists}{new} to {final}")
    finally:
        for leftover in () if connection.invalidated else (temporary, old):
            connection.execute(sa.schema.DropTable(leftover, if_exists=True))


def _repeats_a_run(connection: Any, table: sa.Table, frame: pd.DataFrame, run: RunColumns) -> bool:
    """Return whether the run that was just inserted has the very rows of its model's latest earlier one."""
    by_name = {column.name: column for column in table.columns}
    run_at = by_name.pop(run.time)
    model = by_name.pop(run.model)
    columns = list(by_name.values())
    own = model == frame[run.model].iloc[0]
    new = frame[run.time].iloc[0].to_pydatetime()
    latest = connection.scalar(sa.select(sa.func.max(run_at)).where(own, run_at != new))
    if latest is None:
        return False
    earlier = sa.select(model).where(own, run_at == latest)
    both = sa.select(*columns).where(own, run_at.in_([new, latest])).distinct()
    return all(
        connection.scalar(sa.select(sa.func.count()).select_from(it.subquery())) == len(frame) for it in (earlier, both)
    )


@contextmanager
def _named_lock(connection: Any, lock: str, table: str) -> Iterator[None]:
    """Hold a MySQL named lock during the block, so that only one run writes the table."""
    if not connection.scalar(sa.select(sa.func.get_lock(lock, _WAIT))):
        raise DataError(f"{option('into')}: another run is writing {quoted(table)}. Wait until it has finished.")
    try:
        yield
    finally:
        if not connection.invalidated:
            connection.execute(sa.select(sa.func.release_lock(lock)))


def _type(column: "pd.Series[Any]", *, is_final: bool) -> Any:
    """Return a column's type. Times count as dates if all are, unless later runs may add others."""
    if column.dtype.kind != "M":
        return _TYPES.get(column.dtype.kind, sa.Text)()
    if is_final and (column == column.dt.normalize()).all():
        return sa.Date()
    return sa.DateTime(column.dt.tz is not None).with_variant(mysql.DATETIME(fsp=6), *_MYSQL)


def _with_columns(connection: Any, table: sa.Table, frame: pd.DataFrame, keys: Keys) -> pd.DataFrame:
    """Give a table the frame's columns, and return the values to insert into them."""
    of_source, values = source_columns(connection, frame, keys), {}
    is_final = keys.run.time not in keys.primary[1:]  # an appended table has the run's time in its key
    for at, name in enumerate(frame.columns):
        kind = of_source[name][0] if name in of_source else _type(frame[name], is_final=is_final)
        table.append_column(sa.Column(name, kind, key=f"c{at}", quote=True, nullable=name not in keys.primary))
        own = frame[name].astype("str") if isinstance(kind, sa.Text) else frame[name]
        values[f"c{at}"] = pd.Series(of_source[name][1], own.index, object) if name in of_source else own
    return pd.DataFrame(values)


def _fill(connection: Any, table: sa.Table, frame: pd.DataFrame, keys: Keys) -> None:
    """Create a table with the frame's columns and rows. MySQL may demand its primary key in the same statement."""
    values = _with_columns(connection, table, frame, keys)
    create, types = (
        str(sa.schema.CreateTable(table).compile(connection)).rstrip(),
        {it.name: it.type for it in table.columns},
    )
    key = primary_key_clause(connection, {name: types[name] for name in keys.primary})
    connection.exec_driver_sql(f"{create.removesuffix(')')}, {key})")
    _insert(connection, table, values)


def _insert(connection: Any, table: sa.Table, values: pd.DataFrame) -> None:
    for rows in parallel.blocks(len(values), _CHUNK_CELLS // values.shape[1] + 1) if len(values) else ():
        connection.execute(table.insert(), values[rows].to_dict("records"))
