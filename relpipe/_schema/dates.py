"""Finding the one way in which a column spells its dates, as text or as numbers."""

from collections.abc import Sequence

from relpipe._engines import sql
from relpipe._engines.base import Engine
from relpipe._engines.sql import Sql
from relpipe._schema.profiles import Profile

ISO = "%Y-%m-%d"
DAY_FIRST = ("%d/%m/%Y", "%d/%m/%y", "%d-%m-%Y", "%d-%m-%y", "%d.%m.%Y", "%d.%m.%y")
MONTH_FIRST = ("%m/%d/%Y", "%m/%d/%y", "%m-%d-%Y", "%m-%d-%y")
SEPARATED = (
    *DAY_FIRST,
    *MONTH_FIRST,
    *("%Y/%m/%d", "%Y.%m.%d", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y"),
    *("%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%B %d %Y"),
)
COMPACT = ("%Y%m%d", "%y%m%d")  # these look like numbers, so only a column's name can make them dates
_TIMES = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
_SAMPLE = 200
_UNIX_UNITS = {"seconds": 1, "milliseconds": 10**3, "microseconds": 10**6, "nanoseconds": 10**9}  # in a second
_UNIX_RANGE = (3e8, 4.2e9)  # seconds: from 1979 to 2103


def is_plain_iso(value: Sql) -> Sql:
    """Return SQL for whether a text is laid out as 2024-01-31 or 2024-01-31 23:59:59 is."""
    laid_out = "({it} like '____-__-__' or {it} like '____-__-_____:__:__') and {it} between '1' and '9999-99'"
    return sql.subquery(sql.text(laid_out, it=value))


def parsed(value: Sql, pattern: str) -> Sql:
    """Return SQL for a text value as a timestamp in UTC, or NULL.

    ISO dates are read under every pattern, since they can mean nothing else.
    """
    iso = sql.text(
        "case when {plain} then try_cast({value} as timestamp) "  # several times quicker, with no time zone to apply
        r"when regexp_matches({value}, '^\d{4}-\d') then cast(try_cast({value} as timestamptz) as timestamp) end",
        value=value,
        plain=is_plain_iso(value),
    )
    if pattern == ISO:
        return iso
    patterns = sql.commas(
        sql.literal(pattern + time) for time in (("",) if " %" in pattern and ":" in pattern else _TIMES)
    )
    spelled = sql.text("cast(try_strptime({value}, [{patterns}]) as timestamp)", value=value, patterns=patterns)
    if pattern in COMPACT:  # strptime would take 2024 for 4 February 2020
        digits = sql.literal(r"\d{8}( .*)?" if "%Y" in pattern else r"\d{6}( .*)?")
        spelled = sql.text(
            "case when regexp_full_match({value}, {digits}) then {it} end", value=value, digits=digits, it=spelled
        )
    # %Y also takes "24", as the year 24.
    return sql.text("coalesce({iso}, case when year({it}) >= 1000 then {it} end)", iso=iso, it=spelled)


def best_patterns(engine: Engine, table: Sql, value: Sql, patterns: Sequence[str], cells: int) -> tuple[list[str], int]:
    """Return the patterns that read the most of a column's `cells`, and how many. Several mean ambiguous dates."""
    select = sql.text("select count({it}) from {table}", it=parsed(value, ISO), table=table)
    if engine.rows(select)[0][0] >= cells:
        return [ISO], cells

    def fits(some: Sequence[str], most: Sql) -> dict[str, int]:
        counts = sql.commas(
            sql.text("coalesce(sum(cells) filter (where {it} is not null), 0)", it=parsed(sql.name("value"), pattern))
            for pattern in some
        )
        [row] = engine.rows(sql.step("columns/date_fits", counts=counts, value=value, table=table, most=most))
        return dict(zip(some, row, strict=True))

    sampled = fits([ISO, *patterns], sql.literal(_SAMPLE))
    counts = fits([ISO, *(pattern for pattern in patterns if sampled[pattern] > sampled[ISO])], sql.NULL)
    most = max(counts.values())
    best = [pattern for pattern, count in counts.items() if count == most]
    # Only day-first against month-first changes the meaning; "May" merely fits both %b and %B.
    return best if set(best) & set(DAY_FIRST) and set(best) & set(MONTH_FIRST) else best[:1], most


def spelling_of(engine: Engine, table: Sql, name: str, profile: Profile, *, is_named: bool) -> str | None:
    """Return "date" for a column of dates, "yyyymmdd" or the unit of Unix time for numbers that are, and else None.

    Many an amount or id lies in the range of Unix times, so those count only in a column that `is_named` as a time.
    """
    if profile.family not in ("whole", "real"):
        return "date" if profile.family == "date" else None
    value = sql.name(name)
    if profile.family == "whole" and 19000101 <= profile.high <= 99991231 and (is_named or profile.span > 100):
        day = as_days(value, profile, "yyyymmdd")
        select = "select count(*) from {table} where {value} > 0 and {day} is null"
        if not engine.rows(sql.text(select, table=table, value=value, day=day))[0][0]:
            return "yyyymmdd" if is_named or profile.distinct > 20 else None
    units = (unit for unit, size in _UNIX_UNITS.items() if _UNIX_RANGE[0] <= profile.high / size <= _UNIX_RANGE[1])
    return next(units, None) if is_named else None


def as_days(value: Sql, profile: Profile, spelling: str) -> Sql:
    """Return SQL for the days since 1970 of a column that has this spelling. A 0 stands for no date."""
    if spelling == "date" or profile.family == "date":
        return profile.as_number(value)
    if spelling == "yyyymmdd":
        date = sql.text("try_strptime({digits}, '%Y%m%d')", digits=profile.as_text(value))
        days = "case when {it} between 19000101 and 22001231 or {it} = 99991231 then epoch({date}) / 86400 end"
        return sql.text(days, it=profile.as_number(value), date=date)
    return sql.text("nullif({it}, 0) / {day}", it=profile.as_number(value), day=86400.0 * _UNIX_UNITS[spelling])
