"""Building SQL text. A user's names enter a statement only through `name`, and values only through `literal`."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import LiteralString


class Sql(str):
    """SQL text. It keeps the pieces that it was joined from, so that `substituted` needs no parser."""

    pieces: Sequence[str] = ()


Value = str | float | bool | None
NULL = Sql("null")


def name(*parts: str) -> Sql:
    """Quote an identifier. Several parts make a qualified one."""
    return Sql(".".join('"' + part.replace('"', '""') + '"' for part in parts))


def table(table_name: str) -> Sql:
    """Return the name of the engine's copy of a source table."""
    return name("main", table_name)


def literal(value: Value) -> Sql:
    """Write a value as a constant. Views cannot take parameters, so constants are written out."""
    if value is None:
        return NULL
    if isinstance(value, bool | int):
        return Sql(str(value).lower())
    if isinstance(value, float):
        return Sql(f"cast('{float(value)!r}' as double)")
    quoted = "'" + value.replace("'", "''") + "'"
    return Sql("(" + quoted.replace("\0", "' || chr(0) || '") + ")" if "\0" in value else quoted)


def text(template: LiteralString, **parts: Sql | Value) -> Sql:
    """Fill each {placeholder} of a fragment of our own. A part that is not `Sql` is a value, and is quoted."""
    return _fill(template, parts)


def step(path: LiteralString, otherwise: Callable[[str], Sql] | None = None, /, **parts: Sql | Value) -> Sql:
    """Return the SELECT in `sql/<path>.sql`, filled as `text` does. `otherwise` fills what `parts` does not."""
    return _fill(_read(path), parts, otherwise)


def commas(parts: Iterable[Sql]) -> Sql:
    return joined(", ", parts)


def values(rows: Iterable[Iterable[Value]], between: LiteralString = ", ") -> Sql:
    """Write rows of constants as a relation."""
    return Sql("(values " + between.join(f"({commas(map(literal, row))})" for row in rows) + ")")


def joined(separator: LiteralString, parts: Iterable[Sql]) -> Sql:
    return _concatenated([piece for part in parts for piece in (separator, part)][1:])


def aliased(value: Sql, alias: str) -> Sql:
    return _concatenated([value, " as ", name(alias)])


def select_all(relation: Sql) -> Sql:
    """Return a SELECT of a whole table or view."""
    return text("select * from {relation}", relation=relation)


def subquery(select: Sql) -> Sql:
    """Put a SELECT in parentheses, so that it can stand where a table does."""
    return text("({select})", select=select)


def union(selects: Iterable[Sql]) -> Sql:
    """Join SELECTs by UNION ALL as a balanced tree, so that thousands of branches stay within the parser's depth."""
    parts = list(selects)
    if len(parts) == 1:
        return parts[0]
    half = len(parts) // 2
    return text("(\n{first}\n) union all (\n{second}\n)", first=union(parts[:half]), second=union(parts[half:]))


def substituted(select: Sql, replacement: Callable[[Sql], Sql | None]) -> Sql:
    """Rebuild a statement, putting `replacement(piece)` in place of each piece for which it gives something."""
    pieces = (substituted(piece, replacement) if isinstance(piece, Sql) else piece for piece in select.pieces)
    return replacement(select) or (_concatenated(list(pieces)) if select.pieces else select)


def _concatenated(pieces: Sequence[str]) -> Sql:
    whole = Sql("".join(pieces))
    whole.pieces = pieces
    return whole


def _fill(template: str, parts: dict[str, Sql | Value], otherwise: Callable[[str], Sql] | None = None) -> Sql:
    pieces = re.split(r"\{([a-z_]+)\}", template)
    filled = (otherwise(key) if otherwise and key not in parts else parts[key] for key in pieces[1::2])
    pieces[1::2] = [part if isinstance(part, Sql) else literal(part) for part in filled]
    return _concatenated(pieces)


@cache
def _read(path: str) -> str:
    package = Path(__file__).parent.parent
    # A wheel carries the files inside the package; a checkout keeps them beside it.
    folder = package / "_sql" if (package / "_sql").is_dir() else package.parent / "sql"
    # Comments go first: a value with a line break, filled into one, would end it and become SQL.
    return re.sub(r"(?m)^ *--.*\n", "", (folder / f"{path}.sql").read_text(encoding="utf-8"))
