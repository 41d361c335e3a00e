"""The way in which a column spells its dates, and the SQL that reads them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from relpipe._engines import sql
from relpipe._engines.sql import Sql
from relpipe._schema.dates import formats, numbers
from relpipe._schema.dates.formats import Order
from relpipe._schema.dates.words import Rewrite
from relpipe._schema.dates.zones import Zones, in_utc

_ISO_DAY = r"\d{4}-\d\d?-\d\d?"
_ISO_CLOCK = r"[ T]\d\d?:\d\d(:\d\d(\.\d+)?)?"
_ISO_ZONE = r"Z|[+-]\d\d(:?\d\d)?| UTC"
ISO_WEEK = r"(\d{4})-?W(\d\d)(?:-?([1-7]))?"
DATE_CALL = r"^/Date\((-?\d{1,14})([-+]\d{4})?\)/$"  # the JSON of .NET. Its milliseconds are in UTC already

_DIGITS = {"%Y": r"\d{4}", "%f": r"\d+"}  # of a field among packed ones. Any other has two


@dataclass(frozen=True)
class Spelling:
    """All that a column needs besides ISO 8601, which is read in every column since it can mean nothing else."""

    declared: str | None = None  # a format for the text as it stands
    formats: tuple[str, ...] = ()  # for the text as `prepared` leaves it, the commonest first
    zones: Zones | None = None
    has_words: bool = False
    rewrites: tuple[Rewrite, ...] = ()
    units: tuple[numbers.Unit, ...] = ()  # of the cells that are numbers
    has_weeks: bool = False
    has_calls: bool = False  # such as /Date(1751321880000)/

    @property
    def orders(self) -> list[Order]:
        """The orders of day, month and year that its formats assume."""
        return list(dict.fromkeys(filter(None, map(formats.order_of, self.formats))))

    def in_order(self, order: Order | None) -> "Spelling":
        """Return the spelling without the formats that assume any other order."""
        kept = tuple(pattern for pattern in self.formats if formats.order_of(pattern) in (None, order))
        return replace(self, formats=kept)

    def prepared(self, text: Sql) -> Sql:
        """Return SQL for the text without its zone, in lower case, and with English words."""
        if self.zones:
            text = self.zones.removed_from(text)
        if self.has_words:
            text = sql.text("lower({text})", text=text)
        for rewrite in self.rewrites:
            text = rewrite.applied_to(text)
        return text

    def moment(self, text: Sql) -> Sql:
        """Return SQL for a text as a timestamp in UTC, or NULL."""
        readings = [_iso(text)]
        if self.declared:
            readings.append(by_formats(text, [self.declared]))
        if self.formats:
            local_time = by_formats(self.prepared(text), self.formats)
            readings.append(self.zones.applied_to(local_time, text) if self.zones else local_time)
        readings += [numbers.moment_of_text(text, unit) for unit in self.units]
        if self.has_calls:
            milliseconds = sql.text("regexp_extract({text}, {pattern}, 1)", text=text, pattern=DATE_CALL)
            readings.append(sql.text("epoch_ms(try_cast({milliseconds} as bigint))", milliseconds=milliseconds))
        if self.has_weeks:
            readings.append(_iso_week(text))
        return sql.text("coalesce({readings})", readings=sql.commas(readings)) if readings[1:] else readings[0]


def is_plain_iso(text: Sql) -> Sql:
    """Return SQL for whether a text is laid out as 2024-01-31 or 2024-01-31 23:59:59 is."""
    laid_out = "({text} like '____-__-__' or {text} like '____-__-_____:__:__') and {text} between '1' and '9999-99'"
    return sql.subquery(sql.text(laid_out, text=text))


def by_formats(text: Sql, patterns: Sequence[str]) -> Sql:
    """Return SQL for the timestamp that the first of some formats reads, or NULL."""
    readings = []
    for pattern in filter(_is_packed, patterns):  # strptime would take 2024 for 4 February 2020
        template = "case when regexp_full_match({text}, {layout}) then {moment} end"
        readings.append(sql.text(template, text=text, layout=_layout(pattern), moment=_strptime(text, [pattern])))
    # %Y also takes "24", as the year 24, so two-digit years are tried first.
    others = sorted((pattern for pattern in patterns if not _is_packed(pattern)), key=lambda pattern: "%Y" in pattern)
    if others:
        readings.append(_strptime(text, others))
    moment = sql.text("coalesce({readings})", readings=sql.commas(readings))
    return sql.text("case when year({moment}) >= 1000 then {moment} end", moment=moment)


def _strptime(text: Sql, patterns: Sequence[str]) -> Sql:
    moment = sql.text("try_strptime({text}, [{patterns}])", text=text, patterns=sql.commas(map(sql.literal, patterns)))
    if any("%z" in pattern.lower() for pattern in patterns):  # only a declared format reads its own zone
        return in_utc(moment)
    return sql.text("cast({moment} as timestamp)", moment=moment)


def _is_packed(pattern: str) -> bool:
    """Return whether a format starts with numbers that have nothing between them."""
    return bool(re.fullmatch("%[Yymd]%[Yymd]([^%]|%[YymdHMSf])*", pattern))


def _layout(pattern: str) -> str:
    """Return a regular expression for the texts of a packed format, whose fields all have their full width."""
    pieces = re.findall("%.|.", pattern)
    return "".join(_DIGITS.get(piece, r"\d\d?" if piece == "%H" else r"\d\d") if piece[1:] else "." for piece in pieces)


def _iso(text: Sql) -> Sql:
    return sql.text(
        "case when {is_plain} then try_cast({text} as timestamp) "  # several times quicker than a regular expression
        "when regexp_full_match({text}, {local}) then try_cast({text} as timestamp) "
        "when regexp_full_match({text}, {zoned}) then {in_utc} end",
        text=text,
        is_plain=is_plain_iso(text),
        local=f"{_ISO_DAY}({_ISO_CLOCK})?",
        zoned=f"{_ISO_DAY}{_ISO_CLOCK}({_ISO_ZONE})",
        in_utc=in_utc(sql.text("try_cast({text} as timestamptz)", text=text)),
    )


def _iso_week(text: Sql) -> Sql:
    """Return SQL for the day of 2025-W27-3, or the Monday of 2025-W27. The first week is the one with 4 January."""
    year, week, day = (
        sql.text("regexp_extract({text}, {pattern}, {group})", text=text, pattern=ISO_WEEK, group=group)
        for group in (1, 2, 3)
    )
    return sql.text(
        "case when regexp_full_match({text}, {pattern}) and {week} between '01' and '53' then "
        "cast(date_trunc('week', try_cast({year} || '-01-04' as date)) as timestamp) + interval 1 day * "
        "(7 * try_cast({week} as integer) + coalesce(try_cast({day} as integer), 1) - 8) end",
        text=text,
        pattern=ISO_WEEK,
        year=year,
        week=week,
        day=day,
    )
