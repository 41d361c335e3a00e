"""Walking the keys from the target table, and sorting the routes into direct and indirect paths."""

import itertools
from collections import deque
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from relpipe._core.names import distinct_names
from relpipe._core.schema import ForeignKey
from relpipe._schema.database import StagedDatabase


@dataclass(frozen=True)
class Hop:
    """One foreign key, crossed from its table to the parent (forward) or from the parent to it."""

    key: ForeignKey
    forward: bool
    many: bool  # whether one near row can meet several far rows
    fan_out: float
    start: tuple[str, tuple[str, ...]] | None = None  # other columns that name the same parent, to join from instead

    @property
    def near(self) -> tuple[str, tuple[str, ...]]:
        return self.start or self._end(child=self.forward)

    @property
    def far(self) -> tuple[str, tuple[str, ...]]:
        return self._end(child=not self.forward)

    def _end(self, *, child: bool) -> tuple[str, tuple[str, ...]]:
        return (self.key.table, self.key.columns) if child else (self.key.references, self.key.referenced_columns)


@dataclass(frozen=True)
class JoinPath:
    """An indirect path. The one without hops stands for the target table's own columns."""

    name: str
    table: str  # where it ends
    hops: tuple[Hop, ...] = ()

    @property
    def many(self) -> bool:
        return any(hop.many for hop in self.hops)

    @property
    def prefix(self) -> str:
        """What stands before the name of a column at its end."""
        return f"{self.name}." if self.hops else ""

    @property
    def converges(self) -> bool:
        """Whether rows can share its end: it fans out at most once, and not after going to a parent."""
        after_parent = itertools.dropwhile(lambda hop: not hop.forward, self.hops)
        return sum(hop.many for hop in self.hops) <= 1 and not any(hop.many for hop in after_parent)


@dataclass(frozen=True)
class DirectPath:
    """A path from the target's table to itself. Each row of `table` links the rows that its two keys name."""

    name: str  # both directions together
    forward: str
    backward: str
    table: str
    source: ForeignKey | None  # None where `table` is the target table, and each row is its own link's source
    target: ForeignKey


@dataclass(frozen=True)
class Paths:
    """All the paths of a task."""

    direct: tuple[DirectPath, ...]
    indirect: tuple[JoinPath, ...]  # nearest first, starting with the own columns
    keys: tuple[ForeignKey, ...]  # those that the task may follow
    too_many: bool  # whether the limit on paths ended the walk
    too_deep: frozenset[str]  # the tables that one more step would reach

    @property
    def tables(self) -> list[str]:
        return list(dict.fromkeys([*(path.table for path in self.indirect), *(path.table for path in self.direct)]))

    def without(self, tables: Collection[str]) -> "Paths":
        """Return the paths that touch none of some tables."""
        return replace(
            self,
            direct=tuple(path for path in self.direct if path.table not in tables),
            indirect=tuple(path for path in self.indirect if all(hop.far[0] not in tables for hop in path.hops)),
            keys=tuple(key for key in self.keys if key.table not in tables and key.references not in tables),
        )


def find_paths(database: StagedDatabase, table: str, column: str, *, depth: int, most: int) -> Paths:
    """Walk the keys breadth first, up to `depth` steps and `most` paths.

    A key that holds the target column is cut, and so are views over its table.
    No path crosses a key twice, or returns to the target's table.
    """
    views = views_over(database, table)
    keys = [
        key
        for key in database.keys
        if views.isdisjoint((key.table, key.references))
        and not (key.table == table and column in (*key.columns, *dict(key.where)))
        and not (key.references == table and column in key.referenced_columns)
    ]
    direct = tuple(_direct_paths(database, table, keys)) if depth else ()
    # Nothing that crosses a direct link is content, so no indirect path enters a table of direct links.
    closed = {
        table,
        *(path.table for path in direct),
        *(name for name, each in database.tables.items() if not each.rows),
    }
    referenced = {key.references for key in keys}
    link_tables = {
        name
        for name in database.tables
        if name not in referenced and len({key.columns for key in keys if key.table == name}) > 1
    }

    found = [JoinPath(table, table)]
    queue = deque([(found[0], 0)])
    too_deep: set[str] = set()
    while queue and len(found) <= most + 1:
        path, steps = queue.popleft()
        for hop in hops_from(database, path.table, keys):
            if hop.far[0] in closed or any(hop.key == earlier.key for earlier in path.hops):
                continue
            leaves_link = hop.forward and path.table in link_tables and bool(path.hops)
            if steps >= depth and not leaves_link:
                too_deep.add(hop.far[0])
                continue
            name = (f"{path.name}." if path.hops else "") + hop_name(hop, keys)
            found.append(JoinPath(name, hop.far[0], (*path.hops, hop)))
            if leaves_link:
                queue.appendleft((found[-1], steps))
            else:
                queue.append((found[-1], steps + 1))
    return Paths(direct, tuple(found[: most + 1]), tuple(keys), len(found) > most + 1, frozenset(too_deep))


def views_over(database: StagedDatabase, table: str) -> set[str]:
    """Return the source's views that read a table, and so may repeat its labels, unless their keys are declared."""
    children = {name for name, staged in database.tables.items() if table in staged.source.inherits}
    found, count = {table, *children}, 0
    while count < (count := len(found)):
        found |= {name for name, it in database.tables.items() if not found.isdisjoint(it.source.reads)}
    return {name for name in found - {table} if database.tables[name].rules.foreign_keys is None}


def hops_from(database: StagedDatabase, table: str, keys: Sequence[ForeignKey]) -> Iterator[Hop]:
    for key in (each for each in keys if each.table == table):
        yield Hop(key, forward=True, many=key.list, fan_out=database.keys[key].per_row if key.list else 1)
    for key in (each for each in keys if each.references == table):
        one_to_one = set(key.columns) == set(database.tables[key.table].primary_key) and key.match == "exact"
        yield Hop(key, forward=False, many=not one_to_one, fan_out=database.keys[key].fan_out)


def hop_name(hop: Hop, keys: Sequence[ForeignKey]) -> str:
    """Name a hop after the far table or, where several keys join the two tables, after the key."""
    ends = {hop.key.table, hop.key.references}
    if len(ends) == 2 and sum({key.table, key.references} == ends for key in keys) == 1:
        return hop.far[0]
    return key_name(hop.key) if hop.forward else f"{hop.key.table}[{key_name(hop.key)}]"


def key_name(key: ForeignKey) -> str:
    """Name a key after its columns, and a polymorphic one after its type too."""
    return "+".join(key.columns) + "".join(f"[{value}]" for _, value in key.where)


def _direct_paths(database: StagedDatabase, table: str, keys: Sequence[ForeignKey]) -> Iterator[DirectPath]:
    for key in (each for each in keys if each.table == each.references == table):
        yield DirectPath(f"{table}.{key_name(key)}", key_name(key), f"{table}[{key_name(key)}]", table, None, key)
    # Where the target table extends another one to one, a link between two of those rows is one between two of ours.
    primary = database.tables[table].primary_key
    extended = {
        (key.references, key.referenced_columns) for key in keys if key.table == table and key.columns == primary
    }
    for name, link in database.tables.items():
        ends = [
            key if key.references == table else replace(key, references=table, referenced_columns=primary)
            for key in keys
            if key.table == name != table
            and (key.references == table or (key.references, key.referenced_columns) in extended)
        ]
        ends.sort(key=lambda key: list(link.profiles).index(key.columns[0]))
        for source, target in itertools.combinations(ends, 2):
            if source.list and target.list:  # every pair of their items would be a link
                continue
            both = name if len(ends) == 2 else f"{name}[{key_name(source)},{key_name(target)}]"
            yield DirectPath(both, f"{both}.{key_name(target)}", f"{both}.{key_name(source)}", name, source, target)


def view_names(names: Sequence[str]) -> list[str]:
    """Turn path names into view names that need no quotes: join_wrote_author for wrote.author."""
    plain = ("".join(each if each.isalnum() else "_" for each in name).strip("_") for name in names)
    return distinct_names(f"join_{name}" for name in plain)
