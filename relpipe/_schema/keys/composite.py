"""Discovering the foreign keys of several columns, which lead to a composite primary key."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from relpipe._core.names import words
from relpipe._core.schema import ForeignKey
from relpipe._engines.base import Engine
from relpipe._schema import vocabulary
from relpipe._schema.keys.joining import Tables, Usage, usage
from relpipe._schema.keys.likeness import SAME, Names
from relpipe._schema.staging import StagedTable
from relpipe._schema.vocabulary import is_own_id


def discover_composite(
    engine: Engine, tables: Tables, keys: Sequence[ForeignKey], names: Names
) -> tuple[list[ForeignKey], list[ForeignKey]]:
    """Return the keys to follow and the doubtful ones."""
    followed, doubtful = list[ForeignKey](), list[ForeignKey]()
    joined = {(key.table, key.references) for key in keys}
    taken = {(key.table, frozenset(key.columns)) for key in keys}
    for parent in sorted((it for it in tables.values() if it.primary_key[1:] and it.rows), key=_seniority):
        for key in _named_like(parent, tables, names):
            child, place = tables[key.table], (key.table, frozenset(key.columns))
            if place in taken or (child is not parent and (parent.name, child.name) in joined):
                continue
            found, rows = usage(engine, key, tables), min(it.filled for it in child.profiles_of(key.columns))
            if found.dangling > max(0.1 * rows, rows > 3) or (child.rows and not rows):
                continue
            if child.rows and _is_parent(key, found, tables, keys, names):
                followed.append(_widened(engine, key, tables, found.dangling))
                joined.add((key.table, key.references))
                taken.add(place)
            elif not found.dangling:
                doubtful.append(key)
    return followed, doubtful


def _seniority(table: StagedTable) -> tuple[object, ...]:
    """Of tables that share a key, the parent is the one that starts with it, and then the larger."""
    starts = set(list(table.profiles)[: len(table.primary_key)]) == set(table.primary_key)
    return not starts, -table.rows, len(table.name), table.name


def _is_parent(key: ForeignKey, found: Usage, tables: Tables, keys: Sequence[ForeignKey], names: Names) -> bool:
    """Tell a parent from a sibling, such as another table of each shop and year, or another list of pairs."""
    child, parent, subject = tables[key.table], tables[key.references], names.core(key.references)
    if names.core(child.name)[: len(subject)] == subject or any(
        is_own_id(parent.name, it) for it in parent.primary_key
    ):
        return True
    above = {column: it.references for it in keys if it.table == parent.name for column in it.columns}
    if any(it not in above and not vocabulary.mentions(it, vocabulary.CALENDAR) for it in parent.primary_key):
        leads_both = set(child.primary_key) == set(key.columns) and not _seniority(child)[0]
        return not (leads_both or (found.dangling and set(key.columns) < set(child.primary_key)))
    # What is made of other keys alone is a parent if it is a choice among their pairs, to which many rows keep.
    is_sparse = 4 * parent.rows < math.prod(it.distinct for it in parent.profiles_of(parent.primary_key))
    joins_two = len({above[it] for it in parent.primary_key if it in above}) > 1
    return is_sparse and joins_two and not found.dangling and found.fan_out >= 2 and child.rows > parent.rows


def _named_like(parent: StagedTable, tables: Tables, names: Names) -> Iterator[ForeignKey]:
    """Yield the keys whose columns are named like those of the parent's."""
    for child in (it for it in tables.values() if not it.lists_all_keys):
        for columns in itertools.product(*(_columns_like(it, parent, child, names) for it in parent.primary_key)):
            if len(set(columns)) == len(columns) and (child is not parent or columns != parent.primary_key):
                reason = "named like the composite key"
                yield ForeignKey(child.name, columns, parent.name, parent.primary_key, "discovered", reason)


def _columns_like(column: str, parent: StagedTable, child: StagedTable, names: Names) -> list[str]:
    """Return the child's columns with this one's name, or for the parent's own id those that point to the parent."""
    usable, its = [name for name in child.profiles if name not in child.ignored], words(column)
    if is_own_id(parent.name, column):
        ids = filter(vocabulary.is_id, usable)
        return [name for name in ids if names.of_key(name, child.name, parent.name, column).value >= SAME]
    same = [name for name in usable if words(name) == (*names.core(parent.name), *its)]
    same += [name for name in usable if words(name) == its]
    # Where each table has a prefix, c_d_id is like d_id, and l_partkey like ps_partkey.
    same += [name for name in usable if words(name)[1:] == its and len(words(name)[0]) < 3]
    same += [name for name in usable if its[1:] and words(name)[1:] == its[1:] and len(words(name)[0] + its[0]) < 5]
    return same[:1]


def _widened(engine: Engine, key: ForeignKey, tables: Tables, dangling: int) -> ForeignKey:
    """Add the periods that follow the key in both tables, since fewer columns may be unique by accident."""
    child, columns = tables[key.table], list(tables[key.references].profiles)
    for name in columns[max(map(columns.index, key.referenced_columns)) + 1 :]:
        wider = replace(key, columns=(*key.columns, name), referenced_columns=(*key.referenced_columns, name))
        is_period = name in child.profiles and vocabulary.mentions(name, vocabulary.PERIOD)
        if not is_period or usage(engine, wider, tables).dangling > dangling:
            break
        key = wider
    return key
