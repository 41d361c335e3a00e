"""The columns that may be either end of a key, and how much of each one's values each unique column holds."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from relpipe._core.names import words
from relpipe._engines import sql
from relpipe._engines.base import Engine
from relpipe._engines.sql import Sql
from relpipe._schema import vocabulary
from relpipe._schema.keys.joining import items_of, loosened
from relpipe._schema.profiles import Profile, batches, stacked
from relpipe._schema.staging import StagedTable

SAMPLE = 200  # different values of a column
_AT_ONCE, _LARGE = 4, 100_000  # columns, of tables of more rows, since each holds its different values in memory
_MOSTLY = 0.75


@dataclass(frozen=True, eq=False)
class End:
    """A column as one end of a key. It may stand for the items of its lists, or for just the rows of one type."""

    table: StagedTable
    column: str
    is_list: bool = False
    where: tuple[str, str] | None = None  # the column of the type, and its value
    named: str = ""  # what that value calls the table

    @cached_property
    def profile(self) -> Profile:
        """The column's profile. Text that is mostly integers counts as integers, which fit by chance as easily."""
        found = self.table.profiles[self.column]
        return replace(found, family="whole") if found.integers >= _MOSTLY * found.distinct > 0 else found

    @cached_property
    def unique(self) -> bool:
        return self.profile.distinct == self.profile.filled > 0 and not (self.is_list or self.where)

    @cached_property
    def is_id(self) -> bool:
        """Whether it is named like a key. A bare "number" may be one of a car or a house."""
        return vocabulary.is_id(self.column) and words(self.column) not in (("number",), ("num",), ("no",), ("numero",))

    @cached_property
    def own_id(self) -> bool:
        """Whether the column is named as its table's key."""
        return vocabulary.is_own_id(self.table.name, self.column)

    @cached_property
    def counts(self) -> bool:
        """Whether its values are 1, 2, 3 and so on, with hardly a gap."""
        return (
            self.profile.family == "whole" and self.profile.low <= 1 and self.profile.span < 1.1 * self.profile.distinct
        )

    @cached_property
    def is_bare(self) -> bool:
        """Whether it is an integer that is named just as an id."""
        return self.profile.family == "whole" and not vocabulary.stem(self.column)

    @cached_property
    def leads(self) -> bool:
        """Whether it is, or could be, what identifies its table's rows."""
        table, columns = self.table, list(self.table.profiles)
        if table.primary_key:
            return (self.column,) == table.primary_key
        own = [name for name in columns if vocabulary.is_own_id(table.name, name)]
        return self.column in (own[:1] or [columns[0], *[*filter(vocabulary.is_id, columns)][:1]])

    @property
    def value(self) -> Sql:
        value = self.table.key([self.column])
        if self.where:
            kind = self.table.profiles[self.where[0]].as_text(sql.name(self.where[0]))
            return sql.text(
                "case when {kind} = {wanted} then {value} end", kind=kind, wanted=self.where[1], value=value
            )
        return value


class Fit(NamedTuple):
    """What a unique column holds of a sample of another's values."""

    sampled: int
    exact: int
    found: int  # without regard to letter case and padding
    share_of_rows: float
    low: float  # of the integers that were found
    high: float
    by_chance: int  # how many of those integers, each plus one, it holds too
    longest: int  # in characters

    @property
    def share(self) -> float:
        return min(self.found / self.sampled, 1)


def find_fits(engine: Engine, children: Sequence[End], parents: Sequence[End]) -> dict[End, dict[End, Fit]]:
    """Look up a sample of every child's values in all parents at once."""
    fits: dict[End, dict[End, Fit]] = defaultdict(dict)
    if not children or not parents:
        return fits
    samples = sql.name("_keys", "samples")
    engine.run(sql.text("create schema if not exists {it}", it=sql.name("_keys")))
    of_small, of_large = (
        [it for ends, it in _values(children) if (ends[0].table.rows > _LARGE) == large] for large in (False, True)
    )
    parts = [of_small, *(of_large[start : start + _AT_ONCE] for start in range(0, len(of_large), _AT_ONCE))]
    for at, part in enumerate(filter(None, parts)):
        drawn = sql.step("keys/samples", values=sql.union(part), most=SAMPLE)
        engine.materialize(samples, sql.union([sql.select_all(samples), drawn]) if at else drawn)
    keys = sql.union([values for _, values in _values(parents, counted=False)])
    select = sql.step("keys/inclusion", samples=samples, keys=keys, loose=loosened(sql.name("value")))
    for child, parent, *found in sorted(engine.rows(select)):
        if (children[child].table, children[child].column) != (parents[parent].table, parents[parent].column):
            fits[children[child]][parents[parent]] = Fit(*found)
    engine.run(sql.text("drop schema {it} cascade", it=sql.name("_keys")))
    return fits


def _values(ends: Sequence[End], *, counted: bool = True) -> Iterator[tuple[Sequence[End], Sql]]:
    """Yield SELECTs of the ends' values as text, each with the end's place and, if `counted`, its number of rows."""
    places, by_table = {end: at for at, end in enumerate(ends)}, defaultdict(list)
    for end in ends:
        by_table[end.table.name, end if end.is_list else None].append(end)
    for its in by_table.values():
        for some in batches(its, its[0].table.rows):
            first, text = some[0], "cast({it} as varchar)"
            if first.is_list:
                values = {places[first]: sql.text("unnest({it})", it=items_of(first.table, first.column))}
            else:
                values = {places[it]: sql.text(text, it=it.value) if len(some) > 1 else it.value for it in some}
            cells = stacked(first.table.relation, values)
            if counted or not all(it.unique for it in some):
                most = 2 * SAMPLE if counted and len(some) == 1 and first.table.rows > _LARGE else None
                limit = sql.text("order by hash(cells.value), cells.value limit {it}" if most else "", it=most)
                if most and not (first.where or first.is_list) and (every := first.profile.distinct // (2 * most)) > 1:
                    cells = sql.text(
                        "select * from ({it}) as cells where hash(value) % {every} = 0", it=cells, every=every
                    )
                yield some, sql.step("keys/counted", cells=cells, limit=limit)
            else:
                yield (
                    some,
                    sql.text(
                        "select number, cast(value as varchar) as value, 1 as cells from ({it}) as cells", it=cells
                    ),
                )
