"""Reading a source as it was read when a model was fitted: the same tables, kinds and keys, whatever it holds now."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from relpipe._core import log
from relpipe._core.errors import DataError
from relpipe._core.names import listed, match_name, quoted
from relpipe._core.schema import Column, ForeignKey
from relpipe._engines import sql
from relpipe._engines.base import Engine, select_columns
from relpipe._io.source import Layout, SourceTable
from relpipe._schema import kinds, nesting, staging
from relpipe._schema.copies import drop_copies
from relpipe._schema.database import StagedDatabase, apply_keys
from relpipe._schema.dates.placeholders import may_have_placeholders
from relpipe._schema.disguised import report_unread_durations
from relpipe._schema.keys.joining import key_columns
from relpipe._schema.numbers.saved import SavedNumbers, read_as_saved
from relpipe._schema.respelling import respell_categories
from relpipe._schema.schema_file import ColumnRules, TableRules
from relpipe._schema.staging import StagedTable

Categories = Mapping[tuple[str, str], Collection[str]]  # those that a model has features for, by table and column


@dataclass(frozen=True)
class SavedTable:
    """What a model file keeps about one table, so that it can be read again as in the fit."""

    name: str
    columns: Sequence[Column]
    needed: Sequence[str]  # the columns that a model cannot do without
    forced: Sequence[str]  # those that are read as their kind, even where today's values suggest another
    primary_key: tuple[str, ...]
    declared_keys: tuple[str, ...]  # the columns that were known to be keys before they were typed
    layout: Layout
    date_keys: Sequence[str]  # the keys that were read as dates
    numbers: Mapping[str, SavedNumbers]  # of each needed column in which sentinels were looked for
    nested_in: ForeignKey | None  # of a table of records: the key to its parent
    nested_column: str | None  # and the parent's column that holds them
    zones: Mapping[str, str]  # of each column that was read by a local clock

    def only(self, columns: Collection[str]) -> "SavedTable":
        """Return the table with just its key and some columns. Without a key, all of them tell its rows apart."""
        kept = {*self.primary_key, *columns}
        needed = [name for name in self.needed if name in kept]
        if not self.primary_key:
            return replace(self, needed=needed)
        return replace(
            self,
            columns=[column for column in self.columns if column.name in kept],
            needed=needed,
            date_keys=[name for name in self.date_keys if name in kept],
            numbers={name: numbers for name, numbers in self.numbers.items() if name in kept},
            zones={name: zone for name, zone in self.zones.items() if name in kept},
        )


def save_table(
    database: StagedDatabase, table: StagedTable, needed: Collection[str], target_column: Column | None
) -> SavedTable:
    """Describe a table for a model file. `target_column` is how to read the target, if that is in this table."""
    columns = dict(database.columns[table.name])
    target = target_column.name if target_column else None
    if target_column:
        columns[target_column.name] = target_column
    keyed = {*table.primary_key, target, *key_columns(table.name, database.keys)}
    declared = key_columns(table.name, [key for key in database.keys if key.origin == "declared"])
    if table.key_origin == "declared":
        declared.update(table.primary_key)

    def is_forced(column: Column) -> bool:
        could_change = (
            column.kind in ("number", "weight", "date", "vector") or table.profiles[column.name].family == "text"
        )
        guessed = could_change and column.name in needed and column.name not in keyed
        return column.kind != "ignored" and (column.origin == "declared" or guessed)

    guessed_numbers = [
        column.name
        for column in database.columns[table.name].values()
        if column.kind in ("number", "weight") and column.origin == "discovered" and column.name in needed
    ]
    if target_column and target_column.origin == "declared" and target_column.name in table.sentinels:
        guessed_numbers.append(target_column.name)
    dates = [name for name in table.profiles if name in needed and may_have_placeholders(table, name)]
    return SavedTable(
        table.name,
        tuple(columns.values()),
        tuple(name for name in columns if name in needed),
        tuple(name for name, column in columns.items() if is_forced(column)),
        table.primary_key,
        tuple(sorted(declared)),
        table.rules.layout,
        tuple(name for name in columns if name in keyed - {target} and _was_read_as_dates(table, name)),
        {name: SavedNumbers.of(table, name) for name in [*guessed_numbers, *dates]},
        table.source.foreign_keys[0] if table.source.nested_in else None,
        table.source.nested_in[1] if table.source.nested_in else None,
        {name: zone for name, zone in table.zones.items() if name in needed},
    )


def _was_read_as_dates(table: StagedTable, name: str) -> bool:
    return name in table.conversions and table.profiles[name].family == "date"


def stage_as_saved(
    engine: Engine,
    sources: Sequence[SourceTable],
    rules: Mapping[str, TableRules],
    saved_tables: Sequence[SavedTable],
    keys: Sequence[ForeignKey],
    target: tuple[str, str],
    categories: Categories,
) -> StagedDatabase:
    """Copy a model's tables into the engine, with the kinds and keys of the fit.

    Of today's `rules`, which go by the source's table names, only the layouts are used, and whether a table is
    said to have no key.
    """
    tables = {}
    engine.run(sql.text("create schema if not exists {it}", it=sql.name(staging.WRITTEN_SCHEMA)))
    roots = [saved for saved in saved_tables if not saved.nested_in]
    for root in log.track(roots, "Reading tables"):
        source = _source_of(root.name, sources, alone=len(roots) == 1)
        given = {name: value for name, value in vars(rules[source.name].layout).items() if value is not None}
        layout = replace(root.layout, **given)
        nested = _nested_in(root, saved_tables)
        with log.recorded([], silent=True) as messages:
            _copy(engine, source, layout, root, nested)
            for saved in (root, *nested):
                own_target = target[1] if target[0] == saved.name else None
                _align_columns(engine, source.name, saved, own_target)
                tables[saved.name] = _stage(engine, source, layout, saved, key_columns(saved.name, keys))
            if not tables[root.name].rows:
                log.warn(f"Table {quoted(root.name)}, which the model reads, has no rows. Check what filled it.")
        tables[root.name].notes += messages
        if _has_declared_key(root, keys) or (not root.primary_key and rules[source.name].primary_key == ()):
            tables[root.name].key_origin = "declared"
    nested_keys = [saved.nested_in for root in roots for saved in _nested_in(root, saved_tables) if saved.nested_in]
    drop_copies(engine, tables, keys, nested_keys)
    columns = {saved.name: {column.name: column for column in saved.columns} for saved in saved_tables}
    for (table, name), known in categories.items():
        is_key = name in (*tables[table].primary_key, *key_columns(table, keys))
        if not is_key and (table, name) != target:
            respell_categories(engine, tables[table], name, known, is_flag=columns[table][name].kind == "boolean")
    return StagedDatabase(engine, tables, columns, apply_keys(engine, tables, keys), (), {}, ())


def _has_declared_key(saved: SavedTable, keys: Sequence[ForeignKey]) -> bool:
    """Return whether a table's key was declared. `declared_keys` also has the columns of declared foreign keys."""
    referring = {column for key in keys if key.table == saved.name for column in key.columns}
    primary_key = set(saved.primary_key)
    return primary_key <= set(saved.declared_keys) and not primary_key <= referring


def _nested_in(parent: SavedTable, saved_tables: Sequence[SavedTable]) -> list[SavedTable]:
    """Return the tables of records within a table, each before those within it."""
    children = [saved for saved in saved_tables if saved.nested_in and saved.nested_in.references == parent.name]
    return [table for child in children for table in (child, *_nested_in(child, saved_tables))]


def _copy(engine: Engine, source: SourceTable, layout: Layout, root: SavedTable, nested: Sequence[SavedTable]) -> None:
    """Copy a table, and make the tables of its records."""
    if not (nested and engine.distributed):
        source.copy(engine, sql.table(root.name), layout)
    if nested:
        with nesting.on_this_machine(engine, source, root.name, layout) as local:
            for saved in nested:
                assert saved.nested_in and saved.nested_column
                nesting.create_as_before(local, saved.nested_in, saved.nested_column)


def _source_of(name: str, sources: Sequence[SourceTable], *, alone: bool) -> SourceTable:
    """Find the source's table for a saved one. A model of one table accepts a lone table under any name."""
    names = [source.name for source in sources]
    found = match_name(name, names) or (names[0] if alone and len(names) == 1 else None)
    if found is None:
        raise DataError(f"the model needs the table {quoted(name)}, which the source lacks. Add it, or fit again.")
    return sources[names.index(found)]


def _stage(engine: Engine, source: SourceTable, layout: Layout, saved: SavedTable, joined: set[str]) -> StagedTable:
    """Type one saved table, and raise if a column that the model needs no longer fits its kind.

    `joined` are its columns at either end of a foreign key.
    """
    forced = {
        column.name: ColumnRules(
            column.kind, column.separator, column.format, column.decimal, column.origin != "declared"
        )
        for column in saved.columns
        if column.name in saved.forced
    }
    names = {column.name for column in saved.columns}
    forced |= {name: ColumnRules("date") for name in saved.date_keys if name not in forced}
    is_typed = source.typed and not saved.nested_in
    plain = SourceTable(saved.name, source.load, is_typed, closed_world=source.closed_world & names, zones=source.zones)
    rules = TableRules(columns=forced, layout=layout, from_model=True)
    table = staging.stage(engine, plain, rules, (), set(saved.declared_keys))
    table.primary_key = saved.primary_key
    table.zones = {name: table.zones.get(name, zone) for name, zone in saved.zones.items()}
    for name in (name for name in saved.needed if name in forced):
        where, profile = quoted(f"{saved.name}.{name}"), table.profiles[name]
        if (conversion := table.conversions.get(name)) and conversion.doubt:
            raise DataError(f"{where} cannot be read as in the fit: {conversion.doubt}. Spell it as then.")
        if (kind := forced[name].kind) and not kinds.can_hold(profile, kind):
            wanted = {"date": "DATE", "vector": "a list of numbers", "duration": "INTERVAL"}.get(kind, "a number")
            raise DataError(
                f"{where} was a {kind} in the fit, and is now of type {profile.type}. "
                f"Cast it to {wanted} or to text, or fit again."
            )
        if kind == "duration":
            report_unread_durations(engine, table, name)
    read_as_saved(engine, table, saved.numbers, {*joined, *saved.primary_key})
    return table


def _align_columns(engine: Engine, source_name: str, saved: SavedTable, target: str | None) -> None:
    """Give a table the columns of the fit, under their names and in their order.

    A column that the model does not need may be missing, and is then blank. So may any field of records.
    """
    relation = sql.table(saved.name)
    present, wanted = list(engine.columns(relation)), [column.name for column in saved.columns]
    found = {name: match_name(name, present) for name in wanted}
    missing = [name for name in saved.needed if found[name] is None and name != target]
    if missing and not saved.nested_in:
        raise DataError(
            f"the model needs the column{'s' * (len(missing) > 1)} {listed(missing)}, which table "
            f"{quoted(source_name)} lacks. Add what is missing, or fit again."
        )
    if target and found[target] is None:
        log.warn(f"Table {quoted(source_name)} has no column {quoted(target)}, so all its rows are predicted.")
    if present != wanted:
        blank = sql.text("cast(null as varchar)")
        values = {name: sql.name(spelling) if spelling else blank for name, spelling in found.items()}
        engine.materialize(relation, select_columns(relation, wanted, values))
