"""Finding the tables of plans, by how their dates run past the end of the events."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple

from relpipe._core import log
from relpipe._core.durations import Duration, as_day, from_day, spelled
from relpipe._core.errors import DataError
from relpipe._core.names import counted, listed, quoted, words
from relpipe._engines import sql
from relpipe._engines.sql import Sql
from relpipe._paths.paths import JoinPath, Paths
from relpipe._paths.timing import Timing
from relpipe._questions.forecast.facts import Fact, facts_of
from relpipe._questions.forecast.plans.features import features_of
from relpipe._questions.forecast.plans.links import link_value, links_to
from relpipe._questions.forecast.plans.terms import PlanDate, PlannedRows
from relpipe._schema import schema_file, vocabulary
from relpipe._schema.database import StagedDatabase
from relpipe._schema.dates.counted import DateFinder

_NEARLY_ALL = 0.95  # of a table's rows
_WEEK = 7.0  # days, by which other tables may outlast totals that are dated at the start of their period
_LEAST_RATE_AHEAD = 0.1  # of a table's usual rate of rows. Fewer are strays
_FULL_GRID = 0.8  # of the rows and dates, which must have the usual number of plans
_FEWEST_DATES = 3  # of each row, in a grid
_FEWEST_STRETCHES = 3  # of the past, that the rows ahead are compared with
_MOST_GROWTH = 1.3  # of the rows ahead, over the fullest of those
_STANDARD_ERRORS = 2.0
_MOST_PLANS = 4  # tables


class _Range(NamedTuple):
    """Where the values of one date lie, in days since 1970."""

    date: PlanDate
    first: float
    mean: float
    last: float
    ahead: float  # the share of the rows from the end of the events on


class FoundPlan(NamedTuple):
    """Plans whose reach is yet to be measured from the forecast's date."""

    rows: PlannedRows
    last: float  # the day of the last one
    is_declared: bool

    def known_from(self, at: float, end: float) -> PlannedRows | None:
        """Return the plans of a forecast on the day `at`, given the day `end` after the events. Some do not reach it.

        A backtest may look only as far ahead as today's plans do, unless the user has said that they are plans.
        """
        if self.rows.entered:
            return self.rows
        reach = self.last + 1 - (at if self.is_declared else max(at, end))
        return replace(self.rows, reach=reach) if reach > 0 else None


@dataclass(frozen=True)
class PlanFinder:
    """Looks through the tables of a whole source."""

    timing: Timing
    paths: Paths
    events: JoinPath
    within: Duration
    end: float  # the day after the last event
    outcome_columns: Collection[str]
    awaits_outcomes: bool  # whether the table of the events goes on, with rows that have no outcome yet

    def find(self) -> list[FoundPlan]:
        facts = list(facts_of(self.timing, self.paths, self._asked))
        tables = [name for name, table in self._database.tables.items() if table.rows and not table.is_derived]
        found = [plan for table in tables if (plan := self._in_table(table, facts))]
        return sorted(found, key=lambda plan: not plan.is_declared)[:_MOST_PLANS]

    @property
    def _database(self) -> StagedDatabase:
        return self.timing.database

    @property
    def _asked(self) -> str:
        return self.events.hops[0].far[0]

    def _in_table(self, table: str, facts: Sequence[Fact]) -> FoundPlan | None:
        staged = self._database.tables[table]
        declared = [staged.find(name, f"{staged.rules.entry}.planned") for name in staged.rules.planned]
        holds_events = table in {hop.far[0] for hop in self.events.hops[1:]}
        is_parent = any(path.table == table and all(hop.forward for hop in path.hops) for path in self.paths.indirect)
        goes_on = self.awaits_outcomes and table == self.events.table
        if not (declared or goes_on) and (holds_events or is_parent):
            return None
        ranges = list(self._ranges(table, declared))
        planned = self._planned_date(ranges, declared)
        if not planned:
            return None
        entered = self._entered_date(table, ranges, planned, declared)
        if not (declared or entered or self._runs_past_the_end(planned)):
            return None
        if entered and not declared and self._piles_up_ahead(table, planned):
            return None
        later = (other for other in ranges if other.mean > planned.mean and other.last >= self.end)
        until = next((other.date for other in later if self._precedes(table, planned, other)), None)
        links = links_to(self._database, table, self._asked, facts)
        rows = PlannedRows(
            table, planned.date, until, entered, None, tuple((fact, column) for column, fact in links.items()), ()
        )
        is_full, is_periodic = self._shape(rows)
        is_named = any(vocabulary.mentions(name, vocabulary.PLAN) for name in (table, planned.date.column))
        is_shaped_as_plans = bool(links and (entered or until or is_periodic)) or is_full
        if not (declared or is_shaped_as_plans or is_named):
            if table in self.paths.tables:
                self._note_unused(rows)
            return None
        unusable = {
            *rows.columns,
            *staged.moved,
            *self.timing.of(table).overwritten,
            *(self.outcome_columns if holds_events else ()),
        }
        unusable |= set(staged.profiles) if table == self._asked else set()  # they are facts of the rows already
        unusable |= {column for column, date in self.timing.of(table).revealed.items() if date not in rows.dates}
        features = features_of(self._database, rows, unusable, self.end, is_full=is_full)
        if is_full and not (declared or any(feature.column for feature in features)):
            return None
        return FoundPlan(replace(rows, features=features), planned.last, bool(declared))

    def _ranges(self, table: str, declared: Collection[str]) -> Iterator[_Range]:
        """Yield the range of each date that nearly all rows have, the earliest first."""
        staged = self._database.tables[table]
        finder = DateFinder(self._database)
        found = []
        for column, profile in staged.profiles.items():
            spelling = self.timing.of(table).spellings.get(column)
            spelling = spelling or finder.spelling_of(
                staged, column, is_named=column in declared or vocabulary.names_a_time(column)
            )
            if column in declared and not spelling:
                raise DataError(f"{staged.rules.entry}.planned must name dates, and {quoted(column)} holds none.")
            is_usable = profile.filled >= _NEARLY_ALL * staged.rows and column not in (*staged.ignored, *staged.moved)
            if spelling and profile.filled and (is_usable or column in declared):
                date = PlanDate(column, spelling)
                select = sql.step(
                    "forecast/date_range", day=self._days(table, date), table=staged.relation, end=self.end
                )
                found.append(_Range(date, *(float(value or 0) for value in self._database.engine.rows(select)[0])))
        yield from sorted(found, key=lambda its: its.mean)

    def _planned_date(self, ranges: Sequence[_Range], declared: Collection[str]) -> _Range | None:
        """Return the earliest date that lies ahead. One that only says when its row was entered is passed over."""
        if declared:
            return next((its for its in ranges if its.date.column in declared), None)
        ahead = [its for its in ranges if its.ahead and not _tells_what_happened(its.date.column)]
        return next((its for its in ahead if not self._ends_with_the_events(its)), ahead[-1] if ahead else None)

    def _entered_date(
        self, table: str, ranges: Sequence[_Range], planned: _Range, declared: Collection[str]
    ) -> PlanDate | None:
        earlier = (its for its in reversed(ranges) if its.mean < planned.mean and its.date.column not in declared)
        in_use = (
            its
            for its in earlier
            if its.last >= (its.first + self.end) / 2 and not vocabulary.mentions(its.date.column, vocabulary.BIRTH)
        )
        return next(
            (its.date for its in in_use if self._ends_with_the_events(its) and self._precedes(table, its, planned)),
            None,
        )

    def _ends_with_the_events(self, its: _Range) -> bool:
        return its.last < self.end + max(self.within.days, _WEEK)

    def _runs_past_the_end(self, its: _Range) -> bool:
        days_ahead = its.last + 1 - self.end
        usual_share = days_ahead / (its.last + 1 - its.first)
        return days_ahead >= self.within.days / 2 and its.ahead >= _LEAST_RATE_AHEAD * usual_share

    def _piles_up_ahead(self, table: str, its: _Range) -> bool:
        """Return whether far more rows lie ahead than ever lay in the past, as a date of the next renewal does.

        Such a date is overwritten each time that it passes, so past cutoffs could not see it as today's does.
        """
        length = max(min(its.last + 1 - self.end, (self.end - its.first) / _FEWEST_STRETCHES), self.within.days)
        relation = self._database.tables[table].relation
        select = sql.step(
            "forecast/rows_ahead", day=self._days(table, its.date), table=relation, end=self.end, length=float(length)
        )
        ahead, most_before = (float(count or 0) for count in self._database.engine.rows(select)[0])
        return ahead > _MOST_GROWTH * most_before + _STANDARD_ERRORS * math.sqrt(most_before + 1)

    def _precedes(self, table: str, first: _Range, second: _Range) -> bool:
        staged = self._database.tables[table]
        later = sql.text(
            "{table} where {first} > {second}",
            table=staged.relation,
            first=self._days(table, first.date),
            second=self._days(table, second.date),
        )
        return self._database.engine.count(later) <= (1 - _NEARLY_ALL) * staged.rows

    def _shape(self, rows: PlannedRows) -> tuple[bool, bool]:
        """Return whether the plans fill a grid of rows and dates, and whether they are dated by week or month."""
        staged = self._database.tables[rows.table]
        texts = [staged.profiles[column].as_text(sql.name(column)) for _, column in rows.links]
        select = sql.step(
            "forecast/grid_of_plans",
            link=link_value(self._database, rows.table, texts),
            day=self._days(rows.table, rows.date),
            table=staged.relation,
        )
        found: Mapping[str, float] = {
            name: float(value or 0) for name, value in self._database.engine.record(select).items()
        }
        is_regular = found["regular_share"] >= _FULL_GRID
        is_full = is_regular and found["filled_share"] >= _FULL_GRID and found["dates_per_link"] >= _FEWEST_DATES
        return is_full, is_regular and found["usual_gap"] >= _WEEK

    def _days(self, table: str, date: PlanDate) -> Sql:
        return date.days(self._database, table)

    def _note_unused(self, rows: PlannedRows) -> None:
        log.note(
            f"{quoted(rows.table)} runs past the last event, and those rows are not used. If they are known ahead, "
            f"list {quoted(rows.date.column)} as `planned` for it in {schema_file.FILE_NAME}."
        )


def _tells_what_happened(column: str) -> bool:
    """Return whether a date is named as the record of something done, which no date past the end can be."""
    if vocabulary.mentions(column, vocabulary.PLAN):
        return False
    return vocabulary.mentions(column, vocabulary.ENDING | vocabulary.UPDATE) or any(
        word.endswith("ed") for word in words(column)
    )


def report_plans(plans: Sequence[PlannedRows], at: float) -> None:
    """Say what was taken for a plan."""
    for plan in plans:
        values = [column for column in dict.fromkeys(feature.column for feature in plan.features) if column]
        with_values = f", with its {listed(values)}" if values else ""
        log.note(f"Taken as a plan that is known ahead: {plan.in_words(at)}{with_values}.")


def unreached_windows(
    database: StagedDatabase, plans: Sequence[PlannedRows], at: datetime, within: Duration, steps: int
) -> Iterator[str]:
    """Yield a sentence on each table whose plans end well before those that a model learned with did."""
    for plan in plans:
        if not plan.reach:
            continue
        day = plan.date.days(database, plan.table)
        [(last,)] = database.engine.rows(
            sql.text("select max({day}) from {table}", day=day, table=database.tables[plan.table].relation)
        )
        needed = min(plan.reach, steps * within.days)
        if last is None or last + 1 - as_day(at) < min(needed / 2, needed - within.days + 1):
            ending = f"now end on {spelled(from_day(math.floor(last)))}" if last else "are gone now"
            reach = counted(round(plan.reach), "day")
            yield f"The plans in {quoted(plan.table)} reached {reach} ahead at the fit, and {ending}. Enter new ones."
