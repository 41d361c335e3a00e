"""The plan of a task's features: which attributes each path gives, and which of them fit within the limit on size."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from relpipe._core import log
from relpipe._core.names import listed
from relpipe._engines import sql
from relpipe._features.attributes import NUMERIC_AGGREGATES, Attribute
from relpipe._features.kinds import FEATURE_KINDS
from relpipe._schema.database import StagedDatabase
from relpipe._schema.kinds import FEW_VALUES
from relpipe._task.paths import JoinPath, key_name
from relpipe._task.task import Task
from relpipe._task.timing import Timing

_LEAST_CELLS = 15_000_000
_CELLS_PER_VALUE = 5


@dataclass(frozen=True)
class Plan(Task):
    """A task with the attributes that its features are made from."""

    attributes: Sequence[Attribute]  # an attribute's number in SQL is its place here
    added: Sequence[str] = ()  # the columns that a transform adds to `_rows`


def plan_features(task: Task, max_cells: int | None) -> Plan:
    """Choose the nearest attributes that fit within `max_cells`. A row's own columns always do."""
    database = task.database
    values = sum(table.rows * len(table.profiles) for table in database.tables.values())
    limit = max_cells or max(_LEAST_CELLS, _CELLS_PER_VALUE * values)
    room: float = limit
    kept: list[Attribute] = []
    cut: list[str] = []
    for path in task.paths.indirect:
        worthwhile = filter(partial(_is_worthwhile, database), attributes_of(task, path))
        costs = {each: _cells(database, each, task.timing) if path.hops else 0 for each in worthwhile}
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
    return Plan(**vars(task), attributes=kept)


def _is_worthwhile(database: StagedDatabase, attribute: Attribute) -> bool:
    """Leave out the many entities beyond a parent: a publisher's customers say no more than which publisher it is."""
    column = database.columns[attribute.path.table].get(attribute.column or "")
    return not (column and column.kind == "entity" and not attribute.path.converges and attribute.distinct > FEW_VALUES)


def attributes_of(task: Task, path: JoinPath) -> Iterator[Attribute]:
    """Yield every attribute that a path can give: its row count, and those of its last table's columns and keys."""
    database, paths, target = task.database, task.paths, task.target.column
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
        profile = table.profiles[column.name]
        plain = Attribute(prefix + column.name, path, "category", column.name, distinct=profile.distinct)
        for kind in (kind for kind, column_kinds in FEATURE_KINDS.items() if column.kind in column_kinds):
            for attribute in kind(plain, column, profile):
                yield replace(attribute, number=weight) if attribute.links else attribute
    for key in own_keys:
        if len(key.columns) > 1 and path.converges and key.references not in passed:
            name, distinct = prefix + key_name(key), database.tables[key.references].rows
            yield Attribute(name, path, "category", None, table.key(key.columns), distinct=distinct, links=True)


def _cells(database: StagedDatabase, attribute: Attribute, timing: Timing) -> float:
    """Estimate, from the keys' fan-out, the largest relation on the way back along an attribute's path."""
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
    aggregates = len(NUMERIC_AGGREGATES.get(attribute.form, ())) or (2 if attribute.form == "category" else 1)
    return max(size * aggregates if attribute.path.many else size, largest)
