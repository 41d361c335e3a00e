"""The time zone of a column's local clock. Its times are kept in UTC, and its hours and days are read by that clock."""

import zoneinfo
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import cache

from relpipe._core import log
from relpipe._engines import sql
from relpipe._schema.dates.inference import TextColumn
from relpipe._schema.dates.spelling import Spelling
from relpipe._schema.dates.zones import find_zones

_REGIONS = ("Europe/", "America/", "Asia/", "Australia/", "Pacific/", "Africa/", "Atlantic/", "Indian/")
_MOST_COMPARED = 60  # times, where no zone has all offsets


def zone_of_texts(name: str, column: TextColumn, spelling: Spelling, example: str) -> str | None:
    """Return a zone that has the offsets which some texts are written with, or most of them. UTC is None."""
    zones = spelling.zones or find_zones([example])
    if zones is None:
        return None
    select = sql.step(
        "columns/offsets",
        table=column.table,
        text=column.text,
        moment=spelling.moment(column.text),
        local=spelling.moment(zones.removed_from(column.text)),
    )
    seen = column.engine.rows(select)
    offsets = [(second, offset) for offset, first, last in seen for second in {first, last}]
    if not any(offset for _, offset in offsets):
        return None
    zone, fits_all = _zone_with(offsets)
    if not fits_all:
        log.note(f"{name} mixes time zones. Its hours and days are all read, and given, by the clock of {zone}.")
    return zone


def _zone_with(offsets: Sequence[tuple[float, float]]) -> tuple[str, bool]:
    """Return the first zone in which these seconds since 1970 have these offsets, and true.

    If there is none, return the one that fits most, and false.
    """
    times = [(datetime.fromtimestamp(0, UTC) + timedelta(seconds=at), timedelta(seconds=by)) for at, by in offsets]

    def fits(name: str, moment: datetime, offset: timedelta) -> bool:
        return moment.astimezone(zoneinfo.ZoneInfo(name)).utcoffset() == offset

    some = times[:: len(times) // _MOST_COMPARED + 1]
    if exact := next((name for name in _names() if all(fits(name, *time) for time in (*some, *times))), None):
        return exact, True
    return max(_names(), key=lambda name: sum(fits(name, *time) for time in some)), False


def named_zone(zone: object) -> str | None:
    """Return the name of a zone that a DataFrame or a file gives, which may be a plain offset. UTC is None."""
    if (name := str(zone)) in _all_names():
        return name if name != "UTC" else None
    try:
        offset = datetime.strptime(name.removeprefix("UTC"), "%z").utcoffset()
    except ValueError:
        return None
    seasons = (datetime(2024, month, 15, tzinfo=UTC).timestamp() for month in (1, 7))
    return _zone_with([(second, offset.total_seconds()) for second in seasons])[0] if offset else None


@cache
def _all_names() -> set[str]:
    """Listing them reads the disk."""
    return zoneinfo.available_timezones()


@cache
def _names() -> list[str]:
    names = sorted(_all_names())
    return [name for region in _REGIONS for name in names if name.startswith(region)]
