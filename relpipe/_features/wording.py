"""Features in words, for reasons. Each attribute names the function that describes its features."""

import calendar
import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from relpipe._core.evidence import Feature
from relpipe._core.names import quoted
from relpipe._schema import durations


class Reached(NamedTuple):
    """The rows at the end of a path, as a reason calls them."""

    owner: str = ""  # whose they are, such as "its district"; empty for the row itself
    noun: str = ""  # such as "clients"; empty for the row itself
    many: bool = False
    has_many_owners: bool = False
    has_repeats: bool = False  # whether one of them can be reached several times, as a product is by each purchase

    def __str__(self) -> str:
        return f"{possessive(self.owner)} {self.noun}" if self.noun else self.owner


class Subject(NamedTuple):
    """What a feature is about: a column of the row itself, or of the rows that a path reaches."""

    column: str
    rows: Reached = Reached()
    is_list: bool = False  # whether one value of the column holds several words or items
    is_phrase: bool = False  # whether `column` is already in words, and no name

    def __str__(self) -> str:
        if self.rows.many:
            return f"{self.column} of {self.rows}"
        if self.rows.noun or self.rows.owner:
            return f"{possessive(str(self.rows))} {self.column}"
        return self.column


Quartiles = tuple[float, float] | None  # of a number over all rows; None for an indicator or a count
Describe = Callable[[Subject, Feature, float, Quartiles], str]

_MOST_DAYS = 100_000
_OF_NUMBERS = {"sum": "total", "avg": "average", "min": "lowest", "max": "highest"}
_OF_DATES = {"avg": "average", "min": "earliest", "max": "latest"}
_OF_COMBINATIONS = {
    "difference": "the time to {} from {}",
    "product": "{} times {}",
    "ratio": "{} divided by {}",
    "distance": "the distance from {} to {}",
    "plane distance": "the distance from {} to {}",
}
_OF_DURATIONS = _OF_NUMBERS | {"min": "shortest", "max": "longest"}


def describe_feature(subject: Subject, feature: Feature, value: float, quartiles: Quartiles) -> str:
    """Give a feature with its value: `the total amount of its orders is 980 (high)`."""
    if feature.aggregate == "rows":
        return _count_of_rows(subject.rows, value) + level(value, quartiles) * bool(value)
    if feature.aggregate == "null":
        return f"{subject} is {'unknown' if value else 'known'}"
    if feature.category is not None:
        return _of_category(subject, feature.aggregate, quoted(feature.category), value)
    if math.isnan(value):
        return f"{_aggregated(subject, feature, _OF_NUMBERS)} is unknown"
    return _stated(subject, feature, _OF_NUMBERS, figure(value) + level(value, quartiles))


def describe_date(subject: Subject, feature: Feature, value: float, quartiles: Quartiles) -> str:
    """Give a count of days since 1970 as a date: `the earliest placed of its orders is 2021-03-04 (early)`."""
    if quartiles is None or not abs(value) < _MOST_DAYS:
        return describe_feature(subject, feature, value, quartiles)
    remark = " (early)" * (value < quartiles[0]) + " (late)" * (value > quartiles[1])
    return _stated(subject, feature, _OF_DATES, f"{np.datetime64(math.floor(value), 'D')}{remark}")


def describe_duration(subject: Subject, feature: Feature, value: float, quartiles: Quartiles) -> str:
    """Give some seconds as a clock does: `the average length of its calls is 3:25 (high)`."""
    if quartiles is None or math.isnan(value):
        return describe_feature(subject, feature, value, quartiles)
    return _stated(subject, feature, _OF_DURATIONS, durations.in_words(value) + level(value, quartiles))


def describe_age(time: str, subject: Subject, feature: Feature, value: float, quartiles: Quartiles) -> str:
    """Give the days from one of a row's dates to the row's own time: `signed_up is 40 days before placed`."""
    if quartiles is None or math.isnan(value):
        return describe_feature(subject, feature, value, quartiles)
    if value < 0:
        return f"{subject} is {elapsed(-value)} after {time}"
    return f"{subject} is {elapsed(value)} before {time}{level(value, quartiles)}"


def describe_calendar(
    phrases: Mapping[str, str], subject: Subject, feature: Feature, value: float, quartiles: Quartiles
) -> str:
    """Give a month, a weekday or an hour by its phrase: `placed is on a Monday`."""
    if feature.category is None:
        return describe_feature(subject, feature, value, quartiles)
    return f"{subject} is {'' if value else 'not '}{phrases[feature.category]}"


def describe_time_of_day(subject: Subject, feature: Feature, value: float, quartiles: Quartiles) -> str:
    """Give the hours since midnight as a clock does: `placed is at 17:30`."""
    if quartiles is None or math.isnan(value):
        return describe_feature(subject, feature, value, quartiles)
    hour, minute = divmod(round(60 * value), 60)
    return f"{subject} is at {hour}:{minute:02}"


def describe_day(period: str, subject: Subject, feature: Feature, value: float, quartiles: Quartiles) -> str:
    """Give a day's number in its week, month or year: `placed is on day 28 of the month`."""
    if quartiles is None or math.isnan(value):
        return describe_feature(subject, feature, value, quartiles)
    if period == "week":
        return f"{subject} is on a {calendar.day_name[int(value) - 1]}"
    return f"{subject} is on day {value:.0f} of the {period}"


def describe_combination(kind: str, subjects: Sequence[str], value: float, quartiles: Quartiles) -> str:
    """Give a combination, with what its two sides are called: `price divided by area is 3100 (high)`."""
    first, second = subjects
    if kind == "difference" and not math.isnan(value):
        return f"{first} is {elapsed(abs(value))} {'before' if value < 0 else 'after'} {second}"
    subject = _OF_COMBINATIONS[kind].format(first, second)
    if math.isnan(value):
        return f"{subject} is unknown"
    return f"{subject} is {figure(value)}{' km' * (kind == 'distance')}{level(value, quartiles)}"


def level(value: float, quartiles: Quartiles) -> str:
    """Return the remark on a number that lies outside the middle half."""
    if quartiles is None:
        return ""
    return " (low)" * (value < quartiles[0]) + " (high)" * (value > quartiles[1])


def figure(value: float) -> str:
    """Give a number to four digits, or whole if it has more. It has no commas, since it may be a year."""
    return f"{value:.0f}" if 1000 <= abs(value) < 1e15 else f"{value:z.4g}"


def elapsed(days: float) -> str:
    """Give a length of time in the whole days, hours or minutes that have passed."""
    for unit, size in (("day", 1), ("hour", 24), ("minute", 1440)):
        if (count := math.floor(days * size + 1e-6)) >= 1:
            return f"{count:,} {unit}{'s' * (count != 1)}"
    return "under a minute"


def possessive(owner: str) -> str:
    """Return "its album's" for "its album", and "its" for the row itself."""
    if not owner:
        return "its"
    return owner + ("'" if owner.endswith("s") else "'s")


def _aggregated(subject: Subject, feature: Feature, adjectives: dict[str, str]) -> str:
    if feature.aggregate not in adjectives:
        return str(subject)
    return (
        f"the {adjectives[feature.aggregate]} {subject}{_repeats(subject.rows) * (feature.aggregate in ('sum', 'avg'))}"
    )


def _repeats(rows: Reached) -> str:
    return " (counting repeats)" * rows.has_repeats


def _stated(subject: Subject, feature: Feature, adjectives: dict[str, str], value: str) -> str:
    """Join a number to its subject. A column of the row itself keeps the short form `year = 2019`."""
    is_bare_name = str(subject) == subject.column and not subject.is_phrase
    return f"{_aggregated(subject, feature, adjectives)} {'=' if is_bare_name else 'is'} {value}"


def _count_of_rows(rows: Reached, count: float) -> str:
    if not rows.many:
        return f"{rows} is {'on record' if count else 'not on record'}"
    if count:
        return f"the number of {rows}{_repeats(rows)} is {count:,.0f}"
    return f"{rows.owner or 'it'} {'have' if rows.has_many_owners else 'has'} no {rows.noun}"


def _of_category(subject: Subject, aggregate: str, category: str, value: float) -> str:
    if aggregate == "equals":
        return f"{subject} is {'' if value else 'not '}{category}"
    if aggregate == "mode":
        return f"the commonest {subject}{_repeats(subject.rows)} is {'' if value else 'not '}{category}"
    if not subject.rows.many:
        return f"{subject} {'has' if value else 'lacks'} {category}"
    having = f"{category} in {subject.column}" if subject.is_list else f"{subject.column} {category}"
    if not value:
        return f"none of {subject.rows} has {having}"
    if aggregate == "count":
        return f"{value:,.0f} of {subject.rows}{_repeats(subject.rows)} {'has' if value == 1 else 'have'} {having}"
    return f"at least one of {subject.rows} has {having}"
