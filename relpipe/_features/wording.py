"""Features in words, for reasons. Each attribute names the function that describes its features."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from relpipe._core.evidence import Feature
from relpipe._core.names import quoted
from relpipe._schema import durations

Quartiles = tuple[float, float] | None  # of a number over all rows; None for an indicator or a count
Describe = Callable[[Feature, float, Quartiles], str]

_MOST_DAYS = 100_000


def describe_feature(feature: Feature, value: float, quartiles: Quartiles) -> str:
    """Give a feature's name, with its value where it has one: `sum(order.total) = 980 (high)`."""
    if quartiles is None and feature.aggregate == "count":
        return f"{feature.name} = {value:.0f}"
    if quartiles is None and feature.aggregate == "exists":
        return f"{feature.attribute} {'has' if value else 'lacks'} {quoted(feature.category)}"
    if quartiles is None and feature.aggregate == "equals":
        return f"{feature.attribute} is {'' if value else 'not '}{quoted(feature.category)}"
    if quartiles is None:
        return feature.name if value else f"not {feature.name}"
    if math.isnan(value):
        return f"{feature.name} is unknown"
    text = f"{value:.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"
    return f"{feature.name} = {text}{level(value, quartiles)}"


def level(value: float, quartiles: tuple[float, float]) -> str:
    """Return the remark on a number that lies outside the middle half."""
    return " (low)" * (value < quartiles[0]) + " (high)" * (value > quartiles[1])


def describe_date(column: str, feature: Feature, value: float, quartiles: Quartiles) -> str:
    """Give a count of days since 1970 as a date: `min(order.placed) = 2021-03-04 (early)`."""
    if quartiles is None or not abs(value) < _MOST_DAYS:
        return describe_feature(feature, value, quartiles)
    name, date = feature.name.replace(feature.attribute, column), np.datetime64(math.floor(value), "D")
    return f"{name} = {date}{' (early)' * (value < quartiles[0])}{' (late)' * (value > quartiles[1])}"


def describe_duration(feature: Feature, value: float, quartiles: Quartiles) -> str:
    """Give some seconds as a clock does: `avg(call.length) = 3:25 (high)`."""
    if quartiles is None or math.isnan(value):
        return describe_feature(feature, value, quartiles)
    return f"{feature.name} = {durations.in_words(value)}{level(value, quartiles)}"


def describe_pair(column: str, feature: Feature, value: float, quartiles: Quartiles) -> str:
    """Give a pair of characters as a word of its column."""
    return describe_feature(feature._replace(attribute=column), value, quartiles)


def describe_calendar(column: str, phrases: Sequence[str], feature: Feature, value: float, quartiles: Quartiles) -> str:
    """Give a month or weekday, counted from 1, by its phrase: `placed is on a Monday`."""
    if feature.category is None:
        return describe_feature(feature, value, quartiles)
    return f"{column} is {'' if value else 'not '}{phrases[int(feature.category) - 1]}"
