"""The SQL that reads a target's table as it was written, before its columns got their types."""

from relpipe._engines import sql
from relpipe._engines.sql import Sql
from relpipe._io.source import MISSING_MARKERS
from relpipe._schema.database import StagedDatabase
from relpipe._schema.shapes import tidied
from relpipe._schema.staging import StagedTable


def row_id(table: StagedTable, alias: str | None = None) -> Sql:
    """Return the SQL of a row's id: its key, or its number in a table without one."""
    return table.key(table.primary_key, alias) if table.primary_key else sql.text("row_number() over ()")


def as_written(database: StagedDatabase, table: StagedTable, column: str) -> tuple[Sql, Sql]:
    """Return a column of `with_written` as text, and as the value to output, which is typed unless that respells it."""
    typed = table.with_sentinels(column)  # 99 may well be a class
    typed_text = sql.text("cast({it} as varchar)", it=typed)
    if column not in table.written:
        return typed_text, typed
    text = tidied(sql.name("written", column))
    respelled = sql.text("{rows} where {typed} <> {text}", rows=table.with_written, typed=typed_text, text=text)
    blanked = sql.text(
        "{rows} where {typed} is null and lower({text}) not in ({markers})",
        rows=table.with_written,
        typed=typed,
        text=text,
        markers=sql.commas(map(sql.literal, MISSING_MARKERS)),
    )
    was_typed_as_text = table.source.typed and column in table.conversions
    keep_text = was_typed_as_text or database.engine.count(respelled) or database.engine.count(blanked)
    return text, text if keep_text else typed
