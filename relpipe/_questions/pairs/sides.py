"""The two sides of a question of pairs: its rows and its items. Either may be the distinct values of a column."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from relpipe._core.errors import DataError
from relpipe._core.names import distinct_names, match_name, option, quoted, singular
from relpipe._core.schema import Column, ForeignKey
from relpipe._engines import sql
from relpipe._engines.namespace import Namespace
from relpipe._engines.sql import Sql
from relpipe._io.source import SourceTable
from relpipe._questions.examples import ROW_NUMBER
from relpipe._questions.forecast.flat import DistinctRows
from relpipe._schema.database import StagedDatabase
from relpipe._schema.keys.joining import items_of, usage
from relpipe._schema.profiles import profiles
from relpipe._schema.row_names import key_of
from relpipe._schema.schema_file import TableRules
from relpipe._schema.staging import StagedTable


@dataclass(frozen=True)
class NamedSide:
    """The table of the rows or of the items, and what it is made from if the source has no such table."""

    table: str
    origin: tuple[str, str] | None = None  # the table and the first column that were named, if a column was
    distinct: DistinctRows | None = None
    is_listed: bool = False  # whether its rows are the items of the lists in that column

    @classmethod
    def read(cls, database: StagedDatabase, table: str, columns: str | None, *, are_items: bool) -> "NamedSide":
        """Return what a table, or some columns of it, stand for."""
        if table in database.passed_over:
            raise database.passed_over[table]
        staged = database.tables[table]
        if not staged.rows:
            raise DataError(f"table {quoted(table)} has no rows. Check what filled it.")
        if columns is None:
            return cls(table)
        if are_items and (column := match_name(columns, list(staged.profiles))):
            if key := key_of(database, table, column):
                return cls(key.references, (table, column))
            if database.columns[table][column].kind == "list" or staged.profiles[column].family == "list":
                name = distinct_names([*database.tables, *database.passed_over, singular(column)])[-1]
                return cls(name, (table, column), is_listed=True)
        distinct = DistinctRows.read(database, table, columns)
        if distinct.columns == staged.primary_key and not are_items:
            return cls(table)
        return cls(distinct.name, (table, distinct.columns[0]), distinct)

    @property
    def name(self) -> str:
        """What results call it."""
        return str(self.distinct or (".".join(self.origin) if self.origin and self.is_listed else self.table))

    def with_constants(self, database: StagedDatabase) -> "NamedSide":
        return replace(self, distinct=self.distinct and self.distinct.with_constants(database))

    def key_names(self, database: StagedDatabase) -> list[str]:
        """Return what the predictions call its key."""
        key = database.tables[self.table].primary_key
        return [self.origin[1]] if self.origin and len(key) == 1 else list(key or [ROW_NUMBER])

    def added_to(self, database: StagedDatabase, views: Namespace, keys: Iterable[ForeignKey] | None) -> StagedDatabase:
        """Return the database with its table, if that is derived. A model gives its `keys`."""
        if self.distinct:
            moved = database.tables[self.distinct.table].moved
            database = self.distinct.added_to(database, views, keys)
            source = database.tables[self.distinct.table]
            return replace(
                database, tables={**database.tables, source.name: replace(source, moved=source.moved | moved)}
            )
        return self._with_listed(database, views) if self.is_listed else database

    def _with_listed(self, database: StagedDatabase, views: Namespace) -> StagedDatabase:
        assert self.origin
        source, column = database.tables[self.origin[0]], self.origin[1]
        item = sql.name("item")
        if source.profiles[column].type.endswith(("INTEGER[]", "INT[]")):
            item = sql.text("cast(item as bigint)")
        select = sql.text(
            "select distinct {item} as {column} from (select unnest({items}) as item from {table}) as items",
            item=item,
            column=sql.name(column),
            items=items_of(source, column),
            table=source.relation,
        )
        relation = views.table("_listed", select)
        if not database.engine.count(relation):
            raise DataError(f"{option('items')}: every list in {quoted(self.name)} is empty. Fill in some.")
        key = ForeignKey(source.name, (column,), self.table, (column,), reason="asked about", list=True)
        return with_values(database, relation, [key])


def with_values(database: StagedDatabase, relation: Sql, keys: Sequence[ForeignKey]) -> StagedDatabase:
    """Return the database with a derived table of one column, and with the keys that refer to it."""
    engine, name, [column] = database.engine, keys[0].references, keys[0].referenced_columns
    rows = engine.count(relation)
    table = StagedTable(
        SourceTable(name, lambda *_: None, typed=True),
        TableRules(),
        rows,
        set(),
        profiles(engine, relation, engine.columns(relation), rows),
        primary_key=(column,),
        view=relation,
        is_derived=True,
        made_from=keys[0].table,
    )
    tables = {**database.tables, name: table}
    columns = {**database.columns, name: {column: Column(column, "identifier", "declared", "asked about")}}
    used = {key: usage(engine, key, tables) for key in keys}
    return replace(database, tables=tables, columns=columns, keys={**database.keys, **used})
