"""Key columns for a table in an outside database, with the types and the very values that the source has."""

import datetime
import json
import re
from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd
import sqlalchemy as sa

from relpipe._engines import sql
from relpipe._io.source import Keys

_MYSQL_KEY_CHARACTERS = 750  # of four bytes each, in an index of 3,072 bytes
_TYPE_QUERIES = {
    "postgresql": "io/postgresql_column_types",
    "mysql": "io/mysql_column_types",
    "mariadb": "io/mysql_column_types",
    "sqlite": "io/sqlite_column_types",
}


class Declared(sa.types.UserDefinedType[Any]):
    """A type as the database itself spells it. Its values reach the driver unchanged."""

    cache_ok = True

    def __init__(self, spelling: str) -> None:
        self.spelling = spelling

    def get_col_spec(self, **options: Any) -> str:
        return self.spelling


def source_columns(connection: Any, frame: pd.DataFrame, keys: Keys) -> dict[str, tuple[Declared, list[Any]]]:
    """Return the type and the values of each column of the frame that holds a key of the source."""
    if keys.table is None:
        return {}
    dialect, (schema, table) = connection.dialect.name, keys.table
    query = sa.text(sql.step(_TYPE_QUERIES[dialect]))
    types = {name: rest for name, *rest in connection.execute(query, {"schema": schema, "table": table})}
    found = {}
    for name, origin in ((name, origin) for name, origin in keys.origins.items() if origin in types):
        kind, collation = types[origin]
        values = [it.to_pydatetime() if isinstance(it, pd.Timestamp) else it for it in frame[name].tolist()]
        if dialect == "sqlite":
            values = _as_stored_in_sqlite(connection, table, origin, values)
            is_rowid = kind.upper() == "INTEGER" and not all(isinstance(it, int) for it in values)  # it takes no other
            kind = "INT" if is_rowid else kind if re.fullmatch(r"[\w ]*(\([\d, ]+\))?", kind) else sql.name(kind)
        elif restore := _restorer(dialect, kind):
            values = [restore(it) for it in values]
        if collation and dialect != "postgresql" and not keys.are_declared and name in keys.primary:
            collation = collation.partition("_")[0] + "_bin"  # or ab and AB, which are two rows, would be one key
        kind += f" collate {collation}" if collation else ""
        found[name] = Declared(kind.replace("%", "%%") if dialect != "sqlite" else kind), values
    return found


def primary_key_clause(connection: Any, columns: Mapping[str, Any]) -> str:
    """Return the PRIMARY KEY of some columns, given with their types. MySQL indexes only the start of a text."""
    names = []
    for name, kind in columns.items():
        is_long = connection.dialect.name in ("mysql", "mariadb") and _needs_prefix(kind, len(columns))
        tiny = isinstance(kind, Declared) and kind.spelling.startswith("tiny")
        prefix = f"({63 if tiny else _MYSQL_KEY_CHARACTERS // len(columns)})" * is_long
        names.append(connection.dialect.identifier_preparer.quote_identifier(name) + prefix)
    return f"primary key ({', '.join(names)})"


def _needs_prefix(kind: Any, parts: int) -> bool:
    spelling = kind.spelling if isinstance(kind, Declared) else "text" * isinstance(kind, sa.Text)
    sized = re.match(r"var(?:char|binary)\((\d+)\)", spelling)
    return bool(re.match(r"\w*(text|blob)", spelling) or (sized and int(sized[1]) > _MYSQL_KEY_CHARACTERS // parts))


def _restorer(dialect: str, kind: str) -> Callable[[Any], Any] | None:
    """Return what undoes the text that a value was read as, for the types whose text the server would not take."""
    if dialect == "postgresql" and kind.endswith("[]"):
        return json.loads
    if re.match("bytea" if dialect == "postgresql" else r"\w*(binary|blob)|bit", kind):
        return bytes.fromhex
    if re.match("interval" if dialect == "postgresql" else r"time\b", kind):
        return lambda seconds: datetime.timedelta(seconds=float(seconds))
    return None


def _as_stored_in_sqlite(connection: Any, table: str, column: str, values: list[Any]) -> list[Any]:
    """Look up how each value is stored. Any column may hold bytes or numbers, and a date is text in any spelling."""
    if not values or not isinstance(values[0], str | datetime.datetime):
        return values
    stored = list(connection.scalars(sa.select(sa.table(table, sa.column(column)).columns[column]).distinct()))
    if isinstance(values[0], str):
        read_as = {it.hex() if isinstance(it, bytes) else str(it): it for it in stored}
        return [read_as.get(it, it) for it in values]

    def moments(texts: list[Any]) -> list[Any]:
        return pd.to_datetime(pd.Series(texts, dtype=object), format="mixed", utc=True, errors="coerce").tolist()

    spellings = dict(zip(moments(stored), stored, strict=True))
    return [spellings.get(moment, str(it)) for moment, it in zip(moments(values), values, strict=True)]
