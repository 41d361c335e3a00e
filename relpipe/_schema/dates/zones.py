"""The time zone after a clock: an offset such as -0400, a name such as Europe/Paris, or an abbreviation such as EDT."""

import re
import zoneinfo
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from email.utils import parsedate_to_datetime
from functools import cache

from dateutil.parser import parserinfo

from relpipe._engines import sql
from relpipe._engines.sql import Sql

# These patterns are in the syntax that Python, DuckDB and Spark share.
_END_OF_CLOCK = r"(?:\d:\d\d(?:[.,:]\d+)?| \d\d?\.\d\d(?:\.\d+)*|T\d{4,6}(?:\.\d+)?|\d{12})(?: ?[AaPp]\.?[Mm]\.?)?"
_OFFSET = r"[+-]\d\d?(?::?\d\d)?"
_REGION = r"[A-Z][A-Za-z]+(?:/[\w+-]+)+"
_ABBREVIATION = r"[A-Z]{3,5}|[A-Z]T|Z"
_NAME_AFTER_OFFSET = r" [A-Z]{3,5}\b| ?\(.*\)|\[.*\]"  # as Go, JavaScript and Java write it

_UTC = "+00:00"
_REFERENCE_YEAR = 2024  # an abbreviation has the offset that it had then, so that no reading depends on today's date


@dataclass(frozen=True)
class Zones:
    """The zones of one column."""

    abbreviations: frozenset[str]

    @property
    def unknown(self) -> list[str]:
        """The abbreviations that stand for several zones or for none. Their clocks are taken as they stand."""
        return sorted(name for name in self.abbreviations if name not in _offsets())

    def removed_from(self, text: Sql) -> Sql:
        """Return SQL for a text without its zone."""
        return sql.text(r"regexp_replace({text}, {pattern}, '\1', 'g')", text=text, pattern=self._pattern)

    def applied_to(self, local_time: Sql, text: Sql) -> Sql:
        """Return SQL for a local time in UTC, given the text that holds its zone."""
        written = sql.text("regexp_extract({text}, {pattern}, 2)", text=text, pattern=self._pattern)
        padded = sql.text(r"regexp_replace({zone}, '^([+-])(\d)(:?\d\d)?$', '\10\2\3', 'g')", zone=written)
        spaced = sql.text(r"regexp_replace({zone}, '^([A-Z])', ' \1', 'g')", zone=padded)
        cases = [
            sql.text("when {name} then {offset}", name=name, offset=offset)
            for name, offset in {"": _UTC, **self._abbreviated_offsets}.items()
        ]
        zone = sql.text(
            "case {written} {cases} else {spaced} end", written=written, cases=sql.joined(" ", cases), spaced=spaced
        )
        with_zone = "try_cast(cast({local_time} as varchar) || {zone} as timestamptz)"
        return in_utc(sql.text(with_zone, local_time=local_time, zone=zone))

    @property
    def _abbreviated_offsets(self) -> dict[str, str]:
        """All known abbreviations count once a column has one, since an exported query will meet EST after EDT."""
        if not self.abbreviations:
            return {}
        return _offsets() | dict.fromkeys(self.unknown, _UTC)

    @property
    def _pattern(self) -> str:
        return _pattern(self._abbreviated_offsets)


def find_zones(texts: Iterable[str]) -> Zones | None:
    """Return the zones that some texts have, or None if they have none."""
    calendar = parserinfo()
    pattern = re.compile(_pattern([_ABBREVIATION]))
    written = {match[2] for match in map(pattern.search, texts) if match}
    written = {zone for zone in written if calendar.month(zone) is None and calendar.weekday(zone) is None}
    if not written:
        return None
    return Zones(frozenset(filter(str.isalpha, written)))


def in_utc(instant: Sql) -> Sql:
    """Return SQL for a TIMESTAMPTZ as a TIMESTAMP in UTC, whatever the zone of the connection."""
    return sql.text("({instant} at time zone 'UTC')", instant=instant)


def _pattern(abbreviations: Iterable[str]) -> str:
    """Return a pattern whose first group is the end of a clock, and whose second is the zone."""
    zone = "|".join([_OFFSET, _REGION, *abbreviations])
    return rf"({_END_OF_CLOCK}) ?(?:GMT|UTC)?\(?({zone})\b\)?(?:{_NAME_AFTER_OFFSET})?"


@cache
def _offsets() -> dict[str, str]:
    """Return the offset of each abbreviation that has only one in the tz database, or has one in RFC 2822."""
    meanings = defaultdict(set)
    for name in zoneinfo.available_timezones():
        for month in (1, 7):
            moment = datetime(_REFERENCE_YEAR, month, 15, tzinfo=zoneinfo.ZoneInfo(name))
            meanings[f"{moment:%Z}"].add(f"{moment:%z}")
    offsets = {}
    for name in sorted(filter(re.compile(_ABBREVIATION).fullmatch, {*meanings, "UT", "Z"})):
        # Mail's standard settles that CST is in America, and not in China.
        if in_mail := f"{parsedate_to_datetime(f'1 Jan {_REFERENCE_YEAR} 00:00 {name}'):%z}":
            offsets[name] = in_mail
        elif len(meanings[name]) == 1:
            offsets[name] = meanings[name].pop()
    return offsets
