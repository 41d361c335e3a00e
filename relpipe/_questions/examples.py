"""Tables of examples: which rows a task learns from and predicts, in which order, and under which keys."""

from collections.abc import Sequence
from typing import Protocol

from relpipe._core.names import distinct_names
from relpipe._engines import sql
from relpipe._engines.sql import Sql
from relpipe._schema.database import StagedDatabase
from relpipe._schema.staging import StagedTable
from relpipe._targets.written import as_written, row_id

ROW_NUMBER = "row"  # the key of the predictions for a table that has none


class ExampleTable(Protocol):
    """The examples of a task. Features, links and predictions know them only through this protocol."""

    count: int
    id_column: str  # the name of the row id in `select`, unlike that of any other column
    key_names: Sequence[str]  # of the first columns of the predictions
    origin: StagedTable  # whose primary key those columns begin with

    def select(self) -> Sql:
        """Return a SELECT of each row's id and columns, without the target."""

    def index(self, rows: Sql) -> Sql:
        """Return a SELECT of each row's id, position and time, given the relation that holds `select`."""

    def keys(self) -> Sql:
        """Return a SELECT of each row's id as "row", and its key as key_0, key_1, ..."""


class TableRows:
    """The rows of the target's table, in the order of its key. Without a key they are numbered from 1."""

    def __init__(self, database: StagedDatabase, table: StagedTable, target: str, time: Sql) -> None:
        self._database = database
        self._table = table
        self._target = target
        self._time = time
        asked = sql.subquery(table.select_asked({"one": sql.literal(1)}))
        self.count = database.engine.count(asked) if table.condition else table.rows
        self.origin = table
        self.id_column = distinct_names([*table.profiles, "_row"])[-1]
        self.key_names: Sequence[str] = table.primary_key or [ROW_NUMBER]

    def select(self) -> Sql:
        others = {column: sql.name(column) for column in self._table.profiles if column != self._target}
        return self._table.select_asked({self.id_column: row_id(self._table), **others})

    def index(self, rows: Sql) -> Sql:
        order = sql.commas(sql.name("own", column) for column in self._table.primary_key or [self.id_column])
        return sql.step("task/index", id=sql.name(self.id_column), order=order, time=self._time, rows=rows)

    def keys(self) -> Sql:
        table = self._table
        values = keys_as_written(self._database, table)
        keys = sql.commas(sql.aliased(value, f"key_{number}") for number, value in enumerate(values))
        select = 'select {id} as "row", {keys} from {table}'
        return sql.text(select, id=row_id(table, "typed"), keys=keys, table=table.with_written)


class RowsAtCutoffs(TableRows):
    """A forecast's examples. Each goes by the key of the row that it asks about, and by its dates."""

    def __init__(
        self,
        database: StagedDatabase,
        table: StagedTable,
        target: str,
        time: Sql,
        asked: StagedTable,
        dates: Sequence[str],
    ) -> None:
        super().__init__(database, table, target, time)
        self.origin = asked
        self._dates = dates
        self.key_names = [*asked.primary_key, *dates]

    def keys(self) -> Sql:
        asked, key = self.origin, self.origin.primary_key
        values = keys_as_written(self._database, asked)
        values += [sql.name("example", date) for date in self._dates]
        return sql.text(
            'select {id} as "row", {keys} from {asked} join {examples} as example on {its} = {theirs}',
            id=row_id(self._table, "example"),
            keys=sql.commas(sql.aliased(value, f"key_{number}") for number, value in enumerate(values)),
            asked=asked.with_written,
            examples=self._table.relation,
            its=self._table.key(key, "example"),
            theirs=asked.key(key, "typed"),
        )


def keys_as_written(database: StagedDatabase, table: StagedTable) -> list[Sql]:
    """Return the key of a table `with_written` as predictions give it, or without one its row's number."""
    return [_key_as_written(database, table, column) for column in table.primary_key] or [row_id(table)]


def _key_as_written(database: StagedDatabase, table: StagedTable, column: str) -> Sql:
    """Return a key column to output. Text from a typed source keeps even its padding, or it would not join back."""
    if table.source.typed and column in table.written:
        return sql.name("written", column)
    return as_written(database, table, column)[1]
