"""Guessing which tables of a server are near the target's, so that only those need to be copied."""

from collections.abc import Mapping, Sequence

from relpipe._core.names import match_name, words
from relpipe._io.source import SourceTable
from relpipe._schema import vocabulary
from relpipe._schema.keys.likeness import Names
from relpipe._schema.schema_file import TableRules


def nearby_tables(
    start: str, tables: Sequence[SourceTable], rules: Mapping[str, TableRules], depth: int
) -> list[SourceTable]:
    """Return the tables that may be within `depth` steps of the table `start`.

    Only declared keys and names are used, since the point is to avoid reading the values.
    """
    names = Names(table.name for table in tables)
    parents = {table.name: _possible_parents(table, tables, rules[table.name], names) for table in tables}
    near = {start}
    for _ in range(max(depth, 1)):
        children = {name for name in parents if not near.isdisjoint(parents[name])}
        # A link table and the table beyond it are one step.
        near |= children | {parent for name in near | children for parent in parents.get(name, ())}
    return [table for table in tables if table.name in near]


def _possible_parents(table: SourceTable, tables: Sequence[SourceTable], rules: TableRules, names: Names) -> set[str]:
    """Return the tables that `table` refers to by a declared key, or may refer to by the names of its columns."""
    declared = rules.declared_keys(table)
    found = {match_name(key.references, [it.name for it in tables]) or key.references for key in declared}
    if rules.foreign_keys is not None:
        return found
    open_columns = [name for name in table.columns if not any(name in key.columns for key in declared)]
    is_link = not declared and sum(map(vocabulary.is_pair_end, open_columns)) >= 2
    stems = {vocabulary.stem(name) for name in open_columns if vocabulary.is_id(name)}
    is_polymorphic = any(words(name)[-1:] == ("type",) and words(name)[:-1] in stems for name in open_columns)
    for other in (other for other in tables if other is not table):
        key = next(iter(other.primary_key or other.columns), "id")
        if (
            is_link
            or is_polymorphic
            or any(names.of_key(name, table.name, other.name, key).value >= 0.5 for name in open_columns)
        ):
            found.add(other.name)
    return found
