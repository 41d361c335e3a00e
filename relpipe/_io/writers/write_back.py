"""The `into` option, which is the only write to a source, and the checks on what it must never replace."""

import dataclasses
from collections.abc import Collection
from dataclasses import dataclass

import pandas as pd

from relpipe._core.errors import DataError, UsageError
from relpipe._core.names import find_name, match_name, option, quoted
from relpipe._core.options import OutputOptions
from relpipe._io.source import Contents, Keys, Sink, Source, mentions_table


@dataclass(frozen=True)
class WriteBack:
    """A table of the source that is to receive the results, and has passed the checks."""

    sink: Sink
    schema: str
    table: str
    replace: bool
    append: bool

    def write(self, frame: pd.DataFrame, keys: Keys) -> bool:
        """Write the table, and return whether it changed: a run that was appended before is not added again."""
        if self.append:
            keyed = dataclasses.replace(keys, primary=(*keys.primary, frame.columns[-2]))
            return self.sink.append(frame, self.schema, self.table, keyed)
        self.sink.write(frame, self.schema, self.table, keys, replace=self.replace)
        return True


def check_options(options: OutputOptions) -> None:
    """Raise a `UsageError` unless `into`, `replace` and `append` make sense, whatever the source."""
    into, replace = options.into, options.replace
    if options.append and (into is None or replace):
        raise UsageError(
            f"{option('append', True)} goes with {option('into', 'TABLE')}, and not with {option('replace', True)}."
        )
    if into is None and replace:
        raise UsageError(
            f"{option('replace', True)} goes with {option('into', 'TABLE')}. "
            f"A file named by {option('output')} is always replaced."
        )
    if into is not None and (not isinstance(into, str) or not into.strip() or "\0" in into):
        raise UsageError(f"{option('into')} takes the name of a table, not {into!r}.")


def plan_write_back(source: Source, options: OutputOptions, read: Collection[str]) -> WriteBack | None:
    """Check, before any work is done, that the table `into` may be written. `read` names the task's tables."""
    into, replace, append = options.into, options.replace, options.append
    if into is None:
        return None
    if source.sink is None:
        raise UsageError(
            f"{option('into')} needs a source that is a DuckDB, SQLite, PostgreSQL or MySQL database, or a catalog. "
            f"Use {option('output', 'FILE')}."
        )
    contents = source.sink.contents()
    schema, table = _split(into.strip(), contents)
    same = (key for key in contents.objects if key[0] == schema and key[1].casefold() == table.casefold())
    existing = next(same, None)
    if existing is None:
        return WriteBack(source.sink, schema, table, replace, append)
    name, keyword = quoted(existing[1]), option("into")
    places = {table.name: table.qualified for table in source.tables if table.qualified}
    used = {places[found] for wanted in read if (found := match_name(wanted, [*places]))}
    if existing in _with_view_inputs(used, contents):
        changed = "added to" if append else "replaced"
        raise DataError(f"{keyword}: the task reads {name}, so it is never {changed}. Name another table.")
    if contents.objects[existing] is not None:
        raise DataError(f"{keyword}: {name} is a view, which is never replaced. Name a table.")
    for key in (key for child in source.tables for key in child.foreign_keys if places.get(key.references) == existing):
        raise DataError(f"{keyword}: a key of {quoted(key.table)} refers to {name}. Name another table.")
    earlier = next((it for it in source.tables if it.qualified == existing), None)
    if append and earlier and not earlier.stored and not any(it.startswith("run_at") for it in earlier.primary_key):
        raise DataError(
            f"{option('append')}: the table {name} was made otherwise, with no run_at in its key. Name another."
        )
    if not (replace or append):
        fix = f"Pass {option('replace', True)} to replace it, or name another."
        raise DataError(f"{keyword}: the table {name} already exists. {fix}")
    return WriteBack(source.sink, *existing, replace, append)


def _split(into: str, contents: Contents) -> tuple[str, str]:
    """Split TABLE or SCHEMA.TABLE into its schema and its table."""
    prefix, dot, table = into.partition(".")
    if not dot:
        return contents.default_schema, into
    if not table:
        raise UsageError(f"{option('into')} takes TABLE or SCHEMA.TABLE, not {quoted(into)}.")
    return find_name(prefix, contents.schemas, f"{option('into')}: there is no schema"), table


def _with_view_inputs(read: set[tuple[str, str]], contents: Contents) -> set[tuple[str, str]]:
    """Add the tables and views that the given views read, directly or not.

    Any name that occurs in a view's definition counts, which errs on the safe side.
    """
    pending = list(read)
    while pending:
        definition = contents.objects.get(pending.pop()) or ""
        named = {key for key in contents.objects if mentions_table(definition, key[1])}
        pending += named - read
        read = read | named
    return read
