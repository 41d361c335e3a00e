"""A source's tables in an engine, with their schema: everything that a task starts from."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TypeVar

from relpipe._core import log, parallel
from relpipe._core.errors import DataError
from relpipe._core.names import listed, match_name, option, quoted
from relpipe._core.schema import Column, ForeignKey, Schema, Table
from relpipe._engines import sql
from relpipe._engines.base import Engine
from relpipe._io.predictions import holds_predictions
from relpipe._io.source import NotATable, SourceTable
from relpipe._schema import keys, kinds, schema_file, staging
from relpipe._schema.copies import drop_copies
from relpipe._schema.dates.placeholders import blank_placeholders
from relpipe._schema.keys.joining import Usage, dangling_rows, key_columns, makes_parents_equal, usage, usages
from relpipe._schema.keys.primary import key_fault
from relpipe._schema.nesting import with_nested_tables
from relpipe._schema.numbers.sentinels import blank_sentinels
from relpipe._schema.schema_file import TableRules
from relpipe._schema.staging import StagedTable

Result = TypeVar("Result")

_MANY_TABLES = 3  # from which they are worked on side by side


class HoldsPredictions(NotATable):
    """The reason to pass over a table of relpipe's own predictions. A user's query can still read it."""

    def __init__(self, name: str) -> None:
        super().__init__(f"{quoted(name)} holds predictions that relpipe wrote, not data.")


def stage_unrelated(engine: Engine, source: SourceTable, rules: TableRules) -> None:
    """Copy a table into the engine, and give its columns their types. It gets no keys."""
    relation = sql.table(source.name)
    engine.run(sql.text("drop table if exists {it}", it=relation))  # from an earlier query
    with log.recorded([], silent=True):
        source.copy(engine, relation, rules.layout)
        staging.finish_typing(engine, staging.stage(engine, source, rules, (), set()), set())


@dataclass(frozen=True)
class StagedDatabase:
    """The tables of a source after they were copied into an engine, with their column kinds and their keys."""

    engine: Engine
    tables: Mapping[str, StagedTable]
    columns: Mapping[str, Mapping[str, Column]]
    keys: Mapping[ForeignKey, Usage]
    candidates: tuple[ForeignKey, ...]
    passed_over: Mapping[str, NotATable]  # files that turned out to hold no table
    notes: Sequence[log.Note]  # about the source as a whole; each table has its own

    def notes_on_reading(self) -> list[log.Note]:
        """Return the notes and warnings about the source and all of its tables, each once."""
        of_tables = (note for table in self.tables.values() for note in table.notes)
        return list(dict.fromkeys([*self.notes, *of_tables]))  # a note on a key is kept with both of its tables

    @contextmanager
    def warning_on_error(self, table_name: str) -> Iterator[None]:
        """If the block fails, log the warnings of a table's reader, which may say why a label or name is gone."""
        try:
            yield
        except DataError:
            for text in log.warnings_in(self.tables[table_name].notes_on_file if table_name in self.tables else ()):
                log.warn(text)
            raise

    def note_predictions(self) -> None:
        """Log which tables are not learned from, since they hold predictions."""
        for each in (it for it in self.passed_over.values() if isinstance(it, HoldsPredictions)):
            log.note(f"Passed over: {each.note}")

    def is_unused(self, table_name: str, column: Column) -> bool:
        """Return whether a column is ignored, or was found to be an identifier although it has no part in a key."""
        if column.kind == "identifier" and column.origin == "discovered":
            return kinds.key_kind(self.tables[table_name], column.name, self.keys) is None
        return column.kind == "ignored"

    def schema(self) -> Schema:
        """Return the public `Schema`, and log the notes and warnings about every table."""
        with log.recorded([]) as messages:
            log.replay(self.notes_on_reading())
            self.note_predictions()
            for table in self.tables.values():
                if table.primary_key and (fault := key_fault(self.engine, table, table.primary_key)):
                    log.warn(fault[0].upper() + fault[1:])
        columns = {name: tuple(self.columns[name].values()) for name in self.tables}
        tables = tuple(
            Table(name, table.rows, columns[name], table.primary_key, table.key_origin, table.key_reason)
            for name, table in self.tables.items()
        )
        plain, others = (tuple(key for key in self.keys if key._is_plain == wanted) for wanted in (True, False))
        return Schema(tables, plain, self.candidates, log.warnings_in(messages), others)


def stage_database(
    engine: Engine,
    wanted: Sequence[SourceTable],
    left_out: Sequence[str],
    rules: Mapping[str, TableRules],
    ignored: Mapping[str, Sequence[str]],
) -> StagedDatabase:
    """Copy the wanted tables into the engine, and work out their keys and kinds."""
    with log.recorded([], silent=True) as notes:
        tables, passed_over = _stage_all(engine, wanted, left_out, rules, ignored)
    foreign, doubtful = keys.find_keys(engine, tables, [*left_out, *passed_over])
    nested = [table.source.foreign_keys[0] for table in tables.values() if table.source.nested_in]
    if drop_copies(engine, tables, foreign, nested):  # a parent's id is unique only now
        for table in tables.values():
            table.primary_key, table.key_origin, table.key_reason = (), None, None
        foreign, doubtful = keys.find_keys(engine, tables, [*left_out, *passed_over])
    used = apply_keys(engine, tables, foreign)

    def describe(own: Engine, name: str) -> dict[str, Column]:
        table = tables[name]
        with log.recorded(table.notes, silent=True):
            in_keys = key_columns(name, foreign) | set(table.primary_key)
            blank_sentinels(own, table, in_keys)
            blank_placeholders(own, table, in_keys)
            return {column.name: column for column in kinds.describe_columns(own, table, foreign)}

    columns = _for_each_table(engine, describe, tables)
    return StagedDatabase(engine, tables, columns, used, tuple(doubtful), passed_over, notes)


def _for_each_table(engine: Engine, work: Callable[[Engine, str], Result], names: Collection[str]) -> dict[str, Result]:
    """Do some work on each table. Several are worked on side by side, since small statements leave cores idle."""

    def on_own_connection(name: str) -> Result:
        with engine.in_thread() as own:
            return work(own, name)

    at_once = len(names) >= _MANY_TABLES and not engine.distributed
    results = parallel.each(on_own_connection, names) if at_once else [work(engine, name) for name in names]
    return dict(zip(names, results, strict=True))


def apply_keys(
    engine: Engine, tables: Mapping[str, StagedTable], foreign: Sequence[ForeignKey]
) -> dict[ForeignKey, Usage]:
    """Finish the typing that waited for the keys, measure each foreign key, and warn of dangling rows."""
    as_text = {name: _keys_kept_as_text(table, tables, foreign) for name, table in tables.items()}
    for table in tables.values():
        with log.recorded(table.notes, silent=True):
            staging.finish_typing(engine, table, as_text[table.name])

    used = {}
    for key, found in zip(foreign, usages(engine, foreign, tables), strict=True):
        rules = tables[key.table].rules
        if key.match == "loose" and (equal := makes_parents_equal(engine, key, tables)):
            raise DataError(
                f"two rows of {quoted(key.references)} are both {quoted(equal)} without letter case and padding, so "
                f"{quoted(key.table)} cannot match loosely. Correct them, or change `match` in {schema_file.FILE_NAME}."
            )
        with log.recorded(tables[key.table].notes, silent=True):
            is_settled = rules.from_model or [it.casefold() for it in key.columns] in rules.matched_exactly
            matched = key if is_settled else keys.loosened_if_needed(engine, key, found.dangling, tables)
        found = found if matched is key else usage(engine, matched, tables)
        used[replace(matched, dangling=found.dangling)] = found
    for child, parent in dict.fromkeys((key.table, key.references) for key in used if key.dangling):
        broken = [key for key in used if key.dangling and (key.table, key.references) == (child, parent)]
        are_rows = not any(key.list for key in broken)
        rows = dangling_rows(engine, broken, tables) if broken[1:] and are_rows else sum(key.dangling for key in broken)
        which = f"{rows:,} of {tables[child].rows:,} rows" if are_rows else f"{rows:,} items in the lists"
        with log.recorded(tables[child].notes, silent=True):
            log.warn(
                f"{which} of {quoted(child)} name a row of {quoted(parent)} that does not exist "
                f"(in {listed('+'.join(key.columns) for key in broken)}); these dangling links are left out."
            )
    return used


def _keys_kept_as_text(
    table: StagedTable, tables: Mapping[str, StagedTable], foreign: Sequence[ForeignKey]
) -> set[str]:
    """Return a table's key columns, but for those that are wholly dates, as is every column that they are joined to."""

    def is_wholly_dates(table_name: str, column: str) -> bool:
        conversion = tables[table_name].conversions.get(column)
        return conversion.lossless if conversion else tables[table_name].profiles[column].family == "date"

    kept = {column for column in table.primary_key if not is_wholly_dates(table.name, column)}
    for key in foreign:
        for column, referenced in zip(key.columns, key.referenced_columns, strict=True):
            ends = [(key.table, column), (key.references, referenced)]
            if not all(is_wholly_dates(*end) for end in ends):
                kept.update(name for table_name, name in ends if table_name == table.name)
    return kept


def _stage_all(
    engine: Engine,
    wanted: Sequence[SourceTable],
    left_out: Sequence[str],
    rules: Mapping[str, TableRules],
    ignored: Mapping[str, Sequence[str]],
) -> tuple[dict[str, StagedTable], dict[str, NotATable]]:
    """Copy and type each table. Return the tables, and the error of each file that turned out to hold none."""
    declared = [key for table in wanted for key in (*table.foreign_keys, *(rules[table.name].foreign_keys or ()))]
    copied: dict[str, tuple[SourceTable, list[log.Note]]] = {}
    passed_over: dict[str, NotATable] = {}

    def rules_of(name: str) -> TableRules:
        return rules.get(name, TableRules())  # a nested table has some only if the user names it

    def is_to_be_split(table: str, column: str) -> bool:
        """Return whether a column's records are to be a table. They are not if it has a kind, or is ignored."""
        return not match_name(column, [*rules_of(table).columns, *ignored.get(table, ())])

    for source in log.track(wanted, "Reading tables"):
        if any(source.name.casefold() == name.casefold() for name in copied):
            raise DataError(f"the source has two tables named {quoted(source.name)}. Rename or move one of them.")
        try:
            with log.recorded([], silent=True) as messages:
                if not holds_predictions(source.columns):
                    source.copy(engine, sql.table(source.name), rules[source.name].layout)
            if holds_predictions(source.columns or list(engine.columns(sql.table(source.name)))):
                raise HoldsPredictions(source.name)
            taken = [*left_out, *(table.name for table in wanted), *copied]
            with log.recorded(messages, silent=True):
                source, *nested = with_nested_tables(engine, source, rules[source.name].layout, taken, is_to_be_split)
            copied[source.name] = source, messages
            for table in nested:
                if table.nested_in and table.nested_in[0] in copied and not rules_of(table.name).ignore:
                    copied[table.name] = table, []
                else:
                    engine.run(sql.text("drop table {table}", table=sql.table(table.name)))
        except NotATable as error:
            passed_over[source.name] = error

    def stage(own: Engine, name: str) -> StagedTable:
        referenced = {it for key in declared if match_name(key.references, [name]) for it in key.referenced_columns}
        source, earlier = copied[name]
        with log.recorded([], silent=True) as messages:
            table = staging.stage(own, source, rules_of(name), ignored.get(name, ()), referenced)
        table.notes, table.notes_on_file = [*table.notes, *earlier, *messages], earlier
        return table

    engine.run(sql.text("create schema if not exists {it}", it=sql.name(staging.WRITTEN_SCHEMA)))
    with log.working("Typing columns"):
        tables = _for_each_table(engine, stage, copied)
    for name, passed in passed_over.items():
        engine.run(sql.text("drop table if exists {it}", it=sql.table(name)))
        if not isinstance(passed, HoldsPredictions):
            log.note(f"Passed over: {passed.note}")
    if not tables and not any(isinstance(it, HoldsPredictions) for it in passed_over.values()):
        empty = DataError(f"the source has no tables to read. Check it, and {option('ignore')}.")
        raise next(iter(passed_over.values()), empty)
    return tables, passed_over
