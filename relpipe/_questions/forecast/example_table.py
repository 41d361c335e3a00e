"""The table of a forecast's examples: its names, the type of its label, and its place among the other tables."""

from dataclasses import replace
from typing import NamedTuple

from relpipe._core.errors import DataError
from relpipe._core.names import distinct_names, option
from relpipe._core.schema import Column, ColumnKind, ForeignKey
from relpipe._engines import sql
from relpipe._engines.base import explained
from relpipe._engines.sql import Sql
from relpipe._io.source import SourceTable
from relpipe._questions.forecast.outcome import Outcome
from relpipe._schema.database import StagedDatabase
from relpipe._schema.keys.joining import Usage
from relpipe._schema.profiles import Profile, profiles
from relpipe._schema.schema_file import TableRules
from relpipe._schema.staging import StagedTable


class ExampleNames(NamedTuple):
    """The names of the examples' table and columns, which differ from those of the source's tables and of the key."""

    table: str
    row: str
    key: tuple[str, ...]
    as_of: str
    label: str
    start: str

    @classmethod
    def of(cls, table: str, key: tuple[str, ...]) -> "ExampleNames":
        row, as_of, label, start = distinct_names([*key, "row", "as_of", "label", "start"])[len(key) :]
        return cls(table, row, key, as_of, label, start)

    def column(self, name: str) -> str:
        """Return what a further column is called."""
        return distinct_names([*self.key, name])[-1]


def with_examples(database: StagedDatabase, asked: str, names: ExampleNames, relation: Sql) -> StagedDatabase:
    """Return the database with the examples in `relation` as one more table, whose key leads to the table `asked`."""
    engine, own = database.engine, database.tables[asked].profiles
    types = engine.columns(relation)
    rows, made = engine.count(relation), {name: it for name, it in types.items() if name not in names.key}
    found = profiles(engine, relation, made, rows)
    found = {name: found.get(name) or own[name] for name in types}
    source = SourceTable(names.table, lambda *_: None, typed=True)
    table = StagedTable(
        source,
        TableRules(),
        rows,
        set(),
        found,
        primary_key=(names.row,),
        view=relation,
        is_derived=True,
    )
    kinds: dict[str, ColumnKind] = {name: "category" if it == "VARCHAR" else "number" for name, it in types.items()}
    kinds.update(dict.fromkeys([names.row, *names.key], "identifier"))
    if names.start in kinds:  # its step and its seasons say all that it does
        kinds[names.start] = "identifier"
    kinds[names.as_of] = "date"
    columns = {name: Column(name, kind, "declared", "made by the forecast") for name, kind in kinds.items()}
    key = ForeignKey(names.table, names.key, asked, names.key, reason="made by the forecast")
    return replace(
        database,
        tables={**database.tables, names.table: table},
        columns={**database.columns, names.table: columns},
        keys={**database.keys, key: Usage(0, 1)},
    )


def no_examples(table: StagedTable, names: ExampleNames) -> Sql:
    """Return an empty relation with the examples' own columns, from which paths can be found before there are any."""
    return sql.text(
        "(select 0 as {row}, {key}, cast(null as timestamp) as {as_of} from {table} where false)",
        row=sql.name(names.row),
        key=sql.commas(map(sql.name, names.key)),
        as_of=sql.name(names.as_of),
        table=table.relation,
    )


def outcome_profile(database: StagedDatabase, outcome: Outcome, events: str) -> Profile:
    """Return the type of an outcome over the table `events`."""
    select = sql.text(
        "select {it} as value from {table} as events where false",
        it=outcome.expression,
        table=database.tables[events].relation,
    )
    with explained(f"{option('outcome')} cannot be computed", "Correct it."):
        kind = database.engine.columns(sql.subquery(select))["value"]
    return profiles(database.engine, sql.subquery(select), {"value": kind}, 0)["value"]


def label_value(database: StagedDatabase, outcome: Outcome, events: str, *, in_any_order: bool = False) -> Sql:
    """Return the outcome as a number or as text. Numbers are rounded, so that 0.1 + 0.2 is the same label as 0.3.

    A number may be added up `in_any_order`, which is far quicker, where its last digits do not matter.
    """
    profile = outcome_profile(database, outcome, events)
    kind, family = profile.type, profile.family
    if family in ("whole", "real"):
        number = sql.text("cast({it} as double)", it=outcome.unordered_sums if in_any_order else outcome.expression)
        return sql.text("case when isfinite({it}) then round({it}, 8) end", it=number)
    if family not in ("boolean", "text") or kind.startswith(("INTERVAL", "TIME")):
        raise DataError(f"{option('outcome')} is of type {kind}. Make it true or false, a text or a number.")
    return sql.text("nullif(cast({it} as varchar), '')", it=outcome.expression)


def label_of_no_events(database: StagedDatabase, outcome: Outcome, events: str, *, sums_are_zero: bool) -> Sql:
    """Return a SELECT of the outcome of a window without events, as `value`."""
    value = sql.literal(0.0) if sums_are_zero and outcome.is_a_sum else label_value(database, outcome, events)
    select = "select {value} as value, count(*) as size from {table} as events where false"
    return sql.text(select, value=value, table=database.tables[events].relation)
