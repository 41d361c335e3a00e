"""The earlier dates that a forecast learns from."""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from relpipe._core.durations import Duration, as_day, from_day, spelled
from relpipe._core.errors import DataError
from relpipe._core.names import counted, option, quoted
from relpipe._engines import sql
from relpipe._engines.sql import Sql
from relpipe._paths.timing import Outage
from relpipe._questions.forecast.flow import EventFlow

_MOST_DOWN = 0.1  # of a window. If the log was down for more of it, its outcomes are not known
MOST_EXAMPLES = 100_000  # to learn from. Past it, older cutoffs are left out, and then rows are sampled

_FEWEST_CUTOFFS = 8
_MOST_CUTOFFS = 2000
_MOST_COUNTED = 10_000_000  # rows times cutoffs, unless the fewest cutoffs take more
_HORIZONS = 3  # times all steps, that the cutoffs go back: to replay them, and to learn from before that
_ENOUGH_CUTOFFS = 12  # with fewer, windows overlap
_MOST_OVERLAP = 4
_SHORTEST_STEP = 7  # days between overlapping windows
_STEPS_DRAWN = 3  # of a row at one cutoff, at least
_PRIME = 2**31 - 1
_YEARS_OF_PANDAS = range(1700, 2262)  # it holds no date much earlier or later


@dataclass(frozen=True)
class Cutoffs:
    """The dates that a forecast learns from, numbered back in time from 1. A number is missing if the log was down."""

    end: datetime  # by which their windows have ended
    within: Duration
    overlap: int  # the number of windows that start in each
    dates: Mapping[int, datetime]

    def position(self, number: int) -> tuple[datetime, int]:
        """Return a date from which a cutoff lies a whole number of windows back, and that number."""
        back, part = divmod(number + self.overlap - 1, self.overlap)
        return self.end - timedelta(days=round(self.within.days * part / self.overlap)), back

    def latest(self, count: int) -> "Cutoffs":
        return replace(self, dates=dict(itertools.islice(self.dates.items(), count)))

    def steps_known(self, number: int, steps: int) -> int:
        """Return how many of the windows after a cutoff have an outcome."""
        return sum(number - step * self.overlap in self.dates for step in range(steps))


@dataclass(frozen=True)
class Draw:
    """Which examples are taken: first a share of the rows at each cutoff, and then a share of their steps."""

    share: float = 1.0  # of all examples
    share_of_steps: float = 1.0

    @property
    def of_rows(self) -> Sql:
        """The condition on a row's `place` and its `cutoff`."""
        draw = (
            "(cast(place as bigint) * 48271 % {prime} * 69621 + cast(cutoff as bigint) * 1327217885) % {prime} < {bar}"
        )
        return sql.text(draw, prime=_PRIME, bar=math.ceil(self.share / self.share_of_steps * _PRIME))

    @property
    def of_steps(self) -> Sql:
        """The condition on those and on its `step`."""
        draw = (
            "(cast(place as bigint) * 889516847 + cast(cutoff as bigint) * 1223722704 "
            "+ cast(step as bigint) * 1621087444) % {prime} < {bar}"
        )
        return sql.text(draw, prime=_PRIME, bar=math.ceil(self.share_of_steps * _PRIME))


def choose_cutoffs(
    flow: EventFlow,
    outages: Sequence[Outage],
    end: datetime,
    sizes: Callable[[Cutoffs], Mapping[int, int]],
    *,
    rows: int,
    steps: int,
    cycle: int,
    most_examples: int,
) -> tuple[Cutoffs, Draw]:
    """Go back until there are enough examples, and far enough to replay all steps and a `cycle` of windows.

    `sizes` counts the rows at each cutoff.
    """
    fewest = min(_FEWEST_CUTOFFS + _HORIZONS * (steps - 1) + cycle, _MOST_CUTOFFS)
    most = min(max(_MOST_COUNTED // max(rows, 1), fewest), _MOST_CUTOFFS)
    cutoffs = _cutoffs_before(flow, outages, end, 1, most)
    count = len(cutoffs.dates)
    overlap = min(math.ceil(_ENOUGH_CUTOFFS / count), _MOST_OVERLAP, int(flow.within.days // _SHORTEST_STEP))
    if overlap > 1 and rows * count < most_examples:
        cutoffs = _cutoffs_before(flow, outages, end, overlap, most)
    elif cycle:  # the first cycle had no season to go by, as today's forecast has
        first_with_season = flow.within.after(from_day(first_day(flow)), cycle)
        with_season = sum(date >= first_with_season for date in cutoffs.dates.values())
        cutoffs = cutoffs.latest(with_season) if with_season >= _FEWEST_CUTOFFS + 1.5 * (steps - 1) else cutoffs
    rows_at = sizes(cutoffs)
    total = 0
    for count, number in enumerate(cutoffs.dates, start=1):
        total += rows_at.get(number, 0) * cutoffs.steps_known(number, steps)
        if total >= most_examples and count >= fewest:
            cutoffs = cutoffs.latest(count)
            break
    share = min(most_examples / max(total, 1), 1.0)
    return cutoffs, Draw(share, max(share, min(_STEPS_DRAWN / steps, 1.0)))


def _cutoffs_before(flow: EventFlow, outages: Sequence[Outage], end: datetime, overlap: int, most: int) -> Cutoffs:
    """Return at most so many dates whose windows end by `end`. `overlap` windows start in each."""
    within = flow.within
    first = first_day(flow)
    dates: dict[int, datetime] = {}
    cutoffs = Cutoffs(end, within, overlap, dates)
    for number in itertools.count(1):
        anchor, back = cutoffs.position(number)
        cutoff = within.after(anchor, -back)
        if as_day(cutoff) <= first or len(dates) == most:
            break
        if was_logged(outages, cutoff, within.after(cutoff, 1)):
            dates[number] = cutoff
    if len(dates) <= overlap:
        days = as_day(end) - first - sum(outage.days for outage in outages)
        shorter = f"{int(days / 3)}d" if days >= 3 else f"{max(int(8 * days), 1)}h"
        raise DataError(
            f"too little history: {quoted(flow.table)} covers {counted(round(days), 'day')} before {spelled(end)}, "
            f"and a forecast needs more than two windows of {within}, one to learn from and one to check on. "
            f"Shorten {option('within')} to {shorter} or less, or add older events."
        )
    return cutoffs


def first_day(flow: EventFlow) -> float:
    """Return the day before which no window may open."""
    return max(flow.start, as_day(datetime(_YEARS_OF_PANDAS.start, 1, 1)))


def check_steps(at: datetime, within: Duration, steps: int) -> None:
    """Raise if the last step would end past any date that can be written."""
    if steps > 1 and at.year + (steps + 1) * within.days / 365 >= _YEARS_OF_PANDAS.stop:
        raise DataError(
            f"{steps:,} steps of {within} reach past the year {_YEARS_OF_PANDAS[-1]}. Lower {option('steps')}."
        )


def was_logged(outages: Iterable[Outage], start: datetime, end: datetime) -> bool:
    """Return whether the log was up for nearly all of a window."""
    opens = as_day(start)
    closes = as_day(end)
    down = sum(max(min(outage.end, closes) - max(outage.start, opens), 0) for outage in outages)
    return down <= _MOST_DOWN * (closes - opens)
