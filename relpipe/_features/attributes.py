"""What each path contributes, and how much of it fits within the limit on size."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from relpipe._core import log
from relpipe._core.names import listed
from relpipe._core.schema import Column
from relpipe._engines import sql
from relpipe._engines.sql import Sql
from relpipe._schema.database import StagedDatabase
from relpipe._schema.kinds import FEW_VALUES
from relpipe._schema.profiles import Profile
from relpipe._task.paths import JoinPath, Paths, key_name
from relpipe._task.timing import Timing

_LEAST_CELLS = 15_000_000
_CELLS_PER_VALUE = 5
_ITEMS_GUESSED_PER_LIST = 5


@dataclass(frozen=True)
class Attribute:
    """One column of a path's last table, or the count of the path's rows."""

    name: str
    path: JoinPath
    form: Literal["number", "date", "category", "items", "rows"]
    column: str | None
    category: Sql = sql.NULL
    number: Sql = sql.NULL
    unit: float = 1.0
    distinct: float = 1
    per_row: float = 1
    links: bool = False  # whether rows that share a value are neighbors
    content: bool = True
    flag: bool = False  # whether being true or not says it all
    counted: bool = False  # whether it has Count and Mode even if no row reaches a category twice

    @property
    def many(self) -> bool:
        return self.path.many or self.form in ("items", "rows")

    @property
    def weighted(self) -> bool:
        return self.links and self.many and self.number != sql.NULL


def plan_attributes(
    database: StagedDatabase, paths: Paths, target: str, timing: Timing, max_cells: int | None
) -> list[Attribute]:
    """The nearest attributes that fit. A row's own columns always do."""
    values = sum(table.rows * len(table.profiles) for table in database.tables.values())
    limit = max_cells or max(_LEAST_CELLS, _CELLS_PER_VALUE * values)
    room: float = limit
    kept: list[Attribute] = []
    cut: list[str] = []
    for path in paths.indirect:
        worthwhile = filter(partial(_is_worthwhile, database), attributes_of(database, paths, path, target))
        costs = {each: _cells(database, each, timing) if path.hops else 0 for each in worthwhile}
        for attribute in sorted(costs, key=lambda each: (costs[each], each.name)):
            if costs[attribute] <= room:
                room -= costs[attribute]
                kept.append(attribute)
            else:
                cut.append(attribute.name)
    if cut:
        log.warn(
            f"Left out {listed(cut, 4)}: past the limit of {limit:,} aggregate cells. Raise --max-cells to keep them."
        )
    return kept


def _is_worthwhile(database: StagedDatabase, attribute: Attribute) -> bool:
    """Which customers a paper's publisher has says no more than which publisher it is."""
    column = database.columns[attribute.path.table].get(attribute.column or "")
    return not (column and column.kind == "entity" and not attribute.path.converges and attribute.distinct > FEW_VALUES)


def attributes_of(database: StagedDatabase, paths: Paths, path: JoinPath, target: str) -> Iterator[Attribute]:
    table, home = database.tables[path.table], paths.indirect[0].table
    prefix = f"{path.name}." if path.hops else ""
    if path.hops and not path.hops[-1].forward:
        yield Attribute(path.name, path, "rows", None, number=sql.literal(1))

    # A key back to a table on the way here only names the rows that the path came through, or links target rows.
    passed = {home, *(hop.near[0] for hop in path.hops)}
    unused = set(path.hops[-1].far[1] if path.hops else [target])
    own_keys = [key for key in paths.keys if key.table == path.table]
    unused |= {name for key in own_keys if key.references in passed for name in key.columns}
    columns = [column for column in database.columns[path.table].values() if column.name not in unused]
    weights = [table.profiles[each.name].as_number(sql.name(each.name)) for each in columns if each.kind == "weight"]
    weight = sql.text("coalesce({it}, 1)", it=weights[0]) if weights and path.many else sql.NULL
    for column in columns:
        for attribute in _of_column(path, prefix, column, table.profiles[column.name]):
            yield replace(attribute, number=weight) if attribute.links else attribute
    for key in own_keys:
        if len(key.columns) > 1 and path.converges and key.references not in passed:
            distinct = database.tables[key.references].rows
            yield Attribute(
                prefix + key_name(key),
                path,
                "category",
                None,
                table.key(key.columns),
                distinct=distinct,
                links=True,
            )


def _of_column(path: JoinPath, prefix: str, column: Column, profile: Profile) -> Iterator[Attribute]:
    name, value = prefix + column.name, sql.name(column.name)
    plain = Attribute(name, path, "category", column.name, distinct=profile.distinct)
    if column.kind in ("number", "weight"):
        yield replace(plain, form="number", number=profile.as_number(value), unit=_unit(profile), distinct=1)
    elif column.kind == "date":
        yield replace(plain, name=f"days({name})", form="date", number=profile.as_number(value), distinct=1)
        if not path.hops and profile.family == "date":
            yield replace(plain, name=f"month({name})", category=sql.text("month({it})", it=value))
            yield replace(plain, name=f"weekday({name})", category=sql.text("isodow({it})", it=value))
    elif column.kind in ("text", "list"):
        items = profile.as_items(value, column.separator)
        per_row = profile.words if column.kind == "text" else _ITEMS_GUESSED_PER_LIST
        yield replace(plain, form="items", category=items, distinct=profile.distinct * per_row, per_row=per_row)
    elif column.kind in ("category", "boolean", "entity", "group"):
        group = column.kind == "group" and not path.hops
        shared = column.kind in ("entity", "group") and path.converges
        yield replace(
            plain, category=profile.as_text(value), links=shared, content=not group, flag=column.kind == "boolean"
        )


def _unit(profile: Profile) -> float:
    """Sums are kept to twelve decimal places, so very large or very small numbers are summed in their own unit."""
    largest = max(abs(profile.low), abs(profile.high))
    return 1.0 if largest == 0 or 1e-3 <= largest <= 1e12 else 10.0 ** math.floor(math.log10(largest))


def _cells(database: StagedDatabase, attribute: Attribute, timing: Timing) -> float:
    """An estimate, from the keys' fan-out, of the largest relation on the way back along the path."""
    hops = attribute.path.hops
    reached = attribute.per_row
    size = database.tables[attribute.path.table].rows * reached
    largest, timed = 0.0, False
    for hop in reversed(hops):
        timed = timed or hop.far[0] in timing.columns
        reached *= hop.fan_out
        # Rows with different times cannot be merged until the last step.
        per_row = reached if timed and hop is not hops[0] else min(reached, attribute.distinct)
        spread = database.tables[hop.near[0]].rows * per_row
        # Only handing a parent's cells to each of its children makes more of them.
        size = spread if hop.forward else min(size, spread)
        largest = max(largest, size if hop.forward else 0)
    aggregates = {"number": 4, "date": 3, "category": 2}.get(attribute.form, 1) if attribute.path.many else 1
    return max(size * aggregates, largest)
