"""The earlier dates that a forecast learns from."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from relpipe._core.durations import as_day, spelled
from relpipe._core.errors import DataError
from relpipe._core.names import counted, option, quoted
from relpipe._paths.timing import Outage
from relpipe._questions.forecast.flow import EventFlow

_EARLIEST_YEAR = 1700  # pandas holds no date much earlier
_MOST_DOWN = 0.1  # of a window. If the log was down for more of it, its outcomes are not known


def cutoffs_before(flow: EventFlow, end: datetime, overlap: int, most: int) -> list[datetime]:
    """Return the dates whose windows end by `end`, the latest first. `overlap` windows start in each."""
    within = flow.within
    first = max(flow.start, as_day(datetime(_EARLIEST_YEAR, 1, 1)))
    cutoffs: list[datetime] = []
    number = overlap
    while len(cutoffs) < most:
        cutoff = within.after(end, -(number // overlap))
        cutoff -= timedelta(days=round(within.days * (number % overlap) / overlap))
        if as_day(cutoff) <= first:
            break
        if was_logged(flow.outages, cutoff, within.after(cutoff, 1)):
            cutoffs.append(cutoff)
        number += 1
    if len(cutoffs) <= overlap:
        days = as_day(end) - first - sum(outage.days for outage in flow.outages)
        shorter = f"{int(days / 3)}d" if days >= 3 else f"{max(int(8 * days), 1)}h"
        raise DataError(
            f"too little history: {quoted(flow.table)} covers {counted(round(days), 'day')} before {spelled(end)}, "
            f"and a forecast needs more than two windows of {within}, one to learn from and one to check on. "
            f"Shorten {option('within')} to {shorter} or less, or add older events."
        )
    return cutoffs


def was_logged(outages: Iterable[Outage], start: datetime, end: datetime) -> bool:
    """Return whether the log was up for nearly all of a window."""
    opens = as_day(start)
    closes = as_day(end)
    down = sum(max(min(outage.end, closes) - max(outage.start, opens), 0) for outage in outages)
    return down <= _MOST_DOWN * (closes - opens)
