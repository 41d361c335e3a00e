"""A source's tables in an engine, with their schema: everything that a task starts from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from relpipe._core import log
from relpipe._core.errors import DataError
from relpipe._core.names import listed, match_name, option, quoted
from relpipe._core.schema import Column, ForeignKey, Schema, Table
from relpipe._engines import sql
from relpipe._engines.base import Engine
from relpipe._io.source import NotATable, SourceTable
from relpipe._schema import keys, kinds, staging
from relpipe._schema.schema_file import TableRules
from relpipe._schema.staging import StagedTable


@dataclass(frozen=True)
class StagedDatabase:
    """The tables of a source after they were copied into an engine, with their column kinds and their keys."""

    engine: Engine
    tables: Mapping[str, StagedTable]
    columns: Mapping[str, Mapping[str, Column]]
    keys: Mapping[ForeignKey, keys.Usage]
    candidates: tuple[ForeignKey, ...]
    passed_over: Mapping[str, NotATable]  # files that turned out to hold no table
    notes: Sequence[log.Note]  # about the source as a whole; each table has its own

    def notes_on_reading(self) -> list[log.Note]:
        """Return the notes and warnings about the source and all of its tables, each once."""
        of_tables = (note for table in self.tables.values() for note in table.notes)
        return list(dict.fromkeys([*self.notes, *of_tables]))  # a note on a key is kept with both of its tables

    def is_unused(self, table_name: str, column: Column) -> bool:
        """Return whether a column is ignored, or was found to be an identifier although it has no part in a key."""
        if column.kind == "identifier" and column.origin == "discovered":
            return kinds.key_kind(self.tables[table_name], column.name, self.keys) is None
        return column.kind == "ignored"

    def schema(self) -> Schema:
        """Return the public `Schema`, and log the notes and warnings about every table."""
        with log.recorded([]) as messages:
            log.replay(self.notes_on_reading())
            for table in self.tables.values():
                if table.primary_key and (fault := keys.key_fault(self.engine, table, table.primary_key)):
                    log.warn(fault[0].upper() + fault[1:])
        columns = {name: tuple(self.columns[name].values()) for name in self.tables}
        tables = tuple(
            Table(name, table.rows, columns[name], table.primary_key, table.key_origin, table.key_reason)
            for name, table in self.tables.items()
        )
        return Schema(tables, tuple(self.keys), self.candidates, log.warnings_in(messages))


def stage_database(
    engine: Engine,
    wanted: Sequence[SourceTable],
    left_out: Sequence[str],
    rules: Mapping[str, TableRules],
    ignored: Mapping[str, Sequence[str]],
) -> StagedDatabase:
    """Copy the wanted tables into the engine, and work out their keys and kinds."""
    with log.recorded([], silent=True) as notes:
        tables, passed_over = _stage_all(engine, wanted, rules, ignored)
    foreign, doubtful = keys.find_keys(engine, tables, [*left_out, *passed_over])
    used = apply_keys(engine, tables, foreign)
    columns = {}
    for table in tables.values():
        with log.recorded(table.notes, silent=True):
            columns[table.name] = {column.name: column for column in kinds.describe_columns(engine, table, foreign)}
    return StagedDatabase(engine, tables, columns, used, tuple(doubtful), passed_over, notes)


def apply_keys(
    engine: Engine, tables: Mapping[str, StagedTable], foreign: Sequence[ForeignKey]
) -> dict[ForeignKey, keys.Usage]:
    """Finish the typing that waited for the keys, measure each foreign key, and warn of dangling rows."""
    for table in tables.values():
        with log.recorded(table.notes, silent=True):
            staging.finish_typing(engine, table, keys.key_columns(table.name, foreign) | set(table.primary_key))

    used = {}
    for key in foreign:
        usage = keys.usage(engine, key, tables)
        used[replace(key, dangling=usage.dangling)] = usage
    for child, parent in dict.fromkeys((key.table, key.references) for key in used if key.dangling):
        broken = [key for key in used if key.dangling and (key.table, key.references) == (child, parent)]
        rows = broken[0].dangling if len(broken) == 1 else keys.dangling_rows(engine, broken, tables)
        cause = next(filter(None, (keys.spelling_fault(engine, key, tables) for key in broken)), None)
        with log.recorded(tables[child].notes, silent=True):
            log.warn(
                f"{rows:,} of {tables[child].rows:,} rows of {quoted(child)} name a row of {quoted(parent)} that does "
                f"not exist (in {listed('+'.join(key.columns) for key in broken)}); these dangling links are left out."
                + (f" {cause}" if cause else "")
            )
    return used


def _stage_all(
    engine: Engine, wanted: Sequence[SourceTable], rules: Mapping[str, TableRules], ignored: Mapping[str, Sequence[str]]
) -> tuple[dict[str, StagedTable], dict[str, NotATable]]:
    """Copy and type each table. Return the tables, and the error of each file that turned out to hold none."""
    declared = [key for table in wanted for key in (*table.foreign_keys, *(rules[table.name].foreign_keys or ()))]
    tables: dict[str, StagedTable] = {}
    passed_over = {}
    for source in log.track(wanted, "Reading tables"):
        if any(source.name.casefold() == name.casefold() for name in tables):
            raise DataError(f"the source has two tables named {quoted(source.name)}. Rename or move one of them.")
        referenced = {
            name for key in declared if match_name(key.references, [source.name]) for name in key.referenced_columns
        }
        try:
            with log.recorded([], silent=True) as messages:
                source.copy(engine, sql.table(source.name), rules[source.name].layout)
                table = staging.stage(engine, source, rules[source.name], ignored.get(source.name, ()), referenced)
        except NotATable as error:
            engine.run(sql.text("drop table if exists {it}", it=sql.table(source.name)))
            passed_over[source.name] = error
            log.note(f"Passed over: {error.note}")
        else:
            table.notes += messages
            tables[source.name] = table
    if not tables:
        empty = DataError(f"the source has no tables to read. Check it, and {option('ignore')}.")
        raise next(iter(passed_over.values()), empty)
    return tables, passed_over
