"""A date that was named as the time of a forecast's events. On the table that is asked about, it ends each row."""

from dataclasses import dataclass, replace

from relpipe._core.errors import DataError, UsageError
from relpipe._core.names import distinct_names, match_name, option, quoted
from relpipe._core.options import TaskOptions
from relpipe._core.schema import Column, ForeignKey
from relpipe._engines import sql
from relpipe._engines.namespace import Namespace
from relpipe._io.source import SourceTable
from relpipe._questions.forecast.outcome import read_outcome
from relpipe._schema.catalog import Catalog
from relpipe._schema.database import StagedDatabase
from relpipe._schema.dates.counted import DateFinder
from relpipe._schema.keys.joining import usage
from relpipe._schema.profiles import profiles
from relpipe._schema.schema_file import TableRules
from relpipe._schema.staging import StagedTable


@dataclass(frozen=True)
class EventDate:
    """A column of dates. If it is an ending, the rows that have one are made into a table of events."""

    table: str
    column: str
    ending: str | None = None  # the name of that table
    of_outcome: tuple[str, ...] = ()  # its further columns

    @classmethod
    def read(
        cls, catalog: Catalog, source: StagedDatabase, asked: str | None, options: TaskOptions
    ) -> "EventDate | None":
        """Return the date that the option `events` names, or None if that is a table or a path."""
        path, _, name = str(options.events).rpartition(".")
        table_name = catalog.table_named(path) or catalog.table_named(path.rpartition(".")[2])
        if catalog.table_named(str(options.events)) or table_name is None or table_name not in source.tables:
            return None
        table = source.tables[table_name]
        column = match_name(name.strip('"'), list(table.profiles))
        is_date = column and DateFinder(source).spelling_of(table, column, is_named=True)
        if not is_date and (catalog.table_named(name.partition("[")[0]) or _is_key(source, table, column)):
            return None
        column = table.find(name.strip('"'), option("events"))
        if not is_date:
            problem = "holds no dates" if table.profiles[column].filled else "is blank in every row"
            raise DataError(
                f"{option('events')}: {quoted(f'{table.name}.{column}')} {problem}. Name the date of the events. "
                "`relpipe schema` shows how each column was read."
            )
        if table.name != asked:
            return cls(table.name, column)
        for refused, instead in (("active", f"Use {option('where')}"), ("sql", "Save the model, and use predict")):
            if getattr(options, refused):
                raise UsageError(f"{option(refused)} is not for a forecast of when rows end. {instead}.")
        ending = distinct_names([*source.tables, *source.passed_over, column])[-1]
        return cls(table.name, column, ending, read_outcome(str(options.outcome), table, source.engine).columns)

    def applied_to(self, database: StagedDatabase, views: Namespace) -> StagedDatabase:
        """Return the database in which the events have this time."""
        table = database.tables[self.table]
        if not self.ending:
            timed = replace(table, rules=replace(table.rules, time=self.column))
            return replace(database, tables={**database.tables, self.table: timed})
        engine = database.engine
        names = list(dict.fromkeys([*table.primary_key, self.column, *self.of_outcome]))
        select = sql.text(
            "select {columns} from {table} where {date} is not null",
            columns=sql.commas(map(sql.name, names)),
            table=table.relation,
            date=sql.name(self.column),
        )
        relation = views.table("_endings", select)
        rows = engine.count(relation)
        endings = StagedTable(
            SourceTable(self.ending, lambda *_: None, typed=True),
            TableRules(time=self.column),
            rows,
            set(),
            profiles(engine, relation, engine.columns(relation), rows),
            view=relation,
            is_derived=True,
            made_from=self.table,
        )
        tables = {**database.tables, self.ending: endings}
        columns = {name: Column(name, "identifier", "declared", "asked about") for name in names}
        columns[self.column] = replace(database.columns[self.table][self.column], origin="declared")
        key = ForeignKey(self.ending, table.primary_key, self.table, table.primary_key, reason="asked about")
        keys = {**database.keys, key: usage(engine, key, tables)}
        return replace(database, tables=tables, columns={**database.columns, self.ending: columns}, keys=keys)


def _is_key(source: StagedDatabase, table: StagedTable, column: str | None) -> bool:
    """Return whether a column is a foreign key, after which a path may be named."""
    return any(key.table == table.name and column in key.columns for key in source.keys)
