"""Sorting a task's features by what they are made from, into those that are surely past and those that are in doubt."""

from collections.abc import Mapping
from enum import IntEnum
from typing import NamedTuple

from relpipe._engines import sql
from relpipe._features.attributes import Attribute
from relpipe._features.history.series import Series
from relpipe._features.plan import Plan
from relpipe._paths.later_columns import fixed_columns

_SHORTEST_PERIOD = 5  # days between a table's times, from which its rows may sum up periods


class Doubt(IntEnum):
    """Why something may tell of the future. Each is judged against those before it that have passed."""

    MAIN_EVENT_COLUMN = 1  # a column of the main events may be filled in later
    OTHER_EVENTS = 2  # rows of another table with a time may be replaced or deleted
    OTHER_EVENT_COLUMN = 3
    PERIODS = 4  # rows that are dated by week or month may sum up what follows their date
    UNDATED = 5  # a value that has no time of its own may be today's
    OWN_COLUMN = 6  # so may one of the row itself, but those also change for good reasons


class Suspect(NamedTuple):
    """A column that may hold today's state or, without `column`, the very rows of a table."""

    table: str
    column: str | None

    def __str__(self) -> str:
        return f"{self.table}.{self.column}" if self.column else self.table


class Origin(NamedTuple):
    """What a feature is made from."""

    suspect: Suspect
    doubt: Doubt


def main_series(plan: Plan) -> Series | None:
    """Return the events whose counts and times are surely past: those asked about, or else the nearest and most."""
    own = [series for series in plan.history if series.lead < len(series.path.hops) and not series.is_linked]
    if events := plan.question.events:
        return next((series for series in own if series.path == events.path), None)

    def rank(series: Series) -> tuple[int, int]:
        return len(series.path.hops) - series.lead, -plan.database.tables[series.path.table].rows

    return min(own, key=rank, default=None)


def shared_history(plan: Plan) -> frozenset[str]:
    """Return the features of a history that many rows have in common, such as that of the product last bought."""
    own_lead = series.lead if (series := main_series(plan)) else 1
    return frozenset(name for series in plan.history if series.lead > own_lead for name, _, _ in series.features())


def event_times(plan: Plan, table: str) -> Mapping[str, float]:
    """Return when a table's rows end, and the step between their times."""
    timed = plan.timing.table_with_time(table)
    select = sql.step("state/event_times", time=plan.timing.time_in(timed), table=plan.timing.with_time(timed))
    return {name: float(value or 0) for name, value in plan.database.engine.record(select).items()}


def doubtful_attributes(plan: Plan, *, even_fixed: bool = False) -> dict[tuple[str, str], Origin]:
    """Return the origin of each attribute that is in doubt, by the names of its path and of itself."""
    sorter = _Sorter(plan, even_fixed)
    later_dates = {name: series.date or series.until for series in plan.history for name, _, _ in series.features()}
    undated = {
        name for series in plan.history if series.lead == len(series.path.hops) for name, _, _ in series.features()
    }
    origins = {}
    for attribute in plan.attributes:
        column = attribute.column or later_dates.get(attribute.name)
        if origin := sorter.origin(attribute, column, is_age_of_parent=attribute.name in undated):
            origins[attribute.path.name, attribute.name] = origin
    return origins


class _Sorter:
    """Knows which tables of a plan hold its main events, and which hold periods."""

    def __init__(self, plan: Plan, even_fixed: bool) -> None:
        self._plan = plan
        self._home = plan.target.table.name
        events = plan.question.events
        series = main_series(plan)
        hops = events.path.hops[1:] if events else series.path.hops[series.lead :] if series else ()
        self._main = {plan.timing.table_with_time(hop.far[0]) for hop in hops} | {self._home}
        self._of_outcome = {Suspect(events.path.table, column) for column in events.columns} if events else set()
        self._fixed = {
            table: fixed_columns(plan.database.tables[table]) for table in plan.paths.tables if not even_fixed
        }
        for table, columns in plan.question.known_ahead.items():
            self._fixed[table] = self._fixed.get(table, set()) | set(columns)
        children = {path.table for path in plan.paths.indirect if path.hops and not path.hops[-1].forward}
        self._periods = {
            table
            for table in children & set(plan.timing.columns) - self._main
            if plan.is_dated and event_times(plan, table)["step"] >= _SHORTEST_PERIOD
        }

    def origin(self, attribute: Attribute, column: str | None, *, is_age_of_parent: bool) -> Origin | None:
        """Return what an attribute is made from, or None if that is surely past."""
        timing = self._plan.timing
        path = attribute.path
        suspect = Suspect(path.table, column)
        fixed = self._fixed.get(path.table, set())
        if column in fixed or (fixed and not column) or suspect in self._of_outcome:
            return None
        if path.table == self._home:
            is_given = self._plan.target.table.is_derived or column in (None, timing.columns[self._home])
            return None if is_given else Origin(suspect, Doubt.OWN_COLUMN)

        table_with_time = timing.table_with_time(path.table)
        if table_with_time == self._home and not path.hops[0].forward:  # a row's children may be added after it
            return Origin(suspect, Doubt.UNDATED)
        is_event = bool(path.hops) and not path.hops[-1].forward and table_with_time in timing.columns
        if is_event and table_with_time in self._main:
            is_time = column in (None, timing.columns[table_with_time], timing.of(path.table).happened)
            return None if is_time else Origin(suspect, Doubt.MAIN_EVENT_COLUMN)
        if is_event and column == timing.columns.get(path.table):
            suspect = Suspect(path.table, None)
        if is_event and path.table in self._periods:
            return Origin(suspect, Doubt.PERIODS)
        if is_event and not is_age_of_parent and timing.columns.get(path.table):
            return Origin(suspect, Doubt.OTHER_EVENT_COLUMN if suspect.column else Doubt.OTHER_EVENTS)
        if path.many and path.hops[-1].forward and not column:  # a key of several columns, which only names a parent
            return None
        return Origin(suspect, Doubt.UNDATED)
