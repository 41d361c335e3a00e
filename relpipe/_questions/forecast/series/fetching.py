"""The outcome and the plans of each row in each window: kept in the engine, and fetched for some rows at a time."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from relpipe._core.evidence import Floats, Ints
from relpipe._engines import sql
from relpipe._engines.base import Arrays
from relpipe._engines.namespace import Namespace
from relpipe._engines.sql import Sql
from relpipe._paths.timing import Outage
from relpipe._questions.forecast.cutoffs import was_logged
from relpipe._questions.forecast.facts import Fact, parents_of, with_parents
from relpipe._questions.forecast.plans.cells import PlanCells, select_cells
from relpipe._questions.forecast.plans.links import link_value
from relpipe._questions.forecast.plans.terms import PlannedRows
from relpipe._questions.forecast.series.grid import FetchedRows, Grid
from relpipe._questions.forecast.windows import Window
from relpipe._questions.task import History
from relpipe._schema.database import StagedDatabase

_POOLED_CELLS = 400_000  # rows times windows
_FEWEST_POOLED = 1000  # rows
_MOST_CLASSES = 500
_PRIME = 2**31 - 1


@dataclass(frozen=True)
class SeriesSource:
    """What the series of a forecast's rows are made from."""

    views: Namespace
    database: StagedDatabase  # as it was at the forecast's date
    whole: StagedDatabase  # with the plans that lie ahead
    asked: str
    at: float
    entities: Sql
    lead: float  # the days by which rows with a time exist before it
    outcomes_in: Callable[[Mapping[int, Window], Sql], Sql]  # of the rows in a relation: id, window_number and value
    of_no_events: Sql
    is_class: bool
    follows_number: bool  # whether its classes are made from a number, which the outcomes have as `followed`
    outages: Sequence[Outage]
    groupings: Sequence[Fact]
    plans: Sequence[PlannedRows]

    @cached_property
    def facts(self) -> Sql:
        """A table of each row's place, id and beginning, and the numbers of its groups and links to plans."""
        parents = parents_of([*self.groupings, *(fact for plan in self.plans for fact, _ in plan.links)])
        values = {f"group_{number}": fact.as_text(self.database, parents) for number, fact in enumerate(self.groupings)}
        for number, plan in enumerate(self.plans):
            texts = [fact.as_text(self.database, parents) for fact, _ in plan.links]
            values[f"link_{number}"] = link_value(self.whole, plan.table, texts)
        key = self.database.tables[self.asked].primary_key
        ranks = (
            sql.text(
                ", dense_rank() over (order by {it}) as {rank}", it=sql.name(name), rank=sql.name(f"{name}_number")
            )
            for name in values
        )
        select = sql.step(
            "forecast/facts",
            values=sql.joined("", (sql.text(", {it}", it=sql.aliased(value, name)) for name, value in values.items())),
            ranks=sql.joined("", ranks),
            asked=with_parents(self.database, self.asked, parents),
            entities=self.entities,
            lead=float(self.lead),
            same_row=sql.joined(
                " and ",
                (
                    sql.text("{its} = {own}", its=sql.name("entities", f"key_{number}"), own=sql.name("asked", column))
                    for number, column in enumerate(key)
                ),
            ),
        )
        return self.views.table("_facts", select)

    def pool(self, windows: int) -> Ints:
        """Return the places of the rows that all borrow from: all that have begun, or a sample of them."""
        most = max(_POOLED_CELLS // max(windows, 1), _FEWEST_POOLED)
        select = sql.step("forecast/pool", entities=self.entities, at=self.at, prime=_PRIME, most=most)
        return np.sort(self.views.engine.arrays(select)["place"]).astype(np.int64)


@dataclass(frozen=True)
class StoredSeries:
    """The tables that hold the series over one grid."""

    source: SeriesSource
    grid: Grid
    outcomes: Sql | None  # None where only the plans are wanted
    plans: Sequence[Sql]

    @classmethod
    def of(cls, source: SeriesSource, grid: Grid, name: str, rows: Sql | None) -> "StoredSeries":
        """Sum up the plans, and the outcomes of any `rows`, which is a relation with their place and id."""
        views = source.views
        outcomes = None
        if rows:
            of_ids = source.outcomes_in(grid.windows(grid.past), rows)
            outcomes = views.table(name, sql.step("forecast/placed_outcomes", outcomes=of_ids, rows=rows))
        plans = []
        for number, plan in enumerate(source.plans):
            cells = select_cells(source.whole, plan, grid.windows(), grid.within, source.at)
            select = sql.step(
                "forecast/linked_cells",
                cells=cells,
                facts=source.facts,
                link=sql.name(f"link_{number}"),
                number=sql.name(f"link_{number}_number"),
            )
            plans.append(views.table(f"{name}_plan_{number + 1}", select))
        return cls(source, grid, outcomes, plans)

    @cached_property
    def classes(self) -> list[str]:
        """The classes that occur, in the order of their numbers."""
        if not (self.source.is_class and self.outcomes):
            return []
        select = sql.step(
            "forecast/classes", outcomes=self.outcomes, nothing=self.source.of_no_events, most=_MOST_CLASSES
        )
        return [value for (value,) in self.source.views.engine.rows(select)]

    def fetch(self, places: Ints, pooled: int) -> FetchedRows:
        """Fetch some rows, in the order of their `places`."""
        source, engine = self.source, self.source.views.engine
        with engine.registered(pd.DataFrame({"place": places, "line": np.arange(len(places))})) as wanted:
            names = [f"group_{number}_number" for number in range(len(source.groupings))]
            names += [f"link_{number}_number" for number in range(len(source.plans))]
            columns = sql.joined("", (sql.text(", facts.{it}", it=sql.name(name)) for name in names))
            facts = engine.arrays(
                sql.step("forecast/facts_of_rows", columns=columns, facts=source.facts, wanted=wanted)
            )
            outcomes: Floats = np.zeros((0, len(places)))
            followed = outcomes
            if self.outcomes:
                outcomes = followed = self._matrix(self._as_number(sql.name("value")), wanted, facts["since"])
            if self.outcomes and source.follows_number:
                followed = self._matrix(sql.name("followed"), wanted, facts["since"])
            plans = [self._plan(number, wanted, facts) for number in range(len(source.plans))]
        groupings = [np.unique(facts[name], return_inverse=True)[1] for name in names[: len(source.groupings)]]
        return FetchedRows(outcomes, followed, facts["since"], groupings, plans, pooled)

    def history(self, chosen: Sql, rows: Ints) -> History:
        """Return the total of the rows that are asked about today, and the outcomes of some of those by their order."""
        assert self.outcomes
        engine, grid = self.source.views.engine, self.grid
        today = sql.text("(select place from {chosen} where cutoff = 0 and step = 0)", chosen=chosen)
        places = engine.arrays(sql.text("select place from {today} as today order by place", today=today))["place"]
        sums = engine.arrays(sql.step("forecast/totals", outcomes=self.outcomes, today=today))
        total = np.zeros(grid.past)
        total[sums["window_number"]] = sums["total"]
        return History(grid.bounds[:-1], total, self.fetch(places[rows].astype(np.int64), 0).outcomes)

    def _matrix(self, value: Sql, wanted: Sql, since: Floats) -> Floats:
        assert self.outcomes
        engine, grid = self.source.views.engine, self.grid
        number = sql.text("coalesce(cast({value} as double), cast('nan' as double))", value=value)
        [(of_no_events,)] = engine.rows(
            sql.text("select {number} from ({it}) as nothing", number=number, it=self.source.of_no_events)
        )
        found = engine.arrays(
            sql.step("forecast/outcomes_of_rows", number=number, outcomes=self.outcomes, wanted=wanted)
        )
        outcomes = np.full((grid.past, len(since)), float(of_no_events))
        outcomes[found["window_number"], found["line"]] = found["number"]
        outcomes[grid.days[1 : grid.past + 1, None] <= since] = np.nan
        if self.source.outages:
            outcomes[[not was_logged(self.source.outages, *window) for window in grid.windows(grid.past).values()]] = (
                np.nan
            )
        return outcomes

    def _as_number(self, value: Sql) -> Sql:
        if self.source.is_class:
            cases = (
                sql.text("when {name} then {number}", name=name, number=number)
                for number, name in enumerate(self.classes)
            )
            value = (
                sql.text("case {value} {cases} end", value=value, cases=sql.joined(" ", cases))
                if self.classes
                else sql.NULL
            )
        return value

    def _plan(self, number: int, wanted: Sql, facts: Arrays) -> PlanCells:
        link = f"link_{number}_number"
        select = sql.step(
            "forecast/cells_of_rows",
            cells=self.plans[number],
            facts=self.source.facts,
            link=sql.name(link),
            wanted=wanted,
        )
        cells = self.source.views.engine.arrays(select)
        links, link_of_row = np.unique(facts[link], return_inverse=True)
        order = np.lexsort((cells["entered"], cells["window_number"]))
        cells = {name: values[order] for name, values in cells.items()}
        cells["link"] = np.searchsorted(links, cells["link"])
        cells["window_number"] = cells["window_number"].astype(np.int64)
        return PlanCells(self.source.plans[number], cells, link_of_row, self.grid.days)
