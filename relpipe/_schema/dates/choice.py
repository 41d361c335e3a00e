"""Deciding which text columns hold dates, and in which order they have day, month and year."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from relpipe._core.errors import DataError, EngineError, first_line
from relpipe._core.names import quoted
from relpipe._engines import sql
from relpipe._engines.base import Engine
from relpipe._schema import vocabulary
from relpipe._schema.conversion import Conversion
from relpipe._schema.dates import formats, numbers
from relpipe._schema.dates.inference import TextColumn, infer_spelling
from relpipe._schema.dates.local_clock import zone_of_texts
from relpipe._schema.dates.spelling import Spelling
from relpipe._schema.profiles import MARKERS
from relpipe._schema.schema_file import ColumnRules, column_line
from relpipe._schema.shapes import NUMBER, STRAY_SHARE, Shapes

_DAYS_AS_YEARS = 25  # the years that a column spans when the days of its months are taken for years
_LIKELY_YEARS = range(1900, 2201)  # of a number that is a date
_OPEN_END = 9999


@dataclass(frozen=True)
class _Reading:
    """One way to read a column."""

    spelling: Spelling
    unread: int  # cells

    @property
    def format(self) -> str | None:
        """The format of its dates, as the schema shows it. One that assumes an order matters most."""
        ranked = sorted(self.spelling.formats, key=lambda pattern: formats.order_of(pattern) is None)
        return self.spelling.declared or next(map(formats.without_clock, ranked), None)


def date_conversions(
    engine: Engine, table: str, shapes: Mapping[str, Shapes], rules: Mapping[str, ColumnRules], *, from_model: bool
) -> dict[str, Conversion]:
    """Return the conversion of each text column that holds dates."""
    candidates = [
        _Candidate(engine, table, name, column_shapes, rules.get(name, ColumnRules()), from_model)
        for name, column_shapes in shapes.items()
    ]
    readings = [candidate.best_readings() for candidate in candidates]
    settled = {best[0].format for best in readings if len(best) == 1}
    conversions = {}
    for candidate, best in zip(candidates, readings, strict=True):
        # A file spells its dates one way, so another column can decide 01/02/2024.
        best = [reading for reading in best if reading.format in settled] or best
        if best and (conversion := candidate.conversion(best)):
            conversions[candidate.name] = conversion
    return conversions


def looks_like_timestamps(shapes: Shapes) -> bool:
    """Return whether most cells have a year and a clock, or a day, a word and a year, even if they cannot be read."""
    example = shapes.examples.get("date", "")
    has_year = re.search(r"(?<!\d)(19|20)\d\d(?!\d)", example)
    has_more = re.search(r"\d:\d\d|^\d\d?\W+\w+\W+\d{4}$", example)
    return bool(has_year and has_more) and shapes.count("date") * 2 > shapes.filled


class _Candidate:
    """A text column that may hold dates."""

    def __init__(
        self, engine: Engine, table: str, name: str, shapes: Shapes, declared: ColumnRules, from_model: bool
    ) -> None:
        """`shapes` counts how its cells are written. `declared` is from relpipe.toml or, if `from_model`, a model."""
        self.name = name
        self._table = table
        self._shapes = shapes
        self._declared = declared
        self._from_model = from_model
        self._column = TextColumn(engine, sql.table(table), shapes.text_of(name), MARKERS)
        # No cell looks like a date, so it can only hold dates as plain numbers, such as 20240131.
        self._is_numeric = not declared.kind and not shapes.count("date")
        self._strays = max(1, STRAY_SHARE * shapes.filled)  # the cells that may stay unread
        self._in_another_order = 0  # the cells that only another order of day, month and year can read

    def best_readings(self) -> list[_Reading]:
        """Return the readings that miss the fewest cells. Several mean that the order is in doubt."""
        if not self._is_worth_trying():
            return []
        try:
            spelling, unread = infer_spelling(self._column, self._declared.format, self._units())
        except EngineError as error:
            if not self._declared.format:
                raise
            raise DataError(f"the format of {self._quoted} is not valid: {first_line(error)}.") from error
        declared_order = formats.order_of(self._declared.format or "")
        if not spelling.orders or (not declared_order and len(spelling.orders) == 1):
            return [_Reading(spelling, unread)]
        orders = [declared_order] if declared_order else spelling.orders
        readings = [self._reading(spelling.in_order(order)) for order in orders]
        best = self._best_of(readings)
        if {"day first", "month first"} <= {declared_order, *spelling.orders}:
            either = [pattern for pattern in spelling.formats if formats.order_of(pattern) != "year first"]
            self._in_another_order = best[0].unread - self._reading(replace(spelling, formats=tuple(either))).unread
        return best

    def conversion(self, best: list[_Reading]) -> Conversion | None:
        """Return the conversion to dates, which may have a doubt, or None if the column holds something else."""
        reading, example = best[0], quoted(self._shapes.examples.get("date", ""))
        is_binding = self._declared.format and not self._declared.is_guess
        if self._in_another_order > self._strays and not is_binding:
            if not self._holds_dates(reading.unread - self._in_another_order):
                return None
            doubt = "some of its dates have the day first, and others the month"
            return Conversion(self._column.text, dated=True, doubt=doubt, fix="Spell them alike in the source")
        if not self._holds_dates(reading.unread):
            return None
        if len(best) > 1:
            orders = " or ".join(rival.spelling.orders[0] for rival in sorted(best, key=_order_name))
            line = column_line(self._table, self.name, f'{{ kind = "date", format = "{reading.format}" }}')
            return Conversion(self._column.text, dated=True, doubt=f"{example} may be {orders}", fix=f"Write {line}")
        if not self._declared.kind and not self._has_likely_years(reading):
            return None
        # A month such as 2025-06 is often a key, which is found among texts and numbers.
        may_be_key = not self._declared.kind and (_is_period(reading) or (self._is_numeric and not self._is_named))
        if may_be_key and self._from_model:  # a model names the keys that it read as dates
            return None
        return Conversion(
            self._value(reading.spelling),
            format=reading.format,
            zone=zone_of_texts(self._quoted, self._column, reading.spelling, self._shapes.examples.get("date", "")),
            dated=True,
            tentative=may_be_key or bool(reading.unread),
            lossless=not reading.unread,
            caveat=self._caveat(reading),
        )

    @property
    def _quoted(self) -> str:
        return quoted(f"{self._table}.{self.name}")

    @property
    def _is_named(self) -> bool:
        return vocabulary.mentions(self.name, vocabulary.DATE) and not vocabulary.is_id(self.name)

    def _is_worth_trying(self) -> bool:
        """Go by the shapes of the cells. Numbers need a name to tell them from amounts, unless they have 14 digits."""
        shapes = self._shapes
        if self._declared.kind not in (None, "date") or not shapes.filled:
            return False
        dates, figures = shapes.count("date"), shapes.count(*NUMBER, "code")
        if self._declared.kind or dates * 2 > shapes.filled:
            return True
        if dates + figures < shapes.filled and not shapes.mostly(dates + figures):
            return False
        is_timestamp = len(shapes.examples.get("whole", "")) == len("20250630221800")
        return self._is_named or dates > self._strays or (is_timestamp and not vocabulary.is_id(self.name))

    def _units(self) -> list[numbers.Unit]:
        """Return the units in which a cell may count time.

        A column of Unix times stays a number, which a task with time reads as it is. Nanoseconds have too many digits.
        """
        if not self._is_numeric:
            return list(numbers.RANGES)
        if not self._is_named or self._from_model:
            return []
        return ["nanoseconds"] if self._shapes.count("code") else ["serial"]

    def _reading(self, spelling: Spelling) -> _Reading:
        return _Reading(spelling, self._column.unread(spelling)[0])

    def _best_of(self, readings: list[_Reading]) -> list[_Reading]:
        """Return the readings that miss the fewest cells. An unusual one must do better than by a few typing errors."""
        usual = [reading for reading in readings if not _is_unusual(reading, readings)] or readings
        fewest = min(reading.unread for reading in usual)
        best = [reading for reading in usual if reading.unread == fewest]
        for unusual in (reading for reading in readings if reading not in usual):
            if unusual.unread < fewest - self._strays or unusual.unread == 0 < fewest == self._shapes.filled:
                return [unusual]
            # Dates such as 24/06/30 are also valid day first, but are then scattered over 2001 to 2031.
            if unusual.unread <= fewest and self._span(best[0]) >= max(_DAYS_AS_YEARS, 2 * self._span(unusual)):
                best.insert(0, unusual)
        return sorted(best, key=lambda reading: reading.spelling.orders == ["month first"])

    def _holds_dates(self, unread: int) -> bool:
        """Return whether enough cells are read. Remarks among dates may be many, but not cells that look like dates."""
        shapes = self._shapes
        read = shapes.filled - unread
        if self._declared.kind and not read and not self._declared.format:
            line = column_line(self._table, self.name, '{ kind = "date", format = "%d/%m/%Y" }')
            raise DataError(f"{self._quoted} is declared a date, but no usual spelling fits. Write {line}.")
        if self._declared.kind or not unread or shapes.mostly(read):
            return True
        return read * 2 > shapes.filled and read >= max(3, (1 - STRAY_SHARE) * (shapes.filled - shapes.count("text")))

    def _has_likely_years(self, reading: _Reading) -> bool:
        """Rule out amounts and codes that are valid dates by chance, and "Jun-25" where 25 is a day."""
        if not self._is_numeric and not _is_period(reading):
            return True
        first, last = self._years(reading)
        if not self._is_numeric and "%y" in (reading.format or ""):
            return last - first < _DAYS_AS_YEARS
        return first in _LIKELY_YEARS and (last in _LIKELY_YEARS or last == _OPEN_END)

    def _span(self, reading: _Reading) -> int:
        first, last = self._years(reading)
        return last - first

    def _years(self, reading: _Reading) -> tuple[int, int]:
        column = self._column
        select = sql.step("columns/date_range", table=column.table, moment=reading.spelling.moment(column.text))
        [(first, last)] = column.engine.rows(select)
        return first or 0, last or 0

    def _value(self, spelling: Spelling) -> sql.Sql:
        """Return SQL for the column as timestamps or, if none has a time of day, as dates."""
        column = self._column
        moment = spelling.moment(column.text)
        select = sql.text(
            "select 1 from {table} "
            "where case when {text} not like '____-__-__' then {moment} <> date_trunc('day', {moment}) end limit 1",
            table=column.table,
            text=column.text,
            moment=moment,
        )
        return moment if column.engine.rows(select) else sql.text("cast({moment} as date)", moment=moment)

    def _caveat(self, reading: _Reading) -> str | None:
        spelling, column = reading.spelling, self._column
        if spelling.zones and spelling.zones.unknown:
            return (
                f"has the time zone {quoted(spelling.zones.unknown[0])}, which names no single offset, so those times "
                "are taken as UTC. Write an offset such as +05:30 in the source if hours matter"
            )
        if "%y" not in (reading.format or "") or self._declared.format:
            return None
        latest = sql.step(
            "columns/latest_date", table=column.table, value=column.text, moment=spelling.moment(column.text)
        )
        for year, example in column.engine.rows(latest):
            return (
                f"has two-digit years, which are read as 1969 to 2068: {quoted(example)} is in {year}. "
                "Write four digits in the source if that is wrong"
            )
        return None


def _order_name(reading: _Reading) -> str:
    return reading.spelling.orders[0]


def _is_period(reading: _Reading) -> bool:
    """Return whether the dates are months, quarters or weeks, which have no day."""
    spelling = reading.spelling
    return spelling.has_weeks or bool(reading.format and "%d" not in reading.format)


def _is_unusual(reading: _Reading, rivals: list[_Reading]) -> bool:
    """Return whether hardly anyone writes dates so: with two digits of a year first, or as 06.30.2025."""
    orders = reading.spelling.orders
    is_dotted = "%m." in (reading.format or "")
    return len(rivals) > 1 and ("year first" in orders or ("month first" in orders and is_dotted))
