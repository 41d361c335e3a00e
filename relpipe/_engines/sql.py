"""SQL text. A user's names and values enter a statement only through `name` and `literal`."""

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import LiteralString, NewType

Sql = NewType("Sql", str)

NULL = Sql("null")


def name(*parts: str) -> Sql:
    """A quoted identifier; several parts make a qualified one."""
    return Sql(".".join('"' + part.replace('"', '""') + '"' for part in parts))


def table(table_name: str) -> Sql:
    """The copy of a source table."""
    return name("main", table_name)


def literal(value: str | float | bool | None) -> Sql:
    """A constant. Views cannot take parameters, so constants are written out."""
    if value is None:
        return NULL
    if isinstance(value, bool | int):
        return Sql(str(value).lower())
    if isinstance(value, float):
        return Sql(f"cast('{float(value)!r}' as double)")
    quoted = "'" + value.replace("'", "''") + "'"
    return Sql("(" + quoted.replace("\0", "' || chr(0) || '") + ")" if "\0" in value else quoted)


def text(template: LiteralString, **parts: Sql) -> Sql:
    """A fragment of our own, with each {placeholder} filled."""
    return _fill(template, parts)


def step(path: LiteralString, /, **parts: Sql) -> Sql:
    """The SELECT in `sql/<path>.sql`, with each {placeholder} filled."""
    return _fill(_read(path), parts)


def commas(parts: Iterable[Sql]) -> Sql:
    return Sql(", ".join(parts))


def values(rows: Iterable[Iterable[str | float | bool | None]], between: LiteralString = ", ") -> Sql:
    """A relation of constants."""
    return Sql("(values " + between.join(f"({commas(map(literal, row))})" for row in rows) + ")")


def joined(separator: LiteralString, parts: Iterable[Sql]) -> Sql:
    return Sql(separator.join(parts))


def aliased(value: Sql, alias: str) -> Sql:
    return Sql(f"{value} as {name(alias)}")


def union(selects: Iterable[Sql]) -> Sql:
    """UNION ALL as a balanced tree, so that thousands of branches stay within the parser's depth."""
    parts = list(selects)
    if len(parts) == 1:
        return parts[0]
    half = len(parts) // 2
    return Sql(f"(\n{union(parts[:half])}\n) union all (\n{union(parts[half:])}\n)")


def _fill(template: str, parts: dict[str, Sql]) -> Sql:
    return Sql(re.sub(r"\{([a-z_]+)\}", lambda found: parts[found[1]], template))


@cache
def _read(path: str) -> str:
    package = Path(__file__).parent.parent
    # A wheel carries the files inside the package; a checkout keeps them beside it.
    folder = package / "_sql" if (package / "_sql").is_dir() else package.parent / "sql"
    # Comments go first: a value with a line break, filled into one, would end it and become SQL.
    return re.sub(r"(?m)^ *--.*\n", "", (folder / f"{path}.sql").read_text(encoding="utf-8"))
