"""Inferring the `strptime` formats of one text, whose words are English and which has no zone.

dateutil reads the date in each order of day, month and year. Each number then gets the directive of the field that it
turned out to be, and whatever stands between the numbers is kept as it is.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Literal

from dateutil import parser

from relpipe._schema.dates.words import LONG_MONTHS, SHORT_MONTHS, WORD

Order = Literal["day first", "month first", "year first", "year and month"]

_DATE_DIRECTIVES = "%[dmbByY]"
_CLOCK = ("%H", "%M", "%S", "%f")
_PACKED = "%Y%m%d%H%M%S"  # digits with nothing between them are some start of this
_WORDS = dict.fromkeys(LONG_MONTHS, "%B") | dict.fromkeys(SHORT_MONTHS, "%b") | {"am": "%p", "pm": "%p"}
_FIRST_DAY = datetime(2000, 1, 1)  # gives a month without a day its first


def formats_of(text: str) -> set[str]:
    """Return each format that may have written a lower-case text. 01/02/2024 has two, and 31/01/2024 has one."""
    tokens = re.findall(rf"\d+|{WORD}|.", text, re.DOTALL)
    fields = [place for place, token in enumerate(tokens) if token.isdecimal() or _WORDS.get(token) in ("%b", "%B")]
    if not fields or fields[0] > 0:  # INV-2024-06-30 is a code
        return set()
    clock = _clock_among(tokens, fields)
    date = [place for place in fields if place not in clock]
    clock_directives = _clock_directives(tokens, clock)
    if clock_directives is None or not _is_laid_out_as_a_date(tokens, date, has_clock=bool(clock)):
        return set()
    formats = set()
    for date_directives in _date_directives([tokens[place] for place in date]):
        if clock and "%d" not in "".join(date_directives):
            continue
        pieces = ["%p" if _WORDS.get(token) == "%p" else token.replace("%", "%%") for token in tokens]
        for place, directive in zip([*date, *clock], [*date_directives, *clock_directives], strict=True):
            pieces[place] = directive
        formats.add("".join(pieces))
    return formats


def order_of(pattern: str) -> Order | None:
    """Return the order that a format assumes, or None if the texts that it reads can have no other."""
    directives = "".join(re.findall(_DATE_DIRECTIVES, pattern))
    if directives.startswith("%y"):
        return "year first"
    if directives.startswith("%d%m") or re.fullmatch("%d%[bB]%y", directives):
        return "day first"
    if directives.startswith("%m%d"):
        return "month first"
    return "year and month" if pattern == "%Y%m" else None


def without_clock(pattern: str) -> str:
    """Return a format up to the end of its date."""
    *_, last = re.finditer(_DATE_DIRECTIVES, pattern)
    has_clock_after = "%" in pattern[last.end() :]
    return pattern[: last.end()] if has_clock_after else pattern


def _clock_among(tokens: Sequence[str], fields: Sequence[int]) -> list[int]:
    """Return the places of the numbers that are the time of day.

    A short number before a colon starts it if it comes first, or before the year as in "Jun 30 22:18:00 2025".
    Otherwise it is all that follows the date.
    """
    if len(tokens[0]) >= 6 and tokens[0].isdecimal():
        return list(fields[1:])
    for start in (0, 2):
        run = list(fields[start : start + 1])
        while run and tokens[run[-1] + 1 : run[-1] + 2] == [":"] and run[-1] + 2 in fields:
            run.append(run[-1] + 2)
        if len(run) > 1 and len(tokens[run[0]]) <= 2 and len(fields) - len(run) == 3:
            return run
    return list(fields[3:])


def _clock_directives(tokens: Sequence[str], clock: Sequence[int]) -> list[str] | None:
    """Return a directive for each number of a clock, or None if they make no clock."""
    has_period = "am" in tokens or "pm" in tokens
    remaining = ["%I" if has_period else "%H", *_CLOCK[1:]]
    directives: list[str] = []
    for place in clock:
        is_packed = not directives and len(tokens[place]) in (4, 6)
        count = len(tokens[place]) // 2 if is_packed else 1
        if not remaining or (len(tokens[place]) > 2 and not is_packed and remaining[0] != "%f"):
            return None
        directives.append("".join(remaining[:count]))
        del remaining[:count]
    # Only a word shows that a lone number is an hour, or that four digits are a time: 2024-06-30-0012 is a code.
    if len(clock) == 1 and not (has_period or tokens[clock[0] - 1] in ("t", " ") or tokens[-1] == "h"):
        return directives if len(tokens[clock[0]]) == 6 and len(tokens[0]) == 8 else None
    return None if has_period and not clock else directives


def _is_laid_out_as_a_date(tokens: Sequence[str], date: Sequence[int], *, has_clock: bool) -> bool:
    """Tell a date from sizes such as 12 x 10 x 20, versions such as 1.2.3, and codes such as 2024-06-30-A."""
    if not date or len(date) > 3:
        return False
    text = "".join(tokens[date[0] : date[-1] + 1])
    after = "".join(tokens[date[-1] + 1 :])
    if not has_clock and re.search(r"[a-z]|[^\w. ]", after):
        return False
    if len([token for token in tokens[date[-1] + 1 :] if len(token) > 2 and token.isalpha()]) > 1:  # a line of a log
        return False
    if len(date) == 1:
        return True
    if any(not tokens[place].isdecimal() for place in date):
        return len(date) == 3 or bool(re.search(r"\d{4}|^[a-z]+-\d\d$", text))
    if len(date) == 2:
        return bool(re.fullmatch(r"\d{4}[-/m]\d\d|\d\d?/\d{4}|\d\d-\d{4}|\d{4}[^ -~] ?\d\d?", text))
    if re.search(r"\d{4}", text):
        return not re.search("[a-z]", text)
    return bool(re.fullmatch(r"\d\d?([-/.])\d\d?\1\d\d", text))


def _date_directives(fields: Sequence[str]) -> Iterator[Sequence[str]]:
    """Yield the directives of a date's fields, once for each order in which dateutil can read them."""
    if len(fields) == 1:
        yield from ([pattern] for pattern in _packed_formats(fields[0]))
        return
    for order in ("dmy", "mdy", "ymd") if len(fields) == 3 else ("my", "ym"):
        by_name = dict(zip(order, fields, strict=True))
        # A month with a name leaves the two numbers in doubt only in "30 Jun 25".
        if len(by_name["y"]) not in (2, 4) or not by_name["y"].isdecimal() or not by_name.get("d", "1").isdecimal():
            continue
        spelled = " ".join(fields if "d" in order else [by_name["m"], "1", by_name["y"]])
        with suppress(ValueError, OverflowError):
            date = parser.parse(spelled, default=_FIRST_DAY, dayfirst=order[0] == "d", yearfirst=order == "ymd")
            month = str(date.month) if by_name["m"].isdecimal() else SHORT_MONTHS[date.month - 1]
            if by_name["m"].lstrip("0")[:3] == month and int(by_name.get("d", "1")) == date.day:
                year = "%Y" if len(by_name["y"]) == 4 else "%y"
                directives = {"d": "%d", "m": _WORDS.get(by_name["m"], "%m"), "y": year}
                yield [directives[name] for name in order]


def _packed_formats(digits: str) -> list[str]:
    """Return the formats of a date whose fields have nothing between them."""
    if len(digits) == 6:
        return ["%Y%m", "%y%m%d"]
    if len(digits) in (8, 10, 12, 14):
        return [_PACKED[: len(digits) - 2]]
    return []
