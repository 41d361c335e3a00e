"""The table of a forecast's examples: its names, the type of its label, and its place among the other tables."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from relpipe._core.errors import DataError
from relpipe._core.names import distinct_names, option, quoted
from relpipe._core.schema import Column, ColumnKind, ForeignKey
from relpipe._engines import sql
from relpipe._engines.base import explained
from relpipe._engines.sql import Sql
from relpipe._io.source import SourceTable
from relpipe._questions.forecast.outcome import Outcome, Value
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


def outcome_profile(database: StagedDatabase, outcome: Outcome, events: str, value: Sql | None = None) -> Profile:
    """Return the type of an outcome over the table `events`, or of a `value` within it."""
    table = database.tables[events]
    select = sql.text(
        "select {value} as value from {table} as events where false",
        value=value or outcome.expression,
        table=table.relation,
    )
    unread = (
        f"{quoted(f'{events}.{column}')} was read as text: {conversion.doubt}. {conversion.fix}."
        for column in outcome.columns
        if (conversion := table.conversions.get(column)) and conversion.doubt and conversion.fix
    )
    with explained(f"{option('outcome')} cannot be computed", next(unread, "Correct it.")):
        kind = database.engine.columns(sql.subquery(select))["value"]
    return profiles(database.engine, sql.subquery(select), {"value": kind}, 0)["value"]


@dataclass(frozen=True)
class Labels:
    """The SQL of a forecast's labels, each a number or text over the events of one row and window."""

    exact: Sql
    quick: Sql  # whose last digits may differ
    of_no_events: Sql
    is_class: bool
    followed: Sql | None = None  # of a class that is made from a number: that number, quickly
    followed_of_no_events: Sql | None = None

    @classmethod
    def of(cls, database: StagedDatabase, outcome: Outcome, events: str, *, sums_are_zero: bool) -> "Labels":
        def of_no_events(value: Value) -> Sql:
            return value.with_zero_sums if sums_are_zero else value.in_any_order

        profile = outcome_profile(database, outcome, events)
        if profile.family in ("whole", "real"):
            values = outcome.expression, outcome.whole.in_any_order, of_no_events(outcome.whole)
            exact, quick, nothing = map(_as_number, values)
            return cls(exact, quick, nothing, is_class=False)
        if profile.family not in ("boolean", "text") or profile.type.startswith(("INTERVAL", "TIME")):
            raise DataError(
                f"{option('outcome')} is of type {profile.type}. Make it true or false, a text or a number."
            )
        labels = cls(
            _as_text(outcome.expression),
            _as_text(outcome.expression),
            _as_text(of_no_events(outcome.whole)),
            is_class=True,
        )
        part = outcome.first_aggregate
        if outcome_profile(database, outcome, events, part.in_any_order).family not in ("whole", "real"):
            return labels
        return replace(
            labels, followed=_as_number(part.in_any_order), followed_of_no_events=_as_number(of_no_events(part))
        )


def _as_number(value: Sql) -> Sql:
    """Numbers are rounded, so that 0.1 + 0.2 is the same label as 0.3."""
    number = sql.text("cast({value} as double)", value=value)
    return sql.text("case when isfinite({number}) then round({number}, 8) end", number=number)


def _as_text(value: Sql) -> Sql:
    return sql.text("nullif(cast({value} as varchar), '')", value=value)
