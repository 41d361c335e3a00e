"""Finding the dates that say when a row was recorded or last changed, by how they behave at the end of the data.

An ordinary later date, such as the day of shipping, is blank in the newest rows or lies beyond the end of the data.
If it is neither, then either the rows that it would be blank in have not arrived yet, or it is overwritten.
"""

import math
from typing import Literal

from relpipe._engines import sql
from relpipe._paths.timing import Timing

_LEAST_DELAY = 0.001  # of a table's history. A shorter delay changes no feature
_FEWEST_AWAITED = 10  # rows that the usual delays would leave pending, from which their absence is no chance
_MOST_PENDING = 0.2  # of those rows
_STANDARD_ERRORS = 2.0  # by which the newest rows must be fewer than usual, for some to be missing


def meaning_of_date(timing: Timing, table: str, date: str) -> Literal["recorded", "overwritten", "later"]:
    """Return what a date means that can lie after its row's time."""
    select = sql.step(
        "task/newest_delays", time=timing.time_in(table), day=timing.day(table, date), table=timing.with_time(table)
    )
    counts = {name: float(value or 0) for name, value in timing.database.engine.record(select).items()}
    awaited = counts["delayed_share"] * counts["newest"]
    if counts["share_of_history"] < _LEAST_DELAY or awaited < _FEWEST_AWAITED:
        return "later"
    if counts["pending"] > _MOST_PENDING * awaited:
        return "later"

    # Rows that arrive late are missing at the end. Rows that are changed are all there, and their dates pile up.
    missing = counts["usual_by_time"] - counts["newest"]
    piled_up = counts["newest_by_date"] - counts["usual_by_date"]
    are_missing = missing > max(piled_up, _STANDARD_ERRORS * math.sqrt(counts["usual_by_time"]))
    return "recorded" if are_missing else "overwritten"
