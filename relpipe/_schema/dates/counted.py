"""Columns of numbers that a task with time reads as dates: 20240131, Unix times and spreadsheets' serial numbers."""

from functools import cached_property

from relpipe._engines import sql
from relpipe._engines.sql import Sql
from relpipe._schema.database import StagedDatabase
from relpipe._schema.dates import numbers
from relpipe._schema.dates.spelling import by_formats
from relpipe._schema.keys.joining import key_columns
from relpipe._schema.profiles import Profile
from relpipe._schema.shapes import STRAY_SHARE
from relpipe._schema.staging import StagedTable

# Each packed spelling, with its format and the range of its numbers.
_PACKED = {
    "yyyymm": ("%Y%m", 190001, 220012),
    "yymmdd": ("%y%m%d", 100101, 991231),
    "yyyymmdd": ("%Y%m%d", 19000101, 22001231),
    "yyyymmddhh": ("%Y%m%d%H", 1900010100, 2200123123),
    "yyyymmddhhmm": ("%Y%m%d%H%M", 190001010000, 220012312359),
    "yyyymmddhhmmss": ("%Y%m%d%H%M%S", 19000101000000, 22001231235959),
}
_OPEN_END = 99991231
_TELLING = 20  # different values. Fewer may all be valid dates by chance
_YEAR = 365.25  # days
_BEFORE = 20 * _YEAR  # how long before the other dates a column's may begin
_AFTER = 5 * _YEAR  # and how long after them they may end
_USUAL_PERIOD = (20 * _YEAR, 70 * _YEAR)  # 1990 to 2040, for a database with no other date
_LAST_REAL_DAY = 130 * _YEAR  # a later date stands for "never"


def as_days(value: Sql, profile: Profile, spelling: str) -> Sql:
    """Return SQL for the days since 1970 of a column that has this spelling. A 0 stands for no date."""
    number = profile.as_number(value)
    if spelling == "date" or profile.family == "date":
        return number
    for unit in numbers.RANGES:
        if unit == spelling:
            return numbers.days(number, unit)
    pattern, low, high = _PACKED[spelling]
    return sql.text(
        "case when {number} between {low} and {high} or {number} = {open_end} then epoch({moment}) / 86400 end",
        number=number,
        low=low,
        high=high,
        open_end=_OPEN_END,
        moment=by_formats(profile.as_text(value), [pattern]),
    )


class DateFinder:
    """Finds how the columns of a database spell dates."""

    def __init__(self, database: StagedDatabase) -> None:
        self._database = database

    def spelling_of(self, table: StagedTable, name: str, *, is_named: bool) -> str | None:
        """Return "date" for a column of dates, the spelling of numbers that are dates, and otherwise None.

        Digits that always make a valid date are one. But any amount of the right size is a valid Unix time, so such a
        column must lie in the period of the database's other dates. A Unix time that is named as a time must only not
        end long before it, as the count from another epoch would.
        """
        profile = table.profiles[name]
        if profile.family not in ("whole", "real"):
            return "date" if profile.family == "date" else None
        if profile.family == "whole" and (is_named or profile.distinct > _TELLING):
            for spelling, (_, low, high) in _PACKED.items():
                fits = low <= profile.high <= high or (profile.high == _OPEN_END and spelling == "yyyymmdd")
                if fits and self._are_all_dates(table, name, spelling):
                    return spelling
        unit = numbers.unit_of(profile.high)
        if unit is None:
            return None
        if is_named and unit != "serial":
            last_day = profile.high / numbers.PER_SECOND[unit] / numbers.DAY
            return None if self._period and last_day < self._period[0] - _BEFORE else unit
        if not is_named and not self._is_a_plain_number(table, name):
            return None
        return unit if self._lies_in_period(table, name, unit) else None

    def _are_all_dates(self, table: StagedTable, name: str, spelling: str) -> bool:
        value = sql.name(name)
        days = as_days(value, table.profiles[name], spelling)
        others = sql.text("{table} where {value} > 0 and {days} is null", table=table.relation, value=value, days=days)
        return not self._database.engine.count(others)

    def _is_a_plain_number(self, table: StagedTable, name: str) -> bool:
        """Return whether a column is varied, and neither an id nor a code."""
        profile = table.profiles[name]
        is_varied = profile.family == "real" or profile.distinct > _TELLING
        is_key = name in key_columns(table.name, self._database.keys)
        return is_varied and not is_key and self._database.columns[table.name][name].kind == "number"

    def _lies_in_period(self, table: StagedTable, name: str, unit: str) -> bool:
        """Return whether nearly all values lie around the period of the other dates, and some reach it."""
        first, last = self._period or _USUAL_PERIOD
        select = sql.step(
            "columns/days_in_period",
            table=table.relation,
            days=as_days(sql.name(name), table.profiles[name], unit),
            first=first,
            earliest=first - _BEFORE if self._period else first,
            latest=last + _AFTER if self._period else last,
        )
        counts = self._database.engine.record(select)
        return bool(counts["reaching"] and counts["around"] >= (1 - STRAY_SHARE) * counts["filled"])

    @cached_property
    def _period(self) -> tuple[float, float] | None:
        """The first and the last day of all columns that have the type of a date."""
        selects = [
            sql.text(
                "select min({days}) as first_day, max({days}) as last_day from {table} where {days} < {end}",
                days=profile.as_number(sql.name(name)),
                table=table.relation,
                end=_LAST_REAL_DAY,
            )
            for table in self._database.tables.values()
            for name, profile in table.profiles.items()
            if profile.family == "date" and profile.filled and not table.is_derived
        ]
        ranges = self._database.engine.rows(sql.union(selects)) if selects else []
        days = [float(day) for ends in ranges for day in ends if day is not None]
        return (min(days), max(days)) if days else None
