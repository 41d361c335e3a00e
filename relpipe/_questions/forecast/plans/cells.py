"""What is planned for each window: summed up in SQL, and then read as matrices for some rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from relpipe._core.durations import Duration, as_day
from relpipe._core.evidence import Floats, Ints
from relpipe._engines import sql
from relpipe._engines.base import Arrays
from relpipe._engines.sql import Sql
from relpipe._questions.forecast.plans.links import link_value
from relpipe._questions.forecast.plans.terms import PlanFeature, PlannedRows
from relpipe._questions.forecast.series.panel import ratio
from relpipe._questions.forecast.windows import Window, in_windows
from relpipe._schema.database import StagedDatabase


def select_cells(
    database: StagedDatabase, plan: PlannedRows, windows: Mapping[int, Window], within: Duration, at: float
) -> Sql:
    """Return a SELECT of the sums of the plans that are known on the day `at`, by link, window and day of entry."""
    table = database.tables[plan.table]
    texts = [table.profiles[column].as_text(sql.name(column)) for _, column in plan.links]
    day = plan.date.days(database, plan.table)
    entered = plan.entered.days(database, plan.table) if plan.entered else None
    values = [
        sql.aliased(_value(database, plan, feature), f"v{number}") for number, feature in enumerate(plan.features)
    ]
    rows = sql.step(
        "forecast/planned_rows",
        link=link_value(database, plan.table, texts),
        day=day,
        until=plan.until.days(database, plan.table) if plan.until else day,
        entered=entered or sql.literal(0.0),
        values=sql.commas(values),
        table=table.relation,
        is_known=sql.text("{day} < {end}", day=entered or day, end=at + (plan.reach or 0)),
    )
    if plan.until:
        ends = sql.values((number, as_day(opens), as_day(closes)) for number, (opens, closes) in windows.items())
        placed = sql.step("forecast/plans_in_force", rows=rows, windows=ends)
    else:
        placed = sql.text(
            "select *, cast(1 as double) as weight from ({rows}) as placed", rows=in_windows(rows, windows, within)
        )
    sums = (
        sql.text(
            "coalesce(sum(weight * {value}), 0) as {total}, "
            "coalesce(sum(case when {value} is not null then weight end), 0) as {filled}",
            value=sql.name(f"v{number}"),
            total=sql.name(f"total_{number}"),
            filled=sql.name(f"filled_{number}"),
        )
        for number in range(len(plan.features))
    )
    return sql.step("forecast/plan_cells", placed=placed, sums=sql.commas(sums))


def _value(database: StagedDatabase, plan: PlannedRows, feature: PlanFeature) -> Sql:
    if feature.column is None:
        return sql.literal(1.0)
    profile = database.tables[plan.table].profiles[feature.column]
    column = sql.name(feature.column)
    if feature.function == "null_share":
        return sql.text("case when {column} is null then 1 else 0 end", column=column)
    if feature.category is None:
        return profile.as_number(column)
    return sql.text(
        "case when {text} = {category} then 1 else 0 end", text=profile.as_text(column), category=feature.category
    )


@dataclass(frozen=True)
class PlanCells:
    """The fetched cells of one table of plans. Its matrices have the shape (features, windows, links)."""

    plan: PlannedRows
    cells: Arrays  # of `select_cells`, in the order of their windows, which are numbered from 0, as are their links
    link_of_row: Ints
    days: Floats  # on which each window opens, and on which the last one closes

    @cached_property
    def past(self) -> Floats:
        """What each window had by its end."""
        return self._between(0, len(self.days) - 1, self.days[1:], self._nothing)

    def ahead(self, cutoff: int, steps: int) -> Floats:
        """Return what was planned for the windows after a cutoff by then. It is NaN where no plan reaches."""
        if self.plan.entered:
            known_by = np.full(len(self.days), self.days[cutoff])
            return self._between(
                cutoff, cutoff + steps, known_by, self.past[:, cutoff - 1] if cutoff else self._nothing
            )
        is_reached = self.days[cutoff : cutoff + steps] < self.days[cutoff] + (self.plan.reach or 0)
        return np.where(is_reached[:, None], self.past[:, cutoff : cutoff + steps], np.nan)

    @property
    def _nothing(self) -> Floats:
        return np.full((len(self.plan.features), self.link_of_row.max() + 1), np.nan)

    def _between(self, first: int, end: int, known_by: Floats, before: Floats) -> Floats:
        """Return the features of some windows, from the rows entered by the day that `known_by` gives each."""
        rows = np.arange(*np.searchsorted(self.cells["window_number"], [first, end]))
        if self.plan.entered:
            rows = rows[self.cells["entered"][rows] < known_by[self.cells["window_number"][rows]]]
        shape = end - first, before.shape[1]
        places = (self.cells["window_number"][rows] - first) * shape[1] + self.cells["link"][rows]

        def summed(name: str) -> Floats:
            return np.bincount(places, self.cells[name][rows], shape[0] * shape[1]).reshape(shape).astype(float)

        windows = np.arange(shape[0])[:, None]
        latest_with_rows = np.maximum.accumulate(np.where(summed("weight") > 0, windows, -1), axis=0)
        matrices = []
        for number, feature in enumerate(self.plan.features):
            totals = summed(f"total_{number}")
            if feature.function in ("avg", "null_share"):
                filled = summed(f"filled_{number}")
                means = np.where(filled > 0, ratio(totals, filled), np.nan)
                totals = np.take_along_axis(np.vstack([means, before[number]]), latest_with_rows, axis=0)
            matrices.append(totals.astype(np.float32))
        return np.array(matrices)


def by_row(plans: Sequence[PlanCells], matrices: Sequence[Floats]) -> Floats:
    """Join a matrix of each table of plans into one of the shape (features, windows, rows)."""
    return np.concatenate([matrix[:, :, cells.link_of_row] for cells, matrix in zip(plans, matrices, strict=True)])
