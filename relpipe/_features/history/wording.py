"""History in words, for reasons: `no invoice for 74 days`, `3 invoices in the last 30 days (high)`."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from relpipe._core.names import quoted
from relpipe._features.history.series import Series, Span, Statistic
from relpipe._features.wording import Quartiles, elapsed, figure, level, possessive
from relpipe._schema import durations

_AS_USUAL = 0.5  # events. A count that is nearer to its usual rate than this is said to be at that rate
_SHORTEST_WHOLE = 10  # units, from which a mean length of time has no decimal


class CoveredRows(NamedTuple):
    """What is known of the rows that one row's statistic covers. None stands for unknown."""

    rows: int | None = None  # in the span
    rows_so_far: int | None = None
    has_ties: bool | None = None  # whether some rows so far have the same time
    since_first: float | None = None

    @property
    def is_whole(self) -> bool:
        return self.rows is not None and self.rows == self.rows_so_far


@dataclass(frozen=True)
class HistoryPhrasing:
    """Puts one feature of a series into words. It names a number of events only where `CoveredRows` vouches for it."""

    series: Series
    statistic: Statistic
    span: Span
    one: str  # what an event is called
    many: str
    column: str  # in words, after any parent that has it: "product category"
    is_dated: bool  # whether times are dates, and not plain numbers
    is_duration: bool = False  # whether the column holds seconds
    is_condition: bool = False  # whether the column is a condition that a forecast's outcome puts to each event

    def describe(self, value: float, usual: Quartiles, covered: CoveredRows) -> str:
        if covered.rows_so_far == 0 and not self.series.until:
            return f"no {self.one} yet"
        if self.statistic.column is None:
            return self._of_times(value, usual, covered)
        if covered.rows == 0:
            return f"no {self.one} {self._period}"
        if math.isnan(value):
            return self._of_blank(covered)
        return self._of_values(value, usual, covered)

    def _of_times(self, value: float, usual: Quartiles, covered: CoveredRows) -> str:
        function, remark = self.statistic.function, level(value, usual)
        if function in ("count", "moments"):
            if not value > 0:
                return f"no {self.one} {self._period}"
            return self._count(value, covered) + remark
        if math.isnan(value):
            return self._of_too_few(covered)
        if function == "since_last" and self.series.date:
            return f"the latest {self.series.date} of the {self.many} was {self._elapsed(value)} ago{remark}"
        if function == "since_last":
            # A mean over several leads says nothing of the wait of any one of them.
            is_long = usual and value > sum(usual) / 2 and not self.series.is_linked
            wait = self._elapsed(value)
            return f"no {self.one} for {wait}" if is_long else f"last {self.one} {wait} ago"
        if function == "since_first":
            return f"first {self.one} {self._elapsed(value)} ago{remark}"
        if function == "mean_gap":
            return self._gap(value, covered) + remark
        if function == "overdue":
            return (
                f"the wait since the last {self.one} is {value:,.{1 if value >= 1 else 2}f} times its usual gap{remark}"
            )
        return self._trend_of_count(value, covered)

    def _count(self, value: float, covered: CoveredRows) -> str:
        number = f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
        if self.statistic.function == "moments":
            return f"{self.many} on {number} occasion{'s' * (value != 1)} {self._period}"
        period = "so far" if self.span.events and covered.is_whole else self._period
        if self.span.events and not covered.is_whole:
            period = "on the last occasion" if self.span.events == 1 else "on the latest occasions"
            if self.span.events > 1 and covered.rows_so_far:  # some rows lie before the span, so it is full
                period = f"on the last {self.span.events} occasions"
        return f"{number} {self.one if value == 1 else self.many} {period}"

    def _of_too_few(self, covered: CoveredRows) -> str:
        """Say why a statistic of the events' times is blank."""
        if self.statistic.function not in ("mean_gap", "overdue"):
            return f"no {self.one} {self._period}"
        return f"only 1 {self.one} so far" if covered.rows_so_far == 1 else f"no two {self.many} at different times yet"

    def _gap(self, value: float, covered: CoveredRows) -> str:
        length, gaps = self._mean_length(value), self.span.events
        if covered.has_ties is not False or covered.rows_so_far is None:
            return f"{length} on average between {'the latest ' * bool(gaps)}{self.many}"
        count = min(gaps + 1, covered.rows_so_far) if gaps else covered.rows_so_far
        events = (
            f"the {count:,} {self.many} so far" if count == covered.rows_so_far else f"the last {count} {self.many}"
        )
        return f"{length} {'on average ' * (count > 2)}between {events}"

    def _trend_of_count(self, value: float, covered: CoveredRows) -> str:
        if covered.since_first is not None and covered.since_first <= self.span.length:  # it has no usual rate yet
            return f"first {self.one} {self._elapsed(covered.since_first)} ago"
        if abs(value) < _AS_USUAL:
            return f"about as many {self.many} as usual {self._period}"
        return f"{abs(value):,.1f} {'more' if value > 0 else 'fewer'} {self.many} than usual {self._period}"

    def _of_blank(self, covered: CoveredRows) -> str:
        """Say why a statistic of a column is blank."""
        if self.statistic.function in ("share", "null_share") or self.is_condition:
            return f"no {self.one} {self._period}"
        return f"no {self.column} is known for {self._rows(covered)}"

    def _of_values(self, value: float, usual: Quartiles, covered: CoveredRows) -> str:
        function, column, remark = self.statistic.function, self.column, level(value, usual)
        rows, is_single = self._rows(covered), covered.rows == 1
        on_average = "" if is_single else " on average"
        if function in ("share", "null_share") or (self.is_condition and function == "avg"):
            return self._share(value, covered) + remark * (0 < value < 1)
        if function == "since_last":
            return f"the latest {column} of the {self.many} was {self._elapsed(value)} ago{remark}"
        if function == "age":
            return f"the {column} of {rows} was {self._elapsed(value)} ago{on_average}{remark}"
        if function == "delay":
            return f"{rows} took {self._mean_length(value)}{on_average} until {column}{remark}"
        if function == "trend":
            return self._trend_of_values(value, covered)
        if self.is_condition:
            return f"{column} holds for {figure(value)} of {rows}{remark}"
        if is_single and (function == "avg" or value):  # a sum is also 0 where the value is blank
            return f"the {column} of {rows} is {self._amount(value)}{remark}"
        return f"the {'total' if function == 'sum' else 'average'} {column} of {rows} is {self._amount(value)}{remark}"

    def _share(self, value: float, covered: CoveredRows) -> str:
        rows, category = self._rows(covered), self.statistic.category
        if covered.rows == 1 and not self.is_condition:
            state = f"{'' if value else 'not '}{quoted(category)}"
            if category is None:
                state = "unknown" if value else "known"
            return (
                f"{possessive(rows)} {self.column} is {state}"
                if self.span.events
                else f"the {self.column} of {rows} is {state}"
            )
        if covered.rows == 1:
            return f"{self.column} {'holds' if value else 'does not hold'} for {rows}"
        if category is None and not (value or self.is_condition):
            return f"{self.column} is known in all of {rows}"
        part = _part(value, covered.rows if self.span.events else None)
        if self.is_condition:
            return f"{self.column} holds for {part} of {rows}"
        return f"{self.column} is {'unknown' if category is None else quoted(category)} in {part} of {rows}"

    def _trend_of_values(self, value: float, covered: CoveredRows) -> str:
        if covered.is_whole and self.span.events:  # there is nothing earlier to compare them with
            return f"only {covered.rows} {self.one if covered.rows == 1 else self.many} so far"
        if covered.is_whole:
            return f"no {self.one} before the last {self._window}"
        side = "above" if value > 0 else "below"
        if self.is_condition:
            often = "as often as" if value == 0 else f"{'more' if value > 0 else 'less'} often than"
            return f"{self.column} holds {often} usual for {self._rows(covered)}"
        difference = f"{self._amount(abs(value))} {side}" if value else "the same as"
        return f"the average {self.column} of {self._rows(covered)} is {difference} its average so far"

    def _rows(self, covered: CoveredRows) -> str:
        """Name the rows that the statistic covers."""
        if not self.span.events:
            return f"the {f'only {self.one}' if covered.rows == 1 else self.many} {self._period}"
        if covered.rows is None:
            return f"the latest {self.many}"
        if covered.rows == 1:
            return f"the last {self.one}"
        return (
            f"the {covered.rows:,} {self.many} so far" if covered.is_whole else f"the last {covered.rows:,} {self.many}"
        )

    @property
    def _period(self) -> str:
        """The span as a time. That of some last events is all time, where it is said that there are none."""
        if self.series.until:
            return f"still awaiting {self.series.until}"
        period = f"in the last {self._window}" if self.span.length else "so far"
        is_by_other_date = self.series.date and (self.span.length or self.series.date != self.statistic.column)
        return f"with {self.series.date} {period}" if is_by_other_date else period

    @property
    def _window(self) -> str:
        length = self.span.length
        if not self.is_dated:
            return _of_unit(length, "time unit")
        is_whole_days = abs(length - round(length)) < 1e-9
        if is_whole_days and length > 1:
            return _of_unit(length, "day")
        return _of_unit(24 * length, "hour").removeprefix("1 ")

    def _elapsed(self, days: float) -> str:
        return elapsed(days) if self.is_dated else _of_unit(days, "time unit")

    def _mean_length(self, days: float) -> str:
        if not self.is_dated:
            return _of_unit(days, "time unit")
        units = (("day", 1), ("hour", 24), ("minute", 1440))
        unit, size = next(((unit, size) for unit, size in units if days * size >= 1 or not days), units[-1])
        return _of_unit(round(days * size, 1 if days * size < _SHORTEST_WHOLE else 0), unit)

    def _amount(self, value: float) -> str:
        return durations.in_words(value) if self.is_duration else figure(value)


def _of_unit(number: float, unit: str) -> str:
    return f"{number:,.6g} {unit}{'s' * (round(number, 6) != 1)}"


def _part(share: float, rows: int | None) -> str:
    """Give a share as a number of some rows if they are counted, and else as a percentage."""
    if share in (0, 1):
        return "all" if share else "none"
    if rows:
        return f"{round(share * rows):,}"
    if share < 0.01:
        return "under 1%"
    return "over 99%" if share > 0.99 else f"{share:.0%}"
