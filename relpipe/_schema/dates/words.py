"""Rewriting the words of a date, in any common language, as the few English ones that `strptime` knows."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache

from dateutil.parser import parserinfo

from relpipe._engines import sql
from relpipe._engines.sql import Sql

WORD = r"[^\W\d_]+"

_LANGUAGES = "de fr es pt it nl sv da nb fi pl cs sk hu ro ru uk bg el tr id ca ja zh ko"
_MOST_WORDS = 60  # the months, the weekdays and their abbreviations. A column with more is prose, or names


@dataclass(frozen=True)
class Rewrite:
    """A regular expression over lower-case text, and what takes the place of each match."""

    pattern: str
    replacement: str

    def applied_to(self, text: Sql) -> Sql:
        template = "regexp_replace({text}, {pattern}, {replacement}, 'g')"
        return sql.text(template, text=text, pattern=self.pattern, replacement=self.replacement)


@dataclass(frozen=True)
class _Calendar:
    """The words of one language, in lower case and without a final period."""

    months: Sequence[frozenset[str]]  # January first
    weekdays: frozenset[str]
    periods: dict[str, str]  # its own words for "am" and "pm"

    @property
    def words(self) -> frozenset[str]:
        return self.weekdays.union(self.periods, *self.months)


_ENGLISH = _Calendar(
    months=[frozenset(map(str.lower, names)) for names in parserinfo.MONTHS],
    weekdays=frozenset(name.lower() for names in parserinfo.WEEKDAYS for name in names) | {"tues", "thur", "thurs"},
    periods={},
)
SHORT_MONTHS = [names[0].lower() for names in parserinfo.MONTHS]
LONG_MONTHS = [names[-1].lower() for names in parserinfo.MONTHS]

# Each of these is the same in Python and in SQL, and is used only for a column in which it matches.
_SPELLING_REWRITES = (
    Rewrite(r"(\d) ?([ap])\. ?m\.?", r"\1 \2m"),
    Rewrite(r"^\[(.*)\]$", r"\1"),  # as in a log
    Rewrite(r"(\d)(?:st|nd|rd|th)\b", r"\1"),
    Rewrite(r"([:.]\d\d[.,]\d{6})\d+", r"\1"),  # a timestamp holds microseconds
)
# A quarter is read as its first month.
_QUARTERS = [Rewrite(rf"q{quarter + 1}\b", SHORT_MONTHS[3 * quarter]) for quarter in range(4)]


def find_rewrites(texts: Sequence[str]) -> list[Rewrite]:
    """Return the rewrites that a column needs, given a sample of it in lower case."""
    words = {word for text in texts for word in re.findall(WORD, text)}
    rewrites = [rewrite for rewrite in _SPELLING_REWRITES if any(re.search(rewrite.pattern, text) for text in texts)]
    if "q" in words:
        rewrites += _QUARTERS
    calendar = _calendar_of(words)
    if words & calendar.weekdays:
        # The rest of the date must follow, since "mar" is both a Tuesday and March in Spanish.
        rewrites.append(Rewrite(rf"^{_any_of(calendar.weekdays)}[., ]+(\d+\D|\pL)", r"\1"))
    if words & calendar.periods.keys():
        rewrites += [Rewrite(re.escape(word), period) for word, period in calendar.periods.items()]
    others = [
        names - {short, long} for names, short, long in zip(calendar.months, SHORT_MONTHS, LONG_MONTHS, strict=True)
    ]
    if any(words & names for names in others):
        rewrites += [
            Rewrite(rf"(^|\PL){_any_of(names)}\.?(\PL|$)", rf"\1{short}\2")
            for names, short in zip(others, SHORT_MONTHS, strict=True)
            if names
        ]
    return rewrites


def _any_of(words: Iterable[str]) -> str:
    return "(?:" + "|".join(map(re.escape, sorted(words))) + ")"


def _calendar_of(words: set[str]) -> _Calendar:
    """Return the language that knows the most of the words. English wins a tie."""
    unknown = {word for word in words - _ENGLISH.words if len(word) > 2 or not word.isascii()}
    if not unknown or len(words) > _MOST_WORDS:
        return _ENGLISH
    calendars = [_ENGLISH, *map(_calendar, _LANGUAGES.split())]
    return max(calendars, key=lambda calendar: len(words & calendar.words))


@cache
def _calendar(language: str) -> _Calendar:
    """Return the words that the Unicode locale data has for a language."""
    from babel import dates

    forms = [(width, context) for width in ("wide", "abbreviated") for context in ("format", "stand-alone")]

    def plain(names: Iterable[str]) -> frozenset[str]:
        # Names such as 6月 hold a number, which is read as it is.
        return frozenset(name.lower().rstrip(".") for name in names if not any(map(str.isdigit, name)))

    months = [dates.get_month_names(width, context, language) for width, context in forms]  # type: ignore[arg-type]
    weekdays = [dates.get_day_names(width, context, language) for width, context in forms]  # type: ignore[arg-type]
    periods = dates.get_period_names("abbreviated", "format", language)
    names_by_month = [plain(names[month] for names in months) for month in range(1, 13)]
    return _Calendar(
        # Spreadsheets cut each name to three letters.
        months=_with_unique_starts(names_by_month),
        # 月 alone is Monday, but in a date it marks the month.
        weekdays=plain(name for names in weekdays for name in names.values() if len(name) > 1),
        periods={periods[period].lower(): period for period in ("am", "pm") if not periods[period][0].isascii()},
    )


def _with_unique_starts(months: Sequence[frozenset[str]]) -> list[frozenset[str]]:
    """Add the first three letters of each month's names, unless another month starts with them too."""
    starts = [{name[:3] for name in names} for names in months]
    return [
        names | {start for start in own if sum(start in others for others in starts) == 1}
        for names, own in zip(months, starts, strict=True)
    ]
