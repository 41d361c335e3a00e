"""The `into` option, which is the only write to a source, and the checks on what it must never replace."""

import dataclasses
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from relpipe._core.errors import DataError, UsageError
from relpipe._core.names import find_name, match_name, option, quoted
from relpipe._core.options import OutputOptions
from relpipe._io.cluster import spark_name
from relpipe._io.source import Contents, DependentView, Keys, Place, Sink, Source, mentions_table
from relpipe._io.writers import dependents
from relpipe._io.writers.stored_types import as_stored


@dataclass(frozen=True)
class WriteBack:
    """A table of the source that is to receive the results, and has passed the checks."""

    sink: Sink
    schema: str
    table: str
    replace: bool
    append: bool
    views: Sequence[DependentView] = ()  # over the table that is replaced
    types: Mapping[str, str] = dataclasses.field(default_factory=dict)  # of its columns, if it has views

    def check_columns(self, frame: pd.DataFrame) -> None:
        """Raise if a view over the table could not show predictions like these."""
        dependents.check_columns(frame, self.table, self.types, self.views)

    def write(self, frame: pd.DataFrame, keys: Keys, in_cluster: Any = None) -> bool:
        """Write the table, and return whether it changed: a run that was appended before is not added again.

        With the rows `in_cluster`, as a Spark DataFrame, `frame` may be only their header.
        """
        if self.append:
            keyed = dataclasses.replace(keys, primary=(*keys.primary, keys.run.time))
            return self.sink.append(frame if in_cluster is None else in_cluster, self.schema, self.table, keyed)
        self.check_columns(frame)
        kept = dependents.kept_types(frame, self.types, self.views)
        if in_cluster is None:
            rows = as_stored(frame, self.table, kept, keys.origins)
        else:
            rows = in_cluster.withColumns({name: in_cluster[spark_name(name)].cast(kept[name]) for name in kept})
        self.sink.write(rows, self.schema, self.table, keys, replace=self.replace, views=self.views)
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
    same = [key for key in contents.objects if key[0] == schema and key[1].casefold() == table.casefold()]
    if not same:
        return WriteBack(source.sink, schema, table, replace, append)
    existing = (schema, table) if (schema, table) in same else same[0]
    name, keyword = quoted(existing[1]), option("into")
    places = {table.name: table.qualified for table in source.tables if table.qualified}
    used = {places[found] for wanted in read if (found := match_name(wanted, [*places]))}
    _check_unread(existing, used, contents, "added to" if append else "replaced")
    if contents.objects[existing] is not None:
        raise DataError(f"{keyword}: {name} is a view or a virtual table, which is never replaced. Name a table.")
    _check_stands_alone(existing, contents, append=append)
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
    views = source.sink.views_over(*existing, contents) if replace else []
    types = source.sink.column_types(*existing) if views else {}
    return WriteBack(source.sink, *existing, replace, append, views, types)


def _split(into: str, contents: Contents) -> tuple[str, str]:
    """Split TABLE or SCHEMA.TABLE into its schema and its table."""
    prefix, dot, table = into.partition(".")
    if not dot:
        return contents.default_schema, into
    if not table:
        raise UsageError(f"{option('into')} takes TABLE or SCHEMA.TABLE, not {quoted(into)}.")
    return find_name(prefix, contents.schemas, f"{option('into')}: there is no schema"), table


def _check_unread(table: Place, read: Collection[Place], contents: Contents, changed: str) -> None:
    """Raise if the task reads any rows of a table, under whichever name."""
    own_rows = _with_parts(table, contents)
    for place in sorted(read, key=lambda place: (place != table, place)):
        if not own_rows.isdisjoint(_with_inputs(place, contents)):
            route = "" if place == table else f", by way of {quoted(place[1])}"
            raise DataError(
                f"{option('into')}: the task reads {quoted(table[1])}{route}, so it is never {changed}. "
                "Name another table."
            )


def _check_stands_alone(table: Place, contents: Contents, *, append: bool) -> None:
    """Raise if writing a table would damage another. Rows may be added to a partition or to its parent."""
    for part in contents.parts:
        if table not in (part.place, part.whole) or (append and part.role != "shadow table"):
            continue
        raise DataError(
            f"{option('into')}: {quoted(part.place[1])} is a {part.role} of {quoted(part.whole[1])}, so neither is "
            "replaced. Name another table."
        )


def _with_parts(table: Place, contents: Contents) -> set[Place]:
    """Return a table and its partitions or children, at any level."""
    direct = (part.place for part in contents.parts if part.whole == table)
    return {table}.union(*(_with_parts(place, contents) for place in direct))


def _with_inputs(start: Place, contents: Contents) -> set[Place]:
    """Return a table or view, and all whose rows show in it, directly or not.

    Any name that occurs in a view's definition counts, which errs on the safe side.
    """
    shown = {start}
    pending = [start]
    while pending:
        place = pending.pop()
        inputs = {part.place for part in contents.parts if part.whole == place}
        if definition := contents.objects.get(place):
            inputs |= {other for other in contents.objects if mentions_table(definition, other[1])}
        pending += inputs - shown
        shown |= inputs
    return shown
