"""The inside of a time: its hour, weekday, month, and day of the month and of the year, all by the local clock."""

import calendar
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from typing import LiteralString, NamedTuple

from relpipe._engines import sql
from relpipe._engines.sql import Sql
from relpipe._features.attributes import Attribute
from relpipe._features.wording import Describe, describe_calendar, describe_day, describe_time_of_day
from relpipe._questions.task import Task

_FEWEST_MOMENTS = 24
_FEWEST_HOURS = 3  # since midnight has two in UTC, where clocks change


class _Cycle(NamedTuple):
    value: LiteralString  # SQL of {moment}
    describe: Describe
    is_number: bool
    span: float  # the days that the data must cover, where the rows to predict are later
    fewest_days: int = 0  # different ones, since otherwise it only names the date
    needs_clock: bool = False

    @property
    def is_basic(self) -> bool:
        """Whether every date of a row has it."""
        return not self.is_number and not self.needs_clock


_MONTHS = {str(number): f"in {name}" for number, name in enumerate(calendar.month_name)}
_WEEKDAYS = {str(number): f"on a {name}" for number, name in enumerate(calendar.day_name, start=1)}
_HOURS = {str(hour): f"between {hour}:00 and {hour + 1}:00" for hour in range(24)}

# By the function in their names. `Feature.is_of_calendar` knows them too.
CYCLES = {
    "month": _Cycle("month({moment})", partial(describe_calendar, _MONTHS), False, 2 * 365),
    "weekday": _Cycle("isodow({moment})", partial(describe_calendar, _WEEKDAYS), False, 4 * 7),
    "hour": _Cycle("hour({moment})", partial(describe_calendar, _HOURS), False, 2, needs_clock=True),
    "time_of_day": _Cycle("hour({moment}) + minute({moment}) / 60", describe_time_of_day, True, 2, needs_clock=True),
    "day_of_week": _Cycle("isodow({moment})", partial(describe_day, "week"), True, 14, 14),
    "day_of_month": _Cycle("day({moment})", partial(describe_day, "month"), True, 90, 60),
    "day_of_year": _Cycle("dayofyear({moment})", partial(describe_day, "year"), True, 500, 100),
}


def local_time(moment: Sql, zone: str | None) -> Sql:
    """Return SQL for a time in UTC by the clock of a zone."""
    if zone is None:
        return moment
    return sql.text("((cast({it} as timestamp) at time zone 'UTC') at time zone {zone})", it=moment, zone=zone)


def cycles_of(plain: Attribute, moment: Sql) -> Iterator[Attribute]:
    """Yield an attribute for each cycle of a time that a row has one of."""
    for name, cycle in CYCLES.items() if not plain.path.many else ():
        value = sql.text(cycle.value, moment=sql.text("cast({it} as timestamp)", it=moment))
        made = replace(plain, name=f"{name}({plain.name})", describe=cycle.describe, cycle=(name, moment), distinct=1)
        yield replace(made, form="number", number=value) if cycle.is_number else replace(made, category=value)


class CoveredCycles:
    """Tells which cycles a task's data covers."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self._facts = cache(self._measured)

    def keeps(self, attribute: Attribute) -> bool:
        """Return whether a cycle is to be an attribute. A parent has cycles only in a time with a clock."""
        assert attribute.cycle
        name, moment = attribute.cycle
        if CYCLES[name].is_basic and not attribute.path.hops:
            return True
        if self._task.question.events:  # its series have seasons of their own
            return False
        facts = self._facts(attribute.path.table, moment)
        has_clock = facts["hours"] >= _FEWEST_HOURS
        return (has_clock or not (CYCLES[name].needs_clock or attribute.path.hops)) and self.recurs(attribute)

    def recurs(self, attribute: Attribute) -> bool:
        """Return whether a cycle has come round often enough to be learned from."""
        assert attribute.cycle
        name, moment = attribute.cycle
        facts, cycle = self._facts(attribute.path.table, moment), CYCLES[name]
        has_enough = facts["moments"] >= _FEWEST_MOMENTS and facts["days"] >= cycle.fewest_days
        return bool(has_enough and facts["span"] >= cycle.span)

    def _measured(self, table: str, moment: Sql) -> dict[str, float]:
        database = self._task.database
        return database.engine.record(
            sql.step("columns/coverage", moment=moment, table=database.tables[table].relation)
        )
