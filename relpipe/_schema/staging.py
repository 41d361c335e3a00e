"""Typing and profiling one table that has been copied into the engine."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from relpipe._core import log, parallel
from relpipe._core.names import distinct_names, find_name, match_name, option, quoted
from relpipe._core.schema import Origin
from relpipe._engines import sql
from relpipe._engines.base import COLUMNS_AT_ONCE, Engine, select_columns
from relpipe._engines.sql import Sql
from relpipe._io.source import SourceTable
from relpipe._schema import retyping
from relpipe._schema.conversion import Conversion
from relpipe._schema.dates.local_clock import named_zone
from relpipe._schema.profiles import Profile, key_value, profiles
from relpipe._schema.schema_file import ColumnRules, TableRules
from relpipe._schema.shapes import tidied

WRITTEN_SCHEMA = "_written"
_MOST_CLASSES_KEPT_AS_WRITTEN = 10_000


@dataclass
class StagedTable:
    """A table in the engine, and what is known of it so far."""

    source: SourceTable
    rules: TableRules
    rows: int
    ignored: set[str]
    profiles: dict[str, Profile] = field(default_factory=dict)
    conversions: dict[str, Conversion] = field(default_factory=dict)
    written: set[str] = field(default_factory=set)  # columns whose original text is kept in `written_relation`
    sentinels: dict[str, Sequence[float]] = field(default_factory=dict)  # the numbers or days that were blanked
    disputed: dict[str, str] = field(default_factory=dict)  # by column, words for a row whose copies differed in it
    zones: Mapping[str, str] = field(default_factory=dict)  # of the local clock of each column of times that has one
    primary_key: tuple[str, ...] = ()
    key_origin: Origin | None = None
    key_reason: str | None = None
    notes: list[log.Note] = field(default_factory=list)
    notes_on_file: Sequence[log.Note] = ()  # those of them that its reader gave
    view: Sql | None = None  # that stands in for the source's table, or holds one that a task derived
    is_derived: bool = False
    made_from: str | None = None  # of a table of distinct rows: the source's table that has its columns
    moved: frozenset[str] = frozenset()  # the columns that a derived table of its distinct rows holds instead
    condition: Sql | None = None  # on the table as `typed`, which the rows that a question asks about must meet

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def name_in_source(self) -> str:
        """The name under which a user can ignore or declare its columns."""
        return self.made_from or self.name

    @property
    def relation(self) -> Sql:
        return self.view or sql.table(self.name)

    @property
    def written_relation(self) -> Sql:
        """The table that keeps the original text of the columns in `written`."""
        return sql.name(WRITTEN_SCHEMA, self.name)

    @property
    def with_written(self) -> Sql:
        """A FROM clause with the table as `typed` and, row for row beside it, its original text as `written`."""
        if not self.written:
            return sql.text("{table} as typed", table=self.relation)
        template = "{table} as typed positional join {text} as written"
        return sql.text(template, table=self.relation, text=self.written_relation)

    def select_asked(self, values: Mapping[str, Sql], *, as_written: bool = False) -> Sql:
        """Return a SELECT of some values, by their names, for the rows that meet the `condition`.

        They read the table as `typed`, or `with_written`. A row's number is that in the whole table.
        """
        rows = self.with_written if as_written else sql.text("{table} as typed", table=self.relation)
        columns = sql.commas(sql.aliased(value, name) for name, value in values.items())
        if not self.condition:
            return sql.text("select {columns} from {rows}", columns=columns, rows=rows)
        return sql.text(
            "select {names} from (select {columns}, {condition} as {is_met} from {rows}) as asked where {is_met}",
            names=sql.commas(map(sql.name, values)),
            columns=columns,
            condition=self.condition,
            is_met=sql.name(distinct_names([*values, "is_met"])[-1]),
            rows=rows,
        )

    def with_sentinels(self, column: str) -> Sql:
        """Return SQL for a column of `with_written`, with any numbers that were blanked as sentinels."""
        typed = sql.name("typed", column)
        if column not in self.sentinels or column not in self.written:
            return typed
        template = "coalesce({typed}, try_cast(replace({text}, ',', '.') as {kind}))"
        return sql.text(template, typed=typed, text=sql.name("written", column), kind=Sql(self.profiles[column].type))

    @property
    def lists_all_keys(self) -> bool:
        """Whether the source or the schema file gives all of its foreign keys, so that none is to be discovered."""
        return self.source.complete or self.rules.foreign_keys is not None

    def find(self, column: str, entry: str = "") -> str:
        """Return the exact name of a column, or raise an error that starts with `entry`."""
        return _find_column(column, self.name, list(self.profiles), entry)

    def is_unique(self, column: str) -> bool:
        """Return whether a column has a different value in every row. One of real numbers never counts."""
        return self.profiles[column].family != "real" and self.profiles[column].distinct == self.rows > 0

    def awaits_dates(self, column: str) -> bool:
        """Return whether a column is still text only because some of its cells are no dates. It is then no key."""
        conversion = self.conversions.get(column)
        return bool(conversion and conversion.dated and conversion.tentative and not conversion.lossless)

    def key(self, columns: Sequence[str], alias: str | None = None, against: Sequence[Profile] = ()) -> Sql:
        """Return SQL for the columns as one key value, comparable with that of the columns it is joined `against`."""
        names = [sql.name(alias, column) if alias else sql.name(column) for column in columns]
        return key_value(names, self.profiles_of(columns), against)

    def profiles_of(self, columns: Iterable[str]) -> list[Profile]:
        return [self.profiles[column] for column in columns]


def _find_column(column: str, table: str, columns: Sequence[str], entry: str) -> str:
    return find_name(column, columns, f"{entry}{': ' * bool(entry)}table {quoted(table)} has no column")


def stage(
    engine: Engine, source: SourceTable, rules: TableRules, ignored: Sequence[str], referenced: set[str]
) -> StagedTable:
    """Type and profile a table that was just copied. `referenced` are its columns that declared foreign keys name."""
    relation = sql.table(source.name)
    columns = list(engine.columns(relation))
    declared = {name: ColumnRules(kind) for name, kind in source.kinds.items()}
    for name, rule in rules.columns.items():
        declared[_find_column(name, source.name, columns, f"{rules.entry}.columns")] = rule
    unused = {_find_column(name, source.name, columns, option("ignore")) for name in ignored}
    unused |= {name for name, rule in declared.items() if rule.kind == "ignored"}
    table = StagedTable(source, replace(rules, columns=declared), engine.count(relation), unused)

    named = {*referenced, *(rules.primary_key or source.primary_key)}
    named.update(*(key.columns for key in rules.declared_keys(source)))
    keys = frozenset(column for column in columns if match_name(column, list(named)))
    hints = {name: rule for name, rule in declared.items() if rule.kind != "ignored"}
    if source.typed:  # declaring a key's kind does not give up its type
        hints = {name: rule for name, rule in hints.items() if name not in keys or rule.kind == "date"}
    table.conversions = retyping.conversions(
        engine, source.name, hints, keys, typed=source.typed, rows=table.rows, from_model=rules.from_model
    )
    zones = {name: named_zone(zone) for name, zone in source.zones().items() if name in columns}
    zones |= {name: conversion.zone for name, conversion in table.conversions.items()}
    table.zones = {name: zone for name, zone in zones.items() if zone}
    for name in source.closed_world:
        table.conversions[name] = Conversion(
            sql.text("try_cast(coalesce({it}, 'false') as boolean)", it=sql.name(name))
        )

    _keep_possible_keys_and_classes(engine, table)
    # A date or number that the user declared is no guess, so it need not wait for key discovery.
    ready = [name for name, conversion in table.conversions.items() if not conversion.tentative or name in hints]
    _convert(engine, table, ready, from_model=rules.from_model)
    table.profiles = profiles(engine, relation, engine.columns(relation), table.rows)
    return table


def finish_typing(engine: Engine, table: StagedTable, keys: set[str]) -> None:
    """Apply the conversions that waited for key discovery, except to the `keys`, which stay text."""
    waiting = [
        name for name, each in table.conversions.items() if each.tentative and table.profiles[name].type == "VARCHAR"
    ]
    for name in keys.intersection(waiting):
        table.conversions[name] = Conversion(tidied(sql.name(name)), dated=table.conversions[name].dated)
    _convert(engine, table, waiting, from_model=False)
    types = engine.columns(table.relation) if waiting else {}
    table.profiles |= profiles(engine, table.relation, {name: types[name] for name in waiting}, table.rows)


def _convert(engine: Engine, table: StagedTable, names: Sequence[str], *, from_model: bool) -> None:
    """Rewrite the table with the named columns converted, and warn of any values that are lost."""
    changed = {name: table.conversions[name] for name in names if table.conversions[name].value != sql.name(name)}
    for name, conversion in changed.items():
        if conversion.tentative and name not in table.ignored:
            retyping.report_losses(engine, table.name, name, conversion, from_model=from_model)
    if changed:
        values = {name: conversion.value for name, conversion in changed.items()}
        engine.convert(table.relation, values)


def rewrite(engine: Engine, table: StagedTable, values: Mapping[str, Sql]) -> None:
    """Replace some columns of a typed table, each by an expression of itself, and profile them again."""
    engine.convert(table.relation, values)
    types = engine.columns(table.relation)
    table.profiles |= profiles(engine, table.relation, {name: types[name] for name in values}, table.rows)


def keep_written(engine: Engine, table: StagedTable, names: Sequence[str]) -> None:
    """Keep the text of some more columns, before their values change."""
    texts = [sql.aliased(sql.name("written", name), name) for name in sorted(table.written)]
    texts += [
        sql.aliased(sql.text("cast({value} as varchar)", value=sql.name("typed", name)), name)
        for name in names
        if name not in table.written
    ]
    select = sql.text("select {texts} from {rows}", texts=sql.commas(texts), rows=table.with_written)
    engine.materialize(table.written_relation, select)
    table.written.update(names)


def _keep_possible_keys_and_classes(engine: Engine, table: StagedTable) -> None:
    """Keep the original text of possible keys and classes, and of columns that may lose a value."""
    changed = [
        name
        for name, conversion in table.conversions.items()
        if conversion.value != sql.name(name) and (table.source.typed or not conversion.exact)
    ]
    is_small = table.rows <= _MOST_CLASSES_KEPT_AS_WRITTEN
    table.written = {
        it for it in changed if is_small or table.conversions[it].integer or table.conversions[it].tentative
    }
    others = [name for name in changed if name not in table.written]
    for block in parallel.blocks(len(others), COLUMNS_AT_ONCE) if others else ():
        counts = sql.commas(sql.text("approx_count_distinct({it})", it=sql.name(name)) for name in others[block])
        select = "select {counts} from (select * from {table} limit {rows}) as head"
        [row] = engine.rows(
            sql.text(select, counts=counts, table=table.relation, rows=20 * _MOST_CLASSES_KEPT_AS_WRITTEN)
        )
        table.written.update(
            it for it, count in zip(others[block], row, strict=True) if count <= _MOST_CLASSES_KEPT_AS_WRITTEN
        )
    if table.written:
        engine.materialize(table.written_relation, select_columns(table.relation, sorted(table.written), {}))
