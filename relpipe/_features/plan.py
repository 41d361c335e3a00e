"""The plan of a task's features: which attributes each path gives, and which of them fit within the limit on size."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from relpipe._core import log
from relpipe._core.names import listed, option
from relpipe._core.options import TaskOptions
from relpipe._core.schema import Column
from relpipe._engines import sql
from relpipe._engines.sql import Sql
from relpipe._features.attributes import NUMERIC_AGGREGATES, Attribute, content_columns, tables_passed
from relpipe._features.column_sets import ColumnSet, find_column_sets
from relpipe._features.column_sets.places import Coordinates
from relpipe._features.cycles import CoveredCycles, cycles_of, local_time
from relpipe._features.embeddings import embedding_attributes
from relpipe._features.embeddings.model import Embedder
from relpipe._features.history.planning import plan_history
from relpipe._features.history.series import Series
from relpipe._features.kinds import FEATURE_KINDS
from relpipe._features.texts import MOST_TEXTS, is_worth_spelling, source_of
from relpipe._features.wording import describe_age
from relpipe._paths.paths import JoinPath, key_name
from relpipe._paths.timing import Timing
from relpipe._questions.task import Task
from relpipe._schema.database import StagedDatabase
from relpipe._schema.disguised import vector_length
from relpipe._schema.keys.joining import child_value, items_of
from relpipe._schema.numbers.codes import FEW_VALUES
from relpipe._schema.row_names import key_of

_LEAST_CELLS = 15_000_000
_CELLS_PER_VALUE = 5
_MOST_CELLS_OF_A_BAG = 300_000
_UNSPACED = 0.05  # of a column's values, from which its pairs of characters are features
_ROW_GROUP = 122_880  # rows, which one of DuckDB's threads reads together


@dataclass(frozen=True)
class Plan(Task):
    """A task with the attributes that its features are made from."""

    attributes: Sequence[Attribute]  # an attribute's number in SQL is its place here
    history: Sequence[Series]  # whose features are among the attributes
    added: Sequence[str] = ()  # the columns that a transform adds to `_rows`
    embedder: Embedder | None = None
    column_sets: Sequence[ColumnSet] = ()

    @property
    def own_columns(self) -> set[str]:
        """The columns of the target's table that attributes are made from."""
        own = (it for it in self.attributes if it.column and it.path.table == self.target.table.name)
        return {column for it in own for column in (str(it.column), *it.also)}

    @property
    def is_small(self) -> bool:
        """Whether every table has so few rows that DuckDB reads it on one core."""
        return all(table.rows <= _ROW_GROUP for table in self.database.tables.values())

    def without_links_from_places(self) -> "Plan":
        sets = [replace(it, neighbors=0) if isinstance(it, Coordinates) else it for it in self.column_sets]
        return replace(self, column_sets=sets)

    def with_texts(self, read: Collection[str]) -> "Plan":
        """Return the plan without the attributes of whole texts, but for those that are `read`."""
        return replace(self, attributes=[it for it in self.attributes if it.form != "text" or source_of(it) in read])


def plan_features(task: Task, options: TaskOptions, embedder: Embedder | None = None) -> Plan:
    """Choose the nearest attributes that fit within the limit on cells. A row's own columns always do."""
    database, max_cells = task.database, options.max_cells
    column_sets, coverage = list(find_column_sets(task, options)), CoveredCycles(task)
    values = sum(table.rows * len(table.profiles) for table in database.tables.values())
    limit = max_cells or max(_LEAST_CELLS, _CELLS_PER_VALUE * values)
    room: float = limit
    kept: list[Attribute] = []
    cut: list[str] = []
    for path in task.paths.indirect:
        possible = embedding_attributes(task, attributes_of(task, path, column_sets), embedder)
        worthwhile = (_as_covered(task, coverage, it) for it in possible if _is_worthwhile(task, coverage, it))
        costs = {each: _cells(database, each, task.timing) if path.hops else 0 for each in worthwhile}
        for attribute in sorted(costs, key=lambda each: (costs[each], _is_code(task, each), each.name)):
            if attribute.form == "text" and sum(it.form == "text" for it in kept) >= MOST_TEXTS:
                continue
            if costs[attribute] <= room:
                room -= costs[attribute]
                kept.append(attribute)
            else:
                cut.append(attribute.name)
    if cut:
        log.warn(
            f"Left out {listed(cut, 4)}: past the limit of {limit:,} aggregate cells. Raise --max-cells to keep them."
        )
    if embedder and not any(it.embedded for it in kept):
        log.warn(f"{option('embed')} changes nothing, since no text column is read. `relpipe schema` gives the kinds.")
        embedder = None
    history = plan_history(task, max_cells)
    attributes = [*kept, *history_attributes(task, history)]
    return Plan(**vars(task), attributes=attributes, history=history, embedder=embedder, column_sets=column_sets)


def _is_code(task: Task, attribute: Attribute) -> bool:
    """Return whether an attribute spells out a column that is no free text. Free text goes first."""
    return (
        attribute.form == "text" and task.database.columns[attribute.path.table][str(attribute.column)].kind != "text"
    )


def _is_worthwhile(task: Task, coverage: CoveredCycles, attribute: Attribute) -> bool:
    """Leave out the many entities beyond a parent: a publisher's customers say no more than which publisher it is.

    Where labels sum up events, history covers the timed tables. Of those,
    keep only what that lacks: words and many categories, if cheap.
    """
    database, path = task.database, attribute.path
    if attribute.column in task.timing.of(path.table).overwritten:
        return False
    if attribute.cycle:
        return coverage.keeps(attribute)
    if attribute.form == "text":
        return is_worth_spelling(task, attribute)
    if attribute.for_unspaced and database.tables[path.table].profiles[str(attribute.column)].unspaced < _UNSPACED:
        return False
    if task.question.events and path.many and any(map(task.timing.is_timed, path.hops[1:])):
        is_bag = attribute.form in ("items", "vector") or (
            attribute.form == "category" and attribute.distinct > FEW_VALUES
        )
        if not is_bag or _cells(database, attribute, task.timing) > _MOST_CELLS_OF_A_BAG:
            return False
    column = database.columns[attribute.path.table].get(attribute.column or "")
    return not (column and column.kind == "entity" and not attribute.path.converges and attribute.distinct > FEW_VALUES)


def _as_covered(task: Task, coverage: CoveredCycles, attribute: Attribute) -> Attribute:
    """Where rows to predict are later, a cycle of the row's own time says something only once it has come round."""
    if attribute.cycle and task.timing.is_calendar(attribute.path.table, str(attribute.column)):
        return replace(attribute, content=not attribute.path.hops and coverage.recurs(attribute))
    return attribute


def attributes_of(task: Task, path: JoinPath, column_sets: Sequence[ColumnSet]) -> Iterator[Attribute]:
    """Yield every attribute that a path can give: its row count, and those of its last table's columns and keys."""
    if path.hops and not path.hops[-1].forward:  # it ends at children, which can be counted
        yield Attribute(path.name, path, "rows", None, number=sql.literal(1))
    columns = content_columns(task, path)
    link_weight = _link_weight(task, path, columns)
    for column in columns:
        for attribute in _of_column(task, path, column):
            # An attribute that `links` makes neighbors of the examples that share one of its values.
            if attribute.links and task.question.links_examples:
                yield from _in_time(task, replace(attribute, number=link_weight))
            else:
                yield from _in_time(task, replace(attribute, links=False))
    for column_set in (it for it in column_sets if it.path == path.name):
        yield from column_set.attributes(task, path)
    if path.converges:  # several examples can reach the same value
        if task.question.links_examples:
            yield from _pooled(task, path, columns)
        yield from _of_compound_keys(task, path)


def _link_weight(task: Task, path: JoinPath, columns: Sequence[Column]) -> Sql:
    """Return the SQL of a link's weight: the first column of weights on a path to many rows, and otherwise NULL."""
    weights = [column.name for column in columns if column.kind == "weight"]
    if not weights or not path.many:
        return sql.NULL
    profile = task.database.tables[path.table].profiles[weights[0]]
    return sql.text("coalesce({weight}, 1)", weight=profile.as_number(sql.name(weights[0])))


def _of_column(task: Task, path: JoinPath, column: Column) -> Iterator[Attribute]:
    """Yield what each feature kind that suits a column makes of it."""
    profile = task.database.tables[path.table].profiles[column.name]
    known_from = task.timing.known_from(path.table, column.name) if path.hops else None
    name = path.prefix + column.name
    plain = Attribute(name, path, "category", column.name, distinct=profile.distinct, known_from=known_from)
    for feature_kind, column_kinds in FEATURE_KINDS.items():
        if column.kind not in column_kinds:
            continue
        for attribute in feature_kind(plain, column, profile):
            yield _measured(task, attribute) if attribute.form == "vector" else _as_key(task, attribute)
    if column.kind == "date" and profile.family == "date":
        zone = task.database.tables[path.table].zones.get(column.name)
        yield from cycles_of(plain, local_time(sql.name(column.name), zone))


def _of_compound_keys(task: Task, path: JoinPath) -> Iterator[Attribute]:
    """Yield a category for each key of a path's last table that no single column spells, unless it leads back."""
    tables = task.database.tables
    passed = tables_passed(task, path)
    for key in task.paths.keys:
        is_compound = len(key.columns) > 1 or key.where  # a polymorphic key also reads the column that names its table
        if key.table != path.table or key.references in passed or not is_compound:
            continue
        value = child_value(tables, key) if key.where else tables[path.table].key(key.columns)
        name = path.prefix + key_name(key)
        parents = tables[key.references].rows
        yield Attribute(name, path, "category", None, value, distinct=parents, links=task.question.links_examples)


def _measured(task: Task, vector: Attribute) -> Attribute:
    """Give a vector its length."""
    length = vector_length(task.database.engine, task.database.tables[vector.path.table], str(vector.column))
    return replace(vector, distinct=length, per_row=length)


def _pooled(task: Task, path: JoinPath, columns: Sequence[Column]) -> Iterator[Attribute]:
    """Yield one more path for numbered columns of one role: actor_1 of one row may be actor_3 of another."""
    table, roles = task.database.tables[path.table], defaultdict(list)
    for column in (it for it in columns if it.kind == "entity" and re.search(r"\d", it.name)):
        key = key_of(task.database, path.table, column.name)
        if not (path.hops and task.timing.known_from(path.table, column.name)):
            roles[re.sub(r"\d+", "*", column.name), key and key.references].append(column.name)
    for (role, _), names in ((role, names) for role, names in roles.items() if names[1:]):
        values = sql.commas(table.profiles[it].as_text(sql.name(it)) for it in names)
        yield Attribute(
            path.prefix + role,
            path,
            "items",
            names[0],
            sql.text("[{values}]", values=values),
            distinct=sum(table.profiles[it].distinct for it in names),
            per_row=len(names),
            links=True,
            content=False,
            pooled=tuple(names),
        )


def _as_key(task: Task, attribute: Attribute) -> Attribute:
    """Read a column of ids as its key does: loosely, or as a list whose items link the rows that share them."""
    table, column = task.database.tables[attribute.path.table], str(attribute.column)
    for key in (it for it in task.paths.keys if (it.table, it.columns) == (table.name, (column,))):
        if key.list and attribute.form == "items":
            items = items_of(table, column, loose=key.match == "loose")
            return replace(attribute, category=items, links=attribute.path.converges)
        if key.match == "loose" and attribute.form == "category":
            return replace(attribute, category=child_value(task.database.tables, key))
    return attribute


def _in_time(task: Task, attribute: Attribute) -> Iterator[Attribute]:
    """Keep a place in time from the learners, since later rows lie beyond it. A row's own dates become ages."""
    timing, table, column = task.timing, attribute.path.table, str(attribute.column)
    if not timing.is_calendar(table, column):
        yield attribute
        return
    yield replace(attribute, content=False)
    if attribute.cycle:
        return
    if not attribute.path.hops and column != timing.columns[table] and task.is_dated and timing.is_date(table, column):
        age = sql.text("({time} - {day})", time=timing.of_target(table), day=timing.day(table, column))
        describe = partial(describe_age, timing.columns[table])
        yield Attribute(f"age({column})", attribute.path, "number", column, number=age, describe=describe)


def history_attributes(task: Task, history: Sequence[Series]) -> Iterator[Attribute]:
    """Yield an attribute for each feature of some series."""
    for series in history:
        for name, statistic, _ in series.features():
            column = statistic.column if statistic.column in task.database.columns[series.path.table] else None
            yield Attribute(name, series.path, "history", column)


def _cells(database: StagedDatabase, attribute: Attribute, timing: Timing) -> float:
    """Estimate, from the keys' fan-out, the largest relation on the way back along an attribute's path."""
    hops = attribute.path.hops
    reached = attribute.per_row
    size = database.tables[attribute.path.table].rows * reached
    largest, timed = 0.0, False
    for hop in reversed(hops):
        timed = timed or timing.is_timed(hop)
        reached *= hop.fan_out
        # Rows with different times cannot be merged until the last step.
        per_row = reached if timed and hop is not hops[0] else min(reached, attribute.distinct)
        spread = database.tables[hop.near[0]].rows * per_row
        # Only handing a parent's cells to each of its children makes more of them.
        size = spread if hop.forward else min(size, spread)
        largest = max(largest, size if hop.forward else 0)
    aggregates = len(NUMERIC_AGGREGATES.get(attribute.form, ())) or (2 if attribute.form == "category" else 1)
    return max(size * aggregates if attribute.path.many else size, largest)
