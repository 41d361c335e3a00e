"""Finding the dates that say when a row was recorded or last changed, by how they behave at the end of the data.

An ordinary later date, such as the day of shipping, is blank in the newest rows or lies beyond the end of the data.
If it is neither, then either the rows that it would be blank in have not arrived yet, or it is overwritten.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Literal

from relpipe._engines import sql
from relpipe._engines.sql import Sql
from relpipe._paths.timing import Timing

Meaning = Literal["recorded", "overwritten", "later", "unknown"]

_LEAST_DELAY = 0.001  # of a table's history. A shorter delay changes no feature
_FEWEST_AWAITED = 10  # rows that the usual delays would leave pending, from which their absence is no chance
_MOST_PENDING = 0.2  # of those rows
_STANDARD_ERRORS = 2.0  # by which the newest rows must be fewer than usual, for some to be missing


def meanings_of_dates(timing: Timing, table: str, dates: Sequence[str]) -> dict[str, Meaning]:
    """Return what each date means that can lie after its row's time. At most one is the date of recording."""
    counts = {date: _count(timing, table, timing.time_in(table), date) for date in dates}
    meanings = {date: _meaning(counts[date]) for date in dates}

    # Where the newest rows are missing, an overwritten date looks like that of recording too, which comes before it.
    candidates = [date for date in dates if meanings[date] == "recorded"]
    recorded, *others = sorted(candidates, key=lambda date: counts[date]["mean_delay"]) or [""]
    for date in others:
        meaning = _meaning(_count(timing, table, timing.day(table, recorded), date))
        meanings[date] = "overwritten" if meaning == "recorded" else meaning
    return meanings


def _count(timing: Timing, table: str, time: Sql, date: str) -> dict[str, float]:
    select = sql.step("task/newest_delays", time=time, day=timing.day(table, date), table=timing.with_time(table))
    return {name: float(value or 0) for name, value in timing.database.engine.record(select).items()}


def _meaning(counts: Mapping[str, float]) -> Meaning:
    awaited = counts["delayed_share"] * counts["newest"]
    if counts["share_of_history"] < _LEAST_DELAY or awaited < _FEWEST_AWAITED:
        return "unknown"
    if counts["pending"] > _MOST_PENDING * awaited:
        return "later"

    # Rows that arrive late are missing at the end. Rows that are changed are all there, and their dates pile up.
    missing = counts["usual_by_time"] - counts["newest"]
    piled_up = counts["newest_by_date"] - counts["usual_by_date"]
    are_missing = missing > max(piled_up, _STANDARD_ERRORS * math.sqrt(counts["usual_by_time"]))
    return "recorded" if are_missing else "overwritten"
