"""Reading a warehouse's dates and times so that the time zone of its session changes nothing.

An exported query works with plain timestamps in UTC from its first step on. It never casts between those and
TIMESTAMPTZ, since such a cast applies the session's zone.
"""

from relpipe._engines import sql
from relpipe._engines.base import Engine
from relpipe._engines.sql import Sql

ZONED = "TIMESTAMP WITH TIME ZONE"
_ZONE_AFTER_CLOCK = r"\d:\d\d(:\d\d(\.\d*)?)? ?[-+A-Za-z]"
_ISO = r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[-+]\d\d(:?\d\d){0,2})?)?"
_WINTER = 1_704_067_200  # 2024-01-01 in Unix time
_SUMMER = 1_719_792_000  # 2024-07-01, when London is not on UTC either


def in_utc(value: Sql, engine: Engine) -> Sql:
    """Return SQL for a TIMESTAMPTZ, a TIMESTAMP, a DATE or an ISO text as a timestamp in UTC."""
    if engine.distributed:  # see `only_in_utc`
        return sql.text("cast({value} as timestamp)", value=value)
    return sql.text(
        "case when typeof({value}) = {zoned} "
        "or (typeof({value}) = 'VARCHAR' and regexp_matches(cast({value} as varchar), {zone})) "
        "then timezone('UTC', cast({value} as timestamptz)) else cast({value} as timestamp) end",
        value=value,
        zoned=ZONED,
        zone=_ZONE_AFTER_CLOCK,
    )


def if_iso(text: Sql) -> Sql:
    """Return SQL for a text in ISO 8601, which is how a column of any type of time prints, and NULL for any other."""
    return sql.text(
        "case when regexp_full_match({text}, {iso}) and try_cast({text} as timestamp) is not null then {text} end",
        text=text,
        iso=_ISO,
    )


def with_zone(moment: Sql) -> Sql:
    """Return SQL for a timestamp in UTC as a TIMESTAMPTZ."""
    return sql.text("timezone('UTC', {moment})", moment=moment)


def as_zoned_text(moment: Sql) -> Sql:
    """Return SQL for a timestamp in UTC as the text that a TIMESTAMPTZ has in that zone."""
    return sql.text("cast({moment} as varchar) || '+00'", moment=moment)


def only_in_utc(value: Sql) -> Sql:
    """Return SQL that fails in a session of another zone. Spark's functions of time all apply the session's zone."""
    return sql.text(
        "case when epoch(cast('2024-01-01' as timestamp)) = {winter} "
        "and epoch(cast('2024-07-01' as timestamp)) = {summer} then {value} else error({error}) end",
        winter=_WINTER,
        summer=_SUMMER,
        value=value,
        error="This query reads times in UTC. Set spark.sql.session.timeZone to UTC before you run it.",
    )
