"""How the tables and views of an outside database are made of each other, which its reader and its writer both need."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from relpipe._engines import sql
from relpipe._io.source import Place, TablePart

# The errors of a view that fails whenever it is read, unlike those of a lock, a timeout or a lost connection.
_POSTGRESQL_FAULTS = r"0A|21|22|2F|38|39|42(?!501)|55000|P0"  # SQLSTATEs, or their classes; 42501 is for rights
_MYSQL_FAULTS = (1054, 1146, 1242, 1267, 1305, 1356, 1446, 1449, 1690, 3141)


def fault_of(error: sa.exc.SQLAlchemyError) -> BaseException | None:
    """Return the database's error if it says that a view or virtual table is broken, and otherwise None."""
    cause: Any = getattr(error, "orig", None) or getattr(error.__cause__, "orig", None)
    if cause is None:
        return None
    if hasattr(cause, "sqlite_errorname"):
        is_broken = cause.sqlite_errorname.startswith("SQLITE_ERROR")
    elif cause.args and isinstance(cause.args[0], int):
        is_broken = cause.args[0] in _MYSQL_FAULTS
    else:
        state = getattr(cause, "sqlstate", None) or getattr(cause, "pgcode", None)
        is_broken = re.match(_POSTGRESQL_FAULTS, state or "") is not None
    return cause if is_broken else None


def definitions(connection: Any, schemas: Sequence[str], default_schema: str) -> dict[Place, str]:
    """Return the SQL of what stores no rows of its own: views, materialized views, and SQLite's virtual tables."""
    inspector = sa.inspect(connection)
    defined = {}
    for schema in schemas:
        argument = None if schema == default_schema and connection.dialect.name != "postgresql" else schema
        views = inspector.get_view_names(argument)
        if connection.dialect.name == "postgresql":
            views = views + inspector.get_materialized_view_names(argument)
        for view in views:
            try:
                defined[schema, view] = inspector.get_view_definition(view, argument) or ""
            except sa.exc.SQLAlchemyError as error:
                if not fault_of(error):
                    raise
                defined[schema, view] = ""
    if connection.dialect.name == "sqlite":
        for name, definition in connection.execute(sa.text(sql.step("io/sqlite_virtual_tables"))):
            defined[default_schema, name] = definition
    return defined


def parts(connection: Any, default_schema: str, defined: Mapping[Place, str]) -> list[TablePart]:
    """Return the tables that hold another table's rows. `defined` is the result of `definitions`."""
    if connection.dialect.name == "postgresql":
        children = connection.execute(sa.text(sql.step("io/postgresql_children")))
        return [
            TablePart((schema, name), (parent_schema, parent), "partition" if is_partition else "child table")
            for schema, name, parent_schema, parent, is_partition in children
        ]
    if connection.dialect.name == "sqlite":
        return _shadow_tables(connection, default_schema, defined)
    if connection.dialect.name in ("mysql", "mariadb"):
        return _merged_tables(connection, default_schema)
    return []


def indexed_table(definition: str | None) -> str | None:
    """Return the table whose text a full-text index of SQLite shows, if it keeps no copy of its own."""
    pattern = r"""(?is)\s*create\s+virtual\s.*[(,]\s*content\s*=\s*['"`\[]?([^'"`\],)]+)"""
    named = re.match(pattern, definition or "")
    return named[1].strip() if named else None


def _shadow_tables(connection: Any, schema: str, defined: Mapping[Place, str]) -> list[TablePart]:
    """Return the tables in which SQLite's modules keep their data. Each is named <virtual table>_<suffix>."""
    listing = connection.exec_driver_sql("pragma main.table_list")  # which SQLite has from 3.37
    shadows = [name for _, name, kind, *_ in listing if kind == "shadow"] if listing.returns_rows else []
    users_own = {(indexed_table(definition) or "").casefold() for definition in defined.values()}
    return [
        TablePart((schema, name), (schema, name.rpartition("_")[0]), "shadow table")
        for name in shadows
        if name.casefold() not in users_own
    ]


def _merged_tables(connection: Any, schema: str) -> list[TablePart]:
    merged = []
    for table in connection.scalars(sa.text(sql.step("io/mysql_merge_tables"))).all():
        name = connection.dialect.identifier_preparer.quote_identifier(table)
        definition = connection.exec_driver_sql(f"show create table {name}").one()[1]
        for member in re.findall(r'[`"]([^`"]+)[`"]', definition.rpartition("UNION=")[2]):
            merged.append(TablePart((schema, member), (schema, table), "child table"))
    return merged
