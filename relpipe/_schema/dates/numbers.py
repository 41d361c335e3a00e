"""Numbers that count time: a spreadsheet's serial days, and Unix time in any unit."""

from typing import Literal

from relpipe._engines import sql
from relpipe._engines.sql import Sql

Unit = Literal["serial", "seconds", "milliseconds", "microseconds", "nanoseconds"]

DAY = 86400  # seconds
PER_SECOND: dict[Unit, int] = {"seconds": 1, "milliseconds": 10**3, "microseconds": 10**6, "nanoseconds": 10**9}
_SERIAL_OF_1970 = 25569  # spreadsheets count the days since 30 December 1899

# The ranges do not overlap, so the size of a number tells its unit.
RANGES: dict[Unit, tuple[float, float]] = {
    "serial": (_SERIAL_OF_1970, 54789),  # 1970 to 2049
    **{unit: (3e8 * size, 4.2e9 * size) for unit, size in PER_SECOND.items()},  # 1979 to 2103
}


def unit_of(number: float) -> Unit | None:
    """Return the unit in which a number is a likely date, if there is one."""
    return next((unit for unit, (low, high) in RANGES.items() if low <= number <= high), None)


def days(number: Sql, unit: Unit) -> Sql:
    """Return SQL for the days since 1970 of a double. A 0 stands for no date."""
    number = sql.text("nullif({number}, 0)", number=number)
    if unit == "serial":
        # Its fraction is rounded, so 10:18 may be written as a moment before.
        return sql.text("round(({number} - {start}) * {day}) / {day}", number=number, start=_SERIAL_OF_1970, day=DAY)
    # A log may switch its unit halfway.
    cases = [
        sql.text("when {is_within} then {size}", is_within=_is_within(number, other), size=float(DAY * size))
        for other, size in PER_SECOND.items()
        if other != unit
    ]
    template = "{number} / case {cases} else {size} end"
    return sql.text(template, number=number, cases=sql.joined(" ", cases), size=float(DAY * PER_SECOND[unit]))


def moment_of_text(text: Sql, unit: Unit) -> Sql:
    """Return SQL for a text as a timestamp if it is a number in this unit's range, and otherwise NULL."""
    number = sql.text("try_cast(replace({text}, ',', '.') as double)", text=text)
    return sql.text(
        "case when {is_within} then make_timestamp(cast(round({days} * {microseconds}) as bigint)) end",
        is_within=_is_within(number, unit),
        days=days(number, unit),
        microseconds=DAY * 1e6,
    )


def _is_within(number: Sql, unit: Unit) -> Sql:
    low, high = RANGES[unit]
    return sql.text("{number} between {low} and {high}", number=number, low=float(low), high=float(high))
