"""What a model keeps of a question whose blanks mean "not yet", and the SQL of its rows' clock."""

from dataclasses import dataclass, field, replace

import numpy as np

from relpipe._core.evidence import Floats
from relpipe._core.evidence.clock import Dial
from relpipe._engines import sql
from relpipe._engines.base import Engine
from relpipe._engines.sql import Sql
from relpipe._questions.task import ClockView
from relpipe._schema.staging import StagedTable
from relpipe._targets.base import Target
from relpipe._targets.written import row_id

_LATEST_MOMENTS = 200  # that show where the data ends
_STRAY_SHARE = 0.002  # of the moments, that may be mistakes
_MOST_STRAYS = 50
_USUAL_GAPS = 30  # between moments, that are averaged
_TIMES_THE_GAP = 10  # from which a moment is a stray
_WEEKEND = 4.0  # days without a moment that mean nothing


@dataclass(frozen=True)
class TimeAnchor:
    """The time against which an outcome measures a row's ending: a date, plus so many days for each of a number."""

    date: str
    is_floored: bool = False  # whether only its day counts
    number: str | None = None
    days: float = 0.0

    def as_sql(self, table: StagedTable) -> Sql:
        day = number_of(table, self.date)
        day = sql.text("floor({day})", day=day) if self.is_floored else day
        if self.number is None:
            return day
        return sql.text("({day} + {days} * {number})", day=day, days=self.days, number=number_of(table, self.number))


@dataclass(frozen=True)
class Waiting:
    """Each row waits from its `start` until it ends, and is blank until then."""

    start: str
    unit: float  # of the durations, in days
    has_whole_days: bool  # whether all starts and durations are whole days
    end: float  # of the data, in days since 1970
    anchor: TimeAnchor | None = None  # of an outcome that is made from the ending
    dial: Dial = field(default_factory=Dial)  # no model keeps it

    @property
    def columns(self) -> list[str]:
        """Those that it reads."""
        return list(filter(None, [self.start, *((self.anchor.date, self.anchor.number) if self.anchor else ())]))

    def brought_up_to_date(self, engine: Engine, target: Target) -> "Waiting":
        """Move the end to that of today's data. It never goes back, since the source may hold only the open rows."""
        waits = select_waits(target, self.start, is_outcome=self.anchor is not None)
        select = sql.step("task/latest_moments", waits=waits, unit=self.unit, most=_LATEST_MOMENTS)
        moments = engine.arrays(select)["moment"]
        return replace(self, end=max(end_of_data(moments, 2 * target.table.rows), self.end)) if len(moments) else self

    def clock(self, target: Target) -> ClockView:
        anchor = self.anchor.as_sql(target.table) if self.anchor else number_of(target.table, self.start)
        waits = select_waits(target, self.start, {"anchor": anchor}, is_outcome=self.anchor is not None)
        select = sql.step("task/clock", waits=waits, end=self.end, unit=self.unit, step=int(self.has_whole_days))
        return ClockView(select, replace(self.dial, unit=self.unit, end=self.end))


def number_of(table: StagedTable, column: str) -> Sql:
    """Return a column of the table as `typed` as a number. A date counts the days since 1970."""
    return table.profiles[column].as_number(sql.name("typed", column))


def select_waits(target: Target, start: str, further: dict[str, Sql] | None = None, *, is_outcome: bool) -> Sql:
    """Return a SELECT of each "row" with its `start`, `duration` and `label`, and with some `further` values.

    The duration is the target's own value or, for an outcome, comes from the column that it awaits.
    """
    table = target.table
    begins = number_of(table, start)
    awaited = sql.text("cast(null as double)")
    if is_outcome and table.profiles[target.column].filled:
        awaited = number_of(table, target.column)
        if table.profiles[target.column].family == "date":
            awaited = sql.text("{awaited} - {begins}", awaited=awaited, begins=begins)
    own = table.select_asked({"row": row_id(table, "typed"), "start": begins, "awaited": awaited, **(further or {})})
    duration = sql.name("own", "awaited") if is_outcome else sql.name("labels", "value")
    return sql.step("task/waits", own=own, labels=target.labels, duration=duration)


def end_of_data(moments: Floats, count: int) -> float:
    """Return the latest of some moments, but for a few strays far beyond. They are the latest of `count`."""
    latest = np.sort(moments)[::-1]
    strays = min(int(1 + _STRAY_SHARE * count), _MOST_STRAYS)
    if len(latest) <= strays + _USUAL_GAPS:
        return float(latest[0])
    gap = (latest[strays] - latest[strays + _USUAL_GAPS]) / _USUAL_GAPS
    return float(latest[latest <= latest[strays] + _TIMES_THE_GAP * gap * (strays + 2) + _WEEKEND][0])
