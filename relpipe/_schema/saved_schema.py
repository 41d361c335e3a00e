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
from relpipe._schema import kinds, staging
from relpipe._schema.database import StagedDatabase, apply_keys
from relpipe._schema.disguised import report_unread_durations
from relpipe._schema.keys.joining import key_columns
from relpipe._schema.schema_file import ColumnRules, TableRules
from relpipe._schema.staging import StagedTable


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


def save_table(
    database: StagedDatabase, table: StagedTable, needed: Collection[str], target: str | None, *, numbers: bool = False
) -> SavedTable:
    """Describe a table for a model file. `target` is the target column if it is here, and may hold `numbers`."""
    columns = dict(database.columns[table.name])
    if target and numbers and columns[target].kind != "duration":
        # Later values keep the decimal mark of these, even if they do not show it.
        columns[target] = replace(
            columns[target], kind="number", origin="declared", decimal=columns[target].decimal or "."
        )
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

    return SavedTable(
        table.name,
        tuple(columns.values()),
        tuple(name for name in columns if name in needed),
        tuple(name for name, column in columns.items() if is_forced(column)),
        table.primary_key,
        tuple(sorted(declared)),
        table.rules.layout,
    )


def stage_as_saved(
    engine: Engine,
    sources: Sequence[SourceTable],
    rules: Mapping[str, TableRules],
    saved_tables: Sequence[SavedTable],
    keys: Sequence[ForeignKey],
    target: tuple[str, str],
) -> StagedDatabase:
    """Copy a model's tables into the engine, with the kinds and keys of the fit.

    Of today's `rules`, which go by the source's table names, only the layouts are used.
    """
    tables = {}
    engine.run(sql.text("create schema if not exists {it}", it=sql.name(staging.WRITTEN_SCHEMA)))
    for saved in log.track(saved_tables, "Reading tables"):
        source = _source_of(saved.name, sources, alone=len(saved_tables) == 1)
        given = {name: value for name, value in vars(rules[source.name].layout).items() if value is not None}
        layout = replace(saved.layout, **given)
        with log.recorded([], silent=True) as messages:
            tables[saved.name] = _stage(engine, source, layout, saved, target[1] if target[0] == saved.name else None)
            if not tables[saved.name].rows:
                log.warn(f"Table {quoted(saved.name)}, which the model reads, has no rows. Check what filled it.")
        tables[saved.name].notes += messages
    columns = {saved.name: {column.name: column for column in saved.columns} for saved in saved_tables}
    return StagedDatabase(engine, tables, columns, apply_keys(engine, tables, keys), (), {}, ())


def _source_of(name: str, sources: Sequence[SourceTable], *, alone: bool) -> SourceTable:
    """Find the source's table for a saved one. A model of one table accepts a lone table under any name."""
    names = [source.name for source in sources]
    found = match_name(name, names) or (names[0] if alone and len(names) == 1 else None)
    if found is None:
        raise DataError(f"the model needs the table {quoted(name)}, which the source lacks. Add it, or fit again.")
    return sources[names.index(found)]


def _stage(engine: Engine, source: SourceTable, layout: Layout, saved: SavedTable, target: str | None) -> StagedTable:
    """Copy and type one saved table, and raise if a column that the model needs no longer fits its kind."""
    forced = {
        column.name: ColumnRules(column.kind, column.separator, column.format, column.decimal)
        for column in saved.columns
        if column.name in saved.forced
    }
    names = {column.name for column in saved.columns}
    _copy_as_saved(engine, source, layout, saved, target)
    plain = SourceTable(saved.name, source.load, source.typed, closed_world=source.closed_world & names)
    rules = TableRules(columns=forced, layout=layout, from_model=True)
    table = staging.stage(engine, plain, rules, (), set(saved.declared_keys))
    table.primary_key = saved.primary_key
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
    return table


def _copy_as_saved(engine: Engine, source: SourceTable, layout: Layout, saved: SavedTable, target: str | None) -> None:
    """Copy a table with the columns of the fit, under their names and in their order.

    A column that the model does not need may be missing, and is then blank.
    """
    relation = sql.table(saved.name)
    source.copy(engine, relation, layout)
    present, wanted = list(engine.columns(relation)), [column.name for column in saved.columns]
    found = {name: match_name(name, present) for name in wanted}
    if missing := [name for name in saved.needed if found[name] is None and name != target]:
        raise DataError(
            f"the model needs the column{'s' * (len(missing) > 1)} {listed(missing)}, which table "
            f"{quoted(source.name)} lacks. Add what is missing, or fit again."
        )
    if target and found[target] is None:
        log.warn(f"Table {quoted(source.name)} has no column {quoted(target)}, so all its rows are predicted.")
    if present != wanted:
        blank = sql.text("cast(null as varchar)")
        values = {name: sql.name(spelling) if spelling else blank for name, spelling in found.items()}
        engine.materialize(relation, select_columns(relation, wanted, values))
