"""Windows of time as SQL, the events that fall in each, and their outcomes."""

import math
from collections.abc import Mapping
from datetime import datetime

from relpipe._core.durations import Duration, as_day
from relpipe._core.names import distinct_names
from relpipe._engines import sql
from relpipe._engines.sql import Sql
from relpipe._paths.joins import value_names
from relpipe._questions.forecast.outcome import Outcome

Window = tuple[datetime, datetime]


def in_windows(events: Sql, windows: Mapping[int, Window], length: Duration) -> Sql:
    """Return a SELECT of each event with the `window_number` of each window that holds it."""
    size = float(length.days)
    ends = {number: tuple(map(as_day, window)) for number, window in windows.items()}
    rows = [
        (number, bin_number, opens, closes)
        for number, (opens, closes) in ends.items()
        for bin_number in range(math.floor(opens / size), math.floor(closes / size) + 1)
    ]
    return sql.step("forecast/in_windows", events=events, windows=sql.values([(-1, 0, 0.0, 0.0), *rows]), bin=size)


def outcomes_of(outcome: Outcome, events: Sql, values: Sql, wanted: Sql, *, by_window: bool = False) -> Sql:
    """Return a SELECT of some `values` over the events of each row and window.

    `wanted` has the `id` of each row to compute them for and, if `by_window`, its `window_number`.
    """
    read = outcome.inputs
    own_id, own_window = map(sql.name, distinct_names([*read, "_id", "_window"])[len(read) :])
    columns = (
        sql.text(", events.{value} as {name}", value=value, name=sql.name(name))
        for value, name in zip(value_names(len(read)), read, strict=True)
    )
    return sql.step(
        "forecast/outcomes",
        id=own_id,
        window=own_window,
        values=values,
        columns=sql.joined("", columns),
        events=events,
        wanted=wanted,
        same_window=sql.text(" and wanted.window_number = events.window_number" if by_window else ""),
    )


def windows_before(today: Sql, length: Duration, count: int) -> Sql:
    """Return the windows of one length that lead up to `today`, which is read once, numbered from 0 backwards."""
    backs = range(1, max(count, 1) + 1)

    def cases(less: int) -> Sql:
        case = "when {back} then epoch(as_of - {it}) / 86400"
        return sql.joined(" ", (sql.text(case, back=back, it=_interval(length, back - less)) for back in backs))

    listed = sql.values([back] for back in backs)
    return sql.subquery(
        sql.step("forecast/windows_before", today=today, backs=listed, count=count, opens=cases(0), closes=cases(1))
    )


def _interval(length: Duration, times: int) -> Sql:
    if length.months:
        return sql.text("interval {it} month", it=str(length.months * times))
    return sql.text("interval {it} hour", it=str(round(24 * length.days) * times))
