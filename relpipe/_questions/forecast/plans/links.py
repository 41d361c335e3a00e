"""Which rows of a forecast a row of plans is for."""

from collections.abc import Sequence

from relpipe._core.names import match_name
from relpipe._core.schema import ForeignKey
from relpipe._engines import sql
from relpipe._engines.sql import Sql
from relpipe._questions.forecast.facts import Fact
from relpipe._schema.database import StagedDatabase
from relpipe._schema.keys.joining import loosened

_LEAST_SHARED = 0.5  # of the values of either of two columns with the same name


def links_to(database: StagedDatabase, table: str, asked: str, facts: Sequence[Fact]) -> dict[str, Fact]:
    """Return the columns of a table that hold a fact of the rows: by a key, or by its name and its values."""
    own = {fact.column: fact for fact in facts if not fact.parent}
    if table == asked:
        return {column: own[column] for column in database.tables[asked].primary_key if column in own}
    keys = [key for key in database.keys if key.table == table and key._is_plain]
    for key in keys:
        if key.references == asked and set(key.referenced_columns) <= set(own):
            return {column: own[its] for column, its in zip(key.columns, key.referenced_columns, strict=True)}
    for key in database.keys:
        if (key.table, key.references) == (asked, table) and key._is_plain and set(key.columns) <= set(own):
            return {column: own[its] for column, its in zip(key.referenced_columns, key.columns, strict=True)}
    links: dict[str, Fact] = {}
    for fact in facts:
        column = _with_the_same_parent(database, keys, fact) or _with_the_same_name(database, table, fact)
        if column:
            links.setdefault(column, fact)
    return links


def link_value(database: StagedDatabase, table: str, texts: Sequence[Sql]) -> Sql:
    """Join the texts of a link's columns into one, on either side of it."""
    if any(key.table == table and key.match == "loose" for key in database.keys):
        texts = [loosened(text) for text in texts]
    return sql.subquery(sql.joined(" || chr(31) || ", texts or [sql.literal("")]))


def _with_the_same_parent(database: StagedDatabase, keys: Sequence[ForeignKey], fact: Fact) -> str | None:
    meant = {
        (key.references, referenced)
        for key in database.keys
        if key.table == fact.table
        for column, referenced in zip(key.columns, key.referenced_columns, strict=True)
        if column == fact.column
    }
    pairs = ((key, *pair) for key in keys for pair in zip(key.columns, key.referenced_columns, strict=True))
    return next((column for key, column, referenced in pairs if (key.references, referenced) in meant), None)


def _with_the_same_name(database: StagedDatabase, table: str, fact: Fact) -> str | None:
    plans, rows = database.tables[table], database.tables[fact.table]
    column = match_name(fact.column, list(plans.profiles))
    if not column or (column,) == plans.primary_key:
        return None
    select = sql.step(
        "forecast/shared_values",
        value=plans.profiles[column].as_text(sql.name(column)),
        table=plans.relation,
        other_value=rows.profiles[fact.column].as_text(sql.name(fact.column)),
        other=rows.relation,
    )
    [(shared,)] = database.engine.rows(select)
    fewer = min(plans.profiles[column].distinct, rows.profiles[fact.column].distinct)
    return column if shared and shared >= _LEAST_SHARED * fewer else None
