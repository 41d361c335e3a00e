"""A forecast from one flat table: its rows are the distinct values of some columns, made into a table of their own."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from relpipe._core import log
from relpipe._core.errors import DataError
from relpipe._core.names import counted, distinct_names, listed, match_name, quoted
from relpipe._core.schema import Column, ForeignKey
from relpipe._engines import sql
from relpipe._engines.namespace import Namespace
from relpipe._io.source import SourceTable
from relpipe._schema.database import StagedDatabase
from relpipe._schema.keys.joining import usage
from relpipe._schema.profiles import profiles
from relpipe._schema.schema_file import TableRules
from relpipe._schema.staging import StagedTable

_MOST_CONSTANTS = 50  # columns that are tried
_SAMPLED_ROWS = 20_000  # in which most columns already show that they vary


@dataclass(frozen=True)
class DistinctRows:
    """The distinct values of some columns of a table."""

    table: str
    columns: tuple[str, ...]
    name: str  # of the table that they are made into
    constants: tuple[str, ...] = ()  # other columns that go with them, as a store's size does

    def __str__(self) -> str:
        return f"{self.table}.{','.join(self.columns)}"

    @classmethod
    def read(cls, database: StagedDatabase, table: str, text: str) -> "DistinctRows":
        """Find the columns that some text lists."""
        staged = database.tables[table]
        parts = [text] if match_name(text, list(staged.profiles)) else text.split(",")
        bare = (part.strip().removeprefix(f"{table}.").strip('"') for part in parts)
        columns = tuple(dict.fromkeys(staged.find(part) for part in bare))
        for column in columns:
            if column in staged.ignored or staged.profiles[column].family in ("date", "list"):
                what = "is ignored" if column in staged.ignored else f"holds {staged.profiles[column].family}s"
                raise DataError(
                    f"{quoted(f'{table}.{column}')} {what}. Name the columns that say whose each row is, such as a "
                    "product or a customer."
                )
        name = "_".join(re.sub(r"(?i)(?<=\w)[_ ](id|key|code)$", "", column) for column in columns)
        return cls(table, columns, distinct_names([*database.tables, *database.passed_over, name])[-1])

    def with_constants(self, database: StagedDatabase) -> "DistinctRows":
        """Find the columns that have one value for each row, but for blanks."""
        table = database.tables[self.table]
        in_keys = {column for key in database.keys if key.table == self.table for column in key.columns}
        candidates = [
            column.name
            for column in database.columns[self.table].values()
            if column.name not in self.columns and table.profiles[column.name].filled
            if column.kind in ("number", "category", "boolean", "date", "entity", "group", "text")
            or column.name in in_keys
        ][:_MOST_CONSTANTS]
        head = sql.text("(select * from {table} limit {rows})", table=table.relation, rows=_SAMPLED_ROWS)
        for relation in (head, table.relation):
            if not candidates:
                break
            same = "coalesce(min({it}) = max({it}), true) and count({it}) in (0, count(*))"
            names = [f"same_{number}" for number in range(len(candidates))]
            select = sql.step(
                "forecast/constants",
                each=sql.commas(
                    sql.aliased(sql.text(same, it=sql.name(it)), name)
                    for it, name in zip(candidates, names, strict=True)
                ),
                all=sql.commas(sql.text("bool_and({it})", it=sql.name(name)) for name in names),
                table=relation,
                named=self._is_named,
                key=self._key,
            )
            [(most_rows, *are_constant)] = database.engine.rows(select)
            if relation is not head and (most_rows or 0) < 2:  # with one row each, even their time would seem constant
                return replace(self, constants=())
            candidates = [
                column for column, is_constant in zip(candidates, are_constant, strict=True) if is_constant is not False
            ]
        return replace(self, constants=tuple(candidates))

    def added_to(
        self, database: StagedDatabase, views: Namespace, keys: Iterable[ForeignKey] | None = None
    ) -> StagedDatabase:
        """Return the database with the table of these rows, and with its `keys`. Unless given, those are found."""
        source = database.tables[self.table]
        constants = (sql.aliased(sql.text("max({it})", it=sql.name(column)), column) for column in self.constants)
        select = sql.text(
            "select {columns} from {table} where {named} group by {key}",
            columns=sql.commas([self._key, *constants]),
            table=source.relation,
            named=self._is_named,
            key=self._key,
        )
        relation = views.table("_distinct", select)
        rows = database.engine.count(relation)
        fixed = tuple(name for name in source.rules.fixed if match_name(name, self.constants))
        table = StagedTable(
            SourceTable(self.name, lambda *_: None, typed=True, qualified=source.source.qualified),
            TableRules(fixed=fixed),
            rows,
            set(),
            profiles(database.engine, relation, database.engine.columns(relation), rows),
            primary_key=self.columns,
            view=relation,
            is_derived=True,
            made_from=self.table,
        )
        tables = {**database.tables, self.table: replace(source, moved=frozenset(self.constants)), self.name: table}
        columns = {name: Column(name, "identifier", "declared", "asked about") for name in self.columns}
        columns |= {name: database.columns[self.table][name] for name in self.constants}
        kept = {key: used for key, used in database.keys.items() if not self._moves(key)}
        for key in (
            self._keys(database)
            if keys is None
            else (key for key in keys if self._touches(key) and key.table in tables)
        ):
            used = usage(database.engine, key, tables)
            if keys is not None or key.table in (self.table, self.name) or used.dangling <= tables[key.table].rows / 2:
                kept[key] = used
        return replace(database, tables=tables, columns={**database.columns, self.name: columns}, keys=kept)

    def removed_from(self, database: StagedDatabase, source: StagedDatabase) -> StagedDatabase:
        """Undo `added_to` in a database whose rows have since been cut, given the `source` that it started from."""
        tables = {name: replace(database.tables[name], moved=frozenset()) for name in source.tables}
        keys = {key: database.keys.get(key, used) for key, used in source.keys.items()}
        return replace(database, tables=tables, columns={name: database.columns[name] for name in tables}, keys=keys)

    def report(self, database: StagedDatabase) -> None:
        """Say what the rows are, and warn of events that are of none."""
        source = database.tables[self.table]
        unnamed = sql.text("{table} where not ({named})", table=source.relation, named=self._is_named)
        if blank := database.engine.count(unnamed):
            log.warn(f"{quoted(str(self))} is blank in {counted(blank, 'row')}, which are left out.")
        if self.constants:
            log.note(
                f"Read as facts of each {quoted(self.name)}, since they never vary within one: "
                f"{listed(self.constants)}."
            )

    @property
    def _key(self) -> sql.Sql:
        return sql.commas(map(sql.name, self.columns))

    @property
    def _is_named(self) -> sql.Sql:
        return sql.joined(" and ", (sql.text("{it} is not null", it=sql.name(column)) for column in self.columns))

    def _moves(self, key: ForeignKey) -> bool:
        """Return whether a key of the flat table names the same parent for all events of a row."""
        return (
            key.table == self.table != key.references
            and key._is_plain
            and set(key.columns) <= {*self.columns, *self.constants}
        )

    def _touches(self, key: ForeignKey) -> bool:
        return self.name in (key.table, key.references)

    def _keys(self, database: StagedDatabase) -> Iterator[ForeignKey]:
        """Yield the keys to the new table from all that have its columns, and those that it takes over."""
        moved = [key for key in database.keys if self._moves(key)]
        yield from (replace(key, table=self.name) for key in moved)
        parents = {key.references for key in moved}
        for name, table in database.tables.items():
            columns = [match_name(column, list(table.profiles)) for column in self.columns]
            has_own_way = any(
                key.table == name and key.references in parents and set(key.columns) == set(columns)
                for key in database.keys
            )
            if all(columns) and name not in parents and (name == self.table or not has_own_way):
                yield ForeignKey(name, tuple(map(str, columns)), self.name, self.columns, reason="asked about")
