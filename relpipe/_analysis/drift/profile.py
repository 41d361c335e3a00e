"""The profile of a dataset: a few counts and sizes for each table and column that a model reads."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from relpipe._engines import sql
from relpipe._engines.sql import Sql
from relpipe._features.attributes import NUMERIC_AGGREGATES
from relpipe._features.content import cells_without
from relpipe._features.recipe import FeatureRecipe
from relpipe._graph.dataset import Dataset

_MOST_COLUMNS = 500  # of one table
_MOST_REACHING = 20_000  # about so many known rows, and so many to predict, are followed along each path
_LATEST = 0.03  # of the time that a table covers
_STEPS = 100  # to a unit of the logarithm


class Sums(NamedTuple):
    """What some rows hold in one column. Sizes are the logarithms of the numbers other than zero."""

    rows: int
    filled: int
    sized: int
    total: float
    squares: float

    @property
    def mean(self) -> float:
        return self.total / self.sized

    @property
    def variance(self) -> float:
        return max(self.squares / self.sized - self.mean**2, 0)


@dataclass(frozen=True)
class Rows:
    """The sums of some of a table's rows, by column."""

    count: int
    columns: dict[str, Sums]


@dataclass(frozen=True)
class Dates:
    """When a table's rows are from, in days since 1970."""

    column: str
    first: float
    last: float
    days: int  # that have a row

    @property
    def latest_days(self) -> float:
        """The length of the time at the end whose rows count as the latest."""
        return max(_LATEST * (self.last - self.first), 1.0)


@dataclass(frozen=True)
class TableProfile:
    """All rows of a table, its latest ones, and those that are to be predicted."""

    whole: Rows
    latest: Rows  # when it is compared with an earlier profile, the rows since that one
    asked: Rows
    dates: Dates | None


@dataclass(frozen=True)
class DataProfile:
    """What a model keeps of the data that it was fitted on. It holds no row."""

    tables: dict[str, TableProfile]
    reach: dict[str, tuple[int, int]]  # by path: the rows that have anything along it, and those to predict among them
    novelty: dict[str, float]  # by attribute: the share of new values that is ordinary in rows to predict
    labels: Sums  # of the target; only a number has sizes

    def without(self, table: str, columns: Collection[str]) -> "DataProfile":
        """Return the profile without some columns of a table."""

        def kept(rows: Rows) -> Rows:
            return replace(rows, columns={name: it for name, it in rows.columns.items() if name not in columns})

        if not (columns and (its := self.tables.get(table))):
            return self
        smaller = TableProfile(kept(its.whole), kept(its.latest), kept(its.asked), its.dates)
        return replace(self, tables=self.tables | {table: smaller})


def take_profile(dataset: Dataset, recipe: FeatureRecipe, earlier: DataProfile | None = None) -> DataProfile:
    """Profile what a model reads. Given the profile of its fit, `novelty` is that of today's rows to predict."""
    tables = {}
    for name, columns in _used_columns(dataset, recipe).items():
        before = earlier.tables.get(name) if earlier else None
        tables[name] = _of_table(dataset, name, list(before.whole.columns) if before else columns, before)
    return DataProfile(tables, _reach(dataset), _novelty(dataset, recipe, fitted=earlier is not None), _labels(dataset))


def _used_columns(dataset: Dataset, recipe: FeatureRecipe) -> dict[str, list[str]]:
    """Return each table's time, the columns of the model's features, and the keys that lead to those."""
    plan, used = dataset.plan, {(it.path, it.attribute) for it in (*recipe.numbers, *recipe.indicators)}
    pairs = list(plan.timing.columns.items())
    for each in plan.attributes:
        if (each.path.name, each.name) in used or not each.content:
            pairs += [(hop.key.table, column) for hop in each.path.hops for column in hop.key.columns]
            pairs += [(each.path.table, column) for column in (each.column, *each.also) if column]
    keys = [key for path in plan.paths.direct for key in (path.source, path.target) if key]
    pairs += [(key.table, column) for key in keys for column in key.columns]
    return {
        name: [column for table, column in dict.fromkeys(pairs) if table == name][:_MOST_COLUMNS]
        for name in plan.paths.tables
        if not plan.database.tables[name].is_derived
    }


def _of_table(dataset: Dataset, name: str, columns: Sequence[str], before: TableProfile | None) -> TableProfile:
    plan, views, engine = dataset.plan, dataset.views, dataset.views.engine
    profiles, kinds = plan.database.tables[name].profiles, plan.database.columns[name]
    columns = [column for column in columns if column in profiles]
    table, is_asked = sql.aliased(plan.database.tables[name].relation, "own"), sql.literal(False)
    if name == plan.target.table.name:
        joined = '{rows} as own left join {known} as known on known."row" = {id}'
        table = sql.text(joined, rows=views["_rows"], known=views["known"], id=sql.name("own", plan.rows.id_column))
        is_asked = sql.text('known."row" is null')

    def number(column: str) -> Sql:
        return profiles[column].as_number(sql.name("own", column))

    dates, day, after = None, sql.text("cast(null as double)"), math.inf
    if dated := next((column for column in columns if profiles[column].family == "date"), None):
        first, last, days = engine.rows(sql.step("profile/days", day=number(dated), table=table))[0]
        if days:
            dates, day = Dates(dated, float(first), float(last), int(days)), number(dated)
            after = before.dates.last if before and before.dates else dates.last - dates.latest_days
    values, sums = [sql.text("0 as nothing")], [sql.text("0 as nothing")]
    for at, column in enumerate(columns):
        value, size = sql.name(f"value_{at}"), sql.name(f"size_{at}")
        values.append(sql.text("{it} as {value}", it=sql.name("own", column), value=value))
        sums.append(sql.text("count({value})", value=value))
        if kinds[column].kind in ("number", "weight"):
            logarithm = "cast(round({steps} * ln(nullif(abs({it}), 0))) as bigint) as {size}"
            values.append(sql.text(logarithm, steps=_STEPS, it=number(column), size=size))
            sums.append(sql.text("count({it}), coalesce(sum({it}), 0), coalesce(sum({it} * {it}), 0)", it=size))
        else:
            sums.append(sql.text("0, 0, 0"))
    select = sql.step(
        "profile/columns",
        table=table,
        is_asked=is_asked,
        day=day,
        after=after,
        values=sql.commas(values),
        sums=sql.commas(sums),
    )
    found = np.array(engine.rows(select), np.float64).reshape(-1, 4 + 4 * len(columns))

    def rows(among: np.ndarray) -> Rows:
        count, by_column = int(among[:, 2].sum()), among[:, 4:].sum(axis=0).reshape(-1, 4).tolist()
        its = (Sums(count, int(a), int(b), c / _STEPS, d / _STEPS**2) for a, b, c, d in by_column)
        return Rows(count, dict(zip(columns, its, strict=True)) if count else {})

    return TableProfile(rows(found), rows(found[found[:, 1] > 0]), rows(found[found[:, 0] > 0]), dates)


def _labels(dataset: Dataset) -> Sums:
    rows = dataset.plan.rows.count
    if not dataset.plan.target.type.is_continuous:
        return Sums(rows, rows - dataset.missing, 0, 0.0, 0.0)
    sized, total, squares = dataset.views.engine.rows(dataset.views.step("profile/labels", steps=_STEPS))[0]
    return Sums(rows, rows - dataset.missing, int(sized), int(total) / _STEPS, int(squares) / _STEPS**2)


def _reach(dataset: Dataset) -> dict[str, tuple[int, int]]:
    ends = [sql.text("select '' as path, 0 as position where false")]
    for path, pairs in dataset.pairs.items():
        for end in ("source", "target"):
            select = "select {path} as path, {end} as position from {pairs}"
            ends.append(sql.text(select, path=path.name, end=sql.name(end), pairs=pairs))
    # An odd step does not keep time with keys that alternate.
    asked, known = (rows // _MOST_REACHING | 1 for rows in (dataset.missing, dataset.plan.rows.count - dataset.missing))
    select = dataset.views.step("profile/reach", linked=sql.union(ends), asked_step=asked, known_step=known)
    found = dataset.views.engine.rows(select)
    return {path: (int(rows), int(asked)) for path, rows, asked in sorted(found)}


def _novelty(dataset: Dataset, recipe: FeatureRecipe, *, fitted: bool) -> dict[str, float]:
    """Return each attribute's share of new values in the rows to predict.

    At a fit, a value is new if no known row has it. The share of values that occur once is ordinary too (Good-Turing).
    """
    seen = {(it.path, it.name) for it in recipe.indicators}
    used = {it.attribute for it in recipe.indicators if not it.is_of_calendar}
    cells, single, asked, new = (Counter[str]() for _ in range(4))
    numbers = [at for at, it in enumerate(dataset.plan.attributes) if it.form in NUMERIC_AGGREGATES]
    select = dataset.views.step("profile/categories", cells=cells_without(dataset.views, dataset.plan, numbers))
    for path, name, attribute, rows, to_predict in dataset.views.engine.rows(select) if used else ():
        if attribute in used:
            cells[attribute] += rows
            single[attribute] += rows == 1
            asked[attribute] += to_predict
            new[attribute] += to_predict * ((path, name) not in seen if fitted else rows == to_predict)
    return {
        name: float(max(new[name] / max(asked[name], 1), 0 if fitted else single[name] / cells[name]))
        for name in sorted(cells)
    }
