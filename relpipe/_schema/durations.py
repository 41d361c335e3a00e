"""Lengths of time in cells, such as 1:23:45, 1h 30m, "2 days 03:00:00" and PT90M, and the SQL that gives seconds."""

from relpipe._engines import sql
from relpipe._engines.sql import Sql

_DAY = 86400
_UNITS = {  # each one's letter and other spellings, by its seconds
    365.25 * _DAY: ("y", "years?|yrs?"),
    30 * _DAY: ("mo", "months?|mons?|mos?"),
    7 * _DAY: ("w", "weeks?|wks?"),
    _DAY: ("d", "days?"),
    3600: ("h", "hours?|hrs?"),
    60: ("m", "minutes?|mins?"),
    1: ("s", "seconds?|secs?"),
    0.001: ("ms", "milliseconds?|msecs?"),
}
_NUMBER = r"\d+(?:\.\d+|,\d\d?)?"
_SECONDS = r"[0-5]\d(?:\.\d+)?"
_CLOCK = rf"[-+]?\d+:(?:[0-5]\d:)?{_SECONDS}"
# A capital letter alone is a code, as in 3D and 5M.
_UNIT = "|".join(f"(?i:{words})|{letter}" for letter, words in _UNITS.values())
_PART = rf"-?{_NUMBER} ?(?:{_UNIT})\.?"
_ISO = rf"-?P(?:(?:{_NUMBER}[YMWD])+|(?:{_NUMBER}[YMWD])*T(?:{_NUMBER}[HMS])+)"

PATTERN = rf"{_CLOCK}|{_PART}(?:,? ?(?:and )?{_PART})*(?:,? {_CLOCK})?|{_ISO}"


def seconds(text: Sql) -> Sql:
    """Return SQL for the seconds that a text spells, or NULL. Of a clock's two parts, the first is minutes."""
    # Before its T, the M of ISO 8601 is for months.
    value = sql.text(r"regexp_replace(replace(lower({it}), ',', '.'), '^(-?p[\d.y]*\d)m', '\1mo')", it=text)

    def part(pattern: str, size: float) -> Sql:
        found = "coalesce(try_cast(regexp_extract({it}, {pattern}, 1) as double), 0) * {size}"
        return sql.text(found, it=value, pattern=pattern, size=float(size))

    number = r"\d+(?:\.\d+)?"
    named = (part(rf"({number}) ?(?:{words}|{it})(?:[^a-z]|t\d|$)", size) for size, (it, words) in _UNITS.items())
    clock = (part(r"(\d+):\d\d:", 3600), part(rf"(\d+):{number}$", 60), part(rf":({number})$", 1))
    # A clock after days has a sign of its own: "-1 days +23:00:00" is minus an hour.
    total = (
        "case when regexp_full_match({it}, {pattern}) then case when {it} like '-%' then -1 else 1 end * ({named}) "
        "+ case when regexp_full_match({it}, {negative}) then -1 else 1 end * ({clock}) end"
    )
    named_sum, clock_sum = sql.joined(" + ", named), sql.joined(" + ", clock)
    return sql.text(total, it=text, pattern=PATTERN, named=named_sum, clock=clock_sum, negative=r"(.* )?-\d+:.*")


def in_words(total: float) -> str:
    """Spell some seconds as a clock does, after any days: 3:25, 1:03:25, 2 days 1:03:25."""
    days, rest = divmod(round(abs(total), 3), _DAY)
    hours, minutes, last = int(rest // 3600), int(rest % 3600 // 60), f"{rest % 60:06.3f}".rstrip("0").rstrip(".")
    clock = f"{hours}:{minutes:02}:{last}" if hours or days else f"{minutes}:{last}"
    parts = [f"{days:,.0f} day{'s' * (days != 1)}"] * bool(days) + [clock] * bool(rest or not days)
    return "-" * (total < 0) + " ".join(parts)
