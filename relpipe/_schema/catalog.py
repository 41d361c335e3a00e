"""An open source. Its tables are copied once, and shared by every call that is given this object."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from relpipe._core import log
from relpipe._core.errors import DataError, UsageError, first_line
from relpipe._core.names import find_name, listed, match_name, option, quoted, suggestion
from relpipe._core.options import FilePath, SourceOptions
from relpipe._core.schema import ForeignKey
from relpipe._engines import cluster_session, open_engine, sql
from relpipe._engines.duckdb import DuckDB
from relpipe._io.opening import open_source
from relpipe._io.readers.text_files import stem
from relpipe._io.source import Layout, NotATable, SourceTable, mentions_table
from relpipe._schema import schema_file
from relpipe._schema.database import HoldsPredictions, StagedDatabase, stage_database, stage_unrelated
from relpipe._schema.nearby import nearby_tables
from relpipe._schema.nested_names import NestedNames
from relpipe._schema.saved_schema import Categories, SavedTable, stage_as_saved
from relpipe._schema.schema_file import TableRules

LISTING = r"(?i)\s*show\s+tables[\s;]*"


class Database(AbstractContextManager["Database"]):
    """An open source, from `relpipe.connect`. Pass it in place of one; close it, or use it in a `with` block."""

    def __init__(self, catalog: "Catalog") -> None:
        self._catalog = catalog

    def close(self) -> None:
        """Free the copies of the tables. A connection or engine that was the source stays open."""
        self._catalog.close()

    def __exit__(self, *error: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<relpipe.Database: {listed(self._catalog.tables)}>"


class Catalog:
    """An open source, the user's rules for each of its tables, and the databases staged from it so far."""

    def __init__(self, given: object, options: SourceOptions, *, shared: bool = True) -> None:
        """Open a source. Unless it is `shared`, it serves one call, which frees its tables before learning starts."""
        self.given, self.options, self.shared = given, options, shared
        with log.recorded([], silent=True) as self._notes:
            self.session = cluster_session(given, options)
            self.source = open_source(given, options.encoding, self.session)
            path = self._default_schema_file() if options.schema is None else options.schema
        self._staged: dict[frozenset[str], StagedDatabase] = {}
        self.answers: dict[object, Any] = {}  # what queries have built and fitted, by question
        self._closed = False
        names = [table.name for table in self.source.tables]
        in_file = schema_file.read_rules(Path(path)) if path else {}
        self.declared = {match_name(name, names) or name: rules for name, rules in in_file.items()}
        self._nested = NestedNames(self.source.tables, lambda name: self._table_rules(name).layout)
        for name in (*in_file, *options.ignore):
            self._nested.search(name)
        names += self._nested.roots
        self.declared = {
            find_name(name, names, f"{rules.entry}: there is no table"): rules for name, rules in in_file.items()
        }
        self._ignored_columns: dict[str, list[str]] = defaultdict(list)
        self._left_out = {name for name, rules in self.declared.items() if rules.ignore}
        for entry in options.ignore:
            if table := match_name(entry, names):
                self._left_out.add(table)
            elif len(self.source.tables) > 1 and "." not in entry and (columns := self._columns_named(entry)):
                meant = " or ".join(map(quoted, columns[:6]))
                raise DataError(f"{option('ignore')}: there is no table {quoted(entry)}. Did you mean {meant}?")
            else:
                table, column = self._split(entry, f"{option('ignore')}: ")
                self._ignored_columns[table].append(column)
        self._rules = {name: replace(self._table_rules(name), ignore=name in self._left_out) for name in names}
        self._used = [table for table in self.source.tables if table.name not in self._left_out]

    @property
    def tables(self) -> list[str]:
        """The names of the tables in use, with the nested ones that have been looked for."""
        nested = [name for name, root in self._nested.roots.items() if self._left_out.isdisjoint([name, root])]
        return [*(table.name for table in self._used), *nested]

    def _default_schema_file(self) -> Path | None:
        """Return the relpipe.toml of the source's folder. One beside a single file is only noted, and not read."""
        if self.source.folder:
            path = self.source.folder / schema_file.FILE_NAME
            return path if path.is_file() else None
        if isinstance(self.given, str | os.PathLike) and self.source.files:
            beside = Path(self.given).expanduser().with_name(schema_file.FILE_NAME)
            if beside.is_file():  # it may well describe the folder's other files
                log.note(
                    f"Not read: {schema_file.FILE_NAME} beside the source, which is one file and not its folder. "
                    f"Pass --schema {quoted(beside)} to use it."
                )
        return None

    def _table_rules(self, table: str) -> TableRules:
        """Return a table's rules from the schema file, with the `encoding` option where they name no encoding."""
        rules = self.declared.get(table, TableRules())
        return replace(rules, layout=replace(rules.layout, encoding=rules.layout.encoding or self.options.encoding))

    def split_target(self, target: str) -> tuple[str, str]:
        """Return the table and the column that a target names, or raise if the table is unknown or ignored."""
        if not isinstance(target, str) or not target.strip():
            raise UsageError(f"the target must be text such as paper.area, not {target!r}.")
        table, column = self._split(target, "")
        if table not in self.tables:
            raise DataError(
                f"the target's table {quoted(table)} is ignored. Take it out of {option('ignore')} or the schema file."
            )
        return table, column

    def table_named(self, name: str) -> str | None:
        """Return the table in use that a name spells, with or without its schema."""
        self._nested.search(name)
        spellings = {".".join(table.qualified): table.name for table in self._used if table.qualified}
        spellings |= {name: name for name in self.tables}
        return spellings.get(match_name(name, list(spellings)) or "")

    def find_rows(self, name: str) -> tuple[str, str | None]:
        """Return the table that a forecast asks about, and any columns of it that follow its name, or raise."""
        if not isinstance(name, str) or not name.strip():
            raise UsageError(f"the table must be text such as customer, not {name!r}.")
        if found := self.table_named(name):
            return found, None
        if "." in name:
            return self.split_target(name)
        fix = suggestion(name, self.tables)
        if len(self.tables) == 1:
            fix = f"To ask about the values of one of its columns, name that, as in {self.tables[0]}.customer_id."
        raise DataError(f"there is no table {quoted(name)} in use. {fix}")

    def _split(self, reference: str, context: str) -> tuple[str, str]:
        """Split "table.column", in which either may hold a dot or stand in double quotes. `context` starts an error."""
        spellings = {".".join(table.qualified): table.name for table in self.source.tables if table.qualified}
        spellings |= {table.name: table.name for table in self.source.tables}
        self._nested.search(reference)
        spellings |= {name: name for name in self._nested.roots}

        def unquoted(name: str) -> str:
            return name[1:-1].replace('""', '"') if len(name) > 2 and name[0] == name[-1] == '"' else name

        for at in (at for at in reversed(range(len(reference))) if reference[at] == "."):
            table, column = reference[:at], reference[at + 1 :]
            if found := match_name(table, list(spellings)) or match_name(unquoted(table), list(spellings)):
                return spellings[found], column if found == table else unquoted(column)
        names = [table.name for table in self.source.tables]
        if len(names) == 1 and "." not in reference:
            return names[0], reference
        table = reference.partition(".")[0]
        if "." not in reference and not context:
            raise DataError(f"the target {quoted(reference)} is not table.column. The tables are {listed(names, 12)}.")
        fix = suggestion(table, names) if names else "The source has none."
        raise DataError(f"{context}there is no table {quoted(table)}. {fix}")

    def _columns_named(self, column: str) -> list[str]:
        """Return every column of this name, as table.column.

        A file must be read to know its columns, so this is only used to write an error message.
        """
        found = []
        with closing(DuckDB()) as engine, log.recorded([], silent=True):
            for at, table in enumerate(self.source.tables):
                columns, relation = list(table.columns), sql.table(str(at))
                if not columns and not self.source.on_demand:
                    with suppress(DataError):
                        table.load(engine, relation, self._table_rules(table.name).layout)
                        columns = list(engine.columns(relation))
                if name := match_name(column, columns):
                    found.append(f"{table.name}.{name}")
        return found

    def stage(self, around: str | None = None, depth: int = 0, events: str | None = None) -> StagedDatabase:
        """Stage all tables or, from a server, those within `depth` steps of the table `around`."""
        around = around and self._nested.roots.get(around, around)
        tables = self._without_repeats([around, self.table_named(events) if events else None])
        if around is not None and self.source.on_demand:
            return self._stage(nearby_tables(around, tables, self._rules, depth))
        return self._stage(tables)

    def stage_alone(self, table: str) -> StagedDatabase:
        """Stage one table, and no other unless it is nested in that."""
        root = self._nested.roots.get(table, table)
        return self._stage([it for it in self._used if it.name == root])

    def stage_for_query(self, script: str) -> StagedDatabase:
        """Stage all tables or, from a server, those whose names occur in the SQL."""
        script = str(script)

        def is_named(table: SourceTable) -> bool:
            # Only the copy of `order` shows whether there is an order_items.
            may_be_nested = re.search(rf"(?i)\b(from|join)\s+\"?{re.escape(table.name)}_", script)
            return bool(may_be_nested) or mentions_table(script, table.name.rpartition(".")[2])

        named = list(filter(is_named, self._used))
        if named and self.source.on_demand:
            return self._stage(named)
        return self._stage(self._without_repeats([table.name for table in named]))

    def copy_named(self, script: str, database: StagedDatabase) -> None:
        """Copy and type the tables that some SQL names, and that a staged database lacks."""
        is_listing = bool(re.fullmatch(LISTING, script))
        for table in self._used:
            reason = database.passed_over.get(table.name)
            is_wanted = mentions_table(script, table.name.rpartition(".")[2])
            if isinstance(reason, HoldsPredictions):
                is_wanted = is_wanted or is_listing
            elif reason or match_name(table.name, list(database.tables)):
                continue
            if is_wanted:
                with suppress(NotATable):
                    stage_unrelated(database.engine, table, self._rules[table.name])

    def table_of(self, name: str) -> tuple[SourceTable, Layout] | None:
        """Return the table that a name spells, even one that is ignored or was written since the source was opened."""
        for source in (self.source, None):
            tables = (source or open_source(self.given, self.options.encoding, self.session)).tables
            spellings = {".".join(table.qualified): table for table in tables if table.qualified}
            spellings |= {table.name: table for table in tables}
            if found := match_name(name, list(spellings)):
                return spellings[found], self._table_rules(spellings[found].name).layout
        return None

    def _without_repeats(self, named: Collection[str | None]) -> list[SourceTable]:
        """Return the tables in use, less those that only repeat others and that the user has not named."""
        return [table for table in self._used if not table.repeats or table.name in {*named, *self.declared}]

    def _notes_on_repeats(self, staged: Collection[str]) -> list[log.Note]:
        by_reason = defaultdict(list)
        for table in self._used:
            if table.repeats and table.name not in {*staged, *self.declared}:
                by_reason[table.repeats].append(table.name)
        with log.recorded([], silent=True) as notes:
            for reason, names in by_reason.items():
                log.note(f"Passed over as {reason}: {listed(names)}. To use one, name it in {schema_file.FILE_NAME}.")
        return notes

    def _stage(self, wanted: Sequence[SourceTable]) -> StagedDatabase:
        """Stage a set of tables in an engine of its own, or reuse the result of doing so before."""
        names = frozenset(table.name for table in wanted)
        if names not in self._staged:
            engine = open_engine(self.session, self.options)
            try:
                left_out = [table.name for table in self.source.tables if table.name not in names]
                found = stage_database(engine, wanted, left_out, self._rules, self._ignored_columns)
            except BaseException:
                engine.close()
                raise
            self._staged[names] = replace(found, notes=[*self._notes, *self._notes_on_repeats(names), *found.notes])
        return self._staged[names]

    @contextmanager
    def stage_as_saved(
        self, tables: Sequence[SavedTable], keys: Sequence[ForeignKey], target: tuple[str, str], categories: Categories
    ) -> Iterator[StagedDatabase]:
        """Stage the tables that a model reads, as it read them, in an engine that lasts as long as the block."""
        for table in tables:
            ignored = self._ignored_columns.get(match_name(table.name, self.tables) or "", [])
            if needed := [name for name in table.needed if match_name(name, ignored)]:
                column = quoted(f"{table.name}.{needed[0]}")
                raise DataError(f"the model needs {column}. Take it out of {option('ignore')}.")
        with closing(open_engine(self.session, self.options)) as engine:
            yield stage_as_saved(engine, self._used, self._rules, tables, keys, target, categories)

    def refuse_to_overwrite(self, path: FilePath) -> None:
        """Raise if a path is a file of the source. One that holds earlier predictions, or no table, is not."""
        try:
            in_source = Path(path).exists() and any(Path(path).samefile(file) for file in self.source.files)
            if in_source and stem(Path(path)) not in self.stage().passed_over:
                raise DataError(f"{quoted(path)} is part of the source, which is only read. Name another file.")
        except OSError as error:
            raise DataError(f"cannot write {quoted(path)}: {first_line(error)}. Name another file.") from error

    def check_open(self) -> None:
        """Raise if the catalog has been closed."""
        if self._closed:
            raise UsageError("this Database is closed. Call relpipe.connect again.")

    def close(self) -> None:
        self.answers.clear()
        while self._staged:
            self._staged.popitem()[1].engine.close()
        self._closed = True
